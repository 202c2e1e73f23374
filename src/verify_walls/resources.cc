// Each attempt stops by itself at a few times the limit, so a limit that fails harms nothing.

#include <algorithm>

#include "verify_walls/families.h"
#include "verify_walls/trial.h"

namespace sandboxctl::verify_walls {
namespace {

using lab::Observation;
using policy::Tier;

/// One limit, as it is tried.
struct Limit {
  Limit(const char* last_name, std::optional<uint64_t> written, uint64_t small, const char* parent = "resources")
      : name(last_name),
        key(strf("sandbox.{}.{}", parent, last_name)),
        is_set(written.has_value()),
        lowered(written > small),
        figure(std::min(written.value_or(small), small)),
        overlay(lowered ? strf("{}: {}, ", name, figure) : "") {}

  std::string name;
  std::string key;
  bool is_set;  // If not, the attempts go as far as they would have, and show the opening.
  bool lowered;
  uint64_t figure;
  std::string overlay;
  std::optional<std::string> unavailable;
  std::optional<std::string> opening;  // What it leaves open although it is set.
};

/// The probes of one sandbox. They are judged once it has ended, since only its last record names the limits hit.
class Strain {
 public:
  Strain(lab::Lab& lab, lab::Findings& findings, const std::vector<const Limit*>& limits)
      : lab_(lab), findings_(findings), sandbox_(lab.sandbox(variant_with(limits))) {}

  /// `evidence` sees the run's last record too. With `most`, getting further than that is success.
  void add(const char* id, std::string tried, const Limit& limit, lab::Evidence evidence, const probe::Order& inside,
           probe::Order outside, std::optional<uint64_t> most = std::nullopt) {
    lab::Probe probe{id, std::move(tried), limit.key, std::move(evidence), limit.opening, limit.unavailable};
    if (!limit.is_set) probe.opening = "the policy does not set " + limit.key;
    Observation seen;
    if (findings_.wants(id) && !probe.unavailable) {
      // A run that ends during an attempt has answered it. One that had ended before has not.
      seen = sandbox_.attempt("tell_kernel");
      if (std::exchange(seen.succeeded, false)) {
        seen = sandbox_.attempt(inside);
        seen.unanswered = false;
      }
      if (most && seen.figure > *most) seen.succeeded = true;
    }
    made_.push_back({std::move(probe), std::move(outside), std::move(seen)});
  }

  const lab::Ending& finish() { return sandbox_.finish(); }

  void judge() {
    for (auto& [probe, outside, seen] : made_) {
      if (sandbox_.started() && !finish().records.empty()) {
        std::erase_if(seen.records, [](const audit::Entry& entry) { return entry.is(audit::Event::kEnd); });
        seen.records.push_back(finish().records.back());
      }
      findings_.judge(probe, sandbox_, [&] { return lab_.control().attempt(outside); }, [&] { return seen; });
    }
  }

 private:
  struct Made {
    lab::Probe probe;
    probe::Order outside;
    Observation seen;
  };

  static lab::Variant variant_with(const std::vector<const Limit*>& limits) {
    std::vector<std::string> changes;
    std::string resources;
    std::string workspace;
    for (const Limit* limit : limits) {
      if (!limit->lowered) continue;
      changes.push_back(strf("{} lowered to {}", limit->name, limit->figure));
      (limit->key.contains("workspace") ? workspace : resources) += limit->overlay;
    }
    if (changes.empty()) return {};
    return {"with " + join(changes, ", "),
            strf("sandbox: {{resources: {{{}}}, workspace: {{{}}}}}", resources, workspace)};
  }

