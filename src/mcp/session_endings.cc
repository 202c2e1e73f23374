// The ways in which a session's request ends.

#include "base/text.h"
#include "credentials/scrubber.h"
#include "mcp/session.h"

namespace sandboxctl::mcp {

using decide::Reason;

namespace {

std::string words_of(const decide::Denial& denial) {
  return printable(strf("sandboxctl ({}): {}{}{}", to_string(denial.reason), denial.message,
                        denial.remedy.empty() ? "" : " ", denial.remedy));
}

Object facts_of(const decide::Denial& denial) {
  return {{"reason", to_string(denial.reason)}, {"rule", printable(denial.rule)}};
}

/// A model reads a tool's error, and can act on it. It is seldom shown a protocol's.
Message tool_error(Value id, const decide::Denial& denial, bool stateless) {
  Object result;
  result["content"].emplace_array().emplace_back(Object{{"type", "text"}, {"text", words_of(denial)}});
  result["isError"] = true;
  result["_meta"].emplace_object()["sandboxctl/denied"] = facts_of(denial);
  if (stateless) result["resultType"] = "complete";
  return jsonrpc::result_for(std::move(id), std::move(result));
}

}  // namespace

Message error_message(Value id, const Refusal& refusal) {
  Object data = facts_of(refusal.denial);
  for (const auto& member : refusal.data) data[member.key()] = member.value();
  return jsonrpc::error_for(std::move(id), refusal.code, words_of(refusal.denial), std::move(data));
}

void Session::fail(uint64_t id, const Fault& fault) {
  Request& request = requests_.at(id);
  std::string words = fault.words;
  credentials::scrub(commons_.secrets, words);
  const bool is_sent = request.stage == Request::Stage::kSent;
  Refusal refusal{jsonrpc::kInternalError,
                  {fault.reason, std::string(decide::kBuiltInRule),
                   strf("The request to {} failed: {}.", server_.policy().name, words),
                   is_sent && request.tool != nullptr ? "It may have had its effect, and is not sent again." : ""}};
  if (!is_sent && request.admitted.is_judged) return refuse(id, std::move(refusal));
  if (request.is("initialize")) handshake_ = Handshake::kNone;
  if (!request.admitted.is_judged && !request.is("server/discover")) {
    server_.tell_operator(printable(strf("the MCP server {} failed: {}", server_.policy().name, words)));
  }
  const Message response = request.tool != nullptr && !request.wants_task
                               ? tool_error(request.client_id, refusal.denial, request.admitted.stateless)
                               : error_message(request.client_id, refusal);
  // On a 4xx a client tries the older generation, which is all that such a server may speak.
  const unsigned status = request.is("server/discover") ? 400 : 200;
  finish(id, &response, {status, fault.reason}, {.error = fault.reason, .detail = words});
}

// The refusal is put on record here, unless the request has been before the decider, which it then says by kDenied.
void Session::refuse(uint64_t id, Refusal refusal) {
  Request& request = requests_.at(id);
  const bool is_call = request.is("tools/call");
  if (refusal.code != kDenied) {
    const std::string_view tool = is_call ? jsonrpc::text_at(&request.admitted.parameters, "name") : "";
    refusal.denial = server_.record_refusal(request.admitted.method->name, tool, std::move(refusal.denial));
  }
  const bool as_result =
      is_call && !request.wants_task && (refusal.code == kDenied || refusal.code == jsonrpc::kInternalError);
  const Message response = as_result ? tool_error(request.client_id, refusal.denial, request.admitted.stateless)
                                     : error_message(request.client_id, refusal);
  finish(id, &response, {refusal.code == kHeaderMismatch ? 400U : 200U, refusal.denial.reason},
         {.error = refusal.denial.reason});
}

void Session::tell_cancelled(uint64_t id, const Request& request) {
  if (!link_ || request.is("initialize")) return;
  send({Message::Kind::kNotification, nullptr, "notifications/cancelled", {{"requestId", id}}}, 0,
       request.admitted.stateless);
  connection().abandon(id);
}

void Session::cancel(uint64_t id) {
  Request& request = requests_.at(id);
  if (request.stage == Request::Stage::kSent) {
    tell_cancelled(id, request);
    if (request.is("initialize")) handshake_ = Handshake::kNone;
  } else if (request.tool != nullptr) {
    server_.record_refusal("tools/call", request.tool->policy->name,
                           {Reason::kClientClosed, std::string(decide::kBuiltInRule), "The client withdrew the call."});
  }
  finish(id, nullptr, {}, {.error = Reason::kClientClosed});
}

void Session::finish(uint64_t id, const Message* response, Outlet::Ending ending, decide::McpEffect effect) {
  const auto entry = requests_.extract(id);
  const Request& request = entry.mapped();
  last_used_ = commons_.clock.uptime();
  const std::string text = response != nullptr ? jsonrpc::write(*response) : "";
  // A call that was cancelled or failed may have left its result in the workspace all the same.
  if (request.permit && effect.error) server_.confer_labels();
  for (const decide::Permit& unsent : request.answers)
    commons_.decider.record_mcp_effect(unsent, {.error = effect.error});
  // No other event of the loop can come between these two, so the client need not wait for the record of what it got.
  if (request.outlet != nullptr) request.outlet->answer(text, ending);
  if (!request.permit) return;
  if (!effect.error) effect.reply = text;
  effect.bytes_sent = request.bytes_sent;
  effect.microdollars = request.tool != nullptr ? request.tool->policy->microdollars : 0;
  commons_.decider.record_mcp_effect(*request.permit, effect);
}

}  // namespace sandboxctl::mcp
