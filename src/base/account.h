#pragma once

#include <optional>
#include <string>

namespace sandboxctl {

struct Account {
  std::string name;
  std::string home;
};

/// The effective user's entry in the system's list of users, if there is one.
std::optional<Account> own_account();

}  // namespace sandboxctl
