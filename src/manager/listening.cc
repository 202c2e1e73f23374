#include "manager/listening.h"

#include <netinet/in.h>
#include <sys/socket.h>

#include <thread>

#include "base/file.h"
#include "base/text.h"
#include "names/address.h"
#include "names/host.h"

namespace sandboxctl::manager {
namespace {

constexpr size_t kMaxPemBytes = size_t{256} << 10;

struct Bound {
  Fd socket;
  std::string address;
  uint16_t port = 0;
};

/// ADDRESS:PORT, or for loopback :PORT or PORT.
Result<names::Endpoint> parse_listen(std::string_view text) {
  const size_t colon = text.rfind(':');
  std::string_view host = colon == std::string_view::npos ? "" : text.substr(0, colon);
  if (host.empty() || host == "localhost") host = "127.0.0.1";
  if (host.starts_with('[') && host.ends_with(']')) host = host.substr(1, host.size() - 2);
  const auto address = names::IpAddress::parse(host);
  const auto port = parse_integer<uint16_t>(text.substr(colon + 1));
  if (!address || !port)
    return fail(strf("{} is not an address and a port", text), "write 127.0.0.1:3000 or [::1]:3000");
  return names::Endpoint{*address, *port};
}

bool is_loopback(const names::IpAddress& address) {
  return address.is_v4() ? address.to_v4() >> 24 == IN_LOOPBACKNET : address.str() == "::1";
}

Result<Bound> bind_to(std::string_view text, bool has_tls) {
  const auto [address, port] = TRY(parse_listen(text));
  if (!has_tls && !is_loopback(address)) {
    return fail(strf("{} is not a loopback address, so it needs TLS", address.str()),
                "give --tls-cert FILE and --tls-key FILE, or listen on 127.0.0.1");
  }
  sockaddr_in v4{.sin_family = AF_INET, .sin_port = htons(port)};
  sockaddr_in6 v6{.sin6_family = AF_INET6, .sin6_port = htons(port)};
  const bool is_v4 = address.is_v4();
  address.bytes().copy(is_v4 ? reinterpret_cast<char*>(&v4.sin_addr) : reinterpret_cast<char*>(&v6.sin6_addr),
                       is_v4 ? sizeof v4.sin_addr : sizeof v6.sin6_addr);
  auto* const place = is_v4 ? reinterpret_cast<sockaddr*>(&v4) : reinterpret_cast<sockaddr*>(&v6);
  socklen_t size = is_v4 ? sizeof v4 : sizeof v6;

  Fd made = TRY(sys_fd(socket(place->sa_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0), "make a socket"));
  const int on = 1;
  TRY(sys(setsockopt(made.get(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof on), "set a socket up"));
  // The front of a manager that was killed holds the port until it has noticed.
  const auto try_binding = [&] { return sys(bind(made.get(), place, size), "listen on {}", text); };
  auto bound = try_binding();
  for (int tries = 0; !bound && bound.error().errnum == EADDRINUSE && tries < 50; ++tries) {
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
    bound = try_binding();
  }
  TRY(bound);
  TRY(sys(listen(made.get(), SOMAXCONN), "listen on {}", text));
  TRY(sys(getsockname(made.get(), place, &size), "learn the port"));
  return Bound{std::move(made), is_v4 ? address.str() : strf("[{}]", address.str()),
               ntohs(is_v4 ? v4.sin_port : v6.sin6_port)};
}

Result<> listen_for_peers(const std::string& text, Listening& listening) {
  const names::IpAddress address = TRY(parse_listen(text)).address;
  if (address.bytes().find_first_not_of('\0') == std::string_view::npos) {
    return fail("the other replicas cannot dial " + address.str(), "give this machine's own address");
  }
  Bound bound = TRY(bind_to(text, true));
  listening.peers = std::move(bound.socket);
  listening.peer_endpoint = {address, bound.port};
  return {};
}

Result<std::string> checked_host(std::string_view flag, const std::string& text) {
  const auto host = names::HostName::parse(text);
  if (!host) return fail_within(flag, host.error());
  return host->str();
}

}  // namespace

Result<Listening> start_listening(const Options& options) {
  Listening listening;
  api::Settings& settings = listening.settings;
  settings.is_tls = !options.tls_certificate.empty();
  settings.max_connections = options.max_connections;
  for (const std::string& name : options.hostnames) settings.hostnames.push_back(TRY(checked_host("--hostname", name)));
  // The SDKs put it in URLs as it is, so it may have a port.
  settings.domain = to_lower(options.domain);
  if (!options.domain.empty()) TRY(checked_host("--domain", options.domain.substr(0, options.domain.find(':'))));

  const auto url_of = [&](const Bound& bound) {
    return strf("{}://{}:{}", settings.is_tls ? "https" : "http", bound.address, bound.port);
  };
  auto bound = bind_to(options.listen, settings.is_tls);
  if (!bound) return fail_within("--listen", bound.error());
  listening.url = url_of(*bound);
  listening.api = std::move(bound->socket);
  settings.address = bound->address;
  settings.port = bound->port;
  if (!options.peer_listen.empty()) {
    const auto listens = listen_for_peers(options.peer_listen, listening);
    if (!listens) return fail_within("--peer-listen", listens.error());
  }
  if (options.metrics_listen.empty()) return listening;

  bound = bind_to(options.metrics_listen, settings.is_tls);
  if (!bound) return fail_within("--metrics-listen", bound.error());
  listening.metrics_url = url_of(*bound);
  listening.metrics = std::move(bound->socket);
  settings.has_metrics_listener = true;
  return listening;
}

Result<std::optional<api::TlsIdentity>> read_tls_identity(const Options& options) {
  if (options.tls_certificate.empty()) return std::nullopt;
  std::string chain = TRY(read_file(AT_FDCWD, options.tls_certificate, kMaxPemBytes));
  std::string key = TRY(read_file(AT_FDCWD, options.tls_key, kMaxPemBytes));
  return api::TlsIdentity{Secret::take(chain), Secret::take(key)};
}

}  // namespace sandboxctl::manager
