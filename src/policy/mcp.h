#pragma once

/// The section `mcp`, and the pins of the lock file. base/wire.h can carry all of it.

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "names/host.h"
#include "policy/conditions.h"

namespace sandboxctl::policy {

/// One entry of a tool's `arguments`. The last three constraints hold for a string, or for each one of a list.
struct McpArgument {
  std::string name;
  Origin origin;
  std::string schema;  ///< A JSON Schema that compiles, as text.
  bool required = false;
  std::optional<std::string> beneath;  ///< Absolute and normal.
  std::optional<std::vector<names::HostPattern>> hosts;
  bool equals_tenant = false;
};

struct McpTool {
  std::string name;
  Conditions conditions;  ///< It accepts what its server accepts or confers, too.
  std::vector<McpArgument> arguments;
  uint64_t microdollars = 0;
};

/// A server's `allow`: the parts of the protocol that are off unless listed.
struct McpFeatures {
  bool resources = false;
  bool prompts = false;
  bool sampling = false;
  bool elicitation = false;
  bool roots = false;
  bool tasks = false;
};

struct McpServer {
  std::string name;
  std::vector<std::string> command;  ///< A local server has this, and a remote one has `url`.
  std::string url;
  std::vector<McpTool> tools;
  McpFeatures features;
  Conditions conditions;  ///< For all that is not a tool. Its origin is the server's.
  uint64_t timeout_seconds = 300;
  bool recheck_every_call = false;

  bool is_local() const { return !command.empty(); }
};

struct Mcp {
  std::vector<McpServer> servers;
};

/// One definition of a tool. A server that describes a tool differently in each generation has two for that name.
struct PinnedTool {
  std::string name;
  std::string definition;  ///< The whole entry of tools/list, as JSON in any layout.

  bool operator==(const PinnedTool&) const = default;
};

/// What was seen of a server when it was pinned.
struct McpPin {
  std::string server;        ///< Its name in the policy.
  std::string name;          ///< From `serverInfo`.
  std::string version;       ///< From `serverInfo`.
  std::string instructions;  ///< The server's own words to the model.
  std::vector<PinnedTool> tools;
  /// If not empty, why the pin does not hold in this run, such as that the server's files have changed. Then every
  /// tool is hidden and refused. Not stored.
  std::string fault;
};

}  // namespace sandboxctl::policy
