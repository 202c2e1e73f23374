// What a bundle from another machine holds: records of snapshots, and listings of folders.

#include <sys/stat.h>

#include "fuzz/targets.h"
#include "workspace/listing.h"
#include "workspace/records.h"

namespace sandboxctl::fuzz {
namespace {

/// Whatever decodes has names that stay in their folder, and is stored again as the same thing.
void run_manifests(std::string_view input) {
  if (const auto entries = workspace::decode_listing(input)) {
    for (const workspace::Entry& entry : *entries) {
      const std::string& name = entry.name;
      CHECK(!name.empty() && name != "." && name != ".." && !name.contains('/') && !name.contains('\0'));
      CHECK(workspace::find_entry(*entries, name) == &entry && (entry.mode & (S_ISUID | S_ISGID)) == 0);
      CHECK(entry.content.data_bytes() <= entry.content.size);
    }
    CHECK(workspace::decode_listing(workspace::encode_listing(*entries).value()).value() == *entries);
  }
  if (const auto snapshot = workspace::decode_record(input)) {
    const std::string stored = workspace::encode_record(*snapshot);
    CHECK(workspace::encode_record(workspace::decode_record(stored).value()) == stored);
  }
}

}  // namespace

Target manifests_target() {
  using workspace::Kind;
  const workspace::Content sparse{8192, {{0, 10, workspace::digest_of("a")}, {4096, 20, workspace::digest_of("b")}}};
  const std::vector<workspace::Entry> entries{{"a", Kind::kFolder, 0755},
                                              {"b", Kind::kFile, 0644, {1, 2}, sparse, "", 7},
                                              {"c", Kind::kSymlink, 0777, {}, {}, "../target"}};
  const workspace::Snapshot snapshot{.tenant = "acme",
                                     .workspace = "notes",
                                     .parent = workspace::digest_of("c"),
                                     .labels = {"secret"},
                                     .facts = {{"name", "value"}},
                                     .blobs = {{"blob", sparse}}};
  return {"manifests", run_manifests, {workspace::encode_listing(entries).value(), workspace::encode_record(snapshot)}};
}

}  // namespace sandboxctl::fuzz
