#pragma once

#include <chrono>
#include <functional>
#include <optional>
#include <string>

#include "base/result.h"

namespace sandboxctl::broker {

/// Reads server-sent events (HTML Living Standard, section 9.2.6), in bounded memory.
class EventStream {
 public:
  explicit EventStream(size_t max_event_bytes) : max_bytes_(max_event_bytes) {}

  /// Calls `on_message` with the data of each event of the type `message` that is now complete. Fails as soon as one is
  /// over the limit.
  Result<> feed(std::string_view bytes, const std::function<void(std::string_view)>& on_message);

  /// For a new connection: forgets an event that was cut short, and keeps the two below.
  void resume();

  /// The memory that it takes.
  size_t held() const { return line_.capacity() + data_.capacity() + id_.capacity() + last_id_.capacity(); }

  const std::string& last_id() const { return last_id_; }
  std::optional<std::chrono::milliseconds> retry() const { return retry_; }

 private:
  void take_field(std::string_view line);

  size_t max_bytes_;
  std::string line_;
  std::string data_;
  std::string id_;
  std::string last_id_;
  std::optional<std::chrono::milliseconds> retry_;
  bool other_type_ = false;
  bool after_return_ = false;
  bool first_line_ = true;
};

}  // namespace sandboxctl::broker
