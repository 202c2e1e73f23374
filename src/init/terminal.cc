#include "init/terminal.h"

#include <sys/ioctl.h>
#include <sys/wait.h>
#include <termios.h>
#include <unistd.h>

#include <algorithm>
#include <climits>
#include <csignal>

#include "base/file.h"
#include "confine/privileges.h"

namespace sandboxctl::init {
namespace {

Result<Fd> open_inner_side(int outer) {
  auto inner = sys_fd(ioctl(outer, TIOCGPTPEER, O_RDWR | O_NOCTTY | O_CLOEXEC), "open a terminal");
  if (inner || inner.error().errnum != ENOTTY) return inner;
  unsigned number = 0;  // gVisor opens it only by name.
  TRY(sys(ioctl(outer, TIOCGPTN, &number), "ask for a terminal's number"));
  return open_at(AT_FDCWD, strf("/dev/pts/{}", number), O_RDWR);
}

}  // namespace

Result<FdPair> open_terminal(const channel::TerminalSettings& settings) {
  Fd outer = TRY(open_at(AT_FDCWD, "/dev/pts/ptmx", O_RDWR));
  const int unlocked = 0;
  TRY(sys(ioctl(outer.get(), TIOCSPTLCK, &unlocked), "unlock a terminal"));
  Fd inner = TRY(open_inner_side(outer.get()));

  termios modes{};
  TRY(sys(tcgetattr(inner.get(), &modes), "read a terminal's modes"));
  modes.c_iflag = settings.input_flags;
  modes.c_oflag = settings.output_flags;
  modes.c_lflag = settings.local_flags;
  std::copy_n(settings.control_characters.begin(), std::min<size_t>(settings.control_characters.size(), NCCS),
              modes.c_cc);
  TRY(sys(tcsetattr(inner.get(), TCSANOW, &modes), "set a terminal's modes"));
  const winsize size{settings.size.rows, settings.size.columns};
  TRY(sys(ioctl(inner.get(), TIOCSWINSZ, &size), "set a terminal's size"));
  return FdPair{std::move(outer), std::move(inner)};
}

void resize_terminal(int inner, channel::WindowSize size, std::optional<pid_t> group_to_tell) {
  const winsize wanted{size.rows, size.columns};
  if (ioctl(inner, TIOCSWINSZ, &wanted) < 0 || !group_to_tell) return;
  const pid_t foreground = tcgetpgrp(inner);
  if (const pid_t group = foreground > 1 ? foreground : *group_to_tell; group > 1) kill(-group, SIGWINCH);
}

Result<> take_terminal(int inner) {
  TRY(sys(ioctl(inner, TIOCSCTTY, 0), "take control of a terminal"));
  return {};
}

void follow_child(pid_t child) {
  if (close_range(0, INT_MAX, 0) < 0 || !confine::drop_privileges()) {
    kill(child, SIGKILL);
    _exit(127);
  }
  for (int status = 0; uninterrupted([&] { return waitpid(child, &status, WUNTRACED); }) > 0;) {
    if (WIFEXITED(status)) _exit(WEXITSTATUS(status));
    if (WIFSIGNALED(status)) reset_signals();
    kill(getpid(), WIFSIGNALED(status) ? WTERMSIG(status) : SIGSTOP);
  }
  _exit(127);
}

}  // namespace sandboxctl::init
