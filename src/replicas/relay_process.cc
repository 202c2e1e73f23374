#include "replicas/relay_process.h"

#include "base/program.h"
#include "manager/log.h"

namespace sandboxctl::replicas {
namespace {

/// Each order that the relay has not read holds a descriptor here.
constexpr size_t kMaxUnreadByRelay = 16384;

}  // namespace

Result<> RelayProcess::start() {
  next_start_ = joining_.clock.uptime() + std::chrono::seconds(1);
  FdPair ends = TRY(make_socket_pair());
  const std::string program = TRY(sibling_program("sandboxctl-relay"));
  static_assert(relay::kManagerFd == 3 && relay::kListenerFd == 4);
  Process process = TRY(Process::spawn({.program = program,
                                        .arguments = {"sandboxctl-relay"},
                                        .descriptors = {-1, -1, -1, ends.second.get(), joining_.listening.peers.get()},
                                        .directory = "/"}));
  TRY(joining_.poller.watch(ends.first.get(), EPOLLIN, [this](uint32_t) -> Result<> {
    hear();
    return {};
  }));
  process_.emplace(std::move(process));
  link_.emplace(std::move(ends.first), relay::kMaxFrame);
  tell(relay::Config{Secret(joining_.shared_key.of("peers").bytes())});
  return {};
}

void RelayProcess::stop() {
  if (link_) joining_.poller.forget(link_->fd());
  link_.reset();
  process_.reset();
}

// What fails to be written fails because the process has gone, which the next read finds.
void RelayProcess::tend() {
  if (link_) {
    std::ignore = link_->flush();
  } else if (joining_.clock.uptime() >= next_start_) {
    manager::log_if_failed("cannot replace the relay", start());
  }
}

void RelayProcess::tell(const relay::ToRelay& message, Fd stream) {
  link_->queue(message, std::move(stream));
  std::ignore = link_->flush();
}

void RelayProcess::hear() {
  auto received = link_->try_receive<relay::FromRelay>();
  if (received && !*received) return;
  const Error* error = received ? std::get_if<Error>(&(*received)->message) : &received.error();
  if (error == nullptr) return arrivals_.push_back(std::move((*received)->descriptor));
  manager::log_error("the relay to the other replicas is being replaced", *error);
  stop();
}

Result<Fd> RelayProcess::reach(const names::Endpoint& replica) {
  if (!link_ || link_->queued_bytes() > kMaxUnreadByRelay) return fail("the relay is not answering");
  FdPair ends = TRY(make_socket_pair());
  tell(relay::Join{replica}, std::move(ends.second));
  return std::move(ends.first);
}

void RelayProcess::drop(const names::Endpoint& replica) {
  if (link_) tell(relay::Drop{replica});
}

}  // namespace sandboxctl::replicas
