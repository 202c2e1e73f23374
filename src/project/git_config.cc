#include "project/git_config.h"

#include <algorithm>

#include "base/format.h"
#include "base/text.h"

namespace sandboxctl::project {
namespace {

/// Reads a value up to the end of its line, and gives it without quotes, escapes and comment.
std::string take_git_value(std::string_view& text) {
  std::string value;
  bool quoted = false;
  bool comment = false;
  size_t at = 0;
  for (; at < text.size() && text[at] != '\n'; ++at) {
    const char c = text[at];
    comment = comment || (!quoted && (c == '#' || c == ';'));
    if (comment) continue;
    if (c == '"') {
      quoted = !quoted;
    } else if (c != '\\') {
      value += c;
    } else if (text.substr(at + 1).starts_with("\r\n")) {
      at += 2;
    } else if (at + 1 < text.size()) {
      const char escaped = text[++at];
      if (escaped != '\n') value += escaped == 't' ? '\t' : escaped == 'n' ? '\n' : escaped;
    }
  }
  text.remove_prefix(std::min(at + 1, text.size()));
  return std::string(trim(value));
}

}  // namespace

std::vector<GitSetting> git_settings(std::string_view text) {
  if (text.starts_with("\xef\xbb\xbf")) text.remove_prefix(3);
  std::vector<GitSetting> settings;
  std::string section;
  for (;;) {
    text.remove_prefix(std::min(text.find_first_not_of(" \t\r\n"), text.size()));
    if (text.empty()) return settings;
    if (text[0] == '[') {
      section = to_lower(text.substr(1, text.find_first_of(" \t.]\n") - 1));
      size_t at = 0;
      for (bool quoted = false; at < text.size() && text[at] != '\n' && (quoted || text[at] != ']'); ++at) {
        if (text[at] == '"') quoted = !quoted;
        if (text[at] == '\\') ++at;
      }
      text.remove_prefix(std::min(at + 1, text.size()));
      continue;
    }
    const size_t end = std::min(text.find_first_of("=\n#;"), text.size());
    const bool has_value = text.substr(end).starts_with('=');
    const std::string name = to_lower(trim(text.substr(0, end)));
    text.remove_prefix(has_value ? end + 1 : end);
    std::string value = take_git_value(text);
    if (has_value) settings.push_back({strf("{}.{}", section, name), std::move(value)});
  }
}

}  // namespace sandboxctl::project
