#include "tiers/microvm_files.h"

#include <sys/socket.h>
#include <unistd.h>

#include "base/beneath.h"
#include "base/file.h"
#include "base/path.h"
#include "base/random.h"
#include "base/text.h"
#include "channel/traced_path.h"
#include "guest/file_stream.h"
#include "tiers/user_namespace.h"

namespace sandboxctl::tiers {
namespace {

guest::FilesReport next_report(MachineHelper& helper) {
  auto report = helper.link.receive<guest::FilesReport>();
  if (report) return std::move(report->message);
  return {Error{"a helper for the guest's files has gone"}, true};
}

}  // namespace

Result<> GuestFiles::prepare(const Spec& spec, GuestPlan& plan) {
  auto folder = plan.launch.folders.begin();
  for (GuestTree& tree : plan.mirrored) {
    if (!tree.source) tree.source = TRY(make_own_folder(tree.filled_as.value_or(channel::OwnFolder::kWorkspace)));
    folder = std::ranges::find(folder, plan.launch.folders.end(), true, &guest::Folder::mirrored);
    folder++->is_file = S_ISREG(TRY(stat_of(TRY(channel::reopen(*tree.source)).get())).st_mode);
  }
  for (const auto* trees : {&plan.mirrored, &plan.served}) {
    for (const GuestTree& tree : *trees) {
      if (!tree.filled_as) continue;
      const Fd root = TRY(open_tree(tree, trees == &plan.mirrored));
      TRY(spec.fill(*tree.filled_as, TRY(open_beneath(root.get(), "", O_RDONLY | O_DIRECTORY))));
    }
  }
  return {};
}

Result<channel::HostTree> GuestFiles::make_own_folder(channel::OwnFolder which) {
  if (!folders_) folders_.emplace(TRY(workspace::Scratch::make(host_.state, "folders-" + to_hex(random_bytes(8)))));
  const bool is_home = which == channel::OwnFolder::kHome;
  const char* name = is_home ? "home" : "workspace";
  TRY(make_folders_beneath(folders_->fd(), name));
  TRY(sys(fchmodat(folders_->fd(), name, is_home ? 0700 : 0755, 0), "set the mode of the {}", name));
  if (const auto id = host_.sandbox_id) {
    TRY(sys(fchownat(folders_->fd(), name, *id, *id, 0), "give the {} to user {}", name, *id));
  }
  return TRY(channel::trace_path(join_path(folders_->path(), name))).found;
}

Result<Fd> GuestFiles::open_tree(const GuestTree& tree, bool writable) const {
  CHECK(tree.source.has_value());
  if (!host_.sandbox_id || !tree.shared.granted) return channel::reopen(*tree.source);
  Fd mount = TRY(detach_tree(*tree.source));
  // Without the mapping a read-only grant shows what every user may see, which is less and not more.
  if (const auto lent = lend_tree_to(mount.get(), *host_.sandbox_id, init_program(host_)); !lent && writable) {
    return fail_within(strf("as root, {} cannot be granted for writing", tree.source->path), lent.error(),
                       "use a folder on ext4, XFS or Btrfs, or run sandboxctl as the folder's owner");
  }
  return mount;
}

Result<> GuestFiles::share(const GuestPlan& plan, Fd served_port, Fd mirror_port) {
  server_.emplace(TRY(start_helper(guest::kServerMode, plan.served, std::move(served_port))));
  if (plan.mirrored.empty()) return {};
  mirror_.emplace(TRY(start_helper(guest::kMirrorMode, plan.mirrored, std::move(mirror_port))));
  return {};
}

Result<> GuestFiles::copy(const GuestPlan& plan, Fd copies_port, Fd mirror_port) {
  if (!plan.served.empty()) {
    MachineHelper copier = TRY(start_helper(guest::kCopierMode, plan.served, std::move(copies_port)));
    if (const auto error = next_report(copier).error) return Failure(*error);
  }
  if (plan.mirrored.empty()) return {};
  mirror_.emplace(TRY(start_helper(guest::kMirrorMode, plan.mirrored, std::move(mirror_port))));
  return {};
}

Result<MachineHelper> GuestFiles::start_helper(std::string_view mode, const std::vector<GuestTree>& trees,
                                               Fd port) const {
  MachineHelper helper = TRY(MachineHelper::start(host_, cgroup_, mode, -1, {port.get()}));
  guest::FilesPlan plan;
  plan.trees.reserve(trees.size());
  for (const GuestTree& tree : trees) plan.trees.push_back(tree.shared);
  bool sent = helper.link.send(plan).has_value();
  for (const GuestTree& tree : trees) {
    Fd root = TRY(open_tree(tree, mode == guest::kMirrorMode));
    sent = sent && helper.link.send(channel::PassedTree{}, std::move(root));
  }
  if (!sent) return Failure(next_report(helper).error.value_or(Error{"a helper did not take its plan"}));
  return helper;
}

Error GuestFiles::why_server_ended() { return next_report(*server_).error.value_or(Error{"the file server stopped"}); }

guest::FilesReport GuestFiles::await_mirror() { return mirror_ ? next_report(*mirror_) : guest::FilesReport{}; }

guest::FilesReport GuestFiles::fetch_changes() {
  // If this fails, the mirror's last report says why.
  if (mirror_) std::ignore = mirror_->link.send(guest::SendChanges{});
  return await_mirror();
}

void GuestFiles::abandon() const {
  if (mirror_) mirror_->process.send_signal(SIGKILL);
}

void GuestFiles::await_end() {
  if (!mirror_) return;
  // Given a moment, it removes the file that it was in the middle of.
  shutdown(mirror_->link.fd(), SHUT_WR);
  if (!mirror_->process.ends_within(std::chrono::seconds(2))) mirror_->process.send_signal(SIGKILL);
  mirror_->process.wait();
}

}  // namespace sandboxctl::tiers
