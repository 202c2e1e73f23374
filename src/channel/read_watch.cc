#include "channel/read_watch.h"

#include <fnmatch.h>
#include <sys/inotify.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstring>

#include "base/path.h"

namespace sandboxctl::channel {
namespace {

/// More than the kernel's queue holds. A workload that adds events as fast as they are read gets the label.
constexpr int kMaxQueueReads = 1024;

}  // namespace

std::optional<LabelRead> ReadWatch::poll() {
  if (fired_) return std::nullopt;
  std::optional<LabelRead> found;
  for (int reads = 0; reads < kMaxQueueReads && !found; ++reads) {
    std::array<char, 16384> buffer;
    const ssize_t size = uninterrupted([&] { return read(queue_.get(), buffer.data(), buffer.size()); });
    if (size < 0 && errno == EAGAIN) return std::nullopt;
    if (size <= 0) break;
    std::string_view events(buffer.data(), static_cast<size_t>(size));
    while (events.size() >= sizeof(inotify_event) && !found) {
      inotify_event event{};
      std::memcpy(&event, events.data(), sizeof event);
      const std::string_view padded = events.substr(sizeof event, event.len);
      found = judge(event.wd, event.mask, std::string(padded.substr(0, padded.find('\0'))));
      events.remove_prefix(sizeof event + padded.size());
    }
  }
  fired_ = true;
  return found.value_or(LabelRead{watched_.label, LabelRead::Cause::kEventsLost});
}

std::optional<LabelRead> ReadWatch::judge(int watch, uint32_t mask, const std::string& name) const {
  if ((mask & IN_Q_OVERFLOW) != 0) return LabelRead{watched_.label, LabelRead::Cause::kEventsLost};
  const auto position = static_cast<size_t>(watch) - 1;
  const auto place = [&] { return position < watched_.places.size() ? watched_.places[position] : "..."; };
  if ((mask & IN_UNMOUNT) != 0) return LabelRead{watched_.label, LabelRead::Cause::kUnmounted, place()};
  const bool folder = (mask & IN_ISDIR) != 0;
  const auto awaited = [&](const std::string& pattern) {
    return pattern == "**" ? folder : pattern == name || fnmatch(pattern.c_str(), name.c_str(), 0) == 0;
  };
  const bool opened = (mask & IN_OPEN) != 0 && !folder;
  const bool unwatched = (mask & (IN_CREATE | IN_MOVED_TO)) != 0 &&
                         ((folder && watch > watched_.last_lookout) || std::ranges::any_of(watched_.awaited, awaited));
  if (!opened && !unwatched) return std::nullopt;
  return LabelRead{watched_.label, opened ? LabelRead::Cause::kOpened : LabelRead::Cause::kAppeared,
                   name.empty() ? place() : join_path(place(), name)};
}

}  // namespace sandboxctl::channel
