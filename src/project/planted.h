#pragma once

/// Which of a project's files the host would act on by itself, later, if a sandbox made or changed them.

#include <array>
#include <set>

#include "project/repositories.h"
#include "project/surroundings.h"

namespace sandboxctl::project {

class Planted {
 public:
  /// `host` is all of the project as it is, and `sandbox` what it may become. All must outlive the object.
  Planted(const Side& host, const Side& sandbox, const Repositories& repositories, const Surroundings& around);

  /// Why the host would act on what is at `path`, or nothing.
  std::optional<std::string> why(const std::string& path) const;

  /// The same for a change, which can also be a link that git would write through or that leads out of the project.
  std::optional<std::string> why(const Change& change) const;

 private:
  using Marks = std::map<std::string, std::string, std::less<>>;

  struct Route {
    std::vector<std::string> links;
    std::optional<std::string> end;  // Nothing if it leaves the project.
  };

  Route follow(std::string_view folder, std::string_view path, bool with_sandbox) const;
  std::vector<std::string> mark(std::string_view folder, std::string_view path, const std::string& reason);
  void mark_git_config(const std::string& path, const std::string& repository, int depth);
  void mark_git_settings(std::string_view text, const std::optional<std::string>& file, const std::string& repository,
                         int depth);
  void mark_links();
  std::optional<std::string> why_acted_on(const std::string& path) const;

  std::array<const Side*, 2> sides_;
  const Repositories& repositories_;
  const Surroundings& around_;
  std::array<std::map<std::string, std::string>, 2> links_;  // Of each side, by path and by folded path.
  Marks marked_;                                             // Folded paths, with reasons that hold for all below.
  Marks on_the_way_;                                         // Likewise, of links that only lead towards such a path.
  std::set<std::pair<std::string, std::string>> read_configs_;
};

}  // namespace sandboxctl::project
