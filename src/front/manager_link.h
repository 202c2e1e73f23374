#pragma once

#include <functional>
#include <map>
#include <memory>

#include "api/protocol.h"
#include "base/link.h"
#include "http/loop.h"

namespace sandboxctl::front {

/// The front's only way to anything outside itself. No call waits.
class ManagerLink {
 public:
  /// Gets the answer, and the descriptor that came with it, if one did.
  template <typename Request>
  using Callback = std::function<void(api::Outcome<typename Request::Answer>, Fd)>;

  /// A question that is under way. Once this is destroyed, which its own callback may do, the answer is dropped.
  using Pending = std::shared_ptr<void>;

  /// The same for any request, with the answer in the encoding of base/wire.h.
  using RawCallback = std::function<void(api::Outcome<std::string>, Fd)>;

  template <typename Request>
  static RawCallback decoding(Callback<Request> callback) {
    return [callback = std::move(callback)](api::Outcome<std::string> bytes, Fd descriptor) {
      if (!bytes) return callback(api::Refused(bytes.error()), Fd());
      callback(api::or_internal(wire::decode<typename Request::Answer>(*bytes)), std::move(descriptor));
    };
  }

  ManagerLink(http::Loop& loop, Link link);

  /// `hear` gets what is not a reply. If the manager goes, the loop is stopped.
  void start(std::function<void(api::ToFront, Fd)> hear);
  void tell(const api::FromFront& message);

  /// `callback` is called once, from the loop. `key` is ignored for a request that needs none.
  template <typename Request>
  [[nodiscard]] Pending ask(const Request& request, const Secret& key, Callback<Request> callback) {
    return send(Request::kName, key, wire::encode(request), decoding<Request>(std::move(callback)));
  }
  [[nodiscard]] Pending send(std::string_view name, const Secret& key, std::string body, RawCallback callback);

 private:
  void flush();
  void receive();
  void deliver(api::Reply reply, Fd descriptor);

  http::Loop& loop_;
  Link link_;
  http::Loop::Watch watch_;
  std::function<void(api::ToFront, Fd)> hear_;
  std::map<uint64_t, std::weak_ptr<RawCallback>> waiting_;
  uint64_t last_id_ = 0;
};

}  // namespace sandboxctl::front
