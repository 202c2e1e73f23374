#pragma once

/// A pack is a file of stored chunks, then zeros up to a multiple of 8 bytes, a PackRow for each in the order of their
/// ids, then a PackTrailer. It never changes. Beside it, a stamp holds the inode, size and times that it had when it
/// was last found whole.

#include <sys/stat.h>

#include <mutex>
#include <span>
#include <unordered_set>

#include "workspace/chunk.h"
#include "workspace/tenant.h"

namespace sandboxctl::workspace {

inline constexpr std::string_view kPackSuffix = ".pack";
inline constexpr std::string_view kStampSuffix = ".stamp";

struct PackRow {
  ChunkHead head;
  uint64_t offset = 0;
};

struct PackTrailer {
  uint64_t rows = 0;
  uint64_t rows_inverted = 0;
  std::array<char, 8> magic{'s', 'b', 'x', 'p', 'a', 'c', 'k', '1'};
};

/// Notes that the pack is whole. A stamp that cannot be written costs only time.
void write_stamp(const Tenant& tenant, const std::string& pack, const struct stat& status);

/// A pack's index.
class Pack {
 public:
  /// One whose trailer is damaged has no rows.
  static Result<std::unique_ptr<Pack>> open(const Tenant& tenant, const std::string& file_name);
  Pack() = default;
  Pack(const Pack&) = delete;
  ~Pack();

  /// It relies on the order of the rows, so it is only for a pack that is known to be whole.
  const PackRow* find(const Digest& id) const;

  std::string name;
  struct stat status{};
  std::span<const PackRow> rows;
  uint64_t index_offset = 0;
  bool stamped = false;

 private:
  std::vector<PackRow> small_index_;
  std::span<char> mapping_;
};

/// Makes one pack. Several threads may add at once.
class PackWriter {
 public:
  explicit PackWriter(std::shared_ptr<const Tenant> tenant) : tenant_(std::move(tenant)) {}
  PackWriter(const PackWriter&) = delete;
  ~PackWriter();

  /// True for the first caller with this id, who must then add() it.
  bool claim(const Digest& id);
  Result<> add(const ChunkHead& head, std::string_view stored);

  /// Publishes the pack durably, unless it is empty, and gives its size. What is added later goes in another.
  Result<uint64_t> finish();

 private:
  Result<> make_file();
  Failure remember(Error error);

  std::shared_ptr<const Tenant> tenant_;
  std::mutex mutex_;
  std::unordered_set<Digest, DigestHash> claimed_;
  std::vector<PackRow> rows_;
  std::string buffer_;
  std::string spare_;
  uint64_t buffer_offset_ = 0;
  Fd file_;
  std::string draft_;  // Where files cannot be made without a name.
  std::optional<Error> error_;
};

}  // namespace sandboxctl::workspace
