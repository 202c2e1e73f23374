#include "cli/workspace_kit.h"

#include <unistd.h>

#include <algorithm>
#include <boost/json/serialize.hpp>

#include "base/file.h"
#include "cli/output.h"
#include "policy/json_values.h"

namespace sandboxctl::cli {
namespace {

class ProgressLine {
 public:
  explicit ProgressLine(std::string doing) : doing_(std::move(doing)) {}
  ProgressLine(const ProgressLine&) = delete;
  ~ProgressLine() {
    if (drawn_) std::ignore = write_all(STDERR_FILENO, kEraseLine);
  }

  void show(uint64_t files, uint64_t bytes) {
    const auto now = std::chrono::steady_clock::now();
    if (now < next_) return;
    next_ = now + kInterval;
    drawn_ = true;
    std::ignore = write_all(STDERR_FILENO, strf("{}{}: {}{}", kEraseLine, doing_,
                                                files == 0 ? "" : count_text(files, "file") + ", ", size_text(bytes)));
  }

 private:
  static constexpr std::string_view kEraseLine = "\r\x1b[K";
  static constexpr std::chrono::milliseconds kInterval{200};

  std::string doing_;
  std::chrono::steady_clock::time_point next_ = std::chrono::steady_clock::now() + kInterval;
  bool drawn_ = false;
};

}  // namespace

Result<workspace::Store> open_store(const WorkspaceCommand& command, const Context& context) {
  return workspace::Store::open(TRY(StateDirectory::open(context.caller)), command.get("--tenant"), context.clock);
}

Result<std::vector<workspace::Store>> open_stores(const WorkspaceCommand& command, const Context& context) {
  const StateDirectory state = TRY(StateDirectory::open(context.caller));
  if (command.has("--tenant")) TRY(workspace::check_name(command.get("--tenant")));
  std::vector<workspace::Store> stores;
  for (const std::string& tenant : TRY(workspace::Store::tenants(state))) {
    if (command.has("--tenant") && tenant != command.get("--tenant")) continue;
    stores.push_back(TRY(workspace::Store::open(state, tenant, context.clock)));
  }
  return stores;
}

Result<workspace::Workspace> open_workspace(const WorkspaceCommand& command, const Context& context) {
  const std::string name = command.get("NAME");
  auto found = TRY(open_store(command, context)).find(name);
  if (found || found.error().errnum != ENOENT || command.has("--tenant")) return found;
  std::vector<std::string> tenants;
  for (const workspace::Store& store : TRY(open_stores(command, context))) {
    auto other = store.find(name);
    if (!other) continue;
    tenants.push_back(other->tenant());
    found = std::move(other);
  }
  if (tenants.size() < 2) return found;
  return fail(strf("the tenants {} each have a workspace {}", join(tenants, ", "), name), "choose with --tenant");
}

Result<workspace::Snapshot> chosen_snapshot(const WorkspaceCommand& command, const workspace::Workspace& workspace) {
  return with_way_back(workspace, workspace.find(command.has("SNAPSHOT") ? command.get("SNAPSHOT") : workspace::kHead));
}

Result<int> print_answer(const WorkspaceCommand& command, const boost::json::value& json, std::string_view text) {
  std::vector<std::string> lines;
  for (const std::string_view line : split(text, '\n')) lines.push_back(printable(line));
  TRY(print(command.json() ? boost::json::serialize(json) + "\n" : join(lines, "\n")));
  return 0;
}

boost::json::array labels_json(const workspace::Labels& labels) { return policy::array_of(labels, policy::json_text); }

boost::json::object snapshot_json(const workspace::Snapshot& snapshot) {
  return {{"id", snapshot.id.str()},
          {"workspace", snapshot.workspace},
          {"tenant", snapshot.tenant},
          {"parent", policy::text_or_null(snapshot.parent ? snapshot.parent->str() : "")},
          {"time", time_text(snapshot.time)},
          {"run", policy::text_or_null(snapshot.run)},
          {"labels", labels_json(snapshot.labels)},
          {"files", snapshot.trees.files},
          {"bytes", snapshot.trees.bytes}};
}

std::string labels_text(const workspace::Labels& labels) {
  return labels.empty() ? "none" : printable(join(std::vector(labels.begin(), labels.end()), ", "));
}

std::string size_text(uint64_t bytes) {
  if (bytes < 1024) return strf("{} B", bytes);
  constexpr std::string_view kPrefixes = "KMGTPE";
  size_t prefix = 0;
  for (; bytes >= uint64_t{1} << 20; bytes >>= 10) ++prefix;
  return strf("{}.{} {}iB", bytes / 1024, bytes % 1024 * 10 / 1024, kPrefixes[prefix]);
}

std::string count_text(uint64_t count, std::string_view singular) {
  return strf("{} {}{}", count, singular, count == 1 ? "" : "s");
}

std::string time_text(std::chrono::nanoseconds since_epoch) {
  const time_t seconds = std::chrono::duration_cast<std::chrono::seconds>(since_epoch).count();
  tm parts{};
  CHECK(gmtime_r(&seconds, &parts) != nullptr);
  return strf("{}-{:02}-{:02}T{:02}:{:02}:{:02}Z", parts.tm_year + 1900, parts.tm_mon + 1, parts.tm_mday, parts.tm_hour,
              parts.tm_min, parts.tm_sec);
}

std::string table_text(const std::vector<std::vector<std::string>>& rows) {
  std::vector<size_t> widths;
  for (const auto& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], printable(row[i]).size());
  }
  std::string text;
  for (const auto& row : rows) {
    std::string line;
    for (size_t i = 0; i < row.size(); ++i) {
      const std::string cell = printable(row[i]);
      line.append(cell).append(i + 1 < row.size() ? widths[i] + 2 - cell.size() : 0, ' ');
    }
    text.append(line, 0, line.find_last_not_of(' ') + 1) += '\n';
  }
  return text;
}

workspace::Progress terminal_progress(std::string doing) {
  if (isatty(STDERR_FILENO) != 1) return {};
  return [line = std::make_shared<ProgressLine>(std::move(doing))](uint64_t files, uint64_t bytes) {
    line->show(files, bytes);
  };
}

}  // namespace sandboxctl::cli
