#include "clerk/desk.h"

#include "base/clock.h"
#include "base/timestamps.h"
#include "clerk/protocol.h"
#include "credentials/percent.h"
#include "kube/variables.h"

namespace sandboxctl::clerk {
namespace {

using boost::json::object;
using kube::Json;
using kube::text_at;

/// On each record, with its kind.
constexpr const char* kRecordLabel = "sandboxctl/record";
constexpr std::string_view kLeasePrefix = "replica-";

/// A client can make a record of some 200 kB, and a page of those must fit a reply.
constexpr size_t kRecordsInPage = 50;

/// In effect, no limit. A list brings no change until it is whole, and a long one has the replica fence itself.
constexpr std::chrono::years kLongestWatch{50};

std::string path_of(const std::string& collection, std::string_view name) {
  return strf("{}/{}", collection, credentials::percent_encoded(name));
}

Stored stored_of(const Json& map) {
  return {std::string(text_at(map, "metadata", "name")), std::string(text_at(map, "metadata", "resourceVersion")),
          std::string(text_at(map, "data", "sealed"))};
}

Json config_map_of(const Stored& record) {
  const std::string kind = record.name.substr(0, record.name.find('-'));
  return object{
      {"apiVersion", "v1"},
      {"kind", "ConfigMap"},
      {"metadata",
       object{{"name", record.name}, {"resourceVersion", record.version}, {"labels", object{{kRecordLabel, kind}}}}},
      {"data", object{{"sealed", record.text}}}};
}

Json only_at(const std::string& version) {
  if (version.empty()) return {};
  return object{
      {"apiVersion", "v1"}, {"kind", "DeleteOptions"}, {"preconditions", object{{"resourceVersion", version}}}};
}

Lease lease_of(const Json& lease) {
  const Json& seconds = kube::at(lease, "spec", "leaseDurationSeconds");
  return {std::string(text_at(lease, "spec", "holderIdentity")), std::string(text_at(lease, "metadata", "uid")),
          std::string(text_at(lease, "metadata", "resourceVersion")),
          seconds.is_int64() ? static_cast<uint32_t>(seconds.get_int64()) : 0};
}

/// A MicroTime. It is for people, and makes each renewal a change: no replica goes by another's clock.
std::string renew_time() {
  const auto now = std::chrono::floor<std::chrono::microseconds>(SystemClock().since_epoch());
  return format_rfc3339(std::chrono::floor<std::chrono::seconds>(now), strf("{:06}", now.count() % 1'000'000));
}

class Desk {
 public:
  Desk(kube::Api& api, const Namespaces& namespaces, Link& manager)
      : api_(api),
        manager_(manager),
        records_(strf("/api/v1/namespaces/{}/configmaps", namespaces.records)),
        leases_(strf("/apis/coordination.k8s.io/v1/namespaces/{}/leases", namespaces.records)),
        pods_(strf("/api/v1/namespaces/{}/pods", namespaces.pods)) {}

  Result<Answer> operator()(const Create& order) {
    return stored_of(TRY(api_.create(records_, config_map_of(order.record))));
  }

  Result<Answer> operator()(const Replace& order) {
    return stored_of(TRY(api_.update(path_of(records_, order.record.name), config_map_of(order.record))));
  }

  Result<Answer> operator()(const Read& order) { return stored_of(TRY(api_.get(path_of(records_, order.name)))); }

  Result<Answer> operator()(const Remove& order) {
    TRY(api_.remove(path_of(records_, order.name), only_at(order.version)));
    return Done{};
  }

  Result<Answer> operator()(const Follow& order) {
    const kube::Api::Selector selector{order.kind.empty() ? kRecordLabel : strf("{}={}", kRecordLabel, order.kind)};
    const auto tell = [this](const Json& map) { return manager_.send(Answer(stored_of(map))); };
    for (;;) {
      TRY(manager_.send(Answer(Listing{})));
      const std::string version = TRY(api_.visit(records_, selector, kRecordsInPage, tell));
      TRY(manager_.send(Answer(Listed{})));
      const auto watched =
          api_.watch(records_, selector, version, kube::in(kLongestWatch),
                     [&](std::string_view type, const Json& map) -> Result<bool> {
                       TRY(type == "DELETED" ? manager_.send(Answer(Remove{stored_of(map).name})) : tell(map));
                       return false;
                     });
      if (!watched && watched.error().errnum != ESTALE) return Failure(watched.error());
    }
  }

  Result<Answer> operator()(const Renew& order) {
    const Lease& asked = order.lease;
    const kube::Api::Listing listed = TRY(api_.list(leases_, {kube::kReplicaLabel}));
    Roster roster;
    for (const Json& item : listed.items) {
      Lease lease = lease_of(item);
      lease.uid == asked.uid ? void(roster.own = std::move(lease)) : roster.others.push_back(std::move(lease));
    }
    if (roster.own.uid != asked.uid) return Failure(Error{"its Lease has been deleted", {}, ENOENT});
    const std::string name = strf("{}{}", kLeasePrefix, asked.replica);
    // An update would make a Lease that has just been deleted again, but for the uid.
    const Json lease = object{{"apiVersion", "coordination.k8s.io/v1"},
                              {"kind", "Lease"},
                              {"metadata", object{{"name", name},
                                                  {"uid", roster.own.uid},
                                                  {"resourceVersion", roster.own.version},
                                                  {"labels", object{{kube::kReplicaLabel, asked.replica}}}}},
                              {"spec", object{{"holderIdentity", asked.replica},
                                              {"leaseDurationSeconds", asked.seconds},
                                              {"renewTime", renew_time()}}}};
    roster.own =
        lease_of(TRY(asked.uid.empty() ? api_.create(leases_, lease) : api_.update(path_of(leases_, name), lease)));
    return roster;
  }

  Result<Answer> operator()(const Revoke& order) {
    TRY(api_.remove(path_of(leases_, strf("{}{}", kLeasePrefix, order.lease.replica)), only_at(order.lease.version)));
    return Done{};
  }

  Result<Answer> operator()(const EndPods& order) {
    const kube::Api::Listing listed = TRY(api_.list(pods_, {strf("{}={}", kube::kReplicaLabel, order.replica)}));
    for (const Json& pod : listed.items) {
      const auto removed = api_.remove(path_of(pods_, text_at(pod, "metadata", "name")));
      if (!removed && removed.error().errnum != ENOENT) return Failure(removed.error());
    }
    return Done{};
  }

 private:
  kube::Api& api_;
  Link& manager_;
  const std::string records_;
  const std::string leases_;
  const std::string pods_;
};

}  // namespace

Result<> take_orders(kube::Api& api, const Namespaces& namespaces, Link& manager) {
  Desk desk(api, namespaces, manager);
  for (;;) {
    const Order order = TRY(manager.receive<Order>()).message;
    api.cancel_on(manager.fd());  // The manager says nothing more until it has its answer, unless it goes.
    const Result<Answer> answer = std::visit(desk, order);
    TRY(manager.send(answer ? *answer : Answer(answer.error())));
  }
}

}  // namespace sandboxctl::clerk
