#include "kube/access.h"

#include <unistd.h>
#include <yaml-cpp/yaml.h>

#include "base/base64.h"
#include "base/file.h"
#include "base/path.h"
#include "base/text.h"
#include "credentials/spellings.h"
#include "kube/protocol.h"

namespace sandboxctl::kube {
namespace {

constexpr size_t kMaxConfigBytes = size_t{4} << 20;
constexpr size_t kMaxConfigValues = 100'000;
constexpr int kMaxConfigDepth = 32;

struct ConfigFile {
  Json content;
  std::string folder;
};

/// Every scalar becomes a string. `budget` bounds what aliases can multiply.
Result<Json> json_of(const YAML::Node& node, size_t& budget, int depth = 0) {
  if (budget-- == 0 || depth > kMaxConfigDepth) return fail("it is too large, or nested too deeply");
  Json value;
  if (node.IsScalar()) value = node.Scalar();
  if (node.IsSequence()) {
    value.emplace_array();
    for (const YAML::Node& element : node) value.get_array().push_back(TRY(json_of(element, budget, depth + 1)));
  } else if (node.IsMap()) {
    value.emplace_object();
    for (const auto& entry : node) {
      Json inner = TRY(json_of(entry.second, budget, depth + 1));
      value.get_object()[entry.first.Scalar()] = std::move(inner);
    }
  }
  return value;
}

Result<Json> parse_config(const std::string& text) {
  try {
    size_t budget = kMaxConfigValues;
    return json_of(YAML::Load(text), budget);
  } catch (const YAML::Exception& error) {
    return fail(strf("line {} is not valid YAML", error.mark.line + 1));  // Its own words may quote a secret.
  }
}

Result<std::vector<ConfigFile>> read_configs(const Environment& caller) {
  const std::string list = caller.get("KUBECONFIG").value_or(caller.get("HOME").value_or("") + "/.kube/config");
  std::vector<ConfigFile> files;
  for (const std::string_view name : split(list, ':')) {
    if (name.empty()) continue;
    const std::string path = TRY(absolute_path(name));
    const auto text = read_file(AT_FDCWD, path, kMaxConfigBytes);
    if (!text && text.error().errnum == ENOENT) continue;
    auto content = text ? parse_config(*text) : Failure(text.error());
    if (!content) return fail_within(path, content.error());
    files.push_back({std::move(*content), parent_path(path)});
  }
  return files;
}

/// The first file that has the name wins.
Result<ConfigFile> find_entry(const std::vector<ConfigFile>& files, const std::string& kind, std::string_view name) {
  for (const auto& [content, folder] : files) {
    for (const Json& entry : elements(member(content, kind + "s"))) {
      if (text_of(member(entry, "name")) == name) return ConfigFile{member(entry, kind), folder};
    }
  }
  return fail(strf("the kubeconfig has no {} called '{}'", kind, name), "see `kubectl config view`");
}

Result<http::Place> place_of(std::string_view host) {
  if (host.starts_with('[') && host.ends_with(']')) host = host.substr(1, host.size() - 2);
  if (const auto address = names::IpAddress::parse(host)) return http::Place(*address);
  return http::Place(TRY(names::HostName::parse(host)));
}

Result<Server> server_of(const ConfigFile& cluster, Environment caller) {
  std::string_view url = text_of(member(cluster.content, "server"));
  if (!url.starts_with("https://") || url != printable(url)) return fail("it is not an https:// URL");
  url.remove_prefix(std::string_view("https://").size());
  std::string_view host = url.substr(0, url.find('/'));
  std::string path(url.substr(host.size()));
  if (path.ends_with('/')) path.pop_back();
  std::optional<uint16_t> port = 443;
  if (const size_t colon = host.rfind(':'); colon != std::string_view::npos && !host.ends_with(']')) {
    port = parse_integer<uint16_t>(host.substr(colon + 1));
    host = host.substr(0, colon);
  }
  if (!port) return fail("its port is not a number");
  if (text_of(member(cluster.content, "insecure-skip-tls-verify")) == "true") {
    return fail("insecure-skip-tls-verify is not supported", "give the cluster its certificate-authority");
  }
  if (const auto proxy = text_of(member(cluster.content, "proxy-url")); !proxy.empty()) {
    caller.set("https_proxy", proxy);
  }
  const std::string_view own_name = text_of(member(cluster.content, "tls-server-name"));
  http::Place place = TRY(place_of(host));
  http::Place known_as = TRY(place_of(own_name.empty() ? host : own_name));
  std::string authorities = TRY(data_or_file(cluster.content, "certificate-authority", cluster.folder));
  http::Proxies proxies = TRY(http::proxies_from(caller));
  return Server{std::move(place),  *port, std::move(path), std::move(known_as), std::move(authorities),
                std::move(proxies)};
}

Result<Access> access_by(const ConfigFile& cluster, ConfigFile user, std::string_view usual_namespace,
                         const Environment& caller) {
  auto server = server_of(cluster, caller);
  if (!server) return fail_within("the cluster's server", server.error());
  // To go on without one of these would be to act as someone else.
  for (const char* key : {"auth-provider", "username", "as", "as-groups"}) {
    if (member(user.content, key).is_null()) continue;
    return fail(strf("the kubeconfig's user has `{}`, which is not supported", key),
                "use a token, a client certificate or an exec plugin");
  }
  boost::json::object told{{"server", member(cluster.content, "server")}};
  if (!server->authorities.empty()) {
    told["certificate-authority-data"] = credentials::to_base64(server->authorities).reveal();
  }
  for (const char* key : {"tls-server-name", "proxy-url"}) {
    if (const Json& value = member(cluster.content, key); value.is_string()) told[key] = value;
  }
  for (const Json& extension : elements(member(cluster.content, "extensions"))) {
    if (text_of(member(extension, "name")) == "client.authentication.k8s.io/exec") {
      told["config"] = member(extension, "extension");
    }
  }
  return Access{std::move(*server), Login(std::move(user.content), std::move(user.folder), std::move(told), caller),
                std::string(usual_namespace.empty() ? "default" : usual_namespace)};
}

Result<Access> access_in_cluster(const Environment& caller) {
  const auto host = caller.get("KUBERNETES_SERVICE_HOST");
  const auto port = caller.get("KUBERNETES_SERVICE_PORT");
  if (!host || !port) {
    return fail("there is no kubeconfig, and this is not a pod", "set KUBECONFIG, or write ~/.kube/config");
  }
  const std::string url =
      host->contains(':') ? strf("https://[{}]:{}", *host, *port) : strf("https://{}:{}", *host, *port);
  const std::string own = read_file(AT_FDCWD, join_path(kServiceAccountFolder, "namespace"), 256).value_or("");
  return access_by({boost::json::object{{"server", url}, {"certificate-authority", "ca.crt"}}, kServiceAccountFolder},
                   {boost::json::object{{"tokenFile", "token"}}, kServiceAccountFolder}, trim(own), caller);
}

}  // namespace

Result<std::string> data_or_file(const Json& entry, const std::string& key, const std::string& folder) {
  const std::string_view data = trim(text_of(member(entry, key + "-data")));
  if (data.empty()) {
    const std::string_view path = text_of(member(entry, key));
    return path.empty() ? std::string() : read_file(AT_FDCWD, join_path(folder, path), kMaxConfigBytes);
  }
  auto bytes = decode_base64(data);
  if (!bytes) return fail(strf("the kubeconfig's {}-data is not base64", key));
  return *std::move(bytes);
}

Result<Access> find_access(const Environment& caller) {
  const std::vector<ConfigFile> files = TRY(read_configs(caller));
  if (files.empty()) return access_in_cluster(caller);
  std::string name = caller.get("SANDBOXCTL_KUBE_CONTEXT").value_or("");
  for (const ConfigFile& file : files) {
    if (name.empty()) name = text_of(member(file.content, "current-context"));
  }
  if (name.empty()) return fail("the kubeconfig has no current context", "set SANDBOXCTL_KUBE_CONTEXT");
  const Json context = TRY(find_entry(files, "context", name)).content;
  const ConfigFile cluster = TRY(find_entry(files, "cluster", text_of(member(context, "cluster"))));
  ConfigFile user = TRY(find_entry(files, "user", text_of(member(context, "user"))));
  return access_by(cluster, std::move(user), text_of(member(context, "namespace")), caller);
}

}  // namespace sandboxctl::kube
