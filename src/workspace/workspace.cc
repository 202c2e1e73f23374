#include <unistd.h>

#include <algorithm>

#include "base/file.h"
#include "base/text.h"
#include "workspace/records.h"
#include "workspace/tenant.h"
#include "workspace/writer.h"

namespace sandboxctl::workspace {
namespace {

constexpr const char* kLockFile = "lock";
constexpr const char* kOwnFolder = "own";
constexpr size_t kHolderSize = 256;
constexpr size_t kShortestPrefix = 4;

// These locks belong to the open file, as flock's do, and can be asked about without being taken.
struct flock whole_file_lock() { return {.l_type = F_WRLCK, .l_whence = SEEK_SET}; }

/// From /etc/passwd alone: the name service would load libraries, and may ask the network.
std::string this_user() {
  const std::string uid = std::to_string(getuid());
  const std::string users = read_file(AT_FDCWD, "/etc/passwd", size_t{1} << 24).value_or("");
  for (const std::string_view line : split(users, '\n')) {
    const auto fields = split(line, ':');
    if (fields.size() > 2 && fields[2] == uid) return strf("{} (uid {})", fields[0], uid);
  }
  return "uid " + uid;
}

}  // namespace

std::string short_id(const Digest& id) { return id.str().substr(0, 12); }

std::optional<Digest> State::ref(const std::string& name) const {
  const auto found = refs.find(name);
  return found == refs.end() ? std::nullopt : std::optional(found->second);
}

std::vector<Digest> held_snapshots(const State& state) {
  std::vector<Digest> ids = state.snapshots;
  for (const auto& [name, id] : state.refs) {
    if (std::ranges::find(ids, id) == ids.end()) ids.push_back(id);
  }
  return ids;
}

Workspace::Workspace(std::shared_ptr<const Tenant> tenant, std::string name, Fd folder)
    : tenant_(std::move(tenant)), name_(std::move(name)), folder_(std::make_shared<const Fd>(std::move(folder))) {}

const std::string& Workspace::tenant() const { return tenant_->name; }
std::string Workspace::path() const { return strf("{}/names/{}", tenant_->path, name_); }
std::string Workspace::own_path() const { return strf("{}/{}", path(), kOwnFolder); }
Result<Fd> Workspace::own_folder() const { return open_store_folder(folder(), kOwnFolder); }

Result<Fd> Workspace::lock(const Holder& holder) const {
  // So that nobody sees the lock before it names its holder.
  const Fd turn = TRY(lock_folder(folder(), LOCK_EX));
  struct stat named{};
  if (fstatat(tenant_->workspaces.get(), name_.c_str(), &named, AT_SYMLINK_NOFOLLOW) < 0 ||
      named.st_ino != TRY(stat_of(folder())).st_ino) {
    return Failure(Error{strf("the workspace {} has just been removed", name_), "try again", ENOENT});
  }
  Fd file = TRY(open_at(folder(), kLockFile, O_RDWR | O_CREAT, 0600));
  struct flock range = whole_file_lock();
  if (fcntl(file.get(), F_OFD_SETLK, &range) == 0) {
    // A full disk must not stand in the way of `rm`.
    if (!rename_holder(file.get(), holder)) std::ignore = ftruncate(file.get(), 0);
    return file;
  }
  if (errno != EAGAIN && errno != EACCES) return fail_errno(errno, "lock the workspace " + name_);
  const Holder other = this->holder().value_or(Holder{"a run that has just ended"});
  return Failure(Error{strf("the workspace {} is in use by {} (pid {})", name_, other.run, other.pid),
                       strf("wait for that to end, or work on a copy: {}", tenant_->command("fork " + name_ + " NEW")),
                       EWOULDBLOCK});
}

Result<> Workspace::rename_holder(int lock, const Holder& holder) {
  std::string line = strf("{} {}", holder.pid, holder.run);
  line.resize(kHolderSize, ' ');
  TRY(sys(pwrite(lock, line.data(), line.size(), 0), "name the workspace's holder"));
  return {};
}

std::optional<Holder> Workspace::holder() const {
  const auto file = open_at(folder(), kLockFile, O_RDONLY);
  struct flock range = whole_file_lock();
  if (!file || fcntl(file->get(), F_OFD_GETLK, &range) < 0 || range.l_type == F_UNLCK) return std::nullopt;
  const std::string line = read_all(file->get(), kHolderSize).value_or("");
  const size_t space = line.find(' ');
  if (space == std::string::npos) return Holder{"another process"};
  return Holder{std::string(trim(line.substr(space))), parse_integer<int>(line.substr(0, space)).value_or(0)};
}

Result<State> Workspace::state() const { return read_state(*this, false); }
Result<Snapshot> Workspace::snapshot(const Digest& id) const { return read_record(*this, id); }

Result<std::optional<Snapshot>> Workspace::at(const std::string& ref) const {
  const auto id = TRY(state()).ref(ref);
  if (!id) return std::optional<Snapshot>();
  return std::optional(TRY(snapshot(*id)));
}

Result<Snapshot> Workspace::find(const std::string& text) const {
  const State now = TRY(read_state(*this, true));
  if (const auto id = now.ref(text)) return snapshot(*id);
  std::vector<Digest> matches = held_snapshots(now);
  const std::string prefix = to_lower(text);
  std::erase_if(matches,
                [&](const Digest& id) { return text.size() < kShortestPrefix || !id.str().starts_with(prefix); });
  if (matches.size() == 1) return snapshot(matches[0]);
  if (matches.size() > 1) return fail(strf("several snapshots of {} start with {}", name_, text), "give more digits");
  if (text == kHead) return fail(strf("nothing has been saved in the workspace {} yet", name_));
  return fail(strf("the workspace {} has no snapshot {}", name_, text),
              strf("`{}` lists them", tenant_->command("show " + name_)));
}

Result<> edit_state(const Workspace& workspace, bool repair, const std::function<Result<>(State&)>& edit) {
  const Fd turn = TRY(lock_folder(workspace.folder(), LOCK_EX));
  State state = TRY(read_state(workspace, repair));
  TRY(edit(state));
  return write_state(*workspace.place(), workspace.name(), workspace.folder(), state);
}

void add_event(const Tenant& tenant, State& state, Event event) {
  event.who = this_user();
  event.time = tenant.clock->since_epoch();
  state.history.push_back(std::move(event));
}

Result<> apply_update(const Workspace& workspace, const Update& update, State& state) {
  for (const auto& [ref, id] : update.set) {
    TRY(check_name(ref));
    Labels labels = TRY(workspace.snapshot(id)).labels;
    if (ref != kHead || state.ref(kHead) == id) continue;
    state.labels.merge(labels);
    if (std::ranges::find(state.snapshots, id) == state.snapshots.end()) state.snapshots.push_back(id);
  }
  for (const std::string& ref : update.drop) state.refs.erase(ref);
  for (const auto& [ref, id] : update.set) state.refs[ref] = id;
  state.labels.insert(update.add_labels.begin(), update.add_labels.end());
  if (update.event) add_event(*workspace.place(), state, *update.event);
  return {};
}

Result<> Workspace::update(const Update& update) const {
  Pin pin;
  if (!update.set.empty()) pin = TRY(tenant_->pin());
  return edit_state(*this, false, [&](State& state) { return apply_update(*this, update, state); });
}

Result<Snapshot> Workspace::commit(const Draft& draft, const std::string& ref, Update also) const {
  const Pin pin = TRY(tenant_->pin());
  Snapshot made{.tenant = tenant(),
                .workspace = name_,
                .parent = draft.parent,
                .time = tenant_->clock->since_epoch(),
                .run = draft.run,
                .labels = draft.labels,
                .facts = draft.facts,
                .trees = draft.trees};
  if (!draft.blobs.empty()) {
    const Writer writer = TRY(Writer::open(*this));
    for (const auto& [blob, bytes] : draft.blobs) {
      Content content = TRY(writer.add_bytes(bytes));
      made.blobs[blob] = std::move(content);
    }
    TRY(writer.finish());
  }
  made.id = TRY(write_record(*tenant_, folder(), made));
  also.set[ref] = made.id;
  TRY(update(also));
  return made;
}

}  // namespace sandboxctl::workspace
