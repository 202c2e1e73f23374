#pragma once

/// JSON whose shape is not to be relied on. A missing member, or one of another type, reads as empty.
/// A folder that includes this links Boost::json.

#include <boost/json/parse.hpp>
#include <boost/json/value.hpp>
#include <span>

#include "base/result.h"

namespace sandboxctl::loose_json {

using Json = boost::json::value;

inline Result<Json> parse_json(std::string_view text) {
  boost::json::parse_options options;
  options.max_depth = 256;  // The first lock files of npm nest two levels for each node_modules.
  options.allow_invalid_utf8 = true;
  boost::json::error_code error;
  Json value = boost::json::parse(text, error, {}, options);
  if (error) return fail(strf("it is not valid JSON ({})", error.message()));
  return value;
}

inline Result<Json> parse_json_object(std::string_view text) {
  Json value = TRY(parse_json(text));
  if (!value.is_object()) return fail("it is not a JSON object");
  return value;
}

inline const Json& member(const Json& value, std::string_view name) {
  static const Json absent;
  const Json* found = value.is_object() ? value.get_object().if_contains(name) : nullptr;
  return found != nullptr ? *found : absent;
}

inline std::string_view text_of(const Json& value) {
  return value.is_string() ? std::string_view(value.get_string()) : std::string_view();
}

inline std::span<const Json> elements(const Json& value) {
  return value.is_array() ? std::span(value.get_array().data(), value.get_array().size()) : std::span<const Json>();
}

inline const boost::json::object& members(const Json& value) {
  static const boost::json::object none;
  return value.is_object() ? value.get_object() : none;
}

}  // namespace sandboxctl::loose_json
