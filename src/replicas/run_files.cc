#include "replicas/run_files.h"

#include <unistd.h>

#include <algorithm>
#include <ranges>

#include "audit/record.h"
#include "base/file.h"
#include "base/path.h"
#include "base/text.h"
#include "manager/premises.h"
#include "replicas/format.h"

namespace sandboxctl::replicas {
namespace {

using manager::RunRecord;

constexpr size_t kMaxRunFileBytes = size_t{1} << 20;

std::string shelf_of(const std::string& run) { return run.substr(0, 2); }

/// They sort by age.
std::string entry_of(const RunRecord& run) { return strf("{:016x}-{}-{}", run.started.count(), run.sandbox, run.run); }

Result<Fd> make_folder(int parent, const std::string& name) {
  if (mkdirat(parent, name.c_str(), 0700) < 0 && errno != EEXIST) return fail_errno(errno, "make the folder " + name);
  return open_at(parent, name, O_RDONLY | O_DIRECTORY);
}

/// Without the drafts of publish_file(). None if the folder is not there.
Result<std::vector<std::string>> sorted_names(int parent, const std::string& name) {
  std::vector<std::string> names;
  const auto folder = open_at(parent, name, O_RDONLY | O_DIRECTORY);
  if (!folder && folder.error().errnum == ENOENT) return names;
  if (!folder) return Failure(folder.error());
  std::vector<DirectoryEntry> entries = TRY(list_directory(folder->get()));
  for (DirectoryEntry& entry : entries) {
    if (!entry.name.starts_with('.')) names.push_back(std::move(entry.name));
  }
  std::ranges::sort(names);
  return names;
}

}  // namespace

Result<RunFiles> RunFiles::open(const StateDirectory& state) {
  const Fd folder = TRY(state.folder(manager::kReplicasFolder));
  Fd runs = TRY(make_folder(folder.get(), "runs"));
  Fd tenants = TRY(make_folder(folder.get(), "tenants"));
  return RunFiles(std::move(runs), std::move(tenants));
}

Result<> RunFiles::put(const RunRecord& run) const {
  const std::string content = wire::encode(kFormat) + wire::encode(run);
  const Fd shelf = TRY(make_folder(runs_.get(), shelf_of(run.run)));
  if (const auto kept = read_file(shelf.get(), run.run, kMaxRunFileBytes); kept && *kept == content) return {};
  const Fd listing = TRY(make_folder(tenants_.get(), run.tenant));
  TRY(open_at(listing.get(), entry_of(run), O_WRONLY | O_CREAT, 0600));
  return publish_file(shelf.get(), run.run, content, 0600, IfExists::kReplace);
}

Result<std::optional<RunRecord>> RunFiles::find(const std::string& run) const {
  if (!audit::RunId::parse(run)) return std::nullopt;  // A client chose it.
  const auto content = read_file(runs_.get(), join_path(shelf_of(run), run), kMaxRunFileBytes);
  if (!content && content.error().errnum == ENOENT) return std::nullopt;
  if (!content) return Failure(content.error());
  std::string_view rest = *content;
  auto record = wire::decode<RunRecord>(wire::take<uint32_t>(rest) == kFormat ? rest : "");
  if (!record) return fail(strf("the record of the run {} is damaged, or in a newer format", run));
  return *std::move(record);
}

Result<std::vector<RunRecord>> RunFiles::of(const std::string& tenant, const std::string& sandbox, size_t most) const {
  const std::vector<std::string> entries = TRY(sorted_names(tenants_.get(), tenant));
  std::vector<RunRecord> records;
  for (const std::string& entry : std::views::reverse(entries)) {
    if (records.size() == most) break;
    const auto parts = split(entry, '-');
    if (parts.size() != 3 || (!sandbox.empty() && parts[1] != sandbox)) continue;
    auto record = TRY(find(std::string(parts[2])));
    if (record && record->tenant == tenant) records.push_back(*std::move(record));
  }
  return records;
}

Result<std::vector<std::string>> RunFiles::ids(const std::string& after, size_t most) const {
  const std::vector<std::string> shelves = TRY(sorted_names(runs_.get(), "."));
  std::vector<std::string> found;
  for (const std::string& shelf : shelves) {
    if (shelf < shelf_of(after) || found.size() == most) continue;
    std::vector<std::string> runs = TRY(sorted_names(runs_.get(), shelf));
    for (std::string& run : runs) {
      if (run > after && found.size() < most) found.push_back(std::move(run));
    }
  }
  return found;
}

Result<> RunFiles::remove(const std::string& run) const {
  const auto record = TRY(find(run));
  if (!record) return {};
  for (const auto& [folder, path] : {std::pair(tenants_.get(), join_path(record->tenant, entry_of(*record))),
                                     std::pair(runs_.get(), join_path(shelf_of(run), run))}) {
    if (unlinkat(folder, path.c_str(), 0) < 0 && errno != ENOENT) return fail_errno(errno, "remove " + path);
  }
  return {};
}

}  // namespace sandboxctl::replicas
