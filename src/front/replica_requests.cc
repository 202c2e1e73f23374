#include "front/replica_requests.h"

#include "front/inquiry.h"
#include "front/passage.h"

namespace sandboxctl::front {
namespace {

/// On each request that is passed on. No header with this prefix goes into a sandbox.
constexpr const char* kPassedOnHeader = "E2b-Passed-On";

http::RequestHead head_for_replica(const Exchange& exchange) {
  const http::RequestHead& request = exchange.request();
  http::RequestHead head{request.method, request.target, {{kPassedOnHeader, "1"}}, request.body};
  if (!exchange.header("Host")) head.headers.push_back({"Host", "localhost"});
  for (http::Header& header : end_to_end(request.headers)) head.headers.push_back(std::move(header));
  head.websocket = request.method == "GET" && http::has_member(request.headers, "upgrade", "websocket");
  return head;
}

}  // namespace

void pass_to_replica(http::Loop& loop, Exchange& exchange, const std::string& replica) {
  if (exchange.is_from_replica()) return exchange.refuse(replica_unreachable());
  exchange.try_ask(api::ReachReplica{replica}, [&loop, &exchange](const auto& reached, Fd socket) {
    if (!socket) return exchange.refuse(reached ? replica_unreachable() : reached.error());
    exchange.keep<Passage>(loop, exchange, std::move(socket), head_for_replica(exchange), end_to_end,
                           [&exchange](std::string_view) { exchange.refuse(replica_unreachable()); });
  });
}

bool is_question_of_replica(const Exchange& exchange) {
  return exchange.is_from_replica() && !exchange.header(kPassedOnHeader) && exchange.path() == kQuestionPath;
}

void answer_replica(ManagerLink& manager, Exchange& exchange) {
  exchange.read_body(api::kMaxQuestionFrame, [&manager, &exchange](std::string body) {
    auto question = wire::decode<api::Question>(body);
    wipe(body);
    if (!question) return exchange.refuse({400, "malformed_request", question.error().message});
    const auto answer = [&exchange](api::Outcome<std::string> outcome, Fd) {
      const api::Reply reply = outcome ? api::Reply{0, *std::move(outcome)} : api::Reply{0, outcome.error()};
      exchange.reply(200, {}, wire::encode(reply));
    };
    exchange.keep<ManagerLink::Pending>(manager.send(question->name, question->key, std::move(question->body), answer));
  });
}

}  // namespace sandboxctl::front
