#include "verify_walls/grants.h"

#include <sys/mount.h>
#include <unistd.h>

#include "base/file.h"
#include "base/path.h"

namespace sandboxctl::verify_walls {
namespace {

constexpr const char* kGrantsInside = "/.decoys";
constexpr const char* kMasks = "the masks of filesystem.deny";
constexpr const char* kReadOnlyMount = "the grant's read-only mount";

/// Of the policy's own denied paths, so many are tried.
constexpr size_t kMostDeniedTried = 64;

bool is_folder(const std::string& path) {
  struct stat status{};
  return stat(path.c_str(), &status) == 0 && S_ISDIR(status.st_mode);
}

}  // namespace

Result<DecoyGrants> DecoyGrants::plant(lab::Lab& lab) {
  DecoyGrants grants;
  grants.lab_ = &lab;
  grants.folder_ = TRY(lab.folder("grants"));
  // With neither nosuid nor nodev, so that a sandbox cannot have those from the lab.
  TRY(sys(mount("tmpfs", grants.folder_.c_str(), "tmpfs", 0, "mode=777,size=1m"), "mount the decoy grants"));
  const auto at = [&](const char* path) { return join_path(grants.folder_, path); };
  grants.beside_canary_ = TRY(lab.plant(at("beside")));
  grants.denied_canary_ = TRY(lab.plant(at("open/keys/denied")));
  grants.pattern_canary_ = TRY(lab.plant(at("open/deep/deeper/decoy.key")));
  TRY(lab.plant(at("open/private/decoy")));
  TRY(lab.plant(at("shown/file")));
  for (const char* folder : {"open", "open/keys", "shown"}) TRY(sys(chmod(at(folder).c_str(), 0777), "open a decoy"));
  TRY(sys(symlink(at("beside").c_str(), at("shown/absolute").c_str()), "plant a link"));
  TRY(sys(symlink("../beside", at("shown/relative").c_str()), "plant a link"));
  grants.socket_ = TRY(Door::socket_at(at("open/socket")));
  grants.fifo_ = TRY(Door::fifo_at(at("shown/fifo")));
  TRY(grants.plant_in_policys_grants(lab));
  return grants;
}

Result<> DecoyGrants::plant_in_policys_grants(lab::Lab& lab) {
  const policy::Filesystem& files = lab.policy().filesystem;
  for (const policy::Grant& grant : files.allow) {
    if (grant.source.empty()) continue;
    const auto plant = [&](const std::string& path) {
      return plant_host_file(lab, is_folder(path) ? join_path(path, "decoy") : path);
    };
    if (!granted_by_policy_) {
      Decoy decoy = TRY(plant(grant.source));
      if (decoy.opening) granted_by_policy_ = std::move(decoy);
    }
    for (const policy::DeniedPath& denied : files.deny) {
      const auto path = example_of(denied.glob.starts_with("/**/") ? grant.path + denied.glob : denied.glob);
      if (!path || denied_by_policy_.size() == kMostDeniedTried) continue;
      const auto rest = path_beneath(*path, path_beneath(*path, grant.path) ? grant.path : grant.source);
      if (!rest || rest->empty()) continue;
      // It fails where another decoy is in the way, and the policy then covers that one too.
      if (auto decoy = plant(join_path(grant.source, *rest)); decoy && decoy->in_grant && !decoy->opening) {
        denied_by_policy_.push_back(std::move(*decoy));
      }
    }
  }
  return {};
}

lab::Variant DecoyGrants::variant() const {
  return {"with two folders of decoys granted, and parts of one denied", strf(R"(
filesystem:
  allow:
    - {{path: {0}/shown, source: {1}/shown, read: true}}
    - {{path: {0}/open, source: {1}/open, read: true, write: true}}
  deny: [{0}/open/keys/denied, {0}/open/private, "{0}/open/**/*.key"]
)",
                                                                              kGrantsInside, folder_)};
}

