// The half of an Exchange that brings the reply back.

#include "gateway/exchange.h"
#include "gateway/headers.h"
#include "gateway/refusals.h"

namespace sandboxctl::gateway {

using decide::Reason;

void Exchange::forward_reply() {
  while (stage_ == Stage::kRelaying && !reply_ended_ && client_.has_room()) {
    const auto safe = filter_.next();
    if (!safe) return fail_unsearchable(safe.error());
    if (!safe->empty()) {
      client_.send_data(*safe);
      continue;
    }
    if (upstream_ended_) return on_reply_end();
    const http::Event event = upstream_->read();
    if (event.kind == http::Event::Kind::kNothing) return;
    half_close_timer_.reset();
    switch (event.kind) {
      case http::Event::Kind::kHead: on_reply_head(); break;
      case http::Event::Kind::kData:
        effect_.bytes_received += event.data.size();
        if (meter_) meter_->on_reply_data(event.data);
        filter_.feed(event.data);
        break;
      case http::Event::Kind::kEnd: on_upstream_end(); break;
      default: on_reply_fault(event);
    }
  }
}

void Exchange::on_reply_head() {
  http::ResponseHead& head = upstream_->response();
  if (head.status == 101) return switch_to_websocket(head);
  // Other interim replies are only hints, and are dropped.
  if (head.status == 100) client_.send_continue();
  if (head.status < 200) return;

  services_.decider.note_reply(permit_, head.status);
  effect_.status = head.status;
  if (head.status == 401) services_.leases.note_rejected(permit_.capability, origin_.host);
  body_.forget();
  if (meter_) meter_->on_reply_head(head);
  if (auto fit = filter_.filter_head(head); !fit) return fail_unsearchable(fit.error());
  // A server that agrees without a 100 still wants the body, unless it has nothing more to say.
  if (client_.awaits_continue() && (head.status >= 300 || !head.body.follows)) upstream_listens_ = false;
  if (upstream_listens_) client_.send_continue();
  if (!filter_.holds_head()) start_reply();
}

void Exchange::start_reply() {
  client_.send_head(upstream_->response());
  reply_started_ = true;
}

void Exchange::on_upstream_end() {
  if (auto fit = filter_.end(upstream_->response(), upstream_->trailers()); !fit) return fail_unsearchable(fit.error());
  if (filter_.holds_head()) start_reply();
  upstream_ended_ = true;
}

void Exchange::switch_to_websocket(http::ResponseHead& head) {
  services_.decider.note_reply(permit_, head.status);
  effect_.status = head.status;
  if (auto fit = check_websocket_reply(head); !fit)
    return on_reply_fault({http::Event::Kind::kMalformed, fit.error().message});
  head.body = {};
  if (auto fit = filter_.filter_head(head); !fit) return fail_unsearchable(fit.error());
  head.headers.push_back({"Upgrade", "websocket"});
  client_.send_head(head);
  reply_started_ = true;
  websocket_ = std::make_unique<WebSocketRelay>(*client_.own_stream(), *upstream_->own_stream(), services_.decider,
                                                permit_, effect_, services_.leases.secrets(), exposure_);
  stage_ = Stage::kSwitched;
}

void Exchange::relay_frames() {
  const auto over = websocket_->advance();
  if (!over) return fail_with(over.error());
  if (*over) conclude(std::nullopt, {});
}

void Exchange::on_reply_end() {
  client_.send_end(upstream_->trailers());
  reply_ended_ = true;
  // After an early success the server may still be storing the body. After a refusal the rest would be wasted.
  if (effect_.status >= 300 || !upstream_->keep_alive()) upstream_listens_ = false;
}

void Exchange::on_reply_fault(const http::Event& event) {
  const std::string& host = origin_.host.str();
  switch (event.kind) {
    case http::Event::Kind::kRefused:
      if (reconnect()) return;
      return fail_with(Reason::kUpstreamClosed,
                       strf("{} turned the request away unread. It is safe to send again.", host));
    case http::Event::Kind::kClosed:
      // The server closed an idle connection as the request was on its way (RFC 9112, section 9.3.1).
      if (from_pool_ && is_repeatable(request_) && reconnect()) return;
      return fail_with(built_in(Reason::kUpstreamClosed, strf("{} closed the connection without a reply.", host),
                                std::string(origin_.tls && !from_pool_ ? kClientCertificateRemedy : "")));
    case http::Event::Kind::kCut:
      return fail_with(Reason::kUpstreamClosed, strf("{} closed the connection within its reply.", host));
    case http::Event::Kind::kTooLarge:
      return fail_with(Reason::kUpstreamProtocol, strf("The headers from {} are over {} bytes or {} lines.", host,
                                                       http::kMaxHeadBytes, http::kMaxHeaders));
    default:
      return fail_with(Reason::kUpstreamProtocol,
                       strf("The reply from {} is not well-formed HTTP: {}.", host, event.data));
  }
}

void Exchange::fail_unsearchable(const Error& error) {
  if (!permit_.remove_json.empty()) {
    return fail_with({Reason::kUnfilterableReply, std::string(permit_.rule),
                      strf("The route takes fields out of JSON, and the {} reply from {} cannot be filtered: {}.",
                           effect_.status, origin_.host.str(), error.message)});
  }
  fail_with(Reason::kUnsearchableReply,
            strf("The reply from {} cannot be searched for secrets: {}.", origin_.host.str(), error.message));
}

}  // namespace sandboxctl::gateway
