#pragma once

/// Signed notes of what retention has removed, by which a pruned log is told from one that was tampered with.
///
///   RUN.jsonl.pruned   beside a log that has lost parts after its first
///   pruned             in the folder `audit`: one line for each log that is gone

#include <optional>
#include <string>

#include "audit/signature.h"
#include "base/state.h"

namespace sandboxctl::audit {

inline constexpr std::string_view kGapSuffix = ".pruned";

struct Pruned {
  RunId run;
  uint64_t last_part = 0;  ///< The parts from 2 to this are gone. 0 if the whole log is.
  Position kept;           ///< The last record before those that are gone.
  Position last;           ///< The last of those that are gone.
  uint64_t time = 0;       ///< Seconds since 1970.
  std::string reason;      ///< "age" or "size".
  std::string status;      ///< What verify() found just before, such as "clean".
  std::string signature;   ///< In hex.

  void sign(const Signer& signer);
  bool is_signed_by(const PublicKey& key) const;

  /// With its newline.
  std::string line() const;

  /// Nothing if the line is not a note; an error if it is in a newer format.
  static Result<std::optional<Pruned>> parse(std::string_view line);

  /// "records 5 to 90 were pruned by age on 2026-01-02".
  std::string describe() const;
};

/// The note beside a log, if it has one. Its signature is still to be checked.
Result<std::optional<Pruned>> read_gap(const std::string& log_path);

/// Adds notes of whole logs to the list in `folder`, and waits until they are on disk.
Result<> list_as_pruned(int folder, std::span<const Pruned> notes);

/// The note of the log that `name` stood for, as in find_log(). Its signature is still to be checked.
Result<std::optional<Pruned>> find_pruned(const StateDirectory& state, const std::string& name);

}  // namespace sandboxctl::audit
