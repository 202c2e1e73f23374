#include "gateway/exchange.h"

#include <algorithm>

#include "gateway/denial_reply.h"
#include "gateway/git_replies.h"
#include "gateway/headers.h"
#include "gateway/own_request.h"
#include "gateway/refusals.h"

namespace sandboxctl::gateway {
namespace {

using decide::Reason;
using Step = http::Event::Kind;

/// How often one turn of the loop refills the buffers. A small compressed body could otherwise keep it for minutes.
constexpr int kRoundsPerTurn = 8;

Exposure exposure_of(const Services& services, const names::HostName& host, const decide::Permit& permit) {
  if (!permit.capability.empty()) return Exposure::kRequest;
  const auto matches = [&](const names::HostPattern& pattern) { return pattern.matches(host); };
  return std::ranges::any_of(services.credential_hosts, matches) ? Exposure::kHost : Exposure::kNone;
}

}  // namespace

void send_denial(http::Downstream& client, const decide::Denial& denial, const http::Headers& request_headers) {
  if (auto* own = dynamic_cast<OwnRequest*>(&client)) return own->deny(denial);
  const DenialReply reply = comes_from_git(request_headers) ? text_reply_for(denial)
                            : is_grpc(request_headers)      ? grpc_reply_for(denial)
                                                            : reply_for(denial);
  // A client whose request was ambiguous may not agree with us on where the next one starts.
  if (reply.head.status == 400) client.close_after_reply();
  client.send_head(reply.head);
  client.send_data(reply.body);
  client.send_end({});
}

Exchange::Exchange(Services& services, const Destination& destination, http::Downstream& client,
                   http::Listener& listener, Request request, const decide::Permit& permit)
    : services_(services),
      destination_(destination),
      client_(client),
      listener_(listener),
      request_(std::move(request)),
      body_(client, services.kept_bodies),
      authoriser_(services.leases.injection_of(permit.capability), services.bodies_to_sign),
      permit_(permit),
      origin_{destination.scheme == policy::Scheme::kHttps, destination.host, destination.port, !request_.websocket},
      exposure_(exposure_of(services, destination.host, permit)),
      filter_(services.leases.secrets(), exposure_, permit_.remove_json, services.filter_memory) {
  if (meter_) ask_for_plain_reply(request_.headers);
  filter_.prepare_request(request_.method, request_.headers);
  if (permit_.git == decide::GitService::kPush) {
    push_ = std::make_unique<GitPush>(services, destination, request_, permit_, body_, client);
    stage_ = Stage::kJudgingPush;
  }
  if (exposure_ == Exposure::kRequest) drop_key_subprotocols(request_.headers);
}

Exchange::~Exchange() {
  if (stage_ != Stage::kDone) conclude(Reason::kClientClosed, "the run ended");
}

bool Exchange::advance() {
  if (const auto& denial = standing_.revoked(); denial && stage_ != Stage::kDone) fail_with(*denial);
  if (stage_ != Stage::kDone && !reply_ended_ && client_.is_cancelled()) abandon("the client withdrew its request");
  for (;;) {
    const Stage before = stage_;
    switch (stage_) {
      case Stage::kJudgingPush: judge_push(); break;
      case Stage::kUnprepared: prepare(); break;
      case Stage::kUnconnected: connect(); break;
      case Stage::kConnected: lease(); break;
      case Stage::kLeasing: break;
      case Stage::kRelaying: relay(); break;
      case Stage::kSwitched: relay_frames(); break;
      case Stage::kDone: return true;
    }
    if (stage_ == before) return false;
  }
}

void Exchange::judge_push() {
  switch (push_->advance()) {
    case GitPush::Progress::kWaiting: break;
    case GitPush::Progress::kAllowed: stage_ = Stage::kUnprepared; break;
    case GitPush::Progress::kRefused: return conclude(push_->reason(), "the push was refused");
    case GitPush::Progress::kBroken: return on_request_fault(push_->fault());
  }
}

decide::Decision<Step> Exchange::look_for_mcp() {
  if (!watches_for_mcp_ || !McpWatch::reads_ahead(request_)) return Step::kEnd;
  const Step step = body_.read_ahead(McpWatch::kMaxBytesAhead + 1);
  if (step != Step::kEnd) return step;
  watches_for_mcp_ = false;
  if (mcp_watch_.finds_in(body_.ahead())) return std::unexpected(undeclared_mcp_denial(origin_.host));
  return step;
}

void Exchange::refuse(const decide::Denial& denial) {
  decide::Attempt attempt = request_to(destination_, request_.method, request_.path.str());
  attempt.rule = denial.rule;
  fail_with(services_.decider.refuse(attempt, denial.reason, denial.message, denial.remedy));
}

void Exchange::prepare() {
  auto step = look_for_mcp();
  if (step && *step == Step::kEnd && meter_) step = meter_->prepare(request_, body_);
  if (step && *step == Step::kEnd) step = authoriser_.prepare(request_, body_);
  if (!step) return refuse(step.error());
  if (*step == Step::kEnd) {
    stage_ = Stage::kUnconnected;
  } else if (*step != Step::kNothing) {
    on_request_fault(*step);
  }
}

void Exchange::connect() {
  while (!connector_ && !needs_new_connection_ && (upstream_ = services_.pool.take(origin_, listener_))) {
    // A request that cannot be sent twice is worth a system call, to find a close that the loop has not yet seen.
    if (!is_repeatable(request_) && !upstream_->is_still_open()) continue;
    from_pool_ = true;
    stage_ = Stage::kConnected;
    return;
  }
  if (!connector_) connector_ = std::make_unique<Connector>(services_, origin_, listener_);
  auto connection = connector_->poll();
  if (!connection) return fail_with(connection.error());
  if (*connection == nullptr) return;
  if ((*connection)->stream().chose_http2()) {
    // A server that keeps turning requests away will at least take the first on a connection.
    upstream_ =
        services_.pool.share(origin_, services_.http2, (*connection)->release_stream(), listener_, reconnections_ > 1);
  } else {
    upstream_ = std::move(*connection);
  }
  connector_.reset();
  stage_ = Stage::kConnected;
}

bool Exchange::reconnect() {
  if (reconnections_ == kMaxReconnections || !body_.rewind()) return false;
  // If one idle connection was stale, so may the others be. A shared one tells the pool how it stands.
  needs_new_connection_ = ++reconnections_ > 1 || upstream_->own_stream() != nullptr;
  upstream_.reset();
  continue_timer_ = {};
  from_pool_ = false;
  mcp_watch_.restart();
  request_ended_ = false;
  upstream_listens_ = true;
  stage_ = Stage::kUnconnected;
  return true;
}

void Exchange::lease() {
  if (permit_.capability.empty()) return send_head(nullptr);
  CHECK(upstream_->is_tls());
  stage_ = Stage::kLeasing;
  lease_waited_ = std::make_shared<bool>(false);
  services_.leases.acquire(
      std::string(permit_.capability), origin_.host,
      [this, weak = std::weak_ptr(lease_waited_)](const Result<credentials::Credential>& answer) {
        const std::shared_ptr<bool> waited = weak.lock();
        if (!waited) return;
        on_credential(answer, *waited);
        if (*waited) listener_.on_ready();
      },
      &services_.decider);
  *lease_waited_ = true;
}

void Exchange::on_credential(const Result<credentials::Credential>& credential, bool waited) {
  if (!credential) {
    return fail_with({Reason::kCredentialUnavailable, std::string(permit_.rule),
                      strf("The credential {} is unavailable: {}.", permit_.capability, credential.error().message),
                      "Ask the operator to check its source."});
  }
  // A slow source can outlast the server's patience. Nothing has been sent, so any request may start again.
  if (waited && !upstream_->is_still_open() && reconnect()) return;
  send_head(&*credential);
}

void Exchange::send_head(const credentials::Credential* credential) {
  http::RequestHead head{request_.method, request_.path.str(), {}, request_.body, request_.expects_continue};
  head.websocket = request_.websocket;
  head.accepts_trailers = request_.accepts_trailers;
  head.headers.reserve(request_.headers.size() + 2);
  head.headers = request_.headers;
  authoriser_.complete(head, destination_.authority(), request_.query, credential);

  if (!charge(upstream_->send_head(head))) return;
  if (upstream_->own_stream() == nullptr) body_.keep();
  stage_ = Stage::kRelaying;
  if (!head.expects_continue) return;
  continue_timer_ = services_.loop.after(kContinuePatience, [this] {
    client_.send_continue();
    listener_.on_ready();
  });
}

bool Exchange::charge(size_t bytes) {
  if (bytes == 0) return true;
  const auto charged = services_.decider.charge_outbound(permit_, bytes);
  if (charged) {
    effect_.bytes_sent += bytes;
  } else {
    fail_with(charged.error());
  }
  return charged.has_value();
}

void Exchange::relay() {
  for (int round = 0; round < kRoundsPerTurn; ++round) {
    forward_request();
    if (stage_ != Stage::kRelaying) return;
    const bool request_held = !upstream_->has_room();
    // A server that refuses a request may stop reading it. Its reply still counts.
    if (!upstream_->flush()) upstream_listens_ = false;

    forward_reply();
    if (stage_ != Stage::kRelaying) return;
    const bool reply_held = !client_.has_room();
    if (!client_.flush()) return abandon("the client closed the connection");

    if (reply_ended_ && (!upstream_listens_ || (request_ended_ && !upstream_->has_unsent()))) {
      services_.pool.give(origin_, std::move(upstream_));
      return conclude(std::nullopt, {});
    }
    if (!(request_held && upstream_->has_room()) && !(reply_held && client_.has_room())) return watch_client();
  }
  next_turn_ = services_.loop.after({}, [this] { listener_.on_ready(); });
}

void Exchange::forward_request() {
  // With nobody to take it, the body is still read: many clients look for the reply only once they have sent it all.
  while (!request_ended_ && upstream_->has_room()) {
    const http::Event event = body_.next();
    switch (event.kind) {
      case Step::kNothing: return;
      case Step::kData:
        if (watches_for_mcp_ && mcp_watch_.finds_in(event.data)) return refuse(undeclared_mcp_denial(origin_.host));
        if (upstream_listens_ && !charge(upstream_->send_data(event.data))) return;
        break;
      case Step::kEnd:
        request_ended_ = true;
        if (upstream_listens_) charge(upstream_->send_end());
        return;
      default: return on_request_fault(event.kind);
    }
  }
}

void Exchange::on_request_fault(Step fault) {
  if (fault != Step::kMalformed && fault != Step::kTooLarge) {
    return abandon("the client closed the connection within its request");
  }
  fail_with(services_.decider.refuse(request_to(destination_, request_.method, request_.path.str()),
                                     Reason::kMalformedRequest, "The chunks of the request's body are malformed."));
}

// Nobody should go on paying for a reply, or holding a connection, that its client has given up.
void Exchange::watch_client() {
  if (!request_ended_ || upstream_->has_unsent()) return;
  const http::Downstream::Peer peer = client_.peer();
  if (peer == http::Downstream::Peer::kGone) return abandon("the client closed the connection");
  if (peer == http::Downstream::Peer::kPresent || !client_.has_room()) {
    half_close_timer_.reset();
  } else if (!half_close_timer_) {
    half_close_timer_ = services_.loop.after(kHalfClosePatience, [this] {
      abandon("the client closed the connection");
      listener_.on_ready();
    });
  }
}

void Exchange::fail_with(const decide::Denial& denial) {
  if (!reply_started_) {
    send_denial(client_, denial, request_.headers);
  } else if (!reply_ended_) {
    client_.cut();
  }
  conclude(denial.reason, denial.message);
}

void Exchange::fail_with(Reason reason, std::string message) { fail_with(built_in(reason, std::move(message))); }

void Exchange::abandon(std::string_view why) {
  client_.cut();
  conclude(Reason::kClientClosed, why);
}

void Exchange::conclude(std::optional<Reason> error, std::string_view detail) {
  CHECK(stage_ != Stage::kDone);
  stage_ = Stage::kDone;
  // Whatever was queued for the upstream, and not paid for, goes with it.
  websocket_.reset();
  upstream_.reset();
  if (meter_) effect_.charge = meter_->settle(effect_.bytes_sent > 0);
  effect_.error = error;
  effect_.detail = detail;
  services_.decider.record_effect(permit_, effect_);
}

}  // namespace sandboxctl::gateway
