#pragma once

/// Policies for common tools, fitted to the caller's own set-up. Configuration files are read here, and no program is
/// run. No secret goes into a policy. See docs/presets.md.

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/environment.h"
#include "base/secret.h"
#include "names/address.h"
#include "names/host.h"

namespace sandboxctl::presets {

enum class Auth { kKey, kLogin };

using Resolve = std::vector<names::IpAddress> (*)(const names::HostName&);

struct Request {
  std::vector<std::string> presets;       ///< Each is one of preset_names().
  std::optional<Auth> auth;               ///< For an agent. Without it, whichever the caller has.
  std::optional<std::string> repository;  ///< For `github`: [HOST/]OWNER/NAME.
  const Environment& caller;
  std::string home;     ///< Absolute and normal, as are the next two.
  std::string project;  ///< The current folder. A sandbox may have written what is in it.
  std::string program;  ///< sandboxctl itself.
  Resolve resolve;      ///< Asked only about the caller's own mirrors.
};

struct Written {
  std::string policy;                ///< YAML that loads.
  std::vector<std::string> folders;  ///< What it grants that may not exist yet, and should be private.
  std::vector<std::string> notes;    ///< For the user. They may quote the user's files.
  std::string example;               ///< A command to try.
};

std::vector<std::string> preset_names();

/// The preset that opens a well-known host.
std::optional<std::string_view> preset_for(std::string_view host);

/// One policy for all the presets. Their order and repeats make no difference.
Result<Written> write_policy(const Request& request);

/// The secret with which the caller's pip (`python`) or npm (`node`) logs in to the registry at `url`, in the form
/// that the preset's capability injects.
Result<Secret> registry_secret(const Request& request, std::string_view url);

/// The system's resolver. Gives nothing if it fails.
std::vector<names::IpAddress> resolve_on_host(const names::HostName& host);

}  // namespace sandboxctl::presets
