#pragma once

#include "api/signed_urls.h"
#include "envd/sandbox.h"
#include "front/front.h"

namespace sandboxctl::envd {

using front::Exchange;

/// Where E2B has its daemon and its code interpreter. Here nothing inside listens on them: the front answers.
inline constexpr uint16_t kDaemonPort = 49983;
inline constexpr uint16_t kInterpreterPort = 49999;

/// The sandbox and port that a request names: by a host PORT-ID.DOMAIN, or else in E2B's two headers.
struct Address {
  std::string id;
  uint16_t port = 0;  ///< 0 if it is not one.
  bool by_host = false;
};

std::optional<Address> address_of(const Exchange& exchange, const api::Settings& settings);

/// "USER:PASSWORD" from Basic authentication, or an empty text.
std::string basic_credentials(const Exchange& exchange);

/// Checks that the request names no user but the sandbox's one.
Outcome<> check_user(const Exchange& exchange);

/// Lets requests into sandboxes. The manager judges each request's token, so a revocation holds at once.
class Entrance {
 public:
  /// Called unless the request has been refused. The exchange keeps the sandbox alive.
  using Then = std::function<void(Sandbox&)>;

  enum class Token {
    kAccess,
    kEither,  ///< The traffic token will do.
    kSigned,  ///< The access token, or a URL that was signed with it.
  };

  explicit Entrance(front::Front& front) : front_(front) {}

  const api::Settings& settings() const { return front_.settings(); }

  void enter(Exchange& exchange, Token needed, Then then);

  /// For a port, where a wrong token is a 401 that `challenge` is added to.
  void enter_port(Exchange& exchange, const std::string& id, std::string_view token, http::Headers challenge,
                  Then then);

 private:
  struct Attempt {
    Exchange& exchange;
    std::variant<api::EnterSandbox, api::EnterBySignature> request;
    std::function<void(const api::Refusal&)> refuse;
    Then then;
    Fd connection;
    http::Loop::Watch welcome;
  };

  void enter_signed(Exchange& exchange, const std::string& id, Then then);
  void ask(Attempt& attempt, bool wants_connection);
  void hear(Attempt& attempt, const std::string& id, api::Entered entered, Fd connection);
  bool pass(Attempt& attempt, const std::string& id, const std::string& run);
  Outcome<> open(const std::string& id, api::Entered entered, Fd connection);

  front::Front& front_;
  std::map<std::string, std::shared_ptr<Sandbox>> sandboxes_;
};

}  // namespace sandboxctl::envd
