// One replica's lease, and its proof that its view of the records is current.

#include <algorithm>
#include <deque>

#include "base/random.h"
#include "base/text.h"
#include "manager/log.h"
#include "manager/turn.h"
#include "replicas/records.h"
#include "replicas/replicas.h"
#include "replicas/undertaker.h"
#include "replicas/vigil.h"

namespace sandboxctl::replicas {
namespace {

constexpr size_t kNameBytes = 8;

/// Each mark is a write to the cluster, and anyone can ask for one by giving a wrong key.
constexpr std::chrono::milliseconds kLeastBetweenMarks{50};
constexpr size_t kMaxWaiting = 8192;
constexpr size_t kMaxWaitingBytes = size_t{32} << 20;

/// In tenths of a lease, after the whole of which the others take over. The last two count from when the latest renewal
/// that succeeded was asked for.
constexpr int kRenewAfter = 1;
constexpr int kGiveUpOrderAfter = 3;
constexpr int kFenceAfter = 6;
constexpr int kKillAfter = 8;

class Replica final : public manager::Peers {
 public:
  explicit Replica(const manager::Joining& joining) : joining_(joining) {}

  // With a sandbox still on record, the others must find this replica dead and clear up.
  ~Replica() override {
    if (lease_.uid.empty() || !check_lease() || records_->holds_any()) return;
    heart_.dismiss();
    auto left = heart_.call(clerk::Revoke{{name_}}, tenths(kGiveUpOrderAfter));
    if (left) left = heart_.call(clerk::Remove{record_name(kReplicaKind, name_)}, tenths(kGiveUpOrderAfter));
    if (!left) manager::log_error("cannot give up the lease", left.error());
  }

  Result<> join() {
    records_ = TRY(Records::open(clerk_parts_, joining_.state, joining_.shared_key, name_, [this]() -> Result<Uptime> {
      TRY(check_lease());
      return std::min(tenths(kGiveUpOrderAfter), last_sure() + tenths(kFenceAfter) - now());
    }));
    undertaker_.emplace(clerk_parts_, records_->view(), relay_);
    TRY(relay_.start());
    // The first call may be slow, so the time counts from a second.
    for (int calls = 0; calls < 2; ++calls) {
      renewed_ = current_ = now();
      const auto roster = answer_as<clerk::Roster>(heart_.call(clerk::Renew{lease_}, kStartPatience));
      if (!roster) return fail_within("cannot take a lease", roster.error(), "see docs/replicas.md");
      lease_.uid = roster->own.uid;
    }
    if (const auto made = heart_.call(clerk::Create{own_record()}, kStartPatience); !made) {
      return fail_within("cannot record this replica", made.error(), "see docs/replicas.md");
    }
    manager::log_line(strf("this is the replica {}, on port {}", name_, joining_.listening.peer_endpoint->port));
    return {};
  }

  const std::string& name() const override { return name_; }
  manager::Storage& storage() override { return *records_; }
  const std::map<std::string, manager::SharedSandbox>& sandboxes() const override { return records_->view().sandboxes; }
  Result<> claim(const std::string& id) override { return records_->claim(id); }
  Result<> release(const manager::SandboxRecord& sandbox) override { return records_->release(sandbox); }
  std::vector<Fd> take_arrivals() override { return relay_.take_arrivals(); }
  Uptime fence_deadline() const override { return last_sure() + tenths(kKillAfter); }

  api::Outcome<> when_current(size_t bytes, std::function<void()> then) override {
    if (waiting_.size() >= kMaxWaiting || waiting_bytes_ + bytes > kMaxWaitingBytes) {
      return api::refuse(429, "server_busy", "the server has too many requests waiting; try again");
    }
    waiting_bytes_ += bytes;
    waiting_.emplace_back(last_mark_ + 1, [this, bytes, then = std::move(then)] {
      waiting_bytes_ -= bytes;
      then();
    });
    return {};
  }

  std::vector<std::string> abandoned() const override {
    std::vector<std::string> ids;
    for (const auto& [id, shared] : sandboxes()) {
      if (shared.keeper == name_ ? !records_->holds(id) : undertaker_->is_dead(shared.keeper)) ids.push_back(id);
    }
    return ids;
  }

  api::Outcome<Fd> reach(const std::string& replica) override {
    const auto found = records_->view().replicas.find(replica);
    if (found != records_->view().replicas.end() && !undertaker_->is_dead(replica)) {
      if (auto connection = relay_.reach(found->second.endpoint)) return *std::move(connection);
    }
    return api::refuse(503, "replica_unreachable", "the replica that has this sandbox cannot be reached; try again");
  }

