// The section `credentials`.

#include <algorithm>

#include "base/path.h"
#include "base/text.h"
#include "policy/credentials_sources.h"
#include "policy/sections.h"
#include "policy/values.h"

namespace sandboxctl::policy {
namespace {

Result<Injection> read_injection(const Node& inject) {
  if (inject.children.size() != 1) {
    return fail_at(inject.line, "`inject` takes exactly one way to send the secret",
                   "write one of bearer, {basic: USER}, {header: NAME}, {cookie: NAME}, {query: NAME} and aws_sigv4");
  }
  using enum Injection::Kind;
  const Node& way = inject.children.front();
  for (const auto& [name, kind] :
       {std::pair{"bearer", kBearer}, std::pair{"basic", kBasic}, std::pair{"header", kHeader},
        std::pair{"cookie", kCookie}, std::pair{"query", kQuery}}) {
    if (way.key == name) return Injection{kind, way.text};
  }
  return Injection{.kind = kAwsSigV4, .region = way["region"].text, .service = way["service"].text};
}

/// Above all, a signing key must never be sent as a token.
Result<> check_fit(const Capability& capability, int line) {
  const bool signs = capability.inject.kind == Injection::Kind::kAwsSigV4;
  if (const auto* vault = std::get_if<VaultSource>(&capability.source)) {
    if (signs && !vault->field.empty()) {
      return fail_at(line, "aws_sigv4 takes the fields access_key, secret_key and session_token", "remove `field`");
    }
    if (!signs && vault->field.empty()) {
      return fail_at(line, "the key 'field' is missing", "add `field: NAME`, for the field that holds the secret");
    }
    const bool lacks_user = capability.inject.kind == Injection::Kind::kBasic && capability.inject.name.empty();
    if (!vault->user_field.empty() && !lacks_user) {
      return fail_at(line, "`user_field` names the user for Basic", "write `inject: {basic: ''}`");
    }
    return {};
  }
  if (signs == std::holds_alternative<AwsSource>(capability.source)) return {};
  if (signs) return fail_at(line, "aws_sigv4 needs AWS keys, and this source gives one secret", "use `aws` or `vault`");
  return fail_at(line, "AWS keys sign requests, and are never sent", "write `inject: aws_sigv4`");
}

Result<PlaceholderFile> read_placeholder_file(const Node& file, const Policy& policy) {
  const Node& path = file["path"];
  std::string inside = TRY(at_line(path.line, inside_file_path(path.text, policy)));
  PlaceholderFile placeholder{std::move(inside), "{placeholder}"};
  if (const Node* content = file.find("template")) {
    if (!content->text.contains(placeholder.content_template)) {
      return fail_at(content->line, "the template has no {placeholder}", "put {placeholder} where the secret would be");
    }
    placeholder.content_template = content->text;
  }
  for (const Capability& other : policy.credentials.capabilities) {
    if (!other.placeholder_file || other.placeholder_file->path != placeholder.path) continue;
    return fail_at(path.line, strf("{} is already the placeholder file of '{}'", placeholder.path, other.name),
                   "give each capability a file of its own");
  }
  return placeholder;
}

Result<Capability> read_capability(const Node& entry, const Draft& draft) {
  Capability capability{.name = entry.key, .origin = draft.origin(entry.line)};
  capability.source = TRY(read_source(entry["source"], draft));
  if (std::holds_alternative<AwsSource>(capability.source)) capability.inject.kind = Injection::Kind::kAwsSigV4;
  if (const Node* inject = entry.find("inject")) capability.inject = TRY(read_injection(*inject));
  TRY(check_fit(capability, entry["source"].line));
  for (const Node& host : entry["audience"].children) capability.audience.push_back(host_in(host));
  for (const Node& variable : entry["placeholder_env"].children) {
    TRY(at_line(variable.line, check_free_for_placeholder(draft.policy, variable.text)));
    capability.placeholder_env.push_back(variable.text);
  }
  if (const Node* file = entry.find("placeholder_file")) {
    capability.placeholder_file = TRY(read_placeholder_file(*file, draft.policy));
  }
  return capability;
}

/// No AWS client sends a request before it has keys to sign it with.
void add_aws_placeholders(Policy& policy) {
  for (Capability& capability : policy.credentials.capabilities) {
    if (capability.inject.kind != Injection::Kind::kAwsSigV4 || capability.placeholder_file) continue;
    for (const char* variable : {"AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"}) {
      if (check_free_for_placeholder(policy, variable)) capability.placeholder_env.emplace_back(variable);
    }
  }
}

}  // namespace

const Capability* placeholder_owner(const Policy& policy, std::string_view variable) {
  for (const Capability& capability : policy.credentials.capabilities) {
    if (std::ranges::count(capability.placeholder_env, variable) > 0) return &capability;
  }
  return nullptr;
}

Result<> check_free_for_placeholder(const Policy& policy, std::string_view variable) {
  if (const Capability* owner = placeholder_owner(policy, variable)) {
    return fail(strf("{} already holds the placeholder of '{}'", variable, owner->name),
                "give each capability a variable of its own");
  }
  if (std::ranges::count(policy.sandbox.env, variable, &Variable::name) > 0) {
    return fail(strf("{} is to hold a placeholder, and is also given a value", variable),
                "remove it from sandbox.env or --env");
  }
  return {};
}

Result<> read_credentials(const Node& credentials, Draft& draft) {
  Credentials& out = draft.policy.credentials;
  if (const auto seconds = number_in(credentials["max_ttl_seconds"])) out.max_ttl = std::chrono::seconds(*seconds);
  const Node& capabilities = credentials["capabilities"];
  if (capabilities.children.size() > kMaxCapabilities) {
    return fail_at(capabilities.line, strf("there are more than {} capabilities", kMaxCapabilities),
                   "give each job a policy of its own");
  }
  for (const Node& entry : capabilities.children) out.capabilities.push_back(TRY(read_capability(entry, draft)));
  add_aws_placeholders(draft.policy);
  return {};
}

}  // namespace sandboxctl::policy
