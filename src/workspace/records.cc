#include "workspace/records.h"

#include "base/beneath.h"
#include "base/file.h"
#include "base/wire.h"
#include "workspace/listing.h"

namespace sandboxctl::workspace {
namespace {

constexpr std::string_view kRecordKind = "snapshot 1";
constexpr std::string_view kStateKind = "workspace 1";
constexpr size_t kMaxRecordBytes = size_t{1} << 20;
constexpr size_t kMaxStateBytes = size_t{1} << 28;

// These three are the stored format: a change needs a new version.
struct StoredPair {
  std::string name;
  std::string value;
};

struct StoredRecord {
  std::string tenant;
  std::string workspace;
  std::optional<Digest> parent;
  std::chrono::nanoseconds time;
  std::string run;
  std::vector<std::string> labels;
  std::vector<StoredPair> facts;
  std::vector<StoredPair> blobs;
  std::string workspace_root;
  std::string home_root;
  uint64_t files;
  uint64_t bytes;
};

struct StoredState {
  std::string tenant;
  std::string workspace;
  std::vector<StoredPair> refs;
  std::vector<Digest> snapshots;
  std::vector<std::string> labels;
  std::vector<Event> history;
};

bool load_content(std::string_view bytes, Content& content) {
  auto taken = decode_content(bytes);
  if (taken) content = std::move(*taken);
  return taken.has_value();
}

std::string seal(const Tenant& tenant, std::string_view kind, const std::string& body) {
  return body + tenant.signer->sign_document(kind, digest_of(body));
}

/// The body, if the signature is ours.
std::optional<std::string_view> unseal(const audit::PublicKey& key, std::string_view kind, std::string_view sealed) {
  if (sealed.size() < kSignatureSize) return std::nullopt;
  const std::string_view body = sealed.substr(0, sealed.size() - kSignatureSize);
  if (!key.signed_document(kind, digest_of(body), sealed.substr(body.size()))) return std::nullopt;
  return body;
}

Result<std::string> read_sealed(const Workspace& workspace, const std::string& name, size_t limit) {
  auto bytes = read_file(workspace.folder(), name, limit);
  if (bytes) return bytes;
  if (bytes.error().errnum == ENOENT) return damaged(strf("{}/{} is missing", workspace.path(), name));
  if (bytes.error().errnum == EFBIG) return damaged(strf("{}/{} is too large", workspace.path(), name));
  return fail_within(workspace.path(), bytes.error());
}

Failure not_as_signed(const Workspace& workspace, const std::string& name) {
  return damaged(strf("{}/{} is damaged: it is not as this state directory's key signed it", workspace.path(), name));
}

Failure misplaced(const Workspace& workspace, const std::string& name, std::string_view tenant,
                  std::string_view owner) {
  return damaged(strf("{}/{} belongs to the workspace {} of the tenant {}", workspace.path(), name, owner, tenant));
}

}  // namespace

Digest digest_of(std::string_view bytes) { return audit::Sha256().add(bytes).finish(); }

std::string encode_record(const Snapshot& snapshot) {
  StoredRecord stored{.tenant = snapshot.tenant,
                      .workspace = snapshot.workspace,
                      .parent = snapshot.parent,
                      .time = snapshot.time,
                      .run = snapshot.run,
                      .labels = {snapshot.labels.begin(), snapshot.labels.end()},
                      .workspace_root = encode_content(snapshot.trees.workspace.content),
                      .home_root = encode_content(snapshot.trees.home.content),
                      .files = snapshot.trees.files,
                      .bytes = snapshot.trees.bytes};
  for (const auto& [name, value] : snapshot.facts) stored.facts.push_back({name, value});
  for (const auto& [name, content] : snapshot.blobs) stored.blobs.push_back({name, encode_content(content)});
  return wire::encode(stored);
}

std::optional<Snapshot> decode_record(std::string_view body) {
  if (body.size() > kMaxRecordBytes) return std::nullopt;
  const auto stored = wire::decode<StoredRecord>(body);
  if (!stored) return std::nullopt;
  Snapshot snapshot{.id = digest_of(body),
                    .tenant = stored->tenant,
                    .workspace = stored->workspace,
                    .parent = stored->parent,
                    .time = stored->time,
                    .run = stored->run,
                    .labels = {stored->labels.begin(), stored->labels.end()},
                    .trees = {.files = stored->files, .bytes = stored->bytes}};
  for (const auto& [name, value] : stored->facts) snapshot.facts[name] = value;
  for (const auto& [name, value] : stored->blobs) {
    if (!load_content(value, snapshot.blobs[name])) return std::nullopt;
  }
  if (!load_content(stored->workspace_root, snapshot.trees.workspace.content) ||
      !load_content(stored->home_root, snapshot.trees.home.content)) {
    return std::nullopt;
  }
  return snapshot;
}

Result<Digest> write_record(const Tenant& tenant, int folder, const Snapshot& snapshot) {
  const std::string body = encode_record(snapshot);
  if (body.size() > kMaxRecordBytes) return fail(strf("the snapshot's record is over {} bytes", kMaxRecordBytes));
  const Digest id = digest_of(body);
  const Fd records = TRY(open_beneath(folder, kRecordsFolder, O_RDONLY | O_DIRECTORY));
  const std::string sealed = seal(tenant, kRecordKind, body);
  const auto written = publish_file(records.get(), id.str(), sealed, 0600, IfExists::kReplace);
  if (!written) return fail_within("cannot store the snapshot's record", written.error());
  return id;
}

Result<Snapshot> read_record(const Workspace& workspace, const Digest& id) {
  const std::string name = strf("{}/{}", kRecordsFolder, id.str());
  const std::string sealed = TRY(read_sealed(workspace, name, kMaxRecordBytes + kSignatureSize));
  const auto body = unseal(workspace.place()->signer->public_key(), kRecordKind, sealed);
  auto snapshot = body ? decode_record(*body) : std::nullopt;
  if (!snapshot) return not_as_signed(workspace, name);
  if (snapshot->tenant != workspace.tenant() || snapshot->workspace != workspace.name()) {
    return misplaced(workspace, name, snapshot->tenant, snapshot->workspace);
  }
  if (snapshot->id != id) return damaged(strf("{}/{} holds another snapshot", workspace.path(), name));
  return std::move(*snapshot);
}

Result<> write_state(const Tenant& tenant, const std::string& name, int folder, const State& state) {
  StoredState stored{tenant.name, name, {}, state.snapshots, {state.labels.begin(), state.labels.end()}, state.history};
  for (const auto& [ref, id] : state.refs) stored.refs.push_back({ref, id.str()});
  const std::string sealed = seal(tenant, kStateKind, wire::encode(stored));
  if (2 * sealed.size() > kMaxStateBytes) {
    return fail(strf("the history of {} is too long", name), "shorten it: " + tenant.command("gc --keep 100"));
  }
  const auto written = publish_file(folder, kStateFile, sealed + sealed, 0600, IfExists::kReplace);
  if (!written) return fail_within("cannot update the workspace " + name, written.error());
  return {};
}

Result<State> read_state(const Workspace& workspace, bool one_copy_will_do) {
  const std::string file = TRY(read_sealed(workspace, kStateFile, kMaxStateBytes));
  const std::string_view first = std::string_view(file).substr(0, file.size() / 2);
  const std::string_view second = std::string_view(file).substr(first.size());
  const audit::PublicKey& key = workspace.place()->signer->public_key();
  auto body = unseal(key, kStateKind, first);
  if (!body) body = unseal(key, kStateKind, second);
  if (!body || (first != second && !one_copy_will_do)) return not_as_signed(workspace, kStateFile);

  auto stored = wire::decode<StoredState>(*body);
  if (!stored) return not_as_signed(workspace, kStateFile);
  if (stored->tenant != workspace.tenant() || stored->workspace != workspace.name()) {
    return misplaced(workspace, kStateFile, stored->tenant, stored->workspace);
  }
  State state{{}, std::move(stored->snapshots), {stored->labels.begin(), stored->labels.end()}, stored->history};
  for (const auto& [ref, id] : stored->refs) state.refs.emplace(ref, TRY(Digest::parse(id)));
  return state;
}

}  // namespace sandboxctl::workspace
