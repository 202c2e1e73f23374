#include "guest/inner_cgroup.h"

#include <algorithm>

#include "base/beneath.h"
#include "base/file.h"
#include "base/text.h"

namespace sandboxctl::guest {
namespace {

bool has_counted(int cgroup, const char* file, std::string_view counter) {
  const std::string text = read_file(cgroup, file, 65536).value_or("");
  return std::ranges::any_of(split(text, '\n'), [&](std::string_view line) {
    const auto fields = split(line, ' ');
    return fields.size() == 2 && fields[0] == counter && fields[1] != "0";
  });
}

}  // namespace

Result<Fd> make_inner_cgroup(const Limits& limits) {
  const Fd top = TRY(open_at(AT_FDCWD, kCgroups, O_PATH));
  Fd cgroup = TRY(make_folders_beneath(top.get(), "sandbox"));
  const auto limit = [&](std::string_view controller, const std::string& value) -> Result<> {
    TRY(write_control(top.get(), "cgroup.subtree_control", strf("+{}", controller)));
    return write_control(cgroup.get(), strf("{}.max", controller), value);
  };
  if (const auto millis = limits.cpu_millis) {
    // The kernel's shortest quota is a millisecond.
    const uint64_t period = *millis < 10 ? 1'000'000 : 100'000;
    TRY(limit("cpu", strf("{} {}", *millis * period / 1000, period)));
  }
  if (limits.memory_mb) TRY(limit("memory", strf("{}", *limits.memory_mb << 20)));
  constexpr uint64_t kKernelMaximum = uint64_t{4} << 20;
  if (limits.pids_max) TRY(limit("pids", strf("{}", std::min(*limits.pids_max + 1, kKernelMaximum))));  // And init.
  return cgroup;
}

LimitsHit read_limits_hit(int cgroup) {
  return {has_counted(cgroup, "cpu.stat", "nr_throttled"), has_counted(cgroup, "memory.events", "oom_kill"),
          has_counted(cgroup, "pids.events", "max")};
}

}  // namespace sandboxctl::guest
