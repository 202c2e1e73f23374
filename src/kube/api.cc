#include "kube/api.h"

#include <poll.h>

#include <boost/json/serialize.hpp>

#include "base/random.h"
#include "base/text.h"
#include "credentials/percent.h"
#include "credentials/spellings.h"

namespace sandboxctl::kube {
namespace {

using namespace std::chrono_literals;

constexpr std::chrono::seconds kRequestPatience{30};
constexpr size_t kMaxReplyBytes = size_t{16} << 20;
/// Of objects that are kept whole, and of those that are only visited.
constexpr size_t kMaxListed = 100'000;
constexpr size_t kMaxVisited = 10'000'000;

Result<std::string> read_body(Call& call) {
  for (std::string body;;) {
    const std::string_view piece = TRY(call.read());
    if (piece.empty()) return body;
    if (body.append(piece).size() > kMaxReplyBytes) return fail("the API server's reply is too long");
  }
}

/// `status` is the Status object that came with the code, if one did.
Failure refusal(int64_t code, const Json& status) {
  const std::string_view message = text_at(status, "message");
  Error error{strf("the API server answered {}{}{:.1000}", code, message.empty() ? "" : ": ", message)};
  if (code == 401) error.remedy = "log in to the cluster again";
  if (code == 401 || code == 403) error.errnum = EACCES;
  if (code == 404) error.errnum = ENOENT;
  if (code == 409) error.errnum = EEXIST;
  if (code == 410) error.errnum = ESTALE;
  return Failure(std::move(error));
}

/// Objects that are made at once race to be counted in a ResourceQuota. The loser gets a conflict, and is not made.
bool is_about_quota(const Json& status) { return text_at(status, "details", "kind").ends_with("resourcequotas"); }

std::string query_for(const Api::Selector& selector) {
  return strf("?labelSelector={}&fieldSelector={}", credentials::percent_encoded(selector.labels),
              credentials::percent_encoded(selector.fields));
}

/// With jitter, so that many runs do not come back at once.
std::chrono::milliseconds retry_delay(const http::ResponseHead& reply) {
  const auto stated = http::list_members(reply.headers, "retry-after");
  const std::chrono::seconds delay(stated.empty() ? 1 : parse_integer<uint16_t>(stated[0]).value_or(1));
  return delay + std::chrono::milliseconds(static_cast<uint8_t>(random_bytes(1)[0]));
}

/// Gives each line of one watch to `take`. False if the watch ended before that said to stop.
Result<bool> read_events(Call& call, const std::function<Result<bool>(const Json&)>& take) {
  for (std::string pending;;) {
    const auto piece = call.read();
    if (piece ? piece->empty() : piece.error().errnum == EPIPE) return false;
    if (!piece) return Failure(piece.error());
    if (pending.append(*piece).size() > kMaxReplyBytes) return fail("an event from the API server is too long");
    for (size_t end = 0; (end = pending.find('\n')) != std::string::npos; pending.erase(0, end + 1)) {
      const auto event = loose_json::parse_json_object(std::string_view(pending).substr(0, end));
      if (!event) return fail_within("an event from the API server", event.error());
      if (TRY(take(*event))) return true;
    }
  }
}

}  // namespace

Result<> Api::pause(std::chrono::milliseconds time) {
  pollfd cancelled{.fd = cancel_, .events = POLLIN};
  if (poll(&cancelled, 1, static_cast<int>(time.count())) <= 0) return {};
  return Failure(Error{"the run has ended", {}, ECANCELED});
}

Result<std::unique_ptr<Call>> Api::start(const http::RequestHead& head, std::string_view body, Deadline deadline) {
  bool was_refused = false;
  for (bool is_renewed = false;;) {
    const auto asked = std::chrono::steady_clock::now();
    const Credential credential = TRY(credentials_(std::exchange(was_refused, false)));
    deadline += std::chrono::steady_clock::now() - asked;  // An exec plugin has a time limit of its own.
    auto call = std::make_unique<Call>(loop_, server_, deadline, head.method == "GET" ? cancel_ : -1);
    TRY(call->send(head, body, credential));
    const http::ResponseHead reply = call->reply();
    if (head.websocket ? reply.status == 101 : reply.status / 100 == 2) return call;
    const Json status = loose_json::parse_json(read_body(*call).value_or("")).value_or(Json());
    call.reset();

    const bool is_busy = reply.status == 429 || (reply.status == 409 && is_about_quota(status)) ||
                         (head.method == "GET" && reply.status >= 502 && reply.status <= 504);
    const auto delay = retry_delay(reply);
    if (reply.status == 401 && !std::exchange(is_renewed, true)) {
      was_refused = true;
    } else if (is_busy && std::chrono::steady_clock::now() + delay < deadline) {
      TRY(pause(delay));
    } else {
      return refusal(reply.status, status);
    }
  }
}

Result<Json> Api::exchange(const std::string& method, const std::string& path, const Json& body) {
  const auto call = TRY(start({method, path, {{"Accept", "application/json"}, {"Content-Type", "application/json"}}},
                              body.is_null() ? "" : boost::json::serialize(body), in(kRequestPatience)));
  auto reply = loose_json::parse_json_object(TRY(read_body(*call)));
  if (!reply) return fail_within("the API server's reply", reply.error());
  return reply;
}

Result<std::string> Api::visit(const std::string& collection, const Selector& selector, size_t page_size,
                               const std::function<Result<>(const Json&)>& take) {
  std::string next;
  for (size_t asked = 0; asked < kMaxVisited; asked += page_size) {
    const Json page = TRY(get(strf("{}{}&limit={}&continue={}", collection, query_for(selector), page_size, next)));
    for (const Json& item : elements(member(page, "items"))) TRY(take(item));
    next = credentials::percent_encoded(text_at(page, "metadata", "continue"));
    if (next.empty()) return std::string(text_at(page, "metadata", "resourceVersion"));
  }
  return fail(strf("the API server lists more than {} objects", kMaxVisited));
}

Result<Api::Listing> Api::list(const std::string& collection, const Selector& selector) {
  constexpr size_t kPageSize = 500;
  Listing listing;
  listing.version = TRY(visit(collection, selector, kPageSize, [&](const Json& item) -> Result<> {
    if (listing.items.size() == kMaxListed) return fail(strf("the API server lists more than {} objects", kMaxListed));
    listing.items.push_back(item);
    return {};
  }));
  return listing;
}

Result<> Api::watch(const std::string& collection, const Selector& selector, std::string version, Deadline deadline,
                    const Watcher& watcher) {
  const auto take = [&](const Json& event) -> Result<bool> {
    const Json& object = member(event, "object");
    const std::string_view type = text_at(event, "type");
    const Json& code = member(object, "code");
    if (type == "ERROR") return refusal(code.is_int64() ? code.get_int64() : 500, object);
    version = text_at(object, "metadata", "resourceVersion");
    return type == "BOOKMARK" ? Result<bool>(false) : watcher(type, object);
  };
  for (bool is_first = true;; is_first = false) {
    if (!is_first) TRY(pause(200ms));
    const std::string path = strf("{}{}&watch=true&allowWatchBookmarks=true&resourceVersion={}", collection,
                                  query_for(selector), credentials::percent_encoded(version));
    const auto call = start({"GET", path, {{"Accept", "application/json"}}}, "", deadline);
    // The server may be restarting.
    const bool is_away = !call && (call.error().errnum == EPIPE || call.error().errnum == EHOSTUNREACH);
    if (is_away && std::chrono::steady_clock::now() < deadline) continue;
    if (!call) return Failure(call.error());
    if (TRY(read_events(**call, take))) return {};
  }
}

Result<> Api::observe(const std::string& collection, const std::string& name, Deadline deadline,
                      const Observer& observer) {
  const Selector selector{.fields = "metadata.name=" + name};
  for (;;) {
    const Listing now = TRY(list(collection, selector));
    if (TRY(observer(now.items.empty() ? Json() : now.items[0]))) return {};
    auto watched = watch(collection, selector, now.version, deadline,
                         [&](std::string_view type, const Json& object) -> Result<bool> {
                           if (TRY(observer(object))) return true;
                           return type == "DELETED" ? observer(Json()) : Result<bool>(false);
                         });
    if (watched || watched.error().errnum != ESTALE) return watched;
    TRY(pause(200ms));
  }
}

Result<std::unique_ptr<http::Stream>> Api::open_websocket(const std::string& path, const std::string& protocol) {
  const std::string key(credentials::to_base64(random_bytes(16)).reveal());
  const http::RequestHead head{
      .method = "GET",
      .target = path,
      .headers = {{"Sec-WebSocket-Version", "13"}, {"Sec-WebSocket-Key", key}, {"Sec-WebSocket-Protocol", protocol}},
      .websocket = true};
  const auto call = TRY(start(head, "", in(kRequestPatience)));
  if (!http::has_member(call->reply().headers, "sec-websocket-protocol", protocol)) {
    return fail(strf("the API server does not speak {}", protocol));
  }
  return call->release_stream();
}

}  // namespace sandboxctl::kube
