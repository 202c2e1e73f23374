#include "authoring/needs.h"

#include "audit/attributes.h"
#include "audit/reader.h"
#include "base/text.h"
#include "policy/policy.h"

namespace sandboxctl::authoring {
namespace {

Need need_in(const audit::Fields& fields) {
  namespace attr = audit::attr;
  const auto text = [&](std::string_view key) { return std::string(fields.text(key)); };
  return {.action = text(attr::kAction),
          .host = text(attr::kHost) + text(attr::kQuestionName),
          .scheme = text(attr::kScheme),
          .port = static_cast<uint16_t>(fields.number(attr::kPort).value_or(0)),
          .method = text(attr::kMethod),
          .path = text(attr::kPath) + text(attr::kProgram),
          .ref = text(attr::kRef),
          .websocket = text(attr::kProtocol) == "websocket",
          .reason = text(attr::kReason),
          .rule = text(attr::kRule),
          .server = text(attr::kMcpServer),
          .tool = text(fields.text(attr::kTool).empty() ? attr::kMcpMethod : attr::kTool)};
}

}  // namespace

std::string Need::text() const {
  if (!server.empty()) return std::string(trim(strf("{} {} {}", action, server, tool)));
  return strf("{} {}{}{}{}", method.empty() ? action : method, audit::endpoint_text(scheme, host, port), path,
              ref.empty() ? "" : " ", ref);
}

Result<Needs> read_needs(int log, const std::string& path) {
  namespace attr = audit::attr;
  Needs needs;
  std::vector<std::string> labels;
  audit::LineReader lines(log);
  while (const auto line = TRY(lines.next())) {
    if (line->torn) break;
    const auto entry = audit::parse_entry(line->text);
    if (!entry) {
      return fail(strf("{}:{}: this is not an audit record", path, line->number),
                  "check the log with: sandboxctl audit verify");
    }
    const audit::Fields& fields = entry->attributes;
    if (line->number == 1) {
      TRY(audit::check_version(*entry));
      needs.run = entry->run.str();
      needs.policy_file = fields.text(attr::kPolicyFile);
      needs.had_policy = !entry->resource.text(attr::kPolicyHash).empty();
    }
    if (!entry->is(audit::Event::kDecision)) continue;
    if (const auto label = fields.text(attr::kLabel); !label.empty() && labels.size() < policy::kMaxLabels) {
      labels.emplace_back(label);
    }
    if (fields.text(attr::kVerdict) != "deny" && fields.text(attr::kReason) != "approved") continue;
    Need need = need_in(fields);
    if (needs.all.size() < kMaxNeeds || needs.all.contains(need)) {
      needs.all[std::move(need)] = join(labels, ", ");
    } else {
      ++needs.unlisted;
    }
  }
  if (needs.run.empty()) return fail(strf("{} does not start with an audit record", path));
  return needs;
}

}  // namespace sandboxctl::authoring
