#include "authoring/cases.h"

#include <algorithm>
#include <ctime>

#include "authoring/rehearsal.h"
#include "base/text.h"
#include "policy/document.h"

namespace sandboxctl::authoring {
namespace {

using policy::at_line;
using policy::fail_at;
using policy::Node;

constexpr std::chrono::seconds kMaxCaseTime = std::chrono::days(3650);
constexpr const char* kCaseExample = "write it like {action: \"GET https://api.example.com/\", expect: allow}";

std::vector<std::string> step_keys() {
  return {"action", "expect", "reason", "body", "response", "repeat", "wait", "labels"};
}

Result<> check_among(const std::string& word, int line, const std::vector<std::string>& known, std::string_view what) {
  if (std::ranges::count(known, word) > 0) return {};
  const auto meant = closest(word, known);
  return fail_at(line, strf("'{}' is not {}", word.substr(0, decide::kMaxQuotedBytes), what),
                 meant ? strf("did you mean '{}'?", *meant) : "use one of: " + join(known, ", "));
}

Result<> check_keys(const Node& map, const std::vector<std::string>& known) {
  if (map.kind != Node::Kind::kMap) return fail_at(map.line, "keys and values are expected here", kCaseExample);
  for (const Node& member : map.children) {
    TRY(check_among(member.key, member.line, known, "a key here"));
    if (map.find(member.key) != &member) return fail_at(member.line, strf("`{}` is repeated", member.key), "keep one");
  }
  return {};
}

Result<std::string> one_text(const Node& node) {
  if (node.kind == Node::Kind::kScalar) return node.text;
  if (node.kind == Node::Kind::kNull && !node.key.empty()) {
    return fail_at(node.line, strf("`{}` has no value", node.key), "give it one, or remove it");
  }
  return fail_at(node.line, node.key.empty() ? "text is expected here" : strf("`{}` takes text", node.key),
                 "put it in quotes");
}

Result<std::vector<std::string>> some_texts(const Node& node) {
  if (node.kind != Node::Kind::kList) return std::vector<std::string>(1, TRY(one_text(node)));
  std::vector<std::string> texts;
  texts.reserve(node.children.size());
  for (const Node& item : node.children) texts.push_back(TRY(one_text(item)));
  return texts;
}

Result<std::chrono::seconds> read_wait(const Node& node) {
  const std::string text = TRY(one_text(node));
  for (const auto& [unit, length] : {std::pair{'s', 1}, {'m', 60}, {'h', 3600}, {'d', 86400}}) {
    const auto count = text.ends_with(unit) ? parse_integer<uint32_t>(text.substr(0, text.size() - 1)) : std::nullopt;
    if (count) return std::chrono::seconds(int64_t{*count} * length);
  }
  return fail_at(node.line, "`wait` takes a whole number and a unit", "write it like 90s, 10m, 1h or 2d");
}

Result<std::chrono::seconds> read_start(const Node& node) {
  const std::string text = TRY(one_text(node));
  tm parts{};
  const char* end = strptime(text.c_str(), "%Y-%m-%dT%H:%M:%SZ", &parts);
  const int day = parts.tm_mday;
  if (end == text.c_str() + text.size() && parts.tm_year >= 70 && parts.tm_year < 300) {
    const time_t date = timegm(&parts);
    if (parts.tm_mday == day) return std::chrono::seconds(date);
  }
  return fail_at(node.line, "`start` takes a date from 1970 to 2199, in UTC", "write it like 2026-01-05T09:00:00Z");
}

std::vector<std::string> reason_codes() {
  std::vector<std::string> codes{"allowed_by_policy", "path_denied", "path_not_granted"};
  for (int reason = 0; reason <= static_cast<int>(decide::Reason::kMaxValue); ++reason) {
    codes.emplace_back(to_string(static_cast<decide::Reason>(reason)));
  }
  return codes;
}

Result<> read_action(const Node& node, Step& step) {
  std::vector<std::string> words = TRY(some_texts(node));
  step.text = join(words, " ");
  if (node.kind == Node::Kind::kScalar) {
    words.clear();
    for (const std::string_view word : split(trim(step.text), ' ')) {
      if (!word.empty()) words.emplace_back(word);
    }
  }
  step.action = TRY(at_line(node.line, parse_action(words)));
  return {};
}

Result<> read_outcome(const Node& entry, Step& step) {
  const Node* expect = entry.find("expect");
  if (expect == nullptr) return fail_at(entry.line, "this action has no `expect`", "add allow, deny or ask");
  step.expect = to_lower(TRY(one_text(*expect)));
  TRY(check_among(step.expect, expect->line, {"allow", "deny", "ask"}, "a verdict"));
  if (const Node* reason = entry.find("reason")) {
    step.reason = TRY(one_text(*reason));
    TRY(check_among(step.reason, reason->line, reason_codes(), "a reason"));
  }
  if (const Node* response = entry.find("response")) {
    step.response = parse_integer<unsigned>(response->text);
    if (response->text != "error" && (step.response < 100U || step.response > 999U)) {
      return fail_at(response->line, "`response` takes an HTTP status, or `error`", "write it like 500");
    }
  }
  return {};
}

Result<Step> read_step(const Node& entry) {
  Step step{entry.line};
  if (const Node* wait = entry.find("wait")) step.wait = TRY(read_wait(*wait));
  if (const Node* labels = entry.find("labels")) step.labels = TRY(some_texts(*labels));
  if (entry.find("action") == nullptr) {
    for (const char* key : {"expect", "reason", "body", "response", "repeat"}) {
      if (entry.find(key) != nullptr)
        return fail_at(entry[key].line, strf("`{}` needs an `action`", key), kCaseExample);
    }
    return step;
  }
  TRY(read_action(entry["action"], step));
  TRY(read_outcome(entry, step));
  if (const Node* body = entry.find("body")) {
    const std::string json = TRY(one_text(*body));
    TRY(at_line(body->line, set_body(*step.action, json)));
  }
  if (const Node* repeat = entry.find("repeat")) {
    step.repeat = parse_integer<uint32_t>(repeat->text).value_or(0);
    if (step.repeat == 0) return fail_at(repeat->line, "`repeat` takes a whole number from 1", "write it like 3");
  }
  return step;
}

Result<Case> read_case(const Node& entry) {
  const Node* steps = entry.find("steps");
  std::vector<std::string> keys = steps != nullptr ? std::vector<std::string>{"labels"} : step_keys();
  keys.insert(keys.end(), {"name", "start", "steps"});
  TRY(check_keys(entry, keys));

  Case test{.line = entry.line};
  if (const Node* start = entry.find("start")) test.start = TRY(read_start(*start));
  test.steps.push_back(TRY(read_step(entry)));
  if (steps != nullptr && steps->kind != Node::Kind::kList) {
    return fail_at(steps->line, "`steps` takes a list", "start each step with a dash");
  }
  for (const Node& step : entry["steps"].children) {
    TRY(check_keys(step, step_keys()));
    test.steps.push_back(TRY(read_step(step)));
  }

  std::chrono::seconds time{};
  for (const Step& step : test.steps) {
    time += step.wait;
    if (time > kMaxCaseTime) return fail_at(step.line, "the case lasts over ten years", "wait less");
    if (step.action) test.name = step.text;
  }
  if (test.name.empty()) return fail_at(entry.line, "this case has no action, so it tests nothing", kCaseExample);
  if (const Node* name = entry.find("name")) test.name = TRY(one_text(*name));
  return test;
}

Result<std::vector<Case>> read_cases(std::string_view text) {
  const auto parsed = policy::parse_document(text);
  if (!parsed && !parsed.error().message.ends_with("the policy is empty")) return Failure(parsed.error());
  const Node document = parsed.value_or(Node());
  if (document.kind == Node::Kind::kMap) TRY(check_keys(document, {"cases"}));
  const Node& list = document.kind == Node::Kind::kMap ? document["cases"] : document;
  if (list.kind != Node::Kind::kList || list.children.empty()) {
    return fail_at(list.line, "there are no cases", strf("list them under `cases`, and for each {}", kCaseExample));
  }
  std::vector<Case> cases;
  size_t actions = 0;
  for (const Node& entry : list.children) {
    cases.push_back(TRY(read_case(entry)));
    for (const Step& step : cases.back().steps) {
      actions += step.action ? step.repeat : 0;
      if (actions > kMaxActions) {
        return fail_at(step.line, strf("there are more than {} actions", kMaxActions),
                       "repeat less, or split the file");
      }
    }
  }
  return cases;
}

}  // namespace

Result<std::vector<Case>> parse_cases(std::string_view bytes) {
  const std::string text = TRY(policy::decode_text(bytes));
  auto cases = read_cases(text);
  if (!cases) TRY(policy::find_paste_damage(text));
  return cases;
}

Result<std::optional<Mismatch>> run_case(const Case& test, const policy::Policy& policy, const FileModel& files,
                                         std::chrono::nanoseconds now) {
  const auto rehearsal = TRY(at_line(test.line, Rehearsal::begin(policy, files, test.start ? *test.start : now)));
  for (const Step& step : test.steps) {
    rehearsal->wait(step.wait);
    for (const std::string& label : step.labels) TRY(at_line(step.line, rehearsal->hold(label)));
    for (size_t round = 1; step.action && round <= step.repeat; ++round) {
      Verdict verdict = TRY(at_line(step.line, rehearsal->perform(*step.action, step.response)));
      const Ruling& ruling = verdict.deciding;
      if (ruling.verdict == step.expect && (step.reason.empty() || ruling.reason == step.reason)) continue;
      return Mismatch{&step, round, std::move(verdict)};
    }
  }
  return std::nullopt;
}

}  // namespace sandboxctl::authoring
