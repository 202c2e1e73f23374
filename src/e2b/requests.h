#pragma once

/// What E2B's SDKs send to the control API, as requests for the manager. A member that is null counts as absent. One
/// that is unknown is refused, since it might be a restriction that the client relies on.

#include <span>

#include "api/sandboxes.h"

namespace sandboxctl::e2b {

/// The two versions of a route differ in their timeouts' default.
inline constexpr std::chrono::seconds kTimeoutOfV1{15};
inline constexpr std::chrono::seconds kTimeoutOfV2{300};

api::Outcome<api::CreateSandbox> parse_create(std::string_view body, std::chrono::seconds default_timeout);

/// The member `name` of a body that has no other. An empty body has no member.
api::Outcome<std::chrono::seconds> parse_timeout(std::string_view body, std::string_view name,
                                                 std::optional<std::chrono::seconds> if_absent);

/// The timeout of a connect or a resume.
api::Outcome<std::chrono::seconds> parse_connect(std::string_view body, std::chrono::seconds default_timeout);

api::Outcome<> check_pause(std::string_view body);

/// The query of GET /v2/sandboxes.
api::Outcome<api::ListSandboxes> parse_listing(std::span<const api::Pair> query);

}  // namespace sandboxctl::e2b
