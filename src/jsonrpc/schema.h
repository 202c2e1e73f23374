#pragma once

#include <memory>
#include <optional>
#include <set>
#include <string>

#include "jsonrpc/json.h"

namespace sandboxctl::jsonrpc {

struct CompiledSchema;

/// A JSON Schema, of 2020-12 or of a draft back to 4. It fetches nothing, and the work for one value is bounded.
class Schema {
 public:
  /// For a schema that someone else wrote. As the standard has it, `format` and unknown keywords assert nothing. A part
  /// that cannot be enforced refuses every value that reaches it.
  static Schema lenient(Value schema);

  /// For one that a person relies on. `format` is enforced, and an unknown keyword or a part that cannot be enforced is
  /// an error.
  static Result<Schema> strict(Value schema);

  struct Violation {
    std::string where;  ///< A JSON Pointer into the value.
    std::string words;  ///< "must be at most 500". They quote the schema, and not the value.
    bool unenforceable = false;
  };

  /// The first thing that is wrong with `value`. A key that differs only in case from one in `properties` is wrong too.
  std::optional<Violation> check(const Value& value) const;

  /// The names in the `properties` of the root, and of the schemas that it combines or refers to.
  const std::set<std::string, std::less<>>& property_names() const;

  const Value& document() const;

 private:
  explicit Schema(std::shared_ptr<const CompiledSchema> compiled) : compiled_(std::move(compiled)) {}
  std::shared_ptr<const CompiledSchema> compiled_;
};

}  // namespace sandboxctl::jsonrpc
