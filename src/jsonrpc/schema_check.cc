// Holding a value to a schema (JSON Schema Validation 2020-12, section 6, and Core, section 10).

#include <algorithm>
#include <cfloat>
#include <cmath>

#include "jsonrpc/compiled_schema.h"

namespace sandboxctl::jsonrpc {
namespace {

/// A step is about one keyword, or 64 bytes of text.
constexpr size_t kMaxSchemaSteps = 10'000'000;
constexpr size_t kMaxSchemaDepth = 256;

bool has_type(const Value& value, std::string_view type) {
  if (value.is_number()) {
    return type == "number" || (type == "integer" && number_of(value) == std::floor(number_of(value)));
  }
  return type == (value.is_null()     ? "null"
                  : value.is_bool()   ? "boolean"
                  : value.is_string() ? "string"
                  : value.is_array()  ? "array"
                                      : "object");
}

bool is_multiple(const Value& number, const Value& factor) {
  const long double divisor = number_of(factor);
  if (divisor == std::floor(divisor)) return std::fmod(number_of(number), divisor) == 0;
  // Neither 0.07 nor 0.01 is exact in binary, so this allows for the rounding of each.
  const long double quotient = number_of(number) / divisor;
  return std::abs(quotient - std::round(quotient)) <= std::abs(quotient) * DBL_EPSILON;
}

class SchemaCheck {
 public:
  explicit SchemaCheck(const CompiledSchema& compiled) : compiled_(compiled) {}

  std::optional<Schema::Violation> run(const Value& value) {
    const bool passes = holds(compiled_.document, value);
    // Under `not`, a part that could not be judged would otherwise count as a pass.
    if (stuck_) return stuck_;
    return passes ? std::nullopt : std::optional(std::move(last_));
  }

 private:
  bool refuse(std::string words) {
    last_ = {"", std::move(words)};
    return false;
  }
  bool refuse(std::string_view words, const Value& quoted) {
    if (trials_ > 0) return false;
    std::string text = write(quoted);
    spend(text.size() / 64);
    if (text.size() > 200) text = "what the schema lists";
    return refuse(strf("{} {}", words, text));
  }

  bool give_up(std::string words) {
    if (!stuck_) stuck_ = {"", std::move(words), true};
    return false;
  }

  bool spend(size_t steps) {
    steps_ += steps;
    return !stuck_ && (steps_ <= kMaxSchemaSteps || give_up("it takes too much work to check"));
  }

  bool holds(const Value& schema, const Value& value) {
    if (!spend(1)) return false;
    if (schema.is_bool()) return schema.get_bool() || refuse("is not allowed");
    if (const auto fault = compiled_.faults.find(&schema); fault != compiled_.faults.end())
      return give_up(fault->second);
    if (depth_ == kMaxSchemaDepth) return give_up("its references go round in a circle, or too deep");
    ++depth_;
    const Object& keywords = schema.get_object();
    const bool passes =
        std::ranges::all_of(keywords,
                            [&](const auto& member) {
                              return spend(1) && keyword_holds(keywords, member.key(), member.value(), value);
                            }) &&
        (!value.is_object() || members_hold(keywords, value.get_object())) &&
        (!value.is_array() || items_hold(keywords, value.get_array()));
    --depth_;
    return passes;
  }

  /// For a subschema whose failure is not yet a violation.
  bool would_hold(const Value& schema, const Value& value) {
    ++trials_;
    const bool passes = holds(schema, value);
    --trials_;
    return passes;
  }

  bool holds_at(std::string_view step, const Value& schema, const Value& value) {
    return holds(schema, value) || within(step);
  }
  bool within(std::string_view step) {
    if (trials_ == 0) last_.where.insert(0, strf("/{}", step.size() > 64 ? "..." : step));
    return false;
  }

  std::string spelling(const Value& value) {
    std::string text = canonical(value);
    spend(1 + text.size() / 8);
    return text;
  }

