// What editors and pastes do to a text file.

#include <algorithm>

#include "base/escapes.h"
#include "base/text.h"
#include "policy/document.h"
#include "policy/values.h"

namespace sandboxctl::policy {
namespace {

using namespace std::string_view_literals;

constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";

struct Encoding {
  size_t unit_size;
  bool big_endian;
};

/// By the byte order mark, or else by the zero bytes of an ASCII first character: YAML 1.2, section 5.2.
Encoding detect_encoding(std::string_view bytes) {
  if (bytes.size() < 2) return {1, false};
  if (bytes.starts_with("\0\0"sv)) return {4, true};
  if (bytes.starts_with("\xff\xfe\0\0"sv) || bytes.substr(1).starts_with("\0\0\0"sv)) return {4, false};
  if (bytes.starts_with("\xfe\xff") || bytes[0] == '\0') return {2, true};
  if (bytes.starts_with("\xff\xfe") || bytes[1] == '\0') return {2, false};
  return {1, false};
}

int line_at_end(std::string_view text) { return static_cast<int>(std::ranges::count(text, '\n')) + 1; }

// yaml-cpp could do this itself, but it replaces what is malformed in silence, and the checks below need the text.
Result<std::string> to_utf8(std::string_view bytes, Encoding encoding) {
  std::string text;
  const auto take_unit = [&]() -> std::optional<uint32_t> {
    if (bytes.size() < encoding.unit_size) return std::nullopt;
    uint32_t unit = 0;
    for (size_t i = 0; i < encoding.unit_size; ++i) {
      unit = unit << 8 | static_cast<unsigned char>(bytes[encoding.big_endian ? i : encoding.unit_size - 1 - i]);
    }
    bytes.remove_prefix(encoding.unit_size);
    return unit;
  };
  while (!bytes.empty()) {
    auto code = take_unit();
    if (code && encoding.unit_size == 2 && *code >> 10 == 0xd800 >> 10) {
      const auto low = take_unit();
      if (low && *low >> 10 == 0xdc00 >> 10) code = 0x10000 + ((*code & 0x3ff) << 10 | (*low & 0x3ff));
    }
    if (!code || *code > 0x10ffff || (*code >= 0xd800 && *code <= 0xdfff)) {
      return fail_at(line_at_end(text), strf("the file starts as UTF-{} and breaks off here", encoding.unit_size * 8),
                     "save it again as UTF-8");
    }
    append_utf8(text, *code);
  }
  return text;
}

/// YAML allows a tab on a blank line, but yaml-cpp takes it for indentation.
void end_line(std::string& text) {
  const size_t blanks = text.find_last_not_of(" \t") + 1;  // 0 if there is nothing else.
  if ((blanks == 0 || text[blanks - 1] == '\n') && text.find('\t', blanks) != std::string::npos) text.resize(blanks);
  text += '\n';
}

}  // namespace

Result<std::string> decode_text(std::string_view bytes) {
  std::string converted;
  if (const Encoding encoding = detect_encoding(bytes); encoding.unit_size > 1) {
    converted = TRY(to_utf8(bytes, encoding));
    bytes = converted;
  }
  while (bytes.starts_with(kByteOrderMark)) bytes.remove_prefix(kByteOrderMark.size());
  if (bytes.ends_with('\x1a')) bytes.remove_suffix(1);  // The end-of-file mark that Windows' `copy` appends.

  std::string text;
  text.reserve(bytes.size() + 1);
  for (size_t i = 0; i < bytes.size(); ++i) {
    const char c = bytes[i];
    if (c == '\r') {
      // CR LF, a lone CR, and the CR CR LF of a file that was converted twice are each one line end.
      const std::string_view next = bytes.substr(i + 1);
      if (!next.starts_with('\n') && !next.starts_with("\r\n")) end_line(text);
    } else if (c == '\n') {
      end_line(text);
    } else if (static_cast<unsigned char>(c) < 0x20 && c != '\t') {
      return fail_at(line_at_end(text), strf("the file holds the control character {}", printable({&c, 1})),
                     "a policy is plain text: save it as UTF-8, in one encoding throughout");
    } else {
      text += c;
    }
  }
  if (!text.ends_with('\n')) end_line(text);
  return text;
}

Result<> find_paste_damage(std::string_view text) {
  const bool is_json = trim(text).starts_with('{');  // Where indentation means nothing.
  int number = 0;
  int orphan = 0;  // The first key that follows a bare "section:".
  bool after_heading = false;
  bool any_indented = false;
  for (const std::string_view whole_line : split(text, '\n')) {
    ++number;
    const std::string_view line = whole_line.substr(0, whole_line.find('#'));
    const std::string_view content = trim(line);
    if (content.empty()) continue;
    const std::string_view indentation = line.substr(0, line.find_first_not_of(" \t"));
    if (indentation.contains('\t') && !is_json) {
      return fail_at(number, "this line is indented with a tab, which YAML does not allow",
                     "indent with spaces, two for each level");
    }
    if (holds_unusual_space(content.substr(0, content.find_first_of("\"'")))) {
      return fail_at(number, "this line holds a no-break or invisible space, as text from a web page does",
                     "type its spaces again");
    }
    if (line.starts_with("```")) {
      return fail_at(number, "this line is a Markdown code fence", "remove it, and the one that closes it");
    }
    if (line.starts_with("<<<<<<<")) return fail_at(number, "this line starts a merge conflict", "resolve it");
    any_indented = any_indented || !indentation.empty();
    if (after_heading && orphan == 0) orphan = number;
    after_heading = content.ends_with(':');
  }
  if (orphan != 0 && !any_indented && !is_json) {
    return fail_at(orphan, "no line is indented: the indentation was probably lost in a paste",
                   "indent each key two spaces more than the section that it belongs to");
  }
  return {};
}

}  // namespace sandboxctl::policy
