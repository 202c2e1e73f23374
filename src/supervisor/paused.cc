#include "supervisor/paused.h"

#include <sys/file.h>
#include <unistd.h>

#include "audit/record.h"
#include "base/file.h"
#include "base/text.h"
#include "base/wire.h"

namespace sandboxctl::supervisor {
namespace {

constexpr const char* kPausedFolder = "paused";

/// A record is this, its format's number, a line end, and a Paused as base/wire.h writes it.
constexpr std::string_view kPausedHeading = "sandboxctl paused ";
constexpr unsigned kPausedFormat = 1;
constexpr size_t kMaxPausedBytes = size_t{16} << 20;

}  // namespace

void keep_flags(const std::vector<std::string>& flags, const Environment& caller, Paused& record) {
  for (const std::string& flag : flags) {
    const std::string name = flag.substr(0, flag.find('='));
    // A log is never written twice, and `resume` gives the other two itself.
    if (name == "--approve" || name == "--audit" || name == "--detach" || name == "--workspace") continue;
    if (name == "--env") {
      const std::string entry = flag.substr(name.size() + 1);
      const std::string variable = entry.substr(0, entry.find('='));
      std::erase(record.variables, variable);  // The last one given counts.
      if (const auto own = caller.get(variable); own && entry == strf("{}={}", variable, *own)) {
        record.variables.push_back(variable);
        continue;
      }
    }
    record.flags.push_back(flag);
  }
}

Result<> write_paused(const StateDirectory& state, const Paused& record) {
  const Fd folder = TRY(state.folder(kPausedFolder));
  const std::string content = strf("{}{}\n", kPausedHeading, kPausedFormat) + wire::encode(record);
  return publish_file(folder.get(), record.sandbox.id, content, 0600, IfExists::kReplace);
}

Result<Paused> read_paused(const StateDirectory& state, const std::string& run) {
  const Fd folder = TRY(state.folder(kPausedFolder));
  const std::string content = TRY(read_file(folder.get(), run, kMaxPausedBytes));
  const Failure damaged = fail(strf("the record of the paused sandbox {} is damaged", run),
                               strf("its workspace is not affected; forget the record with: sandboxctl kill {}", run));
  const size_t end = content.find('\n');
  if (!content.starts_with(kPausedHeading) || end == std::string::npos) return damaged;
  const auto format = parse_integer<unsigned>(std::string_view(content).substr(0, end).substr(kPausedHeading.size()));
  if (format > kPausedFormat) {
    return fail(strf("{} was paused in format {}, and this sandboxctl reads up to {}", run, *format, kPausedFormat),
                "use the sandboxctl that paused it, or a newer one");
  }
  auto record = wire::decode<Paused>(std::string_view(content).substr(end + 1));
  if (format != kPausedFormat || !record || record->sandbox.id != run || record->sandbox.command.empty())
    return damaged;
  return record;
}

Result<std::vector<std::string>> paused_runs(const StateDirectory& state) {
  const Fd folder = TRY(state.folder(kPausedFolder));
  std::vector<std::string> runs;
  for (DirectoryEntry& entry : TRY(list_directory(folder.get()))) {
    if (audit::RunId::parse(entry.name)) runs.push_back(std::move(entry.name));
  }
  return runs;
}

Result<Fd> claim_paused(const StateDirectory& state, const std::string& run) {
  const Fd folder = TRY(state.folder(kPausedFolder));
  auto record = open_at(folder.get(), run, O_RDONLY);
  if (!record && record.error().errnum != ENOENT) return record;
  if (!record || flock(record->get(), LOCK_EX | LOCK_NB) < 0 || TRY(stat_of(record->get())).st_nlink == 0) {
    return fail(strf("another command is resuming or forgetting {}", run), "see: sandboxctl ps");
  }
  return record;
}

Result<> forget_paused(const StateDirectory& state, const std::string& run) {
  const Fd folder = TRY(state.folder(kPausedFolder));
  if (unlinkat(folder.get(), run.c_str(), 0) < 0 && errno != ENOENT) return fail_errno(errno, "forget " + run);
  TRY(sys(fsync(folder.get()), "forget {}", run));
  return {};
}

}  // namespace sandboxctl::supervisor
