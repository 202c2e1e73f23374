#include "authoring/action.h"

#include <algorithm>

#include "base/text.h"
#include "names/git.h"
#include "rules/json.h"

namespace sandboxctl::authoring {
namespace {

constexpr const char* kActionForms =
    "an action is one of:\n"
    "  [http:request] [METHOD] URL\n"
    "  dns:query NAME\n"
    "  net:connect HOST:PORT\n"
    "  process:exec PROGRAM [ARGUMENT...]\n"
    "  git:fetch URL\n"
    "  git:push URL REF...\n"
    "  fs:read PATH\n"
    "  mcp:call SERVER TOOL [ARGUMENTS, as a JSON object]";

Result<Connect> parse_authority(std::string_view text, std::optional<uint16_t> port) {
  if (text.contains('@')) return fail("an address cannot hold a user or a password", "leave out all before the @");
  std::string_view host = text;
  if (const size_t colon = text.rfind(':'); colon != std::string_view::npos && !text.ends_with(']')) {
    host = text.substr(0, colon);
    port = parse_integer<uint16_t>(text.substr(colon + 1));
  }
  if (host.starts_with('[') && host.ends_with(']')) host = host.substr(1, host.size() - 2);
  if (host.empty() || port.value_or(0) == 0) {
    return fail(strf("'{}' is not a host and a port from 1 to 65535", text), "write it like db.example.com:5432");
  }
  return Connect{std::string(host), *port};
}

Result<Url> parse_url(std::string_view text) {
  text = text.substr(0, text.find('#'));
  const size_t scheme_end = text.find("://");
  const std::string scheme = scheme_end == std::string_view::npos ? "" : to_lower(text.substr(0, scheme_end));
  const bool tls = scheme == "https" || scheme == "wss";
  if (!tls && scheme != "http" && scheme != "ws") {
    return fail("the URL does not start with https://, http://, wss:// or ws://", "give the whole URL");
  }
  text.remove_prefix(scheme_end + 3);
  const size_t query = std::min(text.find('?'), text.size());
  const size_t path = std::min(text.find('/'), query);
  Connect site = TRY(parse_authority(text.substr(0, path), tls ? 443 : 80));
  return Url{.scheme = tls ? policy::Scheme::kHttps : policy::Scheme::kHttp,
             .websocket = scheme.starts_with("ws"),
             .host = std::move(site.host),
             .port = site.port,
             .path = path == query ? "/" : std::string(text.substr(path, query - path)),
             .query = std::string(text.substr(std::min(query + 1, text.size())))};
}

Result<Action> parse_fetch(std::span<const std::string> words) {
  if (words.size() == 1 && words[0].contains("://")) {
    Url url = TRY(parse_url(words[0]));
    return Fetch{"GET", std::move(url)};
  }
  if (words.size() != 2) return fail("a request is a method and a URL", kActionForms);
  const std::string method = to_upper(words[0]);
  if (method.empty() || method.find_first_not_of("ABCDEFGHIJKLMNOPQRSTUVWXYZ-_") != std::string::npos) {
    return fail(strf("'{}' is not a method", words[0]), kActionForms);
  }
  Url url = TRY(parse_url(words[1]));
  if (url.websocket && method != "GET") return fail("a WebSocket starts with a GET");
  return Fetch{method, std::move(url)};
}

Result<Action> parse_git(std::span<const std::string> words) {
  Git git{TRY(parse_url(words[0]))};
  while (git.repository.path.ends_with('/')) git.repository.path.pop_back();
  for (const std::string& ref : words.subspan(1)) {
    git.refs.push_back(ref.starts_with("refs/") ? ref : "refs/heads/" + ref);
  }
  return git;
}

Result<Action> parse_tool_call(std::span<const std::string> words) {
  Action call = CallTool{words[0], words[1]};
  if (words.size() > 2) TRY(set_body(call, join(words.subspan(2), " ")));
  return call;
}

}  // namespace

Result<Action> parse_action(std::span<const std::string> words) {
  if (words.empty() || words[0].empty()) return fail("there is no action", kActionForms);
  const std::string& kind = words[0];
  const auto rest = words.subspan(1);
  if (!kind.contains(':') || (kind.contains("://") && rest.empty())) return parse_fetch(words);
  if (kind == "http:request") return parse_fetch(rest);

  const bool some = !rest.empty() && !rest[0].empty();
  const bool one = some && rest.size() == 1;
  if (kind == "dns:query" && one) return Lookup{rest[0]};
  if (kind == "net:connect" && one) return TRY(parse_authority(rest[0], std::nullopt));
  if (kind == "process:exec" && some) return Execute{{rest.begin(), rest.end()}};
  if ((kind == "git:fetch" && one) || (kind == "git:push" && rest.size() > 1)) return parse_git(rest);
  if (kind == "fs:read" && one) return Read{rest[0]};
  if (kind == "mcp:call" && rest.size() > 1) return parse_tool_call(rest);

  const std::vector<std::string> kinds{"http:request", "dns:query", "net:connect", "process:exec",
                                       "git:fetch",    "git:push",  "fs:read",     "mcp:call"};
  if (std::ranges::count(kinds, kind) > 0) return fail(strf("{} has too few or too many words", kind), kActionForms);
  if (kind.contains("://")) return fail("a request's method goes before its URL", kActionForms);
  const auto meant = closest(kind, kinds);
  return fail(strf("'{}' is not an action", kind), meant ? strf("did you mean '{}'?", *meant) : kActionForms);
}

Result<> set_body(Action& action, std::string_view json) {
  if (auto* call = std::get_if<CallTool>(&action)) {
    constexpr const char* kExample = R"(give one JSON object, such as '{"amount": 5}')";
    auto arguments = jsonrpc::parse(json, jsonrpc::Reading::kJudged);
    if (!arguments) return fail_within("the arguments", arguments.error(), kExample);
    if (!arguments->is_object()) return fail("the arguments are not an object", kExample);
    call->arguments = *std::move(arguments);
    return {};
  }
  auto* fetch = std::get_if<Fetch>(&action);
  if (fetch == nullptr) return fail("only an HTTP request or a tool call has a body");
  auto fields = rules::record_from_untrusted_json(json);
  if (!fields) return fail_within("the body", fields.error(), R"(give one JSON object, such as '{"amount": 5}')");
  fetch->body = std::move(*fields);
  return {};
}

}  // namespace sandboxctl::authoring
