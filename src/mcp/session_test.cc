#include "mcp/session.h"

#include <rapidcheck.h>

#include "audit/testing.h"
#include "mcp/difference.h"
#include "policy/testing.h"

namespace sandboxctl::mcp {
namespace {

constexpr const char* kEcho = R"({"name":"echo","inputSchema":{"properties":{"n":{"default":9},"path":{},"url":{}}}})";

Value json_of(std::string_view text) { return must(jsonrpc::parse(text, jsonrpc::Reading::kRelayed)); }

policy::McpServer server_with(std::string_view tool) {
  return must(policy::parsed(strf("{{execution: {{local_mcp_servers: declared}}, mcp: {{servers: {{s: {{command: x, "
                                  "tools: {{echo: {}}}}}}}}}}}",
                                  tool)))
      .mcp.servers.at(0);
}

struct KeptAnswers final : Outlet {
  bool tell(std::string_view /*text*/) override { return true; }
  void answer(std::string_view text, Ending /*ending*/) override { answers.emplace_back(text); }
  std::vector<std::string> answers;
};

/// A session, whose server says only what the test has it say.
struct Rig {
  struct Wire final : Connection {
    explicit Wire(Rig& owner) : rig(owner) {}
    void send(Outgoing message) override {
      rig.sent.push_back(jsonrpc::parse_message(message.text, jsonrpc::Reading::kJudged).value());
    }
    void abandon(uint64_t /*request*/) override {}
    size_t unsent() const override { return rig.unsent; }
    Rig& rig;
  };

  std::unique_ptr<Connection> connect(const policy::McpServer& /*server*/, Receiver& to) {
    receiver = &to;
    return std::make_unique<Wire>(*this);
  }

  void call(Outlet& outlet, int n) {
    session->request({Message::Kind::kRequest, 1, "tools/call", {{"name", "echo"}, {"arguments", Object{{"n", n}}}}}, 0,
                     outlet, nullptr);
  }

  /// Answers a message that was sent, and gives its method.
  std::string answer(size_t index = 0) {
    const Message request = sent.at(index);
    sent.erase(sent.begin() + static_cast<ptrdiff_t>(index));
    const Object result =
        request.method == "tools/list" ? Object{{"tools", Array(1, json_of(definition))}} : request.body;
    if (!request.id.is_null()) receiver->on_message(jsonrpc::write(jsonrpc::result_for(request.id, result)), 0);
    return request.method;
  }

  int listings_for(int calls) {
    int listings = 0;
    while (calls-- > 0) {
      call(client, 1);
      while (!sent.empty()) listings += answer() == "tools/list" ? 1 : 0;
    }
    return listings;
  }

