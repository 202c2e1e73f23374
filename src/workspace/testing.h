#pragma once

/// Helpers for the tests of the store.

#include <grp.h>

#include <random>

#include "base/beneath.h"
#include "base/testing_system.h"
#include "workspace/reader.h"
#include "workspace/records.h"
#include "workspace/restore.h"
#include "workspace/verify.h"

namespace sandboxctl::workspace {

inline Globs globs(const Strings& patterns) { return Globs(patterns); }

/// Bytes that do not compress.
inline std::string noise(size_t size, uint64_t seed = 1) {
  std::mt19937_64 random(seed);
  std::vector<uint64_t> words(size / 8 + 1);
  for (uint64_t& word : words) word = random();
  return {reinterpret_cast<const char*>(words.data()), size};
}

/// All that a snapshot keeps of a folder, by path.
using Picture = std::map<std::string, std::string>;

inline Picture picture_of(const ScratchTree& tree) {
  Picture picture;
  std::map<ino_t, std::string> first_names;
  for (const std::string& path : tree.list()) {
    const struct stat status = tree.status(path);
    std::string& line = picture[path];
    line = strf("{:o} {}.{} ", status.st_mode, status.st_mtim.tv_sec, status.st_mtim.tv_nsec);
    if (S_ISLNK(status.st_mode)) line += std::filesystem::read_symlink(tree.at(path)).string();
    if (S_ISREG(status.st_mode)) {
      line += short_id(digest_of(tree.read(path))) + " " + first_names.try_emplace(status.st_ino, path).first->second;
    }
  }
  return picture;
}

inline void flip_bit(const std::string& path, uint64_t offset, unsigned bit = 0) {
  const Fd file = must(open_at(AT_FDCWD, path, O_RDWR));
  unsigned char byte = 0;
  CHECK(pread(file.get(), &byte, 1, static_cast<off_t>(offset)) == 1);
  byte ^= static_cast<unsigned char>(1U << bit);
  CHECK(pwrite(file.get(), &byte, 1, static_cast<off_t>(offset)) == 1);
}

/// Returns once files changed so far are old enough for a StatCache. A file's time may be ahead of that clock.
inline void let_the_clock_tick() {
  const int64_t now = SystemClock().since_epoch().count();
  while (StatCache::now() <= now) usleep(1000);
}

/// Runs `body` in a child that modes apply to.
template <typename Body>
void as_ordinary_user(Body body) {
  in_child([&] {
    if (geteuid() == 0) CHECK(setgroups(0, nullptr) == 0 && setgid(65534) == 0 && setuid(65534) == 0);
    body();
  });
}

/// A state directory with the workspace "w", and a folder to save into it.
struct Bench {
  static StateDirectory open_state(const ScratchTree& folder) {
    Environment caller;
    caller.set("SANDBOXCTL_HOME", folder.path());
    return must(StateDirectory::open(caller));
  }

  Result<Saved> try_save(SaveOptions options = {}) {
    const auto head = TRY(workspace.at(kHead));
    options.workspace.folder = files.fd();
    Saved saved = TRY(workspace::save(workspace, head ? &*head : nullptr, options));
    TRY(workspace.commit({.trees = saved.trees, .parent = head ? std::optional(head->id) : std::nullopt}, kHead));
    return saved;
  }

  /// Saves `files` as the new head.
  SaveReport save(SaveOptions options = {}) { return must(try_save(std::move(options))).report; }
  Snapshot head() const { return must(workspace.find(kHead)); }

  Result<RestoreReport> restore_into(const ScratchTree& folder, const RestoreOptions& options = {}) const {
    return restore(workspace, TRY(workspace.at(kHead))->trees.workspace, folder.fd(), options);
  }

  Picture restored(const RestoreOptions& options = {}) const {
    const ScratchTree folder;
    must(restore_into(folder, options));
    return picture_of(folder);
  }

  std::set<std::string> packs() const {
    std::set<std::string> paths;
    for (const auto& file : std::filesystem::directory_iterator(store.place()->path + "/packs")) {
      if (file.path().extension() == ".pack") paths.insert(file.path());
    }
    return paths;
  }

  ScratchTree home;
  ScratchTree files;
  FakeClock clock;
  StateDirectory state = open_state(home);
  Store store = must(Store::open(state, "", clock));
  Workspace workspace = must(store.find_or_make("w"));
};

}  // namespace sandboxctl::workspace
