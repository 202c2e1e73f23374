#pragma once

/// An action as an author writes it: `POST https://api.example.com/v1/x`, `process:exec pip install x`.

#include <optional>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "base/result.h"
#include "jsonrpc/json.h"
#include "policy/policy.h"
#include "rules/value.h"

namespace sandboxctl::authoring {

/// The host and the path are unchecked: whether they are acceptable is part of the verdict.
struct Url {
  policy::Scheme scheme;
  bool websocket;  ///< It was written with ws or wss.
  std::string host;
  uint16_t port;
  std::string path;
  std::string query;
};

struct Fetch {
  std::string method;
  Url url;
  std::optional<rules::Value> body;
};

struct Lookup {
  std::string name;
};

struct Connect {
  std::string host;
  uint16_t port;
};

struct Execute {
  std::vector<std::string> words;  ///< Never empty.
};

struct Git {
  Url repository;
  std::vector<std::string> refs;  ///< To push. With none, it is a fetch.
};

struct Read {
  std::string path;
};

struct CallTool {
  std::string server;
  std::string tool;
  jsonrpc::Value arguments = jsonrpc::Object();
};

using Action = std::variant<Fetch, Lookup, Connect, Execute, Git, Read, CallTool>;

Result<Action> parse_action(std::span<const std::string> words);

/// Gives a request a body, for the rules that read one, or a tool call its arguments.
Result<> set_body(Action& action, std::string_view json);

}  // namespace sandboxctl::authoring
