#pragma once

/// The `workspace` commands. Each describes its own arguments in its own file, and has a row in workspace_verbs().

#include <map>

#include "cli/commands.h"

namespace sandboxctl::cli {

struct WorkspaceCommand;

struct WorkspaceVerb {
  struct Parameter {
    enum Form { kRequired, kOptional, kMany, kFlag };

    const char* name;  ///< "NAME" is given by position; "--name" is an option.
    Form form;
    const char* help;
    const char* value_name = "";  ///< Of an option that takes a value.
  };

  const char* name;
  const char* help;
  std::vector<Parameter> parameters;  ///< Besides --tenant and --json, which all take.
  Result<int> (*execute)(const WorkspaceCommand&, const Context&);
};

struct WorkspaceCommand {
  bool has(const std::string& parameter) const { return !all(parameter).empty(); }
  /// "" if it was not given.
  std::string get(const std::string& parameter) const { return has(parameter) ? all(parameter).back() : ""; }
  const std::vector<std::string>& all(const std::string& parameter) const { return values.at(parameter); }
  bool json() const { return has("--json"); }

  Result<int> (*execute)(const WorkspaceCommand&, const Context&) = nullptr;
  std::map<std::string, std::vector<std::string>> values;  ///< Has every parameter of the verb.
};

std::vector<WorkspaceVerb> workspace_verbs();

inline Result<int> execute(const WorkspaceCommand& command, const Context& context) {
  return command.execute(command, context);
}

}  // namespace sandboxctl::cli
