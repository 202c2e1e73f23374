#include "policy/credentials_sources.h"

#include <algorithm>

#include "base/text.h"
#include "policy/values.h"

namespace sandboxctl::policy {
namespace {

Result<CommandSource> read_command(const Node& command, const Draft& draft) {
  if (command.children.empty() || command.children.front().text.empty()) {
    return fail_at(command.line, "the command is empty", "write the program and its arguments: [gh, auth, token]");
  }
  const std::string& program = command.children.front().text;
  if (command.children.size() == 1 && program.substr(0, program.find('/')).contains(' ')) {
    return fail_at(command.line, "the command is one string, and no shell will split it",
                   "write a list of words, such as [gh, auth, token], or [sh, -c, \"...\"] for a shell");
  }
  CommandSource source{.directory = std::string(draft.folder)};
  for (const Node& word : command.children) source.arguments.push_back(word.text);
  source.arguments.front() = TRY(at_line(command.line, expand_home(program, draft.caller)));
  return source;
}

Result<> check_one_kind(const Node& source) {
  const Node* pointer = source.find("json");
  if (pointer != nullptr && source.find("file") == nullptr) {
    return fail_at(pointer->line, "`json` points into a file, and this source has none", "add `file: PATH`");
  }
  if (source.children.size() == (pointer != nullptr ? 2U : 1U)) return {};
  return fail_at(source.line, strf("`{}` takes exactly one kind of source", source.key),
                 "write one of {env: NAME}, {file: PATH} and {command: [PROGRAM, ...]}");
}

Result<StoredSecret> read_stored(const Node& source, const Draft& draft) {
  TRY(check_one_kind(source));
  if (const Node* variable = source.find("env")) return EnvSource{variable->text};
  if (const Node* command = source.find("command")) return TRY(read_command(*command, draft));
  FileSource from_file;
  from_file.path = TRY(draft.host_path(source["file"]));
  if (const Node* pointer = source.find("json")) from_file.json_pointer = pointer->text;
  return from_file;
}

Result<std::optional<StoredSecret>> read_stored_if_given(const Node& parent, std::string_view key, const Draft& draft) {
  const Node* source = parent.find(key);
  if (source == nullptr) return std::nullopt;
  return TRY(read_stored(*source, draft));
}

std::string given_or(const Node& node, const std::string& otherwise) {
  return node.text.empty() ? otherwise : node.text;
}

/// For text that has passed its key's check.
ServiceUrl service_url(std::string_view text) {
  auto url = ServiceUrl::parse(text);
  CHECK(url.has_value());
  return *url;
}

/// Refuses any of `keys` where `needed` is absent: it would be ignored, and the author expects it to act.
Result<> check_only_with(const Node& section, std::string_view needed, std::initializer_list<std::string_view> keys) {
  for (const std::string_view key : keys) {
    const Node* given = section.find(key);
    if (given == nullptr || section.find(needed) != nullptr) continue;
    return fail_at(given->line, strf("`{}` has no effect without `{}`", key, needed), strf("add `{}`", needed));
  }
  return {};
}

/// To a service, asking for none is asking for all, which is the opposite of what an empty list means in a policy.
Result<> refuse_empty_narrowing(const Node& section, std::string_view key) {
  const Node* given = section.find(key);
  if (given == nullptr || !given->children.empty()) return {};
  return fail_at(given->line, strf("`{}` is empty, and the service would take that for no limit", key),
                 "list what the token needs, or remove the key");
}

/// RFC 8693, section 3. The last word of a registered name stands for it.
std::string token_type_in(const Node& node) {
  const std::string type = given_or(node, "access_token");
  return type.contains(':') ? type : "urn:ietf:params:oauth:token-type:" + type;
}

Result<Source> read_oauth2(const Node& keys, const Draft& draft) {
  TRY(check_only_with(keys, "client_id", {"client_secret"}));
  TRY(check_only_with(keys, "client_secret", {"client_auth"}));
  TRY(check_only_with(keys, "subject_token", {"subject_token_type", "actor_token"}));
  TRY(check_only_with(keys, "actor_token", {"actor_token_type"}));
  TRY(refuse_empty_narrowing(keys, "scopes"));
  OAuth2Source source{.token_url = service_url(keys["token_url"].text),
                      .client_id = keys["client_id"].text,
                      .secret_in_body = keys["client_auth"].text == "post",
                      .scopes = texts_in(keys["scopes"]),
                      .audience = keys["audience"].text,
                      .resource = keys["resource"].text};
  if (const Node* url = keys.find("revocation_url")) source.revocation_url = service_url(url->text);
  source.client_secret = TRY(read_stored_if_given(keys, "client_secret", draft));
  source.subject_token = TRY(read_stored_if_given(keys, "subject_token", draft));
  source.actor_token = TRY(read_stored_if_given(keys, "actor_token", draft));
  if (source.subject_token) source.subject_token_type = token_type_in(keys["subject_token_type"]);
  if (source.actor_token) source.actor_token_type = token_type_in(keys["actor_token_type"]);
  if (source.client_secret || source.subject_token) return source;
  return fail_at(keys.line, "`oauth2` has nothing to show the service",
                 "add `client_id` and `client_secret`, or for a token exchange `subject_token`");
}

Result<Source> read_github_app(const Node& keys, const Draft& draft) {
  TRY(refuse_empty_narrowing(keys, "repositories"));
  TRY(refuse_empty_narrowing(keys, "permissions"));
  GithubAppSource source{.api_url = service_url(given_or(keys["api_url"], "https://api.github.com")),
                         .app_id = keys["app_id"].text,
                         .installation_id = number_in(keys["installation_id"]).value_or(0)};
  source.private_key = TRY(read_stored(keys["private_key"], draft));
  // An installation has one owner, and GitHub takes the names without it.
  std::string owner;
  for (const Node& name : keys["repositories"].children) {
    if (name.text.contains('/')) {
      const std::string other = std::exchange(owner, to_lower(name.text.substr(0, name.text.find('/'))));
      if (!other.empty() && other != owner) {
        return fail_at(name.line, "these repositories have different owners, and an installation has one",
                       "give each owner a capability of its own");
      }
    }
    source.repositories.push_back(name.text.substr(name.text.find('/') + 1));
  }
  for (const Node& level : keys["permissions"].children) source.permissions.push_back({level.key, level.text});
  return source;
}

Result<Source> read_vault(const Node& keys, const Draft& draft) {
  VaultSource source{.address = service_url(keys["address"].text),
                     .vault_namespace = keys["namespace"].text,
                     .field = keys["field"].text,
                     .user_field = keys["user_field"].text};
  source.token = TRY(read_stored_if_given(keys, "token", draft)).value_or(EnvSource{"VAULT_TOKEN"});
  const std::string& mount = keys["mount"].text;
  const std::string path = (mount.empty() ? "" : mount + "/data/") + keys["path"].text;
  std::vector<std::string> segments;
  for (const std::string_view segment : split(path, '/')) {
    if (!segment.empty()) segments.emplace_back(segment);
  }
  if (segments.empty() || std::ranges::any_of(segments, [](const auto& name) { return name == "." || name == ".."; })) {
    return fail_at(keys["path"].line, "this is not a path in Vault", "write it like database/creds/reader");
  }
  source.path = join(segments, "/");
  return source;
}

AwsRole read_aws_role(const Node& keys) {
  const std::string region = given_or(keys["region"], "us-east-1");
  const std::string usual = strf("https://sts.{}.amazonaws.com{}", region, region.starts_with("cn-") ? ".cn" : "");
  return {.arn = keys["role_arn"].text,
          .session_name = given_or(keys["session_name"], "sandboxctl"),
          .external_id = keys["external_id"].text,
          .session_policy = keys["session_policy"].text,
          .sts_url = service_url(given_or(keys["sts_url"], usual)),
          .sts_region = region};
}

Result<Source> read_aws(const Node& keys, const Draft& draft) {
  TRY(check_only_with(keys, "role_arn", {"session_name", "external_id", "session_policy", "region", "sts_url"}));
  TRY(check_only_with(keys, "access_key_id", {"secret_access_key", "session_token"}));
  TRY(check_only_with(keys, "secret_access_key", {"access_key_id"}));
  if (const Node* policy = keys.find("session_policy"); policy != nullptr && !trim(policy->text).starts_with('{')) {
    return fail_at(policy->line, "`session_policy` is not JSON", "write the IAM policy as one quoted text");
  }
  AwsSource source{EnvSource{"AWS_ACCESS_KEY_ID"}, EnvSource{"AWS_SECRET_ACCESS_KEY"}, EnvSource{"AWS_SESSION_TOKEN"},
                   keys.find("access_key_id") == nullptr};
  if (!source.session_token_may_be_unset) {
    source.access_key_id = TRY(read_stored(keys["access_key_id"], draft));
    source.secret_access_key = TRY(read_stored(keys["secret_access_key"], draft));
    source.session_token = TRY(read_stored_if_given(keys, "session_token", draft));
  }
  if (keys.find("role_arn") != nullptr) source.role = read_aws_role(keys);
  return source;
}

Result<Source> read_login(const Node& keys, const Draft& draft) {
  TRY(refuse_empty_narrowing(keys, "scopes"));
  LoginSource source{.access_token = keys["access_token"].text,
                     .refresh_token = keys["refresh_token"].text,
                     .expires_at = keys["expires_at"].text,
                     .id_token = keys["id_token"].text,
                     .refreshed_at = keys["refreshed_at"].text,
                     .token_url = service_url(keys["token_url"].text),
                     .client_id = keys["client_id"].text,
                     .scopes = texts_in(keys["scopes"]),
                     .json_request = keys["request_format"].text == "json"};
  source.path = TRY(draft.host_path(keys["file"]));
  std::vector places{source.access_token, source.refresh_token, source.expires_at, source.id_token,
                     source.refreshed_at};
  std::erase(places, "");
  std::ranges::sort(places);
  if (std::ranges::adjacent_find(places) == places.end()) return source;
  return fail_at(keys.line, "two of the login's pointers lead to the same place", "give each value its own");
}

}  // namespace

Result<Source> read_source(const Node& source, const Draft& draft) {
  TRY(check_one_kind(source));
  if (const Node* keys = source.find("oauth2")) return read_oauth2(*keys, draft);
  if (const Node* keys = source.find("github_app")) return read_github_app(*keys, draft);
  if (const Node* keys = source.find("vault")) return read_vault(*keys, draft);
  if (const Node* keys = source.find("aws")) return read_aws(*keys, draft);
  if (const Node* keys = source.find("login")) return read_login(*keys, draft);
  return std::visit([](auto stored) { return Source(std::move(stored)); }, TRY(read_stored(source, draft)));
}

}  // namespace sandboxctl::policy
