#pragma once

/// What the supervisor and its broker say to each other. The supervisor sends one Config, and then ToBroker messages.
/// FromBroker is the whole table of what the broker can ask for, and the supervisor checks each again.

#include "audit/writer.h"
#include "broker/server_messages.h"
#include "certificates/authority.h"
#include "channel/channel.h"
#include "channel/messages.h"
#include "credentials/lease.h"
#include "decide/decider.h"
#include "gateway/gateway.h"
#include "policy/policy.h"

namespace sandboxctl::broker {

/// The descriptors that the broker is started with.
inline constexpr int kSupervisorFd = 3;
inline constexpr int kChannelFd = 4;

/// With this argument the program is no broker. It is sent the time in seconds, and answers with AuthorityMade.
inline constexpr std::string_view kAuthorityFlag = "--make-authority";
using AuthorityMade = std::variant<Error, Secret>;

inline constexpr size_t kMaxFrameToBroker = size_t{256} * 1024 * 1024;
inline constexpr size_t kMaxFrameFromBroker = size_t{128} * 1024;

/// It comes with the audit log's descriptor.
struct Config {
  std::optional<uint32_t> user;  ///< The id to take, if the broker was started by root.
  policy::Network network;
  policy::Credentials credentials;  ///< Without their sources.
  policy::Resources resources;
  gateway::Settings gateway;
  certificates::Authority authority;
  audit::Handover log;
  channel::Transfer transfer;
  policy::Budgets budgets;
  decide::Behaviour behaviour;
  ServersConfig servers;
};

/// Close every connection, write the last records, answer with Finished, and exit.
struct Finish {};

using ToBroker = std::variant<channel::ToInit, credentials::LeaseAnswer, audit::Checkpoint, Finish, decide::Answer,
                              decide::ApproverAttached, decide::Successor, SandboxLaunched>;

/// The broker is confined and serving.
struct Ready {};

struct CheckpointWanted {
  audit::Position position;
};

/// A checkpoint is in the log. The supervisor syncs it, so that no request waits for the disk.
struct CheckpointWritten {};

/// The answer to a decide::Successor.
struct ReloadDone {
  std::variant<Error, decide::Reloaded> outcome;
};

/// The broker's last message, asked for or not.
struct Finished {
  decide::Summary summary;
  std::optional<Error> error;      ///< Why it stopped, if nobody asked it to. With errnum EPIPE, init has gone.
  std::vector<std::string> notes;  ///< For the operator, of MCP servers. Each may have several lines, and quote one.
};

using FromBroker =
    std::variant<Ready, channel::CommandEvent, credentials::LeaseRequest, CheckpointWanted, CheckpointWritten, Finished,
                 decide::Ask, decide::AskWithdrawn, ReloadDone, SandboxWanted, SandboxDone>;

}  // namespace sandboxctl::broker
