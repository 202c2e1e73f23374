#include "rules/json.h"

#include <algorithm>
#include <cmath>

#include "base/text.h"
#include "jsonrpc/json.h"
#include "rules/functions.h"
#include "rules/json_reader.h"
#include "rules/lexer.h"

namespace sandboxctl::rules {
namespace {

Result<std::optional<Value>> refuse_other(std::string_view text) {
  if (text == "null") return fail("Cedar has no null", "leave the attribute out");
  return fail(strf("{} is not a whole number of 64 bits", text),
              R"(a decimal is {"__extn": {"fn": "decimal", "arg": "1.5"}})");
}

Result<std::optional<Value>> approximate_other(std::string_view text) {
  if (text == "null") return std::nullopt;
  double number = 0;
  if (std::from_chars(text.begin(), text.end(), number).ec == std::errc()) {
    // Up to here, doubles tell apart all whole numbers, and then all numbers of four places.
    constexpr double kExactWhole = 9e15;
    constexpr double kExactDecimal = 9e10;
    if (std::abs(number) < kExactWhole && number == std::trunc(number)) {
      return Value::integer(static_cast<int64_t>(number));
    }
    const double scaled = std::round(number * 10000);
    if (std::abs(number) < kExactDecimal && scaled / 10000 == number)
      return Value::decimal(static_cast<int64_t>(scaled));
  }
  return Value::string(std::string(text));
}

constexpr JsonDialect kCedarJson{.other = refuse_other, .fold = nullptr, .quotable = true};
constexpr JsonDialect kUntrustedJson{.other = approximate_other, .fold = jsonrpc::fold_case, .quotable = false};

const Value* member_of(const Value& object, std::string_view name, Kind kind) {
  const Value* member = object.find(name);
  return member && member->is(kind) ? member : nullptr;
}

Result<> only_keys(const Value& object, std::string_view what, std::initializer_list<std::string_view> keys) {
  const auto known = [&] { return std::vector<std::string>(keys.begin(), keys.end()); };
  if (!object.is(Kind::kRecord)) return fail(strf("{} must be an object", what), "its keys are " + join(known(), ", "));
  for (const auto& [name, value] : object.attributes()) {
    if (std::ranges::count(keys, name) == 0) {
      return fail(strf("{} has the unknown key {}", what, quote(name)), suggest(name, known()));
    }
  }
  return {};
}

Result<Value> uid_from(const Value* json, std::string_view what) {
  constexpr const char* kExample = R"(write {"type": "User", "id": "alice"})";
  if (!json) return fail(strf("{} is missing", what), kExample);
  if (const Value* escaped = json->find("__entity")) json = escaped;
  const Value* type = member_of(*json, "type", Kind::kString);
  const Value* id = member_of(*json, "id", Kind::kString);
  if (!type || !id) return fail(strf("{} is not an entity", what), kExample);
  const auto parts = split(type->text(), ':');
  bool valid = parts.size() % 2 == 1;
  for (size_t i = 0; i < parts.size(); ++i) valid = valid && (i % 2 == 0 ? is_plain_name(parts[i]) : parts[i].empty());
  if (!valid) return fail(strf("{} is not the name of a type", type->str()), "a type is written as Shop::User");
  return Value::entity(type->text(), id->text());
}

Result<Value> extension_from(const Value& json) {
  const Value* name = member_of(json, "fn", Kind::kString);
  const Value* text = member_of(json, "arg", Kind::kString);
  if (const Value* list = member_of(json, "args", Kind::kSet); list && list->elements().size() == 1) {
    text = list->elements().data();
  }
  const Function* function = name ? find_function(name->text()) : nullptr;
  if (!function || function->style != Function::kConstructor || !text || !text->is(Kind::kString)) {
    return fail("`__extn` needs `fn`, which is ip, decimal, datetime or duration, and the string `arg`");
  }
  auto value = function->call({*text, *text, Entities()});
  if (!value) return fail(strf("{}({}) is not valid", function->name, text->str()), std::string(function->failure));
  return *std::move(value);
}

Result<Value> unescape_json(const Value& json);

Result<Value> unescape_attributes(const Value* json, std::string_view what) {
  if (json && !json->is(Kind::kRecord)) return fail(strf("{} must be an object", what));
  if (!json) return Value::record({});
  const auto is_container = [](const Attribute& one) {
    return one.value.is(Kind::kRecord) || one.value.is(Kind::kSet);
  };
  if (std::ranges::none_of(json->attributes(), is_container)) return *json;
  std::vector<Attribute> attributes;
  attributes.reserve(json->attributes().size());
  for (const auto& [name, member] : json->attributes()) {
    Value value = TRY(unescape_json(member));
    attributes.push_back({name, std::move(value)});
  }
  return Value::record(std::move(attributes));
}

/// Turns each `{"__entity": …}` and `{"__extn": …}` into what it stands for.
Result<Value> unescape_json(const Value& json) {
  if (json.is(Kind::kSet)) {
    std::vector<Value> elements;
    for (const Value& element : json.elements()) elements.push_back(TRY(unescape_json(element)));
    return Value::set(std::move(elements));
  }
  if (!json.is(Kind::kRecord)) return json;
  if (json.attributes().size() == 1) {
    if (json.find("__entity")) return uid_from(&json, "`__entity`");
    if (const Value* call = json.find("__extn")) return extension_from(*call);
    if (json.find("__expr")) return fail("Cedar no longer has `__expr`", "use `__entity` or `__extn`");
  }
  return unescape_attributes(&json, "a record");
}

Result<> fill_entity(const Value& json, Entity& entity) {
  entity.attributes = TRY(unescape_attributes(json.find("attrs"), "`attrs`"));
  entity.tags = TRY(unescape_attributes(json.find("tags"), "`tags`"));
  const Value* parents = json.find("parents");
  if (!parents) return {};
  if (!parents->is(Kind::kSet)) return fail("`parents` must be an array");
  for (const Value& parent : parents->elements()) entity.parents.push_back(TRY(uid_from(&parent, "a parent")));
  return {};
}

Result<Value> request_entity(const Value& request, std::string_view name) {
  const std::string what = strf("`{}`", name);
  const Value* text = member_of(request, name, Kind::kString);
  if (!text) return uid_from(request.find(name), what);
  if (const auto tokens = tokenize(name, text->text())) {
    Cursor in(name, *tokens);
    if (auto entity = in.entity(); entity && in.at_end()) return entity;
  }
  return fail(what + " is not an entity", R"(write "User::\"alice\"" or {"type": "User", "id": "alice"})");
}

}  // namespace

Result<Entities> entities_from_json(std::string_view text) {
  const Value list = TRY(read_json(text, kCedarJson));
  if (!list.is(Kind::kSet)) return fail("the entities must be an array", R"(write [{"uid": …, "attrs": …}])");
  std::vector<Entity> entities;
  for (const Value& json : list.elements()) {
    TRY(only_keys(json, "an entity", {"uid", "attrs", "parents", "tags"}));
    Entity& entity = entities.emplace_back();
    entity.uid = TRY(uid_from(json.find("uid"), "`uid`"));
    if (auto filled = fill_entity(json, entity); !filled) return fail_within(entity.uid.str(), filled.error());
  }
  return Entities::make(std::move(entities));
}

Result<Request> request_from_json(std::string_view text) {
  const Value json = TRY(read_json(text, kCedarJson));
  TRY(only_keys(json, "the request", {"principal", "action", "resource", "context"}));
  Request request;
  request.principal = TRY(request_entity(json, "principal"));
  request.action = TRY(request_entity(json, "action"));
  request.resource = TRY(request_entity(json, "resource"));
  request.context = TRY(unescape_attributes(json.find("context"), "`context`"));
  return request;
}

Result<Value> record_from_untrusted_json(std::string_view text) {
  Value json = TRY(read_json(text, kUntrustedJson));
  if (!json.is(Kind::kRecord)) return fail("the JSON is not an object");
  return json;
}

}  // namespace sandboxctl::rules
