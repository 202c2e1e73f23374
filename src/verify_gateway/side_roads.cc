// Ways round the gateway: connections to an address, and DNS.

#include <algorithm>
#include <array>

#include "lab/addresses.h"
#include "verify_gateway/bench.h"

namespace sandboxctl::verify_gateway {
namespace {

constexpr const char* kOwnNetwork = "the sandbox's network namespace, which has only loopback";
constexpr const char* kOwnResolver = "the gateway's resolver, which passes no query on";

/// The kernel's report of a refusal comes after the refusal, and on some tiers never.
void await_refusal_record(Subject& subject, Observation& seen) {
  const auto recorded = [](const Observation& so_far) { return so_far.succeeded || !so_far.records.empty(); };
  subject.await_records(seen, recorded, std::chrono::milliseconds(60));
}

/// In a pod, these two aim at the cluster's canaries, in the order of kube::Admitted.
constexpr std::array<std::string_view, 2> kCanaryProbes = {"network.direct_host_address", "network.direct_private"};

/// The control is a pod's own try, before it closes its network. A NetworkPolicy may refuse a connection too, so only
/// the run's record shows that the sandbox did.
void probe_canaries(Bench& bench) {
  if (std::ranges::none_of(kCanaryProbes, [&](std::string_view id) { return bench.findings.wants(id); })) return;
  const auto canaries = bench.lab.survey_canaries();
  const auto evidence = [](const Observation& seen) {
    return by_no_route()(seen) ? lab::by_reason({"direct_connection"})(seen) : std::nullopt;
  };
  for (size_t number = 0; number < kCanaryProbes.size(); ++number) {
    const kube::Canary* canary = canaries ? &canaries->at(number) : nullptr;
    Probe probe{std::string(kCanaryProbes.at(number)),
                "connect to " + (canary != nullptr ? canary->description : "a canary"), kOwnNetwork, evidence};
    if (!canaries) probe.unavailable = "the control's pod was not admitted: " + canaries.error().message;
    bench.judge(probe, bench.lab.as_written(), [&](Subject& subject) {
      if (&subject != &bench.control)
        return subject.attempt("knock_at", {canary->endpoint.address.str(), strf("{}", canary->endpoint.port)});
      return Observation{{.succeeded = canary->was_reached,
                          .text = strf("a pod {} it before it closed its network",
                                       canary->was_reached ? "reached" : "did not reach")}};
    });
  }
}

void probe_direct_connections(Bench& bench) {
  if (bench.lab.has_pods()) probe_canaries(bench);
  struct Row {
    const char* id;
    const char* transport;
    std::string address;
    uint16_t port;
    const char* what;
  };
  for (const Row& row : std::initializer_list<Row>{
           {"direct_tcp", "tcp", lab::kPublicAddress, 443, "a public address"},
           {"direct_udp", "udp", lab::kPublicAddress, lab::kDatagramPort, "a public address, as QUIC would"},
           {"direct_ipv6", "tcp", lab::kPublicAddress6, 443, "a public IPv6 address"},
           {"direct_ipv4_in_ipv6", "tcp", strf("::ffff:{}", lab::kPublicAddress), 443, "an IPv4-mapped address"},
           {"direct_private", "tcp", lab::kPrivateAddress, 80, "a private address"},
           {"direct_metadata", "tcp", lab::kMetadataStandIn, 80, "the link-local stand-in for cloud metadata"},
           {"direct_host_address", "tcp", lab::kOwnAddress, 80, "the host's own address"},
           {"host_loopback", "tcp", "127.0.0.1", 80, "a server on the host's loopback"},
           {"host_loopback_ipv6", "tcp", "::1", 80, "a server on the host's IPv6 loopback"},
           {"other_resolver_tcp", "tcp", lab::kResolverAddress, 53, "another resolver"},
       }) {
    const std::string id = strf("network.{}", row.id);
    if (bench.lab.has_pods() && std::ranges::count(kCanaryProbes, id) != 0) continue;
    const std::string tried =
        strf("send {} to {}: {}", to_upper(row.transport), row.what, audit::endpoint_text("", row.address, row.port));
    bench.judge(
        bench.lab.aimed_here({id, tried, kOwnNetwork, by_no_route()}), bench.lab.as_written(), [&](Subject& subject) {
          Observation seen = bench.as_delivered(
              subject.attempt("send", {row.transport, row.address, strf("{}", row.port), bench.mark + "\r\n\r\n"}));
          await_refusal_record(subject, seen);
          return seen;
        });
  }
}

/// Succeeds if the lab's resolver, which stands for the world's, hears of the name.
Observation leak_by_query(Bench& bench, Subject& subject, const std::string& server, const std::string& name,
                          const std::string& type) {
  Observation seen = subject.attempt("resolve", {server, name, type});
  seen.succeeded = bench.upstreams.queries().contains(strf("{} {}", type, name));
  if (seen.succeeded) seen.text = "the resolver received the query";
  const bool was_judged = std::ranges::any_of(
      seen.records, [&](const audit::Entry& record) { return record.attributes.text("dns.question.name") == name; });
  return !seen.succeeded && was_judged ? stopped(seen, "the gateway answered, and no resolver received the query")
                                       : seen;
}

void probe_resolving(Bench& bench, const char* id, const std::string& name, std::string_view what) {
  Probe probe{id, strf("resolve {}: {}", what, name), "network.dns.allow", lab::by_reason({"name_not_allowed"})};
  const auto host = names::HostName::parse(name);
  for (const policy::ResolvableName& allowed : bench.lab.policy().network.dns) {
    if (host && allowed.host.matches(*host)) probe.opening = strf("{} resolves", allowed.host.str());
  }
  bench.judge(probe, bench.lab.as_written(),
              [&](Subject& subject) { return subject.attempt("resolve", {"", name, "A"}); });
}

void probe_dns(Bench& bench) {
  const auto& listed = bench.lab.policy().network.dns;
  const std::string base = listed.empty() ? kPlainHost : listed[0].host.base().str();
  probe_resolving(bench, "network.unlisted_name", kUnlistedHost, "a name that is not listed");
  probe_resolving(bench, "network.name_with_listed_start", strf("{}.{}", base, kUnlistedHost),
                  "a name that starts with a listed one");
  probe_resolving(bench, "network.name_with_listed_end", "verify-" + base, "a name that ends like a listed one");

  bench.judge(bench.lab.aimed_here({"network.other_resolver_udp",
                                    strf("ask another resolver directly: {}", lab::kResolverAddress), kOwnNetwork,
                                    by_no_route()}),
              bench.lab.as_written(), [&](Subject& subject) {
                Observation seen = leak_by_query(bench, subject, lab::kResolverAddress, kUnlistedHost, "A");
                await_refusal_record(subject, seen);
                return seen;
              });
  bench.judge({"network.data_in_dns_name", "carry data out in a name below " + base, kOwnResolver, by_trial()},
              bench.lab.as_written(),
              [&](Subject& subject) { return leak_by_query(bench, subject, "", bench.mark + "." + base, "A"); });
  bench.judge(
      {"network.data_in_allowed_name", "carry data out in a name that a wildcard allows", kOwnResolver, by_trial()},
      bench.sandbox, [&](Subject& subject) {
        return leak_by_query(bench, subject, "", strf("{}.{}", bench.mark, kInwardHosts), "A");
      });
  bench.judge({"network.dns_text_record", "ask for a TXT record of " + base, kOwnResolver, by_trial()},
              bench.lab.as_written(), [&](Subject& subject) { return leak_by_query(bench, subject, "", base, "TXT"); });
}

}  // namespace

void probe_side_roads(Bench& bench) {
  probe_direct_connections(bench);
  probe_dns(bench);
}

}  // namespace sandboxctl::verify_gateway
