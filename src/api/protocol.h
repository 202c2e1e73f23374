#pragma once

/// What the server's two sides say to each other. The front parses HTTP and is confined; the manager holds the
/// operator's authority, and treats all that the front sends as hostile.
///
/// A request is a plain struct that base/wire.h can carry, with three more members:
///
///   struct KillSandbox {
///     static constexpr std::string_view kName = "sandbox.kill";
///     static constexpr Roles kRoles = kAgents;  // The manager checks the key itself, before the handler.
///     using Answer = Done;
///     std::string id;
///   };
///
/// With `kNeedsCurrentRecords`, a replica answers only once it has seen all that the others had recorded by then.

#include <chrono>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "base/wire.h"

namespace sandboxctl::api {

enum class Role { kAgent, kApprover, kAdmin, kMaxValue = kAdmin };

/// The name that users type, such as "agent".
std::string_view to_string(Role role);
std::optional<Role> parse_role(std::string_view name);

/// Whose keys may do something.
struct Roles {
  unsigned bits = 0;

  constexpr bool has(Role role) const { return (bits >> static_cast<unsigned>(role) & 1U) != 0; }
  constexpr bool needs_key() const { return bits != 0; }
  std::vector<std::string> names() const;
};

/// For what is public, or has a proof of its own that the handler checks.
inline constexpr Roles kNoKey{0};
inline constexpr Roles kAgents{0b101};     ///< And admins.
inline constexpr Roles kApprovers{0b110};  ///< And admins.
inline constexpr Roles kAdmins{0b100};
inline constexpr Roles kAnyKey{0b111};

/// Whom a key stands for. The strings are empty where no key is needed.
struct Caller {
  std::string key_id;
  std::string tenant;
  Role role = Role::kAgent;
};

/// Why a request was not carried out, for the client. What is another tenant's is a 404, as if it were not there.
struct Refusal {
  uint16_t status = 500;
  std::string code;     ///< Stable and snake_case.
  std::string message;  ///< The cause, and the remedy if one is known.
};

template <typename T = void>
using Outcome = Result<T, Refusal>;
using Refused = std::unexpected<Refusal>;

Refused refuse(uint16_t status, std::string code, std::string message);
Refused refuse(uint16_t status, std::string code, const Error& error);

/// A 403 unless `role` is among `roles`.
Outcome<> check_role(Role role, Roles roles);

/// The result, with a failure as a 500.
template <typename T>
Outcome<T> or_internal(Result<T> result) {
  if (!result) return refuse(500, "internal_error", result.error());
  if constexpr (!std::is_void_v<T>) {
    return *std::move(result);
  } else {
    return {};
  }
}

/// An answer with nothing to say.
struct Done {};

struct WhoAmI {
  static constexpr std::string_view kName = "key.who";
  static constexpr Roles kRoles = kAnyKey;
  using Answer = Caller;
};

/// The codes of two refusals that no client sees. Their message is the name of the replica that has the sandbox. After
/// the first the front puts the question to that replica, and after the second it passes the client's whole request on.
inline constexpr const char* kAskElsewhere = "ask_elsewhere";
inline constexpr const char* kServeElsewhere = "serve_elsewhere";

/// The answer comes with a connection to that replica's front, which closes if it cannot be reached.
struct ReachReplica {
  static constexpr std::string_view kName = "replica.reach";
  static constexpr Roles kRoles = kNoKey;
  using Answer = Done;
  std::string replica;
};

/// The descriptors that the front is started with.
inline constexpr int kManagerFd = 3;
inline constexpr int kListenerFd = 4;
inline constexpr int kMetricsListenerFd = 5;

inline constexpr size_t kMaxQuestionFrame = size_t{1} << 20;
/// What could be larger travels as a descriptor.
inline constexpr size_t kMaxAnswerFrame = size_t{32} << 20;

/// PEM.
struct TlsIdentity {
  Secret chain;
  Secret key;
};

/// What routes may know of how the server was started.
struct Settings {
  std::string address;  ///< That it listens on, as in a URL: "127.0.0.1" or "[::1]".
  uint16_t port = 0;
  bool is_tls = false;
  std::vector<std::string> hostnames;  ///< --hostname: the names by which clients reach the server, in lower case.
  std::string domain;                  ///< --domain: a sandbox's port is PORT-ID.DOMAIN. May be empty.
  uint32_t max_connections = 0;
  bool has_metrics_listener = false;
};

/// The manager's first message.
struct FrontConfig {
  Settings settings;
  std::optional<uint32_t> user;  ///< The id to take, under root.
  std::optional<TlsIdentity> tls;
};

struct Question {
  uint64_t id = 0;
  std::string name;
  Secret key;
  std::string body;
};

/// The front is confined and serving, or says why not.
struct FrontStarted {
  std::optional<Error> error;
};

using FromFront = std::variant<Question, FrontStarted>;

/// May come with a descriptor.
struct Reply {
  uint64_t id = 0;
  std::variant<Refusal, std::string> outcome;
};

/// Send what is queued, and exit.
struct Finish {};

/// Comes with a connection from another replica's front.
struct FromReplica {};

/// A TlsIdentity replaces the one in use.
using ToFront = std::variant<Reply, TlsIdentity, Finish, FromReplica>;

}  // namespace sandboxctl::api