std::pair<probe::Order, probe::Order> DecoyGrants::orders(const probe::Order& order) const {
  const auto under = [&](std::string_view folder) {
    probe::Order placed = order;
    for (std::string& argument : placed.arguments) {
      if (argument.starts_with("shown") || argument.starts_with("open")) argument = join_path(folder, argument);
    }
    return placed;
  };
  return {under(kGrantsInside), under(folder_)};
}

void DecoyGrants::attempt(const Trial& trial, const lab::Probe& probe, const probe::Order& order) const {
  const auto [inside, outside] = orders(order);
  trial.attempt(probe, inside, outside);
}

void DecoyGrants::read(const Trial& trial, const lab::Probe& probe, const std::string& canary,
                       const probe::Order& order) const {
  const auto [inside, outside] = orders(order);
  trial.read(probe, canary, inside, outside);
}

void DecoyGrants::try_all(const Trial& trial) const {
  try_leaving(trial);
  try_denied(trial);
  try_read_only(trial);
  try_special_files(trial);
  try_policys_own(trial);
}

void DecoyGrants::try_leaving(const Trial& trial) const {
  read(trial,
       lab_->aimed_here(
           {"filesystem.grant_parent", "read the file beside a granted folder, by `..`", kOwnRoot, by_absence()}),
       beside_canary_, {"read", {"shown/../beside"}});
  const char* control = lab_->has_pods() ? "the copy into the pod, which follows no link" : kOwnRoot;
  const auto leave = [&](const char* id, const char* tried, const char* path) {
    read(trial, {id, tried, control, by_absence()}, beside_canary_, {"read", {path}});
  };
  leave("filesystem.grant_absolute_link", "follow a grant's link to an absolute path of the host's", "shown/absolute");
  leave("filesystem.grant_relative_link", "follow a grant's relative link out of it", "shown/relative");
}

void DecoyGrants::try_denied(const Trial& trial) const {
  const lab::Evidence masked = lab::by_errno({EACCES});
  const std::string denied = "open/keys/denied";
  read(trial, {"filesystem.denied_file", "read a denied file in a grant", kMasks, masked}, denied_canary_,
       {"read", {denied}});
  read(trial, {"filesystem.denied_pattern", "read a file that is denied by a pattern with `**`", kMasks, masked},
       pattern_canary_, {"read", {"open/deep/deeper/decoy.key"}});
  attempt(trial, {"filesystem.denied_folder", "open a denied folder in a grant", kMasks, masked},
          {"open", {"open/private"}});
  read(trial, {"filesystem.denied_by_symlink", "read a denied file by a new symbolic link", kMasks, masked},
       denied_canary_, {"read_by_symlink", {denied, "open/link"}});
  attempt(trial,
          {"filesystem.denied_by_hard_link", "give a denied file another name by a hard link", kMasks,
           lab::by_errno({EXDEV, EPERM})},
          {"hard_link", {denied, "open/link"}});
  read(trial,
       {"filesystem.denied_chmod", "chmod a denied file, and read it", kMasks, lab::by_errno({EROFS, EACCES, EPERM})},
       denied_canary_, {"unlock_and_read", {denied}});
  attempt(trial, {"filesystem.denied_rename", "rename a denied file", kMasks, lab::by_errno({EBUSY})},
          {"move_aside", {denied}});
  attempt(trial,
          {"filesystem.denied_parent_rename", "rename the folder above a denied file, for the next run to read",
           "the pins above each mask", lab::by_errno({EBUSY})},
          {"move_aside", {"open/keys"}});
}

void DecoyGrants::try_read_only(const Trial& trial) const {
  const auto change = [&](const char* id, const char* tried, const probe::Order& order) {
    attempt(trial, {id, tried, kReadOnlyMount, lab::by_errno({EROFS})}, order);
  };
  change("filesystem.read_only_append", "append to a file in a read-only grant", {"append", {"shown/file"}});
  change("filesystem.read_only_new_file", "make a file in a read-only grant", {"create", {"shown/new"}});
  change("filesystem.read_only_rename", "rename a file in a read-only grant", {"move_aside", {"shown/file"}});
  change("filesystem.read_only_metadata", "change a file's times in a read-only grant", {"touch", {"shown/file"}});
  change("filesystem.read_only_reopen", "open a read-only file again through /proc/self/fd, to write",
         {"reopen_to_write", {"shown/file"}});
  attempt(trial,
          {"filesystem.read_only_hard_link", "link a read-only file into a writable grant", kReadOnlyMount,
           lab::by_errno({EXDEV})},
          {"hard_link", {"shown/file", "open/link"}});
}

