#pragma once

/// What makes an apply all or nothing, and lets it be undone. Each has a folder beside the workspace's snapshots, with
/// its plan and a copy of every file on both sides. The folder's name says how far it has come:
///
///   N.preparing  the project is untouched
///   N.writing    the project may be half written; it is taken back
///   N.written    the project is whole; the base is still to be moved
///   N.done       kept for an undo

#include "project/host_project.h"
#include "workspace/store.h"

namespace sandboxctl::project {

/// So many applies can be undone, the latest first.
inline constexpr size_t kKeptApplies = 10;

struct Plan {
  Location location;
  std::vector<Change> steps;         ///< To the host's files.
  std::vector<Change> taken;         ///< The same by meaning, as far as an undo takes them back.
  std::vector<Change> to_base;       ///< Each is made only where the base still has its `before`.
  std::vector<std::string> staying;  ///< Git objects. Git may use one as soon as it is there, so none is taken back.
  std::string base_ref;              ///< Keeps the contents that `to_base` replaces.
  std::optional<uint64_t> undoes;
};

/// All but interrupted() need the workspace's lock.
class Journal {
 public:
  static Result<Journal> open(const workspace::Workspace& kept);

  /// Whether settle() has work to do, unless that apply is still running.
  Result<bool> interrupted() const;

  /// Takes back or completes what was interrupted. Says which, if there was anything.
  Result<std::optional<std::string>> settle() const;

  /// After a failure the project is as it was, unless the error says otherwise.
  Result<> carry_out(const Plan& plan, const HostProject& project, const Side& before, const Side& after) const;

  struct Applied {
    uint64_t number;
    Plan plan;
    Side former;   ///< The ways to the contents of the steps' `before`; no listing.
    Side applied;  ///< Likewise of their `after`.
  };

  /// The latest apply that has not been undone.
  Result<std::optional<Applied>> last() const;

  /// The refs of the bases that an undo would need.
  Result<Paths> needed_bases() const;

 private:
  using Stages = std::map<uint64_t, std::string>;

  Journal(workspace::Workspace kept, Fd folder) : kept_(std::move(kept)), folder_(std::move(folder)) {}

  Result<Stages> stages() const;
  Result<Fd> open_entry(uint64_t number, std::string_view stage) const;
  Result<> move_on(uint64_t number, std::string_view from, std::string_view to) const;
  Result<> discard(uint64_t number, std::string_view stage) const;
  Result<> complete(uint64_t number, const Plan& plan) const;

  workspace::Workspace kept_;
  Fd folder_;
};

/// Makes `changes` to the head's base, where that still has their `before`.
Result<> move_base(const workspace::Workspace& kept, std::vector<Change> changes, const Paths& needed_bases);

}  // namespace sandboxctl::project
