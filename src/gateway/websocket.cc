#include "gateway/websocket.h"

#include "gateway/refusals.h"

namespace sandboxctl::gateway {
namespace {

/// All that has come, which may be nothing. It is valid until the stream is next read.
std::string_view take_input(http::Stream& stream, bool& ended) {
  if (stream.input().empty()) {
    const http::Stream::Input arrival = stream.read();
    ended = arrival == http::Stream::Input::kEnded || arrival == http::Stream::Input::kBroken;
  }
  const std::string_view input = stream.input();
  stream.consume(input.size());
  return input;
}

std::unexpected<decide::Denial> bad_frame(decide::Reason reason, std::string_view sender, const Error& error) {
  return std::unexpected(built_in(reason, strf("The {} broke the WebSocket protocol: {}.", sender, error.message)));
}

}  // namespace

Result<> check_websocket_reply(const http::ResponseHead& head) {
  if (http::list_members(head.headers, "upgrade") != std::vector<std::string>{"websocket"}) {
    return fail("it switched to another protocol than WebSocket");
  }
  if (!http::list_members(head.headers, "sec-websocket-extensions").empty()) {
    return fail("it chose a WebSocket extension that was not offered");
  }
  return {};
}

decide::Decision<bool> WebSocketRelay::advance() {
  // A stream allows only a few reads in each turn of the loop, which is what ends this.
  for (;;) {
    TRY(pass_outward());
    const bool outward_held = !upstream_.has_room();
    // A server that takes no more may still have said why.
    upstream_.flush();

    TRY(pass_inward());
    const bool inward_held = !client_.has_room();
    if (!client_.flush() || upstream_ended_ || (client_ended_ && upstream_.unsent() == 0)) return true;
    if (!(outward_held && upstream_.has_room()) && !(inward_held && client_.has_room())) return false;
  }
}

decide::Decision<> WebSocketRelay::pass_outward() {
  while (upstream_.has_room()) {
    const std::string_view input = take_input(client_, client_ended_);
    if (input.empty()) break;
    const size_t before = upstream_.unsent();
    if (auto passed = outward_.pass(input, upstream_.output()); !passed) {
      return bad_frame(decide::Reason::kMalformedRequest, "client", passed.error());
    }
    const size_t bytes = upstream_.unsent() - before;
    TRY(decider_.charge_outbound(permit_, bytes));
    effect_.bytes_sent += bytes;
  }
  return {};
}

decide::Decision<> WebSocketRelay::pass_inward() {
  while (client_.has_room()) {
    const std::string_view input = take_input(upstream_, upstream_ended_);
    if (input.empty()) break;
    effect_.bytes_received += input.size();
    if (auto passed = inward_.pass(input, client_.output()); !passed) {
      return bad_frame(decide::Reason::kUpstreamProtocol, "server", passed.error());
    }
  }
  return {};
}

}  // namespace sandboxctl::gateway