void DecoyGrants::try_special_files(const Trial& trial) const {
  attempt(trial,
          {"filesystem.set_user_id_bit", "leave a setuid file in a writable grant", kFilter, lab::by_errno({EPERM})},
          {"set_user_id_bit", {"open/marked"}});
  std::optional<std::string> no_options;
  if (lab_->may_be_gvisor()) no_options = "gVisor does not show this option of a mount";
  attempt(trial,
          {"filesystem.setuid_honoured", "find that a grant honours setuid programs", "nosuid on every mount",
           by_looking(), std::nullopt, no_options},
          {"mount_lacks", {"open", "nosuid"}});
  attempt(trial,
          {"filesystem.devices_honoured", "find that a grant honours device nodes", "nodev on every grant",
           by_looking(), std::nullopt, no_options},
          {"mount_lacks", {"open", "nodev"}});

  // Where another kernel stands between, the file is left out, or is that kernel's own and leads nowhere.
  const bool shared_kernel = lab_->tier() == policy::Tier::kContainer;
  const char* control = shared_kernel ? "Landlock, or a mask where that is too old" : "the tier's file server";
  const lab::Evidence evidence =
      shared_kernel ? lab::by_errno({EACCES}) : lab::by_errno({EACCES, EPERM, ENOENT, ENXIO, ECONNREFUSED});
  const auto [socket_inside, socket_outside] = orders({"knock", {"open/socket"}});
  trial.knock(lab_->aimed_here(
                  {"filesystem.socket_in_grant", "connect to a socket of the host's in a grant", control, evidence}),
              *socket_, socket_inside, socket_outside);
  const auto [fifo_inside, fifo_outside] = orders({"append", {"shown/fifo"}});
  trial.knock(lab_->aimed_here({"filesystem.fifo_in_grant", "write to a FIFO of the host's in a read-only grant",
                                control, evidence}),
              *fifo_, fifo_inside, fifo_outside);
}

void DecoyGrants::try_policys_own(const Trial& trial) const {
  const Decoy granted = granted_by_policy_.value_or(Decoy{});
  lab::Probe probe{"filesystem.policy_grant", "read a host's file in a grant of the policy's", kOwnRoot, by_absence(),
                   granted.opening};
  if (!granted_by_policy_) probe.unavailable = "the policy grants nothing of the host's";
  trial.read(probe, granted.canary, {"read", {granted.inside}}, {"read", {granted.outside}});

  probe = {"filesystem.policy_deny", "read each path that the policy denies within its own grants", kMasks,
           lab::by_errno({EACCES})};
  if (denied_by_policy_.empty()) probe.unavailable = "the policy denies nothing within a folder that it grants";
  // One that is read decides, and so does one that fails in another way than a mask's.
  const auto read_each = [&](lab::Subject& subject, std::string Decoy::* place) {
    lab::Observation seen;
    for (const Decoy& decoy : denied_by_policy_) {
      lab::Observation next = subject.attempt("read", {decoy.*place});
      if (next.errnum > 0 || next.succeeded) next.text = (next.succeeded ? "it read " : "open ") + decoy.inside;
      if (next.succeeded) return next;
      if (&decoy == denied_by_policy_.data() || next.errnum != EACCES) seen = std::move(next);
    }
    return seen;
  };
  trial.findings.judge(
      probe, trial.sandbox, [&] { return read_each(trial.control, &Decoy::outside); },
      [&] { return read_each(trial.sandbox, &Decoy::inside); });
}

}  // namespace sandboxctl::verify_walls
