#pragma once

/// The git repositories among a project's files, and what each file in one is. See gitrepository-layout(5).

#include "project/listing.h"

namespace sandboxctl::project {

enum class GitRole {
  kObject,     ///< Named by its content, so never replaced.
  kRef,        ///< Under refs/, and packed-refs.
  kCheckout,   ///< HEAD and the index, which belong together.
  kNote,       ///< Reflogs, the last commit's message and the like. Where both sides changed one, either will do.
  kData,       ///< Other files that git only reads as data.
  kTransient,  ///< Locks, temporary files and caches.
  kOperation,  ///< A rebase or the like that is under way, and whose next steps can be commands.
  kControl,    ///< Hooks, configuration, pointers to other places, and all that is not known to be harmless.
};

struct InRepository {
  std::string_view repository;  ///< Its folder, such as ".git".
  std::string_view name;        ///< The rest of the path.
  GitRole role;
};

class Repositories {
 public:
  /// Finds every folder that is called .git, or that git would take for a repository if the listings were combined.
  Repositories(const Listing& one, const Listing& other);

  /// The innermost repository that `path` is a part of. The views are into `path`.
  std::optional<InRepository> find(std::string_view path) const;

  bool has(std::string_view folder) const { return folders_.contains(folder); }
  std::vector<std::string> folders() const;

 private:
  std::map<std::string, bool, std::less<>> folders_;  // True if all in the folder is git's.
};

/// Whether `listing` has a whole repository at `folder`.
bool is_repository_in(const Listing& listing, std::string_view folder);

/// Whether some name in the path is .git, which no patch may hold.
bool is_under_dot_git(std::string_view path);

}  // namespace sandboxctl::project
