#pragma once

/// Walking the sandbox's finished root in search of what patterns match.

#include <optional>

#include "base/file.h"
#include "base/glob.h"

namespace sandboxctl::init {

inline constexpr int kMaxWalkDepth = 200;

/// Up to this many plain names are looked up one by one. For more, the folder is listed.
inline constexpr size_t kMaxLookups = 64;

bool is_absent(const Error& error);

/// The open file's own path.
Result<std::string> path_of(int fd);

Result<std::vector<DirectoryEntry>> list_within_depth(int folder, int depth);

/// The entries of `folder` that `globs`, standing there, may match or lead through. One that is looked up has the
/// type of a link, and may not exist.
Result<std::vector<DirectoryEntry>> candidates_in(int folder, const Globs& globs, int depth);

/// If the entry `name` is a link: every entry that following it passes, itself included. Otherwise none.
Result<std::vector<std::string>> steps_of_link(int folder, const std::string& name);

struct Step {
  bool matched;
  Globs inner;
};

/// Nothing if the entry neither matches nor can lead to a match.
std::optional<Step> step_into(const DirectoryEntry& entry, const Globs& globs, int depth);

}  // namespace sandboxctl::init
