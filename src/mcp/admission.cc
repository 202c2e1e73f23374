#include "mcp/admission.h"

#include <algorithm>

#include "base/text.h"
#include "base/word_list.h"
#include "mcp/headers.h"

namespace sandboxctl::mcp {
namespace {

using decide::Reason;
using jsonrpc::object_at;
using jsonrpc::text_at;
using Checked = Result<void, Refusal>;

bool is_log_level(std::string_view level) {
  return is_word_in(level, "debug info notice warning error critical alert emergency");
}

std::unexpected<Refusal> bad_parameters(std::string message) {
  return std::unexpected(malformed(jsonrpc::kInvalidParams, std::move(message)));
}

Checked need(const policy::McpServer& server, Feature feature) {
  if (allows(server.features, feature)) return {};
  return std::unexpected(feature_refusal(server, feature));
}

Checked read_meta(const policy::McpServer& server, const Object* meta, const http::Headers* headers, Admitted& out) {
  if (const Value* token = meta != nullptr ? meta->if_contains("progressToken") : nullptr) {
    const bool is_short_text = token->is_string() && token->get_string().size() <= jsonrpc::kMaxNameBytes;
    if (is_short_text || token->is_number()) out.progress_token = *token;
  }
  if (!out.stateless) return {};
  const std::string_view version = text_at(meta, kVersionKey);
  const Object* capabilities = object_at(meta, kCapabilitiesKey);
  if (version.empty() || capabilities == nullptr) {
    return bad_parameters("The request's _meta needs the protocol's version and the client's capabilities.");
  }
  if (headers != nullptr && sole_header(*headers, kVersionHeader) != version) {
    return std::unexpected(
        malformed(kHeaderMismatch, strf("The header {} does not agree with the body.", kVersionHeader)));
  }
  if (version != kStatelessVersion) {
    Refusal refusal = malformed(kUnsupportedVersion, "That version of the protocol is not supported.");
    refusal.denial.reason = Reason::kUnsupportedProtocol;
    refusal.data = {{"supported", Array{kStatelessVersion}}, {"requested", printable(version.substr(0, 64))}};
    return std::unexpected(std::move(refusal));
  }
  out.meta[kVersionKey] = kStatelessVersion;
  out.meta[kClientInfoKey] = client_info();
  out.meta[kCapabilitiesKey] = client_capabilities(capabilities, server.features);
  if (is_log_level(text_at(meta, kLogLevelKey))) out.meta[kLogLevelKey] = text_at(meta, kLogLevelKey);
  return {};
}

Checked narrow_tool_call(const policy::McpServer& server, Object& parameters) {
  if (text_at(&parameters, "name").empty()) return bad_parameters("The call names no tool.");
  const Value* arguments = parameters.if_contains("arguments");
  if (arguments == nullptr || arguments->is_null()) parameters["arguments"] = Object();
  if (!parameters["arguments"].is_object()) return bad_parameters("The call's arguments are not an object.");
  if (!parameters.contains("task")) return {};
  TRY(need(server, Feature::kTasks));
  Object task;
  const Object* asked = object_at(&parameters, "task");
  if (const Value* ttl = asked != nullptr ? asked->if_contains("ttl") : nullptr; ttl != nullptr && ttl->is_number())
    task["ttl"] = *ttl;
  parameters["task"] = std::move(task);
  return {};
}

/// What is not allowed is left out, as a server leaves out what it does not support.
void narrow_subscription(const policy::McpFeatures& features, Admitted& out) {
  const Object* asked = object_at(&out.parameters, "notifications");
  Object kept;
  for (const auto& [key, allowed] : {std::pair{"toolsListChanged", true},
                                     {"promptsListChanged", features.prompts},
                                     {"resourcesListChanged", features.resources}}) {
    if (allowed && jsonrpc::is_true_at(asked, key)) kept[key] = true;
  }
  for (const auto& [key, allowed] :
       {std::pair{"resourceSubscriptions", features.resources}, {"taskIds", features.tasks}}) {
    const Array* list = jsonrpc::array_at(asked, key);
    if (!allowed || list == nullptr || list->empty()) continue;
    kept[key] = *list;
    out.is_judged = true;
  }
  out.parameters["notifications"] = std::move(kept);
}

Checked narrow_answers(const policy::McpServer& server, Value& answers) {
  constexpr size_t kMaxAnswers = 64;
  if (!server.features.sampling && !server.features.roots) TRY(need(server, Feature::kElicitation));
  if (answers.is_null()) return {};
  if (!answers.is_object() || answers.get_object().size() > kMaxAnswers) {
    return bad_parameters(strf("The inputResponses are not an object of at most {} answers.", kMaxAnswers));
  }
  for (auto& member : answers.get_object()) {
    if (Object* answer = member.value().if_object()) answer->erase("_meta");
    for (const std::string_view method : methods_answered_by(member.value(), server.features)) {
      TRY(need(server, feature_of_server_request(method).value_or(Feature::kElicitation)));
    }
  }
  return {};
}

Checked narrow_parameters(const policy::McpServer& server, Admitted& out) {
  const policy::McpFeatures& features = server.features;
  const std::string_view method = out.method->name;
  Object& parameters = out.parameters;
  if (Value* answers = parameters.if_contains("inputResponses")) TRY(narrow_answers(server, *answers));
  if (const Value* cursor = parameters.if_contains("cursor"); cursor != nullptr && cursor->is_null())
    parameters.erase("cursor");

  if (method == "tools/call") return narrow_tool_call(server, parameters);
  if (method == "subscriptions/listen") narrow_subscription(features, out);
  if (method == "logging/setLevel" && !is_log_level(text_at(&parameters, "level")))
    return bad_parameters("That is not a level of logging.");
  if (method == "completion/complete") {
    const std::string_view type = text_at(object_at(&parameters, "ref"), "type");
    if (type != "ref/prompt" && type != "ref/resource")
      return bad_parameters("Only prompts and resources are completed.");
    return need(server, type == "ref/prompt" ? Feature::kPrompts : Feature::kResources);
  }
  if (method == "initialize") {
    const std::string_view version = text_at(&parameters, "protocolVersion");
    Object fresh{{"protocolVersion", is_session_version(version) ? version : kLastSessionVersion},
                 {"capabilities", client_capabilities(object_at(&parameters, "capabilities"), features)},
                 {"clientInfo", client_info()}};
    parameters = std::move(fresh);
  }
  return {};
}

}  // namespace

Refusal malformed(int code, std::string message) {
  return {code, {Reason::kMalformedRequest, std::string(decide::kBuiltInRule), std::move(message)}};
}

Refusal feature_refusal(const policy::McpServer& server, Feature feature) {
  return {jsonrpc::kMethodNotFound,
          {Reason::kFeatureNotAllowed, server.conditions.origin,
           strf("The policy does not allow {} for the server {}.", to_string(feature), server.name),
           strf("If it is needed, ask the operator to add `allow: [{}]` to that server.", to_string(feature))}};
}

bool is_stateless(const Message& request, const http::Headers* headers) {
  const Object* meta = object_at(&request.body, "_meta");
  if (meta != nullptr && meta->contains(kVersionKey)) return true;
  const auto version = headers != nullptr ? sole_header(*headers, kVersionHeader) : std::nullopt;
  return version == kStatelessVersion;
}

Result<Admitted, Refusal> admit(const policy::McpServer& server, Message& request, const http::Headers* headers) {
  Admitted out{.stateless = is_stateless(request, headers)};
  TRY(read_meta(server, object_at(&request.body, "_meta"), headers, out));
  out.method = find_method(request.method, out.stateless);
  if (headers != nullptr) {
    const auto fault =
        disagreement(*headers, standard_mirrors(request.method, out.method, request.body), out.stateless);
    if (fault) return std::unexpected(malformed(kHeaderMismatch, *fault));
  }
  if (out.method == nullptr) {
    return std::unexpected(Refusal{jsonrpc::kMethodNotFound,
                                   {Reason::kFeatureNotAllowed, std::string(decide::kBuiltInRule),
                                    "That is not a method of this version of the protocol."}});
  }
  TRY(need(server, out.method->feature));
  out.is_judged = out.method->is_judged;

  const std::vector<std::string_view> known = split(out.method->parameters, ' ');
  for (auto& member : request.body) {
    const std::string_view key = member.key();
    if (!key.empty() && std::ranges::count(known, key) > 0) {
      out.parameters[key] = std::move(member.value());
    } else if (key != "_meta" && request.method == "tools/call") {
      return bad_parameters(
          strf("A tool call has no parameter `{}`.", printable(key.substr(0, decide::kMaxQuotedBytes))));
    }
  }
  request.body.clear();
  TRY(narrow_parameters(server, out));
  return out;
}

std::vector<std::string_view> methods_answered_by(const Value& answer, const policy::McpFeatures& features) {
  const auto has = [&](std::string_view key) {
    const auto is_it = [&](const auto& member) { return jsonrpc::fold_case(member.key()) == key; };
    return answer.is_object() && std::ranges::any_of(answer.get_object(), is_it);
  };
  const bool samples = has("role") || has("model");
  const bool elicits = has("action") || (has("content") && !samples);
  const bool gives_roots = has("roots");
  const bool is_known = samples || elicits || gives_roots;
  std::vector<std::string_view> methods;
  if (is_known ? samples : features.sampling) methods.emplace_back("sampling/createMessage");
  if (is_known ? elicits : features.elicitation) methods.emplace_back("elicitation/create");
  if (is_known ? gives_roots : features.roots) methods.emplace_back("roots/list");
  return methods;
}

Object client_capabilities(const Object* offered, const policy::McpFeatures& features) {
  Object kept;
  const auto keep = [&](bool allowed, std::string_view name, std::initializer_list<std::string_view> parts) {
    const Object* capability = object_at(offered, name);
    if (!allowed || capability == nullptr) return;
    Object& copy = kept[name].emplace_object();
    for (const std::string_view part : parts) {
      if (object_at(capability, part) != nullptr) copy[part] = Object();
      if (jsonrpc::is_true_at(capability, part)) copy[part] = true;
    }
  };
  keep(features.sampling, "sampling", {"context", "tools"});
  keep(features.elicitation, "elicitation", {"form", "url"});
  keep(features.roots, "roots", {"listChanged"});
  if (features.tasks && object_at(object_at(offered, "extensions"), kTasksExtension) != nullptr) {
    kept["extensions"].emplace_object()[kTasksExtension] = Object();
  }
  return kept;
}

Object client_info() { return {{"name", "sandboxctl"}, {"version", "1"}}; }

}  // namespace sandboxctl::mcp
