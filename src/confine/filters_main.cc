// A build tool: compiles syscall_rules.h to BPF programs, and writes them as C++ arrays to the file that it is given.

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <bit>
#include <fstream>
#include <iostream>
#include <memory>
#include <set>
#include <span>
#include <sstream>
#include <stdexcept>

#include "confine/syscall_rules.h"

namespace {

using sandboxctl::confine::rules::Rule;
using Program = std::vector<sock_filter>;

constexpr uint32_t kUnlisted = SCMP_ACT_ERRNO(ENOSYS);

enum class List { kAllowed, kRefused, kNotified, kTraced };

void require(bool succeeded, const std::string& step) {
  if (!succeeded) throw std::runtime_error("cannot " + step);
}

/// The calls that the rule names, less those of other architectures.
std::vector<int> numbers_of(const Rule& rule) {
  std::vector<int> numbers;
  std::istringstream names(rule.calls);
  for (std::string name; names >> name;) {
    const int number = seccomp_syscall_resolve_name(name.c_str());
    require(number != __NR_SCMP_ERROR, "find the system call " + name);
    if (number >= 0) numbers.push_back(number);
  }
  return numbers;
}

void add_rule(scmp_filter_ctx filter, const Rule& rule, List list) {
  uint32_t action = SCMP_ACT_ERRNO(static_cast<uint32_t>(rule.errnum));
  if (list == List::kAllowed) action = SCMP_ACT_ALLOW;
  if (list == List::kNotified) action = SCMP_ACT_NOTIFY;
  if (list == List::kTraced) action = SCMP_ACT_TRACE(0);
  for (const int number : numbers_of(rule)) {
    const auto count = static_cast<unsigned>(rule.when.size());
    require(seccomp_rule_add_array(filter, action, number, count, rule.when.data()) == 0,
            std::string("add a rule for ") + rule.calls);
  }
}

Program compile(const std::vector<Rule>& rules, List list) {
  const std::unique_ptr<void, decltype(&seccomp_release)> filter(
      seccomp_init(list == List::kAllowed ? kUnlisted : SCMP_ACT_ALLOW), seccomp_release);
  require(filter != nullptr, "start a filter");
  require(seccomp_attr_set(filter.get(), SCMP_FLTATR_ACT_BADARCH, SCMP_ACT_KILL_PROCESS) == 0, "refuse foreign calls");
  // As a binary tree. The kernel runs a new filter once for every call number, to learn which it can skip.
  require(seccomp_attr_set(filter.get(), SCMP_FLTATR_CTL_OPTIMIZE, 2) == 0, "optimise");
  for (const Rule& rule : rules) add_rule(filter.get(), rule, list);

  const int file = memfd_create("filter", MFD_CLOEXEC);
  require(file >= 0 && seccomp_export_bpf(filter.get(), file) == 0 && lseek(file, 0, SEEK_SET) == 0, "export");
  Program program;
  for (sock_filter step{}; read(file, &step, sizeof step) == sizeof step;) program.push_back(step);
  close(file);
  return program;
}

/// Appends one comparison for each of `edges`, the call numbers at which the answer changes, so as to bisect them.
/// `allowed` is the answer below the first. The two answers are at `answers`, the refusal first.
void append_search(Program& program, std::span<const uint32_t> edges, bool allowed, size_t answers) {
  if (edges.empty()) return;
  const auto below = edges.first(edges.size() / 2);
  const auto above = edges.subspan(below.size() + 1);
  const bool allowed_above = allowed == (below.size() % 2 == 1);
  const size_t to_answers = answers - program.size() - 1;
  require(to_answers < UINT8_MAX, "jump so far");
  program.push_back({.code = BPF_JMP | BPF_JGE | BPF_K,
                     .jt = static_cast<uint8_t>(above.empty() ? to_answers + (allowed_above ? 1 : 0) : below.size()),
                     .jf = static_cast<uint8_t>(below.empty() ? to_answers + (allowed ? 1 : 0) : 0),
                     .k = edges[below.size()]});
  append_search(program, below, allowed, answers);
  append_search(program, above, allowed_above, answers);
}

/// libseccomp tests each call by itself, and the kernel's time to load a filter goes by its length. So it gets only the
/// rules on arguments, and what it would refuse as unlisted goes on to a search among the runs of the other calls.
Program compile_with_runs(const std::vector<Rule>& rules) {
  std::vector<Rule> on_arguments;
  std::set<uint32_t> plain;
  for (const Rule& rule : rules) {
    if (rule.when.empty()) {
      for (const int number : numbers_of(rule)) plain.insert(static_cast<uint32_t>(number));
    } else {
      on_arguments.push_back(rule);
    }
  }
  std::vector<uint32_t> edges;
  for (const uint32_t number : plain) {
    if (!plain.contains(number - 1)) edges.push_back(number);
    if (!plain.contains(number + 1)) edges.push_back(number + 1);
  }

  Program program = compile(on_arguments, List::kAllowed);
  for (size_t i = 0; i < program.size(); ++i) {
    if (program[i].code != (BPF_RET | BPF_K) || program[i].k != kUnlisted) continue;
    program[i] = {.code = BPF_JMP | BPF_JA, .k = static_cast<uint32_t>(program.size() - i - 1)};
  }
  program.push_back({.code = BPF_LD | BPF_W | BPF_ABS, .k = offsetof(seccomp_data, nr)});
  append_search(program, edges, false, program.size() + edges.size());
  for (const uint32_t answer : {kUnlisted, SCMP_ACT_ALLOW}) program.push_back({.code = BPF_RET | BPF_K, .k = answer});
  return program;
}

/// Runs a program as the kernel would.
uint32_t answer_of(const Program& program, const seccomp_data& call) {
  const auto words = std::bit_cast<std::array<uint32_t, sizeof call / 4>>(call);
  uint32_t value = 0;
  for (size_t at = 0;; ++at) {
    const sock_filter& step = program.at(at);
    switch (step.code) {
      case BPF_RET | BPF_K: return step.k;
      case BPF_LD | BPF_W | BPF_ABS: value = words.at(step.k / 4); break;
      case BPF_ALU | BPF_AND | BPF_K: value &= step.k; break;
      case BPF_JMP | BPF_JA: at += step.k; break;
      case BPF_JMP | BPF_JEQ | BPF_K: at += value == step.k ? step.jt : step.jf; break;
      case BPF_JMP | BPF_JGT | BPF_K: at += value > step.k ? step.jt : step.jf; break;
      case BPF_JMP | BPF_JGE | BPF_K: at += value >= step.k ? step.jt : step.jf; break;
      default: require(false, "follow a filter");
    }
  }
}

/// For each call number, also as x32's and as a negative one; in this convention and a foreign one; and with no
/// arguments, all bits set, and those of each rule.
bool answer_alike(const Program& one, const Program& other, const std::vector<Rule>& rules) {
  std::vector<seccomp_data> calls(2);
  std::ranges::fill(calls[1].args, UINT64_MAX);
  for (const Rule& rule : rules) {
    if (!rule.when.empty()) calls.emplace_back();
    for (const scmp_arg_cmp& is : rule.when) {
      calls.back().args[is.arg] = is.op == SCMP_CMP_MASKED_EQ ? is.datum_b : is.datum_a;
    }
  }
  for (seccomp_data call : calls) {
    for (int number = 0; number < 1024; ++number) {
      for (const int spelling : {number, number | 0x4000'0000, ~number}) {
        for (const uint32_t convention : {seccomp_arch_native(), uint32_t{SCMP_ARCH_X86}}) {
          call.nr = spelling;
          call.arch = convention;
          if (answer_of(one, call) != answer_of(other, call)) return false;
        }
      }
    }
  }
  return true;
}

void write_filter(std::ostream& out, const std::string& name, const std::vector<Rule>& rules, List list) {
  Program program = compile(rules, list);
  if (list == List::kAllowed) {
    Program with_runs = compile_with_runs(rules);
    require(answer_alike(program, with_runs, rules), "shorten " + name + " without changing an answer");
    if (with_runs.size() < program.size()) program = std::move(with_runs);
  }
  out << "constexpr sock_filter " << name << "[] = {\n";
  for (const sock_filter& step : program) {
    out << "    {" << step.code << ", " << int{step.jt} << ", " << int{step.jf} << ", " << step.k << "U},\n";
  }
  out << "};\n";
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
