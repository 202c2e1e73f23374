#pragma once

/// How a command declares its arguments. CLI11 reads them, behind this header, since it is slow to compile.

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/clock.h"
#include "base/environment.h"
#include "base/result.h"

namespace CLI {
class App;
class Option;
}  // namespace CLI

namespace sandboxctl::cli {

/// What `main` wires up.
struct Context {
  const Environment& caller;
  const Clock& clock;
};

/// What a command line asks for. It gives the exit status. An Error is printed by `main`.
using Action = std::function<Result<int>(const Context&)>;

using Words = std::vector<std::string>;

/// The program, a group of commands, or one command. Values are written to the variables given, which must outlive
/// parse(): those in the struct that runs() returns do.
class Syntax {
 public:
  using Declare = std::function<void(Syntax&)>;

  class Argument {
   public:
    explicit Argument(CLI::Option& option) : option_(option) {}
    void required() const;
    void repeats() const;
    void needs(const char* flag) const;
    void excludes(const char* flag) const;

   private:
    CLI::Option& option_;
  };

  /// Reads the words after the program's name. Only the command that the first of them names is declared, so that a
  /// run's start does not wait for the others. If it names none, all are.
  static Result<Action> parse(Words words, const Declare& declare_program);

  /// With an empty `help` it is not listed.
  void command(const char* name, const char* help, const Declare& declare);
  void group(const char* name, const char* help, const Declare& declare);

  /// Says what carries this command out, and gives the struct that will be passed to it.
  template <typename T>
  T& runs(Result<int> (*execute)(const T&, const Context&)) {
    const auto values = std::make_shared<T>();
    action_ = [execute, values](const Context& context) { return execute(*values, context); };
    return *values;
  }

  void positional(const char* name, std::string& value, const char* help);  ///< It is required.
  Argument positional(const char* name, Words& values, const char* help);
  Argument flag(const char* name, bool& value, const char* help);
  void json(bool& value) { flag("--json", value, "Print JSON"); }
  Argument option(const char* name, const char* type, std::string& value, const char* help);
  Argument option(const char* name, const char* type, std::optional<std::string>& value, const char* help);
  Argument option(const char* name, const char* type, Words& values, const char* help);  ///< It may be repeated.
  void number(const char* name, uint64_t& value, uint64_t most, const char* help);       ///< From 1.
  void size(const char* name, uint64_t& value, uint64_t most, const char* help);         ///< The same, or as "64G".
  /// An option or a positional, in which brackets do not make a list.
  Argument verbatim(const char* name, const char* type, Words& values, const char* help);

  /// What follows `--` is a command to run, and is taken as it is. `usage` is the remedy for any misuse.
  void command_after_dashes(Words& command, const char* usage);
  /// Gets each option that was given, as "--name" or "--name=value".
  void record_flags(Words& flags);
  /// Another program reads this command's arguments: nothing is parsed, and `words` gets all, its name included.
  void leave_unparsed(Words& words);
  /// The whole command line, to take words out of before it is parsed. Null unless it starts with this command.
  Words* line() const;

  void alias(const char* name);
  void footer(const char* text);

 private:
  struct Parse;

  Syntax(Parse& parse, CLI::App& app, size_t depth, bool is_named)
      : parse_(parse), app_(app), depth_(depth), is_named_(is_named) {}

  Parse& parse_;
  CLI::App& app_;
  size_t depth_;   ///< How many words name it.
  bool is_named_;  ///< The command line starts with those.
  Action action_;
  std::vector<std::function<Result<>()>> once_chosen_;
};

}  // namespace sandboxctl::cli
