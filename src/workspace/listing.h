#pragma once

/// The stored form of a folder's entries. Decoding treats its input as hostile.

#include <optional>
#include <span>

#include "workspace/entry.h"

namespace sandboxctl::workspace {

inline constexpr size_t kMaxListingBytes = size_t{1} << 30;

/// Equal contents, and only they, have equal encodings.
std::string encode_content(const Content& content);
/// Nothing unless `bytes` is exactly one.
std::optional<Content> decode_content(std::string_view bytes);

/// Fails on entries that decode_listing() would refuse, so they must be sorted by name.
Result<std::string> encode_listing(std::span<const Entry> entries);
Result<std::vector<Entry>> decode_listing(std::string_view bytes);

/// In entries sorted by name. Null if there is none.
const Entry* find_entry(std::span<const Entry> entries, std::string_view name);

/// Adds a name to a relative path, for as long as it lives.
class PathStep {
 public:
  PathStep(std::string& path, std::string_view name) : path_(path), size_(path.size()) {
    if (!path.empty()) path += '/';
    path += name;
  }
  PathStep(const PathStep&) = delete;
  ~PathStep() { path_.resize(size_); }

 private:
  std::string& path_;
  size_t size_;
};

}  // namespace sandboxctl::workspace
