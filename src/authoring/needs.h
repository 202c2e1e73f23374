#pragma once

#include <compare>
#include <cstdint>
#include <map>
#include <string>

#include "base/result.h"

namespace sandboxctl::authoring {

inline constexpr size_t kMaxNeeds = 2000;

/// Something that a run was refused, or was given only by an approval. The texts are the sandbox's, and unchecked.
struct Need {
  std::string action;
  std::string host;  ///< For a lookup, the name.
  std::string scheme;
  uint16_t port = 0;
  std::string method;
  std::string path;  ///< For a command, the program.
  std::string ref;
  bool websocket = false;
  std::string reason;
  std::string rule;
  std::string server;  ///< Of MCP.
  std::string tool;    ///< Or the method, if it is not a tool call.

  auto operator<=>(const Need&) const = default;

  /// "POST https://api.example.com/v1/x".
  std::string text() const;
};

struct Needs {
  std::string run;
  std::string policy_file;
  bool had_policy = false;
  /// The first kMaxNeeds different ones, each with the labels that the sandbox held when it last came up.
  std::map<Need, std::string> all;
  uint64_t unlisted = 0;
};

/// Reads a run's log. `path` is for errors.
Result<Needs> read_needs(int log, const std::string& path);

}  // namespace sandboxctl::authoring
