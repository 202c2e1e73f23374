// An approver is attached while the front holds a descriptor for it: as long as its stream is open, or for a while
// after it has asked for the list. If the front dies, the kernel detaches them all.

#include <boost/json/serialize.hpp>
#include <map>

#include "base/loose_json.h"
#include "console/kit.h"

namespace sandboxctl::console {
namespace {

constexpr std::chrono::seconds kAttachedAfterList{30};
constexpr std::chrono::milliseconds kInboxInterval{250};
constexpr size_t kMaxAnswerBytes = 4096;

struct Presence {
  Fd descriptor;
  http::Loop::Timer expiry;
};

/// By tenant.
using Presences = std::map<std::string, Presence>;

/// `then` gets no descriptor for a key that cannot approve.
void attach_approver(Exchange& exchange, std::function<void(Fd)> then) {
  if (!api::AttachApprover::kRoles.has(exchange.caller().role)) return then(Fd());
  exchange.try_ask(api::AttachApprover{}, [&exchange, then = std::move(then)](const auto& done, Fd presence) {
    done ? then(std::move(presence)) : exchange.refuse(done.error());
  });
}

using Gathered = std::function<void(const api::Outcome<api::WaitingApprovals>&)>;

void merge_into(api::WaitingApprovals& all, const api::WaitingApprovals& more) {
  auto whole = loose_json::parse_json_object(all.list);
  const auto part = loose_json::parse_json_object(more.list);
  boost::json::array* list = whole ? whole->get_object()["approvals"].if_array() : nullptr;
  if (list == nullptr || !part) return;
  const auto asks = loose_json::elements(loose_json::member(*part, "approvals"));
  list->insert(list->begin(), asks.begin(), asks.end());
  all.list = boost::json::serialize(*whole);
  all.identity += " " + more.identity;
}

/// A replica that does not answer must not keep the others' asks from being shown.
void add_other_replicas(Exchange& exchange, api::WaitingApprovals all, const Gathered& then) {
  if (all.elsewhere.empty()) return then(all);
  const std::string replica = std::move(all.elsewhere.back());
  all.elsewhere.pop_back();
  exchange.try_ask_at(replica, api::ListApprovals{.only_own_asks = true},
                      [&exchange, all = std::move(all), then](const auto& more, Fd) mutable {
                        if (more) merge_into(all, *more);
                        add_other_replicas(exchange, std::move(all), then);
                      });
}

void gather_approvals(Exchange& exchange, Gathered then) {
  exchange.try_ask(api::ListApprovals{}, [&exchange, then = std::move(then)](const auto& own, Fd) {
    own ? add_other_replicas(exchange, *own, then) : then(own);
  });
}

void list_approvals(Exchange& exchange, http::Loop& loop, Presences& presences) {
  attach_approver(exchange, [&](Fd descriptor) {
    if (descriptor) {
      Presence& presence = presences[exchange.caller().tenant];
      presence.descriptor = std::move(descriptor);
      presence.expiry = loop.after(kAttachedAfterList, [&presence] { presence.descriptor.close(); });
    }
    gather_approvals(exchange, [&exchange](const auto& waiting) {
      waiting ? reply_json_text(exchange, waiting->list) : exchange.refuse(waiting.error());
    });
  });
}

/// Sends the list whenever it has changed. Each look is a question under the client's key, so a revocation ends it.
class Inbox {
 public:
  Inbox(Exchange& exchange, front::Front& front, Fd presence)
      : exchange_(exchange), front_(front), events_(exchange, front.clock()), presence_(std::move(presence)) {}

  void look() {
    if (exchange_.has_ended()) return;
    if (exchange_.has_sent_head() && !exchange_.has_room()) return look_after(kInboxInterval);
    gather_approvals(exchange_, [this, asked = front_.clock().uptime()](const auto& waiting) {
      if (waiting) {
        const bool changed = std::exchange(identity_, waiting->identity) != waiting->identity;
        events_.send(changed ? EventSender::event("approvals", waiting->list) : "");
      } else if (waiting.error().status != 429) {
        return events_.refuse(waiting.error());
      }
      // A tenant with many workspaces takes longer to look through, and is looked through less often.
      look_after(std::clamp<Uptime>(10 * (front_.clock().uptime() - asked), kInboxInterval, std::chrono::seconds(5)));
    });
  }

 private:
  void look_after(Uptime delay) {
    timer_ = front_.loop().after(delay, [this] { look(); });
  }

  Exchange& exchange_;
  front::Front& front_;
  EventSender events_;
  Fd presence_;
  std::string identity_;
  http::Loop::Timer timer_;
};

/// A member that is not understood is refused, since it may have been meant to narrow the approval.
api::Outcome<api::AnswerApproval> parse_answer(api::AnswerApproval answer, std::string_view body) {
  const auto parsed = loose_json::parse_json_object(body.empty() ? "{}" : body);
  if (!parsed) return api::Refused(invalid("the body: " + parsed.error().message));
  for (const auto& [name, value] : parsed->get_object()) {
    if (name == "hash" && value.is_string()) {
      answer.hash = loose_json::text_of(value);
    } else if (name == "for_seconds" && answer.approve && value.is_int64() && value.get_int64() >= 0 &&
               value.get_int64() <= INT32_MAX) {
      answer.lasts = std::chrono::seconds(value.get_int64());
    } else {
      return api::Refused(invalid("the body may have `hash`, a string, and to approve `for_seconds`, a whole number"));
    }
  }
  return answer;
}

void answer_approval(bool approve, Exchange& exchange) {
  exchange.read_body(kMaxAnswerBytes, [&exchange, approve](const std::string& body) {
    const auto answer = parse_answer({exchange.parameter("approval"), approve}, body);
    answer ? pass_on(exchange, *answer) : exchange.refuse(answer.error());
  });
}

}  // namespace

Routes approval_routes(front::Front& front, const StreamLimit& streams) {
  const auto list = [&front, presences = std::make_shared<Presences>()](Exchange& exchange) {
    list_approvals(exchange, front.loop(), *presences);
  };
  const auto stream = [&front, streams](Exchange& exchange) {
    if (!streams.admit(exchange)) return;
    attach_approver(exchange, [&](Fd presence) { exchange.keep<Inbox>(exchange, front, std::move(presence)).look(); });
  };
  constexpr api::Roles kAnswerers = api::AnswerApproval::kRoles;
  return {{"GET", "/v1/approvals", api::kAnyKey, list},
          {"GET", "/v1/approvals/stream", api::kAnyKey, stream},
          {"POST", "/v1/approvals/{approval}/approve", kAnswerers, std::bind_front(answer_approval, true)},
          {"POST", "/v1/approvals/{approval}/deny", kAnswerers, std::bind_front(answer_approval, false)}};
}

}  // namespace sandboxctl::console
