#pragma once

#include <string>
#include <vector>

#include "base/environment.h"

namespace sandboxctl::project {

/// What is known of the host around a project.
struct Surroundings {
  std::string project;  ///< Absolute, with no link in it.
  std::string home;
  std::vector<std::string> git_configs;  ///< The contents of the user's and the system's.

  /// A repository whose working tree holds the project.
  struct Above {
    std::string repository;  ///< Absolute.
    std::string config;
    std::vector<std::string> hook_links;  ///< The targets of those of its hooks that are links.
  };
  std::vector<Above> above;

  static Surroundings of(std::string project, const Environment& caller);
};

}  // namespace sandboxctl::project
