#include "mcp_serve/words.h"

#include <optional>

#include "base/environment.h"
#include "base/text.h"

namespace sandboxctl::mcp_serve {
namespace {

constexpr std::string_view kShellSyntax = "|&;<>()$`*?[\n";
constexpr std::string_view kSyntaxAtWordStart = "#~";
constexpr std::string_view kEscapedInDoubleQuotes = "$`\"\\\n";

Failure needs_shell(char character) {
  return fail(strf("the policy lists no shell, and `{}` needs one", printable({&character, 1})),
              "quote it, or give the program as `command` and its arguments as `args`");
}

}  // namespace

Result<std::vector<std::string>> split_words(std::string_view line) {
  std::vector<std::string> words;
  std::optional<std::string> word;
  const auto add = [&](std::string_view bytes) { (word ? *word : word.emplace()) += bytes; };
  char quote = 0;
  for (size_t i = 0; i < line.size(); ++i) {
    const char next = line[i];
    const bool escapes = next == '\\' && i + 1 < line.size() &&
                         (quote == 0 || (quote == '"' && kEscapedInDoubleQuotes.contains(line[i + 1])));
    if (escapes) {
      if (line[++i] != '\n') add(line.substr(i, 1));
    } else if (quote != 0 ? next == quote : next == '\'' || next == '"') {
      quote = quote != 0 ? '\0' : next;
      add("");
    } else if (quote == 0 && (next == ' ' || next == '\t' || (next == '\n' && trim(line.substr(i)).empty()))) {
      if (word) words.push_back(*std::exchange(word, std::nullopt));
    } else if (quote == 0 ? kShellSyntax.contains(next) || (!word && kSyntaxAtWordStart.contains(next)) ||
                                (next == '=' && words.empty() && word && is_variable_name(*word))
                          : quote == '"' && (next == '$' || next == '`')) {
      return needs_shell(next);
    } else {
      add(line.substr(i, 1));
    }
  }
  if (quote != 0) return fail("the command has a quote that is not closed");
  if (word) words.push_back(*std::move(word));
  return words;
}

}  // namespace sandboxctl::mcp_serve
