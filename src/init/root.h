#pragma once

#include <deque>
#include <functional>
#include <vector>

#include "channel/container_plan.h"

namespace sandboxctl::init {

/// The sandbox's file system while it is being built. It starts as an empty tmpfs, so it holds only what is put there.
class Root {
 public:
  /// The host, which fills a folder while the rest of the root is built.
  struct Filler {
    /// Is given a folder as soon as it is mounted, through a second mount in which nothing will ever be mounted.
    std::function<Result<>(channel::OwnFolder which, Fd folder)> begin;
    std::function<Result<>()> await;  ///< Waits for the end of one that has begun.
  };

  /// `plan` outlives the Root.
  static Result<Root> make(const channel::ContainerPlan& plan);

  /// Mounts our own /proc and /dev, and gives the new /proc for setting this sandbox's sysctls.
  Result<Fd> mount_proc_and_dev();

  /// `passed` holds a tree for each PassedTree of the plan, in order. Nothing is put in a folder before it is full.
  Result<> mount_trees(std::deque<Fd> passed, Filler filler);

  /// When it returns, every folder is full.
  Result<> generate_files();

  /// Makes this the root of the process, and detaches the host's file system from the namespace.
  Result<> enter();

  /// Makes the root read-only, and each of the sandbox's own mounts that the plan does not call writable.
  Result<> seal();

  /// A folder that no path leads to, since /proc covers it.
  int hidden_folder() const { return hidden_.get(); }

 private:
  Root(const channel::ContainerPlan& plan, Fd root) : plan_(&plan), root_(std::move(root)) {}

  Result<> mount_devices();
  Result<Fd> open_source(const channel::Mount& mount, std::deque<Fd>& passed) const;
  Result<Fd> mount_tree(const channel::Mount& mount, std::deque<Fd>& passed);
  Result<Fd> mount_point(const std::string& path, bool folder) const;
  Result<Fd> own_parent(const std::string& path) const;
  Result<> await_fills();
  Result<> await_fills_around(const std::string& path);

  const channel::ContainerPlan* plan_;
  Fd root_;
  Fd hidden_;
  size_t mounted_ = 0;  // How many of the plan's mounts are in place.
  std::vector<Fd> to_seal_;
  Filler filler_;
  std::vector<std::string> filling_;  // The folders whose fills have not been awaited.
};

}  // namespace sandboxctl::init
