#include "replicas/mirror.h"

#include "manager/log.h"

namespace sandboxctl::replicas {
namespace {

std::pair<std::string, std::string> kind_and_id(const std::string& name) {
  const size_t dash = std::min(name.find('-'), name.size());
  return {name.substr(0, dash), name.substr(std::min(dash + 1, name.size()))};
}

}  // namespace

Result<> View::put(const Seal& seal, const clerk::Stored& stored) {
  const auto [kind, id] = kind_and_id(stored.name);
  remove(stored.name);
  if (kind == kKeyKind) {
    manager::KeyRecord key = TRY(seal.open<manager::KeyRecord>(stored.name, stored.text));
    key_ids[key.hash] = id;
    keys.emplace(id, std::move(key));
  } else if (kind == kSandboxKind) {
    sandboxes.emplace(id, TRY(seal.open<manager::SharedSandbox>(stored.name, stored.text)));
  } else if (kind == kReplicaKind) {
    replicas.emplace(id, TRY(seal.open<ReplicaRecord>(stored.name, stored.text)));
  } else {
    return {};
  }
  versions.emplace(stored.name, stored.version);
  return {};
}

void View::remove(const std::string& name) {
  if (versions.erase(name) == 0) return;
  const auto [kind, id] = kind_and_id(name);
  if (kind == kKeyKind) key_ids.erase(keys.extract(id).mapped().hash);
  if (kind == kSandboxKind) sandboxes.erase(id);
  if (kind == kReplicaKind) replicas.erase(id);
}

Result<> Mirror::load() {
  follow();
  while (!is_loaded_ && !fault_of_load_) {
    TRY(parts_.poller.dispatch(std::chrono::seconds(1)));
    clerk_.check_progress(kStartPatience);
  }
  if (!fault_of_load_) return {};
  return fail_within("cannot read the replicas' records", *fault_of_load_, "see docs/replicas.md");
}

void Mirror::tend(Uptime patience) {
  clerk_.check_progress(patience);
  if (!clerk_.is_busy() && parts_.clock.uptime() >= next_try_) follow();
}

void Mirror::follow() {
  next_try_ = parts_.clock.uptime() + std::chrono::seconds(1);
  clerk_.post(clerk::Follow{kind_}, std::bind_front(&Mirror::hear, this));
}

void Mirror::hear(Result<clerk::Answer> answer) {
  if (!answer && is_loaded_) return manager::log_error("cannot follow the replicas' records", answer.error());
  View& changing = next_ ? *next_ : view_;
  if (!answer) {
    fault_of_load_ = answer.error();
  } else if (std::holds_alternative<clerk::Listing>(*answer)) {
    next_.emplace();
  } else if (std::holds_alternative<clerk::Listed>(*answer) && next_) {
    view_ = *std::exchange(next_, std::nullopt);
    is_loaded_ = true;
  } else if (const auto* removed = std::get_if<clerk::Remove>(&*answer)) {
    changing.remove(removed->name);
  } else if (const auto* stored = std::get_if<clerk::Stored>(&*answer)) {
    const auto taken = changing.put(seal_, *stored);
    if (!taken && !is_loaded_ && taken.error().errnum == EPROTO) {
      fault_of_load_ = taken.error();
    } else {
      manager::log_if_failed("", taken);
    }
  }
}

}  // namespace sandboxctl::replicas
