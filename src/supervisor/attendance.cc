#include "supervisor/attendance.h"

namespace sandboxctl::supervisor {

void Attendance::note_outcome(const Outcome& outcome) {
  answer = {outcome.status, answer.workspace, outcome.notes, outcome.errors};
}

void Attendance::answer_waiting() {
  const ControlReply reply = answer;
  // A client that was suspended must not keep this process alive, so nothing waits for room.
  for (Link& link : std::exchange(waiting, {})) {
    link.queue(reply);
    std::ignore = link.flush();
  }
}

}  // namespace sandboxctl::supervisor
