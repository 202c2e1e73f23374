#include "policy/mcp_arguments.h"

#include <algorithm>

#include "base/path.h"
#include "base/text.h"
#include "jsonrpc/schema.h"
#include "policy/key_builders.h"
#include "policy/values.h"

namespace sandboxctl::policy {
namespace {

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

}  // namespace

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

}  // namespace sandboxctl::policy
