#include "rules/json_reader.h"

#include <algorithm>
#include <boost/json/basic_parser_impl.hpp>

#include "rules/lexer.h"

namespace sandboxctl::rules {
namespace {

/// Boost.JSON's own tree keeps only the last of a repeated key, so values are built from its events.
class ValueBuilder {
 public:
  using Code = boost::json::error_code;
  using Text = boost::json::string_view;
  static constexpr size_t max_object_size = SIZE_MAX;
  static constexpr size_t max_array_size = SIZE_MAX;
  static constexpr size_t max_key_size = SIZE_MAX;
  static constexpr size_t max_string_size = SIZE_MAX;

  explicit ValueBuilder(const JsonDialect* dialect) : dialect_(*dialect) {
    members_.reserve(kUsualMembers);
    open_.reserve(kUsualMembers);
  }

  static bool on_document_begin(Code&) { return true; }
  static bool on_document_end(Code&) { return true; }
  static bool on_comment_part(Text, Code&) { return true; }
  static bool on_comment(Text, Code&) { return true; }

  bool on_object_begin(Code&) { return open(); }
  bool on_array_begin(Code&) { return open(); }
  bool on_key_part(Text part, size_t, Code&) { return gather(part); }
  bool on_string_part(Text part, size_t, Code&) { return gather(part); }
  bool on_number_part(Text part, Code&) { return gather(part); }
  bool on_key(Text last, size_t, Code&) {
    key_ = whole(last);
    return true;
  }
  bool on_string(Text last, size_t, Code&) { return add(Value::string(whole(last))); }
  bool on_bool(bool value, Code&) { return add(Value::boolean(value)); }
  bool on_int64(int64_t value, Text last, Code&) {
    whole(last);
    return add(Value::integer(value));
  }
  bool on_uint64(uint64_t, Text last, Code& code) { return add(dialect_.other(whole(last)), code); }
  bool on_double(double, Text last, Code& code) { return add(dialect_.other(whole(last)), code); }
  bool on_null(Code& code) { return add(dialect_.other("null"), code); }

  bool on_array_end(size_t, Code&) {
    std::vector<Value> elements;
    elements.reserve(innermost().size());
    for (auto& [key, value] : innermost()) {
      if (value) elements.push_back(*std::move(value));
    }
    close();
    return add(Value::set(std::move(elements)));
  }

  bool on_object_end(size_t, Code& code) {
    auto made = object(innermost());
    close();
    return add(std::move(made), code);
  }

  std::optional<Value>& document() { return members_.front().value; }
  const std::optional<Error>& refusal() const { return refusal_; }

 private:
  static constexpr size_t kUsualMembers = 12;
  struct Member {
    std::string key;  ///< Empty in an array.
    std::optional<Value> value;
  };
  struct Container {
    std::string key;  ///< Its own.
    size_t first;     ///< In `members_`.
  };

  bool open() {
    open_.push_back({std::exchange(key_, {}), members_.size()});
    return true;
  }
  std::span<Member> innermost() { return std::span(members_).subspan(open_.back().first); }
  void close() {
    members_.resize(open_.back().first);
    key_ = std::move(open_.back().key);
    open_.pop_back();
  }
  bool gather(Text part) {
    text_.append(part.data(), part.size());
    return true;
  }
  std::string whole(Text last) {
    if (text_.empty()) return last;
    gather(last);
    return std::exchange(text_, {});
  }
  bool add(std::optional<Value> value) {
    members_.push_back({std::exchange(key_, {}), std::move(value)});
    return true;
  }
  bool add(Result<std::optional<Value>> made, Code& code) {
    if (made) return add(*std::move(made));
    refusal_ = std::move(made).error();
    code = boost::json::error::syntax;
    return false;
  }

  Result<> refuse_repeats(std::span<Member> members) const {
    std::ranges::sort(members, {}, &Member::key);
    const auto twice = std::ranges::adjacent_find(members, {}, &Member::key);
    if (twice == members.end()) return {};
    return fail(dialect_.quotable ? strf("the key {} is repeated", quote(twice->key)) : "a key is repeated",
                "keep one");
  }

  Result<std::optional<Value>> object(std::span<Member> members) const {
    std::vector<Member> folded;
    for (const Member& member : dialect_.fold ? members : std::span<Member>()) {
      folded.push_back({dialect_.fold(member.key)});
    }
    TRY(refuse_repeats(dialect_.fold ? folded : members));
    std::vector<Attribute> attributes;
    attributes.reserve(members.size());
    for (auto& [key, value] : members) {
      if (value) attributes.push_back({std::move(key), *std::move(value)});
    }
    return Value::record(std::move(attributes));
  }

  const JsonDialect& dialect_;
  std::vector<Member> members_;  ///< Of all the open containers, the outermost's first.
  std::vector<Container> open_;
  std::string key_;  ///< Of the value that comes next.
  std::string text_;
  std::optional<Error> refusal_;
};

}  // namespace

Result<Value> read_json(std::string_view text, const JsonDialect& dialect) {
  boost::json::parse_options options;
  options.max_depth = kMaxDepth;
  boost::json::basic_parser<ValueBuilder> parser(options, &dialect);
  boost::json::error_code code;
  const size_t taken = parser.write_some(false, text.data(), text.size(), code);
  if (!code && taken == text.size()) return std::move(parser.handler().document()).value_or(Value());
  const auto line = 1 + std::ranges::count(text.substr(0, taken), '\n');
  if (const auto& refusal = parser.handler().refusal()) return fail_within(strf("line {}", line), *refusal);
  if (code == boost::json::error::too_deep) {
    return fail(strf("line {}: the JSON is more than {} levels deep", line, kMaxDepth), "flatten it");
  }
  return fail(strf("line {}: this is not JSON ({})", line, code ? code.message() : "more follows the document"));
}

}  // namespace sandboxctl::rules
