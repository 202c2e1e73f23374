#include "channel/channel.h"

#include <poll.h>
#include <rapidcheck.h>
#include <sys/resource.h>
#include <sys/socket.h>

#include <csignal>

#include "base/testing_system.h"
#include "channel/messages.h"

namespace sandboxctl::channel {
namespace {

/// A channel's end, and all that it has delivered.
struct End {
  End(Fd socket, Side side, Transfer transfer)
      : channel(must(Channel::open(std::move(socket), side, transfer, [this](std::string_view message, Fd stream) {
          messages.emplace_back(message);
          streams.push_back(std::move(stream));
          return Result<>();
        }))) {
    CHECK(std::signal(SIGPIPE, SIG_IGN) != SIG_ERR);
  }

  bool has_work() const {
    pollfd ready{.fd = channel->fd(), .events = POLLIN};
    return poll(&ready, 1, 0) > 0;
  }

  Result<> settle() const {
    while (has_work()) TRY(channel->service());
    return {};
  }

  Strings messages;
  std::vector<Fd> streams;
  std::unique_ptr<Channel> channel;
};

/// Writes what fits, and says how much that was.
size_t offer(const Fd& fd, std::string_view bytes) {
  return static_cast<size_t>(std::max<ssize_t>(send(fd.get(), bytes.data(), bytes.size(), MSG_DONTWAIT), 0));
}

/// Adds what has arrived to `bytes`, and says whether the stream has ended.
bool collect(const Fd& fd, std::string& bytes) {
  must(set_nonblocking(fd.get()));
  std::array<char, 65536> chunk;
  ssize_t count = 0;
  while ((count = read(fd.get(), chunk.data(), chunk.size())) > 0)
    bytes.append(chunk.data(), static_cast<size_t>(count));
  return count == 0;
}

std::string counted_text(size_t size) {
  std::string text;
  while (text.size() < size) text += std::to_string(text.size()) + ",";
  return text;
}

/// Both ends, served in turn by one thread.
class BothEnds : public testing::TestWithParam<Transfer> {
 protected:
  void settle() {
    while (init_.has_work() || host_.has_work()) {
      must(init_.channel->service());
      must(host_.channel->service());
    }
  }

  /// A new stream: the workload's socket, and the host's.
  FdPair connect() {
    FdPair pair = must(make_socket_pair());
    must(init_.channel->send("opened", std::move(pair.second), Flow::kBoth));
    settle();
    return {std::move(pair.first), std::move(host_.streams.back())};
  }

  /// Sends the bytes and a half-close, and gives what arrives before the stream's end.
  std::string carry(const Fd& from, const Fd& to, std::string_view bytes) {
    std::string arrived;
    for (int round = 0; round < 10'000; ++round) {
      bytes.remove_prefix(offer(from, bytes));
      if (bytes.empty()) shutdown(from.get(), SHUT_WR);
      settle();
      if (collect(to, arrived)) return arrived;
    }
    return "(the stream never ended)";
  }

