#include "jsonrpc/json.h"

#include <algorithm>
#include <array>
#include <boost/json/basic_parser_impl.hpp>
#include <cmath>
#include <vector>

#include "base/text.h"

namespace sandboxctl::jsonrpc {
namespace {

/// No UTF-8 holds this byte, so no string that was read can start with it.
constexpr char kVerbatimMark = '\xff';
constexpr size_t kMaxNumberBytes = 1024;

/// Boost.JSON's own tree keeps the last of a repeated key, and before 1.83 it rounds doubles wrongly. So the tree is
/// built here, from its events.
class TreeBuilder {
 public:
  using Code = boost::json::error_code;
  using Text = boost::json::string_view;
  static constexpr size_t max_object_size = SIZE_MAX;
  static constexpr size_t max_array_size = SIZE_MAX;
  static constexpr size_t max_key_size = SIZE_MAX;
  static constexpr size_t max_string_size = SIZE_MAX;

  explicit TreeBuilder(Reading reading) : reading_(reading) {}

  static bool on_document_begin(Code&) { return true; }
  static bool on_document_end(Code&) { return true; }
  static bool on_comment_part(Text, Code&) { return true; }
  static bool on_comment(Text, Code&) { return true; }

  bool on_object_begin(Code& code) { return open(Object(), code); }
  bool on_array_begin(Code& code) { return open(Array(), code); }
  bool on_key_part(Text part, size_t, Code&) { return gather(part); }
  bool on_string_part(Text part, size_t, Code&) { return gather(part); }
  bool on_number_part(Text part, Code&) { return gather(part); }
  bool on_key(Text last, size_t, Code&) {
    key_ = whole(last);
    parts_.clear();
    return true;
  }
  bool on_string(Text last, size_t, Code& code) { return add(boost::json::string(whole(last)), code); }
  bool on_bool(bool value, Code& code) { return add(value, code); }
  bool on_null(Code& code) { return add(nullptr, code); }
  bool on_int64(int64_t, Text last, Code& code) { return add_number(whole(last), code); }
  bool on_uint64(uint64_t, Text last, Code& code) { return add_number(whole(last), code); }
  bool on_double(double, Text last, Code& code) { return add_number(whole(last), code); }

  bool on_array_end(size_t, Code&) {
    open_.pop_back();
    return true;
  }

  bool on_object_end(size_t, Code& code) {
    const Object& object = open_.back()->get_object();
    open_.pop_back();
    if (reading_ == Reading::kRelayed || object.size() < 2) return true;
    folded_.clear();
    for (const auto& member : object) folded_.push_back(fold_case(member.key()));
    std::ranges::sort(folded_);
    return std::ranges::adjacent_find(folded_) == folded_.end() ||
           refuse(EINVAL, "two keys of one object differ only in case", code);
  }

  Value& document() { return document_; }
  const std::optional<Error>& refusal() const { return refusal_; }

 private:
  bool gather(std::string_view part) {
    parts_ += part;
    return true;
  }

  std::string_view whole(std::string_view last) { return parts_.empty() ? last : std::string_view(parts_ += last); }

  bool refuse(int errnum, std::string words, Code& code) {
    refusal_ = Error{.message = std::move(words), .errnum = errnum};
    code = boost::json::error::syntax;
    return false;
  }

  bool add_number(std::string_view text, Code& code) {
    if (text.size() > kMaxNumberBytes) return refuse(E2BIG, "a number has too many digits", code);
    if (const auto integer = parse_integer<int64_t>(text)) return add(*integer, code);
    if (const auto integer = parse_integer<uint64_t>(text)) return add(*integer, code);
    double number = 0;
    const bool fits = text.find_first_of(".eE") != std::string_view::npos &&
                      std::from_chars(text.begin(), text.end(), number).ec == std::errc();
    if (reading_ == Reading::kJudged) {
      return fits ? add(number, code) : refuse(EINVAL, "a number is beyond the range of 64 bits", code);
    }
    // Fifteen digits always survive a normal double.
    const bool survives =
        fits && ((text.size() <= 16 && std::fpclassify(number) != FP_SUBNORMAL) || write(Value(number)) == text);
    return survives ? add(number, code) : add(boost::json::string(kVerbatimMark + std::string(text)), code);
  }

