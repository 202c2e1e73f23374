#pragma once

#include <optional>
#include <span>
#include <string>

#include "base/clock.h"
#include "decide/denial.h"
#include "decide/intent.h"
#include "rules/engine.h"

namespace sandboxctl::decide {

/// The policy's `rules` file at work: it judges what the YAML has allowed, and keeps the run's one history. Every
/// request goes to exactly one of judge() and note(). It records nothing.
class RuleJudge {
 public:
  /// `file` has been checked. `labels` are those that the sandbox holds; they and `clock` outlive it.
  RuleJudge(const std::optional<policy::RulesFile>& file, rules::Caller caller, const std::vector<std::string>& labels,
            const Clock& clock);

  bool judges(audit::Action action) const;
  const rules::Monitor& history() const { return engine_.history(); }

  /// Whether a rule could read the body of this request, now or in the history.
  bool needs_body(const Intent& request) const;

  Decision<rules::Case> judge(const Intent& intent);
  /// What judge() would say, leaving the history as it is.
  Decision<> would_allow(const Intent& intent);
  /// For what the rules have no say in: it was refused already, has happened, or is the operator's own command.
  void note(const Intent& intent, bool denied);

  /// Whether an admitted action may go on, now that time has passed or a label has come.
  Decision<> review(const rules::Case& admitted);

  void note_response(const rules::Case& admitted, std::initializer_list<std::pair<const char*, uint64_t>> output);
  void note_tool_result(const rules::Case& admitted, bool is_error);
  void note_error(const rules::Case& admitted);

  /// For a reload: whether `file` has other rules than those in force, its engine, and the change to it.
  bool differs_from(const std::optional<policy::RulesFile>& file) const;
  Result<rules::Engine> engine_for(const std::optional<policy::RulesFile>& file) const;
  std::vector<rules::Gap> replace(const std::optional<policy::RulesFile>& file, rules::Engine engine,
                                  rules::Unseen unseen);
  /// Judges what is under way as if it were asked for now, and leaves the history alone.
  Decision<rules::Case> readmit(const Intent& intent);

 private:
  std::optional<Denial> doubt_about(const Intent& intent, const rules::Case& attempt,
                                    std::span<const std::string> parameters) const;
  rules::Moment now(size_t action) const;
  Denial denial_for(const rules::Refusal& refusal) const;

  rules::Caller caller_;
  rules::Engine engine_;
  std::string file_;
  std::optional<std::string> text_;
  const std::vector<std::string>& labels_;
  const Clock& clock_;
  Uptime start_;
};

}  // namespace sandboxctl::decide
