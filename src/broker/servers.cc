#include "broker/servers.h"

#include <algorithm>

#include "base/text.h"
#include "gateway/services.h"

namespace sandboxctl::broker {
namespace {

constexpr std::chrono::seconds kPatienceAtTheEnd{3};

/// They travel in the broker's last message.
constexpr size_t kMaxNoteBytes = kMaxFrameFromBroker / 2;

std::string describe_changed_build(const std::string& server, const std::vector<policy::PinnedFile>& pinned,
                                   const std::vector<policy::PinnedFile>& found) {
  std::string text = strf("mcp {}: its build is not the pinned one, so its tools are hidden\n", server);
  for (const auto& [sign, these, others] : {std::tuple{'-', &pinned, &found}, {'+', &found, &pinned}}) {
    for (const policy::PinnedFile& file : *these) {
      if (std::ranges::count(*others, file) == 0) text += strf("  {} {} sha256:{}\n", sign, file.path, file.sha256);
    }
  }
  return text + "  if the change is meant, review it with: sandboxctl mcp pin --policy FILE";
}

}  // namespace

/// The hub's hold on one process. With no sandbox, it only says why there is none.
class Servers::Pipe final : public mcp::Connection {
 public:
  Pipe(http::Loop& loop, Result<std::shared_ptr<ServerSandbox>> sandbox, mcp::Receiver& receiver) {
    if (sandbox) {
      sandbox_ = *std::move(sandbox);
      return;
    }
    refusal_ = loop.after({}, [&receiver, words = sandbox.error().message] {
      receiver.on_closed({decide::Reason::kUpstreamUnreachable, words});
    });
  }
  Pipe(const Pipe&) = delete;
  Pipe& operator=(const Pipe&) = delete;
  ~Pipe() override {
    if (const auto sandbox = sandbox_.lock()) sandbox->release();
  }

  void send(mcp::Outgoing message) override {
    if (const auto sandbox = sandbox_.lock()) sandbox->send(std::move(message.text += '\n'));
  }
  void abandon(uint64_t /*request*/) override {}
  size_t unsent() const override {
    const auto sandbox = sandbox_.lock();
    return sandbox ? sandbox->unsent() : 0;
  }

