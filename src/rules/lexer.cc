#include "rules/lexer.h"

#include <algorithm>
#include <optional>

#include "base/escapes.h"
#include "base/text.h"

namespace sandboxctl::rules {
namespace {

bool is_digit(char c) { return c >= '0' && c <= '9'; }
bool starts_word(char c) { return c == '_' || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); }
bool continues_word(char c) { return starts_word(c) || is_digit(c); }

size_t run_length(std::string_view text, bool (*belongs)(char)) {
  return static_cast<size_t>(std::ranges::find_if_not(text, belongs) - text.begin());
}

size_t symbol_length(std::string_view text) {
  for (const std::string_view pair : {"::", "==", "!=", "<=", ">=", "&&", "||"}) {
    if (text.starts_with(pair)) return 2;
  }
  return std::string_view("()[]{},;:.<>!+-*@").contains(text[0]) ? 1 : 0;
}

std::string advice_on_character(char c) {
  switch (c) {
    case '=': return "compare with `==`";
    case '&': return "write `&&`";
    case '|': return "write `||`";
    case '\'': return "strings take double quotes";
    case '#': return "a comment starts with `//`";
    case '/': return "Cedar has no division, and a comment starts with `//`";
    case '%': return "Cedar has no remainder";
    default: return "outside strings and comments, only ASCII names, numbers and operators may stand";
  }
}

std::optional<uint32_t> parse_hex(std::string_view digits) {
  uint32_t number = 0;
  const auto [end, error] = std::from_chars(digits.begin(), digits.end(), number, 16);
  return error == std::errc() && end == digits.end() ? std::optional(number) : std::nullopt;
}

/// Takes what follows a backslash. Cedar's escapes are those of Rust.
std::optional<uint32_t> take_escape(std::string_view& rest) {
  const char letter = rest[0];
  rest.remove_prefix(1);
  if (const size_t at = std::string_view("nrt0\\'\"").find(letter); at != std::string_view::npos) {
    return static_cast<uint8_t>("\n\r\t\0\\'\""[at]);
  }
  if (letter == 'x' && rest.size() >= 2) {
    const auto point = parse_hex(rest.substr(0, 2));
    rest.remove_prefix(2);
    return point && *point < 0x80 ? point : std::nullopt;
  }
  const size_t close = rest.find('}');
  if (letter != 'u' || !rest.starts_with('{') || rest.starts_with("{_") || close == std::string_view::npos) return {};
  std::string digits(rest.substr(1, close - 1));
  std::erase(digits, '_');
  rest.remove_prefix(close + 1);
  const auto point = digits.size() <= 6 ? parse_hex(digits) : std::nullopt;
  return point && *point <= 0x10ffff && (*point < 0xd800 || *point > 0xdfff) ? point : std::nullopt;
}

}  // namespace

Failure fail_at(std::string_view file, uint32_t line, std::string_view cause, std::string remedy) {
  return fail(strf("{}:{}: {}", file, line, cause), std::move(remedy));
}

std::string suggest(std::string_view word, std::span<const std::string> candidates) {
  if (const auto near = closest(word, candidates)) return strf("did you mean `{}`?", *near);
  return candidates.empty() ? "there are none to choose from" : "choose from: " + join(candidates, ", ");
}

bool is_plain_name(std::string_view text) {
  constexpr std::string_view kReserved[] = {"true", "false", "if",   "then", "else",
                                            "in",   "is",    "like", "has",  "__cedar"};
  return !text.empty() && starts_word(text[0]) && run_length(text, continues_word) == text.size() &&
         std::ranges::find(kReserved, text) == std::end(kReserved);
}

Result<std::vector<Token>> tokenize(std::string_view file, std::string_view source) {
  if (source.size() > kMaxSourceBytes) {
    return fail_at(file, 1, strf("the rules are longer than {} bytes", kMaxSourceBytes), "use sets and macros");
  }
  uint32_t line = 1;
  for (std::string_view rest = source; !rest.empty();) {
    const size_t length = utf8_sequence_length(rest);
    if (length == 0) return fail_at(file, line, "this is not UTF-8", "save the file as UTF-8");
    if (rest[0] == '\n') ++line;
    rest.remove_prefix(length);
  }

  std::vector<Token> tokens;
  line = 1;
  for (std::string_view rest = source; !rest.empty();) {
    const char first = rest[0];
    size_t length = 1;
    const auto add = [&](Token::Type type, size_t size) {
      length = size;
      tokens.push_back({type, std::string(rest.substr(0, size)), line});
    };
    if (rest.starts_with("//")) {
      length = std::min(rest.find_first_of("\r\n"), rest.size());
    } else if (starts_word(first)) {
      add(Token::kWord, run_length(rest, continues_word));
    } else if (is_digit(first)) {
      add(Token::kInteger, run_length(rest, is_digit));
    } else if ((first == '?' || first == '$') && rest.size() > 1 && starts_word(rest[1])) {
      add(first == '?' ? Token::kParameter : Token::kBinder, 1 + run_length(rest.substr(1), continues_word));
    } else if (first == '"') {
      while (length < rest.size() && rest[length] != '"') length += rest[length] == '\\' ? 2U : 1U;
      if (length >= rest.size()) return fail_at(file, line, "this string never ends", "close it with `\"`");
      tokens.push_back({Token::kString, std::string(rest.substr(1, length - 1)), line});
      ++length;
    } else if (const size_t size = symbol_length(rest)) {
      add(Token::kSymbol, size);
    } else if (!std::string_view(" \t\r\n\v\f").contains(first)) {
      return fail_at(file, line, strf("unexpected character `{}`", rest.substr(0, utf8_sequence_length(rest))),
                     advice_on_character(first));
    }
    line += static_cast<uint32_t>(std::ranges::count(rest.substr(0, length), '\n'));
    rest.remove_prefix(length);
  }
  tokens.push_back({Token::kEnd, "", tokens.empty() ? 1 : tokens.back().line});
  return tokens;
}

