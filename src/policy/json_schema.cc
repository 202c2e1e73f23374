// The table of keys, as a JSON Schema.

#include <boost/json/serialize.hpp>

#include "base/text.h"
#include "policy/json.h"
#include "policy/json_values.h"
#include "policy/keys.h"

namespace sandboxctl::policy {
namespace {

/// The schema of one value of the key, as if it were not a list.
json::object item_schema(const Key& key);

json::object key_schema(const Key& key) {
  json::object schema = item_schema(key);
  if (key.is_list) {
    // Unlike anyOf, this lets a validator say which key in which item is wrong.
    schema = json::object{{"if", json::object{{"type", json::array{"array", "null"}}}},
                          {"then", json::object{{"items", schema}}},
                          {"else", schema}};
  }
  if (!key.about.empty()) schema["description"] = trim(key.about);
  return schema;
}

json::object section_schema(const Key& key) {
  json::object properties;
  json::array required;
  for (const Key& member : key.members) {
    properties[member.name] = key_schema(member);
    if (member.is_required) required.emplace_back(member.name);
  }
  const bool may_be_null = required.empty() && key.words.empty() && !key.is_required && &key != &root_key();
  json::object schema{{"type", "object"}, {"properties", std::move(properties)}, {"additionalProperties", false}};
  if (may_be_null) schema["type"] = json::array{"object", "null"};
  if (!required.empty()) schema["required"] = std::move(required);
  if (const Key* lone = key.member(key.shorthand)) {
    return {{"if", json::object{{"type", "object"}}}, {"then", std::move(schema)}, {"else", item_schema(*lone)}};
  }
  if (key.words.empty()) return schema;
  return {{"anyOf", json::array{json::object{{"enum", array_of(key.words, json_text)}}, std::move(schema)}}};
}

json::object item_schema(const Key& key) {
  const auto number = [&](const char* type, const char* quoted) {
    return json::object{
        {"type", json::array{type, "string"}}, {"minimum", key.minimum}, {"maximum", key.maximum}, {"pattern", quoted}};
  };
  switch (key.type) {
    case Key::Type::kText: return {{"type", json::array{"string", "number", "boolean"}}};
    case Key::Type::kFlag: return {{"type", "boolean"}};
    case Key::Type::kWhole: return number("integer", "^[0-9]+$");
    case Key::Type::kAmount: return number("number", "^[0-9]+([.][0-9]+)?$");
    case Key::Type::kWord: return {{"enum", array_of(key.words, json_text)}};
    case Key::Type::kSection: return section_schema(key);
    case Key::Type::kNamed:
      return {{"type", json::array{"object", "null"}}, {"additionalProperties", key_schema(key.members.front())}};
    case Key::Type::kAnything: return {};
  }
  invariant_broken("a known type of key", __FILE_NAME__, __LINE__);
}

}  // namespace

std::string json_schema() {
  json::object schema{{"$schema", "http://json-schema.org/draft-07/schema#"}, {"title", "sandboxctl policy"}};
  for (const auto& member : key_schema(root_key())) schema[member.key()] = member.value();
  return json::serialize(schema) + "\n";
}

}  // namespace sandboxctl::policy
