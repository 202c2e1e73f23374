// A tenant's asks and pending saves. Those of the operator's own runs are no tenant's, whatever their policies say.

#include <algorithm>

#include "base/text.h"
#include "oversight/kit.h"
#include "supervisor/control_client.h"
#include "supervisor/pending_save.h"
#include "supervisor/watchers.h"

namespace sandboxctl::oversight {
namespace {

using supervisor::PendingAsk;

/// A run that is slow to answer must not keep the others' asks from being shown.
constexpr std::chrono::seconds kRunPatience{2};
constexpr size_t kRunDigitsInId = 12;

struct Waiting {
  PendingAsk pending;
  std::optional<workspace::Workspace> kept;  // For a save.
};

struct Gathering {
  std::vector<Waiting> waiting;
  std::vector<std::string> elsewhere;
};

/// By the replica that has them. This one's are under "".
std::map<std::string, std::vector<std::string>> running_runs_of(const Parts& parts, const std::string& tenant) {
  std::map<std::string, std::vector<std::string>> runs;
  for (const manager::SandboxRecord* sandbox : parts.sandboxes.of_tenant(tenant)) {
    const api::SandboxInfo& info = sandbox->info;
    if (info.state == api::State::kRunning) runs[parts.sandboxes.keeper_of(info.id)].push_back(info.run);
  }
  return runs;
}

void add_asks(const Parts& parts, const std::string& run, std::vector<Waiting>& all) {
  auto reply = supervisor::call_supervisor(parts.state, run, supervisor::ListAsks{}, kRunPatience);
  auto* listed = reply ? std::get_if<supervisor::PendingAsks>(&*reply) : nullptr;
  if (listed == nullptr) return;
  for (PendingAsk& pending : listed->asks) all.push_back({std::move(pending), std::nullopt});
}

/// A workspace that cannot be read has nothing to approve, and the list of workspaces shows it as damaged.
Result<> add_saves(const Parts& parts, const std::string& tenant, std::vector<Waiting>& all) {
  const auto store = TRY(workspace::Store::open(parts.state, tenant, parts.clock));
  for (const std::string& name : TRY(store.names())) {
    const auto kept = store.find(name);
    if (!kept) continue;
    if (auto save = supervisor::pending_save_of(*kept); save && *save) all.push_back({**std::move(save), *kept});
  }
  return {};
}

/// Also one that came to the sandbox after this run had ended.
bool has_driven(const Parts& parts, const api::Caller& caller, const manager::RunRecord& run) {
  const auto sandbox = parts.sandboxes.find(caller.tenant, run.sandbox);
  return std::ranges::count(run.drivers, caller.key_id) > 0 ||
         (sandbox && std::ranges::count((*sandbox)->drivers, caller.key_id) > 0);
}

json::object waiting_json(const Waiting& waiting, const manager::RunRecord& run, bool may_approve, Uptime now) {
  const decide::Ask& ask = waiting.pending.ask;
  json::array kinds;
  for (const policy::ApprovalKind kind : ask.kinds) kinds.push_back(exact(to_string(kind)));
  const auto left = std::chrono::floor<std::chrono::seconds>(std::max(ask.deadline, now) - now);
  return {{"id", waiting.pending.id()},
          {"run", run.run},
          {"sandbox", run.sandbox},
          {"template", exact(run.template_name)},
          {"action", exact(to_string(ask.action))},
          {"kinds", std::move(kinds)},
          {"rule", exact(std::string_view(ask.rule).substr(ask.rule.rfind('/') + 1))},
          {"what", exact(ask.what)},
          {"detail", exact(ask.detail)},
          {"hash", exact(ask.hash)},
          {"bound", ask.bound},
          {"seconds_left", waiting.kept ? json::value() : json::value(left.count())},
          {"workspace", exact_or_null(waiting.kept ? waiting.kept->name() : "")},
          {"may_approve", may_approve}};
}

api::Outcome<api::WaitingApprovals> approvals_json(const Parts& parts, const api::Caller& caller,
                                                   const Result<Gathering>& all) {
  if (!all) return api::refuse(500, "internal_error", all.error());
  const bool attached = supervisor::is_watched(parts.state, caller.tenant);
  api::WaitingApprovals answer{.identity = attached ? "attached" : "unattended", .elsewhere = all->elsewhere};
  json::array list;
  for (const Waiting& waiting : all->waiting) {
    const auto run = TRY(api::or_internal(parts.storage.find_run(waiting.pending.run)));
    if (!run || run->tenant != caller.tenant) continue;
    const bool may_approve = api::kApprovers.has(caller.role) && !has_driven(parts, caller, *run);
    list.push_back(waiting_json(waiting, *run, may_approve, parts.clock.uptime()));
    answer.identity += strf(" {} {} {}", waiting.pending.id(), waiting.pending.ask.hash, may_approve);
  }
  answer.list = json::serialize(json::object{{"attached", attached}, {"approvals", std::move(list)}});
  return answer;
}

api::Refused not_waiting(std::string_view id) {
  return api::refuse(404, "approval_not_found",
                     strf("nothing waits as {}: it may have been answered, withdrawn or timed out", id.substr(0, 40)));
}

struct Answering {
  std::string run;
  std::string by;  // For the record.
};

/// Whether the caller may give this answer.
api::Outcome<Answering> admit_answer(const Parts& parts, const api::Caller& caller,
                                     const api::AnswerApproval& request) {
  if (request.lasts.count() < 0 || request.lasts > decide::kLongestApproval) {
    return api::refuse(400, "invalid_request",
                       strf("an approval lasts at most {} h", decide::kLongestApproval.count()));
  }
  const std::string digits = request.id.substr(0, request.id.find('-'));
  if (digits.size() != kRunDigitsInId) return not_waiting(request.id);
  const auto ids = TRY(api::or_internal(parts.storage.run_ids(digits, 1)));
  if (ids.empty() || !ids[0].starts_with(digits)) return not_waiting(request.id);
  const auto run = TRY(api::or_internal(parts.storage.find_run(ids[0])));
  if (!run || run->tenant != caller.tenant) return not_waiting(request.id);
  // Only its own machine reaches a run's control socket.
  if (const std::string keeper = parts.sandboxes.keeper_of(run->sandbox);
      !keeper.empty() && !request.id.ends_with("-save")) {
    return api::refuse(421, api::kAskElsewhere, keeper);
  }
  if (request.approve && has_driven(parts, caller, *run)) {
    log_deed(caller,
             strf("was refused the approval of {}, for its own sandbox {}", request.id.substr(0, 40), run->sandbox));
    return api::refuse(403, "own_request", "this key has had the use of that sandbox; approve with another");
  }
  const auto key = TRY(api::or_internal(parts.storage.key_with_id(caller.key_id)));
  return Answering{run->run, strf("key {}{}", caller.key_id, key && !key->name.empty() ? ", " + key->name : "")};
}

api::Outcome<api::JsonText> give_answer(const Parts& parts, const std::string& tenant,
                                        const api::AnswerApproval& request, const Answering& answering) {
  std::vector<Waiting> all;
  if (request.id.ends_with("-save")) {
    TRY(api::or_internal(add_saves(parts, tenant, all)));
  } else {
    add_asks(parts, answering.run, all);
  }
  const auto found = std::ranges::find_if(all, [&](const Waiting& waiting) {
    return waiting.pending.run == answering.run && waiting.pending.id() == request.id;
  });
  if (found == all.end()) return not_waiting(request.id);
  if (request.hash && *request.hash != found->pending.ask.hash) {
    return api::refuse(409, "hash_mismatch", "what waits under this id has another hash; look at it again");
  }
  if (found->kept) {
    if (request.lasts.count() != 0) return api::refuse(400, "invalid_request", "a save is approved once, as it stands");
    const auto settled = supervisor::settle_pending_save(*found->kept, found->pending, request.approve, answering.by);
    if (!settled) return api::refuse(409, "not_settled", settled.error().message);
  } else {
    const supervisor::AnswerAsk answer{found->pending.ask.number, request.approve, request.lasts, answering.by};
    const auto sent = supervisor::call_supervisor(parts.state, answering.run, answer);
    if (!sent) return api::refuse(409, "not_settled", sent.error().message);
  }
  return json::serialize(json::object{{"id", request.id},
                                      {"decision", request.approve ? "approve" : "deny"},
                                      {"for_seconds", request.lasts.count()},
                                      {"by", exact(answering.by)}});
}

/// Runs look for approvers four times a second. The first one tells them at once, so that it is attached by the time
/// that it hears so.
Result<Fd> attach(const Parts& parts, const std::string& tenant, const std::vector<std::string>& runs) {
  const bool is_first = !supervisor::is_watched(parts.state, tenant);
  Fd presence = TRY(supervisor::become_watcher(parts.state, tenant));
  if (!is_first) return presence;
  std::vector<Waiting> unused;
  for (const std::string& run : runs) add_asks(parts, run, unused);
  return presence;
}

}  // namespace

void add_approvals(manager::Manager& manager) {
  const Parts& parts = manager.parts();
  // An agent's key may list, and must not be able to use up what an approver needs to answer.
  const auto workers = std::make_shared<Workers>(manager, 8);
  const auto listers = std::make_shared<Workers>(manager, 8);

  manager.add<api::AttachApprover>([&parts, workers](const api::Caller& caller, auto, const auto& reply) {
    workers->answer(
        caller, reply,
        [&parts, caller, runs = running_runs_of(parts, caller.tenant)[""]] {
          return attach(parts, caller.tenant, runs);
        },
        [](const auto& to, Result<Fd>& presence) {
          presence ? to(api::Done{}, *std::move(presence)) : to(api::refuse(500, "internal_error", presence.error()));
        });
  });

  manager.add<api::ListApprovals>([&parts, listers](const api::Caller& caller, auto request, const auto& reply) {
    const auto gather = [&parts, caller, request,
                         all_runs = running_runs_of(parts, caller.tenant)]() -> Result<Gathering> {
      Gathering all;
      for (const auto& [replica, runs] : all_runs) {
        const std::vector<std::string> asking = supervisor::with_raised_hands(parts.state, caller.tenant, runs);
        if (replica.empty()) {
          for (const std::string& run : asking) add_asks(parts, run, all.waiting);
        } else if (!asking.empty()) {
          all.elsewhere.push_back(replica);
        }
      }
      std::ranges::stable_sort(all.waiting, {}, [](const Waiting& waiting) { return waiting.pending.ask.deadline; });
      if (!request.only_own_asks) TRY(add_saves(parts, caller.tenant, all.waiting));
      return all;
    };
    listers->answer(caller, reply, gather,
                    [&parts, caller](const auto& to, const auto& all) { to(approvals_json(parts, caller, all)); });
  });

  manager.add<api::AnswerApproval>(
      [&parts, workers](const api::Caller& caller, const api::AnswerApproval& request, const auto& reply) {
        const auto answering = admit_answer(parts, caller, request);
        if (!answering) return reply(api::Refused(answering.error()));
        workers->answer(caller, reply, [&parts, caller, request, answering] {
          return give_answer(parts, caller.tenant, request, *answering);
        });
      });
}

}  // namespace sandboxctl::oversight
