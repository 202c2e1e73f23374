#pragma once

#include <chrono>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "manager/quotas.h"
#include "policy/policy.h"

namespace sandboxctl::manager {

/// The flags of `serve`.
struct Options {
  std::string listen = "127.0.0.1:3000";
  std::string metrics_listen;
  std::string tls_certificate;
  std::string tls_key;
  std::vector<std::string> hostnames;
  std::string domain;
  uint32_t max_connections = 4096;

  std::string policies;
  policy::Tier tier = policy::Tier::kContainer;  ///< The least that a sandbox gets.
  bool allow_shared_kernel = false;
  bool allow_emulation = false;
  std::vector<std::string> allow_unenforced;

  uint32_t max_sandboxes = 1024;
  Quotas quotas;
  uint32_t pool = 4;              ///< For each tenant and template that is in use.
  std::vector<std::string> warm;  ///< TENANT/TEMPLATE: those that are always in use.
  uint32_t pool_seconds = 300;    ///< The greatest age of a waiting sandbox.
  uint32_t drain_seconds = 10;

  std::string peer_listen;  ///< Only for a replica.
  uint32_t lease_seconds = 30;
  std::map<std::string, std::string> tenant_classes;  ///< The priority class of each tenant's pods.
};

/// Whether a sandbox's system calls go to a kernel of its own.
inline bool has_own_kernel(policy::Tier tier) {
  return tier != policy::Tier::kContainer && tier != policy::Tier::kKubernetes;
}

}  // namespace sandboxctl::manager
