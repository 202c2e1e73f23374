#include "mcp/headers.h"

#include <algorithm>

#include "base/base64.h"
#include "base/text.h"

namespace sandboxctl::mcp {
namespace {

constexpr std::string_view kBase64Start = "=?base64?";
constexpr std::string_view kBase64End = "?=";

bool is_mirrored(const Value& value) { return value.is_primitive() && !value.is_null(); }

std::string plain_text_of(const Value& value) {
  return value.is_string() ? std::string(value.get_string()) : jsonrpc::canonical(value);
}

std::string in_base64(std::string_view text) { return strf("{}{}{}", kBase64Start, encode_base64(text), kBase64End); }

std::string header_text_of(const Value& value) {
  std::string text = plain_text_of(value);
  const bool is_safe = std::ranges::all_of(text, [](char c) { return c >= 0x20 && c < 0x7f; }) && trim(text) == text &&
                       !(text.starts_with(kBase64Start) && text.ends_with(kBase64End));
  return is_safe ? text : in_base64(text);
}

// The body is encoded and the header never decoded, so no lenient decoder can come between them.
bool agrees(std::string_view header, const Value& value) {
  if (!is_mirrored(value)) return false;
  if (header == header_text_of(value) || header == in_base64(plain_text_of(value))) return true;
  if (!value.is_number()) return false;
  const auto number = jsonrpc::parse(header, jsonrpc::Reading::kJudged);
  return number && jsonrpc::canonical(*number) == jsonrpc::canonical(value);
}

bool is_token(std::string_view text) {
  return !text.empty() && std::ranges::all_of(text, [](char c) {
    return c > 0x20 && c < 0x7f && !std::string_view("\"(),/:;<=>?@[\\]{}").contains(c);
  });
}

void find_mirrors(const Object* schema, const Object* arguments, std::vector<Mirror>& mirrors) {
  const Object* properties = jsonrpc::object_at(schema, "properties");
  if (properties == nullptr) return;
  for (const auto& [name, property] : *properties) {
    const Value* value = arguments != nullptr ? arguments->if_contains(name) : nullptr;
    if (const std::string_view suffix = jsonrpc::text_at(property.if_object(), "x-mcp-header"); is_token(suffix)) {
      mirrors.push_back({strf("Mcp-Param-{}", suffix), value != nullptr && is_mirrored(*value) ? *value : Value()});
    }
    find_mirrors(property.if_object(), value != nullptr ? value->if_object() : nullptr, mirrors);
  }
}

}  // namespace

std::optional<std::string_view> sole_header(const http::Headers& headers, std::string_view name) {
  std::optional<std::string_view> found;
  for (const http::Header& header : headers) {
    if (equals_ignoring_case(header.name, name)) found = found ? std::string_view() : trim(header.value);
  }
  return found;
}

std::vector<Mirror> standard_mirrors(std::string_view name, const Method* method, const Object& parameters) {
  std::vector<Mirror> mirrors{{"Mcp-Method", Value(name)}};
  if (method != nullptr && !method->named_by.empty()) {
    const Value* value = parameters.if_contains(method->named_by);
    mirrors.push_back({"Mcp-Name", value != nullptr && value->is_string() ? *value : Value()});
  }
  return mirrors;
}

std::vector<Mirror> parameter_mirrors(const Value& schema, const Value& arguments) {
  std::vector<Mirror> mirrors;
  find_mirrors(schema.if_object(), arguments.if_object(), mirrors);
  return mirrors;
}

std::optional<std::string> disagreement(const http::Headers& headers, const std::vector<Mirror>& mirrors,
                                        bool required) {
  for (const Mirror& mirror : mirrors) {
    const auto header = sole_header(headers, mirror.header);
    if (header && !agrees(*header, mirror.value))
      return strf("The header {} does not agree with the body.", mirror.header);
    if (!header && required && !mirror.value.is_null()) return strf("The header {} is missing.", mirror.header);
  }
  return std::nullopt;
}

void add_headers(http::Headers& headers, const std::vector<Mirror>& mirrors) {
  for (const Mirror& mirror : mirrors) {
    if (!mirror.value.is_null()) headers.push_back({mirror.header, header_text_of(mirror.value)});
  }
}

}  // namespace sandboxctl::mcp
