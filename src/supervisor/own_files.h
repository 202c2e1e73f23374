#pragma once

#include "base/state.h"
#include "credentials/issuer.h"
#include "policy/policy.h"

namespace sandboxctl::supervisor {

/// The host's files on which this run and later ones depend, wherever a grant may put them within reach.
struct OwnFiles {
  std::vector<std::string> hidden;     ///< Neither read nor changed: the state directory, the log, root secrets.
  std::vector<std::string> read_only;  ///< Not changed: the policy, and programs that run on the host.
  std::vector<std::string> replaced;   ///< Those of `hidden` whose place a new file takes during the run.
};

/// The parts of a run that have such files.
struct FileOwners {
  const policy::Policy& policy;
  const StateDirectory& state;
  const Environment& caller;
  const std::string& programs;  ///< The folder that holds ours.
  const std::string& log;
  const credentials::SourcePaths& credentials;
  const credentials::SourcePaths& upkeep;
};

OwnFiles list_own_files(const FileOwners& owners);

}  // namespace sandboxctl::supervisor
