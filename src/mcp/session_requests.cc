// A session's way from the client to the server.

#include <algorithm>

#include "base/text.h"
#include "mcp/results.h"
#include "mcp/session.h"

namespace sandboxctl::mcp {

using decide::Reason;

namespace {

Refusal overload(std::string message) {
  return {jsonrpc::kInternalError,
          {Reason::kTooManyStreams, std::string(decide::kBuiltInRule), std::move(message), "Try again later."}};
}

/// What a server may go by in choosing which tools to offer.
Object listing_meta(const Admitted& call) {
  Object meta = call.meta;
  meta.erase(kLogLevelKey);
  return meta;
}

}  // namespace

size_t footprint_of(std::string_view text) {
  constexpr size_t kCopies = 3;
  constexpr size_t kBytesPerValue = 64;
  size_t values = 0;
  for (const char c : text) values += c == ',' || c == '[' || c == '{' ? 1 : 0;
  return kCopies * text.size() + kBytesPerValue * std::min(values, jsonrpc::kMaxValues);
}

void Session::request(Message message, size_t footprint, Outlet& outlet, const http::Headers* headers) {
  last_used_ = commons_.clock.uptime();
  const bool stateless = is_stateless(message, headers);
  const std::string tool(message.method == "tools/call" ? jsonrpc::text_at(&message.body, "name") : "");
  auto admitted = admit(server_.policy(), message, headers);
  if (!admitted) {
    Refusal& refusal = admitted.error();
    refusal.denial = server_.record_refusal(message.method, tool, std::move(refusal.denial));
    const bool is_missing = refusal.code == jsonrpc::kMethodNotFound;
    const unsigned status = stateless ? (is_missing ? 404 : 400) : refusal.code == kHeaderMismatch ? 400 : 200;
    return outlet.answer(jsonrpc::write(error_message(message.id, refusal)), {status, refusal.denial.reason});
  }

  const uint64_t id = ++last_id_;
  Request& request = requests_.try_emplace(id, commons_.memory).first->second;
  request.client_id = std::move(message.id);
  request.outlet = &outlet;
  request.admitted = *std::move(admitted);
  request.deadline = last_used_ + patience(!request.admitted.is_judged);
  request.after = id;
  request.wants_task = !stateless && request.admitted.parameters.contains("task");
  if (headers != nullptr && request.is("tools/call")) {
    const auto is_mirror = [](const http::Header& header) {
      return equals_ignoring_case(std::string_view(header.name).substr(0, 10), "mcp-param-");
    };
    std::ranges::copy_if(*headers, std::back_inserter(request.headers.emplace()), is_mirror);
  }
  if (requests_.size() > kMaxRequests || !request.share.grow_to(footprint)) {
    return refuse(id, overload("Too many requests are outstanding."));
  }
  if (auto refusal = check_standing(request)) return refuse(id, *std::move(refusal));
  pump();
}

// All that can be refused without troubling the server.
std::optional<Refusal> Session::check_standing(Request& request) {
  const Object& parameters = request.admitted.parameters;
  if (request.is("tools/list") && parameters.contains("cursor") &&
      !server_.was_issued({"cursor", jsonrpc::write(parameters.at("cursor"))})) {
    return malformed(jsonrpc::kInvalidParams, "The server did not give that cursor.");
  }
  if (!request.is("tools/call")) return std::nullopt;
  const std::string_view name = jsonrpc::text_at(&parameters, "name");
  auto tool = server_.rules().pinned(name);
  if (!tool) return Refusal{jsonrpc::kInvalidParams, std::move(tool).error()};
  request.tool = *tool;
  const Value* state = parameters.if_contains("requestState");
  if (state != nullptr &&
      !server_.was_issued({name, jsonrpc::canonical(parameters.at("arguments")), jsonrpc::write(*state)})) {
    return malformed(jsonrpc::kInvalidParams, "The server did not give that requestState for this call.");
  }
  return std::nullopt;
}

void Session::advance(uint64_t id, Request& request) {
  if (connection().unsent() > kMaxUnsent) return refuse(id, overload("The server is not reading its requests."));
  if (request.tool != nullptr) return advance_call(id, request);
  if (request.is("initialize")) {
    if (is_initialized()) return refuse(id, malformed(jsonrpc::kInvalidRequest, "The session is initialized already."));
    initialize_ = request.admitted.parameters;
    handshake_ = Handshake::kUnderWay;
  }
  if (request.admitted.is_judged) {
    if (auto judged = judge_answers(request); !judged) return refuse(id, {kDenied, std::move(judged).error()});
    auto permit = judge_other(request.admitted.method->name, request.admitted.parameters);
    if (!permit) return refuse(id, {kDenied, std::move(permit).error()});
    request.permit = *std::move(permit);
  }
  forward(id, request, nullptr);
}

decide::Decision<decide::Permit> Session::judge_other(std::string_view method, const Object& parameters) {
  const policy::McpServer& server = server_.policy();
  return commons_.decider.mcp_call({.server = server.name, .method = method, .arguments = jsonrpc::write(parameters)},
                                   decide::Match{.rule = server.conditions.origin, .conditions = {&server.conditions}});
}

// Each as it would be in the older generation, where it is a message of its own.
decide::Decision<> Session::judge_answers(Request& request) {
  const Object* answers = jsonrpc::object_at(&request.admitted.parameters, "inputResponses");
  if (answers == nullptr) return {};
  const Object nothing;
  for (const auto& member : *answers) {
    const Object& answer = member.value().is_object() ? member.value().get_object() : nothing;
    for (const std::string_view method : methods_answered_by(member.value(), server_.policy().features)) {
      request.answers.push_back(TRY(judge_other(method, answer)));
    }
  }
  return {};
}

// Null while one is being made.
const Session::Listing* Session::listing_for(const Request& request) {
  if (own_) return nullptr;
  Object meta = listing_meta(request.admitted);
  if (listing_ && listing_->meta == meta) {
    const bool is_current = listing_->epoch == server_.epoch() && server_.may_reuse_listing_from(listing_->finished);
    if (listing_->first_id > request.after || is_current) return &*listing_;
  }
  server_.note_listing();
  ask_server("tools/list", {}, Listing{std::move(meta), last_id_ + 1, server_.epoch()});
  return nullptr;
}

void Session::advance_call(uint64_t id, Request& request) {
  const Listing* listing = listing_for(request);
  if (listing == nullptr) return;
  const policy::McpTool& tool = *request.tool->policy;
  const decide::McpRules& rules = server_.rules();
  if (auto pinned = rules.pinned(tool.name); !pinned)
    return refuse(id, {jsonrpc::kInvalidParams, std::move(pinned).error()});
  const auto offered = listing->tools.find(request.tool);
  if (offered == listing->tools.end() || offered->second == nullptr) {
    const bool is_gone = offered == listing->tools.end();
    return refuse(id, {jsonrpc::kInvalidParams,
                       rules.changed(tool.name, is_gone ? "the server does not offer it" : "its definition differs")});
  }
  const Server::Definition& definition = *offered->second;

  Object& parameters = request.admitted.parameters;
  const Value& arguments = parameters.at("arguments");
  const std::vector<Mirror> mirrors = parameter_mirrors(definition.schema.document(), arguments);
  if (request.headers) {
    const auto fault = disagreement(*request.headers, mirrors, request.admitted.stateless);
    if (fault) return refuse(id, malformed(kHeaderMismatch, *fault));
  }

  std::vector<std::string> names;
  for (const auto& member : arguments.get_object()) {
    if (definition.schema.property_names().contains(std::string_view(member.key()))) names.emplace_back(member.key());
  }
  Object rest;
  for (const char* key : {"inputResponses", "task"}) {
    if (const Value* value = parameters.if_contains(key)) rest[key] = *value;
  }
  const std::string arguments_text = jsonrpc::write(arguments);
  const std::string rest_text = rest.empty() ? "" : jsonrpc::write(rest);
  const decide::McpCall call{server_.policy().name, "tools/call",         tool.name, arguments_text, rest_text, names,
                             tool.microdollars,     request.consent.get()};
  decide::Decision<decide::Match> verdict = rules.match(*request.tool, &definition, arguments);

  if (tool.conditions.approval && !request.consent) {
    // A person may take minutes, so the definition is checked again after the answer.
    request.consent = commons_.decider.ask(call, verdict, [this, &request] {
      request.stage = Request::Stage::kWaiting;
      request.after = last_id_;
      request.deadline = commons_.clock.uptime() + patience(false);
      pump();
    });
    if (request.consent && request.consent->answer()) return advance_call(id, request);
    if (request.consent) {
      request.stage = Request::Stage::kAsking;
      request.deadline.reset();
      return;
    }
  }
  if (auto judged = verdict ? judge_answers(request) : decide::Decision<>(); !judged) {
    return refuse(id, {kDenied, std::move(judged).error()});
  }
  auto permit = commons_.decider.mcp_call(call, std::move(verdict));
  if (!permit) return refuse(id, {kDenied, std::move(permit).error()});
  request.permit = *std::move(permit);
  request.consent.reset();
  if (request.admitted.stateless) request.arguments = jsonrpc::canonical(arguments);
  server_.owe_label(tool.conditions);
  forward(id, request, &mirrors);
}

void Session::forward(uint64_t id, Request& request, const std::vector<Mirror>* more) {
  Admitted& admitted = request.admitted;
  if (admitted.is_judged) server_.owe_label(server_.policy().conditions);
  Message message{Message::Kind::kRequest, id, std::string(admitted.method->name),
                  std::exchange(admitted.parameters, {})};
  Object meta = admitted.meta;
  if (!admitted.progress_token.is_null()) meta["progressToken"] = id;
  if (!meta.empty()) message.body["_meta"] = std::move(meta);

  request.stage = Request::Stage::kSent;
  request.deadline = commons_.clock.uptime() + patience(!admitted.is_judged);
  if (request.is("subscriptions/listen")) request.deadline.reset();
  send(message, id, admitted.stateless, admitted.method, more);
  for (const decide::Permit& answer : std::exchange(request.answers, {})) {
    commons_.decider.record_mcp_effect(answer, {.outcome = "result"});
  }
}

std::optional<Refusal> Session::accept(Message message) {
  last_used_ = commons_.clock.uptime();
  if (message.kind != Message::Kind::kNotification) return accept_response(std::move(message));
  const auto pass = [&] {
    if (handshake_ == Handshake::kDone && connection().unsent() <= kMaxUnsent) {
      send({Message::Kind::kNotification, nullptr, message.method, {}}, 0, false);
    }
  };
  if (message.method == "notifications/initialized") {
    if (!std::exchange(client_is_ready_, true)) pass();
  } else if (message.method == "notifications/roots/list_changed") {
    if (server_.policy().features.roots) pass();
  } else if (message.method == "notifications/cancelled") {
    const Value* wanted = message.body.if_contains("requestId");
    const auto found = std::ranges::find_if(
        requests_, [&](const auto& entry) { return wanted != nullptr && entry.second.client_id == *wanted; });
    // The stateless requests of many clients share a session, and an id says nothing of whose one is.
    if (found != requests_.end() && (is_attended() || !id_.empty())) cancel(found->first);
    pump();
  } else if (message.method != "notifications/progress") {
    Refusal refusal = malformed(jsonrpc::kInvalidRequest, "It has no id, and is not a notification that may pass.");
    const std::string_view tool = message.method == "tools/call" ? jsonrpc::text_at(&message.body, "name") : "";
    refusal.denial = server_.record_refusal(message.method, tool, std::move(refusal.denial));
    return refusal;
  }
  return std::nullopt;
}

std::optional<Refusal> Session::accept_response(Message response) {
  const auto* number = response.id.if_int64();
  auto entry = asked_.extract(number != nullptr ? static_cast<uint64_t>(*number) : 0);
  // Its request may have been cancelled a moment ago, or lost with a connection.
  if (!entry) return std::nullopt;
  if (connection().unsent() > kMaxUnsent) {
    lose_connection(breach("the server does not read the answers to its requests"));
    pump();
    return std::nullopt;
  }
  response.id = std::move(entry.mapped().server_id);
  response.body.erase("_meta");
  auto permit = judge_other(entry.mapped().method, response.body);
  if (!permit) {
    Refusal refusal{kDenied, std::move(permit).error()};
    send(jsonrpc::error_for(response.id, kDenied, "the sandbox's policy withholds the answer"), 0, false);
    return refusal;
  }
  send(response, 0, false);
  commons_.decider.record_mcp_effect(*permit, {.outcome = "result"});
  return std::nullopt;
}

}  // namespace sandboxctl::mcp
