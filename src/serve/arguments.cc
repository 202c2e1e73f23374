#include "serve/arguments.h"

#include <CLI/CLI.hpp>
#include <algorithm>

#include "base/text.h"
#include "policy/values.h"

namespace sandboxctl::serve {
namespace {

struct ServeFlags {
  manager::Options options;
  std::string tier = "container";
  std::vector<std::string> quotas;
  std::vector<std::string> tenant_classes;

  void describe(CLI::App& app) {
    const auto text = [&](const char* flag, const char* type, std::string& value, const char* help) {
      return app.add_option(flag, value, help)->type_name(type)->capture_default_str();
    };
    const auto list = [&](const char* flag, const char* type, std::vector<std::string>& values, const char* help) {
      app.add_option(flag, values, help)->type_name(type)->allow_extra_args(false);
    };
    const auto number = [&](const char* flag, uint32_t& value, const char* help) {
      app.add_option(flag, value, help)->type_name("N")->capture_default_str();
    };
    text("--listen", "ADDRESS:PORT", options.listen, "Any address but loopback needs TLS. Port 0 is any free one");
    text("--policies", "DIR", options.policies, "The templates: NAME.yaml, and TENANT/NAME.yaml for one tenant")
        ->required();
    text("--tier", "TIER", tier, "The least isolation that a sandbox gets");
    app.add_flag("--allow-shared-kernel", options.allow_shared_kernel, "Serve several tenants on the container tier");
    auto* certificate = text("--tls-cert", "FILE", options.tls_certificate, "The certificate and its chain, in PEM");
    certificate->needs(
        text("--tls-key", "FILE", options.tls_key, "Its key. SIGHUP reads both again")->needs(certificate));
    list("--hostname", "NAME", options.hostnames, "A name by which clients reach the server over plain HTTP");
    text("--domain", "DOMAIN", options.domain, "A sandbox's port is then at PORT-ID.DOMAIN");
    list("--quota", "[TENANT:]NAME=N", quotas,
         "sandboxes, paused, workspaces, memory_mb, cpu_millis or timeout_seconds, for each tenant or for one");
    number("--max-sandboxes", options.max_sandboxes, "How many may run, over all tenants");
    number("--max-connections", options.max_connections, "How many clients may be connected");
    number("--pool", options.pool, "How many sandboxes wait, for each tenant and template that is in use");
    list("--warm", "TENANT/TEMPLATE", options.warm, "Fill this pool from the start, and keep it filled");
    number("--pool-seconds", options.pool_seconds, "How long a sandbox may wait in the pool");
    number("--drain-seconds", options.drain_seconds,
           "How long sandboxes may go on after SIGTERM, before they are paused");
    text("--metrics-listen", "ADDRESS:PORT", options.metrics_listen, "Serve every tenant's metrics here, with no key");
    text("--peer-listen", "ADDRESS:PORT", options.peer_listen, "Run as a replica, which the others reach here");
    number("--lease-seconds", options.lease_seconds, "How long a replica may be silent before another takes over");
    list("--tenant-class", "TENANT=CLASS", tenant_classes, "The priority class of its pods, for a ResourceQuota");
    list("--allow-unenforced", "LIST", options.allow_unenforced,
         "Go ahead although these policy keys cannot be enforced. Turns nothing off");
    app.add_flag("--allow-emulation", options.allow_emulation,
                 "Where KVM does not work, emulate a microVM in software. For tests: it is not a security boundary");
  }

  Result<manager::Options> finish() {
    const auto parsed = policy::parse_tier(tier);
    if (!parsed) return fail_within("--tier", parsed.error());
    options.tier = *parsed;
    for (const std::string& quota : quotas) TRY(options.quotas.set(quota));
    if (options.max_connections == 0) return fail("--max-connections must be at least 1");
    if (options.pool_seconds == 0) return fail("--pool-seconds must be at least 1", "for no pool, give --pool 0");
    if (options.lease_seconds < 5 || options.lease_seconds > 3600)
      return fail("--lease-seconds must be from 5 to 3600");
    for (const std::string& flag : tenant_classes) {
      const auto sides = split(flag, '=');
      if (sides.size() != 2 || !policy::check_name(sides[0]) || sides[1].empty()) {
        return fail(strf("--tenant-class {} makes no sense", flag), "write TENANT=CLASS");
      }
      options.tenant_classes[std::string(sides[0])] = sides[1];
    }
    return options;
  }
};

}  // namespace

Result<Command> parse_arguments(std::vector<std::string> words) {
  const std::string usage = strf("see sandboxctl {} --help", !words.empty() && words[0] == "keys" ? "keys" : "serve");
  CLI::App app("", "sandboxctl");
  app.require_subcommand(1);
  ServeFlags flags;
  flags.describe(*app.add_subcommand("serve", "Serve sandboxes to applications, by E2B's protocol"));

  auto* keys = app.add_subcommand("keys", "Work with the server's API keys")->require_subcommand(1);
  CreateKey create;
  auto* creating = keys->add_subcommand("create", "Make a key and print it. Only its hash is stored");
  creating->add_option("--tenant", create.tenant, "Whose sandboxes it reaches")->type_name("NAME")->required();
  creating->add_option("--role", create.role, "agent, approver or admin")->type_name("ROLE")->capture_default_str();
  creating->add_option("--name", create.name, "A note on what it is for")->type_name("TEXT");
  creating->add_flag("--json", create.json, "Print JSON");
  ListKeys list;
  auto* listing = keys->add_subcommand("list", "List the keys by their ids");
  listing->add_option("--tenant", list.tenant, "Only this tenant's")->type_name("NAME");
  listing->add_flag("--json", list.json, "Print JSON");
  RevokeKey revoke;
  auto* revoking = keys->add_subcommand("revoke", "End a key, and the sandbox tokens that it was given");
  revoking->add_option("ID", revoke.key, "A key's id, or the key")->required();
  revoking->add_flag("--json", revoke.json, "Print JSON");

  try {
    std::ranges::reverse(words);  // CLI11 takes them from the back.
    app.parse(words);
  } catch (const CLI::CallForHelp&) {
    return ShowHelp{app.help()};
  } catch (const CLI::ParseError& error) {
    const auto unknown = app.remaining(true);
    return fail(unknown.empty() ? error.what() : "unknown command, flag or argument: " + unknown[0], usage);
  }
  if (creating->parsed()) {
    if (!api::parse_role(create.role))
      return fail(strf("{} is not a role", create.role), "use agent, approver or admin");
    return KeysCommand(create);
  }
  if (listing->parsed()) return KeysCommand(list);
  if (revoking->parsed()) return KeysCommand(revoke);
  return TRY(flags.finish());
}

}  // namespace sandboxctl::serve
