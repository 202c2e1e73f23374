#include "rules/sandbox_schema.h"

#include "base/text.h"

namespace sandboxctl::rules {
namespace {

Type record_of(std::vector<Field> fields) { return {.kind = Kind::kRecord, .fields = std::move(fields)}; }
Type set_of(Type element) { return {.kind = Kind::kSet, .element = {std::move(element)}}; }
Type one_of(std::vector<std::string> texts) { return {.kind = Kind::kString, .one_of = std::move(texts)}; }
Type between(int64_t least, int64_t most) { return {.kind = Kind::kLong, .least = least, .most = most}; }

Type text_where(bool (*possible)(const Value&), std::string_view words) {
  return {.kind = Kind::kString, .possible = possible, .possible_values = words};
}

bool is_bare_host(const Value& host) {
  return host.text() == to_lower(host.text()) && host.text().find_first_of("/*:") == std::string::npos;
}
bool is_in_capitals(const Value& word) { return word.text() == to_upper(word.text()); }
bool is_absolute(const Value& path) { return path.text().starts_with('/'); }
bool is_url_path(const Value& path) { return is_absolute(path) && !path.text().contains('?'); }
bool is_file_name(const Value& name) { return !name.text().contains('/'); }
bool is_whole_ref(const Value& ref) { return ref.text().starts_with("refs/"); }

}  // namespace

Schema sandbox_schema(std::vector<std::string> labels) {
  const Type text{Kind::kString};
  const Type flag{Kind::kBool};
  const Type count = between(0, INT64_MAX);
  const Type open{.kind = Kind::kRecord, .open = true};
  const Type nothing = record_of({});
  const Type label = one_of(std::move(labels));
  const Type file = text_where(is_absolute, "this is a whole path, starting with /");
  const Type capitals = text_where(is_in_capitals, "this is in capitals");
  const Field host{"host", text_where(is_bare_host,
                                      "a host is a name in lower case, with no scheme, port or path; "
                                      "for a wildcard use `like`")};
  const Field port{"port", between(1, 65535)};

  // clang-format off
  return {
      .action_type = "Sandbox::Action",
      .principal = {.kind = Kind::kEntity, .fields = {{"tenant", text}, {"agent", text}, {"workflow", text}},
                    .entity_type = "Sandbox::Agent"},
      .resource = {.kind = Kind::kEntity, .fields = {{"name", text}}, .entity_type = "Sandbox::Instance"},
      .context = {{"labels", set_of(label), true},
                  {"elapsed_seconds", count, true},
                  {"system", record_of({{"now", {Kind::kDatetime}}}), true}},
      .actions = {
          {.id = "process:exec",
           .input = record_of({{"program", text_where(is_absolute, "`program` is a whole path; `name` is its last part")},
                               {"name", text_where(is_file_name, "`name` has no folder; `program` is the whole path")},
                               {"args", set_of(text)}, {"arg_line", text}}),
           .output = nothing, .responds = false},
          {.id = "fs:read", .input = record_of({{"path", file}, {"label", label}}),
           .output = nothing, .refusable = false, .responds = false},
          {.id = "dns:query", .input = record_of({host, {"type", capitals}}), .output = nothing, .responds = false},
          {.id = "net:connect", .input = record_of({host, port, {"protocol", one_of({"http", "tcp", "tls"})}}),
           .output = record_of({{"bytes_sent", count}, {"bytes_received", count}})},
          {.id = "http:request",
           .input = record_of({{"scheme", one_of({"http", "https"})}, host, port, {"method", capitals},
                               {"path", text_where(is_url_path, "a path starts with /, and its query is in `query`")},
                               {"query", open}, {"body", open}, {"websocket", flag}}),
           .output = record_of({{"status", between(100, 999)}})},
          {.id = "git:push",
           .input = record_of({host, port, {"repository", text},
                               {"ref", text_where(is_whole_ref, "a ref is whole, as in refs/heads/main")}}),
           .output = nothing, .responds = false},
          {.id = "mcp:call", .input = record_of({{"server", text}, {"tool", text}, {"arguments", open}}),
           .output = record_of({{"is_error", flag}})},
          {.id = "credential:issue", .input = record_of({{"capability", text}, host, {"lease_seconds", count}}),
           .output = nothing},
          {.id = "workspace:save", .input = record_of({{"workspace", text}}), .output = nothing, .responds = false},
          {.id = "workspace:restore", .input = record_of({{"workspace", text}}), .output = nothing, .responds = false},
      }};
  // clang-format on
}

}  // namespace sandboxctl::rules
