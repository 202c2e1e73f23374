#include "supervisor/project.h"

#include <unistd.h>

#include <chrono>
#include <thread>

#include "base/beneath.h"
#include "base/file.h"
#include "base/path.h"
#include "channel/traced_path.h"
#include "project/intake.h"
#include "supervisor/save_plan.h"
#include "workspace/copy.h"
#include "workspace/stat_cache.h"

namespace sandboxctl::supervisor {
namespace {

/// Each folder must still be the one that was admitted.
Result<project::Location> location_of(const FileView& view) {
  project::Location location{view.project->path};
  TRY(channel::reopen(*view.project));
  if (!view.git_home) return location;
  TRY(channel::reopen(view.git_home->shared));
  location.shared_git = view.git_home->shared.path;
  if (view.git_home->own) {
    TRY(channel::reopen(*view.git_home->own));
    location.own_git = view.git_home->own->path;
  }
  return location;
}

Failure project_does_not_fit(uint64_t max_bytes) {
  return fail(strf("the project does not fit in the workspace's {} bytes", max_bytes),
              "raise sandbox.workspace.max_bytes, or leave large folders out with filesystem.deny");
}

/// Gives how many special files it left out.
Result<uint64_t> copy_project_part(const project::HostProject::Part& part, Globs denied, workspace::Selection saved,
                                   int folder) {
  Fd to = TRY(open_beneath(folder, "", O_PATH));
  if (!part.at.empty()) {
    denied = denied.enter(part.at);
    saved = saved.enter(part.at);
    // If the sandbox has put something else there, or removed what it may keep, that stands.
    auto made =
        saved.selected() ? open_beneath(folder, part.at, O_PATH | O_DIRECTORY) : make_folders_beneath(folder, part.at);
    if (denied.matched() || (!made && made.error().errnum != ENOSPC)) return 0;
    to = TRY(std::move(made));
  }
  std::vector<std::string> left_out = denied.remainders("/");
  left_out.insert(left_out.end(), part.left_out.begin(), part.left_out.end());
  return TRY(workspace::copy_folder(part.folder.get(), to.get(), Globs(left_out), saved)).special_files;
}

}  // namespace

std::vector<std::string> own_files_within(const std::string& folder, const OwnFiles& own) {
  std::vector<std::string> inside;
  const auto add = [&](const std::string& path) {
    if (const auto rest = path_beneath(path, folder); rest && !rest->empty()) inside.emplace_back(*rest);
  };
  for (const auto* paths : {&own.read_only, &own.hidden}) {
    for (const std::string& path : *paths) {
      const auto whole = channel::trace_path(path);
      // A lock file need not exist yet.
      const auto traced = whole ? whole : channel::trace_path(parent_path(path));
      if (!traced) continue;
      add(whole ? traced->found.path : join_path(traced->found.path, last_component(path)));
      for (const std::string& link : traced->links) add(link);
    }
  }
  return inside;
}

Result<std::vector<std::string>> take_project_in(const workspace::Workspace& kept, const workspace::Selection& saved,
                                                 const FileView& view, const OwnFiles& own,
                                                 const policy::Workspace& settings, const std::string& run) {
  project::Intake intake{.saved = saved, .max_bytes = settings.max_bytes, .run = run};
  intake.own_files_within = [&](const std::string& folder) { return own_files_within(folder, own); };
  if (view.project) {
    project::Location location = TRY(location_of(view));
    intake.record = {std::move(location), {}, Globs(view.files.denied).enter_path(settings.path).remainders("/")};
  }
  auto notes = project::take_in(kept, intake);
  if (!notes && notes.error().errnum == EFBIG && settings.max_bytes) return project_does_not_fit(*settings.max_bytes);
  return notes;
}

Result<std::vector<std::string>> copy_unsaved_project(const FileView& view, const workspace::Selection& saved,
                                                      const policy::Workspace& settings, int folder) {
  CHECK(view.project.has_value());
  const Globs denied = Globs(view.files.denied).enter_path(settings.path);
  const auto copied = [&]() -> Result<uint64_t> {
    const project::HostProject project = TRY(project::HostProject::open(TRY(location_of(view))));
    uint64_t special_files = 0;
    for (const auto& part : project.parts()) special_files += TRY(copy_project_part(part, denied, saved, folder));
    if (view.git_home && !saved.enter(".git").enter("config").selected()) {
      const auto config = open_beneath(folder, ".git/config", O_WRONLY | O_APPEND);
      if (config) TRY(write_all(config->get(), project::kGitHomeSettings));
    }
    return special_files;
  }();
  if (!copied && copied.error().errnum == ENOSPC && settings.max_bytes)
    return project_does_not_fit(*settings.max_bytes);
  if (!copied) return fail_within("cannot copy the project", copied.error(), "leave that out with filesystem.deny");
  if (*copied == 0) return {};
  return std::vector{strf("sockets, FIFOs and devices left out of the project's copy: {}", *copied)};
}

int64_t next_file_time() {
  using namespace std::chrono_literals;
  const int64_t exact = std::chrono::system_clock::now().time_since_epoch() / 1ns;
  // With a bound, in case the clock is set back.
  for (int waits = 0; waits < 50 && workspace::StatCache::now() <= exact; ++waits) std::this_thread::sleep_for(1ms);
  return workspace::StatCache::now();
}

std::string project_exit_note(const workspace::Workspace& kept) {
  return strf("the project is unchanged; see `sandboxctl workspace diff {0}`, then `sandboxctl workspace apply {0}`",
              as_typed(kept));
}

}  // namespace sandboxctl::supervisor
