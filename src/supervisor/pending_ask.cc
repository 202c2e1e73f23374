#include "supervisor/pending_ask.h"

#include <algorithm>

#include "audit/line.h"
#include "base/text.h"
#include "supervisor/pending_save.h"

namespace sandboxctl::supervisor {
namespace {

int64_t seconds_left(const decide::Ask& ask, Uptime now) {
  return std::chrono::floor<std::chrono::seconds>(std::max(ask.deadline, now) - now).count();
}

std::string printable_json(std::string_view text) {
  std::string out;
  audit::append_json_string(out, printable(text));
  return out;
}

/// A long line would wrap, and could then be made to look like one of ours.
std::string behind_a_bar(std::string_view text) {
  constexpr size_t kLineBytes = 72;
  const std::string safe = printable(text);
  std::string lines;
  for (std::string_view rest = safe; !rest.empty();) {
    size_t length = 0;
    while (length < std::min(rest.size(), kLineBytes)) {
      length += std::max<size_t>(1, utf8_sequence_length(rest.substr(length)));
    }
    lines += strf("  | {}\n", rest.substr(0, length));
    rest.remove_prefix(length);
  }
  return lines;
}

}  // namespace

std::string PendingAsk::id() const { return is_save() ? pending_save_id(run) : decide::ask_id(run, ask.number); }

std::string to_json(const PendingAsk& pending, Uptime now) {
  const decide::Ask& ask = pending.ask;
  std::vector<std::string> kinds;
  kinds.reserve(ask.kinds.size());
  for (const policy::ApprovalKind kind : ask.kinds) kinds.push_back(printable_json(to_string(kind)));
  return strf(R"({{"id":{},"run":{},"sandbox":{},"tenant":{},"action":{},"kinds":[{}],"rule":{},"what":{},)"
              R"("detail":{},"hash":{},"bound":{},"seconds_left":{}}})",
              printable_json(pending.id()), printable_json(pending.run), printable_json(pending.sandbox),
              printable_json(pending.tenant), printable_json(to_string(ask.action)), join(kinds, ","),
              printable_json(ask.rule), printable_json(ask.what), printable_json(ask.detail), printable_json(ask.hash),
              ask.bound, pending.is_save() ? "null" : std::to_string(seconds_left(ask, now)));
}

std::string describe(const PendingAsk& pending, Uptime now) {
  const decide::Ask& ask = pending.ask;
  return strf("{}  {} asks for {} ({}), {}\n{}{}  {}\n", pending.id(), printable(pending.sandbox),
              decide::kinds_text(ask.kinds), printable(ask.rule),
              pending.is_save() ? "pending" : strf("{} s left", seconds_left(ask, now)), behind_a_bar(ask.what),
              behind_a_bar(ask.detail),
              ask.bound ? "bound to " + printable(ask.hash)
                        : "NOT BOUND: the sandbox can still choose what follows the part that was read");
}

}  // namespace sandboxctl::supervisor
