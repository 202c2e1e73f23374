#pragma once

#include <deque>
#include <functional>
#include <string>
#include <vector>

#include "base/fd.h"
#include "http/loop.h"

namespace sandboxctl::broker {

/// Whether init has passed what a standard stream can be: a pipe, or a socket where streams are relayed.
bool is_pipe_or_socket(const Fd& fd);

/// A server's standard input. What is written before it is attached waits.
class ServerInput {
 public:
  void attach(http::Loop& loop, Fd fd);
  void write(std::string bytes);
  size_t unsent() const { return unsent_; }

  /// Drops what the server has not taken, and all that follows.
  void close();

 private:
  void flush();

  Fd fd_;
  http::Loop::Watch watch_;
  std::deque<std::string> queue_;
  size_t written_ = 0;  // Of the first in the queue.
  size_t unsent_ = 0;
  bool closed_ = false;
};

/// A server's standard output or error. It is read a piece each turn of the loop, so a flood starves nobody.
class ServerOutput {
 public:
  /// `hear` gets each piece, and an empty one at the end.
  void attach(http::Loop& loop, Fd fd, std::function<void(std::string_view)> hear);
  bool is_open() const { return static_cast<bool>(fd_); }
  void close();

 private:
  Fd fd_;
  http::Loop::Watch watch_;
};

/// The end of what a server has written to its standard error, in bounded memory.
class ErrorTail {
 public:
  static constexpr size_t kMaxBytes = 2048;
  static constexpr size_t kMaxLines = 10;

  void add(std::string_view bytes);

  /// The server's own bytes: show them through printable().
  std::vector<std::string> lines() const;

 private:
  std::string tail_;
  uint64_t total_ = 0;
};

}  // namespace sandboxctl::broker
