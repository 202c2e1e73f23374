#include "init/tracee.h"

#include <elf.h>
#include <linux/audit.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <unistd.h>

#include <array>
#include <climits>
#include <csignal>

#include "base/file.h"
#include "base/text.h"

namespace sandboxctl::init {
namespace {

constexpr uint64_t kStatusRefused = 126;
constexpr size_t kMaxRefusalBytes = 2048;

template <typename T>
bool move_registers(__ptrace_request request, pid_t pid, int set, T& values) {
  iovec place{&values, sizeof values};
  return ptrace(request, pid, set, &place) == 0;
}

// replace_call() is for a stop on entry to a system call. repeat_call() is for one on exit, and steps back over the
// instruction that made it.
#if defined(__x86_64__)
constexpr uint32_t kOwnArchitecture = AUDIT_ARCH_X86_64;

uint64_t stack_pointer(const user_regs_struct& registers) { return registers.rsp; }

bool replace_call(pid_t pid, user_regs_struct& registers, int number, std::array<uint64_t, 3> arguments) {
  registers.orig_rax = static_cast<uint64_t>(number);
  std::tie(registers.rdi, registers.rsi, registers.rdx) = std::tuple_cat(arguments);
  return move_registers(PTRACE_SETREGSET, pid, NT_PRSTATUS, registers);
}

bool repeat_call(pid_t pid, user_regs_struct& registers) {
  registers.rip -= 2;
  return move_registers(PTRACE_SETREGSET, pid, NT_PRSTATUS, registers);
}
#elif defined(__aarch64__)
constexpr uint32_t kOwnArchitecture = AUDIT_ARCH_AARCH64;

uint64_t stack_pointer(const user_regs_struct& registers) { return registers.sp; }

bool replace_call(pid_t pid, user_regs_struct& registers, int number, std::array<uint64_t, 3> arguments) {
  std::copy(arguments.begin(), arguments.end(), registers.regs);
  return move_registers(PTRACE_SETREGSET, pid, NT_PRSTATUS, registers) &&
         move_registers(PTRACE_SETREGSET, pid, NT_ARM_SYSTEM_CALL, number);
}

bool repeat_call(pid_t pid, user_regs_struct& registers) {
  registers.pc -= 4;
  return move_registers(PTRACE_SETREGSET, pid, NT_PRSTATUS, registers);
}
#else
#error "The exec gate knows the registers of x86-64 and AArch64."
#endif

iovec remote(uint64_t address, size_t size) { return {std::bit_cast<void*>(address), size}; }

bool is_fault(int signal) {
  return signal == SIGSEGV || signal == SIGBUS || signal == SIGILL || signal == SIGFPE || signal == SIGTRAP ||
         signal == SIGSYS;
}

}  // namespace

std::string program_of(pid_t pid) {
  std::array<char, PATH_MAX> path;
  const ssize_t size = readlink(strf("/proc/{}/exe", pid).c_str(), path.data(), path.size());
  return size > 0 && size < PATH_MAX ? std::string(path.data(), static_cast<size_t>(size)) : std::string();
}

void read_arguments(pid_t pid, channel::ExecRequested& request) {
  // The kernel's own bound on a command line is 6 MiB.
  const auto text = read_file(AT_FDCWD, strf("/proc/{}/cmdline", pid), size_t{8} << 20);
  request.arguments_cut = !text || text->empty();
  if (request.arguments_cut) return;
  size_t bytes = 0;
  for (const std::string_view argument : split(std::string_view(*text).substr(0, text->size() - 1), '\0')) {
    bytes += argument.size() + sizeof(uint64_t);
    request.arguments_cut = bytes > channel::kMaxArgumentBytes;
    if (request.arguments_cut) return;
    request.arguments.emplace_back(argument);
  }
}

std::string read_path_argument(pid_t pid, uint64_t address) {
  // A read stops early at the first page that is not there.
  std::array<char, PATH_MAX + 1> path{};
  const iovec here{path.data(), PATH_MAX};
  const iovec there = remote(address, PATH_MAX);
  process_vm_readv(pid, &here, 1, &there, 1, 0);
  return path.data();
}

Refusal::Refusal(pid_t pid, std::string line) : pid_(pid), line_(std::move(line)) {
  line_.resize(std::min(line_.size(), kMaxRefusalBytes - 1));
  line_ += '\n';
  ptrace(PTRACE_SYSCALL, pid_, nullptr, nullptr);
}

void Refusal::on_stop(int status) {
  // No signal is delivered, and one that would only come again ends it.
  const bool goes_on = status == (SIGTRAP | 0x80) ? on_system_call() : !is_fault(status);
  if (!goes_on || ptrace(PTRACE_SYSCALL, pid_, nullptr, nullptr) < 0) kill(pid_, SIGKILL);
}

bool Refusal::on_system_call() {
  __ptrace_syscall_info call{};
  user_regs_struct registers{};
  // gVisor does not know this request, and runs no other architecture's programs.
  if (ptrace(PTRACE_GET_SYSCALL_INFO, pid_, sizeof call, &call) < 0 ? errno != EIO : call.arch != kOwnArchitecture) {
    return false;
  }
  if (!move_registers(PTRACE_GETREGSET, pid_, NT_PRSTATUS, registers)) return false;
  if (std::exchange(in_call_, !in_call_)) {
    if (stage_ != Stage::kWriting) return stage_ == Stage::kLoaded;  // The exec's own return.
    stage_ = Stage::kWritten;
    return repeat_call(pid_, registers);
  }
  if (stage_ == Stage::kLoaded) {
    stage_ = Stage::kWriting;
    const uint64_t address = stack_pointer(registers) - 2 * kMaxRefusalBytes;
    const iovec here{line_.data(), line_.size()};
    const iovec there = remote(address, line_.size());
    const bool placed = process_vm_writev(pid_, &here, 1, &there, 1, 0) == std::ssize(line_);
    return replace_call(pid_, registers, SYS_write, {STDERR_FILENO, address, placed ? line_.size() : 0});
  }
  return std::exchange(stage_, Stage::kExiting) == Stage::kWritten &&
         replace_call(pid_, registers, SYS_exit_group, {kStatusRefused});
}

}  // namespace sandboxctl::init
