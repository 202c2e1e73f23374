#include "rules/monitor_datum.h"

#include "base/result.h"
#include "base/sha256.h"
#include "base/text.h"

namespace sandboxctl::rules::temporal {

Datum datum_of(const Value& value) {
  if (value.is(Kind::kLong)) return datum_of(value.number());
  Datum whole = value.is(Kind::kString) ? 's' + value.text() : 'v' + value.str();
  return whole.size() <= 1 + SHA256_DIGEST_LENGTH ? whole : '#' + sha256_of(whole);
}

Datum datum_of(int64_t number) { return 'n' + std::to_string(number); }

std::optional<int64_t> number_in(std::string_view datum) {
  return datum.starts_with('n') ? parse_integer<int64_t>(datum.substr(1)) : std::nullopt;
}

void append_datum(std::string& tuple, std::string_view datum) {
  tuple += static_cast<char>(datum.size());
  tuple += datum;
}

std::string_view take_datum(std::string_view& tuple) {
  const std::string_view datum = tuple.substr(1, static_cast<unsigned char>(tuple[0]));
  tuple.remove_prefix(1 + datum.size());
  return datum;
}

}  // namespace sandboxctl::rules::temporal
