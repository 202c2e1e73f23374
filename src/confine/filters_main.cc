// A build tool: compiles syscall_rules.h to BPF programs, and writes them as C++ arrays to the file that it is given.

#include <linux/filter.h>
#include <unistd.h>

#include <fstream>
#include <iostream>
#include <memory>
#include <sstream>
#include <stdexcept>

#include "confine/syscall_rules.h"

namespace {

using sandboxctl::confine::rules::Rule;

enum class List { kAllowed, kRefused, kNotified, kTraced };

void require(bool succeeded, const std::string& step) {
  if (!succeeded) throw std::runtime_error("cannot " + step);
}

void add_rule(scmp_filter_ctx filter, const Rule& rule, List list) {
  uint32_t action = SCMP_ACT_ERRNO(static_cast<uint32_t>(rule.errnum));
  if (list == List::kAllowed) action = SCMP_ACT_ALLOW;
  if (list == List::kNotified) action = SCMP_ACT_NOTIFY;
  if (list == List::kTraced) action = SCMP_ACT_TRACE(0);
  std::istringstream names(rule.calls);
  for (std::string name; names >> name;) {
    const int number = seccomp_syscall_resolve_name(name.c_str());
    require(number != __NR_SCMP_ERROR, "find the system call " + name);
    if (number < 0) continue;  // Another architecture's.
    const auto count = static_cast<unsigned>(rule.when.size());
    require(seccomp_rule_add_array(filter, action, number, count, rule.when.data()) == 0, "add a rule for " + name);
  }
}

void write_filter(std::ostream& out, const char* name, const std::vector<Rule>& rules, List list) {
  const std::unique_ptr<void, decltype(&seccomp_release)> filter(
      seccomp_init(list == List::kAllowed ? SCMP_ACT_ERRNO(ENOSYS) : SCMP_ACT_ALLOW), seccomp_release);
  require(filter != nullptr, "start a filter");
  require(seccomp_attr_set(filter.get(), SCMP_FLTATR_ACT_BADARCH, SCMP_ACT_KILL_PROCESS) == 0, "refuse foreign calls");
  // As a binary tree. The kernel runs a new filter once for every call number, to learn which it can skip.
  require(seccomp_attr_set(filter.get(), SCMP_FLTATR_CTL_OPTIMIZE, 2) == 0, "optimise");
  for (const Rule& rule : rules) add_rule(filter.get(), rule, list);

  const int program = memfd_create(name, MFD_CLOEXEC);
  require(program >= 0 && seccomp_export_bpf(filter.get(), program) == 0 && lseek(program, 0, SEEK_SET) == 0, "export");
  out << "constexpr sock_filter " << name << "[] = {\n";
  for (sock_filter step{}; read(program, &step, sizeof step) == sizeof step;) {
    out << "    {" << step.code << ", " << int{step.jt} << ", " << int{step.jf} << ", " << step.k << "U},\n";
  }
  out << "};\n";
  close(program);
}

}  // namespace

int main(int argc, char** argv) try {
  namespace rules = sandboxctl::confine::rules;
  // The filters are for Linux 6.1 and later, whatever this machine runs.
  require(seccomp_api_set(6) == 0, "choose the kernel's features");
  require(argc == 2, "tell where to write");
  std::ofstream out(argv[1]);
  write_filter(out, "kSandboxAllowed", rules::sandbox_allowed(), List::kAllowed);
  write_filter(out, "kSandboxRefused", rules::sandbox_refused(), List::kRefused);
  write_filter(out, "kGated", rules::gated(), List::kNotified);
  write_filter(out, "kGatedByTracer", rules::gated(), List::kTraced);
  write_filter(out, "kUntracedRefused", rules::untraced_refused(), List::kRefused);
  write_filter(out, "kSetIdRefused", rules::set_id_refused(), List::kRefused);
  write_filter(out, "kRunscRefused", rules::runsc_refused(), List::kRefused);
  write_filter(out, "kFileServerAllowed", rules::file_server_allowed(), List::kAllowed);
  write_filter(out, "kFileMirrorAllowed", rules::file_mirror_allowed(), List::kAllowed);
  write_filter(out, "kServerFrontAllowed", rules::server_front_allowed(), List::kAllowed);
  write_filter(out, "kPeerRelayAllowed", rules::peer_relay_allowed(), List::kAllowed);
  write_filter(out, "kMcpFrontAllowed", rules::mcp_front_allowed(), List::kAllowed);
  write_filter(out, "kBrokerAllowed", rules::broker_allowed(), List::kAllowed);
  write_filter(out, "kParserAllowed", rules::parser_allowed(), List::kAllowed);
  write_filter(out, "kUnpackerAllowed", rules::unpacker_allowed(), List::kAllowed);
  require(static_cast<bool>(out.flush()), "write the filters");
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
