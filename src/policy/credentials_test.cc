#include <gtest/gtest.h>

#include "policy/testing.h"

namespace sandboxctl::policy {
namespace {

std::string with_source(std::string_view source, std::string_view more = {}) {
  return strf("credentials: {{capabilities: {{c: {{audience: a.test, source: {{{}}}, {}}}}}}}", source, more);
}

Capability minted_by(std::string_view source, std::string_view more = {}) {
  const Policy policy = must(parsed(with_source(source, more)));
  return policy.credentials.capabilities[0];
}

TEST(ServiceUrl, HasOneSpelling) {
  const ServiceUrl url = must(ServiceUrl::parse("HTTPS://Login.Example.com.:443?a=b"));
  EXPECT_EQ(url.str(), "https://login.example.com/?a=b");
  EXPECT_EQ(must(ServiceUrl::parse("https://a.test:8200/api/")).below("/v1").str(), "https://a.test:8200/api/v1");
}

TEST(ServiceUrl, IsVerifiableAndRepeatsNothing) {
  for (const char* text :
       {"http://a.test/hunter2", "https://me:hunter2@a.test/", "https://10.0.0.1/hunter2", "https://[::1]/",
        "https://a.test:0/", "https://a.test:65536/", "https://a.test/hunter2 x", "https://a.test/\r\nhunter2",
        "https://a.test#hunter2", "https://", "", "https://metadata.google.internal/hunter2"}) {
    const auto url = ServiceUrl::parse(text);
    ASSERT_FALSE(url) << text;
    EXPECT_FALSE(url.error().message.contains("hunter2"));
  }
}

TEST(MintingSources, FillInWhatIsUsual) {
  const auto exchange = std::get<OAuth2Source>(
      minted_by("oauth2: {token_url: 'https://l.test/t', subject_token: {file: t}, subject_token_type: jwt}").source);
  EXPECT_EQ(exchange.subject_token_type, "urn:ietf:params:oauth:token-type:jwt");
  EXPECT_EQ(std::get<FileSource>(stored_secrets(exchange).at(0)).path, "/policies/t");

  const auto app = std::get<GithubAppSource>(
      minted_by("github_app: {app_id: 1, installation_id: 2, private_key: {env: K}, repositories: [acme/app, lib]}")
          .source);
  EXPECT_EQ(app.api_url.str(), "https://api.github.com/");
  EXPECT_EQ(app.repositories, (std::vector<std::string>{"app", "lib"}));

  const auto vault =
      std::get<VaultSource>(minted_by("vault: {address: 'https://v.test', mount: kv/, path: /a/b, field: f}").source);
  EXPECT_EQ(vault.path, "kv/data/a/b");
  EXPECT_EQ(std::get<EnvSource>(vault.token).name, "VAULT_TOKEN");

  const Capability aws = minted_by("aws: {role_arn: 'arn:aws:iam::1:role/r', region: eu-west-1}");
  EXPECT_EQ(std::get<AwsSource>(aws.source).role.value().sts_url.str(), "https://sts.eu-west-1.amazonaws.com/");
  EXPECT_EQ(aws.inject.kind, Injection::Kind::kAwsSigV4);
  EXPECT_EQ(aws.placeholder_env, (std::vector<std::string>{"AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"}));
  EXPECT_EQ(minted_by("aws: {}", "inject: {aws_sigv4: {service: s3}}").inject.service, "s3");
  EXPECT_EQ(minted_by("aws: ", "inject: aws_sigv4").inject.service, "");
}

TEST(MintingSources, RefuseWhatWouldNotActAsWritten) {
  const std::string app = "github_app: {app_id: 1, installation_id: 2, private_key: {env: K}, ";
  const std::string vault = "vault: {address: 'https://v.test', ";
  expect_refused({
      {with_source("aws: {}", "inject: bearer"), 1, "never sent", "aws_sigv4"},
      {with_source("env: K", "inject: aws_sigv4"), 1, "needs AWS keys", "`aws`"},
      {with_source("aws: {session_policy: '{}'}"), 1, "without `role_arn`", "add"},
      {with_source("aws: {role_arn: 'arn:aws:iam::1:role/r', session_policy: ''}"), 1, "not JSON", "IAM"},
      {with_source("aws: {role_arn: 'arn:aws:iam::1:role/r', region: a/b}"), 1, "region", "us-east-1"},
      {with_source("aws: {access_key_id: {env: A}}"), 1, "without `secret_access_key`", "add"},
      {with_source(app + "repositories: []}"), 1, "no limit", "list"},
      {with_source(app + "permissions: {}}"), 1, "no limit", "list"},
      {with_source(app + "permissions: {contents: all}}"), 1, "level", "read"},
      {with_source(app + "repositories: [acme/app, other/lib]}"), 1, "different owners", "of its own"},
      {with_source(vault + "path: a, field: f, user_field: u}", "inject: {basic: me}"), 1, "Basic", "basic: ''"},
      {with_source(vault + "path: a}"), 1, "'field' is missing", "field"},
      {with_source(vault + "path: a/../b, field: f}"), 1, "not a path", "database"},
      {with_source(vault + "path: a, field: f, user_field: u}"), 1, "Basic", "basic"},
      {with_source("oauth2: {token_url: 'https://l.test', client_id: a}"), 1, "nothing to show", "client_secret"},
      {with_source("oauth2: {token_url: 'http://l.test', subject_token: {env: A}}"), 1, "verified TLS", "https"},
      {with_source("login: {file: f, access_token: /a, refresh_token: /a, token_url: 'https://l.test', client_id: c}"),
       1, "same place", "its own"},
  });
}

}  // namespace
}  // namespace sandboxctl::policy
