#include "tiers/cgroup.h"

#include <unistd.h>

#include <algorithm>
#include <array>

#include "base/claim.h"
#include "base/file.h"
#include "base/text.h"

namespace sandboxctl::tiers {
namespace {

constexpr std::string_view kCgroupPrefix = "sandboxctl-";

Result<> limit_cpu(int folder, bool v1, const policy::Sandbox& sandbox) {
  // The kernel's shortest quota is a millisecond.
  const uint64_t millis = *sandbox.resources.cpu_millis;
  const uint64_t period = millis < 10 ? 1'000'000 : 100'000;
  const uint64_t quota = millis * period / 1000;
  if (!v1) return write_control(folder, "cpu.max", strf("{} {}", quota, period));
  TRY(write_control(folder, "cpu.cfs_period_us", strf("{}", period)));
  return write_control(folder, "cpu.cfs_quota_us", strf("{}", quota));
}

Result<> limit_memory(int folder, bool v1, const policy::Sandbox& sandbox) {
  // A bounded workspace is a tmpfs, whose pages count as memory.
  const std::string bytes = strf("{}", (*sandbox.resources.memory_mb << 20) + sandbox.workspace.max_bytes.value_or(0));
  TRY(write_control(folder, v1 ? "memory.limit_in_bytes" : "memory.max", bytes));
  // Swap would be a way round. A kernel without swap has no such file.
  auto swap =
      v1 ? write_control(folder, "memory.memsw.limit_in_bytes", bytes) : write_control(folder, "memory.swap.max", "0");
  if (swap || swap.error().errnum != ENOENT) return swap;
  return v1 ? write_control(folder, "memory.swappiness", "0") : Result<>();
}

Result<> limit_processes(int folder, bool /*v1*/, const policy::Sandbox& sandbox) {
  constexpr uint64_t kKernelMaximum = uint64_t{4} << 20;
  return write_control(folder, "pids.max",
                       strf("{}", std::min(*sandbox.resources.pids_max + 1, kKernelMaximum)));  // And init.
}

struct Controller {
  const char* name;
  const char* key;
  std::optional<uint64_t> policy::Resources::* wanted;
  Result<> (*limit)(int folder, bool v1, const policy::Sandbox&);
  const char* v1_events;  // The files, and the counter in them, that show that the limit was hit.
  const char* v2_events;
  const char* counter;
};

constexpr std::array kControllers = {
    Controller{"cpu", "cpu_millis", &policy::Resources::cpu_millis, limit_cpu, "cpu.stat", "cpu.stat", "nr_throttled"},
    Controller{"memory", "memory_mb", &policy::Resources::memory_mb, limit_memory, "memory.oom_control",
               "memory.events", "oom_kill"},
    Controller{"pids", "pids_max", &policy::Resources::pids_max, limit_processes, "pids.events", "pids.events", "max"},
};

bool is_among(const std::vector<std::string>& names, std::string_view name) {
  return std::ranges::find(names, name) != names.end();
}

bool has_counted(int folder, const char* file, std::string_view counter) {
  const std::string text = read_file(folder, file, 65536).value_or("");
  return std::ranges::any_of(split(text, '\n'), [&](std::string_view line) {
    const auto fields = split(line, ' ');
    return fields.size() == 2 && fields[0] == counter && fields[1] != "0";
  });
}

void sweep_cgroups(const OwnCgroup& own) {
  const auto used = [&](const Controller& controller) { return is_among(own.v1_controllers, controller.name); };
  if (!own.v1_controllers.empty() && std::ranges::none_of(kControllers, used)) return;
  const auto parent = open_at(AT_FDCWD, own.folder, O_PATH);
  if (!parent) return;
  // The kernel removes only a cgroup with no process in it. A name with a dot is a unit of systemd's.
  sweep_unclaimed_folders(parent->get(), kCgroupPrefix, [&](const std::string& name) {
    if (!name.contains('.')) unlinkat(parent->get(), name.c_str(), AT_REMOVEDIR);
  });
}

}  // namespace

Cgroup::~Cgroup() {
  for (const Group& group : groups_) unlinkat(group.parent.get(), name_.c_str(), AT_REMOVEDIR);
}

std::vector<Unenforceable> Cgroup::apply(const policy::Sandbox& sandbox, const Host& host) {
  name_ = std::string(kCgroupPrefix) + host.run;
  own_ = read_own_cgroups();
  for (const OwnCgroup& own : own_) sweep_cgroups(own);

  std::vector<Unenforceable> missing;
  for (const Controller& controller : kControllers) {
    if (!(sandbox.resources.*controller.wanted)) continue;
    const auto limited = [&]() -> Result<> {
      Group& group = *TRY(group_for(controller.name, host));
      TRY(controller.limit(group.folder.get(), static_cast<bool>(group.v1_tasks), sandbox));
      group.controllers.emplace_back(controller.name);
      return {};
    }();
    if (!limited) missing.push_back({strf("sandbox.resources.{}", controller.key), limited.error()});
  }
  return missing;
}

Result<Cgroup::Group*> Cgroup::group_for(const std::string& controller, const Host& host) {
  const auto v1 =
      std::ranges::find_if(own_, [&](const OwnCgroup& own) { return is_among(own.v1_controllers, controller); });
  if (v1 != own_.end()) {
    auto group = group_in(v1->folder, true);
    if (group) return group;
    return fail_within(strf("this host has cgroup v1, and {} is not delegated to this user", v1->folder), group.error(),
                       "run as root, or in a cgroup that root has made and given to you with chown,\n"
                       "or boot with systemd.unified_cgroup_hierarchy=1");
  }
  const auto v2 = std::ranges::find_if(own_, [](const OwnCgroup& own) { return own.v1_controllers.empty(); });
  if (v2 == own_.end()) {
    return fail(strf("no cgroup with the {} controller is mounted", controller),
                "mount cgroup v2: sudo mount -t cgroup2 none /sys/fs/cgroup");
  }
  if (!v2_home_) v2_home_ = settle_in_v2(v2->folder, name_, host.caller, host.broker);
  const std::string home = TRY(*v2_home_);
  TRY(enable_v2_controller(home, controller));
  return group_in(home, false);
}

Result<Cgroup::Group*> Cgroup::group_in(const std::string& parent_folder, bool v1) {
  // Controllers may share a hierarchy.
  const auto made = std::ranges::find(groups_, parent_folder, &Group::parent_folder);
  if (made != groups_.end()) return &*made;
  Group group{parent_folder};
  group.parent = TRY(open_at(AT_FDCWD, parent_folder, O_PATH));
  group.folder = TRY(make_claimed_folder(group.parent.get(), name_, 0755));
  if (v1) group.v1_tasks = TRY(open_at(group.folder.get(), "tasks", O_WRONLY));
  return &groups_.emplace_back(std::move(group));
}

bool Cgroup::limits(std::string_view controller) const {
  return std::ranges::any_of(groups_, [&](const Group& group) { return is_among(group.controllers, controller); });
}

void Cgroup::place(SpawnOptions& options) const {
  for (const Group& group : groups_) {
    if (group.v1_tasks) {
      options.cgroup_v1_tasks.push_back(group.v1_tasks.get());
    } else {
      options.cgroup = group.folder.get();
    }
  }
}

std::vector<std::string> Cgroup::limits_hit() const {
  std::vector<std::string> keys;
  for (const Group& group : groups_) {
    for (const Controller& controller : kControllers) {
      const char* events = group.v1_tasks ? controller.v1_events : controller.v2_events;
      if (is_among(group.controllers, controller.name) && has_counted(group.folder.get(), events, controller.counter)) {
        keys.emplace_back(controller.key);
      }
    }
  }
  return keys;
}

}  // namespace sandboxctl::tiers
