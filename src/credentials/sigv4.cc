// The steps are those of "Create a signed AWS API request", in the IAM User Guide.

#include "credentials/sigv4.h"

#include <openssl/hmac.h>
#include <openssl/sha.h>

#include <algorithm>
#include <map>

#include "base/escapes.h"
#include "base/result.h"
#include "base/sha256.h"
#include "base/text.h"
#include "base/timestamps.h"
#include "credentials/percent.h"

namespace sandboxctl::credentials {
namespace {

/// What a hop on the way may change or drop.
constexpr std::string_view kUnsignedHeaders[] = {"accept-encoding", "connection",      "upgrade", "user-agent",
                                                 "x-amzn-trace-id", "x-forwarded-for", "via"};

const unsigned char* octets_of(std::string_view text) { return reinterpret_cast<const unsigned char*>(text.data()); }

Secret hmac_sha256(const Secret& key, std::string_view text) {
  std::string digest(SHA256_DIGEST_LENGTH, '\0');
  CHECK(HMAC(EVP_sha256(), key.reveal().data(), static_cast<int>(key.reveal().size()), octets_of(text), text.size(),
             reinterpret_cast<unsigned char*>(digest.data()), nullptr) != nullptr);
  return Secret::take(digest);
}

std::string respelt_path(std::string_view path) {
  std::vector<std::string> segments;
  for (const std::string_view segment : split(path, '/')) segments.push_back(percent_encoded(percent_decoded(segment)));
  return join(segments, "/");
}

std::string respelt_query_part(std::string_view part) {
  std::string spaced(part);
  std::ranges::replace(spaced, '+', ' ');
  return percent_encoded(percent_decoded(spaced));
}

struct SignedQuery {
  std::string sent;       ///< In the client's order, and with no `=` where it had none.
  std::string canonical;  ///< Sorted.
};

SignedQuery signed_query(std::string_view query) {
  std::vector<std::string> sent;
  std::vector<std::pair<std::string, std::string>> parameters;
  for (const std::string_view parameter : split(query, '&')) {
    if (parameter.empty()) continue;
    const size_t equals = parameter.find('=');
    const bool has_value = equals != std::string_view::npos;
    const auto& [name, value] =
        parameters.emplace_back(respelt_query_part(parameter.substr(0, equals)),
                                has_value ? respelt_query_part(parameter.substr(equals + 1)) : "");
    sent.push_back(has_value ? strf("{}={}", name, value) : name);
  }
  std::ranges::sort(parameters);
  std::vector<std::string> sorted;
  sorted.reserve(parameters.size());
  for (const auto& [name, value] : parameters) sorted.push_back(strf("{}={}", name, value));
  return {join(sent, "&"), join(sorted, "&")};
}

std::string with_single_spaces(std::string_view value) {
  std::string spaced;
  for (const char c : trim(value)) {
    if (c != ' ' && c != '\t') {
      spaced += c;
    } else if (!spaced.ends_with(' ')) {
      spaced += ' ';
    }
  }
  return spaced;
}

std::map<std::string, std::vector<std::string>> headers_to_sign(const http::Headers& headers) {
  std::map<std::string, std::vector<std::string>> values;
  for (const http::Header& header : headers) {
    std::string name = to_lower(header.name);
    if (std::ranges::count(kUnsignedHeaders, name) == 0) {
      values[std::move(name)].push_back(with_single_spaces(header.value));
    }
  }
  return values;
}

}  // namespace

bool signs_like_s3(std::string_view service) {
  return service == "s3" || service == "s3-outposts" || service == "s3-object-lambda" || service == "s3express";
}

std::string sha256_hex(std::string_view bytes) { return to_hex(sha256_of(bytes)); }

void sign_for_aws(http::RequestHead& head, const AwsScope& scope, const AwsKeys& keys, std::chrono::seconds now) {
  std::string time = format_rfc3339(now);
  std::erase_if(time, [](char c) { return c == '-' || c == ':'; });
  head.headers.push_back({"X-Amz-Date", time});
  if (!keys.session_token.empty()) {
    head.headers.push_back({"X-Amz-Security-Token", std::string(keys.session_token.reveal())});
  }

  const size_t mark = std::min(head.target.find('?'), head.target.size());
  const SignedQuery query = signed_query(std::string_view(head.target).substr(std::min(mark + 1, head.target.size())));
  const bool s3 = signs_like_s3(scope.service);
  const std::string path = s3 ? respelt_path(head.target.substr(0, mark)) : head.target.substr(0, mark);
  head.target = query.sent.empty() ? path : strf("{}?{}", path, query.sent);

  // Every service but S3 encodes the path once more, as it arrived.
  std::string request = strf("{}\n{}\n{}\n", head.method, s3 ? path : percent_encoded(path, "/"), query.canonical);
  std::vector<std::string> names;
  for (const auto& [name, values] : headers_to_sign(head.headers)) {
    request += strf("{}:{}\n", name, join(values, ","));
    names.push_back(name);
  }
  const std::string signed_headers = join(names, ";");
  request += strf("\n{}\n{}", signed_headers, scope.payload);

  const std::string credential_scope = strf("{}/{}/{}/aws4_request", time.substr(0, 8), scope.region, scope.service);
  std::string first_key = strf("AWS4{}", keys.secret_access_key.reveal());
  Secret key = Secret::take(first_key);
  for (const std::string_view part : split(credential_scope, '/')) key = hmac_sha256(key, part);
  const Secret signature =
      hmac_sha256(key, strf("AWS4-HMAC-SHA256\n{}\n{}\n{}", time, credential_scope, sha256_hex(request)));
  head.headers.push_back(
      {"Authorization", strf("AWS4-HMAC-SHA256 Credential={}/{}, SignedHeaders={}, Signature={}", keys.access_key_id,
                             credential_scope, signed_headers, to_hex(signature.reveal()))});
}

}  // namespace sandboxctl::credentials
