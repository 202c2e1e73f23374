#include "supervisor/reception.h"

#include <algorithm>
#include <csignal>

#include "base/path.h"
#include "supervisor/paused.h"
#include "tiers/tier.h"

namespace sandboxctl::supervisor {
namespace {

/// How long init has to kill everything, and the operator's reader to take what is left of the output.
constexpr std::chrono::seconds kPatienceAfterKill{10};

constexpr size_t kMaxDescribedCommand = 65536;

std::chrono::seconds now_in_seconds(const Clock& clock) {
  return std::chrono::duration_cast<std::chrono::seconds>(clock.since_epoch());
}

tasks::Welcome welcome_to(const std::string& run, const policy::Policy& policy) {
  tasks::Welcome welcome{run, policy.sandbox.workspace.path};
  welcome.home = tiers::kHome;
  if (const auto& listed = policy.execution.commands) {
    welcome.commands.emplace(listed->size());
    std::ranges::transform(*listed, welcome.commands->begin(), &policy::Command::name);
  }
  return welcome;
}

}  // namespace

Reception::Reception(Parts parts)
    : parts_(std::move(parts)),
      attendance_(parts_.request.attendance != nullptr ? *parts_.request.attendance : unattended_),
      began_(now_in_seconds(parts_.clock)) {}

void Reception::serve(Poller& poller, std::function<Result<>(channel::ToInit)> tell_init,
                      std::function<void()> give_up) {
  poller_ = &poller;
  tell_init_ = std::move(tell_init);
  give_up_ = std::move(give_up);
  desk_.emplace(
      poller, TaskDesk::Parts{welcome_to(parts_.run, parts_.request.policy), tell_init_, parts_.explain_exec_failure});
}

Result<> Reception::hear(channel::CommandStarted /*started*/) {
  if (std::exchange(started_, true)) return fail("init reported the command's start twice");
  if (attendance_.on_started) TRY(attendance_.on_started(parts_.run));
  if (attendance_.on_serving) {
    TRY(attendance_.on_serving(
        {*poller_, [this](Fd guest) { return desk_->add_client(std::move(guest), std::nullopt); },
         [this] { return desk_->drop_guests(); }, parts_.keep_workspace, [this] { return end_after({}); }}));
  }
  if (!attendance_.guest) return {};
  return desk_->add_client(std::move(attendance_.guest), std::nullopt, [this] { return end_after({}); });
}

Description Reception::whole_description() const {
  const policy::Sandbox& sandbox = parts_.request.policy.sandbox;
  return {parts_.run,
          attendance_.former_ids,
          sandbox.name,
          std::string(policy::to_string(sandbox.tier)),
          sandbox.identity.tenant,
          parts_.workspace_name(),
          parts_.request.command,
          began_};
}

Description Reception::describe() const {
  Description sandbox = whole_description();
  size_t bytes = 0;
  const auto past_limit = std::ranges::find_if(
      sandbox.command, [&](const std::string& word) { return (bytes += word.size() + 1) > kMaxDescribedCommand; });
  if (past_limit != sandbox.command.end()) {
    sandbox.command.erase(past_limit, sandbox.command.end());
    sandbox.command.emplace_back("...");
  }
  return sandbox;
}

Result<> Reception::adopt(const LastingRequest& request, const ucred& peer, Fd connection) {
  const auto* end = std::get_if<End>(&request);
  if (end == nullptr) return desk_->add_client(std::move(connection), peer.uid);
  Link link(std::move(connection), kMaxControlFrame);
  if (const auto noted = note_ending(*end); !noted) {
    link.queue(ControlReply(noted.error()));
    std::ignore = link.flush();
    return {};
  }
  attendance_.answer.workspace = parts_.workspace_name();
  attendance_.waiting.push_back(std::move(link));
  return end_after(std::clamp<std::chrono::seconds>(end->grace, {}, kLongestGrace));
}

// The record comes first: if it cannot be written nothing has been ended, and a crash while saving leaves a sandbox
// that can be resumed.
Result<> Reception::note_ending(const End& request) {
  using Ending = Attendance::Ending;
  if (!request.pause) {
    if (attendance_.ending == Ending::kPaused) TRY(forget_paused(parts_.state, parts_.run));
    attendance_.ending = Ending::kKilled;
    return {};
  }
  if (attendance_.ending == Ending::kKilled) return fail("the sandbox is being killed");
  if (parts_.request.command.empty() || parts_.request.attendance == nullptr) {
    return fail("this sandbox has no command to resume",
                "`sandboxctl kill` ends it, and saves a workspace that is kept");
  }
  TRY(parts_.keep_workspace("paused-" + parts_.run.substr(0, 12)));
  Paused record{whole_description()};
  keep_flags(attendance_.flags, parts_.caller, record);
  record.directory = TRY(absolute_path("."));
  record.sandbox.since = now_in_seconds(parts_.clock);
  TRY(write_paused(parts_.state, record));
  attendance_.ending = Ending::kPaused;
  return {};
}

Result<> Reception::end_after(std::chrono::seconds grace) {
  if (killing_) return {};
  if (!deadline_) {
    deadline_ = TRY(tasks::Timer::make());
    TRY(poller_->watch(deadline_->fd(), EPOLLIN, [this](uint32_t) -> Result<> {
      if (!deadline_->has_fired()) return {};
      if (!killing_) return kill_everything();
      give_up_();
      return {};
    }));
  }
  if (grace == grace.zero()) return kill_everything();
  deadline_->set(grace);
  return tell_init_(channel::SendSignal{SIGTERM, true});
}

Result<> Reception::kill_everything() {
  if (desk_) desk_->note_ending();
  killing_ = true;
  deadline_->set(kPatienceAfterKill);
  return tell_init_(channel::KillEverything{});
}

}  // namespace sandboxctl::supervisor
