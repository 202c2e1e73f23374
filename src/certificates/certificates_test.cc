#include <openssl/x509v3.h>

#include <thread>

#include "base/testing.h"
#include "certificates/authority.h"
#include "certificates/leaf_issuer.h"
#include "certificates/x509.h"

namespace sandboxctl::certificates {
namespace {

using std::chrono::days;

class Certificates : public testing::Test {
 protected:
  StateDirectory open_state() const {
    Environment caller;
    caller.set("SANDBOXCTL_HOME", folder_.path());
    return must(StateDirectory::open(caller));
  }
  Trust load() const { return must(load_trust(state_, clock_, make_authority)); }
  std::string stored_path() const { return folder_.path() + "/certificates/authority.1"; }

  /// What `openssl verify -x509_strict -purpose sslserver -verify_hostname HOST` says, `later` from now.
  std::string verdict(X509* leaf, const std::string& root_pem, const std::string& host, days later = {}) const {
    const std::unique_ptr<X509_STORE, Freeing<X509_STORE_free>> store(X509_STORE_new());
    X509_STORE_add_cert(store.get(), must(certificate_from_pem(root_pem)).get());
    const std::unique_ptr<X509_STORE_CTX, Freeing<X509_STORE_CTX_free>> context(X509_STORE_CTX_new());
    X509_STORE_CTX_init(context.get(), store.get(), leaf, nullptr);
    X509_VERIFY_PARAM* checks = X509_STORE_CTX_get0_param(context.get());
    X509_VERIFY_PARAM_set_flags(checks, X509_V_FLAG_X509_STRICT | X509_V_FLAG_CHECK_SS_SIGNATURE);
    X509_VERIFY_PARAM_set_purpose(checks, X509_PURPOSE_SSL_SERVER);
    X509_VERIFY_PARAM_set1_host(checks, host.c_str(), 0);
    X509_VERIFY_PARAM_set_time(checks, std::chrono::floor<std::chrono::seconds>(clock_.since_epoch() + later).count());
    X509_verify_cert(context.get());
    return X509_verify_cert_error_string(X509_STORE_CTX_get_error(context.get()));
  }

  static Leaf leaf(LeafIssuer& issuer, const std::string& host) {
    return must(issuer.leaf_for(must(names::HostName::parse(host))));
  }
  static std::string leaf_der(LeafIssuer& issuer, const std::string& host) {
    return must(to_der(*leaf(issuer, host).certificate));
  }

