#pragma once

#include "base/secret.h"
#include "oversight/session_shelf.h"

namespace sandboxctl::oversight {

/// Tokens that stand in for keys, so that a browser need not keep a key. They are held as hashes.
class Sessions {
 public:
  /// A further one ends that key's least recently used.
  static constexpr size_t kMaxForKey = 32;

  explicit Sessions(std::unique_ptr<SessionShelf> shelf) : shelf_(std::move(shelf)) {}

  static bool is_token(std::string_view secret);

  Result<Secret> open(const std::string& key_id);
  Result<> close(std::string_view token);

  /// The id of the token's key, unless the session has ended. Whether that key is revoked is for the caller to check.
  std::optional<std::string> use(std::string_view token);

 private:
  bool has_ended(const Session& session) const;

  std::unique_ptr<SessionShelf> shelf_;
};

}  // namespace sandboxctl::oversight
