#include "supervisor/furnishing.h"

#include "base/path.h"
#include "credentials/placeholders.h"
#include "supervisor/search_path.h"

namespace sandboxctl::supervisor {

Furnishing furnish(const policy::Policy& policy, const tiers::Files& files, const certificates::Trust& trust,
                   const Environment& caller, bool terminal, const std::optional<images::Image>& image) {
  Furnishing made;
  Environment& environment = made.environment;
  environment.set("LANG", "C.UTF-8");
  if (image) {
    for (const std::string_view variable : image->description.environment) {
      const size_t equals = variable.find('=');
      environment.set(variable.substr(0, equals), variable.substr(equals + 1));
    }
  }
  const SearchPath path = image ? search_path_in(*image, environment.get("PATH")) : search_path_for(caller, files);
  if (path.python) made.links.push_back(*path.python);

  environment.set("PATH", path.value);
  environment.set("HOME", tiers::kHome);
  environment.set("USER", tiers::kUserName);
  environment.set("LOGNAME", tiers::kUserName);
  for (const char* name : {"TERM", "COLORTERM"}) {
    if (const auto value = caller.get(name); value && terminal) environment.set(name, *value);
  }

  for (const auto& [name, value] : trust.variables) environment.set(name, value);
  for (const auto& [inside, content] : trust.files) made.files.push_back({inside, content});

  const credentials::Placeholders placeholders = credentials::make_placeholders(policy.credentials);
  const auto add_file = [&](const std::string& inside, const std::string& content) {
    made.files.push_back({inside.starts_with("~/") ? join_path(tiers::kHome, inside.substr(2)) : inside, content});
  };
  for (const auto& [inside, content] : policy.sandbox.files) add_file(inside, content);
  for (const auto& [inside, content] : placeholders.files) add_file(inside, content);
  for (const auto& [name, value] : policy.sandbox.env) environment.set(name, value);
  // Last, so that a real key under the same name in sandbox.env or --env does not get in.
  for (const auto& [name, value] : placeholders.variables) environment.set(name, value);
  return made;
}

std::string starting_folder(const policy::Policy& policy, const std::optional<images::Image>& image) {
  return image && !image->description.directory.empty() ? image->description.directory : policy.sandbox.workspace.path;
}

}  // namespace sandboxctl::supervisor
