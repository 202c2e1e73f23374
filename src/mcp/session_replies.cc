// A session's way from the server to the client.

#include <algorithm>

#include "base/text.h"
#include "mcp/results.h"
#include "mcp/session.h"

namespace sandboxctl::mcp {

using decide::Reason;
using jsonrpc::object_at;
using jsonrpc::text_at;

namespace {

constexpr size_t kMaxAsked = 64;
constexpr size_t kMaxBacklog = 16;
constexpr size_t kMaxBacklogBytes = 16384;

uint64_t number_in(const Value* id) {
  return id != nullptr && id->is_int64() && id->get_int64() > 0 ? static_cast<uint64_t>(id->get_int64()) : 0;
}

std::string_view outcome_of(const Message& response) {
  if (response.kind == Message::Kind::kError) return "protocol_error";
  const std::string_view type = text_at(&response.body, "resultType");
  if (type == "input_required") return "input_required";
  if (type == "task" || response.body.contains("task")) return "task";
  return jsonrpc::is_true_at(&response.body, "isError") ? "tool_error" : "result";
}

/// The status that Streamable HTTP gives a stateless request's error. A client that finds a server of the older
/// generation knows it by a 4xx.
unsigned status_of(const Message& response, bool is_discovery) {
  if (response.kind != Message::Kind::kError) return 200;
  const int64_t code = response.body.at("code").get_int64();
  if (code == jsonrpc::kMethodNotFound) return 404;
  const bool is_protocols =
      code == jsonrpc::kInvalidRequest || (code >= kUnsupportedVersion && code <= kHeaderMismatch);
  return is_protocols || is_discovery ? 400 : 200;
}

}  // namespace

void Session::hear(std::string_view text, uint64_t related) {
  auto message = jsonrpc::parse_message(text, jsonrpc::Reading::kRelayed);
  if (message && (message->kind == Message::Kind::kResult || message->kind == Message::Kind::kError)) {
    const uint64_t id = message->id.is_null() ? related : number_in(&message->id);
    if (own_ && own_->id == id) return hear_own_response(*std::move(message));
    const auto request = requests_.find(id);
    if (request != requests_.end() && request->second.stage == Request::Stage::kSent) {
      return hear_response(id, request->second, *std::move(message));
    }
  }
  if (is_flood(text.size())) return lose_connection(breach("the server sent a flood of messages"));
  if (!message) return hear_junk(message.error(), related);
  if (message->kind == Message::Kind::kRequest) return hear_request(*std::move(message), related);
  if (message->kind == Message::Kind::kNotification) hear_notification(*std::move(message), related);
}

bool Session::is_flood(size_t size) {
  if (const Uptime now = commons_.clock.uptime(); now - window_start_ >= kFloodWindow) {
    window_start_ = now;
    window_messages_ = window_bytes_ = 0;
  }
  window_bytes_ += size;
  return ++window_messages_ > kFloodMessages || window_bytes_ > kFloodBytes;
}

void Session::hear_junk(const jsonrpc::Malformed& junk, uint64_t related) {
  const Fault fault = breach(strf("the server sent what is not a message ({})", junk.words));
  if (related != 0) {
    if (own_ && own_->id == related) return fail_waiting(fault);
    if (!requests_.contains(related)) return;
    connection().abandon(related);
    return fail(related, fault);
  }
  // Nothing says which request it was meant for. But a banner, which many servers print as they start, is for none.
  const bool is_mid_call = std::ranges::any_of(
      requests_, [](const auto& entry) { return entry.second.permit && !entry.second.is("subscriptions/listen"); });
  if (is_mid_call || junk.past_limit || !junk.id.is_null()) lose_connection(fault);
}

void Session::hear_response(uint64_t id, Request& request, Message response) {
  const policy::McpServer& server = server_.policy();
  Object& body = response.body;
  const bool is_result = response.kind == Message::Kind::kResult;
  if (is_result && has_lookalike_key(body)) return fail(id, breach("a key of the result could be read in two ways"));
  if (const auto feature = forbidden_feature(response, server.features)) {
    if (feature == Feature::kCore) return fail(id, breach("the server asked for an unknown kind of input"));
    return fail(id, {Reason::kFeatureNotAllowed,
                     strf("the server used {}, which the policy does not allow it", to_string(*feature))});
  }

  if (Object* meta = object_at(&body, "_meta"); meta != nullptr && meta->contains(kServerInfoKey)) {
    (*meta)[kServerInfoKey] = identify(object_at(meta, kServerInfoKey));
  }
  if (is_result && !request.admitted.is_judged) {
    if (const auto fault = rebuild_housekeeping(request, body)) return fail(id, *fault);
  } else {
    if (!is_result) body = take_members(body, {"code", "message", "data"});
    if (request.is("initialize")) handshake_ = Handshake::kNone;
    // That a server lacks a method says nothing, and every client of two generations hears it.
    if (!request.admitted.is_judged && body.at("code") == jsonrpc::kMethodNotFound) {
      body = {{"code", jsonrpc::kMethodNotFound}, {"message", "Method not found"}};
    } else {
      server_.owe_label(server.conditions);
      server_.confer_labels();
    }
  }
  if (Object* meta = object_at(&body, "_meta"); meta != nullptr && meta->contains(kSubscriptionKey)) {
    (*meta)[kSubscriptionKey] = request.client_id;
  }
  scrub_all(commons_.secrets, body);
  if (const Value* state = body.if_contains("requestState"); state != nullptr && request.tool != nullptr) {
    server_.note_issued({request.tool->policy->name, request.arguments, jsonrpc::write(*state)});
  }
  response.id = request.client_id;
  const unsigned status = request.admitted.stateless ? status_of(response, request.is("server/discover")) : 200;
  finish(id, &response, {status}, {.outcome = outcome_of(response)});
}

Session::Request* Session::sent_request(const Value* id) {
  const auto found = requests_.find(number_in(id));
  return found != requests_.end() && found->second.stage == Request::Stage::kSent ? &found->second : nullptr;
}

void Session::hear_request(Message request, uint64_t related) {
  // Requests of ours may have filled it to the limit, by one message more.
  if (connection().unsent() > 2 * kMaxUnsent) {
    return lose_connection(breach("the server does not read the answers to its requests"));
  }
  if (request.method == "ping") return send(jsonrpc::result_for(std::move(request.id), {}), 0, false);
  const auto feature = feature_of_server_request(request.method);
  const bool is_allowed = feature && allows(server_.policy().features, *feature);
  if (feature && !is_allowed)
    server_.record_refusal(request.method, "", feature_refusal(server_.policy(), *feature).denial);
  if (!is_allowed || handshake_ != Handshake::kDone || asked_.size() == kMaxAsked) {
    return send(jsonrpc::error_for(std::move(request.id), jsonrpc::kMethodNotFound,
                                   "the sandbox does not pass this request on"),
                0, false);
  }
  const uint64_t id = ++last_id_;
  asked_[id] = {std::exchange(request.id, id), request.method};
  const Value related_id(static_cast<int64_t>(related));
  pass_on(std::move(request), sent_request(&related_id), true);
}

void Session::hear_notification(Message notification, uint64_t related) {
  const auto feature = feature_of_server_notification(notification.method);
  if (!feature || !allows(server_.policy().features, *feature)) return;
  const std::string_view name = std::string_view(notification.method).substr(notification.method.find('/') + 1);
  Object& parameters = notification.body;
  if (name == "tools/list_changed") server_.note_change();
  if (name == "tasks" &&
      forbidden_feature({.kind = Message::Kind::kResult, .body = parameters}, server_.policy().features))
    return;

  const Value related_id(static_cast<int64_t>(related));
  const Request* about = sent_request(&related_id);
  if (Object* meta = object_at(&parameters, "_meta"); meta != nullptr && meta->contains(kSubscriptionKey)) {
    about = sent_request(&meta->at(kSubscriptionKey));
    if (about == nullptr || !about->is("subscriptions/listen")) return;
    *meta = {{kSubscriptionKey, about->client_id}};
  } else {
    if (name.ends_with("list_changed")) parameters.clear();
    if (name == "subscriptions/acknowledged") return;
  }
  if (name.ends_with("list_changed")) parameters = take_members(parameters, {"_meta"});
  if (name == "progress") {
    about = sent_request(parameters.if_contains("progressToken"));
    if (about == nullptr || about->admitted.progress_token.is_null()) return;
    parameters["progressToken"] = about->admitted.progress_token;
  } else if (name == "cancelled") {
    const Value* wanted = parameters.if_contains("requestId");
    const auto found = std::ranges::find_if(
        asked_, [&](const auto& entry) { return wanted != nullptr && entry.second.server_id == *wanted; });
    if (found == asked_.end()) return;
    parameters = {{"requestId", found->first}};
    asked_.erase(found);
  }
  const bool prefers_a_request = name == "message" || name == "cancelled";
  pass_on(std::move(notification), about, prefers_a_request);
}

// Over stdio a server does not say which request a message is about, so it goes with the latest that could be meant.
void Session::pass_on(Message message, const Request* about, bool prefers_a_request) {
  if (!message.method.ends_with("list_changed")) {
    server_.owe_label(server_.policy().conditions);
    server_.confer_labels();
  }
  scrub_all(commons_.secrets, message.body);
  std::string text = jsonrpc::write(message);
  if (about != nullptr && about->outlet != nullptr && about->outlet->tell(text)) return;
  if (about != nullptr && message.kind == Message::Kind::kNotification) return;
  if (!prefers_a_request && attendant_ != nullptr && attendant_->tell(text)) return;

  for (auto entry = requests_.rbegin(); entry != requests_.rend(); ++entry) {
    const Request& request = entry->second;
    const bool wants_it = !request.admitted.stateless ||
                          (message.method == "notifications/message" && request.admitted.meta.contains(kLogLevelKey));
    if (request.permit && request.outlet != nullptr && wants_it && request.outlet->tell(text)) return;
  }
  if (attendant_ != nullptr && attendant_->tell(text)) return;
  if (id_.empty() || text.size() > kMaxBacklogBytes) return;
  if (backlog_.size() == kMaxBacklog) backlog_.pop_front();
  backlog_.push_back(std::move(text));
}

}  // namespace sandboxctl::mcp
