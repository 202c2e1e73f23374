// The section `budgets`.

#include <cmath>

#include "base/text.h"
#include "policy/sections.h"
#include "policy/shape.h"
#include "policy/values.h"

namespace sandboxctl::policy {

Result<std::optional<uint64_t>> microdollars_in(const Node& node) {
  if (node.kind != Node::Kind::kScalar) return std::nullopt;
  // Up to kMostDollars a double tells every millionth apart, so this gives what was written.
  const double dollars = parse_number(node.text).value_or(-1);
  const double millionths = std::round(dollars * kMillion);
  if (dollars < 0 || millionths / kMillion != dollars) {
    return fail_at(node.line, strf("{} is finer than a millionth of a dollar", excerpt(node.text)),
                   "write at most six digits after the point");
  }
  return static_cast<uint64_t>(millionths);
}

std::string dollars_text(Wide picodollars) {
  constexpr size_t kPlaces = 12;
  std::string text;
  for (; picodollars > 0 || text.size() <= kPlaces; picodollars /= 10) {
    text.insert(text.begin(), static_cast<char>('0' + static_cast<int>(picodollars % 10)));
  }
  text.insert(text.size() - kPlaces, ".");
  text.erase(text.find_last_not_of('0') + 1);
  if (text.ends_with('.')) text.pop_back();
  return text;
}

Result<> read_budgets(const Node& budgets, Draft& draft) {
  Budgets& out = draft.policy.budgets;
  out = {number_in(budgets["requests_max"]), number_in(budgets["tool_calls_max"]), number_in(budgets["tokens_max"]),
         TRY(microdollars_in(budgets["spend_usd_max"]))};
  for (const Node& entry : budgets["prices"].children) {
    const auto input = TRY(microdollars_in(entry["input"]));
    const auto output = TRY(microdollars_in(entry["output"]));
    const auto cache_read = TRY(microdollars_in(entry["cache_read"]));
    const auto cache_write = TRY(microdollars_in(entry["cache_write"]));
    if (!input || !output) {
      return fail_at(entry.line, strf("the price of '{}' needs both input and output", excerpt(entry.key)),
                     "give each in dollars a million tokens, or 0 where it is free");
    }
    // The defaults err on the dear side: Anthropic's hour-long cache costs twice the input to write.
    out.prices.push_back({entry.key, *input, *output, cache_read.value_or(*input), cache_write.value_or(2 * *input)});
  }
  return {};
}

}  // namespace sandboxctl::policy
