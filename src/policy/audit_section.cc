#include "policy/audit_section.h"

#include <algorithm>

#include "policy/collector_url.h"
#include "policy/credentials_sources.h"
#include "policy/json_values.h"
#include "policy/key_builders.h"

namespace sandboxctl::policy {
namespace {

constexpr uint64_t kSecondsInDay = 86'400;

Result<> check_collector_url(std::string_view text) {
  TRY(CollectorUrl::parse(text));
  return {};
}

Result<CollectorHeader> read_collector_header(const Node& keys, const CollectorUrl& url, const Draft& draft) {
  CollectorHeader header{keys.key, keys["text"].text};
  Node source = keys;
  std::erase_if(source.children, [](const Node& member) { return member.key == "text"; });
  if (source.children.empty() && !header.text.empty()) return header;
  header.secret = stored_secrets(TRY(read_source(source, draft))).at(0);
  if (url.is_private()) return header;
  return fail_at(keys.line, "a secret is sent only over verified TLS, or to this host", "give otlp_endpoint as https");
}

void warn_of_routes_to_collector(const CollectorUrl& url, int line, Draft& draft) {
  const auto* host = std::get_if<names::HostName>(&url.place());
  if (host == nullptr || !can_post_to(draft.policy.network, *host, url.port())) return;
  draft.warn("collector_reachable", line, "a route lets the sandbox post to the collector, where it could add records",
             "remove the route: audit records need none");
}

Result<> read_collector(const Node& audit, Draft& draft) {
  Audit& out = draft.policy.audit;
  const Node* endpoint = audit.find("otlp_endpoint");
  if (endpoint == nullptr) {
    const Node& headers = audit["otlp_headers"];
    if (headers.children.empty()) return {};
    return fail_at(headers.line, "`otlp_headers` has no effect without `otlp_endpoint`", "add `otlp_endpoint`");
  }
  const CollectorUrl url = TRY(at_line(endpoint->line, CollectorUrl::parse(endpoint->text))).for_logs();
  out.logs_url = url.str();
  out.origin = draft.origin(endpoint->line);
  for (const Node& keys : audit["otlp_headers"].children) {
    const auto is_same = [&](const CollectorHeader& other) { return equals_ignoring_case(other.name, keys.key); };
    if (std::ranges::any_of(out.headers, is_same)) {
      return fail_at(keys.line, strf("the header '{}' is given twice", keys.key), "keep one");
    }
    out.headers.push_back(TRY(read_collector_header(keys, url, draft)));
  }
  warn_of_routes_to_collector(url, endpoint->line, draft);
  return {};
}

}  // namespace

Result<> check_collector_header(std::string_view name) {
  TRY(check_header_name(name));
  const std::string lower = to_lower(name);
  if (lower != "content-type" && lower != "content-encoding" && lower != "accept-encoding") return {};
  return fail(strf("the header '{}' is set by the exporter", name), "remove it");
}

Key audit_keys() {
  Key header = secret_keys("", "");
  header.members.push_back(text_key("text", check_line, "The value, or what comes before the secret in it."));
  header.shorthand = "text";
  return section(
      "audit", "The audit log.",
      text_key("otlp_endpoint", check_collector_url, "A collector that also gets the records, over OTLP/HTTP."),
      named("otlp_headers", check_collector_header, "Headers for the collector, by name.", std::move(header)),
      word_key("otlp_compression", {"none", "gzip"}, "None unless given."),
      whole_key("otlp_exit_wait_seconds", 0, 300, "How long a run's exit waits for the collector: 2 unless given."),
      section("rotate", "When a run's log goes on in a new file.",
              whole_key("max_bytes", 4096, kMostBytes, "The size of a file."),
              whole_key("max_age_seconds", 1, kMostSeconds, "The time that a file covers.")),
      section("retain", "When logs of this tenant and sandbox name are pruned.",
              whole_key("max_bytes", 1, kMostBytes, "Their total size."),
              whole_key("max_age_days", 1, 36'500, "The age of a log's last record.")));
}

Result<> read_audit(const Node& audit, Draft& draft) {
  TRY(read_collector(audit, draft));
  Audit& out = draft.policy.audit;
  if (const Node* compression = audit.find("otlp_compression")) out.gzip = compression->text == "gzip";
  out.exit_wait_seconds = number_in(audit["otlp_exit_wait_seconds"]).value_or(out.exit_wait_seconds);
  out.rotate = {number_in(audit["rotate"]["max_bytes"]), number_in(audit["rotate"]["max_age_seconds"])};
  out.retain.max_bytes = number_in(audit["retain"]["max_bytes"]);
  if (const auto days = number_in(audit["retain"]["max_age_days"])) out.retain.max_age_seconds = *days * kSecondsInDay;
  return {};
}

json::object audit_json(const Audit& audit) {
  const auto bounds_json = [](const LogBounds& bounds) {
    return json::object{{"max_bytes", number_or_null(bounds.max_bytes)},
                        {"max_age_seconds", number_or_null(bounds.max_age_seconds)}};
  };
  return {{"otlp_endpoint", text_or_null(audit.logs_url)},
          {"otlp_headers", array_of(audit.headers, [](const auto& header) { return json_text(header.name); })},
          {"otlp_compression", audit.gzip.value_or(false) ? "gzip" : "none"},
          {"otlp_exit_wait_seconds", audit.exit_wait_seconds},
          {"rotate", bounds_json(audit.rotate)},
          {"retain", bounds_json(audit.retain)}};
}

}  // namespace sandboxctl::policy
