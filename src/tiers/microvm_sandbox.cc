#include "tiers/microvm_sandbox.h"

#include <poll.h>
#include <sys/socket.h>

#include <array>

#include "base/clock.h"
#include "base/random.h"
#include "base/thread.h"
#include "guest/file_stream.h"
#include "guest/streams.h"

namespace sandboxctl::tiers {
namespace {

constexpr std::chrono::seconds kLimitsPatience{5};

}  // namespace

GuestSandbox::~GuestSandbox() {
  {
    const std::scoped_lock lock(mutex_);
    is_closing_ = true;
  }
  close_channel();
  if (requests_) shutdown(requests_->fd(), SHUT_RDWR);
}

Result<channel::ContainerReady> GuestSandbox::launch(GuestPlan plan, Fd channel) {
  TRY(files_.share(plan, machine_.take_port(guest::Port::kServed), machine_.take_port(guest::Port::kMirror)));
  TRY(connect(std::move(channel)));
  plan.launch.since_epoch = SystemClock().since_epoch();
  plan.launch.entropy = random_bytes(32);
  const size_t labels = plan.launch.plan.labels.size();
  if (const auto asked = ask(std::move(plan.launch)); !asked) return Failure(give_up(asked.error()));

  const guest::FilesReport sent = files_.await_mirror();
  std::unique_lock lock(mutex_);
  const auto patience = sent.error ? std::chrono::seconds(1) : guest::kFilePatience;
  changed_.wait_for(lock, patience, [&] { return ready_ || loss_; });
  if (loss_) return Failure(*loss_);
  if (sent.error) return fail_within("cannot copy the sandbox's files into the guest", *sent.error);
  if (!ready_) return fail(strf("the guest did not set the sandbox up in {} s", patience.count()));
  ready_->unmatched_labels.resize(std::min(ready_->unmatched_labels.size(), labels));
  return *ready_;
}

Result<> GuestSandbox::connect(Fd channel) {
  TRY(channel_.emplace().join(std::move(channel), machine_.take_port(guest::Port::kChannel)));
  requests_.emplace(machine_.take_port(guest::Port::kControl), 0);
  Fd control = TRY(duplicate(requests_->fd()));
  listener_ = TRY(start_thread<std::jthread>(
      [this, control = std::move(control)]() mutable { listen(Link(std::move(control), guest::kMaxControlFrame)); }));
  return {};
}

void GuestSandbox::listen(Link control) {
  const auto heard = [&]() -> Result<> {
    for (;;) {
      std::array<pollfd, 2> waiting{{{control.fd(), POLLIN}, {files_.server_ended(), POLLIN}}};
      TRY(sys(poll(waiting.data(), waiting.size(), -1), "wait for the guest"));
      if (waiting[0].revents == 0) return Failure(files_.why_server_ended());
      if (auto received = TRY(control.try_receive<guest::FromGuest>())) TRY(hear(std::move(received->message)));
    }
  }();
  if (const std::scoped_lock lock(mutex_); is_closing_) return;
  give_up(heard.error());
}

Result<> GuestSandbox::hear(guest::FromGuest message) {
  const std::scoped_lock lock(mutex_);
  changed_.notify_all();
  if (auto* ready = std::get_if<channel::ContainerReady>(&message);
      ready != nullptr && std::exchange(awaits_ready_, false)) {
    ready_ = std::move(*ready);
  } else if (const auto* hit = std::get_if<guest::LimitsHit>(&message);
             hit != nullptr && std::exchange(awaits_limits_, false)) {
    limits_ = *hit;
  } else if (const auto* lost = std::get_if<guest::Lost>(&message);
             lost != nullptr && !std::exchange(init_was_lost_, true)) {
    if (!loss_) loss_ = from_guest(lost->why);
    close_channel();
    if (!ready_) files_.abandon();
  } else {
    return fail("it sent a message that was not asked for");
  }
  return {};
}

Result<> GuestSandbox::ask(const guest::ToGuest& request) {
  requests_->queue(request);
  return guest::drain_within(*requests_, guest::kFilePatience);
}

Error GuestSandbox::give_up(const Error& why) {
  const std::scoped_lock lock(mutex_);
  if (!machine_end_ && why.errnum == EPIPE) {
    machine_end_ = fail_within("the microVM has died", machine_.cause_of_end()).error();
  } else if (!machine_end_) {
    machine_.kill();
    machine_end_ = Error{"the guest was stopped: " + why.message, why.remedy};
  }
  if (!loss_) loss_ = machine_end_;
  close_channel();
  changed_.notify_all();
  return *machine_end_;
}

std::vector<std::string> GuestSandbox::limits_hit() {
  std::unique_lock lock(mutex_);
  if (ready_ && !machine_end_ && !std::exchange(awaits_limits_, true)) {
    requests_->queue(guest::ToGuest(guest::AskLimits{}));
    if (requests_->flush()) changed_.wait_for(lock, kLimitsPatience, [&] { return !awaits_limits_ || machine_end_; });
  }
  std::vector<std::string> keys;
  if (limits_.cpu) keys.emplace_back("cpu_millis");
  if (limits_.memory) keys.emplace_back("memory_mb");
  if (limits_.processes) keys.emplace_back("pids_max");
  return keys;
}

Result<> GuestSandbox::sync_files() {
  const guest::FilesReport report = files_.fetch_changes();
  if (!report.error) return {};
  return Failure(report.gave_up ? give_up(*report.error) : *report.error);
}

void GuestSandbox::close_channel() const {
  if (channel_) channel_->close();
}

Error GuestSandbox::cause_of_loss() {
  {
    std::unique_lock lock(mutex_);
    if (changed_.wait_for(lock, std::chrono::seconds(2), [&] { return loss_.has_value(); })) return *loss_;
  }
  return give_up({"it closed the channel"});
}

}  // namespace sandboxctl::tiers
