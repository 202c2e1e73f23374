#include "workspace/entry.h"

namespace sandboxctl::workspace {

uint64_t Content::data_bytes() const {
  uint64_t total = 0;
  for (const Extent& extent : extents) total += extent.size;
  return total;
}

}  // namespace sandboxctl::workspace
