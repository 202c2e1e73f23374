#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "decide/denial.h"
#include "policy/budgets.h"

namespace sandboxctl::decide {

/// No count of tokens is taken to be larger, which keeps all arithmetic on them exact.
inline constexpr uint64_t kMostTokens = 1'000'000'000'000;

struct Tokens {
  uint64_t input = 0;  ///< With those that were read from a cache or written to one.
  uint64_t output = 0;
  uint64_t cache_read = 0;
  uint64_t cache_write = 0;

  bool operator==(const Tokens&) const = default;
};

/// What is set aside for one call to a model while it is in flight.
struct Reservation {
  const policy::Price* price = nullptr;  ///< Null for a model that has none.
  Tokens maximum;
};

/// What one call to a model was charged.
struct Charge {
  Tokens tokens;
  std::string_view basis;  ///< "reported" or "maximum". Empty if nothing was charged.
  std::string_view model;  ///< As the policy's prices name it, or empty.
  std::string dollars;     ///< Empty for a model that has no price.
};

/// A run's budgets, and what has been taken from them. It records nothing. A denial's rule is the budget's key.
///
/// A call to a model is let in while the charges so far, and the maximums of the calls in flight, are under the budget.
/// So however many run at once, the total passes the budget by less than the maximum of one.
class Ledger {
 public:
  explicit Ledger(policy::Budgets budgets) : budgets_(std::move(budgets)) {}
  Ledger(const Ledger&) = delete;
  Ledger& operator=(const Ledger&) = delete;

  const policy::Budgets& budgets() const { return budgets_; }
  bool counts_tokens() const { return budgets_.tokens_max || budgets_.microdollars_max; }

  Decision<> room_for_request() const;
  void count_request() { ++requests_; }

  Decision<> room_for_tool_call(uint64_t microdollars) const;
  /// Takes one call and its cost, or neither.
  Decision<> take_tool_call(uint64_t microdollars);

  /// Fails once the tokens or the dollars are spent.
  Decision<> room_for_tokens() const;

  /// Hand each reservation back, once, to settle() or release().
  Decision<Reservation> reserve(std::string_view model, uint64_t most_input, uint64_t most_output);

  /// Charges `seen` if that is the reply's final report. Otherwise the maximum, or `seen` where that is more.
  Charge settle(const Reservation& reservation, const Tokens& seen, bool is_final);
  void release(const Reservation& reservation);

  /// "3 of 10 requests, $0.25 of $5", for the budgets that are set.
  std::string describe_use() const;

 private:
  Denial spend_denial() const;

  const policy::Budgets budgets_;
  uint64_t requests_ = 0;
  uint64_t tool_calls_ = 0;
  policy::Wide tokens_ = 0;
  policy::Wide picodollars_ = 0;
  policy::Wide reserved_tokens_ = 0;
  policy::Wide reserved_picodollars_ = 0;
};

}  // namespace sandboxctl::decide
