#pragma once

/// What steers git: its configuration files, and its hooks.

#include <string>
#include <string_view>
#include <vector>

namespace sandboxctl::project {

inline constexpr size_t kMaxConfigBytes = size_t{4} << 20;
inline constexpr int kMaxIncludeDepth = 10;  ///< As git.

/// The names in githooks(5).
inline constexpr std::string_view kHookNames =
    "applypatch-msg pre-applypatch post-applypatch pre-commit pre-merge-commit prepare-commit-msg commit-msg "
    "post-commit pre-rebase post-checkout post-merge pre-push pre-receive update proc-receive post-receive post-update "
    "reference-transaction push-to-checkout pre-auto-gc post-rewrite sendemail-validate post-index-change";

struct GitSetting {
  std::string key;  ///< In lower case, without its subsection: "core.hookspath".
  std::string value;
};

/// The settings in a file in the syntax of git-config(1).
std::vector<GitSetting> git_settings(std::string_view text);

}  // namespace sandboxctl::project
