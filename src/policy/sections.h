#pragma once

/// From a document that has passed check_shape() to the parts of a Policy. What is checked here is what one key's
/// shape cannot show: how keys fit together.

#include "base/environment.h"
#include "policy/document.h"
#include "policy/policy.h"

namespace sandboxctl::policy {

/// What the reader of each section works from, and the policy so far.
struct Draft {
  std::string_view name;    ///< The file's, for origins.
  std::string_view folder;  ///< Where relative paths start.
  const Environment& caller;
  Policy policy;
  bool for_reload = false;

  Origin origin(int line) const;
  void warn(std::string code, int line, std::string message, std::string remedy);

  /// The absolute path on the host that a scalar names.
  Result<std::string> host_path(const Node& node) const;
};

/// The value of a whole number, or nothing if the key is absent.
std::optional<uint64_t> number_in(const Node& node);

/// The value of a scalar that passed check_host().
names::HostPattern host_in(const Node& node);

/// The items of a list of scalars.
std::vector<std::string> texts_in(const Node& list);

/// Those of a route, an MCP server or a tool.
Conditions read_conditions(const Node& entry, const Draft& draft);

/// Whether a route or a tunnel lets the sandbox post to a service that only the operator's side should.
bool can_post_to(const Network& network, const names::HostName& host, uint16_t port);

/// Call these in this order: each relies on those before it.
Result<> read_sandbox(const Node& sandbox, Draft& draft);
Result<> read_filesystem(const Node& filesystem, Draft& draft);
Result<> read_credentials(const Node& credentials, Draft& draft);
Result<> read_network(const Node& network, Draft& draft);
Result<> read_execution(const Node& execution, Draft& draft);
Result<> read_budgets(const Node& budgets, Draft& draft);
Result<> read_approvals(const Node& document, Draft& draft);
Result<> read_persistence(const Node& document, Draft& draft);
Result<> read_mcp(const Node& mcp, Draft& draft);

/// An amount of dollars, or nothing if the key is absent.
Result<std::optional<uint64_t>> microdollars_in(const Node& node);

/// The path of a file to write inside, in the form of InsideFile::path. Fails if no file can be there, or one is.
Result<std::string> inside_file_path(std::string_view written, const Policy& policy);

/// Adds a grant, unless the same one is there. Fails if it cannot be made, or another is at its path.
Result<> add_grant(Policy& policy, Grant grant);

/// The capability for which the variable holds a placeholder, or null.
const Capability* placeholder_owner(const Policy& policy, std::string_view variable);

/// Fails if the variable has another use inside.
Result<> check_free_for_placeholder(const Policy& policy, std::string_view variable);

}  // namespace sandboxctl::policy
