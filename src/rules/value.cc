#include "rules/value.h"

#include <algorithm>

#include "base/result.h"
#include "base/text.h"
#include "names/address.h"

namespace sandboxctl::rules {
namespace {

using EntityName = std::pair<std::string, std::string>;

int64_t hash_of_text(std::string_view text) { return static_cast<int64_t>(std::hash<std::string_view>()(text)); }

int64_t mix_hashes(int64_t so_far, size_t next) {
  return static_cast<int64_t>((static_cast<uint64_t>(so_far) ^ next) * 0x9e3779b97f4a7c15U + 1);
}

std::string_view bytes_of(const Ip& ip) { return {reinterpret_cast<const char*>(ip.bytes.data()), ip.v6 ? 16U : 4U}; }

}  // namespace

std::string_view describe(Kind kind) {
  constexpr std::string_view kNames[] = {"a boolean", "a number",      "a string",  "an entity",  "a set",
                                         "a record",  "an IP address", "a decimal", "a datetime", "a duration"};
  return kNames[static_cast<size_t>(kind)];
}

template <typename T>
const T& Value::parts(Kind expected) const {
  CHECK(kind_ == expected);
  return *static_cast<const T*>(parts_.get());
}

Value Value::string(std::string text) {
  const int64_t hash = hash_of_text(text);
  return {Kind::kString, hash, std::make_shared<std::string>(std::move(text))};
}

Value Value::entity(std::string type, std::string id) {
  const int64_t hash = mix_hashes(hash_of_text(type), std::hash<std::string>()(id) * 3);
  return {Kind::kEntity, hash, std::make_shared<EntityName>(std::move(type), std::move(id))};
}

Value Value::ip(const Ip& address) {
  return {Kind::kIp, mix_hashes(hash_of_text(bytes_of(address)), address.prefix), std::make_shared<Ip>(address)};
}

Value Value::set(std::vector<Value> elements) {
  std::sort(elements.begin(), elements.end());
  elements.erase(std::unique(elements.begin(), elements.end()), elements.end());
  int64_t hash = 0;
  for (const Value& element : elements) hash = mix_hashes(hash, element.hash());
  return {Kind::kSet, hash, std::make_shared<std::vector<Value>>(std::move(elements))};
}

Value Value::record(std::vector<Attribute> attributes) {
  if (!std::ranges::is_sorted(attributes, {}, &Attribute::name)) std::ranges::sort(attributes, {}, &Attribute::name);
  CHECK(std::ranges::adjacent_find(attributes, {}, &Attribute::name) == attributes.end());
  int64_t hash = 0;
  for (const auto& [name, value] : attributes) hash = mix_hashes(mix_hashes(hash, name.size()), value.hash());
  return {Kind::kRecord, hash, std::make_shared<std::vector<Attribute>>(std::move(attributes))};
}

bool Value::truth() const {
  CHECK(kind_ == Kind::kBool);
  return number_ != 0;
}

int64_t Value::number() const {
  CHECK(kind_ != Kind::kBool && !parts_);
  return number_;
}

const std::string& Value::text() const { return parts<std::string>(Kind::kString); }
const std::string& Value::entity_type() const { return parts<EntityName>(Kind::kEntity).first; }
const std::string& Value::entity_id() const { return parts<EntityName>(Kind::kEntity).second; }
const Ip& Value::address() const { return parts<Ip>(Kind::kIp); }
std::span<const Value> Value::elements() const { return parts<std::vector<Value>>(Kind::kSet); }
std::span<const Attribute> Value::attributes() const { return parts<std::vector<Attribute>>(Kind::kRecord); }

bool Value::contains(const Value& element) const {
  const auto all = elements();
  return std::binary_search(all.begin(), all.end(), element);
}

const Value* Value::find(std::string_view name) const {
  if (kind_ != Kind::kRecord) return nullptr;
  const auto all = attributes();
  // Most records are small, and most names in them differ in length.
  constexpr size_t kSmall = 16;
  const auto found = all.size() <= kSmall ? std::ranges::find(all, name, &Attribute::name)
                                          : std::ranges::lower_bound(all, name, std::less(), &Attribute::name);
  return found != all.end() && found->name == name ? &found->value : nullptr;
}

std::strong_ordering Value::operator<=>(const Value& other) const {
  if (kind_ != other.kind_) return kind_ <=> other.kind_;
  if (number_ != other.number_ || parts_ == other.parts_) return number_ <=> other.number_;
  switch (kind_) {
    case Kind::kString: return text() <=> other.text();
    case Kind::kEntity: return parts<EntityName>(kind_) <=> other.parts<EntityName>(kind_);
    case Kind::kIp: return address() <=> other.address();
    case Kind::kSet: return parts<std::vector<Value>>(kind_) <=> other.parts<std::vector<Value>>(kind_);
    default: return parts<std::vector<Attribute>>(kind_) <=> other.parts<std::vector<Attribute>>(kind_);
  }
}

size_t Value::footprint() const {
  constexpr size_t kAllocation = 64;
  size_t bytes = sizeof(Value) + (parts_ ? kAllocation : 0);
  if (is(Kind::kString)) bytes += text().size();
  if (is(Kind::kEntity)) bytes += entity_type().size() + entity_id().size();
  if (is(Kind::kSet)) {
    for (const Value& element : elements()) bytes += element.footprint();
  }
  if (is(Kind::kRecord)) {
    for (const auto& [name, value] : attributes()) bytes += sizeof(std::string) + name.size() + value.footprint();
  }
  return bytes;
}

std::string Value::str() const {
  std::vector<std::string> items;
  switch (kind_) {
    case Kind::kBool: return truth() ? "true" : "false";
    case Kind::kLong: return std::to_string(number_);
    case Kind::kString: return quote(text());
    case Kind::kEntity: return entity_type() + "::" + quote(entity_id());
    case Kind::kIp:
      return strf("ip(\"{}/{}\")", names::IpAddress::from_bytes(bytes_of(address()))->str(), address().prefix);
    case Kind::kDecimal:
      return strf("decimal(\"{}{}.{:04}\")", number_ < 0 ? "-" : "", std::abs(number_ / 10000),
                  std::abs(number_ % 10000));
    case Kind::kDatetime: return strf("datetime({}ms)", number_);
    case Kind::kDuration: return strf("duration(\"{}ms\")", number_);
    case Kind::kSet:
      for (const Value& element : elements()) items.push_back(element.str());
      return "[" + join(items, ", ") + "]";
    case Kind::kRecord:
      for (const auto& [name, value] : attributes()) items.push_back(quote(name) + ": " + value.str());
      break;
  }
  return "{" + join(items, ", ") + "}";
}

std::string quote(std::string_view text) {
  std::string literal = "\"";
  for (const char c : text) {
    if (c == '"' || c == '\\') literal += '\\';
    literal += c;
  }
  return literal + '"';
}

}  // namespace sandboxctl::rules
