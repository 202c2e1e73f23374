#include "project/renames.h"

#include <algorithm>
#include <deque>

#include "base/path.h"

namespace sandboxctl::project {
namespace {

constexpr size_t kMaxRenamePairs = 250'000;
constexpr size_t kMaxRenameCandidates = 2'000;
constexpr size_t kMaxRenameBytes = size_t{1} << 20;
constexpr size_t kPieceBytes = 64;
constexpr unsigned kLeastSimilarity = 50;

/// A file as the sorted hashes and lengths of its lines. Long lines, and binary data, count in pieces.
using Pieces = std::vector<std::pair<uint32_t, uint32_t>>;

Result<Pieces> pieces_of(const Side& side, const std::string& path, const Item& item) {
  Pieces pieces;
  if (!item.is_file() || item.size > kMaxRenameBytes) return pieces;
  const std::string content = TRY(side.read(path, item, kMaxRenameBytes));
  for (std::string_view rest = content; !rest.empty();) {
    std::string_view piece = rest.substr(0, kPieceBytes);
    piece = piece.substr(0, std::min(piece.find('\n'), piece.size() - 1) + 1);
    pieces.emplace_back(static_cast<uint32_t>(std::hash<std::string_view>()(piece)), piece.size());
    rest.remove_prefix(piece.size());
  }
  std::ranges::sort(pieces);
  return pieces;
}

uint64_t shared_bytes(const Pieces& a, const Pieces& b) {
  uint64_t shared = 0;
  for (size_t i = 0, j = 0; i < a.size() && j < b.size();) {
    if (a[i] == b[j]) {
      shared += a[i++].second;
      ++j;
    } else {
      ++(a[i] < b[j] ? i : j);
    }
  }
  return shared;
}

void pair_up(FileChange& removed, FileChange& added, unsigned similarity) {
  added.old_path = removed.path;
  added.before = std::exchange(removed.before, std::nullopt);
  added.similarity = similarity;
}

/// First those that also keep their name, so that equal files in a renamed folder are not crossed.
void pair_equal_files(std::vector<FileChange>& files) {
  for (const bool by_name : {true, false}) {
    const auto key = [&](const std::string& path, const Item& item) {
      return std::tuple(item.is_link(), item.id, item.text, by_name ? last_component(path) : "");
    };
    std::map<decltype(key("", {})), std::deque<FileChange*>> removed;
    for (FileChange& file : files) {
      if (file.before && !file.after) removed[key(file.path, *file.before)].push_back(&file);
    }
    for (FileChange& file : files) {
      if (file.before || !file.after) continue;
      const auto found = removed.find(key(file.path, *file.after));
      if (found == removed.end() || found->second.empty()) continue;
      pair_up(*found->second.front(), file, 100);
      found->second.pop_front();
    }
  }
}

Result<> pair_similar_files(std::vector<FileChange>& files, const Side& before, const Side& after) {
  std::vector<FileChange*> removed;
  std::vector<FileChange*> added;
  for (FileChange& file : files) {
    if (file.before.has_value() != file.after.has_value()) (file.before ? removed : added).push_back(&file);
  }
  const size_t pairs = removed.size() * added.size();
  if (pairs == 0 || pairs > kMaxRenamePairs || removed.size() + added.size() > kMaxRenameCandidates) return {};

  std::vector<Pieces> old_pieces;
  old_pieces.reserve(removed.size());
  for (const FileChange* file : removed) old_pieces.push_back(TRY(pieces_of(before, file->path, *file->before)));
  std::vector<std::tuple<unsigned, FileChange*, FileChange*>> matches;
  for (FileChange* file : added) {
    const Pieces pieces = TRY(pieces_of(after, file->path, *file->after));
    for (size_t i = 0; i < removed.size() && !pieces.empty(); ++i) {
      const auto [smaller, larger] = std::minmax(removed[i]->before->size, file->after->size);
      if (smaller * 100 < larger * kLeastSimilarity) continue;
      const auto similarity = static_cast<unsigned>(shared_bytes(old_pieces[i], pieces) * 100 / larger);
      if (similarity >= kLeastSimilarity) matches.emplace_back(std::min(similarity, 99U), removed[i], file);
    }
  }
  std::ranges::stable_sort(matches, std::greater(), [](const auto& match) { return std::get<0>(match); });
  for (const auto& [similarity, from, to] : matches) {
    if (from->before && !to->before) pair_up(*from, *to, similarity);
  }
  return {};
}

}  // namespace

char FileChange::status() const {
  if (!before || !after) return after ? 'A' : 'D';
  if (old_path != path) return 'R';
  return before->is_link() == after->is_link() ? 'M' : 'T';
}

Result<std::vector<FileChange>> file_changes(const std::vector<Change>& changes, const Side& before, const Side& after,
                                             bool find_renames) {
  const auto unless_folder = [](const std::optional<Item>& item) {
    return item && item->is_folder() ? std::nullopt : item;
  };
  std::vector<FileChange> files;
  files.reserve(changes.size());
  for (const Change& change : changes) {
    files.push_back({change.path, change.path, unless_folder(change.before), unless_folder(change.after)});
  }
  if (find_renames) {
    pair_equal_files(files);
    TRY(pair_similar_files(files, before, after));
  }
  std::erase_if(files, [](const FileChange& file) { return !file.before && !file.after; });
  return files;
}

}  // namespace sandboxctl::project
