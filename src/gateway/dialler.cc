#include "gateway/dialler.h"

#include "gateway/refusals.h"

namespace sandboxctl::gateway {
namespace {

using decide::Reason;

std::optional<names::IpAddress> address_of(const http::Opening::Way& way) {
  return way.address ? std::optional(way.address->address()) : std::nullopt;
}

}  // namespace

Dialler::Dialler(Services& services, const names::HostName& host, uint16_t port, Traffic traffic,
                 http::Listener& listener)
    : services_(services), host_(host), port_(port), traffic_(traffic), listener_(listener) {
  // Under a wildcard route the sandbox chooses the name, which leaves in the lookup even if nothing answers.
  if (auto charged = services_.decider.charge_outbound(host_.str().size()); !charged) {
    failure_ = std::move(charged).error();
    return;
  }
  deadline_ = services_.loop.after(kPatience, [this] {
    give_up(Reason::kUpstreamTimeout,
            strf("No connection to {} was made in {} seconds.", host_.str(), kPatience.count()));
    listener_.on_ready();
  });
  opening_.emplace(services_.loop, services_.resolver, services_.settings.upstream.proxies,
                   http::Opening::Target{host_, port_, traffic_ == Traffic::kPlainHttp,
                                         services_.decider.network().upstream.proxy_resolves_names},
                   static_cast<Observer&>(*this));
}

std::vector<names::ApprovedAddress> Dialler::approve(const std::vector<names::IpAddress>& addresses) {
  const Settings& settings = services_.settings;
  std::vector<names::ApprovedAddress> approved;
  std::optional<std::pair<names::IpAddress, names::AddressClass>> refused;
  for (const names::IpAddress& address : addresses) {
    const auto verdict = names::ApprovedAddress::approve(address, settings.internal, settings.own_addresses);
    if (verdict) {
      approved.push_back(*verdict);
    } else if (!refused || verdict.error() == names::AddressClass::kMetadata) {
      refused.emplace(address, verdict.error());
    }
  }
  if (approved.empty() && refused) refuse_address(refused->first, refused->second);
  return approved;
}

// The log has the address; the sandbox learns only its class, since it has no business mapping the host's network.
void Dialler::refuse_address(const names::IpAddress& address, names::AddressClass address_class) {
  const std::string& host = host_.str();
  const std::string text = address.str();
  const decide::Attempt attempt{.action = audit::Action::kNetConnect, .host = host, .port = port_, .address = text};
  if (address_class == names::AddressClass::kMetadata) {
    failure_ = services_.decider.refuse(attempt, Reason::kMetadataEndpoint,
                                        strf("{} resolves to a cloud metadata address, which no policy opens.", host));
    return;
  }
  failure_ = services_.decider.refuse(
      attempt, Reason::kAddressNotAllowed,
      strf("{} resolves to an address that is not public ({}).", host, to_string(address_class)),
      "If that is intended, ask the operator to add the address, which is in the audit log, to network.internal.");
}

bool Dialler::may_try(const Way& way) {
  if (failure_) return false;
  const std::string proxy = way.proxy != nullptr ? way.proxy->authority() : "";
  auto permit = way.address ? services_.decider.net_connect(host_, port_, *way.address, proxy)
                            : services_.decider.net_connect(host_, port_, proxy);
  if (!permit) {
    failure_ = std::move(permit).error();
    return false;
  }
  permits_.emplace_back(address_of(way), std::move(*permit));
  return true;
}

void Dialler::on_way_failed(const Way& way, const Error& error) {
  const Reason reason = way.proxy != nullptr ? Reason::kUpstreamProxy : Reason::kUpstreamUnreachable;
  for (const auto& [address, permit] : permits_) {
    if (address == address_of(way)) services_.decider.record_effect(permit, {.error = reason, .detail = error.message});
  }
  // Idle connections must not keep the next request from a descriptor.
  if (error.errnum == EMFILE || error.errnum == ENFILE) services_.pool.clear();
}

void Dialler::on_opened(Result<Fd, http::Opening::Fault> socket) {
  using Kind = http::Opening::Fault::Kind;
  const http::Proxies& proxies = services_.settings.upstream.proxies;
  const bool plain = traffic_ == Traffic::kPlainHttp;
  if (socket) {
    socket_ = std::move(*socket);
  } else if (const auto& [kind, words] = socket.error(); kind == Kind::kUnresolved) {
    const bool proxied = (plain ? proxies.http : proxies.https) && !proxies.exempts(host_, port_);
    give_up(Reason::kUpstreamUnresolved, strf("The host cannot resolve {}: {}.", host_.str(), words),
            proxied ? "If only the parent proxy can, ask the operator for network.upstream.proxy_resolves_names." : "");
  } else if (kind == Kind::kProxy) {
    give_up(Reason::kUpstreamProxy,
            strf("The parent proxy gave no connection to port {} of {}: {}.", port_, host_.str(), words),
            strf("Ask the operator to check {} and NO_PROXY on the host. A proxy that judges by name needs "
                 "network.upstream.proxy_resolves_names.",
                 plain ? "HTTP_PROXY" : "HTTPS_PROXY"));
  } else {
    give_up(Reason::kUpstreamUnreachable, strf("Port {} of {} is out of reach: {}.", port_, host_.str(), words));
  }
  listener_.on_ready();
}

decide::Decision<Fd> Dialler::poll() {
  if (failure_) return std::unexpected(*failure_);
  return std::move(socket_);
}

void Dialler::give_up(Reason reason, std::string message, std::string remedy) {
  if (!failure_) failure_ = built_in(reason, std::move(message), std::move(remedy));
}

}  // namespace sandboxctl::gateway
