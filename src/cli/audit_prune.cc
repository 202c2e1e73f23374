#include <boost/json/array.hpp>

#include "base/text.h"
#include "cli/output.h"
#include "cli/workspace_kit.h"
#include "policy/load.h"
#include "upkeep/prune.h"

namespace sandboxctl::cli {
namespace {

using Units = std::initializer_list<std::pair<std::string_view, uint64_t>>;

/// A whole number and one of the units, in any case.
std::optional<uint64_t> parse_quantity(std::string_view text, Units units) {
  const std::string_view digits = text.substr(0, text.find_first_not_of("0123456789"));
  const auto number = parse_integer<uint64_t>(digits);
  for (const auto& [unit, size] : units) {
    if (number && *number <= INT64_MAX / size && equals_ignoring_case(text.substr(digits.size()), unit)) {
      return *number * size;
    }
  }
  return std::nullopt;
}

Result<> take_bounds(const WorkspaceCommand& command, policy::LogBounds& bounds) {
  if (command.has("--max-age")) {
    bounds.max_age_seconds =
        parse_quantity(command.get("--max-age"), {{"s", 1}, {"m", 60}, {"h", 3600}, {"d", 86'400}});
    if (!bounds.max_age_seconds) return fail("--max-age takes a time with its unit", "write it like 90d, 12h or 30m");
  }
  if (command.has("--max-bytes")) {
    bounds.max_bytes = parse_quantity(command.get("--max-bytes"),
                                      {{"", 1}, {"K", 1 << 10}, {"M", 1 << 20}, {"G", 1 << 30}, {"T", 1ULL << 40}});
    if (!bounds.max_bytes) return fail("--max-bytes takes a size", "write it like 500M or 10G");
  }
  if (bounds.any()) return {};
  return fail("nothing says what to keep", "give --max-age, --max-bytes, or --policy with audit.retain");
}

Result<int> prune_audit_logs(const WorkspaceCommand& command, const Context& context) {
  upkeep::PruneOrders orders{.dry_run = command.has("--dry-run")};
  if (command.has("--policy")) {
    const policy::Policy policy = TRY(policy::load_policy(command.get("--policy"), context.caller));
    orders.bounds = policy.audit.retain;
    orders.tenant = policy.sandbox.identity.tenant;
    orders.name = policy.sandbox.name;
  }
  if (command.has("--tenant")) orders.tenant = command.get("--tenant");
  if (const auto taken = take_bounds(command, orders.bounds); !taken) {
    report(taken.error());
    return kUsageStatus;
  }
  const StateDirectory state = TRY(StateDirectory::open(context.caller));
  const upkeep::PruneReport done = TRY(upkeep::prune(state, context.clock, orders));

  boost::json::array removed;
  uint64_t freed = 0;
  uint64_t logs = 0;
  uint64_t parts = 0;
  for (const auto& one : done.removed) {
    removed.emplace_back(boost::json::object{{"run", one.run.str()},
                                             {"whole", one.parts == 0},
                                             {"parts", one.parts},
                                             {"bytes", one.bytes},
                                             {"reason", one.reason}});
    freed += one.bytes;
    parts += one.parts;
    logs += one.parts == 0 ? 1 : 0;
  }
  std::string text =
      strf("{} {} and {} of others, {} in all; {} is kept\n", orders.dry_run ? "Would prune" : "Pruned",
           count_text(logs, "log"), count_text(parts, "part"), size_text(freed), size_text(done.bytes_kept));

  boost::json::array held;
  uint64_t unsent = 0;
  bool is_sound = true;
  for (const auto& [run, reason] : done.held) {
    held.emplace_back(boost::json::object{{"run", run.str()}, {"reason", reason}});
    unsent += reason == "unsent" ? 1 : 0;
    if (reason == "unsent" || reason == "in_use") continue;
    is_sound = false;
    text += strf("Kept, as it does not verify ({}): {}\n", reason, run.str());
  }
  if (unsent > 0) text += strf("Kept for a collector: {}; see `sandboxctl audit export`\n", count_text(unsent, "log"));
  TRY(print_answer(command,
                   {{"ok", is_sound},
                    {"dry_run", orders.dry_run},
                    {"pruned", std::move(removed)},
                    {"held", std::move(held)},
                    {"bytes_freed", freed},
                    {"bytes_kept", done.bytes_kept}},
                   text));
  return is_sound ? 0 : 1;
}

}  // namespace

WorkspaceVerb audit_prune_verb() {
  using Parameter = WorkspaceVerb::Parameter;
  return {"prune",
          "Remove old logs, and leave a signed note of each",
          {{"--max-age", Parameter::kOptional, "Remove what is older, such as 90d", "DURATION"},
           {"--max-bytes", Parameter::kOptional, "Remove the oldest until this much is left, such as 10G", "SIZE"},
           {"--policy", Parameter::kOptional, "Apply its audit.retain, to the logs of its tenant and name", "FILE"},
           {"--dry-run", Parameter::kFlag, "Remove nothing, and say what would go"}},
          prune_audit_logs};
}

}  // namespace sandboxctl::cli
