// The presets for model APIs, and for the agents that use them.

#include <algorithm>
#include <boost/json/parse.hpp>
#include <boost/json/value.hpp>

#include "audit/digest.h"
#include "base/path.h"
#include "base/text.h"
#include "presets/config_file.h"
#include "presets/parts.h"

namespace sandboxctl::presets {
namespace {

constexpr auto kCapabilities = Outline::Part::kCapabilities;

bool wants(const Request& request, std::string_view preset) { return std::ranges::count(request.presets, preset) > 0; }

/// The text at a JSON Pointer in a file, if there is any.
Result<std::optional<std::string>> text_in_json(const std::string& path, std::string_view pointer) {
  boost::system::error_code error;
  const boost::json::value root = boost::json::parse(TRY(read_config_text(path)).value_or(""), error);
  const boost::json::value* found = error ? nullptr : root.find_pointer(pointer, error);
  if (found == nullptr || !found->is_string() || found->get_string().empty()) return std::nullopt;
  return std::string(found->get_string());
}

std::string key_source(std::string_view variable, const Request& request, Outline& outline) {
  if (!request.caller.get(variable)) outline.note(strf("export {} before a run", variable));
  return strf("{{env: {}}}", variable);
}

Failure no_login(const std::string& file, std::string_view command) {
  return fail(strf("{} holds no login", file), strf("run `{}` outside the sandbox first, or use --auth key", command));
}

/// The agent's own folder on the host holds its login, and hooks that the host would run, so its sessions get another.
/// Each project has its own, since inside all are at one path.
void keep_sessions(std::string_view agent, std::string_view inside, const Request& request, Outline& outline) {
  const std::string data = request.caller.get("XDG_DATA_HOME").value_or(request.home + "/.local/share");
  const std::string project = audit::Sha256().add(request.project).finish().str().substr(0, 16);
  outline.grant_own_folder(inside, config_path(strf("{}/sandboxctl-sessions/{}/{}", data, project, agent), "/", "/"),
                           "Keeps this project's sessions between runs. The agent on the host does not read them.");
}

void add_anthropic_routes(Outline& outline) {
  outline.add_route("Anthropic's models. Files, batches and the account's settings stay closed.",
                    R"(- host: api.anthropic.com
  methods: [POST]
  paths: [/v1/messages, /v1/messages/count_tokens]
  capability: anthropic
- host: api.anthropic.com
  paths: [/v1/models, "/v1/models/*"]
  capability: anthropic)");
}

void add_anthropic_key(const std::string& source, std::string_view placeholders, Outline& outline) {
  outline.add(kCapabilities, "anthropic", "",
              strf("anthropic:\n  source: {}\n  audience: [api.anthropic.com]\n  inject: {{header: x-api-key}}\n{}",
                   source, placeholders));
}

void add_openai_key(const std::string& source, std::string_view more, Outline& outline) {
  outline.add(kCapabilities, "openai", "",
              strf("openai:\n  source: {}\n  audience: [api.openai.com]\n  inject: bearer\n"
                   "  placeholder_env: OPENAI_API_KEY\n{}",
                   source, more));
}

void add_openai_model_list(Outline& outline) {
  outline.add_route("", "- host: api.openai.com\n  paths: [/v1/models, \"/v1/models/*\"]\n  capability: openai");
}

/// What Claude Code would otherwise ask on each run, since its home is new each time. It is left open at the end.
constexpr std::string_view kClaudeState = R"({"hasCompletedOnboarding": true)";

Result<> add_claude_login(const std::string& file, const Request& request, Outline& outline) {
  std::string source = "{env: CLAUDE_CODE_OAUTH_TOKEN}";
  if (!request.caller.get("CLAUDE_CODE_OAUTH_TOKEN")) {
    if (!TRY(text_in_json(file, "/claudeAiOauth/refreshToken"))) return no_login(file, "claude");
    source = strf(R"(
    login:
      file: {}
      access_token: /claudeAiOauth/accessToken
      refresh_token: /claudeAiOauth/refreshToken
      expires_at: /claudeAiOauth/expiresAt
      token_url: https://platform.claude.com/v1/oauth/token
      client_id: 9d1c250a-e61b-44d9-88ed-5944d1962f5e
      request_format: json)",
                  outline.host_path(file));
  }
  outline.add(kCapabilities, "anthropic", "Your subscription. Its tokens are read and refreshed outside the sandbox.",
              strf("anthropic:\n  source:{}{}\n  audience: [api.anthropic.com]\n  inject: bearer\n"
                   "  placeholder_env: CLAUDE_CODE_OAUTH_TOKEN",
                   source.starts_with('\n') ? "" : " ", source));
  outline.add_file("~/.claude.json", strf("{}}}", kClaudeState), "Skips the questions of a first start.");
  return {};
}

Result<> add_codex_login(const std::string& file, Outline& outline) {
  const auto account = TRY(text_in_json(file, "/tokens/account_id"));
  if (!account || !TRY(text_in_json(file, "/tokens/refresh_token"))) return no_login(file, "codex login");
  outline.add_route("Codex's models, by subscription. The rest of ChatGPT stays closed.", R"(- host: chatgpt.com
  methods: [GET, POST]
  paths: [/backend-api/codex/responses, /backend-api/codex/responses/compact]
  websocket: true
  capability: chatgpt
- host: chatgpt.com
  paths: [/backend-api/codex/models, /backend-api/wham/accounts/check]
  capability: chatgpt)");
  // Codex wants an ID token that parses, so it gets an empty one; and with that date it never tries a refresh.
  outline.add(kCapabilities, "chatgpt", "Your subscription. Its tokens are read and refreshed outside the sandbox.",
              strf(R"(chatgpt:
  source:
    login:
      file: {}
      access_token: /tokens/access_token
      refresh_token: /tokens/refresh_token
      id_token: /tokens/id_token
      refreshed_at: /last_refresh
      token_url: https://auth.openai.com/oauth/token
      client_id: app_EMoamEEZ73f0CkXaXp7hrann
      request_format: json
  audience: [chatgpt.com]
  inject: bearer
  placeholder_file:
    path: ~/.codex/auth.json
    template: |
      {{"auth_mode": "chatgpt", "last_refresh": "2100-01-01T00:00:00Z",
       "tokens": {{"id_token": "e30.e30.e30", "access_token": "{{placeholder}}", "refresh_token": "",
                  "account_id": {}}}}})",
                   outline.host_path(file), in_quotes(*account)));
  return {};
}

}  // namespace

