#pragma once

#include "front/manager_link.h"
#include "http/client_connection.h"

namespace sandboxctl::front {

/// Where a front posts an api::Question to another replica's, which answers with an api::Reply.
inline constexpr const char* kQuestionPath = "/question";

/// The 503 for a sandbox whose replica does not answer.
api::Refusal replica_unreachable();

/// One question, followed to the replica that can answer it. That one's manager checks the key for itself. Destroying
/// this drops the answer.
class Inquiry final : private http::Listener {
 public:
  /// Starts at this replica's manager if `replica` is empty. `then` is called once, from the loop, and may destroy it.
  Inquiry(http::Loop& loop, ManagerLink& manager, const std::string& replica, api::Question question,
          ManagerLink::RawCallback then);
  Inquiry(const Inquiry&) = delete;
  Inquiry& operator=(const Inquiry&) = delete;
  ~Inquiry() = default;

 private:
  void ask_at(const std::string& replica);
  void on_ready() override;
  void hear(api::Outcome<std::string> answer, Fd descriptor = {});

  http::Loop& loop_;
  ManagerLink& manager_;
  api::Question question_;
  ManagerLink::RawCallback then_;
  ManagerLink::Pending pending_;
  std::optional<http::ClientConnection> replica_;
  std::string reply_;
  http::Loop::Timer deadline_;
  int hops_ = 0;
};

}  // namespace sandboxctl::front
