#include "replicas/records.h"

#include <algorithm>

#include "manager/log.h"
#include "manager/premises.h"
#include "replicas/replicas.h"

namespace sandboxctl::replicas {

using manager::KeyRecord;
using manager::SharedSandbox;

Records::Records(Clerk::Parts parts, const audit::KeyedHash& shared_key, std::string self, Patience patience)
    : clock_(parts.clock),
      self_(std::move(self)),
      patience_(std::move(patience)),
      seal_(shared_key),
      mirror_(parts, seal_, self_.empty() ? kKeyKind : ""),
      scribe_(parts) {}

Result<std::unique_ptr<Records>> Records::open(Clerk::Parts parts, const StateDirectory& state,
                                               const audit::KeyedHash& shared_key, std::string self,
                                               Patience patience) {
  std::unique_ptr<Records> made(new Records(parts, shared_key, std::move(self), std::move(patience)));
  TRY(made->mirror_.load());
  // Only now, since its folder marks the state directory as that of replicas.
  made->runs_ = TRY(RunFiles::open(state));
  return made;
}

Result<std::unique_ptr<manager::Storage>> open_keys(const StateDirectory& state, const Environment& caller,
                                                    const Clock& clock, Poller& poller) {
  const audit::KeyedHash shared_key(TRY(manager::load_token_key(state)));
  return TRY(Records::open({caller, clock, poller}, state, shared_key, "", [] { return Uptime(kStartPatience); }));
}

Result<clerk::Answer> Records::call(const clerk::Order& order) { return scribe_.call(order, TRY(patience_())); }

void Records::tend(Uptime patience) {
  mirror_.tend(patience);
  if (to_remove_.empty() || clock_.uptime() < next_removal_) return;
  const std::string id = *to_remove_.begin();
  manager::log_if_failed("cannot forget the sandbox " + id, remove_sandbox(id));
}

Result<> Records::add_key(const KeyRecord& key) {
  const std::string name = record_name(kKeyKind, key.id);
  TRY(call(clerk::Create{{name, "", seal_.close(name, key)}}));
  return {};
}

// A key changes in no other way, so it does not matter who is first.
Result<> Records::revoke_key(const std::string& id, api::Moment when) {
  auto key = TRY(key_with_id(id));
  if (!key || key->revoked) return {};
  key->revoked = when;
  const std::string name = record_name(kKeyKind, id);
  TRY(call(clerk::Replace{{name, "", seal_.close(name, *key)}}));
  return {};
}

Result<std::optional<KeyRecord>> Records::key_with_hash(const std::string& hash) {
  const auto found = view().key_ids.find(hash);
  return found != view().key_ids.end() ? key_with_id(found->second) : std::nullopt;
}

Result<std::optional<KeyRecord>> Records::key_with_id(const std::string& id) {
  const auto found = view().keys.find(id);
  return found != view().keys.end() ? std::optional(found->second) : std::nullopt;
}

Result<std::vector<KeyRecord>> Records::keys() {
  std::vector<KeyRecord> all;
  all.reserve(view().keys.size());
  for (const auto& [id, key] : view().keys) all.push_back(key);
  std::ranges::stable_sort(all, {}, &KeyRecord::created);
  return all;
}

// A conflict may be with a change of our own whose answer was lost, or with an operator's annotation.
Result<> Records::change_held(const std::string& id, const std::function<clerk::Order(std::string)>& order_at) {
  std::string& version = held_.at(id);
  for (bool is_last_try = false;; is_last_try = true) {
    if (version.empty()) {
      const std::string name = record_name(kSandboxKind, id);
      const clerk::Stored now = TRY(answer_as<clerk::Stored>(call(clerk::Read{name})));
      if (TRY(seal_.open<SharedSandbox>(name, now.text)).keeper != self_) {
        return Failure(Error{"its record names another keeper", {}, EOWNERDEAD});
      }
      version = now.version;
    }
    auto changed = call(order_at(std::exchange(version, "")));
    if (const auto* stored = changed ? std::get_if<clerk::Stored>(&*changed) : nullptr) version = stored->version;
    if (changed) return {};
    if (changed.error().errnum != EEXIST || is_last_try) return Failure(changed.error());
  }
}

Result<> Records::write(const SharedSandbox& sandbox) {
  const std::string& id = sandbox.record.info.id;
  const std::string name = record_name(kSandboxKind, id);
  const std::string text = seal_.close(name, sandbox);
  if (!held_.emplace(id, "").second) {
    return change_held(id, [&](std::string version) { return clerk::Replace{{name, std::move(version), text}}; });
  }
  held_[id] = TRY(answer_as<clerk::Stored>(call(clerk::Create{{name, "", text}}))).version;
  return {};
}

// The cluster answers once a change is on its disks. The run comes first, so that whoever sees the sandbox finds that.
Result<> Records::put_sandbox(const manager::SandboxRecord& sandbox, Survives /*survives*/) {
  TRY(patience_());
  TRY(runs_->put(manager::latest_run_of(sandbox)));
  auto written = write({sandbox, self_});
  // A paused one may have had a release whose answer was lost.
  if (!written && written.error().errnum == EOWNERDEAD && sandbox.info.state == api::State::kRunning)
    was_ousted_ = true;
  return written;
}

Result<> Records::release(const manager::SandboxRecord& sandbox) {
  CHECK(holds(sandbox.info.id));
  auto written = write({sandbox, ""});
  if (!written && written.error().errnum != ENOENT && written.error().errnum != EOWNERDEAD) return written;
  held_.erase(sandbox.info.id);
  return {};
}

Result<> Records::remove_sandbox(const std::string& id) {
  if (!holds(id)) return {};
  auto removed = change_held(
      id, [&](std::string version) { return clerk::Remove{record_name(kSandboxKind, id), std::move(version)}; });
  if (!removed && removed.error().errnum != ENOENT && removed.error().errnum != EOWNERDEAD) {
    to_remove_.insert(id);
    next_removal_ = clock_.uptime() + std::chrono::seconds(1);
    return removed;
  }
  to_remove_.erase(id);
  held_.erase(id);
  return {};
}

// If the answer is lost, the record names this replica although it does not hold it, which counts as abandoned.
Result<> Records::claim(const std::string& id) {
  const std::string name = record_name(kSandboxKind, id);
  const std::string text = seal_.close(name, SharedSandbox{view().sandboxes.at(id).record, self_});
  const std::string& version = view().versions.at(name);
  const Error changed{"the sandbox has changed", {}, EEXIST};
  if (holds(id) || version.empty()) return Failure(changed);
  const auto claimed = answer_as<clerk::Stored>(call(clerk::Replace{{name, version, text}}));
  if (!claimed) return Failure(claimed.error().errnum == ENOENT ? changed : claimed.error());
  held_[id] = claimed->version;
  return {};
}

}  // namespace sandboxctl::replicas
