#pragma once

#include "jsonrpc/json.h"
#include "tasks/call.h"

namespace sandboxctl::mcp_serve {

using jsonrpc::Array;
using jsonrpc::Object;
using jsonrpc::Value;

/// One call of a tool: the task to run, and how its outcome becomes the tool's result.
struct Plan {
  tasks::Work work;
  tasks::Call::Options options;
  std::function<Result<Object>(const tasks::Call::Outcome&)> present;
};

struct Tool {
  /// Gets arguments that fit the input schema, with the schema's defaults filled in. It is pure.
  using Planner = Result<Plan> (*)(const Object& arguments, const tasks::Welcome& sandbox);

  /// `definition` is JSON, as tools/list gives it. Its input schema may use only what plan_call() checks: type, enum,
  /// minimum, maximum, required and default, and arrays of strings. (jsonrpc/schema.h would have every run load RE2.)
  static Tool define(std::string_view definition, Planner planner);

  std::string name;
  Value definition;
  Planner planner;
};

Tool command_tool();
std::vector<Tool> file_tools();
std::vector<Tool> all_tools();

/// Checks the arguments, and plans the call.
Result<Plan> plan_call(const Tool& tool, const Value& arguments, const tasks::Welcome& sandbox);

/// An argument that the schema has as a non-negative integer.
uint64_t count_at(const Object& arguments, std::string_view key);

/// A tool's result. Each text must be UTF-8.
Object tool_result(std::initializer_list<std::string_view> texts, Object structured);
Object failed_result(const Error& error);

/// The bytes with U+FFFD in place of each that is not part of a UTF-8 sequence.
std::string as_utf8(std::string_view bytes);

}  // namespace sandboxctl::mcp_serve
