#include "project/git_state.h"

#include <algorithm>
#include <climits>
#include <set>

#include "base/path.h"
#include "base/text.h"
#include "project/git_index.h"

namespace sandboxctl::project {
namespace {

constexpr size_t kMaxRefBytes = 4096;
constexpr size_t kMaxPackedRefsBytes = size_t{256} << 20;

/// The name in a line "ID refs/NAME" of packed-refs, if it could be the name of a file below refs/.
std::optional<std::string_view> packed_name(std::string_view line) {
  const size_t space = line.find(' ');
  if ((space != 40 && space != 64) || !from_hex(line.substr(0, space))) return std::nullopt;
  const std::string_view name = line.substr(space + 1);
  const auto is_unfit = [](std::string_view part) {
    return part.empty() || part.size() > NAME_MAX || part.starts_with('.') || part.contains('\0');
  };
  const auto parts = split(name, '/');
  if (parts.size() < 2 || parts.size() > 32 || parts[0] != "refs" || std::ranges::any_of(parts, is_unfit)) {
    return std::nullopt;
  }
  return name;
}

Item file_of_text(std::string text) { return {.mode = S_IFREG | 0644, .size = text.size(), .text = std::move(text)}; }

Result<std::string> read_packed_refs(const Side& side, const std::string& path) {
  const auto item = item_at(side.listing, path);
  if (!item || !item->is_file()) return std::string();
  return side.read(path, *item, kMaxPackedRefsBytes);
}

Result<> unpack_refs(const Side& side, const std::string& repository, Listing& listing) {
  for (const std::string& path : paths_below(side.listing, join_path(repository, "refs"))) {
    const Item& item = side.listing.find(path)->second;
    if (item.is_folder()) listing.erase(path);
    if (item.is_file() && item.size > 0 && item.size <= kMaxRefBytes) {
      listing[path] = file_of_text(TRY(side.read(path, item, kMaxRefBytes)));
    }
  }
  const std::string table = join_path(repository, "packed-refs");
  const std::string packed = TRY(read_packed_refs(side, table));
  if (const auto item = item_at(listing, table); item && item->is_file()) listing.erase(table);
  for (const std::string_view line : split(packed, '\n')) {
    if (const auto name = packed_name(line)) {
      listing.try_emplace(join_path(repository, *name),
                          file_of_text(std::string(line.substr(0, line.find(' '))) + '\n'));
    }
  }
  return {};
}

/// A line that starts with ^ belongs to the one before it.
std::string without_refs(std::string_view packed, const std::set<std::string, std::less<>>& names) {
  std::string kept;
  bool dropping = false;
  for (const std::string_view line : split(packed, '\n')) {
    if (!line.starts_with('^')) dropping = names.contains(packed_name(line).value_or(""));
    if (!dropping && !line.empty()) kept.append(line).append("\n");
  }
  return kept;
}

}  // namespace

Result<Listing> by_meaning(const Side& side, const Repositories& repositories) {
  Listing listing = side.listing;
  for (const std::string& repository : repositories.folders()) {
    TRY(unpack_refs(side, repository, listing));
    const auto index = listing.find(join_path(repository, "index"));
    if (index == listing.end() || !index->second.is_file() || index->second.size > kMaxIndexBytes) continue;
    index->second.gist = index_gist(TRY(side.read(index->first, index->second, kMaxIndexBytes)));
  }
  return listing;
}

Result<std::vector<Change>> as_file_changes(const std::vector<Change>& changes, const Side& side,
                                            const Repositories& repositories) {
  std::vector<Change> files;
  std::map<std::string, std::set<std::string, std::less<>>> removed_refs;
  for (const Change& change : changes) {
    const auto place = repositories.find(change.path);
    if (place && place->name.starts_with("refs/") && !change.after) {
      removed_refs[join_path(place->repository, "packed-refs")].emplace(place->name);
    }
    auto before = item_at(side.listing, change.path);
    if (before || change.after) files.push_back({change.path, std::move(before), change.after});
  }
  for (const auto& [table, names] : removed_refs) {
    const std::string packed = TRY(read_packed_refs(side, table));
    std::string kept = without_refs(packed, names);
    if (kept.size() >= packed.size()) continue;
    files.push_back({table, item_at(side.listing, table), std::nullopt});
    if (!kept.empty()) files.back().after = file_of_text(std::move(kept));
  }
  std::ranges::sort(files, {}, &Change::path);
  return files;
}

}  // namespace sandboxctl::project
