#include "envd/ports.h"

#include <algorithm>

#include "base/text.h"
#include "envd/port_headers.h"
#include "front/passage.h"

namespace sandboxctl::envd {
namespace {

constexpr size_t kMaxPortExchanges = 256;

/// One request, on a connection of its own.
class PortExchange {
 public:
  PortExchange(Exchange& exchange, Sandbox& sandbox, Address address, http::RequestHead head)
      : exchange_(exchange), sandbox_(sandbox), address_(std::move(address)), head_(std::move(head)) {
    sandbox_.port_exchanges.insert(&exchange_);
  }
  PortExchange(const PortExchange&) = delete;
  PortExchange& operator=(const PortExchange&) = delete;
  ~PortExchange() {
    sandbox_.port_exchanges.erase(&exchange_);
    sandbox_.parts().client.abandon(dial_);
  }

  void dial() {
    const auto on_stream = [this](channel::StandardStream::Kind, Fd socket) -> Result<> {
      passage_.emplace(
          sandbox_.parts().loop, exchange_, std::move(socket), head_,
          [this](const http::Headers& headers) { return headers_coming_out(headers, !address_.by_host); },
          [this](std::string_view fault) { give_up(strf("the server in the sandbox {}", fault)); });
      return {};
    };
    const auto on_end = [this](const channel::TaskEnded& ended) -> Result<> {
      if (!ended.error) return {};
      if (ended.error->errnum == ECONNREFUSED) {
        give_up(strf("the port is not open: nothing in the sandbox listens on {}", address_.port));
      } else {
        exchange_.refuse(refusal_of(*ended.error).error());
      }
      return {};
    };
    const auto id = sandbox_.parts().client.start(channel::DialPort{address_.port}, {on_stream, on_end});
    if (!id) return exchange_.refuse(refusal_of(id.error()).error());
    dial_ = *id;
  }

 private:
  void give_up(std::string why) { exchange_.refuse({502, "bad_gateway", std::move(why)}); }

  Exchange& exchange_;
  Sandbox& sandbox_;
  Address address_;
  http::RequestHead head_;
  uint64_t dial_ = 0;
  std::optional<front::Passage> passage_;
};

std::string basic_password(const Exchange& exchange) {
  const std::string pair = basic_credentials(exchange);
  return pair.substr(pair.find(':') + 1);
}

/// A browser adds a password to requests that other sites make, too. Of those, only following a link is let through.
bool is_from_another_site(const Exchange& exchange) {
  const auto origin = exchange.header("origin");
  if (origin && !origin->ends_with(strf("://{}", exchange.header("host").value_or("")))) return true;
  const std::string_view site = exchange.header("sec-fetch-site").value_or("none");
  return site != "none" && site != "same-origin" && exchange.header("sec-fetch-mode") != "navigate";
}

http::RequestHead head_going_in(const Exchange& exchange, const Address& address, const std::string& token) {
  const http::RequestHead& request = exchange.request();
  const std::array secrets{token, std::string(exchange.header("x-access-token").value_or("")),
                           std::string(exchange.header("x-api-key").value_or(""))};
  http::RequestHead head{request.method, request.target, headers_going_in(request.headers, secrets), request.body};
  head.websocket = request.method == "GET" && http::has_member(request.headers, "upgrade", "websocket");
  std::erase_if(head.headers, [](const http::Header& header) { return equals_ignoring_case(header.name, "host"); });
  head.headers.insert(head.headers.begin(), {"Host", address.by_host ? std::string(*exchange.header("host"))
                                                                     : strf("localhost:{}", address.port)});
  return head;
}

}  // namespace

void serve_port(Entrance& entrance, Exchange& exchange) {
  const Address address = *address_of(exchange, entrance.settings());
  if (address.port == 0) return exchange.refuse(invalid_argument("a port is a number from 1 to 65535").error());
  std::string token(
      exchange.header("e2b-traffic-access-token").value_or(exchange.header("x-access-token").value_or("")));
  http::Headers challenge;
  if (address.by_host && token.empty()) {
    challenge.push_back({"WWW-Authenticate", R"(Basic realm="the sandbox's traffic token, as the password")"});
    token = basic_password(exchange);
    if (!token.empty() && is_from_another_site(exchange)) {
      return exchange.refuse({403, "cross_site", "a request from another site must give E2B-Traffic-Access-Token"});
    }
  }
  entrance.enter_port(exchange, address.id, token, std::move(challenge), [&exchange, address, token](Sandbox& sandbox) {
    if (sandbox.port_exchanges.size() >= kMaxPortExchanges) {
      return exchange.refuse(exhausted(strf("{} requests to its ports are open already", kMaxPortExchanges)).error());
    }
    exchange.keep<PortExchange>(exchange, sandbox, address, head_going_in(exchange, address, token)).dial();
  });
}

}  // namespace sandboxctl::envd
