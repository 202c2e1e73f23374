#include "mcp/client.h"

#include <algorithm>

namespace sandboxctl::mcp {

Server* Servers::find(std::string_view name) {
  if (const auto known = servers_.find(name); known != servers_.end()) return &known->second;
  const auto declared = std::ranges::find(settings_.policy.servers, name, &policy::McpServer::name);
  if (declared == settings_.policy.servers.end()) return nullptr;
  const auto pin = std::ranges::find(settings_.pins, name, &policy::McpPin::server);
  return &servers_.try_emplace(declared->name, commons_, *declared, pin == settings_.pins.end() ? nullptr : &*pin)
              .first->second;
}

decide::Decision<Server*> Servers::need(std::string_view name) {
  if (Server* server = find(name)) return server;
  const auto refused =
      commons_.decider.mcp_call({.server = name}, std::unexpected(decide::McpRules::undeclared_server(name)));
  return std::unexpected(refused.error());
}

void Servers::tick() {
  for (auto& [name, server] : servers_) server.tick();
}

bool Client::flush() {
  broken_ = broken_ || !stream_.flush() || stream_.unsent() > kMaxUnread || !output_share_.grow_to(stream_.unsent());
  if (stream_.unsent() == 0) output_share_.release();
  return !broken_;
}

Message Client::refuse_text(Server& server, const jsonrpc::Malformed& fault) {
  Refusal refusal = malformed(fault.code, strf("The message is refused: {}.", fault.words));
  if (fault.past_limit) refusal.denial.reason = decide::Reason::kRequestTooLarge;
  refusal.denial = server.record_refusal("", "", std::move(refusal.denial));
  return error_message(fault.id, refusal);
}

}  // namespace sandboxctl::mcp
