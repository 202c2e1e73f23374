#pragma once

#include <boost/json/fwd.hpp>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "api/sandboxes.h"
#include "front/manager_link.h"
#include "http/message.h"

namespace sandboxctl::http {
class Listener;
class ServerConnection;
class Stream;
}  // namespace sandboxctl::http

namespace sandboxctl::front {

/// Where a connection came from: --listen, --metrics-listen, or another replica's front.
enum class Source { kClient, kMetrics, kReplica };

/// One request and its reply.
///
/// It lives until the reply has ended or the client has gone, and is destroyed only from the loop, never within a call
/// that a handler makes. What a handler needs meanwhile, it gives to keep() or captures in the callbacks here; all of
/// that is destroyed with the exchange, which is how a handler learns that the client has gone. No callback is called
/// once the reply has ended, and nothing more is sent.
class Exchange {
 public:
  /// A client that sends nothing of a body that is being waited for, or takes nothing of a reply, is dropped after
  /// this.
  static constexpr std::chrono::seconds kStallPatience{60};

  struct Parts {
    http::Loop& loop;
    ManagerLink& manager;
    http::ServerConnection& client;
    http::Listener& connection;
    Source source = Source::kClient;
  };

  Exchange(Parts parts, http::RequestHead head);
  Exchange(const Exchange&) = delete;
  Exchange& operator=(const Exchange&) = delete;
  ~Exchange();

  // The request.

  const http::RequestHead& request() const { return head_; }
  /// As it came, without the query.
  std::string_view path() const;
  /// The first of that name, in any case.
  std::optional<std::string_view> header(std::string_view name) const;
  /// Decoded. A query that cannot be decoded has no members.
  const std::vector<api::Pair>& query() const { return query_; }
  std::optional<std::string_view> query(std::string_view name) const;
  /// A `{name}` of the route's pattern.
  const std::string& parameter(std::string_view name) const;
  /// These two are empty on a route that needs no key.
  const api::Caller& caller() const { return caller_; }
  const Secret& key() const { return key_; }
  bool is_for_metrics() const { return parts_.source == Source::kMetrics; }
  bool is_from_replica() const { return parts_.source == Source::kReplica; }

  /// Reads all of the body. More than `limit` bytes is answered with a 413, and `then` is not called.
  void read_body(size_t limit, std::function<void(std::string)> then);

  /// The next piece of the body: kData, kEnd (again and again), or kNothing, after which on_ready() tells of more. What
  /// is not read holds the client back. A body that is cut or malformed reads as kNothing, and ends the exchange.
  http::Event read();

  /// `ready` is called soon, and then whenever there may be more to read() or has_room() may have become true.
  void on_ready(std::function<void()> ready);

  // The manager. If another replica has the sandbox, the question goes there. If the handler needs a way into such a
  // sandbox, the whole request goes there and `then` is not called, so ask before reading the body.

  /// Asks with this request's key. A refusal is sent to the client, and `then` is not called.
  template <typename Request>
  void ask(const Request& request, std::function<void(typename Request::Answer)> then) {
    try_ask(request, [this, then = std::move(then)](api::Outcome<typename Request::Answer> answer, Fd) {
      answer ? then(*std::move(answer)) : refuse(answer.error());
    });
  }

  /// The same, for a handler that wants the refusal or the descriptor.
  template <typename Request>
  void try_ask(const Request& request, ManagerLink::Callback<Request> then) {
    try_ask_at({}, request, std::move(then));
  }

  /// The same, of the named replica, which has only a few seconds. The empty name is this one.
  template <typename Request>
  void try_ask_at(const std::string& replica, const Request& request, ManagerLink::Callback<Request> then) {
    inquire(replica, Request::kName, wire::encode(request), ManagerLink::decoding<Request>(std::move(then)));
  }

  /// Makes a T that lives as long as the exchange. They are destroyed last first, and may still use it then.
  template <typename T, typename... Arguments>
  T& keep(Arguments&&... arguments) {
    auto made = std::make_shared<T>(std::forward<Arguments>(arguments)...);
    kept_.push_back(made);
    return *made;
  }

  // A whole reply. Each has `Cache-Control: no-store` and `X-Content-Type-Options: nosniff`, unless it has its own.

  void reply(unsigned status, http::Headers headers = {}, std::string_view body = {});
  /// Bytes that are not UTF-8 are replaced.
  void reply_json(unsigned status, const boost::json::value& body, http::Headers headers = {});
  /// {"code": STATUS, "error_code": CODE, "message": ...}. If a head has been sent, the reply is cut instead.
  void refuse(const api::Refusal& refusal);

  // A streamed reply. Nothing is added to its headers, whose text must hold no line break. Each call sends what it can.

  /// `body` is {true} for a reply of unknown length. An empty reason is filled in.
  void send_head(http::ResponseHead head);
  /// It takes any amount, so stop while there is no room.
  void send_data(std::string_view data);
  void send_end(const http::Headers& trailers = {});
  /// Ends the reply so that the client sees an error.
  void cut();
  bool has_room() const;
  bool has_sent_head() const { return status_ != 0; }
  bool has_ended() const { return ended_; }

  /// After a head with status 101: the connection, to read and write from on_ready(). End with cut().
  http::Stream& upgraded();

 private:
  friend class Connection;
  friend class Front;

  /// False once it is over.
  bool advance();
  void inquire(const std::string& replica, std::string_view name, std::string body, ManagerLink::RawCallback then);
  void collect_body();
  bool client_is_present();
  void flush();
  void wake();

  Parts parts_;
  http::RequestHead head_;
  std::vector<api::Pair> query_;
  std::vector<api::Pair> parameters_;
  api::Caller caller_;
  Secret key_;

  std::function<void(std::string)> with_body_;
  size_t body_limit_ = 0;
  std::string body_;
  std::shared_ptr<std::function<void()>> ready_;
  unsigned status_ = 0;
  bool body_ended_ = false;
  bool awaits_body_ = false;  ///< The last read() found nothing.
  uint64_t bytes_moved_ = 0;
  bool ended_ = false;

  uint64_t last_question_ = 0;
  std::map<uint64_t, ManagerLink::Pending> questions_;
  std::vector<std::shared_ptr<void>> kept_;
  http::Loop::Timer waking_;
  std::optional<http::Loop::Timer> half_closed_;
};

}  // namespace sandboxctl::front
