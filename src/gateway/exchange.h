#pragma once

#include <memory>
#include <optional>

#include "gateway/connector.h"
#include "gateway/errand.h"
#include "gateway/git_push.h"
#include "gateway/mcp_watch.h"
#include "gateway/reply_filter.h"
#include "gateway/request.h"
#include "gateway/request_body.h"
#include "gateway/services.h"
#include "gateway/websocket.h"
#include "http/sides.h"

namespace sandboxctl::gateway {

/// Answers the client's current request with a denial, in a form that a client with those headers will show.
void send_denial(http::Downstream& client, const decide::Denial& denial, const http::Headers& request_headers = {});

/// Carries out one request that has been allowed: gets a verified connection, adds the credential, streams both bodies
/// at once, and records the outcome exactly once, at the latest when it is destroyed.
class Exchange final : public Errand {
 public:
  /// How long the upstream has to answer `Expect: 100-continue` before the gateway does.
  static constexpr std::chrono::milliseconds kContinuePatience{250};

  /// How long a silent upstream is waited for once the client has shut its output, and so may be gone.
  static constexpr std::chrono::seconds kHalfClosePatience{2};

  /// How often a request that did not arrive, or that can be repeated, is sent again.
  static constexpr unsigned kMaxReconnections = 3;

  /// `listener` is the client's, and hears when to advance(). All that is borrowed must outlive the exchange.
  Exchange(Services& services, const Destination& destination, http::Downstream& client, http::Listener& listener,
           Request request, const decide::Permit& permit);
  Exchange(const Exchange&) = delete;
  Exchange& operator=(const Exchange&) = delete;
  ~Exchange() override;

  /// Before advance(), where the body, or its start, has been read from the client already.
  void take_body(RequestBody& earlier) { body_.adopt(earlier); }

  bool advance() override;

 private:
  enum class Stage { kJudgingPush, kUnprepared, kUnconnected, kConnected, kLeasing, kRelaying, kSwitched, kDone };

  void judge_push();
  void prepare();
  decide::Decision<http::Event::Kind> look_for_mcp();
  void refuse(const decide::Denial& denial);
  void connect();
  void lease();
  void on_credential(const Result<credentials::Credential>& credential, bool waited);
  void send_head(const credentials::Credential* credential);
  void relay();
  void forward_request();
  void on_request_fault(http::Event::Kind fault);
  void forward_reply();
  void on_reply_head();
  void start_reply();
  void on_upstream_end();
  void switch_to_websocket(http::ResponseHead& head);
  void relay_frames();
  void on_reply_end();
  void on_reply_fault(const http::Event& event);
  void watch_client();
  /// Starts again, on another connection if need be. False if that is no longer possible.
  bool reconnect();

  /// Takes queued bytes from the outbound budget, or else fails the exchange before they leave.
  bool charge(size_t bytes);

  void fail_with(const decide::Denial& denial);
  void fail_with(decide::Reason reason, std::string message);
  void fail_unsearchable(const Error& error);
  void abandon(std::string_view why);
  void conclude(std::optional<decide::Reason> error, std::string_view detail);

  Services& services_;
  const Destination& destination_;
  http::Downstream& client_;
  http::Listener& listener_;
  Request request_;
  RequestBody body_;
  Authoriser authoriser_;
  decide::Permit permit_;
  decide::OpenPermits::Entry standing_{services_.decider.open_permits(), permit_, [this] { listener_.on_ready(); }};
  const http::Origin origin_;
  const Exposure exposure_;
  ReplyFilter filter_;
  std::unique_ptr<GitPush> push_;
  std::unique_ptr<Meter> meter_ =
      Meter::for_request(request_, services_.decider, services_.bodies_to_meter, services_.filter_memory);
  decide::Effect effect_;
  McpWatch mcp_watch_;
  bool watches_for_mcp_ = !services_.speaks_mcp;

  Stage stage_ = Stage::kUnprepared;
  std::unique_ptr<Connector> connector_;
  std::unique_ptr<http::Upstream> upstream_;
  std::unique_ptr<WebSocketRelay> websocket_;
  std::shared_ptr<bool> lease_waited_;  ///< Its life is the exchange's, which a lease's callback may outlast.
  http::Loop::Timer continue_timer_;
  http::Loop::Timer next_turn_;
  std::optional<http::Loop::Timer> half_close_timer_;

  bool from_pool_ = false;
  bool needs_new_connection_ = false;
  unsigned reconnections_ = 0;
  bool request_ended_ = false;
  bool upstream_listens_ = true;
  bool reply_started_ = false;
  bool upstream_ended_ = false;
  bool reply_ended_ = false;
};

}  // namespace sandboxctl::gateway
