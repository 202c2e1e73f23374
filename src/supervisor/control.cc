#include "supervisor/control.h"

#include <unistd.h>

#include <algorithm>

#include "audit/store.h"
#include "base/file.h"

namespace sandboxctl::supervisor {
namespace {

/// One more closes the oldest, so that clients that say nothing cannot shut the operator out.
constexpr size_t kMaxControlClients = 32;

}  // namespace

sockaddr_un control_address(int folder, const std::string& name) {
  sockaddr_un address{.sun_family = AF_UNIX};
  strf("{}/{}", descriptor_path(folder), name).copy(address.sun_path, sizeof address.sun_path - 1);
  return address;
}

namespace {

/// Where replicas of `serve` share the state directory, a socket that is bound on another machine refuses as a dead one
/// does. Its run still holds the lock on its log.
bool runs_on_another_machine(int folder, const std::string& run) {
  if (faccessat(folder, "../replicas", F_OK, 0) < 0) return false;
  const auto log = open_at(folder, strf("../{}/{}.jsonl", audit::kLogFolder, run), O_RDONLY | O_NONBLOCK);
  return log && audit::is_being_written(log->get());
}

// A socket of the wrong type tells a bound name (EPROTOTYPE) from a dead one without waking any run, and even before
// that run listens. Each process begins at a place of its own, so what one leaves is found by another.
Result<std::vector<std::string>> sweep_sockets_until(int folder, size_t most_live) {
  const std::vector<DirectoryEntry> entries = TRY(list_directory(folder));
  const Fd probe = TRY(sys_fd(socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0), "make a socket"));
  std::vector<std::string> live;
  const auto first = static_cast<size_t>(getpid());
  for (size_t step = 0, elsewhere = 0; step < entries.size() && live.size() + elsewhere <= most_live; ++step) {
    const DirectoryEntry& entry = entries[(first + step) % entries.size()];
    if (entry.type != S_IFSOCK) continue;
    const sockaddr_un address = control_address(folder, entry.name);
    if (connect(probe.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0) continue;
    if (errno == EPROTOTYPE) live.push_back(entry.name);
    if (errno != ECONNREFUSED) continue;
    if (runs_on_another_machine(folder, entry.name)) {
      ++elsewhere;
    } else {
      unlinkat(folder, entry.name.c_str(), 0);
    }
  }
  std::ranges::sort(live);
  return live;
}

}  // namespace

Result<std::vector<std::string>> sweep_control_sockets(int folder) { return sweep_sockets_until(folder, SIZE_MAX); }

Result<std::unique_ptr<ControlSocket>> ControlSocket::listen(const StateDirectory& state, std::string run) {
  Fd folder = TRY(state.folder(kControlFolder));
  // A server's create waits for this, however many sandboxes are running.
  constexpr size_t kMostProbed = 32;
  TRY(sweep_sockets_until(folder.get(), kMostProbed));
  Fd listener = TRY(sys_fd(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0), "make a control socket"));
  const sockaddr_un address = control_address(folder.get(), run);
  if (bind(listener.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) < 0) {
    return fail_within("state directory " + state.path(), fail_errno(errno, "make a control socket").error(),
                       "set SANDBOXCTL_HOME to a folder on a local file system");
  }
  std::unique_ptr<ControlSocket> control(new ControlSocket(std::move(folder), std::move(run), std::move(listener)));
  TRY(sys(::listen(control->socket_.get(), kMaxControlClients), "listen on the control socket"));
  return control;
}

ControlSocket::~ControlSocket() { unlinkat(folder_.get(), run_.c_str(), 0); }

Result<> ControlSocket::serve(Poller& poller, Handler handler, Adopter adopter) {
  poller_ = &poller;
  handler_ = std::move(handler);
  adopter_ = std::move(adopter);
  // Edge-triggered, so that a client for which there is no descriptor does not make the loop spin.
  return poller.watch(socket_.get(), EPOLLIN | EPOLLET, [this](uint32_t) { return accept_client(); });
}

Result<> ControlSocket::accept_client() {
  while (Fd connection{accept4(socket_.get(), nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK)}) {
    ucred peer{};
    socklen_t size = sizeof peer;
    if (getsockopt(connection.get(), SOL_SOCKET, SO_PEERCRED, &peer, &size) < 0 || peer.uid != geteuid()) continue;
    if (clients_.size() == kMaxControlClients) drop(clients_.begin()->first);
    const uint64_t number = ++last_number_;
    TRY(poller_->watch(connection.get(), EPOLLIN, [this, number](uint32_t) { return hear(number); }));
    clients_.emplace(number, Client{Link(std::move(connection), kMaxControlFrame), peer});
  }
  return {};
}

Result<> ControlSocket::hear(uint64_t number) {
  Client& client = clients_.at(number);
  if (client.link.queued_bytes() > 0) {
    write_reply(number);
    return {};
  }
  const auto received = client.link.try_receive<ControlRequest>();
  if (received && !*received) return {};
  if (!received || std::exchange(client.asked, true)) {
    drop(number);
    return {};
  }
  const ucred peer = client.peer;
  if (const auto* lasting = std::get_if<LastingRequest>(&(*received)->message)) {
    auto connection = duplicate(client.link.fd());
    drop(number);
    return connection ? adopter_(*lasting, peer, std::move(*connection)) : Result<>();
  }
  return handler_((*received)->message, peer, std::bind_front(&ControlSocket::reply, this, number));
}

void ControlSocket::reply(uint64_t number, const ControlReply& message) {
  const auto found = clients_.find(number);
  if (found == clients_.end()) return;
  found->second.link.queue(message);
  write_reply(number);
}

void ControlSocket::write_reply(uint64_t number) {
  Link& link = clients_.at(number).link;
  if (!link.flush() || link.queued_bytes() == 0 || !poller_->change(link.fd(), EPOLLOUT)) drop(number);
}

void ControlSocket::drop(uint64_t number) {
  poller_->forget(clients_.at(number).link.fd());
  clients_.erase(number);
}

}  // namespace sandboxctl::supervisor
