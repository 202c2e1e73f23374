#include "upkeep/helper.h"

#include <poll.h>
#include <unistd.h>

#include <array>

#include "base/program.h"

namespace sandboxctl::upkeep {
namespace {

/// How long the helper has, beyond the collector's time, to start and to say why it gave up.
constexpr std::chrono::seconds kHelperGrace{10};

}  // namespace

Result<std::unique_ptr<Helper>> Helper::start(const HelperConfig& config) {
  const std::string program = TRY(sibling_program(kHelperProgram));
  FdPair sockets = TRY(make_socket_pair());
  static_assert(kHelperLinkFd == 3);
  Process process = TRY(Process::spawn({.program = program,
                                        .arguments = {kHelperProgram},
                                        .descriptors = {-1, -1, -1, sockets.second.get()},
                                        .directory = "/"}));
  std::unique_ptr<Helper> helper(new Helper(std::move(process), std::move(sockets.first), config.timeout));
  helper->link_.queue(config);
  return helper;
}

Result<Answer> Helper::post(const Batch& batch, int cancelled) {
  const Steady::time_point deadline = Steady::now() + timeout_ + kHelperGrace;
  link_.queue(batch);
  for (;;) {
    auto received = link_.flush() ? link_.try_receive<Answer>() : fail("it has gone");
    if (!received) return fail(strf("{} ended without an answer", kHelperProgram));
    if (auto& answer = *received) return std::move(answer->message);

    const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline - Steady::now());
    if (left.count() <= 0) return fail(strf("{} gave no answer in time", kHelperProgram));
    const auto wanted = static_cast<int16_t>(link_.queued_bytes() > 0 ? POLLIN | POLLOUT : POLLIN);
    std::array<pollfd, 2> events{{{link_.fd(), wanted}, {cancelled, POLLIN}}};
    if (poll(events.data(), events.size(), static_cast<int>(left.count())) < 0 && errno != EINTR) {
      return fail_errno(errno, "wait for the collector");
    }
    if (events[1].revents != 0 && events[0].revents == 0) {
      return Failure(Error{"the collector has not answered yet", {}, ECANCELED});
    }
  }
}

}  // namespace sandboxctl::upkeep
