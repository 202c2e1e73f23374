#include "envd/port_headers.h"

#include <algorithm>

#include "base/text.h"
#include "envd/encoding.h"
#include "front/passage.h"

namespace sandboxctl::envd {
namespace {

bool is_among(std::string_view name, std::initializer_list<std::string_view> names) {
  return std::ranges::find(names, name) != names.end();
}

bool is_our_cookie(std::string_view cookie) {
  // A cookie with no name is sent back as its value alone, which is then read as a name and a value.
  cookie.remove_prefix(std::min(cookie.find_first_not_of("= \t"), cookie.size()));
  return to_lower(cookie.substr(0, cookie.find('='))).contains("sandboxctl");
}

std::string without_our_cookies(std::string_view header) {
  std::vector<std::string> kept;
  for (const std::string_view cookie : split(header, ';')) {
    if (!is_our_cookie(cookie)) kept.emplace_back(trim(cookie));
  }
  return join(kept, "; ");
}

/// With a Domain, a cookie would go to other tenants' sandboxes too.
std::string for_own_host_only(std::string_view cookie) {
  std::vector<std::string> kept;
  for (const std::string_view part : split(cookie, ';')) {
    if (kept.empty() || !equals_ignoring_case(trim(part.substr(0, part.find('='))), "domain")) kept.emplace_back(part);
  }
  return join(kept, ";");
}

}  // namespace

http::Headers headers_going_in(const http::Headers& headers, std::span<const std::string> secrets) {
  http::Headers kept;
  for (http::Header& header : front::end_to_end(headers)) {
    const std::string name = to_lower(header.name);
    if (name.starts_with("e2b-") || is_among(name, {"x-access-token", "x-api-key"})) continue;
    if (name == "cookie") header.value = without_our_cookies(header.value);
    std::string text = header.value;
    if (name == "authorization") {
      const std::string_view credential = trim(std::string_view(header.value).substr(header.value.find(' ') + 1));
      text += " " + from_base64(credential).value_or("");
      if (text.contains("e2b_")) continue;  // How each key starts.
    }
    if (name == "cookie" && text.empty()) continue;
    if (std::ranges::any_of(secrets, [&](const std::string& one) { return !one.empty() && text.contains(one); })) {
      continue;
    }
    kept.push_back(std::move(header));
  }
  return kept;
}

http::Headers headers_coming_out(const http::Headers& headers, bool from_own_origin) {
  http::Headers kept;
  for (http::Header& header : front::end_to_end(headers)) {
    const std::string name = to_lower(header.name);
    if (name == "set-cookie" && is_our_cookie(header.value)) continue;
    if (name == "set-cookie") header.value = for_own_host_only(header.value);
    // A browser would apply these to more than the sandbox's own host.
    if (is_among(name, {"clear-site-data", "alt-svc", "strict-transport-security"})) continue;
    if (from_own_origin && is_among(name, {"cache-control", "nel", "report-to", "service-worker-allowed"})) continue;
    kept.push_back(std::move(header));
  }
  if (from_own_origin) {
    kept.push_back({"Content-Security-Policy", "sandbox"});
    kept.push_back({"X-Content-Type-Options", "nosniff"});
    kept.push_back({"Cache-Control", "no-store"});
  }
  return kept;
}

}  // namespace sandboxctl::envd
