// sandboxctl-unpack: turns a hostile image into a folder. It is a program of its own so that it can be confined, and so
// that no run pays for loading libarchive.

#include <sys/prctl.h>
#include <unistd.h>

#include <csignal>

#include "base/file.h"
#include "base/text.h"
#include "base/wire.h"
#include "confine/privileges.h"
#include "unpack/unpack.h"

namespace sandboxctl::unpack {
namespace {

constexpr uint64_t kMemoryBytes = uint64_t{2} << 30;

/// It leads a session of its own, which Ctrl-C does not reach.
void die_with_parent() {
  const pid_t parent = getppid();
  CHECK(prctl(PR_SET_PDEATHSIG, SIGKILL) == 0);
  if (getppid() != parent) _exit(1);
}

Result<> become_fetcher(std::string_view max_bytes, char** command) {
  TRY(confine::lower_limit(RLIMIT_FSIZE, parse_integer<uint64_t>(max_bytes).value_or(0)));
  execv(command[0], command);
  return fail_errno(errno, strf("run {}", command[0]));
}

Result<images::Unpacked> do_job() try {
  const auto job = TRY(wire::decode<images::Job>(TRY(read_all(STDIN_FILENO, images::kMaxMessageBytes))));
  TRY(confine::lower_limit(RLIMIT_AS, kMemoryBytes));
  TRY(confine_unpacker(images::kSourceFd, images::kWorkFd));
  return unpack_image(job, images::kSourceFd, images::kWorkFd);
} catch (const std::bad_alloc&) {
  return fail("unpacking it takes too much memory");
}

}  // namespace
}  // namespace sandboxctl::unpack

int main(int argc, char** argv) {
  using namespace sandboxctl;
  unpack::die_with_parent();
  if (argc > 3 && argv[1] == images::kFetchFlag) {
    std::ignore = write_all(STDERR_FILENO, unpack::become_fetcher(argv[2], argv + 3).error().message);
    return 1;
  }
  if (fcntl(images::kWorkFd, F_GETFD) < 0) {
    std::ignore = write_all(STDERR_FILENO, "sandboxctl-unpack is started by `sandboxctl image import`\n");
    return 2;
  }
  const auto unpacked = unpack::do_job();
  const images::Answer answer = unpacked ? images::Answer(*unpacked) : images::Answer(unpacked.error());
  _exit(write_all(STDOUT_FILENO, wire::encode(answer)) ? 0 : 1);
}
