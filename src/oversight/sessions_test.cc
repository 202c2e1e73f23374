#include "oversight/sessions.h"

#include <gtest/gtest.h>

#include "api/oversight.h"
#include "base/testing.h"

namespace sandboxctl::oversight {
namespace {

using std::chrono::minutes;

TEST(Sessions, OneEndsWhenItIsIdleOrOldOrClosed) {
  FakeClock clock;
  Sessions sessions(make_own_shelf(clock));
  const Secret busy = *sessions.open("a");
  const Secret idle = *sessions.open("b");
  const Secret closed = *sessions.open("c");
  EXPECT_EQ(sessions.use(closed.reveal()), "c");
  EXPECT_TRUE(sessions.close(closed.reveal()));
  EXPECT_FALSE(sessions.use(closed.reveal()));

  for (minutes age{0}; age < api::kSessionLifetime; age += minutes(20)) {
    EXPECT_EQ(sessions.use(busy.reveal()), "a");
    if (age == minutes(40)) {
      EXPECT_FALSE(sessions.use(idle.reveal()));
    }
    clock.advance(minutes(20));
  }
  EXPECT_FALSE(sessions.use(busy.reveal()));
}

TEST(Sessions, AKeyWithTooManyLosesOnlyItsOwnLeastUsed) {
  FakeClock clock;
  Sessions sessions(make_own_shelf(clock));
  const Secret other = *sessions.open("other");
  const Secret used = *sessions.open("a");
  const Secret unused = *sessions.open("a");
  clock.advance(minutes(1));
  EXPECT_TRUE(sessions.use(used.reveal()));
  for (size_t count = 2; count <= Sessions::kMaxForKey; ++count) EXPECT_TRUE(sessions.open("a"));
  EXPECT_FALSE(sessions.use(unused.reveal()));
  EXPECT_TRUE(sessions.use(used.reveal()));
  EXPECT_TRUE(sessions.use(other.reveal()));
}

}  // namespace
}  // namespace sandboxctl::oversight
