// Reading a schema: what each keyword must look like, and what cannot be enforced.

#include "jsonrpc/schema.h"

#include <algorithm>
#include <cmath>

#include "base/escapes.h"
#include "base/text.h"
#include "jsonrpc/compiled_schema.h"

namespace sandboxctl::jsonrpc {
namespace {

constexpr size_t kMaxPatterns = 128;

bool is_one_of(std::string_view word, std::initializer_list<std::string_view> words) {
  return std::ranges::count(words, word) > 0;
}

bool is_text(const Value& value) { return value.is_string() && !is_verbatim(value); }
bool is_texts(const Value& value) { return value.is_array() && std::ranges::all_of(value.get_array(), is_text); }

bool is_type_name(const Value& value) {
  return is_text(value) &&
         is_one_of(value.get_string(), {"null", "boolean", "object", "array", "number", "integer", "string"});
}

/// Each holds a text to the format's shape, and checks no calendar or registry.
std::string pattern_of_format(std::string_view format) {
  std::string date = R"(\d{4}-(0[1-9]|1[0-2])-(0[1-9]|[12]\d|3[01]))";
  std::string time = R"(([01]\d|2[0-3]):[0-5]\d:([0-5]\d|60)(\.\d+)?([Zz]|[+-]([01]\d|2[0-3]):[0-5]\d))";
  const std::string label = "[A-Za-z0-9]([A-Za-z0-9-]*[A-Za-z0-9])?";
  std::string host = label + "(\\." + label + ")*";
  const std::string octet = R"((25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d))";
  if (format == "date") return date;
  if (format == "time") return time;
  if (format == "date-time") return date + "[Tt]" + time;
  if (format == "hostname") return host;
  if (format == "email") return "[A-Za-z0-9.!#$%&'*+/=?^_`{|}~-]+@" + host;
  if (format == "ipv4") return octet + "(\\." + octet + "){3}";
  if (format == "uuid") return "[0-9A-Fa-f]{8}(-[0-9A-Fa-f]{4}){3}-[0-9A-Fa-f]{12}";
  if (format == "uri") return R"([A-Za-z][A-Za-z0-9+.-]*:([A-Za-z0-9._~:/?#\[\]@!$&'()*+,;=-]|%[0-9A-Fa-f]{2})*)";
  return "";
}

class SchemaReader {
 public:
  SchemaReader(Value document, bool strict) : strict_(strict) {
    out_->document = std::move(document);
    // A list and not recursion, since references can form a chain of any length.
    for (to_read_ = {&out_->document}; !to_read_.empty();) {
      const Value* schema = to_read_.back();
      to_read_.pop_back();
      if (seen_.insert(schema).second) read(*schema);
    }
    for (const auto& [reference, holder] : references_by_anchor_) {
      const auto anchor = anchors_.find(std::string(reference->get_string().subview(1)));
      if (anchor == anchors_.end()) note(*holder, "`$ref` names no anchor");
      if (anchor != anchors_.end()) out_->targets[reference] = anchor->second;
    }
    collect_names();
  }

  const std::string& first_fault() const { return first_fault_; }
  std::shared_ptr<const CompiledSchema> take() { return std::move(out_); }

 private:
  void note(const Value& schema, std::string fault) {
    if (first_fault_.empty()) first_fault_ = fault;
    out_->faults.emplace(&schema, std::move(fault));
  }

  void read(const Value& schema) {
    if (schema.is_bool()) return;
    if (!schema.is_object()) return note(schema, "a schema must be an object, true or false");
    for (const auto& member : schema.get_object()) {
      const Result<bool> fits = read_keyword(schema, member.key(), member.value());
      const std::string_view keyword = std::string_view(member.key()).substr(0, 64);
      if (!fits) note(schema, strf("`{}` cannot be enforced: {}", keyword, fits.error().message));
      if (fits && !*fits) note(schema, strf("`{}` has a value of the wrong kind", keyword));
    }
  }

  /// Whether the value is of the right kind.
  Result<bool> read_keyword(const Value& holder, std::string_view keyword, const Value& value) {
    if (is_one_of(keyword, {"minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"})) return value.is_number();
    if (keyword == "multipleOf") return value.is_number() && number_of(value) > 0;
    if (is_one_of(keyword, {"minLength", "maxLength", "minItems", "maxItems", "minProperties", "maxProperties",
                            "minContains", "maxContains"})) {
      return value.is_number() && number_of(value) >= 0 && number_of(value) == std::floor(number_of(value));
    }
    if (keyword == "uniqueItems") return value.is_bool();
    if (keyword == "required") return is_texts(value);
    if (keyword == "type")
      return value.is_array() ? std::ranges::all_of(value.get_array(), is_type_name) : is_type_name(value);
    if (keyword == "const") return out_->choices[&value].insert(canonical(value)).second;
    if (keyword == "enum") {
      if (!value.is_array()) return false;
      auto& choices = out_->choices[&value];
      for (const Value& choice : value.get_array()) choices.insert(canonical(choice));
      return true;
    }
    if (keyword == "pattern") return is_text(value) && TRY(add_pattern(value.get_string()));
    if (keyword == "format") return !strict_ || (is_text(value) && TRY(add_format(value.get_string())));
    if (keyword.starts_with('$') && keyword != "$defs" && keyword != "$comment") {
      return read_core_keyword(holder, keyword, value);
    }
    return read_applicator(keyword, value);
  }

