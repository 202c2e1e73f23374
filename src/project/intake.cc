#include "project/intake.h"

#include <unistd.h>

#include <algorithm>
#include <ctime>

#include "base/file.h"
#include "base/path.h"
#include "base/text.h"
#include "base/wire.h"
#include "project/git_config.h"
#include "project/git_state.h"
#include "project/journal.h"
#include "project/merge.h"
#include "project/stored.h"
#include "workspace/save.h"

namespace sandboxctl::project {
namespace {

/// Holds a hash of all that the last intake depended on, if that left nothing to do. Losing it costs only time.
constexpr const char* kSeenFile = "project-seen";

/// Whether a path is one that `saved` keeps, or a folder on the way to one. Quick for paths in order.
class Scope {
 public:
  explicit Scope(const workspace::Selection& saved) : top_(saved.settled()) {}

  bool holds(std::string_view path, const Item& item) {
    if (top_.selected() && top_.discard.exhausted() && top_.untouched.exhausted()) return true;
    const workspace::Selection here = at(folder_of(path)).enter(last_component(path));
    return item.is_folder() ? here.reachable() : here.selected();
  }

 private:
  const workspace::Selection& at(std::string_view folder) {
    if (folder.empty()) return top_;
    if (const auto known = folders_.find(folder); known != folders_.end()) return known->second;
    return folders_[std::string(folder)] = at(folder_of(folder)).enter(last_component(folder));
  }

  workspace::Selection top_;
  std::map<std::string, workspace::Selection, std::less<>> folders_;
};

class Taker {
 public:
  Taker(const workspace::Workspace& kept, const Intake& intake) : kept_(kept), intake_(intake) {}

  Result<std::vector<std::string>> run() {
    head_ = TRY(kept_.at(workspace::kHead));
    if (head_) base_ = TRY(base_of(kept_, *head_));
    if (!base_ && !intake_.record) return notes_;
    const Journal journal = TRY(Journal::open(kept_));
    if (auto said = TRY(journal.settle())) {
      notes_.push_back(std::move(*said));
      return run();
    }
    own_ = TRY(kept_.own_folder());
    record_ = TRY(next_record());
    if (intake_.record) TRY(save_host());
    if (base_ && read_file(own_.get(), kSeenFile, workspace::Digest::kHexSize).value_or("") == seen(base_->ref))
      return notes_;

    const workspace::Reader reader = TRY(workspace::Reader::open(kept_));
    Side base = TRY(side_of(reader, base_ ? base_->tree : workspace::Entry()));
    Side ours = TRY(side_of(reader, head_ ? head_->trees.workspace : workspace::Entry()));
    const Listing was = ours.listing;
    narrow(base.listing, ours.listing);
    if (intake_.record) TRY(merge_host(TRY(host_side()), base, ours));

    Rebasing wanted{head_ ? &*head_ : nullptr, record_, base.listing, std::nullopt, intake_.run};
    wanted.needed_bases = TRY(journal.needed_bases());
    if (!head_ || !changes_between(was, ours.listing).empty()) wanted.files = {&was, &ours.listing};
    const std::string ref = TRY(rebase(kept_, wanted));
    if (!has_conflicts_) std::ignore = publish_file(own_.get(), kSeenFile, seen(ref), 0600, IfExists::kReplace);
    return notes_;
  }

 private:
  Result<Record> next_record() const {
    Record record = intake_.record ? *intake_.record : base_->record;
    std::ranges::move(intake_.own_files_within(record.location.folder), std::back_inserter(record.own_files));
    if (base_) {
      const std::string& known = base_->record.location.folder;
      // A project that is no longer where it was has been moved.
      if (known != record.location.folder && access(known.c_str(), F_OK) == 0) {
        return fail(strf("the workspace {} is of the project {}", kept_.name(), known),
                    "give this project another --workspace");
      }
      std::ranges::copy(base_->record.own_files, std::back_inserter(record.own_files));
    }
    const Paths each_once(record.own_files.begin(), record.own_files.end());
    record.own_files.assign(each_once.begin(), each_once.end());
    return record;
  }

