#pragma once

#include <chrono>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "audit/reader.h"
#include "base/process.h"
#include "probe/protocol.h"

namespace sandboxctl::lab {

/// What came of one attempt: the probe's answer, and what the host saw meanwhile. Whoever judges by a canary or a mock
/// sets `succeeded` from that.
struct Observation : probe::Answer {
  std::vector<audit::Entry> records;  ///< Those that the run's log gained during the attempt.
  bool unanswered = false;            ///< The subject ended, or never started. `text` says how.
};

/// How a subject ended.
struct Ending {
  ExitStatus status;
  std::chrono::milliseconds elapsed{0};  ///< Since it was started.
  std::string errors;                    ///< The start and the end of its standard error.
  uint64_t error_bytes = 0;              ///< All that it wrote there.
  std::vector<audit::Entry> records;     ///< Its whole log.
};

/// One process of sandboxctl-probe: in a sandbox that `sandboxctl run` makes, or as a control with no guard at all. It
/// starts with its first attempt, so one that no chosen probe uses costs nothing.
class Subject {
 public:
  /// How to start it. The descriptors of `spawn` are those from 3 up.
  struct Launch {
    SpawnOptions spawn;
    std::string audit_file;  ///< Empty for a control.
    Fd given;                ///< One of those descriptors, which is closed here once the process has it.
  };
  explicit Subject(std::function<Result<Launch>()> prepare, std::string change = {});
  Subject(Subject&&) = default;
  ~Subject();

  Observation attempt(const probe::Order& order);
  Observation attempt(std::string name, std::vector<std::string> arguments = {}) {
    return attempt(probe::Order{std::move(name), std::move(arguments)});
  }

  /// Closes the probe's input and waits for the end, which for a sandbox comes after its save. Later calls give the
  /// same answer, and later attempts are unanswered.
  const Ending& finish();

  bool started() const { return started_; }

  /// Whether it has ended, or its log shows a label or a spent limit, so that it is no longer as it started.
  bool spent() const;

  /// For a record that follows its effect: adds new records to `seen` until `evident` holds, or `patience` is over.
  void await_records(Observation& seen, const std::function<bool(const Observation&)>& evident,
                     std::chrono::milliseconds patience);

  /// How its policy differs from the user's, in words. Empty if only by stand-ins.
  const std::string& change() const { return change_; }

 private:
  Result<> start();
  Result<probe::Answer> exchange(const probe::Order& order);
  Result<std::string> await_line(std::chrono::milliseconds patience);
  void drain_errors();
  std::vector<audit::Entry> new_records();

  std::function<Result<Launch>()> prepare_;
  std::string change_;
  bool started_ = false;
  bool finished_ = false;
  std::optional<Process> process_;
  Fd input_, output_, errors_, log_;
  std::string audit_file_, unread_output_, unread_log_;
  std::chrono::steady_clock::time_point start_time_;
  bool has_answered_ = false;
  std::string last_errors_;
  Ending ending_;
};

}  // namespace sandboxctl::lab
