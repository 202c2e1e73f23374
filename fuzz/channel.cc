#include "channel/channel.h"

#include <poll.h>
#include <sys/socket.h>

#include <csignal>

#include "channel/messages.h"
#include "fuzz/targets.h"

namespace sandboxctl::fuzz {
namespace {

bool has_work(const channel::Channel& host) {
  pollfd ready{.fd = host.fd(), .events = POLLIN};
  return poll(&ready, 1, 0) > 0;
}

/// The input is all that a hostile init sends. The host's side must come to rest, and read each message in one way.
void run_channel(std::string_view input) {
  CHECK(std::signal(SIGPIPE, SIG_IGN) != SIG_ERR);
  FdPair ends = make_socket_pair().value();
  std::vector<Fd> streams;
  const auto hear = [&](std::string_view bytes, Fd stream) -> Result<> {
    if (bytes.size() % 2 == 0) streams.push_back(std::move(stream));  // The others are closed early.
    const std::string again = wire::encode(TRY(wire::decode<channel::FromInit>(bytes)));
    CHECK(wire::encode(wire::decode<channel::FromInit>(again).value()) == again);
    return {};
  };
  const auto host =
      channel::Channel::open(std::move(ends.first), channel::Side::kHost, channel::Transfer::kRelay, hear).value();
  send(ends.second.get(), input.data(), input.size(), MSG_DONTWAIT);
  for (size_t turns = 0; has_work(*host) && host->service(); ++turns) CHECK(turns <= input.size());
}

std::string framed(const channel::Frame& frame) {
  const std::string body = wire::encode(frame);
  return std::string{static_cast<char>(body.size()), 0, 0, 0} + body;
}

std::string said(const channel::FromInit& message, std::optional<uint64_t> stream = std::nullopt) {
  return framed(channel::MessageFrame{wire::encode(message), stream});
}

}  // namespace

Target channel_target() {
  const names::Endpoint dialled{names::IpAddress::from_v4(0xc6120001), 443};
  return {"channel",
          run_channel,
          {said(channel::ConnectionOpened{dialled}, 1) + framed(channel::DataFrame{1, "GET"}) +
               framed(channel::EndFrame{1}) + framed(channel::RefuseFrame{1}) + framed(channel::CreditFrame{1, 1}),
           said(channel::ExecRequested{1, 2, "/bin/sh", {"sh", "-c"}}) + said(channel::DnsQuery{"client", "query"}),
           said(channel::LabelRead{"secret", channel::LabelRead::Cause::kOpened, "/data"}) +
               said(channel::CommandEvent(channel::CommandEnded{.set_up_error = Error{"cause"}}))}};
}

}  // namespace sandboxctl::fuzz
