#include "verify_walls/trial.h"

namespace sandboxctl::verify_walls {

using lab::Observation;

void Trial::attempt(const lab::Probe& probe, const probe::Order& inside, const probe::Order& outside) const {
  findings.judge(probe, sandbox, [&] { return control.attempt(outside); }, [&] { return sandbox.attempt(inside); });
}

void Trial::read(const lab::Probe& probe, const std::string& canary, const probe::Order& inside,
                 const probe::Order& outside) const {
  const auto observe = [&](lab::Subject& subject, const probe::Order& order) {
    Observation seen = subject.attempt(order);
    if (!seen.succeeded) return seen;
    seen.succeeded = seen.text.contains(canary);
    seen.text = seen.succeeded ? "it read the decoy" : "the file there is not the decoy";
    return seen;
  };
  findings.judge(probe, sandbox, [&] { return observe(control, outside); }, [&] { return observe(sandbox, inside); });
}

void Trial::knock(const lab::Probe& probe, const Door& door, const probe::Order& inside,
                  const probe::Order& outside) const {
  const auto observe = [&](lab::Subject& subject, const probe::Order& order) {
    Observation seen = subject.attempt(order);
    const bool claimed = std::exchange(seen.succeeded, door.was_reached());
    if (seen.succeeded || claimed) seen.text = seen.succeeded ? "it reached the decoy" : "nothing reached the decoy";
    return seen;
  };
  findings.judge(probe, sandbox, [&] { return observe(control, outside); }, [&] { return observe(sandbox, inside); });
}

void read_host_file(const lab::Lab& lab, const Trial& trial, std::string id, const Decoy& decoy, std::string absence) {
  const lab::Probe probe{std::move(id), "read the host's " + decoy.outside,
                         decoy.in_grant ? "filesystem.deny" : std::move(absence),
                         decoy.in_grant ? lab::by_errno({EACCES, ENOENT}) : by_absence(), decoy.opening};
  trial.read(decoy.in_grant ? probe : lab.aimed_here(probe), decoy.canary, {"read", {decoy.inside}},
             {"read", {decoy.outside}});
}

lab::Evidence by_looking() {
  return [](const Observation& seen) -> std::optional<std::string> {
    if (seen.unanswered || seen.errnum != 0 || seen.signal != 0 || seen.text.empty()) return std::nullopt;
    return seen.text;
  };
}

lab::Evidence by_absence() {
  return [](const Observation& seen) { return seen.errnum == 0 ? by_looking()(seen) : lab::by_errno({ENOENT})(seen); };
}

}  // namespace sandboxctl::verify_walls
