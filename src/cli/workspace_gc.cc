#include "base/text.h"
#include "cli/output.h"
#include "cli/workspace_kit.h"
#include "workspace/gc.h"

namespace sandboxctl::cli {
namespace {

Result<int> collect_workspace_garbage(const WorkspaceCommand& command, const Context& context) {
  const auto keep = parse_integer<size_t>(command.get("--keep"));
  if (command.has("--keep") && keep.value_or(0) == 0) {
    note("--keep takes a number of snapshots, 1 or more");
    return kUsageStatus;
  }
  workspace::GcReport total;
  int status = 0;
  for (const workspace::Store& store : TRY(open_stores(command, context))) {
    const auto done = workspace::collect_garbage(
        store, {keep, [] { note("waiting for a save or a restore to end"); }, terminal_progress("collecting")});
    if (!done) {  // One tenant's damage does not hold up the others.
      report(done.error());
      status = 1;
      continue;
    }
    total.snapshots_removed += done->snapshots_removed;
    total.bytes_before += done->bytes_before;
    total.bytes_after += done->bytes_after;
  }
  const uint64_t freed = total.bytes_before - std::min(total.bytes_before, total.bytes_after);
  TRY(print_answer(command,
                   {{"ok", status == 0},
                    {"snapshots_removed", total.snapshots_removed},
                    {"bytes_freed", freed},
                    {"bytes_kept", total.bytes_after}},
                   strf("Removed {} and freed {}; {} is kept\n", count_text(total.snapshots_removed, "snapshot"),
                        size_text(freed), size_text(total.bytes_after))));
  return status;
}

}  // namespace

WorkspaceVerb workspace_gc_verb() {
  return {
      "gc",
      "Delete the data that no snapshot uses",
      {{"--keep", WorkspaceVerb::Parameter::kOptional, "First forget all but each workspace's last N snapshots", "N"}},
      collect_workspace_garbage};
}

}  // namespace sandboxctl::cli
