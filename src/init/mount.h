#pragma once

/// The kernel's mount calls, by descriptor. A tree is made detached, given its attributes, and only then attached, so
/// it is never reachable with the wrong ones.

#include <initializer_list>
#include <string>

#include "base/fd.h"
#include "base/link.h"

namespace sandboxctl::init {

enum class Writable : bool { kNo, kYes };

struct MountOption {
  const char* name;
  std::string value;
};

/// A new file system, detached.
Result<Fd> make_file_system(const char* type, std::initializer_list<MountOption> options, unsigned attributes);

/// A detached copy of the open file or folder, with every mount below it.
Result<Fd> copy_tree(int source);

/// The tree that the supervisor passes next, in a channel::PassedTree.
Result<Fd> receive_tree(Link& supervisor);

/// Makes every mount of a tree private and `nosuid,nodev`, and if asked read-only.
Result<> restrict_tree(int tree, Writable writable);

/// Adds MOUNT_ATTR_* to this one mount.
Result<> add_attributes(int mount, unsigned attributes);

/// Puts a detached tree over the open file, folder or link.
Result<> attach(int tree, int target);

/// Mounts the open file or folder over itself, read-only.
Result<> make_read_only(int target);

/// Makes the attached tree `root` the root and the working folder, and detaches all other mounts.
Result<> enter_root(int root);

}  // namespace sandboxctl::init
