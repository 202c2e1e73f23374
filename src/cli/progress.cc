#include "cli/progress.h"

#include <unistd.h>

#include <memory>

#include "base/file.h"
#include "cli/texts.h"

namespace sandboxctl::cli {
namespace {

class ProgressLine {
 public:
  explicit ProgressLine(std::string doing) : doing_(std::move(doing)) {}
  ProgressLine(const ProgressLine&) = delete;
  ~ProgressLine() {
    if (drawn_) std::ignore = write_all(STDERR_FILENO, kEraseLine);
  }

  void show(uint64_t files, uint64_t bytes) {
    const auto now = std::chrono::steady_clock::now();
    if (now < next_) return;
    next_ = now + kInterval;
    drawn_ = true;
    std::ignore = write_all(STDERR_FILENO, strf("{}{}: {}{}", kEraseLine, doing_,
                                                files == 0 ? "" : count_text(files, "file") + ", ", size_text(bytes)));
  }

 private:
  static constexpr std::string_view kEraseLine = "\r\x1b[K";
  static constexpr std::chrono::milliseconds kInterval{200};

  std::string doing_;
  std::chrono::steady_clock::time_point next_ = std::chrono::steady_clock::now() + kInterval;
  bool drawn_ = false;
};

}  // namespace

workspace::Progress terminal_progress(std::string doing) {
  if (isatty(STDERR_FILENO) != 1) return {};
  return [line = std::make_shared<ProgressLine>(std::move(doing))](uint64_t files, uint64_t bytes) {
    line->show(files, bytes);
  };
}

}  // namespace sandboxctl::cli