 private:
  std::weak_ptr<ServerSandbox> sandbox_;
  http::Loop::Timer refusal_;
};

Servers::Principal::Principal(Parts& parts, const policy::McpServer& server, policy::Network network)
    : decider(parts.agent, "mcp:" + server.name, std::move(network),
              server.is_local() ? decide::Decider::Reach::kWithinAgents : decide::Decider::Reach::kOwn),
      gateway(parts.gateway, decider) {}

Servers::Servers(Parts parts, ServersConfig config) : parts_(std::move(parts)), config_(std::move(config)) {
  CHECK(config_.reach.size() == config_.policy.servers.size());
  if (config_.surveys) return;
  mcp::Settings settings{config_.policy};
  for (const policy::LockedServer& locked : config_.pins) settings.pins.push_back(locked.pin);
  hub_.emplace(
      mcp::Hub::Wiring{parts_.loop, parts_.clock, parts_.agent, parts_.secrets,
                       std::bind_front(&Servers::connect, this), std::bind_front(&Servers::tell_operator, this)},
      std::move(settings));
}

void Servers::serve(Fd connection) {
  if (hub_) return hub_->serve(std::move(connection));
  if (!config_.surveys || surveyor_) return;
  surveyor_.emplace(parts_.loop, std::move(connection), config_.policy, std::bind_front(&Servers::connect, this),
                    [this](const std::string& server) { return principal(position_of(server)).build; });
}

size_t Servers::position_of(const std::string& server) const {
  const auto& all = config_.policy.servers;
  const auto found = std::ranges::find(all, server, &policy::McpServer::name);
  CHECK(found != all.end());
  return static_cast<size_t>(found - all.begin());
}

Servers::Principal& Servers::principal(size_t server) {
  if (const auto found = principals_.find(server); found != principals_.end()) return found->second;
  const policy::McpServer& declared = config_.policy.servers[server];
  Principal& made = principals_.try_emplace(server, parts_, declared, config_.reach[server].network).first->second;
  if (!declared.is_local()) {
    auto url = policy::parse_mcp_url(declared.url);
    CHECK(url.has_value());
    made.gateway.services().speaks_mcp = true;
    made.remote.emplace(parts_.loop, made.gateway.services(), *std::move(url), [this] { stop_if_idle(); });
  }
  return made;
}

std::unique_ptr<mcp::Connection> Servers::connect(const policy::McpServer& server, mcp::Receiver& receiver) {
  const size_t position = position_of(server.name);
  if (auto& remote = principal(position).remote) return remote->connect(receiver);
  return std::make_unique<Pipe>(parts_.loop, start_sandbox(position, receiver), receiver);
}

Result<std::shared_ptr<ServerSandbox>> Servers::start_sandbox(size_t server, mcp::Receiver& receiver) {
  Principal& own = principal(server);
  std::erase_if(own.failures, [&](Uptime when) { return when + kFailureWindow <= parts_.clock.uptime(); });
  if (own.failures.size() >= kMaxFailures) {
    return fail(strf("the server has failed {} times in {} seconds, and is not started again until those have passed",
                     kMaxFailures, kFailureWindow.count()));
  }
  size_t count = 0;
  for (const auto& [id, other] : running_) count += other.server == server && !other.sandbox->is_over() ? 1U : 0U;
  for (const auto& [id, other] : running_) {
    if (count >= mcp::kMaxConnections && other.server == server && other.sandbox->is_released()) other.sandbox->kill();
  }
  if (count >= kMaxSandboxesOfServer) return fail("too many processes of the server are still being ended; try again");

  FdPair channel = TRY(make_socket_pair());
  const uint64_t id = ++last_id_;
  auto sandbox = std::make_shared<ServerSandbox>(
      ServerSandbox::Parts{parts_.loop, own.decider, own.gateway, parts_.transfer, own.errors,
                           std::bind_front(&Servers::check_build, this, server),
                           std::bind_front(&Servers::note_over, this, id)},
      std::move(channel.first), receiver);
  running_.emplace(id, Running{server, sandbox});
  parts_.tell_supervisor(SandboxWanted{id, static_cast<uint32_t>(server)}, std::move(channel.second));
  return sandbox;
}

void Servers::hear(SandboxLaunched launched) {
  if (const auto found = running_.find(launched.id); found != running_.end()) {
    found->second.sandbox->start(std::move(launched));
  }
}

void Servers::check_build(size_t server, const std::vector<channel::MeasuredFile>& files) {
  std::vector<policy::PinnedFile> found;
  found.reserve(files.size());
  for (const auto& [path, sha256] : files) found.push_back({path, sha256});
  if (std::exchange(principal(server).build, found) == found || !hub_) return;
  const std::string& name = config_.policy.servers[server].name;
  const auto locked = std::ranges::find_if(config_.pins, [&](const auto& one) { return one.pin.server == name; });
  if (locked == config_.pins.end() || locked->files == found) return;
  hub_->break_pin(name, "the server's program or script has changed since it was pinned");
  tell_operator(describe_changed_build(name, locked->files, found));
}

void Servers::note_over(uint64_t id, const mcp::Fault* fault) {
  const Running& over = running_.at(id);
  if (fault != nullptr) {
    principal(over.server).failures.push_back(parts_.clock.uptime());
    if (hub_) tell_operator(strf("mcp {}: {}", config_.policy.servers[over.server].name, fault->words));
  }
  if (!ending_) parts_.tell_supervisor(SandboxDone{id}, {});
  sweep_ = parts_.loop.after(
      {}, [this] { std::erase_if(running_, [](const auto& one) { return one.second.sandbox->is_over(); }); });
  stop_if_idle();
}

void Servers::poll_reads() {
  for (const auto& [id, one] : running_) one.sandbox->poll_reads();
}

void Servers::note_reload() {
  for (auto& [server, one] : principals_) one.gateway.note_reload();
}

void Servers::tell_operator(const std::string& lines) {
  if (note_bytes_ > kMaxNoteBytes || std::ranges::count(notes_, lines) > 0) return;
  note_bytes_ += lines.size() + sizeof(uint64_t);
  notes_.push_back(note_bytes_ > kMaxNoteBytes ? "there was more to say of MCP servers than can be shown" : lines);
}

bool Servers::is_idle() const {
  // One that is not launched yet never starts its server.
  const auto runs = [](const auto& one) {
    return one.second.sandbox->was_launched() && !one.second.sandbox->is_over();
  };
  const auto parts = [](const auto& one) { return one.second.remote && !one.second.remote->is_idle(); };
  return std::ranges::none_of(running_, runs) && std::ranges::none_of(principals_, parts);
}

void Servers::stop_if_idle() {
  if (ending_ && is_idle()) parts_.loop.stop();
}

void Servers::wind_down() {
  hub_.reset();
  surveyor_.reset();
}

std::vector<std::string> Servers::shut_down() {
  wind_down();
  ending_ = true;
  bool out_of_patience = false;
  const http::Loop::Timer patience = parts_.loop.after(kPatienceAtTheEnd, [&] {
    out_of_patience = true;
    parts_.loop.stop();
  });
  while (!is_idle() && !out_of_patience) parts_.loop.run();
  for (const auto& [id, one] : running_) one.sandbox->give_up();
  for (auto& [server, one] : principals_) {
    one.remote.reset();
    one.gateway.shut_down();
    std::vector<std::string> lines = one.errors.lines();
    for (std::string& line : lines) line = strf("mcp {}: stderr: {}", config_.policy.servers[server].name, line);
    if (!lines.empty()) tell_operator(join(lines, "\n"));
  }
  return std::move(notes_);
}

}  // namespace sandboxctl::broker
