#pragma once

/// The imported images, in the state directory:
///
///     images/format                 the version of all this
///     images/names/NAME             a digest, and where it came from
///     images/roots/HEX/root         the files, which never change
///     images/roots/HEX/description
///     images/work/ID                an import or a removal under way
///
/// Whoever uses a root holds a shared lock on its folder. One that has neither a name nor a user is removed.

#include "base/state.h"
#include "channel/container_plan.h"
#include "images/protocol.h"

namespace sandboxctl::images {

struct Name {
  std::string digest;
  std::string source;
  int64_t imported = 0;  ///< Seconds since the epoch.
};

/// Its files stay for as long as this object does, whatever becomes of its name.
struct Image {
  std::string name;
  Name origin;
  Description description;
  channel::HostTree folder;
  Fd root;
  Fd lock;
};

/// A new folder that no other process removes while this lives.
struct WorkFolder {
  std::string name;
  std::string path;
  Fd fd;
};

Result<> check_name(std::string_view name);

class Store {
 public:
  static Result<Store> open(const StateDirectory& state);

  Result<Image> find(const std::string& name) const;

  /// Sorted.
  Result<std::vector<std::string>> names() const;

  Result<WorkFolder> make_work_folder() const;

  /// Gives the name to the image that is in `work`, or to the same one if the store has it already. A power cut leaves
  /// the name as it was, or with the whole image.
  Result<> commit(const std::string& name, const Name& origin, const Description& description,
                  const WorkFolder& work) const;

  Result<> remove(const std::string& name) const;

  /// Removes the roots that have no name and no user, and the work of processes that have gone.
  Result<> sweep() const;

 private:
  Store() = default;

  Result<Fd> lock(int kind) const;
  Result<Name> read_name(const std::string& name) const;

  std::string path_;
  Fd top_;
  Fd names_;
  Fd roots_;
  Fd work_;
};

}  // namespace sandboxctl::images
