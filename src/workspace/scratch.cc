#include "workspace/scratch.h"

#include <cstdio>

#include "base/beneath.h"
#include "base/claim.h"
#include "base/file.h"
#include "base/path.h"

namespace sandboxctl::workspace {
namespace {

constexpr const char* kScratchFolders = "scratch";

}  // namespace

Result<Scratch> Scratch::make(const StateDirectory& state, const std::string& name) {
  Fd parent = TRY(state.folder(kScratchFolders));
  Fd folder = TRY(make_claimed_folder(parent.get(), name, 0700));
  return Scratch(std::move(parent), std::move(folder), join_path(join_path(state.path(), kScratchFolders), name));
}

// Here and in the destructor, what cannot be removed now is tried again at the next sweep.
void Scratch::sweep(const StateDirectory& state) {
  const auto parent = state.folder(kScratchFolders);
  if (!parent) return;
  sweep_unclaimed_folders(parent->get(), "",
                          [&](const std::string& name) { std::ignore = remove_tree(parent->get(), name); });
}

Result<> Scratch::move_out(const StateDirectory& state, int folder, int into, const std::string& name) {
  const struct stat wanted = TRY(stat_of(folder));
  const Fd parent = TRY(state.folder(kScratchFolders));
  for (const DirectoryEntry& scratch : TRY(list_directory(parent.get()))) {
    // Those of other runs come and go.
    const auto place = open_beneath(parent.get(), scratch.name, O_RDONLY | O_DIRECTORY);
    const auto entries = place ? list_directory(place->get()) : Failure(place.error());
    if (!entries) continue;
    for (const DirectoryEntry& entry : *entries) {
      struct stat status{};
      if (fstatat(place->get(), entry.name.c_str(), &status, AT_SYMLINK_NOFOLLOW) < 0) continue;
      if (status.st_dev != wanted.st_dev || status.st_ino != wanted.st_ino) continue;
      // A folder that is closed to writing cannot be moved. If this fails, the move says so.
      std::ignore = fchmodat(place->get(), entry.name.c_str(), 0700, 0);
      TRY(sys(renameat(place->get(), entry.name.c_str(), into, name.c_str()), "keep the folder {}", entry.name));
      return {};
    }
  }
  return {};
}

Scratch::~Scratch() {
  if (folder_) std::ignore = remove_tree(parent_.get(), last_component(path_));
}

}  // namespace sandboxctl::workspace