Result<> add_anthropic(const Request& request, Outline& outline) {
  add_anthropic_routes(outline);
  add_anthropic_key(key_source("ANTHROPIC_API_KEY", request, outline), "  placeholder_env: ANTHROPIC_API_KEY", outline);
  return {};
}

Result<> add_openai(const Request& request, Outline& outline) {
  outline.add_route("OpenAI's models. Files, fine-tuning and the account's settings stay closed.",
                    R"(- host: api.openai.com
  methods: [POST]
  paths: [/v1/responses, /v1/chat/completions, /v1/embeddings]
  capability: openai)");
  add_openai_model_list(outline);
  add_openai_key(key_source("OPENAI_API_KEY", request, outline), "", outline);
  return {};
}

Result<> add_claude_code(const Request& request, Outline& outline) {
  grant_program("claude", request, outline);
  keep_sessions("claude-code", "/home/sandbox/.claude/projects", request, outline);
  TRY(add_git_config(request, outline));
  outline.set_variable("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1", "No updates, telemetry or error reports.");
  outline.add_file("/etc/claude-code/managed-settings.json", R"({"sandbox": {"enabled": false}})",
                   "Claude Code's own sandbox cannot start inside this one.");
  add_anthropic_routes(outline);
  outline.add_route("The settings and limits that your organisation gives Claude Code.", R"(- host: api.anthropic.com
  paths: [/api/claude_code/settings, /api/claude_code/policy_limits]
  capability: anthropic)");

  const std::string folder = request.caller.get("CLAUDE_CONFIG_DIR").value_or("~/.claude");
  const std::string file = config_path(folder + "/.credentials.json", request.project, request.home);
  const bool has_sdk = wants(request, "anthropic");
  bool by_login = request.auth == Auth::kLogin;
  if (!request.auth && !has_sdk && !request.caller.get("ANTHROPIC_API_KEY")) {
    by_login = request.caller.get("CLAUDE_CODE_OAUTH_TOKEN") || TRY(text_in_json(file, "/claudeAiOauth/refreshToken"));
  }
  if (by_login && has_sdk) {
    return fail("a login and the key of the preset `anthropic` would be sent on the same route",
                "use --auth key, or leave out `anthropic`");
  }
  if (by_login) return add_claude_login(file, request, outline);
  // Given a key in a variable, it would ask on each run whether to use it.
  add_anthropic_key(key_source("ANTHROPIC_API_KEY", request, outline),
                    strf("{}  placeholder_file:\n    path: ~/.claude.json\n"
                         R"(    template: '{}, "primaryApiKey": "{{placeholder}}"}}')",
                         has_sdk ? "  placeholder_env: ANTHROPIC_API_KEY\n" : "", kClaudeState),
                    outline);
  return {};
}

Result<> add_codex(const Request& request, Outline& outline) {
  grant_program("codex", request, outline);
  keep_sessions("codex", "/home/sandbox/.codex/sessions", request, outline);
  TRY(add_git_config(request, outline));
  outline.add_file("~/.codex/config.toml", R"(sandbox_mode = "danger-full-access"
check_for_update_on_startup = false
analytics.enabled = false
# These need hosts and paths that stay closed, and Codex would wait for them.
features = {api_key_model_discovery = false, apps = false, plugins = false, daemon_auto_start = false})",
                   "Codex's own sandbox cannot start inside this one. Its full access is to this sandbox alone.");

  const std::string folder = request.caller.get("CODEX_HOME").value_or("~/.codex");
  const std::string file = config_path(folder + "/auth.json", request.project, request.home);
  const bool has_variable = request.caller.get("OPENAI_API_KEY").has_value();
  const bool has_login = TRY(text_in_json(file, "/tokens/refresh_token")).has_value();
  if (request.auth ? request.auth == Auth::kLogin : has_login && !has_variable) return add_codex_login(file, outline);

  outline.add_route("Codex's models, by API key.", R"(- host: api.openai.com
  methods: [GET, POST]
  paths: [/v1/responses, /v1/responses/compact]
  websocket: true
  capability: openai)");
  add_openai_model_list(outline);
  const bool key_in_file = !has_variable && TRY(text_in_json(file, "/OPENAI_API_KEY"));
  add_openai_key(key_in_file ? strf("{{file: {}, json: /OPENAI_API_KEY}}", outline.host_path(file))
                             : key_source("OPENAI_API_KEY", request, outline),
                 R"(  placeholder_file:
    path: ~/.codex/auth.json
    template: '{"auth_mode": "apikey", "OPENAI_API_KEY": "{placeholder}"}')",
                 outline);
  return {};
}

}  // namespace sandboxctl::presets
