#include "decide/ledger.h"

#include <algorithm>

#include "base/text.h"

namespace sandboxctl::decide {
namespace {

using policy::dollars_text;
using policy::kMillion;
using policy::Wide;

Denial budget_denial(Reason reason, std::string_view key, std::string message) {
  return {reason, strf("budgets.{}", key), std::move(message), strf("Ask the operator to raise budgets.{}.", key)};
}

Denial reserved_denial(std::string rule) {
  return {Reason::kBudgetReserved, std::move(rule), "Calls in flight may use what is left of this run's budget.",
          "Try again when one of them has ended."};
}

Wide cost_of(const Tokens& tokens, const policy::Price* price) {
  if (price == nullptr) return 0;
  CHECK(tokens.cache_read + tokens.cache_write <= tokens.input);
  return Wide{tokens.input - tokens.cache_read - tokens.cache_write} * price->input +
         Wide{tokens.cache_read} * price->cache_read + Wide{tokens.cache_write} * price->cache_write +
         Wide{tokens.output} * price->output;
}

/// Nobody knows what a cache will make of the input, so all of it has the dearest price.
Wide most_cost_of(const Tokens& tokens, const policy::Price* price) {
  if (price == nullptr) return 0;
  return Wide{tokens.input} * std::max({price->input, price->cache_read, price->cache_write}) +
         Wide{tokens.output} * price->output;
}

bool reaches(Wide amount, std::optional<uint64_t> limit, uint64_t scale = 1) {
  return limit && amount >= Wide{*limit} * scale;
}

}  // namespace

Decision<> Ledger::room_for_request() const {
  if (!reaches(requests_, budgets_.requests_max)) return {};
  return std::unexpected(budget_denial(Reason::kRequestBudget, "requests_max",
                                       strf("This run has made all of its {} requests.", requests_)));
}

Decision<> Ledger::room_for_tool_call(uint64_t microdollars) const {
  if (reaches(tool_calls_, budgets_.tool_calls_max)) {
    return std::unexpected(budget_denial(Reason::kToolCallBudget, "tool_calls_max",
                                         strf("This run has made all of its {} tool calls.", tool_calls_)));
  }
  const Wide cost = Wide{microdollars} * kMillion;
  // The cost is known beforehand, so it must fit whole.
  if (cost > 0 && reaches(picodollars_ + cost - 1, budgets_.microdollars_max, kMillion)) {
    return std::unexpected(spend_denial());
  }
  if (cost > 0 && reaches(picodollars_ + reserved_picodollars_ + cost - 1, budgets_.microdollars_max, kMillion)) {
    return std::unexpected(reserved_denial("budgets.spend_usd_max"));
  }
  return {};
}

Decision<> Ledger::take_tool_call(uint64_t microdollars) {
  TRY(room_for_tool_call(microdollars));
  ++tool_calls_;
  picodollars_ += Wide{microdollars} * kMillion;
  return {};
}

Denial Ledger::spend_denial() const {
  return budget_denial(
      Reason::kSpendBudget, "spend_usd_max",
      strf("This run may spend ${}, and has spent ${}.",
           dollars_text(Wide{budgets_.microdollars_max.value_or(0)} * kMillion), dollars_text(picodollars_)));
}

Decision<> Ledger::room_for_tokens() const {
  if (reaches(tokens_, budgets_.tokens_max)) {
    return std::unexpected(budget_denial(Reason::kTokenBudget, "tokens_max",
                                         strf("This run has used all of its {} tokens.", *budgets_.tokens_max)));
  }
  if (reaches(picodollars_, budgets_.microdollars_max, kMillion)) return std::unexpected(spend_denial());
  return {};
}

Decision<Reservation> Ledger::reserve(std::string_view model, uint64_t most_input, uint64_t most_output) {
  TRY(room_for_tokens());
  const auto priced = std::ranges::find(budgets_.prices, model, &policy::Price::model);
  const Reservation reservation{priced == budgets_.prices.end() ? nullptr : &*priced,
                                {std::min(most_input, kMostTokens), std::min(most_output, kMostTokens)}};
  if (budgets_.microdollars_max && reservation.price == nullptr) {
    return std::unexpected(Denial{
        Reason::kModelNotPriced, "budgets.prices",
        strf("This run has a budget in dollars, and no price for the model '{}'.", model.substr(0, kMaxQuotedBytes)),
        "Use another model, or ask the operator to add this one to budgets.prices."});
  }
  const bool no_tokens = reaches(tokens_ + reserved_tokens_, budgets_.tokens_max);
  if (no_tokens || reaches(picodollars_ + reserved_picodollars_, budgets_.microdollars_max, kMillion)) {
    return std::unexpected(reserved_denial(no_tokens ? "budgets.tokens_max" : "budgets.spend_usd_max"));
  }
  reserved_tokens_ += reservation.maximum.input + reservation.maximum.output;
  reserved_picodollars_ += most_cost_of(reservation.maximum, reservation.price);
  return reservation;
}

void Ledger::release(const Reservation& reservation) {
  reserved_tokens_ -= reservation.maximum.input + reservation.maximum.output;
  reserved_picodollars_ -= most_cost_of(reservation.maximum, reservation.price);
}

Charge Ledger::settle(const Reservation& reservation, const Tokens& seen, bool is_final) {
  release(reservation);
  const auto& [price, maximum] = reservation;
  const Tokens tokens =
      is_final ? seen : Tokens{std::max(maximum.input, seen.input), std::max(maximum.output, seen.output)};
  const Wide cost = is_final ? cost_of(tokens, price) : most_cost_of(tokens, price);
  tokens_ += tokens.input + tokens.output;
  picodollars_ += cost;
  Charge charge{tokens, is_final ? "reported" : "maximum"};
  if (price != nullptr) {
    charge.model = price->model;
    charge.dollars = dollars_text(cost);
  }
  return charge;
}

std::string Ledger::describe_use() const {
  std::vector<std::string> parts;
  const auto add = [&](Wide used, std::optional<uint64_t> limit, std::string_view unit) {
    if (!limit) return;
    parts.push_back(strf("{} of {} {}", static_cast<uint64_t>(std::min<Wide>(used, UINT64_MAX)), *limit, unit));
  };
  add(requests_, budgets_.requests_max, "requests");
  add(tool_calls_, budgets_.tool_calls_max, "tool calls");
  add(tokens_, budgets_.tokens_max, "tokens");
  if (const auto limit = budgets_.microdollars_max) {
    parts.push_back(strf("${} of ${}", dollars_text(picodollars_), dollars_text(Wide{*limit} * kMillion)));
  }
  return join(parts, ", ");
}

}  // namespace sandboxctl::decide
