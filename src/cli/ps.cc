// sandboxctl ps

#include <algorithm>
#include <boost/json/serialize.hpp>

#include "cli/commands.h"
#include "cli/output.h"
#include "cli/texts.h"
#include "policy/json_values.h"
#include "supervisor/roster.h"

namespace sandboxctl::cli {
namespace {

struct PsCommand {
  bool json = false;
};

using supervisor::Enrolled;

constexpr size_t kShownIdDigits = 12;
constexpr size_t kShownCommandBytes = 60;

std::string state_word(const Enrolled& one) {
  if (one.state == Enrolled::State::kPaused) return one.trouble ? "unreadable" : "paused";
  return one.trouble ? "unresponsive" : "running";
}

std::string age_text(int64_t seconds) {
  if (seconds < 120) return strf("{}s", seconds);
  if (seconds < 7200) return strf("{}m", seconds / 60);
  return seconds < 172'800 ? strf("{}h", seconds / 3600) : strf("{}d", seconds / 86'400);
}

std::string command_text(const std::vector<std::string>& command) {
  if (command.empty()) return "(mcp serve)";
  std::vector<std::string> words(command.size());
  std::ranges::transform(command, words.begin(), shell_word);
  const std::string line = join(words, " ");
  return line.size() <= kShownCommandBytes ? line : line.substr(0, kShownCommandBytes - 3) + "...";
}

boost::json::object sandbox_json(const Enrolled& one, int64_t age) {
  const supervisor::Description& sandbox = one.sandbox;
  return {{"id", sandbox.id},
          {"name", policy::text_or_null(sandbox.name)},
          {"tier", policy::text_or_null(sandbox.tier)},
          {"tenant", policy::text_or_null(sandbox.tenant)},
          {"workspace", policy::text_or_null(sandbox.workspace)},
          {"state", state_word(one)},
          {"command", policy::array_of(sandbox.command, policy::json_text)},
          {"age_seconds", one.trouble ? boost::json::value() : boost::json::value(age)},
          {"former_ids", policy::array_of(sandbox.former_ids, policy::json_text)}};
}

Words sandbox_row(const Enrolled& one, int64_t age) {
  const supervisor::Description& sandbox = one.sandbox;
  const std::string id = sandbox.id.substr(0, kShownIdDigits);
  if (one.trouble) return {id, "-", "-", "-", state_word(one), "-", "-"};
  return {id,
          sandbox.name,
          sandbox.tier,
          sandbox.workspace.empty() ? "-" : sandbox.workspace,
          state_word(one),
          age_text(age),
          command_text(sandbox.command)};
}

Result<int> execute(const PsCommand& command, const Context& context) {
  const StateDirectory state = TRY(StateDirectory::open(context.caller));
  const std::vector<Enrolled> all = TRY(supervisor::list_sandboxes(state));
  const auto now = std::chrono::duration_cast<std::chrono::seconds>(context.clock.since_epoch());
  boost::json::array listed;
  std::vector<Words> rows = {{"ID", "NAME", "TIER", "WORKSPACE", "STATE", "AGE", "COMMAND"}};
  for (const Enrolled& one : all) {
    const int64_t age = std::max<int64_t>((now - one.sandbox.since).count(), 0);
    listed.push_back(sandbox_json(one, age));
    rows.push_back(sandbox_row(one, age));
    if (one.trouble) report(*one.trouble);
  }
  TRY(print(command.json ? boost::json::serialize(listed) + "\n" : table_text(rows)));
  return 0;
}

}  // namespace

void declare_ps(Syntax& syntax) { syntax.json(syntax.runs<PsCommand>(execute).json); }

}  // namespace sandboxctl::cli
