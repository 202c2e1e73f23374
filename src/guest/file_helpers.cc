#include <sys/resource.h>

#include <list>

#include "base/file.h"
#include "confine/landlock.h"
#include "confine/privileges.h"
#include "confine/seccomp.h"
#include "guest/file_server.h"
#include "guest/helpers.h"
#include "guest/streams.h"
#include "guest/tree_receiver.h"
#include "guest/tree_sender.h"
#include "init/mount.h"

namespace sandboxctl::guest {
namespace {

/// Each helper keeps a name for each entry that it knows, and a guest chooses how many there are and how long.
constexpr uint64_t kHelperMemoryBytes = uint64_t{2} << 30;

enum class Writes : bool { kNo, kYes };

struct OpenTree {
  SharedTree plan;
  Fd passed;  // A detached mount lasts only as long as this.
  Fd root;
};

/// Takes the trees, and gives up everything else.
Result<std::vector<OpenTree>> settle_in(Link& supervisor, Writes writes) {
  const bool mirrors = writes == Writes::kYes;
  FilesPlan plan = TRY(supervisor.receive<FilesPlan>()).message;
  TRY(confine::raise_open_files_limit());
  TRY(confine::lower_limit(RLIMIT_DATA, kHelperMemoryBytes));
  TRY(confine::become_user(channel::kSandboxUser));
  umask(0);
  confine::Landlock rights = TRY(confine::Landlock::make());
  std::vector<OpenTree> trees;
  for (SharedTree& tree : plan.trees) {
    Fd passed = TRY(init::receive_tree(supervisor));
    TRY(rights.allow(passed.get(),
                     mirrors ? confine::Landlock::Access::kEverything : confine::Landlock::Access::kRead));
    Result<Fd> root = duplicate(passed.get());
    if (S_ISREG(TRY(stat_of(passed.get())).st_mode)) {
      // One that cannot be opened stays as O_PATH, and so can still be described.
      auto file = open_at(AT_FDCWD, descriptor_path(passed.get()), mirrors ? O_RDWR : O_RDONLY);
      if (!file && mirrors) return fail_errno(file.error().errnum, "open " + tree.name + " for writing");
      if (file) root = std::move(file);
    }
    Fd opened = TRY(std::move(root));
    trees.push_back({std::move(tree), std::move(passed), std::move(opened)});
  }
  TRY(mirrors ? confine::drop_privileges_but_own_files() : confine::drop_privileges());
  TRY(rights.enforce());
  TRY(confine::apply_filter(mirrors ? confine::Filter::kFileMirror : confine::Filter::kFileServer));
  return trees;
}

Result<> serve_trees(Link& supervisor) {
  std::vector<OpenTree> opened = TRY(settle_in(supervisor, Writes::kNo));
  std::vector<ServedTrees::Tree> trees;
  trees.reserve(opened.size());
  for (OpenTree& tree : opened)
    trees.push_back({std::move(tree.root), Globs(tree.plan.rules.withheld), tree.plan.granted});
  ServedTrees served(std::move(trees));
  return serve_files(served, kHelperPortFd);
}

Result<TreeSender> send_tree(const SharedTree& plan, int root, Link& guest) {
  TreeSender sender(root, Globs(plan.rules.withheld), UINT64_MAX / 2);
  const auto sent = sender.send_changes([&](const FileMessage& message) {
    guest.queue(message);
    return drain_within(guest, kFilePatience);
  });
  if (!sent) return fail_within(plan.name, sent.error());
  return sender;
}

Result<> copy_trees(Link& supervisor) {
  const std::vector<OpenTree> trees = TRY(settle_in(supervisor, Writes::kNo));
  Link guest(Fd(kHelperPortFd), kMaxFileFrame);
  for (const auto& [plan, passed, root] : trees) TRY(send_tree(plan, root.get(), guest));
  return supervisor.send(FilesReport{});
}

Result<> mirror_trees(Link& supervisor) {
  const std::vector<OpenTree> trees = TRY(settle_in(supervisor, Writes::kYes));
  Link guest(Fd(kHelperPortFd), kMaxFileFrame);
  std::list<TreeReceiver> receivers;
  for (const auto& [plan, passed, root] : trees) {
    const TreeSender sender = TRY(send_tree(plan, root.get(), guest));
    receivers.emplace_back(root.get(), sender.sent(), TreeGuard(plan.rules), plan.room);
  }

  for (FilesReport report;;) {
    TRY(supervisor.send(std::exchange(report, {})));
    guest.queue(TRY(supervisor.receive<SendChanges>()).message);
    const SystemClock clock;
    const Uptime deadline = clock.uptime() + kLongestFetch;
    TRY(drain_within(guest, kFilePatience));
    auto tree = trees.begin();
    for (TreeReceiver& receiver : receivers) {
      const std::string& name = tree++->plan.name;
      const auto received = receiver.receive(guest, clock, deadline);
      if (!received) return fail_within(name, received.error());
      if (receiver.shortfall() && !report.error) report.error = fail_within(name, *receiver.shortfall()).error();
    }
  }
}

int run_file_helper(Result<> (*work)(Link&)) {
  Link supervisor(Fd(kHelperLinkFd), channel::kMaxSetUpFrame);
  const auto ended = [&]() -> Result<> {
    try {
      return work(supervisor);
    } catch (const std::bad_alloc&) {
      return fail("there are too many files to keep track of", "grant less");
    }
  }();
  if (!ended) std::ignore = supervisor.send(FilesReport{ended.error(), true});
  return 1;
}

}  // namespace

int run_file_server() { return run_file_helper(serve_trees); }
int run_copier() { return run_file_helper(copy_trees); }
int run_mirror() { return run_file_helper(mirror_trees); }

}  // namespace sandboxctl::guest
