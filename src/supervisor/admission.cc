#include "supervisor/admission.h"

#include <algorithm>

#include "base/glob.h"
#include "base/text.h"

namespace sandboxctl::supervisor {
namespace {

void add_once(std::vector<std::string>& list, const std::string& item) {
  if (!item.empty() && std::ranges::find(list, item) == list.end()) list.push_back(item);
}

}  // namespace

std::vector<tiers::Unenforceable> with_keys_undone_by_flags(std::vector<tiers::Unenforceable> on_host,
                                                            const Request& request) {
  const policy::Policy& policy = request.policy;
  if (request.in_place) {
    const Error why{"--in-place writes to the project at once, with no save",
                    "leave --in-place out, to work on a copy"};
    if (policy.approvals.save_needs_approver()) {
      on_host.push_back(
          {"execution.require_approval_for", {why.message + " for persistent_write to hold", why.remedy}});
    }
    const std::string& workspace = policy.sandbox.workspace.path;
    const auto& save = policy.persistence.save;
    if (save && !Globs(*save).enter_path(workspace).matched()) on_host.push_back({"persistence.save", why});
    const Globs discarded = Globs(policy.persistence.discard).enter_path(workspace);
    if (discarded.matched() || !discarded.exhausted()) on_host.push_back({"persistence.discard", why});
  }
  if (request.audit_path) {
    const Error why{"a log at --audit is one file, which is never pruned", "leave --audit out"};
    if (policy.audit.rotate.any()) on_host.push_back({"audit.rotate", why});
    if (policy.audit.retain.any()) on_host.push_back({"audit.retain", why});
  }
  return on_host;
}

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
