#include "unpack/unpack.h"

#include <openssl/crypto.h>

#include <algorithm>
#include <cstdio>

#include "base/file.h"
#include "confine/landlock.h"
#include "confine/privileges.h"
#include "confine/seccomp.h"
#include "unpack/digest.h"
#include "unpack/manifest.h"
#include "unpack/sources.h"

namespace sandboxctl::unpack {
namespace {

using images::Unpacked;

Result<Unpacked> describe(const Tree& tree, images::Description description) {
  if (TRY(list_directory(tree.fd())).empty()) return fail("it holds no file");
  description.bytes = tree.bytes();
  description.entries = tree.entries();
  return Unpacked{std::move(description), tree.notes()};
}

/// `kind` keeps the digests of archives, of folders and of configurations apart.
Result<Unpacked> describe_plain_root(const images::Job& job, const Tree& tree, std::string_view kind,
                                     const std::string& digest) {
  if (job.tag) return fail("it is a root file system, which has no tags", "leave --tag out");
  return describe(tree, {.digest = Digest::of(strf("{} {}", kind, digest))});
}

Result<> apply_layer(int layout, const Layer& layer, Tree& tree) {
  tree.begin_layer();
  if (TRY(add_archive(TRY(open_blob(layout, layer.blob)).get(), tree)) == layer.diff_id) return {};
  return fail("it does not match its diff id", "fetch the image again");
}

Result<Unpacked> unpack_layout(const images::Job& job, int layout, int work) {
  const Manifest manifest = TRY(read_manifest(layout, job.tag));
  if (std::ranges::count(job.cached, manifest.description.digest) != 0) return Unpacked{manifest.description};
  Tree tree = TRY(Tree::make(work, images::kRootFolder, job.limits));
  for (size_t i = 0; i < manifest.layers.size(); ++i) {
    const auto applied = apply_layer(layout, manifest.layers[i], tree);
    if (!applied) return fail_within(strf("layer {}", i + 1), applied.error());
  }
  if (const auto made = tree.ensure_folder(manifest.description.directory); !made)
    return fail_within("WorkingDir", made.error());
  return describe(tree, manifest.description);
}

}  // namespace

Result<> confine_unpacker(int source, int work) {
  using confine::Landlock;
  if (OPENSSL_init_crypto(OPENSSL_INIT_NO_LOAD_CONFIG, nullptr) != 1) return fail("cannot start OpenSSL");
  umask(022);
  Landlock rights = TRY(Landlock::make());
  if (S_ISDIR(TRY(stat_of(source)).st_mode)) TRY(rights.allow(source, Landlock::Access::kRead));
  TRY(rights.allow(work, Landlock::Access::kEverything));
  TRY(confine::drop_privileges());
  TRY(rights.enforce());
  return confine::apply_filter(confine::Filter::kUnpacker);
}

Result<Unpacked> unpack_image(const images::Job& job, int source, int work) {
  if (S_ISDIR(TRY(stat_of(source)).st_mode)) {
    if (is_layout(source)) return unpack_layout(job, source, work);
    Tree tree = TRY(Tree::make(work, images::kRootFolder, job.limits));
    return describe_plain_root(job, tree, "folder", TRY(add_folder(source, tree)));
  }
  // An archive is read once, so it can be a pipe. Only then does it show whether it is the root or holds one.
  Tree outer = TRY(Tree::make(work, "archive", job.limits));
  const std::string digest = TRY(add_archive(source, outer));
  if (is_layout(outer.fd())) return unpack_layout(job, outer.fd(), work);
  TRY(sys(renameat(work, "archive", work, images::kRootFolder), "move the root"));
  return describe_plain_root(job, outer, "archive", digest);
}

}  // namespace sandboxctl::unpack
