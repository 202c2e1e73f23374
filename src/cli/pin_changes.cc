#include "cli/pin_changes.h"

#include <map>

#include "jsonrpc/json.h"
#include "project/line_diff.h"

namespace sandboxctl::cli {
namespace {

/// By server and tool.
using PinTexts = std::map<std::pair<std::string, std::string>, std::string>;

std::string indented_lines(const jsonrpc::Value& value) {
  std::string text = jsonrpc::indented(value);
  return text.ends_with('\n') ? text : text + '\n';
}

PinTexts texts_of_pins(const std::vector<policy::LockedServer>& servers) {
  PinTexts texts;
  for (const auto& [pin, files] : servers) {
    std::string& build = texts[{pin.server, ""}];
    for (const auto& [key, text] :
         {std::pair{"name", &pin.name}, {"version", &pin.version}, {"instructions", &pin.instructions}}) {
      if (!text->empty()) build += strf("{}: {}", key, indented_lines(boost::json::string(*text)));
    }
    for (const auto& [path, sha256] : files)
      build += strf("sha256:{} {}", sha256, indented_lines(boost::json::string(path)));
    for (const policy::PinnedTool& tool : pin.tools) {
      const auto definition = jsonrpc::parse(tool.definition, jsonrpc::Reading::kRelayed);
      texts[{pin.server, tool.name}] += definition ? indented_lines(*definition) : tool.definition + '\n';
    }
  }
  return texts;
}

}  // namespace

std::vector<PinChange> changes_between(const std::vector<policy::LockedServer>& before,
                                       const std::vector<policy::LockedServer>& after) {
  const PinTexts old_texts = texts_of_pins(before);
  const PinTexts new_texts = texts_of_pins(after);
  PinTexts all = new_texts;
  all.insert(old_texts.begin(), old_texts.end());
  std::vector<PinChange> changes;
  for (const auto& [key, text] : all) {
    const auto old_text = old_texts.find(key);
    if (old_text == old_texts.end()) {
      changes.push_back({key.first, key.second, "added", project::diff_lines("", text).hunks});
    } else if (!new_texts.contains(key)) {
      changes.push_back({key.first, key.second, "removed", project::diff_lines(text, "").hunks});
    } else if (old_text->second != text) {
      changes.push_back({key.first, key.second, "changed", project::diff_lines(old_text->second, text).hunks});
    }
  }
  return changes;
}

}  // namespace sandboxctl::cli
