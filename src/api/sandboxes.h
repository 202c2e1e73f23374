#pragma once

/// The requests that concern sandboxes. api/protocol.h has their form.

#include "api/protocol.h"

namespace sandboxctl::api {

/// Since 1970.
using Moment = std::chrono::milliseconds;

/// What the SDKs choose their features by.
inline constexpr std::string_view kEnvdVersion = "0.6.4";

struct Pair {
  std::string name;
  std::string value;

  bool operator==(const Pair&) const = default;
};

/// What a client takes away from its template's network.
struct Narrowing {
  std::optional<bool> internet;                   ///< As the client gave it. Only false changes anything.
  std::optional<std::vector<std::string>> hosts;  ///< The only ones left: names, or patterns such as *.example.com.
};

/// The template's. An absent one is not applied.
struct Limits {
  std::optional<uint64_t> cpu_millis;
  std::optional<uint64_t> memory_mb;
  std::optional<uint64_t> pids_max;
  std::optional<uint64_t> workspace_bytes;
  std::optional<uint64_t> wall_time_seconds;
  std::optional<uint64_t> outbound_bytes_max;
};

enum class State { kRunning, kPaused, kMaxValue = kPaused };

/// It is part of a stored record, so a change here or in what it holds is a new format: see manager/storage.h.
struct SandboxInfo {
  std::string id;  ///< 20 lower-case letters and digits. It stays the same over pause and resume.
  std::string template_name;
  std::string tier;
  State state = State::kRunning;
  std::string run;        ///< Its latest run, which names the audit log. Each resume is a new one.
  std::string workspace;  ///< Its name, if it is kept.
  Moment started{};
  Moment ends{};
  std::vector<Pair> metadata;
  Narrowing narrowing;
  Limits limits;
  bool pauses_at_end = false;
};

/// A sandbox, and the ways into it. The tokens are empty for a key that may not run commands.
struct Ticket {
  SandboxInfo sandbox;
  std::string access_token;   ///< For commands and files, and for ports too.
  std::string traffic_token;  ///< For ports alone.
};

struct CreateSandbox {
  static constexpr std::string_view kName = "sandbox.create";
  static constexpr bool kNeedsCurrentRecords = true;
  static constexpr Roles kRoles = kAgents;
  using Answer = Ticket;
  std::string template_name;
  std::chrono::seconds timeout{};
  std::vector<Pair> metadata;
  std::vector<Pair> variables;
  Narrowing narrowing;
  bool pauses_at_end = false;
};

struct GetSandbox {
  static constexpr std::string_view kName = "sandbox.get";
  static constexpr bool kNeedsCurrentRecords = true;
  static constexpr Roles kRoles = kAnyKey;
  using Answer = Ticket;
  std::string id;
};

struct SandboxPage {
  std::vector<SandboxInfo> sandboxes;
  std::string next;  ///< For `after`. Empty on the last page.
};

struct ListSandboxes {
  static constexpr std::string_view kName = "sandbox.list";
  static constexpr bool kNeedsCurrentRecords = true;
  static constexpr Roles kRoles = kAnyKey;
  using Answer = SandboxPage;
  std::optional<State> state;
  std::vector<Pair> metadata;  ///< All of these must match.
  std::string template_name;
  Moment started_from{};
  bool oldest_first = false;
  std::optional<uint32_t> most;
  std::string after;
};

struct Connected {
  Ticket ticket;
  bool resumed = false;
};

/// Resumes it if it is paused. One that is running lasts at least `timeout` more.
struct ConnectSandbox {
  static constexpr std::string_view kName = "sandbox.connect";
  static constexpr Roles kRoles = kAgents;
  using Answer = Connected;
  std::string id;
  std::chrono::seconds timeout{};
  bool must_be_paused = false;
};

struct SetTimeout {
  static constexpr std::string_view kName = "sandbox.timeout";
  static constexpr Roles kRoles = kAgents;
  using Answer = Done;
  std::string id;
  std::chrono::seconds timeout{};  ///< From now.
  bool only_extend = false;
};

/// Answered once the workspace is saved.
struct PauseSandbox {
  static constexpr std::string_view kName = "sandbox.pause";
  static constexpr Roles kRoles = kAgents;
  using Answer = Done;
  std::string id;
};

/// Answered once nothing of it is left.
struct KillSandbox {
  static constexpr std::string_view kName = "sandbox.kill";
  static constexpr Roles kRoles = kAgents;
  using Answer = Done;
  std::string id;
};

/// What a sandbox used at one moment. A total is its limit, or without one the host's.
struct Usage {
  Moment time{};
  uint64_t cpu_microseconds = 0;  ///< Since its start.
  uint64_t cpu_millis = 0;        ///< Since the sample before, in thousandths of a core.
  uint64_t cpu_millis_total = 0;
  uint64_t memory_bytes = 0;
  uint64_t memory_bytes_total = 0;
  uint64_t cache_bytes = 0;
  uint64_t disk_bytes = 0;
  uint64_t disk_bytes_total = 0;
  uint64_t processes = 0;  ///< As the host sees them, which is the sandbox's own only on the container tier.
};

/// Takes a sample, unless there is a fresh one, and gives the latest ones, oldest first. A paused sandbox has none.
struct MeasureSandbox {
  static constexpr std::string_view kName = "sandbox.measure";
  static constexpr Roles kRoles = kAnyKey;
  using Answer = std::vector<Usage>;
  std::string id;
};

struct Entered {
  std::string run;
  std::vector<Pair> variables;  ///< From the create, for each command. The sandbox itself was started without them.
};

/// Checks a token: 401 if it is wrong or there is no such sandbox, and 409 if the sandbox is not running. Ask for each
/// request of a client's, so that a revocation holds at once.
struct EnterSandbox {
  static constexpr std::string_view kName = "sandbox.enter";
  static constexpr Roles kRoles = kNoKey;
  using Answer = Entered;
  std::string id;
  Secret token;
  bool for_port = false;  ///< The traffic token will do.
  /// The answer then comes with a connection for a tasks::Client, whose commands are judged. The Welcome follows soon.
  /// It closes when the run ends, and when a key that had the sandbox's tokens is revoked.
  bool wants_connection = false;
};

}  // namespace sandboxctl::api
