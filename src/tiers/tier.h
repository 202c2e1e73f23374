#pragma once

/// The one interface behind which each kind of isolation sits.

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "base/process.h"
#include "base/state.h"
#include "channel/container_plan.h"
#include "policy/policy.h"

namespace sandboxctl::tiers {

inline constexpr std::string_view kHome = "/home/sandbox";
inline constexpr std::string_view kUserName = "sandbox";

/// What an omitted pids_max means, and the size of each of /tmp, HOME and /dev/shm.
inline constexpr uint64_t kDefaultProcesses = 4096;
inline constexpr uint64_t kPrivateFolderBytes = uint64_t{1} << 30;

/// One entry of filesystem.allow, with its source resolved.
struct Grant {
  std::string path;
  bool writable = false;
  std::optional<channel::HostTree> source;  ///< Nothing for a folder of the sandbox's own.
};

/// What a sandbox sees of files. Every path is one inside it.
struct Files {
  std::vector<Grant> grants;
  std::vector<std::string> denied;     ///< Globs.
  std::vector<std::string> read_only;  ///< Files in writable grants that must not change.
  std::vector<std::string> pinned;     ///< Entries in writable grants that must stay where they are.
  std::vector<channel::LabelledPaths> labels;
};

/// An unpacked image. Nothing changes the folder while the run lasts. It holds only folders, files and symbolic links,
/// all readable by every user, but it lies in the private state directory. Its links are hostile: follow none.
struct Image {
  channel::HostTree folder;
  std::string digest;  ///< "sha256:" and 64 hex digits. Equal digests mean equal files, so it can key a cache.
};

/// A sandbox, in terms that no tier owns.
struct Spec {
  policy::Sandbox sandbox;
  Files files;
  std::vector<channel::GeneratedFile> generated_files;
  std::vector<channel::GeneratedLink> generated_links;
  channel::NetworkPlan network;
  channel::Transfer transfer;

  /// A folder of the host to use as the workspace, which outlives the sandbox. Only without max_bytes.
  std::optional<channel::HostTree> workspace_folder;

  /// If set, it is called once with the workspace, and with `fills_home` once with HOME, before anything else is put
  /// there. It may keep the descriptor, to read the folder after sync_files(). Under root it makes files as the
  /// sandbox's id by itself.
  std::function<Result<>(channel::OwnFolder which, Fd folder)> fill;
  bool fills_home = false;

  /// If set, a tier may call it once after the last fill, when it has only to wait for the sandbox.
  std::function<Result<>()> meanwhile;

  /// If set, it takes the place of the view of the host's /usr.
  std::optional<Image> root;

  /// Companions may be started, and will work on the same files at the same time.
  bool expects_companions = false;
};

/// A policy key that cannot be applied here.
struct Unenforceable {
  std::string key;  ///< Dotted.
  Error why;
};

/// What a tier needs of the run that it serves. The references outlive the sandbox.
struct Host {
  const Environment& caller;
  const StateDirectory& state;
  std::string programs;  ///< The folder that holds our programs.
  std::string run;       ///< The run's id.

  /// When root starts the run: a host id that no account has, for the sandbox to run as.
  std::optional<uint32_t> sandbox_id;

  bool allow_emulation = false;  ///< A virtual machine may be emulated in software, where KVM does not work.

  std::optional<pid_t> broker;  ///< If it has been started. It is the only other process of ours so far.
};

/// A further sandbox of a run, for a local MCP server. Destroying the object, which comes before that of the sandbox
/// that made it, kills all in it and waits until none is left.
class Companion {
 public:
  virtual ~Companion() = default;
};

/// One sandbox. Destroying the object kills all in it, waits until none is left, and removes what was made for it.
class Sandbox {
 public:
  virtual ~Sandbox() = default;

  /// Sets the policy's limits up, and names those that this host cannot apply. Call it before any other method.
  virtual std::vector<Unenforceable> reserve(const policy::Policy& policy) = 0;

  /// Optional: lets the tier start what needs no Spec, while that is worked out. launch() gets the same channel.
  virtual Result<> get_ready(int /*channel*/) { return {}; }

  /// What the operator and the log must be told, if this sandbox is weaker than its tier's name promises.
  virtual std::string warning() const { return {}; }

  /// Starts init, with the far end of the channel, and returns once it is ready for a command.
  virtual Result<channel::ContainerReady> launch(const Spec& spec, Fd channel) = 0;

  /// After launch(): starts another init, with a channel of its own, and returns once that is ready for a command. It
  /// has this sandbox's root, its very workspace and writable grants, and counts against its limits. Processes,
  /// network, /tmp and HOME are its own. `spec` has the same grants, some perhaps read-only, and nothing to fill. It is
  /// called on a worker thread while the workload runs, for several companions at once, and again for one that has
  /// ended.
  virtual Result<std::unique_ptr<Companion>> launch_companion(const Spec& spec, Fd channel);

  /// The limits that the sandbox has run into, by their last names: "memory_mb".
  virtual std::vector<std::string> limits_hit() const = 0;

  /// Whether the sandbox works on copies of its writable folders, so that the host needs sync_files().
  virtual bool has_own_copies() const { return false; }

  /// Brings the folders that Spec::fill was given, and writable grants, up to date. It is called on a worker thread for
  /// each checkpoint, and once more when the command has ended, before kill(). Calls do not overlap.
  virtual Result<> sync_files() { return {}; }

  /// Starts to kill everything in the sandbox.
  virtual void kill() = 0;

  /// After kill(): waits until nothing in the sandbox can write to a file any more.
  virtual void await_death() = 0;

  /// Why init has gone, if it went unasked.
  virtual Error cause_of_loss() = 0;
};

/// An error for a tier that is not available: never a weaker one in its place.
Result<std::unique_ptr<Sandbox>> make_sandbox(policy::Tier tier, Host host);

}  // namespace sandboxctl::tiers
