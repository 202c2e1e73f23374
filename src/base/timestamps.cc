#include "base/timestamps.h"

#include <cstring>
#include <ctime>

#include "base/format.h"

namespace sandboxctl {

std::optional<std::chrono::seconds> parse_rfc3339(std::string_view text) {
  const std::string terminated(text);
  std::tm fields{};
  const char* rest = strptime(terminated.c_str(), "%Y-%m-%dT%H:%M:%S", &fields);
  if (rest != nullptr && *rest == '.') rest += 1 + strspn(rest + 1, "0123456789");
  if (rest != nullptr) rest = strptime(rest, "%z", &fields);
  if (rest != terminated.c_str() + terminated.size()) return std::nullopt;
  const std::chrono::seconds offset(fields.tm_gmtoff);  // Before timegm clears it.
  return std::chrono::seconds(timegm(&fields)) - offset;
}

std::string format_rfc3339(std::chrono::seconds time, std::string_view fraction) {
  const auto days = std::chrono::floor<std::chrono::days>(time);
  const std::chrono::year_month_day date{std::chrono::sys_days(days)};
  const std::chrono::hh_mm_ss clock(time - days);
  return strf("{:04}-{:02}-{:02}T{:02}:{:02}:{:02}{}{}Z", static_cast<int>(date.year()),
              static_cast<unsigned>(date.month()), static_cast<unsigned>(date.day()), clock.hours().count(),
              clock.minutes().count(), clock.seconds().count(), fraction.empty() ? "" : ".", fraction);
}

}  // namespace sandboxctl
