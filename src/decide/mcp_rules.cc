#include "decide/mcp_rules.h"

#include <algorithm>

#include "base/path.h"
#include "base/text.h"

namespace sandboxctl::decide {
namespace {

std::string quoted_name(std::string_view name) { return printable(name.substr(0, kMaxQuotedBytes)); }

bool is_control(char c) { return static_cast<unsigned char>(c) < 0x20 || c == 0x7f; }

/// Whether the schema says in so many words that it takes arguments that it does not name.
bool takes_other_arguments(const jsonrpc::Schema& schema) {
  const jsonrpc::Object* root = schema.document().if_object();
  if (root == nullptr) return false;
  const jsonrpc::Value* others = root->if_contains("additionalProperties");
  if (others == nullptr) return !root->contains("properties") && schema.property_names().empty();
  return *others != false;
}

const jsonrpc::Value* default_of(const McpRules::Definition* definition, std::string_view name) {
  if (definition == nullptr) return nullptr;
  const auto* property =
      jsonrpc::object_at(jsonrpc::object_at(definition->schema.document().if_object(), "properties"), name);
  const jsonrpc::Value* value = property != nullptr ? property->if_contains("default") : nullptr;
  return value != nullptr && !value->is_null() ? value : nullptr;
}

Decision<> check_own_schema(const policy::McpTool& tool, const jsonrpc::Schema& schema,
                            const jsonrpc::Value& arguments) {
  const auto refuse = [&](Reason reason, std::string message, std::string remedy) {
    return std::unexpected(Denial{reason, tool.conditions.origin, std::move(message), std::move(remedy)});
  };
  for (const policy::McpArgument& constraint : tool.arguments) {
    // Were it misspelt, the argument that was meant would be free.
    if (schema.property_names().contains(constraint.name) || takes_other_arguments(schema)) continue;
    return std::unexpected(
        Denial{Reason::kSchemaUnenforceable, constraint.origin,
               strf("The policy constrains `{}`, and the tool has no such argument.", constraint.name),
               "Ask the operator to correct the name."});
  }
  for (const auto& member : arguments.get_object()) {
    const std::string_view name = member.key();
    if (schema.property_names().contains(name) ||
        std::ranges::count(tool.arguments, name, &policy::McpArgument::name) > 0)
      continue;
    return refuse(Reason::kInvalidArguments, strf("The tool declares no argument `{}`.", quoted_name(name)),
                  "Leave it out.");
  }
  const auto violation = schema.check(arguments);
  if (!violation) return {};
  if (violation->unenforceable) {
    return refuse(Reason::kSchemaUnenforceable, strf("The tool's schema cannot be checked: {}.", violation->words),
                  "Leave out the argument concerned, if it is optional.");
  }
  return refuse(Reason::kInvalidArguments,
                strf("By the tool's schema, arguments{} {}.", violation->where, violation->words), "");
}

}  // namespace

bool is_plainly_beneath(std::string_view text, std::string_view folder) {
  // Servers are known to expand variables, decode escapes and take a backslash for a slash.
  const std::string lower = to_lower(text);
  const auto holds = [&](const char* part) { return lower.contains(part); };
  if (!text.starts_with('/') || std::ranges::any_of(text, is_control) ||
      std::ranges::any_of(std::array{"\\", "%2e", "%2f", "%5c", "%25", "${", "/$"}, holds)) {
    return false;
  }
  const auto climbs = [](std::string_view name) { return trim(name) == ".."; };
  return std::ranges::none_of(path_components(text), climbs) && path_beneath(normal_path(text), folder);
}

std::optional<names::HostName> plain_host_of(std::string_view url) {
  const std::string scheme = to_lower(url.substr(0, 8));
  const size_t start = scheme.starts_with("https://") ? 8 : scheme.starts_with("http://") ? 7 : 0;
  if (start == 0 || std::ranges::any_of(url, is_control) || url.find_first_of(" \\") != std::string_view::npos)
    return {};
  std::string_view authority = url.substr(start);
  authority = authority.substr(0, authority.find_first_of("/?#"));
  if (const size_t colon = authority.find(':'); colon != std::string_view::npos) {
    if (!parse_integer<uint16_t>(authority.substr(colon + 1))) return {};
    authority = authority.substr(0, colon);
  }
  auto host = names::HostName::parse(authority);
  return host ? std::optional(*std::move(host)) : std::nullopt;
}

McpRules::McpRules(const policy::McpServer& server, const policy::McpPin* pin, std::string tenant)
    : server_(server), tenant_(std::move(tenant)), fault_(pin != nullptr ? pin->fault : "") {
  for (const policy::McpTool& listed : server.tools) {
    Tool& tool = tools_[listed.name] = {&listed};
    for (const policy::McpArgument& argument : listed.arguments) {
      auto document = jsonrpc::parse(argument.schema, jsonrpc::Reading::kJudged);
      CHECK(document.has_value());
      auto schema = jsonrpc::Schema::strict(*std::move(document));
      CHECK(schema.has_value());
      tool.constraints.push_back(*std::move(schema));
    }
  }
  for (size_t i = 0; pin != nullptr && i < pin->tools.size(); ++i) {
    const auto tool = tools_.find(pin->tools[i].name);
    if (tool == tools_.end()) continue;
    const auto document = jsonrpc::parse(pin->tools[i].definition, jsonrpc::Reading::kRelayed);
    if (!document || !document->is_object()) continue;
    const jsonrpc::Value* schema = document->get_object().if_contains("inputSchema");
    tool->second.definitions.push_back({*document, jsonrpc::canonical(*document),
                                        jsonrpc::Schema::lenient(schema != nullptr ? *schema : jsonrpc::Value(true))});
  }
}

const McpRules::Tool* McpRules::listed(std::string_view name) const {
  const auto found = tools_.find(name);
  return found == tools_.end() ? nullptr : &found->second;
}

Decision<const McpRules::Tool*> McpRules::pinned(std::string_view name) const {
  const Tool* tool = listed(name);
  if (tool == nullptr) {
    return std::unexpected(
        Denial{Reason::kToolNotAllowed, server_.conditions.origin,
               strf("The server {} has no tool '{}' that the policy lists.", server_.name, quoted_name(name)),
               strf("If it is needed, ask the operator to list it under mcp.servers.{}.tools.", server_.name)});
  }
  if (!fault_.empty()) return std::unexpected(changed(name, fault_));
  if (!tool->definitions.empty()) return tool;
  return std::unexpected(Denial{Reason::kToolNotPinned, tool->policy->conditions.origin,
                                strf("The tool '{}' is not pinned.", quoted_name(name)),
                                "Ask the operator to run `sandboxctl mcp pin`."});
}

Denial McpRules::changed(std::string_view name, std::string_view how) const {
  return {Reason::kToolChanged, server_.conditions.origin,
          strf("The tool '{}' is not as it was pinned: {}.", quoted_name(name), how),
          "Ask the operator to review the change, and to run `sandboxctl mcp pin`."};
}

Denial McpRules::undeclared_server(std::string_view name) {
  return {Reason::kServerNotDeclared, std::string(kDefaultRule),
          strf("No MCP server is called '{}'.", quoted_name(name)),
          "If it is needed, ask the operator to declare it under mcp.servers."};
}

Decision<Match> McpRules::match(const Tool& tool, const Definition* definition, const jsonrpc::Value& arguments) const {
  if (definition != nullptr) TRY(check_own_schema(*tool.policy, definition->schema, arguments));
  for (size_t i = 0; i < tool.constraints.size(); ++i) {
    const policy::McpArgument& constraint = tool.policy->arguments[i];
    const jsonrpc::Value* value = arguments.get_object().if_contains(constraint.name);
    if (value == nullptr && !constraint.required) value = default_of(definition, constraint.name);
    TRY(check_constraint(constraint, tool.constraints[i], value));
  }
  return Match{.rule = tool.policy->conditions.origin, .conditions = {&tool.policy->conditions}};
}

Decision<> McpRules::check_constraint(const policy::McpArgument& constraint, const jsonrpc::Schema& schema,
                                      const jsonrpc::Value* value) const {
  const auto refuse = [&](std::string_view where, std::string_view words) {
    return std::unexpected(Denial{Reason::kArgumentNotAllowed, constraint.origin,
                                  strf("By the policy, the argument {}{} {}.", constraint.name, where, words),
                                  "Change it, or ask the operator to widen that constraint."});
  };
  if (value == nullptr)
    return constraint.required || constraint.equals_tenant ? refuse("", "must be given") : Decision<>();
  if (const auto violation = schema.check(*value)) return refuse(violation->where, violation->words);

  const auto all_texts = [&](const auto& test) {
    const auto passes = [&](const jsonrpc::Value& one) { return one.is_string() && test(one.get_string()); };
    return value->is_array() ? std::ranges::all_of(value->get_array(), passes) : passes(*value);
  };
  if (constraint.beneath &&
      !all_texts([&](std::string_view path) { return is_plainly_beneath(path, *constraint.beneath); })) {
    return refuse("", strf("must be an absolute path beneath {}, with no `..` or escape", *constraint.beneath));
  }
  const auto is_on_a_host = [&](std::string_view url) {
    const auto host = plain_host_of(url);
    return host && std::ranges::any_of(*constraint.hosts, [&](const auto& pattern) { return pattern.matches(*host); });
  };
  if (constraint.hosts && !all_texts(is_on_a_host)) {
    std::vector<std::string> hosts;
    hosts.reserve(constraint.hosts->size());
    for (const names::HostPattern& host : *constraint.hosts) hosts.push_back(host.str());
    return refuse("", strf("must be an http or https URL on one of [{}]", join(hosts, ", ")));
  }
  // To some servers an empty list means every tenant, or any place.
  const bool is_empty = value->is_array() && value->get_array().empty();
  if (is_empty && constraint.required && (constraint.beneath || constraint.hosts))
    return refuse("", "must not be empty");
  if (constraint.equals_tenant && (is_empty || !all_texts([&](std::string_view text) { return text == tenant_; }))) {
    return refuse("", strf("must be the caller's tenant, \"{}\"", tenant_));
  }
  return {};
}

}  // namespace sandboxctl::decide
