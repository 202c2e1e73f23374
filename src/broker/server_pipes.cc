#include "broker/server_pipes.h"

#include <unistd.h>

#include <array>

#include "base/file.h"
#include "base/text.h"
#include "broker/workload.h"

namespace sandboxctl::broker {

bool is_pipe_or_socket(const Fd& fd) {
  const auto status = stat_of(fd.get());
  return status && (S_ISFIFO(status->st_mode) || is_stream_socket(fd));
}

void ServerInput::attach(http::Loop& loop, Fd fd) {
  if (closed_ || fd_) return;
  fd_ = std::move(fd);
  watch_ = loop.watch(fd_.get(), [] {}, [this] { flush(); });
  flush();
}

void ServerInput::write(std::string bytes) {
  if (closed_) return;
  unsent_ += bytes.size();
  queue_.push_back(std::move(bytes));
  if (fd_ && queue_.size() == 1) flush();
}

void ServerInput::flush() {
  while (!queue_.empty()) {
    const std::string_view rest = std::string_view(queue_.front()).substr(written_);
    const ssize_t size = uninterrupted([&] { return ::write(fd_.get(), rest.data(), rest.size()); });
    if (size < 0 && errno == EAGAIN) break;
    if (size < 0) return close();
    unsent_ -= static_cast<size_t>(size);
    written_ += static_cast<size_t>(size);
    if (written_ < queue_.front().size()) continue;
    queue_.pop_front();
    written_ = 0;
  }
  watch_.want(false, !queue_.empty());
}

void ServerInput::close() {
  closed_ = true;
  watch_ = {};
  fd_.close();
  queue_.clear();
  unsent_ = 0;
}

void ServerOutput::attach(http::Loop& loop, Fd fd, std::function<void(std::string_view)> hear) {
  if (fd_) return;
  fd_ = std::move(fd);
  watch_ = loop.watch(fd_.get(), [this, hear = std::move(hear)] {
    std::array<char, 65536> buffer;
    const ssize_t size = uninterrupted([&] { return read(fd_.get(), buffer.data(), buffer.size()); });
    if (size < 0 && errno == EAGAIN) return;
    if (size <= 0) close();
    hear({buffer.data(), size > 0 ? static_cast<size_t>(size) : 0});
  });
}

void ServerOutput::close() {
  watch_ = {};
  fd_.close();
}

void ErrorTail::add(std::string_view bytes) {
  total_ += bytes.size();
  tail_ += bytes.substr(bytes.size() - std::min(bytes.size(), kMaxBytes));
  tail_.erase(0, tail_.size() - std::min(tail_.size(), kMaxBytes));
}

std::vector<std::string> ErrorTail::lines() const {
  std::vector<std::string> kept;
  for (const std::string_view line : split(tail_, '\n')) {
    if (!trim(line).empty()) kept.emplace_back(line);
  }
  const size_t excess = kept.size() - std::min(kept.size(), kMaxLines);
  kept.erase(kept.begin(), kept.begin() + static_cast<ptrdiff_t>(excess));
  if (excess > 0 || total_ > tail_.size()) kept.insert(kept.begin(), strf("(the end of {} bytes)", total_));
  return kept;
}

}  // namespace sandboxctl::broker
