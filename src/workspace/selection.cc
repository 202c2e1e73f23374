#include "workspace/selection.h"

namespace sandboxctl::workspace {

Selection Selection::enter(const std::string& name) const {
  const auto step = [&](const Globs& globs) { return globs.matched() ? globs : globs.enter(name); };
  Selection next{.discard = step(discard), .untouched = step(untouched)};
  if (keep && !keep->matched()) next.keep = keep->enter(name);
  if (next.keep && next.keep->matched()) next.keep.reset();
  return next;
}

Selection Selection::settled() const {
  Selection same = *this;
  if (keep && keep->matched()) same.keep.reset();
  return same;
}

}  // namespace sandboxctl::workspace
