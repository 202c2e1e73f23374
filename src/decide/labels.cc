#include "decide/labels.h"

#include <algorithm>

namespace sandboxctl::decide {

Decision<> check_labels(std::span<const std::string> held, std::span<const policy::Conditions* const> routes,
                        std::string_view kind) {
  for (const std::string& label : held) {
    for (const policy::Conditions* route : routes) {
      if (route->label == label || std::ranges::count(route->accepts, label) > 0) continue;
      return std::unexpected(Denial{
          Reason::kLabelNotAccepted, route->origin,
          strf("This sandbox has read data with the label {}, which the {} does not accept.", label, kind),
          strf("Use a {} that accepts it, or ask the operator to add `accepts: [{}]` to this one.", kind, label)});
    }
  }
  return {};
}

}  // namespace sandboxctl::decide
