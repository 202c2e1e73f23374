#pragma once

/// The HTTP headers that repeat parts of a request's body (MCP 2026-07-28, Streamable HTTP, "Request Metadata").

#include <optional>

#include "http/message.h"
#include "mcp/protocol.h"

namespace sandboxctl::mcp {

inline constexpr std::string_view kVersionHeader = "MCP-Protocol-Version";
inline constexpr std::string_view kSessionHeader = "Mcp-Session-Id";

/// Nothing if the header is absent, and an empty text if it is repeated.
std::optional<std::string_view> sole_header(const http::Headers& headers, std::string_view name);

/// A header, and the part of the body that it repeats.
struct Mirror {
  std::string header;
  Value value;  ///< Null if the body has none.
};

/// `Mcp-Method`, and `Mcp-Name` if `method` has one. `method` may be null.
std::vector<Mirror> standard_mirrors(std::string_view name, const Method* method, const Object& parameters);

/// One for each `x-mcp-header` in a tool's schema that can be a header's name.
std::vector<Mirror> parameter_mirrors(const Value& schema, const Value& arguments);

/// What is wrong, if a header says other than the body. With `required`, also if one is missing.
std::optional<std::string> disagreement(const http::Headers& headers, const std::vector<Mirror>& mirrors,
                                        bool required);

void add_headers(http::Headers& headers, const std::vector<Mirror>& mirrors);

}  // namespace sandboxctl::mcp
