#pragma once

/// The commands, one file each. arguments.cc turns a command line into one of these structs; execute() carries it out
/// and gives the exit status. An Error is printed by `main`, with status 125 for `run` and 1 for the others.

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "base/clock.h"
#include "base/environment.h"
#include "base/result.h"

namespace sandboxctl::supervisor {
struct Request;
}

namespace sandboxctl::cli {

/// What `main` wires up.
struct Context {
  const Environment& caller;
  const Clock& clock;
};

struct RunCommand {
  std::optional<std::string> policy;
  std::optional<std::string> tier;
  std::optional<std::string> image;
  std::optional<std::string> workspace;
  std::optional<std::string> project;
  std::optional<std::string> audit;
  std::vector<std::string> inputs;
  std::vector<std::string> variables;
  std::vector<std::string> credentials;
  std::vector<std::string> ports;
  std::vector<std::string> allow_unenforced;
  std::vector<std::string> approve;
  bool in_place = false;
  bool ask = false;
  bool relay = false;
  bool detach = false;
  std::vector<std::string> flags;  ///< All of the above that were given, each as "--name" or "--name=value".
  std::array<int, 3> streams{0, 1, 2};
  bool allow_emulation = false;
  std::vector<std::string> command;
};

struct DoctorCommand {
  bool json = false;
};

struct InitCommand {
  std::vector<std::string> presets;
  std::string output = "policy.yaml";  ///< "-" is standard output.
  std::optional<std::string> auth;
  std::optional<std::string> repository;
  std::optional<std::string> print_secret;  ///< A registry's URL.
};

struct PolicyCheckCommand {
  std::string file;
  bool json = false;
};

struct PolicyEvalCommand {
  std::string rules;
  std::optional<std::string> entities;
  std::string request;
  bool json = false;
};

struct PolicyExplainCommand {
  std::string file;
  std::vector<std::string> action;
  std::vector<std::string> labels;
  std::optional<std::string> body;
  bool json = false;
};

struct PolicyTestCommand {
  std::string file;
  std::string cases;
  bool json = false;
};

struct PolicySuggestCommand {
  std::string run;
  std::optional<std::string> policy;
  bool json = false;
};

struct PolicyReloadCommand {
  std::string run;
  bool ignore_unseen = false;
  bool json = false;
};

struct PolicySchemaCommand {};

struct ApprovalsListCommand {
  bool json = false;
};

struct ApprovalsWatchCommand {
  bool json = false;
};

/// `approve` or `deny`.
struct ApprovalsAnswerCommand {
  bool approve = false;
  std::string id;
  std::optional<std::string> lasts;
  bool json = false;
};

struct AuditShowCommand {
  std::string run;
  bool json = false;
};

struct AuditVerifyCommand {
  std::string run;
  std::optional<std::string> key;  ///< A file with the signer's public key, for a log from another machine.
  bool json = false;
};

Result<int> execute(const RunCommand& command, const Context& context);
Result<int> execute(const DoctorCommand& command, const Context& context);
Result<int> execute(const InitCommand& command, const Context& context);
Result<int> execute(const PolicyCheckCommand& command, const Context& context);
Result<int> execute(const PolicyEvalCommand& command, const Context& context);
Result<int> execute(const PolicyExplainCommand& command, const Context& context);
Result<int> execute(const PolicyTestCommand& command, const Context& context);
Result<int> execute(const PolicySuggestCommand& command, const Context& context);
Result<int> execute(const PolicyReloadCommand& command, const Context& context);
Result<int> execute(const PolicySchemaCommand& command, const Context& context);
Result<int> execute(const ApprovalsListCommand& command, const Context& context);
Result<int> execute(const ApprovalsWatchCommand& command, const Context& context);
Result<int> execute(const ApprovalsAnswerCommand& command, const Context& context);
Result<int> execute(const AuditShowCommand& command, const Context& context);
Result<int> execute(const AuditVerifyCommand& command, const Context& context);

/// Loads the policy, and applies the flags.
Result<supervisor::Request> request_for(const RunCommand& command, const Environment& caller);

struct McpPinCommand {
  RunCommand run;  ///< The flags that say what the servers' sandboxes are made of.
  bool check = false;
  bool json = false;
};
Result<int> execute(const McpPinCommand& command, const Context& context);

}  // namespace sandboxctl::cli
