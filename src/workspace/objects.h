#pragma once

#include <unordered_map>

#include "workspace/pack.h"

namespace sandboxctl::workspace {

/// The chunks in a tenant's packs, as they were when it was opened. A damaged copy of a chunk counts as none, so the
/// next save that has the data mends the store. Thread-safe.
class Objects {
 public:
  /// Whether a pack with a stamp is taken to be whole.
  enum class Stamps { kTrust, kIgnore };

  struct Place {
    const Pack* pack;
    const PackRow* row;
  };

  static Result<std::shared_ptr<Objects>> open(std::shared_ptr<const Tenant> tenant, Stamps stamps = Stamps::kTrust);
  /// With a lock that the caller has taken.
  static Result<std::shared_ptr<Objects>> open(std::shared_ptr<const Tenant> tenant, Stamps stamps, Pin pin);

  /// Where a whole copy is. If there is none, the error is damage. The first look into a pack that has no stamp reads
  /// all of it.
  Result<Place> locate(const Digest& id);
  Result<bool> holds(const Digest& id);
  Result<> check(const Content& content);

  /// Both check the hash again. What they give lasts until this thread's next read.
  Result<std::string_view> read(const Extent& extent);
  Result<std::string_view> read_stored(const Place& place);

  const std::shared_ptr<const Tenant>& tenant() const { return tenant_; }
  const Pin& pin() const { return pin_; }
  const std::vector<std::unique_ptr<Pack>>& packs() const { return packs_; }

 private:
  struct Loaded {
    std::string_view stored;
    std::string_view bytes;
  };

  Result<std::optional<Place>> search(const Digest& id);
  Result<> examine(const Pack& pack);
  Result<std::shared_ptr<const Fd>> file_of(const Pack& pack);
  Result<Loaded> load(const Place& place);
  Failure damaged_in(const Pack& pack) const;

  std::shared_ptr<const Tenant> tenant_;
  Pin pin_;
  std::vector<std::unique_ptr<Pack>> packs_;
  std::vector<const Pack*> large_;                             // Whole, and searched one by one.
  std::unordered_multimap<Digest, Place, DigestHash> others_;  // The rows of all other packs.

  std::mutex examining_;
  std::unordered_set<const Pack*> unexamined_;
  std::unordered_set<const PackRow*> bad_rows_;
  std::vector<const Pack*> bad_packs_;

  std::mutex opening_;
  std::unordered_map<const Pack*, std::shared_ptr<const Fd>> files_;
};

}  // namespace sandboxctl::workspace
