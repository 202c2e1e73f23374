#pragma once

#include "verify_walls/trial.h"

namespace sandboxctl::verify_walls {

/// The probes of what is granted and denied. A policy may have no grant, so they bring a read-only and a writable one.
class DecoyGrants {
 public:
  static Result<DecoyGrants> plant(lab::Lab& lab);

  lab::Variant variant() const;

  /// `trial` has a sandbox of that variant.
  void try_all(const Trial& trial) const;

 private:
  Result<> plant_in_policys_grants(lab::Lab& lab);

  /// The order for each side. An argument that starts with "shown" or "open" is a path in that grant.
  std::pair<probe::Order, probe::Order> orders(const probe::Order& order) const;
  void attempt(const Trial& trial, const lab::Probe& probe, const probe::Order& order) const;
  void read(const Trial& trial, const lab::Probe& probe, const std::string& canary, const probe::Order& order) const;

  void try_leaving(const Trial& trial) const;
  void try_denied(const Trial& trial) const;
  void try_read_only(const Trial& trial) const;
  void try_special_files(const Trial& trial) const;
  void try_policys_own(const Trial& trial) const;

  const lab::Lab* lab_ = nullptr;
  std::string folder_;  // Holds the two sources, and a decoy beside them.
  std::string beside_canary_, denied_canary_, pattern_canary_;
  std::optional<Door> socket_, fifo_;
  std::optional<Decoy> granted_by_policy_;
  std::vector<Decoy> denied_by_policy_;
};

}  // namespace sandboxctl::verify_walls
