#include "decide/launchers.h"

#include <algorithm>
#include <array>

#include "base/path.h"
#include "base/text.h"
#include "base/word_list.h"

namespace sandboxctl::decide {
namespace {

/// How many words of a command line are looked at.
constexpr size_t kMaxLauncherWords = 64;

/// "npx" for .../npx-cli.js, "python" for python3.11, and "mcp-server-git" for mcp_server_git@1.2.
std::string plain_name(std::string_view word) {
  std::string name = to_lower(word.substr(word.rfind('/') + 1));
  name.resize(std::min(name.size(), name.find_first_of(".@=[:")));
  std::ranges::replace(name, '_', '-');
  if (name.ends_with("-cli")) name.resize(name.size() - 4);
  name.resize(name.find_last_not_of("0123456789-") + 1);
  return name;
}

bool is_servers_name(std::string_view name) {
  return name.starts_with("mcp-server") || name.ends_with("-mcp-server") ||
         (name.ends_with("-mcp") && name != "sandbox-mcp") ||
         is_word_in(name, "mcp-remote mcp-proxy mcpo supergateway");
}

/// A package, a module, an image, or a script in a package.
bool names_a_server(std::string_view word) {
  const std::string lower = to_lower(word);
  if (lower.contains("@modelcontextprotocol/server-") || lower.starts_with("mcp/")) return true;
  if (lower.starts_with('@') && plain_name(lower) == "mcp") return true;
  // Of a path, only the package counts: a project's own folder may be called anything.
  const auto names = path_components(lower);
  for (size_t i = 1; i < names.size(); ++i) {
    const bool is_package = is_word_in(names[i - 1], "node_modules site-packages dist-packages") ||
                            (names[i - 1].starts_with('@') && i > 1 && names[i - 2] == "node_modules");
    if (is_package && (is_servers_name(plain_name(names[i])) || (names[i] == "mcp" && names[i - 1][0] == '@'))) {
      return true;
    }
  }
  return is_servers_name(plain_name(lower));
}

/// Subcommands with which a tool that is no server becomes one.
std::optional<std::string> serving_subcommand(const std::string& tool, std::span<const std::string> words) {
  const auto at = [&](size_t position) { return position < words.size() ? std::string_view(words[position]) : ""; };
  if (is_word_in(tool, "mcp fastmcp") && is_word_in(at(0), "run dev")) return strf("{} {}", tool, at(0));
  if (tool == "codex" && at(0) == "mcp-server") return "codex mcp-server";
  if (at(0) == "mcp" && (at(1) == "serve" || (at(1) == "gateway" && at(2) == "run"))) {
    return strf("{} mcp {}", tool, at(1));
  }
  return std::nullopt;
}

bool runs_its_operand(std::string_view tool) {
  return is_word_in(tool, "python pypy node nodejs ruby php sh dash bash deno tsx ts-node npx pnpx bunx uvx");
}

}  // namespace

std::optional<std::string> mcp_launcher(std::string_view program, std::span<const std::string> arguments) {
  if (names_a_server(program)) return last_component(program);
  std::string tool = plain_name(program);
  bool runs = runs_its_operand(tool);
  const size_t end = std::min(arguments.size(), kMaxLauncherWords);
  for (size_t i = 1; i < end; ++i) {
    const std::string& word = arguments[i];
    const bool takes_code = is_word_in(tool, "python pypy node nodejs ruby sh dash bash");
    if (takes_code && is_word_in(word, "-c -e --eval")) return std::nullopt;
    if (word.starts_with('-')) continue;
    if (auto subcommand = serving_subcommand(tool, arguments.subspan(i))) return subcommand;
    const bool has_subcommands = is_word_in(tool, "npm pnpm yarn bun deno uv pipx poetry go docker podman");
    if (has_subcommands && is_word_in(word, "run exec x dlx tool")) {
      runs = true;
      continue;
    }
    if (runs && names_a_server(word.starts_with("npm:") ? word.substr(4) : word)) return word.substr(0, 200);
    // Which options take a value is not known, so the word after one may be that value.
    const std::string& before = arguments[i - 1];
    const bool may_be_a_value = before.starts_with('-') && !before.contains('=') && !(takes_code && before == "-m");
    const std::string next = plain_name(word);
    if (runs && (runs_its_operand(next) || is_word_in(next, "npm pnpm yarn uv pipx mcp fastmcp codex claude"))) {
      tool = next;
      runs = runs_its_operand(next);
    } else if (!may_be_a_value) {
      return std::nullopt;
    }
  }
  return std::nullopt;
}

}  // namespace sandboxctl::decide
