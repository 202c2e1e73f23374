#include "tiers/microvm_plan.h"

#include <algorithm>

#include "base/glob.h"
#include "base/path.h"
#include "guest/file_stream.h"

namespace sandboxctl::tiers {
namespace {

constexpr uint64_t kDefaultGuestMemoryMb = 4096;
constexpr uint64_t kGuestKernelMemoryMb = 192;
constexpr uint32_t kDefaultGuestProcessors = 8;
constexpr uint64_t kMaxScratchBytes = uint64_t{64} << 30;
constexpr uint64_t kMaxDiskInodes = uint64_t{4} << 20;

guest::Room scratch_room(const MachineFacts& facts) {
  const uint64_t bytes = std::clamp(facts.free_bytes, uint64_t{64} << 20, kMaxScratchBytes) >> 20 << 20;
  return {bytes, bytes / (kMaxScratchBytes / kMaxDiskInodes)};
}

/// As on the container tier.
guest::Room bounded_room(uint64_t bytes) {
  return {std::max(bytes / guest::kBlockBytes, uint64_t{1}) * guest::kBlockBytes,
          std::clamp(bytes / 2048, uint64_t{256}, kMaxDiskInodes)};
}

guest::TreeRules rules_for(const channel::Mount& tree, const channel::ContainerPlan& plan, const Globs& denied) {
  guest::TreeRules rules{.withheld = denied.enter_path(tree.target).remainders("/"), .denies_new = tree.granted};
  const auto within = [&](const std::string& path) { return path_beneath(path, tree.target); };
  const auto pin_folders_above = [&](const std::string& path) {
    for (std::string above = parent_path(path); above.size() > tree.target.size(); above = parent_path(above)) {
      rules.pinned.emplace_back(*within(above));
    }
  };
  rules.regions.push_back({"", tree.writable});
  for (const channel::Mount& inner : plan.mounts) {
    const auto rest = within(inner.target);
    if (!rest || rest->empty()) continue;
    const bool covers = !std::holds_alternative<channel::SameTree>(inner.source);
    if (covers) rules.withheld.push_back(escape_glob(*rest));
    rules.regions.push_back({std::string(*rest), inner.writable && !covers});
    if (tree.granted && !inner.writable) pin_folders_above(inner.target);
  }
  for (const std::string& path : plan.read_only) {
    if (const auto rest = within(path)) rules.regions.push_back({std::string(*rest), false});
  }
  for (const std::string& path : plan.pinned) {
    if (const auto rest = within(path)) rules.pinned.emplace_back(*rest);
  }
  return rules;
}

/// A denied folder is empty in the guest, so nothing in it can be, or needs to be, pinned or mounted on.
void drop_what_is_under_denied(channel::ContainerPlan& plan, const Globs& denied) {
  const auto is_under = [&](const std::string& path) { return denied.enter_path(parent_path(path)).matched(); };
  std::erase_if(plan.pinned, is_under);
  std::erase_if(plan.read_only, is_under);
  std::erase_if(plan.mounts, [&](const channel::Mount& mount) { return mount.granted && is_under(mount.target); });
}

/// Init would fetch every folder of the root to match a pattern that starts with `**`. The host withholds what
/// matches there, so init need only look in the rest.
std::vector<std::string> patterns_for_init(const channel::ContainerPlan& plan) {
  std::vector<std::string> patterns;
  std::vector<std::string> everywhere;
  for (const std::string& glob : plan.denied) (glob.starts_with("/**/") ? everywhere : patterns).push_back(glob);
  const Globs deep(everywhere);
  const auto look_in = [&](const std::string& path) {
    std::ranges::move(deep.enter_path(path).remainders(escape_glob(path)), std::back_inserter(patterns));
  };
  for (const channel::Mount& mount : plan.mounts) {
    if (mount.granted || !mount.hosts_files) look_in(mount.target);
  }
  for (const channel::GeneratedFile& file : plan.files) {
    if (deep.enter_path(file.path).matched()) patterns.push_back(escape_glob(file.path));
  }
  return patterns;
}

}  // namespace

hypervisor::MachinePlan size_machine(const policy::Resources& resources, const MachineFacts& facts) {
  hypervisor::MachinePlan plan{.memory_mb = std::min(kDefaultGuestMemoryMb, facts.host_memory_mb / 2),
                               .processors = std::min(kDefaultGuestProcessors, facts.host_processors)};
  // The kernel's record of each page takes a sixty-fourth of it.
  if (const auto limit = resources.memory_mb) plan.memory_mb = *limit + *limit / 32 + kGuestKernelMemoryMb;
  if (const auto millis = resources.cpu_millis) {
    plan.processors = static_cast<uint32_t>(std::min<uint64_t>((*millis + 999) / 1000, facts.host_processors));
  }
  return plan;
}

GuestPlan plan_guest(const Spec& spec, channel::ContainerPlan container, const MachineFacts& facts) {
  using Kind = guest::Folder::Kind;
  const policy::Resources& resources = spec.sandbox.resources;
  const Globs denied(container.denied);
  drop_what_is_under_denied(container, denied);
  GuestPlan plan{{.plan = container, .limits = {resources.cpu_millis, resources.memory_mb, resources.pids_max}}};
  plan.launch.expects_companions = spec.expects_companions;
  plan.launch.plan.denied = patterns_for_init(container);

  for (size_t number = 0; number < container.mounts.size(); ++number) {
    const channel::Mount& mount = container.mounts[number];
    const auto* source = std::get_if<channel::HostTree>(&mount.source);
    const auto* memory = std::get_if<channel::MemoryTree>(&mount.source);
    const bool is_workspace = mount.target == container.workspace && !mount.granted;
    if (source == nullptr && !is_workspace && !(memory != nullptr && mount.filled_as)) continue;
    GuestTree tree{{mount.target, rules_for(mount, container, denied), scratch_room(facts), mount.granted},
                   source != nullptr && !source->path.empty() ? std::optional(*source) : std::nullopt,
                   mount.filled_as};
    channel::Mount& inside = plan.launch.plan.mounts[number];
    inside.filled_as.reset();
    const auto has_writable_part = std::ranges::any_of(tree.shared.rules.regions, &guest::Region::writable);
    if (mount.hosts_files && !has_writable_part) {
      inside.source = channel::HostTree{strf("{}/{}", guest::kServedAt, plan.served.size())};
      plan.served.push_back(std::move(tree));
      continue;
    }

    guest::Folder folder{strf("/disks/{}/{}", guest::kScratchDisk, number), Kind::kOnDisk, tree.shared.room};
    if (is_workspace && memory != nullptr) {
      folder = {strf("/disks/{}/{}", guest::kWorkspaceDisk, number), Kind::kFillsDisk, bounded_room(memory->max_bytes)};
    } else if (memory != nullptr) {
      folder = {strf("/memory/{}", number), Kind::kInMemory, {memory->max_bytes, memory->max_inodes}};
    }
    folder.mirrored = tree.source || tree.filled_as;
    tree.shared.room = folder.room;
    inside.source = channel::HostTree{folder.path};
    if (folder.mirrored) plan.mirrored.push_back(std::move(tree));
    plan.launch.folders.push_back(std::move(folder));
  }
  return plan;
}

Result<channel::ContainerPlan> plan_guest_companion(channel::ContainerPlan container,
                                                    const channel::ContainerPlan& first) {
  drop_what_is_under_denied(container, Globs(container.denied));
  container.denied = patterns_for_init(container);
  for (channel::Mount& mount : container.mounts) {
    const bool is_workspace = mount.target == container.workspace;
    if (!is_workspace && !std::holds_alternative<channel::HostTree>(mount.source)) continue;
    const auto same = std::ranges::find(first.mounts, mount.target, &channel::Mount::target);
    if (same == first.mounts.end() || !std::holds_alternative<channel::HostTree>(same->source)) {
      return fail(strf("{} is not in the guest", mount.target), "grant it in filesystem.allow");
    }
    mount.source = same->source;
  }
  return container;
}

std::vector<hypervisor::Disk> disks_for(const guest::Launch& launch, const MachineFacts& facts) {
  using Kind = guest::Folder::Kind;
  std::vector<hypervisor::Disk> disks;
  for (const guest::Folder& folder : launch.folders) {
    if (folder.kind != Kind::kFillsDisk) continue;
    // With room for the inode tables, and for what ext4 holds back.
    const auto [bytes, entries] = folder.room;
    disks.push_back({std::string(guest::kWorkspaceDisk), (bytes + bytes / 5 + (16 << 20)) >> 20 << 20, entries + 16});
  }
  if (std::ranges::count(launch.folders, Kind::kOnDisk, &guest::Folder::kind) != 0 || disks.empty()) {
    const auto [bytes, entries] = scratch_room(facts);
    disks.push_back({std::string(guest::kScratchDisk), bytes, entries});
  }
  return disks;
}

}  // namespace sandboxctl::tiers
