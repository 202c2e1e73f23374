#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "audit/writer.h"
#include "base/fd.h"
#include "base/process.h"
#include "base/state.h"

namespace sandboxctl::audit {

class Signer;

/// When a log goes on in a new part (parts.h). An absent bound is not applied.
struct Rotation {
  std::optional<uint64_t> max_bytes;
  std::optional<uint64_t> max_age_seconds;
};

struct RunStart {
  RunIdentity identity;             ///< With a fresh RunId::random().
  std::optional<std::string> path;  ///< --audit. It must not exist yet, not even as a link.
  std::string policy_file;
  std::vector<std::string> waived;   ///< The controls that --allow-unenforced let the run go without.
  std::vector<std::string> command;  ///< Empty for none. Only command[0] is logged: arguments often hold secrets.
  std::vector<std::string> ports;    ///< What --port forwards, each as HOST_PORT:PORT.
  std::string warning;               ///< How the sandbox is weaker than its tier's name promises, if it is.
  std::string image_name;            ///< Both are empty without an image.
  std::string image_digest;
};

struct RunOutcome {
  std::optional<ExitStatus> command;  ///< How the command ended, if it is known to have.
  int status = 0;                     ///< What `sandboxctl run` exits with.
  std::vector<std::string> limits;    ///< The limits that were hit, by their policy keys: "memory_mb".
  std::string error;                  ///< Why sandboxctl itself failed or ended the run, if it did.
  bool crashed = false;               ///< The broker died or could not write, so its last effects may be missing.
  std::string warning;                ///< As RunStart::warning, since some are known only once the sandbox is up.
};

/// The supervisor's side of one run's log. It holds the signing key, and a lock by which `audit verify` knows that
/// the run is still going. A RunLog that is destroyed without finish() leaves an unfinished log.
class RunLog {
 public:
  /// Makes the log, and writes the start record and the decision that admits the operator's command. It syncs nothing
  /// unless it has to make the state directory's keys.
  static Result<std::unique_ptr<RunLog>> begin(const StateDirectory& state, const RunStart& start, const Clock& clock);
  ~RunLog();

  /// Absolute.
  const std::string& path() const { return path_; }

  /// For the broker's Writer: an O_APPEND descriptor. A broker that was taken over could still rewrite what is there,
  /// which the checkpoints and finish() would show.
  int fd() const { return file_.get(); }
  Handover handover() const;

  /// Answers the broker's request for a checkpoint. Refuses a position that is not past the last one signed.
  Result<Checkpoint> sign(const Position& position);

  /// A log at a path of the caller's choice is never rotated: the sandbox would not be kept from its neighbours.
  void rotate_at(const Rotation& rotation);

  /// The part that the broker is to go on in, after the checkpoint that it has just asked for; usually none.
  Result<Fd> next_part();

  /// Work that waits until all that was written is on disk. It may run on another thread.
  Result<std::move_only_function<Result<>()>> sync_work();

  /// Adds records of the supervisor's own. Only before handover().
  Result<> preface(const std::function<Result<>(Writer&)>& write);

  /// Takes the chain back, for records of the supervisor's own between the broker's end and finish(). Flush the
  /// Writer before that.
  Result<std::unique_ptr<Writer>> resume();

  /// Takes the chain back from the file's tail, dropping half a line if there is one. Then writes the command's effect
  /// and the signed end, syncs once, and leaves a receipt in the state directory. Call it once, when the broker is
  /// gone or was never started.
  Result<> finish(const RunOutcome& outcome);

 private:
  RunLog(RunIdentity identity, const Clock& clock);

  Result<> write_start(const RunStart& start);
  Result<> write_end(const RunOutcome& outcome);
  Result<std::unique_ptr<Writer>> take_back();
  int newest_part() const { return later_parts_.empty() ? file_.get() : later_parts_.back().get(); }

  RunIdentity identity_;
  const Clock& clock_;
  std::unique_ptr<Signer> signer_;
  Secret request_key_;
  Fd folder_;
  Fd file_;
  std::string path_;
  std::string head_;  // The file as it was handed over.
  Position handed_over_;
  uint64_t last_signed_ = 0;
  size_t dropped_bytes_ = 0;
  SpanId command_span_ = SpanId::kNone;
  Uptime began_;
  bool at_chosen_path_ = false;
  Rotation rotation_;
  uint64_t parts_ = 1;
  Uptime part_began_ = began_;
  std::vector<Fd> later_parts_;  // The last two after file_, and any before them that are not yet synced.
};

}  // namespace sandboxctl::audit
