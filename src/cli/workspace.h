#pragma once

/// The `workspace` commands. Each describes its own arguments in its own file, and has a row in workspace.cc.

#include <map>

#include "cli/syntax.h"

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
  bool has(const std::string& parameter) const {
    return flags.contains(parameter) ? flags.at(parameter) : !all(parameter).empty();
  }
  /// "" if it was not given.
  std::string get(const std::string& parameter) const { return has(parameter) ? all(parameter).back() : ""; }
  const std::vector<std::string>& all(const std::string& parameter) const { return values.at(parameter); }
  bool json() const { return has("--json"); }

  /// Between them they have every parameter of the verb.
  std::map<std::string, bool> flags;
  std::map<std::string, Words> values;
};

void declare_verb(Syntax& group, WorkspaceVerb verb, const char* tenant_help);

/// These describe their arguments in the same way.
WorkspaceVerb audit_export_verb();
WorkspaceVerb audit_prune_verb();

}  // namespace sandboxctl::cli
