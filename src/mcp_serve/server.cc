#include "mcp_serve/server.h"

#include <algorithm>

#include "base/text.h"
#include "mcp/protocol.h"

namespace sandboxctl::mcp_serve {
namespace {

using jsonrpc::Message;
using mcp::kCapabilitiesKey;
using mcp::kServerInfoKey;
using mcp::kStatelessVersion;
using mcp::kUnsupportedVersion;
using mcp::kVersionKey;

constexpr size_t kMaxCalls = 32;

/// Of calls that are done, and whose background processes still hold their output.
constexpr size_t kMaxDrainedCalls = 64;

Object server_info() { return {{"name", "sandboxctl"}, {"version", SANDBOXCTL_VERSION}}; }

Object capabilities() { return {{"tools", Object()}}; }

std::string instructions(const tasks::Welcome& sandbox) {
  std::string text = strf(
      "These tools work in one Linux sandbox, which lasts as long as this connection. Relative paths start at its "
      "workspace, {}. A policy decides which files, programs and hosts it can reach, and a refusal says what to ask "
      "the "
      "operator for.",
      printable(sandbox.workspace));
  if (sandbox.commands) text += strf(" The programs that may run are: [{}].", printable(join(*sandbox.commands, ", ")));
  return text;
}

Object with_cache_hints(Object result) {
  result["ttlMs"] = 0;
  result["cacheScope"] = "private";
  return result;
}

}  // namespace

void Server::receive(std::string_view line) {
  sweep_calls();
  const auto message = jsonrpc::parse_message(line, jsonrpc::Reading::kJudged);
  if (!message) {
    send_(jsonrpc::error_for(message.error().id, message.error().code, message.error().words));
  } else if (message->kind == Message::Kind::kRequest) {
    answer(*message);
  } else if (message->kind == Message::Kind::kNotification && message->method == "notifications/cancelled") {
    const Value* id = message->body.if_contains("requestId");
    if (const auto call = id != nullptr ? find_call(*id) : calls_.end(); call != calls_.end()) calls_.erase(call);
  }
}

void Server::refuse_long_line() {
  send_(jsonrpc::error_for(nullptr, jsonrpc::kInvalidRequest,
                           strf("a message can have at most {} bytes", jsonrpc::kMaxMessageBytes)));
}

Result<Server::Era, Message> Server::era_of(const Message& request) const {
  const Object* meta = jsonrpc::object_at(&request.body, "_meta");
  const bool names_version = meta != nullptr && meta->contains(kVersionKey);
  if (!names_version && request.method != "server/discover" && (initialized_ || request.method == "ping")) {
    return Era::kHandshake;
  }
  const std::string_view version = jsonrpc::text_at(meta, kVersionKey);
  if (!version.empty() && version != kStatelessVersion) {
    const Object data{{"supported", Array{kStatelessVersion}}, {"requested", version}};
    return std::unexpected(jsonrpc::error_for(request.id, kUnsupportedVersion, "unsupported protocol version", data));
  }
  if (version.empty() || jsonrpc::object_at(meta, kCapabilitiesKey) == nullptr) {
    const std::string words = strf("give {} and {} in _meta, or start with initialize", kVersionKey, kCapabilitiesKey);
    return std::unexpected(jsonrpc::error_for(request.id, jsonrpc::kInvalidParams, words));
  }
  return Era::kStateless;
}

void Server::answer(const Message& request) {
  if (request.method == "initialize") return initialize(request);
  const auto era = era_of(request);
  if (!era) return send_(era.error());
  if (request.method == "tools/call") return call_tool(request, *era);

  if (request.method == "tools/list") {
    if (request.body.contains("cursor")) {
      return send_(jsonrpc::error_for(request.id, jsonrpc::kInvalidParams, "the list has one page, and no cursor"));
    }
    Array tools;
    for (const Tool& tool : tools_) tools.push_back(tool.definition);
    Object result{{"tools", std::move(tools)}};
    reply(request.id, *era, *era == Era::kStateless ? with_cache_hints(std::move(result)) : std::move(result));
  } else if (request.method == "server/discover") {
    reply(request.id, *era,
          with_cache_hints({{"supportedVersions", Array{kStatelessVersion}},
                            {"capabilities", capabilities()},
                            {"instructions", instructions(sandbox_.welcome())}}));
  } else if (request.method == "ping" && *era == Era::kHandshake) {
    reply(request.id, *era, {});
  } else {
    send_(jsonrpc::error_for(request.id, jsonrpc::kMethodNotFound, "this server has tools, and no such method"));
  }
}

void Server::initialize(const Message& request) {
  const std::string_view wanted = jsonrpc::text_at(&request.body, "protocolVersion");
  if (wanted.empty())
    return send_(jsonrpc::error_for(request.id, jsonrpc::kInvalidParams, "protocolVersion is missing"));
  initialized_ = true;
  reply(request.id, Era::kHandshake,
        {{"protocolVersion", mcp::is_session_version(wanted) ? wanted : mcp::kLastSessionVersion},
         {"capabilities", capabilities()},
         {"serverInfo", server_info()},
         {"instructions", instructions(sandbox_.welcome())}});
}

void Server::call_tool(const Message& request, Era era) {
  const auto tool = std::ranges::find(tools_, jsonrpc::text_at(&request.body, "name"), &Tool::name);
  const Value* given = request.body.if_contains("arguments");
  if (tool == tools_.end() || (given != nullptr && !given->is_object())) {
    return send_(jsonrpc::error_for(request.id, jsonrpc::kInvalidParams,
                                    tool == tools_.end() ? "there is no such tool" : "arguments must be an object"));
  }
  if (find_call(request.id) != calls_.end()) {
    return send_(jsonrpc::error_for(request.id, jsonrpc::kInvalidRequest, "a call with this id is under way"));
  }
  // From here on a failure is the tool's result, which the model sees and can act on.
  const Value none = Object();
  auto call = [&]() -> Result<std::unique_ptr<tasks::Call>> {
    if (count_calls() >= kMaxCalls) return fail(strf("{} calls are under way", kMaxCalls), "wait for one to end");
    Plan plan = TRY(plan_call(*tool, given != nullptr ? *given : none, sandbox_.welcome()));
    return tasks::Call::start(sandbox_, poller_, std::move(plan.work), std::move(plan.options),
                              [this, id = request.id, era, present = std::move(plan.present)](const auto& outcome) {
                                auto result = present(outcome);
                                reply(id, era, result ? *std::move(result) : failed_result(result.error()));
                              });
  }();
  if (!call) return reply(request.id, era, failed_result(call.error()));
  calls_.push_back({request.id, *std::move(call)});
}

void Server::reply(const Value& id, Era era, Object result) const {
  if (era == Era::kStateless) {
    result["resultType"] = "complete";
    result["_meta"].emplace_object()[kServerInfoKey] = server_info();
  }
  send_(jsonrpc::result_for(id, std::move(result)));
}

void Server::give_up_calls() {
  for (const Pending& pending : std::exchange(calls_, {})) {
    if (pending.call->is_done()) continue;
    send_(jsonrpc::error_for(pending.id, jsonrpc::kInternalError, "the connection closed before the call had ended"));
  }
}

std::list<Server::Pending>::iterator Server::find_call(const Value& id) {
  return std::ranges::find_if(calls_, [&](const Pending& one) { return one.id == id && !one.call->is_done(); });
}

size_t Server::count_calls() const {
  return static_cast<size_t>(std::ranges::count_if(calls_, [](const Pending& one) { return !one.call->is_done(); }));
}

void Server::sweep_calls() {
  calls_.remove_if([](const Pending& one) { return one.call->is_done() && !one.call->has_writers(); });
  while (calls_.size() - count_calls() > kMaxDrainedCalls) {
    calls_.erase(std::ranges::find_if(calls_, [](const Pending& one) { return one.call->is_done(); }));
  }
}

}  // namespace sandboxctl::mcp_serve
