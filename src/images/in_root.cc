#include "images/in_root.h"

#include <unistd.h>

#include "base/beneath.h"
#include "base/file.h"
#include "base/path.h"

namespace sandboxctl::images {

Result<std::string> resolve_in_root(int root, std::string_view path) {
  constexpr int kMaxLinks = 40;  // As in the kernel.
  std::vector<std::string> ahead;
  const auto put_ahead = [&](std::string_view more) {
    const auto names = path_components(more);
    ahead.insert(ahead.end(), names.rbegin(), names.rend());
  };
  put_ahead(path);
  std::string reached = "/";
  for (int links = 0; !ahead.empty();) {
    std::string next = normal_path(join_path(reached, ahead.back()));
    ahead.pop_back();
    const auto entry = open_beneath(root, next.substr(1), O_PATH | O_NOFOLLOW);
    if (!entry && entry.error().errnum != ENOENT) return Failure(entry.error());
    if (!entry || !S_ISLNK(TRY(stat_of(entry->get())).st_mode)) {
      reached = std::move(next);
      continue;
    }
    if (++links > kMaxLinks) return fail_errno(ELOOP, strf("follow {}", path));
    const std::string target = TRY(read_link(entry->get(), ""));
    if (target.starts_with('/')) reached = "/";
    put_ahead(target);
  }
  return reached.substr(1);
}

}  // namespace sandboxctl::images
