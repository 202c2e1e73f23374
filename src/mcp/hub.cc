#include "mcp/hub.h"

#include <unordered_map>

#include "mcp/address.h"
#include "mcp/client.h"

namespace sandboxctl::mcp {

constexpr std::chrono::milliseconds kHubTick{250};

/// One connection from the sandbox. Its first bytes say what it speaks.
class Caller final : public http::Listener {
 public:
  using Remove = std::function<void(Caller&)>;

  Caller(Servers& servers, Fd socket, const Remove& remove)
      : servers_(servers), remove_(remove), stream_(servers.commons().loop, std::move(socket), *this) {}

  void on_ready() override {
    if (!(client_ ? client_->advance() : choose())) remove_(*this);
  }

  void tick() {
    if (client_) client_->tick();
  }

 private:
  bool choose() {
    while (stream_.input().size() < kLinesGreeting.size() && kLinesGreeting.starts_with(stream_.input())) {
      const http::Stream::Input input = stream_.read();
      if (input != http::Stream::Input::kArrived) return input == http::Stream::Input::kNothing;
    }
    auto wake = [this] {
      servers_.commons().loop.defer([this, alive = std::weak_ptr(alive_)] {
        if (!alive.expired()) on_ready();
      });
    };
    client_ = stream_.input().starts_with(kLinesGreeting) ? line_client(servers_, stream_, wake)
                                                          : http_client(servers_, stream_, *this, wake);
    return client_->advance();
  }

  Servers& servers_;
  const Remove& remove_;
  std::shared_ptr<bool> alive_ = std::make_shared<bool>();
  http::Stream stream_;
  std::unique_ptr<Client> client_;
};

struct Hub::State {
  State(Wiring wiring, Settings settings) : commons{std::move(wiring)}, servers(commons, std::move(settings)) {}

  void keep_time() {
    tick = commons.loop.after(kHubTick, [this] {
      keep_time();
      servers.tick();
      for (const auto& [key, caller] : callers) caller->tick();
    });
  }

  Commons commons;
  Servers servers;
  Caller::Remove remove = [this](Caller& caller) { callers.erase(&caller); };
  std::unordered_map<Caller*, std::unique_ptr<Caller>> callers;
  std::optional<http::Loop::Timer> tick;
};

Hub::Hub(Wiring wiring, Settings settings) : state_(std::make_unique<State>(std::move(wiring), std::move(settings))) {}

Hub::~Hub() = default;

void Hub::serve(Fd connection) {
  State& state = *state_;
  if (state.callers.size() >= kMaxClients) {
    state.commons.decider.refuse({.action = audit::Action::kMcpCall}, decide::Reason::kTooManyConnections, {});
    return;
  }
  if (!state.tick) state.keep_time();
  auto caller = std::make_unique<Caller>(state.servers, std::move(connection), state.remove);
  Caller* key = caller.get();
  state.callers.emplace(key, std::move(caller));
}

void Hub::break_pin(const std::string& server, std::string fault) {
  if (Server* found = state_->servers.find(server)) found->rules().break_pin(std::move(fault));
}

}  // namespace sandboxctl::mcp
