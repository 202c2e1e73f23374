#include "pod/carrier.h"

#include <poll.h>
#include <sched.h>
#include <sys/mount.h>
#include <unistd.h>

#include <array>
#include <thread>

#include "base/beneath.h"
#include "base/file.h"
#include "base/path.h"
#include "base/program.h"
#include "confine/privileges.h"
#include "guest/streams.h"
#include "pod/canary.h"
#include "pod/files.h"
#include "pod/inner.h"
#include "pod/output_cipher.h"
#include "pod/root.h"

namespace sandboxctl::pod {
namespace {

using guest::Port;
using namespace std::chrono_literals;

/// This process's threads, and the first init.
constexpr uint64_t kOwnTasks = 7;

void await_host() {
  pollfd input{.fd = STDIN_FILENO, .events = POLLIN};
  constexpr auto kPatience = static_cast<int>(std::chrono::milliseconds(kLongestSilence).count());
  if (uninterrupted([&] { return poll(&input, 1, kPatience); }) <= 0) _exit(0);
}

Result<Greeting> read_greeting() {
  await_host();
  uint32_t size = 0;
  if (!guest::read_exactly(STDIN_FILENO, &size, sizeof size)) _exit(0);
  std::string bytes(std::min<size_t>(size, guest::kMaxControlFrame), '\0');
  TRY(guest::read_exactly(STDIN_FILENO, bytes.data(), bytes.size()));
  if (!bytes.starts_with(static_cast<char>(kProtocolVersion))) {
    return fail("the image in SANDBOXCTL_KUBE_INIT_IMAGE is of another release than this sandboxctl");
  }
  Greeting greeting = TRY(wire::decode<Greeting>(bytes));
  if (greeting.key.size() != OutputCipher::kKeyBytes) return fail("received a malformed key");
  return greeting;
}

/// From here on nothing in the container, this process included, has an interface but loopback.
Result<Admission> close_network(const std::vector<names::Endpoint>& canaries) {
  Admission admission;
  admission.reached_by_pod = TRY(reach_canaries(canaries, 200ms));
  const Fd own_proc = TRY(open_at(AT_FDCWD, "/proc/self", O_PATH));
  if (const auto closed = enter_user_namespace(0, CLONE_NEWNET | CLONE_NEWNS, own_proc.get()); !closed) {
    admission.left_open = closed.error();
  }
  admission.reached_by_workload = TRY(reach_canaries(canaries, 2s));
  return admission;
}

void start_part(std::function<Result<>()> part) {
  std::thread([part = std::move(part)] {
    const auto ended = part();
    if (!ended && ended.error().errnum != EPIPE) give_up(ended.error());
    for (;;) pause();  // The count of tasks stays as init was told.
  }).detach();
}

/// A Link needs a socket, and the standard streams are pipes.
Result<Fd> socket_for_standard_streams(const std::string& key) {
  FdPair pair = TRY(make_socket_pair());
  const int near = pair.first.release();
  start_part([near]() -> Result<> {
    for (std::string buffer(channel::kMaxDataFrame, '\0');;) {
      await_host();
      const ssize_t got = uninterrupted([&] { return read(STDIN_FILENO, buffer.data(), buffer.size()); });
      if (got <= 0) _exit(0);
      TRY(write_all(near, {buffer.data(), static_cast<size_t>(got)}));
    }
  });
  start_part([near, cipher = OutputCipher(key)]() mutable -> Result<> {
    for (std::string buffer(channel::kMaxDataFrame, '\0');;) {
      const ssize_t got = uninterrupted([&] { return read(near, buffer.data(), buffer.size()); });
      if (got <= 0) return {};
      cipher.apply({buffer.data(), static_cast<size_t>(got)});
      TRY(write_all(STDOUT_FILENO, {buffer.data(), static_cast<size_t>(got)}));
    }
  });
  return std::move(pair.second);
}

Result<> serve_channel(channel::Channel& channel) {
  for (pollfd work{.fd = channel.fd(), .events = POLLIN};;) {
    TRY(channel.service());
    poll(&work, 1, -1);
  }
}

class Carrier {
 public:
  Result<> run() {
    greeting_ = TRY(read_greeting());
    const Admission admission = TRY(close_network(greeting_.canaries));
    host_ = TRY(channel::Channel::open(
        TRY(socket_for_standard_streams(greeting_.key)), channel::Side::kInit, channel::Transfer::kRelay,
        [this](std::string_view, Fd) { return host_->send(wire::encode(FromPod(Beat{}))); }));
    TRY(host_->send(wire::encode(FromPod(admission))));
    if (admission.left_open || !admission.reached_by_workload.empty()) return serve_channel(*host_);
    for (Fd& port : ports_) {
      FdPair pair = TRY(make_socket_pair());
      port = std::move(pair.first);
      TRY(host_->send(wire::encode(FromPod(PortOpened{})), std::move(pair.second), channel::Flow::kBoth));
    }
    start_part([this] { return serve_channel(*host_); });

    Link control(take(Port::kControl), channel::kMaxSetUpFrame);
    const auto launched = launch(control);
    std::ignore = control.send(guest::FromGuest(guest::Lost{launched ? init_->await_loss() : launched.error()}));
    for (;;) pause();  // The host may still fetch the files.
  }

