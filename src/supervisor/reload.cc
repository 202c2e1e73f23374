#include "supervisor/reload.h"

#include <algorithm>
#include <set>

#include "base/path.h"
#include "base/text.h"
#include "channel/traced_path.h"
#include "policy/flags.h"
#include "policy/load.h"
#include "policy/warnings.h"
#include "supervisor/network.h"

namespace sandboxctl::supervisor {
namespace {

constexpr const char* kStartAnew = "undo that, or start a new run; a reload takes routes, network.dns and rules";

/// A key is fixed unless it is named here, so a new one is fixed too.
bool can_be_reloaded(std::string_view key) {
  return key == "rules" || key == "network.dns.allow" || key == "network.https.allow" || key == "network.http.allow" ||
         key == "network.tcp.allow";
}

Result<> check_fixed_keys(const policy::Policy& first, const policy::Policy& next) {
  std::vector<policy::Setting> differing;
  std::ranges::set_symmetric_difference(first.settings, next.settings, std::back_inserter(differing));
  std::set<std::string> keys;
  for (const policy::Setting& setting : differing) {
    if (!can_be_reloaded(setting.key)) keys.insert(setting.key);
  }
  if (!keys.empty()) {
    return fail(strf("{} cannot change in a running sandbox", join(std::vector(keys.begin(), keys.end()), ", ")),
                kStartAnew);
  }
  return {};
}

Result<> check_ports(const policy::Network& first, const policy::Network& next) {
  const auto [range, open] = plan_network(first);
  const auto check = [&ports = open](const auto& route) -> Result<> {
    if (std::ranges::count(ports, route.port) > 0) return {};
    return fail(strf("{}: port {} is new, and a sandbox's ports are laid out when it starts", route.origin, route.port),
                "start a new run; a reload can use 80, 443 and the ports that the run began with");
  };
  for (const policy::Route& route : next.routes) TRY(check(route));
  for (const policy::Tunnel& tunnel : next.tunnels) TRY(check(tunnel));
  return {};
}

/// What keeps the sandbox from changing such a file is a mount on it, which the kernel drops when an editor on the
/// host renames a new file into its place. A file that was not named at the start never had one.
Result<> check_out_of_reach(const std::string& file, const policy::Filesystem& filesystem) {
  const channel::TracedPath traced = TRY(channel::trace_path(file));
  for (const policy::Grant& grant : filesystem.allow) {
    if (!grant.writable || grant.source.empty()) continue;
    const auto source = channel::trace_path(grant.source);
    const std::string top = source ? source->found.path : normal_path(grant.source);
    const auto is_within = [&](const std::string& step) { return !path_beneath(step, top).value_or("").empty(); };
    if (traced.found.path != top && std::ranges::none_of(traced.steps, is_within)) continue;
    return fail(strf("{} is in a writable grant ({}), where the sandbox could have changed it", file, grant.origin),
                "keep a policy that is to be reloaded, and its rules, outside writable grants");
  }
  return {};
}

}  // namespace

Result<policy::Policy> load_successor(const Request& request, const Environment& caller) {
  const policy::Policy& first = request.policy;
  if (first.file.empty()) return fail("this run has no policy file", "start it with --policy and a regular file");
  TRY(check_out_of_reach(first.file, first.filesystem));
  policy::Policy next = TRY(policy::load_policy(first.file, caller, true));
  if (next.rules) TRY(check_out_of_reach(next.rules->path, first.filesystem));
  TRY(check_fixed_keys(first, next));
  if (next.network.has_routes() && !first.network.has_routes() && !first.approvals.network_expansion) {
    return fail("the run began with no route, so its broker gave up the means to dial", "start a new run");
  }
  TRY(check_ports(first.network, next.network));
  for (const std::string& binding : request.credential_flags) {
    // It held at the start, so it fails only if its host has lost its routes or gained a capability: it is then unused.
    std::ignore = policy::apply_credential_flag(next, binding, caller);
  }
  if (request.on_reload) request.on_reload(next);
  return next;
}

std::optional<decide::Successor> Reloader::begin(Reload reload, uint32_t user, ControlSocket::Reply reply) {
  constexpr size_t kMaxWarnings = 20;
  // The link to the broker takes more than this for a sign that the broker has stopped reading.
  constexpr size_t kMaxBytes = channel::kMaxFrameToInit / 4 * 3;
  auto next = [&]() -> Result<decide::Successor> {
    if (waiting_) return fail("another reload is under way", "try again");
    policy::Policy loaded = TRY(load_successor(request_, caller_));
    TRY(expect_(loaded));
    answer_ = {loaded.hash};
    rules_path_ = loaded.rules ? loaded.rules->path : "";
    for (const policy::Warning& warning : policy::find_warnings(loaded)) {
      if (answer_.warnings.size() == kMaxWarnings) break;
      answer_.warnings.push_back(strf("{}: {}", warning.origin, warning.message));
    }
    decide::Successor made{std::move(loaded.network), std::move(loaded.rules), loaded.hash, user, reload.ignore_unseen};
    if (wire::encode(made).size() <= kMaxBytes) return made;
    return fail(strf("the routes and rules come to more than {} MiB", kMaxBytes >> 20), "start a new run");
  }();
  if (!next) {
    reply(next.error());
    return std::nullopt;
  }
  ignores_unseen_ = reload.ignore_unseen;
  waiting_ = std::move(reply);
  return *std::move(next);
}

Result<> Reloader::conclude(const broker::ReloadDone& done) {
  if (!waiting_) return fail("the broker reloaded unasked");
  const ControlSocket::Reply reply = std::exchange(waiting_, nullptr);
  const auto* reloaded = std::get_if<decide::Reloaded>(&done.outcome);
  if (reloaded == nullptr) {
    reply(std::get<Error>(done.outcome));
    return {};
  }
  answer_.closed = reloaded->closed;
  for (const auto& [line, lasts] : reloaded->gaps) {
    const auto seconds = std::chrono::ceil<std::chrono::seconds>(lasts).count();
    answer_.warnings.push_back(strf(
        "{}:{}: this looks back on events that were not kept for it, so {}", rules_path_, line,
        ignores_unseen_ ? "it starts from now" : strf("what they could change is denied for {} seconds", seconds)));
  }
  reply(answer_);
  return {};
}

}  // namespace sandboxctl::supervisor
