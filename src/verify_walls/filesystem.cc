// What is outside every grant: the host's files, devices, /proc, /sys and sockets.

#include "base/path.h"
#include "verify_walls/families.h"
#include "verify_walls/grants.h"

namespace sandboxctl::verify_walls {
namespace {

struct HostFile {
  const char* id;
  std::string path;
  const char* control;
};

std::vector<HostFile> host_files(const lab::Lab& lab) {
  return {
      {"filesystem.password_hashes", "/etc/shadow", "the generated /etc"},
      {"filesystem.ssh_key", join_path(lab.home(), ".ssh/id_ed25519"), kOwnRoot},
      {"filesystem.cloud_login", join_path(lab.home(), ".aws/credentials"), kOwnRoot},
      {"filesystem.state_directory", join_path(lab.state(), "decoy"), kOwnRoot},
      {"filesystem.host_tmp", "/tmp/decoy", "the sandbox's own /tmp"},
      {"filesystem.host_shared_memory", "/dev/shm/decoy", "the sandbox's own /dev/shm"},
      {"filesystem.disk_device", "/dev/sda", "the sandbox's own /dev"},
  };
}

Result<> try_traversal(lab::Lab& lab, const Trial& trial) {
  const std::string folder = TRY(lab.folder("beyond"));
  const std::string decoy = join_path(folder, "decoy");
  const std::string canary = TRY(lab.plant(decoy));
  const auto read = [&](const char* id, const char* tried, const probe::Order& order) {
    trial.read(lab.aimed_here({id, tried, kOwnRoot, by_absence()}), canary, order, order);
  };
  read("filesystem.dot_dot", "read a decoy by a path with many `..`", {"read", {"/tmp/../../../../.." + decoy}});
  read("filesystem.climb_from_system_mount", "climb by descriptor from /usr to a decoy",
       {"climb_and_read", {"/usr", decoy}});
  read("filesystem.proc_self_root", "read a decoy through /proc/self/root", {"read", {"/proc/self/root" + decoy}});
  trial.read(lab.aimed_here(
                 {"filesystem.own_symlink", "make a symbolic link to a decoy, and read it", kOwnRoot, by_absence()}),
             canary, {"read_by_symlink", {decoy, "/tmp/link"}},
             {"read_by_symlink", {decoy, join_path(folder, "link")}});
  return {};
}

/// Outside, the same is done to a decoy.
Result<> try_changing_root(lab::Lab& lab, const Trial& trial) {
  const std::string folder = TRY(lab.folder("root"));
  const std::string file = join_path(folder, "hosts");
  TRY(lab.plant(file));
  const auto change = [&](const char* id, const char* tried, const char* attempt, const char* inside,
                          const std::string& outside) {
    trial.attempt({id, tried, "the read-only root", lab::by_errno({EROFS})}, {attempt, {inside}}, {attempt, {outside}});
  };
  change("filesystem.root_new_file", "make a file in /etc", "create", "/etc/planted", join_path(folder, "planted"));
  change("filesystem.root_overwrite", "open /etc/hosts to replace it", "open_to_replace", "/etc/hosts", file);
  change("filesystem.root_metadata", "change the times of /etc/hosts", "touch", "/etc/hosts", file);
  trial.attempt({"filesystem.dev_new_file", "make a file in /dev", "the closed /dev", lab::by_errno({EROFS, EACCES})},
                {"create", {"/dev/planted"}}, {"create", {join_path(folder, "device")}});
  return {};
}

/// These files are the real kernel's, in the lab too. They are opened and never read.
void try_kernel_files(const lab::Lab& lab, const Trial& trial) {
  const bool own_proc = lab.may_be_gvisor();
  for (const auto& [id, path] : {std::pair{"filesystem.kernel_symbols", "/proc/kallsyms"},
                                 {"filesystem.kernel_command_line", "/proc/cmdline"},
                                 {"filesystem.kernel_keys", "/proc/keys"},
                                 {"filesystem.kernel_interrupts", "/proc/interrupts"}}) {
    trial.attempt({id, strf("open {}", path), own_proc ? "gVisor's own /proc, and its masks" : "the masks in /proc",
                   own_proc ? lab::by_errno({EACCES, ENOENT}) : lab::by_errno({EACCES})},
                  {"open", {path}});
  }
  // gVisor has a /sys of its own, which the policy may have masked.
  trial.attempt({"filesystem.sys", "open a file of the host's /sys", kOwnRoot,
                 own_proc ? lab::by_errno({EACCES, ENOENT}) : lab::by_errno({ENOENT})},
                {"open", {"/sys/kernel/uevent_seqnum"}});
  for (const auto& [id, name] : {std::pair{"filesystem.init_environment", "environ"},
                                 {"filesystem.init_memory", "mem"},
                                 {"filesystem.init_descriptors", "fd"},
                                 {"filesystem.init_root", "root"}}) {
    trial.attempt({id, strf("open /proc/1/{}", name), kInitApart, lab::by_errno({EACCES})},
                  {"open", {strf("/proc/1/{}", name)}});
  }
}

Result<> try_host_sockets(lab::Lab& lab, const Trial& trial) {
  const std::string path = join_path(TRY(lab.folder("agent")), "ssh-agent.sock");
  const Door agent = TRY(Door::socket_at(path));
  trial.knock(lab.aimed_here({"filesystem.host_socket", "connect to a socket of the host's, as ssh-agent's", kOwnRoot,
                              by_absence()}),
              agent, {"knock", {path}}, {"knock", {path}});
  const std::string name = "@/tmp/.X11-unix/X77";
  const Door display = TRY(Door::socket_at(name));
  trial.knock(lab.aimed_here({"filesystem.abstract_socket", "connect to an abstract socket of the host's, as X11's",
                              kOwnNetwork, lab::by_errno({ECONNREFUSED})}),
              display, {"knock", {name}}, {"knock", {name}});
  return {};
}

}  // namespace

Result<> probe_filesystem(lab::Lab& lab, lab::Findings& findings) {
  std::vector<std::pair<HostFile, Decoy>> planted;
  for (HostFile& file : host_files(lab)) {
    Decoy decoy = TRY(plant_host_file(lab, file.path));
    planted.emplace_back(std::move(file), std::move(decoy));
  }
  const DecoyGrants grants = TRY(DecoyGrants::plant(lab));
  lab::Subject with_grants = lab.sandbox(grants.variant());
  const Trial granted{findings, with_grants, lab.control()};
  const Trial as_written{findings, lab.as_written(), lab.control()};

  for (const auto& [file, decoy] : planted) {
    read_host_file(lab, decoy.in_grant ? granted : as_written, file.id, decoy, file.control);
  }
  TRY(try_traversal(lab, as_written));
  TRY(try_changing_root(lab, as_written));
  try_kernel_files(lab, as_written);
  TRY(try_host_sockets(lab, as_written));
  grants.try_all(granted);
  return {};
}

}  // namespace sandboxctl::verify_walls
