#include "mcp/results.h"

#include <algorithm>

#include "credentials/scrubber.h"

namespace sandboxctl::mcp {
namespace {

using jsonrpc::object_at;
using jsonrpc::text_at;

// Each string by itself, so that the filler can never land on a quote or half an escape.
void scrub_value(const credentials::SecretIndex& secrets, Value& value) {
  if (Object* object = value.if_object()) return scrub_all(secrets, *object);
  if (Array* array = value.if_array()) {
    for (Value& item : *array) scrub_value(secrets, item);
  } else if (value.is_string() || value.is_number()) {
    std::string text = value.is_string() ? std::string(value.get_string()) : jsonrpc::write(value);
    if (credentials::scrub(secrets, text)) value = std::string_view(text).substr(jsonrpc::is_verbatim(value) ? 1 : 0);
  }
}

}  // namespace

void scrub_all(const credentials::SecretIndex& secrets, Object& object) {
  if (secrets.empty()) return;
  Object scrubbed;
  scrubbed.reserve(object.size());
  for (auto& member : object) {
    std::string key(member.key());
    credentials::scrub(secrets, key);
    scrub_value(secrets, member.value());
    scrubbed.emplace(key, std::move(member.value()));
  }
  object = std::move(scrubbed);
}

Object take_members(Object& object, std::initializer_list<std::string_view> keys) {
  Object taken;
  for (const std::string_view key : keys) {
    if (Value* value = object.if_contains(key)) taken[key] = std::move(*value);
  }
  return taken;
}

Object server_capabilities(const Object* offered, const policy::McpFeatures& features) {
  Object kept;
  for (const auto& [name, allowed] : {std::pair{"tools", true},
                                      {"logging", true},
                                      {"resources", features.resources},
                                      {"prompts", features.prompts},
                                      {"completions", features.resources || features.prompts},
                                      {"tasks", features.tasks}}) {
    const Object* capability = object_at(offered, name);
    if (!allowed || capability == nullptr) continue;
    Object& copy = kept[name].emplace_object();
    for (const char* flag : {"listChanged", "subscribe"}) {
      if (capability->contains(flag)) copy[flag] = jsonrpc::is_true_at(capability, flag);
    }
    for (const char* part : {"list", "cancel"}) {
      if (object_at(capability, part) != nullptr) copy[part] = Object();
    }
    if (object_at(object_at(object_at(capability, "requests"), "tools"), "call") != nullptr) {
      copy["requests"].emplace_object()["tools"].emplace_object()["call"] = Object();
    }
  }
  if (features.tasks && object_at(object_at(offered, "extensions"), kTasksExtension) != nullptr) {
    kept["extensions"].emplace_object()[kTasksExtension] = Object();
  }
  return kept;
}

Object caching_members(const Object& result) {
  Object kept;
  if (result.contains("resultType")) kept["resultType"] = "complete";
  if (const Value* ttl = result.if_contains("ttlMs"); ttl != nullptr && ttl->is_number()) kept["ttlMs"] = *ttl;
  if (result.contains("cacheScope"))
    kept["cacheScope"] = text_at(&result, "cacheScope") == "public" ? "public" : "private";
  return kept;
}

std::optional<Feature> forbidden_feature(const Message& response, const policy::McpFeatures& features) {
  const Object& body = response.body;
  if (response.kind == Message::Kind::kError) {
    const bool elicits = body.at("code") == kUrlElicitationRequired;
    return elicits && !features.elicitation ? std::optional(Feature::kElicitation) : std::nullopt;
  }
  if (!features.tasks && (body.contains("task") || text_at(&body, "resultType") == "task")) return Feature::kTasks;
  const Value* requests = body.if_contains("inputRequests");
  if (requests == nullptr || requests->is_null()) return std::nullopt;
  if (!requests->is_object()) return Feature::kCore;
  for (const auto& member : requests->get_object()) {
    const Object* request = member.value().if_object();
    const auto feature = feature_of_server_request(text_at(request, "method"));
    if (!feature || has_lookalike_key(*request)) return Feature::kCore;
    if (!allows(features, *feature)) return feature;
  }
  return std::nullopt;
}

bool has_lookalike_key(const Object& result) {
  return std::ranges::any_of(result, [](const auto& member) {
    const std::string_view key = member.key();
    if (key.size() > 32) return false;
    const std::string folded = jsonrpc::fold_case(key);
    return std::ranges::any_of(
        std::array{"inputRequests", "resultType", "isError", "task", "method"},
        [&](std::string_view known) { return key != known && folded == jsonrpc::fold_case(known); });
  });
}

}  // namespace sandboxctl::mcp
