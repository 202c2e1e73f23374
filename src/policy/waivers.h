#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/result.h"

namespace sandboxctl::policy {

/// The keys that `--allow-unenforced` names: a run may go ahead although they cannot be applied. Naming a key that can
/// be applied turns nothing off.
class Waivers {
 public:
  /// Covers nothing.
  Waivers() = default;

  /// Each list holds names between commas. A name is a dotted key (`execution.commands`), the start of some
  /// (`execution`), or an end that only one has (`memory_mb`). Anything else is an error with a suggestion.
  static Result<Waivers> parse(std::span<const std::string> lists);

  /// `key` is dotted, without list positions or chosen names: "sandbox.resources.memory_mb".
  bool covers(std::string_view key) const;

 private:
  std::vector<std::string> keys_;
};

/// A short argument for `--allow-unenforced` that covers the dotted `keys`, such as "memory_mb,pids_max".
std::string suggest_waivers(std::span<const std::string> keys);

}  // namespace sandboxctl::policy
