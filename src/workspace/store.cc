#include "workspace/store.h"

#include <unistd.h>

#include <algorithm>
#include <cstdio>

#include "audit/keys.h"
#include "base/beneath.h"
#include "base/file.h"
#include "base/format_mark.h"
#include "base/path.h"
#include "base/random.h"
#include "base/text.h"
#include "workspace/records.h"
#include "workspace/tenant.h"

namespace sandboxctl::workspace {
namespace {

constexpr const char* kStoreFolder = "workspaces";
constexpr std::string_view kStoreFormat = "sandboxctl workspaces 1\n";
constexpr size_t kLongestWorkspaceName = 128;

/// Gives the folder of the tenants.
Result<Fd> open_store_root(const StateDirectory& state) {
  const Fd root = TRY(state.folder(kStoreFolder));
  if (const auto known = check_format_mark(root.get(), kStoreFormat); !known) {
    return fail_within(join_path(state.path(), kStoreFolder), known.error());
  }
  return open_store_folder(root.get(), "tenants");
}

Result<std::vector<std::string>> named_folders(int parent) {
  std::vector<std::string> names;
  for (DirectoryEntry& entry : TRY(list_directory(parent))) {
    if (entry.type == S_IFDIR && check_name(entry.name)) names.push_back(std::move(entry.name));
  }
  std::ranges::sort(names);
  return names;
}

}  // namespace

Result<> check_name(std::string_view name) {
  const auto allowed = [](char c) {
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') || c == '.' || c == '_' ||
           c == '-';
  };
  if (!name.empty() && name.size() <= kLongestWorkspaceName && name[0] != '.' && name[0] != '-' &&
      std::ranges::all_of(name, allowed)) {
    return {};
  }
  return fail(strf("'{}' cannot be a name", name.substr(0, 2 * kLongestWorkspaceName)),
              strf("use up to {} ASCII letters, digits, '.', '_' and '-', and start with neither '.' nor '-'",
                   kLongestWorkspaceName));
}

Failure damaged(std::string message) { return Failure(Error{std::move(message), {}, EBADMSG}); }
bool is_damage(const Error& error) { return error.errnum == EBADMSG; }

std::string draft_name() { return ".draft-" + to_hex(random_bytes(8)); }

Result<Fd> open_store_folder(int parent, const std::string& name) {
  auto folder = open_beneath(parent, name, O_RDONLY | O_DIRECTORY);
  if (folder || folder.error().errnum != ENOENT) return folder;
  if (mkdirat(parent, name.c_str(), 0700) < 0 && errno != EEXIST) return fail_errno(errno, "make " + name);
  TRY(sys(fsync(parent), "sync the folder above {}", name));
  return open_beneath(parent, name, O_RDONLY | O_DIRECTORY);
}

Result<Fd> lock_folder(int folder, int operation) {
  Fd lock = TRY(open_at(folder, ".", O_RDONLY | O_DIRECTORY));
  TRY(sys(uninterrupted([&] { return flock(lock.get(), operation); }), "lock the workspace store"));
  return lock;
}

Result<Pin> Tenant::pin() const { return std::make_shared<const Fd>(TRY(lock_folder(folder.get(), LOCK_SH))); }

std::string Tenant::command(std::string_view words) const {
  return strf("sandboxctl workspace {}{}", words, name == kDefaultTenant ? "" : " --tenant " + name);
}

Result<> make_workspace(const Tenant& tenant, const std::string& name,
                        const std::function<Result<State>(int folder)>& fill) {
  TRY(check_name(name));
  const int parent = tenant.workspaces.get();
  const Pin pin = TRY(tenant.pin());
  const std::string draft = draft_name();
  TRY(sys(mkdirat(parent, draft.c_str(), 0700), "make the workspace {}", name));
  const auto made = [&]() -> Result<> {
    const Fd folder = TRY(open_beneath(parent, draft, O_RDONLY | O_DIRECTORY));
    TRY(sys(mkdirat(folder.get(), kRecordsFolder, 0700), "make the workspace {}", name));
    const State state = TRY(fill(folder.get()));
    TRY(write_state(tenant, name, folder.get(), state));
    // A workspace's folder is never empty, so this replaces none.
    if (renameat(parent, draft.c_str(), parent, name.c_str()) < 0) {
      if (errno != EEXIST && errno != ENOTEMPTY) return fail_errno(errno, "make the workspace " + name);
      return Failure(Error{strf("the workspace {} exists already", name), "choose another name", EEXIST});
    }
    TRY(sys(fsync(parent), "sync the workspace {}", name));
    return {};
  }();
  if (!made) std::ignore = remove_tree(parent, draft);
  return made;
}

Result<Store> Store::open(const StateDirectory& state, const std::string& tenant, const Clock& clock) {
  auto place = std::make_shared<Tenant>();
  place->name = tenant.empty() ? kDefaultTenant : tenant;
  if (auto checked = check_name(place->name); !checked) return fail_within("tenant", checked.error());
  const Fd root = TRY(open_store_root(state));
  place->path = strf("{}/{}/tenants/{}", state.path(), kStoreFolder, place->name);
  place->folder = TRY(open_store_folder(root.get(), place->name));
  place->packs = TRY(open_store_folder(place->folder.get(), "packs"));
  place->workspaces = TRY(open_store_folder(place->folder.get(), "names"));
  place->signer = TRY(audit::load_signer(state));
  place->clock = &clock;
  return Store(std::move(place));
}

Result<std::vector<std::string>> Store::tenants(const StateDirectory& state) {
  const Fd root = TRY(open_store_root(state));
  return named_folders(root.get());
}

Result<std::vector<std::string>> Store::names() const { return named_folders(tenant_->workspaces.get()); }

Result<Workspace> Store::find(const std::string& name) const {
  if (auto checked = check_name(name); !checked) return fail_within("workspace", checked.error());
  auto folder = open_beneath(tenant_->workspaces.get(), name, O_RDONLY | O_DIRECTORY);
  if (folder) return Workspace(tenant_, name, std::move(*folder));
  if (folder.error().errnum != ENOENT) return fail_within(tenant_->path, folder.error());
  const auto similar = closest(name, TRY(names()));
  return Failure(Error{strf("there is no workspace {}{}", name,
                            tenant_->name == kDefaultTenant ? "" : " in the tenant " + tenant_->name),
                       similar ? strf("did you mean {}?", *similar) : "`sandboxctl workspace list` shows them all",
                       ENOENT});
}

Result<Workspace> Store::find_or_make(const std::string& name) const {
  auto found = find(name);
  if (found || found.error().errnum != ENOENT) return found;
  const auto made = make_workspace(*tenant_, name, [](int /*folder*/) -> Result<State> { return State{}; });
  if (!made && made.error().errnum != EEXIST) return Failure(made.error());
  return find(name);
}

}  // namespace sandboxctl::workspace
