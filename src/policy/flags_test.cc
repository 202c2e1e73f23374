#include "policy/flags.h"

#include "base/path.h"
#include "policy/testing.h"
#include "policy/waivers.h"

namespace sandboxctl::policy {
namespace {

Waivers waivers(const std::string& list) { return must(Waivers::parse(std::vector{list})); }

TEST(CredentialFlag, BindsOneHostAndOpensNothing) {
  Policy policy = must(parsed(R"(
network:
  https: {allow: [{host: "*.a.test", methods: POST}, {host: x.a.test, port: 8443}, {host: b.test}]}
  http: {allow: {host: x.a.test}})"));
  must(apply_credential_flag(policy, "X.a.test=env:KEY", test_caller()));
  std::vector<std::string> routes;
  routes.reserve(policy.network.routes.size());
  for (const Route& route : policy.network.routes) {
    routes.push_back(strf("{}:{} {} {}", route.host.str(), route.port, route.methods[0], route.capability));
  }
  EXPECT_EQ(routes,
            (std::vector<std::string>{"x.a.test:443 POST credential:x.a.test", "*.a.test:443 POST ",
                                      "x.a.test:8443 GET credential:x.a.test", "b.test:443 GET ", "x.a.test:80 GET "}));
  const Capability capability = policy.credentials.capabilities.at(0);
  EXPECT_EQ(std::get<EnvSource>(capability.source).name, "KEY");
  EXPECT_EQ(capability.placeholder_env, std::vector<std::string>{"KEY"});
  EXPECT_EQ(capability.audience, std::vector{must(names::HostPattern::parse("x.a.test"))});

  must(apply_credential_flag(policy, "y.a.test=env:KEY", test_caller()));
  EXPECT_TRUE(policy.credentials.capabilities.at(1).placeholder_env.empty());
  must(apply_credential_flag(policy, "b.test=file:~/key", test_caller()));
  EXPECT_EQ(std::get<FileSource>(policy.credentials.capabilities.at(2).source).path, "/home/me/key");
  expect_error(apply_credential_flag(policy, "b.test=env:OTHER", test_caller()), "already has the capability");
  expect_error(apply_env_flag(policy, "KEY=real"), "holds the placeholder");
}

TEST(CredentialFlag, RefusesWithoutChangingThePolicyOrRepeatingASecret) {
  Policy policy = must(parsed(with_routes("{host: a.test}, {host: '*.example.com', capability: one}")));
  const std::string before = json_report("p.yaml", policy, {});
  for (const auto& [argument, cause] :
       {std::pair{"b.test=env:KEY", "no https route"}, std::pair{"a.example.com=env:KEY", "already has"},
        std::pair{"a.test=sk-hush", "HOST=env:NAME"}, std::pair{"sk-hush", "HOST=env:NAME"},
        std::pair{"a.test=env:sk-hush", "name of a variable"}, std::pair{"a.test=file:", "empty"},
        std::pair{"https://a.test=env:KEY", "URL"}, std::pair{"*.example.com=env:KEY", "not a host name"}}) {
    const auto result = apply_credential_flag(policy, argument, test_caller());
    expect_error(result, cause);
    EXPECT_TRUE(error_of(result).starts_with("--credential: ") && !error_of(result).contains("hush"));
  }
  EXPECT_EQ(json_report("p.yaml", policy, {}), before);
}

TEST(EnvFlag, ReplacesThePolicysValue) {
  Policy policy = must(parsed("sandbox: {env: {A: old}}"));
  must(apply_env_flag(policy, "A=b=c"));
  must(apply_env_flag(policy, "EMPTY="));
  ASSERT_EQ(policy.sandbox.env.size(), 2U);
  EXPECT_EQ(policy.sandbox.env[0].value, "b=c");
  expect_error(apply_env_flag(policy, "A"), "NAME=VALUE");
  expect_error(apply_env_flag(policy, "=a"), "name of a variable");
}

TEST(InputFlag, GrantsReadOnly) {
  for (const auto& [argument, inside, source] : std::vector<std::tuple<const char*, const char*, std::string>>{
           {"/srv/data/", "/workspace/data", "/srv/data/"},
           {"/srv/a.csv:in/b.csv", "/workspace/in/b.csv", "/srv/a.csv"},
           {"/srv/a:/data", "/data", "/srv/a"},
           {"/srv/12:30.log:", "/workspace/12:30.log", "/srv/12:30.log"},
           {"~/notes", "/workspace/notes", "/home/me/notes"},
           {"./here", "/workspace/here", must(absolute_path("here"))}}) {
    Policy policy;
    must(apply_input_flag(policy, argument, test_caller()));
    const Grant& grant = policy.filesystem.allow.at(0);
    EXPECT_EQ(std::tuple(grant.path, grant.source, grant.writable), std::tuple(inside, source, false));
  }
  Policy policy;
  must(apply_input_flag(policy, "/a/data", test_caller()));
  for (const auto& [argument, cause] :
       {std::pair{"/b/data", "already granted"}, std::pair{"", "empty"}, std::pair{"/", "root folder"},
        std::pair{"/proc/1", "cannot be granted"}, std::pair{"/a:/dev/a", "cannot be granted"},
        std::pair{"/a:../etc", "leads out"}, std::pair{"/a:.", "the sandbox's own"}}) {
    expect_error(apply_input_flag(policy, argument, test_caller()), cause);
  }
  EXPECT_EQ(policy.filesystem.allow.size(), 1U);
}

TEST(TierFlag, CannotGoBelowTheMinimum) {
  Policy policy = must(parsed("sandbox: {min_tier: gvisor}"));
  expect_error(apply_tier_flag(policy, "container"), "below", "gvisor");
  expect_error(apply_tier_flag(policy, "microvn"), "not a tier", "'microvm'");
  must(apply_tier_flag(policy, "microvm"));
  EXPECT_EQ(to_string(policy.sandbox.tier), "microvm");
}

TEST(Waivers, CoverWhatTheyNameAndNoMore) {
  const Waivers named = waivers("execution, memory_mb,persistence.save,network.https.allow.label,");
  for (const char* key : {"execution.commands", "sandbox.resources.memory_mb", "persistence.save"}) {
    EXPECT_TRUE(named.covers(key)) << key;
    EXPECT_FALSE(Waivers().covers(key)) << key;
  }
  for (const char* key : {"sandbox.resources.pids_max", "persistence.discard", "persistence", "executions", ""}) {
    EXPECT_FALSE(named.covers(key)) << key;
  }
}

TEST(Waivers, RefuseWhatIsNoKey) {
  const auto parse = [](const char* list) { return Waivers::parse(std::vector<std::string>{"mcp", list}); };
  expect_error(parse("executon"), "not a key", "'execution'");
  expect_error(parse("memory"), "not a key", "'memory_mb'");
  expect_error(parse("sandbox.res"), "not a key");
  expect_error(parse("*"), "not a key", "without the flag");
  expect_error(parse("websocket"), "several keys", "network.https.allow.websocket");
}

TEST(Waivers, TheSuggestionIsShortAndEnough) {
  EXPECT_EQ(suggest_waivers(std::vector<std::string>{"sandbox.resources.memory_mb", "sandbox.resources.pids_max"}),
            "memory_mb,pids_max");
  EXPECT_TRUE(waivers("max_bytes").covers("sandbox.workspace.max_bytes"));
  EXPECT_TRUE(waivers("otlp_endpoint").covers("audit.otlp_endpoint"));
}

}  // namespace
}  // namespace sandboxctl::policy
