#include <termios.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <set>
#include <thread>

#include "base/account.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/output.h"
#include "supervisor/control_client.h"
#include "supervisor/pending_save.h"
#include "supervisor/watchers.h"

namespace sandboxctl::cli {
namespace {

struct ApprovalsListCommand {
  bool json = false;
};

struct ApprovalsWatchCommand {
  bool json = false;
};

/// `approve` or `deny`.
struct ApprovalsAnswerCommand {
  bool approve = false;
  std::string id;
  std::optional<std::string> lasts;
  bool once = false;
  bool json = false;
};

using supervisor::PendingAsk;

constexpr std::chrono::milliseconds kWatchInterval{200};

/// A suspended run must not keep the others' asks from being shown.
constexpr std::chrono::seconds kListPatience{2};

struct Gathered {
  std::vector<PendingAsk> asks;
  std::vector<Error> faults;  ///< Of the runs that did not answer.
};

Result<Gathered> gather_asks(const StateDirectory& state, const Clock& clock) {
  Gathered all;
  all.asks = TRY(supervisor::pending_saves(state, clock, all.faults));
  const std::vector<std::string> runs = TRY(supervisor::running_runs(state));
  for (const std::string& run : runs) {
    auto reply = supervisor::call_supervisor(state, run, supervisor::ListAsks{}, kListPatience);
    if (!reply) {
      if (reply.error().errnum != ESRCH) all.faults.push_back(reply.error());
    } else if (auto* listed = std::get_if<supervisor::PendingAsks>(&*reply)) {
      std::ranges::move(listed->asks, std::back_inserter(all.asks));
    }
  }
  return all;
}

Result<std::chrono::seconds> parse_approval_time(std::string_view text) {
  const int64_t unit = text.ends_with('h') ? 3600 : text.ends_with('m') ? 60 : text.ends_with('s') ? 1 : 0;
  const auto count = unit == 0 ? std::nullopt : parse_integer<uint32_t>(text.substr(0, text.size() - 1));
  const std::chrono::seconds time(unit * count.value_or(0));
  if (time.count() > 0 && time <= decide::kLongestApproval) return time;
  return fail(strf("'{}' is not a time from 1s to {}h", text, decide::kLongestApproval.count()),
              "write it like 30s, 10m or 2h");
}

/// Under sudo, the person is not the user.
std::string approver_name(const Environment& caller) {
  if (const auto person = caller.get("SUDO_USER")) return "sudo by " + *person;
  return own_account().value_or(Account()).name;
}

/// A line typed after this is called, or nothing at the end of input.
std::optional<std::string> read_typed_line() {
  std::array<char, 4096> line{};
  const ssize_t size = uninterrupted([&] { return read(STDIN_FILENO, line.data(), line.size()); });
  if (size <= 0) return std::nullopt;
  return to_lower(trim({line.data(), static_cast<size_t>(size)}));
}

/// The prompt stays with its ask, even if the sandbox withdraws that: an answer can never land on another one. False
/// at the end of input.
Result<bool> prompt_for(const PendingAsk& pending, const StateDirectory& state, const Context& context) {
  for (;;) {
    tcflush(STDIN_FILENO, TCIFLUSH);
    TRY(print("Approve? y = once, a time such as 10m = until then, n = no: "));
    const auto line = read_typed_line();
    if (!line) return false;
    const auto lasts = parse_approval_time(*line);
    const bool approve = lasts || *line == "y" || *line == "yes";
    if (!approve && *line != "n" && *line != "no") continue;
    const supervisor::AnswerAsk answer{pending.ask.number, approve, lasts.value_or(std::chrono::seconds(0)),
                                       approver_name(context.caller)};
    if (const auto sent = supervisor::call_supervisor(state, pending.run, answer); !sent) report(sent.error());
    return true;
  }
}

Result<int> print_answer(const ApprovalsAnswerCommand& command, const std::string& id, std::chrono::seconds lasts) {
  if (command.json) {
    TRY(print(strf(R"({{"id":"{}","decision":"{}","for_seconds":{}}})"
                   "\n",
                   id, command.approve ? "approve" : "deny", lasts.count())));
  } else if (command.approve) {
    TRY(print(strf("Approved {} {}.\n", id, command.lasts ? "for " + *command.lasts : "once")));
  } else {
    TRY(print(strf("Denied {}.\n", id)));
  }
  return 0;
}

Result<int> answer_save(const ApprovalsAnswerCommand& command, const Context& context) {
  if (command.lasts) {
    report(
        {"a save is approved once, as it stands", "leave --for out; `run --approve persistent_write` answers ahead"});
    return kUsageStatus;
  }
  const StateDirectory state = TRY(StateDirectory::open(context.caller));
  TRY(supervisor::answer_pending_save(state, context.clock, command.id, command.approve));
  return print_answer(command, command.id, {});
}

Result<int> execute(const ApprovalsListCommand& command, const Context& context) {
  const Gathered all = TRY(gather_asks(TRY(StateDirectory::open(context.caller)), context.clock));
  const Uptime now = context.clock.uptime();
  std::vector<std::string> texts;
  texts.reserve(all.asks.size());
  for (const PendingAsk& ask : all.asks) texts.push_back(command.json ? to_json(ask, now) : describe(ask, now));
  if (command.json) {
    TRY(print(strf("[{}]\n", join(texts, ",\n"))));
  } else {
    TRY(print(texts.empty() ? "Nothing is waiting.\n" : join(texts, "\n")));
  }
  for (const Error& fault : all.faults) report(fault);
  return all.faults.empty() ? 0 : 1;
}

Result<int> execute(const ApprovalsWatchCommand& command, const Context& context) {
  const StateDirectory state = TRY(StateDirectory::open(context.caller));
  const Fd watching = TRY(supervisor::become_watcher(state));
  const bool prompts = !command.json && isatty(STDIN_FILENO) == 1 && isatty(STDOUT_FILENO) == 1;
  TRY(gather_asks(state, context.clock));  // Now every run knows.
  note(prompts ? "watching for asks" : "watching for asks; answer with: sandboxctl approvals approve|deny ID");

  std::set<std::string> shown;
  for (;; std::this_thread::sleep_for(kWatchInterval)) {
    const Gathered all = TRY(gather_asks(state, context.clock));
    std::set<std::string> waiting;
    for (const PendingAsk& ask : all.asks) {
      waiting.insert(ask.id());
      // A save waits for review, for as long as that takes, so it must not hold up the asks that have a deadline.
      const bool is_prompted = prompts && !ask.is_save();
      if (!is_prompted && shown.contains(ask.id())) continue;
      const Uptime now = context.clock.uptime();
      TRY(print(command.json ? to_json(ask, now) + "\n" : "\n" + describe(ask, now)));
      if (!is_prompted) continue;
      if (!TRY(prompt_for(ask, state, context))) return 0;
      break;  // The others may have gone meanwhile.
    }
    shown = std::move(waiting);
  }
}

Result<int> execute(const ApprovalsAnswerCommand& command, const Context& context) {
  if (command.id.ends_with("-save")) return answer_save(command, context);
  const auto parts = split(command.id, '-');
  const auto number = parts.size() == 2 ? parse_integer<uint64_t>(parts[1]) : std::nullopt;
  const auto lasts = command.lasts ? parse_approval_time(*command.lasts) : std::chrono::seconds(0);
  if (!number || !from_hex(parts[0]) || !lasts) {
    report(lasts ? Error{strf("'{}' is not the id of an ask", command.id), "see: sandboxctl approvals list"}
                 : lasts.error());
    return kUsageStatus;
  }
  const StateDirectory state = TRY(StateDirectory::open(context.caller));
  const auto run = supervisor::find_running(state, std::string(parts[0]));
  if (!run) return fail(strf("{}: {}", command.id, run.error().message), "see: sandboxctl approvals list");
  TRY(supervisor::call_supervisor(
      state, *run, supervisor::AnswerAsk{*number, command.approve, *lasts, approver_name(context.caller)}));

  return print_answer(command, decide::ask_id(*run, *number), *lasts);
}

}  // namespace

void declare_approvals_list(Syntax& syntax) { syntax.json(syntax.runs<ApprovalsListCommand>(execute).json); }

void declare_approvals_watch(Syntax& syntax) {
  auto& command = syntax.runs<ApprovalsWatchCommand>(execute);
  syntax.flag("--json", command.json, "Print each as a line of JSON, and do not prompt");
}

void declare_approvals_approve(Syntax& syntax) {
  auto& command = syntax.runs<ApprovalsAnswerCommand>(execute);
  command.approve = true;
  syntax.option("--for", "DURATION", command.lasts, "And the same action again, for a time such as 10m");
  syntax.flag("--once", command.once, "This one time, which is the default").excludes("--for");
  syntax.positional("ID", command.id, "As `list` and `watch` show it");
  syntax.json(command.json);
}

void declare_approvals_deny(Syntax& syntax) {
  auto& command = syntax.runs<ApprovalsAnswerCommand>(execute);
  syntax.positional("ID", command.id, "As `list` and `watch` show it");
  syntax.json(command.json);
}

}  // namespace sandboxctl::cli