  Result<bool> read_applicator(std::string_view keyword, const Value& value) {
    if (is_one_of(keyword, {"allOf", "anyOf", "oneOf", "prefixItems"}) || (keyword == "items" && value.is_array())) {
      if (!value.is_array()) return false;
      for (const Value& item : value.get_array()) to_read_.push_back(&item);
      return true;
    }
    if (is_one_of(keyword, {"not", "if", "then", "else", "items", "additionalItems", "contains", "additionalProperties",
                            "propertyNames"})) {
      to_read_.push_back(&value);
      return true;
    }
    if (is_one_of(keyword, {"properties", "patternProperties", "$defs", "definitions", "dependencies",
                            "dependentSchemas", "dependentRequired"})) {
      if (!value.is_object()) return false;
      for (const auto& member : value.get_object()) {
        if (keyword == "patternProperties") TRY(add_pattern(member.key()));
        if (!keyword.starts_with("depend") || !is_texts(member.value())) to_read_.push_back(&member.value());
      }
      return true;
    }
    if (is_one_of(keyword, {"unevaluatedProperties", "unevaluatedItems"}) && value != true) {
      return fail("it is not supported");
    }
    if (strict_ && !is_one_of(keyword, {"title", "description", "$comment", "default", "examples"})) {
      return fail("it is not a known keyword");
    }
    return true;
  }

  Result<bool> read_core_keyword(const Value& holder, std::string_view keyword, const Value& value) {
    if (!is_text(value)) return false;
    const std::string_view text = value.get_string();
    if (keyword == "$anchor") return anchors_.emplace(text, &holder).second;
    if (keyword == "$id" && text.starts_with('#')) return anchors_.emplace(text.substr(1), &holder).second;
    if (keyword == "$id" && &holder == &out_->document) return true;
    if (keyword == "$schema") {
      const auto is_named = [&](const char* draft) {
        return text.contains(strf("//json-schema.org/{}/schema", draft));
      };
      if (std::ranges::any_of(std::array{"draft/2020-12", "draft/2019-09", "draft-07", "draft-06", "draft-04"},
                              is_named))
        return true;
      return fail("the dialect is not known");
    }
    if (keyword != "$ref") return fail("it is not supported");
    if (!text.starts_with('#')) return fail("it leads out of the schema");
    if (text.size() > 1 && text[1] != '/') {
      references_by_anchor_.emplace_back(&value, &holder);
      return true;
    }
    boost::json::error_code code;
    const Value* target = out_->document.find_pointer(percent_decoded(text.substr(1)), code);
    if (target == nullptr) return fail("it leads nowhere");
    out_->targets[&value] = target;
    to_read_.push_back(target);
    return true;
  }

  Result<bool> add_pattern(std::string_view source) {
    if (out_->patterns.contains(source)) return true;
    if (++patterns_tried_ > kMaxPatterns) return fail("the schema has too many patterns");
    Pattern pattern = TRY(Pattern::compile(source));
    return out_->patterns.emplace(source, std::move(pattern)).second;
  }

  Result<bool> add_format(std::string_view format) {
    const std::string source = pattern_of_format(format);
    if (source.empty()) return fail("the formats are date, time, date-time, hostname, email, ipv4, uuid and uri");
    Pattern pattern = TRY(Pattern::compile("^" + source + "$"));
    out_->formats.emplace(format, std::move(pattern));
    return true;
  }

  void collect_names() {
    seen_.clear();
    for (to_read_ = {&out_->document}; !to_read_.empty();) {
      const Value* schema = to_read_.back();
      to_read_.pop_back();
      if (!schema->is_object() || !seen_.insert(schema).second) continue;
      for (const auto& [keyword, value] : schema->get_object()) {
        if (keyword == "properties" && value.is_object()) {
          for (const auto& member : value.get_object()) out_->property_names.emplace(member.key());
        } else if (is_one_of(keyword, {"allOf", "anyOf", "oneOf"}) && value.is_array()) {
          for (const Value& item : value.get_array()) to_read_.push_back(&item);
        } else if (is_one_of(keyword, {"then", "else"})) {
          to_read_.push_back(&value);
        } else if (const auto target = out_->targets.find(&value); target != out_->targets.end()) {
          to_read_.push_back(target->second);
        }
      }
    }
  }

  bool strict_;
  std::shared_ptr<CompiledSchema> out_ = std::make_shared<CompiledSchema>();
  std::vector<const Value*> to_read_;
  std::unordered_set<const Value*> seen_;
  std::map<std::string, const Value*> anchors_;
  std::vector<std::pair<const Value*, const Value*>> references_by_anchor_;
  size_t patterns_tried_ = 0;
  std::string first_fault_;
};

}  // namespace

Schema Schema::lenient(Value schema) { return Schema(SchemaReader(std::move(schema), false).take()); }

Result<Schema> Schema::strict(Value schema) {
  SchemaReader reader(std::move(schema), true);
  if (!reader.first_fault().empty()) return fail(reader.first_fault());
  return Schema(reader.take());
}

const std::set<std::string, std::less<>>& Schema::property_names() const { return compiled_->property_names; }
const Value& Schema::document() const { return compiled_->document; }

}  // namespace sandboxctl::jsonrpc
