#pragma once

#include <functional>
#include <map>
#include <memory>

#include "base/link.h"
#include "base/poller.h"
#include "channel/frames.h"

namespace sandboxctl::channel {

/// How a stream gets from init to the host.
enum class Transfer {
  kDescriptors,  ///< The descriptor itself is passed, so no byte is copied twice. Needs a shared kernel.
  kRelay,        ///< The bytes travel over the channel, with flow control for each stream.
  /// As kRelay. But the sandbox's files are the host's, so before the first stream their labels' queues may be passed.
  kRelayAfterQueues,
  kMaxValue = kRelayAfterQueues,
};

enum class Side { kInit, kHost };

/// Which way bytes flow through a descriptor, as init sees it.
enum class Flow { kBoth, kReadOnly, kWriteOnly };

/// One end of the channel between init and the host: messages, and streams that init attaches to them. Whichever way a
/// stream is transferred, the host gets a descriptor for it, so no other code knows the difference.
///
/// The other end is not trusted. A frame that breaks the protocol is an error, after which the channel is of no use.
/// Memory is bounded by kMaxStreams windows. The process must ignore SIGPIPE.
class Channel {
 public:
  /// Gets one encoded message, and its stream if it has one and there was room for it.
  using Receiver = std::function<Result<>(std::string_view message, Fd stream)>;

  static Result<std::unique_ptr<Channel>> open(Fd socket, Side side, Transfer transfer, Receiver receiver);
  ~Channel();

  /// Readable while service() has work.
  int fd() const { return poller_.fd(); }

  /// Moves bytes and delivers messages, without waiting. Fails with errnum EPIPE once the other end has closed.
  Result<> service();

  /// Init waits until the message is written, which slows a flood to the host's pace. The host never waits, and fails
  /// if init has stopped reading.
  Result<> send(std::string message);

  /// For init: sends a message with a stream. With no room for another stream it closes this one, and sends nothing.
  Result<> send(std::string message, Fd stream, Flow flow);

  /// For init: `news` is asked after bytes were read from a relayed stream, and its messages travel ahead of them.
  void put_first(std::function<std::vector<std::string>()> news) { news_ = std::move(news); }

 private:
  struct Stream;

  Channel(Link link, Poller poller, Side side, Transfer transfer, Receiver receiver);

  Result<> receive_frames();
  Result<> accept(MessageFrame frame, Fd descriptor);
  Result<> accept(const DataFrame& frame);
  Result<> accept(const CreditFrame& frame);
  Result<> accept(const EndFrame& frame);
  Result<> accept(const RefuseFrame& frame);

  Result<> add_stream(uint64_t id, Fd fd, Flow flow);
  Stream* find(uint64_t id);
  void pump(uint64_t id);
  void pump_in(uint64_t id, Stream& stream);
  void pump_out(uint64_t id, Stream& stream);
  Result<> flush();

  Link link_;
  Poller poller_;
  Side side_;
  Transfer transfer_;
  Receiver receiver_;
  std::function<std::vector<std::string>()> news_;
  std::map<uint64_t, std::unique_ptr<Stream>> streams_;
  uint64_t last_stream_ = 0;
  std::vector<uint64_t> held_back_;  // Streams with bytes to read, for which the link had no room.
  bool awaiting_room_ = false;
};

}  // namespace sandboxctl::channel