  bool matches(const Pattern& pattern, std::string_view text) {
    return spend(1 + text.size() / 64 * (1 + pattern.size() / 8)) && pattern.matches(text);
  }

  bool keyword_holds(const Object& keywords, std::string_view keyword, const Value& rule, const Value& value) {
    const auto passes = [&](const Value& schema) { return would_hold(schema, value); };
    if (keyword == "type") {
      const auto is_it = [&](const Value& type) { return spend(1) && has_type(value, type.get_string()); };
      return (rule.is_array() ? std::ranges::any_of(rule.get_array(), is_it) : is_it(rule)) ||
             refuse("must be of type", rule);
    }
    if (keyword == "enum" || keyword == "const") {
      return compiled_.choices.at(&rule).contains(spelling(value)) ||
             refuse(keyword == "enum" ? "must be one of" : "must be", rule);
    }
    if (keyword == "$ref") return holds(*compiled_.targets.at(&rule), value);
    if (keyword == "allOf")
      return std::ranges::all_of(rule.get_array(), [&](const Value& schema) { return holds(schema, value); });
    if (keyword == "anyOf")
      return std::ranges::any_of(rule.get_array(), passes) || refuse("must match one of the alternatives");
    if (keyword == "oneOf")
      return std::ranges::count_if(rule.get_array(), passes) == 1 ||
             refuse("must match exactly one of the alternatives");
    if (keyword == "not") return !passes(rule) || refuse("must not match", rule);
    if (keyword == "if") {
      const Value* branch = keywords.if_contains(passes(rule) ? "then" : "else");
      return branch == nullptr || holds(*branch, value);
    }
    if (value.is_number()) return number_holds(keyword, rule, value);
    if (value.is_string()) return text_holds(keyword, rule, value.get_string());
    if (value.is_array()) return array_holds(keywords, keyword, rule, value.get_array());
    return !value.is_object() || object_holds(keyword, rule, value);
  }

  bool number_holds(std::string_view keyword, const Value& rule, const Value& value) {
    const long double number = number_of(value);
    if (keyword == "minimum") return number >= number_of(rule) || refuse("must be at least", rule);
    if (keyword == "maximum") return number <= number_of(rule) || refuse("must be at most", rule);
    if (keyword == "exclusiveMinimum") return number > number_of(rule) || refuse("must be more than", rule);
    if (keyword == "exclusiveMaximum") return number < number_of(rule) || refuse("must be less than", rule);
    return keyword != "multipleOf" || is_multiple(value, rule) || refuse("must be a multiple of", rule);
  }

  bool size_holds(std::string_view keyword, const Value& rule, size_t size) {
    if (keyword.starts_with("min")) return size >= number_of(rule) || refuse("must have a length of at least", rule);
    return size <= number_of(rule) || refuse("must have a length of at most", rule);
  }

  bool text_holds(std::string_view keyword, const Value& rule, std::string_view text) {
    if (keyword == "minLength" || keyword == "maxLength") {
      const auto starts_character = [](char c) { return (static_cast<unsigned char>(c) & 0xc0) != 0x80; };
      return spend(text.size() / 64) &&
             size_holds(keyword, rule, static_cast<size_t>(std::ranges::count_if(text, starts_character)));
    }
    if ((keyword != "pattern" && keyword != "format") || !rule.is_string()) return true;
    const auto& known = keyword == "pattern" ? compiled_.patterns : compiled_.formats;
    const auto pattern = known.find(std::string_view(rule.get_string()));
    return pattern == known.end() || matches(pattern->second, text) || refuse(strf("must match the {}", keyword), rule);
  }

