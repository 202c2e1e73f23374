#include "broker/event_stream.h"

#include <gtest/gtest.h>

#include <vector>

namespace sandboxctl::broker {
namespace {

using Messages = std::vector<std::string>;

TEST(EventStream, GivesTheSameMessagesWhereverTheBytesAreCut) {
  const std::string_view text =
      "\xef\xbb\xbf"
      "data: a\r\n\r\n: comment\nid: 7\ndata:\n\nevent: other\ndata: no\n\nretry: 250\revent: message\rdata:b\rdata:  "
      "c\r\r"
      "id: 8\ndata: unfinished\n";
  for (size_t step = 1; step <= text.size(); ++step) {
    EventStream events(100);
    Messages seen;
    for (size_t at = 0; at < text.size(); at += step) {
      ASSERT_TRUE(events.feed(text.substr(at, step), [&](std::string_view data) { seen.emplace_back(data); }));
    }
    EXPECT_EQ(seen, (Messages{"a", "b\n c"})) << step;
    EXPECT_EQ(events.last_id(), "7");
    EXPECT_EQ(events.retry(), std::chrono::milliseconds(250));
  }
}

TEST(EventStream, RefusesAnEventOverTheLimitBeforeItEnds) {
  const auto ignore = [](std::string_view) {};
  EXPECT_TRUE(EventStream(100).feed("data: " + std::string(100, 'x') + "\n\n", ignore));
  EXPECT_FALSE(EventStream(100).feed("data: " + std::string(101, 'x') + "\n\n", ignore));
  EXPECT_FALSE(EventStream(100).feed(std::string(200, 'x'), ignore));
}

TEST(EventStream, KeepsNoIdThatCouldNotBeAHeader) {
  EventStream events(100);
  ASSERT_TRUE(events.feed("id: 1\n\nid: a\x01z\n\n", [](std::string_view) {}));
  EXPECT_EQ(events.last_id(), "");
}

}  // namespace
}  // namespace sandboxctl::broker
