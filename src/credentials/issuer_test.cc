#include "credentials/issuer.h"

#include <thread>

#include "base/testing.h"
#include "base/text.h"
#include "base/wire.h"
#include "credentials/sources.h"

namespace sandboxctl::credentials {
namespace {

using namespace std::chrono_literals;

class IssuerTest : public testing::Test {
 protected:
  IssuerTest() { caller_.set("PATH", "/usr/bin:/bin"); }

  Result<Issuer> create(policy::Source source, std::chrono::milliseconds patience = Issuer::kCommandPatience) {
    policy::Capability capability{.name = "model", .source = std::move(source), .inject = how_, .origin = "p.yaml:7"};
    capability.audience.push_back(must(names::HostPattern::parse("*.example.com")));
    return Issuer::create({60s, {capability}}, caller_, clock_, {}, patience);
  }

  /// The secret, or "no: CAUSE".
  static std::string leased(const Issuer& issuer, const char* host = "api.example.com", const char* name = "model") {
    const LeaseAnswer answer = issuer.issue({1, name, must(names::HostName::parse(host))});
    if (const auto* lease = std::get_if<Lease>(&answer.outcome)) return std::string(lease->secret.reveal());
    return "no: " + std::get<NoLease>(answer.outcome).cause;
  }

  policy::CommandSource shell(const std::string& script) const { return {{"sh", "-c", script}, folder_.path()}; }

  std::string write_program(const std::string& name, const std::string& script) const {
    const std::string path = folder_.write(name, "#!/bin/sh\n" + script);
    CHECK(chmod(path.c_str(), 0700) == 0);
    return path;
  }

  void expect_refused_at_launch(policy::Source source, std::string_view cause) {
    const auto issuer = create(std::move(source));
    ASSERT_FALSE(issuer) << cause;
    const auto& [message, remedy, errnum] = issuer.error();
    EXPECT_TRUE(message.starts_with("p.yaml:7: capability model (") && message.contains(cause)) << message;
    EXPECT_NE(remedy, "") << message;
    EXPECT_FALSE((message + remedy).contains("hush")) << message;
  }

  static bool eventually(const std::function<bool()>& condition) {
    for (int tries = 0; tries < 1000 && !condition(); ++tries) std::this_thread::sleep_for(10ms);
    return condition();
  }

  /// Whether the process whose id a command wrote to the file `pid` is dead.
  bool grandchild_ends() const {
    const std::string status_file = strf("/proc/{}/stat", trim(must(read_file(folder_.fd(), "pid", 32))));
    return eventually([&] { return read_file(AT_FDCWD, status_file, 4096).value_or(") Z").contains(") Z"); });
  }

