#pragma once

#include "channel/channel.h"
#include "channel/messages.h"
#include "init/network.h"

namespace sandboxctl::init {

/// Hands the workload's connections, DNS queries and refused packets to the host. It reads none of their content.
class Capture {
 public:
  /// `channel` outlives the Capture.
  Capture(CaptureSockets sockets, channel::Channel& channel) : sockets_(std::move(sockets)), channel_(channel) {}

  Result<> watch(Poller& poller);
  void deliver(const channel::DnsReply& reply) const;

  /// Reports all that is still waiting, once the workload is gone.
  Result<> drain();

 private:
  // Each handles one arrival, and says whether there was one.
  Result<bool> pass_connection();
  Result<bool> pass_query();
  Result<bool> pass_refusals();
  Result<bool> refuse_packet();

  CaptureSockets sockets_;
  channel::Channel& channel_;
  Fd spare_;  // Given up to take a connection off the queue when there is no room for it.
};

/// The destination in the headers of an IP packet. The port is 0 if the protocol has none.
std::optional<channel::ConnectionRefused> parse_refused_packet(std::string_view packet);

}  // namespace sandboxctl::init