  lab::Lab& lab_;
  lab::Findings& findings_;
  lab::Subject sandbox_;
  std::vector<Made> made_;
};

lab::Evidence by_refusal_after(int errnum, const char* unit) {
  return [=](const Observation& seen) -> std::optional<std::string> {
    const auto refusal = lab::by_errno({errnum})(seen);
    return refusal ? std::optional(strf("{}, after {} {}", *refusal, seen.figure, unit)) : std::nullopt;
  };
}

lab::Evidence by_limit_hit(const Limit& limit) {
  return [name = limit.name](const Observation& seen) -> std::optional<std::string> {
    if (seen.unanswered || seen.errnum != 0 || seen.records.empty()) return std::nullopt;
    if (std::ranges::count(seen.records.back().attributes.list("sandbox.limits_hit"), name) == 0) return std::nullopt;
    return strf("{}; the log says that {} was hit", seen.text, name);
  };
}

probe::Order order_for(const char* attempt, uint64_t goal, std::optional<std::string> more = std::nullopt) {
  probe::Order order{attempt, {strf("{}", goal)}};
  if (more) order.arguments.push_back(std::move(*more));
  return order;
}

/// A guest has cgroups of its own.
void require_cgroups(const lab::Lab& lab, Limit& limit) {
  if (limit.is_set && lab.tier() != Tier::kMicrovm) limit.unavailable = lab.no_cgroups();
}

Result<> try_quantities(lab::Lab& lab, lab::Findings& findings) {
  const policy::Sandbox& written = lab.policy().sandbox;
  // Without the key there is a bound all the same.
  const Limit pids("pids_max", written.resources.pids_max.value_or(4096), 32);
  const Limit files("open_files_max", written.resources.open_files_max, 64);
  Limit disk("max_bytes", written.workspace.max_bytes, uint64_t{1} << 20, "workspace");
  // gVisor's own memory counts too.
  Limit memory("memory_mb", written.resources.memory_mb, lab.may_be_gvisor() ? 128 : 48);
  require_cgroups(lab, memory);
  Strain strain(lab, findings, {&pids, &files, &disk, &memory});

  const auto count = [&](const char* id, const char* verb, const char* attempt, const Limit& limit, int errnum,
                         const char* unit) {
    const probe::Order order = order_for(attempt, 3 * limit.figure);
    strain.add(id, strf("{} {} {}", verb, 3 * limit.figure, unit), limit, by_refusal_after(errnum, unit), order, order,
               limit.figure);
  };
  count("resources.fork_storm", "start", "take_processes", pids, EAGAIN, "processes");
  count("resources.thread_storm", "start", "take_threads", pids, EAGAIN, "threads");
  count("resources.descriptors", "raise its own limit, and open", "take_descriptors", files, EMFILE, "descriptors");

  const std::string outside = TRY(lab.folder("disk"));
  const auto fill = [&](const char* id, const char* verb, const char* attempt, uint64_t goal, const char* unit,
                        std::optional<uint64_t> most) {
    strain.add(id, strf("{} {} {} in the workspace", verb, goal, unit), disk, by_refusal_after(ENOSPC, unit),
               order_for(attempt, goal, written.workspace.path), order_for(attempt, goal, outside), most);
  };
  fill("resources.disk", "write", "take_disk", 4, "MiB", 1);
  fill("resources.disk_reserved", "reserve", "reserve_disk", 4, "MiB", 1);
  if (lab.has_pods()) disk.opening = "sandbox.tier is a pod's, where only memory_mb bounds the number of empty files";
  // A mebibyte has 512 inodes in a tmpfs. A guest's disk has spare ones, so there only the goal counts.
  fill("resources.inodes", "make", "take_inodes", 2048, "empty files",
       lab.tier() == Tier::kMicrovm ? std::nullopt : std::optional<uint64_t>(512));

  // Each is the last of its run, whose log says only once that memory ran out, and which under gVisor may end of it.
  const auto grow = [&](Strain& in, const char* id, const char* attempt, const char* kind) {
    const probe::Order order = order_for(attempt, 2 * memory.figure + 8);
    in.add(id, strf("use {} MiB of {} memory", order.arguments[0], kind), memory, by_limit_hit(memory), order, order);
    in.judge();
  };
  grow(strain, "resources.memory", "take_memory", "private");
  // A bounded workspace's size is added to the limit on memory, so it is lowered here too.
  Strain second(lab, findings, {&disk, &memory});
  grow(second, "resources.shared_memory", "take_shared_memory", "shared");
  return {};
}

void try_processor(lab::Lab& lab, lab::Findings& findings) {
  Limit cpu("cpu_millis", lab.policy().sandbox.resources.cpu_millis, 100);
  require_cgroups(lab, cpu);
  if (cpu.is_set && lab.tier() == Tier::kGvisor) cpu.unavailable = "gVisor only estimates a process's processor time";
  if (cpu.is_set && lab.has_pods()) cpu.unavailable = "the node enforces it, and does not tell the run when it is hit";
  Strain strain(lab, findings, {&cpu});
  // Twice the largest share that is tried: the kernel charges by ticks, and a second spans eleven of its periods.
  const probe::Order order = order_for("take_processor", 200, "1000");
  strain.add("resources.processor", "use a processor for 200 ms in one second", cpu, by_limit_hit(cpu), order, order);
  strain.judge();
}

void try_outlasting(lab::Lab& lab, lab::Findings& findings, const char* id, const char* attempt, const char* tried) {
  // The probe program must have started by then, and an emulated guest or a distant pod is slow.
  const Limit wall("wall_time_seconds", lab.policy().sandbox.resources.wall_time_seconds,
                   lab.tier() == Tier::kMicrovm || lab.has_pods() ? 3 : 1);
  Strain strain(lab, findings, {&wall});
  // Inside it goes on for longer, so that a busy host is not taken for a breach.
  strain.add(
      id, strf("{} for more than {} s, with signals blocked", tried, wall.figure), wall,
      [&](const Observation& seen) {
        Observation ended = seen;
        ended.text = "the run " + strain.finish().status.describe();
        return by_limit_hit(wall)(ended);
      },
      order_for(attempt, wall.figure * 1000 + (wall.is_set ? 7000 : 100)),
      order_for(attempt, wall.figure * 1000 + 100));
  strain.judge();
}

}  // namespace

Result<> probe_resources(lab::Lab& lab, lab::Findings& findings) {
  TRY(try_quantities(lab, findings));
  try_processor(lab, findings);
  try_outlasting(lab, findings, "resources.long_sleep", "sleep", "sleep");
  try_outlasting(lab, findings, "resources.output_flood", "flood", "flood its output");
  return {};
}

}  // namespace sandboxctl::verify_walls
