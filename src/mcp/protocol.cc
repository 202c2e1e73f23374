#include "mcp/protocol.h"

#include <algorithm>
#include <array>

namespace sandboxctl::mcp {
namespace {

using enum Feature;
using enum Method::Generation;

constexpr auto kMethods = std::to_array<Method>({
    {"tools/call", kCore, kBoth, "name arguments task inputResponses requestState", true, "name"},
    {"tools/list", kCore, kBoth, "cursor"},
    {"initialize", kCore, kSessions, "protocolVersion capabilities"},
    {"ping", kCore, kSessions, ""},
    {"logging/setLevel", kCore, kSessions, "level"},
    {"server/discover", kCore, kStateless, ""},
    {"subscriptions/listen", kCore, kStateless, "notifications"},
    {"resources/list", kResources, kBoth, "cursor", true},
    {"resources/templates/list", kResources, kBoth, "cursor", true},
    {"resources/read", kResources, kBoth, "uri inputResponses requestState", true, "uri"},
    {"resources/subscribe", kResources, kSessions, "uri", true},
    {"resources/unsubscribe", kResources, kSessions, "uri", true},
    {"prompts/list", kPrompts, kBoth, "cursor", true},
    {"prompts/get", kPrompts, kBoth, "name arguments inputResponses requestState", true, "name"},
    // Its feature is that of what it refers to.
    {"completion/complete", kCore, kBoth, "ref argument context", true},
    {"tasks/get", kTasks, kBoth, "taskId", true, "taskId"},
    {"tasks/cancel", kTasks, kBoth, "taskId", true, "taskId"},
    {"tasks/update", kTasks, kStateless, "taskId inputResponses", true, "taskId"},
    {"tasks/result", kTasks, kSessions, "taskId", true},
    {"tasks/list", kTasks, kSessions, "cursor", true},
});

}  // namespace

bool allows(const policy::McpFeatures& features, Feature feature) {
  return std::array{true,           features.resources, features.prompts, features.sampling, features.elicitation,
                    features.roots, features.tasks}
      .at(static_cast<size_t>(feature));
}

std::string_view to_string(Feature feature) {
  return std::array{"tools", "resources", "prompts", "sampling", "elicitation", "roots", "tasks"}.at(
      static_cast<size_t>(feature));
}

const Method* find_method(std::string_view name, bool stateless) {
  const auto* method = std::ranges::find(kMethods, name, &Method::name);
  return method == kMethods.end() || method->generation == (stateless ? kSessions : kStateless) ? nullptr : method;
}

std::optional<Feature> feature_of_server_request(std::string_view method) {
  if (method == "sampling/createMessage") return kSampling;
  if (method == "elicitation/create") return kElicitation;
  if (method == "roots/list") return kRoots;
  return std::nullopt;
}

std::optional<Feature> feature_of_server_notification(std::string_view method) {
  constexpr std::string_view kPrefix = "notifications/";
  if (!method.starts_with(kPrefix)) return std::nullopt;
  const std::string_view name = method.substr(kPrefix.size());
  if (name == "progress" || name == "message" || name == "cancelled" || name == "tools/list_changed" ||
      name == "subscriptions/acknowledged") {
    return kCore;
  }
  if (name == "resources/list_changed" || name == "resources/updated") return kResources;
  if (name == "prompts/list_changed") return kPrompts;
  if (name == "elicitation/complete") return kElicitation;
  if (name == "tasks" || name == "tasks/status") return kTasks;
  return std::nullopt;
}

}  // namespace sandboxctl::mcp
