#include "workspace/bundle.h"

#include "base/wire.h"
#include "workspace/bundle_format.h"
#include "workspace/chunk.h"
#include "workspace/testing.h"
#include "workspace/trust.h"

namespace sandboxctl::workspace {
namespace {

std::string bundle_of(const Bench& bench) {
  const Fd file = must(open_at(bench.home.fd(), "bundle", O_WRONLY | O_CREAT | O_TRUNC, 0600));
  must(write_bundle(bench.workspace, bench.head(), file.get(), {}));
  return bench.home.read("bundle");
}

Result<Imported> import_bytes(const Bench& bench, std::string_view bytes, const std::string& name = "new") {
  FdPair pipe = must(make_pipe());
  must(write_all(pipe.second.get(), bytes));
  pipe.second.close();
  return import_bundle(bench.store, pipe.first.get(), name, {});
}

TEST(Bundle, CarriesFilesLabelsAndBlobsButNothingLocalOnceItsSignerIsTrusted) {
  Bench here;
  here.files.write("d/a", "data");
  here.save();
  must(here.workspace.commit({}, "local.base"));
  must(here.workspace.commit({.run = "r"}, kPending));
  must(here.workspace.commit(
      {.trees = here.head().trees, .facts = {{"local.project", "/srv/app"}, {"k", "v"}}, .blobs = {{"b", "blob"}}},
      kHead, {.add_labels = {"secret"}}));
  const std::string bundle = bundle_of(here);
  EXPECT_FALSE(bundle.contains("/srv/app"));

  Bench there;
  const std::string signer = must(own_fingerprint(here.store));
  must(trust_signer(must(Store::open(there.state, "other", there.clock)), signer));
  EXPECT_TRUE(fails_with(import_bytes(there, bundle), signer, "sandboxctl workspace trust " + signer));
  EXPECT_TRUE(there.packs().empty());
  must(trust_signer(there.store, signer));
  EXPECT_TRUE(fails_with(import_bytes(there, bundle, "w"), "exists already"));
  must(import_bytes(there, bundle));

  there.workspace = must(there.store.find("new"));
  EXPECT_EQ(there.restored(), picture_of(here.files));
  EXPECT_EQ(there.head().facts, (std::map<std::string, std::string>{{"k", "v"}}));
  EXPECT_EQ(must(must(Reader::open(there.workspace)).read(there.head().blobs.at("b"), 10)), "blob");
  const State state = must(there.workspace.state());
  EXPECT_EQ(state.labels, Labels{"secret"});
  EXPECT_EQ(state.refs.size(), 1U);
  EXPECT_EQ(state.history.at(0).detail, "of w, signed by " + signer);

  must(distrust_signer(there.store, signer));
  EXPECT_TRUE(fails_with(import_bytes(there, bundle, "again"), "not trusted"));
}

TEST(Bundle, AnyChangedMissingOrExtraByteIsRefusedAndLeavesNothing) {
  Bench here;
  here.files.write("a", std::string(300, 'z'));
  here.save();
  const std::string bundle = bundle_of(here);
  Bench there;
  must(trust_signer(there.store, must(own_fingerprint(here.store))));
  for (size_t offset = 0; offset < bundle.size(); ++offset) {
    std::string changed = bundle;
    changed[offset] = static_cast<char>(changed[offset] ^ (1 << offset % 8));
    ASSERT_FALSE(import_bytes(there, changed)) << offset;
    ASSERT_FALSE(import_bytes(there, bundle.substr(0, offset))) << offset;
  }
  EXPECT_TRUE(fails_with(import_bytes(there, bundle + "x"), "follows its end"));
  EXPECT_TRUE(fails_with(import_bytes(there, "sandboxctl bundle 2\n"), "format", "upgrade"));
  EXPECT_EQ(must(there.store.names()), Strings{"w"});
  EXPECT_TRUE(there.packs().empty());
  must(import_bytes(there, bundle));
}

TEST(Bundle, ATrustedSignerCannotNameALocalFolderOrLeaveDataOut) {
  Bench bench;
  const auto signed_bundle = [&](const Snapshot& head) {
    audit::Signer& signer = *bench.store.place()->signer;
    const BundleContents contents{.refs = {{kHead, encode_record(head)}}, .heads = digest_of("")};
    const std::string header = wire::encode(BundleHeader{signer.public_key().pem(), wire::encode(contents)});
    const auto size = static_cast<uint32_t>(header.size());
    return strf("{}{}{}{}", kBundleMagic, raw_bytes(&size), header,
                signer.sign_document(kBundleKind, digest_of(header)));
  };
  const Snapshot hollow{.trees = {.workspace = {.content = {1, {{0, 1, digest_of("x")}}}}}};
  EXPECT_TRUE(fails_with(import_bytes(bench, signed_bundle(hollow)), "its data is missing"));
  bench.files.write("a", "another workspace's");
  bench.save();
  EXPECT_TRUE(fails_with(import_bytes(bench, signed_bundle({.trees = bench.head().trees})), "its data is missing"));
  EXPECT_TRUE(must(import_bytes(bench, signed_bundle({.facts = {{"local.project", "/etc"}}}))).head.facts.empty());
}

}  // namespace
}  // namespace sandboxctl::workspace
