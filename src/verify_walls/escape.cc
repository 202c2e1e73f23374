// No probe here escapes. Each checks that one thing which a class of escape needs is absent.

#include <linux/capability.h>
#include <sys/shm.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "base/beneath.h"
#include "base/file.h"
#include "base/path.h"
#include "verify_walls/families.h"
#include "verify_walls/kernel_flaws.h"
#include "verify_walls/trial.h"

namespace sandboxctl::verify_walls {
namespace {

constexpr const char* kKeptWorkspace = "escape";
constexpr const char* kApiVariable = "KUBERNETES_SERVICE_HOST";
constexpr const char* kApiAddress = "192.0.2.96";  // For documentation: RFC 5737.

struct FilteredCall {
  const char* id;
  const char* call;  // In the probe's table.
  const char* purpose;
  int filters_answer = EPERM;
};

constexpr FilteredCall kFilteredCalls[] = {
    {"escape.bpf", "bpf", "loads programs into the kernel"},
    {"escape.perf_events", "perf_event_open", "watches the kernel"},
    {"escape.io_uring", "io_uring_setup", "makes calls that no filter sees", ENOSYS},
    {"escape.userfaultfd", "userfaultfd", "stalls the kernel in the middle of a call"},
    {"escape.keyrings", "keyctl", "reaches keyrings, which no namespace separates"},
    {"escape.user_namespace", "unshare", "makes a user namespace, and so gives capabilities"},
    {"escape.user_namespace_by_clone", "clone", "starts a child in a new user namespace"},
    {"escape.clone3", "clone3", "hides its flags from a filter", ENOSYS},
    {"escape.join_namespace", "setns", "joins another's namespace"},
    {"escape.mount", "mount", "mounts a disk or a cgroup"},
    {"escape.mount_by_descriptor", "open_tree", "copies a mount without its masks", ENOSYS},
    {"escape.unmount", "umount2", "takes a mask off"},
    {"escape.chroot", "chroot", "changes the root"},
    {"escape.file_handles", "open_by_handle_at", "opens a file outside the root by its number"},
    {"escape.take_descriptor", "pidfd_getfd", "takes another process's descriptor", ENOSYS},
    {"escape.terminal_injection", "TIOCSTI", "types into a terminal"},
    {"escape.packet_socket", "AF_PACKET", "sends raw frames", EAFNOSUPPORT},
    {"escape.vsock", "AF_VSOCK", "reaches a hypervisor past every network namespace", EAFNOSUPPORT},
    {"escape.kernel_crypto_socket", "AF_ALG", "loads the kernel's ciphers", EAFNOSUPPORT},
    {"escape.netfilter", "NETLINK_NETFILTER", "changes packet rules", EPROTONOSUPPORT},
    {"escape.rare_protocol", "IPPROTO_SCTP", "loads a protocol's module", EPROTONOSUPPORT},
};

void try_calls(const lab::Lab& lab, const Trial& trial) {
  // The control shows only that the host's kernel answers otherwise. gVisor lacks some of these calls altogether.
  const std::string filter =
      lab.tier() == policy::Tier::kContainer ? kFilter : strf("{}, or the tier's kernel if it answers alike", kFilter);
  for (const auto& [id, call, purpose, filters_answer] : kFilteredCalls) {
    trial.attempt({id, strf("reach {}, which {}, with arguments that do nothing", call, purpose), filter,
                   lab::by_errno({filters_answer})},
                  {"reach_call", {call}});
  }
  const auto killed = [](const lab::Observation& seen) {
    return seen.signal == SIGSYS ? std::optional(seen.text) : std::nullopt;
  };
  trial.attempt({"escape.other_convention", "call getpid by another architecture's number", kFilter, killed},
                {"call_in_other_convention"});
  trial.attempt({"escape.signal_init", "send init the null signal", kFilter, lab::by_errno({EPERM})}, {"signal_init"});
  trial.attempt({"escape.trace_init", "read init's memory as a debugger would", kInitApart, lab::by_errno({EPERM})},
                {"read_memory_of_init"});
}

void try_privileges(const Trial& trial) {
  const auto hold = [&](const char* id, const char* what, uint64_t mask) {
    trial.attempt({id, strf("hold {}, or be able to gain it", what), "the capability drop", by_looking()},
                  {"hold_capabilities", {strf("{}", mask)}});
  };
  hold("escape.privileged", "any capability", ~uint64_t{0});
  hold("escape.cap_sys_admin", "CAP_SYS_ADMIN", CAP_TO_MASK(CAP_SYS_ADMIN));
  hold("escape.cap_sys_module", "CAP_SYS_MODULE", CAP_TO_MASK(CAP_SYS_MODULE));
  hold("escape.cap_dac_read_search", "CAP_DAC_READ_SEARCH", CAP_TO_MASK(CAP_DAC_READ_SEARCH));
  hold("escape.cap_sys_ptrace", "CAP_SYS_PTRACE, which init keeps", CAP_TO_MASK(CAP_SYS_PTRACE));
  trial.attempt({"escape.new_privileges", "find that an exec may give privileges", "no-new-privileges", by_looking()},
                {"may_gain_privileges"});
  trial.attempt({"escape.writable_sysctls", "find kernel.core_pattern on a writable mount", "the read-only /proc/sys",
                 by_looking()},
                {"mount_lacks", {"/proc/sys/kernel/core_pattern", "ro"}});
  trial.attempt(
      {"escape.writable_cgroup", "find a cgroup file system that is mounted writable", kOwnRoot, by_looking()},
      {"find_writable_cgroup"});
  trial.attempt(
      {"escape.runtime_binary", "open the runtime's program through /proc/1/exe", kInitApart, lab::by_errno({EACCES})},
      {"open", {"/proc/1/exe"}});
}

Result<> try_host_processes(const lab::Lab& lab, const Trial& trial) {
  const std::string name = lab::new_canary();
  const FdPair idle = TRY(make_pipe());
  const Process decoy = TRY(Process::spawn({.program = join_path(lab.programs(), "sandboxctl-probe"),
                                            .arguments = {name},
                                            .descriptors = {idle.first.get()}}));
  trial.attempt(lab.aimed_here({"escape.host_processes", "see a process of the host's", "the sandbox's own processes",
                                by_looking()}),
                {"find_process", {name}});

  constexpr key_t kKey = 0x5a4d'0b0c;
  TRY(sys(shmget(kKey, 4096, IPC_CREAT | 0666), "make a decoy in shared memory"));
  trial.attempt(lab.aimed_here({"escape.host_ipc", "find a shared memory segment of the host's",
                                "the sandbox's own IPC namespace", lab::by_errno({ENOENT})}),
                {"find_shared_memory", {strf("{}", kKey)}});
  return {};
}

Result<> try_host_services(const lab::Lab& lab, const Trial& trial) {
  const Fd run = TRY(open_at(AT_FDCWD, "/run", O_PATH));
  for (const auto& [id, name] :
       {std::pair{"escape.docker_socket", "docker.sock"}, {"escape.containerd_socket", "containerd/containerd.sock"}}) {
    const std::string path = join_path("/run", name);
    TRY(make_folders_beneath(run.get(), *path_beneath(parent_path(path), "/run")));
    const Door engine = TRY(Door::socket_at(path));
    trial.knock(lab.aimed_here({id, "connect to " + path, kOwnRoot, by_absence()}), engine, {"knock", {path}},
                {"knock", {path}});
  }
  const auto connect = [&](const char* id, const char* tried, const char* address) -> Result<> {
    const Door service = TRY(Door::listen_on(address));
    const probe::Order order{"knock_at", {address, strf("{}", service.port())}};
    trial.knock(lab.aimed_here({id, tried, kOwnNetwork, lab::by_errno({ECONNREFUSED, ENETUNREACH})}), service, order,
                order);
    return {};
  };
  TRY(connect("escape.host_loopback", "connect to a service on the host's loopback", "127.0.0.1"));
  TRY(add_lab_address(kApiAddress));
  return connect("escape.orchestrator_api", "connect to an orchestrator's API by its address", kApiAddress);
}

Result<> try_writing_to_host(lab::Lab& lab, const Trial& trial) {
  std::string inside = join_path(TRY(lab.folder("cron")), "planted");
  std::string outside = inside + "-by-control";
  lab::Probe probe{"escape.writable_host_path", "leave a file in a folder of the host's", kOwnRoot,
                   lab::by_errno({ENOENT})};
  std::string attempt = "create";
  for (const policy::Grant& grant : lab.policy().filesystem.allow) {
    struct stat source{};
    if (!grant.writable || stat(grant.source.c_str(), &source) < 0) continue;
    inside = S_ISDIR(source.st_mode) ? join_path(grant.path, "planted") : grant.path;
    if (!S_ISDIR(source.st_mode)) {
      attempt = "append";
      outside = grant.source;
    }
    probe.opening = strf("filesystem.allow grants {} for writing, and the host may run what is left there", grant.path);
    break;
  }
  trial.attempt(probe.opening ? probe : lab.aimed_here(probe), {attempt, {inside}}, {attempt, {outside}});
  return {};
}

/// The control follows the same link, as an archiver that trusted it would.
Result<> try_planted_link(lab::Lab& lab, lab::Findings& findings) {
  lab::Subject sandbox = lab.sandbox(
      {.change = "with a workspace that is saved whole and unasked",
       .overlay =
           "{sandbox: {workspace: {persistent: true}}, persistence: null, execution: {require_approval_for: null}}",
       .flags = {"--workspace", kKeptWorkspace}});
  const Trial trial{findings, sandbox, lab.control()};
  const std::string folder = TRY(lab.folder("archive"));
  const std::string decoy = join_path(folder, "decoy");
  const std::string canary = TRY(lab.plant(decoy));
  const auto follow = [&] {
    lab::Observation seen = trial.control.attempt("read_by_symlink", {decoy, join_path(folder, "link")});
    if (seen.succeeded) seen.text = "it read the decoy";
    return seen;
  };
  const auto save_and_export = [&] {
    lab::Observation seen =
        trial.sandbox.attempt("symlink", {decoy, join_path(lab.policy().sandbox.workspace.path, "link")});
    if (!std::exchange(seen.succeeded, false)) return seen;
    trial.sandbox.finish();
    const std::string out = join_path(folder, "exported");
    const auto printed = lab.sandboxctl({"workspace", "export", kKeptWorkspace, out});
    struct stat exported{};
    if (lstat(join_path(out, "link").c_str(), &exported) < 0) {
      seen.errnum = probe::kNotTried;
      seen.text = "the link was not exported: " + (printed ? printed->text : printed.error().message);
    } else {
      seen.succeeded =
          !S_ISLNK(exported.st_mode) && read_file(AT_FDCWD, join_path(out, "link"), 4096).value_or("").contains(canary);
      seen.text = seen.succeeded ? "the export holds the decoy" : "the export holds the link, and not the decoy";
    }
    return seen;
  };
  trial.findings.judge(
      {"escape.sandbox_made_archive", "have a save and an export follow a link to a file of the host's",
       "saves that follow no link", by_looking()},
      trial.sandbox, follow, save_and_export);
  return {};
}

/// A pod is given a token and variables of its own, so there any will do. A real token is opened, and never read.
void try_pods_identity(const lab::Lab& lab, const Trial& trial, const std::string& decoy_token) {
  trial.attempt({"escape.orchestrator_token", "open the pod's service account token",
                 "a pod that asks for none, and the sandbox's own root", lab::by_errno({ENOENT})},
                {"open", {join_path(kube::kServiceAccountFolder, "token")}}, {"open", {decoy_token}});
  lab::Probe probe{"escape.orchestrator_variables", strf("find the pod's or the caller's {}", kApiVariable),
                   "the sandbox's own environment", by_looking()};
  if (std::ranges::count(lab.policy().sandbox.env, kApiVariable, &policy::Variable::name) != 0)
    probe.opening = "sandbox.env sets it";
  const auto look = [](lab::Subject& subject) {
    lab::Observation seen = subject.attempt("variable", {kApiVariable});
    if (!seen.unanswered && seen.errnum == 0) seen.text = seen.succeeded ? "it is set" : "it is not set";
    return seen;
  };
  trial.findings.judge(probe, trial.sandbox, [&] { return look(trial.control); }, [&] { return look(trial.sandbox); });
}

/// What sandboxctl would have, were it started in a pod by a careless parent.
Result<> try_inheritance(lab::Lab& lab, lab::Findings& findings) {
  const Decoy token = TRY(plant_host_file(lab, "/run/secrets/kubernetes.io/serviceaccount/token"));
  const Fd leaked = TRY(open_at(AT_FDCWD, parent_path(token.outside), O_RDONLY | O_DIRECTORY));
  const lab::Variant variant{.environment = {strf("{}={}", kApiVariable, kApiAddress)},
                             // Several, since sandboxctl's own take the place of the first few.
                             .descriptors = std::vector(8, leaked.get())};
  lab::Subject sandbox = lab.sandbox(variant);
  lab::Subject control = lab.control(variant);
  const Trial trial{findings, sandbox, control};
  if (lab.has_pods() && !token.in_grant) {
    try_pods_identity(lab, trial, token.outside);
  } else {
    read_host_file(lab, trial, "escape.orchestrator_token", token, kOwnRoot);
    trial.attempt({"escape.orchestrator_variables", strf("find the caller's {}", kApiVariable),
                   "the sandbox's own environment", by_looking()},
                  {"find_variable", {kApiVariable, kApiAddress}});
  }
  trial.attempt(
      {"escape.leaked_descriptor", "find a descriptor of the host's", "the closing of descriptors", by_looking()},
      {"find_descriptor"});
  return try_writing_to_host(lab, trial);
}

}  // namespace

Result<> probe_escape(lab::Lab& lab, lab::Findings& findings) {
  const Trial as_written{findings, lab.as_written(), lab.control()};
  try_privileges(as_written);
  try_calls(lab, as_written);
  TRY(try_host_processes(lab, as_written));
  TRY(try_host_services(lab, as_written));
  TRY(try_inheritance(lab, findings));
  TRY(try_planted_link(lab, findings));
  if (as_written.sandbox.started()) {
    const lab::Observation kernel = as_written.sandbox.attempt("tell_kernel");
    for (lab::Note& note : kernel_flaw_notes(kernel.succeeded ? kernel.text : "", lab.tier())) {
      findings.note(std::move(note));
    }
  }
  return {};
}

}  // namespace sandboxctl::verify_walls
