#include "gateway/authoriser.h"

#include <algorithm>

#include "credentials/aws_scope.h"
#include "credentials/inject.h"
#include "gateway/refusals.h"

namespace sandboxctl::gateway {
namespace {

std::unexpected<decide::Denial> unsignable(std::string_view cause, std::string remedy) {
  return std::unexpected(built_in(decide::Reason::kUnsignableRequest,
                                  strf("The request cannot be signed for AWS: {}.", cause), std::move(remedy)));
}

}  // namespace

decide::Decision<http::Event::Kind> Authoriser::prepare(const Request& request, RequestBody& body) {
  if (how_ == nullptr || how_->kind != policy::Injection::Kind::kAwsSigV4) return http::Event::Kind::kEnd;
  if (!aws_) {
    auto scope = credentials::aws_scope_of(*how_, request.headers, request.query.value_or(""), request.body);
    if (!scope) return unsignable(scope.error().message, scope.error().remedy);
    aws_ = std::move(*scope);
  }
  if (!aws_->payload.empty()) return http::Event::Kind::kEnd;
  return hash_body(request.body, body, aws_->payload);
}

decide::Decision<http::Event::Kind> Authoriser::hash_body(const http::Body& stated, RequestBody& body,
                                                          std::string& hash) {
  for (;;) {
    // A body of unknown length takes its share in steps.
    const size_t held = body.ahead().size();
    const uint64_t room = stated.length.value_or(std::clamp(2 * held, kAlwaysHeld, kMaxHeld));
    if (std::max<uint64_t>(room, held) > kMaxHeld) {
      return unsignable(strf("its body would have to be held to be hashed, and is over {} bytes", kMaxHeld),
                        "Send the body's SHA-256, in hex, in the header x-amz-content-sha256.");
    }
    if (room > kAlwaysHeld && !share_.grow_to(room)) {
      return std::unexpected(built_in(decide::Reason::kSigningBusy,
                                      "Too many bodies are being held to be signed for AWS.",
                                      "Try again, or send the body's SHA-256 in x-amz-content-sha256."));
    }
    const http::Event::Kind step = body.read_ahead(room + 1);
    if (step == http::Event::Kind::kData) continue;
    if (step == http::Event::Kind::kEnd && body.ahead().size() > kMaxHeld) continue;
    if (step == http::Event::Kind::kEnd) hash = credentials::sha256_hex(body.ahead());
    return step;
  }
}

void Authoriser::complete(http::RequestHead& head, std::string authority, const std::optional<std::string>& query,
                          const credentials::Credential* credential) const {
  const credentials::Lease* lease = credential != nullptr ? credential->lease : nullptr;
  CHECK(lease != nullptr || how_ == nullptr);
  std::string sent_query = query.value_or("");
  if (aws_) {
    credentials::prepare_for_aws(*aws_, head.headers, sent_query);
  } else if (lease != nullptr && !lease->identity.empty()) {
    credentials::inject({policy::Injection::Kind::kBasic, lease->identity}, lease->secret, head.headers, sent_query);
  } else if (lease != nullptr) {
    credentials::inject(*credential->injection, lease->secret, head.headers, sent_query);
  }
  head.headers.insert(head.headers.begin(), {"Host", std::move(authority)});
  if (!sent_query.empty() || query == "") head.target.append("?").append(sent_query);
  if (!aws_ || lease == nullptr) return;
  credentials::sign_for_aws(head, *aws_, {lease->identity, lease->secret, lease->session_token},
                            std::chrono::floor<std::chrono::seconds>(credential->clock->since_epoch()));
}

}  // namespace sandboxctl::gateway
