// The handlers of api/sandboxes.h.

#include "manager/fleet.h"

namespace sandboxctl::manager {
namespace {

constexpr size_t kMaxWaitingRequests = 64;

constexpr Counters::Family kRefusals{"sandbox_refusals_total", "counter", "Creates that were refused, by their code."};

std::function<void(const api::Outcome<>&)> then_done(const Reply<api::Done>& reply) {
  return
      [reply](const api::Outcome<>& outcome) { outcome ? reply(api::Done{}) : reply(api::Refused(outcome.error())); };
}

}  // namespace

template <typename Answer>
void Fleet::when_settled(const api::Caller& caller, const std::string& id, const Reply<Answer>& reply,
                         const std::function<api::Outcome<>(Member&)>& act) {
  const auto acted = [&]() -> api::Outcome<> {
    Member& member = *TRY(hold(caller.tenant, id));
    if (!member.is_changing()) return act(member);
    if (member.waiting.size() >= kMaxWaitingRequests) {
      return api::refuse(429, "sandbox_busy", "the sandbox is being paused or resumed; try again");
    }
    member.waiting.emplace_back([=, this] { when_settled(caller, id, reply, act); });
    return {};
  }();
  if (!acted) reply(api::Refused(acted.error()));
}

void Fleet::add_requests(Manager& manager) {
  using api::Caller;
  using api::Outcome;

  manager.add<api::CreateSandbox>(
      [this](const Caller& caller, api::CreateSandbox request, const Reply<api::Ticket>& reply) {
        const auto started = create(caller, std::move(request), reply);
        if (started) return;
        parts_.counters.add(kRefusals, caller.tenant, strf("code=\"{}\"", started.error().code));
        reply(api::Refused(started.error()));
      });

  manager.add_simple<api::GetSandbox>(
      [this](const Caller& caller, const api::GetSandbox& request) -> Outcome<api::Ticket> {
        return ticket_for(caller, *TRY(hold(caller.tenant, request.id)), false);
      });

  manager.add_simple<api::ListSandboxes>(
      [this](const Caller& caller, const api::ListSandboxes& request) { return list(caller.tenant, request); });

  manager.add<api::ConnectSandbox>(
      [this](const Caller& caller, const api::ConnectSandbox& request, const Reply<api::Connected>& reply) {
        const auto answer = [this, caller, reply](Member& member, bool resumed) {
          auto ticket = ticket_for(caller, member, true);
          ticket ? reply(api::Connected{*std::move(ticket), resumed}) : reply(api::Refused(ticket.error()));
        };
        when_settled(caller, request.id, reply, [this, request, reply, answer](Member& member) -> Outcome<> {
          if (member.phase == Phase::kPaused) {
            return resume(member, request.timeout, [&member, reply, answer](const Outcome<>& outcome) {
              outcome ? answer(member, true) : reply(api::Refused(outcome.error()));
            });
          }
          if (request.must_be_paused) return api::refuse(409, "sandbox_running", "the sandbox is running already");
          set_timeout(member, request.timeout, true);
          store(member);
          answer(member, false);
          return {};
        });
      });

  manager.add<api::SetTimeout>(
      [this](const Caller& caller, const api::SetTimeout& request, const Reply<api::Done>& reply) {
        when_settled(caller, request.id, reply, [this, request, reply](Member& member) -> Outcome<> {
          if (member.phase == Phase::kPaused) return refusal_for_paused();
          set_timeout(member, request.timeout, request.only_extend);
          store(member);
          reply(api::Done{});
          return {};
        });
      });

  manager.add<api::PauseSandbox>(
      [this](const Caller& caller, const api::PauseSandbox& request, const Reply<api::Done>& reply) {
        when_settled(caller, request.id, reply, [this, reply](Member& member) -> Outcome<> {
          // On record first, so that a crash during the save leaves a sandbox that does not expire.
          if (std::exchange(member.record.expires_paused, false)) store(member);
          if (member.phase == Phase::kPaused) return refusal_for_paused();
          pause(member, "paused", then_done(reply));
          return {};
        });
      });

  manager.add<api::KillSandbox>(
      [this](const Caller& caller, const api::KillSandbox& request, const Reply<api::Done>& reply) {
        when_settled(caller, request.id, reply, [this, reply](Member& member) -> Outcome<> {
          kill(member, "killed", then_done(reply));
          return {};
        });
      });

  manager.add<api::MeasureSandbox>([this, &manager](const Caller& caller, const api::MeasureSandbox& request,
                                                    const Reply<std::vector<api::Usage>>& reply) {
    when_settled(caller, request.id, reply,
                 [this, &manager, reply](Member& member) { return measure(manager, member, reply); });
  });

  manager.add<api::EnterSandbox>(
      [this](const Caller&, const api::EnterSandbox& request, const Reply<api::Entered>& reply) {
        Fd connection;
        const auto entered = enter_by_token(request, request.wants_connection ? &connection : nullptr);
        reply(entered, std::move(connection));
      });
}

}  // namespace sandboxctl::manager
