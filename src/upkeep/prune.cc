#include "upkeep/prune.h"

#include <sys/file.h>
#include <unistd.h>

#include <cstdio>

#include "audit/attributes.h"
#include "audit/keys.h"
#include "audit/parts.h"
#include "audit/reader.h"
#include "audit/verify.h"
#include "base/file.h"
#include "upkeep/inventory.h"
#include "upkeep/queue.h"

namespace sandboxctl::upkeep {
namespace {

/// So many logs share one sync of their notes.
constexpr size_t kNotesPerSync = 256;

class Pruner {
 public:
  Pruner(const StateDirectory& state, const Clock& clock, const PruneOrders& orders, int folder)
      : state_(state),
        orders_(orders),
        folder_(folder),
        now_(std::chrono::floor<std::chrono::seconds>(clock.since_epoch())) {}

  Result<PruneReport> run() {
    std::vector<StoredLog> logs;
    for (StoredLog& log : TRY(list_logs(folder_))) {
      if (gives_up()) return report_;
      if (log.is_half_removed && !orders_.dry_run) TRY(remove_files(log));
      if (!log.parts.contains(1) || !is_in_scope(log)) continue;
      report_.bytes_kept += log.bytes();
      logs.push_back(std::move(log));
    }
    for (const StoredLog& log : logs) {
      if (gives_up()) break;
      const Result<> judged = judge(log);
      if (!judged && judged.error().errnum != ECANCELED) hold(log, "unreadable");
      if (notes_.size() >= kNotesPerSync) TRY(remove_noted());
    }
    TRY(remove_noted());
    return report_;
  }

 private:
  bool gives_up() {
    if (orders_.give_up && orders_.give_up()) report_.complete = false;
    return !report_.complete;
  }

  bool is_too_old(std::chrono::seconds changed) const {
    const auto limit = orders_.bounds.max_age_seconds;
    return limit && changed <= now_ && static_cast<uint64_t>((now_ - changed).count()) >= *limit;
  }
  bool is_too_much(uint64_t bytes) const { return bytes > orders_.bounds.max_bytes.value_or(UINT64_MAX); }

  bool is_in_scope(const StoredLog& log) const {
    if (log.parts.at(1).bytes == 0) return false;  // It may have been made a moment ago, and not be locked yet.
    if (!orders_.tenant && !orders_.name) return true;
    const auto file = open_at(folder_, audit::log_name(log.run), O_RDONLY);
    if (!file) return false;
    std::string start = audit::read_range(file->get(), 0, 4096).value_or("");
    if (!start.contains('\n')) start = audit::read_range(file->get(), 0, audit::kMaxLineBytes).value_or("");
    const auto first = audit::parse_entry(std::string_view(start).substr(0, start.find('\n')));
    return first && (!orders_.tenant || first->resource.text(audit::attr::kTenant) == *orders_.tenant) &&
           (!orders_.name || first->resource.text(audit::attr::kName) == *orders_.name);
  }

  void hold(const StoredLog& log, std::string_view reason) { report_.held.push_back({log.run, std::string(reason)}); }

  Result<> judge(const StoredLog& log) {
    const auto second = log.parts.upper_bound(1);
    const bool has_old_part = second != log.parts.end() && is_too_old(second->second.changed);
    if (!is_too_old(log.changed()) && !has_old_part && !is_too_much(report_.bytes_kept)) return {};

    audit::FoundLog found{.path = audit::log_path(state_, log.run), .run = log.run};
    found.file = TRY(audit::open_regular(found.path));
    // In this order: a run is queued before it ends, perhaps in a queue that is newer than this pass.
    const bool running = audit::is_being_written(found.file.get());
    uint64_t needed = UINT64_MAX;
    const std::vector<Queue> queues = TRY(Queue::all(state_));
    for (const Queue& queue : queues) needed = std::min(needed, TRY(queue.first_part_needed(log.run)).value_or(needed));

    const audit::Parts parts = TRY(audit::list_parts(found.path));
    PruneReport::Removed middle{log.run, 0, 0, "age"};
    uint64_t through = 0;
    for (auto part = second; part != log.parts.end() && part->first < std::min(needed, parts.numbers.back()); ++part) {
      if (!is_too_old(part->second.changed)) {
        if (!is_too_much(report_.bytes_kept - middle.bytes)) break;
        middle.reason = "size";
      }
      through = part->first;
      middle.bytes += part->second.bytes;
      ++middle.parts;
    }

    const bool is_due = !running && (is_too_old(log.changed()) || is_too_much(report_.bytes_kept - middle.bytes));
    const bool is_unsent = needed != UINT64_MAX;
    if (is_due && is_unsent) hold(log, "unsent");
    if ((!is_due || is_unsent) && through == 0) return {};
    const auto status = TRY(check(log, found));
    if (!status) return {};
    audit::Pruned note{.run = log.run, .time = static_cast<uint64_t>(now_.count()), .status = *status};
    if (is_due && !is_unsent) return note_whole(log, found.path, parts, std::move(note));
    note.last_part = through;
    return remove_middle(log, found.path, parts, std::move(note), std::move(middle));
  }

