#pragma once

#include "channel/messages.h"

namespace sandboxctl::init {

/// Gives a new terminal's two sides, the host's first. It is nobody's controlling terminal yet.
Result<FdPair> open_terminal(const channel::TerminalSettings& settings);

/// Linux tells the terminal's foreground of a new size. gVisor does not, so there it takes `group_to_tell`, which is
/// used if the foreground cannot be asked for.
void resize_terminal(int inner, channel::WindowSize size, std::optional<pid_t> group_to_tell);

/// Makes it the controlling terminal of the session that this process leads.
Result<> take_terminal(int inner);

/// All that the leader of a task's session does once it has made the task's process: it stops and ends as that does.
/// It exists because the kernel lets Ctrl-Z stop only a group that has a parent in its session.
[[noreturn]] void follow_child(pid_t child);

}  // namespace sandboxctl::init
