#include "supervisor/search_path.h"

#include <unistd.h>

#include <algorithm>

#include "base/beneath.h"
#include "base/path.h"
#include "base/program.h"
#include "base/text.h"
#include "channel/traced_path.h"
#include "images/in_root.h"
#include "tiers/host_root.h"

namespace sandboxctl::supervisor {
namespace {

constexpr std::string_view kOwnCommands = "/etc/sandboxctl/bin";

/// Whether the sandbox has the host's `path` under the same name.
bool is_visible(const std::string& path, const tiers::Files& files) {
  return tiers::is_in_host_root(path) || std::ranges::any_of(files.grants, [&](const tiers::Grant& grant) {
           return grant.source && path_beneath(path, grant.path);
         });
}

std::vector<std::string> folders_of(std::string_view search_path) {
  std::vector<std::string> folders;
  for (const std::string& folder : absolute_folders(search_path)) {
    if (std::ranges::count(folders, normal_path(folder)) == 0) folders.push_back(normal_path(folder));
  }
  return folders;
}

using IsProgram = std::function<bool(const std::string& path)>;

std::optional<std::string> find_program(const std::vector<std::string>& folders, std::string_view name,
                                        const IsProgram& holds_program = is_program) {
  for (const std::string& folder : folders) {
    if (std::string path = join_path(folder, name); holds_program(path)) return path;
  }
  return std::nullopt;
}

/// A tool in PREFIX/bin usually needs the rest of PREFIX, but the whole of a home or of ~/.local is too much to offer.
std::string folder_to_grant(const std::string& program, const Environment& caller) {
  const std::string folder = parent_path(program);
  const std::string prefix = parent_path(folder);
  const bool too_wide = prefix == "/" || prefix == caller.get("HOME") || last_component(prefix) == ".local";
  return (last_component(folder) == "bin" || last_component(folder) == "shims") && !too_wide ? prefix : folder;
}

SearchPath with_python(std::vector<std::string> folders, const IsProgram& holds_program) {
  SearchPath path;
  const auto python3 =
      find_program(folders, "python", holds_program) ? std::nullopt : find_program(folders, "python3", holds_program);
  if (python3) {
    path.python = {join_path(kOwnCommands, "python"), *python3};
    folders.emplace_back(kOwnCommands);
  }
  path.value = join(folders, ":");
  return path;
}

}  // namespace

SearchPath search_path_for(const Environment& caller, const tiers::Files& files) {
  auto folders = folders_of(caller.get("PATH").value_or("/usr/local/bin") + ":/usr/bin:/bin");
  std::erase_if(folders, [&](const std::string& folder) { return !is_visible(folder, files); });
  return with_python(std::move(folders), is_program);
}

SearchPath search_path_in(const images::Image& image, const std::optional<std::string>& own) {
  auto folders = folders_of(own.value_or(""));
  // An empty PATH would mean the current folder.
  if (folders.empty()) folders = folders_of("/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin");
  return with_python(std::move(folders), [&](const std::string& path) {
    const auto real = images::resolve_in_root(image.root.get(), path);
    return real && open_beneath(image.root.get(), *real, O_PATH);
  });
}

Error explain_exec_failure(const std::string& program, int errnum, const Environment& caller, const tiers::Files& files,
                           const std::optional<images::Image>& image) {
  Error error = fail_errno(errnum, "run " + program).error();
  if (errnum != ENOENT) {
    error.remedy = "check that it is a program, that it is executable, and that filesystem.deny does not cover it";
    return error;
  }
  error.message = program + ": not found in the sandbox";
  if (image) {
    error.remedy =
        strf("the root is the image {}: it must hold the program, and the interpreter or loader that that names",
             image->name);
    return error;
  }
  const auto on_host =
      program.contains('/') ? program : find_program(folders_of(caller.get("PATH").value_or("")), program);
  const auto traced = channel::trace_path(on_host.value_or(""));
  if (!traced) return error;
  if (!on_host->starts_with('/')) {
    error.remedy = "the command starts in the workspace: bring this folder along with --project .";
    return error;
  }
  std::vector<std::string> lines;
  for (const std::string& path : {normal_path(*on_host), traced->found.path}) {
    const std::string line = strf("    - {{path: \"{}\", read: true}}", folder_to_grant(path, caller));
    if (!is_visible(path, files) && std::ranges::count(lines, line) == 0) lines.push_back(line);
  }
  error.remedy = lines.empty()
                     ? strf("{} is there, so the interpreter or loader that it names is what is missing", *on_host)
                     : strf(
                           "on the host it is {}, which the sandbox cannot see; grant it in the policy:\n"
                           "filesystem:\n  allow:\n{}",
                           *on_host, join(lines, "\n"));
  return error;
}

}  // namespace sandboxctl::supervisor
