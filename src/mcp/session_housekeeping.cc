// What a session makes of a server's handshake and its lists of tools.

#include "mcp/results.h"
#include "mcp/session.h"

namespace sandboxctl::mcp {

using jsonrpc::object_at;
using jsonrpc::text_at;

namespace {

constexpr size_t kMaxListingPages = 100;

}  // namespace

void Session::hear_own_response(Message response) {
  Object& result = response.body;
  if (!own_->listing) {
    if (response.kind == Message::Kind::kError || text_at(&result, "protocolVersion") != version_) {
      return fail_waiting(breach("the server would not start the session again"));
    }
    own_.reset();
    identify(object_at(&result, "serverInfo"));
    handshake_ = Handshake::kDone;
    if (client_is_ready_) send({Message::Kind::kNotification, nullptr, "notifications/initialized", {}}, 0, false);
    return;
  }
  if (own_->listing->awaits_identity) return hear_identity(response);

  const Array* tools = response.kind == Message::Kind::kResult ? jsonrpc::array_at(&result, "tools") : nullptr;
  if (tools == nullptr) return fail_waiting(breach("the server would not list its tools"));
  if (const Object* info = object_at(object_at(&result, "_meta"), kServerInfoKey)) identify(info);
  Listing& listing = *own_->listing;
  for (const Value& entry : *tools) {
    const Server::Tool* tool = server_.rules().listed(text_at(entry.if_object(), "name"));
    if (tool == nullptr) continue;
    const Server::Definition* definition = server_.recognise(entry);
    // Of two entries with one name, either could be the one that runs.
    if (const auto [place, is_new] = listing.tools.emplace(tool, definition); !is_new && place->second != definition)
      place->second = nullptr;
  }
  const Value* cursor = result.if_contains("nextCursor");
  if (cursor != nullptr && cursor->is_string()) {
    if (++listing.pages == kMaxListingPages) return fail_waiting(breach("the server's list of tools does not end"));
    return ask_server("tools/list", Object{{"cursor", *cursor}}, std::move(listing));
  }
  if (is_identified_ || !server_.has_pinned_identity()) return finish_listing();
  // Many servers take calls with no handshake, and a client must not get at another build by leaving it out.
  listing.awaits_identity = true;
  if (!listing.meta.empty() && result.contains("resultType"))
    return ask_server("server/discover", {}, std::move(listing));
  Object hello{{"protocolVersion", kLastSessionVersion}, {"capabilities", Object()}, {"clientInfo", client_info()}};
  ask_server("initialize", std::move(hello), std::move(listing));
}

void Session::hear_identity(const Message& response) {
  if (response.kind == Message::Kind::kError && response.body.at("code") != jsonrpc::kMethodNotFound) {
    return fail_waiting(breach("the server would not say its name and version"));
  }
  const Object* info = object_at(&response.body, "serverInfo");
  if (info == nullptr) info = object_at(object_at(&response.body, "_meta"), kServerInfoKey);
  if (info != nullptr) identify(info);
  is_identified_ = true;
  finish_listing();
}

void Session::finish_listing() {
  listing_ = std::move(own_->listing);
  listing_->finished = commons_.clock.uptime();
  own_.reset();
}

Object Session::identify(const Object* info) {
  is_identified_ = true;
  return server_.check_identity(info);
}

// These results confer no label and are not on record, so they keep only what was pinned or what the protocol defines.
std::optional<Fault> Session::rebuild_housekeeping(const Request& request, Object& result) {
  Object fresh = request.is("tools/list") ? filter_tools(result) : caching_members(result);
  if (Object* meta = object_at(&result, "_meta"); meta != nullptr && request.admitted.stateless) {
    fresh["_meta"] = take_members(*meta, {kServerInfoKey, kSubscriptionKey});
  }
  if (request.is("initialize")) {
    const std::string_view version = text_at(&result, "protocolVersion");
    if (!is_session_version(version)) return breach("the server chose an unknown version of the protocol");
    fresh["protocolVersion"] = version;
    fresh["serverInfo"] = identify(object_at(&result, "serverInfo"));
    version_ = version;
    handshake_ = Handshake::kDone;
    if (client_is_ready_) send({Message::Kind::kNotification, nullptr, "notifications/initialized", {}}, 0, false);
  } else if (request.is("server/discover")) {
    Array& versions = fresh["supportedVersions"].emplace_array();
    const Array* offered = jsonrpc::array_at(&result, "supportedVersions");
    for (const Value& version : offered != nullptr ? *offered : Array()) {
      if (version.is_string() &&
          (version.get_string() == kStatelessVersion || is_session_version(version.get_string())))
        versions.push_back(version);
    }
  }
  if (request.is("initialize") || request.is("server/discover")) {
    fresh["capabilities"] = server_capabilities(object_at(&result, "capabilities"), server_.policy().features);
    const std::string_view instructions = text_at(&result, "instructions");
    if (!instructions.empty() && server_.are_pinned_instructions(instructions)) fresh["instructions"] = instructions;
  }
  result = std::move(fresh);
  return std::nullopt;
}

Object Session::filter_tools(Object& result) {
  Object fresh = caching_members(result);
  Array kept;
  const Array none;
  const Array* tools = jsonrpc::array_at(&result, "tools");
  for (const Value& entry : tools != nullptr ? *tools : none) {
    if (server_.recognise(entry) != nullptr && server_.rules().pinned(text_at(entry.if_object(), "name")))
      kept.push_back(entry);
  }
  fresh["tools"] = std::move(kept);
  if (const Value* cursor = result.if_contains("nextCursor"); cursor != nullptr && cursor->is_string()) {
    server_.note_issued({"cursor", jsonrpc::write(*cursor)});
    fresh["nextCursor"] = *cursor;
  }
  return fresh;
}

}  // namespace sandboxctl::mcp
