#pragma once

#include <memory>
#include <string_view>
#include <vector>

#include "base/result.h"

namespace re2 {
class RE2;
}

namespace sandboxctl::jsonrpc {

/// A regular expression of JSON Schema (ECMA-262), matched by RE2 in time that is linear in the text. It has no
/// back-references, and lookahead only straight after a leading `^`.
class Pattern {
 public:
  static Result<Pattern> compile(std::string_view source);

  /// Whether it matches anywhere in `text`.
  bool matches(std::string_view text) const;

  /// The most work that one byte of text can take: the number of instructions.
  size_t size() const { return size_; }

 private:
  struct Part {
    std::shared_ptr<const re2::RE2> expression;
    bool must_match;
  };

  Result<> add(std::string_view source, bool must_match);

  std::vector<Part> parts_;
  size_t size_ = 0;
};

}  // namespace sandboxctl::jsonrpc
