#pragma once

#include "base/link.h"
#include "base/process.h"
#include "broker/protocol.h"

namespace sandboxctl::supervisor {

/// A run's broker, from the outside. It exits by itself if this process dies, and is killed with the object.
class BrokerProcess {
 public:
  /// Starts the program and returns at once: it loads while the run is admitted, and does nothing until configure().
  static Result<BrokerProcess> start();

  pid_t pid() const { return process_.pid(); }

  /// Init's end of the channel. Call it once.
  Fd take_channel() { return std::move(inits_channel_); }

  Result<> configure(const broker::Config& config, int audit_log);

  /// Returns once the broker is confined and serving.
  Result<> await_ready();

  Link& link() { return link_; }

  /// Takes the broker's last message, if it comes unasked.
  void note_finished(broker::Finished finished) { finished_ = std::move(finished); }

  /// Asks the broker to finish. await_finished() gives its last message, or says how it died.
  void ask_to_finish();
  Result<broker::Finished> await_finished();

  /// Why the broker has stopped, when nobody asked it to.
  Error cause_of_loss();

 private:
  BrokerProcess(std::string program, Process process, Link link, Fd inits_channel)
      : program_(std::move(program)),
        process_(std::move(process)),
        link_(std::move(link)),
        inits_channel_(std::move(inits_channel)) {}

  std::string program_;
  Process process_;
  Link link_;
  Fd inits_channel_;
  std::optional<broker::Finished> finished_;
};

/// Has the broker's program make a certificate authority, in a process that does nothing else.
Result<Secret> make_authority_apart(std::chrono::seconds now);

}  // namespace sandboxctl::supervisor
