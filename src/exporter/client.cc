#include "exporter/client.h"

#include <algorithm>

#include "base/clock.h"
#include "base/text.h"
#include "exporter/otlp.h"
#include "http/service_addresses.h"

namespace sandboxctl::exporter {

using upkeep::Answer;
using enum Answer::Kind;

Client::Client(http::Loop& loop, const upkeep::HelperConfig& config, Done done)
    : loop_(loop),
      config_(config),
      done_(std::move(done)),
      resolver_(loop),
      tls_(config.upstream.roots, config.upstream.tls) {}

void Client::post(const upkeep::Batch& batch) {
  Encoded encoded = encode_request(batch.lines);
  unreadable_ = encoded.unreadable;
  if (encoded.json.empty()) return finish({kAccepted});
  body_ = config_.gzip ? gzipped(encoded.json) : std::move(encoded.json);
  sent_ = false;
  reply_body_.clear();
  deadline_ = loop_.after(config_.timeout, [this] {
    finish({sent_ ? kBusy : kUnreachable, strf("the collector gave no answer within {} ms", config_.timeout.count())});
  });

  if (std::exchange(reusable_, false) && connection_ && connection_->is_still_open()) return on_ready();
  connection_.reset();
  no_address_approved_ = false;
  const policy::CollectorUrl& url = config_.url;
  opening_.emplace(loop_, resolver_, config_.upstream.proxies,
                   http::Opening::Target{url.place(), url.port(), !url.is_tls(), config_.proxy_resolves_names},
                   static_cast<Observer&>(*this));
}

std::vector<names::ApprovedAddress> Client::approve(const std::vector<names::IpAddress>& addresses) {
  auto approved = http::service_addresses(addresses);
  no_address_approved_ = approved.empty();
  return approved;
}

void Client::on_opened(Result<Fd, http::Opening::Fault> socket) {
  if (no_address_approved_) return finish({kRefused, "the collector's name resolves to a cloud metadata address"});
  if (!socket) return finish({kUnreachable, "the collector is out of reach: " + socket.error().words});
  connection_.emplace(loop_, std::move(*socket), static_cast<Listener&>(*this));
  if (config_.url.is_tls()) {
    auto session = tls_.new_session(std::get<names::HostName>(config_.url.place()));
    if (!session) return finish({kRefused, "TLS with the collector cannot start: " + session.error().message});
    connection_->stream().start_tls(std::move(*session));
  }
  on_ready();
}

void Client::on_ready() {
  if (!body_) {
    if (connection_ && !connection_->is_reusable()) connection_.reset();
  } else if (auto answer = advance()) {
    finish(std::move(*answer));
  }
}

http::RequestHead Client::request_head() const {
  http::RequestHead head{"POST", config_.url.path()};
  head.headers = {{"Host", config_.url.authority()}, {"Content-Type", "application/json"}};
  if (config_.gzip) head.headers.push_back({"Content-Encoding", "gzip"});
  for (const auto& [name, value] : config_.headers) head.headers.push_back({name, std::string(value.reveal())});
  if (std::ranges::none_of(head.headers,
                           [](const auto& one) { return equals_ignoring_case(one.name, "user-agent"); })) {
    head.headers.push_back({"User-Agent", "sandboxctl/" SANDBOXCTL_VERSION " (OTLP exporter; C++)"});
  }
  head.body = {.follows = true, .length = body_->size()};
  return head;
}

std::optional<Answer> Client::advance() {
  if (!sent_) {
    using Fault = http::Stream::HandshakeFault;
    const auto verified = connection_->is_tls() ? connection_->stream().handshake() : Result<bool, Fault>(true);
    if (!verified && verified.error().kind == Fault::Kind::kCertificate) {
      return Answer{kRefused, "the collector's certificate is refused: " + verified.error().words};
    }
    if (!verified) return Answer{kUnreachable, "TLS with the collector failed: " + verified.error().words};
    if (!*verified) return std::nullopt;
    connection_->send_head(request_head());
    connection_->send_data(*body_);
    connection_->send_end();
    sent_ = true;
  }
  connection_->flush();  // A collector that has stopped reading may still say why.
  return read();
}

std::optional<Answer> Client::read() {
  for (;;) {
    const http::Event event = connection_->read();
    switch (event.kind) {
      case http::Event::Kind::kNothing: return std::nullopt;
      case http::Event::Kind::kHead: reply_ = connection_->response(); break;
      case http::Event::Kind::kData:
        reply_body_ += event.data;
        if (reply_body_.size() <= kMaxReplyBytes) break;
        return Answer{kRefused, strf("the collector's reply is longer than {} bytes", kMaxReplyBytes)};
      case http::Event::Kind::kEnd:
        reusable_ = true;
        return read_reply(reply_, reply_body_, config_.headers,
                          std::chrono::floor<std::chrono::seconds>(SystemClock().since_epoch()));
      case http::Event::Kind::kMalformed:
      case http::Event::Kind::kTooLarge:
        return Answer{kRefused, "the reply is not HTTP/1.1; a collector's port for OTLP/HTTP is usually 4318"};
      default: return Answer{kBusy, "the collector closed the connection before the end of its reply"};
    }
  }
}

void Client::finish(Answer answer) {
  deadline_ = {};
  body_.reset();
  opening_.reset();
  if (!reusable_) connection_.reset();
  if (answer.kind == kAccepted && unreadable_ > 0) {
    answer.rejected += unreadable_;
    answer.words = "a log has lines that are not records";
  }
  done_(answer);
}

}  // namespace sandboxctl::exporter
