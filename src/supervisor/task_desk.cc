#include "supervisor/task_desk.h"

#include <algorithm>
#include <climits>

#include "supervisor/streams.h"

namespace sandboxctl::supervisor {
namespace {

/// The links to the broker and to init end the run if much more than this waits in them.
constexpr size_t kMaxBytesOnTheirWay = size_t{4} << 20;

/// A client that leaves this much unread is taken to have gone.
constexpr size_t kMaxUnreadByClient = size_t{1} << 20;

size_t count_streams(const channel::StartTask& request) {
  const auto* program = std::get_if<channel::RunProgram>(&request.work);
  if (program == nullptr) return std::holds_alternative<channel::DialPort>(request.work) ? 1 : 2;
  return (program->terminal ? 1U : 2U) + (program->errors_with_output ? 0U : 1U);
}

Error no_room_for_streams() {
  return {"the sandbox has no room for more streams", "close some of its connections, or raise `ulimit -n`"};
}

}  // namespace

Result<> TaskDesk::add_client(Fd connection, std::optional<uint32_t> operator_id,
                              std::function<Result<>()> on_leaving) {
  const uint64_t number = ++last_client_;
  TRY(poller_.watch(connection.get(), EPOLLIN, [this, number](uint32_t) { return hear_client(number); }));
  clients_.emplace(number,
                   Client{Link(std::move(connection), tasks::kMaxTaskFrame), operator_id, std::move(on_leaving)});
  return tell_client(number, parts_.welcome);
}

Result<> TaskDesk::drop_guests() {
  for (auto next = clients_.begin(); next != clients_.end();) {
    if (const auto client = next++; !client->second.operator_id) TRY(drop(client->first));
  }
  return {};
}

Result<> TaskDesk::hear_client(uint64_t number) {
  Link& link = clients_.at(number).link;
  if (link.queued_bytes() > 0 && !tasks::flush_watched(link, poller_)) return drop(number);
  auto received = link.try_receive<tasks::ToRun>();
  if (!received) return drop(number);
  if (!*received) return {};
  return std::visit(Overloaded{[&](channel::StartTask& request) { return start(number, std::move(request)); },
                               [&](channel::ControlTask& request) { return control(number, request); }},
                    (*received)->message);
}

Result<> TaskDesk::start(uint64_t number, channel::StartTask request) {
  const auto* program = std::get_if<channel::RunProgram>(&request.work);
  Task task{number, request.id, "", wire::encode(request).size(), count_streams(request)};
  if (program != nullptr && !program->arguments.empty()) task.program = program->arguments[0].substr(0, PATH_MAX);
  size_t on_their_way = task.bytes_on_their_way;
  for (const auto& [id, other] : tasks_) on_their_way += other.bytes_on_their_way;
  if (tasks_.size() >= tasks::kMaxTasks || on_their_way > kMaxBytesOnTheirWay) {
    const Error busy{strf("the sandbox is busy with {} other commands", tasks_.size()), "wait for one to end", EBUSY};
    return tell_client(number, channel::TaskEvent{request.id, channel::TaskEnded{.error = busy}});
  }
  request.id = ++last_task_;
  request.operator_id = clients_.at(number).operator_id;
  tasks_.emplace(request.id, std::move(task));
  return parts_.tell_init(std::move(request));
}

Result<> TaskDesk::control(uint64_t number, channel::ControlTask request) {
  const auto found = std::ranges::find_if(tasks_, [&](const auto& entry) {
    return entry.second.client == number && entry.second.clients_id == request.id;
  });
  if (found == tasks_.end()) return {};
  request.id = found->first;
  return parts_.tell_init(request);
}

Result<> TaskDesk::hear(channel::TaskEvent event, Fd stream) {
  const auto found = tasks_.find(event.id);
  if (found == tasks_.end()) return {};
  Task& task = found->second;
  const uint64_t client = task.client;
  event.id = task.clients_id;
  task.bytes_on_their_way = 0;

  if (const auto* standard = std::get_if<channel::StandardStream>(&event.news)) {
    if (!stream) return {};  // The task's start or end finds it missing.
    if (!task.streams.insert(standard->kind).second || !can_be_standard_stream(stream.get())) {
      return fail("init passed something that is not a task's new stream");
    }
    return tell_client(client, event, std::move(stream));
  }
  if (std::holds_alternative<channel::CommandStarted>(event.news) && std::exchange(task.started, true)) {
    return fail("init reported a task's start twice");
  }
  auto* ended = std::get_if<channel::TaskEnded>(&event.news);
  if (task.streams.size() != task.streams_due && (ended == nullptr || !ended->error)) {
    TRY(parts_.tell_init(channel::ControlTask{found->first, channel::KillEverything{}}));
    ended = &event.news.emplace<channel::TaskEnded>(channel::TaskEnded{.error = no_room_for_streams()});
  }
  if (ended != nullptr) {
    if (!is_plausible(ended->status)) return fail("init reported an impossible end of a task");
    if (ended->exec_errnum != 0) ended->error = parts_.explain_exec_failure(task.program, ended->exec_errnum);
    if (is_ending_ && task.program.empty() && (ended->error || ended->status.signal != 0)) {
      ended->error = Error{"the sandbox has ended", {}, ESRCH};
    }
    tasks_.erase(found);
  }
  return tell_client(client, event);
}

bool TaskDesk::has_operators() const {
  return std::ranges::any_of(clients_, [](const auto& entry) { return entry.second.operator_id.has_value(); });
}

Result<> TaskDesk::tell_client(uint64_t number, const tasks::FromRun& message, Fd stream) {
  const auto found = clients_.find(number);
  if (found == clients_.end()) return {};
  Link& link = found->second.link;
  link.queue(message, std::move(stream));
  return tasks::flush_watched(link, poller_) && link.queued_bytes() <= kMaxUnreadByClient ? Result<>() : drop(number);
}

Result<> TaskDesk::drop(uint64_t number) {
  const auto gone = clients_.extract(number);
  poller_.forget(gone.mapped().link.fd());
  for (const auto& [id, task] : tasks_) {
    if (task.client == number) TRY(parts_.tell_init(channel::ControlTask{id, channel::KillEverything{}}));
  }
  return gone.mapped().on_leaving ? gone.mapped().on_leaving() : Result<>();
}

}  // namespace sandboxctl::supervisor
