#pragma once

#include "audit/writer.h"
#include "supervisor/outcome.h"
#include "supervisor/save_plan.h"

namespace sandboxctl::supervisor {

/// The save at the end of a run, when nothing is left in the sandbox.
struct FinalSave {
  const workspace::Workspace& kept;
  const std::optional<workspace::Snapshot>& head;
  const SavePlan& plan;
  const KeptFolders& folders;
  const policy::Policy& policy;
  workspace::SaveOptions options;
  std::vector<std::string> labels;        ///< All that the sandbox held, or may have.
  std::optional<decide::Denial> refusal;  ///< The rules'.
};

/// Writes the decision, makes the snapshot the head or leaves it pending, and writes the effect. `notes` gets what the
/// operator should know. After an error the head is as it was, and the work is still only in the folders.
Result<Save> save_on_record(const FinalSave& save, audit::Writer& log, std::vector<std::string>& notes);

}  // namespace sandboxctl::supervisor