  bool array_holds(const Object& keywords, std::string_view keyword, const Value& rule, const Array& array) {
    if (keyword == "minItems" || keyword == "maxItems") return size_holds(keyword, rule, array.size());
    if (keyword == "uniqueItems" && rule.get_bool()) {
      std::unordered_set<std::string> seen;
      const auto is_new = [&](const Value& item) { return !stuck_ && seen.insert(spelling(item)).second; };
      return std::ranges::all_of(array, is_new) || refuse("must not repeat an item");
    }
    if (keyword != "contains") return true;
    const auto count = std::ranges::count_if(array, [&](const Value& item) { return would_hold(rule, item); });
    const Value* least = keywords.if_contains("minContains");
    const Value* most = keywords.if_contains("maxContains");
    return (count >= (least != nullptr ? number_of(*least) : 1) && (most == nullptr || count <= number_of(*most))) ||
           refuse("has too few or too many items that match", rule);
  }

  bool items_hold(const Object& keywords, const Array& array) {
    const Array* old_prefix = array_at(&keywords, "items");
    const Array* prefix = old_prefix != nullptr ? old_prefix : array_at(&keywords, "prefixItems");
    const Value* rest = keywords.if_contains(old_prefix != nullptr ? "additionalItems" : "items");
    for (size_t i = 0; i < array.size(); ++i) {
      const Value* schema = prefix != nullptr && i < prefix->size() ? &(*prefix)[i] : rest;
      if (schema == nullptr) break;
      if (!holds(*schema, array[i])) return within(std::to_string(i));
    }
    return true;
  }

  bool has_all(const Object& object, const Value& names) {
    return std::ranges::all_of(names.get_array(), [&](const Value& name) {
      return spend(1) && (object.contains(name.get_string()) || refuse("must have", name));
    });
  }

  bool object_holds(std::string_view keyword, const Value& rule, const Value& value) {
    const Object& object = value.get_object();
    if (keyword == "minProperties" || keyword == "maxProperties") return size_holds(keyword, rule, object.size());
    if (keyword == "required") return has_all(object, rule);
    if (keyword == "propertyNames") {
      return std::ranges::all_of(object, [&](const auto& member) {
        return spend(member.key().size() / 64) && holds_at(member.key(), rule, Value(member.key()));
      });
    }
    if (keyword != "dependencies" && keyword != "dependentRequired" && keyword != "dependentSchemas") return true;
    return std::ranges::all_of(rule.get_object(), [&](const auto& member) {
      if (!spend(1) || !object.contains(member.key())) return !stuck_;
      const bool names = member.value().is_array() && !compiled_.faults.contains(&member.value());
      return names ? has_all(object, member.value()) : holds(member.value(), value);
    });
  }

  bool members_hold(const Object& keywords, const Object& object) {
    const Object* named = object_at(&keywords, "properties");
    const Object* patterned = object_at(&keywords, "patternProperties");
    const Value* others = keywords.if_contains("additionalProperties");
    if (named == nullptr && patterned == nullptr && others == nullptr) return true;
    const Object none;
    std::unordered_set<std::string> folded_names;
    for (const auto& [key, value] : object) {
      if (!spend(1 + key.size() / 64)) return false;
      const Value* own = named != nullptr ? named->if_contains(key) : nullptr;
      bool covered = own != nullptr;
      if (covered && !holds_at(key, *own, value)) return false;
      for (const auto& [source, schema] : patterned != nullptr ? *patterned : none) {
        if (!matches(compiled_.patterns.find(std::string_view(source))->second, key)) continue;
        covered = true;
        if (!holds_at(key, schema, value)) return false;
      }
      if (!covered && others != nullptr && !holds_at(key, *others, value)) return false;
      if (own != nullptr || named == nullptr) continue;
      if (folded_names.empty() && spend(named->size())) {
        for (const auto& member : *named) folded_names.insert(fold_case(member.key()));
      }
      if (folded_names.contains(fold_case(key))) return refuse("differs only in case from a property") || within(key);
    }
    return true;
  }

  const CompiledSchema& compiled_;
  size_t steps_ = 0;
  size_t depth_ = 0;
  size_t trials_ = 0;
  Schema::Violation last_;
  std::optional<Schema::Violation> stuck_;
};

}  // namespace

std::optional<Schema::Violation> Schema::check(const Value& value) const { return SchemaCheck(*compiled_).run(value); }

}  // namespace sandboxctl::jsonrpc
