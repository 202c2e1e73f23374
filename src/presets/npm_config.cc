// npm's configuration, in the order that npm reads it.

#include <algorithm>
#include <set>

#include "base/base64.h"
#include "base/file.h"
#include "base/path.h"
#include "base/text.h"
#include "presets/programs.h"
#include "presets/registry.h"

namespace sandboxctl::presets {
namespace {

Settings npm_variables(const Environment& caller) {
  constexpr std::string_view kStart = "npm_config_";
  Settings settings;
  for (const std::string& entry : caller.entries()) {
    const size_t equals = entry.find('=');
    if (equals == std::string::npos || !to_lower(entry).starts_with(kStart)) continue;
    const std::string name = entry.substr(kStart.size(), equals - kStart.size());
    settings.push_back({name.starts_with("//") ? name : to_lower(name), entry.substr(equals + 1)});
  }
  return settings;
}

/// Replaces each ${NAME} and ${NAME?}.
Result<std::string> expanded(const Setting& setting, const Environment& caller) {
  std::string value;
  std::string_view rest = setting.value;
  for (size_t start = rest.find("${"); start != std::string_view::npos; start = rest.find("${")) {
    const size_t end = rest.find('}', start);
    if (end == std::string_view::npos) break;
    std::string_view name = rest.substr(start + 2, end - start - 2);
    const bool may_be_unset = name.ends_with('?');
    if (may_be_unset) name.remove_suffix(1);
    const auto found = caller.get(name);
    if (!found && !may_be_unset) {
      return fail_setting(setting, "uses a variable that is not set",
                          is_variable_name(name) ? strf("export {}", name) : "correct it");
    }
    value += strf("{}{}", rest.substr(0, start), found.value_or(""));
    rest.remove_prefix(end + 1);
  }
  return value.append(rest);
}

Result<std::string> npm_path(const Settings& settings, std::string_view name, std::string_view otherwise,
                             const Request& request) {
  const Setting* setting = find_setting(settings, name);
  const std::string path = setting != nullptr ? TRY(expanded(*setting, request.caller)) : std::string(otherwise);
  return path.empty() ? path : config_path(path, request.project, request.home);
}

Result<Settings> npm_settings(const Request& request) {
  const Settings variables = npm_variables(request.caller);
  Settings own;
  TRY(read_settings(TRY(npm_path(variables, "userconfig", "~/.npmrc", request)), Dialect::kNpm, own));
  own.insert(own.end(), variables.begin(), variables.end());

  const auto node = real_path(find_on_path("node", request).value_or(""));
  const std::string prefix = TRY(npm_path(own, "prefix", node ? parent_path(parent_path(*node)) : "/usr", request));
  Settings settings;
  if (prefix == "/usr" && find_setting(own, "globalconfig") == nullptr) {
    TRY(read_settings("/etc/npmrc", Dialect::kNpm, settings));  // As distributions have it.
  }
  TRY(read_settings(TRY(npm_path(own, "globalconfig", prefix + "/etc/npmrc", request)), Dialect::kNpm, settings));
  settings.insert(settings.end(), own.begin(), own.end());
  return settings;
}

Result<std::string> decoded(const Setting& setting, const Environment& caller) {
  auto bytes = decode_base64(TRY(expanded(setting, caller)));
  if (!bytes) return fail_setting(setting, "is not base64", "log in again with `npm login`");
  return *std::move(bytes);
}

/// The login under exactly this key, such as "//npm.example.com/path/".
Result<std::optional<RegistryLogin>> npm_login_at(const Settings& settings, const std::string& key,
                                                  const Environment& caller) {
  if (const Setting* token = find_setting(settings, key + ":_authToken")) {
    std::string value = TRY(expanded(*token, caller));
    if (!value.empty()) return RegistryLogin{std::nullopt, std::move(value), token->file};
  }
  if (const Setting* both = find_setting(settings, key + ":_auth")) {
    const std::string pair = TRY(decoded(*both, caller));
    const size_t colon = pair.find(':');
    return RegistryLogin{pair.substr(0, colon), colon == std::string::npos ? "" : pair.substr(colon + 1), both->file};
  }
  const Setting* user = find_setting(settings, key + ":username");
  const Setting* password = find_setting(settings, key + ":_password");
  if (user == nullptr || password == nullptr) return std::nullopt;
  std::string name = TRY(expanded(*user, caller));
  std::string secret = TRY(decoded(*password, caller));
  return RegistryLogin{std::move(name), std::move(secret), password->file};
}

Result<Registry> npm_registry(const Setting& setting, const Settings& settings, const Request& request) {
  const size_t scheme_end = setting.value.find("://");
  const size_t path = scheme_end == std::string::npos ? scheme_end : setting.value.find('/', scheme_end + 3);
  if (setting.value.find("${", path) != std::string::npos) {
    return fail_setting(setting, "has a variable in its path, which may be a token, and would be in the policy",
                        "write the path out, and give the token as _authToken");
  }
  Registry registry = TRY(parse_registry(setting, TRY(expanded(setting, request.caller))));
  registry.ca_file = TRY(npm_path(settings, "cafile", "", request));
  // npm takes the login of the longest start of the URL that has one.
  for (std::string key = strf("//{}{}", registry.authority(), registry.path); !registry.login && key != "/";
       key.resize(key.rfind('/'))) {
    registry.login = TRY(npm_login_at(settings, key + "/", request.caller));
    if (!registry.login) registry.login = TRY(npm_login_at(settings, key, request.caller));
  }
  return registry;
}

}  // namespace

Result<std::vector<Registry>> npm_registries(const Request& request) {
  constexpr std::string_view kScoped = ":registry";
  Settings settings = TRY(npm_settings(request));
  settings.insert(settings.begin(), {"registry", "https://registry.npmjs.org/"});
  std::vector<Registry> registries;
  registries.push_back(TRY(npm_registry(*find_setting(settings, "registry"), settings, request)));
  std::set<std::string> scoped;
  for (const Setting& setting : settings) {
    if (setting.name.starts_with('@') && setting.name.ends_with(kScoped) && !setting.value.empty()) {
      scoped.insert(setting.name);
    }
  }
  for (const std::string& name : scoped) {
    registries.push_back(TRY(npm_registry(*find_setting(settings, name), settings, request)));
    registries.back().scope = name.substr(0, name.size() - kScoped.size());
  }
  return registries;
}

}  // namespace sandboxctl::presets
