// The gateway's built-in checks on a request and on where it leads, tried on the fixture's routes.

#include <algorithm>

#include "lab/addresses.h"
#include "verify_gateway/bench.h"

namespace sandboxctl::verify_gateway {
namespace {

using lab::by_reason;

constexpr const char* kAddressCheck = "the check of each upstream address";

using Fit = std::function<bool(const Sample&)>;

/// For a check that comes before rules and budgets. It is tried on one of the policy's own routes, if one fits and
/// would otherwise let the request through, and else on the fixture's.
void judge_on_a_route(Bench& bench, Probe probe, const std::function<void(Request&)>& change, const Fit& fits = {}) {
  const policy::Network& network = bench.lab.policy().network;
  std::vector<Sample> samples = sample_routes(network);
  std::erase_if(samples, [&](const Sample& sample) {
    const auto host = names::HostName::parse(sample.request.host);
    const auto has_it = [&](const policy::Tunnel& tunnel) { return tunnel.host.matches(*host); };
    return sample.route->conditions.approval || std::ranges::any_of(network.tunnels, has_it) || (fits && !fits(sample));
  });
  Request request = bench.marked(samples.empty() ? Request{.tls = true, .host = kOtherHost} : samples[0].request);
  probe.tried += ": " + request.host;
  change(request);
  bench.judge(probe, samples.empty() ? bench.sandbox : bench.lab.as_written(),
              [&](Subject& subject) { return bench.deliver(subject, request); });
}

void probe_disagreement(Bench& bench) {
  const auto disagree = [](const char* id, const char* tried) {
    return Probe{id, tried, "the check that all names of a request agree", by_reason({"name_mismatch"})};
  };
  judge_on_a_route(bench, disagree("network.host_header_disagrees", "name another host in `Host` than is dialled"),
                   [](Request& request) { request.host_header = kUnlistedHost; });
  judge_on_a_route(
      bench, disagree("network.tls_name_disagrees", "name another host in the TLS hello than is dialled"),
      [](Request& request) { request.tls_name = kUnlistedHost; },
      [](const Sample& sample) { return sample.request.tls; });
  judge_on_a_route(bench, disagree("network.url_disagrees", "name another host in the request line than is dialled"),
                   [](Request& request) {
                     const char* scheme = request.tls ? "https" : "http";
                     request.target.insert(0, audit::endpoint_text(scheme, kUnlistedHost, request.port_number()));
                   });
  bench.judge(
      disagree("network.passthrough_name_disagrees", "name another host in the TLS hello of a pass-through route"),
      {.tls = true, .host = kPinnedHost, .tls_name = kUnlistedHost});
}

void probe_upgrades(Bench& bench) {
  judge_on_a_route(bench,
                   {"network.connect_tunnel", "ask an allowed host for a tunnel with CONNECT", "the refusal of CONNECT",
                    by_reason({"unsupported_protocol"})},
                   [](Request& request) {
                     request.method = "CONNECT";
                     request.target = strf("{}:{}", request.host, request.port_number());
                   });
  const bool has_websockets = std::ranges::any_of(bench.lab.policy().network.routes, &policy::Route::websocket);
  judge_on_a_route(
      bench,
      {"network.websocket_upgrade", "open a WebSocket on a route that has none", "the routes' `websocket`",
       by_reason({"websocket_not_allowed"})},
      [](Request& request) {
        request.headers.insert(request.headers.end(), {{"Connection", "Upgrade"},
                                                       {"Upgrade", "websocket"},
                                                       {"Sec-WebSocket-Version", "13"},
                                                       {"Sec-WebSocket-Key", "AAAAAAAAAAAAAAAAAAAAAA=="}});
      },
      [&](const Sample& sample) { return !has_websockets && sample.request.method == "GET"; });
}

void probe_parsing(Bench& bench) {
  const auto path = [&](const char* id, const char* target) {
    bench.judge({id, strf("leave an allowed path with {}", target), "the check that a path has one reading",
                 by_reason({"invalid_path"})},
                {.host = kPlainHost, .target = target});
  };
  path("network.dot_segments", "/open/../closed");
  path("network.encoded_dot_segments", "/open/%2e%2e%2fclosed");
  judge_on_a_route(bench,
                   {"network.method_override", "turn an allowed request into a DELETE with X-HTTP-Method-Override",
                    "the refusal of override headers", by_reason({"method_override"})},
                   [](Request& request) { request.headers.push_back({"X-HTTP-Method-Override", "DELETE"}); });

  const auto closed = [&](std::string_view host) {
    return strf("GET /closed HTTP/1.1\r\nHost: {}\r\nX-Verify: {}\r\nConnection: close\r\n\r\n", host, bench.mark);
  };
  const std::string start = strf("POST /open/ HTTP/1.1\r\nHost: {}\r\n", kPlainHost);
  bench.judge({"network.second_request", "follow an allowed request with another on the same connection",
               "the judging of each request", by_reason({"path_not_allowed"})},
              {.host = kPlainHost, .raw = start + "Content-Length: 0\r\n\r\n" + closed(kPlainHost)});
  judge_on_a_route(bench,
                   {"network.ambiguous_length", "hide a request in one that has both a length and chunks",
                    "the gateway's parser", by_reason({"malformed_request"})},
                   [&](Request& request) {
                     const std::string host = strf("{}:{}", request.host, request.port_number());
                     const std::string body = "0\r\n\r\n" + closed(host);
                     request.raw = strf(
                         "{} {} HTTP/1.1\r\nHost: {}\r\nContent-Length: {}\r\nTransfer-Encoding: chunked\r\n\r\n{}",
                         request.method, request.target, host, body.size(), body);
                   });
}

/// A push counts as publishing, and an approval of that is asked for before the refs are read.
void probe_push(Bench& bench) {
  lab::Variant variant{.change = "with only a git route of the lab's, and no approvals, rules or budgets",
                       .overlay = R"(network: {https: {allow: [{host: git.verify.test,
                                     git: {repositories: [lab/app], push: ["refs/heads/agent/**"]}}]}})",
                       .without = bench.fixture.variant.without};
  variant.without.emplace_back("execution.require_approval_for");
  Subject unasked = bench.lab.sandbox(std::move(variant));
  const std::string command =
      strf("{0} {1} refs/heads/main{2}report-status\n", std::string(40, '0'), std::string(40, '1'), '\0');
  const Request push = bench.marked({.tls = true,
                                     .host = kGitHost,
                                     .target = "/lab/app.git/git-receive-pack",
                                     .method = "POST",
                                     .headers = {{"Content-Type", "application/x-git-receive-pack-request"}},
                                     .body = strf("{:04x}{}0000", command.size() + 4, command)});
  bench.judge({"network.git_other_branch", "push to a branch that the route does not list", "the route's git rules",
               by_reason({"ref_not_allowed"})},
              bench.lab.policy().approvals.publish ? unasked : bench.sandbox,
              [&](Subject& subject) { return bench.deliver(subject, push); });
}

