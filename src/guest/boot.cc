#include "guest/boot.h"

#include <poll.h>
#include <sys/mount.h>
#include <sys/reboot.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>
// After sys/socket.h, whose types it uses.
#include <linux/vm_sockets.h>

#include <algorithm>

#include "base/beneath.h"
#include "base/file.h"
#include "guest/inner_cgroup.h"
#include "guest/inner_sandbox.h"

namespace sandboxctl::guest {
namespace {

/// The host has put them in the order in which they load.
Result<> load_modules() {
  const Fd folder = TRY(open_at(AT_FDCWD, "/modules", O_PATH));
  std::vector<DirectoryEntry> modules = TRY(list_directory(folder.get()));
  std::ranges::sort(modules, {}, &DirectoryEntry::name);
  for (const DirectoryEntry& module : modules) {
    const Fd file = TRY(open_at(folder.get(), module.name, O_RDONLY));
    TRY(sys(syscall(SYS_finit_module, file.get(), "", 0), "load the module {}", module.name));
    unlinkat(folder.get(), module.name.c_str(), 0);
  }
  return {};
}

Result<> mount_new(const char* type, const char* target, const char* options = nullptr) {
  TRY(make_folders_beneath(TRY(open_at(AT_FDCWD, "/", O_PATH)).get(), target));
  TRY(sys(mount(type, target, type, MS_NOSUID, options), "mount {}", target));
  return {};
}

/// A container cannot pivot away from the kernel's first root, so another goes on top.
Result<> make_guest_root() {
  TRY(mount_new("tmpfs", "/root", "mode=755"));
  TRY(sys(chdir("/root"), "enter the guest's root"));
  TRY(sys(mount(".", "/", nullptr, MS_MOVE, nullptr), "move the guest's root"));
  TRY(sys(chroot("."), "enter the guest's root"));
  TRY(mount_new("devtmpfs", "/dev"));
  TRY(mount_new("proc", "/proc"));
  TRY(mount_new("cgroup2", kCgroups, "nsdelegate"));
  return {};
}

/// A port's device appears a moment after its driver, and reads as ended until the host's side is announced.
Result<Fd> open_serial_port(uint32_t number) {
  for (int waited_ms = 0; waited_ms < 30'000; ++waited_ms, usleep(1000)) {
    // The device's own number follows those of the disks. Port 0 is reserved for a console.
    for (int device = 0; device < 4; ++device) {
      auto port = open_at(AT_FDCWD, strf("/dev/vport{}p{}", device, number + 1), O_RDWR);
      if (!port) continue;
      pollfd connected{.fd = port->get(), .events = POLLOUT};
      while (poll(&connected, 1, -1) < 0 || (connected.revents & POLLHUP) != 0) usleep(1000);
      return port;
    }
  }
  return fail(strf("port {} has not appeared", number));
}

Result<Fd> accept_vsock_port(uint32_t number) {
  const Fd listener = TRY(sys_fd(socket(AF_VSOCK, SOCK_STREAM | SOCK_CLOEXEC, 0), "make a vsock socket"));
  const sockaddr_vm address{.svm_family = AF_VSOCK, .svm_port = kFirstVsockPort + number, .svm_cid = VMADDR_CID_ANY};
  TRY(sys(bind(listener.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address), "bind a vsock port"));
  TRY(sys(listen(listener.get(), 1), "listen on a vsock port"));
  return sys_fd(accept4(listener.get(), nullptr, nullptr, SOCK_CLOEXEC), "accept on a vsock port");
}

Result<> boot(Transport transport) {
  umask(022);
  const Fd program = TRY(open_at(AT_FDCWD, "/init", O_RDONLY));
  TRY(load_modules());
  TRY(make_guest_root());
  // Every port is taken before any workload exists.
  Ports ports;
  for (uint32_t number = 0; number < kPorts; ++number) {
    ports[number] = TRY(transport == Transport::kVsock ? accept_vsock_port(number) : open_serial_port(number));
  }
  return run_inner_sandbox(ports, program.get());
}

}  // namespace

void stop_machine(const Error& why) {
  std::ignore = write_all(STDERR_FILENO, "sandboxctl-init: " + why.message + "\n");
  reboot(RB_AUTOBOOT);  // Every monitor takes this as the end.
  _exit(1);
}

int run_guest(Transport transport) {
  // Only a kernel's first process finds no /proc, so this cannot be started on a host by mistake.
  if (access("/proc/self", F_OK) == 0) return 2;
  stop_machine(boot(transport).error());
}

}  // namespace sandboxctl::guest
