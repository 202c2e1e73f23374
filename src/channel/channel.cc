#include "channel/channel.h"

#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <array>

namespace sandboxctl::channel {
namespace {

/// Streams are not read while this much waits to be written to the link.
constexpr size_t kLinkBacklog = size_t{256} * 1024;

/// More than this can wait only if the other end has stopped reading.
constexpr size_t kMaxLinkBacklog = kMaxFrameToInit + 4 * kLinkBacklog;

/// So that a flood of frames does not starve the rest of the process.
constexpr int kFramesAtOnce = 64;

Failure broken_protocol(std::string_view how) { return fail(strf("the channel's other end {}", how)); }

}  // namespace

struct Channel::Stream {
  Fd fd;

  // From the descriptor to the other end.
  size_t credit = kStreamWindow;
  bool readable = true;  // As far as is known: events are edge-triggered.
  bool held_back = false;
  bool reading = true;
  bool sent_end = false;

  // From the other end to the descriptor.
  std::string pending;
  size_t unacknowledged = 0;  // Received, and not yet granted again.
  bool writing = true;
  bool sent_refusal = false;
  bool got_end = false;
};

Channel::Channel(Link link, Poller poller, Side side, Transfer transfer, Receiver receiver)
    : link_(std::move(link)),
      poller_(std::move(poller)),
      side_(side),
      transfer_(transfer),
      receiver_(std::move(receiver)) {}

Channel::~Channel() = default;

Result<std::unique_ptr<Channel>> Channel::open(Fd socket, Side side, Transfer transfer, Receiver receiver) {
  Poller poller = TRY(Poller::make());
  Link link(std::move(socket), side == Side::kHost ? kMaxFrameToHost : kMaxFrameToInit);
  std::unique_ptr<Channel> self(new Channel(std::move(link), std::move(poller), side, transfer, std::move(receiver)));
  TRY(self->poller_.watch(self->link_.fd(), EPOLLIN, [raw = self.get()](uint32_t) { return raw->receive_frames(); }));
  return self;
}

Result<> Channel::service() {
  // With no stream, only the link can have work, and each exec is spared a look at the poller on both sides.
  TRY(streams_.empty() ? receive_frames() : poller_.dispatch(std::chrono::milliseconds(0)));
  return flush();
}

Result<> Channel::send(std::string message) {
  link_.queue(Frame(MessageFrame{std::move(message)}));
  if (side_ == Side::kInit) TRY(link_.drain());
  return flush();
}

Result<> Channel::send(std::string message, Fd stream, Flow flow) {
  CHECK(side_ == Side::kInit);
  if (transfer_ == Transfer::kDescriptors) {
    link_.queue(Frame(MessageFrame{std::move(message)}), std::move(stream));
  } else {
    // The host forgets a stream slightly later than init may, so init stays below the limit.
    if (streams_.size() >= kMaxStreams - kFramesAtOnce) return {};
    link_.queue(Frame(MessageFrame{std::move(message), ++last_stream_}));
    TRY(add_stream(last_stream_, std::move(stream), flow));
  }
  TRY(link_.drain());
  return flush();
}

Result<> Channel::flush() {
  TRY(link_.flush());
  if (link_.queued_bytes() < kLinkBacklog) {
    for (const uint64_t id : std::exchange(held_back_, {})) {
      if (Stream* stream = find(id)) stream->held_back = false;
      pump(id);
    }
    TRY(link_.flush());
  }
  if (link_.queued_bytes() > kMaxLinkBacklog) return broken_protocol("has stopped reading");
  const bool needs_room = link_.queued_bytes() > 0 || !held_back_.empty();
  if (needs_room == std::exchange(awaiting_room_, needs_room)) return {};
  return poller_.change(link_.fd(), needs_room ? EPOLLIN | EPOLLOUT : EPOLLIN);
}

Result<> Channel::receive_frames() {
  for (int count = 0; count < kFramesAtOnce; ++count) {
    auto received = TRY(link_.try_receive<Frame>());
    if (!received) break;
    TRY(std::visit(
        Overloaded{[&](MessageFrame& frame) { return accept(std::move(frame), std::move(received->descriptor)); },
                   [&](const auto& frame) { return accept(frame); }},
        received->message));
  }
  return {};
}

Result<> Channel::accept(MessageFrame frame, Fd descriptor) {
  const bool may_pass =
      transfer_ == Transfer::kDescriptors || (transfer_ == Transfer::kRelayAfterQueues && last_stream_ == 0);
  if (descriptor && (side_ != Side::kHost || !may_pass)) {
    return broken_protocol("passed a descriptor");
  }
  if (frame.stream) {
    if (side_ != Side::kHost || transfer_ == Transfer::kDescriptors) return broken_protocol("opened a relayed stream");
    if (*frame.stream <= last_stream_) return broken_protocol("used a stream's number again");
    last_stream_ = *frame.stream;
    auto ends = make_socket_pair();
    if (streams_.size() < kMaxStreams && ends && add_stream(last_stream_, std::move(ends->first), Flow::kBoth)) {
      descriptor = std::move(ends->second);
    } else {
      // Running out of descriptors costs this stream, not the run.
      link_.queue(Frame(RefuseFrame{last_stream_}));
      link_.queue(Frame(EndFrame{last_stream_}));
    }
  }
  return receiver_(frame.message, std::move(descriptor));
}

// A frame may cross with the end of its stream, so one for a stream that is gone is dropped.
Channel::Stream* Channel::find(uint64_t id) {
  const auto found = streams_.find(id);
  return found == streams_.end() ? nullptr : found->second.get();
}

Result<> Channel::accept(const DataFrame& frame) {
  Stream* stream = find(frame.stream);
  if (stream == nullptr) return {};
  if (stream->got_end) return broken_protocol("sent data after a stream's end");
  stream->unacknowledged += frame.bytes.size();
  if (stream->unacknowledged > kStreamWindow) return broken_protocol("sent more than a stream's window");
  stream->pending += frame.bytes;
  pump(frame.stream);
  return {};
}

Result<> Channel::accept(const CreditFrame& frame) {
  Stream* stream = find(frame.stream);
  if (stream == nullptr) return {};
  stream->credit += frame.bytes;
  if (stream->credit > kStreamWindow) return broken_protocol("granted more than a stream's window");
  pump(frame.stream);
  return {};
}

Result<> Channel::accept(const EndFrame& frame) {
  if (Stream* stream = find(frame.stream)) stream->got_end = true;
  pump(frame.stream);
  return {};
}

Result<> Channel::accept(const RefuseFrame& frame) {
  if (Stream* stream = find(frame.stream)) stream->reading = false;
  pump(frame.stream);
  return {};
}

Result<> Channel::add_stream(uint64_t id, Fd fd, Flow flow) {
  TRY(set_nonblocking(fd.get()));
  TRY(poller_.watch(fd.get(), EPOLLIN | EPOLLOUT | EPOLLET, [this, id](uint32_t events) -> Result<> {
    Stream& stream = *find(id);
    stream.readable = true;
    // Nobody will read what is written now. What the peer wrote before it left can still be read.
    if ((events & (EPOLLHUP | EPOLLERR)) != 0) stream.writing = false;
    pump(id);
    return {};
  }));
  streams_[id] = std::make_unique<Stream>(
      Stream{.fd = std::move(fd), .reading = flow != Flow::kWriteOnly, .writing = flow != Flow::kReadOnly});
  pump(id);
  return {};
}

void Channel::pump(uint64_t id) {
  Stream* stream = find(id);
  if (stream == nullptr) return;
  pump_out(id, *stream);
  pump_in(id, *stream);
  if (stream->sent_end && stream->got_end && stream->pending.empty()) {
    poller_.forget(stream->fd.get());
    streams_.erase(id);
  }
}

void Channel::pump_in(uint64_t id, Stream& stream) {
  while (stream.writing && !stream.pending.empty()) {
    const ssize_t count =
        uninterrupted([&] { return write(stream.fd.get(), stream.pending.data(), stream.pending.size()); });
    if (count < 0 && errno == EAGAIN) break;
    if (count < 0) {
      stream.writing = false;
    } else {
      stream.pending.erase(0, static_cast<size_t>(count));
    }
  }
  if (!stream.writing) {
    stream.pending.clear();
    if (!std::exchange(stream.sent_refusal, true)) link_.queue(Frame(RefuseFrame{id}));
  } else if (stream.got_end && stream.pending.empty()) {
    // A pipe has no half-close, but it also has no other direction, so it is about to be closed whole.
    shutdown(stream.fd.get(), SHUT_WR);
    stream.writing = false;
    stream.sent_refusal = true;  // Nothing more will come, so none is needed.
  } else if (const size_t passed = stream.unacknowledged - stream.pending.size(); passed >= kStreamWindow / 4) {
    link_.queue(Frame(CreditFrame{id, static_cast<uint32_t>(passed)}));
    stream.unacknowledged -= passed;
  }
}

void Channel::pump_out(uint64_t id, Stream& stream) {
  while (stream.reading && stream.readable && stream.credit > 0) {
    if (link_.queued_bytes() >= kLinkBacklog) {
      if (!std::exchange(stream.held_back, true)) held_back_.push_back(id);
      return;
    }
    std::array<char, kMaxDataFrame> buffer;
    const size_t room = std::min(buffer.size(), stream.credit);
    const ssize_t count = uninterrupted([&] { return read(stream.fd.get(), buffer.data(), room); });
    if (count < 0 && errno == EAGAIN) {
      stream.readable = false;
    } else if (count <= 0) {
      stream.reading = false;
    } else {
      stream.credit -= static_cast<size_t>(count);
      for (std::string& message : news_ ? news_() : std::vector<std::string>()) {
        link_.queue(Frame(MessageFrame{std::move(message)}));
      }
      link_.queue(Frame(DataFrame{id, std::string(buffer.data(), static_cast<size_t>(count))}));
    }
  }
  if (!stream.reading && !std::exchange(stream.sent_end, true)) link_.queue(Frame(EndFrame{id}));
}

}  // namespace sandboxctl::channel
