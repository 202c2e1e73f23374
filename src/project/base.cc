#include "project/base.h"

#include <ranges>

#include "base/wire.h"
#include "project/stored.h"

namespace sandboxctl::project {
namespace {

constexpr const char* kProjectFact = "local.project";
constexpr const char* kBaseFact = "local.base";
constexpr const char* kRecordBlob = "local.record";
constexpr std::string_view kBaseRefPrefix = "local.base-";
constexpr uint64_t kRecordVersion = 1;
constexpr size_t kMaxRecordBytes = size_t{64} << 20;

/// If a snapshot cannot be read, any base may be its own.
std::vector<std::string> unused_bases(const workspace::Workspace& kept, const workspace::State& state, Paths used) {
  std::vector<workspace::Digest> ids = state.snapshots;
  for (const auto& [ref, id] : state.refs) {
    if (!ref.starts_with(kBaseRefPrefix)) ids.push_back(id);
  }
  for (const workspace::Digest& id : ids) {
    auto snapshot = kept.snapshot(id);
    if (!snapshot) return {};
    used.insert(snapshot->facts[kBaseFact]);
  }
  std::vector<std::string> unused;
  for (const std::string& ref : state.refs | std::views::keys) {
    if (ref.starts_with(kBaseRefPrefix) && !used.contains(ref)) unused.push_back(ref);
  }
  return unused;
}

}  // namespace

Result<std::optional<Base>> base_of(const workspace::Workspace& kept, const workspace::Snapshot& snapshot) {
  const auto ref = snapshot.facts.find(kBaseFact);
  if (ref == snapshot.facts.end()) return std::nullopt;
  const auto stored = TRY(kept.at(ref->second));
  if (!stored || !stored->blobs.contains(kRecordBlob)) {
    return Failure(Error{"the record of what the project held is gone", {}, EBADMSG});
  }
  const std::string bytes =
      TRY(TRY(workspace::Reader::open(kept)).read(stored->blobs.at(kRecordBlob), kMaxRecordBytes));
  std::string_view rest = bytes;
  if (wire::take_number(rest) != kRecordVersion) {
    return fail("a newer sandboxctl made the record of this project", "use that version");
  }
  Record record = TRY(wire::decode<Record>(rest));
  return Base{ref->second, std::move(record), stored->trees.workspace};
}

Result<std::string> rebase(const workspace::Workspace& kept, const Rebasing& wanted) {
  const workspace::Writer writer = TRY(workspace::Writer::open(kept));
  workspace::Draft base{.run = wanted.run};
  base.trees = TRY(store_listing(writer, wanted.base));
  base.blobs[kRecordBlob] = wire::encode(kRecordVersion) + wire::encode(wanted.record);
  const auto digest = audit::Sha256().add(id_of(base.trees.workspace.content)).add(base.blobs[kRecordBlob]).finish();
  std::string ref = std::string(kBaseRefPrefix) + digest.str().substr(0, 24);

  workspace::Draft next{.run = wanted.run};
  if (const workspace::Snapshot* head = wanted.head) {
    next = {head->trees, head->id, wanted.run, head->labels, head->facts};
    for (const auto& [name, content] : head->blobs) {
      next.blobs[name] = TRY(TRY(workspace::Reader::open(kept)).read(content, content.size));
    }
  }
  if (wanted.files) {
    const workspace::Trees was = totals_of(*wanted.files->first);
    const workspace::Trees is = TRY(store_listing(writer, *wanted.files->second));
    next.trees.workspace = is.workspace;
    next.trees.files = std::max(next.trees.files, was.files) - was.files + is.files;
    next.trees.bytes = std::max(next.trees.bytes, was.bytes) - was.bytes + is.bytes;
  } else if (next.facts[kBaseFact] == ref) {
    return ref;
  }
  TRY(writer.finish());

  const workspace::State state = TRY(kept.state());
  if (!state.ref(ref)) TRY(kept.commit(base, ref));
  next.facts[kProjectFact] = wanted.record.location.folder;
  next.facts[kBaseFact] = ref;
  Paths used = wanted.needed_bases;
  used.insert(ref);
  TRY(kept.commit(next, workspace::kHead, {.drop = unused_bases(kept, state, std::move(used))}));
  return ref;
}

}  // namespace sandboxctl::project
