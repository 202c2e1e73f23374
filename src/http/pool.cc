#include "http/pool.h"

#include <algorithm>

namespace sandboxctl::http {

std::unique_ptr<Upstream> Pool::take(const Origin& origin, Listener& listener) {
  if (auto stream = take_shared(origin, listener)) return stream;
  const Uptime now = clock_.uptime();
  for (size_t i = idle_.size(); i-- > 0;) {
    if (idle_[i].origin != origin || idle_[i].expiry <= now) continue;
    std::unique_ptr<ClientConnection> connection = std::move(idle_[i].connection);
    idle_.erase(idle_.begin() + static_cast<ptrdiff_t>(i));
    if (!connection->is_reusable()) continue;
    connection->stream().set_listener(listener);
    return connection;
  }
  // Only now, when one more is about to be made. The total has the same bound, and a client with more connections than
  // this does not pay for new handshakes whenever they all pause at once.
  if (idle_.size() > kMaxIdle) idle_.erase(idle_.begin(), idle_.end() - kMaxIdle);
  return nullptr;
}

std::unique_ptr<Upstream> Pool::take_shared(const Origin& origin, Listener& listener) {
  if (shared_.empty()) return nullptr;
  drop_spent_shared();
  for (const Shared& shared : shared_) {
    if (shared.origin == origin && shared.connection->has_room()) return shared.connection->open_stream(listener);
  }
  return nullptr;
}

std::unique_ptr<Upstream> Pool::share(const Origin& origin, Http2Commons& commons, std::unique_ptr<Stream> connection,
                                      Listener& listener, bool must_use) {
  if (auto stream = must_use ? nullptr : take_shared(origin, listener)) return stream;
  // Its streams keep it for as long as they need it.
  if (shared_.size() == kMaxIdle) shared_.erase(shared_.begin());
  shared_.push_back(
      {origin, std::make_shared<Http2Client>(commons, std::move(connection), static_cast<Listener&>(*this))});
  if (!sweep_) sweep_later();
  return shared_.back().connection->open_stream(listener);
}

void Pool::drop_spent_shared() {
  const Uptime now = clock_.uptime();
  std::erase_if(shared_, [&](const Shared& shared) {
    const std::optional<Uptime> idle_since = shared.connection->idle_since();
    return idle_since && (shared.connection->is_retired() || *idle_since + kIdleTime <= now);
  });
}

void Pool::give(const Origin& origin, std::unique_ptr<Upstream> upstream) {
  if (dynamic_cast<ClientConnection*>(upstream.get()) == nullptr) return;
  std::unique_ptr<ClientConnection> connection(static_cast<ClientConnection*>(upstream.release()));
  if (!connection->is_reusable()) return;
  // Stopping a second short of the server keeps a request from crossing its close.
  std::chrono::seconds idle_time = kIdleTime;
  if (const auto stated = connection->stated_idle_time()) {
    idle_time = std::min(idle_time, *stated - std::chrono::seconds(1));
  }
  connection->stream().set_listener(*this);
  idle_.push_back({origin, std::move(connection), clock_.uptime() + idle_time});
  if (!sweep_) sweep_later();
}

void Pool::clear() {
  idle_.clear();
  shared_.clear();
  sweep_.reset();
}

void Pool::on_ready() {
  const Uptime now = clock_.uptime();
  std::erase_if(idle_, [&](const Idle& idle) { return idle.expiry <= now || !idle.connection->is_reusable(); });
  drop_spent_shared();
}

void Pool::sweep_later() {
  sweep_ = loop_.after(std::chrono::seconds(5), [this] {
    sweep_.reset();
    on_ready();
    if (!idle_.empty() || !shared_.empty()) sweep_later();
  });
}

}  // namespace sandboxctl::http
