#include "audit/wording.h"

#include "audit/attributes.h"
#include "audit/phrases.h"
#include "base/timestamps.h"

namespace sandboxctl::audit {
namespace {

std::string subject_of(const Fields& decision) {
  Phrases words;
  words.add("", decision.text(attr::kProgram));
  if (const int64_t count = decision.number(attr::kArgumentCount).value_or(0); count > 1) {
    words.add("with ", count - 1, count == 2 ? " argument" : " arguments");
  }
  words.add("unverified, ", decision.text(attr::kUnverified));
  words.add("", decision.text(attr::kFile));
  words.add("", decision.text(attr::kWorkspace));
  words.add("from ", decision.text(attr::kSnapshot).substr(0, 12));
  words.add("with the labels ", join(decision.list(attr::kLabels), ", "));
  words.add("confers ", decision.text(attr::kLabel));
  words.add("", decision.text(attr::kMcpServer));
  words.add("", decision.text(decision.text(attr::kTool).empty() ? attr::kMcpMethod : attr::kTool));
  words.add("with ", join(decision.list(attr::kToolArguments), ", "));
  words.add("", decision.text(attr::kQuestionType));
  words.add("", decision.text(attr::kQuestionName));
  if (decision.text(attr::kAction).starts_with("credential:")) {
    words.add("", decision.text(attr::kCapability), " for");
  }
  words.add("", decision.text(attr::kRef), " to");
  words.add("", decision.text(attr::kMethod));
  words.add("", endpoint_text(decision.text(attr::kScheme), decision.text(attr::kHost),
                              decision.number(attr::kPort).value_or(0)) +
                    std::string(decision.text(attr::kPath)));
  words.add("as ", decision.text(attr::kProtocol));
  words.add("at ", decision.text(attr::kPeer));
  words.add("through ", decision.text(attr::kProxy));
  words.add("by ", decision.text(attr::kTransport));
  return words.joined(" ");
}

std::string grounds_of(const Fields& decision) {
  Phrases grounds;
  if (decision.text(attr::kVerdict) != "allow") grounds.add("", decision.text(attr::kReason));
  grounds.add("", decision.text(attr::kRule));
  if (decision.text(attr::kAction) == to_string(Action::kHttpRequest)) {
    grounds.add("credential ", decision.text(attr::kCapability));
  }
  grounds.add("", decision.text(attr::kDependencies));
  grounds.add("", join(decision.list(attr::kAdvisories), " "));
  grounds.add("ask ", decision.text(attr::kApprovalId));
  grounds.add(decision.text(attr::kVerdict) == "allow" ? "approved by " : "", decision.text(attr::kApprover));
  grounds.add("lease ", decision.number(attr::kLeaseSeconds), " s");
  return grounds.joined(", ");
}

std::string result_of(const Fields& effect) {
  auto milliseconds = effect.number(attr::kMicroseconds);
  if (milliseconds) *milliseconds /= 1000;
  Phrases result;
  result.add("", effect.number(attr::kStatus));
  result.add("", effect.text(attr::kMcpOutcome));
  result.add("exit ", effect.number(attr::kExitCode));
  result.add("signal ", effect.number(attr::kSignal));
  result.add("failed: ", effect.text(attr::kErrorType));
  result.add("", effect.text(attr::kErrorMessage));
  result.add("snapshot ", effect.text(attr::kSnapshot).substr(0, 12));
  result.add("", effect.number(attr::kFilesChanged), " files changed");
  result.add("", effect.number(attr::kFilesLeftOut), " left out");
  result.add("", effect.number(attr::kBytesSent), " B out");
  result.add("", effect.number(attr::kBytesReceived), " B in");
  result.add("", effect.number(attr::kInputTokens), " tokens in");
  result.add("", effect.number(attr::kOutputTokens), " tokens out");
  result.add("$", effect.text(attr::kCost));
  if (effect.text(attr::kUsageBasis) == "maximum") result.add("charged its ", effect.text(attr::kUsageBasis));
  result.add("", milliseconds, " ms");
  return result.joined(", ");
}

std::string detail_of(const Fields& fields) {
  Phrases detail;
  detail.add("user ", fields.number(attr::kUser));
  detail.add("policy ", fields.text(attr::kPolicyHash));
  detail.add("unseen history is ", fields.text(attr::kUnseen));
  detail.add("NOT ENFORCED: ", join(fields.list(attr::kUnenforced), ", "));
  detail.add("WARNING: ", fields.text(attr::kTierWarning));
  detail.add("", fields.text(attr::kLimit), " was hit");
  detail.add("it is ", fields.number(attr::kLimitValue));
  detail.add("it is $", fields.text(attr::kLimitDollars));
  detail.add("", fields.text(attr::kOutcome));
  detail.add("status ", fields.number(attr::kExitStatus));
  detail.add("limits hit: ", join(fields.list(attr::kLimitsHit), ", "));
  detail.add("", fields.text(attr::kErrorMessage));
  detail.add("half a record of ", fields.number(attr::kDroppedBytes), " bytes was dropped");
  return detail.joined("; ");
}

}  // namespace

std::string calendar_time(uint64_t nanoseconds) {
  return format_rfc3339(std::chrono::seconds(nanoseconds / 1'000'000'000),
                        strf("{:03}", nanoseconds / 1'000'000 % 1000));
}

Wording wording_of(const Entry& entry) {
  if (entry.is(Event::kDecision)) return {.what = subject_of(entry.attributes), .why = grounds_of(entry.attributes)};
  if (entry.is(Event::kEffect)) return {.outcome = result_of(entry.attributes)};
  return {.what = detail_of(entry.attributes)};
}

}  // namespace sandboxctl::audit
