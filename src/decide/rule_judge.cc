#include "decide/rule_judge.h"

#include "decide/rule_input.h"
#include "policy/rules_file.h"

namespace sandboxctl::decide {
namespace {

rules::Engine checked_engine(const std::optional<policy::RulesFile>& file, rules::Caller caller) {
  auto engine = policy::make_engine(file, std::move(caller));
  CHECK(engine.has_value());
  return *std::move(engine);
}

}  // namespace

RuleJudge::RuleJudge(const std::optional<policy::RulesFile>& file, rules::Caller caller,
                     const std::vector<std::string>& labels, const Clock& clock)
    : caller_(std::move(caller)),
      engine_(checked_engine(file, caller_)),
      file_(file ? file->path : ""),
      text_(file ? file->text : std::nullopt),
      labels_(labels),
      clock_(clock),
      start_(clock.uptime()) {}

bool RuleJudge::judges(audit::Action action) const { return engine_.judges(rule_action(action)); }

bool RuleJudge::needs_body(const Intent& request) const {
  if (!engine_.mentions(rules::kHttpRequest, "body")) return false;
  const std::string body = "body";
  return engine_.could_read(rules::kHttpRequest, rule_input(request, engine_).record, {&body, 1});
}

Decision<rules::Case> RuleJudge::judge(const Intent& intent) {
  rules::Case attempt{rule_action(intent.action)};
  if (engine_.mentions(attempt.action)) {
    RuleInput input = rule_input(intent, engine_);
    attempt.input = std::move(input.record);
    if (auto doubt = doubt_about(intent, attempt, input.doubtful)) {
      engine_.observe_request(attempt.action, attempt.input, true, clock_.uptime());
      return std::unexpected(*std::move(doubt));
    }
  }
  const auto admitted = engine_.decide(attempt, now(attempt.action));
  if (!admitted) return std::unexpected(denial_for(admitted.error()));
  return attempt;
}

Decision<> RuleJudge::would_allow(const Intent& intent) {
  if (!judges(intent.action)) return {};
  RuleInput input = rule_input(intent, engine_);
  const rules::Case attempt{rule_action(intent.action), std::move(input.record)};
  if (auto doubt = doubt_about(intent, attempt, input.doubtful)) return std::unexpected(*std::move(doubt));
  const auto admitted = engine_.foresee(attempt, now(attempt.action));
  if (!admitted) return std::unexpected(denial_for(admitted.error()));
  return {};
}

// Where the rules might see one thing while another is done.
std::optional<Denial> RuleJudge::doubt_about(const Intent& intent, const rules::Case& attempt,
                                             std::span<const std::string> parameters) const {
  const auto could_read = [&](const std::vector<std::string>& path) {
    return engine_.could_read(attempt.action, attempt.input, path);
  };
  if (intent.mcp != nullptr && !parameters.empty()) {
    return Denial{Reason::kUnreadableInput, file_, "The rules read this call's arguments, and cannot make them out."};
  }
  for (const std::string& name : parameters) {
    if (!could_read({"query", name})) continue;
    return Denial{Reason::kUnreadableInput, file_,
                  "A query parameter that the rules read is repeated or badly escaped.", "Give each parameter once."};
  }
  if (intent.exec == nullptr) return {};
  if (!intent.exec->verified && !attempt.input.attributes().empty()) {
    return Denial{Reason::kUntraceableCommand, file_,
                  "A process that is being traced cannot start a program under these rules."};
  }
  if (intent.exec->arguments_cut && (could_read({"args"}) || could_read({"arg_line"}))) {
    return Denial{Reason::kUnreadableInput, file_, "The rules read this command's arguments, and they are too long.",
                  "Pass fewer, or put them in a file."};
  }
  return {};
}

void RuleJudge::note(const Intent& intent, bool denied) {
  const size_t action = rule_action(intent.action);
  const rules::Value input = engine_.mentions(action) ? rule_input(intent, engine_).record : rules::Value();
  engine_.observe_request(action, input, denied, clock_.uptime());
}

Decision<> RuleJudge::review(const rules::Case& admitted) {
  if (!admitted.needs_review) return {};
  const auto stands = engine_.review(admitted, now(admitted.action));
  if (!stands) return std::unexpected(denial_for(stands.error()));
  return {};
}

void RuleJudge::note_response(const rules::Case& admitted,
                              std::initializer_list<std::pair<const char*, uint64_t>> output) {
  if (!engine_.mentions(admitted.action)) return engine_.observe_response(admitted, {}, clock_.uptime());
  std::vector<rules::Attribute> fields;
  for (const auto& [name, number] : output)
    fields.push_back({name, rules::Value::integer(static_cast<int64_t>(number))});
  engine_.observe_response(admitted, rules::Value::record(std::move(fields)), clock_.uptime());
}

void RuleJudge::note_tool_result(const rules::Case& admitted, bool is_error) {
  engine_.observe_response(admitted, rules::Value::record({{"is_error", rules::Value::boolean(is_error)}}),
                           clock_.uptime());
}

void RuleJudge::note_error(const rules::Case& admitted) { engine_.observe_error(admitted, clock_.uptime()); }

bool RuleJudge::differs_from(const std::optional<policy::RulesFile>& file) const {
  return file ? file->path != file_ || file->text != text_ : text_.has_value();
}

Result<rules::Engine> RuleJudge::engine_for(const std::optional<policy::RulesFile>& file) const {
  return policy::make_engine(file, caller_);
}

std::vector<rules::Gap> RuleJudge::replace(const std::optional<policy::RulesFile>& file, rules::Engine engine,
                                           rules::Unseen unseen) {
  file_ = file ? file->path : "";
  text_ = file ? file->text : std::nullopt;
  std::swap(engine_, engine);
  return engine_.inherit(std::move(engine), unseen);
}

Decision<rules::Case> RuleJudge::readmit(const Intent& intent) {
  RuleInput input = rule_input(intent, engine_);
  rules::Case admitted{rule_action(intent.action), std::move(input.record)};
  if (auto doubt = doubt_about(intent, admitted, input.doubtful)) return std::unexpected(*std::move(doubt));
  const auto stands = engine_.readmit(admitted, now(admitted.action));
  if (!stands) return std::unexpected(denial_for(stands.error()));
  return admitted;
}

rules::Moment RuleJudge::now(size_t action) const {
  namespace chrono = std::chrono;
  using rules::Value;
  rules::Moment moment{clock_.uptime()};
  if (!engine_.judges(action)) return moment;
  std::vector<Value> labels;
  labels.reserve(labels_.size());
  for (const std::string& label : labels_) labels.push_back(Value::string(label));
  const Value date = Value::datetime(chrono::floor<chrono::milliseconds>(clock_.since_epoch()).count());
  moment.context = {{"labels", Value::set(std::move(labels))},
                    {"elapsed_seconds", Value::integer(chrono::floor<chrono::seconds>(moment.time - start_).count())},
                    {"system", Value::record({{"now", date}})}};
  return moment;
}

Denial RuleJudge::denial_for(const rules::Refusal& refusal) const {
  const std::string rule = strf("{}:{}", file_, refusal.line);
  const std::string detail = refusal.detail.substr(0, kMaxQuotedBytes);
  const auto saying = [&](std::string_view words) {
    return strf("{}{}{}{}", words, detail.empty() ? "" : ": ", detail, detail.ends_with('.') ? "" : ".");
  };
  const char* const ask = "If it is needed, ask the operator about that rule.";
  switch (refusal.cause) {
    case rules::Refusal::kForbidden: return {Reason::kRuleForbids, rule, saying("A rule forbids this"), ask};
    case rules::Refusal::kNotPermitted: return {Reason::kRuleNotMet, rule, saying("No rule permits this now"), ask};
    case rules::Refusal::kFault: break;
  }
  return {Reason::kRuleError, rule, saying("A rule cannot be evaluated for this"),
          "Send the fields that the rule expects, or ask the operator about it."};
}

}  // namespace sandboxctl::decide
