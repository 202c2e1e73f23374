#include "workspace/restore.h"

#include <algorithm>

#include "confine/privileges.h"
#include "workspace/objects.h"
#include "workspace/reconcile.h"

namespace sandboxctl::workspace {
namespace {

/// Checks all of a tree's data, and picks out what is selected.
class Picker {
 public:
  Picker(Objects& objects, const Selection& selection, RestoreReport& report) : objects_(objects), report_(report) {
    levels_.push_back({{}, selection.settled()});
  }

  Result<> visit(const std::string& path, const Entry& entry) {
    close_to(static_cast<size_t>(std::ranges::count(path, '/')));
    Selection here = levels_.back().selection.enter(entry.name);
    if (entry.kind == Kind::kFolder) {
      levels_.push_back({{entry}, std::move(here)});
      return {};
    }
    if (auto checked = objects_.check(entry.content); !checked) return fail_within(path, checked.error());
    const uint64_t bytes = entry.content.data_bytes();
    if (!here.selected()) {
      if (!here.untouched.matched()) report_.withheld.add(path, bytes);
      return {};
    }
    ++report_.files;
    if (!is_later_link(entry)) report_.bytes += bytes;
    levels_.back().folder.children.push_back({entry});
    return {};
  }

  Wanted finish() {
    close_to(0);
    return std::move(levels_[0].folder);
  }

 private:
  struct Level {
    Wanted folder;
    Selection selection;
  };

  void close_to(size_t depth) {
    while (levels_.size() > depth + 1) {
      Level level = std::move(levels_.back());
      levels_.pop_back();
      if (level.selection.selected() || !level.folder.children.empty()) {
        levels_.back().folder.children.push_back(std::move(level.folder));
      }
    }
  }

  bool is_later_link(const Entry& entry) {
    if (entry.link_group == 0) return false;
    const auto [first, is_new] = first_links_.try_emplace(entry.link_group, entry);
    return !is_new && entry.is_same_file(first->second);
  }

  Objects& objects_;
  RestoreReport& report_;
  std::vector<Level> levels_;
  std::map<uint64_t, Entry> first_links_;
};

}  // namespace

Result<RestoreReport> restore(const Workspace& workspace, const Entry& root, int folder,
                              const RestoreOptions& options) {
  const auto objects = TRY(Objects::open(workspace.place()));
  const Reader reader(objects);
  RestoreReport report;
  Picker picker(*objects, options.selection, report);
  TRY(reader.walk(root, [&](const std::string& path, const Entry& entry) -> Result<bool> {
    TRY(picker.visit(path, entry));
    return true;
  }));
  if (options.max_bytes && report.bytes > *options.max_bytes) {
    return Failure(Error{strf("the workspace {} holds {} bytes, and the limit is {}", workspace.name(), report.bytes,
                              *options.max_bytes),
                         "raise sandbox.workspace.max_bytes, or narrow persistence.save", EFBIG});
  }
  const Wanted wanted = picker.finish();
  const auto write = [&] { return reconcile(reader, wanted, folder, options, report); };
  TRY(options.owner ? confine::make_files_as(*options.owner, write) : write());
  return report;
}

}  // namespace sandboxctl::workspace
