// The keys, requests and signatures are those that AWS publishes: "Signature Calculations for the Authorization
// Header" in the S3 API Reference, and the Signature Version 4 test suite and worked example for IAM.

#include "credentials/sigv4.h"

#include <algorithm>

#include "base/testing.h"
#include "base/timestamps.h"
#include "credentials/aws_scope.h"

namespace sandboxctl::credentials {
namespace {

std::string signature_in(const http::RequestHead& head) {
  const std::string& authorization = head.headers.back().value;
  return authorization.substr(authorization.rfind('=') + 1);
}

http::RequestHead signed_for_s3(std::string method, std::string target, http::Headers headers, std::string_view body) {
  http::RequestHead head{std::move(method), std::move(target), std::move(headers)};
  head.headers.push_back({"Host", "examplebucket.s3.amazonaws.com"});
  head.headers.push_back({"x-amz-content-sha256", sha256_hex(body)});
  sign_for_aws(head, {"us-east-1", "s3", sha256_hex(body)},
               {"AKIAIOSFODNN7EXAMPLE", Secret("wJalrXUtnFEMI/K7MDENG/bPxRfiCYEXAMPLEKEY"), Secret()},
               parse_rfc3339("2013-05-24T00:00:00Z").value_or(std::chrono::seconds()));
  return head;
}

std::string suite_signature(std::string method, std::string target, http::Headers headers = {},
                            std::string_view body = {}, const std::string& service = "service") {
  http::RequestHead head{std::move(method), std::move(target), std::move(headers)};
  head.headers.push_back({"Host", service == "iam" ? "iam.amazonaws.com" : "example.amazonaws.com"});
  sign_for_aws(head, {"us-east-1", service, sha256_hex(body)},
               {"AKIDEXAMPLE", Secret("wJalrXUtnFEMI/K7MDENG+bPxRfiCYEXAMPLEKEY"), Secret()},
               parse_rfc3339("2015-08-30T14:36:00.5+02:00").value_or(std::chrono::seconds()));
  return signature_in(head);
}

TEST(SigV4, MatchesThePublishedExamplesForS3) {
  EXPECT_EQ(signed_for_s3("GET", "/test.txt", {{"Range", "bytes=0-9"}}, "").headers.back().value,
            "AWS4-HMAC-SHA256 Credential=AKIAIOSFODNN7EXAMPLE/20130524/us-east-1/s3/aws4_request, "
            "SignedHeaders=host;range;x-amz-content-sha256;x-amz-date, "
            "Signature=f0e8bdb87c964420e857bd35b5d6ed310bd44f0170aba48dd91039c6036bdb41");
  const http::Headers put{{"Date", "Fri, 24 May 2013 00:00:00 GMT"}, {"x-amz-storage-class", "REDUCED_REDUNDANCY"}};
  EXPECT_EQ(signature_in(signed_for_s3("PUT", "/test$file.text", put, "Welcome to Amazon S3.")),
            "98ad721746da40c64f1a55b78f14c238d841ea1380cd77a1b5971af0ece108bd");
  EXPECT_EQ(signature_in(signed_for_s3("GET", "/?lifecycle", {}, "")),
            "fea454ca298b7da1c68078a5d1bdbfbbe0d65c699e0f91ac7a200a0136783543");
  EXPECT_EQ(signature_in(signed_for_s3("GET", "/?prefix=J&max-keys=2", {}, "")),
            "34b48302e7b5fa45bde8084f4b7868a86f0a534bc59db6670ed5711ef69dc6f7");
}

TEST(SigV4, MatchesThePublishedExamplesForOtherServices) {
  EXPECT_EQ(suite_signature("GET", "/"), "5fa00fa31553b73ebf1942676e86291e8372ff2a2260956d9b8aae1d763fbf31");
  EXPECT_EQ(suite_signature("POST", "/"), "5da7c1a2acd57cee7505fc6676e4e544621c30862966e37dddb68e92efbe5d6b");
  EXPECT_EQ(suite_signature("GET", "/?Param2=value2&Param1=value1"),
            "b97d918cfa904a5beff61c982a1b6f458b799221646efd99d3219ec94cdf2500");
  EXPECT_EQ(suite_signature("GET", "/\u1234"), "8318018e0b0f223aa2bbf98705b62bb787dc9c0e678f255a891fd03141be5d85");
  EXPECT_EQ(suite_signature("GET", "/", {{"My-Header1", " value1"}, {"My-Header2", " \"a   b   c\""}}),
            "acc3ed3afb60bb290fc8d2dd0098b9911fcaa05412b367055dee359757a9c736");
  EXPECT_EQ(suite_signature("GET", "/", {{"My-Header1", "value2"}, {"My-Header1", "value2"}, {"My-Header1", "value1"}}),
            "c9d5ea9f3f72853aea855b47ea873832890dbdd183b4468f858259531a5138ea");
  EXPECT_EQ(suite_signature("POST", "/", {{"Content-Type", "application/x-www-form-urlencoded"}}, "Param1=value1"),
            "ff11897932ad3f4e8b18135d722051e5ac45fc38421b1da7b9d196a0fe09473a");
  EXPECT_EQ(suite_signature("GET", "/?Action=ListUsers&Version=2010-05-08",
                            {{"Content-Type", "application/x-www-form-urlencoded; charset=utf-8"}}, "", "iam"),
            "5d672d79c15b13162d9279b0855cfba6789a8edb4c82c400e06b5924a6f2b5d7");
}

TEST(SigV4, SendsWhatItSigned) {
  EXPECT_EQ(signed_for_s3("GET", "/a:b/c%20d/%c3%a9%2fe", {}, "").target, "/a%3Ab/c%20d/%C3%A9%2Fe");
  EXPECT_EQ(signed_for_s3("GET", "/?z=a+b/c&&acl&y=%2b%", {}, "").target, "/?z=a%20b%2Fc&acl&y=%2B%25");
}

const policy::Injection kSigning{.kind = policy::Injection::Kind::kAwsSigV4};
const http::Body kSomeBody{.follows = true, .length = 5};

http::Header signed_by_client(std::string_view region_and_service) {
  return {"authorization", strf("AWS4-HMAC-SHA256 Credential=K/20260101/{}/aws4_request, x", region_and_service)};
}

TEST(AwsScope, IsThePolicysOrElseTheClients) {
  const http::Headers headers{signed_by_client("eu-west-1/sqs")};
  EXPECT_EQ(must(aws_scope_of(kSigning, headers, "", {})).service, "sqs");
  policy::Injection fixed = kSigning;
  fixed.service = "sns";
  const AwsScope scope = must(aws_scope_of(fixed, headers, "", {}));
  EXPECT_EQ(scope.region + " " + scope.service, "eu-west-1 sns");
  EXPECT_EQ(must(aws_scope_of(kSigning, {}, "X-Amz-Credential=K%2F1%2Fauto%2Fs3%2Faws4_request", {})).region, "auto");
  EXPECT_TRUE(error_of(aws_scope_of(fixed, {}, "", {})).contains("no region"));
  EXPECT_FALSE(aws_scope_of(kSigning, {signed_by_client("a, Signature=b/s3")}, "", {}));
}

TEST(AwsScope, TakesThePayloadsHashFromWhereItCan) {
  const auto payload = [](std::string_view service, const std::string& stated, const http::Body& body) {
    http::Headers headers{signed_by_client(strf("r/{}", service))};
    if (!stated.empty()) headers.push_back({"X-Amz-Content-SHA256", stated});
    const auto scope = aws_scope_of(kSigning, headers, "", body);
    return scope ? scope->payload : "refused";
  };
  EXPECT_EQ(payload("sqs", "", {}), sha256_hex(""));
  EXPECT_EQ(payload("sqs", "", kSomeBody), "");
  EXPECT_EQ(payload("s3", "", kSomeBody), "UNSIGNED-PAYLOAD");
  for (const std::string& stated : {sha256_hex("a"), std::string("STREAMING-UNSIGNED-PAYLOAD-TRAILER")}) {
    EXPECT_EQ(payload("s3", stated, kSomeBody), stated);
  }
  EXPECT_EQ(payload("s3", "STREAMING-AWS4-HMAC-SHA256-PAYLOAD", kSomeBody), "refused");
  EXPECT_EQ(payload("s3", "abc", kSomeBody), "refused");
}

TEST(AwsScope, DropsTheClientsSignatureAndKeepsTheOperationsParameters) {
  http::Headers headers{signed_by_client("r/s3"), {"X-Amz-Date", "1"}, {"X-Amz-Security-Token", "t"}, {"Range", "r"}};
  std::string query = "X-Amz-Algorithm=a&key=k&X-Amz-Credential=c&X-Amz-Date=d&X-Amz-Signature=s&token=t";
  prepare_for_aws({"r", "s3", "UNSIGNED-PAYLOAD"}, headers, query);
  EXPECT_EQ(query, "key=k&token=t");
  ASSERT_EQ(headers.size(), 2U);
  EXPECT_EQ(headers[0].name + " " + headers[1].value, "Range UNSIGNED-PAYLOAD");
}

}  // namespace
}  // namespace sandboxctl::credentials
