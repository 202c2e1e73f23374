// Replies that the lab's mocks, which answer as the real services do, never give.

#include "mint/services.h"

#include "base/testing.h"
#include "http/service_addresses.h"
#include "mint/https.h"

namespace sandboxctl::mint {
namespace {

using namespace std::chrono_literals;

policy::ServiceUrl test_url() { return must(policy::ServiceUrl::parse("https://service.test/")); }

Minted answer_to(const credentials::Order& order, unsigned status, const std::string& body) {
  return carry_out(order,
                   {[&](const Request&) { return Result<Reply>(Reply{status, body}); }, [] { return 1000'000ms; }});
}

credentials::Order oauth2_order() { return credentials::MintOAuth2{{test_url()}, Secret("hush")}; }
credentials::Order vault_order() {
  return credentials::ReadVault{{.address = test_url(), .path = "a", .field = "key"}, Secret("hush")};
}
credentials::Order sts_order() {
  return credentials::AssumeRole{{.sts_url = test_url()}, "id", Secret("hush"), {}, 1s};
}

TEST(Services, QuoteNothingButAKnownCode) {
  EXPECT_EQ(answer_to(oauth2_order(), 401, R"({"error":"invalid_client","error_description":"hush"})").fault,
            "the service answered 401 (invalid_client)");
  EXPECT_EQ(answer_to(oauth2_order(), 200, R"({"error":"hush","access_token":"some-token"})").fault,
            "the service answered 200");
  EXPECT_EQ(answer_to(sts_order(), 403, "<ErrorResponse><Error><Code>hush</Code></Error></ErrorResponse>").fault,
            "the service answered 403");
}

TEST(Services, RefuseAnyReplyThatIsNotTheirs) {
  std::string deep;
  for (int depth = 0; depth < 60'000; ++depth) deep += "<a>";
  for (const std::string& body : {std::string(), std::string("hush"), std::string("[]"), std::string("<a>hush</b>"),
                                  std::string(R"({"access_token":7,"data":"hush"})"), std::string(60'000, '['), deep}) {
    for (const auto order : {oauth2_order, vault_order, sts_order}) {
      const Minted minted = answer_to(order(), 200, body);
      EXPECT_TRUE(!minted.fault.empty() && !minted.fault.contains("hush")) << minted.fault;
    }
  }
}

TEST(Services, ReadALifetimeInEachFormThatIsSeen) {
  const auto lifetime = [](std::string_view fields) {
    return answer_to(oauth2_order(), 200, strf("{{{}}}", fields)).lifetime;
  };
  EXPECT_EQ(lifetime(R"("access_token":"t","expires_in":"60")"), 60s);
  EXPECT_EQ(lifetime(R"("access_token":"t","expires_in":1.5)"), 1500ms);
  EXPECT_EQ(lifetime(R"("access_token":"t","expires_in":-1e300)"), 0s);
  EXPECT_EQ(lifetime(R"("access_token":"t")"), std::nullopt);
  EXPECT_EQ(lifetime(R"("access_token":"h.eyJleHAiOjEwOTB9.s")"), 90s);  // {"exp":1090}
  EXPECT_NE(answer_to(oauth2_order(), 200, R"({"access_token":"t","expires_in":"soon"})").fault, "");
  EXPECT_NE(answer_to(oauth2_order(), 200, R"({"access_token":"t","token_type":"DPoP"})").fault, "");
}

TEST(Services, NameAVaultLeaseThatCameWithoutTheField) {
  const Minted minted = answer_to(vault_order(), 200, R"({"lease_id":"a/1","data":{"other":"hush"}})");
  EXPECT_EQ(minted.fault, "the secret has no text in the field key");
  EXPECT_EQ(minted.lease_id, "a/1");
}

TEST(Services, MayBeAnywhereButAtAMetadataAddress) {
  const auto approved = [](const char* text) {
    return http::service_addresses({must(names::IpAddress::parse(text))}).size();
  };
  for (const char* text : {"203.0.113.5", "10.0.0.1", "127.0.0.1", "fd77::1"}) EXPECT_EQ(approved(text), 1U) << text;
  for (const char* text : {"169.254.169.254", "::ffff:169.254.169.254", "fd00:ec2::254"}) {
    EXPECT_EQ(approved(text), 0U) << text;
  }
}

}  // namespace
}  // namespace sandboxctl::mint
