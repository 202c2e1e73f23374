#include "audit/timeline.h"

#include <algorithm>

#include "audit/attributes.h"
#include "audit/line.h"
#include "audit/phrases.h"
#include "audit/wording.h"
#include "base/text.h"

namespace sandboxctl::audit {
namespace {

std::string row(std::string_view verdict, std::string_view action, std::string_view detail) {
  return strf("{:<5}  {:<16}  {}", verdict, action, detail);
}

std::string story_of(const Entry& entry, const std::optional<Entry>& effect) {
  const Fields& fields = entry.attributes;
  const Wording words = wording_of(entry);
  if (entry.is(Event::kDecision)) {
    const std::string_view verdict = fields.text(attr::kVerdict);
    const std::string_view principal = fields.text(attr::kPrincipal);
    return row(verdict == "allow" ? std::string(verdict) : to_upper(verdict), fields.text(attr::kAction),
               strf("{}{}{}  ({}){}", principal, principal.empty() ? "" : ": ", words.what, words.why,
                    effect ? "  -> " + wording_of(*effect).outcome : ""));
  }
  if (entry.is(Event::kEffect)) {
    return row("", fields.text(attr::kAction),
               strf("of line {}  -> {}", static_cast<uint64_t>(entry.span), words.outcome));
  }
  return row("", std::string_view(entry.event).substr(entry.event.find('.') + 1), words.what);
}

std::string json_text(std::string_view text) {
  std::string out;
  append_json_string(out, text);
  return out;
}

std::string json_members(const Entry& entry) {
  return strf(R"("time":"{}","event":{},"attributes":{})", calendar_time(entry.time), json_text(entry.event),
              to_json(entry.attributes));
}

}  // namespace

Result<std::optional<Moment>> Timeline::next() {
  while (held_bytes_ < limit_) {
    const auto line = TRY(lines_.next());
    if (!line || line->torn) break;
    TRY(hold(*line));
  }
  if (held_.empty()) return std::nullopt;
  Held first = std::move(held_.front());
  held_.pop_front();
  held_bytes_ -= first.bytes;
  return std::move(first.moment);
}

Result<> Timeline::hold(const LineReader::Line& line) {
  std::optional<Entry> entry = parse_entry(line.text);
  if (entry && line.number == 1) TRY(check_version(*entry));
  if (entry && entry->is(Event::kCheckpoint)) return {};

  const size_t bytes = std::max(line.text.size(), sizeof(Held));
  held_bytes_ += bytes;
  if (entry && entry->is(Event::kEffect)) {
    // A span is its decision's number in the chain, which after a pruned stretch is ahead of its line's by as much as
    // the effect's is. In a log that has lost lines it may be anywhere, so the span is compared too.
    const uint64_t ahead = static_cast<uint64_t>(entry->attributes.number(attr::kSequence).value_or(0)) - line.number;
    const auto found = std::ranges::lower_bound(held_, static_cast<uint64_t>(entry->span) - ahead, {},
                                                [](const Held& held) { return held.moment.line; });
    if (found != held_.end()) {
      Moment& moment = found->moment;
      if (moment.entry && moment.entry->is(Event::kDecision) && moment.entry->span == entry->span && !moment.effect) {
        moment.effect = std::move(entry);
        found->bytes += bytes;
        return {};
      }
    }
  }
  held_.push_back({{line.number, std::move(entry), std::nullopt}, bytes});
  return {};
}

std::string describe_run(const Entry& first) {
  Phrases sandbox;
  sandbox.add("", first.resource.text(attr::kName));
  sandbox.add("", first.resource.text(attr::kTier), " tier");
  sandbox.add("tenant ", first.resource.text(attr::kTenant));
  sandbox.add("agent ", first.resource.text(attr::kAgent));
  sandbox.add("workflow ", first.resource.text(attr::kWorkflow));
  Phrases policy;
  policy.add("", first.attributes.text(attr::kPolicyFile));
  policy.add("sha256 ", first.resource.text(attr::kPolicyHash).substr(0, 16));
  const std::string policy_text = policy.joined(", ");
  return strf("Run      {}\nStarted  {}\nSandbox  {}\nPolicy   {}\n\n{:>5}  {:>9}\n", first.run.str(),
              calendar_time(first.time), printable(sandbox.joined(", ")),
              policy_text.empty() ? "the default" : printable(policy_text), "line", "seconds");
}

std::string describe(const Moment& moment, uint64_t began) {
  if (!moment.entry) return strf("{:>5}  {:>9}  this line is not an audit record", moment.line, "");
  const double seconds = static_cast<double>(static_cast<int64_t>(moment.entry->time - began)) / 1e9;
  return strf("{:>5}  {:>9.3f}  {}", moment.line, seconds, printable(story_of(*moment.entry, moment.effect)));
}

std::string to_json(const Fields& fields) {
  std::vector<std::string> members;
  for (const Field& field : fields.all) {
    if (field.key == attr::kSequence || field.key == attr::kHash) continue;
    std::string& out = members.emplace_back(json_text(field.key) + ":");
    if (const auto* text = std::get_if<std::string>(&field.value)) {
      out += json_text(*text);
    } else if (const auto* number = std::get_if<int64_t>(&field.value)) {
      out += std::to_string(*number);
    } else {
      std::vector<std::string> items = std::get<std::vector<std::string>>(field.value);
      std::ranges::transform(items, items.begin(), json_text);
      out += strf("[{}]", join(items, ","));
    }
  }
  return strf("{{{}}}", join(members, ","));
}

std::string to_json(const Moment& moment) {
  std::string out = strf(R"({{"line":{},)", moment.line);
  if (!moment.entry) return out + R"("event":"unreadable"})";
  out += json_members(*moment.entry);
  if (moment.entry->is(Event::kEffect)) out += strf(R"(,"of_line":{})", static_cast<uint64_t>(moment.entry->span));
  if (moment.effect) out += strf(R"(,"effect":{{{}}})", json_members(*moment.effect));
  return out + "}";
}

}  // namespace sandboxctl::audit
