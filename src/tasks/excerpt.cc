#include "tasks/excerpt.h"

#include <algorithm>

namespace sandboxctl::tasks {

void Excerpt::add(std::string_view bytes) {
  total_ += bytes.size();
  const size_t for_head = std::min(bytes.size(), head_room_ - head_.size());
  head_ += bytes.substr(0, for_head);
  tail_ += bytes.substr(for_head);
  if (tail_.size() > 2 * tail_room_) tail_.erase(0, tail_.size() - tail_room_);
}

std::string_view Excerpt::tail() const {
  return std::string_view(tail_).substr(tail_.size() - std::min(tail_.size(), tail_room_));
}

}  // namespace sandboxctl::tasks
