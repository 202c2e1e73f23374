#include "broker/conduct.h"

#include <sys/inotify.h>

#include "audit/testing.h"
#include "base/file.h"

namespace sandboxctl::broker {
namespace {

enum class When { kWhileItRuns, kAfterItsEnd };

/// Whether the label is held once its queue has had this event.
bool confers(uint32_t mask, When when) {
  audit::TestRun run;
  decide::Decider decider({}, {}, run.broker, run.clock, {.labels = {{"secret", {"/data"}, "p:1"}}});
  http::Loop loop;
  Conduct conduct(loop, decider, {}, {});
  FdPair queue = must(make_pipe());
  must(conduct.on_watch({.label = "secret", .places = {"/data"}}, std::move(queue.first)));
  if (when == When::kAfterItsEnd) conduct.note_ended();
  const inotify_event event{.wd = mask == IN_Q_OVERFLOW ? -1 : 1, .mask = mask};
  must(write_all(queue.second.get(), {reinterpret_cast<const char*>(&event), sizeof event}));
  conduct.poll_reads();
  return !decider.summary().labels.empty();
}

TEST(Conduct, InitsWordThatAllHasEndedExcusesOnlyAnUnmount) {
  EXPECT_TRUE(confers(IN_UNMOUNT, When::kWhileItRuns));
  EXPECT_FALSE(confers(IN_UNMOUNT, When::kAfterItsEnd));
  EXPECT_TRUE(confers(IN_Q_OVERFLOW, When::kAfterItsEnd));
  EXPECT_TRUE(confers(IN_OPEN, When::kAfterItsEnd));
}

}  // namespace
}  // namespace sandboxctl::broker
