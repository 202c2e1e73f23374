#pragma once

/// What schema.cc finds out about a schema, for schema_check.cc.

#include <map>
#include <unordered_map>
#include <unordered_set>

#include "jsonrpc/pattern.h"
#include "jsonrpc/schema.h"

namespace sandboxctl::jsonrpc {

/// The keys are parts of `document`. In a subschema that has no fault, each keyword's value has the right shape.
struct CompiledSchema {
  Value document;
  std::unordered_map<const Value*, std::string> faults;
  std::unordered_map<const Value*, const Value*> targets;                     ///< Of each `$ref`.
  std::unordered_map<const Value*, std::unordered_set<std::string>> choices;  ///< Of each `enum` and `const`.
  std::map<std::string, Pattern, std::less<>> patterns;                       ///< By their source.
  std::map<std::string, Pattern, std::less<>> formats;                        ///< Those that are enforced.
  std::set<std::string, std::less<>> property_names;
};

/// Exact for every integer and double, since a long double has at least 64 bits of mantissa.
inline long double number_of(const Value& number) {
  if (number.is_int64()) return static_cast<long double>(number.get_int64());
  return number.is_uint64() ? static_cast<long double>(number.get_uint64()) : number.get_double();
}

}  // namespace sandboxctl::jsonrpc
