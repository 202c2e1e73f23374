#include "mcp_serve/stdio.h"

#include <poll.h>

#include <climits>
#include <deque>

#include "jsonrpc/lines.h"
#include "mcp_serve/server.h"

namespace sandboxctl::mcp_serve {
namespace {

/// No more is read from a client that leaves this much unread.
constexpr size_t kMaxUnread = size_t{16} << 20;

/// How long calls have to finish once the input has ended. Clients signal a server that takes two seconds.
constexpr std::chrono::seconds kLastCalls{1};

/// Lines on their way to a descriptor that is shared with other programs, and so cannot be made non-blocking.
class Outbox {
 public:
  explicit Outbox(int fd) : fd_(fd) {}

  size_t bytes() const { return bytes_; }

  void add(std::string line) {
    line += '\n';
    bytes_ += line.size();
    lines_.push_back(std::move(line));
  }

  /// Call it when the descriptor is writable, which promises room for PIPE_BUF bytes. False if the reader has gone.
  bool write_some() {
    const std::string_view piece = std::string_view(lines_.front()).substr(written_, PIPE_BUF);
    const ssize_t count = write(fd_, piece.data(), piece.size());
    if (count < 0) return errno == EAGAIN || errno == EINTR;
    written_ += static_cast<size_t>(count);
    bytes_ -= static_cast<size_t>(count);
    if (written_ == lines_.front().size()) {
      lines_.pop_front();
      written_ = 0;
    }
    return true;
  }

 private:
  int fd_;
  std::deque<std::string> lines_;
  size_t written_ = 0;
  size_t bytes_ = 0;
};

/// False at the end of the input.
bool read_requests(int input, jsonrpc::Lines& lines, Server& server) {
  std::array<char, 65536> buffer;
  const ssize_t count = read(input, buffer.data(), buffer.size());
  if (count < 0 && (errno == EAGAIN || errno == EINTR)) return true;
  // The last line need not have an end.
  std::string_view bytes = count > 0 ? std::string_view(buffer.data(), static_cast<size_t>(count)) : "\n";
  while (const auto line = lines.next(bytes)) line->too_long ? server.refuse_long_line() : server.receive(line->text);
  return count > 0;
}

}  // namespace

Result<> serve_on_stdio(Fd supervisor, int input, int output) {
  Poller poller = TRY(Poller::make());
  auto opened = tasks::Client::open(std::move(supervisor), poller);
  if (!opened)
    return opened.error().errnum == EPIPE ? Result<>() : Failure(opened.error());  // The supervisor says why.
  tasks::Client& sandbox = **opened;
  Outbox outbox(output);
  Server server(sandbox, poller, [&](const jsonrpc::Message& message) { outbox.add(jsonrpc::write(message)); });
  const tasks::Timer closing = TRY(tasks::Timer::make());
  jsonrpc::Lines lines;

  bool is_open = true;
  bool is_closing = false;
  // Input that is all there from the start comes from a script, which closed it to say no more and awaits its answers.
  bool is_script = true;
  while (is_open || server.has_calls() || outbox.bytes() > 0) {
    std::array<pollfd, 4> due{{{is_open && outbox.bytes() < kMaxUnread ? input : -1, POLLIN},
                               {output, static_cast<short>(outbox.bytes() > 0 ? POLLOUT : 0)},
                               {poller.fd(), POLLIN},
                               {closing.fd(), POLLIN}}};
    const int patience = is_open && is_script ? 0 : -1;
    TRY(sys(uninterrupted([&] { return poll(due.data(), due.size(), patience); }), "wait for the client"));
    if (due[1].revents != 0 && (due[1].revents != POLLOUT || !outbox.write_some())) break;
    if (due[2].revents != 0) TRY(poller.dispatch(std::chrono::milliseconds(0)));
    if (closing.has_fired()) {
      if (!server.has_calls()) break;
      server.give_up_calls();
      closing.set(kLastCalls);
    }
    const bool input_ended = due[0].revents != 0 && !read_requests(input, lines, server);
    if (is_open && due[0].revents == 0) is_script = false;
    if (input_ended || !sandbox.is_connected()) is_open = false;
    if (!is_open && !(is_script && sandbox.is_connected()) && !std::exchange(is_closing, true)) closing.set(kLastCalls);
  }
  return {};
}

}  // namespace sandboxctl::mcp_serve
