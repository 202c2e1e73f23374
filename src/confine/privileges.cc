#include "confine/privileges.h"

#include <grp.h>
#include <linux/capability.h>
#include <sys/fsuid.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "base/file.h"
#include "base/text.h"

namespace sandboxctl::confine {
namespace {

using CapabilitySets = std::array<__user_cap_data_struct, _LINUX_CAPABILITY_U32S_3>;

Result<CapabilitySets> read_capabilities() {
  __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, 0};
  CapabilitySets sets{};
  TRY(sys(syscall(SYS_capget, &header, sets.data()), "read the capabilities"));
  return sets;
}

Result<> write_capabilities(const CapabilitySets& sets) {
  __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, 0};
  TRY(sys(syscall(SYS_capset, &header, sets.data()), "set the capabilities"));
  return {};
}

Result<> empty_bounding_set() {
  // Reading fails past the kernel's last capability.
  for (unsigned long capability = 0; prctl(PR_CAPBSET_READ, capability) >= 0; ++capability) {
    TRY(sys(prctl(PR_CAPBSET_DROP, capability), "drop capability {}", capability));
    if (prctl(PR_CAPBSET_READ, capability) != 0) return fail(strf("capability {} is still bounded", capability));
  }
  return {};
}

/// setfsuid reports no error, so the value is read back. -1 is never a valid id, and changes nothing.
bool set_file_identity(uid_t user, gid_t group) {
  setfsgid(group);
  setfsuid(user);
  return static_cast<gid_t>(setfsgid(-1U)) == group && static_cast<uid_t>(setfsuid(-1U)) == user;
}

/// `kept` is a mask of the first 32 capabilities. No exec passes them on.
Result<> keep_only(uint32_t kept, std::optional<uint32_t> user) {
  if ((TRY(read_capabilities())[0].effective & CAP_TO_MASK(CAP_SETPCAP)) != 0) TRY(empty_bounding_set());
  if (user) TRY(become_user(*user));
  // The ambient set is never larger than the inheritable one, so it goes with it.
  TRY(write_capabilities({{{.effective = kept, .permitted = kept}}}));
  for (const auto& set : TRY(read_capabilities())) {
    if ((((set.effective | set.permitted) & ~std::exchange(kept, 0)) | set.inheritable) != 0) {
      return fail("a capability survived being dropped");
    }
  }
  TRY(sys(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), "forbid new privileges"));
  TRY(sys(prctl(PR_SET_DUMPABLE, 0), "forbid tracing"));
  // One byte, not none: the kernel ignores the limit for a core_pattern that is a pipe, unless it is exactly 1.
  return lower_limit(RLIMIT_CORE, 1);
}

}  // namespace

bool is_host_root() {
  if (geteuid() != 0) return false;
  // Each line is "inside outside count". Where that cannot be read, assume the more dangerous answer.
  const auto map = read_file(AT_FDCWD, "/proc/self/uid_map", 65536);
  if (!map) return true;
  return std::ranges::any_of(split(*map, '\n'), [](std::string_view line) {
    auto fields = split(line, ' ');
    std::erase(fields, "");
    return fields.size() == 3 && fields[0] == "0" && fields[1] == "0";
  });
}

Result<> become_user(uint32_t id) {
  // A namespace that an ordinary user made forbids this, since dropping a group can gain access.
  if (setgroups(0, nullptr) < 0 && errno != EPERM) return fail_errno(errno, "drop supplementary groups");
  TRY(sys(setresgid(id, id, id), "become group {}", id));
  TRY(sys(setresuid(id, id, id), "become user {}", id));
  return {};
}

Result<> drop_privileges(std::optional<uint32_t> user) { return keep_only(0, user); }

Result<> drop_privileges_but_tracing() { return keep_only(CAP_TO_MASK(CAP_SYS_PTRACE), std::nullopt); }

Result<> drop_privileges_but_own_files() { return keep_only(CAP_TO_MASK(CAP_DAC_OVERRIDE), std::nullopt); }

Result<> lower_limit(int resource, uint64_t value) {
  rlimit limit{};
  TRY(sys(getrlimit(resource, &limit), "read resource limit {}", resource));
  limit.rlim_cur = limit.rlim_max = std::min<rlim_t>(limit.rlim_max, value);
  TRY(sys(setrlimit(resource, &limit), "set resource limit {}", resource));
  return {};
}

Result<rlimit> raise_open_files_limit() {
  rlimit before{};
  TRY(sys(getrlimit(RLIMIT_NOFILE, &before), "read the limit on open files"));
  TRY(lower_limit(RLIMIT_NOFILE, before.rlim_max));
  return before;
}

Result<> make_files_as(uint32_t id, const std::function<Result<>()>& work) {
  const auto done = [&]() -> Result<> {
    if (!set_file_identity(id, id)) return fail(strf("cannot make files as user {}", id));
    // Leaving root has cleared these from the effective set.
    CapabilitySets sets = TRY(read_capabilities());
    sets[0].effective |= sets[0].permitted & (CAP_TO_MASK(CAP_DAC_READ_SEARCH) | CAP_TO_MASK(CAP_DAC_OVERRIDE));
    TRY(write_capabilities(sets));
    return work();
  }();
  CHECK(set_file_identity(geteuid(), getegid()));
  return done;
}

}  // namespace sandboxctl::confine
