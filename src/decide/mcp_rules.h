#pragma once

#include <map>
#include <vector>

#include "decide/rules.h"
#include "jsonrpc/schema.h"
#include "policy/mcp.h"

namespace sandboxctl::decide {

/// What the policy and the lock file allow of one MCP server's tools. It is pure, like Rules.
class McpRules {
 public:
  /// A tool as it was pinned.
  struct Definition {
    jsonrpc::Value document;
    std::string canonical;
    jsonrpc::Schema schema;
  };

  struct Tool {
    const policy::McpTool* policy;
    std::vector<Definition> definitions;
    std::vector<jsonrpc::Schema> constraints;  ///< One for each of the policy's arguments.
  };

  /// `server` outlives it. `pin` may be null.
  McpRules(const policy::McpServer& server, const policy::McpPin* pin, std::string tenant);

  /// Null unless the policy lists it.
  const Tool* listed(std::string_view name) const;

  /// Allowed if the policy lists it, and it has a pin that holds.
  Decision<const Tool*> pinned(std::string_view name) const;
  void break_pin(std::string fault) { fault_ = std::move(fault); }

  /// Holds an object of arguments to the tool's own schema, and then to the policy's constraints. Without a
  /// `definition`, only to those.
  Decision<Match> match(const Tool& tool, const Definition* definition, const jsonrpc::Value& arguments) const;

  Denial changed(std::string_view name, std::string_view how) const;
  static Denial undeclared_server(std::string_view name);

 private:
  Decision<> check_constraint(const policy::McpArgument& constraint, const jsonrpc::Schema& schema,
                              const jsonrpc::Value* value) const;

  const policy::McpServer& server_;
  std::string tenant_;
  std::string fault_;
  std::map<std::string, Tool, std::less<>> tools_;
};

/// Whether `text` is an absolute path that no reader could take for one outside `folder`. It follows no link.
bool is_plainly_beneath(std::string_view text, std::string_view folder);

/// The host of an http or https URL, if every parser of URLs would find that one.
std::optional<names::HostName> plain_host_of(std::string_view url);

}  // namespace sandboxctl::decide
