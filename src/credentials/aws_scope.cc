#include "credentials/aws_scope.h"

#include <algorithm>

#include "base/escapes.h"
#include "base/text.h"
#include "credentials/inject.h"

namespace sandboxctl::credentials {
namespace {

constexpr std::string_view kPayloadHeader = "x-amz-content-sha256";
constexpr std::string_view kUnsignedPayload = "UNSIGNED-PAYLOAD";

/// What is left of a presigned URL, of either version, once the keys are gone.
constexpr std::string_view kPresigningParameters[] = {"X-Amz-Algorithm",     "X-Amz-Date", "X-Amz-Expires",
                                                      "X-Amz-SignedHeaders", "Signature",  "Expires"};

std::string header_value(const http::Headers& headers, std::string_view name) {
  std::vector<std::string> values;
  for (const http::Header& header : headers) {
    if (equals_ignoring_case(header.name, name)) values.push_back(header.value);
  }
  return join(values, ",");
}

std::string_view parameter_name(std::string_view parameter) { return parameter.substr(0, parameter.find('=')); }

std::optional<std::string> parameter_value(std::string_view query, std::string_view name) {
  for (const std::string_view parameter : split(query, '&')) {
    if (parameter_name(parameter) != name) continue;
    return percent_decoded(parameter.substr(std::min(parameter.size(), name.size() + 1)));
  }
  return std::nullopt;
}

/// The client's "KEY/DATE/REGION/SERVICE/aws4_request", and perhaps more after it.
std::string clients_credential(const std::string& authorization, std::string_view query) {
  constexpr std::string_view kField = "Credential=";
  const size_t field = authorization.find(kField);
  if (field != std::string::npos) return authorization.substr(field + kField.size());
  return parameter_value(query, "X-Amz-Credential").value_or("");
}

Result<std::string> payload_of(const std::string& stated, std::string_view service, const http::Body& body) {
  if (stated.empty()) {
    if (!body.follows) return sha256_hex("");
    return signs_like_s3(service) ? std::string(kUnsignedPayload) : "";
  }
  // The service checks a stated hash against the body. The trailer is within the body, and has no signature.
  const bool is_hash = stated.size() == 64 && stated.find_first_not_of("0123456789abcdef") == std::string::npos;
  if (is_hash || stated == kUnsignedPayload || stated == "STREAMING-UNSIGNED-PAYLOAD-TRAILER") return stated;
  if (stated.starts_with("STREAMING-")) {
    return fail("each piece of its body has a signature of its own",
                "Turn chunked payload signing off in the client, so that it sends a hash or UNSIGNED-PAYLOAD.");
  }
  return fail("its x-amz-content-sha256 is not a SHA-256 in hex", "Send the body's hash, or UNSIGNED-PAYLOAD.");
}

}  // namespace

Result<AwsScope> aws_scope_of(const policy::Injection& how, const http::Headers& headers, std::string_view query,
                              const http::Body& body) {
  const std::string authorization = header_value(headers, "authorization");
  if (authorization.starts_with("AWS4-ECDSA") || parameter_value(query, "X-Amz-Region-Set")) {
    return fail("it asks for SigV4a, and the gateway signs with SigV4", "Use an endpoint in one region.");
  }
  for (const char* source : {"x-amz-copy-source", "x-amz-rename-source"}) {
    if (header_value(headers, source).empty()) continue;
    return fail(strf("its {} names an object that the routes do not judge", source),
                "Download the object, and upload it again.");
  }
  AwsScope scope{how.region, how.service};
  const std::string credential = clients_credential(authorization, query);
  if (const auto parts = split(credential, '/'); parts.size() >= 5) {
    if (scope.region.empty()) scope.region = parts[2];
    if (scope.service.empty()) scope.service = parts[3];
  }
  if (!policy::is_aws_name(scope.region) || !policy::is_aws_name(scope.service)) {
    return fail("it names no region and service",
                "Sign it with SigV4 and any keys, or ask the operator for inject: {aws_sigv4: {region, service}}.");
  }
  scope.payload = TRY(payload_of(header_value(headers, kPayloadHeader), scope.service, body));
  return scope;
}

void prepare_for_aws(const AwsScope& scope, http::Headers& headers, std::string& query) {
  if (parameter_value(query, "X-Amz-Algorithm") || parameter_value(query, "AWSAccessKeyId")) {
    std::vector<std::string> kept;
    for (const std::string_view parameter : split(query, '&')) {
      if (std::ranges::count(kPresigningParameters, parameter_name(parameter)) == 0) kept.emplace_back(parameter);
    }
    query = join(kept, "&");
  }
  remove_foreign_keys({.kind = policy::Injection::Kind::kAwsSigV4}, headers, query);

  const bool stated = !header_value(headers, kPayloadHeader).empty();
  std::erase_if(headers, [](const http::Header& header) {
    return equals_ignoring_case(header.name, "x-amz-date") || equals_ignoring_case(header.name, kPayloadHeader);
  });
  if (stated || signs_like_s3(scope.service)) headers.push_back({std::string(kPayloadHeader), scope.payload});
}

}  // namespace sandboxctl::credentials
