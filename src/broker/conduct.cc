#include "broker/conduct.h"

#include "base/text.h"

namespace sandboxctl::broker {
namespace {

std::string_view code_of(channel::LabelRead::Cause cause) {
  switch (cause) {
    case channel::LabelRead::Cause::kOpened: return "labelled_file";
    case channel::LabelRead::Cause::kAppeared: return "unwatched_path";
    case channel::LabelRead::Cause::kEventsLost:
    case channel::LabelRead::Cause::kUnmounted: return "events_lost";
  }
  std::unreachable();
}

decide::Exec exec_of(const channel::ExecRequested& request) {
  return {request.program,   request.arguments,           request.arguments_cut,
          request.listed_as, request.runs_script_for_env, request.is_operators,
          request.verified};
}

}  // namespace

Conduct::Conduct(http::Loop& loop, decide::Decider& decider, TellInit tell_init,
                 std::function<void(const Result<>&)> stop_on_error)
    : loop_(loop), decider_(decider), tell_init_(std::move(tell_init)), stop_on_error_(std::move(stop_on_error)) {}

Result<> Conduct::on_exec(const channel::ExecRequested& request) {
  const auto asking = asking_.emplace(asking_.end());
  asking->consent = decider_.ask(exec_of(request), [this, asking] {
    stop_on_error_(judge_exec(asking->request, asking->consent.get()));
    asking_.erase(asking);
  });
  if (asking->consent && !asking->consent->answer()) {
    asking->request = request;
    return {};
  }
  const std::unique_ptr<decide::Consent> consent = std::move(asking->consent);
  asking_.erase(asking);
  return judge_exec(request, consent.get());
}

Result<> Conduct::judge_exec(const channel::ExecRequested& request, const decide::Consent* consent) {
  const auto allowed = decider_.process_exec(exec_of(request), consent);
  channel::ExecVerdict verdict{request.id, request.pid};
  if (!allowed) {
    const decide::Denial& denial = allowed.error();
    verdict.refusal = printable(
        strf("sandboxctl: {} ({}, {}) {}", denial.message, to_string(denial.reason), denial.rule, denial.remedy));
  }
  return tell_init_(verdict);
}

Result<> Conduct::admit(const channel::StartTask& task) {
  const auto* program = std::get_if<channel::RunProgram>(&task.work);
  if (!task.operator_id || program == nullptr || program->arguments.empty()) return {};
  const auto allowed = decider_.process_exec({.program = program->arguments[0],
                                              .arguments = program->arguments,
                                              .is_operators = true,
                                              .typed_by = task.operator_id});
  return allowed ? Result<>() : fail(allowed.error().message);
}

Result<> Conduct::on_watch(channel::LabelWatched watched, Fd queue) {
  if (watches_.size() == policy::kMaxLabels) return fail("init watches more labels than a policy can have");
  if (!queue) return fail("a label's queue was lost on its way out of the sandbox", "raise `ulimit -n`");
  Watch& watch = watches_.emplace_back(channel::ReadWatch(std::move(watched), std::move(queue)));
  watch.readable = loop_.watch(watch.reads.fd(), [this] { poll_reads(); });
  return {};
}

void Conduct::poll_reads() {
  for (Watch& watch : watches_) {
    if (const auto read = watch.reads.poll()) {
      watch.readable = {};
      // Whoever has taken over gVisor can claim an end and go on reading, so an overflow still counts after one.
      if (!has_ended_ || read->cause != channel::LabelRead::Cause::kUnmounted) on_read(*read);
    }
  }
}

void Conduct::note_ended() {
  poll_reads();
  has_ended_ = true;
}

void Conduct::stop_watching() {
  poll_reads();
  watches_.clear();
}

void Conduct::on_read(const channel::LabelRead& read) {
  decider_.note_read(read.label, read.path, code_of(read.cause));
}

}  // namespace sandboxctl::broker
