// Each key that would have no effect is refused, and its twin that has one loads.

#include "jsonrpc/schema.h"
#include "policy/testing.h"
#include "policy/warnings.h"

namespace sandboxctl::policy {
namespace {

void expect_loaded(std::initializer_list<std::string> texts) {
  for (const std::string& text : texts) EXPECT_EQ(error_of(parsed(text)), "(no error)") << text;
}

std::string with_server(std::string_view keys) { return strf("mcp: {{servers: {{s: {{command: a, {}}}}}}}\n", keys); }

std::string with_argument(std::string_view schema) {
  return with_server(strf("tools: {{t: {{arguments: {{a: {}}}}}}}", schema));
}

bool argument_takes(std::string_view schema, std::string_view value) {
  const std::string text = must(parsed(with_argument(schema))).mcp.servers.at(0).tools.at(0).arguments.at(0).schema;
  const auto read = [](std::string_view json) { return must(jsonrpc::parse(json, jsonrpc::Reading::kJudged)); };
  return !must(jsonrpc::Schema::strict(read(text))).check(read(value));
}

TEST(IdleKeys, ABudgetNeedsSomethingToCount) {
  const std::string tunnel = with_routes("{host: a.test, tls: passthrough}");
  const std::string prices = "prices: {m: {input: 1, output: 1}}";
  expect_refused({
      {strf("budgets: {{requests_max: 1, {}}}", prices), 1, "`prices` has no effect", "add one"},
      {"budgets: {tool_calls_max: 1}", 1, "there are none", "mcp serve"},
      {with_server("allow: prompts") + "budgets: {tool_calls_max: 1}", 2, "there are none", "remove"},
      {tunnel + "budgets: {requests_max: 1}", 3, "`requests_max` cannot be enforced", "outbound_bytes_max"},
      {tunnel + "budgets: {tokens_max: 1}", 3, "`tokens_max` cannot be enforced", "inspected"},
      {tunnel + "budgets: {spend_usd_max: 1}", 3, "`spend_usd_max` cannot be enforced", "inspected"},
  });
  expect_loaded({strf("budgets: {{tokens_max: 1, {}}}", prices), strf("budgets: {{spend_usd_max: 1, {}}}", prices),
                 with_server("tools: {t: {}}") + "budgets: {tool_calls_max: 1}",
                 tunnel + with_server("tools: {t: {cost_usd: 1}}") + "budgets: {spend_usd_max: 1}",
                 with_routes("{host: a.test, tls: passthrough}, {host: b.test}") + "budgets: {requests_max: 1}"});
}

TEST(IdleKeys, UpstreamTlsNeedsAConnectionOfOurOwn) {
  const std::string relayed =
      "network: {tcp: {allow: {host: a.test, port: 5432}},\n  upstream: {tls: {host: a.test, ca_file: /usr}}}\n";
  expect_refused({{relayed, 2, "route at p.yaml:1 is relayed unread", "the client's own"}});
  const auto minted = [](std::string_view source) {
    return strf("credentials: {{capabilities: {{c: {{audience: b.test, source: {{{}}}}}}}}}", source);
  };
  for (const std::string& user : std::initializer_list<std::string>{
           "approvals: {webhook: 'https://a.test/'}", "audit: {otlp_endpoint: 'https://a.test'}",
           "mcp: {servers: {s: {url: 'https://a.test/mcp'}}}",
           minted("oauth2: {token_url: 'https://a.test/', subject_token: {env: A}}"),
           minted("github_app: {app_id: 1, installation_id: 2, private_key: {env: A}, api_url: 'https://a.test'}"),
           minted("vault: {address: 'https://a.test', path: a, field: f}"),
           minted("aws: {role_arn: 'arn:aws:iam::1:role/r', sts_url: 'https://a.test'}"),
           minted(
               "login: {file: f, access_token: /a, refresh_token: /r, token_url: 'https://a.test', client_id: c}")}) {
    EXPECT_EQ(std::ranges::count(find_warnings(must(parsed(relayed + user))), "unused_tls", &Warning::code), 0) << user;
  }
}

TEST(IdleKeys, AWebSocketNeedsGet) {
  expect_refused({{with_routes("{host: a.test, methods: POST, websocket: true}"), 1, "without GET", "add GET"}});
  expect_loaded({with_routes("{host: a.test, methods: [get, POST], websocket: true}")});
}

TEST(IdleKeys, DoNotKeepAReloadFromNarrowing) {
  for (const std::string& text : std::initializer_list<std::string>{
           with_routes("{host: a.test, methods: [], websocket: true}"),
           with_routes("{host: a.test, tls: passthrough}") + "budgets: {requests_max: 1}",
           "network: {tcp: {allow: {host: a.test, port: 1}}, upstream: {tls: {host: a.test, ca_file: a}}}"}) {
    EXPECT_FALSE(parsed(text)) << text;
    EXPECT_EQ(error_of(parse_policy(text, "p.yaml", "/", test_caller(), true)), "(no error)") << text;
  }
}

TEST(IdleKeys, WhatIsWrittenToTheHostCannotBeDiscarded) {
  const auto discarding = [](std::string_view grant, std::string_view path) {
    return strf("filesystem: {{allow: {{{}}}}}\npersistence: {{discard: '{}'}}\n", grant, path);
  };
  expect_refused({
      {discarding("path: /out, write: true", "/out/**/*.tmp"), 2, "grant at p.yaml:1 writes it", "read-only"},
      {discarding("path: /workspace/out, source: o, write: true", "/workspace/out"), 2, "cannot be discarded", ""},
  });
  expect_loaded({discarding("path: /out", "/out/a"), discarding("path: /workspace, write: true", "/workspace/a"),
                 discarding("path: /tmp/out, source: o, write: true", "/tmp"),
                 discarding("path: /srv, write: true", "/srv/w/a") + "sandbox: {workspace: {path: /srv/w}}"});
}

TEST(IdleKeys, AVariableIsNotOverwrittenInSilence) {
  const std::string url = "sandbox: {env: {SANDBOX_MCP_URL: a}}\n";
  const std::string route = "network: {https: {allow: {host: a.test, capability: c}}}";
  const std::string key =
      route + "\ncredentials: {capabilities: {c: {source: {env: K}, audience: a.test, placeholder_env: K}}}\n";
  expect_refused({
      {url + with_server("tools: {}"), 1, "set by sandboxctl", "remove"},
      {key + with_server("env: {K: v}, " + route), 3, "placeholder of 'c'", "remove"},
  });
  expect_loaded({url, key + with_server("env: {K: v}")});
}

TEST(IdleKeys, AServersOwnTmpIsNotReadOnly) {
  expect_refused({{with_server("filesystem: {allow: {path: /tmp}}"), 1, "cannot be made read-only", "remove"}});
  expect_loaded({with_server("filesystem: {allow: [{path: /tmp, write: true}, {path: /workspace}]}")});
}

TEST(IdleKeys, EachKeywordOfAnArgumentActs) {
  expect_refused({
      {with_argument("{type: string, maximum: 500}"), 1, "`maximum` has no effect on the type", "type: number"},
      {with_argument("{type: [array, 'null'], pattern: a}"), 1, "`pattern` has no effect", "type: string"},
      {with_argument("{properties: {b: {type: integer, maxLength: 3}}}"), 1, "`maxLength` has no effect", ""},
      {with_argument("{not: {type: string, minimum: 1}}"), 1, "`minimum` has no effect", ""},
      {with_argument("{then: {const: 1}}"), 1, "without `if`", "add"},
      {with_argument("{else: {const: 1}}"), 1, "without `if`", "add"},
      {with_argument("{if: {const: 1}}"), 1, "without `then` or `else`", "add"},
      {with_argument("{items: {maxContains: 1}}"), 1, "without `contains`", "add"},
      {with_argument("{items: {additionalItems: false}}"), 1, "without a list", "add"},
      {with_argument("{items: [true], prefixItems: [false]}"), 1, "`prefixItems` has no effect", "one schema"},
      {with_argument("{type: nubmer, maximum: 1}"), 1, "wrong kind", ""},
  });
  expect_loaded({with_argument("{type: integer, maximum: 5}"), with_argument("{type: [string, number], maximum: 5}"),
                 with_argument("{properties: {then: {const: 1}, maximum: {type: string}}}")});
}

TEST(IdleKeys, TextDoesNotSlipPastABoundOnNumbers) {
  for (const char* schema :
       {"{maximum: 500}", "{oneOf: [{maximum: 500}, {const: all}]}", "{if: {const: all}, else: {maximum: 500}}",
        "{if: true, then: {maximum: 500}}", "{not: {minimum: 501}}", "{if: {minimum: 501}, then: false}"}) {
    EXPECT_TRUE(argument_takes(schema, "5")) << schema;
    EXPECT_FALSE(argument_takes(schema, "9999")) << schema;
    EXPECT_FALSE(argument_takes(schema, "\"9999\"")) << schema;
  }
  for (const char* schema : {"{contains: {maximum: 500}}", "{items: [{maximum: 500}]}"}) {
    EXPECT_TRUE(argument_takes(schema, "[5]")) << schema;
    EXPECT_FALSE(argument_takes(schema, "[\"9999\"]")) << schema;
  }
}

}  // namespace
}  // namespace sandboxctl::policy
