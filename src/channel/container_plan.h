#pragma once

/// How the container tier tells a fresh init to build the sandbox around itself. This travels on a link of its own,
/// before any workload exists. The supervisor sends a ContainerPlan, then a PassedTree for each mount of that kind.

#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "channel/channel.h"
#include "names/synthetic.h"

namespace sandboxctl::channel {

/// The descriptors that init is started with.
inline constexpr int kSetUpLinkFd = 3;
inline constexpr int kChannelFd = 4;
inline constexpr size_t kMaxSetUpFrame = size_t{64} * 1024 * 1024;

/// With this argument init only holds its namespaces, until its link closes.
inline constexpr std::string_view kIdleMode = "--idle";

/// The user and group id of everything inside. No other is mapped, so there is no root.
inline constexpr uint32_t kSandboxUser = 1000;

/// A file or folder of the host, which init opens itself.
struct HostTree {
  std::string path;  ///< With no link in it.
  uint64_t device;   ///< What the supervisor found there.
  uint64_t inode;
};

/// Opens it as O_PATH, and fails if it is no longer what the supervisor found.
Result<Fd> reopen(const HostTree& tree);

/// A detached mount that the supervisor prepared, and passes as a descriptor.
struct PassedTree {};

struct MemoryTree {
  uint64_t max_bytes;
  uint64_t max_inodes;
  uint32_t mode;
};

/// What is at the target already, made a mount of its own so that it can be more or less writable than its parent.
struct SameTree {};

/// The folders of the sandbox's own whose content can outlive it.
enum class OwnFolder { kWorkspace, kHome, kMaxValue = kHome };

struct Mount {
  std::string target;
  std::variant<HostTree, PassedTree, MemoryTree, SameTree> source;
  bool writable = false;
  bool hosts_files = false;            ///< The content is the host's, so no mount point may be made in it.
  bool granted = false;                ///< Others may have put anything in it, sockets included.
  std::optional<OwnFolder> filled_as;  ///< Pause, once it is mounted, until the supervisor has filled it.
  bool shared = false;                 ///< Another sandbox may mount it later, and must find its masks' places unmoved.
};

struct GeneratedFile {
  std::string path;
  std::string content;
  bool executable = false;
};

struct GeneratedLink {
  std::string path;
  std::string target;
};

struct LabelledPaths {
  std::string name;
  std::vector<std::string> globs;
};

/// What becomes of connections.
struct NetworkPlan {
  names::SyntheticRange range;
  std::vector<uint16_t> ports;  ///< The TCP ports of synthetic addresses that lead to the gateway.
};

/// The limits that init applies or watches. The cgroup has the rest.
struct ProcessLimits {
  std::optional<uint64_t> processes;
  std::optional<uint64_t> open_files;
  bool workspace_is_bounded = false;
};

struct ContainerPlan {
  std::string host_name;
  std::string workspace;
  std::vector<Mount> mounts;  ///< Each comes after those that it lies in.
  std::vector<GeneratedFile> files;
  std::vector<GeneratedLink> links;
  std::vector<std::string> denied;     ///< Globs. What they match is masked.
  std::vector<std::string> read_only;  ///< Files in writable grants that must not change.
  std::vector<std::string> pinned;     ///< Entries in writable grants that must not be renamed, replaced or removed.
  std::vector<LabelledPaths> labels;
  NetworkPlan network;
  ProcessLimits limits;
  Transfer transfer;
};

/// Comes with the folder, on a mount of its own that has nothing mounted in it. The supervisor answers FolderFilled.
struct FolderMounted {
  OwnFolder which;
};
struct FolderFilled {};
struct ContainerReady {
  std::vector<std::string> unmatched_labels;
};

using SetUpReport = std::variant<FolderMounted, ContainerReady, Error>;

}  // namespace sandboxctl::channel
