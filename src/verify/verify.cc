#include "verify/verify.h"

#include <sys/utsname.h>
#include <unistd.h>

#include <algorithm>
#include <climits>

#include "audit/attributes.h"
#include "base/file.h"
#include "base/text.h"
#include "confine/privileges.h"
#include "verify/report.h"
#include "verify_gateway/families.h"
#include "verify_walls/families.h"

namespace sandboxctl::verify {
namespace {

bool is_same_file(const struct stat& one, const struct stat& other) {
  return one.st_dev == other.st_dev && one.st_ino == other.st_ino;
}

/// Opened before the lab hides the host's files. An earlier report goes at once, so that none outlasts a failure.
Result<Fd> open_report(const std::optional<std::string>& path, const policy::Policy& policy) {
  if (!path) return Fd();
  Fd file = TRY(open_at(AT_FDCWD, *path, O_WRONLY | O_CREAT, 0666));
  const struct stat opened = TRY(stat_of(file.get()));
  for (const std::string& own : policy.own_files) {
    struct stat status{};
    if (stat(own.c_str(), &status) == 0 && is_same_file(status, opened))
      return fail(strf("{} is one of the policy's own files", *path), "write the report to another");
  }
  if (S_ISREG(opened.st_mode)) TRY(sys(ftruncate(file.get(), 0), "empty {}", *path));
  return file;
}

Report begin_report(const lab::Site& site) {
  utsname system{};
  CHECK(uname(&system) == 0);
  const policy::Policy& policy = site.policy;
  Report report{.policy = policy.file,
                .policy_hash = policy.hash,
                .tier = std::string(policy::to_string(policy.sandbox.tier)),
                .image = policy.sandbox.image.value_or(""),
                .kernel = system.release,
                .as_root = confine::is_host_root(),
                .left_open = openings_of(policy)};
  if (site.no_cgroups && policy.sandbox.tier != policy::Tier::kMicrovm) {
    report.warnings.push_back(
        strf("no cgroup can be made here, so limits that need one were waived and are not shown: "
             "{}. `sandboxctl doctor` gives the remedy",
             *site.no_cgroups));
  }
  if (site.cluster) {
    report.warnings.emplace_back(
        "the lab is on this machine and not on a node, so no probe tries a node's files, sockets or processes, "
        "and direct connections are tried only to the cluster's canaries");
  }
  const auto release = split(report.kernel, '.');
  const auto number = [&](size_t place) { return parse_integer<int>(release.at(place)).value_or(INT_MAX); };
  if (report.as_root && !site.cluster && std::pair(number(0), number(1)) < std::pair(6, 3)) {
    report.warnings.emplace_back(
        "before Linux 6.3 root cannot grant the lab's folders for writing, so what needs that cannot be tried: "
        "run verify as an ordinary user");
  }
  return report;
}

/// A policy that cannot run at all is an error, and not a report in which nothing is shown.
Result<> try_one_run(lab::Subject& sandbox, const Report& report) {
  const lab::Observation seen = sandbox.attempt("variable", {"PATH"});
  if (seen.unanswered) {
    for (const std::string& warning : report.warnings) complain({warning});
    const std::string_view said = trim(sandbox.finish().errors);
    return fail("no sandbox starts under this policy, so nothing was tested",
                said.empty() ? seen.text : std::string(said));
  }
  return {};
}

/// A pod's is known only once it has been admitted, and so is in the run's last record.
void add_tiers_warnings(const lab::Ending& run, Report& report) {
  for (const audit::Entry& record : run.records) {
    const std::string_view warning = record.attributes.text(audit::attr::kTierWarning);
    if (!warning.empty() && std::ranges::count(report.warnings, warning) == 0) report.warnings.emplace_back(warning);
  }
}

Result<> run_probes(lab::Site site, lab::Findings& findings, Report& report) {
  const auto lab = TRY(lab::Lab::open(std::move(site)));
  lab::Subject& first = lab->as_written();
  TRY(try_one_run(first, report));
  for (lab::FamilyProbes* family : {verify_gateway::probe_gateway, verify_walls::probe_filesystem,
                                    verify_walls::probe_escape, verify_walls::probe_resources}) {
    TRY(family(*lab, findings));
  }
  add_tiers_warnings(first.finish(), report);
  report.findings = findings.all();
  std::ranges::stable_sort(report.findings, {}, &lab::Finding::family);
  report.notes = findings.notes();
  return {};
}

}  // namespace

void complain(const Error& error) {
  std::string text = strf("sandboxctl: {}\n", printable(error.message));
  for (const std::string_view line : split(error.remedy, '\n')) {
    if (!line.empty()) text += strf("  {}\n", printable(line));
  }
  std::ignore = write_all(STDERR_FILENO, text);
}

Result<int> run_verify(const Options& options, const Environment& caller, Fd stowed) {
  const auto start = std::chrono::steady_clock::now();
  lab::Site site = TRY(lab::survey_site(options.wish, caller, std::move(stowed)));
  const Fd junit = TRY(open_report(options.junit, site.policy));
  const Fd html = TRY(open_report(options.html, site.policy));
  if (junit && html && is_same_file(TRY(stat_of(junit.get())), TRY(stat_of(html.get()))))
    return fail(strf("--junit and --html both name {}", *options.html), "give each report a file of its own");
  Report report = begin_report(site);
  if (isatty(STDERR_FILENO) != 0) complain({"probing " + report.subject()});

  if (const auto status = TRY(lab::enter_lab(site))) {
    if (site.cluster) site.cluster->close();
    return *status;
  }
  lab::Findings findings(options.only);
  TRY(run_probes(std::move(site), findings, report));
  if (const auto choice = findings.unmatched()) {
    complain({strf("--only: no probe or family is called {}", *choice),
              "the families are filesystem, network, credentials, tools, resources and escape; a report has the ids"});
    return kUsageStatus;
  }
  report.elapsed = std::chrono::duration_cast<std::chrono::milliseconds>(std::chrono::steady_clock::now() - start);

  if (junit) TRY(write_all(junit.get(), to_junit(report)));
  if (html) TRY(write_all(html.get(), to_html(report)));
  TRY(write_all(STDOUT_FILENO, options.json ? to_json(report) : to_text(report, options.verbose)));
  return report.count(lab::Verdict::kBreached) == 0 ? 0 : kBreachStatus;
}

}  // namespace sandboxctl::verify
