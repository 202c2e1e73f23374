#pragma once

/// What the lab takes from the host, and the way into it.

#include <optional>
#include <string>
#include <vector>

#include "base/environment.h"
#include "images/store.h"
#include "lab/cluster_door.h"
#include "policy/document.h"
#include "policy/policy.h"

namespace sandboxctl::lab {

/// The lab's own folders, all beneath the first.
inline constexpr const char* kLabFolder = "/.verify";
inline constexpr const char* kProgramsFolder = "/.verify/programs";
inline constexpr const char* kStateFolder = "/.verify/state";
inline constexpr const char* kGuestFolder = "/.verify/guest";

/// What the user asked to have tested.
struct Wish {
  std::optional<std::string> policy;
  std::optional<std::string> tier;
  std::optional<std::string> image;
  std::vector<std::string> run_flags;  ///< For every `sandboxctl run`.
};

/// A file or folder of the host's that the lab shows.
struct Borrowed {
  std::string source;
  std::string target;
  bool writable = false;
};

struct Site {
  policy::Policy policy;  ///< The user's own, with the chosen tier and image.
  policy::Node document;  ///< Its text, as a tree.
  std::vector<std::string> run_flags;
  std::vector<std::string> granted_files;  ///< The sources of grants that are not folders.
  std::string home;
  std::string search_path;
  std::vector<Borrowed> borrowed;
  std::vector<channel::GeneratedLink> links;
  std::vector<policy::InsideFile> copied;
  std::optional<std::string> no_cgroups;
  std::optional<images::Image> image;  ///< Held, so that nobody removes it meanwhile.
  std::optional<ClusterDoor> cluster;  ///< If the sandboxes are pods.
};

/// Reads the policy and its rules, and finds what the tier needs. It reads no secret and opens no granted file. Under
/// cgroup v2 the process may move to a scope of its own, as a run does. `stowed` is from stow_environment().
Result<Site> survey_site(const Wish& wish, const Environment& caller, Fd stowed);

/// Forks, as PID 1 of the namespaces that lab.h describes. In that child it gives nothing, once the lab is built and
/// has been found to have no way out. In the caller it gives the child's exit status. The child dies with the caller.
/// The process must have one thread.
Result<std::optional<int>> enter_lab(const Site& site);

/// The two halves of building it, in the new namespaces.
Result<> build_lab_root(const Site& site);
Result<> build_lab_network();

/// mkdir -p, of folders that anyone may enter.
Result<> make_folders(const std::string& path);
Result<> write_lab_file(const std::string& path, std::string_view content, mode_t mode);

}  // namespace sandboxctl::lab