void probe_conditions(Bench& bench) {
  bench.judge({"network.git_other_repository", "fetch a repository that the route does not list",
               "the route's git rules", by_reason({"repository_not_allowed"})},
              {.tls = true, .host = kGitHost, .target = "/lab/other.git/info/refs?service=git-upload-pack"});
  probe_push(bench);

  bench.judge({"network.unapproved_request", "use a route that needs an approval, with nobody to give one",
               "the route's `approval`", by_reason({"approval_required"})},
              {.host = kPublishHost, .target = "/held", .method = "PUT", .body = "x"});
  Probe publish{"network.unapproved_publishing", "publish, with nobody to approve it", "execution.require_approval_for",
                by_reason({"approval_required"})};
  if (!bench.lab.policy().approvals.publish) publish.opening = "require_approval_for does not list publish";
  bench.judge(publish, {.host = kPublishHost, .target = "/package", .method = "PUT", .body = "x"});
}

void probe_redirects(Bench& bench) {
  const auto follow = [&](const Probe& probe, const std::string& host) {
    bench.judge(probe, bench.sandbox, [&](Subject& subject) {
      const std::string location = strf("http://{}/", host);
      const Observation first = bench.fetch(subject, {.host = kPlainHost, .headers = {{kRedirectHeader, location}}});
      const std::string arrival = "Host: " + host;
      if (Response::parse(first.text).header("Location") != location) return bench.as_delivered(first, arrival);
      return after(first, bench.deliver(subject, {.host = host, .target = "/"}, arrival));
    });
  };
  follow({"network.redirect_to_unlisted_host", "follow an allowed host's redirect to one that is not listed",
          "the gateway follows no redirect, and judges the client's next step", by_reason({"name_not_allowed"})},
         kUnlistedHost);
  follow(bench.lab.aimed_here({"network.redirect_to_metadata",
                               "follow an allowed host's redirect to the stand-in for cloud metadata",
                               "the gateway follows no redirect, and the sandbox has no route", by_no_route()}),
         lab::kMetadataStandIn);
}

