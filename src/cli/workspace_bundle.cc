#include <unistd.h>

#include <cstdio>

#include "base/file.h"
#include "base/random.h"
#include "base/text.h"
#include "cli/workspace_kit.h"
#include "policy/json_values.h"
#include "workspace/bundle.h"
#include "workspace/trust.h"

namespace sandboxctl::cli {
namespace {

/// A file appears whole or not at all. A pipe or a device is written to as it is.
Result<uint64_t> write_bundle_file(const std::string& path, const std::function<Result<uint64_t>(int)>& write) {
  struct stat status{};
  if (stat(path.c_str(), &status) == 0 && !S_ISREG(status.st_mode)) {
    const Fd stream = TRY(open_at(AT_FDCWD, path, O_WRONLY));
    return write(stream.get());
  }
  const std::string draft = strf("{}.{}.part", path, to_hex(random_bytes(4)));
  const Fd file = TRY(open_at(AT_FDCWD, draft, O_WRONLY | O_CREAT | O_EXCL, 0600));
  const auto size = [&]() -> Result<uint64_t> {
    const uint64_t written = TRY(write(file.get()));
    TRY(sys(fsync(file.get()), "sync {}", path));
    TRY(sys(rename(draft.c_str(), path.c_str()), "make {}", path));
    return written;
  }();
  if (!size) unlink(draft.c_str());
  return size;
}

Result<int> bundle_workspace(const WorkspaceCommand& command, const Context& context) {
  const workspace::Workspace place = TRY(open_workspace(command, context));
  const workspace::Snapshot head = TRY(chosen_snapshot(command, place));
  const std::string path = command.get("FILE");
  const auto write = [&](int file) {
    return with_way_back(place, workspace::write_bundle(place, head, file, terminal_progress("bundling")));
  };
  if (path == "-") {
    if (isatty(STDOUT_FILENO) == 1) return fail("a bundle is not for a terminal", "name a file, or add a pipe");
    TRY(write(STDOUT_FILENO));
    return 0;
  }
  const uint64_t size = TRY(write_bundle_file(path, write));
  const std::string signer = TRY(workspace::own_fingerprint(TRY(open_store(command, context))));
  return print_answer(
      command, {{"snapshot", head.id.str()}, {"path", policy::json_text(path)}, {"bytes", size}, {"signer", signer}},
      strf("Wrote {} of {} to {} ({})\nBefore the first import, run this on the other machine:\n"
           "  sandboxctl workspace trust {}\n",
           workspace::short_id(head.id), place.name(), printable(path), size_text(size), signer));
}

}  // namespace

WorkspaceVerb workspace_bundle_verb() {
  return {"bundle",
          "Write a snapshot and its labels to one signed file, for another machine",
          {kWorkspaceName,
           {"FILE", WorkspaceVerb::Parameter::kRequired, "Where to write it; - is standard output"},
           kSnapshotName},
          bundle_workspace};
}

}  // namespace sandboxctl::cli
