#include "workspace/content_walk.h"

#include "workspace/listing.h"
#include "workspace/records.h"

namespace sandboxctl::workspace {

Result<> ContentWalk::add(const Snapshot& snapshot) {
  // They count as done only once the whole snapshot is, so that damage is found in every snapshot that has it. Within
  // one snapshot nothing is passed over, so the limits on a tree are applied to it.
  std::vector<Digest> entered;
  const auto visit = [&](const std::string& path, const Entry& entry) -> Result<bool> {
    if (entry.kind == Kind::kFolder) {
      const Digest key = digest_of(encode_content(entry.content));
      if (done_.contains(key)) return false;
      entered.push_back(key);
    } else if (progress_) {
      progress_(++files_, bytes_ += entry.content.data_bytes());
    }
    if (auto visited = visit_(entry.content); !visited) return fail_within(path, visited.error());
    return true;
  };
  if (TRY(visit("the top folder", snapshot.trees.workspace))) TRY(reader_.walk(snapshot.trees.workspace, visit));
  if (TRY(visit("~", snapshot.trees.home))) {
    TRY(reader_.walk(snapshot.trees.home,
                     [&](const std::string& path, const Entry& entry) { return visit("~/" + path, entry); }));
  }
  for (const auto& [name, content] : snapshot.blobs) {
    if (auto visited = visit_(content); !visited) return fail_within("the attachment " + name, visited.error());
  }
  done_.insert(entered.begin(), entered.end());
  return {};
}

}  // namespace sandboxctl::workspace
