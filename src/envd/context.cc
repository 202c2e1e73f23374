#include "envd/context.h"

#include "base/text.h"
#include "envd/python_sources.h"

namespace sandboxctl::envd {
namespace {

constexpr size_t kMaxComplaint = 2048;

/// Reads the modules from standard input, so that the sandbox needs no file of ours. The folder that Python starts in
/// is off its path meanwhile, since a file there could have the name of a standard module.
constexpr const char* kLoader = R"(import sys
sys.path[:] = filter(None, sys.path)
import os, types
size, text = int(sys.argv[1]), b""
while len(text) < size:
    text += os.read(0, size - len(text)) or sys.exit(1)
parts = text.decode().split("\0")
for name, source in zip(parts[::2], parts[1::2]):
    module = sys.modules[name] = types.ModuleType(name)
    exec(compile(source, name, "exec"), vars(module))
module.main())";

std::string python_modules() {
  std::string all;
  for (const auto& [name, source] : kPythonSources) all.append(name).append(1, '\0').append(source).append(1, '\0');
  return all;
}

void begin_lines(Exchange& exchange) {
  if (exchange.has_sent_head()) return;
  exchange.send_head(
      {200,
       "",
       {{"Content-Type", "application/x-ndjson"}, {"X-Content-Type-Options", "nosniff"}, {"Cache-Control", "no-store"}},
       {true}});
}

}  // namespace

Outcome<> Context::run(Exchange& exchange, std::string_view code, const JsonObject& variables) {
  TRY(add({&exchange, write_json(JsonObject{{"code", code}, {"variables", variables}}) + "\n"}));
  // The SDKs allow little time for the head, and an earlier cell may take long.
  if (has_answered_ && jobs_.size() > 1) begin_lines(exchange);
  return {};
}

Outcome<> Context::start(Exchange& exchange, std::function<void()> then) {
  return add({&exchange, "{}\n", std::move(then)});
}

Outcome<> Context::add(Job job) {
  Exchange& exchange = *job.exchange;
  if (jobs_.size() >= kMaxWaiting ||
      !exchange.keep<http::Budget::Share>(sandbox_.parts().memory).grow_to(job.request.size())) {
    return exhausted("too much code is waiting to run");
  }
  jobs_.push_back(std::make_shared<Job>(std::move(job)));
  exchange.keep<AtEnd>([self = shared_from_this(), added = jobs_.back()] {
    added->exchange = nullptr;
    if (!added->sent) {
      std::erase(self->jobs_, added);
    } else if (!self->jobs_.empty() && self->jobs_.front() == added) {
      if (!added->then) std::ignore = self->python_->write("{\"interrupt\":true}\n");  // Unless it has ended.
      self->advance();
    }
  });
  exchange.on_ready([this] { advance(); });
  return {};
}

void Context::advance() {
  while (!jobs_.empty()) {
    const std::shared_ptr<Job> job = jobs_.front();
    if (!job->sent) {
      if (const auto sent = send(*job); !sent) return stop("ContextEnded", sent.error());
    }
    if (!pass_answer_on(*job)) return;
    jobs_.pop_front();
    if (job->exchange != nullptr) job->then ? job->then() : job->exchange->send_end();
  }
  if (python_ && python_->ended()) python_.reset();
}

Outcome<> Context::send(Job& job) {
  if (!python_ || python_->ended()) {
    const std::string modules = python_modules();
    const auto program = sandbox_.command({"python3", "-c", kLoader, std::to_string(modules.size())}, {}, directory_);
    python_ = TRY(Task::start(sandbox_.parts(), program, [this] { advance(); }));
    has_answered_ = false;
    complaint_.clear();
    TRY(python_->write(modules));
  }
  job.sent = true;
  return python_->write(std::exchange(job.request, {}));
}

bool Context::pass_answer_on(Job& job) {
  if (job.exchange != nullptr && !job.exchange->has_room()) {
    python_->hold_back();
    return false;
  }
  complaint_ += python_->read(Task::kErrors).substr(0, kMaxComplaint - complaint_.size());
  const std::string bytes = python_->read(Task::kOutput);
  const std::string_view lines = std::string_view(bytes).substr(0, bytes.find('\0'));
  has_answered_ = has_answered_ || !bytes.empty();
  if (!lines.empty() && job.exchange != nullptr && !job.then) {
    begin_lines(*job.exchange);
    job.exchange->send_data(lines);
    job.within_line = !lines.ends_with('\n');
  }
  if (lines.size() < bytes.size()) {
    if (job.exchange != nullptr && !job.then) begin_lines(*job.exchange);
    return true;
  }
  if (python_->is_over()) stop("ContextEnded", why_it_ended());
  return false;
}

api::Refusal Context::why_it_ended() const {
  const channel::TaskEnded& ended = *python_->ended();
  if (ended.error && ended.error->errnum == ESRCH) return sandbox_gone().error();
  if (ended.error) {
    return api::refuse(400, "failed_precondition", fail_within("Python cannot start", *ended.error).error()).error();
  }
  const std::string how = ended.status.describe();
  if (has_answered_) return {500, "internal", strf("Python {}, so the context has lost its state", how)};
  if (ended.status.code == 126) return {403, "permission_denied", std::string(trim(complaint_))};
  return {500, "internal", strf("Python {} as it started: {}", how, trim(complaint_))};
}

void Context::stop(std::string_view name, const api::Refusal& why) {
  const std::string line =
      write_json(JsonObject{{"type", "error"}, {"name", name}, {"value", why.message}, {"traceback", ""}}) + "\n";
  for (const auto& job : std::exchange(jobs_, {})) {
    if (job->exchange == nullptr) continue;
    if (!job->exchange->has_sent_head() || job->within_line || why.code == "unavailable") {
      job->exchange->refuse(why);
    } else {
      job->exchange->send_data(line);
      job->exchange->send_end();
    }
  }
  python_.reset();
  has_answered_ = false;
}

}  // namespace sandboxctl::envd
