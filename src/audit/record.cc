#include "audit/record.h"

#include <utility>

#include "base/random.h"
#include "base/text.h"

namespace sandboxctl::audit {

std::string_view to_string(Event event) {
  switch (event) {
    case Event::kStart: return "sandbox.start";
    case Event::kDecision: return "sandbox.decision";
    case Event::kEffect: return "sandbox.effect";
    case Event::kLimit: return "sandbox.limit";
    case Event::kReload: return "sandbox.reload";
    case Event::kCheckpoint: return "sandbox.checkpoint";
    case Event::kEnd: return "sandbox.end";
  }
  std::unreachable();
}

std::string_view to_string(Action action) {
  switch (action) {
    case Action::kProcessExec: return "process:exec";
    case Action::kDnsQuery: return "dns:query";
    case Action::kNetConnect: return "net:connect";
    case Action::kHttpRequest: return "http:request";
    case Action::kCredentialIssue: return "credential:issue";
    case Action::kCredentialRevoke: return "credential:revoke";
    case Action::kMcpCall: return "mcp:call";
    case Action::kGitPush: return "git:push";
    case Action::kFileRead: return "fs:read";
    case Action::kWorkspaceSave: return "workspace:save";
    case Action::kWorkspaceRestore: return "workspace:restore";
  }
  std::unreachable();
}

std::string endpoint_text(std::string_view scheme, std::string_view host, int64_t port) {
  const std::string start = scheme.empty() ? "" : strf("{}://", scheme);
  if (port == 0 || (scheme == "https" && port == 443) || (scheme == "http" && port == 80))
    return start + std::string(host);
  return host.contains(':') ? strf("{}[{}]:{}", start, host, port) : strf("{}{}:{}", start, host, port);
}

RunId RunId::random() { return RunId(to_hex(random_bytes(16))); }

Result<RunId> RunId::parse(std::string_view text) {
  if (text.size() != 32 || text.find_first_not_of("0123456789abcdef") != std::string_view::npos) {
    return fail("not a run's id");
  }
  return RunId(std::string(text));
}

}  // namespace sandboxctl::audit
