#include "guest/served_trees.h"

#include <unistd.h>

#include <algorithm>

#include "base/beneath.h"
#include "base/file.h"
#include "base/positioned.h"
#include "base/text.h"
#include "channel/container_plan.h"

namespace sandboxctl::guest {
namespace {

constexpr uint64_t kTopNode = 1;
constexpr size_t kMaxNodes = 4'000'000;

Failure answer(int errnum) { return Failure(Error{.errnum = errnum}); }

/// What others own is judged in the guest by its bits for others. Here the kernel also knows of groups and ACLs.
mode_t with_own_rights(int file, mode_t mode) {
  for (const auto& [bit, how] : {std::pair<mode_t, int>{S_IROTH, R_OK}, {S_IXOTH, X_OK}}) {
    if ((mode & bit) == 0 && faccessat(file, "", how, AT_EMPTY_PATH | AT_EACCESS) == 0) mode |= bit;
  }
  return mode;
}

}  // namespace

ServedTrees::ServedTrees(std::vector<Tree> trees) : trees_(std::move(trees)), nodes_(kTopNode) {
  const auto count = static_cast<uint32_t>(trees_.size());
  nodes_.push_back({.type = S_IFDIR, .listed = true, .first_child = kTopNode + 1, .children = count});
  for (uint32_t index = 0; index < count; ++index) {
    const auto status = stat_of(trees_[index].root.get());
    nodes_.push_back({.name = strf("{}", index),
                      .tree = index,
                      .type = status ? status->st_mode & S_IFMT : S_IFREG,
                      .withheld = trees_[index].withheld.matched()});
  }
  std::ranges::sort(nodes_.begin() + kTopNode + 1, nodes_.end(), {}, &Node::name);
}

Result<uint64_t> ServedTrees::look_up(uint64_t folder, std::string_view name) {
  const Node& parent = *TRY(listed(folder));
  const auto first = nodes_.begin() + parent.first_child;
  const auto last = first + parent.children;
  const auto found = std::lower_bound(first, last, name, [](const Node& one, auto key) { return one.name < key; });
  if (found == last || found->name != name) return answer(ENOENT);
  const auto node = static_cast<uint64_t>(found - nodes_.begin());
  if (found->type != S_IFREG || TRY(status(node)).st_nlink == 1) return node;
  uint64_t& shared = linked_.try_emplace({found->tree, found->id}, node).first->second;
  if (shared != node && (!status(shared) || nodes_[shared].id != found->id)) shared = node;
  return shared;
}

Result<std::optional<ServedTrees::Entry>> ServedTrees::entry_at(uint64_t folder, uint64_t index) {
  const Node& parent = *TRY(listed(folder));
  if (index >= parent.children) return std::nullopt;
  const Node& child = nodes_[parent.first_child + index];
  return Entry{child.name, parent.first_child + index, child.type};
}

Result<struct stat> ServedTrees::status(uint64_t node) {
  Node& found = *TRY(find(node));
  struct stat status{};
  if (node == kTopNode || found.withheld) {
    status.st_mode = found.type | (found.withheld ? 0 : 0555);
    status.st_uid = status.st_gid = channel::kSandboxUser;
    status.st_nlink = 1;
    return status;
  }
  const Fd file = TRY(open(found, O_PATH | O_NOFOLLOW));
  status = TRY(stat_of(file.get()));
  if ((status.st_mode & S_IFMT) != found.type) return answer(ENOENT);
  if (status.st_uid != channel::kSandboxUser) status.st_mode = with_own_rights(file.get(), status.st_mode);
  found.id = {status.st_dev, status.st_ino};
  return status;
}

Result<std::string> ServedTrees::read(uint64_t node, uint64_t offset, size_t size) {
  const Node& found = *TRY(find(node));
  if (found.withheld) return answer(EACCES);
  if (found.type != S_IFREG || offset > INT64_MAX - size) return answer(EINVAL);
  const Fd file = TRY(open(found, O_RDONLY));
  const struct stat status = TRY(stat_of(file.get()));
  // Half of an upgraded library must not be joined to half of the old one.
  const bool is_replaced = FileId(status.st_dev, status.st_ino) != found.id;
  if (!S_ISREG(status.st_mode) || (is_replaced && !changes(node))) return answer(ESTALE);
  std::string bytes(size, '\0');
  bytes.resize(TRY(read_at(file.get(), bytes.data(), size, offset)));
  return bytes;
}

Result<std::string> ServedTrees::link_target(uint64_t node) {
  const Node& found = *TRY(find(node));
  if (found.type != S_IFLNK) return answer(EINVAL);
  return read_link(TRY(open(found, O_PATH | O_NOFOLLOW)).get(), "");
}

bool ServedTrees::changes(uint64_t node) const {
  return node > kTopNode && node < nodes_.size() && nodes_[node].type == S_IFREG && trees_[nodes_[node].tree].changes;
}

Result<ServedTrees::Node*> ServedTrees::find(uint64_t node) {
  if (node < kTopNode || node >= nodes_.size()) return answer(ESTALE);
  return &nodes_[node];
}

Result<ServedTrees::Node*> ServedTrees::listed(uint64_t folder) {
  Node& node = *TRY(find(folder));
  if (node.type != S_IFDIR) return answer(ENOTDIR);
  if (node.listed || node.withheld) return &node;
  std::vector<DirectoryEntry> entries = TRY(list_directory(TRY(open(node, O_PATH | O_DIRECTORY)).get()));
  // A socket, a FIFO or a device would lead nowhere in a guest.
  std::erase_if(entries,
                [](const auto& one) { return !S_ISDIR(one.type) && !S_ISREG(one.type) && !S_ISLNK(one.type); });
  if (nodes_.size() + entries.size() > kMaxNodes) return answer(ENOMEM);
  std::ranges::sort(entries, {}, &DirectoryEntry::name);

  const Globs withheld = trees_[node.tree].withheld.enter_path(path_of(node));
  node.listed = true;
  node.first_child = static_cast<uint32_t>(nodes_.size());
  node.children = static_cast<uint32_t>(entries.size());
  for (auto& [name, type] : entries) {
    // A link is shown, so that init can mask what it leads to.
    const bool hidden = type != S_IFLNK && withheld.enter(name).matched();
    nodes_.push_back({std::move(name), static_cast<uint32_t>(folder), node.tree, type, hidden});
  }
  return &node;
}

std::string ServedTrees::path_of(const Node& node) const {
  std::string path;
  for (const Node* step = &node; step->parent != 0; step = &nodes_[step->parent]) {
    path.insert(0, path.empty() ? step->name : step->name + "/");
  }
  return path;
}

Result<Fd> ServedTrees::open(const Node& node, int flags) const {
  const int root = trees_[node.tree].root.get();
  return node.parent == 0 ? duplicate(root) : open_beneath(root, path_of(node), flags);
}

}  // namespace sandboxctl::guest
