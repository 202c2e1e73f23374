// What each key means.

#include <unistd.h>

#include <algorithm>

#include "base/glob.h"
#include "policy/keys.h"
#include "policy/testing.h"
#include "policy/warnings.h"

namespace sandboxctl::policy {
namespace {

using Words = std::vector<std::string>;

Words warnings_in(std::string_view text) {
  Words codes;
  for (const Warning& warning : find_warnings(must(parsed(text)))) codes.push_back(warning.code);
  return codes;
}

std::string with_capability(std::string_view keys) {
  return strf("credentials: {{capabilities: {{c: {{audience: a.test, {}}}}}}}", keys);
}

Capability capability_of(std::string_view keys) {
  return must(parsed(with_capability(keys))).credentials.capabilities[0];
}

TEST(Load, TheReferencePolicy) {
  const std::string path = example_path("invoice-analysis.yaml");
  const Policy policy = must(load_policy(path, test_caller()));
  EXPECT_EQ(policy.own_files.front(), path);
  EXPECT_EQ(policy.own_files.back(), example_path("invoice-analysis.lock"));
  EXPECT_EQ(policy.sandbox.name, "invoice-analysis");
  EXPECT_EQ(policy.sandbox.workspace.max_bytes, 536870912U);
  const Resources& limits = policy.sandbox.resources;
  EXPECT_EQ(std::tuple(limits.cpu_millis, limits.memory_mb, limits.pids_max, limits.wall_time_seconds,
                       limits.outbound_bytes_max, limits.open_files_max),
            std::tuple(1500U, 2048U, 128U, 300U, 10485760U, std::nullopt));
  ASSERT_EQ(policy.filesystem.allow.size(), 2U);
  for (const Grant& grant : policy.filesystem.allow) EXPECT_TRUE(grant.source.empty() && grant.writable);
  EXPECT_EQ(policy.filesystem.deny.size(), 4U);
  EXPECT_EQ(policy.network.dns.size(), 3U);
  ASSERT_EQ(policy.network.routes.size(), 2U);
  const Route& model = policy.network.routes[0];
  EXPECT_EQ(std::tuple(model.host.str(), model.port, model.methods, model.paths[0].str(), model.origin),
            std::tuple("api.openai.com", 443, Words{"POST"}, "/v1/responses", path + ":36"));
  EXPECT_EQ(policy.network.routes[1].methods, (Words{"GET", "HEAD"}));
  EXPECT_EQ(policy.network.routes[1].paths[0].str(), "/**");
}

TEST(Load, TheTour) {
  const Policy policy = must(parsed(example_text("tour.yaml")));
  EXPECT_EQ(policy.sandbox.identity.tenant, "acme");
  EXPECT_EQ(policy.sandbox.env[0].value, "C.UTF-8");
  EXPECT_EQ(policy.filesystem.allow[0].source, "/policies/customers");
  EXPECT_EQ(policy.network.internal[0].str(), "10.20.0.0/16");
  EXPECT_EQ(policy.network.dns.size(), 7U);
  EXPECT_EQ(policy.own_files, (Words{"/policies/osv", "/policies/support.dw"}));
  const auto& capabilities = policy.credentials.capabilities;
  EXPECT_EQ(std::get<EnvSource>(capabilities[0].source).name, "MODEL_API_KEY");
  EXPECT_EQ(std::get<CommandSource>(capabilities[1].source).arguments, (Words{"gh", "auth", "token"}));
  EXPECT_EQ(std::get<CommandSource>(capabilities[1].source).directory, "/policies");
  EXPECT_EQ(std::get<OAuth2Source>(capabilities[2].source).client_id, "triage");
  EXPECT_EQ(policy.filesystem.labels.at(0).globs, Words{"/data"});
  EXPECT_EQ(policy.network.routes[0].conditions.accepts, (Words{"customer-data", "untrusted-web"}));
  EXPECT_EQ(policy.network.routes[1].conditions.label, "untrusted-web");
}

TEST(Load, HashesTheBytes) {
  EXPECT_EQ(must(parsed("{}")).hash, "44136fa355b3678a1146ad16f7e8649e94fb4fc21fe77e8310c060f61caaff8a");
}

TEST(Load, FromAPipeALinkOrNothing) {
  FdPair pipe = must(make_pipe());
  must(write_all(pipe.second.get(), "sandbox: {name: piped}"));
  pipe.second.close();
  const Policy piped = must(load_policy(strf("/dev/fd/{}", pipe.first.get()), test_caller()));
  EXPECT_EQ(piped.sandbox.name, "piped");
  EXPECT_TRUE(piped.file.empty() && piped.own_files.empty());

  const ScratchFolder folder;
  const std::string real = folder.write("real/p.yaml", "{}");
  const Fd redirected = must(open_at(AT_FDCWD, real, O_RDONLY));
  EXPECT_EQ(must(load_policy(strf("/dev/fd/{}", redirected.get()), test_caller())).file, real);
  const std::string link = folder.path() + "/link";
  ASSERT_EQ(symlink(real.c_str(), link.c_str()), 0);
  EXPECT_EQ(must(load_policy(link, test_caller())).own_files, (Words{link, real, link + ".lock"}));

  expect_error(load_policy(folder.path() + "/none", test_caller()), "No such file");
  expect_error(load_policy(folder.path(), test_caller()), "Is a directory");
  expect_error(load_policy("/dev/zero", test_caller()), "larger than 4 MiB");
}

TEST(Keys, AreCheckedByNameTypeAndRange) {
  expect_refused({
      {"version: 1\nnetwrok: {}", 2, "unknown key 'netwrok' at the top level", "did you mean 'network'?"},
      {"sandbox: {resources: {memory: 1}}", 1, "unknown key 'memory' in sandbox.resources", "'memory_mb'"},
      {"budgets: {prices: {m: {inptu: 1}}}", 1, "unknown key 'inptu'", "'input'"},
      {with_routes("{host: a.test, method: GET}"), 1, "unknown key 'method'", "'methods'"},
      {with_routes("{host: a.test, path: /a}"), 1, "unknown key 'path'", "'paths'"},
      {with_routes("{port: 1}"), 1, "'host' is missing", "add"},
      {with_routes("a.test"), 1, "takes keys", "- host:"},
      {"version: 2", 1, "out of range", "write 1"},
      {"sandbox: {name: [a]}", 1, "takes a single value", ""},
      {"sandbox: {name: ../a}", 1, "cannot be a name", "letters"},
      {"sandbox: {env: [A=b]}", 1, "takes keys", "NAME: VALUE"},
      {"sandbox: {tier: container, min_tier: gvisor}", 1, "below sandbox.min_tier", "gvisor"},
      {"sandbox: {root_fs: read-only}", 1, "not a value", "'read_only'"},
      {"sandbox: {workspace: {path: /usr/w}}", 1, "cannot be at", "/workspace"},
      {"sandbox: {workspace: {persistent: maybe}}", 1, "neither true nor false", ""},
      {"network: {default: allow}", 1, "'allow' is not a value", "network.https.allow"},
      {"network: {metadata_endpoints: allow}", 1, "'allow' is not a value", "'deny'"},
      {"credentials: {agent_visibility: full}", 1, "'full' is not a value", "'none'"},
      {"persistence: {discard: shell_histroy}", 1, "not a path", "'shell_history'"},
      {"audit: {otlp_endpoint: example.com}", 1, "not an http or https URL", ""},
      {"mcp: {servers: {s: {tools: {}}}}", 1, "exactly one of", ""},
  });
  for (const char* number :
       {"", "0", "-1", "1.5", "2G", "'2,048'", "1.000", "0128", "nan", "inf", "1e30", "true", "18446744073709551617"}) {
    expect_error(parsed(strf("sandbox: {{resources: {{memory_mb: {} }}}}", number)), "sandbox.resources.memory_mb: ");
  }
  EXPECT_EQ(must(parsed("sandbox: {resources: {outbound_bytes_max: 0}}")).sandbox.resources.outbound_bytes_max, 0U);
  EXPECT_EQ(must(parsed("sandbox: {min_tier: gvisor}")).sandbox.tier, Tier::kGvisor);
}

TEST(Keys, AreAllInTheManual) {
  const std::string manual = must(read_file(AT_FDCWD, SANDBOXCTL_SOURCE_DIR "/docs/policy.md", kMaxPolicyBytes)) +
                             must(read_file(AT_FDCWD, SANDBOXCTL_SOURCE_DIR "/docs/credentials.md", kMaxPolicyBytes));
  for (const DottedKey& key : dotted_keys()) {
    bool found = false;
    for (const char* before : {"`", ".", "{", " "}) {
      for (const char* after : {"`", ".", ":", "\n"})
        found = found || manual.contains(strf("{}{}{}", before, key.key->name, after));
    }
    EXPECT_TRUE(found) << key.name;
  }
}

TEST(Files, EachHasAPlaceOfItsOwn) {
  const Policy policy = must(parsed("sandbox: {files: {~/.tool//rc: text}}"));
  EXPECT_EQ(policy.sandbox.files.at(0).path, "~/.tool/rc");
  expect_refused({
      {"sandbox: {files: {rc: text}}", 1, "not an absolute path", ""},
      {"sandbox: {files: {/proc/a: text}}", 1, "cannot be at", ""},
      {"sandbox: {files: {/a: one, /./a: two}}", 1, "already", ""},
      {"sandbox: {files: {/a: one}}\n" + with_capability("source: {env: K}, placeholder_file: {path: /a}"), 2,
       "already", ""},
  });
}

TEST(Persistence, KeepsOnlyWhatIsInTheWorkspaceOrUnderHome) {
  const Persistence read =
      must(parsed("persistence: {save: , discard: [shell_history, ~/.cache, /tmp/], home: [~/a/, ./b]}")).persistence;
  EXPECT_EQ(std::tuple(read.save, read.discard, read.home),
            std::tuple(std::optional(Words{}), Words{"~/.cache", "/tmp"}, Words{"a", "b"}));
  EXPECT_FALSE(must(parsed("persistence: {discard: /tmp}")).persistence.save);
  expect_refused({
      {"persistence: {save: /tmp/out}", 1, "not in the workspace", "persistence.home"},
      {"persistence: {save: ~/notes}", 1, "not in the workspace", "persistence.home"},
      {"persistence: {home: ../other}", 1, "not a path under HOME", ""},
      {"persistence: {home: /etc}", 1, "not a path under HOME", ""},
  });
}

TEST(Routes, AnEmptyOrNullListAllowsNothing) {
  for (const char* empty : {"[]", "", "null", "~"}) {
    const auto network = [&](const std::string& text) { return must(parsed(text)).network; };
    EXPECT_TRUE(network(with_routes(strf("{{host: a.test, methods: {}}}", empty))).routes[0].methods.empty());
    EXPECT_TRUE(network(with_routes(strf("{{host: a.test, paths: {}}}", empty))).routes[0].paths.empty());
    EXPECT_TRUE(network(strf("network: {{https: {{allow: {}}}}}", empty)).routes.empty());
    EXPECT_TRUE(network(strf("network: {{dns: {{allow: {}}}, http: {{allow: {{host: a.test}}}}}}", empty)).dns.empty());
  }
}

TEST(Routes, NameHostsAndNothingElse) {
  const auto host = [](const char* text) { return with_routes(strf("{{host: '{}'}}", text)); };
  expect_refused({
      {host("https://api.example.com/v1"), 1, "URL", "api.example.com; a route takes `paths: [/v1]`"},
      {host("api.example.com/v1"), 1, "URL", "api.example.com"},
      {host("api.example.com:8443"), 1, "port", "`port: 8443`"},
      {host("203.0.113.7"), 1, "IP address", "name"},
      {host("[2001:db8::1]"), 1, "IP address", "name"},
      {host("0x7f.1"), 1, "ends in a number", ""},
      {host("*"), 1, "misplaced '*'", ""},
      {host("Metadata.Google.Internal."), 1, "metadata", "remove"},
      {"network: {dns: {allow: metadata}}", 1, "metadata", "remove"},
      {"network: {internal: 169.254.169.254}", 1, "metadata", "remove"},
      {"network: {internal: 10.1.2.3/8}", 1, "first address", "10.0.0.0/8"},
      {with_routes("{host: a.test, port: 53}"), 1, "resolver", ""},
      {with_routes("{host: a.test, port: 65536}"), 1, "out of range", "65535"},
      {with_routes("{host: a.test, methods: 'GET, POST'}"), 1, "several values", "list"},
      {with_routes("{host: a.test, methods: '*'}"), 1, "not an HTTP method", "[GET, POST]"},
      {with_routes("{host: a.test, methods: connect}"), 1, "tunnel", ""},
      {with_routes("{host: a.test, paths: v1}"), 1, "does not start with '/'", "/v1"},
      {with_routes("{host: a.test, paths: '/a?b=c'}"), 1, "query", ""},
      {with_routes("{host: a.test, paths: '/a/{id}'}"), 1, "template", "*"},
      {with_routes("{host: a.test, paths: '/a*'}"), 1, "inside a segment", ""},
      {with_routes("{host: a.test, paths: /a/../b}"), 1, "dot segment", ""},
  });
}

TEST(Routes, UseAtMostSixtyFourPorts) {
  std::string routes;
  for (size_t i = 0; i < kMaxRoutePorts; ++i) routes += strf("{{host: a.test, port: {}}}, ", 1000 + i);
  EXPECT_TRUE(parsed(with_routes(routes + "{host: b.test, port: 1000}")));
  expect_error(parsed(with_routes(routes + "{host: b.test}")), "more than 64 different ports");
}

TEST(Routes, CarryACapabilityOnlyWhereItBelongs) {
  const std::string first = "{host: '*.example.com', paths: '/a/**', capability: one}, ";
  expect_refused({
      {"network: {http: {allow: {host: a.test, capability: one}}}", 1, "plain http", "network.https.allow"},
      {with_routes("{host: a.example.com, capability: onee}"), 1, "not declared", "'one'"},
      {with_routes("{host: example.com, capability: one}"), 1, "outside the audience", "p.yaml:2"},
      {with_routes("{host: '*.com', capability: one}"), 1, "outside the audience", ""},
      {with_routes(first + "{host: a.example.com, paths: '/*/b', capability: two}"), 1, "overlaps", ""},
      {with_routes("{host: a.example.com, tls: passthrough, capability: one}"), 1, "passed through", ""},
      {with_routes("{host: a.test}, {host: a.test, tls: passthrough}"), 1, "only one is inspected", ""},
      {"network: {https: {allow: {host: a.test}}, tcp: {allow: {host: a.test, port: 443}}}", 1, "bypass", ""},
  });
  for (const char* second : {"paths: /b, capability: two", "methods: POST, capability: two", "port: 1, capability: two",
                             "capability: one", "methods: GET"}) {
    EXPECT_EQ(error_of(parsed(with_routes(strf("{}{{host: a.example.com, {}}}", first, second)))), "(no error)");
  }
}

TEST(Grants, AreTheSandboxsOwnOrTheHosts) {
  const Filesystem files = must(parsed(R"(
sandbox: {workspace: {path: /work/}}
filesystem:
  allow:
    - {path: /work/out, write: true}
    - {path: /tmp/x}
    - {path: /workspace}
    - {path: /work/in, source: ../in}
    - {path: ~/.cache, write: true}
    - {path: /tmp/x}
  deny: [~/.ssh/, "/work//**/*.pem"])"))
                               .filesystem;
  Words grants;
  for (const Grant& grant : files.allow) grants.push_back(strf("{} {} {}", grant.path, grant.source, grant.writable));
  EXPECT_EQ(grants, (Words{"/work/out  true", "/tmp/x  false", "/workspace /workspace false",
                           "/work/in /policies/../in false", "/home/me/.cache /home/me/.cache true"}));
  EXPECT_EQ(files.deny[0].glob, "/home/me/.ssh");
  EXPECT_EQ(files.deny[1].glob, "/work/**/*.pem");
}

TEST(Grants, TakeHomeLiterally) {
  Environment caller;
  const auto load = [&] {
    return parse_policy("filesystem: {allow: {path: ~/a}, deny: ~/a/*}", "p.yaml", "/", caller);
  };
  expect_error(load(), "HOME, which is not set");
  caller.set("HOME", "/tmp/[x]");
  EXPECT_EQ(must(load()).filesystem.allow[0].source, "/tmp/[x]/a");
  EXPECT_EQ(must(load()).filesystem.deny[0].glob, "/tmp/\\[x]/a/*");
  caller.set("HOME", "/tmp/a\\b*");
  const Words denied{must(load()).filesystem.deny[0].glob};
  EXPECT_TRUE(Globs(denied).enter_path("/tmp/a\\b*/a/key").matched());
  EXPECT_FALSE(Globs(denied).enter_path("/tmp/ab*/a/key").matched());
}

TEST(Grants, ThatCannotBeKeptAreErrors) {
  const auto grant = [](const char* keys) { return strf("filesystem:\n  allow: [{{{}}}]", keys); };
  expect_refused({
      {grant("path: /a, read: false, write: true"), 2, "write without read", "read: true"},
      {grant("path: /workspace/secret, read: false"), 2, "does not hide /workspace/secret", "filesystem.deny"},
      {grant("path: /"), 2, "root folder", ""},
      {grant("path: /a/../proc/1"), 2, "/proc/1 cannot be granted", ""},
      {grant("path: /sys"), 2, "cannot be granted", ""},
      {grant("path: /a, source: /dev/sda"), 2, "cannot be granted", ""},
      {grant("path: /a, source: .."), 2, "root folder", ""},
      {grant("path: /workspace, source: ."), 2, "the sandbox's own", "--project"},
      {grant("path: data"), 2, "not an absolute path", "source"},
      {grant("path: '/a/*'"), 2, "wildcard", ""},
      {grant("path: ~other/a"), 2, "another user's home", ""},
      {grant("path: /a}, {path: /a, write: true"), 2, "already granted", ""},
  });
}

TEST(Capabilities, TakeEachSourceAndInjection) {
  const Capability file = capability_of(
      "source: {file: key.json, json: /a/b}, inject: {header: X-Api-Key}, placeholder_env: [A, B], "
      "placeholder_file: {path: ~/.tool//key}");
  EXPECT_EQ(std::get<FileSource>(file.source).path, "/policies/key.json");
  EXPECT_EQ(std::get<FileSource>(file.source).json_pointer, "/a/b");
  EXPECT_EQ(file.inject.name, "X-Api-Key");
  EXPECT_EQ(file.placeholder_env, (Words{"A", "B"}));
  EXPECT_EQ(file.placeholder_file->path, "~/.tool/key");
  EXPECT_EQ(file.placeholder_file->content_template, "{placeholder}");
  using enum Injection::Kind;
  for (const auto& [text, kind] :
       {std::pair{"Bearer", kBearer}, std::pair{"{basic: ''}", kBasic}, std::pair{"{header: h}", kHeader},
        std::pair{"{cookie: c}", kCookie}, std::pair{"{query: q}", kQuery}}) {
    const Capability capability = capability_of(strf("source: {{env: K}}, inject: {}", text));
    EXPECT_EQ(capability.inject.kind, kind) << text;
    EXPECT_TRUE(std::holds_alternative<EnvSource>(capability.source)) << text;
  }
}

TEST(Capabilities, ThatMakeNoSenseAreErrors) {
  const auto with_key = [](const char* keys) { return with_capability(strf("source: {{env: K}}, {}", keys)); };
  expect_refused({
      {with_capability("source: {}"), 1, "exactly one kind", ""},
      {with_capability("source: {env: A, file: b}"), 1, "exactly one kind", ""},
      {with_capability("source: {env: A, json: /b}"), 1, "has none", "file"},
      {with_capability("source: {file: a, json: b.c}"), 1, "JSON Pointer", ""},
      {with_capability("source: {command: []}"), 1, "empty", ""},
      {with_capability("source: {command: gh auth token}"), 1, "no shell", "[gh, auth, token]"},
      {with_key("inject: basic"), 1, "not a value", "{basic: NAME}"},
      {with_key("inject: {header: a, query: b}"), 1, "exactly one way", ""},
      {with_key("inject: {header: Content-Length}"), 1, "frames", ""},
      {with_key(R"(inject: {header: "a\r\nb"})"), 1, "not the name of a header", ""},
      {with_key("inject: {query: a&b}"), 1, "query parameter", ""},
      {with_key("inject: {basic: 'a:b'}"), 1, "cannot hold ':'", ""},
      {with_key("placeholder_file: {path: /tmp/a, template: b}"), 1, "no {placeholder}", ""},
      {"sandbox: {env: {K: v}}\n" + with_key("placeholder_env: K"), 2, "also given a value", ""},
  });
}

TEST(Capabilities, ErrorsDoNotRepeatAPastedSecret) {
  for (const std::string& text :
       {with_capability("source: sk-hush"), with_capability("source: {env: sk-hush}"),
        with_capability("source: {value: sk-hush}"), with_capability("source: {env: K}, inject: {basic: 'a:sk-hush'}"),
        with_capability("source: {env: K}, inject: Bearer sk-hush"),
        with_capability("source: {env: K}, inject: {header: 'X-Key: sk-hush'}"),
        with_routes("{host: 'https://me:sk-hush@a.test/?key=sk-hush'}")}) {
    const auto result = parsed(text);
    ASSERT_FALSE(result) << text;
    EXPECT_FALSE((result.error().message + result.error().remedy).contains("hush")) << result.error().message;
  }
}

TEST(Warnings, EachHasItsCause) {
  const auto https = [](const char* route) { return strf("network: {{https: {{allow: {}}}}}\n", route); };
  EXPECT_EQ(warnings_in(https("{host: packages.test}") + "filesystem: {allow: {path: /usr}}"), Words{});
  const std::vector<std::pair<std::string, Words>> table = {
      {"network: {dns: {allow: [a.test, '*.c.test']}, https: {allow: [{host: b.test}, {host: x.c.test}]}}",
       {"name_without_route", "route_without_name"}},
      {https("{host: a.test, methods: []}"), {"empty_list"}},
      {https("{host: a.test, methods: PSOT}"), {"unusual_method"}},
      {https("{host: a.test, port: 80}"), {"unusual_port"}},
      {https("{host: '*.test'}"), {"broad_wildcard"}},
      {https("{host: a.test, methods: POST}") + "\napprovals: {webhook: 'https://a.test/ask'}", {"webhook_reachable"}},
      {https("{host: a.test, git: {repositories: a/b}}"), {"closed_route"}},
      {"network: {dns: {allow: a.test}, tcp: {allow: [{host: a.test, port: 1}, {host: b.test, port: 1}]}}",
       {"route_without_name"}},
      {"network: {upstream: {tls: {host: a.test, ca_file: none}}}", {"unused_tls", "missing_source"}},
      {https("{host: packages.test}") + "execution: {package_install: deny}", {"registry_route"}},
      {https("{host: a.test}") + "filesystem: {labels: {private: /a}}", {"label_closes_all"}},
      {with_capability("source: {file: none}"), {"unused_capability", "missing_source"}},
      {"filesystem: {allow: {path: /a, source: none}}", {"missing_source"}},
      {https("{host: a.test, publish: true}"), {"publish_not_gated"}},
      {https("{host: a.test, publish: true}") + "execution: {require_approval_for: publish}", {}},
      {"filesystem: {allow: {path: /usr/lib}, deny: /usr}", {"denied_grant"}},
      {"sandbox: {env: {A: $A}}", {"unexpanded_variable"}},
  };
  for (const auto& [text, codes] : table) EXPECT_EQ(warnings_in(text), codes) << text;
}

}  // namespace
}  // namespace sandboxctl::policy
