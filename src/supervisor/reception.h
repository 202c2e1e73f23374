#pragma once

#include "base/clock.h"
#include "supervisor/attendance.h"
#include "supervisor/control.h"
#include "supervisor/request.h"
#include "supervisor/task_desk.h"
#include "tasks/timer.h"

namespace sandboxctl::supervisor {

/// The supervisor's side of `ps`, `exec`, `pause` and `kill`.
class Reception {
 public:
  /// The references outlive it.
  struct Parts {
    const Request& request;
    const StateDirectory& state;
    const Environment& caller;
    const Clock& clock;
    std::string run;
    std::function<Error(const std::string& program, int errnum)> explain_exec_failure;
    std::function<std::string()> workspace_name;  ///< Empty if it is not kept.
    /// Has the workspace saved at the end, under this name if it has none.
    std::function<Result<>(const std::string& name)> keep_workspace;
  };

  explicit Reception(Parts parts);

  /// `give_up` is called if the run does not end when it was told to. No method
  /// may be called once `poller` has gone.
  void serve(Poller& poller, std::function<Result<>(channel::ToInit)> tell_init, std::function<void()> give_up);

  Result<> hear(channel::CommandStarted started);
  Result<> hear(const channel::TaskEvent& event, Fd stream) { return desk_->hear(event, std::move(stream)); }
  bool has_operators() const { return desk_->has_operators(); }

  /// With a long command cut short.
  Description describe() const;

  /// Takes a connection over from the control socket.
  Result<> adopt(const LastingRequest& request, const ucred& peer, Fd connection);

 private:
  Description whole_description() const;
  Result<> note_ending(const End& request);
  Result<> end_after(std::chrono::seconds grace);
  Result<> kill_everything();

  Parts parts_;
  Attendance unattended_;
  Attendance& attendance_;
  std::chrono::seconds began_;
  Poller* poller_ = nullptr;
  std::function<Result<>(channel::ToInit)> tell_init_;
  std::function<void()> give_up_;
  std::optional<TaskDesk> desk_;
  std::optional<tasks::Timer> deadline_;
  bool started_ = false;
  bool killing_ = false;
};

}  // namespace sandboxctl::supervisor
