#include "oversight/session_shelf.h"

#include <unistd.h>

#include <array>

#include "base/file.h"
#include "base/path.h"
#include "base/wire.h"
#include "manager/premises.h"

namespace sandboxctl::oversight {
namespace {

using std::chrono::nanoseconds;

class OwnShelf final : public SessionShelf {
 public:
  explicit OwnShelf(const Clock& clock) : clock_(clock) {}

  nanoseconds now() const override { return clock_.uptime(); }
  std::map<std::string, Session> all() const override { return sessions_; }
  void touch(const std::string& hash) override { sessions_.at(hash).used = now(); }

  Result<> add(const std::string& hash, const Session& session) override {
    sessions_[hash] = session;
    return {};
  }

  std::optional<Session> find(const std::string& hash) const override {
    const auto found = sessions_.find(hash);
    return found != sessions_.end() ? std::optional(found->second) : std::nullopt;
  }

  Result<> remove(const std::string& hash) override {
    sessions_.erase(hash);
    return {};
  }

 private:
  const Clock& clock_;
  std::map<std::string, Session> sessions_;
};

/// A file's time is its session's last use, so that a use cannot bring back one that another replica has just closed.
class SharedShelf final : public SessionShelf {
 public:
  SharedShelf(const StateDirectory& state, const Clock& clock) : state_(state), clock_(clock) {}

  nanoseconds now() const override { return clock_.since_epoch(); }

  Result<> add(const std::string& hash, const Session& session) override {
    const std::string content = wire::encode(File{kFormat, session.key_id, session.opened});
    TRY(publish_file(TRY(folder()).get(), hash, content, 0600, IfExists::kKeep));
    touch(hash);
    return {};
  }

  std::optional<Session> find(const std::string& hash) const override {
    const auto session = [&]() -> Result<Session> {
      constexpr size_t kMaxSessionBytes = 256;
      const Fd file = TRY(open_at(TRY(folder()).get(), hash, O_RDONLY));
      File kept = TRY(wire::decode<File>(TRY(read_all(file.get(), kMaxSessionBytes))));
      if (kept.format != kFormat) return fail("it is in another format");
      const timespec used = TRY(stat_of(file.get())).st_mtim;
      return Session{std::move(kept.key_id), kept.opened,
                     std::chrono::seconds(used.tv_sec) + nanoseconds(used.tv_nsec)};
    }();
    return session ? std::optional(*session) : std::nullopt;
  }

  std::map<std::string, Session> all() const override {
    std::map<std::string, Session> sessions;
    const auto entries = list_directory(folder().value_or(Fd()).get());
    for (const DirectoryEntry& entry : entries.value_or(std::vector<DirectoryEntry>())) {
      if (auto session = entry.name.starts_with('.') ? std::nullopt : find(entry.name)) sessions[entry.name] = *session;
    }
    return sessions;
  }

  void touch(const std::string& hash) override {
    const timespec used{std::chrono::floor<std::chrono::seconds>(now()).count()};
    if (const auto opened = folder()) utimensat(opened->get(), hash.c_str(), std::array{used, used}.data(), 0);
  }

  Result<> remove(const std::string& hash) override {
    const Fd opened = TRY(folder());
    if (unlinkat(opened.get(), hash.c_str(), 0) < 0 && errno != ENOENT) return fail_errno(errno, "end a session");
    return {};
  }

 private:
  static constexpr uint32_t kFormat = 1;

  struct File {
    uint32_t format = 0;
    std::string key_id;
    nanoseconds opened{};
  };

  Result<Fd> folder() const { return state_.folder(join_path(manager::kReplicasFolder, "sessions")); }

  const StateDirectory& state_;
  const Clock& clock_;
};

}  // namespace

std::unique_ptr<SessionShelf> make_own_shelf(const Clock& clock) { return std::make_unique<OwnShelf>(clock); }

std::unique_ptr<SessionShelf> make_shared_shelf(const StateDirectory& state, const Clock& clock) {
  return std::make_unique<SharedShelf>(state, clock);
}

}  // namespace sandboxctl::oversight