  ScratchFolder folder_;
  FakeClock clock_;
  StateDirectory state_ = open_state();
};

TEST_F(Certificates, TheAuthorityIsMadeOnceAndKeptPrivate) {
  const Trust first = load();
  clock_.advance(days(364));
  EXPECT_EQ(load().authority.certificate, first.authority.certificate);
  EXPECT_EQ(load().authority.key.reveal(), first.authority.key.reveal());
  struct stat status{};
  ASSERT_EQ(stat(stored_path().c_str(), &status), 0);
  EXPECT_EQ(status.st_mode & 0777, 0600);
}

TEST_F(Certificates, RacingFirstRunsAgree) {
  std::vector<std::string> seen(8);
  {
    std::vector<std::jthread> runs;
    runs.reserve(seen.size());
    for (std::string& certificate : seen) runs.emplace_back([&] { certificate = load().authority.certificate; });
  }
  EXPECT_EQ(seen, std::vector(seen.size(), load().authority.certificate));
}

TEST_F(Certificates, AnOldFutureOrDamagedAuthorityIsReplaced) {
  std::string previous = load().authority.certificate;
  const auto expect_replaced = [&] {
    Trust trust = load();
    const std::string root = trust.authority.certificate;
    EXPECT_NE(std::exchange(previous, root), root);
    EXPECT_EQ(load().authority.certificate, root);
    LeafIssuer issuer(std::move(trust.authority), clock_);
    EXPECT_EQ(verdict(leaf(issuer, "a.test").certificate, root, "a.test"), "ok");
  };
  clock_.advance(days(365));
  expect_replaced();
  clock_.advance(days(-30));
  expect_replaced();
  std::filesystem::resize_file(stored_path(), 100);
  expect_replaced();
}

TEST_F(Certificates, AnUnusableStoreIsAnErrorWithARemedy) {
  std::filesystem::create_directories(stored_path());
  const auto trust = load_trust(state_, clock_, make_authority);
  ASSERT_FALSE(trust);
  EXPECT_TRUE(trust.error().remedy.contains(folder_.path() + "/certificates"));
}

TEST_F(Certificates, WhatGoesInsideIsUnderEtcAndHoldsNoKey) {
  const Trust trust = load();
  const std::string_view key_line = trust.authority.key.reveal().substr(80, 12);
  std::map<std::string, std::string> files;
  for (const auto& [path, content] : trust.files) {
    EXPECT_TRUE(path.starts_with("/etc/")) << path;
    EXPECT_FALSE(content.contains("PRIVATE") || content.contains(key_line)) << path;
    EXPECT_TRUE(files.emplace(path, content).second) << path;
  }
  ASSERT_FALSE(trust.variables.empty());
  for (const auto& [name, value] : trust.variables) EXPECT_EQ(files[value], trust.authority.certificate) << name;
  const Certificate root = must(certificate_from_pem(trust.authority.certificate));
  EXPECT_EQ(files[strf("/etc/ssl/certs/{:08x}.0", X509_subject_name_hash(root.get()))], trust.authority.certificate);
  EXPECT_TRUE(files["/etc/ssl/certs/java/cacerts"].contains(must(to_der(*root))));
}

TEST_F(Certificates, AnyLegalNameGetsAStrictlyValidLeaf) {
  const std::string root = load().authority.certificate;
  LeafIssuer issuer(load().authority, clock_);
  const std::string label(63, 'a');
  for (const std::string& host :
       std::vector<std::string>{"api.example.com", "single", "under_score.example.com", "xn--bcher-kva.example",
                                std::string(59, 'a') + ".test", std::string(60, 'a') + ".test",
                                strf("{0}.{0}.{0}.{1}", label, std::string(61, 'b'))}) {
    const Leaf made = leaf(issuer, host);
    EXPECT_EQ(verdict(made.certificate, root, host), "ok") << host;
    EXPECT_EQ(verdict(made.certificate, root, "other.test"), "hostname mismatch") << host;
    EXPECT_EQ(X509_check_private_key(made.certificate, made.key), 1);
    EXPECT_EQ(X509_check_ca(made.certificate), 0);
  }
}

TEST_F(Certificates, LeavesAreRenewedWithWeeksToSpareThroughAYearsLongRun) {
  const std::string root = load().authority.certificate;
  LeafIssuer issuer(load().authority, clock_);
  const std::string first = leaf_der(issuer, "a.test");
  clock_.advance(days(6));
  EXPECT_EQ(leaf_der(issuer, "a.test"), first);
  EXPECT_EQ(verdict(leaf(issuer, "a.test").certificate, root, "a.test", days(25)), "certificate has expired");
  for (const int step : {1, 5, 30, -20, 4 * 365}) {
    clock_.advance(days(step));
    EXPECT_EQ(verdict(leaf(issuer, "a.test").certificate, root, "a.test"), "ok") << step;
    EXPECT_EQ(verdict(leaf(issuer, "a.test").certificate, root, "a.test", days(21)), "ok") << step;
  }
}

TEST_F(Certificates, AFullCacheDropsTheLeastRecentlyUsed) {
  LeafIssuer issuer(load().authority, clock_);
  const std::string busy = leaf_der(issuer, "busy.test");
  const std::string idle = leaf_der(issuer, "idle.test");
  for (size_t i = 1; i < LeafIssuer::kMaxCached; ++i) {
    leaf(issuer, "busy.test");
    leaf(issuer, strf("h{}.test", i));
  }
  EXPECT_EQ(leaf_der(issuer, "busy.test"), busy);
  EXPECT_NE(leaf_der(issuer, "idle.test"), idle);
}

TEST_F(Certificates, AWrongAuthorityFailsAtFirstUse) {
  const auto host = must(names::HostName::parse("a.test"));
  LeafIssuer garbled({"not PEM", Secret("not PEM")}, clock_);
  EXPECT_TRUE(error_of(garbled.leaf_for(host)).starts_with("cannot read the authority's certificate"));
  LeafIssuer mismatched({load().authority.certificate, must(to_pem(*must(make_key())))}, clock_);
  EXPECT_TRUE(error_of(mismatched.leaf_for(host)).starts_with("cannot use the authority's key"));
}

}  // namespace
}  // namespace sandboxctl::certificates
