#include "workspace/store.h"

#include <csignal>
#include <future>
#include <thread>

#include "workspace/gc.h"
#include "workspace/manage.h"
#include "workspace/testing.h"

namespace sandboxctl::workspace {
namespace {

TEST(Store, ChecksNamesAndItsFormat) {
  Bench bench;
  for (const std::string& name : Strings{"", ".", "..", "a/b", "-x", ".draft", "a b", std::string(129, 'a')}) {
    EXPECT_TRUE(fails_with(bench.store.find_or_make(name), "cannot be a name")) << name;
  }
  EXPECT_TRUE(fails_with(Store::open(bench.state, "../other", bench.clock), "cannot be a name"));
  bench.home.write("workspaces/format", "sandboxctl workspaces 2\n");
  EXPECT_TRUE(fails_with(Store::open(bench.state, "", bench.clock), "workspaces 2", "upgrade"));
}

TEST(Store, TheLockNamesItsHolderAndLastsWhileAnyCopyDoes) {
  Bench bench;
  Fd lock = must(bench.workspace.lock({"run 1234", 77}));
  Fd copy = must(duplicate(lock.get()));
  lock.close();
  EXPECT_TRUE(fails_with(bench.workspace.lock({}), "in use by run 1234 (pid 77)"));
  EXPECT_TRUE(fails_with(remove_workspace(bench.workspace, true), "in use by"));
  copy.close();
  EXPECT_FALSE(bench.workspace.holder());
  must(remove_workspace(bench.workspace, false));
  EXPECT_EQ(errnum_of(bench.workspace.lock({})), ENOENT);
}

TEST(Store, TenantsShareNothingAndRecordsCannotBeSwapped) {
  Bench bench;
  bench.files.write("a", noise(50'000));
  bench.save();
  const Snapshot head = bench.head();
  const Workspace foreign = must(must(Store::open(bench.state, "other", bench.clock)).find_or_make("w"));
  EXPECT_EQ(errnum_of(check_snapshot(foreign, head)), EBADMSG);
  EXPECT_GT(must(save(foreign, nullptr, {.workspace = {bench.files.fd()}})).report.stored_bytes, 50'000U);

  for (const Workspace& other : {foreign, must(bench.store.find_or_make("v"))}) {
    using std::filesystem::copy_options;
    std::filesystem::copy(bench.workspace.path(), other.path(),
                          copy_options::recursive | copy_options::overwrite_existing);
    EXPECT_TRUE(fails_with(other.state(), "belongs to the workspace w of the tenant default"));
    EXPECT_TRUE(fails_with(other.snapshot(head.id), "belongs to the workspace w of the tenant default"));
  }
}

TEST(Store, OnlyClearLabelRemovesALabel) {
  Bench bench;
  bench.save();
  const Snapshot clean = bench.head();
  const Snapshot labelled = must(bench.workspace.commit({.parent = clean.id, .labels = {"secret"}}, kHead));
  must(bench.workspace.commit({.labels = {"maybe"}}, kCheckpoint));
  EXPECT_EQ(must(roll_back(bench.workspace, {}, false)).id, clean.id);
  EXPECT_EQ(must(bench.workspace.state()).labels, Labels{"secret"});
  must(fork_workspace(bench.workspace, clean, "copy"));
  EXPECT_EQ(must(must(bench.store.find("copy")).state()).labels, Labels{"secret"});

  EXPECT_TRUE(fails_with(clear_label(bench.workspace, "secrte"), "does not hold", "secret"));
  must(clear_label(bench.workspace, "secret"));
  const State state = must(bench.workspace.state());
  EXPECT_EQ(state.labels, Labels());
  ASSERT_EQ(state.history.size(), 2U);
  EXPECT_EQ(state.history[1].action + " " + state.history[1].detail, "clear-label secret");
  EXPECT_TRUE(state.history[1].who.contains(strf("uid {}", getuid())));
  EXPECT_EQ(state.history[1].time, bench.clock.since_epoch());

  // The files that had it come back with it.
  EXPECT_EQ(must(fork_workspace(bench.workspace, labelled, "older")).labels, Labels{"secret"});
  must(roll_back(bench.workspace, short_id(labelled.id), false));
  EXPECT_EQ(must(bench.workspace.state()).labels, Labels{"secret"});
}

TEST(Store, WaitingWorkIsNotThrownAwayUnasked) {
  for (const std::string stake : {"pending", "unsaved-0123", ""}) {
    Bench bench;
    bench.save();
    if (!stake.empty()) must(bench.workspace.commit({.run = "r"}, stake));
    if (stake.empty()) must(publish_file(must(bench.workspace.own_folder()).get(), kUnsavedMarker, "", 0600, {}));
    must(collect_garbage(bench.store, {.keep = 1}));
    EXPECT_TRUE(fails_with(remove_workspace(bench.workspace, false), "the workspace w has", "--force"));
    EXPECT_TRUE(fails_with(roll_back(bench.workspace, kHead, false), "the workspace w has", "--force"));
    EXPECT_EQ(must(verify(bench.workspace, {}, {})).findings.size(), 0U);
    must(roll_back(bench.workspace, kHead, true));
    must(remove_workspace(bench.workspace, false));
    EXPECT_EQ(must(bench.store.names()), Strings());
  }
}

TEST(Store, RollbackMendsAStateFileAndKeepsItsLabels) {
  Bench bench;
  const Snapshot head = must(bench.workspace.commit({}, kHead, {.add_labels = {"secret"}}));
  for (const uint64_t offset : {uint64_t{3}, std::filesystem::file_size(bench.workspace.path() + "/state") + 3}) {
    flip_bit(bench.workspace.path() + "/state", offset);
    EXPECT_EQ(errnum_of(bench.workspace.state()), EBADMSG);
    EXPECT_EQ(last_good_snapshot(bench.workspace).value_or(Snapshot()).id, head.id);
    must(roll_back(bench.workspace, short_id(head.id), false));
    EXPECT_EQ(must(bench.workspace.state()).labels, Labels{"secret"});
  }
}

TEST(Gc, RemovesOnlyWhatNothingUses) {
  Bench bench;
  bench.files.write("shared", noise(100'000, 1));
  bench.files.write("old", noise(100'000, 2));
  bench.save();
  bench.files.write("old", "");
  bench.save();
  must(bench.workspace.commit({.blobs = {{"dropped", noise(100'000, 3)}}}, "base"));
  const Snapshot base = must(bench.workspace.commit({.blobs = {{"inventory", "kept"}}}, "base"));

  GcReport report = must(collect_garbage(bench.store, {}));
  EXPECT_EQ(report.snapshots_removed, 1U);
  EXPECT_EQ(report.bytes_after / 100'000, 2U);
  EXPECT_EQ(bench.packs().size(), 1U);
  report = must(collect_garbage(bench.store, {.keep = 1}));
  EXPECT_EQ(report.bytes_after / 100'000, 1U);
  EXPECT_EQ(bench.restored(), picture_of(bench.files));
  EXPECT_EQ(must(must(Reader::open(bench.workspace)).read(base.blobs.at("inventory"), 10)), "kept");

  must(fork_workspace(bench.workspace, bench.head(), "copy"));
  must(remove_workspace(bench.workspace, false));
  must(collect_garbage(bench.store, {}));
  const Workspace copy = must(bench.store.find("copy"));
  const Verification found = must(verify(copy, {}, {}));
  EXPECT_EQ(found.snapshots, 2U);
  EXPECT_EQ(found.findings.size(), 0U);
  must(remove_workspace(copy, false));
  EXPECT_EQ(must(collect_garbage(bench.store, {})).bytes_after, 0U);
}

TEST(Gc, WaitsForASaveThatHasNoRefYet) {
  Bench bench;
  bench.files.write("a", "data");
  Saved saved = must(save(bench.workspace, nullptr, {.workspace = {bench.files.fd()}}));
  std::promise<void> waiting;
  auto gc = std::async(std::launch::async,
                       [&] { return collect_garbage(bench.store, {.waiting = [&] { waiting.set_value(); }}); });
  EXPECT_EQ(waiting.get_future().wait_for(std::chrono::seconds(30)), std::future_status::ready);
  must(bench.workspace.commit({.trees = saved.trees}, kHead));
  saved.pin.reset();
  must(gc.get());
  EXPECT_EQ(bench.restored(), picture_of(bench.files));
}

TEST(Gc, RemovesNoDataIfItCannotReadARecord) {
  Bench bench;
  bench.files.write("a", "data");
  bench.save();
  bench.files.write("a", "more");
  bench.save();
  flip_bit(strf("{}/snapshots/{}", bench.workspace.path(), bench.head().id.str()), 5);
  EXPECT_TRUE(fails_with(collect_garbage(bench.store, {}), "no data was removed", "gc --keep 1"));
  EXPECT_EQ(bench.packs().size(), 2U);
  must(roll_back(bench.workspace, {}, false));
  EXPECT_EQ(must(collect_garbage(bench.store, {.keep = 1})).snapshots_removed, 1U);
  EXPECT_EQ(bench.packs().size(), 1U);
}

/// Saves generation after generation, with a gc after each, and writes each number to `told` once it is saved.
[[noreturn]] void save_generations(Bench& bench, uint64_t generation, int told) {
  for (;; ++generation) {
    for (const char* name : {"a", "d/b"}) bench.files.write(name, std::to_string(generation));
    bench.files.write("large", noise(100'000, generation));
    if (!bench.try_save() || write(told, &generation, sizeof generation) < 0) _exit(1);
    if (!collect_garbage(bench.store, {.keep = 2})) _exit(1);
  }
}

TEST(Store, AKillDuringASaveOrGcLeavesAWholeOldOrNewState) {
  Bench bench;
  std::minstd_rand random(1);  // NOLINT(cert-msc32-c,cert-msc51-cpp): seeded, to be repeatable.
  uint64_t generation = 0;
  for (int round = 0; round < 40; ++round) {
    FdPair pipe = must(make_pipe());
    const pid_t child = must(sys(fork(), "fork"));
    if (child == 0) save_generations(bench, generation + 1, pipe.second.get());
    pipe.second.close();
    const auto start = std::chrono::steady_clock::now();
    EXPECT_EQ(read(pipe.first.get(), &generation, sizeof generation), 8);
    // Somewhere in the next gc and save, however fast this disk is.
    std::this_thread::sleep_for((std::chrono::steady_clock::now() - start) * (random() % 200) / 100);
    kill(child, SIGKILL);
    int status = 0;
    waitpid(child, &status, 0);
    ASSERT_TRUE(WIFSIGNALED(status));
    while (read(pipe.first.get(), &generation, sizeof generation) > 0) {
    }

    const ScratchTree out;
    must(bench.restore_into(out));
    const uint64_t found = std::stoul(out.read("a"));
    ASSERT_TRUE(found == generation || found == generation + 1) << found << " after " << generation;
    ASSERT_TRUE(out.read("d/b") == out.read("a") && out.read("large") == noise(100'000, found));
    ASSERT_EQ(must(verify(bench.workspace, {}, {})).findings.size(), 0U);
    generation = found;
  }
}

}  // namespace
}  // namespace sandboxctl::workspace
