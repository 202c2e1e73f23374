#include "supervisor/keeper.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <thread>

#include "base/file.h"
#include "base/program.h"
#include "supervisor/unsaved.h"

namespace sandboxctl::supervisor {
namespace {

enum KeeperFd { kLifelineFd = 3, kLockFd, kWorkspaceFd, kHomeFd };

/// Init sees its own link close at the same moment, and this lets the kernel finish killing the sandbox.
constexpr std::chrono::milliseconds kTimeToDie{50};
constexpr std::chrono::seconds kRetryInterval{1};

Result<KeptFolders> held_folders() {
  const auto copy = [](int fd) -> Result<Fd> {
    if (!S_ISDIR(TRY(stat_of(fd)).st_mode)) return Fd();
    return sys_fd(fcntl(fd, F_DUPFD_CLOEXEC, 0), "copy a descriptor");
  };
  return KeptFolders{TRY(copy(kWorkspaceFd)), TRY(copy(kHomeFd))};
}

}  // namespace

Result<std::unique_ptr<Keeper>> Keeper::start(const StateDirectory& state, const workspace::Workspace& kept, int lock,
                                              const std::string& run, const KeptFolders& folders) {
  FdPair lifeline = TRY(make_socket_pair());
  Process process = TRY(Process::spawn({
      .program = kOwnProgram,
      .arguments = {std::string(kKeeperName), kept.tenant(), kept.name(), run},
      .environment = {"SANDBOXCTL_HOME=" + state.path()},
      .descriptors = {-1, -1, -1, lifeline.second.get(), lock, folders.workspace.get(), folders.home.get()},
      .directory = "/",
  }));
  return std::unique_ptr<Keeper>(new Keeper(std::move(lifeline.first), std::move(process)));
}

void Keeper::take_over() {
  process_.disown();
  lifeline_ = Fd();
}

void Keeper::dismiss() const { process_.send_signal(SIGKILL); }

bool keeper_outwaits(const Error& error) {
  constexpr std::array kPassing = {ENOSPC, EDQUOT, EROFS, EACCES, EIO, ENFILE, ENOMEM};
  return std::ranges::count(kPassing, error.errnum) > 0;
}

Result<> keep(std::span<const std::string> words, const Environment& caller, const Clock& clock) {
  if (words.size() != 3) return fail("the keeper is started by `sandboxctl run`");
  // A service manager that stops the run's whole group must leave the keeper time to work.
  for (const int signal : {SIGTERM, SIGHUP, SIGXFSZ}) CHECK(std::signal(signal, SIG_IGN) != SIG_ERR);
  TRY(read_all(kLifelineFd, 0));
  // On a full disk the name stays the run's.
  std::ignore = workspace::Workspace::rename_holder(kLockFd, {strf("{}run {}", kKeeperHolder, words[2]), getpid()});
  for (;; std::this_thread::sleep_for(kRetryInterval)) {
    const auto rescued = [&]() -> Result<> {
      const StateDirectory state = TRY(StateDirectory::open(caller));
      const workspace::Workspace kept = TRY(TRY(workspace::Store::open(state, words[0], clock)).find(words[1]));
      KeptFolders folders = TRY(held_folders());
      std::ignore = shelter(state, kept, folders);  // Before another run sweeps them away.
      std::this_thread::sleep_for(kTimeToDie);
      return rescue(kept, std::move(folders));
    }();
    if (rescued || !keeper_outwaits(rescued.error())) return rescued;
    CHECK(std::signal(SIGTERM, SIG_DFL) != SIG_ERR);
  }
}

}  // namespace sandboxctl::supervisor
