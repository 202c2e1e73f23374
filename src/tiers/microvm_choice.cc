#include "tiers/microvm_choice.h"

#include <sys/utsname.h>
#include <unistd.h>

#include "base/file.h"
#include "base/path.h"
#include "base/text.h"
#include "hypervisor/qemu.h"
#include "hypervisor/tools.h"
#include "tiers/microvm_machine.h"

namespace sandboxctl::tiers {
namespace {

/// With KVM a boot takes well under a second. Some nested hosts offer a /dev/kvm on which it never ends.
constexpr std::chrono::seconds kBootCheckPatience{10};
constexpr const char* kBootChecksFile = "boot-checks";
constexpr size_t kBootChecksKept = 8;
constexpr std::string_view kBootWorks = "ok";

/// Lines of "KEY VERDICT", the newest first. They are in the guest's folder, or if that is another's in ours.
class BootChecks {
 public:
  BootChecks(const Host& host, const hypervisor::PreparedGuest& prepared) : host_(host), prepared_(prepared) {}

  std::optional<std::string> recall(const hypervisor::Monitor& monitor) const {
    const std::string key = key_for(monitor);
    for (const std::string& folder : {join_path(host_.state.path(), "guest"), prepared_.folder}) {
      const std::string text = read_file(AT_FDCWD, join_path(folder, kBootChecksFile), 65536).value_or("");
      for (const std::string_view line : split(text, '\n')) {
        if (line.starts_with(key)) return std::string(line.substr(key.size()));
      }
    }
    return std::nullopt;
  }

  Result<> remember(const hypervisor::Monitor& monitor, std::string_view verdict) const {
    const bool is_ours = access(prepared_.folder.c_str(), W_OK) == 0;
    const Fd folder = TRY(is_ours ? open_at(AT_FDCWD, prepared_.folder, O_RDONLY) : host_.state.folder("guest"));
    std::vector<std::string> lines{key_for(monitor) + printable(verdict)};
    const std::string before = read_file(folder.get(), kBootChecksFile, 65536).value_or("");
    for (const std::string_view line : split(before, '\n')) {
      if (lines.size() < kBootChecksKept) lines.emplace_back(line);
    }
    return publish_file(folder.get(), kBootChecksFile, join(lines, "\n"), 0644, IfExists::kReplace);
  }

 private:
  std::string key_for(const hypervisor::Monitor& monitor) const {
    std::string key(trim(read_file(AT_FDCWD, "/proc/sys/kernel/random/boot_id", 64).value_or("")));
    for (const std::string& path : {monitor.program, prepared_.kernel()}) {
      struct stat status{};
      if (stat(path.c_str(), &status) == 0) key += strf("/{}.{}", status.st_size, status.st_mtime);
    }
    return key + " ";
  }

  const Host& host_;
  const hypervisor::PreparedGuest& prepared_;
};

Result<> check_kvm(const Host& host, const hypervisor::Monitor& monitor, const hypervisor::PreparedGuest& prepared,
                   BootCheck check) {
  if (access(hypervisor::kKvmDevice, R_OK | W_OK) < 0) {
    if (errno == ENOENT) return fail("there is no /dev/kvm", "turn virtualization on in the firmware, or for this VM");
    return fail("you may not use /dev/kvm", "sudo usermod -aG kvm $USER, and log in again");
  }
  const BootChecks checks(host, prepared);
  auto verdict = check == BootCheck::kRemembered ? checks.recall(monitor) : std::nullopt;
  if (!verdict) {
    const Cgroup none;
    const auto machine = TRY(Machine::start(host, none, monitor, prepared, {.memory_mb = 256}));
    const auto booted = machine->await_boot(kBootCheckPatience);
    verdict = booted ? std::string(kBootWorks) : strf("{} {}", booted.error().message, booted.error().remedy);
    std::ranges::replace(*verdict, '\n', ' ');
    TRY(checks.remember(monitor, trim(*verdict)));
  }
  if (*verdict == kBootWorks) return {};
  return fail(strf("{} does not work with this host's KVM: {}", monitor.name(), trim(*verdict)),
              "to try it again: sandboxctl guest check");
}

Result<> check_architecture() {
  utsname system{};
  TRY(sys(uname(&system), "ask for the machine's architecture"));
  if (std::string_view(system.machine) == "x86_64") return {};
  return fail(strf("the microvm tier needs x86-64, and this host is {}", system.machine), "use --tier gvisor");
}

}  // namespace

Result<MonitorChoice> choose_monitor(const Host& host, BootCheck check) {
  using Kind = hypervisor::Monitor::Kind;
  TRY(check_architecture());
  const std::string search_path = host.caller.get("PATH").value_or("/usr/local/bin:/usr/bin");
  const auto firecracker = hypervisor::find_program("firecracker", search_path);
  const auto qemu = hypervisor::find_program(hypervisor::kQemuProgram, search_path);
  const std::string install_qemu = "sudo apt-get install qemu-system-x86";
  if (!firecracker && !qemu)
    return fail("the microvm tier needs QEMU or Firecracker, and neither is on PATH", install_qemu);

  MonitorChoice choice;
  choice.prepared = TRY(hypervisor::find_guest(host.state, host.caller));
  const auto works = [&](hypervisor::Monitor monitor) {
    choice.monitor = std::move(monitor);
    const auto checked = check_kvm(host, choice.monitor, choice.prepared, check);
    if (!checked) choice.passed_over.push_back(checked.error());
    return checked.has_value();
  };
  if (firecracker) {
    const auto jailer = hypervisor::find_program("jailer", search_path);
    if (!jailer) {
      choice.passed_over.push_back({"Firecracker's jailer is not on PATH", "install it from the same release"});
    } else if (!host.sandbox_id) {
      choice.passed_over.push_back({"Firecracker's jailer needs root", "run as root"});
    } else if (works({Kind::kFirecracker, *firecracker, *jailer})) {
      return choice;
    }
  }
  if (!qemu) return fail(choice.passed_over[0].message, strf("{}\nor: {}", choice.passed_over[0].remedy, install_qemu));
  if (works({Kind::kQemuWithKvm, *qemu})) return choice;
  choice.monitor.kind = Kind::kQemuEmulating;
  if (host.allow_emulation) return choice;
  const Error& why = choice.passed_over.back();
  return fail("the microvm tier needs KVM, but " + why.message,
              why.remedy + "\nor, for tests only, since it is not a security boundary: --allow-emulation");
}

std::string describe(const MonitorChoice& choice) {
  using Kind = hypervisor::Monitor::Kind;
  const Kind kind = choice.monitor.kind;
  return strf("Linux {} under {}", choice.prepared.release,
              kind == Kind::kFirecracker   ? "Firecracker; sandboxctl's support for it has not yet run on hardware"
              : kind == Kind::kQemuWithKvm ? "QEMU with KVM"
                                           : "QEMU, only with --allow-emulation, which is not a security boundary");
}

}  // namespace sandboxctl::tiers
