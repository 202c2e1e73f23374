#include "base/timestamps.h"

#include <gtest/gtest.h>

namespace sandboxctl {
namespace {

using std::chrono::seconds;

TEST(Timestamps, AreWrittenInUtcWithTheFractionGiven) {
  EXPECT_EQ(format_rfc3339(seconds(951'782'400)), "2000-02-29T00:00:00Z");
  EXPECT_EQ(format_rfc3339(seconds(-1), "050"), "1969-12-31T23:59:59.050Z");
  EXPECT_EQ(format_rfc3339(seconds(-62'135'596'800)), "0001-01-01T00:00:00Z");
}

TEST(Timestamps, AreReadWithTheirOffsetAndNothingAfter) {
  EXPECT_EQ(parse_rfc3339("2000-02-29T02:00:00.75+02:00"), seconds(951'782'400));
  EXPECT_EQ(parse_rfc3339("2000-02-29T00:00:00"), std::nullopt);
  EXPECT_EQ(parse_rfc3339("2000-02-29T00:00:00Z and more"), std::nullopt);
}

}  // namespace
}  // namespace sandboxctl