 private:
  Fd take(Port port) { return std::move(ports_.at(static_cast<size_t>(port))); }

  Result<> launch(Link& control) {
    Launch launch = TRY(control.receive<Launch>()).message;
    TRY(confine::raise_open_files_limit());
    TRY(sys(mount(nullptr, "/", nullptr, MS_REC | MS_PRIVATE, nullptr), "make mounts private"));
    TRY(mount_tmpfs(kStage, "mode=755"));
    TRY(make_folders_beneath(TRY(open_resolved(kStage, O_PATH)).get(), "root"));
    PodFiles& files = files_.emplace(TRY(PodFiles::receive(launch, take(Port::kServed), take(Port::kMirror))));
    companions_port_ =
        TRY(channel::Channel::open(take(Port::kCompanions), channel::Side::kInit, channel::Transfer::kRelay,
                                   [this](std::string_view bytes, Fd) -> Result<> {
                                     auto request = TRY(wire::decode<guest::ToCompanions>(bytes));
                                     return std::visit([this](auto& one) { return obey(one); }, request);
                                   }));
    start_part([&files] { return files.answer_for_changes(); });
    start_part([this] { return serve_channel(*companions_port_); });
    init_ = TRY(Inner::start({std::move(launch.plan), greeting_.canaries, kOwnTasks}, take(Port::kChannel)));
    return control.send(guest::FromGuest(init_->ready()));
  }

  Result<> obey(guest::StartCompanion& request) {
    FdPair channel = TRY(make_socket_pair());
    auto started =
        Inner::start({std::move(request.plan), greeting_.canaries, kOwnTasks, true}, std::move(channel.second));
    if (!started) return companions_port_->send(wire::encode(guest::CompanionAnswer{request.id, started.error()}));
    companions_.emplace(request.id, std::move(*started));
    return companions_port_->send(wire::encode(guest::CompanionAnswer{request.id}), std::move(channel.first),
                                  channel::Flow::kBoth);
  }

  Result<> obey(guest::EndCompanion request) {
    companions_.erase(request.id);
    return companions_port_->send(wire::encode(guest::CompanionAnswer{request.id}));
  }

  Greeting greeting_;
  std::unique_ptr<channel::Channel> host_;
  std::array<Fd, guest::kPorts> ports_;
  std::optional<PodFiles> files_;
  std::unique_ptr<Inner> init_;
  std::unique_ptr<channel::Channel> companions_port_;
  std::map<uint64_t, std::unique_ptr<Inner>> companions_;
};

}  // namespace

Result<> deliver_program() {
  const std::string program = TRY(read_file(AT_FDCWD, kOwnProgram, size_t{256} << 20));
  TRY(write_all(TRY(open_at(AT_FDCWD, kProgram, O_WRONLY | O_CREAT | O_TRUNC, 0755)).get(), program));
  TRY(make_folders_beneath(TRY(open_at(AT_FDCWD, kVolume, O_PATH)).get(), last_component(kStage)));
  return {};
}

Result<> run_carrier() { return Carrier().run(); }

void give_up(const Error& why) {
  std::ignore = write_all(STDERR_FILENO, why.message + "\n");
  _exit(1);
}

}  // namespace sandboxctl::pod
