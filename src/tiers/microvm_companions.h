#pragma once

#include <condition_variable>
#include <map>

#include "tiers/microvm_helper.h"

namespace sandboxctl::tiers {

/// The host's side of the further containers in a guest. Their channels are streams of one more channel, so any number
/// can come and go on one port. The guest may only answer what it was asked. Any thread may call this.
class GuestCompanions {
 public:
  /// `give_up` ends the machine, and says why.
  static Result<std::unique_ptr<GuestCompanions>> open(Fd port, std::function<Error(const Error&)> give_up);
  ~GuestCompanions();

  Result<std::unique_ptr<Companion>> launch(channel::ContainerPlan plan, Fd channel);

 private:
  class Running;

  struct Answer {
    std::optional<Error> error;
    Fd stream;
  };

  explicit GuestCompanions(std::function<Error(const Error&)> give_up) : give_up_(std::move(give_up)) {}

  void listen();
  Result<> hear(std::string_view bytes, Fd stream);

  /// Sends a request, and gives the stream that comes with the answer.
  Result<Fd> ask(uint64_t id, const std::string& request);

  std::function<Error(const Error&)> give_up_;
  Fd port_;
  uint64_t last_id_ = 0;

  std::mutex launching_;  // The guest starts one at a time, and meanwhile reads nothing.
  std::mutex mutex_;
  std::condition_variable answered_;
  std::unique_ptr<channel::Channel> guest_;
  std::map<uint64_t, std::optional<Answer>> asked_;
  std::optional<Error> failure_;
  bool is_closing_ = false;

  std::jthread listener_;
};

}  // namespace sandboxctl::tiers
