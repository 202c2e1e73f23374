#include "policy/json.h"

#include <algorithm>
#include <boost/json/serialize.hpp>
#include <boost/json/value.hpp>

#include "base/text.h"
#include "policy/audit_section.h"
#include "policy/json_values.h"
#include "policy/values.h"

namespace sandboxctl::policy {
namespace {

json::object sandbox_json(const Sandbox& sandbox) {
  json::object env;
  for (const Variable& variable : sandbox.env) env[variable.name] = json_text(variable.value);
  json::object files;
  for (const InsideFile& file : sandbox.files) files[file.path] = json_text(file.content);
  const Resources& limits = sandbox.resources;
  return {
      {"name", json_text(sandbox.name)},
      {"tier", json_text(to_string(sandbox.tier))},
      {"min_tier", json_text(to_string(sandbox.min_tier))},
      {"image", text_or_null(sandbox.image.value_or(""))},
      {"identity", json::object{{"tenant", json_text(sandbox.identity.tenant)},
                                {"agent", text_or_null(sandbox.identity.agent)},
                                {"workflow", text_or_null(sandbox.identity.workflow)}}},
      {"env", std::move(env)},
      {"files", std::move(files)},
      {"workspace", json::object{{"path", json_text(sandbox.workspace.path)},
                                 {"max_bytes", number_or_null(sandbox.workspace.max_bytes)}}},
      {"resources", json::object{{"cpu_millis", number_or_null(limits.cpu_millis)},
                                 {"memory_mb", number_or_null(limits.memory_mb)},
                                 {"pids_max", number_or_null(limits.pids_max)},
                                 {"open_files_max", number_or_null(limits.open_files_max)},
                                 {"wall_time_seconds", number_or_null(limits.wall_time_seconds)},
                                 {"outbound_bytes_max", number_or_null(limits.outbound_bytes_max)},
                                 {"bandwidth_bytes_per_second", number_or_null(limits.bandwidth_bytes_per_second)}}}};
}

json::object grant_json(const Grant& grant) {
  return {{"path", json_text(grant.path)}, {"source", text_or_null(grant.source)}, {"write", grant.writable}};
}

json::value git_json(const std::optional<GitRules>& git) {
  if (!git) return nullptr;
  return json::object{{"repositories", array_of(git->repositories, json_text)},
                      {"fetch", git->fetch},
                      {"push", array_of(git->push, json_text)}};
}

json::object labels_json(const std::vector<Label>& labels) {
  json::object paths;
  for (const Label& label : labels) paths[label.name] = array_of(label.globs, json_text);
  return paths;
}

json::object execution_json(const Execution& execution) {
  const auto command_json = [](const Command& command) {
    return json::object{{"name", json_text(command.name)}, {"approval", command.approval}};
  };
  return {{"commands", execution.commands ? json::value(array_of(*execution.commands, command_json)) : json::value()},
          {"package_install", execution.install_denied_at ? "deny" : "allow"},
          {"mcp_launchers", execution.launchers_denied_at ? "deny" : "allow"}};
}

json::object budgets_json(const Budgets& budgets) {
  const auto dollars = [](uint64_t millionths) { return json_text(dollars_text(Wide{millionths} * kMillion)); };
  json::object prices;
  for (const Price& price : budgets.prices) {
    prices[price.model] = json::object{{"input", dollars(price.input)},
                                       {"output", dollars(price.output)},
                                       {"cache_read", dollars(price.cache_read)},
                                       {"cache_write", dollars(price.cache_write)}};
  }
  return {{"requests_max", number_or_null(budgets.requests_max)},
          {"tool_calls_max", number_or_null(budgets.tool_calls_max)},
          {"tokens_max", number_or_null(budgets.tokens_max)},
          {"spend_usd_max", budgets.microdollars_max ? dollars(*budgets.microdollars_max) : json::value()},
          {"prices", std::move(prices)}};
}

json::object conditions_json(const Conditions& conditions) {
  return {{"accepts", array_of(conditions.accepts, json_text)},
          {"label", text_or_null(conditions.label)},
          {"approval", conditions.approval},
          {"publish", conditions.publish}};
}

json::object approvals_json(const Approvals& approvals) {
  return {{"network_expansion", approvals.network_expansion.has_value()},
          {"publish", approvals.publish.has_value()},
          {"persistent_write", approvals.persistent_write.has_value()},
          {"timeout_seconds", approvals.timeout_seconds},
          {"webhook", text_or_null(approvals.webhook ? approvals.webhook->str() : "")}};
}

json::object persistence_json(const Persistence& persistence) {
  return {{"persistent", persistence.persistent.has_value()},
          {"save", persistence.save ? json::value(array_of(*persistence.save, json_text)) : json::value()},
          {"discard", array_of(persistence.discard, json_text)},
          {"home", array_of(persistence.home, json_text)},
          {"advisories", text_or_null(persistence.advisories)},
          {"checkpoint_seconds", persistence.checkpoint_seconds}};
}

json::object route_json(const Route& route) {
  return {{"scheme", route.scheme == Scheme::kHttps ? "https" : "http"},
          {"host", json_text(route.host.str())},
          {"port", route.port},
          {"methods", array_of(route.methods, json_text)},
          {"paths", spellings_of(route.paths)},
          {"capability", text_or_null(route.capability)},
          {"websocket", route.websocket},
          {"git", git_json(route.git)},
          {"remove_json", array_of(route.remove_json, json_text)},
          {"conditions", conditions_json(route.conditions)}};
}

json::object tunnel_json(const Tunnel& tunnel) {
  return {{"kind", tunnel.kind == Tunnel::Kind::kTcp ? "tcp" : "passthrough"},
          {"host", json_text(tunnel.host.str())},
          {"port", tunnel.port},
          {"conditions", conditions_json(tunnel.conditions)}};
}

json::object upstream_json(const Upstream& upstream) {
  const auto tls_json = [](const UpstreamTls& tls) {
    return json::object{{"host", json_text(tls.host.str())},
                        {"ca_file", text_or_null(tls.ca_file)},
                        {"client_certificate", text_or_null(tls.client_certificate)},
                        {"client_key", text_or_null(tls.client_key)}};
  };
  return {{"tls", array_of(upstream.tls, tls_json)}, {"proxy_resolves_names", upstream.proxy_resolves_names}};
}

json::object tool_json(const McpTool& tool) {
  json::object arguments;
  for (const McpArgument& argument : tool.arguments) {
    arguments[argument.name] =
        json::object{{"schema", json_text(argument.schema)},
                     {"required", argument.required},
                     {"beneath", text_or_null(argument.beneath.value_or(""))},
                     {"hosts", argument.hosts ? json::value(spellings_of(*argument.hosts)) : json::value()},
                     {"equals_tenant", argument.equals_tenant}};
  }
  return {{"arguments", std::move(arguments)},
          {"cost_usd", json_text(dollars_text(Wide{tool.microdollars} * kMillion))},
          {"conditions", conditions_json(tool.conditions)}};
}

json::object reach_json(const McpReach& reach) {
  json::object env;
  for (const Variable& variable : reach.env) env[variable.name] = json_text(variable.value);
  return {{"env", std::move(env)},
          {"allow", reach.files ? json::value(array_of(*reach.files, grant_json)) : json::value()},
          {"deny", array_of(reach.deny, [](const DeniedPath& denied) { return json_text(denied.glob); })},
          {"routes", array_of(reach.network.routes, route_json)},
          {"tunnels", array_of(reach.network.tunnels, tunnel_json)}};
}

json::object mcp_json(const Mcp& mcp, const std::vector<McpReach>& reach) {
  json::object servers;
  for (const McpServer& server : mcp.servers) {
    json::object tools;
    for (const McpTool& tool : server.tools) tools[tool.name] = tool_json(tool);
    const McpFeatures& on = server.features;
    servers[server.name] =
        json::object{{"command", array_of(server.command, json_text)},
                     {"url", text_or_null(server.url)},
                     {"reach", reach_json(*std::ranges::find(reach, server.name, &McpReach::server))},
                     {"tools", std::move(tools)},
                     {"allow", json::object{{"resources", on.resources},
                                            {"prompts", on.prompts},
                                            {"sampling", on.sampling},
                                            {"elicitation", on.elicitation},
                                            {"roots", on.roots},
                                            {"tasks", on.tasks}}},
                     {"conditions", conditions_json(server.conditions)},
                     {"timeout_seconds", server.timeout_seconds},
                     {"recheck", server.recheck_every_call ? "every_call" : "paced"}};
  }
  return {{"servers", std::move(servers)}};
}

/// What is enforced, without origins: two files that mean the same give the same object.
json::object effective_json(const Policy& policy) {
  const auto glob = [](const DeniedPath& denied) { return json_text(denied.glob); };
  const auto host = [](const ResolvableName& name) { return json_text(name.host.str()); };
  return {{"sandbox", sandbox_json(policy.sandbox)},
          {"filesystem", json::object{{"allow", array_of(policy.filesystem.allow, grant_json)},
                                      {"deny", array_of(policy.filesystem.deny, glob)},
                                      {"labels", labels_json(policy.filesystem.labels)}}},
          {"network", json::object{{"dns", array_of(policy.network.dns, host)},
                                   {"routes", array_of(policy.network.routes, route_json)},
                                   {"tunnels", array_of(policy.network.tunnels, tunnel_json)},
                                   {"upstream", upstream_json(policy.network.upstream)},
                                   {"internal", spellings_of(policy.network.internal)}}},
          {"mcp", mcp_json(policy.mcp, policy.mcp_reach)},
          {"budgets", budgets_json(policy.budgets)},
          {"credentials", credentials_json(policy.credentials)},
          {"approvals", approvals_json(policy.approvals)},
          {"audit", audit_json(policy.audit)},
          {"execution", execution_json(policy.execution)},
          {"persistence", persistence_json(policy.persistence)},
          {"rules", policy.rules ? json_text(policy.rules->path) : json::value()}};
}

/// The LINE of text that starts "FILE:LINE", and what follows it.
std::pair<json::value, std::string_view> split_origin(std::string_view text, std::string_view file) {
  if (!text.starts_with(file) || !text.substr(file.size()).starts_with(':')) return {nullptr, text};
  text.remove_prefix(file.size() + 1);
  const std::string_view digits = text.substr(0, text.find(':'));
  const auto line = parse_integer<uint64_t>(digits);
  if (line) text.remove_prefix(std::min(text.size(), digits.size() + 1));
  return {number_or_null(line), trim(text)};
}

}  // namespace

std::string json_report(std::string_view file, const Policy& policy, std::span<const Warning> warnings) {
  const auto warning_json = [&](const Warning& warning) {
    return json::object{{"code", json_text(warning.code)},
                        {"line", split_origin(warning.origin, file).first},
                        {"message", json_text(warning.message)},
                        {"suggestion", json_text(warning.remedy)}};
  };
  const json::object report{{"file", json_text(file)},        {"valid", true},
                            {"errors", json::array()},        {"warnings", array_of(warnings, warning_json)},
                            {"hash", json_text(policy.hash)}, {"policy", effective_json(policy)}};
  return json::serialize(report) + "\n";
}

std::string json_report(std::string_view file, const Error& error) {
  const auto [line, message] = split_origin(error.message, file);
  json::array errors;
  errors.emplace_back(
      json::object{{"line", line}, {"message", json_text(message)}, {"suggestion", text_or_null(error.remedy)}});
  const json::object report{
      {"file", json_text(file)}, {"valid", false}, {"errors", std::move(errors)}, {"warnings", json::array()}};
  return json::serialize(report) + "\n";
}

}  // namespace sandboxctl::policy
