#include "hypervisor/firecracker.h"

#include <poll.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <boost/json/serialize.hpp>
#include <boost/json/value.hpp>
#include <cstdio>

#include "base/beneath.h"
#include "base/file.h"
#include "base/path.h"
#include "base/text.h"

namespace sandboxctl::hypervisor {
namespace {

constexpr const char* kVsockName = "vsock";
constexpr const char* kConfigurationName = "machine.json";
constexpr const char* kJailId = "sandbox";
constexpr uint32_t kMaxFirecrackerProcessors = 32;
constexpr uint32_t kFirstGuestAddress = 3;

/// A copy, so that nothing in the jail leads to the prepared guest.
Result<> copy_into(int jail, const char* name, const std::string& source) {
  const Fd from = TRY(open_at(AT_FDCWD, source, O_RDONLY));
  const Fd to = TRY(open_beneath(jail, name, O_WRONLY | O_CREAT | O_EXCL, 0444));
  TRY(copy_rest(from.get(), to.get(), "copy " + source));
  TRY(sys(fchmod(to.get(), 0444), "let Firecracker read {}", name));
  return {};
}

}  // namespace

std::string firecracker_configuration(const MachinePlan& plan) {
  namespace json = boost::json;
  json::array drives;
  for (const Disk& disk : plan.disks) {
    drives.push_back(json::object{{"drive_id", disk.label},
                                  {"path_on_host", "/" + disk.label},
                                  {"is_root_device", false},
                                  {"is_read_only", false}});
  }
  // The specification takes 1 or an even number.
  const uint32_t processors =
      std::min(plan.processors == 1 ? 1 : (plan.processors + 1) / 2 * 2, kMaxFirecrackerProcessors);
  return json::serialize(json::object{
      {"boot-source", json::object{{"kernel_image_path", "/kernel"},
                                   {"initrd_path", strf("/{}", kInitramfs)},
                                   {"boot_args", kernel_command_line(guest::Transport::kVsock, "reboot=k")}}},
      {"drives", drives},
      {"machine-config", json::object{{"vcpu_count", processors}, {"mem_size_mib", plan.memory_mb}, {"smt", false}}},
      {"vsock", json::object{{"guest_cid", kFirstGuestAddress}, {"uds_path", strf("/{}", kVsockName)}}},
  });
}

Result<Jail> make_jail(const Monitor& firecracker, const MachinePlan& plan, const PreparedGuest& prepared,
                       const std::string& folder, uint32_t user) {
  const Fd base = TRY(open_at(AT_FDCWD, folder, O_PATH));
  Jail jail;
  jail.root = TRY(make_folders_beneath(base.get(), strf("{}/{}/root", last_component(firecracker.program), kJailId)));
  const int root = jail.root.get();
  TRY(copy_into(root, "kernel", prepared.uncompressed_kernel()));
  // The jailer copies Firecracker itself, and binds that by the same limit on a file's size.
  auto largest = static_cast<uint64_t>(TRY(stat_of(TRY(open_at(AT_FDCWD, firecracker.program, O_PATH)).get())).st_size);
  std::vector<std::string> names{kInitramfs};
  for (const Disk& disk : plan.disks) {
    names.push_back(disk.label);
    largest = std::max(largest, disk.bytes);
  }
  for (const std::string& name : names)
    TRY(sys(renameat(base.get(), name.c_str(), root, name.c_str()), "move {}", name));
  const Fd configuration = TRY(open_beneath(root, kConfigurationName, O_WRONLY | O_CREAT | O_EXCL, 0444));
  TRY(write_all(configuration.get(), firecracker_configuration(plan)));
  TRY(sys(fchmod(configuration.get(), 0444), "let Firecracker read its configuration"));

  // The keeper has made the PID and network namespaces and joined the run's cgroups, so the jailer is asked for none.
  const std::string id = strf("{}", user);
  jail.keeper = {.command = {firecracker.jailer, "--id", kJailId, "--exec-file", firecracker.program, "--uid", id,
                             "--gid", id, "--chroot-base-dir", folder, "--resource-limit", strf("fsize={}", largest),
                             "--", "--no-api", "--config-file", strf("/{}", kConfigurationName)},
                 .jails_itself = true};
  return jail;
}

Result<Fd> connect_to_guest(int jail, uint32_t port, std::chrono::milliseconds patience) {
  // The jail is Firecracker's, and a link in it could lead to any socket of the host.
  const auto place = open_beneath(jail, kVsockName, O_PATH);
  if (!place) return place.error().errnum == ENOENT ? Result<Fd>(Fd()) : Failure(place.error());
  sockaddr_un address{.sun_family = AF_UNIX};
  descriptor_path(place->get()).copy(address.sun_path, sizeof address.sun_path - 1);
  Fd connection = TRY(sys_fd(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0), "make a socket"));
  if (connect(connection.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) < 0) {
    return errno == ECONNREFUSED || errno == EAGAIN ? Result<Fd>(Fd()) : fail_errno(errno, "connect to Firecracker");
  }
  TRY(sys(fcntl(connection.get(), F_SETFL, 0), "make a socket blocking"));
  if (!TRY(ask_for_port(connection.get(), guest::kFirstVsockPort + port, patience))) return Fd();
  return connection;
}

Result<bool> ask_for_port(int socket, uint32_t port, std::chrono::milliseconds patience) {
  constexpr size_t kLongestAnswer = std::string_view("OK 4294967295\n").size();
  const std::string request = strf("CONNECT {}\n", port);
  if (send(socket, request.data(), request.size(), MSG_NOSIGNAL) < 0) return false;
  std::string answer;
  while (!answer.ends_with('\n') && answer.size() < kLongestAnswer) {
    pollfd readable{.fd = socket, .events = POLLIN};
    char next = 0;
    // Firecracker closes the connection if nothing in the guest listens.
    if (poll(&readable, 1, static_cast<int>(patience.count())) <= 0 || read(socket, &next, 1) <= 0) return false;
    answer += next;
  }
  const bool is_line = answer.starts_with("OK ") && answer.ends_with('\n');
  if (is_line && parse_integer<uint32_t>(answer.substr(3, answer.size() - 4))) return true;
  return fail(strf("Firecracker answered '{}' to a request for a port", printable(answer)));
}

}  // namespace sandboxctl::hypervisor
