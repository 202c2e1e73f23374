#include "decide/installers.h"

#include <algorithm>
#include <array>

#include "base/path.h"
#include "base/text.h"
#include "base/word_list.h"

namespace sandboxctl::decide {
namespace {

using Words = std::span<const std::string>;

/// Each list is words between spaces.
struct Installer {
  std::string_view names;
  std::string_view verbs;
  std::string_view groups;  // Subcommands that have subcommands of their own.
  bool installs_by_default = false;
};

constexpr std::array kInstallers = {
    Installer{"pip", "install"},
    Installer{"pipx", "install install-all inject reinstall upgrade upgrade-all"},
    Installer{"uv", "add sync install upgrade", "pip tool python"},
    Installer{"poetry pdm pipenv", "add install sync update", "self"},
    Installer{"conda mamba micromamba", "install create update upgrade", "env"},
    // With the abbreviations and misspellings that npm accepts.
    Installer{"npm",
              "install i in ins inst insta instal isnt isnta isntal isntall add ci clean-install ic install-clean "
              "isntall-clean install-test it install-ci-test cit clean-install-test sit update up upgrade udpate"},
    Installer{"pnpm bun", "install i add a install-test it update up upgrade"},
    Installer{"yarn yarnpkg", "install add up upgrade", "global", true},
    Installer{"gem", "install i update"},
    Installer{"bundle bundler", "install add update", "", true},
    Installer{"cargo", "install add"},
    Installer{"go", "get install"},
    Installer{"composer", "install i require r update u"},
    Installer{"apt apt-get aptitude dnf yum zypper", "install reinstall upgrade dist-upgrade full-upgrade"},
    Installer{"apk", "add upgrade"},
};

/// "pip" for /usr/bin/pip3.11 and .../pip/__main__.py; "npm" for .../npm-cli.js; "yarn" for yarn-4.5.0.cjs.
std::string tool_name(std::string_view path) {
  const auto names = path_components(path);
  if (names.empty()) return {};
  std::string_view name = names.size() > 1 && names.back() == "__main__.py" ? names[names.size() - 2] : names.back();
  name = name.substr(0, name.find('.'));
  if (name.ends_with("-cli")) name.remove_suffix(4);
  return std::string(name.substr(0, name.find_last_not_of("0123456789-") + 1));
}

const Installer* installer_named(std::string_view tool) {
  const auto* found = std::ranges::find_if(kInstallers, [&](const auto& one) { return is_word_in(tool, one.names); });
  return found == kInstallers.end() ? nullptr : found;
}

/// Which options take a value is not known, so a word that follows one may be that value or may be what is sought.
bool may_be_a_value(Words words, size_t position) {
  return position > 0 && words[position - 1].starts_with('-') && !words[position - 1].contains('=');
}

std::optional<std::string> find_verb(const std::string& tool, Words words, bool cut) {
  const Installer* installer = installer_named(tool);
  if (installer == nullptr) return std::nullopt;
  bool has_word = false;
  for (size_t i = 0; i < words.size(); ++i) {
    const std::string& word = words[i];
    if (word == "--help" || word == "-h" || word == "--version") has_word = true;
    if (word.starts_with('-') || word.starts_with('+') || is_word_in(word, installer->groups)) continue;
    if (is_word_in(word, installer->verbs)) return strf("{} {}", tool, word);
    if (!may_be_a_value(words, i)) return std::nullopt;
    has_word = true;
  }
  if (cut || (installer->installs_by_default && !has_word)) return tool;
  return std::nullopt;
}

std::optional<std::string> find_in_script(bool python, Words words, bool cut) {
  for (size_t i = 0; i < words.size(); ++i) {
    const std::string& word = words[i];
    if (!word.starts_with('-')) {
      if (auto verb = find_verb(tool_name(word), words.subspan(i + 1), cut)) return verb;
      if (!may_be_a_value(words, i)) return std::nullopt;
    } else if (const size_t letter = word.find_first_of("cmWX");
               python && !word.starts_with("--") && letter < word.size()) {
      if (word[letter] == 'c') return std::nullopt;
      if (word[letter] != 'm') continue;
      // -m MODULE, or -mMODULE, perhaps after other letters.
      const bool joined = letter + 1 < word.size();
      if (!joined && ++i == words.size()) break;
      return find_verb(tool_name(joined ? word.substr(letter + 1) : words[i]), words.subspan(i + 1), cut);
    }
  }
  return std::nullopt;
}

}  // namespace

std::optional<std::string> install_command(std::string_view program, Words arguments, bool cut) {
  const std::string tool = tool_name(program);
  const Words words = arguments.subspan(std::min<size_t>(arguments.size(), 1));
  if (is_word_in(tool, "python pypy node nodejs ruby perl php sh dash bash")) {
    return find_in_script(tool.starts_with("py"), words, cut);
  }
  return find_verb(tool, words, cut);
}

}  // namespace sandboxctl::decide
