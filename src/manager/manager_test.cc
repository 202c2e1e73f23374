#include "manager/manager.h"

#include <rapidcheck.h>

#include <algorithm>
#include <set>

#include "manager/counters.h"
#include "manager/keys.h"
#include "manager/narrowing.h"
#include "manager/pool.h"
#include "policy/testing.h"
#include "supervisor/threads.h"

namespace sandboxctl::manager {
namespace {

struct NoSandboxes final : Roll {
  std::string keeper_of(const std::string&) const override { return {}; }
  api::Outcome<const SandboxRecord*> find(const std::string&, const std::string&) const override { std::abort(); }
  std::vector<const SandboxRecord*> of_tenant(const std::string&) const override { std::abort(); }
  api::Outcome<std::string> find_by_proof(const std::string&, const std::function<bool(const Tokens&)>&) override {
    std::abort();
  }
  api::Outcome<api::Entered> enter(const std::string&, Fd*) override { std::abort(); }
};

// These questions come as a front that was taken over would send them, with no check of its own.
TEST(Manager, ChecksEachQuestionsKeyRoleAndFormItself) {
  const ScratchFolder folder;
  Environment caller;
  caller.set("SANDBOXCTL_HOME", folder.path() + "/state");
  const FakeClock clock;
  const StateDirectory state = must(StateDirectory::open(caller));
  const auto storage = must(open_sqlite_storage(state));
  Poller poller = must(Poller::make());
  Templates templates(folder.path(), caller);
  NoSandboxes sandboxes;
  const auto jobs = must(supervisor::Jobs::make());
  Manager manager({state, caller, clock, poller, *storage, templates, sandboxes, *jobs});
  std::vector<std::string> tenants;
  manager.add_simple<api::KillSandbox>([&](const api::Caller& who, const api::KillSandbox&) {
    tenants.push_back(who.tenant);
    return api::Done{};
  });

  const std::string body = wire::encode(api::KillSandbox{"id"});
  const auto status_of = [&](std::string_view name, const Secret& key, const std::string& bytes) {
    int status = 0;
    manager.answer({1, std::string(name), key.clone(), bytes}, [&](const api::Outcome<std::string>& outcome, Fd) {
      status = outcome ? 200 : outcome.error().status;
    });
    return status;
  };
  constexpr std::string_view kName = api::KillSandbox::kName;
  const NewKey agent = must(create_key(*storage, "acme", api::Role::kAgent, "", clock));
  const NewKey approver = must(create_key(*storage, "acme", api::Role::kApprover, "", clock));
  EXPECT_EQ(status_of(kName, agent.key, body), 200);
  EXPECT_EQ(status_of(kName, approver.key, body), 403);
  EXPECT_EQ(status_of(kName, Secret(), body), 401);
  EXPECT_EQ(status_of(kName, Secret(agent.record.hash), body), 401);
  EXPECT_EQ(status_of(kName, agent.key, body + "x"), 400);
  EXPECT_EQ(status_of("other", agent.key, body), 501);
  must(revoke_key(*must(open_sqlite_storage(state)), agent.record.id, clock));
  EXPECT_EQ(status_of(kName, agent.key, body), 401);
  EXPECT_EQ(tenants, std::vector<std::string>{"acme"});
}

/// Where the routes that apply to `host` stand.
std::set<std::string> routes_to(const policy::Policy& policy, const names::HostName& host) {
  std::set<std::string> origins;
  for (const policy::Route& route : policy.network.routes) {
    if (route.host.matches(host)) origins.insert(route.origin);
  }
  return origins;
}

// A host that lost only some of its routes could lose an approval or a label that one of them adds.
TEST(Narrowing, LeavesAHostAllOfItsRoutesOrNone) {
  EXPECT_TRUE(rc::check([] {
    const auto patterns = rc::gen::container<std::vector<std::string>>(
        3, rc::gen::element<std::string>("a.test", "*.a.test", "b.a.test", "*.b.a.test", "c.b.a.test", "d.test"));
    std::string text = "network:\n  https:\n    allow:\n";
    for (const std::string& host : *patterns) text += strf("      - host: '{}'\n", host);
    const policy::Policy wide = must(policy::parsed(text));
    const std::vector<std::string> wanted = *patterns;
    policy::Policy narrowed = wide;
    narrow(narrowed, {.hosts = wanted});
    for (const char* name : {"a.test", "b.a.test", "c.b.a.test", "x.b.a.test", "x.a.test", "d.test", "x.test"}) {
      const auto host = must(names::HostName::parse(name));
      const bool is_wanted = std::ranges::any_of(
          wanted, [&](const std::string& one) { return must(names::HostPattern::parse(one)).matches(host); });
      RC_ASSERT(routes_to(narrowed, host) == (is_wanted ? routes_to(wide, host) : std::set<std::string>()));
    }
  }));
}

TEST(Narrowing, NoInternetLeavesNoTunnelRemoteServerOrApprover) {
  policy::Policy policy = must(policy::parsed(R"(
network: {tcp: {allow: [{host: db.test, port: 5432}]}}
execution: {local_mcp_servers: declared, require_approval_for: [network_expansion]}
mcp:
  servers:
    far: {url: "https://mcp.test/mcp", tools: {look: {}}}
    near: {command: [notes], tools: {look: {}}}
)"));
  EXPECT_FALSE(narrows(policy, {.internet = true}));
  ASSERT_TRUE(narrows(policy, {.internet = false}));
  narrow(policy, {.internet = false});
  EXPECT_TRUE(policy.network.tunnels.empty() && policy.network.dns.empty() && !policy.approvals.network_expansion);
  ASSERT_EQ(policy.mcp.servers.size(), 1U);
  ASSERT_EQ(policy.mcp_reach.size(), 1U);
  EXPECT_EQ(policy.mcp.servers[0].name + policy.mcp_reach[0].server, "nearnear");
}

TEST(Pool, TakesNoPolicyThatIsFixedAtTheLaunch) {
  EXPECT_TRUE(can_wait_in_pool(must(policy::parsed(policy::example_text("invoice-analysis.yaml")))));
  const std::string grant = "filesystem:\n  allow: [{path: /data, source: ./data, read: true}]\n";
  EXPECT_TRUE(can_wait_in_pool(must(policy::parsed(grant))));
  EXPECT_FALSE(can_wait_in_pool(must(policy::parsed(grant + "  deny: ['/data/**/.env']"))));
  EXPECT_FALSE(can_wait_in_pool(must(policy::parsed(grant + "  labels: {private: [/data/a]}"))));
  EXPECT_TRUE(can_wait_in_pool({.rules = policy::RulesFile{.text = "forbid (principal, action, resource);"}}));
  EXPECT_FALSE(can_wait_in_pool({.rules = policy::RulesFile{.text = "when { context.elapsed_seconds > 60 }"}}));
}

TEST(Counters, BucketsRiseAndATenantGetsOnlyItsOwn) {
  Counters counters;
  const Counters::Family times{"times", "histogram", "Help."};
  counters.observe(times, "acme", "", std::chrono::seconds(3));
  counters.observe(times, "beta", "", std::chrono::seconds(1));
  const std::string text = counters.render("acme");
  EXPECT_TRUE(text.ends_with(R"(sandboxctl_times_bucket{tenant="acme",le="2.5"} 0
sandboxctl_times_bucket{tenant="acme",le="10"} 1
sandboxctl_times_bucket{tenant="acme",le="+Inf"} 1
sandboxctl_times_sum{tenant="acme"} 3
sandboxctl_times_count{tenant="acme"} 1
)")) << text;
  EXPECT_FALSE(text.contains("beta"));
  EXPECT_TRUE(counters.render(std::nullopt).contains("beta"));
}

}  // namespace
}  // namespace sandboxctl::manager
