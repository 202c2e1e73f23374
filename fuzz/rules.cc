#include "fuzz/targets.h"
#include "policy/rules_file.h"
#include "rules/json.h"
#include "rules/sandbox_schema.h"

namespace sandboxctl::fuzz {
namespace {

/// The first line is a tool call's arguments, and the rest a file of rules. Looking ahead agrees with deciding.
void run_rules(std::string_view input) {
  using rules::Value;
  const size_t end = std::min(input.find('\n'), input.size());
  const auto arguments = rules::record_from_untrusted_json(input.substr(0, end));
  const policy::RulesFile file{"/rules.dw", "", {"secret"}, std::string(input.substr(end))};
  auto engine = policy::make_engine(file, policy::caller_of({}, "sandbox", "run"));
  if (!engine || !arguments) return;

  for (int64_t turn = 1; turn <= 4; ++turn) {
    const rules::Moment now{std::chrono::seconds(turn * turn * turn),
                            {{"labels", Value::set({Value::string("secret")})},
                             {"elapsed_seconds", Value::integer(turn)},
                             {"system", Value::record({{"now", Value::datetime(turn)}})}}};
    rules::Case call{rules::kMcpCall, Value::record({{"server", Value::string("billing")},
                                                     {"tool", Value::string(turn % 2 == 0 ? "refund" : "look")},
                                                     {"arguments", *arguments}})};
    const bool foreseen = engine->foresee(call, now).has_value();
    CHECK(engine->decide(call, now).has_value() == foreseen);
    if (foreseen) engine->observe_response(call, Value::record({{"is_error", Value::boolean(false)}}), now.time);
  }
}

}  // namespace

Target rules_target() {
  const std::string arguments = R"({"amount": 12.5, "to": "a@b.test", "ip": "10.0.0.1", "ids": [1, {"n": 2}]})"
                                "\n";
  const std::string scope = R"( (principal, action == Sandbox::Action::"mcp:call", resource) )";
  return {
      "rules",
      run_rules,
      {arguments + "@reason(\"no\") forbid" + scope +
           R"(when { context.input.arguments.to like "*@b.test" && context.labels.contains("secret") };)",
       arguments + "permit" + scope +
           R"(when { if context.input.arguments has ip then ip(context.input.arguments.ip).isInRange(ip("10.0.0.0/8"))
                  else decimal("1.5").lessThan(decimal("2.0")) } unless { context.elapsed_seconds * 2 + 1 > 600 ||
                  context.system.now.offset(duration("1h")) < datetime("2020-01-01") || [1, 2].containsAny([3]) };)",
       arguments +
           R"(def temporal call() { Sandbox::Action::"mcp:call"::request{ input.tool: "refund", denied: false } };
               forbid)" +
           scope + R"(when temporal { count_within(1m, call()) > 1 ||
               sum_within(n, 1h, call(){ input.arguments.n: n }) > 5 };)",
       arguments + "forbid" + scope + R"(when temporal { exists (n: Long). ((count for (t: Timepoint). where
               (formerly within 9s (Sandbox::Action::"mcp:call"::response{ input.server: context.input.server } &&
               tp(t)))) == n && n > 1) };)"}};
}

}  // namespace sandboxctl::fuzz
