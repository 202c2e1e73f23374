#include "jsonrpc/pattern.h"

#include <re2/re2.h>

namespace sandboxctl::jsonrpc {
namespace {

constexpr size_t kMaxPatternBytes = 8192;
constexpr int64_t kMaxPatternMemory = int64_t{1} << 20;
constexpr std::string_view kSpaces = R"(\t-\r\p{Z}\x{FEFF})";

/// The position of the first `wanted` that is in no group or class, and is not escaped.
size_t find_outermost(std::string_view source, char wanted) {
  int depth = 0;
  bool in_class = false;
  for (size_t i = 0; i < source.size(); ++i) {
    const char c = source[i];
    if (c == '\\') {
      ++i;
    } else if (in_class || c == '[') {
      in_class = c != ']';
    } else if (c == wanted && depth == 0) {
      return i;
    } else {
      depth += c == '(' ? 1 : c == ')' ? -1 : 0;
    }
  }
  return std::string_view::npos;
}

/// Rewrites what ECMA-262 and RE2 spell or mean differently.
std::string in_re2_syntax(std::string_view source) {
  std::string out;
  bool in_class = false;
  while (!source.empty()) {
    const auto replace = [&](size_t length, std::string_view with) {
      out += with;
      source.remove_prefix(length);
    };
    if (source.starts_with("\\u{")) {
      replace(3, "\\x{");
    } else if (source.starts_with("\\u") && source.size() >= 6) {
      replace(6, strf("\\x{{{}}}", source.substr(2, 4)));
    } else if (source.starts_with("\\s")) {
      replace(2, in_class ? std::string(kSpaces) : strf("[{}]", kSpaces));
    } else if (source.starts_with("\\S") && !in_class) {
      replace(2, strf("[^{}]", kSpaces));
    } else if (source[0] == '\\' && source.size() > 1) {
      replace(2, source.substr(0, 2));
    } else if (in_class) {
      in_class = source[0] != ']';
      replace(1, source[0] == '[' ? "\\[" : source.substr(0, 1));
    } else if (source.starts_with("[]")) {
      replace(2, R"([^\x00-\x{10FFFF}])");
    } else if (source.starts_with("[^]")) {
      replace(3, "(?s:.)");
    } else if (source.starts_with("(?<") && !source.starts_with("(?<=") && !source.starts_with("(?<!")) {
      replace(3, "(?P<");
    } else {
      in_class = source[0] == '[';
      replace(1, source[0] == '.' ? R"([^\n\r\x{2028}\x{2029}])" : source.substr(0, 1));
    }
  }
  return out;
}

}  // namespace

Result<Pattern> Pattern::compile(std::string_view source) {
  if (source.size() > kMaxPatternBytes) return fail("the pattern is too long");
  Pattern pattern;
  std::string rest(source);
  // Generators write such lookahead for e-mail addresses and host names. Each is a match of its own, from the start.
  while ((rest.starts_with("^(?=") || rest.starts_with("^(?!")) && find_outermost(rest, '|') == std::string::npos) {
    const size_t length = find_outermost(std::string_view(rest).substr(4), ')');
    if (length == std::string::npos || rest.substr(5 + length, 1).find_first_of("*+?{") == 0) break;
    TRY(pattern.add(strf("^(?:{})", rest.substr(4, length)), rest[3] == '='));
    rest.erase(1, 4 + length);
  }
  TRY(pattern.add(rest, true));
  return pattern;
}

Result<> Pattern::add(std::string_view source, bool must_match) {
  re2::RE2::Options options;
  options.set_log_errors(false);
  options.set_never_capture(true);
  options.set_max_mem(kMaxPatternMemory);
  auto expression = std::make_shared<const re2::RE2>(in_re2_syntax(source), options);
  if (!expression->ok()) return fail("the pattern is not one that can be matched in linear time");
  size_ += static_cast<size_t>(expression->ProgramSize());
  parts_.push_back({std::move(expression), must_match});
  return {};
}

bool Pattern::matches(std::string_view text) const {
  return std::ranges::all_of(parts_, [&](const Part& part) {
    return re2::RE2::PartialMatch({text.data(), text.size()}, *part.expression) == part.must_match;
  });
}

}  // namespace sandboxctl::jsonrpc
