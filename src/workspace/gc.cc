#include "workspace/gc.h"

#include <unistd.h>

#include <algorithm>

#include "base/beneath.h"
#include "base/file.h"
#include "workspace/content_walk.h"
#include "workspace/records.h"

namespace sandboxctl::workspace {
namespace {

constexpr off_t kSmallPackBytes = off_t{8} << 20;

using NameTest = std::function<bool(const std::string&)>;

Result<uint64_t> remove_where(int folder, const NameTest& is_garbage) {
  uint64_t count = 0;
  for (const DirectoryEntry& entry : TRY(list_directory(folder))) {
    if (!is_garbage(entry.name)) continue;
    ++count;
    if (entry.type == S_IFDIR) {
      TRY(remove_tree(folder, entry.name));
    } else if (unlinkat(folder, entry.name.c_str(), 0) < 0 && errno != ENOENT) {
      return fail_errno(errno, "remove " + entry.name);
    }
  }
  return count;
}

bool is_leftover(const std::string& name) { return name.starts_with('.'); }

Result<> shorten_history(const Workspace& workspace, size_t keep) {
  const auto forget = [&](State& state) {
    // The head counts as the latest, even after a rollback.
    size_t excess = state.snapshots.size() - std::min(keep, state.snapshots.size());
    const size_t forgotten = excess;
    std::vector<Digest> kept;
    for (const Digest& id : state.snapshots) {
      if (excess > 0 && state.ref(kHead) != id) {
        --excess;
      } else {
        kept.push_back(id);
      }
    }
    state.snapshots = std::move(kept);
    return forgotten - excess;
  };
  State trial = TRY(workspace.state());
  if (forget(trial) == 0) return {};
  return edit_state(workspace, false, [&](State& state) -> Result<> {
    const size_t count = forget(state);
    add_event(*workspace.place(), state, {"gc", strf("snapshots forgotten: {}", count)});
    return {};
  });
}

class Collector {
 public:
  Collector(std::shared_ptr<Objects> objects, const GcOptions& options)
      : objects_(std::move(objects)),
        options_(options),
        walk_(objects_, [this](const Content& content) { return mark(content); }, options.progress) {}

  /// Gives the number of records that it removed.
  Result<uint64_t> mark(const Workspace& workspace) {
    if (options_.keep) TRY(shorten_history(workspace, *options_.keep));
    std::set<std::string> held;
    for (const Digest& id : held_snapshots(TRY(workspace.state()))) {
      TRY(walk_.add(TRY(workspace.snapshot(id))));
      held.insert(id.str());
    }
    const Fd turn = TRY(lock_folder(workspace.folder(), LOCK_EX));
    TRY(remove_where(workspace.folder(), is_leftover));
    const Fd records = TRY(open_beneath(workspace.folder(), kRecordsFolder, O_RDONLY | O_DIRECTORY));
    return remove_where(records.get(), [&](const std::string& name) { return !held.contains(name); });
  }

  Result<> sweep() {
    const Tenant& tenant = *objects_->tenant();
    std::vector<const Pack*> merged;
    bool has_garbage = false;
    std::set<std::string> unused;
    for (const auto& pack : objects_->packs()) {
      // What is missing may still be got out of a damaged pack by hand, or from a backup of it.
      if (missing_ && !pack->stamped) continue;
      const auto live = std::ranges::count_if(pack->rows, [&](const PackRow& row) { return live_.contains(&row); });
      const bool partly_used = std::cmp_less(live, pack->rows.size());
      if (live == 0) {
        unused.insert(pack->name);
      } else if (partly_used || pack->status.st_size < kSmallPackBytes) {
        merged.push_back(pack.get());
        has_garbage |= partly_used;
      }
    }
    // These go first, which on a full disk makes room for the rest.
    TRY(remove_packs(unused));
    if (!has_garbage && merged.size() < 2) return {};

    PackWriter writer(objects_->tenant());
    for (const Pack* pack : merged) {
      TRY(copy_live_rows(*pack, writer));
      unused.insert(pack->name);
    }
    TRY(writer.finish());
    TRY(remove_packs(unused));
    TRY(sys(fsync(tenant.packs.get()), "sync the packs' folder"));
    return {};
  }

 private:
  Result<> mark(const Content& content) {
    for (const Extent& extent : content.extents) {
      const auto place = objects_->locate(extent.chunk);
      if (!place && !is_damage(place.error())) return Failure(place.error());
      if (place) live_.insert(place->row);
      missing_ |= !place;
    }
    return {};
  }

  Result<> copy_live_rows(const Pack& pack, PackWriter& writer) {
    std::vector<const PackRow*> rows;
    for (const PackRow& row : pack.rows) {
      if (live_.contains(&row)) rows.push_back(&row);
    }
    std::ranges::sort(rows, {}, &PackRow::offset);
    for (const PackRow* row : rows) {
      TRY(writer.add(row->head, TRY(objects_->read_stored({&pack, row}))));
      if (options_.progress) options_.progress(0, copied_ += row->head.stored_size);
    }
    return {};
  }

  Result<> remove_packs(const std::set<std::string>& packs) const {
    TRY(remove_where(objects_->tenant()->packs.get(), [&](const std::string& name) {
      const size_t suffix = name.ends_with(kStampSuffix) ? kStampSuffix.size() : 0;
      return is_leftover(name) || packs.contains(name.substr(0, name.size() - suffix));
    }));
    return {};
  }

  std::shared_ptr<Objects> objects_;
  const GcOptions& options_;
  ContentWalk walk_;
  std::unordered_set<const PackRow*> live_;
  bool missing_ = false;
  uint64_t copied_ = 0;
};

uint64_t size_of_packs(const Objects& objects) {
  uint64_t total = 0;
  for (const auto& pack : objects.packs()) total += static_cast<uint64_t>(pack->status.st_size);
  return total;
}

}  // namespace

Result<GcReport> collect_garbage(const Store& store, const GcOptions& options) {
  const Tenant& tenant = *store.place();
  auto lock = lock_folder(tenant.folder.get(), LOCK_EX | LOCK_NB);
  if (!lock && lock.error().errnum == EWOULDBLOCK) {
    if (options.waiting) options.waiting();
    lock = lock_folder(tenant.folder.get(), LOCK_EX);
  }
  const Pin alone = std::make_shared<const Fd>(TRY(std::move(lock)));
  TRY(remove_where(tenant.workspaces.get(), is_leftover));

  const auto objects = TRY(Objects::open(store.place(), Objects::Stamps::kTrust, alone));
  GcReport report{.bytes_before = size_of_packs(*objects)};
  Collector collector(objects, options);
  for (const std::string& name : TRY(store.names())) {
    const auto removed = collector.mark(TRY(store.find(name)));
    if (!removed) {
      return fail_within(
          strf("cannot tell what the workspace {} uses, so no data was removed", name), removed.error(),
          strf("see `{}`; then roll it back and use gc --keep 1, or remove it", tenant.command("verify " + name)));
    }
    report.snapshots_removed += *removed;
  }
  TRY(collector.sweep());
  report.bytes_after = size_of_packs(*TRY(Objects::open(store.place(), Objects::Stamps::kTrust, alone)));
  return report;
}

}  // namespace sandboxctl::workspace
