#include "e2b/requests.h"

#include <algorithm>
#include <ctime>

#include "base/text.h"
#include "front/target.h"
#include "jsonrpc/json.h"

namespace sandboxctl::e2b {
namespace {

using api::Outcome;
using jsonrpc::Object;
using jsonrpc::Value;

constexpr uint32_t kLargestPage = 100;

api::Refused invalid(std::string_view name, std::string_view wanted) {
  return api::refuse(400, "invalid_request", strf("{} must be {}", name, wanted));
}

api::Refused unsupported(std::string_view name, std::string_view instead) {
  return api::refuse(400, "not_supported", strf("this server does not support {}; {}", name, instead));
}

const Value* given(const Object& object, std::string_view name) {
  const Value* found = object.if_contains(name);
  return found != nullptr && !found->is_null() ? found : nullptr;
}

/// Whether it asks for anything: it is there, and is neither false nor empty.
bool is_used(const Object& object, std::string_view name) {
  const Value* value = given(object, name);
  return value != nullptr && *value != Value(false) && *value != Value("") && *value != Value(Object()) &&
         *value != Value(jsonrpc::Array());
}

Outcome<> check_members(const Object& object, std::span<const std::string_view> known) {
  for (const auto& member : object) {
    const std::string_view name = member.key();
    if (member.value().is_null() || std::ranges::count(known, name) > 0) continue;
    return unsupported(strf("the member \"{}\"", name.substr(0, 64)), "leave it out");
  }
  return {};
}

Outcome<Object> parse_object(std::string_view body) {
  if (trim(body).empty()) return Object();
  auto value = jsonrpc::parse(body, jsonrpc::Reading::kRelayed);
  if (!value) return api::refuse(400, "invalid_request", "the body is not valid JSON: " + value.error().message);
  if (!value->is_object()) return invalid("the body", "a JSON object");
  return std::move(value->get_object());
}

bool is_text(const Value& value) { return value.is_string() && !jsonrpc::is_verbatim(value); }

Outcome<std::optional<bool>> flag_in(const Object& object, std::string_view name) {
  const Value* value = given(object, name);
  if (value == nullptr) return std::optional<bool>();
  if (!value->is_bool()) return invalid(name, "true or false");
  return std::optional(value->get_bool());
}

Outcome<std::chrono::seconds> seconds_in(const Object& object, std::string_view name,
                                         std::optional<std::chrono::seconds> if_absent) {
  const Value* value = given(object, name);
  if (value == nullptr && if_absent) return *if_absent;
  boost::json::error_code error;
  const int32_t count = value != nullptr ? value->to_number<int32_t>(error) : -1;
  if (error || count < 0) return invalid(name, "a whole number of seconds, from 0 to 2147483647");
  return std::chrono::seconds(count);
}

Outcome<std::vector<api::Pair>> pairs_in(const Object& object, std::string_view name) {
  std::vector<api::Pair> pairs;
  const Value* value = given(object, name);
  if (value == nullptr) return pairs;
  if (!value->is_object()) return invalid(name, "an object of strings");
  for (const auto& member : value->get_object()) {
    if (!is_text(member.value())) return invalid(name, "an object of strings");
    pairs.push_back({std::string(member.key()), std::string(member.value().get_string())});
  }
  return pairs;
}

Outcome<std::vector<std::string>> texts_in(const Object& object, std::string_view name) {
  std::vector<std::string> texts;
  const Value* value = given(object, name);
  if (value == nullptr) return texts;
  if (!value->is_array() || !std::ranges::all_of(value->get_array(), is_text))
    return invalid(name, "a list of strings");
  for (const Value& item : value->get_array()) texts.emplace_back(item.get_string());
  return texts;
}

/// The only hosts that are to stay open, if the client names any or denies all.
Outcome<std::optional<std::vector<std::string>>> hosts_in(const Object& network) {
  constexpr std::string_view kKnown[] = {"allowOut",   "denyOut", "allowPublicTraffic", "maskRequestHost",
                                         "httpsPorts", "rules",   "egressProxy"};
  TRY(check_members(network, kKnown));
  for (const std::string_view name : std::span(kKnown).subspan(3)) {
    if (is_used(network, name)) return unsupported(strf("network.{}", name), "the template's policy sets the network");
  }
  const auto denied = TRY(texts_in(network, "denyOut"));
  if (!denied.empty() && std::ranges::count(denied, "0.0.0.0/0") == 0) {
    return unsupported("addresses in network.denyOut", "deny 0.0.0.0/0, and name hosts in network.allowOut");
  }
  auto allowed = TRY(texts_in(network, "allowOut"));
  if (std::ranges::count(allowed, "0.0.0.0/0") > 0 || (allowed.empty() && denied.empty())) return std::nullopt;
  return allowed;
}

/// RFC 3339, section 5.6, to the millisecond.
std::optional<api::Moment> parse_moment(const std::string& text) {
  std::tm date{};
  const char* rest = strptime(text.c_str(), "%Y-%m-%dT%H:%M:%S", &date);
  if (rest == nullptr) return std::nullopt;
  api::Moment moment = std::chrono::seconds(timegm(&date));
  if (*rest == '.') {
    int weight = 100;
    for (++rest; *rest >= '0' && *rest <= '9'; ++rest, weight /= 10) moment += api::Moment((*rest - '0') * weight);
  }
  rest = strptime(rest, "%z", &date);
  if (rest == nullptr || *rest != '\0') return std::nullopt;
  return moment - std::chrono::seconds(date.tm_gmtoff);
}

/// The SDKs encode each name and value, and then the whole as a query, which is itself a value of the query.
Outcome<std::vector<api::Pair>> parse_metadata_filter(std::string_view text) {
  auto pairs = front::parse_query(text);
  if (!pairs) return invalid("metadata", "URL-encoded pairs, as in user=abc&app=prod");
  for (auto& [name, value] : *pairs) {
    name = front::percent_decode(name, false).value_or(name);
    value = front::percent_decode(value, false).value_or(value);
  }
  return *std::move(pairs);
}

}  // namespace

Outcome<api::CreateSandbox> parse_create(std::string_view body, std::chrono::seconds default_timeout) {
  constexpr std::string_view kKnown[] = {
      "templateID", "timeout",         "metadata",   "envVars", "allow_internet_access", "network", "secure",
      "autoPause",  "autoPauseMemory", "autoResume", "iam",     "volumeMounts",          "mcp"};
  const Object object = TRY(parse_object(body));
  TRY(check_members(object, kKnown));
  if (is_used(object, "mcp")) return unsupported("mcp", "declare MCP servers in the template's policy");
  if (is_used(object, "iam")) return unsupported("iam", "declare credentials in the template's policy");
  if (is_used(object, "volumeMounts")) return unsupported("volumes", "name a workspace in metadata.workspace");
  if (is_used(object, "autoResume")) {
    const Object* resume = jsonrpc::object_at(&object, "autoResume");
    if (resume == nullptr) return invalid("autoResume", "an object");
    if (TRY(flag_in(*resume, "enabled")).value_or(false)) {
      return unsupported("autoResume", "connect to a paused sandbox to resume it");
    }
  }

  api::CreateSandbox request{.template_name = "base"};
  if (const Value* name = given(object, "templateID")) {
    if (!is_text(*name)) return invalid("templateID", "a string");
    request.template_name = name->get_string();
  }
  request.timeout = TRY(seconds_in(object, "timeout", default_timeout));
  request.metadata = TRY(pairs_in(object, "metadata"));
  request.variables = TRY(pairs_in(object, "envVars"));
  request.pauses_at_end = TRY(flag_in(object, "autoPause")).value_or(false);
  request.narrowing.internet = TRY(flag_in(object, "allow_internet_access"));
  if (const Value* network = given(object, "network")) {
    if (!network->is_object()) return invalid("network", "an object");
    request.narrowing.hosts = TRY(hosts_in(network->get_object()));
  }
  return request;
}

Outcome<std::chrono::seconds> parse_timeout(std::string_view body, std::string_view name,
                                            std::optional<std::chrono::seconds> if_absent) {
  const Object object = TRY(parse_object(body));
  TRY(check_members(object, {&name, 1}));
  return seconds_in(object, name, if_absent);
}

Outcome<std::chrono::seconds> parse_connect(std::string_view body, std::chrono::seconds default_timeout) {
  constexpr std::string_view kKnown[] = {"timeout", "memory", "autoPause"};
  const Object object = TRY(parse_object(body));
  TRY(check_members(object, kKnown));
  if (is_used(object, "autoPause")) return unsupported("autoPause at a resume", "give it at the create");
  return seconds_in(object, "timeout", default_timeout);
}

Outcome<> check_pause(std::string_view body) {
  constexpr std::string_view kKnown[] = {"memory"};
  return check_members(TRY(parse_object(body)), kKnown);
}

Outcome<api::ListSandboxes> parse_listing(std::span<const api::Pair> query) {
  api::ListSandboxes request{.most = kLargestPage};
  bool running = false;
  bool paused = false;
  for (const auto& [name, value] : query) {
    if (name == "metadata") {
      request.metadata = TRY(parse_metadata_filter(value));
    } else if (name == "state") {
      for (const std::string_view state : split(value, ',')) {
        if (state != "running" && state != "paused" && !state.empty()) return invalid(name, "running or paused");
        running = running || state == "running";
        paused = paused || state == "paused";
      }
    } else if (name == "limit") {
      const auto limit = parse_integer<uint32_t>(value);
      if (!limit || *limit == 0) return invalid(name, "a number from 1");
      request.most = std::min(*limit, kLargestPage);
    } else if (name == "order") {
      if (value != "asc" && value != "desc") return invalid(name, "asc or desc");
      request.oldest_first = value == "asc";
    } else if (name == "startedAfter") {
      const auto moment = parse_moment(value);
      if (!moment) return invalid(name, "a time such as 2026-01-02T03:04:05Z");
      request.started_from = *moment;
    } else if (name == "template") {
      request.template_name = value;
    } else if (name == "nextToken") {
      request.after = value;
    } else {
      return unsupported(strf("the parameter \"{}\"", name.substr(0, 64)), "leave it out");
    }
  }
  if (running != paused) request.state = running ? api::State::kRunning : api::State::kPaused;
  return request;
}

}  // namespace sandboxctl::e2b
