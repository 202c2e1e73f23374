#include "init/mcp_relay.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <climits>
#include <csignal>

#include "base/file.h"
#include "base/text.h"
#include "channel/mcp_address.h"
#include "mcp/address.h"

namespace sandboxctl::init {
namespace {

constexpr std::string_view kRelayUsage =
    "usage: sandbox-mcp NAME\n"
    "Speaks MCP on standard input and output, for the server NAME of the policy's mcp.servers.\n";

Result<Fd> dial_mcp_broker() {
  const std::string text = TRY(read_file(AT_FDCWD, std::string(channel::kMcpRangeFile), 64));
  const names::Endpoint broker = mcp::endpoint_in({TRY(names::IpPrefix::parse(trim(text)))});
  const sockaddr_in address{AF_INET, htons(broker.port), {htonl(broker.address.to_v4())}};
  Fd stream = TRY(sys_fd(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0), "make a socket"));
  TRY(sys(connect(stream.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address), "reach the broker"));
  const int on = 1;
  setsockopt(stream.get(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
  return stream;
}

Result<> greet_mcp_broker(int broker, std::string_view server) {
  TRY(write_all(broker, strf("{}{}\n", mcp::kLinesGreeting, server)));
  std::string answer;
  for (char c = 0; answer.size() < 4096 && read(broker, &c, 1) == 1 && c != '\n';) answer += c;
  if (answer == mcp::kLinesAccepted) return {};
  return fail(answer.empty() ? "the broker closed the connection" : answer);
}

/// The broker's side never blocks, so its replies are still read while it takes no more requests.
Result<> copy_both_ways(int broker) {
  TRY(set_nonblocking(broker));
  std::string upward(65536, '\0');
  std::string downward(65536, '\0');
  std::string_view unsent;
  bool input_open = true;
  for (;;) {
    std::array<pollfd, 2> ready{{{input_open && unsent.empty() ? STDIN_FILENO : -1, POLLIN},
                                 {broker, static_cast<short>(unsent.empty() ? POLLIN : POLLIN | POLLOUT)}}};
    TRY(sys(uninterrupted([&] { return poll(ready.data(), ready.size(), -1); }), "wait for a message"));
    if (ready[0].revents != 0) {
      const ssize_t size = read(STDIN_FILENO, upward.data(), upward.size());
      if (size > 0) unsent = {upward.data(), static_cast<size_t>(size)};
      input_open = size > 0 || (size < 0 && errno == EAGAIN);
      if (!input_open) shutdown(broker, SHUT_WR);
    }
    if (!unsent.empty()) {
      const ssize_t size = write(broker, unsent.data(), unsent.size());
      if (size > 0) unsent.remove_prefix(static_cast<size_t>(size));
      if (size < 0 && errno != EAGAIN) unsent = {};  // What the broker said last is still to be read.
    }
    if ((ready[1].revents & ~POLLOUT) == 0) continue;
    const ssize_t size = read(broker, downward.data(), downward.size());
    if (size == 0) return input_open ? fail("the broker ended the session") : Result<>();
    if (size < 0 && errno == EAGAIN) continue;
    TRY(sys(size, "read from the broker"));
    TRY(write_all(STDOUT_FILENO, {downward.data(), static_cast<size_t>(size)}));
  }
}

}  // namespace

int relay_mcp(std::span<char* const> arguments) {
  const std::string_view server = arguments.size() == 2 ? arguments[1] : "";
  if (server == "--help" || server == "-h") return write_all(STDOUT_FILENO, kRelayUsage) ? 0 : 1;
  if (server.empty() || server.contains('\n')) {
    std::ignore = write_all(STDERR_FILENO, kRelayUsage);
    return 2;
  }
  CHECK(std::signal(SIGPIPE, SIG_IGN) != SIG_ERR);
  const auto relayed = [&]() -> Result<> {
    const Fd broker = TRY(dial_mcp_broker());
    TRY(greet_mcp_broker(broker.get(), server));
    return copy_both_ways(broker.get());
  }();
  if (relayed) return 0;
  std::ignore = write_all(STDERR_FILENO, strf("sandbox-mcp: {}\n", printable(relayed.error().message)));
  return 1;
}

}  // namespace sandboxctl::init
