#pragma once

#include <memory>

#include "authoring/action.h"
#include "authoring/file_model.h"
#include "authoring/verdict.h"
#include "decide/decider.h"

namespace sandboxctl::authoring {

/// A run that does nothing. Each action goes before a real Decider, in the order in which the gateway or the exec gate
/// would bring it, and the verdict is read from the records that the Decider writes. No name is resolved, no secret
/// read and nothing kept. Labels and history carry over from one action to the next.
class Rehearsal {
 public:
  /// `policy` and `files` outlive it. `start` is the date, since the epoch.
  static Result<std::unique_ptr<Rehearsal>> begin(const policy::Policy& policy, const FileModel& files,
                                                  std::chrono::nanoseconds start);

  /// Fails if nothing in the policy confers the label.
  Result<> hold(const std::string& label);

  void wait(std::chrono::nanoseconds time) { clock_.elapsed += time; }

  /// `status` is the upstream's answer to a request that is allowed. With nothing, the upstream fails. For a tool
  /// call, 400 or more is a result with `isError`.
  Result<Verdict> perform(const Action& action, std::optional<unsigned> status = 200);

 private:
  struct StagedClock final : Clock {
    std::chrono::nanoseconds since_epoch() const override { return start + elapsed; }
    Uptime uptime() const override { return elapsed; }

    std::chrono::nanoseconds start{};
    std::chrono::nanoseconds elapsed{};
  };

  Rehearsal(const policy::Policy& policy, const FileModel& files, Fd log, std::chrono::nanoseconds start);

  decide::Decision<> act(const Fetch& fetch);
  decide::Decision<> act(const Lookup& lookup);
  decide::Decision<> act(const Connect& connect);
  decide::Decision<> act(const Execute& execute);
  decide::Decision<> act(const Git& git);
  decide::Decision<> act(const Read& read);
  decide::Decision<> act(const CallTool& call);

  decide::Decision<names::HostName> look_up(const std::string& host, uint16_t port);
  decide::Decision<> relay(const names::HostName& host, uint16_t port);
  decide::Decision<> request(const Fetch& fetch, std::span<const std::string> refs);
  decide::Decision<> dial(const names::HostName& host, uint16_t port, std::string_view capability);
  Result<std::vector<Ruling>> take_records();

  const policy::Policy& policy_;
  const FileModel& files_;
  std::vector<policy::McpPin> pins_;
  StagedClock clock_;
  Fd log_file_;
  audit::Writer log_;
  decide::Decider decider_;
  std::optional<unsigned> status_;  // These two are of the action in hand.
  Verdict verdict_;
};

}  // namespace sandboxctl::authoring
