#include "base/account.h"

#include <pwd.h>
#include <unistd.h>

#include <array>

namespace sandboxctl {

std::optional<Account> own_account() {
  passwd entry{};
  passwd* found = nullptr;
  std::array<char, 4096> buffer{};
  if (getpwuid_r(geteuid(), &entry, buffer.data(), buffer.size(), &found) != 0 || found == nullptr) return std::nullopt;
  return Account{entry.pw_name, entry.pw_dir};
}

}  // namespace sandboxctl
