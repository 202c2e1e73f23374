#include "audit/run_log.h"

#include <unistd.h>

#include <algorithm>

#include "audit/attributes.h"
#include "audit/keys.h"
#include "audit/line.h"
#include "audit/parts.h"
#include "audit/store.h"
#include "base/file.h"

namespace sandboxctl::audit {

RunLog::RunLog(RunIdentity identity, const Clock& clock)
    : identity_(std::move(identity)), clock_(clock), began_(clock.uptime()) {}

RunLog::~RunLog() = default;

Result<std::unique_ptr<RunLog>> RunLog::begin(const StateDirectory& state, const RunStart& start, const Clock& clock) {
  RunKeys keys = TRY(load_run_keys(state, start.identity.run));
  NewLog created = TRY(create_log(state, start.identity.run, start.path));

  std::unique_ptr<RunLog> log(new RunLog(start.identity, clock));
  log->signer_ = std::move(keys.signer);
  log->request_key_ = std::move(keys.request_key);
  log->folder_ = std::move(created.folder);
  log->file_ = std::move(created.file);
  log->path_ = std::move(created.path);
  log->at_chosen_path_ = start.path.has_value();
  if (auto written = log->write_start(start); !written) {
    return fail_within(log->path_, written.error(), "make room there, or put the log elsewhere with --audit");
  }
  return log;
}

Result<> RunLog::write_start(const RunStart& start) {
  Writer writer(fd(), handover(), clock_);
  const bool is_whole = start.waived.empty() && start.warning.empty();
  writer.queue(Event::kStart, is_whole ? Severity::kInfo : Severity::kWarning, SpanId::kNone,
               {{attr::kPolicyFile, start.policy_file},
                {attr::kUnenforced, start.waived},
                {attr::kTierWarning, start.warning},
                {"container.image.name", start.image_name},
                {"container.image.id", start.image_digest},
                {attr::kPorts, start.ports},
                {attr::kUser, getuid()}});

  const std::vector<std::string_view> words(start.command.begin(), start.command.end());
  if (!words.empty()) {
    command_span_ = writer.new_span();
    writer.queue(Event::kDecision, Severity::kInfo, command_span_,
                 {{attr::kAction, to_string(Action::kProcessExec)},
                  {attr::kVerdict, "allow"},
                  {attr::kReason, "operator_command"},
                  {attr::kRule, "command line"},
                  {attr::kProgram, words.front()},
                  {attr::kArgumentCount, words.size()},
                  {attr::kRequestHash, writer.request_hash(Action::kProcessExec, words)}});
  }
  TRY(writer.flush());
  handed_over_ = writer.position();
  head_ = TRY(read_range(fd(), 0, writer.bytes()));
  return {};
}

Result<> RunLog::preface(const std::function<Result<>(Writer&)>& write) {
  Writer writer(fd(), handover(), clock_);
  TRY(write(writer));
  TRY(writer.flush());
  handed_over_ = writer.position();
  head_ = TRY(read_range(fd(), 0, head_.size() + writer.bytes()));
  return {};
}

Handover RunLog::handover() const { return {identity_, handed_over_, request_key_.clone()}; }

Result<Checkpoint> RunLog::sign(const Position& position) {
  if (position.sequence <= last_signed_) return fail("the broker asked for a checkpoint that goes back in the log");
  last_signed_ = position.sequence;
  std::string key = signer_->public_key().hex();
  std::string signature = signer_->sign(Claim::kCheckpoint, identity_.run, position);
  return Checkpoint{position, std::move(key), std::move(signature)};
}

void RunLog::rotate_at(const Rotation& rotation) {
  if (!at_chosen_path_) rotation_ = rotation;
}

Result<Fd> RunLog::next_part() {
  if (!rotation_.max_bytes && !rotation_.max_age_seconds) return Fd();
  const auto size = static_cast<uint64_t>(TRY(stat_of(newest_part())).st_size);
  if (size == 0) return duplicate(newest_part());  // The broker had no room for the descriptor last time.
  const auto age = std::chrono::floor<std::chrono::seconds>(clock_.uptime() - part_began_);
  if (size < rotation_.max_bytes.value_or(UINT64_MAX) &&
      static_cast<uint64_t>(age.count()) < rotation_.max_age_seconds.value_or(UINT64_MAX)) {
    return Fd();
  }
  later_parts_.push_back(
      TRY(open_at(AT_FDCWD, part_path(path_, parts_ + 1), O_RDWR | O_APPEND | O_CREAT | O_EXCL, 0600)));
  ++parts_;
  part_began_ = clock_.uptime();
  return duplicate(newest_part());
}

Result<std::move_only_function<Result<>()>> RunLog::sync_work() {
  std::vector<Fd> files;
  files.push_back(TRY(duplicate(file_.get())));
  for (const Fd& part : later_parts_) files.push_back(TRY(duplicate(part.get())));
  if (later_parts_.size() > 2) later_parts_.erase(later_parts_.begin(), later_parts_.end() - 2);
  return std::move_only_function<Result<>()>([files = std::move(files)]() -> Result<> {
    for (const Fd& file : files) TRY(sys(fdatasync(file.get()), "sync the audit log"));
    return {};
  });
}

/// Finds where the chain stands after another process has had the files.
Result<std::unique_ptr<Writer>> RunLog::take_back() {
  const Failure foreign = fail("something other than this run has changed it, so it is left unsigned");
  // Nothing has signed the supervisor's own records yet, if the run was too short for a checkpoint.
  if (TRY(read_range(fd(), 0, head_.size())) != head_) return foreign;

  if (!later_parts_.empty() && !TRY(read_range(newest_part(), 0, kMaxLineBytes)).contains('\n')) {
    // The broker ended before it had a whole record in the newest part.
    dropped_bytes_ += static_cast<size_t>(TRY(stat_of(newest_part())).st_size);
    TRY(sys(unlink(part_path(path_, parts_).c_str()), "remove an empty part"));
    later_parts_.pop_back();
    --parts_;
  }

  const int file = newest_part();
  const auto size = static_cast<size_t>(TRY(stat_of(file)).st_size);
  const size_t window = std::min(size, 2 * kMaxLineBytes);
  const std::string bytes = TRY(read_range(file, size - window, window));
  const size_t whole = bytes.rfind('\n') + 1;
  const auto tail = parse_tail(std::string_view(bytes).substr(0, whole));
  if (bytes.size() != window || !tail) return foreign;

  // Half a decision had no effect, because its write did not succeed.
  const size_t dropped = window - whole;
  if (dropped != 0) TRY(sys(ftruncate(file, static_cast<off_t>(size - dropped)), "drop half a line"));
  dropped_bytes_ += dropped;
  return std::make_unique<Writer>(file, Handover{identity_, tail->position, request_key_.clone()}, clock_);
}

Result<std::unique_ptr<Writer>> RunLog::resume() { return take_back(); }

Result<> RunLog::finish(const RunOutcome& outcome) {
  if (auto written = write_end(outcome); !written) return fail_within("cannot end " + path_, written.error());
  return {};
}

Result<> RunLog::write_end(const RunOutcome& outcome) {
  const std::unique_ptr<Writer> resumed = TRY(resume());
  Writer& writer = *resumed;
  const std::string key = signer_->public_key().hex();

  if (const auto& status = outcome.command; status && command_span_ != SpanId::kNone) {
    const auto elapsed = std::chrono::duration_cast<std::chrono::microseconds>(clock_.uptime() - began_);
    writer.queue(
        Event::kEffect, Severity::kInfo, command_span_,
        {{attr::kAction, to_string(Action::kProcessExec)},
         status->signal != 0 ? Attribute(attr::kSignal, status->signal) : Attribute(attr::kExitCode, status->code),
         {attr::kMicroseconds, elapsed.count()}});
  }

  const bool crashed = outcome.crashed || dropped_bytes_ != 0;
  const bool failed = crashed || !outcome.error.empty();
  const char* word = "completed";
  if (failed) word = crashed ? "crashed" : "failed";
  const bool is_plain = !failed && outcome.limits.empty() && outcome.warning.empty();
  writer.open_record(Event::kEnd, is_plain ? Severity::kInfo : Severity::kWarning, SpanId::kNone,
                     {{attr::kOutcome, word},
                      {attr::kExitStatus, outcome.status},
                      {attr::kLimitsHit, outcome.limits},
                      {attr::kErrorMessage, outcome.error},
                      {attr::kTierWarning, outcome.warning},
                      Attribute::unless_zero(attr::kDroppedBytes, dropped_bytes_),
                      {attr::kKey, key}});
  Receipt receipt{.position = {writer.position().sequence + 1, writer.hash_open_record()}};
  receipt.signature = signer_->sign(Claim::kEnd, identity_.run, receipt.position);
  append_attribute(writer.queued_, {attr::kSignature, receipt.signature});
  writer.close_record();
  TRY(writer.flush());
  TRY(writer.sync());
  if (parts_ > 1) TRY(TRY(sync_work())());
  // Only now, so that a power cut cannot leave a receipt for an end that never reached the disk.
  return leave_receipt(folder_.get(), identity_.run, receipt);
}

}  // namespace sandboxctl::audit