  Result<> check_lease() override {
    if (!loss_ && records_->was_ousted()) loss_ = Error{"another replica has taken over a sandbox of this one's"};
    if (!loss_ && now() >= last_sure() + tenths(kFenceAfter)) {
      const char* const what = renewed_ <= current_ ? "renew its lease" : "follow the records";
      loss_ = Error{strf("for {} s it could not {}", (now() - last_sure()) / std::chrono::seconds(1), what),
                    "check the API server, and start the replica again"};
    }
    return loss_ ? fail_within("this replica has fenced itself", *loss_) : Result<>();
  }

  void keep_time() override {
    if (!check_lease()) return;
    relay_.tend();
    records_->tend(tenths(kGiveUpOrderAfter));
    note_own_mark();
    heart_.check_progress(tenths(kGiveUpOrderAfter));
    if (heart_.is_busy()) return;
    // A renewal and then a mark, so that neither can keep the other waiting.
    const bool is_awaited = !waiting_.empty() && waiting_.back().first > last_mark_;
    if (std::exchange(mark_is_due_, false)) return mark();
    if (now() >= next_renewal_) return renew();
    if (is_awaited && now() >= next_mark_) mark();
  }

 private:
  Uptime now() const { return joining_.clock.uptime(); }
  Uptime tenths(int count) const { return Uptime(std::chrono::seconds(lease_.seconds)) * count / 10; }

  /// A replica whose view is stale would take revoked keys, so that counts as much as the lease.
  Uptime last_sure() const { return std::min(renewed_, current_); }

  clerk::Stored own_record() const {
    const std::string name = record_name(kReplicaKind, name_);
    return {name, "", records_->seal().close(name, ReplicaRecord{*joining_.listening.peer_endpoint, last_mark_})};
  }

  void renew() {
    next_renewal_ = now() + tenths(kRenewAfter);
    heart_.post(clerk::Renew{lease_}, [this, asked = now()](Result<clerk::Answer> answer) {
      const auto roster = answer_as<clerk::Roster>(std::move(answer));
      if (!roster && roster.error().errnum == ENOENT && !loss_) loss_ = roster.error();
      if (!roster) return manager::log_error("cannot renew the lease", roster.error());
      if (!check_lease()) return;
      renewed_ = asked;
      mark_is_due_ = true;
      const std::set<std::string> named = named_replicas();
      undertaker_->attend_to(vigil_.observe(roster->others, named, asked, now()), named);
    });
  }

  std::set<std::string> named_replicas() const {
    std::set<std::string> named;
    for (const auto& [replica, record] : records_->view().replicas) named.insert(replica);
    for (const auto& [id, shared] : sandboxes()) named.insert(shared.keeper);
    named.erase(name_);
    named.erase("");
    return named;
  }

  void mark() {
    unseen_marks_.emplace_back(++last_mark_, now());
    next_mark_ = now() + kLeastBetweenMarks;
    heart_.post(clerk::Replace{own_record()}, [this](const Result<clerk::Answer>& written) {
      if (written) return;
      next_mark_ = next_renewal_;
      manager::log_error("cannot record this replica", written.error());
    });
  }

  void note_own_mark() {
    const auto own = records_->view().replicas.find(name_);
    const uint64_t seen = own != records_->view().replicas.end() ? own->second.mark : 0;
    for (; !unseen_marks_.empty() && unseen_marks_.front().first <= seen; unseen_marks_.pop_front()) {
      current_ = unseen_marks_.front().second;
    }
    manager::Turn turn(joining_.clock);
    while (!waiting_.empty() && waiting_.front().first <= seen && turn.has_time()) {
      const auto then = std::move(waiting_.front().second);
      waiting_.pop_front();
      then();
    }
  }

  const manager::Joining joining_;
  const Clerk::Parts clerk_parts_{joining_.caller, joining_.clock, joining_.poller};
  const std::string name_ = to_hex(random_bytes(kNameBytes));
  clerk::Lease lease_{.replica = name_, .seconds = joining_.options.lease_seconds};
  std::unique_ptr<Records> records_;
  RelayProcess relay_{joining_};
  Vigil vigil_{std::chrono::seconds(lease_.seconds)};
  std::optional<Undertaker> undertaker_;
  Clerk heart_{clerk_parts_};

  Uptime renewed_{};
  Uptime current_{};  ///< All that was recorded before this has been seen.
  Uptime next_renewal_{};
  std::optional<Error> loss_;

  uint64_t last_mark_ = 0;
  Uptime next_mark_{};
  bool mark_is_due_ = false;
  std::deque<std::pair<uint64_t, Uptime>> unseen_marks_;            ///< With when each was asked for.
  std::deque<std::pair<uint64_t, std::function<void()>>> waiting_;  ///< With the mark that each waits for.
  size_t waiting_bytes_ = 0;
};

}  // namespace

Result<std::unique_ptr<manager::Peers>> join_replicas(const manager::Joining& joining) {
  auto replica = std::make_unique<Replica>(joining);
  TRY(replica->join());
  return replica;
}

}  // namespace sandboxctl::replicas
