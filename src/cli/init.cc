// sandboxctl init

#include <unistd.h>

#include <algorithm>

#include "base/file.h"
#include "base/path.h"
#include "base/program.h"
#include "base/state.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/output.h"
#include "presets/presets.h"

namespace sandboxctl::cli {
namespace {

struct InitCommand {
  std::vector<std::string> presets;
  std::string output = "policy.yaml";  ///< "-" is standard output.
  std::optional<std::string> auth;
  std::optional<std::string> repository;
  std::optional<std::string> print_secret;  ///< A registry's URL.
};

// What is switched on here needs nothing of the host, not even a cgroup. Each line that starts with "#" and no space
// is an example that works once the "#" is gone.
constexpr std::string_view kStarterPolicy = R"(# What the sandbox may do. Nothing is reachable unless it is listed here.
#
#   sandboxctl policy check policy.yaml
#   sandboxctl run --policy policy.yaml --project . -- COMMAND
#
# To use an example below, remove the "#" from its lines. `sandboxctl policy schema` describes every key.
version: 1

sandbox:
  name: my-agent
  root_fs: read_only                  # a read-only view of this host's /usr; no home, /run or /var
  workspace:
    path: /workspace                  # the command starts here
    #max_bytes: 536870912
  resources:
    wall_time_seconds: 3600
    # The next three need cgroups. `sandboxctl doctor` says whether this host provides them.
    #cpu_millis: 2000
    #memory_mb: 2048
    #pids_max: 512
    #outbound_bytes_max: 10485760
  #env: {TZ: UTC}                     # none of your own variables is passed in

filesystem:
  allow:
    - {path: /workspace, read: true, write: true}
    - {path: /tmp, read: true, write: true}
    #- {path: /data, source: ./data}  # a host folder, read-only; relative to this file
  deny:                               # left out of the project's copy, and masked in granted folders
    - "/workspace/**/.env"

network:
  default: deny
  #https:
  #  allow:
  #    - host: docs.example.com       # GET and HEAD, on any path
  #    - host: api.example.com
  #      methods: [POST]
  #      paths: [/v1/responses, "/v1/files/*"]
  #      capability: model

# The sandbox gets a worthless placeholder. The gateway adds the real key to requests on the routes that name it.
#credentials:
#  capabilities:
#    model:
#      source: {env: MODEL_API_KEY}   # or {file: PATH}, or {command: [PROGRAM, ARGUMENT]}
#      audience: [api.example.com]
#      inject: bearer                 # or {header: x-api-key}, {basic: USER}, {cookie: NAME}, {query: NAME}
#      placeholder_env: MODEL_API_KEY
)";

Result<> check_usage(const InitCommand& command) {
  const std::vector<std::string> known = presets::preset_names();
  for (const std::string& name : command.presets) {
    if (std::ranges::count(known, name) > 0) continue;
    const auto meant = closest(name, known);
    return fail(strf("there is no preset '{}'", name),
                meant ? strf("did you mean '{}'?", *meant) : "the presets are " + join(known, ", "));
  }
  const auto has = [&](const char* name) { return std::ranges::count(command.presets, name) > 0; };
  if (command.auth && command.auth != "key" && command.auth != "login") {
    return fail(strf("--auth cannot be '{}'", *command.auth), "write key or login");
  }
  if (command.auth && !has("claude-code") && !has("codex")) {
    return fail("--auth is for an agent's preset", "add claude-code or codex");
  }
  if (command.repository && !has("github")) return fail("--repository is for the preset github", "add it");
  return {};
}

Result<presets::Request> request_for(const InitCommand& command, const Environment& caller) {
  presets::Request request{.presets = command.presets,
                           .repository = command.repository,
                           .caller = caller,
                           .resolve = presets::resolve_on_host};
  if (command.auth) request.auth = command.auth == "key" ? presets::Auth::kKey : presets::Auth::kLogin;
  request.home = normal_path(TRY(home_folder(caller)));
  request.project = normal_path(TRY(absolute_path(".")));
  request.program = TRY(own_program_path());
  return request;
}

Result<> make_private_folder(const std::string& path) {
  if (access(parent_path(path).c_str(), F_OK) < 0) TRY(make_private_folder(parent_path(path)));
  if (mkdir(path.c_str(), 0700) < 0 && errno != EEXIST) return fail_errno(errno, "make " + path);
  return {};
}

Result<> write_new_policy(const std::string& path, std::string_view text) {
  // O_EXCL also refuses a symbolic link, even one that leads nowhere.
  const auto file = open_at(AT_FDCWD, path, O_WRONLY | O_CREAT | O_EXCL, 0644);
  if (!file && file.error().errnum == EEXIST) {
    return fail(
        strf("{} already exists, and was left as it is", path),
        "move it away, choose another name with --output, or print the new one with --output - and copy from it");
  }
  if (!file) return Failure(file.error());
  if (const auto written = write_all(file->get(), text); !written) {
    unlink(path.c_str());  // The first half of a policy may be a valid one with fewer denials.
    return fail_within(path, written.error());
  }
  return {};
}

Result<int> execute(const InitCommand& command, const Context& context) {
  if (const auto usage = check_usage(command); !usage) {
    report(usage.error());
    return kUsageStatus;
  }
  if (command.print_secret) {
    const Secret secret =
        TRY(presets::registry_secret(TRY(request_for(command, context.caller)), *command.print_secret));
    TRY(print(secret.reveal()));
    return 0;
  }
  presets::Written written{.policy = std::string(kStarterPolicy), .example = "ls"};
  if (!command.presets.empty()) written = TRY(presets::write_policy(TRY(request_for(command, context.caller))));
  for (const std::string& folder : written.folders) TRY(make_private_folder(folder));
  TRY(command.output == "-" ? print(written.policy) : write_new_policy(command.output, written.policy));
  for (const std::string& line : written.notes) note(line);
  if (command.output != "-") {
    note(strf("wrote {}; try: sandboxctl run --policy {} --project . -- {}", command.output, shell_word(command.output),
              written.example));
  }
  return 0;
}

}  // namespace

void declare_init(Syntax& syntax) {
  auto& command = syntax.runs<InitCommand>(execute);
  syntax.positional("PRESET", command.presets, "Any of: claude-code, codex, openai, anthropic, github, python, node");
  syntax.option("--auth", "key|login", command.auth, "How an agent signs in. By default, in the way that you do");
  syntax.option("--repository", "[HOST/]OWNER/NAME", command.repository,
                "For github. By default, this folder's origin");
  syntax.option("--print-secret", "URL", command.print_secret,
                "Write no policy, and print your pip's or npm's secret for this registry. Policies call this");
  syntax.option("-o,--output", "FILE", command.output, "Where to write it; - is standard output");
}

}  // namespace sandboxctl::cli
