#pragma once

/// JSON-RPC 2.0 as MCP narrows it: no batches, no null id in a request, and parameters by name.

#include "jsonrpc/json.h"

namespace sandboxctl::jsonrpc {

inline constexpr int kParseError = -32700;
inline constexpr int kInvalidRequest = -32600;
inline constexpr int kMethodNotFound = -32601;
inline constexpr int kInvalidParams = -32602;
inline constexpr int kInternalError = -32603;

/// Of a method's name, and of an id that is a string.
inline constexpr size_t kMaxNameBytes = 1024;

struct Message {
  enum class Kind { kRequest, kNotification, kResult, kError };

  Kind kind = Kind::kRequest;
  Value id;  ///< A string or an integer. Null for a notification, and for an error that names no request.
  std::string method;
  Object body;  ///< `params`, `result` or `error`. Empty parameters are the same as none.
};

/// Why some text is not a message.
struct Malformed {
  int code = kInvalidRequest;
  std::string words;  ///< They quote nothing.
  Value id;           ///< If it could be read.
  bool past_limit = false;
};

/// For a message that was not read to its end, since it is past kMaxMessageBytes.
Malformed too_long();

/// With Reading::kJudged, a member that JSON-RPC does not define is refused. Otherwise it is dropped.
Result<Message, Malformed> parse_message(std::string_view text, Reading reading);

/// On one line, with no line end.
std::string write(const Message& message);

Message result_for(Value id, Object result);
Message error_for(Value id, int code, std::string_view words, Value data = nullptr);

}  // namespace sandboxctl::jsonrpc
