#include "credentials/spellings.h"

#include <algorithm>

#include "base/base64.h"
#include "base/format.h"
#include "base/text.h"

namespace sandboxctl::credentials {
namespace {

Unescaped utf8_of(uint32_t code_point, size_t width) {
  Unescaped result{.kind = Unescaped::Kind::kEscape, .width = width};
  result.size = code_point < 0x80 ? 1 : code_point < 0x800 ? 2 : code_point < 0x10000 ? 3 : 4;
  for (size_t i = result.size - 1; i > 0; --i, code_point >>= 6) {
    result.bytes[i] = static_cast<char>(0x80 | (code_point & 0x3f));
  }
  constexpr std::array<uint32_t, 4> kLead{0, 0xc0, 0xe0, 0xf0};
  result.bytes[0] = static_cast<char>(kLead[result.size - 1] | code_point);
  return result;
}

/// Matches the start of `text` against `shape`, in which # is a hex digit. The digits go into `number`.
Unescaped::Kind match_shape(std::string_view text, std::string_view shape, uint32_t& number) {
  number = 0;
  for (size_t i = 0; i < shape.size(); ++i) {
    if (i == text.size()) return Unescaped::Kind::kCutShort;
    if (shape[i] != '#') {
      if (text[i] != shape[i]) return Unescaped::Kind::kNoEscape;
      continue;
    }
    const char c = text[i];
    const bool decimal = c >= '0' && c <= '9';
    if (!decimal && ((c | 0x20) < 'a' || (c | 0x20) > 'f')) return Unescaped::Kind::kNoEscape;
    number = number << 4 | static_cast<uint32_t>(decimal ? c - '0' : (c | 0x20) - 'a' + 10);
  }
  return Unescaped::Kind::kEscape;
}

Secret replaced(std::string_view bytes, std::string_view from, std::string_view to) {
  std::string text(bytes);
  for (size_t i = 0; i < from.size(); ++i) std::ranges::replace(text, from[i], to[i]);
  return Secret::take(text);
}

/// The characters of base64 that depend on `bytes` alone, when `offset` other bytes come first.
Secret base64_core(std::string_view bytes, size_t offset) {
  std::string shifted(offset, '\0');
  shifted += bytes;
  const size_t first = (8 * offset + 5) / 6;
  const size_t end = 8 * shifted.size() / 6;
  return Secret(to_base64(Secret::take(shifted).reveal()).reveal().substr(first, end - first));
}

/// With `prefix` before each byte that `needs_escape`. After `%` the byte is in hex.
template <typename Predicate>
Secret with_escapes(std::string_view bytes, char prefix, Predicate needs_escape) {
  std::string text;
  text.reserve(3 * bytes.size());
  for (const char c : bytes) {
    if (!needs_escape(c)) {
      text += c;
    } else if (prefix == '%') {
      text += strf("%{:02X}", static_cast<unsigned char>(c));
    } else {
      text += {prefix, c};
    }
  }
  return Secret::take(text);
}

/// RFC 3986, section 2.3.
bool needs_percent(char c) {
  const bool is_letter = (c | 0x20) >= 'a' && (c | 0x20) <= 'z';
  return !is_letter && !std::string_view("0123456789-._~").contains(c);
}

}  // namespace

Secret to_base64(std::string_view bytes) {
  std::string text = encode_base64(bytes);
  return Secret::take(text);
}

std::vector<Spelling> spellings_of(const Secret& secret) {
  const std::string_view bytes = secret.reveal();
  std::vector<Spelling> spellings;
  spellings.push_back({secret.clone()});
  spellings.push_back({replaced(bytes, " ", "+")});

  std::string from_latin1;
  from_latin1.reserve(2 * bytes.size());
  for (const char c : bytes) from_latin1 += utf8_of(static_cast<unsigned char>(c), 0).value();
  spellings.push_back({Secret::take(from_latin1)});

  for (size_t offset = 0; offset < 3; ++offset) {
    Secret core = base64_core(bytes, offset);
    spellings.push_back({replaced(core.reveal(), "+/", "-_"), true});
    spellings.push_back({std::move(core), true});
  }

  std::string hex = to_hex(bytes);
  spellings.push_back({replaced(hex, "abcdef", "ABCDEF")});
  spellings.push_back({Secret::take(hex)});

  spellings.push_back({with_escapes(bytes, '%', needs_percent)});
  for (const std::string_view special : {R"("\)", R"("\/)"}) {
    spellings.push_back({with_escapes(bytes, '\\', [&](char c) { return special.contains(c); })});
  }
  return spellings;
}

Unescaped unescape(std::string_view text) {
  using enum Unescaped::Kind;
  uint32_t number = 0;
  if (text[0] == '%') {
    if (const auto kind = match_shape(text, "%##", number); kind != kEscape) return {kind};
    return {kEscape, 3, {static_cast<char>(number)}, 1};
  }
  if (text[0] == '\\' && text.size() > 1 && (text[1] == '"' || text[1] == '\\' || text[1] == '/')) {
    return {kEscape, 2, {text[1]}, 1};
  }
  if (const auto kind = match_shape(text, "\\u####", number); kind != kEscape) return {kind};
  if ((number & 0xfc00) != 0xd800) return utf8_of(number, 6);
  uint32_t low = 0;
  if (const auto kind = match_shape(text.substr(6), "\\u####", low); kind != kEscape) return {kind};
  if ((low & 0xfc00) != 0xdc00) return {kNoEscape};
  return utf8_of(0x10000 + ((number & 0x3ff) << 10 | (low & 0x3ff)), kMaxEscapeWidth);
}

Unescaped line_break(std::string_view text, bool in_json) {
  for (const std::string_view form : {"\n", "\r\n", R"(\n)", R"(\r\n)"}) {
    if (form.starts_with('\\') && !in_json) break;
    if (text.starts_with(form)) return {Unescaped::Kind::kEscape, form.size()};
    if (form.starts_with(text)) return {Unescaped::Kind::kCutShort};
  }
  return {};
}

}  // namespace sandboxctl::credentials
