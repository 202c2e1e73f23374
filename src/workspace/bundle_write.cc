#include "base/file.h"
#include "base/wire.h"
#include "workspace/bundle.h"
#include "workspace/bundle_format.h"
#include "workspace/content_walk.h"
#include "workspace/manage.h"
#include "workspace/records.h"

namespace sandboxctl::workspace {

Result<uint64_t> write_bundle(const Workspace& workspace, const Snapshot& head, int file, const Progress& progress) {
  const Pin pin = TRY(workspace.place()->pin());
  Transfer transfer = TRY(prepare_transfer(workspace, head));
  drop_local_parts(transfer);
  const auto objects = TRY(Objects::open(workspace.place()));

  BundleContents contents{workspace.name(), {transfer.labels.begin(), transfer.labels.end()}};
  std::vector<Objects::Place> places;
  std::unordered_set<const PackRow*> listed;
  audit::Sha256 heads;
  const auto list_chunks = [&](const Content& content) -> Result<> {
    for (const Extent& extent : content.extents) {
      const Objects::Place place = TRY(objects->locate(extent.chunk));
      if (!listed.insert(place.row).second) continue;
      places.push_back(place);
      heads.add(raw_bytes(&place.row->head));
      contents.stored_bytes += place.row->head.stored_size;
    }
    return {};
  };
  ContentWalk walk(objects, list_chunks, {});
  for (const auto& [ref, snapshot] : transfer.refs) {
    TRY(walk.add(snapshot));
    contents.refs.push_back({ref, encode_record(snapshot)});
  }
  contents.chunks = places.size();
  contents.heads = heads.finish();

  audit::Signer& signer = *workspace.place()->signer;
  const audit::PublicKey& key = signer.public_key();
  const std::string pem = key.pem();
  const std::string header = wire::encode(BundleHeader{pem, wire::encode(contents)});
  if (header.size() > kMaxBundleHeader) return fail("the workspace has too many refs for a bundle");
  const auto header_size = static_cast<uint32_t>(header.size());
  std::string out(kBundleMagic);
  out.append(raw_bytes(&header_size)).append(header);
  out += signer.sign_document(kBundleKind, digest_of(header));

  uint64_t written = 0;
  for (const Objects::Place& place : places) {
    out += raw_bytes(&place.row->head);
    out += TRY(objects->read_stored(place));
    if (out.size() < kMaxChunk) continue;
    TRY(write_all(file, out));
    written += out.size();
    out.clear();
    if (progress) progress(0, written);
  }
  TRY(write_all(file, out));
  return written + out.size();
}

}  // namespace sandboxctl::workspace
