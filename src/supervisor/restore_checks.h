#pragma once

#include "audit/run_log.h"
#include "decide/decider.h"
#include "supervisor/save_plan.h"

namespace sandboxctl::supervisor {

/// A restore that is allowed, and on record.
struct AdmittedRestore {
  std::optional<workspace::Snapshot> head;  ///< Absent if the workspace has never been saved.
  decide::KeptWorkspace for_broker;
  audit::SpanId span = audit::SpanId::kNone;  ///< Of the decision.
  std::vector<std::string> notes;
};

/// A restore is a new admission. This makes every check of persistence.restore_checks, asks the rules, and writes the
/// decision, before any file is restored. A refusal is an error. Call it before the log is handed to the broker.
Result<AdmittedRestore> admit_restore(const workspace::Workspace& kept, const SavePlan& plan,
                                      const policy::Policy& policy, audit::RunLog& log, const Clock& clock);

}  // namespace sandboxctl::supervisor
