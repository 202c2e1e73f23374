#include "guest/streams.h"

#include <poll.h>
#include <unistd.h>

#include "base/file.h"

namespace sandboxctl::guest {

void pump(int from, int to) {
  std::string buffer(size_t{128} * 1024, '\0');
  for (;;) {
    const ssize_t got = uninterrupted([&] { return read(from, buffer.data(), buffer.size()); });
    if (got <= 0 || !write_all(to, {buffer.data(), static_cast<size_t>(got)})) return;
  }
}

Result<> read_exactly(int fd, void* buffer, size_t size) {
  for (size_t filled = 0; filled < size;) {
    const ssize_t got = uninterrupted([&] { return read(fd, static_cast<char*>(buffer) + filled, size - filled); });
    if (got == 0 || (got < 0 && errno == ECONNRESET)) return Failure(Error{"the other end has closed", {}, EPIPE});
    filled += static_cast<size_t>(TRY(sys(got, "read from a port")));
  }
  return {};
}

Result<> drain_within(Link& link, std::chrono::milliseconds patience) {
  for (;;) {
    TRY(link.flush());
    if (link.queued_bytes() == 0) return {};
    pollfd writable{.fd = link.fd(), .events = POLLOUT};
    const int ready = uninterrupted([&] { return poll(&writable, 1, static_cast<int>(patience.count())); });
    if (TRY(sys(ready, "wait to send a message")) == 0) {
      return Failure(Error{strf("nothing was read for {} ms", patience.count()), {}, ETIMEDOUT});
    }
  }
}

}  // namespace sandboxctl::guest
