#pragma once

#include <string>

#include "decide/ask.h"

namespace sandboxctl::supervisor {

/// An ask as approvers see it. The supervisor has added whose it is.
struct PendingAsk {
  std::string run;
  std::string sandbox;
  std::string tenant;
  decide::Ask ask;

  /// A pending save waits in the store, with no deadline: see pending_save.h.
  bool is_save() const { return ask.action == audit::Action::kWorkspaceSave && ask.number == 0; }
  std::string id() const;
};

/// One object on one line, as `approvals list --json` prints it and the webhook gets it. Its texts are printable().
std::string to_json(const PendingAsk& pending, Uptime now);

/// A few lines for a terminal. The sandbox's text cannot start a line.
std::string describe(const PendingAsk& pending, Uptime now);

}  // namespace sandboxctl::supervisor
