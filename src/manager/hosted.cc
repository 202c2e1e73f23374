#include "manager/hosted.h"

#include <poll.h>
#include <sys/resource.h>

#include <algorithm>
#include <csignal>

#include "base/file.h"
#include "base/path.h"
#include "manager/narrowing.h"
#include "policy/load.h"
#include "supervisor/attendance.h"
#include "supervisor/run.h"
#include "workspace/store.h"

namespace sandboxctl::manager::hosted {
namespace {

using supervisor::Attendance;

/// Where programs that were written for E2B expect to find their files.
constexpr std::string_view kE2bHome = "/home/user";

bool has_room_for_alias(const policy::Policy& policy) {
  const auto collides = [](const std::string& path) {
    return path_beneath(path, kE2bHome) || path_beneath(kE2bHome, path);
  };
  return !policy.sandbox.image && !collides(policy.sandbox.workspace.path) &&
         std::ranges::none_of(policy.filesystem.allow, collides, &policy::Grant::path) &&
         std::ranges::none_of(policy.sandbox.files, collides, &policy::InsideFile::path);
}

Result<supervisor::Request> request_for(const Launch& launch, const Environment& caller) {
  supervisor::Request request;
  policy::Policy& policy = request.policy;
  if (launch.policy_file.empty()) {
    policy.sandbox.name = launch.template_name;
  } else {
    policy = TRY(policy::load_policy(launch.policy_file, caller));
  }
  if (policy.hash != launch.policy_hash) return Failure(Error{"the template has just changed", "try again", ESTALE});
  policy.sandbox.identity.tenant = launch.tenant;
  policy.sandbox.tier = launch.tier;
  policy.persistence.persistent.reset();  // Or all of a template's sandboxes would share one workspace.
  narrow(policy, launch.narrowing);
  request.on_reload = [&launch](policy::Policy& next) { narrow(next, launch.narrowing); };
  request.waivers = TRY(policy::Waivers::parse(launch.waivers));
  request.allow_emulation = launch.allow_emulation;
  request.workspace = launch.workspace;
  if (has_room_for_alias(policy)) request.workspace_alias = kE2bHome;
  request.served = true;
  request.exported_by_service = true;
  return request;
}

/// A run makes a workspace that it does not find, and an empty one would pass for the work having been lost.
Result<> check_workspace(const Launch& launch, const StateDirectory& state, const Clock& clock) {
  if (!launch.workspace) return {};
  const auto found = TRY(workspace::Store::open(state, launch.tenant, clock)).find(*launch.workspace);
  if (!found && !launch.workspace_must_exist) return {};
  if (!found && found.error().errnum != ENOENT) return Failure(found.error());
  if (!found) return Failure(Error{"the sandbox's workspace has been removed", "kill the sandbox", EIDRM});
  if (const auto held = found->state(); !held || !held->ref(workspace::kPending)) return {};
  return Failure(Error{strf("the last save of the workspace {} awaits approval", *launch.workspace),
                       "have an approver answer it, and try again", EWOULDBLOCK});
}

class Host {
 public:
  explicit Host(Link& manager) : manager_(manager) {}

  Result<Over> run(const Launch& launch, const Environment& caller, const Clock& clock) {
    const StateDirectory state = TRY(StateDirectory::open(caller));
    supervisor::Request request = TRY(request_for(launch, caller));
    TRY(check_workspace(launch, state, clock));
    const Fd null = TRY(open_at(AT_FDCWD, "/dev/null", O_RDWR));
    request.streams = {null.get(), null.get(), null.get()};
    Attendance attendance;
    attendance.on_built = std::bind_front(&Host::await_begin, this);
    attendance.on_serving = std::bind_front(&Host::serve, this);
    request.attendance = &attendance;
    const supervisor::Outcome outcome = TRY(supervisor::run(request, state, caller, clock));
    attendance.note_outcome(outcome);
    attendance.answer_waiting();
    using supervisor::Save;
    Over over{outcome.status, outcome.save != Save::kNotKept,
              outcome.save == Save::kFailed || outcome.save == Save::kRefused,
              attendance.ending == Attendance::Ending::kKilled};
    if (!outcome.errors.empty()) over.error = over.lost_work ? outcome.errors.back() : outcome.errors.front();
    return over;
  }

 private:
  Result<> await_begin(const Attendance::Built& built) {
    TRY(manager_.send(FromHost(Built{built.run}), duplicate(built.workspace_folder).value_or(Fd())));
    auto order = manager_.receive<ToHost>();
    auto* begin = order ? std::get_if<Begin>(&order->message) : nullptr;
    if (begin == nullptr) return fail("the server never handed this sandbox out");
    workspace_ = std::move(begin->workspace);
    return {};
  }

  Result<> serve(Attendance::Controls controls) {
    controls_.emplace(std::move(controls));
    TRY(controls_->poller.watch(manager_.fd(), EPOLLIN, [this](uint32_t) { return hear(); }));
    return manager_.send(FromHost(Serving{}));
  }

  Result<> hear() {
    auto received = manager_.try_receive<ToHost>();
    if (!received) {
      std::ignore = controls_->keep_workspace(workspace_);  // It must end, whether or not its files can be kept.
      return end();
    }
    if (!*received) return {};
    auto& [message, descriptor] = **received;
    if (std::holds_alternative<DropGuests>(message)) return controls_->drop_guests();
    if (std::holds_alternative<AddGuest>(message) && descriptor) return controls_->add_guest(std::move(descriptor));
    const auto* order = std::get_if<End>(&message);
    if (order == nullptr) return {};
    const Result<> kept = order->pause ? controls_->keep_workspace(workspace_) : Result<>();
    return kept ? end() : manager_.send(FromHost(NotPaused{kept.error()}));
  }

  Result<> end() {
    controls_->poller.forget(manager_.fd());
    return controls_->end();
  }

  Link& manager_;
  std::string workspace_;
  std::optional<Attendance::Controls> controls_;
};

}  // namespace

Result<> supervise(const Environment& caller, const Clock& clock) {
  for (const int fd : {kManagerFd, kLockFd}) {
    if (fcntl(fd, F_SETFD, FD_CLOEXEC) < 0) return fail("this is started by `sandboxctl serve`");
  }
  for (const int signal : {SIGPIPE, SIGXFSZ}) CHECK(std::signal(signal, SIG_IGN) != SIG_ERR);
  Link manager(Fd(kManagerFd), kMaxFrame);
  const ToHost first = TRY(manager.receive<ToHost>()).message;
  const auto* launch = std::get_if<Launch>(&first);
  if (launch == nullptr) return fail("the manager did not say what to launch");
  if (rlimit files{}; getrlimit(RLIMIT_NOFILE, &files) == 0) {
    files.rlim_cur = std::min<rlim_t>(files.rlim_max, launch->open_files);
    TRY(sys(setrlimit(RLIMIT_NOFILE, &files), "set the limit on open files"));
  }

  const Result<Over> over = Host(manager).run(*launch, caller, clock);
  return manager.send(FromHost(over ? *over : Over{.error = over.error()}));
}

}  // namespace sandboxctl::manager::hosted
