#include "authoring/rehearsal.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>

#include "audit/attributes.h"
#include "audit/reader.h"
#include "base/text.h"
#include "policy/lock_file.h"
#include "supervisor/behaviour.h"

namespace sandboxctl::authoring {

using decide::Decision;
using decide::Reason;

namespace {

/// So an action that would wait for a person goes on, and shows whether something else would refuse it after all.
decide::Behaviour approving_all(const policy::Policy& policy) {
  decide::Behaviour behaviour = supervisor::behaviour_of(policy, "rehearsal");
  for (int kind = 0; kind <= static_cast<int>(policy::ApprovalKind::kMaxValue); ++kind) {
    behaviour.approvals.ahead.push_back(static_cast<policy::ApprovalKind>(kind));
  }
  return behaviour;
}

/// A refusal decides, or else an ask; and of equals, what is about the action itself and not a step to it.
std::pair<int, ptrdiff_t> weight_of(const Ruling& ruling) {
  const std::array<std::string_view, 6> falling{"process:exec", "mcp:call",    "git:push",
                                                "http:request", "net:connect", "dns:query"};
  const int strength = ruling.verdict == "deny" ? 2 : ruling.verdict == "ask" ? 1 : 0;
  return {strength, falling.end() - std::ranges::find(falling, ruling.action)};
}

}  // namespace

Result<std::unique_ptr<Rehearsal>> Rehearsal::begin(const policy::Policy& policy, const FileModel& files,
                                                    std::chrono::nanoseconds start) {
  Fd log = TRY(sys_fd(memfd_create("rehearsal", MFD_CLOEXEC), "make a log in memory"));
  std::unique_ptr<Rehearsal> rehearsal(new Rehearsal(policy, files, std::move(log), start));
  if (policy.mcp.servers.empty()) return rehearsal;
  for (policy::LockedServer& server : TRY(policy::read_lock(policy))) rehearsal->pins_.push_back(std::move(server.pin));
  return rehearsal;
}

Rehearsal::Rehearsal(const policy::Policy& policy, const FileModel& files, Fd log, std::chrono::nanoseconds start)
    : policy_(policy),
      files_(files),
      log_file_(std::move(log)),
      log_(log_file_.get(), {.identity = {.run = audit::RunId::random()}, .request_key = Secret("rehearsal")}, clock_),
      decider_(policy.network,
               {.outbound_bytes = policy.sandbox.resources.outbound_bytes_max, .budgets = policy.budgets}, log_, clock_,
               approving_all(policy)) {
  clock_.start = start;
}

Result<> Rehearsal::hold(const std::string& label) {
  std::vector<policy::Conditions> sources;
  sources.reserve(policy_.network.routes.size() + policy_.network.tunnels.size());
  for (const policy::Route& route : policy_.network.routes) sources.push_back(route.conditions);
  for (const policy::Tunnel& tunnel : policy_.network.tunnels) sources.push_back(tunnel.conditions);
  for (const policy::McpServer& server : policy_.mcp.servers) {
    sources.push_back(server.conditions);
    for (const policy::McpTool& tool : server.tools) sources.push_back(tool.conditions);
  }
  std::erase_if(sources, [](const policy::Conditions& source) { return source.label.empty(); });

  const auto& of_files = policy_.filesystem.labels;
  if (const auto files = std::ranges::find(of_files, label, &policy::Label::name); files != of_files.end()) {
    decider_.note_read(label, files->globs.empty() ? "" : files->globs.front(), "labelled_file");
  } else if (const auto route = std::ranges::find(sources, label, &policy::Conditions::label); route != sources.end()) {
    decider_.note_reply({.conditions = {&*route}});
  } else {
    std::vector<std::string> known;
    known.reserve(of_files.size() + sources.size());
    for (const policy::Label& other : of_files) known.push_back(other.name);
    for (const policy::Conditions& other : sources) known.push_back(other.label);
    const auto meant = closest(label, known);
    return fail(strf("nothing in the policy confers the label '{}'", label),
                meant ? strf("did you mean '{}'?", *meant)
                      : "name one from filesystem.labels, or the `label` of a route or a tool");
  }
  TRY(take_records());
  return {};
}

Result<Verdict> Rehearsal::perform(const Action& action, std::optional<unsigned> status) {
  status_ = status;
  verdict_ = {};
  const Decision<> outcome = std::visit([this](const auto& chosen) { return act(chosen); }, action);
  std::ranges::move(TRY(take_records()), std::back_inserter(verdict_.decisions));
  if (verdict_.decisions.empty()) return fail("the action came to no decision");

  Ruling& deciding = verdict_.deciding = verdict_.decisions.front();
  for (const Ruling& ruling : verdict_.decisions) {
    // Of a script's programs, the last is the one that was meant.
    if (weight_of(ruling) > weight_of(deciding) || ruling.action == "process:exec") deciding = ruling;
  }
  if (deciding.reason == "approver_attached") {
    deciding = {deciding.action, "deny", std::string(to_string(Reason::kNameNotAllowed)),
                std::string(decide::kDefaultRule)};
    verdict_.decisions = {deciding};
    verdict_.message =
        "Only while an approver is attached does it get an answer, so that a request can be asked about.";
  }
  if (!outcome) {
    verdict_.remedy = outcome.error().remedy;
    verdict_.message = outcome.error().message + (verdict_.message.empty() ? "" : " ") + verdict_.message;
  }
  if (deciding.verdict == "ask")
    verdict_.message = "It would wait for an approver, and be refused if none is attached.";
  verdict_.labels = decider_.summary().labels;
  return std::move(verdict_);
}

Result<std::vector<Ruling>> Rehearsal::take_records() {
  namespace attr = audit::attr;
  const int file = log_file_.get();
  TRY(log_.flush());
  TRY(sys(lseek(file, 0, SEEK_SET), "read the log in memory"));
  std::vector<Ruling> rulings;
  audit::LineReader lines(file);
  while (const auto line = TRY(lines.next())) {
    const auto entry = audit::parse_entry(line->text);
    if (!entry || !entry->is(audit::Event::kDecision)) continue;
    const auto text = [&](std::string_view key) { return std::string(entry->attributes.text(key)); };
    Ruling ruling{text(attr::kAction), text(attr::kVerdict), text(attr::kReason), text(attr::kRule)};
    if (ruling.reason == "approved") {
      ruling.verdict = "ask";
      ruling.reason = to_string(Reason::kApprovalRequired);
    }
    rulings.push_back(std::move(ruling));
  }
  TRY(sys(ftruncate(file, 0), "empty the log in memory"));
  TRY(sys(lseek(file, 0, SEEK_SET), "empty the log in memory"));
  return rulings;
}

Decision<names::HostName> Rehearsal::look_up(const std::string& host, uint16_t port) {
  if (const auto address = names::IpAddress::parse(host)) {
    return std::unexpected(decider_.direct_connect({*address, port}));
  }
  return decider_.dns_query(host, "A");
}

Decision<> Rehearsal::act(const Lookup& lookup) {
  TRY(decider_.dns_query(lookup.name, "A"));
  return {};
}

Decision<> Rehearsal::act(const Connect& connect) {
  const names::HostName host = TRY(look_up(connect.host, connect.port));
  const bool inspected = std::ranges::any_of(policy_.network.routes, [&](const policy::Route& route) {
    return route.port == connect.port && route.host.matches(host);
  });
  if (!inspected) return relay(host, connect.port);
  verdict_.message = "This port carries HTTP only, and each request on it is judged by itself.";
  return dial(host, connect.port, {});
}

Decision<> Rehearsal::relay(const names::HostName& host, uint16_t port) {
  const decide::Permit permit = TRY(decider_.tunnel(host, port));
  if (status_) decider_.note_reply(permit);
  decider_.record_effect(permit, {.error = status_ ? std::nullopt : std::optional(Reason::kUpstreamClosed)});
  return {};
}

Decision<> Rehearsal::dial(const names::HostName& host, uint16_t port, std::string_view capability) {
  TRY(decider_.net_connect(host, port));
  if (capability.empty()) return {};
  const auto& all = policy_.credentials.capabilities;
  const auto declared = std::ranges::find(all, capability, &policy::Capability::name);
  CHECK(declared != all.end());
  const decide::Permit lease = TRY(decider_.credential_issue(*declared, host, policy_.credentials.max_ttl));
  decider_.record_effect(lease, {});
  verdict_.capability = capability;
  return {};
}

Decision<> Rehearsal::request(const Fetch& fetch, std::span<const std::string> refs) {
  const Url& url = fetch.url;
  const names::HostName host = TRY(look_up(url.host, url.port));
  if (decider_.tunnel_kind(host, url.port)) {
    verdict_.message = "The route is not inspected, so the method and the path are not judged.";
    return relay(host, url.port);
  }
  const auto path = names::RequestPath::parse(url.path);
  if (!path) {
    return std::unexpected(
        decider_.refuse({audit::Action::kHttpRequest, url.scheme, host.str(), url.port, fetch.method, url.path},
                        Reason::kInvalidPath, strf("The path is refused: {}.", path.error().message)));
  }
  const decide::HttpRequest question{url.scheme, host,      url.port,      fetch.method,
                                     *path,      url.query, url.websocket, fetch.body ? &*fetch.body : nullptr};
  const decide::Permit permit = TRY(decider_.http_request(question));
  Decision<> sent;
  if (permit.git == decide::GitService::kPush) sent = decider_.git_push(question, refs);
  if (sent) sent = dial(host, url.port, permit.capability);

  decide::Effect effect;
  if (!sent || !status_) {
    effect.error = sent ? Reason::kUpstreamClosed : sent.error().reason;
  } else {
    effect.status = *status_;
    decider_.note_reply(permit, *status_);
  }
  decider_.record_effect(permit, effect);
  return sent;
}

Decision<> Rehearsal::act(const Fetch& fetch) { return request(fetch, {}); }

// The two requests of gitprotocol-http(5).
Decision<> Rehearsal::act(const Git& git) {
  const std::string service = git.refs.empty() ? "git-upload-pack" : "git-receive-pack";
  Fetch advertisement{"GET", git.repository};
  advertisement.url.path += "/info/refs";
  advertisement.url.query = "service=" + service;
  TRY(request(advertisement, {}));
  Fetch work{"POST", git.repository};
  work.url.path += "/" + service;
  return request(work, git.refs);
}

Decision<> Rehearsal::act(const Execute& execute) {
  for (const FileModel::Loaded& loaded : files_.load(execute.words)) {
    verdict_.message = loaded.installed
                           ? strf("The program that runs is {}.", loaded.program)
                           : strf("This host has no {}, so it was judged by its name.", loaded.arguments[0]);
    TRY(decider_.process_exec({loaded.program, loaded.arguments, false, loaded.listed_as, loaded.runs_script_for_env}));
  }
  return {};
}

// Mounts enforce this one, so it is the only ruling that is not the Decider's.
Decision<> Rehearsal::act(const Read& read) {
  FileModel::Reading reading = files_.read(read.path);
  for (const std::string& label : reading.labels) decider_.note_read(label, reading.path, "labelled_file");
  verdict_.decisions.push_back(std::move(reading.ruling));
  verdict_.message = std::move(reading.message);
  verdict_.remedy = std::move(reading.remedy);
  return {};
}

}  // namespace sandboxctl::authoring
