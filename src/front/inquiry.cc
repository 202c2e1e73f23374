#include "front/inquiry.h"

namespace sandboxctl::front {
namespace {

/// Each further one means that the sandbox changed hands while the question was on its way.
constexpr int kMaxHops = 8;

/// For a question that names its replica. One that follows a sandbox may wait for a save, and ends with that replica.
constexpr std::chrono::seconds kNamedReplicaPatience{5};

}  // namespace

api::Refusal replica_unreachable() {
  return {503, "replica_unreachable",
          "the replica that has this sandbox does not answer; try again, since another takes over if it has died"};
}

Inquiry::Inquiry(http::Loop& loop, ManagerLink& manager, const std::string& replica, api::Question question,
                 ManagerLink::RawCallback then)
    : loop_(loop), manager_(manager), question_(std::move(question)), then_(std::move(then)) {
  if (replica.empty()) {
    pending_ = manager_.send(question_.name, question_.key, question_.body, std::bind_front(&Inquiry::hear, this));
    return;
  }
  deadline_ = loop_.after(kNamedReplicaPatience, [this] { hear(api::Refused(replica_unreachable())); });
  ask_at(replica);
}

void Inquiry::ask_at(const std::string& replica) {
  pending_ = manager_.ask(api::ReachReplica{replica}, Secret(), [this](const auto& reached, Fd socket) {
    if (!socket) return hear(api::Refused(reached ? replica_unreachable() : reached.error()));
    std::string body = wire::encode(question_);
    replica_.emplace(loop_, std::move(socket), static_cast<Listener&>(*this));
    replica_->send_head({"POST", kQuestionPath, {{"Host", "replica"}}, {true, body.size()}});
    replica_->send_data(body);
    replica_->send_end();
    wipe(body);
    on_ready();
  });
}

void Inquiry::on_ready() {
  using Kind = http::Event::Kind;
  replica_->flush();
  http::Event event = replica_->read();
  for (; event.kind == Kind::kHead || event.kind == Kind::kData; event = replica_->read()) {
    if (reply_.append(event.data).size() > api::kMaxAnswerFrame) break;
  }
  if (event.kind == Kind::kNothing) return;
  const bool is_whole = event.kind == Kind::kEnd && replica_->response().status == 200;
  auto reply = wire::decode<api::Reply>(is_whole ? reply_ : "");
  if (!reply) return hear(api::Refused(replica_unreachable()));
  if (auto* refusal = std::get_if<api::Refusal>(&reply->outcome)) return hear(api::Refused(std::move(*refusal)));
  hear(std::get<std::string>(std::move(reply->outcome)));
}

void Inquiry::hear(api::Outcome<std::string> answer, Fd descriptor) {
  replica_.reset();
  wipe(reply_);
  if (!answer && answer.error().code == api::kAskElsewhere) {
    if (++hops_ <= kMaxHops) return ask_at(answer.error().message);
    answer = api::Refused(replica_unreachable());
  }
  std::exchange(then_, nullptr)(std::move(answer), std::move(descriptor));
}

}  // namespace sandboxctl::front
