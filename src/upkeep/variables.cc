#include "upkeep/variables.h"

#include <algorithm>

#include "base/escapes.h"
#include "base/text.h"
#include "policy/audit_section.h"

namespace sandboxctl::upkeep {
namespace {

constexpr size_t kMaxHeaderValueBytes = 16384;

bool is_turned_off(const Environment& caller) {
  if (equals_ignoring_case(caller.get("OTEL_SDK_DISABLED").value_or(""), "true")) return true;
  const std::string exporters = to_lower(caller.get("OTEL_LOGS_EXPORTER").value_or("otlp"));
  return std::ranges::none_of(split(exporters, ','), [](std::string_view name) { return trim(name) == "otlp"; });
}

}  // namespace

std::optional<Variable> exporter_variable(const Environment& caller, std::string_view option) {
  for (const char* signal : {"LOGS_", ""}) {
    std::string name = strf("OTEL_EXPORTER_OTLP_{}{}", signal, option);
    if (auto value = caller.get(name)) return Variable{std::move(name), std::move(*value)};
  }
  return std::nullopt;
}

Result<std::optional<policy::CollectorUrl>> collector_in_variables(const Environment& caller) {
  const auto endpoint = exporter_variable(caller, "ENDPOINT");
  if (!endpoint || is_turned_off(caller)) return std::nullopt;
  // A collector takes JSON where it takes Protobuf over HTTP, but gRPC is usually on another port.
  if (const auto protocol = exporter_variable(caller, "PROTOCOL");
      protocol && !to_lower(protocol->value).starts_with("http/")) {
    return fail(strf("{} asks for a protocol other than OTLP/HTTP", protocol->name),
                "set OTEL_EXPORTER_OTLP_LOGS_PROTOCOL=http/json and OTEL_EXPORTER_OTLP_LOGS_ENDPOINT");
  }
  const auto url = policy::CollectorUrl::parse(trim(endpoint->value));
  if (!url) return fail_within(endpoint->name, url.error());
  return endpoint->name.contains("LOGS") ? *url : url->for_logs();
}

bool variables_apply_to(const policy::CollectorUrl& url, const Environment& caller) {
  const auto endpoint = exporter_variable(caller, "ENDPOINT");
  if (!endpoint) return url.is_private();
  const auto named = policy::CollectorUrl::parse(trim(endpoint->value));
  return named && named->origin() == url.origin();
}

Result<std::vector<SecretHeader>> parse_headers(const Variable& variable) {
  const std::string remedy = "write it like api-key=VALUE,authorization=Bearer%20TOKEN";
  std::vector<SecretHeader> headers;
  for (const std::string_view pair : split(variable.value, ',')) {
    if (trim(pair).empty()) continue;
    const std::string_view name = trim(pair.substr(0, pair.find('=')));
    if (!pair.contains('=') || name.empty() || !policy::check_collector_header(name)) {
      return fail(strf("{}: item {} is not the name of a header that can be set, '=' and a value", variable.name,
                       headers.size() + 1),
                  remedy);
    }
    std::string decoded = percent_decoded(pair.substr(pair.find('=') + 1));
    auto value = header_value(Secret::take(decoded).reveal());
    if (!value) return fail_within(strf("{}: item {}", variable.name, headers.size() + 1), value.error());
    headers.push_back({std::string(name), std::move(*value)});
  }
  return headers;
}

Result<Secret> header_value(std::string_view value) {
  value = trim(value);
  if (value.empty() || value.size() > kMaxHeaderValueBytes) {
    return fail(strf("the value is empty, or longer than {} bytes", kMaxHeaderValueBytes), "give the value alone");
  }
  if (std::ranges::any_of(value, [](unsigned char c) { return c < ' ' || c > '~'; })) {
    return fail("the value is not one line of ASCII", "give the value alone, as plain text");
  }
  return Secret(value);
}

}  // namespace sandboxctl::upkeep
