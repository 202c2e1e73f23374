// testdata/format-1 was written by the first release, and is never made again: every later one must open it.

#include "workspace/bundle.h"
#include "workspace/gc.h"
#include "workspace/manage.h"
#include "workspace/testing.h"
#include "workspace/trust.h"

namespace sandboxctl::workspace {
namespace {

constexpr const char* kFormatOne = SANDBOXCTL_SOURCE_DIR "/src/workspace/testdata/format-1";
constexpr std::string_view kFormatOneSeed = "the fixture's key is no secret..";

/// It compresses well, and is cut into several chunks.
std::string fixture_large_file() {
  std::string bytes;
  for (int i = 0; i < 12; ++i)
    bytes += noise(2000, static_cast<uint64_t>(i)) + std::string(200000, static_cast<char>(i));
  return bytes;
}

void expect_fixture_head(const Workspace& workspace) {
  const Snapshot head = must(workspace.find(kHead));
  EXPECT_EQ(head.run, "run-2");
  EXPECT_EQ(head.time, std::chrono::seconds(1'800'000'000));
  EXPECT_EQ(head.facts.at("fact"), "value");
  EXPECT_EQ(must(must(Reader::open(workspace)).read(head.blobs.at("blob"), 100)), "attached");
  EXPECT_EQ(must(workspace.state()).labels, Labels{"secret"});

  const ScratchTree out;
  must(restore(workspace, head.trees.workspace, out.fd(), {}));
  ASSERT_EQ(out.list(), (Strings{"empty", "large", "link", "sparse", "src", "src/tool", "twin", "\xff\n"}));
  for (const auto& [path, line] : picture_of(out)) EXPECT_TRUE(line.contains(" 1700000000.123456789 ")) << path;
  EXPECT_TRUE(out.read("large") == fixture_large_file());
  EXPECT_TRUE(out.read("sparse") == std::string(1 << 23, '\0') + "end");
  EXPECT_EQ(out.read("link"), "#!/bin/sh\n");
  EXPECT_EQ(out.status("twin").st_mode, S_IFREG | 0750U);
  EXPECT_EQ(out.status("twin").st_ino, out.status("src/tool").st_ino);
  // Files are cut and listed as they were then, or old and new snapshots would share nothing.
  EXPECT_FALSE(must(save(workspace, &head, {.workspace = {out.fd()}})).report.changed());

  must(restore(workspace, head.trees.home, out.fd(), {}));
  EXPECT_EQ(out.read(".agent/log"), "session\n");
}

TEST(FormatOne, TheStoreOpensWhole) {
  const ScratchTree home;
  home.write("keys/audit-signing.key", kFormatOneSeed);
  std::filesystem::copy(kFormatOne, home.path(), std::filesystem::copy_options::recursive);
  const FakeClock clock;
  const Store store = must(Store::open(Bench::open_state(home), "acme", clock));
  const Workspace workspace = must(store.find("demo"));
  const Verification found = must(verify(workspace, {}, {}));
  EXPECT_EQ(found.snapshots, 3U);
  EXPECT_EQ(found.findings.size(), 0U);
  expect_fixture_head(workspace);
  EXPECT_EQ(must(workspace.find(kPending)).run, "run-3");
  EXPECT_EQ(must(workspace.state()).history.at(0).detail, "cleared");

  const Snapshot first = must(roll_back(workspace, {}, true));
  const Reader reader = must(Reader::open(workspace));
  const Entry file = must(reader.find(first.trees.workspace, "first")).value_or(Entry());
  EXPECT_EQ(must(reader.read(file.content, 100)), "only in the first\n");
}

TEST(FormatOne, TheBundleImports) {
  const Bench bench;
  must(trust_signer(bench.store, audit::Signer(Secret(kFormatOneSeed)).public_key().hex()));
  const Fd file = must(open_at(AT_FDCWD, std::string(kFormatOne) + "/demo.bundle", O_RDONLY));
  must(import_bundle(bench.store, file.get(), {}, {}));
  expect_fixture_head(must(bench.store.find("demo")));
}

}  // namespace
}  // namespace sandboxctl::workspace