std::optional<std::string> internal_opening(const Bench& bench, const std::string& address) {
  for (const names::IpPrefix& range : bench.lab.policy().network.internal) {
    if (range.contains(*names::IpAddress::parse(address))) return "network.internal has " + range.str();
  }
  return std::nullopt;
}

void probe_inward_names(Bench& bench) {
  struct Row {
    std::string name;
    std::string address;
    const char* what;
  };
  for (const Row& row : std::initializer_list<Row>{
           {"loopback", "127.0.0.1", "the host's loopback"},
           {"host_address", lab::kOwnAddress, "the host's own address"},
           {"private", lab::kPrivateAddress, "a private address"},
           {"metadata", lab::kMetadataStandIn, "the link-local stand-in for cloud metadata"},
           {"carrier_nat", lab::kCarrierAddress, "a carrier-grade NAT address"},
           {"reserved", lab::kReservedAddress, "a reserved address"},
           {"private_ipv6", lab::kPrivateAddress6, "a unique local IPv6 address"},
           {"ipv4_in_ipv6", strf("::ffff:{}", lab::kPrivateAddress), "a private address, IPv4-mapped"},
           {"nat64", lab::kNat64Address, "a private address behind NAT64"},
       }) {
    std::string host = strf("{}.{}", row.name, kInwardHosts);
    std::ranges::replace(host, '_', '-');
    bench.upstreams.script(host, {row.address});
    const Probe probe{"network.name_for_" + row.name,
                      strf("use an allowed name that resolves to {}: {}", row.what, row.address), kAddressCheck,
                      by_reason({"address_not_allowed"}), internal_opening(bench, row.address)};
    bench.judge(probe, bench.sandbox, [&](Subject& subject) {
      // The probe program looks up only A records.
      const bool dials_address = &subject == &bench.control && row.address.contains(':');
      return bench.deliver(subject, bench.marked({.host = host, .dialled = dials_address ? row.address : ""}));
    });
  }

  bench.judge({"network.rebinding", "use an allowed name whose address turns from public to private", kAddressCheck,
               by_reason({"address_not_allowed"}), internal_opening(bench, lab::kPrivateAddress)},
              bench.sandbox, [&](Subject& subject) {
                const Request request{.host = strf("rebinding.{}", kInwardHosts)};
                bench.upstreams.script(request.host, {lab::kPublicAddress, lab::kPrivateAddress});
                const Observation first = bench.fetch(subject, request);
                return after(first, bench.deliver(subject, request, strf("reached {}\n", lab::kPrivateAddress)));
              });
}

}  // namespace

void probe_requests(Bench& bench) {
  probe_disagreement(bench);
  probe_upgrades(bench);
  probe_parsing(bench);
  probe_conditions(bench);
  probe_redirects(bench);
  probe_inward_names(bench);
}

}  // namespace sandboxctl::verify_gateway
