// The presets `python` and `node`.

#include "presets/registry.h"

#include <algorithm>

#include "base/escapes.h"
#include "base/text.h"
#include "credentials/lease.h"
#include "credentials/spellings.h"
#include "names/address_class.h"
#include "names/request_path.h"
#include "presets/parts.h"

namespace sandboxctl::presets {
namespace {

/// Some registries take the token as the user, with a short or well-known password. Then the user cannot be written
/// in the policy, nor the password scrubbed, so the whole header is the secret.
bool is_all_secret(const RegistryLogin& login) {
  return login.user && (login.secret.size() < credentials::kMinSecretBytes || login.secret == "x-oauth-basic");
}

void add_login(const Registry& registry, const std::string& name, std::string_view preset, const Request& request,
               Outline& outline) {
  const RegistryLogin& login = *registry.login;
  std::string inject = "bearer";
  if (login.user)
    inject = is_all_secret(login) ? "{header: Authorization}" : strf("{{basic: {}}}", in_quotes(*login.user));
  outline.add(Outline::Part::kCapabilities, name, "Read from your own configuration each time that it is needed.",
              strf("{}:\n  source: {{command: [{}, init, {}, --print-secret, {}]}}\n  audience: [{}]\n  inject: {}",
                   name, in_quotes(request.program), preset, in_quotes(registry.url()), registry.host.str(), inject));
  if (!login.file.empty()) outline.deny(login.file, "It holds a registry's secret.");
}

/// A company's mirror often has a private address, and a certificate from the company's own authority.
void add_way_to_mirror(const Registry& registry, const Request& request, Outline& outline) {
  const std::string& host = registry.host.str();
  // The gateway trusts the system's authorities unless it is told otherwise.
  const bool is_systems = registry.ca_file == "/etc/ssl/certs/ca-certificates.crt" ||
                          registry.ca_file == "/etc/pki/tls/certs/ca-bundle.crt";
  if (registry.tls && !registry.ca_file.empty() && !is_systems) {
    outline.add(Outline::Part::kUpstreamTls, host, "",
                strf("- {{host: {}, ca_file: {}}}", host, outline.host_path(registry.ca_file)));
  }
  if (host == "pypi.org" || host == "registry.npmjs.org") return;
  for (const names::IpAddress& address : request.resolve(registry.host)) {
    const names::AddressClass kind = names::classify(address, {});
    if (kind == names::AddressClass::kPublic) continue;
    if (kind != names::AddressClass::kPrivate && kind != names::AddressClass::kCarrierGradeNat) {
      outline.note(strf("{} is at {}, which stays closed unless you list it in network.internal", host, address.str()));
      continue;
    }
    outline.add(Outline::Part::kInternal, address.str(), strf("Where {} is now. Widen this if it moves.", host),
                "- " + in_quotes(address.str()));
  }
}

Result<> add_registry(const Registry& registry, std::string_view folder, std::string_view preset, size_t number,
                      const Request& request, Outline& outline) {
  std::string route = strf("- host: {}\n", registry.host.str());
  if (registry.authority() != registry.host.str()) route += strf("  port: {}\n", registry.port);
  route += strf("  paths: [{}]\n", in_quotes(strf("{}/**", folder)));
  if (registry.login) {
    if (!registry.tls) {
      return fail(strf("{} has a login, and a secret is sent only over TLS", registry.url()), "use its https URL");
    }
    const std::string name = strf("{}-registry{}", preset, number == 0 ? "" : strf("-{}", number + 1));
    route += strf("  capability: {}\n", name);
    add_login(registry, name, preset, request, outline);
  }
  outline.add(
      registry.tls ? Outline::Part::kHttps : Outline::Part::kHttp, route,
      strf("Downloads for {}. With GET and HEAD alone, nothing can be published.", preset == "node" ? "npm" : "pip"),
      route);
  add_way_to_mirror(registry, request, outline);
  return {};
}

/// Artifactory, Nexus, devpi and their like keep files beside the index, and not under it.
std::string_view folder_of_index(std::string_view path) {
  const bool is_index = path.ends_with("/simple") || path.ends_with("/+simple");
  return is_index ? path.substr(0, path.rfind('/')) : path;
}

}  // namespace

std::string Registry::authority() const {
  return port == (tls ? 443 : 80) ? host.str() : strf("{}:{}", host.str(), port);
}

std::string Registry::url() const { return strf("{}://{}{}/", tls ? "https" : "http", authority(), path); }

Failure fail_setting(const Setting& setting, std::string_view cause, std::string remedy) {
  return fail(strf("{} in {} {}", setting.name, setting.file.empty() ? "your environment" : setting.file, cause),
              std::move(remedy));
}

Result<Registry> parse_registry(const Setting& setting, std::string_view url) {
  const bool tls = to_lower(url).starts_with("https://");
  if (!tls && !to_lower(url).starts_with("http://")) {
    return fail_setting(setting, "is not an http or https URL", "correct it; a local folder needs a grant instead");
  }
  url.remove_prefix(url.find("//") + 2);
  std::string_view authority = url.substr(0, url.find('/'));
  std::string_view path = url.substr(authority.size());
  while (path.ends_with('/')) path.remove_suffix(1);

  std::optional<RegistryLogin> login;
  if (const size_t at = authority.rfind('@'); at != std::string_view::npos) {
    const size_t colon = std::min(authority.find(':'), at);
    const std::string_view password = colon == at ? "" : authority.substr(colon + 1, at - colon - 1);
    login = {percent_decoded(authority.substr(0, colon)), percent_decoded(password), setting.file};
    authority.remove_prefix(at + 1);
  }
  const size_t colon = authority.find(':');
  const auto host = names::HostName::parse(authority.substr(0, colon));
  const auto port = colon == std::string_view::npos ? std::optional<uint16_t>(tls ? 443 : 80)
                                                    : parse_integer<uint16_t>(authority.substr(colon + 1));
  if (!host || host->str() == "localhost" || names::is_metadata_name(*host) || port.value_or(0) == 0) {
    return fail_setting(setting, "does not name a host that a sandbox can reach",
                        "use a name, from /etc/hosts if need be, and neither an address nor localhost");
  }
  if (path.find_first_of("*?#$;") != std::string_view::npos || !names::RequestPath::parse(strf("{}/", path))) {
    return fail_setting(setting, "has a query, or a path that no route can match", "give the registry's plain URL");
  }
  return Registry{tls, *host, *port, std::string(path), std::move(login)};
}

Result<> add_python(const Request& request, Outline& outline) {
  const std::vector<Registry> registries = TRY(pip_registries(request));
  std::vector<std::string> extra;
  std::vector<std::string> plain;
  for (size_t i = 0; i < registries.size(); ++i) {
    const Registry& registry = registries[i];
    const bool is_pypi = registry.host.str() == "pypi.org";
    TRY(add_registry(registry, is_pypi ? registry.path : folder_of_index(registry.path), "python", i, request,
                     outline));
    if (is_pypi) {
      outline.add_route("", "- host: files.pythonhosted.org\n  paths: [\"/packages/**\"]");
    }
    if (i > 0) extra.push_back(registry.url());
    if (!registry.tls) plain.push_back(registry.authority());
  }
  outline.set_variable("PIP_INDEX_URL", registries.front().url(), "Where your own pip looks.");
  if (!extra.empty()) outline.set_variable("PIP_EXTRA_INDEX_URL", join(extra, " "));
  if (!plain.empty()) outline.set_variable("PIP_TRUSTED_HOST", join(plain, " "));
  outline.set_variable("PIP_DISABLE_PIP_VERSION_CHECK", "1");
  grant_program("python3", request, outline);
  return {};
}

Result<> add_node(const Request& request, Outline& outline) {
  const std::vector<Registry> registries = TRY(npm_registries(request));
  std::string npmrc;
  for (size_t i = 0; i < registries.size(); ++i) {
    const Registry& registry = registries[i];
    npmrc += strf("{}{}registry={}\n", registry.scope, registry.scope.empty() ? "" : ":", registry.url());
    const auto earlier = std::span(registries).first(i);
    if (std::ranges::count(earlier, registry.url(), &Registry::url) > 0) continue;
    TRY(add_registry(registry, registry.path, "node", i, request, outline));
  }
  outline.add_file("~/.npmrc", npmrc + "audit=false\nfund=false\nupdate-notifier=false",
                   "Where your own npm looks. An audit would need POST.");
  grant_program("npm", request, outline);
  return {};
}

Result<Secret> registry_secret(const Request& request, std::string_view url) {
  const bool is_node = request.presets == std::vector<std::string>{"node"};
  if (!is_node && request.presets != std::vector<std::string>{"python"}) {
    return fail("--print-secret goes with one preset", "name python or node");
  }
  for (const Registry& registry : TRY(is_node ? npm_registries(request) : pip_registries(request))) {
    if (registry.url() != url || !registry.login) continue;
    const RegistryLogin& login = *registry.login;
    if (!is_all_secret(login)) return Secret(login.secret);
    return Secret(strf("Basic {}", credentials::to_base64(strf("{}:{}", *login.user, login.secret)).reveal()));
  }
  return fail(strf("your configuration has no login for {}", url), "log in again, or write a new policy with `init`");
}

}  // namespace sandboxctl::presets
