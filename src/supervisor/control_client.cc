#include "supervisor/control_client.h"

#include <algorithm>

#include "audit/store.h"
#include "supervisor/control.h"

namespace sandboxctl::supervisor {
namespace {

Result<Fd> connect_to_run(int folder, const std::string& run) {
  Fd connection = TRY(sys_fd(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0), "make a socket"));
  const sockaddr_un address = control_address(folder, run);
  TRY(sys(connect(connection.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address), "reach it"));
  return connection;
}

bool means_run_ended(const Error& error) {
  return error.errnum == ECONNREFUSED || error.errnum == ENOENT || error.errnum == EPIPE;
}

}  // namespace

Result<std::vector<std::string>> running_runs(const StateDirectory& state) {
  const Fd folder = TRY(state.folder(kControlFolder));
  return sweep_control_sockets(folder.get());
}

Result<std::string> find_running(const StateDirectory& state, const std::string& name) {
  std::string start = name;
  if (name == "last") {
    if (const audit::FoundLog log = TRY(audit::find_log(state, name)); log.run) start = log.run->str();
  }
  std::vector<std::string> runs = TRY(running_runs(state));
  std::erase_if(runs, [&](const std::string& run) { return start.empty() || !run.starts_with(start); });
  if (runs.size() > 1) return fail(strf("{} running runs start with {}", runs.size(), name), "give more of the id");
  if (runs.empty()) return Failure(Error{strf("no run \"{}\" is running", name), "give a run's id, or `last`", ESRCH});
  return std::move(runs[0]);
}

Result<ControlReply> call_supervisor(const StateDirectory& state, const std::string& run, const ControlRequest& request,
                                     std::chrono::milliseconds patience) {
  const Fd folder = TRY(state.folder(kControlFolder));
  auto reply = [&]() -> Result<ControlReply> {
    Link link(TRY(connect_to_run(folder.get(), run)), kMaxControlFrame);
    TRY(link.send(request));
    return TRY(link.receive<ControlReply>(patience)).message;
  }();
  if (!reply && means_run_ended(reply.error())) return Failure(Error{strf("run {} has ended", run), {}, ESRCH});
  if (!reply) return fail_within("run " + run, reply.error(), "if it is suspended, continue it with `fg` or SIGCONT");
  if (auto* error = std::get_if<Error>(&*reply)) return Failure(std::move(*error));
  return reply;
}

Result<Fd> open_lasting(const StateDirectory& state, const std::string& run, const LastingRequest& request) {
  const Fd folder = TRY(state.folder(kControlFolder));
  auto opened = [&]() -> Result<Fd> {
    Fd connection = TRY(connect_to_run(folder.get(), run));
    TRY(Link(TRY(duplicate(connection.get())), 0).send(ControlRequest(request)));
    return connection;
  }();
  if (!opened && means_run_ended(opened.error())) return Failure(Error{strf("run {} has ended", run), {}, ESRCH});
  return opened;
}

}  // namespace sandboxctl::supervisor
