// sandboxctl run --detach

#include <sys/wait.h>
#include <unistd.h>

#include "audit/record.h"
#include "base/file.h"
#include "base/text.h"
#include "cli/kept_output.h"
#include "cli/output.h"
#include "cli/run.h"
#include "supervisor/attendance.h"
#include "supervisor/threads.h"

namespace sandboxctl::cli {
namespace {

/// The descriptors that the caller left open to us. All of our own are close-on-exec.
std::vector<int> inherited_descriptors() {
  const auto folder = open_at(AT_FDCWD, "/proc/self/fd", O_RDONLY | O_DIRECTORY);
  const auto entries = folder ? list_directory(folder->get()) : Failure(folder.error());
  std::vector<int> inherited;
  if (!entries) return inherited;
  for (const DirectoryEntry& entry : *entries) {
    const int fd = parse_integer<int>(entry.name).value_or(0);
    if (fd > STDERR_FILENO && fcntl(fd, F_GETFD) == 0) inherited.push_back(fd);
  }
  return inherited;
}

/// The new process. Until the command has started it stays in the caller's job, with the caller's standard error, so
/// that it can be interrupted and its errors are seen.
class Detached {
 public:
  Detached(Fd parent, const Context& context) : parent_(std::move(parent)), context_(context) {}

  Result<int> run(RunCommand command, supervisor::Attendance& attendance) {
    null_ = TRY(open_at(AT_FDCWD, "/dev/null", O_RDWR));
    output_ = TRY(make_pipe());
    command.streams = {null_.get(), output_.second.get(), output_.second.get()};
    attendance.on_started = [this, also = std::move(attendance.on_started)](const std::string& run) -> Result<> {
      OutputKeeper keeper = TRY(OutputKeeper::make(TRY(StateDirectory::open(context_.caller)), run));
      if (also) TRY(also(run));
      return leave_caller(run, std::move(keeper));
    };
    return run_attended(command, context_, attendance);
  }

  /// Waits until all that was written is kept.
  void finish() {
    if (!keeping_.joinable()) return;
    for (const int fd : {STDERR_FILENO, output_.second.get()}) dup2(null_.get(), fd);
    keeping_.join();
  }

 private:
  Result<> leave_caller(const std::string& run, OutputKeeper keeper) {
    TRY(sys(setsid(), "leave the caller's session"));
    keeping_ = TRY(supervisor::start_thread(
        [own = std::move(keeper), from = output_.first.get()]() mutable { own.keep_all(from); }));
    // Whoever reads these, or waits for a lock on one, would otherwise wait for the whole run.
    for (const int fd : inherited_) dup3(null_.get(), fd, O_CLOEXEC);
    for (const int fd : {STDIN_FILENO, STDOUT_FILENO}) dup2(null_.get(), fd);
    dup2(output_.second.get(), STDERR_FILENO);
    std::ignore = write_all(parent_.get(), run);  // The run goes on if the caller has gone.
    parent_.close();
    return {};
  }

  Fd parent_;
  const Context& context_;
  std::vector<int> inherited_ = inherited_descriptors();
  Fd null_;
  FdPair output_;
  std::thread keeping_;
};

}  // namespace

Result<int> run_detached(const RunCommand& command, const Context& context, supervisor::Attendance& attendance) {
  FdPair news = TRY(make_pipe());
  const pid_t child = TRY(sys(fork(), "make a process for the run"));
  if (child == 0) {
    news.first.close();
    Detached detached(std::move(news.second), context);
    const Result<int> status = detached.run(command, attendance);
    if (!status) report(status.error());
    detached.finish();
    attendance.answer_waiting();
    _exit(status.value_or(supervisor::kStatusSetUpFailed));
  }
  news.second.close();
  const std::string run = TRY(read_all(news.first.get(), 64));
  if (audit::RunId::parse(run)) {
    TRY(print(run + "\n"));
    return 0;
  }
  int status = 0;
  TRY(sys(uninterrupted([&] { return waitpid(child, &status, 0); }), "wait for the run"));
  if (WIFEXITED(status) && WEXITSTATUS(status) != 0) return WEXITSTATUS(status);
  return fail("the run was ended before its command started");
}

}  // namespace sandboxctl::cli
