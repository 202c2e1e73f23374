#pragma once

#include "kube/call.h"

namespace sandboxctl::kube {

/// A client for any resource of the Kubernetes API, for one thread, which each call blocks.
///
/// A 429 is retried after the time that it names, as is a conflict over a quota, and a 401 once with a fresh
/// credential. A failure has the server's own message, and errnum EACCES for 401 and 403, ENOENT for 404, EEXIST for
/// 409 and ESTALE for 410.
class Api {
 public:
  using Credentials = std::function<Result<Credential>(bool was_refused)>;

  /// Gets an object as it is now, or null if there is none, and says whether to stop.
  using Observer = std::function<Result<bool>(const Json& object)>;

  /// Gets "ADDED", "MODIFIED" or "DELETED" and the object, and says whether to stop.
  using Watcher = std::function<Result<bool>(std::string_view type, const Json& object)>;

  struct Selector {
    std::string labels;
    std::string fields;
  };

  struct Listing {
    std::vector<Json> items;
    std::string version;  ///< Where a watch goes on from.
  };

  /// `loop` outlives it.
  Api(http::Loop& loop, Server server, Credentials credentials)
      : loop_(loop), server_(std::move(server)), credentials_(std::move(credentials)) {}

  /// Once `fd` is readable, waiting ends with errnum ECANCELED. A change that is under way is not abandoned.
  void cancel_on(int fd) { cancel_ = fd; }

  Result<Json> get(const std::string& path) { return exchange("GET", path, {}); }
  Result<Json> create(const std::string& collection, const Json& object) {
    return exchange("POST", collection, object);
  }
  Result<Json> update(const std::string& path, const Json& object) { return exchange("PUT", path, object); }
  /// `options` is a DeleteOptions, or null.
  Result<Json> remove(const std::string& path, const Json& options = {}) { return exchange("DELETE", path, options); }
  Result<Listing> list(const std::string& collection, const Selector& selector);

  /// Gives each object to `take`, in pages of `page_size`, which must fit a reply. Returns where a watch goes on from.
  Result<std::string> visit(const std::string& collection, const Selector& selector, size_t page_size,
                            const std::function<Result<>(const Json&)>& take);

  /// Follows changes after `version`, across watches that end. It fails with ESTALE when it is time to list again.
  Result<> watch(const std::string& collection, const Selector& selector, std::string version, Deadline deadline,
                 const Watcher& watcher);

  /// Follows one object, and lists again whenever a watch has expired.
  Result<> observe(const std::string& collection, const std::string& name, Deadline deadline, const Observer& observer);

  /// Opens a WebSocket with one subprotocol. The caller sets the stream's listener before the loop runs again.
  Result<std::unique_ptr<http::Stream>> open_websocket(const std::string& path, const std::string& protocol);

 private:
  Result<Json> exchange(const std::string& method, const std::string& path, const Json& body);
  Result<std::unique_ptr<Call>> start(const http::RequestHead& head, std::string_view body, Deadline deadline);
  Result<> pause(std::chrono::milliseconds time);

  http::Loop& loop_;
  Server server_;
  Credentials credentials_;
  int cancel_ = -1;
};

/// The member that the names lead to, or null.
template <typename... Names>
const Json& at(const Json& value, const Names&... names) {
  const Json* found = &value;
  ((found = &member(*found, names)), ...);
  return *found;
}

template <typename... Names>
std::string_view text_at(const Json& value, const Names&... names) {
  return text_of(at(value, names...));
}

}  // namespace sandboxctl::kube
