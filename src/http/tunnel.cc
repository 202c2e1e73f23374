#include "http/tunnel.h"

#include <sys/socket.h>

#include <array>

#include "base/base64.h"
#include "http/service_addresses.h"
#include "http/writer.h"

namespace sandboxctl::http {
namespace {

Secret connect_request(const Proxy& proxy, const std::string& target) {
  RequestHead head{"CONNECT", target, {{"Host", target}}};
  if (const std::string_view credentials = proxy.credentials.reveal(); !credentials.empty()) {
    std::string encoded = encode_base64(credentials);
    head.headers.emplace_back("Proxy-Authorization", "Basic ").value += Secret::take(encoded).reveal();
  }
  std::string text;
  write_request_head(text, head, false);
  wipe(head.headers.back().value);
  return Secret::take(text);
}

}  // namespace

Tunnel::Tunnel(Loop& loop, Resolver& resolver, const Proxy& proxy, const std::string& target, Callback callback)
    : loop_(loop), proxy_(proxy), callback_(std::move(callback)), request_(connect_request(proxy, target)) {
  parser_.expect_response(true);  // Whatever length it states, no body is read.
  lookup_ = resolver.locate(proxy.place, [this](const auto& addresses) { on_resolved(addresses); });
}

void Tunnel::on_resolved(const Result<std::vector<names::IpAddress>>& addresses) {
  if (!addresses) return finish(Fault{strf("its name cannot be resolved: {}", addresses.error().message)});
  dial_.emplace(loop_, service_addresses(*addresses), proxy_.port, static_cast<Observer&>(*this));
}

void Tunnel::on_dialled(Result<Fd> socket) {
  if (!socket) return finish(Fault{socket.error().message});
  socket_ = std::move(*socket);
  watch_ = loop_.watch(socket_.get(), [this] { read_reply(); }, [this] { send_request(); });
  send_request();
}

void Tunnel::send_request() {
  const std::string_view rest = request_.reveal().substr(sent_);
  const ssize_t count = uninterrupted([&] { return send(socket_.get(), rest.data(), rest.size(), MSG_NOSIGNAL); });
  if (count < 0 && errno != EAGAIN) return finish(Fault{"it closed the connection"});
  if (count > 0) sent_ += static_cast<size_t>(count);
  const bool complete = sent_ == request_.reveal().size();
  watch_.want(complete, !complete);
}

// A target that speaks first may share a packet with the reply. So the bytes are looked at, and only the head's taken.
void Tunnel::read_reply() {
  std::array<char, 4096> buffer{};
  const ssize_t count = uninterrupted([&] { return recv(socket_.get(), buffer.data(), buffer.size(), MSG_PEEK); });
  if (count < 0 && errno == EAGAIN) return;
  if (count <= 0) return finish(Fault{"it closed the connection without a reply"});

  reply_.append(buffer.data(), static_cast<size_t>(count));
  std::string_view rest = reply_;
  const Event::Kind step = parser_.next(rest).kind;
  if (step != Event::Kind::kNothing && step != Event::Kind::kHead) return finish(Fault{"its reply is not HTTP/1.1"});
  const size_t taken = static_cast<size_t>(count) - (step == Event::Kind::kHead ? rest.size() : 0);
  if (uninterrupted([&] { return recv(socket_.get(), buffer.data(), taken, 0); }) != static_cast<ssize_t>(taken)) {
    return finish(Fault{"it closed the connection"});
  }
  if (step == Event::Kind::kHead) judge_status(parser_.response().status);
}

void Tunnel::judge_status(unsigned status) {
  if (status / 100 == 2) return finish(std::nullopt);
  if (status != 407) return finish(Fault{strf("it answered CONNECT with status {}", status), true});
  finish(Fault{proxy_.credentials.empty() ? "it asks for credentials (status 407)"
                                          : "it refuses the credentials in its URL (status 407)"});
}

void Tunnel::finish(std::optional<Fault> fault) {
  watch_ = {};
  Result<Fd, Fault> outcome = std::move(socket_);
  if (fault) outcome = std::unexpected(std::move(*fault));
  const Callback callback = std::move(callback_);
  callback(std::move(outcome));
}

}  // namespace sandboxctl::http
