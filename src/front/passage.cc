#include "front/passage.h"

#include <algorithm>

#include "base/text.h"
#include "http/pump.h"

namespace sandboxctl::front {
namespace {

constexpr int kMaxInterimReplies = 16;

/// A body can come in chunks of one byte, each of which is a write, and other clients must have their turn.
constexpr int kStepsAtOnce = 32;

}  // namespace

Passage::Passage(http::Loop& loop, Exchange& exchange, Fd socket, const http::RequestHead& head, Filter filter,
                 GiveUp give_up)
    : loop_(loop),
      exchange_(exchange),
      filter_(std::move(filter)),
      give_up_(std::move(give_up)),
      server_(loop, std::move(socket), *this) {
  server_.send_head(head);
  exchange_.on_ready([this] { on_ready(); });
}

void Passage::on_ready() {
  if (exchange_.has_ended()) return;
  if (!switched_) {
    send_request();
    relay_reply();
  }
  if (!switched_ || exchange_.has_ended()) return;
  const http::Pumped inward = http::pump(exchange_.upgraded(), server_.stream());
  const http::Pumped outward = http::pump(server_.stream(), exchange_.upgraded());
  if (inward != http::Pumped::kOpen || outward != http::Pumped::kOpen) exchange_.cut();
}

// If the server takes no more, it may still have answered.
void Passage::send_request() {
  for (int steps = 0; server_.flush() && server_.has_room() && !sent_all_; ++steps) {
    if (steps == kStepsAtOnce) return go_on_later();
    const http::Event event = exchange_.read();
    if (event.kind == http::Event::Kind::kNothing) return;
    sent_all_ = event.kind == http::Event::Kind::kEnd;
    sent_all_ ? server_.send_end() : server_.send_data(event.data);
  }
}

void Passage::relay_reply() {
  using Kind = http::Event::Kind;
  for (int steps = 0; !switched_ && exchange_.has_room(); ++steps) {
    if (steps == kStepsAtOnce) return go_on_later();
    const http::Event event = server_.read();
    switch (event.kind) {
      case Kind::kNothing: return;
      case Kind::kHead: relay_head(server_.response()); break;
      case Kind::kData: exchange_.send_data(event.data); break;
      case Kind::kEnd: return exchange_.send_end();
      case Kind::kClosed:
      case Kind::kCut: return give_up_("closed the connection before its reply ended");
      default: return give_up_("did not answer in HTTP/1.1");
    }
  }
}

void Passage::relay_head(const http::ResponseHead& head) {
  switched_ = head.status == 101;
  if (head.status < 200 && !switched_) {
    if (++interim_replies_ > kMaxInterimReplies) give_up_("sent too many interim replies");
    return;
  }
  http::Headers headers = filter_(head.headers);
  if (switched_) headers.push_back({"Upgrade", "websocket"});
  exchange_.send_head({head.status, "", std::move(headers), head.body});
}

void Passage::go_on_later() {
  next_turn_ = loop_.after({}, [this] { on_ready(); });
}

http::Headers end_to_end(const http::Headers& headers) {
  std::vector<std::string> dropped = http::list_members(headers, "connection");
  dropped.insert(dropped.end(), {"connection", "keep-alive", "te", "trailer", "upgrade"});
  std::ranges::sort(dropped);  // There can be thousands.
  http::Headers kept;
  for (const http::Header& header : headers) {
    const std::string name = to_lower(header.name);
    if (!std::ranges::binary_search(dropped, name) && !name.starts_with("proxy-")) kept.push_back(header);
  }
  return kept;
}

}  // namespace sandboxctl::front
