#include "presets/programs.h"

#include <unistd.h>

#include <array>

#include "base/file.h"
#include "base/path.h"
#include "base/program.h"
#include "presets/parts.h"

namespace sandboxctl::presets {
namespace {

constexpr int kMostLinks = 16;

/// Every sandbox has these.
bool is_system_path(std::string_view path) {
  return path_beneath(path, "/usr") || path_beneath(path, "/bin") || path_beneath(path, "/sbin") ||
         path_beneath(path, "/etc/alternatives");
}

/// Whether the folder is one that holds much besides a program: a home, ~/.cargo, ~/.local/share, /opt.
bool is_too_wide(const std::string& folder, const std::string& home) {
  const std::string parent = parent_path(folder);
  return path_beneath(home, folder) || parent == "/" || parent == home + "/.local" ||
         (parent == home && last_component(folder) != "bin");
}

/// The folder that holds a program's file and what it loads.
std::string install_folder(const std::string& file, const std::string& home) {
  // A package's dependencies may lie beside it.
  constexpr std::string_view kPackages = "/node_modules/";
  if (const size_t at = file.find(kPackages); at != std::string::npos) return file.substr(0, at + kPackages.size() - 1);
  const std::string folder = parent_path(file);
  const bool has_prefix = last_component(folder) == "bin" && !is_too_wide(parent_path(folder), home);
  return has_prefix ? parent_path(folder) : folder;
}

std::optional<std::string> link_target(const std::string& path) {
  const auto target = read_link(AT_FDCWD, path);
  if (!target) return std::nullopt;
  return normal_path(join_path(parent_path(path), *target));
}

bool is_node_script(const std::string& path) {
  constexpr std::string_view kStart = "#!/usr/bin/env node";
  std::array<char, kStart.size()> start{};
  const auto file = open_at(AT_FDCWD, path, O_RDONLY | O_NONBLOCK);
  return file && read(file->get(), start.data(), start.size()) > 0 && std::string_view(start) == kStart;
}

}  // namespace

std::optional<std::string> find_on_path(std::string_view name, const Request& request) {
  const bool project_holds_home = path_beneath(request.home, request.project).has_value();
  const std::string search_path = request.caller.get("PATH").value_or("/usr/local/bin:/usr/bin:/bin");
  for (const std::string& folder : absolute_folders(search_path)) {
    std::string path = join_path(normal_path(folder), name);
    if (!project_holds_home && path_beneath(path, request.project)) continue;
    if (is_program(path)) return path;
  }
  return std::nullopt;
}

void grant_program(std::string_view name, const Request& request, Outline& outline) {
  const auto found = find_on_path(name, request);
  if (!found) {
    outline.note(strf("{} is not on your PATH outside this folder, so no install folder is granted for it", name));
    return;
  }
  // Each link on the way must be visible too.
  std::optional<std::string> step = found;
  for (int links = 0; step && links < kMostLinks; ++links) {
    const auto next = link_target(*step);
    const std::string folder = next ? parent_path(*step) : install_folder(*step, request.home);
    const bool is_tools_bin = last_component(folder) == "bin";
    if (is_system_path(*step)) {
      // It is there already.
    } else if (!is_tools_bin && is_too_wide(folder, request.home)) {
      outline.note(strf("{} is in {}, which holds too much to grant: install it in a folder of its own", name, folder));
    } else {
      outline.grant(folder, strf("Where {} is installed, read-only.", name));
      if (const std::string npmrc = folder + "/etc/npmrc"; access(npmrc.c_str(), F_OK) == 0) {
        outline.deny(npmrc, "It may hold a registry's token.");
      }
    }
    step = next;
  }
  if (name != "node" && is_node_script(*found)) grant_program("node", request, outline);
}

}  // namespace sandboxctl::presets
