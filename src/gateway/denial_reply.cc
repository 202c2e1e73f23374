#include "gateway/denial_reply.h"

#include <algorithm>
#include <boost/json/serialize.hpp>

#include "base/text.h"

namespace sandboxctl::gateway {
namespace {

http::ResponseHead status_for(decide::Reason reason) {
  using enum decide::Reason;
  switch (reason) {
    case kMalformedRequest:
    case kInvalidName:
    case kInvalidPath: return {400, "Bad Request"};
    case kRequestTimeout: return {408, "Request Timeout"};
    case kBudgetReserved: return {429, "Too Many Requests"};
    case kRequestTooLarge: return {431, "Request Header Fields Too Large"};
    case kSigningBusy: return {503, "Service Unavailable"};
    case kCredentialUnavailable:
    case kUpstreamUnresolved:
    case kUpstreamUnreachable:
    case kUpstreamProxy:
    case kUpstreamCertificate:
    case kUpstreamProtocol:
    case kUpstreamClosed:
    case kUpstreamTimeout:
    case kUnfilterableReply:
    case kUnsearchableReply: return {502, "Bad Gateway"};
    default: return {403, "Forbidden"};
  }
}

std::string json_text(std::string_view text) {
  return boost::json::serialize(boost::json::string_view(printable(text)));
}

}  // namespace

DenialReply reply_for(const decide::Denial& denial) {
  const std::string_view code = to_string(denial.reason);
  DenialReply reply{status_for(denial.reason)};
  // Model SDKs show `error.message` in the exception that they raise, which is where an agent will look.
  const std::string both = denial.remedy.empty() ? denial.message : strf("{} {}", denial.message, denial.remedy);
  reply.body = strf(
      R"({{"reason":"{0}","rule":{1},"message":{2},"remedy":{3},"error":{{"type":"sandbox_{4}","code":"{0}","message":{5}}}}})"
      "\n",
      code, json_text(denial.rule), json_text(denial.message), json_text(denial.remedy),
      reply.head.status == 502 ? "upstream_failed" : "denied", json_text(both));
  reply.head.headers = {
      {"x-sandbox-denied", std::string(code)}, {"Content-Type", "application/json"}, {"Cache-Control", "no-store"}};
  reply.head.body = {.follows = true, .length = reply.body.size()};
  return reply;
}

DenialReply grpc_reply_for(const decide::Denial& denial) {
  const unsigned status = status_for(denial.reason).status;
  if (status != 403 && status != 502) return reply_for(denial);

  // Clients take 8 KiB of headers, and each byte may become three.
  constexpr size_t kMaxMessageBytes = 2000;
  const std::string_view code = to_string(denial.reason);
  const std::string text = printable(strf("{}: {} {}", code, denial.message, denial.remedy));
  std::string message;
  for (const char& byte : trim(std::string_view(text).substr(0, kMaxMessageBytes))) {
    message += byte >= ' ' && byte <= '~' && byte != '%' ? std::string(1, byte) : "%" + to_upper(to_hex({&byte, 1}));
  }
  return {{200,
           "OK",
           {{"x-sandbox-denied", std::string(code)},
            {"Content-Type", "application/grpc"},
            {"grpc-status", status == 403 ? "7" : "14"},
            {"grpc-message", std::move(message)}}}};
}

}  // namespace sandboxctl::gateway
