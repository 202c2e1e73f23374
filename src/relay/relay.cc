#include "relay/relay.h"

#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <list>

#include "confine/landlock.h"
#include "confine/privileges.h"
#include "confine/seccomp.h"
#include "confine/spare_ids.h"
#include "http/service_addresses.h"
#include "relay/protocol.h"
#include "relay/shared_key.h"
#include "relay/tunnel.h"

namespace sandboxctl::relay {
namespace {

/// One more closes the oldest, so that connections which never show the key cannot keep replicas out.
constexpr ptrdiff_t kMaxStrangers = 256;
constexpr std::chrono::milliseconds kRestWithoutDescriptors{100};

Result<> confine_relay() {
  const confine::Landlock no_files = TRY(confine::Landlock::make());
  TRY(confine::raise_open_files_limit());
  const uint32_t own_id = confine::spare_ids_of(getpid()).second;
  TRY(confine::drop_privileges(confine::is_host_root() ? std::optional(own_id) : std::nullopt));
  TRY(no_files.enforce());
  return confine::apply_filter(confine::Filter::kPeerRelay);
}

class Relay {
 public:
  Relay(http::Loop& loop, Link& manager, Fd listener, const SharedKeyTls& tls)
      : loop_(loop),
        manager_(manager),
        listener_(std::move(listener)),
        tls_(tls),
        orders_(loop.watch(
            manager.fd(), [this] { hear(); }, [this] { flush(); })),
        arrivals_(loop.watch(listener_.get(), [this] { accept(); })) {}

 private:
  Tunnel* add_tunnel(SharedKeyTls::Side side) {
    auto session = tls_.new_session(side);
    if (!session) return nullptr;
    const auto place = tunnels_.emplace(tunnels_.end());
    return &place->emplace(loop_, *std::move(session), [this, place] { tunnels_.erase(place); });
  }

  void hear() {
    auto received = manager_.try_receive<ToRelay>();
    if (!received) return loop_.stop();
    if (!*received) return;
    auto& [order, stream] = **received;
    if (const auto* drop = std::get_if<Drop>(&order)) {
      tunnels_.remove_if([&](const auto& tunnel) { return tunnel->leads_to(drop->replica); });
    } else if (const auto* wanted = std::get_if<Join>(&order); wanted != nullptr && stream) {
      dial(wanted->replica, std::move(stream));
    }
  }

  void dial(const names::Endpoint& replica, Fd stream) {
    const auto approved = http::service_addresses({replica.address});
    if (Tunnel* tunnel = approved.empty() ? nullptr : add_tunnel(SharedKeyTls::Side::kClient)) {
      tunnel->dial(approved[0], replica.port, std::move(stream));
    }
  }

  void accept() {
    Fd socket(accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK));
    if (!socket && (errno == EMFILE || errno == ENFILE || errno == ENOMEM || errno == ENOBUFS)) {
      arrivals_.want(false, false);
      rest_ = loop_.after(kRestWithoutDescriptors, [this] { arrivals_.want(true, false); });
    }
    if (!socket) return;
    const auto is_stranger = [](const auto& tunnel) { return tunnel->is_stranger(); };
    if (std::ranges::count_if(tunnels_, is_stranger) >= kMaxStrangers) {
      tunnels_.erase(std::ranges::find_if(tunnels_, is_stranger));
    }
    if (Tunnel* tunnel = add_tunnel(SharedKeyTls::Side::kServer)) {
      tunnel->accept(std::move(socket), [this] { return welcome(); });
    }
  }

  Result<Fd> welcome() {
    FdPair ends = TRY(make_socket_pair());
    manager_.queue(FromRelay(Arrived{}), std::move(ends.second));
    flush();
    return std::move(ends.first);
  }

  // A write fails only if the manager has gone, which the next read finds.
  void flush() { orders_.want(true, manager_.flush() && manager_.queued_bytes() > 0); }

  http::Loop& loop_;
  Link& manager_;
  Fd listener_;
  const SharedKeyTls& tls_;
  http::Loop::Watch orders_;
  http::Loop::Watch arrivals_;
  http::Loop::Timer rest_;
  std::list<std::optional<Tunnel>> tunnels_;  ///< Oldest first.
};

}  // namespace

Result<> serve(Link& manager, Fd listener) {
  ToRelay first = TRY(manager.receive<ToRelay>()).message;
  auto* config = std::get_if<Config>(&first);
  if (config == nullptr) return fail("the manager gave no key");
  http::Loop loop;
  const auto tls = TRY(SharedKeyTls::make(std::move(config->key)));
  TRY(confine_relay());
  Relay relay(loop, manager, std::move(listener), *tls);
  loop.run();
  return {};
}

}  // namespace sandboxctl::relay
