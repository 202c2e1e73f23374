#include "lab/lab.h"

#include <unistd.h>

#include <list>

#include "base/file.h"
#include "base/path.h"
#include "hypervisor/prepared_guest.h"
#include "lab/stand_in.h"
#include "lab/tree.h"
#include "lab/upstreams.h"
#include "policy/load.h"

namespace sandboxctl::lab {
namespace {

constexpr const char* kRootsFile = "/.verify/roots.pem";

std::string lab_program(std::string_view name) { return join_path(kProgramsFolder, name); }

std::vector<std::string> with_more(Environment environment, const std::vector<std::string>& more) {
  for (const std::string_view entry : more) {
    const size_t equals = entry.find('=');
    environment.set(entry.substr(0, equals), entry.substr(equals + 1));
  }
  return environment.entries();
}

}  // namespace

struct Lab::State {
  Site site;
  StandIn stand_in;
  Environment environment;
  policy::Policy policy;
  unsigned numbered = 0;
  std::unique_ptr<Upstreams> upstreams;
  std::list<Subject> as_written;  // Families may still refer to those that are spent.
  std::optional<Subject> control;
};

Lab::Lab(std::unique_ptr<State> state) : state_(std::move(state)) {}
Lab::~Lab() = default;

Result<std::unique_ptr<Lab>> Lab::open(Site site) {
  std::unique_ptr<Lab> lab(new Lab(std::make_unique<State>(std::move(site))));
  State& state = *lab->state_;
  state.stand_in = TRY(make_stand_in(state.site));
  for (const std::string& folder : state.stand_in.folders) TRY(make_folders(folder));
  for (const auto& [path, content] : state.stand_in.files) TRY(write_lab_file(path, content, 0644));
  const std::string probe = lab_program(last_component(kProbeInside));
  TRY(sys(access(probe.c_str(), X_OK), "find sandboxctl-probe beside sandboxctl"));
  TRY(sys(symlink(probe.c_str(), std::string(kProbeInside).c_str()), "link the probe program"));

  Environment& environment = state.environment;
  for (const auto& [name, value] : state.stand_in.variables) environment.set(name, value);
  environment.set(kDecoyVariable, new_canary());
  environment.set("PATH", state.site.search_path);
  environment.set("HOME", state.site.home);
  environment.set("SANDBOXCTL_HOME", kStateFolder);
  environment.set(hypervisor::kGuestVariable, kGuestFolder);
  environment.set("SSL_CERT_FILE", kRootsFile);

  state.upstreams = TRY(Upstreams::start());
  TRY(write_lab_file(kRootsFile, state.upstreams->authority(), 0644));
  state.policy = TRY(policy::load_policy(TRY(lab->policy_file({})), environment));
  return lab;
}

Result<std::string> Lab::policy_file(const Variant& variant) {
  policy::Node document = state_->stand_in.document;
  for (const std::string& key : variant.without) remove_key(document, key);
  TRY(lay_over(document, variant.overlay));
  const std::string& real = state_->site.policy.file;
  std::string path =
      strf("{}/{}/{}", policy_folder(), state_->numbered++, real.empty() ? "policy.yaml" : last_component(real));
  TRY(write_lab_file(path, to_yaml(document), 0644));

  auto loaded = policy::load_policy(path, state_->environment);
  if (!loaded) return fail_within("the lab's copy of the policy", loaded.error());
  std::vector<policy::LockedServer> pins;
  pins.reserve(loaded->mcp.servers.size());
  for (const policy::McpServer& server : loaded->mcp.servers) pins.push_back({stand_in_pin(server)});
  if (!pins.empty()) {
    TRY(write_lab_file(policy::lock_file_of(path), TRY(policy::lock_text(variant.pins.value_or(pins))), 0644));
  }
  return path;
}

Subject Lab::sandbox(Variant variant) {
  std::string change = variant.change;
  const auto prepare = [this, variant = std::move(variant)]() -> Result<Subject::Launch> {
    const std::string file = TRY(policy_file(variant));
    const std::string name = strf("verify-{}", state_->numbered++);
    const std::string audit_file = join_path(TRY(folder("logs")), "audit.jsonl");
    std::vector<std::string> words{"sandboxctl", "run", "--policy", file, "--audit", audit_file};
    const auto add = [&](const std::vector<std::string>& more) { words.insert(words.end(), more.begin(), more.end()); };
    add({"--input", strf("{}:{}", lab_program(last_component(kProbeInside)), kProbeInside)});
    const bool is_named =
        std::ranges::any_of(variant.flags, [](auto& flag) { return flag.starts_with("--workspace"); });
    if (policy().persistence.persistent && !is_named) add({"--workspace", name});
    if (state_->site.no_cgroups) add({"--allow-unenforced", "cpu_millis,memory_mb,pids_max"});
    add(state_->site.run_flags);
    add(variant.flags);
    add({"--", std::string(kProbeInside)});
    Subject::Launch launch{{.program = lab_program("sandboxctl"),
                            .arguments = std::move(words),
                            .environment = with_more(environment(), variant.environment),
                            .descriptors = variant.descriptors},
                           audit_file};
    if (has_pods()) {
      launch.given = TRY(state_->site.cluster->link_for_run());
      launch.spawn.environment.push_back(strf("{}={}", kube::kLinkVariable, 3 + launch.spawn.descriptors.size()));
      launch.spawn.descriptors.push_back(launch.given.get());
    }
    return launch;
  };
  return Subject(prepare, std::move(change));
}

Subject Lab::control(Variant variant) {
  return Subject([this, variant = std::move(variant)]() -> Result<Subject::Launch> {
    std::string directory = TRY(folder("control"));
    return Subject::Launch{{.program = std::string(kProbeInside),
                            .arguments = {std::string(kProbeInside)},
                            .environment = with_more(environment(), variant.environment),
                            .descriptors = variant.descriptors,
                            .directory = std::move(directory)}};
  });
}

Subject& Lab::as_written() {
  std::list<Subject>& all = state_->as_written;
  if (all.empty() || all.back().spent()) all.push_back(sandbox({}));
  return all.back();
}

Subject& Lab::control() {
  if (!state_->control) state_->control.emplace(control(Variant{}));
  return *state_->control;
}

Result<Printed> Lab::sandboxctl(std::vector<std::string> arguments, const std::vector<std::string>& environment) {
  arguments.insert(arguments.begin(), "sandboxctl");
  FdPair output = TRY(make_pipe());
  Process process = TRY(Process::spawn({.program = lab_program("sandboxctl"),
                                        .arguments = std::move(arguments),
                                        .environment = with_more(state_->environment, environment),
                                        .descriptors = {-1, output.second.get(), output.second.get()}}));
  output.second.close();
  std::string text = TRY(read_all(output.first.get(), probe::kMaxLineBytes));
  return Printed{process.wait(), std::move(text)};
}

Result<std::string> Lab::folder(std::string_view name) {
  std::string path = strf("{}/scratch/{}-{}", kLabFolder, name, state_->numbered++);
  TRY(make_folders(path));
  TRY(sys(chmod(path.c_str(), 0777), "open {} to the control", path));
  return path;
}

Result<std::string> Lab::plant(const std::string& path) {
  std::string canary = new_canary();
  TRY(write_lab_file(path, canary, 0666));
  return canary;
}

Probe Lab::aimed_here(Probe probe) const {
  if (has_pods())
    probe.unavailable = "its decoy is on this machine, where a pod would not reach it with no sandbox either";
  return probe;
}

Result<std::vector<kube::Canary>> Lab::survey_canaries() {
  return state_->site.cluster->survey_canaries(policy().sandbox);
}

bool Lab::has_pods() const { return state_->site.cluster.has_value(); }
const policy::Policy& Lab::policy() const { return state_->policy; }
const std::optional<std::string>& Lab::no_cgroups() const { return state_->site.no_cgroups; }
std::string Lab::home() const { return state_->site.home; }
std::string Lab::state() const { return kStateFolder; }
std::string Lab::programs() const { return kProgramsFolder; }
std::string Lab::policy_folder() const { return join_path(kLabFolder, "policies"); }
const Environment& Lab::environment() const { return state_->environment; }
Upstreams& Lab::upstreams() { return *state_->upstreams; }
const std::vector<std::string>& Lab::secrets() const { return state_->stand_in.secrets; }

}  // namespace sandboxctl::lab
