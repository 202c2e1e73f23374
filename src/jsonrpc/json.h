#pragma once

/// JSON that every reader will read the same way.

#include <boost/json/value.hpp>
#include <string>
#include <string_view>

#include "base/result.h"
#include "jsonrpc/limits.h"

namespace sandboxctl::jsonrpc {

using Array = boost::json::array;
using Object = boost::json::object;
using Value = boost::json::value;

enum class Reading {
  /// For what will be judged. Keys that differ only in case count as repeated, since some servers read them as one. A
  /// number is a 64-bit integer or the nearest double; one that is out of range for those is refused.
  kJudged,
  /// For what is passed on. A number that a double would alter is kept as written: is_verbatim() holds for it.
  kRelayed,
};

/// One document of UTF-8, within limits.h, with no repeated key. The error quotes nothing. Its errnum is E2BIG past a
/// limit, EILSEQ for what is not JSON, and otherwise EINVAL.
Result<Value> parse(std::string_view text, Reading reading);

/// On one line. A double is written in the fewest digits that read back as the same double.
std::string write(const Value& value);
std::string write(const Object& object);

/// The same with each object's keys sorted and 1.0 as 1, so that equal values have equal text.
std::string canonical(const Value& value);

/// Canonical, with one member or item on each line.
std::string indented(const Value& value);

/// Whether this is a number that is kept as written. To Boost.JSON it is a string, and not UTF-8.
bool is_verbatim(const Value& value);

/// The same for any two keys that some decoder takes for the same.
std::string fold_case(std::string_view key);

/// A member of the given kind. Null, or empty, if it or the object is absent or of another kind.
const Object* object_at(const Object* object, std::string_view key);
Object* object_at(Object* object, std::string_view key);
const Array* array_at(const Object* object, std::string_view key);
std::string_view text_at(const Object* object, std::string_view key);
bool is_true_at(const Object* object, std::string_view key);

}  // namespace sandboxctl::jsonrpc
