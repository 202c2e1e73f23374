#include "http/loop.h"

#include <gtest/gtest.h>
#include <sys/mman.h>
#include <unistd.h>

#include <array>
#include <ctime>

#include "base/fd.h"

namespace sandboxctl::http {
namespace {

using std::chrono::milliseconds;

TEST(Loop, ReportsADescriptorForAsLongAsItIsReadable) {
  Loop loop;
  const FdPair pipe = make_pipe().value();
  ASSERT_EQ(write(pipe.second.get(), "abc", 3), 3);
  std::string seen;
  const Loop::Watch watch = loop.watch(pipe.first.get(), [&] {
    char byte = 0;
    if (read(pipe.first.get(), &byte, 1) == 1) seen += byte;
    if (seen.size() == 3) loop.stop();
  });
  const Loop::Timer deadline = loop.after(milliseconds(5000), [&] { loop.stop(); });
  loop.run();
  EXPECT_EQ(seen, "abc");
}

TEST(Loop, LetsAWatchEndItselfAndLeavesTheDescriptorOpen) {
  Loop loop;
  const FdPair pipe = make_pipe().value();
  ASSERT_EQ(write(pipe.second.get(), "a", 1), 1);
  int calls = 0;
  Loop::Watch watch;
  Loop::Timer end;
  watch = loop.watch(pipe.first.get(), [&] {
    watch = {};
    ++calls;
    end = loop.after(milliseconds(10), [&] { loop.stop(); });
  });
  loop.run();
  EXPECT_EQ(calls, 1);
  char byte = 0;
  EXPECT_EQ(read(pipe.first.get(), &byte, 1), 1);
}

TEST(Loop, SleepsThroughWhatIsNotWantedAndReportsItOnceItIs) {
  Loop loop;
  FdPair pipe = make_pipe().value();
  ASSERT_EQ(write(pipe.second.get(), "a", 1), 1);
  pipe.second.close();  // A hang-up, which epoll reports unasked.
  int calls = 0;
  Loop::Watch watch = loop.watch(pipe.first.get(), [&] {
    ++calls;
    loop.stop();
  });
  watch.want(false, false);
  Loop::Timer end = loop.after(milliseconds(100), [&] { loop.stop(); });
  const clock_t before = clock();
  loop.run();
  EXPECT_LT(clock() - before, CLOCKS_PER_SEC / 100);
  EXPECT_EQ(calls, 0);

  watch.want(true, false);
  end = loop.after(milliseconds(5000), [&] { loop.stop(); });
  loop.run();
  loop.run();
  EXPECT_EQ(calls, 2);
}

TEST(Loop, StarvesNothingThoughEachCallStopsItOrDefersAnother) {
  Loop loop;
  const FdPair ends = make_socket_pair().value();
  std::array<int, 4> calls{};
  const auto count = [&](size_t which) {
    return [&, which] {
      ++calls.at(which);
      loop.stop();
    };
  };
  Loop::Watch first = loop.watch(ends.first.get(), [] {}, count(0));
  Loop::Watch second = loop.watch(ends.second.get(), [] {}, count(1));
  first.want(false, true);
  second.want(false, true);
  const Loop::Timer timer = loop.after({}, count(2));
  const std::function<void()> again = [&] {
    count(3)();
    loop.defer(again);
  };
  loop.defer(again);
  for (int run = 0; run < 7; ++run) loop.run();
  EXPECT_EQ(calls, (std::array{2, 2, 1, 2}));
}

TEST(Loop, TakesARegularFileToBeAlwaysReady) {
  Loop loop;
  const Fd file(memfd_create("file", MFD_CLOEXEC));
  int calls = 0;
  const Loop::Watch watch = loop.watch(file.get(), [&] {
    if (++calls == 3) loop.stop();
  });
  const Loop::Timer deadline = loop.after(milliseconds(5000), [&] { loop.stop(); });
  loop.run();
  EXPECT_EQ(calls, 3);
}

TEST(Loop, KeepsTimeForATimerThatIsSoonerThanOneItWaitsFor) {
  Loop loop;
  bool too_soon = false;
  const Loop::Timer never = loop.after(std::chrono::nanoseconds::max(), [&] { too_soon = true; });
  for (int round = 0; round < 3; ++round) {
    const auto before = std::chrono::steady_clock::now();
    const Loop::Timer soon = loop.after(milliseconds(5), [&] { loop.stop(); });
    loop.run();
    EXPECT_GE(std::chrono::steady_clock::now() - before, milliseconds(5));
  }
  EXPECT_FALSE(too_soon);
}

TEST(Loop, RunsTimersInOrderUnlessCancelled) {
  Loop loop;
  std::string order;
  Loop::Timer cancelled;
  const Loop::Timer first = loop.after(milliseconds(0), [&] {
    order += '1';
    cancelled = {};
  });
  cancelled = loop.after(milliseconds(1), [&] { order += 'x'; });
  const Loop::Timer last = loop.after(milliseconds(5), [&] {
    order += '2';
    loop.stop();
  });
  loop.run();
  EXPECT_EQ(order, "12");
}

}  // namespace
}  // namespace sandboxctl::http