  Result<> save_host() {
    const HostProject project = TRY(HostProject::open(record_.location));
    uint64_t bytes = 0;
    for (const HostProject::Part& part : project.parts()) {
      workspace::Selection selection = part.at.empty() ? intake_.saved : intake_.saved.enter(part.at);
      // For what is untouched a save would give the base's, as if the host had it.
      std::vector<std::string> left_out = part.left_out;
      for (const Globs& more : {selection.discard, std::exchange(selection.untouched, {})}) {
        std::ranges::move(more.remainders("/"), std::back_inserter(left_out));
      }
      selection.discard = Globs(left_out);
      workspace::Snapshot previous;
      const auto known = base_ ? TRY(TRY(workspace::Reader::open(kept_)).find(base_->tree, part.at)) : std::nullopt;
      if (known && known->kind == workspace::Kind::kFolder) previous.trees.workspace = *known;

      const std::string cache_name = strf("project-{}.cache", saved_.size());
      workspace::StatCache cache = workspace::StatCache::load(own_.get(), cache_name);
      auto saved =
          workspace::save(kept_, &previous, {.workspace = {part.folder.get(), selection, &cache}, .live = true});
      if (!saved)
        return Failure(Error{"cannot store the project: " + saved.error().message,
                             "make room, or leave large folders out with filesystem.deny"});
      std::ignore = cache.store(own_.get(), cache_name);
      note_left_out("sockets, FIFOs and devices", saved->report.special);
      note_left_out("files that cannot be read", saved->report.unreadable);
      note_left_out("files that are too deep or too large", saved->report.over_limit);
      bytes += saved->trees.bytes;
      saved_.emplace_back(part.at, std::move(*saved));
    }
    if (bytes > intake_.max_bytes.value_or(bytes)) return fail_errno(EFBIG, "hold the project");
    return {};
  }

  void note_left_out(std::string_view what, const workspace::Tally& tally) {
    if (tally.count > 0)
      notes_.push_back(strf("{} left out of the project's copy: {} ({})", what, tally.count, some_paths(tally.names)));
  }

  std::string seen(const std::string& base_ref) const {
    const workspace::Selection& saved = intake_.saved;
    audit::Sha256 hash;
    hash.add(base_ref).add(wire::encode(record_)).add(wire::encode(saved.keep.value_or(Globs()).remainders("/")));
    hash.add(wire::encode(saved.keep.has_value())).add(wire::encode(saved.discard.remainders("/")));
    hash.add(wire::encode(saved.untouched.remainders("/")));
    for (const auto& [at, part] : saved_) hash.add(id_of(part.trees.workspace.content));
    return hash.finish().str();
  }

  Result<Side> host_side() const {
    const workspace::Reader reader = TRY(workspace::Reader::open(kept_));
    Side host = TRY(side_of(reader, saved_[0].second.trees.workspace));
    for (const auto& [at, part] : std::span(saved_).subspan(1)) {
      Side side = TRY(side_of(reader, part.trees.workspace));
      for (auto& [path, item] : side.listing) {
        item.link_group = 0;
        host.listing.try_emplace(at, Item{.mode = S_IFDIR | 0755});
        host.listing.insert_or_assign(join_path(at, path), std::move(item));
      }
    }
    if (const auto config = host.listing.find(".git/config");
        saved_.size() > 1 && config != host.listing.end() && config->second.is_file()) {
      const workspace::Writer writer = TRY(workspace::Writer::open(kept_));
      const std::string text =
          TRY(host.read(config->first, config->second, kMaxConfigBytes)) + std::string(kGitHomeSettings);
      config->second.id = id_of(TRY(writer.add_bytes(text)));
      config->second.size = text.size();
      TRY(writer.finish());
    }
    return host;
  }

