#include "tiers/microvm_machine.h"

#include <sys/mount.h>
#include <unistd.h>

#include <array>

#include "base/beneath.h"
#include "base/file.h"
#include "base/path.h"
#include "base/random.h"
#include "base/text.h"
#include "base/thread.h"
#include "hypervisor/firecracker.h"
#include "hypervisor/qemu.h"
#include "init/mount.h"

namespace sandboxctl::tiers {
namespace {

using std::chrono::steady_clock;
using MonitorKind = hypervisor::Monitor::Kind;

constexpr size_t kConsoleBytesKept = 8192;
constexpr size_t kConsoleLinesShown = 6;

std::chrono::milliseconds time_until(steady_clock::time_point deadline) {
  return std::max(std::chrono::ceil<std::chrono::milliseconds>(deadline - steady_clock::now()), {});
}

/// For root: the monitor's own id may not open /dev/kvm, so it gets a folder with a node of its own.
Result<Fd> private_kvm_device(uint32_t owner) {
  struct stat device{};
  TRY(sys(stat(hypervisor::kKvmDevice, &device), "examine {}", hypervisor::kKvmDevice));
  Fd folder = TRY(init::make_file_system("tmpfs", {{"size", "4096"}, {"mode", "755"}}, MOUNT_ATTR_NOEXEC));
  TRY(sys(mknodat(folder.get(), "kvm", S_IFCHR | 0600, device.st_rdev), "make a device for KVM"));
  TRY(sys(fchownat(folder.get(), "kvm", owner, owner, 0), "give KVM to the monitor"));
  // The places for its other devices.
  for (const char* name : {"null", "urandom"}) TRY(open_beneath(folder.get(), name, O_RDONLY | O_CREAT, 0));
  return folder;
}

}  // namespace

Result<std::unique_ptr<Machine>> Machine::start(const Host& host, const Cgroup& cgroup,
                                                const hypervisor::Monitor& monitor,
                                                const hypervisor::PreparedGuest& prepared,
                                                const hypervisor::MachinePlan& plan) {
  auto folder = TRY(workspace::Scratch::make(host.state, "machine-" + to_hex(random_bytes(8))));
  std::unique_ptr<Machine> machine(new Machine(monitor, std::move(folder)));
  TRY(machine->make_files(host, prepared, plan));
  const std::string& path = machine->folder_.path();
  if (monitor.kind == MonitorKind::kFirecracker) {
    CHECK(host.sandbox_id.has_value());
    hypervisor::Jail jail = TRY(hypervisor::make_jail(monitor, plan, prepared, path, *host.sandbox_id));
    machine->jail_ = std::move(jail.root);
    TRY(machine->start_keeper(host, cgroup, std::move(jail.keeper)));
  } else {
    TRY(machine->start_keeper(host, cgroup, hypervisor::plan_qemu(monitor, plan, prepared, path)));
  }
  return machine;
}

Machine::~Machine() {
  if (keeper_) kill();
  await_death();
}

Result<> Machine::make_files(const Host& host, const hypervisor::PreparedGuest& prepared,
                             const hypervisor::MachinePlan& plan) {
  const auto make = [&](const std::string& name) -> Result<Fd> {
    Fd file = TRY(open_beneath(folder_.fd(), name, O_WRONLY | O_CREAT | O_EXCL, 0600));
    if (const auto id = host.sandbox_id) TRY(sys(fchown(file.get(), *id, *id), "give {} to the monitor", name));
    return file;
  };
  const Fd init = TRY(open_at(AT_FDCWD, init_program(host), O_RDONLY));
  const Fd initramfs = TRY(make(hypervisor::kInitramfs));
  TRY(hypervisor::write_initramfs(initramfs.get(), prepared, monitor_.transport(), init.get()));
  for (const hypervisor::Disk& disk : plan.disks) {
    TRY(make(disk.label));
    TRY(hypervisor::format_disk(join_path(folder_.path(), disk.label), disk));
  }
  return {};
}

Result<> Machine::start_keeper(const Host& host, const Cgroup& cgroup, guest::KeeperPlan plan) {
  Fd kvm;
  if (monitor_.kind == MonitorKind::kQemuWithKvm && host.sandbox_id) {
    kvm = TRY(private_kvm_device(*host.sandbox_id));
    plan.shown.insert(plan.shown.begin(), {"", "/dev", guest::Shown::Use::kPassedDevices});
  } else if (monitor_.kind == MonitorKind::kQemuWithKvm) {
    plan.shown.push_back({hypervisor::kKvmDevice, hypervisor::kKvmDevice, guest::Shown::Use::kDevice});
  }
  std::vector<Fd> far_ends;
  std::vector<int> numbers;
  for (uint32_t port = 0; port < plan.descriptors; ++port) {
    FdPair pair = TRY(make_socket_pair());
    ports_[port] = std::move(pair.first);
    numbers.push_back(far_ends.emplace_back(std::move(pair.second)).get());
  }
  FdPair console = TRY(make_pipe());
  const auto rights = plan.jails_itself ? MachineHelper::Rights::kHostRoot : MachineHelper::Rights::kOwnUser;
  keeper_.emplace(TRY(MachineHelper::start(host, cgroup, guest::kKeeperMode, console.second.get(), numbers, rights)));
  console.second.close();
  console_reader_ = TRY(start_thread<std::jthread>(
      [this, fd = std::move(console.first)]() mutable { read_console(Fd(std::move(fd)).get()); }));
  keeper_->link.queue(plan);
  if (kvm) keeper_->link.queue(channel::PassedTree{}, std::move(kvm));
  if (!keeper_->link.drain()) return Failure(cause_of_end());
  return {};
}

Result<> Machine::await_boot(std::chrono::seconds patience) {
  const auto deadline = steady_clock::now() + patience;
  const auto booted = [&]() -> Result<> {
    if (jail_) TRY(connect_ports(deadline));
    // Booted is so short that it cannot be drawn out for long.
    Link control(TRY(duplicate(ports_[0].get())), wire::encode(guest::FromGuest(guest::Booted{})).size());
    const auto first = TRY(control.receive<guest::FromGuest>(time_until(deadline)));
    if (!std::holds_alternative<guest::Booted>(first.message)) return fail("it did not start with a greeting");
    return {};
  }();
  if (booted) return unlink_disks();
  const int errnum = booted.error().errnum;
  if (errnum == EPIPE) return fail_within("the guest did not boot", cause_of_end());
  kill();
  if (errnum != ETIMEDOUT) return fail_within("the guest broke the protocol", booted.error());
  return Failure(Error{strf("the guest did not boot in {} s", patience.count()), cause_of_end().remedy, ETIMEDOUT});
}

// The monitor has them open, so from now on their room is given back however the run ends.
Result<> Machine::unlink_disks() const {
  for (const std::string_view label : {guest::kWorkspaceDisk, guest::kScratchDisk}) {
    if (unlinkat(jail_ ? jail_.get() : folder_.fd(), std::string(label).c_str(), 0) < 0 && errno != ENOENT) {
      return fail_errno(errno, "remove the name of a disk");
    }
  }
  return {};
}

Result<> Machine::connect_ports(steady_clock::time_point deadline) {
  for (uint32_t port = 0; port < ports_.size();) {
    if (steady_clock::now() >= deadline) return Failure(Error{.errnum = ETIMEDOUT});
    ports_[port] = TRY(hypervisor::connect_to_guest(jail_.get(), port,
                                                    std::min(time_until(deadline), std::chrono::milliseconds(3000))));
    if (ports_[port]) {
      ++port;
    } else if (keeper_->process.ends_within(std::chrono::milliseconds(2))) {
      return Failure(Error{.errnum = EPIPE});
    }
  }
  return {};
}

void Machine::await_death() {
  const std::scoped_lock lock(reaping_);
  if (keeper_) keeper_->process.wait();
  if (console_reader_.joinable()) console_reader_.join();
}

Error Machine::cause_of_end() {
  if (!keeper_->process.ends_within(std::chrono::seconds(1))) kill();
  await_death();
  // The keeper passes on the monitor's end as a shell would.
  ExitStatus status = keeper_->process.wait();
  if (status.code > 128) status = {.signal = status.code - 128};
  Error error{status.as_shell_status() == 0 ? "the guest's kernel stopped"
                                            : strf("{} {}", monitor_.name(), status.describe())};
  std::vector<std::string> lines;
  for (const std::string_view line : split(console_, '\n')) {
    if (!trim(line).empty()) lines.push_back(strf("| {:.200}", trim(line)));
  }
  error.remedy = join(std::span(lines).last(std::min(lines.size(), kConsoleLinesShown)), "\n");
  return error;
}

void Machine::read_console(int console) {
  std::array<char, 4096> buffer{};
  for (ssize_t got = 0; (got = read(console, buffer.data(), buffer.size())) > 0;) {
    console_.append(buffer.data(), static_cast<size_t>(got));
    console_.erase(0, console_.size() - std::min(console_.size(), kConsoleBytesKept));
  }
}

}  // namespace sandboxctl::tiers
