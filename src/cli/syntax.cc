#include "cli/syntax.h"

#include <CLI/CLI.hpp>
#include <algorithm>

#include "base/text.h"
#include "cli/output.h"

namespace sandboxctl::cli {
namespace {

Action show(std::string text) {
  return [shown = std::move(text)](const Context&) -> Result<int> {
    TRY(print(shown));
    return 0;
  };
}

Words flags_given(const CLI::App& app) {
  Words flags;
  for (const CLI::Option* option : app.get_options()) {
    for (const std::string& value : option->results()) {
      const bool is_plain = option->get_expected_max() == 0 && value == "true";
      flags.push_back(is_plain ? option->get_name() : strf("{}={}", option->get_name(), value));
    }
  }
  return flags;
}

/// The error, with what may have been meant and the help of the command that the line got as far as.
Failure misuse(const CLI::App& program, const CLI::ParseError& error, const std::string& usage) {
  const CLI::App* reached = &program;
  std::string path = program.get_name();
  while (!reached->get_subcommands().empty()) {
    reached = reached->get_subcommands().front();
    path += " " + reached->get_name();
  }
  const std::string remedy = usage.empty() ? strf("see {} --help", path) : usage;
  const Words unknown = program.remaining(true);
  if (unknown.empty()) return fail(error.what(), remedy);

  Words known;
  for (const CLI::App* command : reached->get_subcommands({})) {
    if (!command->get_group().empty()) known.push_back(command->get_name());
  }
  for (const CLI::Option* option : reached->get_options()) {
    for (const std::string& name : option->get_lnames()) known.push_back("--" + name);
  }
  const std::string word = unknown[0].substr(0, unknown[0].find('='));
  std::erase_if(known, [&](const std::string& name) { return name.starts_with('-') != word.starts_with('-'); });
  const auto meant = closest(word, known);
  return fail("unknown command, flag or argument: " + unknown[0],
              meant && *meant != word ? strf("did you mean '{}'?\n{}", *meant, remedy) : remedy);
}

CLI::Validator from_one_to(uint64_t most) { return CLI::Range(uint64_t{1}, most).description(""); }

}  // namespace

struct Syntax::Parse {
  Words words;
  bool declares_all = false;
  std::vector<std::unique_ptr<Syntax>> commands;
  const Syntax* chosen = nullptr;
  std::string usage;
};

Result<Action> Syntax::parse(Words words, const Declare& declare_program) {
  CLI::App app("Runs an AI agent, or code that one wrote, behind a boundary that one policy file describes.",
               "sandboxctl");
  app.set_version_flag("--version", "sandboxctl " SANDBOXCTL_VERSION);
  app.require_subcommand(1);
  Parse state{std::move(words)};
  Syntax program(state, app, 0, true);
  declare_program(program);
  if (state.commands.empty()) {
    state.declares_all = true;
    declare_program(program);
  }
  if (state.chosen != nullptr) return state.chosen->action_;

  try {
    std::ranges::reverse(state.words);  // CLI11 takes them from the back.
    app.parse(state.words);
  } catch (const CLI::CallForHelp&) {
    return show(app.help());
  } catch (const CLI::CallForVersion& version) {
    return show(strf("{}\n", version.what()));
  } catch (const CLI::ParseError& error) {
    return misuse(app, error, state.usage);
  }
  // CLI11 also finds a command after `--`, where its words have not been taken out as it asked.
  if (state.chosen == nullptr || !state.chosen->is_named_)
    return fail("the command must come first", "see sandboxctl --help");
  for (const auto& step : state.chosen->once_chosen_) TRY(step());
  return state.chosen->action_;
}

void Syntax::command(const char* name, const char* help, const Declare& declare) {
  const bool is_named = is_named_ && depth_ < parse_.words.size() && parse_.words[depth_] == name;
  if (depth_ == 0 && !is_named && !parse_.declares_all) return;
  CLI::App& app = *app_.add_subcommand(name, help);
  if (*help == '\0') app.group("");
  Syntax& added = *parse_.commands.emplace_back(new Syntax(parse_, app, depth_ + 1, is_named));
  declare(added);
  if (added.action_) app.callback([&added] { added.parse_.chosen = &added; });
}

void Syntax::group(const char* name, const char* help, const Declare& declare) {
  command(name, help, [&](Syntax& added) {
    added.app_.require_subcommand(1);
    declare(added);
  });
}

void Syntax::positional(const char* name, std::string& value, const char* help) {
  app_.add_option(name, value, help)->required();
}

Syntax::Argument Syntax::positional(const char* name, Words& values, const char* help) {
  return Argument(*app_.add_option(name, values, help));
}

Syntax::Argument Syntax::flag(const char* name, bool& value, const char* help) {
  return Argument(*app_.add_flag(name, value, help));
}

Syntax::Argument Syntax::option(const char* name, const char* type, std::string& value, const char* help) {
  return Argument(*app_.add_option(name, value, help)->type_name(type));
}

Syntax::Argument Syntax::option(const char* name, const char* type, std::optional<std::string>& value,
                                const char* help) {
  const auto take = [&value](const std::string& text) { value = text; };
  return Argument(*app_.add_option_function<std::string>(name, take, help)->type_name(type));
}

Syntax::Argument Syntax::option(const char* name, const char* type, Words& values, const char* help) {
  return Argument(*app_.add_option(name, values, help)->type_name(type)->allow_extra_args(false));
}

void Syntax::number(const char* name, uint64_t& value, uint64_t most, const char* help) {
  app_.add_option(name, value, help)->check(from_one_to(most));
}

void Syntax::size(const char* name, uint64_t& value, uint64_t most, const char* help) {
  app_.add_option(name, value, help)->transform(CLI::AsSizeValue(false).description(""))->check(from_one_to(most));
}

Syntax::Argument Syntax::verbatim(const char* name, const char* type, Words& values, const char* help) {
  const auto take = [&values](const CLI::results_t& given) { return !(values = given).empty(); };
  return Argument(*app_.add_option(name, take, help)->type_name(type));
}

void Syntax::command_after_dashes(Words& command, const char* usage) {
  if (!is_named_) return;
  parse_.usage = usage;
  Words& words = parse_.words;
  if (const auto divider = std::ranges::find(words, "--"); divider != words.end()) {
    command.assign(divider + 1, words.end());
    words.erase(divider, words.end());
  }
  once_chosen_.emplace_back([&command, usage]() -> Result<> {
    if (command.empty()) return fail("no command to run", usage);
    return {};
  });
}

void Syntax::record_flags(Words& flags) {
  once_chosen_.emplace_back([this, &flags]() -> Result<> {
    flags = flags_given(app_);
    return {};
  });
}

void Syntax::leave_unparsed(Words& words) {
  if (!is_named_) return;
  words = parse_.words;
  parse_.chosen = this;
}

Words* Syntax::line() const { return is_named_ ? &parse_.words : nullptr; }

void Syntax::alias(const char* name) {
  app_.alias(name);
  is_named_ = is_named_ || (depth_ <= parse_.words.size() && parse_.words[depth_ - 1] == name);
}

void Syntax::footer(const char* text) { app_.footer(text); }

void Syntax::Argument::required() const { option_.required(); }

void Syntax::Argument::repeats() const {
  option_.take_all();
  if (option_.get_positional()) option_.expected(1, -1)->allow_extra_args();
}

void Syntax::Argument::needs(const char* flag) const { option_.needs(flag); }

void Syntax::Argument::excludes(const char* flag) const { option_.excludes(flag); }

}  // namespace sandboxctl::cli
