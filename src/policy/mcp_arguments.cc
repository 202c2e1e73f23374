#include "policy/mcp_arguments.h"

#include <algorithm>

#include "base/path.h"
#include "base/text.h"
#include "base/word_list.h"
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

/// The keywords that say something only of values of one type.
constexpr std::array<std::pair<std::string_view, std::string_view>, 4> kKeywordsOfType{
    {{"number", "minimum maximum exclusiveMinimum exclusiveMaximum multipleOf"},
     {"string", "minLength maxLength pattern format"},
     {"array", "items prefixItems contains minItems maxItems uniqueItems"},
     {"object",
      "properties patternProperties propertyNames additionalProperties required minProperties maxProperties"}}};

bool admits_type(const jsonrpc::Value& declared, std::string_view type) {
  if (const jsonrpc::Array* several = declared.if_array()) {
    return std::ranges::any_of(*several, [&](const jsonrpc::Value& one) { return admits_type(one, type); });
  }
  return declared.is_string() &&
         (declared.get_string() == type || (type == "number" && declared.get_string() == "integer"));
}

/// JSON Schema passes over each of these in silence (Core 2020-12, sections 7.6.1 and 10).
Result<> refuse_idle_keywords(const jsonrpc::Object& schema) {
  const bool lists_items = jsonrpc::array_at(&schema, "items") != nullptr;
  for (const auto& [keyword, needs, has] : std::initializer_list<std::tuple<const char*, const char*, bool>>{
           {"then", "`if`", schema.contains("if")},
           {"else", "`if`", schema.contains("if")},
           {"if", "`then` or `else`", schema.contains("then") || schema.contains("else")},
           {"minContains", "`contains`", schema.contains("contains")},
           {"maxContains", "`contains`", schema.contains("contains")},
           {"additionalItems", "a list under `items`", lists_items}}) {
    if (has || !schema.contains(keyword)) continue;
    return fail(strf("`{}` has no effect without {}", keyword, needs), strf("add {}, or remove `{}`", needs, keyword));
  }
  if (lists_items && schema.contains("prefixItems")) {
    return fail("`prefixItems` has no effect beside a list under `items`", "give `items` one schema, for the rest");
  }
  const jsonrpc::Value* declared = schema.if_contains("type");
  for (const auto& [type, keywords] : kKeywordsOfType) {
    for (const std::string_view keyword : split(keywords, ' ')) {
      if (declared == nullptr || !schema.contains(keyword) || admits_type(*declared, type)) continue;
      return fail(strf("`{}` has no effect on the type {}", keyword, jsonrpc::write(*declared)),
                  strf("write `type: {}`, or remove `{}`", type, keyword));
    }
  }
  return {};
}

/// To JSON Schema, "9999" is within `maximum: 500`, and many a server would read it as a number. So where there is no
/// `type`, a keyword that is for one type asks for that type.
void imply_type(jsonrpc::Object& schema) {
  jsonrpc::Array types;
  for (const auto& [type, keywords] : kKeywordsOfType) {
    if (std::ranges::any_of(split(keywords, ' '), [&](std::string_view keyword) { return schema.contains(keyword); }))
      types.emplace_back(type);
  }
  if (!types.empty()) schema.emplace("type", types.size() == 1 ? types[0] : jsonrpc::Value(types));
}

/// Does both to a schema, or a list of them, and to all within. Where a part may be a test and not a demand, as under
/// `not` and `if`, a type would let more through, so none is implied there.
Result<> settle_schema(jsonrpc::Value& schema, bool is_demand) {
  if (jsonrpc::Array* several = schema.if_array()) {
    for (jsonrpc::Value& one : *several) TRY(settle_schema(one, is_demand));
  }
  jsonrpc::Object* keywords = schema.if_object();
  if (keywords == nullptr) return {};
  TRY(refuse_idle_keywords(*keywords));
  if (is_demand) imply_type(*keywords);
  for (auto& member : *keywords) {
    const std::string_view keyword = member.key();
    const bool demands = is_demand && !is_word_in(keyword, "not if $defs definitions");
    if (is_word_in(keyword,
                   "allOf anyOf oneOf not if then else items prefixItems additionalItems contains "
                   "additionalProperties propertyNames")) {
      TRY(settle_schema(member.value(), demands));
    } else if (member.value().is_object() &&
               is_word_in(keyword, "properties patternProperties dependentSchemas dependencies $defs definitions")) {
      for (auto& named : member.value().get_object()) TRY(settle_schema(named.value(), demands));
    }
  }
  return {};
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
  jsonrpc::Value schema = jsonrpc::Object();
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
      schema.get_object()[member.key] = std::move(value);
    }
  }
  const auto refuse = [&](const std::string& cause, std::string remedy) {
    return fail_at(entry.line, strf("the argument '{}': {}", excerpt(entry.key), cause), std::move(remedy));
  };
  // The compiler's faults come first, since a misspelt type is not one for which keywords are idle.
  const auto settled = settle_schema(schema, true);
  argument.schema = jsonrpc::write(schema);
  if (const auto compiled = jsonrpc::Schema::strict(std::move(schema)); !compiled) {
    return refuse(compiled.error().message,
                  "write JSON Schema, with numbers in plain digits and patterns in RE2's syntax");
  }
  if (!settled) return refuse(settled.error().message, settled.error().remedy);
  return argument;
}

}  // namespace sandboxctl::policy
