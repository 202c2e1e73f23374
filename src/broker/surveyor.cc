#include "broker/surveyor.h"

#include "base/wire.h"
#include "mcp/address.h"

namespace sandboxctl::broker {

Surveyor::Surveyor(http::Loop& loop, Fd client, const policy::Mcp& policy, mcp::Connect connect, BuildOf build_of)
    : loop_(loop),
      client_(loop, std::move(client), *this),
      policy_(policy),
      connect_(std::move(connect)),
      build_of_(std::move(build_of)) {
  client_.output() = strf("{}\n", mcp::kLinesAccepted);
  survey_next();
}

void Surveyor::survey_next() {
  survey_.reset();
  if (found_.size() == policy_.servers.size()) {
    client_.output() += wire::encode(found_);
    complete_ = true;
    return on_ready();
  }
  const policy::McpServer& server = policy_.servers[found_.size()];
  survey_ = std::make_unique<mcp::Survey>(loop_, server, connect_, [this, &server](Result<policy::McpPin> pin) {
    Surveyed& found = found_.emplace_back(Surveyed{server.name});
    if (pin) {
      found.outcome = policy::LockedServer{*std::move(pin), build_of_(server.name)};
    } else {
      found.outcome = pin.error();
    }
    next_ = loop_.after({}, [this] { survey_next(); });
  });
}

void Surveyor::on_ready() {
  http::Stream::Input input = http::Stream::Input::kArrived;
  for (; input == http::Stream::Input::kArrived; input = client_.read()) client_.consume(client_.input().size());
  // Only after the client's own end, or it would take ours for a session that was cut short.
  if (client_.flush() && client_.unsent() == 0 && input == http::Stream::Input::kEnded &&
      std::exchange(complete_, false)) {
    client_.end_output();
  }
}

}  // namespace sandboxctl::broker
