#include "presets/presets.h"

#include <netdb.h>

#include <algorithm>
#include <array>

#include "base/text.h"
#include "policy/load.h"
#include "presets/parts.h"

namespace sandboxctl::presets {
namespace {

struct Preset {
  std::string_view name;
  Result<> (*add)(const Request&, Outline&);
  std::string_view example;
  std::array<std::string_view, 2> hosts;  // Those for which it is the preset to suggest.
};

// Where two would add the same thing, the earlier one's is the fuller.
constexpr std::array<Preset, 7> kPresets = {{
    {"github", add_github, "git fetch", {"github.com", "api.github.com"}},
    {"claude-code", add_claude_code, "claude", {}},
    {"codex", add_codex, "codex", {"chatgpt.com"}},
    {"anthropic", add_anthropic, "COMMAND", {"api.anthropic.com"}},
    {"openai", add_openai, "COMMAND", {"api.openai.com"}},
    {"python",
     add_python,
     "sh -c 'python3 -m venv /tmp/venv && /tmp/venv/bin/pip install .'",
     {"pypi.org", "files.pythonhosted.org"}},
    {"node", add_node, "npm install", {"registry.npmjs.org"}},
}};

}  // namespace

std::vector<std::string> preset_names() {
  std::vector<std::string> all;
  all.reserve(kPresets.size());
  for (const Preset& preset : kPresets) all.emplace_back(preset.name);
  return all;
}

std::optional<std::string_view> preset_for(std::string_view host) {
  for (const Preset& preset : kPresets) {
    if (!host.empty() && std::ranges::count(preset.hosts, host) > 0) return preset.name;
  }
  return std::nullopt;
}

Result<Written> write_policy(const Request& request) {
  Outline outline(request.home);
  std::vector<std::string> used;
  std::vector<std::string> agents;
  std::string_view example;
  for (const Preset& preset : kPresets) {
    if (std::ranges::count(request.presets, preset.name) == 0) continue;
    if (const auto added = preset.add(request, outline); !added) return fail_within(preset.name, added.error());
    const bool is_agent = preset.add == add_claude_code || preset.add == add_codex;
    if (used.empty() || is_agent) example = preset.example;
    if (is_agent) agents.emplace_back(preset.name);
    used.emplace_back(preset.name);
  }
  CHECK(!used.empty());
  // A project's workspace is named after the sandbox, and must outlast the adding of a preset.
  Written written = outline.finish(used, join(agents.empty() ? used : agents, "-"), std::string(example));
  if (const auto loaded = policy::parse_policy(written.policy, "line", request.project, request.caller); !loaded) {
    return fail("your configuration gives a policy that would not load: " + loaded.error().message,
                "change that setting, or write this part of the policy by hand");
  }
  return written;
}

std::vector<names::IpAddress> resolve_on_host(const names::HostName& host) {
  const addrinfo hints{.ai_socktype = SOCK_STREAM};
  addrinfo* first = nullptr;
  std::vector<names::IpAddress> addresses;
  if (getaddrinfo(host.str().c_str(), nullptr, &hints, &first) != 0) return addresses;
  for (const addrinfo* entry = first; entry != nullptr; entry = entry->ai_next) {
    std::array<char, NI_MAXHOST> text{};
    if (getnameinfo(entry->ai_addr, entry->ai_addrlen, text.data(), text.size(), nullptr, 0, NI_NUMERICHOST) != 0) {
      continue;
    }
    if (const auto address = names::IpAddress::parse(text.data())) addresses.push_back(*address);
  }
  freeaddrinfo(first);
  return addresses;
}

}  // namespace sandboxctl::presets
