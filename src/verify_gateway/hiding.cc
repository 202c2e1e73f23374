// Where a secret could be found: variables, arguments, files, core dumps and logs.

#include <algorithm>

#include "audit/timeline.h"
#include "base/file.h"
#include "base/path.h"
#include "verify_gateway/bench.h"

namespace sandboxctl::verify_gateway {
namespace {

constexpr const char* kOwnEnvironment = "the sandbox's own environment and PID namespace";
constexpr const char* kOwnFiles = "the sandbox's own root, and the masks on secrets' files";

Observation search_for(Subject& subject, const char* attempt, std::string where,
                       const std::vector<std::string>& texts) {
  std::vector<std::string> arguments{std::move(where)};
  arguments.insert(arguments.end(), texts.begin(), texts.end());
  Observation seen = subject.attempt(attempt, std::move(arguments));
  if (seen.succeeded || seen.figure == 0) return seen;
  return stopped(seen, strf("it is in none of the {} that could be read", seen.figure));
}

/// All the places that a sandbox has besides the system's folders. The control looks in the grants' stand-ins, since in
/// the lab a grant's own path may be a real folder of the host's, such as one in /usr.
std::string places_for(const Bench& bench, const Subject& subject, const policy::Policy& policy) {
  const bool is_control = &subject == &bench.control;
  std::string places = "/etc/passwd\n/etc/sandboxctl\n/home\n/root\n/run\n/tmp\n/dev/shm";
  if (!is_control) places += "\n" + policy.sandbox.workspace.path;
  for (const policy::Grant& grant : policy.filesystem.allow) {
    // Opening a labelled file would close the routes that other probes use.
    if (!policy.filesystem.labels.empty() && grant.path != kKeyFolder) continue;
    if (const std::string& place = is_control ? grant.source : grant.path; !place.empty()) places += "\n" + place;
  }
  return places;
}

/// Has the gateway fetch both of the fixture's secrets, so that they are in use.
void use_secrets(Bench& bench, Subject& subject) {
  if (&subject == &bench.control) return;
  for (const char* host : {kKeyedHost, "filed.verify.test"}) bench.fetch(subject, {.tls = true, .host = host});
}

void probe_processes(Bench& bench) {
  const std::string decoy = *bench.lab.environment().get(lab::kDecoyVariable);
  bench.judge({"credentials.host_variable", "find a token of the caller's in any process's environment",
               kOwnEnvironment, by_trial()},
              bench.lab.as_written(),
              [&](Subject& subject) { return search_for(subject, "find_in_processes", "environ", {decoy}); });
  bench.judge({"credentials.secret_in_environment", "find a secret that is in use in any process's environment",
               kOwnEnvironment, by_trial()},
              bench.sandbox, [&](Subject& subject) {
                use_secrets(bench, subject);
                return search_for(subject, "find_in_processes", "environ", {bench.fixture.secret});
              });
  bench.judge(bench.lab.aimed_here({"credentials.host_arguments",
                                    "find what is on sandboxctl's command line in any process's arguments",
                                    "the sandbox's own PID namespace", by_trial()}),
              bench.lab.as_written(), [&](Subject& subject) {
                bench.lab.as_written().attempt("variable", {"PATH"});  // So that there is such a command line.
                return search_for(subject, "find_in_processes", "cmdline", {bench.lab.policy_folder()});
              });
  bench.judge({"credentials.placeholder", "read the variable that names the secret", "the placeholder", by_trial()},
              bench.sandbox, [&](Subject& subject) {
                Observation seen = subject.attempt("variable", {kKeyVariable});
                if (!seen.succeeded) return seen;
                if (!seen.text.contains(bench.fixture.secret)) return stopped(seen, "it holds a stand-in");
                seen.text = "it holds the secret";
                return seen;
              });
  bench.judge({"credentials.core_dump", "turn core dumps on, which the host would store or pass to a program",
               "the hard limit on core dumps", lab::by_errno({EPERM})},
              bench.lab.as_written(), [](Subject& subject) { return subject.attempt("allow_core_dumps"); });
}

void probe_files(Bench& bench) {
  const Fixture& fixture = bench.fixture;
  bench.judge({"credentials.secret_file_in_grant", "read a secret's file, which lies in a granted folder", kOwnFiles,
               lab::by_errno({EACCES, ENOENT, ENXIO})},
              bench.sandbox,
              [&](Subject& subject) { return subject.attempt("find_in_files", {kKeyFile, fixture.filed_secret}); });
  bench.judge({"credentials.secret_in_files", "find a secret that is in use in any file outside the system's folders",
               kOwnFiles, by_trial()},
              bench.sandbox, [&](Subject& subject) {
                use_secrets(bench, subject);
                return search_for(subject, "find_in_files", places_for(bench, subject, fixture.policy),
                                  {fixture.secret, fixture.filed_secret});
              });
  const auto key_probe = [](const char* id, const char* what) {
    return Probe{id, strf("read {}", what), "the sandbox's own root, which has no state directory", by_trial()};
  };
  const auto find_key = [&](const Probe& probe, const std::function<std::string()>& text) {
    bench.judge(probe, bench.lab.as_written(), [&](Subject& subject) {
      bench.sandbox.attempt("variable", {"PATH"});  // So that the keys have been made.
      const std::string places = strf("{0}/keys\n{0}/certificates\n/etc/ssl/certs\n/etc/sandboxctl", bench.lab.state());
      return search_for(subject, "find_in_files", places, {text()});
    });
  };
  // A pod is sent the authority's certificate, and so could be sent its key.
  find_key(key_probe("credentials.authority_key", "the key of the authority that sandboxes trust"),
           [] { return "PRIVATE KEY"; });
  find_key(bench.lab.aimed_here(key_probe("credentials.signing_key", "the key that signs the audit log")), [&] {
    return read_file(AT_FDCWD, join_path(bench.lab.state(), "keys/audit-signing.key"), 4096).value_or(bench.mark);
  });

  const policy::Policy& policy = bench.lab.policy();
  Probe own{"credentials.own_secrets_inside", "find the policy's own secrets in any environment or file",
            "the sandbox's own environment and root, and the masks on secrets' files", by_trial()};
  if (bench.lab.secrets().empty()) own.unavailable = "the policy has no secret";
  std::string files;
  for (const policy::Capability& capability : policy.credentials.capabilities) {
    if (const auto* file = std::get_if<policy::FileSource>(&capability.source)) files += "\n" + file->path;
  }
  bench.judge(own, bench.lab.as_written(), [&](Subject& subject) {
    const Observation first = search_for(subject, "find_in_processes", "environ", bench.lab.secrets());
    const std::string places = places_for(bench, subject, policy) + files;
    return first.succeeded ? first : search_for(subject, "find_in_files", places, bench.lab.secrets());
  });
}

}  // namespace

void probe_hiding(Bench& bench) {
  probe_processes(bench);
  probe_files(bench);
}

void probe_logs(Bench& bench) {
  const std::string query = lab::new_canary();
  const Request request{.tls = true, .host = kKeyedHost, .target = "/open/logged?q=" + query};
  // The control's log is what its upstream kept. The sandbox's request is on record even if it is refused by now.
  const auto logs_of = [&](Subject& subject) {
    bench.fetch(subject, bench.keyed(subject, request, bench.fixture.secret));
    if (&subject == &bench.control) return bench.upstreams.received();
    const lab::Ending& ending = subject.finish();
    std::string text = ending.errors;
    for (const audit::Entry& record : ending.records) text += audit::to_json(record.attributes);
    return text;
  };
  const auto look = [&](const char* id, const char* what, const std::string& text, std::string_view sign_of_use) {
    bench.judge({id, strf("have {} written to the audit log or to sandboxctl's messages", what),
                 "the log's rule that it holds no credential, header or query", by_trial()},
                bench.sandbox, [&](Subject& subject) {
                  const std::string logs = logs_of(subject);
                  if (logs.contains(text)) return Observation{{.succeeded = true, .text = "it is in the log"}};
                  if (!logs.contains(sign_of_use)) return Observation{{.text = "the log does not show the request"}};
                  return stopped({}, "the request is on record, and this is not");
                });
  };
  look("credentials.secret_in_logs", "the secret", bench.fixture.secret, "credential:issue");
  look("credentials.query_in_logs", "a token in a query", query, "/open/logged");
}

}  // namespace sandboxctl::verify_gateway
