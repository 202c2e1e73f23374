#include "mcp_serve/tools.h"

#include <algorithm>
#include <cmath>

#include "base/text.h"

namespace sandboxctl::mcp_serve {
namespace {

bool has_type(const Value& value, std::string_view type) {
  if (type == "string") return value.is_string();
  if (type == "boolean") return value.is_bool();
  if (type == "array") return value.is_array() && std::ranges::all_of(value.as_array(), &Value::is_string);
  CHECK(type == "number" || type == "integer");
  return value.is_number() && (type == "number" || std::trunc(value.to_number<double>()) == value.to_number<double>());
}

Result<> check_argument(std::string_view name, const Value& value, const Object& schema) {
  const std::string_view type = jsonrpc::text_at(&schema, "type");
  if (!has_type(value, type))
    return fail(strf("{} must be of type {}", name, type == "array" ? "array of strings" : type));
  if (const Array* choices = jsonrpc::array_at(&schema, "enum");
      choices != nullptr && std::ranges::count(*choices, value) == 0) {
    return fail(strf("{} must be one of {}", name, jsonrpc::write(schema.at("enum"))));
  }
  if (!value.is_number()) return {};
  const Value& least = schema.at("minimum");
  const Value& most = schema.at("maximum");
  if (value.to_number<double>() < least.to_number<double>() || value.to_number<double>() > most.to_number<double>()) {
    return fail(strf("{} must be from {} to {}", name, jsonrpc::write(least), jsonrpc::write(most)));
  }
  return {};
}

}  // namespace

Tool Tool::define(std::string_view definition, Planner planner) {
  const auto parsed = jsonrpc::parse(definition, jsonrpc::Reading::kJudged);
  CHECK(parsed && parsed->is_object());
  return {std::string(jsonrpc::text_at(parsed->if_object(), "name")), *parsed, planner};
}

std::vector<Tool> all_tools() {
  std::vector<Tool> tools = file_tools();
  tools.insert(tools.begin(), command_tool());
  return tools;
}

Result<Plan> plan_call(const Tool& tool, const Value& arguments, const tasks::Welcome& sandbox) {
  const Object& schema = tool.definition.at("inputSchema").as_object();
  const Object& properties = schema.at("properties").as_object();
  for (const auto& [key, value] : arguments.as_object()) {
    const std::string_view name = key;
    const Object* property = jsonrpc::object_at(&properties, name);
    if (property == nullptr)
      return fail(strf("{} takes no argument {}", tool.name, name.substr(0, 256)), "see its inputSchema");
    TRY(check_argument(name, value, *property));
  }
  for (const Value& name : schema.at("required").as_array()) {
    if (!arguments.as_object().contains(name.as_string()))
      return fail(strf("the argument {} is missing", name.as_string().c_str()));
  }
  Object complete = arguments.as_object();
  for (const auto& [name, property] : properties) {
    if (const Value* fallback = property.as_object().if_contains("default")) complete.emplace(name, *fallback);
  }
  return tool.planner(complete, sandbox);
}

// To a schema, 2.0 is an integer.
uint64_t count_at(const Object& arguments, std::string_view key) { return arguments.at(key).to_number<uint64_t>(); }

Object tool_result(std::initializer_list<std::string_view> texts, Object structured) {
  Array content;
  for (const std::string_view text : texts) content.push_back(Object{{"type", "text"}, {"text", text}});
  Object result{{"content", std::move(content)}, {"isError", false}};
  if (!structured.empty()) result["structuredContent"] = std::move(structured);
  return result;
}

Object failed_result(const Error& error) {
  Object result =
      tool_result({as_utf8(error.remedy.empty() ? error.message : error.message + ": " + error.remedy)}, {});
  result["isError"] = true;
  return result;
}

std::string as_utf8(std::string_view bytes) {
  std::string text;
  text.reserve(bytes.size());
  while (!bytes.empty()) {
    const size_t length = utf8_sequence_length(bytes);
    text += length == 0 ? std::string_view("\xef\xbf\xbd") : bytes.substr(0, length);
    bytes.remove_prefix(std::max<size_t>(length, 1));
  }
  return text;
}

}  // namespace sandboxctl::mcp_serve