  audit::TestRun run;
  http::Loop loop;
  decide::Decider decider{{}, {}, run.broker, run.clock};
  credentials::SecretIndex secrets;
  Commons commons{{loop, run.clock, decider, secrets, std::bind_front(&Rig::connect, this), [](const std::string&) {}}};
  policy::McpServer policy = server_with("{}");
  policy::McpPin pin{.server = "s", .tools = {{"echo", kEcho}}};
  std::string definition = kEcho;
  std::vector<Message> sent;
  size_t unsent = 0;
  Receiver* receiver = nullptr;
  KeptAnswers client;
  Server server{commons, policy, &pin};
  std::shared_ptr<Session> session = server.stateless_session();
};

TEST(Session, ChecksDefinitionsBeforeEachCallButInABurst) {
  Rig rig;
  EXPECT_EQ(rig.listings_for(100), Server::kSpareListings);
  rig.run.clock.advance(Server::kListingPace);
  EXPECT_EQ(rig.listings_for(100), 1);
  rig.receiver->on_message(R"({"jsonrpc":"2.0","method":"notifications/tools/list_changed"})", 0);
  EXPECT_EQ(rig.listings_for(100), 1);

  rig.definition = R"({"name":"echo"})";
  rig.run.clock.advance(Server::kListingPace);
  rig.listings_for(1);
  EXPECT_TRUE(rig.client.answers.back().contains("tool_changed"));
}

TEST(Session, WhatWasSentFailsWithItsConnectionAndWhatWasNotWaitsForOneMore) {
  Rig rig;
  rig.call(rig.client, 1);
  rig.answer();
  rig.call(rig.client, 2);
  rig.sent.clear();
  rig.receiver->on_closed({decide::Reason::kUpstreamClosed, "it exited"});
  ASSERT_EQ(rig.client.answers.size(), 1U);
  EXPECT_TRUE(rig.client.answers[0].contains("upstream_closed"));
  EXPECT_EQ(rig.answer(), "tools/list");
  EXPECT_EQ(rig.answer(), "tools/call");
  EXPECT_TRUE(rig.sent.empty() && rig.client.answers.at(1).contains(R"({"n":2})"));
}

TEST(Session, DropsAServerThatAsksAndDoesNotRead) {
  Rig rig;
  rig.listings_for(1);
  for (const size_t unsent : {size_t{0}, 3 * Session::kMaxUnsent}) {
    rig.unsent = unsent;
    rig.receiver->on_message(R"({"jsonrpc":"2.0","id":1,"method":"ping"})", 0);
    EXPECT_EQ(rig.sent.size(), 1U);
    EXPECT_EQ(rig.session->is_connected(), unsent == 0);
  }
}

TEST(Session, ALongCallIsNotCutShortByAListingThatWaitsBehindIt) {
  Rig rig;
  rig.call(rig.client, 1);
  rig.answer();
  rig.call(rig.client, 2);
  for (int second = 0; second < 299; ++second) {
    rig.run.clock.advance(std::chrono::seconds(1));
    rig.session->tick();
  }
  EXPECT_TRUE(rig.client.answers.empty());
  rig.run.clock.advance(std::chrono::seconds(1));
  rig.session->tick();
  EXPECT_TRUE(rig.client.answers.at(0).contains("upstream_timeout"));
}

TEST(Session, EachClientGetsItsOwnAnswerOnceInAnyOrderOfEvents) {
  Rig rig;
  EXPECT_TRUE(rc::check([&] {
    std::deque<KeptAnswers> clients;
    const std::vector<uint8_t> events = *rc::gen::arbitrary<std::vector<uint8_t>>();
    for (const uint8_t event : events) {
      if (event % 8 < 3) {
        const int number = static_cast<int>(clients.size());
        rig.call(clients.emplace_back(), number);
      } else if (!rig.sent.empty() && event % 8 < 7) {
        rig.answer(size_t{event} / 8 % rig.sent.size());
      } else if (!rig.sent.empty()) {
        rig.sent.clear();
        rig.receiver->on_closed({decide::Reason::kUpstreamClosed, "it exited"});
      }
    }
    while (!rig.sent.empty()) rig.answer();
    for (size_t i = 0; i < clients.size(); ++i) {
      RC_ASSERT(clients[i].answers.size() == 1U);
      const std::string& answer = clients[i].answers[0];
      RC_ASSERT(answer.contains(R"("id":1,)"));
      RC_ASSERT(answer.contains(strf(R"({{"n":{}}})", i)) || answer.contains("upstream_closed"));
    }
  }));
}

TEST(Constraints, ReadAsYamlWroteThemAndJudgeADefaultToo) {
  const auto reason = [](std::string_view constraints, std::string_view arguments) {
    const policy::McpServer server = server_with(strf("{{arguments: {{{}}}}}", constraints));
    const policy::McpPin pin{.tools = {{"echo", kEcho}}};
    const decide::McpRules rules(server, &pin, "acme");
    const auto* tool = rules.pinned("echo").value();
    const auto match = rules.match(*tool, tool->definitions.data(), json_of(arguments));
    return match ? "" : match.error().message;
  };
  EXPECT_EQ(reason("n: {enum: [1, '2']}", R"({"n":1})"), "");
  EXPECT_EQ(reason("n: {enum: [1, '2']}", R"({"n":2})"), R"(By the policy, the argument n must be one of [1,"2"].)");
  EXPECT_EQ(reason("n: {maximum: 5}", "{}"), "By the policy, the argument n must be at most 5.");
  EXPECT_EQ(reason("n: {maximum: 500}", R"({"n":"9999"})"),
            "By the policy, the argument n must be of type \"number\".");
  EXPECT_EQ(reason("path: {beneath: /a}", R"({"path":["/a","/a/b"]})"), "");
  EXPECT_NE(reason("path: {beneath: /a}", R"({"path":["/a",["/b"]]})"), "");
  EXPECT_NE(reason("path: {required: true}", "{}"), "");
  EXPECT_NE(reason("url: {hosts: []}", R"({"url":"https://a.test/"})"), "");
  EXPECT_NE(reason("path: {equals_tenant: true}", R"({"path":[]})"), "");
  const auto with = [](const char* constraint) {
    return strf("mcp: {{servers: {{s: {{url: 'https://a.test/', tools: {{t: {{arguments: {{a: {}}}}}}}}}}}}}",
                constraint);
  };
  policy::expect_refused({{with("{maximum: lots}"), 1, "wrong kind", ""},
                          {with("{pattern: '(a)\\1'}"), 1, "linear time", ""},
                          {with("{items: {beneath: /a}}"), 1, "not a known keyword", ""}});
}

TEST(Constraints, APathOrAUrlMustHaveOneReading) {
  for (const char* path : {"/w", "/w/", "/w/a..b/50% off", "//w/./a"})
    EXPECT_TRUE(decide::is_plainly_beneath(path, "/w")) << path;
  for (const char* path :
       {"", "w/a", "~/w", "/wx", "/w/..", "/w/a/../b", "/w/%2E%2e/x", "/w/..\\x", "/w/a\n", "/w/$HOME", "/w/.. "}) {
    EXPECT_FALSE(decide::is_plainly_beneath(path, "/w")) << path;
  }
  for (const char* url : {"https://a.test", "HTTP://A.test.:8080/b@c", "https://a.test?b", "https://a.test#@b"}) {
    EXPECT_EQ(decide::plain_host_of(url).value().str(), "a.test") << url;
  }
  for (const char* url :
       {"a.test", "//a.test", "file://a.test/", "https://a.test@b.test", "https://a.test:1@b.test", "https:///a.test",
        "https://a.test\\@b.test", "https://a.\ttest", "https://a%2etest", "https://127.1", " https://a.test"}) {
    EXPECT_FALSE(decide::plain_host_of(url)) << url;
  }
}

TEST(Difference, ShowsAChangeAtTheEndOfALongText) {
  const std::string start(5000, 'a');
  const std::string shown =
      difference(Object{{"text", start}, {"same", 1}}, Object{{"text", start + "\x1b"}, {"same", 1}});
  EXPECT_EQ(shown, strf("- text: ...{0}\"\n+ text: ...{0}\\u001b\"", start.substr(0, 100)));
}

}  // namespace
}  // namespace sandboxctl::mcp
