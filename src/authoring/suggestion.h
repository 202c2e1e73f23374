#pragma once

/// Additions to a policy, and how they are written. Whatever bytes their texts hold, they stay text.

#include <boost/json/value.hpp>
#include <map>
#include <set>
#include <string>
#include <vector>

namespace sandboxctl::authoring {

struct Addition {
  boost::json::value entry;
  std::string comment;
};

struct LeftOut {
  std::string what;
  std::string reason;  ///< The log's code.
  std::string why;
};

struct Suggestion {
  /// By the list that they are to be appended to: "network.https.allow".
  std::map<std::string, std::vector<Addition>> additions;
  std::vector<LeftOut> left_out;
  std::map<std::string, std::set<std::string>> tools;  ///< To be listed, by MCP server.
};

/// A YAML document in ASCII, with what was left out as comments.
std::string to_yaml(const Suggestion& suggestion);

/// `additions`, which is the same document; `yaml`; and `left_out`.
boost::json::object to_json(const Suggestion& suggestion);

}  // namespace sandboxctl::authoring
