#include "mint/call.h"

#include <algorithm>
#include <boost/json/parse.hpp>
#include <boost/json/serialize.hpp>

#include "base/text.h"
#include "base/timestamps.h"
#include "credentials/percent.h"

namespace sandboxctl::mint {
namespace {

/// Beyond any lifetime and any date that matters, and within what nanoseconds can count.
constexpr double kMostSeconds = 4e9;

Request with_body(std::string method, const policy::ServiceUrl& url, std::string type, std::string body) {
  Request request = get(url);
  request.head.method = std::move(method);
  request.head.headers.push_back({"Content-Type", std::move(type)});
  request.head.body = {.follows = true, .length = body.size()};
  request.body = std::move(body);
  return request;
}

}  // namespace

Request get(const policy::ServiceUrl& url) {
  return {{"GET", url.target(), {{"Host", url.authority()}, {"User-Agent", "sandboxctl"}}}};
}

Request with_json(std::string method, const policy::ServiceUrl& url, const boost::json::object& fields) {
  return with_body(std::move(method), url, "application/json", boost::json::serialize(fields));
}

Request with_form(const policy::ServiceUrl& url, const boost::json::object& fields) {
  std::vector<std::string> pairs;
  for (const auto& [name, value] : fields) {
    pairs.push_back(strf("{}={}", std::string_view(name), credentials::percent_encoded(value.get_string())));
  }
  return with_body("POST", url, "application/x-www-form-urlencoded", join(pairs, "&"));
}

void add_unless_empty(boost::json::object& fields, std::string_view name, std::string_view value) {
  if (!value.empty()) fields[name] = value;
}

Failure refusal(const Reply& reply, std::string_view code, std::span<const std::string_view> known) {
  if (reply.status >= 300 && reply.status < 400) {
    return fail(strf("the service answered {}, and no redirect is followed", reply.status));
  }
  if (std::ranges::count(known, code) == 0) return fail(strf("the service answered {}", reply.status));
  return fail(strf("the service answered {} ({})", reply.status, code));
}

Result<boost::json::object> object_in(std::string_view json) {
  boost::system::error_code error;
  boost::json::value root = boost::json::parse(json, error);
  if (error || !root.is_object()) return fail("the service's reply is not a JSON object");
  return std::move(root.get_object());
}

std::string_view text_in(const boost::json::object& object, std::string_view name) {
  const boost::json::value* member = object.if_contains(name);
  return member != nullptr && member->is_string() ? std::string_view(member->get_string()) : std::string_view();
}

Result<std::optional<std::chrono::milliseconds>> seconds_in(const boost::json::object& object, std::string_view name) {
  const boost::json::value* member = object.if_contains(name);
  if (member == nullptr || member->is_null()) return std::nullopt;
  const auto digits = parse_integer<int64_t>(text_in(object, name));
  if (!digits && !member->is_number()) return fail(strf("the service's {} is not a number", name));
  const double seconds = digits ? static_cast<double>(*digits) : member->to_number<double>();
  return std::chrono::milliseconds(static_cast<int64_t>(std::clamp(seconds, 0.0, kMostSeconds) * 1000));
}

Result<std::chrono::milliseconds> time_until(std::string_view time, const Service& service) {
  const auto parsed = parse_rfc3339(time);
  if (!parsed) return fail("the service's reply does not say when the token expires");
  return *parsed - service.now();
}

}  // namespace sandboxctl::mint