const Token& Cursor::take() {
  const Token& token = peek();
  if (!at_end()) ++next_;
  return token;
}

bool Cursor::accept(std::string_view spelling) {
  if (!peek().is(spelling)) return false;
  ++next_;
  return true;
}

Result<> Cursor::expect(std::string_view spelling) {
  if (accept(spelling)) return {};
  return expected(strf("`{}`", spelling));
}

Result<std::string> Cursor::name() {
  if (peek().type != Token::kWord) return expected("a name");
  if (!is_plain_name(peek().text)) {
    return error(strf("`{}` is a reserved word", peek().text),
                 strf("for an attribute, quote it: `[\"{0}\"]`, `has \"{0}\"`", peek().text));
  }
  return take().text;
}

Result<std::vector<std::string>> Cursor::unescape(bool wildcards) {
  if (peek().type != Token::kString) return expected("a string in double quotes");
  std::vector<std::string> parts(1);
  for (std::string_view rest = peek().text; !rest.empty();) {
    uint32_t point = static_cast<uint8_t>(rest[0]);
    rest.remove_prefix(1);
    if (point == '\r') return error("a string holds a bare carriage return", "write it as \\r");
    if (point != '\\' && point != '*') {
      parts.back() += static_cast<char>(point);
      continue;
    }
    if (point == '\\' && wildcards && rest.starts_with('*')) {
      parts.back() += '*';
      rest.remove_prefix(1);
      continue;
    }
    if (point == '\\') {
      const auto escaped = take_escape(rest);
      if (!escaped) {
        return error("this string has an invalid escape",
                     R"(the escapes are \n \r \t \0 \\ \' \" \x7f \u{10ffff}, and \* after `like`)");
      }
      point = *escaped;
    }
    if (wildcards && point == '*') {
      parts.emplace_back();
    } else {
      append_utf8(parts.back(), point);
    }
  }
  take();
  return parts;
}

Result<std::string> Cursor::string() { return std::move(TRY(unescape(false))[0]); }

Result<std::vector<std::string>> Cursor::pattern() { return unescape(true); }

Result<int64_t> Cursor::integer(bool negative) {
  if (peek().type != Token::kInteger) return expected("a whole number");
  const auto number = parse_integer<int64_t>((negative ? "-" : "") + peek().text);
  if (!number) return error("this number does not fit in 64 bits", "the largest is 9223372036854775807");
  take();
  return *number;
}

Result<std::string> Cursor::type_name() {
  std::string type = TRY(name());
  while (peek().is("::") && peek(1).type == Token::kWord) {
    take();
    type += "::" + TRY(name());
  }
  return type;
}

Result<Value> Cursor::entity() {
  constexpr const char* kExample = "an entity is written as Type::\"id\"";
  if (peek().type != Token::kWord) return expected("an entity", kExample);
  std::string type = TRY(type_name());
  if (!accept("::")) return expected("`::` and an id", kExample);
  std::string id = TRY(string());
  return Value::entity(std::move(type), std::move(id));
}

Result<std::vector<Token>> Cursor::braced() {
  const uint32_t opened = peek().line;
  TRY(expect("{"));
  std::vector<Token> inside;
  for (size_t open = 1; !at_end();) {
    const Token& token = take();
    if (token.is("{")) ++open;
    if (token.is("}") && --open == 0) {
      inside.push_back({Token::kEnd, "}", token.line});
      return inside;
    }
    inside.push_back(token);
  }
  return fail_at(file_, opened, "this `{` is never closed", "add the `}`");
}

Failure Cursor::error(std::string_view cause, std::string remedy) const {
  return fail_at(file_, peek().line, cause, std::move(remedy));
}

Failure Cursor::expected(std::string_view what, std::string remedy) const {
  const Token& token = peek();
  constexpr size_t kShown = 40;
  const std::string found = token.type == Token::kString ? "a string"
                            : token.text.empty()         ? "the end"
                                                         : strf("`{}`", token.text.substr(0, kShown));
  return error(strf("expected {}, found {}", what, found), std::move(remedy));
}

}  // namespace sandboxctl::rules
