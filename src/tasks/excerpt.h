#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace sandboxctl::tasks {

/// The start and the end of a stream of any length, in bounded memory.
class Excerpt {
 public:
  explicit Excerpt(size_t most_bytes) : head_room_(most_bytes - most_bytes / 2), tail_room_(most_bytes / 2) {}

  void add(std::string_view bytes);

  /// With nothing left out, head() and tail() together are the whole stream.
  std::string_view head() const { return head_; }
  std::string_view tail() const;
  uint64_t left_out() const { return total_ - head().size() - tail().size(); }

 private:
  size_t head_room_;
  size_t tail_room_;
  std::string head_;
  std::string tail_;  // Up to twice its room, so that it is seldom moved.
  uint64_t total_ = 0;
};

}  // namespace sandboxctl::tasks