  /// The log's status, if it may be pruned. A note on a log that was tampered with would cover that up.
  Result<std::optional<std::string>> check(const StoredLog& log, const audit::FoundLog& found) {
    if (log.is_held && orders_.automatic) {
      hold(log, "unverified");
      return std::nullopt;
    }
    if (!signer_) signer_ = TRY(audit::load_signer(state_));
    const audit::Verdict verdict =
        TRY(audit::verify(found, signer_->public_key(), state_, [this] { return gives_up(); }));
    if (!audit::is_intact(verdict.finding)) {
      hold(log, to_string(verdict.finding));
      if (!orders_.dry_run) std::ignore = open_at(folder_, name_of(log, kHeldSuffix), O_WRONLY | O_CREAT, 0600);
      return std::nullopt;
    }
    // Someone who is verifying it would see parts vanish.
    if (flock(found.file.get(), LOCK_EX | LOCK_NB) < 0) {
      hold(log, "in_use");
      return std::nullopt;
    }
    return std::string(verdict.finding == audit::Finding::kPruned ? "clean" : to_string(verdict.finding));
  }

  Result<> note_whole(const StoredLog& log, const std::string& path, const audit::Parts& parts, audit::Pruned note) {
    note.reason = is_too_old(log.changed()) ? "age" : "size";
    note.last = TRY(audit::last_position(audit::part_path(path, parts.numbers.back())));
    note.sign(*signer_);
    report_.removed.push_back({log.run, 0, log.bytes(), note.reason});
    report_.bytes_kept -= log.bytes();
    if (orders_.dry_run) return {};
    notes_.push_back(std::move(note));
    noted_.push_back(&log);
    return {};
  }

  Result<> remove_middle(const StoredLog& log, const std::string& path, const audit::Parts& parts, audit::Pruned note,
                         PruneReport::Removed removed) {
    // Parts that a note covers already are left over from a crash.
    const bool is_new = !parts.gap || note.last_part > parts.gap->last_part;
    if (is_new && !orders_.dry_run) {
      note.reason = removed.reason;
      note.kept = TRY(audit::last_position(path));
      note.last = TRY(audit::last_position(audit::part_path(path, note.last_part)));
      note.sign(*signer_);
      const std::string name = audit::log_name(log.run) + std::string(audit::kGapSuffix);
      TRY(publish_file(folder_, name, note.line(), 0600, IfExists::kReplace));
    }
    for (const auto& [number, part] : log.parts) {
      if (orders_.dry_run || number == 1 || number > note.last_part) continue;
      TRY(remove(audit::part_path(audit::log_name(log.run), number)));
    }
    report_.bytes_kept -= removed.bytes;
    report_.removed.push_back(std::move(removed));
    return {};
  }

  Result<> remove_noted() {
    if (notes_.empty()) return {};
    TRY(audit::list_as_pruned(folder_, notes_));
    for (const StoredLog* log : noted_) {
      // With this the log is gone at once, so that a crash cannot leave one that lacks a part.
      TRY(sys(renameat(folder_, audit::log_name(log->run).c_str(), folder_, name_of(*log, kPruningSuffix).c_str()),
              "remove the log of run {}", log->run.str()));
      TRY(remove_files(*log));
    }
    notes_.clear();
    noted_.clear();
    return {};
  }

  Result<> remove_files(const StoredLog& log) const {
    const std::string first = audit::log_name(log.run);
    for (const auto& [number, part] : log.parts) {
      if (number != 1) TRY(remove(audit::part_path(first, number)));
    }
    TRY(remove(first + std::string(audit::kGapSuffix)));
    TRY(remove(audit::receipt_name(log.run)));
    TRY(remove(name_of(log, kHeldSuffix)));
    return remove(name_of(log, kPruningSuffix));
  }

  Result<> remove(const std::string& name) const {
    return unlinkat(folder_, name.c_str(), 0) == 0 || errno == ENOENT ? Result<>()
                                                                      : fail_errno(errno, "remove " + name);
  }

  static std::string name_of(const StoredLog& log, std::string_view suffix) {
    return log.run.str() + std::string(suffix);
  }

  const StateDirectory& state_;
  const PruneOrders& orders_;
  int folder_;
  std::chrono::seconds now_;
  std::unique_ptr<audit::Signer> signer_;
  std::vector<audit::Pruned> notes_;
  std::vector<const StoredLog*> noted_;
  PruneReport report_;
};

}  // namespace

Result<PruneReport> prune(const StateDirectory& state, const Clock& clock, const PruneOrders& orders) {
  const Fd folder = TRY(state.folder(audit::kLogFolder));
  const int locked = uninterrupted([&] { return flock(folder.get(), orders.automatic ? LOCK_EX | LOCK_NB : LOCK_EX); });
  if (locked < 0 && errno == EWOULDBLOCK) return PruneReport{.complete = false};
  TRY(sys(locked, "lock the folder of logs"));
  return Pruner(state, clock, orders, folder.get()).run();
}

}  // namespace sandboxctl::upkeep
