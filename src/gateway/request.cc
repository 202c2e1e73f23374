#include "gateway/request.h"

#include <algorithm>

#include "base/escapes.h"
#include "base/text.h"
#include "gateway/headers.h"
#include "gateway/refusals.h"

namespace sandboxctl::gateway {
namespace {

using decide::Decision;
using decide::Reason;

std::unexpected<decide::Denial> refusal(Reason reason, std::string message) {
  return std::unexpected(built_in(reason, std::move(message)));
}

uint16_t default_port(policy::Scheme scheme) { return scheme == policy::Scheme::kHttps ? 443 : 80; }

struct Target {
  std::string_view scheme;  ///< Empty unless the target is a whole URL.
  std::string_view authority;
  std::string_view path_and_query;
};

Target split_target(std::string_view target) {
  const size_t scheme_end = target.starts_with('/') ? std::string_view::npos : target.find("://");
  if (scheme_end == std::string_view::npos || scheme_end == 0) return {.path_and_query = target};
  const std::string_view rest = target.substr(scheme_end + 3);
  const size_t authority_end = std::min(rest.find_first_of("/?#"), rest.size());
  return {target.substr(0, scheme_end), rest.substr(0, authority_end), rest.substr(authority_end)};
}

Decision<> check_scheme(const Destination& destination, std::string_view scheme) {
  if (equals_ignoring_case(scheme, destination.scheme == policy::Scheme::kHttps ? "https" : "http")) return {};
  return refusal(Reason::kNameMismatch, "The scheme of the request's URL is not that of its connection.");
}

Decision<> check_authority(const Destination& destination, std::string_view authority) {
  std::string_view name = authority;
  std::optional<uint16_t> port = default_port(destination.scheme);
  if (const size_t colon = authority.rfind(':'); colon != std::string_view::npos) {
    name = authority.substr(0, colon);
    // RFC 3986, section 3.2.3: the port may be empty.
    if (colon + 1 < authority.size()) port = parse_integer<uint16_t>(authority.substr(colon + 1));
  }
  if (name != destination.host.str()) {
    const auto host = names::HostName::parse(name);
    if (!host) return refusal(Reason::kInvalidName, strf("The request's host is refused: {}.", host.error().message));
    name = *host == destination.host ? std::string_view(destination.host.str()) : std::string_view();
  }
  if (!port) return refusal(Reason::kInvalidName, "The request's host has a port that is not a number up to 65535.");
  if (name.empty() || *port != destination.port) {
    return refusal(Reason::kNameMismatch, strf("The request is for {}, but its connection is to {}:{}.", authority,
                                               destination.host.str(), destination.port));
  }
  return {};
}

Decision<> check_headers(const Destination& destination, const http::Headers& headers, bool host_required) {
  size_t hosts = 0;
  for (const http::Header& header : headers) {
    if (equals_ignoring_case(header.name, "host") && ++hosts == 1) TRY(check_authority(destination, header.value));
    if (is_override_header(header.name)) {
      return refusal(Reason::kMethodOverride,
                     strf("The header {} could change the method or path after it was judged. Send the request without "
                          "it, with the method and path that are meant.",
                          header.name));
    }
  }
  // RFC 9112, section 3.2.
  if (hosts > 1 || (hosts == 0 && host_required)) {
    return refusal(Reason::kMalformedRequest, "A request must have exactly one Host header.");
  }
  return {};
}

Decision<> check_query(std::string_view query) {
  for (const std::string_view parameter : split(query, '&')) {
    for (const std::string_view part : split(parameter, ';')) {
      const std::string name = percent_decoded(part.substr(0, part.find('=')));
      // PHP reads a dot in a name as an underscore.
      if (!equals_ignoring_case(name, "_method") && !equals_ignoring_case(name, ".method")) continue;
      return refusal(Reason::kMethodOverride,
                     "The query parameter _method could change the method after it was judged. Send the request "
                     "without it, with the method that is meant.");
    }
  }
  return {};
}

// RFC 6455, section 4.1. Earlier drafts had other frames.
Decision<> check_websocket(const http::RequestHead& head) {
  if (head.method == "GET" && !head.body.follows && !head.is_http_1_0 &&
      http::list_members(head.headers, "sec-websocket-version") == std::vector<std::string>{"13"}) {
    return {};
  }
  return refusal(Reason::kMalformedRequest,
                 "A WebSocket starts with an HTTP/1.1 GET that has no body and says Sec-WebSocket-Version: 13.");
}

}  // namespace

std::string Destination::authority() const {
  return port == default_port(scheme) ? host.str() : strf("{}:{}", host.str(), port);
}

Decision<Request> check_request(const Destination& destination, http::RequestHead& head) {
  if (destination.other_server_name) {
    return refusal(Reason::kNameMismatch, strf("The TLS server name is {}, but the connection is to {}.",
                                               *destination.other_server_name, destination.host.str()));
  }
  if (equals_ignoring_case(head.method, "CONNECT")) {
    return refusal(Reason::kUnsupportedProtocol,
                   "The gateway opens no tunnels. Connect to the host by its name, with no proxy.");
  }
  TRY(check_headers(destination, head.headers, !head.is_http_1_0 && !head.authority));
  if (head.scheme) TRY(check_scheme(destination, *head.scheme));
  if (head.authority) TRY(check_authority(destination, *head.authority));

  const Target target = split_target(head.target);
  if (!target.scheme.empty()) {
    TRY(check_scheme(destination, target.scheme));
    TRY(check_authority(destination, target.authority));
  }
  if (target.path_and_query.contains('#')) {
    return refusal(Reason::kInvalidPath, "The request's target has a fragment, where servers disagree on its end.");
  }

  const size_t mark = target.path_and_query.find('?');
  const std::string_view spelling = target.path_and_query.substr(0, mark);
  auto path = names::RequestPath::parse(spelling.empty() && !target.scheme.empty() ? "/" : spelling);
  if (!path) return refusal(Reason::kInvalidPath, strf("The request's path is refused: {}.", path.error().message));
  std::optional<std::string> query;
  if (mark != std::string_view::npos) query = target.path_and_query.substr(mark + 1);
  if (query) TRY(check_query(*query));

  // Any other offer, such as h2c, is dropped, and the client carries on in HTTP/1.1.
  const bool websocket = http::has_member(head.headers, "upgrade", "websocket");
  if (websocket) TRY(check_websocket(head));
  const bool accepts_trailers = http::has_member(head.headers, "te", "trailers");
  filter_request_headers(head.headers);
  return Request{std::move(head.method), std::move(*path), std::move(query), std::move(head.headers), head.body,
                 head.expects_continue,  accepts_trailers, websocket};
}

bool is_repeatable(const Request& request) {
  const std::string& method = request.method;
  return !request.body.follows &&
         (method == "GET" || method == "HEAD" || method == "OPTIONS" || method == "PUT" || method == "DELETE");
}

std::string_view loggable_path(std::string_view target) {
  const std::string_view rest = split_target(target).path_and_query;
  return rest.starts_with('/') ? rest : std::string_view();
}

}  // namespace sandboxctl::gateway
