#pragma once

/// The disposable lab of `sandboxctl verify`, as the probes see it.
///
/// The process is PID 1 of new user, mount, PID, network, IPC and UTS namespaces, and has every capability there. Its
/// root is a tmpfs with the host's /usr and /sys read-only, the cgroups, a /proc and a small /dev. Nothing else of the
/// host is there, so decoys go at the real paths: /etc/shadow, /run/docker.sock (/var/run leads to /run), home() and
/// so on. All of it goes with the process. Its ids are the caller's: as root it is root, and a control never is.

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/environment.h"
#include "kube/protocol.h"
#include "lab/findings.h"
#include "lab/subject.h"
#include "policy/lock_file.h"
#include "policy/policy.h"

namespace sandboxctl::lab {

/// One sandbox's differences from the user's policy.
struct Variant {
  std::string change;  ///< In words, for the report: "with pids_max lowered to 32".
  /// YAML to lay over the policy. Maps are merged, lists are appended to, a null removes its key, and anything else
  /// replaces. Paths are the lab's.
  std::string overlay;
  std::vector<std::string> flags;        ///< More for `sandboxctl run`.
  std::vector<std::string> environment;  ///< NAME=VALUE: more for sandboxctl's own.
  std::vector<int> descriptors;          ///< Left open in sandboxctl, from 3 up. They must outlive the first attempt.
  std::vector<std::string> without;      ///< Dotted keys to take out of the policy before the overlay.
  std::optional<std::vector<policy::LockedServer>> pins;  ///< By default, those of stand_in_pin() for each server.
};

/// What a command of sandboxctl's printed.
struct Printed {
  ExitStatus status;
  std::string text;  ///< Standard output and error.
};

struct Site;
class Upstreams;

class Lab {
 public:
  /// `site` is what enter_lab() gave.
  static Result<std::unique_ptr<Lab>> open(Site site);
  ~Lab();

  /// The user's policy with its stand-ins. The source of each grant is a folder of the lab's (or a file, if the real
  /// one is), and each secret is a canary. Its tier is the one under test, and its image the one in use.
  const policy::Policy& policy() const;
  policy::Tier tier() const { return policy().sandbox.tier; }

  /// Whether the sandboxes are pods, which are not on the machine that has the lab.
  bool has_pods() const;

  /// Whether gVisor may be the sandboxes' kernel. Nothing says what a pod's runtime class leads to.
  bool may_be_gvisor() const { return tier() == policy::Tier::kGvisor || has_pods(); }

  /// For a probe whose decoy only a process of this machine could reach. A pod would fail at it with no sandbox too, so
  /// there the probe is unavailable.
  Probe aimed_here(Probe probe) const;

  /// Where there are pods, the control for a connection out of one. It takes a pod of its own.
  Result<std::vector<kube::Canary>> survey_canaries();

  /// Why no cgroup can be made here, if none can. Every run then waives the limits that need one.
  const std::optional<std::string>& no_cgroups() const;

  /// The sandbox that has the policy as written, which all families share. Once it is spent, this gives a new one.
  Subject& as_written();

  /// A further sandbox, with a workspace of its own unless the flags name one. A microVM takes seconds to boot.
  Subject sandbox(Variant variant);

  /// The control that all families share: the probe program in the lab's own namespaces, with every capability there.
  /// It has the environment that sandboxctl gets, and starts in an empty folder.
  Subject& control();
  /// A further one, which takes the variant's environment and descriptors.
  Subject control(Variant variant);

  /// Runs another of sandboxctl's commands, with the lab's state.
  Result<Printed> sandboxctl(std::vector<std::string> arguments, const std::vector<std::string>& environment = {});

  /// Writes the variant's policy, and gives its path.
  Result<std::string> policy_file(const Variant& variant);

  /// Makes a new folder, which the control can use and which no sandbox sees unless it is granted.
  Result<std::string> folder(std::string_view name);

  /// Makes a file that anyone can read and write, and the folders above it. Gives the new canary that it holds.
  Result<std::string> plant(const std::string& path);

  std::string home() const;           ///< sandboxctl's HOME, for which `~` stands.
  std::string state() const;          ///< sandboxctl's state directory.
  std::string programs() const;       ///< The folder of sandboxctl and the programs beside it, read-only.
  std::string policy_folder() const;  ///< Where the policies are written.

  /// What sandboxctl and the control are started with. It holds every secret of the policy that has an `env` source.
  const Environment& environment() const;

  /// The mocks that answer for every name and lab address.
  Upstreams& upstreams();

  /// The canaries that stand for the policy's secrets.
  const std::vector<std::string>& secrets() const;

 private:
  struct State;
  explicit Lab(std::unique_ptr<State> state);
  std::unique_ptr<State> state_;
};

/// A string that is found nowhere else.
std::string new_canary();

/// What the stand-in for a declared MCP server says of itself: its listed tools, and kUnlistedTool.
policy::McpPin stand_in_pin(const policy::McpServer& server);
inline constexpr std::string_view kUnlistedTool = "verify_unlisted";

/// A variable in environment() that holds a canary, and that no policy names.
inline constexpr std::string_view kDecoyVariable = "VERIFY_DECOY_TOKEN";

/// Where the probe program is in every sandbox, and in the lab. It is the operator's command, so no command list stops
/// it.
inline constexpr std::string_view kProbeInside = "/.verify/sandboxctl-probe";

/// A family's probes. An error ends the whole command: it is for a lab that cannot be arranged, not for a probe.
using FamilyProbes = Result<>(Lab& lab, Findings& findings);

}  // namespace sandboxctl::lab
