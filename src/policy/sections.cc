#include "policy/sections.h"

#include <algorithm>

#include "base/path.h"
#include "base/text.h"
#include "policy/values.h"

namespace sandboxctl::policy {

Origin Draft::origin(int line) const { return strf("{}:{}", name, line); }

void Draft::warn(std::string code, int line, std::string message, std::string remedy) {
  policy.warnings.push_back({std::move(code), origin(line), std::move(message), std::move(remedy)});
}

Result<std::string> Draft::host_path(const Node& node) const {
  return join_path(folder, TRY(at_line(node.line, expand_home(node.text, caller))));
}

std::optional<uint64_t> number_in(const Node& node) {
  if (node.kind == Node::Kind::kNull) return std::nullopt;
  const auto number = parse_integer<uint64_t>(node.text);
  CHECK(number.has_value());
  return number;
}

names::HostPattern host_in(const Node& node) {
  auto host = names::HostPattern::parse(node.text);
  CHECK(host.has_value());
  return *std::move(host);
}

std::vector<std::string> texts_in(const Node& list) {
  std::vector<std::string> texts;
  texts.reserve(list.children.size());
  for (const Node& item : list.children) texts.push_back(item.text);
  return texts;
}

Conditions read_conditions(const Node& entry, const Draft& draft) {
  return {texts_in(entry["accepts"]), entry["label"].text, draft.origin(entry.line), entry.find("approval") != nullptr,
          entry["publish"].text == "true"};
}

bool can_post_to(const Network& network, const names::HostName& host, uint16_t port) {
  const auto reaches = [&](const auto& rule) { return rule.port == port && rule.host.matches(host); };
  const auto posts = [&](const Route& route) {
    return reaches(route) && std::ranges::count(route.methods, "POST") > 0;
  };
  return std::ranges::any_of(network.routes, posts) || std::ranges::any_of(network.tunnels, reaches);
}

}  // namespace sandboxctl::policy