  FdPair sockets_ = must(make_socket_pair());
  End init_{std::move(sockets_.first), Side::kInit, GetParam()};
  End host_{std::move(sockets_.second), Side::kHost, GetParam()};
};

INSTANTIATE_TEST_SUITE_P(Channel, BothEnds, testing::Values(Transfer::kDescriptors, Transfer::kRelay),
                         [](const auto& way) { return way.param == Transfer::kRelay ? "Relay" : "Descriptors"; });

TEST_P(BothEnds, MessagesKeepTheirOrder) {
  const Strings sent{"one", "", counted_text(2'000'000), "two"};
  for (const std::string& message : sent) must(host_.channel->send(message));
  must(init_.channel->send("back"));
  settle();
  EXPECT_TRUE(init_.messages == sent);
  EXPECT_EQ(host_.messages, Strings{"back"});
}

TEST_P(BothEnds, AStreamCarriesManyWindowsEachWayAndHalfCloses) {
  const auto [workload, host] = connect();
  const std::string text = counted_text(10 * kStreamWindow);
  EXPECT_TRUE(carry(workload, host, text) == text);
  EXPECT_TRUE(carry(host, workload, text) == text);
}

TEST_P(BothEnds, AStalledStreamStopsItsWriterAndNoOtherStream) {
  const auto [workload, host] = connect();
  const std::string text = counted_text(4'000'000);
  size_t taken = 0;
  while (const size_t more = offer(workload, std::string_view(text).substr(taken))) {
    taken += more;
    settle();
  }
  EXPECT_LT(taken, text.size() / 2);
  const FdPair other = connect();
  EXPECT_EQ(carry(other.first, other.second, "still moving"), "still moving");
  EXPECT_TRUE(carry(workload, host, std::string_view(text).substr(taken)) == text);
}

TEST_P(BothEnds, WhatWasWrittenBeforeACloseStillArrives) {
  auto [workload, host] = connect();
  const std::string text = counted_text(100'000);
  ASSERT_EQ(offer(host, text), text.size());
  host.close();
  settle();
  std::string arrived;
  EXPECT_TRUE(collect(workload, arrived));
  EXPECT_TRUE(arrived == text);
  EXPECT_EQ(errnum_of(write_all(workload.get(), "x")), EPIPE);
}

TEST_P(BothEnds, APipeBreaksWhenTheHostStopsReading) {
  FdPair output = must(make_pipe());
  must(init_.channel->send("output", std::move(output.first), Flow::kReadOnly));
  must(write_all(output.second.get(), "line"));
  settle();
  std::string arrived;
  EXPECT_FALSE(collect(host_.streams.at(0), arrived));
  EXPECT_EQ(arrived, "line");
  host_.streams.clear();
  settle();
  EXPECT_EQ(errnum_of(write_all(output.second.get(), "x")), EPIPE);
}

TEST_P(BothEnds, APipeEndsWhenTheHostStopsWriting) {
  FdPair input = must(make_pipe());
  must(init_.channel->send("input", std::move(input.second), Flow::kWriteOnly));
  settle();
  must(write_all(host_.streams.at(0).get(), "line"));
  host_.streams.clear();
  settle();
  std::string arrived;
  EXPECT_TRUE(collect(input.first, arrived));
  EXPECT_EQ(arrived, "line");
}

TEST_P(BothEnds, ClosedStreamsMakeRoomForNewOnes) {
  for (size_t count = 0; count < 2 * kMaxStreams; ++count) ASSERT_TRUE(connect().second) << count;
}

TEST_P(BothEnds, TheLossOfTheOtherEndIsABrokenPipe) {
  must(init_.channel->send("last words"));
  init_.channel.reset();
  EXPECT_EQ(errnum_of(host_.settle()), EPIPE);
  EXPECT_EQ(host_.messages, Strings{"last words"});
}

/// One real end, whose peer sends whatever the test likes.
struct Faced {
  explicit Faced(Side side = Side::kHost, Transfer transfer = Transfer::kRelay)
      : end(std::move(sockets.first), side, transfer) {}

  Result<> hear(const Frame& frame, Fd descriptor = {}) {
    peer.queue(frame, std::move(descriptor));
    do {
      TRY(peer.flush());
      TRY(end.settle());
    } while (peer.queued_bytes() > 0);
    return {};
  }

  FdPair sockets = must(make_socket_pair());
  Link peer{std::move(sockets.second), kMaxFrameToInit};
  End end;
};

Result<> after_opening_a_stream(std::initializer_list<Frame> frames) {
  Faced host;
  must(host.hear(MessageFrame{"opened", 5}));
  for (const Frame& frame : frames) TRY(host.hear(frame));
  return {};
}

TEST(HostilePeer, CannotSendAnOversizeFrame) {
  EXPECT_TRUE(Faced().hear(MessageFrame{std::string(kMaxDataFrame, 'x')}));
  EXPECT_TRUE(fails_with(Faced().hear(MessageFrame{std::string(kMaxFrameToHost, 'x')}), "the limit is"));
}

TEST(HostilePeer, CannotBreakAStreamsRules) {
  EXPECT_TRUE(after_opening_a_stream({DataFrame{5, "x"}, EndFrame{5}, MessageFrame{"", 6}}));
  EXPECT_TRUE(fails_with(after_opening_a_stream({MessageFrame{"", 5}}), "number again"));
  EXPECT_TRUE(fails_with(after_opening_a_stream({MessageFrame{"", 4}}), "number again"));
  EXPECT_TRUE(fails_with(after_opening_a_stream({EndFrame{5}, DataFrame{5, "x"}}), "after a stream's end"));
  EXPECT_TRUE(fails_with(after_opening_a_stream({CreditFrame{5, 1}}), "granted more"));
  EXPECT_TRUE(fails_with(after_opening_a_stream({CreditFrame{5, UINT32_MAX}}), "granted more"));
}

TEST(HostilePeer, CannotOverrunAWindow) {
  Faced host;
  Result<> heard = host.hear(MessageFrame{"opened", 1});
  size_t sent = 0;
  for (; heard && sent < 100 * kStreamWindow; sent += kMaxDataFrame) {
    heard = host.hear(DataFrame{1, std::string(kMaxDataFrame, 'x')});
  }
  EXPECT_TRUE(fails_with(heard, "sent more than a stream's window"));
  EXPECT_GT(sent, kStreamWindow);
}

TEST(HostilePeer, GetsNothingFromAnUnknownStream) {
  Faced host;
  must(host.hear(MessageFrame{"opened", 1}));
  for (const Frame& frame :
       {Frame(DataFrame{2, "x"}), Frame(CreditFrame{2, 9}), Frame(EndFrame{2}), Frame(RefuseFrame{2})}) {
    must(host.hear(frame));
  }
  std::string arrived;
  EXPECT_FALSE(collect(host.end.streams.at(0), arrived));
  EXPECT_EQ(arrived, "");
  EXPECT_FALSE(must(host.peer.try_receive<Frame>()));
}

TEST(HostilePeer, CannotUseATransferThatWasNotAgreed) {
  for (const Side side : {Side::kHost, Side::kInit}) {
    for (const Transfer transfer : {Transfer::kDescriptors, Transfer::kRelay}) {
      EXPECT_EQ(Faced(side, transfer).hear(MessageFrame{"x"}, must(make_pipe()).first).has_value(),
                side == Side::kHost && transfer == Transfer::kDescriptors);
      EXPECT_EQ(Faced(side, transfer).hear(MessageFrame{"x", 1}).has_value(),
                side == Side::kHost && transfer == Transfer::kRelay);
    }
  }
}

TEST(HostilePeer, CanPassAQueueOnlyBeforeTheFirstStream) {
  Faced host(Side::kHost, Transfer::kRelayAfterQueues);
  must(host.hear(MessageFrame{"x"}, must(make_pipe()).first));
  must(host.hear(MessageFrame{"x", 1}));
  EXPECT_TRUE(fails_with(host.hear(MessageFrame{"x"}, must(make_pipe()).first), "passed a descriptor"));
}

TEST(HostilePeer, CannotHoldMoreThanTheLimitOfStreams) {
  in_child([] {
    rlimit files{};
    ASSERT_EQ(getrlimit(RLIMIT_NOFILE, &files), 0);
    files.rlim_cur = files.rlim_max;
    ASSERT_EQ(setrlimit(RLIMIT_NOFILE, &files), 0);
    Faced host;
    for (uint64_t id = 1; id <= kMaxStreams + 1; ++id) must(host.hear(MessageFrame{"opened", id}));
    EXPECT_TRUE(host.end.streams.at(kMaxStreams - 1));
    EXPECT_FALSE(host.end.streams.at(kMaxStreams));
    EXPECT_EQ(std::get<RefuseFrame>(must(host.peer.receive<Frame>()).message).stream, kMaxStreams + 1);
  });
}

TEST(HostilePeer, CannotMakeTheHostQueueWithoutBound) {
  Faced host;
  Result<> sent;
  for (int count = 0; sent && count < 20; ++count) sent = host.end.channel->send(std::string(1 << 20, 'x'));
  EXPECT_TRUE(fails_with(sent, "has stopped reading"));
}

TEST(HostilePeer, RandomBytesEndInAnError) {
  EXPECT_TRUE(rc::check([](const std::vector<std::vector<char>>& bodies) {
    Faced host;
    std::string bytes;
    for (const auto& body : bodies) {  // Rightly framed, so that they get as far as the decoder.
      bytes.append({static_cast<char>(body.size() % 8), 0, 0, 0}).append(body.data(), body.size() % 8);
    }
    must(write_all(host.peer.fd(), bytes));
    shutdown(host.peer.fd(), SHUT_WR);
    RC_ASSERT(!host.end.settle());
    for (const std::string& message : host.end.messages) std::ignore = wire::decode<FromInit>(message);
  }));
}

TEST(HostilePeer, InAnyOrderOfFramesAStreamGetsOnlyItsOwnBytes) {
  EXPECT_TRUE(rc::check([](const std::vector<uint8_t>& steps) {
    Faced host;
    std::array<std::string, 3> sent;
    for (uint64_t id = 1; id <= sent.size(); ++id) must(host.hear(MessageFrame{"opened", id}));
    for (const uint8_t step : steps) {
      const uint64_t id = step % 5;  // 0 and 4 are no stream's.
      const std::string bytes = strf("{}:{};", id, step);
      const std::array<Frame, 8> frames{DataFrame{id, bytes}, DataFrame{id, bytes}, DataFrame{id, bytes},
                                        DataFrame{id, bytes}, DataFrame{id, bytes}, CreditFrame{id, 0},
                                        RefuseFrame{id},      EndFrame{id}};
      const Frame& frame = frames.at(step / 5 % frames.size());
      if (!host.hear(frame)) break;
      if (std::holds_alternative<DataFrame>(frame) && id >= 1 && id <= sent.size()) sent.at(id - 1) += bytes;
    }
    for (size_t index = 0; index < sent.size(); ++index) {
      std::string arrived;
      const bool ended = collect(host.end.streams.at(index), arrived);
      RC_ASSERT((ended ? sent.at(index).starts_with(arrived) : sent.at(index) == arrived));
    }
  }));
}

}  // namespace
}  // namespace sandboxctl::channel
