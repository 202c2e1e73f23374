#include "policy/waivers.h"

#include <algorithm>

#include "base/text.h"
#include "policy/keys.h"
#include "policy/values.h"

namespace sandboxctl::policy {
namespace {

bool is_within(std::string_view key, std::string_view section) {
  return key.starts_with(section) && (key.size() == section.size() || key[section.size()] == '.');
}

/// The dotted keys for which `name` could stand.
std::vector<std::string> meanings_of(std::string_view name, const std::vector<DottedKey>& all) {
  std::vector<std::string> meanings;
  for (const DottedKey& key : all) {
    if (key.name == name) return {key.name};
    // No host lacks these, and they must not make `max_bytes` ambiguous.
    if (is_within(key.name, "audit.rotate") || is_within(key.name, "audit.retain")) continue;
    if (key.key->name == name) meanings.push_back(key.name);
  }
  return meanings;
}

Failure not_a_key(std::string_view name, const std::vector<DottedKey>& all) {
  std::vector<std::string> spellings;
  for (const DottedKey& key : all) {
    spellings.push_back(key.name);
    if (meanings_of(key.key->name, all).size() == 1) spellings.emplace_back(key.key->name);
  }
  auto meant = closest(name, spellings);
  for (const std::string& spelling : spellings) {
    if (!meant && name.size() > 3 && spelling.starts_with(name)) meant = spelling;
  }
  return fail(strf("--allow-unenforced: '{}' is not a key of a policy", excerpt(name)),
              meant ? strf("did you mean '{}'?", *meant)
                    : "name each key or section; a run without the flag prints the list that it needs");
}

}  // namespace

Result<Waivers> Waivers::parse(std::span<const std::string> lists) {
  Waivers waivers;
  if (lists.empty()) return waivers;
  const std::vector<DottedKey> all = dotted_keys();
  for (const std::string& list : lists) {
    for (const std::string_view item : split(list, ',')) {
      const std::string_view name = trim(item);
      if (name.empty()) continue;
      const std::vector<std::string> meanings = meanings_of(name, all);
      if (meanings.empty()) return not_a_key(name, all);
      if (meanings.size() > 1) {
        return fail(strf("--allow-unenforced: '{}' is the end of several keys", name),
                    "write one of: " + join(meanings, ", "));
      }
      waivers.keys_.push_back(meanings.front());
    }
  }
  return waivers;
}

bool Waivers::covers(std::string_view key) const {
  return std::ranges::any_of(keys_, [&](const std::string& waived) { return is_within(key, waived); });
}

std::string suggest_waivers(std::span<const std::string> keys) {
  const std::vector<DottedKey> all = dotted_keys();
  std::vector<std::string> suggested;
  for (const std::string& key : keys) {
    const std::string last = key.substr(key.rfind('.') + 1);
    std::string name = meanings_of(last, all) == std::vector{key} ? last : key;
    if (std::ranges::count(suggested, name) == 0) suggested.push_back(std::move(name));
  }
  return join(suggested, ",");
}

}  // namespace sandboxctl::policy
