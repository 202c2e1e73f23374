#include "authoring/suggestion.h"

#include <algorithm>

#include "base/text.h"
#include "policy/json_values.h"

namespace sandboxctl::authoring {
namespace {

/// With the escapes of YAML 1.2, section 5.7, for all but printable ASCII. Some parsers end a line at U+2028.
std::string ascii_only(std::string_view text, std::string_view also_escaped = {}) {
  std::string out;
  while (!text.empty()) {
    const size_t length = std::max<size_t>(utf8_sequence_length(text), 1);
    uint32_t code = static_cast<unsigned char>(text[0]) & (length == 1 ? 0xffU : 0x7fU >> length);
    for (const char byte : text.substr(1, length - 1)) code = code << 6 | (static_cast<unsigned char>(byte) & 0x3fU);
    if (code < ' ' || code > '~') {
      out += code > 0xffff ? strf("\\U{:08x}", code) : strf("\\u{:04x}", code);
    } else {
      if (also_escaped.contains(text[0])) out += '\\';
      out += text[0];
    }
    text.remove_prefix(length);
  }
  return out;
}

std::string flow_style(const boost::json::value& value) {
  if (value.is_string()) return strf("\"{}\"", ascii_only(value.get_string(), "\"\\"));
  if (value.is_bool()) return value.get_bool() ? "true" : "false";
  if (value.is_number()) return std::to_string(value.to_number<int64_t>());
  std::vector<std::string> parts;
  if (value.is_array()) {
    for (const auto& item : value.get_array()) parts.push_back(flow_style(item));
    return strf("[{}]", join(parts, ", "));
  }
  for (const auto& member : value.as_object()) {
    parts.push_back(strf("{}: {}", std::string_view(member.key()), flow_style(member.value())));
  }
  return strf("{{{}}}", join(parts, ", "));
}

}  // namespace

std::string to_yaml(const Suggestion& suggestion) {
  std::string yaml;
  std::vector<std::string_view> open;
  for (const auto& [list, additions] : suggestion.additions) {
    const std::vector<std::string_view> keys = split(list, '.');
    const auto shared = static_cast<size_t>(std::ranges::mismatch(keys, open).in1 - keys.begin());
    for (size_t depth = shared; depth < keys.size(); ++depth) {
      yaml += strf("{}{}:\n", std::string(2 * depth, ' '), keys[depth]);
    }
    open = keys;
    const std::string indent(2 * keys.size(), ' ');
    for (const auto& [entry, comment] : additions) {
      if (!comment.empty()) yaml += strf("{}# {}\n", indent, ascii_only(comment));
      yaml += strf("{}- {}\n", indent, flow_style(entry));
    }
  }
  if (!suggestion.tools.empty()) yaml += "mcp:\n  servers:\n";
  for (const auto& [server, tools] : suggestion.tools) {
    yaml += strf("    {}:\n      tools:\n", flow_style(policy::json_text(server)));
    yaml += "        # With any arguments that its schema takes: the log does not hold them.\n";
    for (const std::string& tool : tools) yaml += strf("        {}: {{}}\n", flow_style(policy::json_text(tool)));
  }
  if (!suggestion.left_out.empty()) yaml += "\n# Not suggested:\n";
  for (const auto& [what, reason, why] : suggestion.left_out) {
    yaml += strf("#   {}\n", ascii_only(strf("{} ({}): {}", what, reason, why)));
  }
  return yaml;
}

boost::json::object to_json(const Suggestion& suggestion) {
  boost::json::value document = boost::json::object();
  for (const auto& [list, additions] : suggestion.additions) {
    boost::json::value* place = &document;
    for (const std::string_view key : split(list, '.')) {
      place = &(place->is_object() ? place->get_object() : place->emplace_object())[key];
    }
    *place = policy::array_of(additions, [](const Addition& addition) { return addition.entry; });
  }
  for (const auto& [server, tools] : suggestion.tools) {
    boost::json::value* place = &document;
    for (const std::string& key : std::array<std::string, 4>{"mcp", "servers", server, "tools"}) {
      place = &(place->is_object() ? place->get_object() : place->emplace_object())[key];
    }
    boost::json::object& listed = place->emplace_object();
    for (const std::string& tool : tools) listed[tool].emplace_object();
  }
  const auto left_out = [](const LeftOut& left) {
    return boost::json::object{{"what", policy::json_text(left.what)},
                               {"reason", policy::json_text(left.reason)},
                               {"why", policy::json_text(left.why)}};
  };
  return {{"additions", std::move(document)},
          {"yaml", to_yaml(suggestion)},
          {"left_out", policy::array_of(suggestion.left_out, left_out)}};
}

}  // namespace sandboxctl::authoring