  ScratchFolder folder_;
  Environment caller_;
  FakeClock clock_;
  policy::Injection how_;
};

TEST_F(IssuerTest, ALeaseLastsMaxTtlAndCrossesTheWire) {
  caller_.set("KEY", "hush-from-env");
  const Issuer issuer = must(create(policy::EnvSource{"KEY"}));
  clock_.advance(5s);
  const LeaseRequest request{42, "model", must(names::HostName::parse("api.example.com"))};
  const auto answer = must(
      wire::decode<LeaseAnswer>(wire::encode(issuer.issue(must(wire::decode<LeaseRequest>(wire::encode(request)))))));
  EXPECT_EQ(answer.id, 42);
  EXPECT_EQ(std::get<Lease>(answer.outcome).secret.reveal(), "hush-from-env");
  EXPECT_EQ(std::get<Lease>(answer.outcome).expiry, 65s);
}

TEST_F(IssuerTest, ChecksTheBrokersRequestBeforeTouchingTheSource) {
  const Issuer issuer = must(create(shell("touch ran; echo hush-from-command")));
  EXPECT_EQ(leased(issuer, "api.example.org"), "no: api.example.org is not in its audience");
  EXPECT_EQ(leased(issuer, "api.example.com", "other"), "no: the policy has no such capability");
  EXPECT_FALSE(std::filesystem::exists(folder_.path() + "/ran"));
  EXPECT_EQ(leased(issuer), "hush-from-command");
  EXPECT_TRUE(std::filesystem::exists(folder_.path() + "/ran"));
}

TEST_F(IssuerTest, AFileIsReadAgainForEachLease) {
  const std::string path = folder_.write("key", "\xef\xbb\xbfhush-first\r\n");
  const Issuer issuer = must(create(policy::FileSource{path}));
  EXPECT_EQ(issuer.paths().hidden, std::vector{path});
  EXPECT_EQ(leased(issuer), "hush-first");
  folder_.write("key", "hush-second\n");
  EXPECT_EQ(leased(issuer), "hush-second");
  std::filesystem::remove(path);
  EXPECT_EQ(leased(issuer), "no: cannot read the file: No such file or directory");
  ASSERT_EQ(mkfifo(path.c_str(), 0600), 0);
  EXPECT_EQ(leased(issuer), "no: it is not a regular file");
}

TEST_F(IssuerTest, AJsonPointerPicksAString) {
  const std::string path = folder_.write("a.json",
                                         "\xef\xbb\xbf"
                                         R"({"a/b": [{"token": "hush\u002dnested"}], "n": 1})");
  EXPECT_EQ(leased(must(create(policy::FileSource{path, "/a~1b/0/token"}))), "hush-nested");
  for (const char* pointer : {"/n", "/missing", "", "token"}) {
    expect_refused_at_launch(policy::FileSource{path, pointer}, "no string at the JSON pointer");
  }
  expect_refused_at_launch(policy::FileSource{folder_.write("b", R"({"t": "hush-cut)"), "/t"}, "not JSON");
  expect_refused_at_launch(policy::FileSource{folder_.write("c", std::string(100000, '[')), "/t"}, "not JSON");
}

TEST_F(IssuerTest, UnusableSourcesStopTheLaunchWithoutQuotingTheValue) {
  using namespace std::string_literals;
  expect_refused_at_launch(policy::EnvSource{"UNSET"}, "not set");
  expect_refused_at_launch(policy::FileSource{folder_.path() + "/missing"}, "No such file");
  expect_refused_at_launch(policy::FileSource{folder_.path()}, "not a regular file");
  expect_refused_at_launch(policy::FileSource{"/dev/zero"}, "not a regular file");
  expect_refused_at_launch(policy::CommandSource{{"no-such-program"}, folder_.path()}, "not in PATH");
  expect_refused_at_launch(policy::CommandSource{{folder_.write("plain", "")}, folder_.path()}, "not executable");
  how_ = {policy::Injection::Kind::kCookie, "session"};
  for (const auto& [content, cause] :
       std::vector<std::pair<std::string, std::string>>{{" \n", "empty"},
                                                        {"hush-one\nX-Other: two", "more than one line"},
                                                        {"hush-one\rtwo", "more than one line"},
                                                        {"hush-one\0two"s, "control character"},
                                                        {"\xff\xfeh\0u\0s\0h\0"s, "UTF-16"},
                                                        {"hush567\n", "too short"},
                                                        {"hush-one; b=2", "semicolon"},
                                                        {std::string(kMaxSecretBytes + 1, 'a'), "longer than"},
                                                        {std::string(kMaxSourceFileBytes + 1, 'a'), "larger than"}}) {
    expect_refused_at_launch(policy::FileSource{folder_.write("key", content)}, cause);
  }
}

TEST_F(IssuerTest, ACommandGetsTheCallersEnvironmentAndThePolicysFolder) {
  caller_.set("PREFIX", "hush");
  folder_.write("suffix", "beside-the-policy");
  EXPECT_EQ(leased(must(create(shell("echo $PREFIX-$(cat suffix -); echo noise >&2")))), "hush-beside-the-policy");
}

TEST_F(IssuerTest, AFailedCommandsOutputGoesNowhere) {
  EXPECT_EQ(leased(must(create(shell("echo hush-hush; echo hush >&2; exit 3")))),
            "no: the command exited with status 3");
  EXPECT_EQ(leased(must(create(shell("echo hush-hush; kill -9 $$")))), "no: the command was killed by SIGKILL");
  EXPECT_EQ(leased(must(create(shell("true")))), "no: the value is empty");
  EXPECT_EQ(leased(must(create(shell("yes")))), "no: the command printed more than 65536 bytes");
}

TEST_F(IssuerTest, NoProgramComesFromTheCurrentFolderUnasked) {
  write_program("helper", "echo hush-planted");
  caller_.set("PATH", ":.:" + std::filesystem::relative(folder_.path()).string() + ":/usr/bin:/bin");
  expect_refused_at_launch(policy::CommandSource{{"helper"}, folder_.path()}, "not in PATH");
  EXPECT_EQ(leased(must(create(shell("helper")))), "no: the command exited with status 127");
  EXPECT_EQ(leased(must(create(policy::CommandSource{{"./helper"}, folder_.path()}))), "hush-planted");
}

TEST_F(IssuerTest, TheProgramIsFoundOnceAndItsFilesAreListed) {
  const std::string program = write_program("late/helper", "echo hush-original");
  const std::string script = folder_.write("script", "");
  const std::string settings = folder_.write("settings", "");
  caller_.set("PATH", strf("{0}/early:{0}/late", folder_.path()));
  const Issuer issuer = must(
      create(policy::CommandSource{{"helper", "script", "--config=settings", "late", "word", ""}, folder_.path()}));
  EXPECT_EQ(issuer.paths().read_only, (std::vector{program, script, settings}));
  write_program("early/helper", "echo hush-planted");
  EXPECT_EQ(leased(issuer), "hush-original");
}

TEST_F(IssuerTest, ASlowCommandsWholeGroupIsKilled) {
  const Issuer issuer = must(create(shell("sleep 60 & echo $! > pid; wait"), 1000ms));
  EXPECT_EQ(leased(issuer), "no: the command did not finish within 1000 ms");
  EXPECT_TRUE(grandchild_ends());
}

TEST_F(IssuerTest, AChildThatKeepsTheOutputOpenDoesNotDelayTheLease) {
  EXPECT_EQ(leased(must(create(shell("sleep 60 & echo $! > pid; echo hush-at-once")))), "hush-at-once");
  EXPECT_TRUE(grandchild_ends());
}

TEST_F(IssuerTest, CancellingEndsCommandsAtOnce) {
  const Issuer issuer = must(create(shell("sleep 60 & echo $! > draft; mv draft pid; wait")));
  std::string answer;
  std::jthread worker([&] { answer = leased(issuer); });
  EXPECT_TRUE(eventually([&] { return std::filesystem::exists(folder_.path() + "/pid"); }));
  issuer.cancel();
  worker.join();
  EXPECT_EQ(answer, "no: the run has ended");
  EXPECT_TRUE(grandchild_ends());
  EXPECT_EQ(leased(issuer), "no: the run has ended");
}

}  // namespace
}  // namespace sandboxctl::credentials
