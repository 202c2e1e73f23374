// How sandboxes pass between replicas.

#include "manager/fleet.h"
#include "manager/keys.h"
#include "manager/log.h"

namespace sandboxctl::manager {
namespace {

constexpr std::chrono::seconds kRestAfterFailedRelease{1};

api::Refused is_moving() { return api::refuse(503, kSandboxMoving, "the sandbox is changing replicas; try again"); }

}  // namespace

const SharedSandbox* Fleet::find_shared(const std::string& id) const {
  if (parts_.peers == nullptr || members_.contains(id)) return nullptr;
  const auto found = parts_.peers->sandboxes().find(id);
  return found != parts_.peers->sandboxes().end() ? &found->second : nullptr;
}

std::vector<const SandboxRecord*> Fleet::shared_of_tenant(const std::string& tenant) const {
  std::vector<const SandboxRecord*> records;
  if (parts_.peers == nullptr) return records;
  for (const auto& [id, shared] : parts_.peers->sandboxes()) {
    if (shared.record.tenant == tenant && !members_.contains(id)) records.push_back(&shared.record);
  }
  return records;
}

std::string Fleet::keeper_of(const std::string& id) const {
  const SharedSandbox* shared = find_shared(id);
  return shared == nullptr || shared->keeper == parts_.peers->name() ? "" : shared->keeper;
}

api::Outcome<Fleet::Member*> Fleet::hold(const std::string& tenant, const std::string& id) {
  TRY(find(tenant, id));
  const SharedSandbox* shared = find_shared(id);
  if (shared == nullptr && members_.at(id).is_leaving) return is_moving();
  if (shared == nullptr) return &members_.at(id);
  if (shared->keeper == parts_.peers->name()) return is_moving();  // It has just been released, or killed.
  if (!shared->keeper.empty()) return api::refuse(421, api::kAskElsewhere, shared->keeper);
  const auto claimed = parts_.peers->claim(id);
  if (claimed) return &add_paused(shared->record);
  if (claimed.error().errnum == EEXIST) return is_moving();
  log_error("cannot claim the sandbox " + id, claimed.error());
  return api::refuse(503, "no_storage", "the server cannot change its records; try again");
}

// So that any replica can resume it, whatever becomes of this one.
void Fleet::release_paused() {
  if (parts_.clock.uptime() < next_release_) return;
  Turn turn(parts_.clock);
  for (auto entry = members_.begin(); entry != members_.end() && turn.has_time();) {
    if (entry->second.phase != Phase::kPaused) {
      ++entry;
    } else if (const auto released = parts_.peers->release(entry->second.record)) {
      entry = members_.erase(entry);
    } else {
      entry->second.is_leaving = true;
      next_release_ = parts_.clock.uptime() + kRestAfterFailedRelease;
      return log_error("cannot release the sandbox " + entry->first, released.error());
    }
  }
}

// Every replica tries, and one wins each. keep_time() then forgets or releases them.
void Fleet::take_over() {
  Turn turn(parts_.clock);
  const api::Moment today = moment_now(parts_.clock);
  std::vector<std::string> ids = parts_.peers->abandoned();
  for (const auto& [id, shared] : parts_.peers->sandboxes()) {
    if (shared.keeper.empty() && has_expired(shared.record, today)) ids.push_back(id);
  }
  for (const std::string& id : ids) {
    if (!turn.has_time()) return;
    const SharedSandbox* shared = find_shared(id);
    if (shared == nullptr) continue;
    const auto claimed = parts_.peers->claim(id);
    if (claimed || claimed.error().errnum != EEXIST) {
      log_if_failed("cannot take over the sandbox " + id, claimed ? recover_one(shared->record) : claimed);
    }
  }
}

}  // namespace sandboxctl::manager
