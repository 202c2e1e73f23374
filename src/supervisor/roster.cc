#include "supervisor/roster.h"

#include <algorithm>

#include "audit/store.h"
#include "base/text.h"
#include "supervisor/control_client.h"
#include "supervisor/paused.h"

namespace sandboxctl::supervisor {
namespace {

constexpr std::chrono::seconds kDescribePatience{3};

/// Nothing if the run has ended meanwhile.
std::optional<Enrolled> ask_running(const StateDirectory& state, const std::string& run) {
  auto reply = call_supervisor(state, run, Describe{}, kDescribePatience);
  if (!reply && reply.error().errnum == ESRCH) return std::nullopt;
  if (auto* sandbox = reply ? std::get_if<Description>(&*reply) : nullptr) return Enrolled{.sandbox = *sandbox};
  return Enrolled{.sandbox = {run}, .trouble = reply ? Error{"its answer makes no sense"} : reply.error()};
}

bool answers_to(const Description& sandbox, const std::string& word) {
  const auto is_meant = [&](const std::string& id) { return id.starts_with(word); };
  return !word.empty() && (is_meant(sandbox.id) || std::ranges::any_of(sandbox.former_ids, is_meant) ||
                           sandbox.name == word || sandbox.workspace == word);
}

}  // namespace

Result<std::vector<Enrolled>> list_sandboxes(const StateDirectory& state) {
  std::vector<Enrolled> all;
  for (const std::string& run : TRY(running_runs(state))) {
    if (auto running = ask_running(state, run)) all.push_back(std::move(*running));
  }
  for (const std::string& run : TRY(paused_runs(state))) {
    // A record is written before its run ends, and removed after the next has begun.
    if (std::ranges::any_of(all, [&](const Enrolled& other) { return answers_to(other.sandbox, run); })) continue;
    if (auto record = read_paused(state, run)) {
      all.push_back({Enrolled::State::kPaused, std::move(record->sandbox)});
    } else if (record.error().errnum != ENOENT) {
      all.push_back({Enrolled::State::kPaused, {run}, record.error()});
    }
  }
  std::ranges::sort(all, {}, [](const Enrolled& one) { return std::tie(one.sandbox.since, one.sandbox.id); });
  return all;
}

Result<Enrolled> find_sandbox(const StateDirectory& state, const std::string& word) {
  std::string meant = word;
  if (word == "last") {
    if (const auto log = audit::find_log(state, word); log && log->run) meant = log->run->str();
  }
  if (audit::RunId::parse(meant)) {
    if (auto running = ask_running(state, meant)) return std::move(*running);
  }
  return choose_sandbox(TRY(list_sandboxes(state)), meant);
}

Result<Enrolled> choose_sandbox(std::vector<Enrolled> all, const std::string& word) {
  std::erase_if(all, [&](const Enrolled& one) { return !answers_to(one.sandbox, word); });
  if (all.empty()) {
    return Failure(Error{strf("no sandbox \"{}\" is running or paused", word), "see: sandboxctl ps", ESRCH});
  }
  if (all.size() == 1) return std::move(all[0]);
  std::vector<std::string> ids(all.size());
  std::ranges::transform(all, ids.begin(), [](const Enrolled& one) { return one.sandbox.id; });
  return fail(strf("\"{}\" could mean {} sandboxes", word, all.size()), "give one of these ids:\n" + join(ids, "\n"));
}

}  // namespace sandboxctl::supervisor
