#include "confine/apparmor.h"

#include "base/file.h"
#include "base/text.h"

namespace sandboxctl::confine {
namespace {

/// Absent in a kernel without AppArmor. Where it is only turned off, reads and writes fail with EINVAL.
constexpr const char* kOwnLabel = "/proc/self/attr/apparmor/current";

Result<std::string> read_own_label() { return std::string(trim(TRY(read_file(AT_FDCWD, kOwnLabel, 4096)))); }

/// Ubuntu lets a program make user namespaces through a profile that has a name and confines nothing.
bool confines(std::string_view label) { return label != "unconfined" && !label.ends_with(" (unconfined)"); }

}  // namespace

bool apparmor_runs() { return read_own_label().has_value(); }

std::optional<std::string> confining_profile() {
  const auto label = read_own_label();
  return label && confines(*label) ? std::optional(*label) : std::nullopt;
}

Result<> enter_workload_profile() {
  const auto label = read_own_label();
  // With no-new-privileges set, the kernel lets only an unconfined process change its profile.
  if (label && confines(*label)) return {};
  const auto changed =
      label ? write_control(AT_FDCWD, kOwnLabel, strf("changeprofile {}", kWorkloadProfile)) : Failure(label.error());
  if (changed || changed.error().errnum == ENOENT || (!label && label.error().errnum == EINVAL)) return {};
  return fail_within(strf("cannot enter the AppArmor profile {}", kWorkloadProfile), changed.error(),
                     "see the kernel's log for AppArmor's reason");
}

}  // namespace sandboxctl::confine
