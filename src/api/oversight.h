#pragma once

/// The requests behind the routes under /v1, by which a tenant oversees its sandboxes. api/protocol.h has their form.

#include "api/protocol.h"

namespace sandboxctl::api {

/// The body of a reply, as docs/api.md has it.
using JsonText = std::string;

/// The key is in the request, so that the manager can tell it from a session's token, which opens no further session.
struct OpenSession {
  static constexpr std::string_view kName = "session.open";
  static constexpr Roles kRoles = kNoKey;
  using Answer = Secret;
  Secret key;
};

inline constexpr std::chrono::hours kSessionLifetime{12};
inline constexpr std::chrono::minutes kSessionIdleTime{30};

struct CloseSession {
  static constexpr std::string_view kName = "session.close";
  static constexpr Roles kRoles = kAnyKey;
  using Answer = Done;
  Secret token;
};

/// The tenant has an approver attached for as long as the answer's descriptor is open.
struct AttachApprover {
  static constexpr std::string_view kName = "approval.attach";
  static constexpr Roles kRoles = kApprovers;
  using Answer = Done;
};

struct WaitingApprovals {
  JsonText list;
  std::string identity;                ///< Stays the same for as long as the same requests wait.
  std::vector<std::string> elsewhere;  ///< The other replicas at which some wait, which `list` lacks.
};

struct ListApprovals {
  static constexpr std::string_view kName = "approval.list";
  static constexpr Roles kRoles = kAnyKey;
  using Answer = WaitingApprovals;
  bool only_own_asks = false;  ///< Leaves out the saves, which every replica sees.
};

struct AnswerApproval {
  static constexpr std::string_view kName = "approval.answer";
  static constexpr bool kNeedsCurrentRecords = true;
  static constexpr Roles kRoles = kApprovers;
  using Answer = JsonText;
  std::string id;
  bool approve = false;
  std::chrono::seconds lasts{0};    ///< Zero is once.
  std::optional<std::string> hash;  ///< What the approver saw. If it is given, the request must have it.
};

inline constexpr uint32_t kMaxRunsListed = 10'000;

struct ListRuns {
  static constexpr std::string_view kName = "audit.list";
  static constexpr bool kNeedsCurrentRecords = true;
  static constexpr Roles kRoles = kAnyKey;
  using Answer = JsonText;
  std::string sandbox;  ///< Empty for all.
  uint32_t most = 0;
};

struct OpenedLog {
  std::string run;
  uint64_t part = 1;                  ///< The one that was asked for, or if that was pruned the next that is kept.
  std::optional<uint64_t> next_part;  ///< If there is one, this one is complete.
  bool is_running = false;            ///< If not, nothing will be added to the log.
};

/// The answer comes with a descriptor of one file of the log, so that only the confined side parses what it serves.
struct OpenLog {
  static constexpr std::string_view kName = "audit.open";
  static constexpr Roles kRoles = kAnyKey;
  using Answer = OpenedLog;
  std::string run;  ///< Or a sandbox's id, for its latest run.
  uint64_t part = 1;
};

struct VerifyLog {
  static constexpr std::string_view kName = "audit.verify";
  static constexpr Roles kRoles = kAnyKey;
  using Answer = JsonText;
  std::string run;
};

struct ListWorkspaces {
  static constexpr std::string_view kName = "workspace.list";
  static constexpr Roles kRoles = kAnyKey;
  using Answer = JsonText;
};

struct ShowWorkspace {
  static constexpr std::string_view kName = "workspace.show";
  static constexpr Roles kRoles = kAnyKey;
  using Answer = JsonText;
  std::string name;
};

struct DiffWorkspace {
  static constexpr std::string_view kName = "workspace.diff";
  static constexpr Roles kRoles = kAnyKey;
  using Answer = JsonText;
  std::string name;
  std::string from;  ///< If empty, the snapshot before `to`.
  std::string to;    ///< If empty, the pending save, or else the head.
};

struct RemoveWorkspace {
  static constexpr std::string_view kName = "workspace.remove";
  static constexpr bool kNeedsCurrentRecords = true;
  static constexpr Roles kRoles = kAgents;
  using Answer = Done;
  std::string name;
  bool force = false;  ///< Even with a pending save or unsaved work.
};

struct ListPolicies {
  static constexpr std::string_view kName = "policy.list";
  static constexpr Roles kRoles = kAnyKey;
  using Answer = JsonText;
};

struct ShowPolicy {
  static constexpr std::string_view kName = "policy.show";
  static constexpr Roles kRoles = kAnyKey;
  using Answer = JsonText;
  std::string name;
};

}  // namespace sandboxctl::api
