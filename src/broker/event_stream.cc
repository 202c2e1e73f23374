#include "broker/event_stream.h"

#include <algorithm>

#include "base/text.h"

namespace sandboxctl::broker {
namespace {

constexpr size_t kMaxEventIdBytes = 1024;
constexpr size_t kRoomForFieldName = 16;

}  // namespace

Result<> EventStream::feed(std::string_view bytes, const std::function<void(std::string_view)>& on_message) {
  while (!bytes.empty()) {
    if (std::exchange(after_return_, false) && bytes[0] == '\n') {
      bytes.remove_prefix(1);
      continue;
    }
    const auto end =
        static_cast<size_t>(std::ranges::find_if(bytes, [](char c) { return c == '\n' || c == '\r'; }) - bytes.begin());
    if (data_.size() + line_.size() + end > max_bytes_ + kRoomForFieldName) return fail("an event is too long");
    line_ += bytes.substr(0, end);
    if (end == bytes.size()) break;
    after_return_ = bytes[end] == '\r';
    bytes.remove_prefix(end + 1);

    const std::string whole = std::exchange(line_, {});
    std::string_view line = whole;
    if (std::exchange(first_line_, false) && line.starts_with("\xef\xbb\xbf")) line.remove_prefix(3);
    if (!line.empty()) {
      take_field(line);
      continue;
    }
    last_id_ = id_;
    std::string data = std::exchange(data_, {});
    if (!data.empty()) data.pop_back();
    if (data.size() > max_bytes_) return fail("an event is too long");
    if (!std::exchange(other_type_, false) && !trim(data).empty()) on_message(data);
  }
  return {};
}

void EventStream::take_field(std::string_view line) {
  const std::string_view name = line.substr(0, line.find(':'));
  std::string_view value = line.substr(std::min(line.size(), name.size() + 1));
  if (value.starts_with(' ')) value.remove_prefix(1);
  if (name == "data") {
    data_.append(value).push_back('\n');
  } else if (name == "event") {
    other_type_ = !value.empty() && value != "message";
  } else if (name == "id") {
    // It goes back in a header, so one that could not is as good as none.
    const bool fits =
        value.size() <= kMaxEventIdBytes && std::ranges::all_of(value, [](char c) { return c >= ' ' && c <= '~'; });
    id_ = fits ? value : "";
  } else if (const auto delay = parse_integer<uint32_t>(value); name == "retry" && delay) {
    retry_ = std::chrono::milliseconds(*delay);
  }
}

void EventStream::resume() {
  line_.clear();
  data_.clear();
  id_ = last_id_;
  other_type_ = after_return_ = false;
  first_line_ = true;
}

}  // namespace sandboxctl::broker
