// The section `mcp`.

#include <algorithm>

#include "base/path.h"
#include "base/text.h"
#include "jsonrpc/schema.h"
#include "policy/key_builders.h"
#include "policy/mcp_reach.h"
#include "policy/sections.h"
#include "policy/values.h"

namespace sandboxctl::policy {
namespace {

constexpr size_t kMaxMcpServers = 64;

/// A scalar without quotes is a number, true or false where it reads as one in JSON.
jsonrpc::Value json_of(const Node& node) {
  if (node.kind == Node::Kind::kNull) return nullptr;
  if (node.kind == Node::Kind::kList) {
    jsonrpc::Array items;
    for (const Node& item : node.children) items.push_back(json_of(item));
    return items;
  }
  if (node.kind == Node::Kind::kMap) {
    jsonrpc::Object members;
    for (const Node& member : node.children) members[member.key] = json_of(member);
    return members;
  }
  if (!node.quoted && node.key != "pattern") {
    auto value = jsonrpc::parse(node.text, jsonrpc::Reading::kJudged);
    if (value && (value->is_number() || value->is_bool())) return *std::move(value);
  }
  return boost::json::string(node.text);
}

/// To JSON Schema, "9999" is within `maximum: 500`, and many a server would read it as a number. So where there is no
/// `type`, a keyword that is for one type asks for that type.
void imply_type(jsonrpc::Object& schema) {
  constexpr std::array<std::pair<const char*, std::string_view>, 4> kKeywords{
      {{"number", "minimum maximum exclusiveMinimum exclusiveMaximum multipleOf"},
       {"string", "minLength maxLength pattern format"},
       {"array", "items prefixItems contains minItems maxItems uniqueItems"},
       {"object",
        "properties patternProperties propertyNames additionalProperties required minProperties maxProperties"}}};
  jsonrpc::Array types;
  for (const auto& [type, keywords] : kKeywords) {
    if (std::ranges::any_of(split(keywords, ' '), [&](std::string_view keyword) { return schema.contains(keyword); }))
      types.emplace_back(type);
  }
  if (!types.empty()) schema.emplace("type", types.size() == 1 ? types[0] : jsonrpc::Value(types));
  const auto imply_within = [](jsonrpc::Value& part) {
    if (part.is_object()) imply_type(part.get_object());
  };
  for (auto& member : schema) {
    const std::string_view keyword = member.key();
    jsonrpc::Value& value = member.value();
    if (keyword == "items" || keyword == "additionalProperties") imply_within(value);
    if (value.is_array() && (keyword == "allOf" || keyword == "anyOf" || keyword == "prefixItems"))
      std::ranges::for_each(value.get_array(), imply_within);
    if (!value.is_object() || (keyword != "properties" && keyword != "patternProperties")) continue;
    for (auto& property : value.get_object()) imply_within(property.value());
  }
}

Result<McpArgument> read_tool_argument(const Node& entry, const Draft& draft) {
  McpArgument argument{.name = entry.key, .origin = draft.origin(entry.line)};
  jsonrpc::Object schema;
  for (const Node& member : entry.children) {
    if (member.key == "beneath") {
      argument.beneath = normal_path(TRY(at_line(member.line, expand_home(member.text, draft.caller))));
    } else if (member.key == "hosts") {
      argument.hosts.emplace();
      for (const Node& host : member.children) argument.hosts->push_back(host_in(host));
    } else if (member.key == "equals_tenant") {
      argument.equals_tenant = member.text == "true";
    } else if (jsonrpc::Value value = json_of(member); member.key == "required" && value.is_bool()) {
      argument.required = value.get_bool();
    } else {
      schema[member.key] = std::move(value);
    }
  }
  imply_type(schema);
  argument.schema = jsonrpc::write(schema);
  if (const auto compiled = jsonrpc::Schema::strict(std::move(schema)); !compiled) {
    return fail_at(entry.line, strf("the argument '{}': {}", excerpt(entry.key), compiled.error().message),
                   "write JSON Schema, with numbers in plain digits and patterns in RE2's syntax");
  }
  return argument;
}

Conditions read_mcp_conditions(const Node& entry, const Draft& draft) {
  Conditions conditions{
      .label = entry["label"].text, .origin = draft.origin(entry.line), .approval = entry.find("approval") != nullptr};
  for (const Node& label : entry["accepts"].children) conditions.accepts.push_back(label.text);
  return conditions;
}

Result<McpTool> read_tool(const Node& entry, const Conditions& server, const Draft& draft) {
  McpTool tool{.name = entry.key, .conditions = read_mcp_conditions(entry, draft)};
  std::ranges::copy(server.accepts, std::back_inserter(tool.conditions.accepts));
  if (!server.label.empty()) tool.conditions.accepts.push_back(server.label);
  tool.microdollars = TRY(microdollars_in(entry["cost_usd"])).value_or(0);
  for (const Node& argument : entry["arguments"].children) {
    tool.arguments.push_back(TRY(read_tool_argument(argument, draft)));
  }
  return tool;
}

Result<McpServer> read_server(const Node& entry, Draft& draft) {
  if (entry["command"].children.empty() == (entry.find("url") == nullptr)) {
    return fail_at(entry.line, strf("the MCP server '{}' needs exactly one of `command` and `url`", entry.key),
                   "give `command` for a local server, or `url` for a remote one");
  }
  McpServer server{.name = entry.key, .url = entry["url"].text, .conditions = read_mcp_conditions(entry, draft)};
  for (const Node& word : entry["command"].children) server.command.push_back(word.text);
  const auto allows = [&](const char* word) {
    return std::ranges::count(entry["allow"].children, word, &Node::text) > 0;
  };
  server.features = {allows("resources"),   allows("prompts"), allows("sampling"),
                     allows("elicitation"), allows("roots"),   allows("tasks")};
  server.timeout_seconds = number_in(entry["timeout_seconds"]).value_or(server.timeout_seconds);
  server.recheck_every_call = entry["recheck"].text == "every_call";
  for (const Node& tool : entry["tools"].children)
    server.tools.push_back(TRY(read_tool(tool, server.conditions, draft)));
  if (server.tools.empty() && !server.features.resources && !server.features.prompts) {
    draft.warn("server_without_tools", entry.line,
               strf("the MCP server '{}' lists no tool, so none can be called", entry.key),
               "list each one under `tools`, as `NAME: {}`");
  }
  return server;
}

Key tool_argument_keys() {
  Key argument = section("", "", text_key("beneath", check_inside_path, "It must be a path in this folder."),
                         list_of(text_key("hosts", check_host, "It must be an http or https URL on one of these.")),
                         flag_key("equals_tenant", "It must be the caller's tenant."));
  for (const std::string_view keyword : split(
           "type enum const minimum maximum exclusiveMinimum exclusiveMaximum multipleOf minLength maxLength pattern "
           "format items prefixItems contains minItems maxItems uniqueItems properties patternProperties propertyNames "
           "minProperties maxProperties required additionalProperties allOf anyOf oneOf not if then else description",
           ' ')) {
    argument.members.push_back(opaque_key(keyword));
  }
  return argument;
}

}  // namespace

Key mcp_keys() {
  const Key accepts = list_of(text_key("accepts", check_name, "Labels under which this stays open."));
  const Key label = text_key("label", check_name, "A label that results confer.");
  Key tool = section("", "", accepts, label, word_key("approval", {"required"}, "A person must approve each call."),
                     dollars_key("cost_usd", "The cost of a call."),
                     named("arguments", check_line, "A JSON Schema for each argument.", tool_argument_keys()));
  Key server = section(
      "", "", list_of(text_key("command", nullptr, "Starts a local server.")),
      text_key("url", check_url, "A remote server."),
      named("tools", check_line, "The tools that may be called.", std::move(tool)),
      list_of(word_key("allow", {"resources", "prompts", "sampling", "elicitation", "roots", "tasks"},
                       "The parts of the protocol, beyond tools, that are on.")),
      accepts, label, whole_key("timeout_seconds", 1, 86'400, "How long a request may take: 300 unless given."),
      word_key("recheck", {"paced", "every_call"}, "Whether a burst of calls may share one check of the definitions."));
  add_reach_keys(server);
  return section("mcp", "MCP servers and tools.", named("servers", check_name, "Servers, by name.", std::move(server)));
}

Result<> read_mcp(const Node& mcp, Draft& draft) {
  const Node& servers = mcp["servers"];
  if (servers.children.size() > kMaxMcpServers) {
    return fail_at(servers.line, strf("mcp.servers has more than {} entries", kMaxMcpServers),
                   "declare only those in use");
  }
  for (const Node& server : servers.children) draft.policy.mcp.servers.push_back(TRY(read_server(server, draft)));
  return {};
}

}  // namespace sandboxctl::policy
