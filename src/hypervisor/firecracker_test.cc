#include "hypervisor/firecracker.h"

#include <sys/socket.h>

#include "base/testing_system.h"

namespace sandboxctl::hypervisor {
namespace {

constexpr std::chrono::milliseconds kMoment{10};

TEST(VsockHandshake, LeavesTheGuestsFirstBytesUnread) {
  const FdPair ends = must(make_socket_pair());
  must(write_all(ends.second.get(), "OK 1073741824\nfirst"));
  shutdown(ends.second.get(), SHUT_WR);
  EXPECT_TRUE(must(ask_for_port(ends.first.get(), 52, kMoment)));
  EXPECT_EQ(must(read_all(ends.first.get(), 100)), "first");
  shutdown(ends.first.get(), SHUT_WR);
  EXPECT_EQ(must(read_all(ends.second.get(), 100)), "CONNECT 52\n");
}

TEST(VsockHandshake, TakesSilenceOrAnEndAsNobodyListening) {
  FdPair ends = must(make_socket_pair());
  EXPECT_FALSE(must(ask_for_port(ends.first.get(), 52, kMoment)));
  ends.second.close();
  EXPECT_FALSE(must(ask_for_port(ends.first.get(), 52, kMoment)));
}

TEST(VsockHandshake, RefusesAnyOtherAnswer) {
  for (const std::string& answer : Strings{"\n", "OK\n", "OK \n", "OK x\n", "NO 1\n", "OK " + std::string(9000, '1')}) {
    const FdPair ends = must(make_socket_pair());
    must(write_all(ends.second.get(), answer));
    EXPECT_TRUE(fails_with(ask_for_port(ends.first.get(), 52, kMoment), "Firecracker answered")) << answer;
  }
}

TEST(VsockHandshake, FollowsNoLinkOutOfTheJail) {
  const ScratchTree jail;
  EXPECT_FALSE(must(connect_to_guest(jail.fd(), 0, kMoment)));
  jail.link("vsock", jail.fifo("elsewhere"));
  EXPECT_EQ(errnum_of(connect_to_guest(jail.fd(), 0, kMoment)), ELOOP);
}

TEST(FirecrackerConfiguration, HasANumberOfProcessorsThatIsAllowed) {
  for (const auto& [wanted, given] : {std::pair{1U, 1}, {2, 2}, {3, 4}, {64, 32}}) {
    EXPECT_TRUE(firecracker_configuration({.processors = wanted}).contains(strf("\"vcpu_count\":{},", given)));
  }
}

}  // namespace
}  // namespace sandboxctl::hypervisor
