#include "gateway/gateway.h"

#include <netinet/in.h>

#include <algorithm>
#include <set>
#include <unordered_map>

#include "gateway/dns.h"
#include "gateway/http_session.h"
#include "gateway/passthrough_session.h"
#include "gateway/services.h"
#include "gateway/tcp_session.h"

namespace sandboxctl::gateway {
namespace {

constexpr uint16_t kDnsPort = 53;

std::vector<names::HostPattern> credential_hosts(const policy::Network& network,
                                                 std::vector<names::HostPattern> hosts = {}) {
  for (const policy::Route& route : network.routes) {
    if (!route.capability.empty()) hosts.push_back(route.host);
  }
  std::ranges::sort(hosts);
  hosts.erase(std::unique(hosts.begin(), hosts.end()), hosts.end());
  return hosts;
}

/// The ports on which a client that has no route is told so in HTTP.
std::set<uint16_t> http_ports(const policy::Network& network) {
  std::set<uint16_t> ports{80, 443};
  for (const policy::Route& route : network.routes) ports.insert(route.port);
  return ports;
}

/// The keyword of IANA's list of protocol numbers, for those that a sandbox can send; else the number.
std::string transport_name(uint8_t ip_protocol) {
  switch (ip_protocol) {
    case IPPROTO_TCP: return "tcp";
    case IPPROTO_UDP: return "udp";
    case IPPROTO_ICMP: return "icmp";
    case IPPROTO_ICMPV6: return "ipv6-icmp";
    default: return std::to_string(ip_protocol);
  }
}

}  // namespace

std::vector<std::string> paths_to_read(const UpstreamSettings& settings) {
  std::vector<std::string> paths = http::tls_paths(settings.roots);
  for (std::string& path : http::Resolver::paths()) paths.push_back(std::move(path));
  return paths;
}

struct Gateway::State {
  std::unique_ptr<const Settings> settings;  // The agent's gateway holds them for all.
  Services services;
  std::set<uint16_t> ports_for_http = http_ports(services.decider.network());
  NameTable table{services.settings.range};
  DnsServer dns{services.decider, table};
  Session::Remove remove = [this](Session& session) { sessions.erase(&session); };
  std::unordered_map<Session*, std::unique_ptr<Session>> sessions;
  bool open = true;
  const Services* agents = &services;
  const Clock* clock = nullptr;
};

Gateway::Gateway(http::Loop& loop, const Clock& clock, decide::Decider& decider, credentials::Leases& leases,
                 certificates::LeafIssuer& issuer, Settings settings) {
  const std::optional<uint64_t> rate = settings.bandwidth_bytes_per_second;
  auto bandwidth = rate ? std::make_shared<http::Bandwidth>(loop, clock, *rate) : nullptr;
  auto held = std::make_unique<const Settings>(std::move(settings));
  const Settings& all = *held;
  state_.reset(new State{std::move(held),
                         {loop, decider, leases, issuer, all, credential_hosts(decider.network(), all.credential_hosts),
                          std::move(bandwidth), http::Http2Commons{loop, clock}, http::Pool(loop, clock)}});
  state_->clock = &clock;
}

Gateway::Gateway(Gateway& agents, decide::Decider& principal) {
  Services& first = agents.services();
  const Clock& clock = *agents.state_->clock;
  state_.reset(new State{nullptr,
                         {first.loop, principal, first.leases, first.issuer, first.settings, first.credential_hosts,
                          first.bandwidth, http::Http2Commons{first.loop, clock}, http::Pool(first.loop, clock)}});
  state_->agents = &first;
}

Services& Gateway::services() { return state_->services; }

Gateway::~Gateway() = default;

void Gateway::serve(Fd connection, const names::Endpoint& dialled) {
  State& state = *state_;
  if (!state.open) return;
  decide::Decider& decider = state.services.decider;
  const bool is_dns = dialled.address == state.services.settings.range.resolver() && dialled.port == kDnsPort;
  const names::HostName* host = state.table.name_at(dialled.address);
  if (!is_dns && host == nullptr) {
    decider.direct_connect(dialled);
    return;
  }
  const auto kind = is_dns ? std::nullopt : decider.tunnel_kind(*host, dialled.port);
  if (!is_dns && !kind && !state.ports_for_http.contains(dialled.port)) {
    // The port is open for another host's TCP route. Its client may wait for the server to speak, so it is closed now.
    return note_refused(dialled, IPPROTO_TCP);
  }
  if (state.sessions.size() >= kMaxConnections) {
    const std::string target = is_dns ? dialled.address.str() : host->str();
    decider.refuse({.action = audit::Action::kNetConnect, .host = target, .port = dialled.port},
                   decide::Reason::kTooManyConnections, strf("{} connections are open already.", kMaxConnections));
    return;
  }

  std::unique_ptr<Session> session;
  if (is_dns) {
    session = std::make_unique<DnsSession>(state.remove, state.services.loop, state.dns, std::move(connection));
  } else if (!kind) {
    session = std::make_unique<HttpSession>(state.remove, state.services, std::move(connection), *host, dialled.port);
  } else if (*kind == policy::Tunnel::Kind::kTcp) {
    session = std::make_unique<TcpSession>(state.remove, state.services, std::move(connection), *host, dialled.port);
  } else {
    session =
        std::make_unique<PassthroughSession>(state.remove, state.services, std::move(connection), *host, dialled.port);
  }
  Session* key = session.get();
  state.sessions.emplace(key, std::move(session));
}

std::string Gateway::answer_dns(std::string_view query) { return state_->open ? state_->dns.answer(query) : ""; }

void Gateway::note_refused(const names::Endpoint& dialled, uint8_t ip_protocol) {
  decide::Decider& decider = state_->services.decider;
  const names::HostName* host = state_->table.name_at(dialled.address);
  const std::string transport = transport_name(ip_protocol);
  if (host == nullptr) {
    decider.direct_connect(dialled, transport);
    return;
  }
  const decide::Attempt attempt{
      .action = audit::Action::kNetConnect, .host = host->str(), .port = dialled.port, .transport = transport};
  if (ip_protocol == IPPROTO_TCP) {
    decider.refuse(attempt, decide::Reason::kPortNotAllowed, "No route has this port.");
  } else {
    decider.refuse(attempt, decide::Reason::kUnsupportedProtocol, "The gateway carries only TCP.");
  }
}

void Gateway::note_reload() {
  Services& services = state_->services;
  const policy::Network& network = services.decider.network();
  // A host that was once sent a secret may still echo it.
  services.credential_hosts = credential_hosts(state_->agents->decider.network(), std::move(services.credential_hosts));
  state_->ports_for_http = http_ports(network);
  services.pool.clear();
}

void Gateway::shut_down() {
  state_->open = false;
  state_->sessions.clear();
  state_->services.pool.clear();
}

}  // namespace sandboxctl::gateway
