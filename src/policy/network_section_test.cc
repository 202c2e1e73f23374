#include "policy/testing.h"

namespace sandboxctl::policy {
namespace {

TEST(Network, TunnelsAreNotRoutesAndTheirHostsResolve) {
  const Policy policy = must(parsed(R"(network:
  https: {allow: {host: pinned.test, tls: passthrough, websocket: false}}
  tcp: {allow: {host: db.test, port: 5432}})"));
  const Network& network = policy.network;
  ASSERT_EQ(network.tunnels.size(), 2U);
  EXPECT_TRUE(network.routes.empty() && network.has_routes());
  EXPECT_TRUE(network.tunnels[0].kind == Tunnel::Kind::kPassthrough && network.tunnels[0].port == 443);
  EXPECT_TRUE(network.tunnels[1].kind == Tunnel::Kind::kTcp && network.tunnels[1].port == 5432);
  EXPECT_EQ(network.dns.at(1).host.str(), "db.test");
}

TEST(Network, KeysThatCannotHoldTogetherAreErrors) {
  for (const char* key :
       {"methods: GET", "paths: /a", "git: {repositories: a/b}", "websocket: true", "response: {remove_json: /a}"}) {
    expect_refused({{with_routes(strf("{{host: a.test, tls: passthrough, {}}}", key)), 1, "passed through", "`tls`"}});
  }
  const auto git = [](const char* rules) { return with_routes(strf("{{host: a.test, git: {}}}", rules)); };
  expect_refused({
      {git("{repositories: a/b}, paths: /a"), 1, "with git rules", "second route"},
      {git("{fetch: true}"), 1, "'repositories' is missing", ""},
      {git(""), 1, "repositories", ""},
      {git("{repositories: 'https://a.test/a/b.git'}"), 1, "not the name of a repository", "acme/app"},
      {git("{repositories: a/b, push: main}"), 1, "must start with refs/", "refs/heads/"},
      {with_routes("{host: a.test, websocket: true, response: {remove_json: /a}}"), 1, "allows WebSocket", ""},
      {"network: {http: {allow: {host: '*.a.test'}}, tcp: {allow: {host: b.a.test, port: 80}}}", 1, "bypass", ""},
      {"network: {tcp: {allow: {host: a.test, port: 53}}}", 1, "resolver", ""},
  });
}

TEST(Network, GitRoutesWithDifferentCapabilitiesMustNotOverlap) {
  const auto beside_app = [](const char* rules) {
    return parsed(
        with_routes(strf("{{host: a.example.com, capability: one, git: {{repositories: a/app, fetch: true}}}}, "
                         "{{host: a.example.com, capability: two, {}}}",
                         rules)));
  };
  expect_error(beside_app("git: {repositories: 'a/*', fetch: true}"), "overlaps");
  for (const char* apart :
       {"git: {repositories: a/lib, fetch: true}", "git: {repositories: a/app, push: refs/heads/x}", "methods: POST"}) {
    EXPECT_TRUE(beside_app(apart)) << apart;
  }
}

TEST(Network, UpstreamTlsIsOneEntryAHost) {
  const auto tls = [](const char* entries) { return strf("network: {{upstream: {{tls: [{}]}}}}", entries); };
  const Policy policy =
      must(parsed(tls("{host: a.test, ca_file: ca.pem, client_certificate: ~/me.pem, client_key: /key.pem}")));
  EXPECT_EQ(policy.own_files, (std::vector<std::string>{"/policies/ca.pem", "/home/me/me.pem", "/key.pem"}));
  EXPECT_EQ(policy.network.upstream.tls.at(0).client_key, "/key.pem");
  expect_refused({
      {tls("{host: a.test}"), 1, "sets nothing", "ca_file"},
      {tls("{host: a.test, client_key: k}"), 1, "go together", ""},
      {tls("{host: '*.a.test', ca_file: a}, {host: b.a.test, ca_file: b}"), 1, "already has", ""},
  });
}

}  // namespace
}  // namespace sandboxctl::policy
