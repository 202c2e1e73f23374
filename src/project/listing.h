#pragma once

/// A folder's content as a flat list, which is what comparing, merging and applying work on.

#include <sys/stat.h>

#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "base/result.h"

namespace sandboxctl::project {

struct Owner {
  uint32_t user = 0;
  uint32_t group = 0;
};

/// A file, folder or symbolic link.
struct Item {
  uint32_t mode = 0;  ///< The type and the permissions.
  uint64_t size = 0;
  std::string id;    ///< Names a file's content, unless that is in `text`.
  std::string text;  ///< A link's target, or the content of a git ref.
  std::string gist;  ///< Of a git index: what it says, less what it caches. It is compared in place of `id`.
  int64_t seconds = 0;
  uint32_t nanoseconds = 0;
  uint64_t link_group = 0;     ///< As in a snapshot's entry.
  std::optional<Owner> owner;  ///< Only of what is on the host.

  bool is_file() const { return S_ISREG(mode); }
  bool is_folder() const { return S_ISDIR(mode); }
  bool is_link() const { return S_ISLNK(mode); }
  bool is_executable() const { return is_file() && (mode & S_IXUSR) != 0; }
};

/// By relative path, so a folder comes before what is in it.
using Listing = std::map<std::string, Item, std::less<>>;

/// Whether git would see no difference: of the permissions, only the owner's right to execute a file counts.
bool alike(const std::optional<Item>& a, const std::optional<Item>& b);

std::optional<Item> item_at(const Listing& listing, std::string_view path);

/// The paths that lie below the folder `path`; "" is the top.
std::vector<std::string> paths_below(const Listing& listing, const std::string& path);

/// For relative paths: the folder above, which is "" at the top.
std::string_view folder_of(std::string_view path);

/// For relative paths: whether `path` is `folder` or lies below it.
bool is_within(std::string_view path, std::string_view folder);

struct Change {
  std::string path;
  std::optional<Item> before;
  std::optional<Item> after;

  /// Whether it only makes or removes a folder.
  bool is_of_folders() const { return (!before || before->is_folder()) && (!after || after->is_folder()); }
};

/// In the order of their paths.
std::vector<Change> changes_between(const Listing& before, const Listing& after);

/// Makes each change's `after` what `listing` has at its path.
void amend(Listing& listing, const std::vector<Change>& changes);

/// The changes that take `changes` back.
std::vector<Change> reversed(std::vector<Change> changes);

using Paths = std::set<std::string, std::less<>>;

using Sink = std::function<Result<>(std::string_view bytes)>;

/// A listing, and the way to its files' contents.
struct Side {
  Listing listing;
  std::function<Result<>(const std::string& path, const Item& file, const Sink& sink)> stream_file;
  /// Into a new, empty file, with its holes.
  std::function<Result<>(const std::string& path, const Item& file, int to)> copy_file;

  /// A file's content or a link's target, in pieces.
  Result<> stream(const std::string& path, const Item& item, const Sink& sink) const;

  /// The same, whole. More than `limit` bytes is an error with errnum EFBIG.
  Result<std::string> read(const std::string& path, const Item& item, size_t limit) const;
};

}  // namespace sandboxctl::project
