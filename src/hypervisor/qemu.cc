#include "hypervisor/qemu.h"

#include <sys/stat.h>
#include <unistd.h>

#include <thread>

#include "base/file.h"
#include "base/path.h"

namespace sandboxctl::hypervisor {
namespace {

/// An emulated processor's time-stamp counter is the host's. The guest's own attempt to time it can hang.
uint64_t counter_khz() {
#ifdef __x86_64__
  using std::chrono::steady_clock;
  const auto reading = [] {
    for (;;) {
      const auto before = steady_clock::now();
      const uint64_t count = __builtin_ia32_rdtsc();
      if (steady_clock::now() - before < std::chrono::microseconds(5)) return std::pair(before, count);
    }
  };
  const auto [began, first] = reading();
  std::this_thread::sleep_for(std::chrono::milliseconds(5));
  const auto [ended, last] = reading();
  return (last - first) * 1'000'000 / static_cast<uint64_t>(std::chrono::nanoseconds(ended - began).count());
#else
  return 1'000'000;  // Elsewhere QEMU counts nanoseconds.
#endif
}

void show_if_present(guest::KeeperPlan& keeper, const std::string& path) {
  if (const auto target = read_link(AT_FDCWD, path); target && parent_path(path) == "/") {
    keeper.links.push_back({path, *target});
  } else if (access(path.c_str(), F_OK) == 0) {
    keeper.shown.push_back({path, path});
  }
}

void show_program(guest::KeeperPlan& keeper, const std::string& program) {
  for (const char* path : {"/usr", "/bin", "/lib", "/lib64", "/etc/ld.so.cache"}) show_if_present(keeper, path);
  for (const char* device : {"/dev/null", "/dev/urandom"}) {
    keeper.shown.push_back({device, device, guest::Shown::Use::kDevice});
  }
  if (path_beneath(program, "/usr")) return;
  const std::string prefix = parent_path(parent_path(program));
  for (const std::string& path : {program, join_path(prefix, "share/qemu"), join_path(prefix, "lib/qemu")}) {
    show_if_present(keeper, path);
  }
}

}  // namespace

guest::KeeperPlan plan_qemu(const Monitor& qemu, const MachinePlan& plan, const PreparedGuest& prepared,
                            const std::string& folder) {
  const bool emulates = qemu.kind == Monitor::Kind::kQemuEmulating;
  guest::KeeperPlan keeper{.command = {qemu.program, "-nodefaults", "-no-user-config", "-no-reboot"},
                           .descriptors = guest::kPorts};
  const auto add = [&](const char* option, std::string value) {
    keeper.command.insert(keeper.command.end(), {option, std::move(value)});
  };
  show_program(keeper, qemu.program);
  add("-sandbox", "on,obsolete=deny,elevateprivileges=deny,spawn=deny,resourcecontrol=deny");
  add("-machine", "microvm,acpi=on,pit=on,pic=on,rtc=on,mem-merge=off,dump-guest-core=off");
  add("-accel", emulates ? "tcg,tb-size=256" : "kvm");
  add("-cpu", emulates ? "qemu64,+ssse3,+sse4.1,+sse4.2,+popcnt" : "host,-vmx,-svm");
  add("-smp", strf("{}", plan.processors));
  add("-m", strf("{}M", plan.memory_mb));
  add("-nic", "none");
  add("-display", "none");
  add("-serial", "stdio");

  // The compressed kernel places itself at a random address, which is worth its time where the machine is a boundary.
  keeper.shown.push_back({emulates ? prepared.uncompressed_kernel() : prepared.kernel(), "/machine/kernel"});
  keeper.shown.push_back({join_path(folder, kInitramfs), "/machine/initramfs"});
  add("-kernel", "/machine/kernel");
  add("-initrd", "/machine/initramfs");
  // An emulator is slow over code that is changed, as when a kernel takes its locks out for one processor.
  const std::string options =
      emulates ? strf("reboot=t mitigations=off noreplace-smp tsc=reliable tsc_early_khz={}", counter_khz())
               : "reboot=t";
  add("-append", kernel_command_line(guest::Transport::kSerial, options));

  add("-global", "virtio-mmio.force-legacy=false");
  add("-device", strf("virtio-serial-device,max_ports={}", guest::kPorts + 1));
  for (uint32_t port = 0; port < guest::kPorts; ++port) {
    add("-chardev", strf("socket,id=port{},fd={}", port, port + 3));
    add("-device", strf("virtserialport,chardev=port{},nr={}", port, port + 1));
  }
  for (const Disk& disk : plan.disks) {
    keeper.shown.push_back({join_path(folder, disk.label), "/machine/" + disk.label, guest::Shown::Use::kWrite});
    keeper.max_file_bytes = std::max(keeper.max_file_bytes, disk.bytes);
    add("-drive", strf("if=none,id={0},file=/machine/{0},format=raw,cache=unsafe,werror=report", disk.label));
    add("-device", "virtio-blk-device,drive=" + disk.label);
  }
  return keeper;
}

}  // namespace sandboxctl::hypervisor
