#include "supervisor/admission.h"

#include <algorithm>

#include "base/text.h"

namespace sandboxctl::supervisor {
namespace {

void add_once(std::vector<std::string>& list, const std::string& item) {
  if (!item.empty() && std::ranges::find(list, item) == list.end()) list.push_back(item);
}

}  // namespace

Result<std::vector<std::string>> admit_unenforced(const std::vector<tiers::Unenforceable>& on_host,
                                                  const policy::Waivers& waivers) {
  std::vector<std::string> keys;
  std::vector<std::string> unnamed;
  std::vector<std::string> causes;
  std::vector<std::string> remedies;
  for (const auto& [key, why] : on_host) {
    add_once(keys, key);
    if (waivers.covers(key)) continue;
    add_once(unnamed, key);
    causes.push_back(strf("{}: {}", key, why.message));
    add_once(remedies, why.remedy);
  }
  if (unnamed.empty()) return keys;

  const bool on_this_host = !remedies.empty();
  causes.insert(causes.end(), remedies.begin(), remedies.end());
  causes.push_back(strf("{}to run without {}, on record: --allow-unenforced {}", on_this_host ? "or, " : "",
                        unnamed.size() == 1 ? "it" : "them", policy::suggest_waivers(keys)));
  return fail(unnamed.size() == 1 ? unnamed[0] + " cannot be enforced"
                                  : strf("{} keys of the policy cannot be enforced", unnamed.size()),
              join(causes, "\n"));
}

}  // namespace sandboxctl::supervisor
