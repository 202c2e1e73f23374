// sandboxctl policy eval

#include <boost/json.hpp>

#include "base/file.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/output.h"
#include "rules/evaluator.h"
#include "rules/json.h"
#include "rules/parser.h"

namespace sandboxctl::cli {
namespace {

struct PolicyEvalCommand {
  std::string rules;
  std::optional<std::string> entities;
  std::string request;
  bool json = false;
};

template <typename T>
Result<T> read_cedar_json(const std::string& file, Result<T> (*convert)(std::string_view)) {
  constexpr size_t kMaxJsonBytes = size_t{16} << 20;
  auto converted = convert(TRY(read_file(AT_FDCWD, file, kMaxJsonBytes)));
  if (!converted) return fail_within(file, std::move(converted).error());
  return converted;
}

std::string eval_answer_text(const rules::Program& program, const rules::Answer& answer) {
  std::string text = answer.allowed ? "allow\n" : "deny\n";
  const auto add = [&](uint32_t line, std::string_view words) {
    text += printable(strf("  {}:{}: {}", program.file, line, words)) + '\n';
  };
  for (const size_t index : answer.determining) {
    const rules::Rule& rule = program.rules[index];
    add(rule.line, strf("{} {}", rule.id, answer.allowed ? "permits" : "forbids"));
  }
  if (answer.determining.empty()) text += "  no rule permits this\n";
  for (const auto& [index, fault] : answer.errors) {
    add(fault.line, strf("{} failed, and was ignored: {}", program.rules[index].id, fault.cause));
  }
  return text;
}

std::string eval_answer_json(const rules::Program& program, const rules::Answer& answer) {
  boost::json::array determining;
  for (const size_t index : answer.determining) {
    determining.push_back(boost::json::object{{"id", program.rules[index].id}, {"line", program.rules[index].line}});
  }
  boost::json::array errors;
  for (const auto& [index, fault] : answer.errors) {
    errors.push_back(
        boost::json::object{{"id", program.rules[index].id}, {"line", fault.line}, {"message", fault.cause}});
  }
  return boost::json::serialize(boost::json::object{
             {"decision", answer.allowed ? "allow" : "deny"}, {"determining", determining}, {"errors", errors}}) +
         '\n';
}

Result<int> execute(const PolicyEvalCommand& command, const Context&) {
  const std::string source = TRY(read_file(AT_FDCWD, command.rules, rules::kMaxSourceBytes));
  const rules::Program program = TRY(rules::parse(command.rules, source));
  if (!program.blocks.empty()) {
    return rules::fail_at(command.rules, program.blocks[0].line, "a temporal clause needs a history, and there is none",
                          "`policy eval` answers for plain Cedar; temporal rules apply in a run");
  }
  rules::Entities entities;
  if (command.entities) entities = TRY(read_cedar_json(*command.entities, rules::entities_from_json));
  const rules::Request request = TRY(read_cedar_json(command.request, rules::request_from_json));

  const rules::Answer answer = rules::authorize(program, request, entities);
  TRY(print(command.json ? eval_answer_json(program, answer) : eval_answer_text(program, answer)));
  return answer.allowed ? 0 : 1;
}

}  // namespace

void declare_policy_eval(Syntax& syntax) {
  auto& command = syntax.runs<PolicyEvalCommand>(execute);
  syntax.option("--rules", "FILE", command.rules, "Cedar policies").required();
  syntax.option("--entities", "FILE", command.entities, "Entities, in Cedar's JSON form");
  syntax.option("--request", "FILE", command.request, "The request, in Cedar's JSON form").required();
  syntax.json(command.json);
}

}  // namespace sandboxctl::cli
