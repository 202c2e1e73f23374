#include "confine/landlock.h"

#include <linux/landlock.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/file.h"

namespace sandboxctl::confine {
namespace {

// The rights and scopes that are newer than Linux 6.1's headers, from the kernel's uapi/linux/landlock.h.
constexpr uint64_t kTruncate = 1ULL << 14;         // ABI 3.
constexpr uint64_t kControlDevice = 1ULL << 15;    // ABI 5.
constexpr uint64_t kResolveSocket = 1ULL << 16;    // ABI 9.
constexpr uint64_t kScopeSocketsAndSignals = 0x3;  // ABI 6.

struct RulesetAttributes {
  uint64_t handled_access_fs;
  uint64_t handled_access_net;
  uint64_t scoped;
};

constexpr uint64_t kReading = LANDLOCK_ACCESS_FS_READ_FILE | LANDLOCK_ACCESS_FS_READ_DIR;
constexpr uint64_t kWriting = LANDLOCK_ACCESS_FS_WRITE_FILE | kTruncate | kControlDevice;
constexpr uint64_t kForFiles = LANDLOCK_ACCESS_FS_EXECUTE | LANDLOCK_ACCESS_FS_READ_FILE | kWriting;

uint64_t rights_of(Landlock::Access access) {
  switch (access) {
    case Landlock::Access::kRead: return kReading;
    case Landlock::Access::kReadAndRun: return kReading | LANDLOCK_ACCESS_FS_EXECUTE;
    case Landlock::Access::kUseExisting: return kReading | kWriting;
    case Landlock::Access::kEverything:
      // Sockets that were made inside the domain need no right.
      return ~(LANDLOCK_ACCESS_FS_MAKE_CHAR | LANDLOCK_ACCESS_FS_MAKE_BLOCK | kResolveSocket);
  }
  return 0;
}

}  // namespace

Result<int> landlock_abi() {
  const long abi = syscall(SYS_landlock_create_ruleset, nullptr, 0, LANDLOCK_CREATE_RULESET_VERSION);
  if (abi >= 2) return static_cast<int>(abi);
  if (abi < 0 && errno == EOPNOTSUPP) {
    return fail("Landlock is turned off in this kernel",
                "add `landlock` to the lsm= list on the kernel's command line");
  }
  return fail("this kernel has no usable Landlock", "use Linux 6.1 or later, with CONFIG_SECURITY_LANDLOCK");
}

Result<Landlock> Landlock::make(Reach reach) {
  const int abi = TRY(landlock_abi());
  uint64_t handled = (LANDLOCK_ACCESS_FS_REFER << 1) - 1;
  if (abi >= 3) handled |= kTruncate;
  if (abi >= 5) handled |= kControlDevice;
  if (reach == Reach::kWholeEnclosure) return create(handled, 0);
  if (abi >= kLandlockAbiWithSockets) handled |= kResolveSocket;
  return create(handled, abi >= 6 ? kScopeSocketsAndSignals : 0);
}

Result<> Landlock::enclose() {
  const int abi = TRY(landlock_abi());
  if (abi < 6) return {};
  // Every layer withholds REFER unless it grants it.
  const uint64_t handled = LANDLOCK_ACCESS_FS_REFER | (abi >= kLandlockAbiWithSockets ? kResolveSocket : 0);
  Landlock layer = TRY(create(handled, kScopeSocketsAndSignals));
  TRY(layer.allow(TRY(open_at(AT_FDCWD, "/", O_PATH)).get(), Access::kEverything));
  return layer.enforce();
}

Result<Landlock> Landlock::create(uint64_t handled, uint64_t scoped) {
  const RulesetAttributes attributes{.handled_access_fs = handled, .scoped = scoped};
  // An older kernel accepts the longer struct as long as the fields that it does not know are zero.
  Fd ruleset =
      TRY(sys_fd(syscall(SYS_landlock_create_ruleset, &attributes, sizeof attributes, 0), "make a Landlock ruleset"));
  return Landlock(std::move(ruleset), attributes.handled_access_fs);
}

Result<> Landlock::allow(int fd, Access access) {
  const bool is_folder = S_ISDIR(TRY(stat_of(fd)).st_mode);
  const landlock_path_beneath_attr rule{rights_of(access) & handled_ & (is_folder ? ~0ULL : kForFiles), fd};
  TRY(sys(syscall(SYS_landlock_add_rule, ruleset_.get(), LANDLOCK_RULE_PATH_BENEATH, &rule, 0), "add a Landlock rule"));
  return {};
}

Result<> Landlock::enforce() const {
  TRY(sys(syscall(SYS_landlock_restrict_self, ruleset_.get(), 0), "enforce the Landlock ruleset"));
  return {};
}

}  // namespace sandboxctl::confine
