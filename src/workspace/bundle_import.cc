#include <unistd.h>

#include <algorithm>
#include <unordered_set>

#include "base/wire.h"
#include "workspace/bundle.h"
#include "workspace/bundle_format.h"
#include "workspace/content_walk.h"
#include "workspace/manage.h"
#include "workspace/records.h"
#include "workspace/trust.h"

namespace sandboxctl::workspace {
namespace {

Failure bad_bundle(std::string_view why) {
  return fail(strf("the bundle is damaged: {}", why), "copy it again, or have it made again");
}

/// Up to `size` bytes: fewer only at the end.
Result<std::string> read_some(int file, size_t size) {
  std::string bytes(size, '\0');
  size_t done = 0;
  while (done < size) {
    const ssize_t count =
        TRY(sys(uninterrupted([&] { return read(file, bytes.data() + done, size - done); }), "read the bundle"));
    if (count == 0) break;
    done += static_cast<size_t>(count);
  }
  bytes.resize(done);
  return bytes;
}

Result<std::string> read_exactly(int file, size_t size) {
  std::string bytes = TRY(read_some(file, size));
  if (bytes.size() != size) return bad_bundle("it ends too soon");
  return bytes;
}

template <typename T>
Result<T> read_raw(int file) {
  T value{};
  TRY(read_exactly(file, sizeof value)).copy(reinterpret_cast<char*>(&value), sizeof value);
  return value;
}

Result<> read_magic(int file) {
  const std::string magic = TRY(read_some(file, kBundleMagic.size()));
  if (magic == kBundleMagic) return {};
  if (magic.starts_with(kBundleMagic.substr(0, kBundleMagic.rfind(' ') + 1))) {
    return fail("the bundle is in a format that this release does not know", "upgrade sandboxctl");
  }
  return fail("this is not a workspace bundle", "make one with `sandboxctl workspace bundle NAME FILE`");
}

Result<BundleContents> read_signed_contents(const Store& store, int file, std::string& signer) {
  TRY(read_magic(file));
  const auto size = TRY(read_raw<uint32_t>(file));
  if (size > kMaxBundleHeader) return bad_bundle("its header is too large");
  const std::string bytes = TRY(read_exactly(file, size));
  const std::string signature = TRY(read_exactly(file, kSignatureSize));
  const auto header = wire::decode<BundleHeader>(bytes);
  const auto key = audit::PublicKey::from_pem(header ? header->key : "");
  if (!key || !key->signed_document(kBundleKind, digest_of(bytes), signature)) {
    return bad_bundle("its header is not as it was signed");
  }
  signer = key->hex();
  if (!TRY(is_trusted(store, signer))) {
    return fail(strf("the bundle's signer is not trusted: its fingerprint is {}", signer),
                strf("if `sandboxctl workspace trust` prints the same on the sender's machine, trust it with:\n  {}",
                     store.place()->command("trust " + signer)));
  }
  auto contents = wire::decode<BundleContents>(header->contents);
  if (!contents) return bad_bundle("its header is malformed");
  return contents;
}

Result<Transfer> transfer_in(const BundleContents& contents) {
  Transfer transfer{.labels = {contents.labels.begin(), contents.labels.end()}};
  for (const auto& [ref, record] : contents.refs) {
    auto snapshot = decode_record(record);
    if (!snapshot || !check_name(ref) || ref == kCheckpoint || awaits_operator(ref)) {
      return bad_bundle("a snapshot's record is malformed");
    }
    transfer.refs[ref] = std::move(*snapshot);
  }
  if (!transfer.refs.contains(kHead)) return bad_bundle("it has no head");
  // Whoever signed it, it may not name a folder of this host for `workspace apply`.
  drop_local_parts(transfer);
  return transfer;
}

using ChunkIds = std::unordered_set<Digest, DigestHash>;

Result<ChunkIds> take_chunks(Objects& objects, int file, const BundleContents& contents, const Progress& progress) {
  PackWriter pack(objects.tenant());
  ChunkIds taken;
  audit::Sha256 heads;
  uint64_t bytes = 0;
  for (uint64_t i = 0; i < contents.chunks; ++i) {
    const auto head = TRY(read_raw<ChunkHead>(file));
    bytes += head.stored_size;
    if (!head.has_sound_sizes() || bytes > contents.stored_bytes) return bad_bundle("a chunk's size is wrong");
    const std::string stored = TRY(read_exactly(file, head.stored_size));
    if (!decode_chunk(head, stored)) return bad_bundle("a chunk does not match its hash");
    heads.add(raw_bytes(&head));
    taken.insert(head.id);
    if (!TRY(objects.holds(head.id)) && pack.claim(head.id)) TRY(pack.add(head, stored));
    if (progress) progress(0, bytes);
  }
  if (heads.finish() != contents.heads) return bad_bundle("its data is not what was signed");
  if (!TRY(read_some(file, 1)).empty()) return bad_bundle("something follows its end");
  TRY(pack.finish());
  return taken;
}

}  // namespace

Result<Imported> import_bundle(const Store& store, int file, const std::optional<std::string>& name,
                               const Progress& progress) {
  Imported imported;
  const BundleContents contents = TRY(read_signed_contents(store, file, imported.signer));
  Transfer transfer = TRY(transfer_in(contents));
  const std::string chosen = name.value_or(contents.workspace);
  TRY(check_name(chosen));
  if (store.find(chosen)) {
    return fail(strf("the workspace {} exists already", chosen),
                strf("give another name: {}", store.place()->command("import BUNDLE NEW")));
  }

  const Pin pin = TRY(store.place()->pin());
  const ChunkIds carried = TRY(take_chunks(*TRY(Objects::open(store.place())), file, contents, progress));
  const auto objects = TRY(Objects::open(store.place()));
  // By naming a hash alone, a bundle could otherwise take another workspace's files, and leave their labels behind.
  const auto check = [&](const Content& content) -> Result<> {
    const auto is_carried = [&](const Extent& extent) { return carried.contains(extent.chunk); };
    return std::ranges::all_of(content.extents, is_carried) ? objects->check(content) : damaged("its data is missing");
  };
  ContentWalk walk(objects, check, {});
  for (const auto& [ref, snapshot] : transfer.refs) {
    const auto checked = walk.add(snapshot);
    if (!checked) return is_damage(checked.error()) ? bad_bundle(checked.error().message) : Failure(checked.error());
  }
  imported.head = TRY(receive_transfer(*store.place(), chosen, std::move(transfer),
                                       {"import", strf("of {}, signed by {}", contents.workspace, imported.signer)}));
  return imported;
}

}  // namespace sandboxctl::workspace