  bool add(Value value, Code& code) {
    parts_.clear();
    if (++count_ > kMaxValues) return refuse(E2BIG, strf("it holds more than {} values", kMaxValues), code);
    if (open_.empty()) {
      last_ = &(document_ = std::move(value));
    } else if (Array* array = open_.back()->if_array()) {
      last_ = &array->emplace_back(std::move(value));
    } else {
      const auto [member, is_new] = open_.back()->get_object().emplace(key_, std::move(value));
      if (!is_new) return refuse(EINVAL, "a key is repeated", code);
      last_ = &member->value();
    }
    return true;
  }

  bool open(Value container, Code& code) {
    if (open_.size() == kMaxNesting) return refuse(E2BIG, strf("it is nested more than {} deep", kMaxNesting), code);
    if (!add(std::move(container), code)) return false;
    open_.push_back(last_);
    return true;
  }

  Reading reading_;
  Value document_;
  std::vector<Value*> open_;  // Only the innermost grows, so none of them moves.
  Value* last_ = nullptr;
  std::string key_;
  std::string parts_;
  std::vector<std::string> folded_;
  size_t count_ = 0;
  std::optional<Error> refusal_;
};

const Value* member_at(const Object* object, std::string_view key) {
  return object != nullptr ? object->if_contains(key) : nullptr;
}

}  // namespace

Result<Value> parse(std::string_view text, Reading reading) {
  if (text.size() > kMaxMessageBytes) {
    return Failure({.message = strf("it is longer than {} MiB", kMaxMessageBytes >> 20), .errnum = E2BIG});
  }
  boost::json::parse_options options;
  options.max_depth = kMaxNesting + 1;
  boost::json::basic_parser<TreeBuilder> parser(options, reading);
  boost::json::error_code code;
  const size_t taken = parser.write_some(false, text.data(), text.size(), code);
  if (const auto& refusal = parser.handler().refusal()) return Failure(*refusal);
  if (code || taken != text.size()) return Failure({.message = "it is not JSON", .errnum = EILSEQ});
  return std::move(parser.handler().document());
}

bool is_verbatim(const Value& value) { return value.is_string() && value.get_string().starts_with(kVerbatimMark); }

// These are the letters beyond ASCII that Unicode's simple case mappings take into it.
std::string fold_case(std::string_view key) {
  constexpr std::array<std::pair<std::string_view, char>, 4> kTwins{
      {{"\u017f", 's'}, {"\u212a", 'k'}, {"\u0130", 'i'}, {"\u0131", 'i'}}};
  std::string folded;
  while (!key.empty()) {
    const auto* twin = kTwins.end();
    if (static_cast<unsigned char>(key[0]) >= 0x80) {
      twin = std::ranges::find_if(kTwins, [&](const auto& pair) { return key.starts_with(pair.first); });
    }
    folded += twin != kTwins.end()             ? twin->second
              : key[0] >= 'A' && key[0] <= 'Z' ? static_cast<char>(key[0] + 32)
                                               : key[0];
    key.remove_prefix(twin != kTwins.end() ? twin->first.size() : 1);
  }
  return folded;
}

const Object* object_at(const Object* object, std::string_view key) {
  const Value* member = member_at(object, key);
  return member != nullptr ? member->if_object() : nullptr;
}

Object* object_at(Object* object, std::string_view key) {
  Value* member = object != nullptr ? object->if_contains(key) : nullptr;
  return member != nullptr ? member->if_object() : nullptr;
}

const Array* array_at(const Object* object, std::string_view key) {
  const Value* member = member_at(object, key);
  return member != nullptr ? member->if_array() : nullptr;
}

std::string_view text_at(const Object* object, std::string_view key) {
  const Value* member = member_at(object, key);
  if (member == nullptr || !member->is_string() || is_verbatim(*member)) return {};
  return member->get_string();
}

bool is_true_at(const Object* object, std::string_view key) {
  const Value* member = member_at(object, key);
  return member != nullptr && member->is_bool() && member->get_bool();
}

}  // namespace sandboxctl::jsonrpc
