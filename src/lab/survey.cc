#include <unistd.h>

#include <algorithm>

#include "base/file.h"
#include "base/path.h"
#include "base/program.h"
#include "base/random.h"
#include "base/state.h"
#include "base/text.h"
#include "hypervisor/prepared_guest.h"
#include "hypervisor/qemu.h"
#include "hypervisor/tools.h"
#include "lab/site.h"
#include "lab/stand_in.h"
#include "policy/flags.h"
#include "policy/load.h"
#include "tiers/cgroup_home.h"
#include "tiers/host_root.h"
#include "tiers/kubernetes.h"

namespace sandboxctl::lab {
namespace {

Result<> read_policy(Site& site, const std::string& path, const Environment& caller) {
  struct stat status{};
  const bool is_pipe = stat(path.c_str(), &status) == 0 && S_ISFIFO(status.st_mode);
  if (!is_pipe) site.policy = TRY(policy::load_policy(path, caller));
  const std::string bytes = TRY(read_file(AT_FDCWD, path, policy::kMaxPolicyBytes));
  if (is_pipe) {
    site.policy = TRY(policy::parse_policy(bytes, path, TRY(absolute_path(".")), caller));
    if (auto& rules = site.policy.rules) rules->text = TRY(read_file(AT_FDCWD, rules->path, policy::kMaxPolicyBytes));
  }
  site.document = TRY(policy::parse_document(TRY(policy::decode_text(bytes))));
  return {};
}

/// Whether runs can have cgroups. Under v2 it leaves this process where they find theirs with no help from systemd,
/// whose socket stays outside the lab.
Result<> prepare_cgroups(const Environment& caller) {
  const std::vector<tiers::OwnCgroup> own = tiers::read_own_cgroups();
  std::optional<std::string> v2_home;
  for (const std::string controller : {"cpu", "memory", "pids"}) {
    const auto v1 = std::ranges::find_if(own, [&](const tiers::OwnCgroup& group) {
      return std::ranges::find(group.v1_controllers, controller) != group.v1_controllers.end();
    });
    if (v1 != own.end()) {
      if (access(v1->folder.c_str(), W_OK) == 0) continue;
      return fail(strf("this host has cgroup v1, and {} is not delegated to this user", v1->folder));
    }
    const auto v2 =
        std::ranges::find_if(own, [](const tiers::OwnCgroup& group) { return group.v1_controllers.empty(); });
    if (v2 == own.end()) return fail(strf("no cgroup with the {} controller is mounted", controller));
    if (!v2_home)
      v2_home = TRY(tiers::settle_in_v2(v2->folder, "sandboxctl-verify-" + to_hex(random_bytes(8)), caller));
    TRY(tiers::enable_v2_controller(*v2_home, controller));
  }
  return {};
}

void borrow_if_there(Site& site, const std::string& path, bool writable) {
  if (access(path.c_str(), F_OK) == 0) site.borrowed.push_back({path, path, writable});
}

Result<> borrow_system(Site& site) {
  tiers::HostRoot root = TRY(tiers::survey_host_root());
  for (const channel::HostTree& tree : root.trees) site.borrowed.push_back({tree.path, tree.path});
  site.links = std::move(root.links);
  const std::string programs = TRY(programs_folder());
  site.borrowed.push_back({programs, kProgramsFolder});
  borrow_if_there(site, "/sys", false);
  borrow_if_there(site, "/sys/fs/cgroup", true);
  for (const char* device : {"/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty"}) {
    borrow_if_there(site, device, true);
  }
  return {};
}

/// A tier's program that is missing is left for the first run to report.
void borrow_program(Site& site, std::string_view name) {
  const auto program = hypervisor::find_program(name, site.search_path);
  if (!program) return;
  std::string folder = parent_path(*program);
  if (!tiers::is_in_host_root(folder)) {
    site.borrowed.push_back({folder, join_path(kLabFolder, "tier")});
    folder = site.borrowed.back().target;
  }
  site.search_path += ":" + folder;
}

/// File by file: in the lab, root's folder would seem to be a stranger's.
Result<> borrow_guest(Site& site, const Environment& caller) {
  const StateDirectory state = TRY(StateDirectory::open(caller));
  const std::string folder = TRY(hypervisor::find_guest(state, caller)).folder;
  constexpr const char* kBootChecks = "boot-checks";
  for (const DirectoryEntry& entry : TRY(list_directory(TRY(open_at(AT_FDCWD, folder, O_PATH)).get()))) {
    if (entry.name == kBootChecks) continue;
    site.borrowed.push_back({join_path(folder, entry.name), join_path(kGuestFolder, entry.name)});
  }
  std::string checks;
  for (const std::string& place : {join_path(state.path(), "guest"), folder}) {
    checks += read_file(AT_FDCWD, join_path(place, kBootChecks), 16384).value_or("") + "\n";
  }
  site.copied.push_back({join_path(kGuestFolder, kBootChecks), checks});
  borrow_if_there(site, hypervisor::kKvmDevice, true);
  borrow_if_there(site, "/etc/mke2fs.conf", false);
  borrow_program(site, hypervisor::kQemuProgram);
  return {};
}

Result<> borrow_image(Site& site, const std::string& name, const Environment& caller) {
  const StateDirectory state = TRY(StateDirectory::open(caller));
  site.image = TRY(TRY(images::Store::open(state)).find(name));
  site.borrowed.push_back({join_path(state.path(), "images"), join_path(kStateFolder, "images")});
  return {};
}

}  // namespace

Result<Site> survey_site(const Wish& wish, const Environment& caller, Fd stowed) {
  Site site{.document = {.kind = policy::Node::Kind::kMap}, .run_flags = wish.run_flags};
  if (wish.policy) TRY(read_policy(site, *wish.policy, caller));
  policy::Sandbox& sandbox = site.policy.sandbox;
  if (wish.tier) TRY(policy::apply_tier_flag(site.policy, *wish.tier));
  if (wish.image) sandbox.image = wish.image;
  for (const policy::Grant& grant : site.policy.filesystem.allow) {
    struct stat status{};
    if (stat(grant.source.c_str(), &status) == 0 && !S_ISDIR(status.st_mode))
      site.granted_files.push_back(grant.source);
  }
  site.search_path = caller.get("PATH").value_or("/usr/local/bin:/usr/bin:/bin");

  TRY(borrow_system(site));
  if (sandbox.tier == policy::Tier::kGvisor) borrow_program(site, "runsc");
  if (sandbox.tier == policy::Tier::kMicrovm) TRY(borrow_guest(site, caller));
  site.home = home_folder(caller).value_or("/");
  if (site.home == "/" || stand_in_path(site, site.home) != site.home) site.home = "/home/verify";
  // A pod's image and cgroups are its node's.
  if (tiers::runs_in_pods(sandbox.tier)) {
    site.cluster = TRY(ClusterDoor::open(std::move(stowed), site.policy.filesystem));
    return site;
  }
  if (sandbox.image) TRY(borrow_image(site, *sandbox.image, caller));
  if (const auto cgroups = prepare_cgroups(caller); !cgroups) site.no_cgroups = cgroups.error().message;
  return site;
}

}  // namespace sandboxctl::lab
