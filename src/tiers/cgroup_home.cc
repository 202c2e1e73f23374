#include "tiers/cgroup_home.h"

#include <unistd.h>

#include <algorithm>

#include "base/file.h"
#include "base/mount_table.h"
#include "base/path.h"
#include "base/text.h"
#include "base/word_list.h"
#include "tiers/systemd.h"

namespace sandboxctl::tiers {
namespace {

constexpr const char* kSupervisorLeaf = "supervisor";
constexpr size_t kMaxProcFileBytes = size_t{64} << 20;

/// Where the cgroup `path` of a hierarchy is mounted. `controller` is empty for cgroup v2.
std::optional<std::string> locate_cgroup(std::string_view mounts, std::string_view controller, std::string_view path) {
  std::optional<std::string> folder;
  for (const std::string_view line : split(mounts, '\n')) {
    // ID PARENT DEVICE ROOT MOUNT-POINT OPTIONS [TAGS...] - TYPE SOURCE OPTIONS
    const size_t divider = line.find(controller.empty() ? " - cgroup2 " : " - cgroup ");
    if (divider == std::string_view::npos) continue;
    const auto fields = split(line, ' ');
    if (fields.size() < 10 || (!controller.empty() && !is_word_in(controller, trim(fields.back()), ','))) continue;
    const auto rest = path_beneath(path, mount_path_in(fields[3]));
    if (rest && !rest->starts_with("..")) folder = join_path(mount_path_in(fields[4]), *rest);
  }
  return folder;
}

std::string control_text(const std::string& folder, const char* name) {
  return read_file(AT_FDCWD, join_path(folder, name), kMaxProcFileBytes).value_or("");
}

Result<std::string> move_to_leaf(const std::string& folder, std::optional<pid_t> child = std::nullopt) {
  const std::string leaf = join_path(folder, kSupervisorLeaf);
  if (mkdir(leaf.c_str(), 0755) < 0 && errno != EEXIST) return fail_errno(errno, "make the cgroup " + leaf);
  if (child) TRY(write_control(AT_FDCWD, join_path(leaf, "cgroup.procs"), strf("{}", *child)));
  TRY(write_control(AT_FDCWD, join_path(leaf, "cgroup.procs"), "0"));
  return folder;
}

Result<std::string> await_scope(const std::string& unit) {
  for (int waited_ms = 0; waited_ms < 25'000; ++waited_ms) {
    if (read_file(AT_FDCWD, "/proc/self/cgroup", kMaxProcFileBytes).value_or("").contains(unit)) {
      for (const OwnCgroup& own : read_own_cgroups()) {
        if (own.v1_controllers.empty() && last_component(own.folder) == unit) return own.folder;
      }
      break;
    }
    usleep(1000);
  }
  return fail("systemd did not move sandboxctl into " + unit, "see why with: journalctl --user -u " + unit);
}

}  // namespace

std::vector<OwnCgroup> parse_own_cgroups(std::string_view membership, std::string_view mounts) {
  std::vector<OwnCgroup> cgroups;
  for (const std::string_view line : split(membership, '\n')) {
    // ID:CONTROLLERS:PATH, and the path may hold colons.
    const auto fields = split(line, ':');
    if (fields.size() < 3) continue;
    const auto controllers = split(fields[1], ',');
    const auto folder = locate_cgroup(mounts, controllers[0], line.substr(fields[0].size() + fields[1].size() + 2));
    if (!folder) continue;
    cgroups.push_back({*folder});
    if (!fields[1].empty()) cgroups.back().v1_controllers.assign(controllers.begin(), controllers.end());
  }
  return cgroups;
}

std::vector<OwnCgroup> read_own_cgroups() {
  return parse_own_cgroups(read_file(AT_FDCWD, "/proc/self/cgroup", kMaxProcFileBytes).value_or(""),
                           read_file(AT_FDCWD, "/proc/self/mountinfo", kMaxProcFileBytes).value_or(""));
}

Result<std::string> settle_in_v2(const std::string& own_folder, const std::string& name, const Environment& caller,
                                 std::optional<pid_t> child) {
  const auto writable = [](const std::string& folder) { return access(folder.c_str(), W_OK) == 0; };
  if (last_component(own_folder) == kSupervisorLeaf && writable(parent_path(own_folder)))
    return parent_path(own_folder);

  // Under systemd every cgroup but a delegated one is systemd's to arrange, even where we could write to it.
  const std::string unit = name + ".scope";
  const auto requested = request_delegated_scope(unit, caller);
  if (requested) return move_to_leaf(TRY(await_scope(unit)));
  if (requested.error().errnum != ENOENT) return Failure(requested.error());

  if (writable(own_folder)) {
    // Only the root cgroup has no type, and only it may hold both processes and controlled children.
    if (control_text(own_folder, "cgroup.type").empty()) return own_folder;
    const std::string members = control_text(own_folder, "cgroup.procs");
    const auto is_ours = [&](std::string_view line) {
      const auto pid = parse_integer<pid_t>(line);
      return pid && (pid == getpid() || pid == child);
    };
    if (std::ranges::all_of(split(trim(members), '\n'), is_ours)) return move_to_leaf(own_folder, child);
  }
  if (host_runs_systemd()) {
    return fail("no systemd manager is running for this user, as under cron, su or sudo -u, so no cgroup is delegated",
                "keep one running, once:\n" + linger_command());
  }
  return fail(strf("the cgroup {} is not delegated to sandboxctl", own_folder),
              "start sandboxctl as the only process of a cgroup that its user can write to");
}

Result<> enable_v2_controller(const std::string& folder, const std::string& controller) {
  if (!is_word_in(controller, trim(control_text(folder, "cgroup.controllers")))) {
    return fail(strf("the {} controller is not delegated to {}", controller, folder),
                !host_runs_systemd() ? strf("add +{} to cgroup.subtree_control in each cgroup above it", controller)
                                     : "have systemd delegate it, once, and log in again:\n"
                                       "sudo mkdir -p /etc/systemd/system/user@.service.d\n"
                                       "printf '[Service]\\nDelegate=cpu memory pids\\n' | "
                                       "sudo tee /etc/systemd/system/user@.service.d/delegate.conf\n"
                                       "sudo systemctl daemon-reload");
  }
  return write_control(AT_FDCWD, join_path(folder, "cgroup.subtree_control"), "+" + controller);
}

}  // namespace sandboxctl::tiers
