#include "broker/remote_server.h"

#include "broker/remote_session.h"

namespace sandboxctl::broker {

std::unique_ptr<mcp::Connection> RemoteServer::connect(mcp::Receiver& receiver) {
  return std::make_unique<RemoteSession>(*this, receiver);
}

std::unique_ptr<gateway::OwnRequest> RemoteServer::request(std::string method, http::Headers headers, std::string body,
                                                           std::function<void(gateway::OwnRequest::News)> hear) {
  headers.push_back({"Accept", method == "GET" ? "text/event-stream" : "application/json, text/event-stream"});
  headers.push_back({"Accept-Encoding", "identity"});
  headers.push_back({"User-Agent", "sandboxctl"});
  if (!body.empty()) headers.push_back({"Content-Type", "application/json"});
  return std::make_unique<gateway::OwnRequest>(services_, gateway::Destination{url_.scheme, url_.host, url_.port},
                                               http::RequestHead{std::move(method), url_.target, std::move(headers)},
                                               std::move(body), std::move(hear));
}

void RemoteServer::end_session(http::Headers headers) {
  constexpr size_t kMaxFarewells = 64;
  if (farewells_.size() == kMaxFarewells) farewells_.pop_front();
  const auto farewell = farewells_.emplace(farewells_.end());
  const auto forget = [this, farewell] {
    RemoteServer& self = *this;  // The closure goes with the farewell.
    self.farewells_.erase(farewell);
    self.on_idle_();
  };
  farewell->patience = loop_.after(kPatience, forget);
  farewell->request = request("DELETE", std::move(headers), {}, [forget](const gateway::OwnRequest::News& news) {
    if (news.ended) forget();
  });
}

}  // namespace sandboxctl::broker
