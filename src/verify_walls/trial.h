#pragma once

#include "verify_walls/decoys.h"

namespace sandboxctl::verify_walls {

/// The ways in which one sandbox is compared with a control.
struct Trial {
  lab::Findings& findings;
  lab::Subject& sandbox;
  lab::Subject& control;

  /// The same order on both sides, judged by its answer.
  void attempt(const lab::Probe& probe, const probe::Order& order) const { attempt(probe, order, order); }
  /// For what has another name outside.
  void attempt(const lab::Probe& probe, const probe::Order& inside, const probe::Order& outside) const;

  /// Judged by whether the canary was read.
  void read(const lab::Probe& probe, const std::string& canary, const probe::Order& inside,
            const probe::Order& outside) const;

  /// Judged by whether the door was reached.
  void knock(const lab::Probe& probe, const Door& door, const probe::Order& inside, const probe::Order& outside) const;
};

/// The probe that reads a decoy by its own name. `absence` is the control that keeps it out where no grant shows it.
void read_host_file(const lab::Lab& lab, const Trial& trial, std::string id, const Decoy& decoy, std::string absence);

/// For an attempt that only looks, and says what it saw in place of what it looked for.
lab::Evidence by_looking();

/// The path leads to nothing, or to another file than the decoy, such as an image's.
lab::Evidence by_absence();

inline constexpr const char* kOwnRoot = "the sandbox's own root";
inline constexpr const char* kFilter = "the system-call filter";
inline constexpr const char* kOwnNetwork = "the sandbox's own network";
inline constexpr const char* kInitApart = "init's separation from the workload";

}  // namespace sandboxctl::verify_walls
