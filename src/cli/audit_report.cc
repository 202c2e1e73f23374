#include <unistd.h>

#include "audit/keys.h"
#include "audit/parts.h"
#include "base/file.h"
#include "cli/commands.h"
#include "cli/output.h"
#include "report/records.h"
#include "report/report.h"

namespace sandboxctl::cli {
namespace {

struct AuditReportCommand {
  std::string run;
  std::optional<std::string> output;  ///< "-" is standard output.
  std::optional<std::string> key;
  bool json = false;
};

/// An earlier report is replaced, but nothing else: a slip of the hand must not cost the log.
Result<Fd> open_report_file(const std::string& path) {
  Fd file = TRY(open_at(AT_FDCWD, path, O_RDWR | O_CREAT, 0600));
  if (!S_ISREG(TRY(stat_of(file.get())).st_mode)) return file;
  std::string start(1024, '\0');
  const ssize_t size = TRY(sys(pread(file.get(), start.data(), start.size(), 0), "read {}", path));
  const bool is_page = start.starts_with("<!doctype html>") && start.contains("<title>sandboxctl</title>\n<style>");
  if (size > 0 && !is_page && !start.starts_with(R"({"verification")")) {
    return fail(strf("{} exists, and is not a report", path), "give --output another name");
  }
  TRY(sys(ftruncate(file.get(), 0), "empty {}", path));
  return file;
}

Result<int> execute(const AuditReportCommand& command, const Context& context) {
  const StateDirectory state = TRY(StateDirectory::open(context.caller));
  const audit::FoundLog log = TRY(audit::find_log(state, command.run));
  const audit::PublicKey key = TRY(command.key ? audit::read_public_key(*command.key) : audit::own_public_key(state));
  const audit::Verdict verdict = TRY(audit::verify(log, key, state));
  if (!verdict.run) return fail(strf("{} does not start with an audit record", log.path));
  const Fd records = TRY(audit::whole_log(log));
  TRY(sys(lseek(records.get(), 0, SEEK_SET), "rewind {}", log.path));

  const bool is_unwelcome = !command.json && isatty(STDOUT_FILENO) == 1;
  const std::string path = command.output.value_or(is_unwelcome ? verdict.run->str().substr(0, 12) + ".html" : "-");
  const Fd file = path == "-" ? Fd() : TRY(open_report_file(path));
  TRY(report::write_report(records.get(), report::verdict_json(verdict, key),
                           command.json ? report::Format::kJson : report::Format::kHtml,
                           [&](std::string_view text) { return file ? write_all(file.get(), text) : print(text); }));
  if (file) note("wrote " + path);
  if (report::is_sound(verdict) || verdict.finding == audit::Finding::kRunning) return 0;
  return fail(
      strf("the log is not clean, and the report says so: {}: {}", to_string(verdict.finding), verdict.message));
}

}  // namespace

void declare_audit_report(Syntax& syntax) {
  auto& command = syntax.runs<AuditReportCommand>(execute);
  syntax.positional("RUN", command.run, kRunHelp);
  syntax.option("-o,--output", "FILE", command.output, "By default standard output, or on a terminal RUN.html");
  syntax.option("--key", "FILE", command.key, "The signer's public key, for a log from another machine");
  syntax.flag("--json", command.json, "Write only the page's data, as JSON");
}

}  // namespace sandboxctl::cli
