#pragma once

/// What the operator's other commands may ask of a running supervisor. A connection carries one request and its reply,
/// unless that is a LastingRequest.

#include <string>
#include <variant>
#include <vector>

#include "base/result.h"
#include "supervisor/description.h"
#include "supervisor/pending_ask.h"

namespace sandboxctl::supervisor {

inline constexpr size_t kMaxControlFrame = size_t{1} << 20;

/// Answered with PendingAsks.
struct ListAsks {};

/// Answered with Done.
struct AnswerAsk {
  uint64_t number = 0;
  bool approve = false;
  std::chrono::seconds lasts{0};  ///< Zero is one use.
  std::string name;               ///< What the client calls its user. The record has the kernel's word beside it.
};

/// Read the policy again. Answered with Reloaded.
struct Reload {
  bool ignore_unseen = false;
};

/// Answered with a Description.
struct Describe {};

/// The connection goes on as tasks/protocol.h has it, and its commands are the operator's own.
struct Attach {};

inline constexpr std::chrono::seconds kLongestGrace{3600};

/// Answered with Ended, once the run has ended and saved.
struct End {
  bool pause = false;
  std::chrono::seconds grace{0};  ///< Between SIGTERM and SIGKILL. With none there is no SIGTERM.
};

using LastingRequest = std::variant<Attach, End>;
using ControlRequest = std::variant<ListAsks, AnswerAsk, Reload, Describe, LastingRequest>;

struct Done {
  std::string note;  ///< For the operator, if there is something to say.
};

struct PendingAsks {
  std::vector<PendingAsk> asks;
};

struct Reloaded {
  std::string hash;
  uint64_t closed = 0;
  std::vector<std::string> warnings;
};

struct Ended {
  int status = 0;
  std::string workspace;  ///< Empty if it is not kept.
  std::vector<std::string> notes;
  std::vector<Error> errors;
};

using ControlReply = std::variant<Error, Done, PendingAsks, Reloaded, Description, Ended>;

}  // namespace sandboxctl::supervisor
