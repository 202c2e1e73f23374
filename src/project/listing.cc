#include "project/listing.h"

namespace sandboxctl::project {

bool alike(const std::optional<Item>& a, const std::optional<Item>& b) {
  if (!a || !b) return !a && !b;
  if ((a->mode & S_IFMT) != (b->mode & S_IFMT)) return false;
  if (!a->gist.empty() && !b->gist.empty()) return a->gist == b->gist;
  return a->is_folder() || (a->is_executable() == b->is_executable() && a->id == b->id && a->text == b->text);
}

std::optional<Item> item_at(const Listing& listing, std::string_view path) {
  const auto found = listing.find(path);
  return found == listing.end() ? std::nullopt : std::optional(found->second);
}

std::vector<std::string> paths_below(const Listing& listing, const std::string& path) {
  const std::string prefix = path.empty() ? "" : path + "/";
  std::vector<std::string> paths;
  for (auto at = listing.lower_bound(prefix); at != listing.end() && at->first.starts_with(prefix); ++at) {
    paths.push_back(at->first);
  }
  return paths;
}

std::string_view folder_of(std::string_view path) {
  const size_t slash = path.rfind('/');
  return path.substr(0, slash == std::string_view::npos ? 0 : slash);
}

bool is_within(std::string_view path, std::string_view folder) {
  return folder.empty() || (path.starts_with(folder) && (path.size() == folder.size() || path[folder.size()] == '/'));
}

std::vector<Change> changes_between(const Listing& before, const Listing& after) {
  std::vector<Change> changes;
  auto old_at = before.begin();
  auto new_at = after.begin();
  while (old_at != before.end() || new_at != after.end()) {
    if (new_at == after.end() || (old_at != before.end() && old_at->first < new_at->first)) {
      changes.push_back({old_at->first, old_at->second, std::nullopt});
      ++old_at;
    } else if (old_at == before.end() || new_at->first < old_at->first) {
      changes.push_back({new_at->first, std::nullopt, new_at->second});
      ++new_at;
    } else {
      if (!alike(old_at->second, new_at->second)) changes.push_back({old_at->first, old_at->second, new_at->second});
      ++old_at;
      ++new_at;
    }
  }
  return changes;
}

void amend(Listing& listing, const std::vector<Change>& changes) {
  for (const Change& change : changes) {
    if (change.after) {
      listing.insert_or_assign(change.path, *change.after);
    } else {
      listing.erase(change.path);
    }
  }
}

std::vector<Change> reversed(std::vector<Change> changes) {
  for (Change& change : changes) std::swap(change.before, change.after);
  return changes;
}

Result<> Side::stream(const std::string& path, const Item& item, const Sink& sink) const {
  return item.is_link() || !item.text.empty() ? sink(item.text) : stream_file(path, item, sink);
}

Result<std::string> Side::read(const std::string& path, const Item& item, size_t limit) const {
  if (item.size > limit) return fail_errno(EFBIG, "read " + path);
  std::string content;
  TRY(stream(path, item, [&](std::string_view bytes) -> Result<> {
    if (content.size() + bytes.size() > limit) return fail_errno(EFBIG, "read " + path);
    content += bytes;
    return {};
  }));
  return content;
}

}  // namespace sandboxctl::project
