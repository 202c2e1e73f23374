#include "guest/inner_companions.h"

#include <map>

#include "guest/protocol.h"

namespace sandboxctl::guest {
namespace {

class InnerCompanions {
 public:
  explicit InnerCompanions(InnerContainer::Means means) : means_(means) {}

  Result<> run(Fd socket) {
    host_ = TRY(channel::Channel::open(std::move(socket), channel::Side::kInit, channel::Transfer::kRelay,
                                       [this](std::string_view bytes, Fd) -> Result<> {
                                         ToCompanions request = TRY(wire::decode<ToCompanions>(bytes));
                                         return std::visit([this](auto& one) { return obey(one); }, request);
                                       }));
    Poller poller = TRY(Poller::make());
    TRY(poller.watch(host_->fd(), EPOLLIN, [this](uint32_t) { return host_->service(); }));
    for (;;) TRY(poller.dispatch());
  }

 private:
  Result<> obey(StartCompanion& request) {
    FdPair channel = TRY(make_socket_pair());
    auto started = InnerContainer::start(means_, std::move(request.plan), std::move(channel.second));
    if (!started) return host_->send(wire::encode(CompanionAnswer{request.id, started.error()}));
    running_.emplace(request.id, std::move(*started));
    return host_->send(wire::encode(CompanionAnswer{request.id}), std::move(channel.first), channel::Flow::kBoth);
  }

  Result<> obey(EndCompanion request) {
    running_.erase(request.id);
    return host_->send(wire::encode(CompanionAnswer{request.id}));
  }

  InnerContainer::Means means_;
  std::unique_ptr<channel::Channel> host_;
  std::map<uint64_t, InnerContainer> running_;
};

}  // namespace

Result<> run_companions(Fd socket, InnerContainer::Means means) {
  return InnerCompanions(means).run(std::move(socket));
}

}  // namespace sandboxctl::guest
