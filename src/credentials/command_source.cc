#include <poll.h>
#include <unistd.h>

#include <array>
#include <cstring>

#include "base/file.h"
#include "base/path.h"
#include "base/process.h"
#include "base/program.h"
#include "base/text.h"
#include "credentials/sources.h"

namespace sandboxctl::credentials {
namespace {

bool is_regular_file(const std::string& path) {
  struct stat status{};
  return stat(path.c_str(), &status) == 0 && S_ISREG(status.st_mode);
}

/// A command's standard output, in one buffer that is wiped.
class CommandOutput {
 public:
  explicit CommandOutput(Fd pipe) : pipe_(std::move(pipe)) {}
  ~CommandOutput() { wipe(buffer_); }

  /// -1 once every writer has closed it, which poll ignores.
  int fd() const { return pipe_.get(); }

  /// Takes what is in the pipe, without waiting.
  Result<> drain() {
    while (pipe_) {
      const ssize_t count = uninterrupted([&] { return read(fd(), buffer_.data() + size_, buffer_.size() - size_); });
      if (count < 0 && errno == EAGAIN) break;
      if (TRY(sys(count, "read the command's output")) == 0) pipe_.close();
      size_ += static_cast<size_t>(count);
      if (size_ > kMaxCommandOutputBytes) {
        return fail(strf("the command printed more than {} bytes", kMaxCommandOutputBytes));
      }
    }
    return {};
  }

  Secret value() const { return Secret(std::string_view(buffer_).substr(0, size_)); }

 private:
  Fd pipe_;
  std::string buffer_ = std::string(kMaxCommandOutputBytes + 1, '\0');
  size_t size_ = 0;
};

/// Waits for the process and not for the end of its output, which a daemon that it started may hold open.
Result<> collect_until_exit(const Process& process, CommandOutput& output, std::chrono::milliseconds patience,
                            int cancelled) {
  const auto deadline = std::chrono::steady_clock::now() + patience;
  for (;;) {
    const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline - std::chrono::steady_clock::now());
    if (left.count() <= 0) return fail(strf("the command did not finish within {} ms", patience.count()));
    std::array<pollfd, 3> events{{{cancelled, POLLIN}, {process.pidfd(), POLLIN}, {output.fd(), POLLIN}}};
    if (poll(events.data(), events.size(), static_cast<int>(left.count())) < 0 && errno != EINTR) {
      return fail_errno(errno, "wait for the command");
    }
    if (events[0].revents != 0) return fail("the run has ended");
    TRY(output.drain());
    if (events[1].revents != 0) return {};
  }
}

}  // namespace

Environment with_absolute_path(Environment caller) {
  const auto folders = absolute_folders(caller.get("PATH").value_or(""));
  caller.set("PATH", folders.empty() ? "/usr/local/bin:/usr/bin:/bin" : join(folders, ":"));
  return caller;
}

Result<std::string> find_program(const policy::CommandSource& source, const Environment& environment) {
  const std::string& name = source.arguments.front();
  if (name.contains('/')) {
    std::string program = TRY(absolute_path(join_path(source.directory, name)));
    if (is_program(program)) return program;
    return fail("the program is missing or not executable", strf("check {}", program));
  }
  if (auto program = search_program(name, environment.get("PATH").value_or(""))) return std::move(*program);
  return fail("the program is not in PATH", strf("install it; for a program beside the policy, write ./{}", name));
}

std::vector<std::string> files_named_by(const policy::CommandSource& source) {
  std::vector<std::string> files;
  const auto consider = [&](std::string_view name) {
    std::string path = join_path(source.directory, name);
    if (is_regular_file(path)) files.push_back(std::move(path));
  };
  for (const std::string_view argument : std::span(source.arguments).subspan(1)) {
    consider(argument);
    if (argument.contains('=')) consider(argument.substr(argument.find('=') + 1));
  }
  return files;
}

Result<Secret> run_source_command(const policy::CommandSource& source, const std::string& program,
                                  const Environment& environment, std::chrono::milliseconds patience, int cancelled) {
  FdPair pipe = TRY(make_pipe());
  TRY(set_nonblocking(pipe.first.get()));
  auto process = Process::spawn({.program = program,
                                 .arguments = source.arguments,
                                 .environment = environment.entries(),
                                 .descriptors = {-1, pipe.second.get(), -1},
                                 .directory = source.directory});
  if (!process) return fail_errno(process.error().errnum, "start the command");
  pipe.second.close();

  CommandOutput output(std::move(pipe.first));
  const auto collected = collect_until_exit(*process, output, patience, cancelled);
  process->kill_group();
  const ExitStatus status = process->wait();
  TRY(collected);
  if (status.as_shell_status() != 0) return fail("the command " + status.describe());
  return output.value();
}

}  // namespace sandboxctl::credentials
