#pragma once

#include <map>
#include <memory>
#include <optional>

#include "base/clock.h"
#include "base/state.h"

namespace sandboxctl::oversight {

struct Session {
  std::string key_id;
  std::chrono::nanoseconds opened{};  ///< These two are by SessionShelf::now().
  std::chrono::nanoseconds used{};
};

/// Where sessions are kept, by the hashes of their tokens.
class SessionShelf {
 public:
  virtual ~SessionShelf() = default;
  virtual std::chrono::nanoseconds now() const = 0;
  virtual Result<> add(const std::string& hash, const Session& session) = 0;
  virtual std::optional<Session> find(const std::string& hash) const = 0;
  virtual std::map<std::string, Session> all() const = 0;
  /// It is used now, if it is still there.
  virtual void touch(const std::string& hash) = 0;
  virtual Result<> remove(const std::string& hash) = 0;
};

/// For a lone server, in its memory; and for replicas, as files in the state directory. The arguments outlive it.
std::unique_ptr<SessionShelf> make_own_shelf(const Clock& clock);
std::unique_ptr<SessionShelf> make_shared_shelf(const StateDirectory& state, const Clock& clock);

}  // namespace sandboxctl::oversight
