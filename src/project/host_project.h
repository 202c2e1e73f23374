#pragma once

/// A project on the host. A sandbox may have arranged it, so it is reached only through base/beneath.h.

#include "base/fd.h"
#include "project/listing.h"

namespace sandboxctl::project {

/// Absolute paths with no link in them. A linked worktree or a submodule keeps its repository elsewhere; a sandbox sees
/// that as an ordinary `.git` folder, and so does every listing here.
struct Location {
  std::string folder;
  std::optional<std::string> shared_git;  ///< Objects, refs and configuration.
  std::optional<std::string> own_git;     ///< A linked worktree's HEAD and index.

  bool operator==(const Location&) const = default;
};

/// What the copy of such a repository needs at the end of its configuration, where the last value counts.
inline constexpr std::string_view kGitHomeSettings = "\n[core]\n\tbare = false\n\tworktree = ..\n";

class HostProject {
 public:
  /// One of the folders that make up the project.
  struct Part {
    Fd folder;
    std::string at;                     ///< Its place in the project: "" or ".git".
    std::vector<std::string> left_out;  ///< Patterns for what in it is no part of the project.
  };

  static Result<HostProject> open(const Location& location);

  const Location& location() const { return location_; }
  const std::vector<Part>& parts() const { return parts_; }

  /// Opens a path of the project as open_beneath() does.
  Result<Fd> open(const std::string& path, int flags) const;
  /// Opens the folder that holds `path`, for reading.
  Result<Fd> open_parent(const std::string& path) const;

  /// Whether the sandbox's file at `path` stands for something else on the host, and so cannot be written back.
  bool is_made_up(std::string_view path) const;

  /// All in the project, special files too, but for what is in folders that cannot be read. No file is opened: each
  /// `id` is one that changes with the file. The side is good for as long as this object stays where it is.
  Result<Side> survey() const;

 private:
  std::pair<int, std::string> locate(const std::string& path) const;

  Location location_;
  std::vector<Part> parts_;
};

/// The entry `name` of a folder, as survey() gives it.
Result<std::optional<Item>> look_at(int folder, const std::string& name);

/// Gives `sink` all that is in an open regular file.
Result<> stream_from(int file, const Sink& sink);

}  // namespace sandboxctl::project