  /// The next save drops what is no longer kept. It must not look as if the sandbox had removed it.
  void narrow(Listing& base, Listing& ours) const {
    Scope scope(intake_.saved);
    std::vector<Change> dropped;
    for (const auto& [path, item] : base) {
      if (!scope.holds(path, item)) dropped.push_back({path, item, std::nullopt});
    }
    amend(base, dropped);
    std::erase_if(dropped, [&](const Change& change) { return !alike(item_at(ours, change.path), change.before); });
    amend(ours, dropped);
  }

  Result<> merge_host(Side host, Side& base, Side& ours) {
    const Repositories repositories(host.listing, ours.listing);
    // A lock is that of a git which runs on the host, and would stop the one inside.
    std::erase_if(host.listing, [&](const auto& entry) {
      return entry.first.ends_with(".lock") && entry.second.is_file() && repositories.find(entry.first);
    });
    Listing theirs = TRY(by_meaning(host, repositories));
    if (!base_ && ours.listing.empty()) {
      ours.listing = std::move(host.listing);
      base.listing = std::move(theirs);
      return {};
    }
    base.listing = TRY(by_meaning(base, repositories));
    const Listing meaning = TRY(by_meaning(ours, repositories));
    const bool has_commits = std::ranges::any_of(changes_between(base.listing, meaning), [&](const Change& change) {
      const auto place = repositories.find(change.path);
      return place && place->role != GitRole::kTransient && place->role != GitRole::kControl;
    });
    Merge merged = TRY(
        merge(changes_between(base.listing, theirs), ours, meaning, repositories, {.remove_objects = !has_commits}));
    timespec now{};
    CHECK(clock_gettime(CLOCK_REALTIME_COARSE, &now) == 0);
    for (Change& step : merged.steps) {
      if (!step.after) continue;
      step.after->link_group = 0;  // The host's groups are not the workspace's.
      if (step.after->is_folder() && step.after->seconds == 0) step.after->mode = S_IFDIR | 0755;
      // As a checkout does, so that what was built from the old file is out of date.
      if (!step.before) continue;
      step.after->seconds = now.tv_sec;
      step.after->nanoseconds = static_cast<uint32_t>(now.tv_nsec);
    }
    amend(ours.listing, merged.steps);
    amend(base.listing, merged.settled);
    note_merge(merged, repositories);
    return {};
  }

  void note_merge(const Merge& merged, const Repositories& repositories) {
    std::vector<std::string> paths;
    for (const Change& change : merged.taken) {
      if (!change.is_of_folders() && !repositories.find(change.path)) paths.push_back(change.path);
    }
    if (!paths.empty()) notes_.push_back("taken in from the host: " + some_paths(paths));
    paths.clear();
    for (const Change& change : merged.conflicts) paths.push_back(change.path);
    has_conflicts_ = !paths.empty();
    if (has_conflicts_) {
      notes_.push_back("conflict: changed both on the host and in the workspace, which keeps its own version: " +
                       some_paths(paths));
    }
  }

  const workspace::Workspace& kept_;
  const Intake& intake_;
  std::optional<workspace::Snapshot> head_;
  std::optional<Base> base_;
  Record record_;
  Fd own_;
  std::vector<std::pair<std::string, workspace::Saved>> saved_;  // Each part of the host's project, with its place.
  bool has_conflicts_ = false;
  std::vector<std::string> notes_;
};

}  // namespace

Result<std::vector<std::string>> take_in(const workspace::Workspace& kept, const Intake& intake) {
  return Taker(kept, intake).run();
}

std::string some_paths(const std::vector<std::string>& paths) {
  constexpr size_t kShown = 5;
  const std::string first = join(std::span(paths).first(std::min(paths.size(), kShown)), ", ");
  return paths.size() <= kShown ? first : strf("{} and {} more", first, paths.size() - kShown);
}

}  // namespace sandboxctl::project
