#pragma once

/// What a record is made of. The names and limits here are version 1 of the log's format (docs/audit.md): logs outlive
/// releases, so add to them and change none.

#include <concepts>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <variant>

#include "audit/digest.h"

namespace sandboxctl::audit {

/// A longer value is cut here, and then ends in "...[N more bytes]". The items of a list share this much.
inline constexpr size_t kMaxValueBytes = 2048;
/// No line is longer, its newline included.
inline constexpr size_t kMaxLineBytes = size_t{256} * 1024;
/// A checkpoint comes at most this many records after the one that it signs, which bounds a verifier's memory.
inline constexpr uint64_t kMaxCheckpointLag = 65536;

enum class Event { kStart, kDecision, kEffect, kLimit, kCheckpoint, kEnd, kReload };
/// The record's `eventName`, such as "sandbox.decision".
std::string_view to_string(Event event);

enum class Action {
  kProcessExec,
  kDnsQuery,
  kNetConnect,
  kHttpRequest,
  kCredentialIssue,
  kGitPush,
  kFileRead,
  kWorkspaceSave,
  kWorkspaceRestore,
  kMcpCall,
  kCredentialRevoke,
  kMaxValue = kCredentialRevoke
};
/// The value of `sandbox.action`, such as "http:request".
std::string_view to_string(Action action);

/// How a destination reads in a message: "https://example.com", "[2001:db8::1]:5432". An empty part, a port of 0 and
/// the scheme's usual port are left out.
std::string endpoint_text(std::string_view scheme, std::string_view host, int64_t port);

/// Joins a decision to its effect.
enum class SpanId : uint64_t { kNone = 0 };

enum class Severity { kInfo = 9, kWarning = 13 };  ///< OTLP's SeverityNumber.

/// A view of one attribute. Its text may be any bytes. One with an empty text or list is left out of the record.
struct Attribute {
  Attribute(std::string_view name, std::string_view text) : key(name), value(text) {}
  Attribute(std::string_view name, std::span<const std::string> list) : key(name), value(list) {}
  Attribute(std::string_view name, std::integral auto number) : key(name), value(static_cast<int64_t>(number)) {}

  /// The number, or for 0 an attribute that is left out.
  static Attribute unless_zero(std::string_view name, std::integral auto number) {
    return number == 0 ? Attribute(name, std::string_view()) : Attribute(name, number);
  }

  std::string_view key;  ///< One of those in attributes.h.
  std::variant<std::string_view, int64_t, std::span<const std::string>> value;
};

/// The id of a run, which is the `traceId` of its records: 32 lower-case hex digits.
class RunId {
 public:
  static RunId random();
  static Result<RunId> parse(std::string_view text);
  const std::string& str() const { return hex_; }
  bool operator==(const RunId&) const = default;

 private:
  explicit RunId(std::string hex) : hex_(std::move(hex)) {}
  std::string hex_;
};

/// What every record says of its run: the `traceId` and the resource attributes.
struct RunIdentity {
  RunId run;
  std::string name;
  std::string tier;
  std::string tenant;
  std::string agent;
  std::string workflow;
  std::string policy_hash;
};

/// A place in the chain: after record number `sequence`, which is also its line number. The default is the beginning.
struct Position {
  uint64_t sequence = 0;
  Digest hash;

  bool operator==(const Position&) const = default;
};

/// The supervisor's signature on a position.
struct Checkpoint {
  Position position;
  std::string key;        ///< The Ed25519 public key, in hex.
  std::string signature;  ///< In hex.
};

}  // namespace sandboxctl::audit
