#include "images/store.h"

#include <sys/file.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <set>

#include "base/beneath.h"
#include "base/claim.h"
#include "base/file.h"
#include "base/format_mark.h"
#include "base/path.h"
#include "base/random.h"
#include "base/text.h"
#include "base/wire.h"
#include "channel/traced_path.h"

namespace sandboxctl::images {
namespace {

constexpr std::string_view kStoreFormat = "sandboxctl images 1\n";
constexpr const char* kDescriptionFile = "description";

std::string folder_of(const std::string& digest) { return digest.substr(kDigestPrefix.size()); }

Failure damaged(const std::string& name) {
  return fail(strf("the image {} is damaged", name), strf("run `sandboxctl image rm {}`, and import it again", name));
}

}  // namespace

Result<> check_name(std::string_view name) {
  const auto is_plain = [](char c) {
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9');
  };
  const auto is_allowed = [&](char c) { return is_plain(c) || std::string_view("._:-").contains(c); };
  if (!name.empty() && name.size() <= 128 && is_plain(name[0]) && std::ranges::all_of(name, is_allowed)) return {};
  return fail(strf("'{}' is not the name of an image", name),
              "a name is what `sandboxctl image import NAME SOURCE` was given: up to 128 letters, digits and . _ : -");
}

Result<Store> Store::open(const StateDirectory& state) {
  Store store;
  store.path_ = join_path(state.path(), "images");
  store.top_ = TRY(state.folder("images"));
  if (const auto known = check_format_mark(store.top_.get(), kStoreFormat); !known) {
    return fail_within(store.path_, known.error());
  }
  store.names_ = TRY(state.folder("images/names"));
  store.roots_ = TRY(state.folder("images/roots"));
  store.work_ = TRY(state.folder("images/work"));
  return store;
}

Result<Fd> Store::lock(int kind) const {
  Fd held = TRY(open_beneath(top_.get(), "", O_RDONLY | O_DIRECTORY));
  TRY(sys(uninterrupted([&] { return flock(held.get(), kind); }), "lock {}", path_));
  return held;
}

Result<std::vector<std::string>> Store::names() const {
  std::vector<std::string> all;
  for (DirectoryEntry& entry : TRY(list_directory(names_.get()))) {
    if (check_name(entry.name)) all.push_back(std::move(entry.name));
  }
  std::ranges::sort(all);
  return all;
}

Result<Name> Store::read_name(const std::string& name) const {
  TRY(check_name(name));
  const auto bytes = read_file(names_.get(), name, kMaxMessageBytes);
  if (!bytes && bytes.error().errnum == ENOENT) {
    const auto meant = closest(name, TRY(names()));
    return Failure(Error{strf("there is no image called {}", name),
                         meant ? strf("did you mean {}?", *meant)
                               : strf("see `sandboxctl image list`, or run: sandboxctl image import {} SOURCE", name),
                         ENOENT});
  }
  auto stored = wire::decode<Name>(TRY(bytes));
  if (!stored || !is_digest(stored->digest)) return damaged(name);
  return stored;
}

Result<Image> Store::find(const std::string& name) const {
  const Fd held = TRY(lock(LOCK_SH));
  Image image{.name = name};
  image.origin = TRY(read_name(name));
  const std::string folder = folder_of(image.origin.digest);
  const auto opened = [&]() -> Result<> {
    image.lock = TRY(open_beneath(roots_.get(), folder, O_RDONLY | O_DIRECTORY));
    TRY(sys(uninterrupted([&] { return flock(image.lock.get(), LOCK_SH); }), "lock it"));
    image.description =
        TRY(wire::decode<Description>(TRY(read_file(image.lock.get(), kDescriptionFile, kMaxMessageBytes))));
    image.root = TRY(open_beneath(image.lock.get(), kRootFolder, O_PATH | O_DIRECTORY));
    return {};
  }();
  if (!opened) return fail_within(strf("the image {} is damaged", name), opened.error(), damaged(name).error().remedy);
  image.folder = TRY(channel::trace_path(strf("{}/roots/{}/{}", path_, folder, kRootFolder))).found;
  return image;
}

Result<WorkFolder> Store::make_work_folder() const {
  const std::string name = to_hex(random_bytes(12));
  Fd claim = TRY(make_claimed_folder(work_.get(), name, 0700));
  return WorkFolder{name, strf("{}/work/{}", path_, name), std::move(claim)};
}

Result<> Store::commit(const std::string& name, const Name& origin, const Description& description,
                       const WorkFolder& work) const {
  const std::string folder = folder_of(origin.digest);
  // The unpacker could write anywhere in `work`, so only the root is taken from there.
  const WorkFolder entry = TRY(make_work_folder());
  const bool is_new = open_beneath(work.fd.get(), kRootFolder, O_PATH | O_DIRECTORY).has_value();
  if (is_new) {
    TRY(sys(renameat(work.fd.get(), kRootFolder, entry.fd.get(), kRootFolder), "move the image"));
    TRY(publish_file(entry.fd.get(), kDescriptionFile, wire::encode(description), 0600, IfExists::kReplace));
    TRY(sys(syncfs(entry.fd.get()), "write the image to the disk"));
  }
  const Fd held = TRY(lock(LOCK_EX));
  if (faccessat(roots_.get(), folder.c_str(), F_OK, 0) < 0) {
    if (!is_new) return fail("the unpacker made no root");
    TRY(sys(renameat(work_.get(), entry.name.c_str(), roots_.get(), folder.c_str()), "move the image"));
    TRY(sys(fsync(roots_.get()), "write the image to the disk"));
  }
  return publish_file(names_.get(), name, wire::encode(origin), 0600, IfExists::kReplace);
}

Result<> Store::remove(const std::string& name) const {
  TRY(check_name(name));
  const Fd held = TRY(lock(LOCK_EX));
  if (const auto known = read_name(name); !known && known.error().errnum == ENOENT) return Failure(known.error());
  TRY(sys(unlinkat(names_.get(), name.c_str(), 0), "remove the image {}", name));
  TRY(sys(fsync(names_.get()), "remove the image {}", name));
  return {};
}

Result<> Store::sweep() const {
  Result<> outcome;
  {
    const Fd held = TRY(lock(LOCK_EX));
    std::set<std::string> named;
    for (const std::string& name : TRY(names())) {
      const auto stored = read_name(name);
      if (!stored && stored.error().errnum != 0) return Failure(stored.error());
      if (stored) named.insert(folder_of(stored->digest));
    }
    // Moved away first, so that no half-removed root is ever taken for a whole one.
    sweep_unclaimed_folders(roots_.get(), "", [&](const std::string& folder) {
      if (named.contains(folder)) return;
      if (renameat(roots_.get(), folder.c_str(), work_.get(), to_hex(random_bytes(12)).c_str()) < 0) {
        outcome = fail_errno(errno, "remove the files of an image");
      }
    });
    TRY(sys(fsync(roots_.get()), "remove the files of an image"));
  }
  sweep_unclaimed_folders(work_.get(), "", [&](const std::string& folder) {
    if (auto removed = remove_tree(work_.get(), folder); !removed && removed.error().errnum != ENOENT)
      outcome = std::move(removed);
  });
  return outcome;
}

}  // namespace sandboxctl::images
