#include "gateway/request.h"

#include "fuzz/targets.h"
#include "http/parser.h"
#include "http/writer.h"

namespace sandboxctl::fuzz {
namespace {

using Kind = http::Event::Kind;

struct Judged {
  gateway::Request request;
  std::string body;
};

/// The first request of `input`, if all of it is there and passes the built-in checks.
std::optional<Judged> read_request(std::string_view& input) {
  const gateway::Destination destination{policy::Scheme::kHttps, *names::HostName::parse("api.test"), 443};
  http::Parser parser;
  parser.expect_request();
  if (parser.next(input).kind != Kind::kHead) return std::nullopt;
  auto request = gateway::check_request(destination, parser.request());
  if (!request) return std::nullopt;
  Judged judged{*std::move(request)};
  for (;;) {
    const http::Event event = parser.next(input);
    if (event.kind == Kind::kEnd) return judged;
    if (event.kind != Kind::kData) return std::nullopt;
    judged.body += event.data;
  }
}

std::string forwarded(const Judged& judged) {
  const gateway::Request& request = judged.request;
  http::RequestHead head{request.method, request.path.str(), {{"Host", "api.test"}}, request.body};
  if (request.query) head.target += "?" + *request.query;
  head.headers.insert(head.headers.end(), request.headers.begin(), request.headers.end());
  std::string bytes;
  http::write_request_head(bytes, head, false);
  http::write_data(bytes, judged.body, http::is_chunked(head.body));
  if (http::is_chunked(head.body)) http::write_last_chunk(bytes, {});
  return bytes;
}

/// What is forwarded is one request, and parses to what was judged.
void run_request(std::string_view input) {
  while (const auto judged = read_request(input)) {
    const std::string bytes = forwarded(*judged);
    if (judged->request.headers.size() + 2 > http::kMaxHeaders) continue;  // With ours it is past our own limit.
    std::string_view rest = bytes;
    const auto again = read_request(rest);
    CHECK(again && rest.empty() && forwarded(*again) == bytes && again->body == judged->body);
    CHECK(again->request.method == judged->request.method && again->request.path == judged->request.path &&
          again->request.query == judged->request.query);
  }
}

}  // namespace

Target request_target() {
  return {
      "request",
      run_request,
      {"GET /a/%41?q=1 HTTP/1.1\r\nHost: api.test\r\nAccept: */*\r\nConnection: x-hop\r\nX-Hop: 1\r\n\r\n",
       "POST https://API.test:443/v1 HTTP/1.1\r\nHost: api.test\r\nContent-Length: 2\r\nExpect: 100-continue\r\n\r\n"
       "okGET / HTTP/1.0\r\n\r\n",
       "PUT /x HTTP/1.1\r\nHost: api.test\r\nTransfer-Encoding: chunked\r\nTE: trailers\r\n\r\n"
       "3;a=b\r\nabc\r\n0\r\nX-Sum: 1\r\n\r\n",
       "GET /live HTTP/1.1\r\nHost: api.test\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n"
       "Sec-WebSocket-Version: 13\r\nSec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\n\r\n"}};
}

}  // namespace sandboxctl::fuzz
