#include "gateway/held_request.h"

#include <algorithm>

#include "base/text.h"
#include "gateway/refusals.h"
#include "rules/json.h"

namespace sandboxctl::gateway {
namespace {

bool is_json_in_utf8(std::string_view content_type) {
  const std::string lower = to_lower(content_type);
  const auto parts = split(lower, ';');
  const std::string_view type = trim(parts[0]);
  const bool is_token = type.find_first_of(", \t") == std::string_view::npos && !type.contains("form");
  if (type != "application/json" && !(is_token && type.starts_with("application/") && type.ends_with("+json"))) {
    return false;
  }
  return std::ranges::all_of(std::span(parts).subspan(1), [](std::string_view part) {
    return trim(part) == "charset=utf-8" || trim(part) == "charset=\"utf-8\"";
  });
}

/// Under any other headers the server might read other fields from the same bytes: a form can hide in a JSON string.
Result<> check_declared_json(const http::Headers& headers) {
  size_t types = 0;
  for (const http::Header& header : headers) {
    std::string name = to_lower(header.name);
    std::ranges::replace(name, '_', '-');
    if (name == "content-encoding") return fail("it is compressed");
    if (name != "content-type") continue;
    if (++types > 1 || header.name.contains('_')) return fail("it has more than one Content-Type");
    if (!is_json_in_utf8(header.value)) return fail("its Content-Type is not JSON in UTF-8");
  }
  if (types == 0) return fail("it has no Content-Type");
  return {};
}

}  // namespace

decide::HttpRequest question_for(const Destination& destination, const Request& request, const rules::Value* body) {
  const auto agent = std::ranges::find_if(
      request.headers, [](const http::Header& header) { return equals_ignoring_case(header.name, "user-agent"); });
  return {.scheme = destination.scheme,
          .host = destination.host,
          .port = destination.port,
          .method = request.method,
          .path = request.path,
          .query = request.query ? std::string_view(*request.query) : std::string_view(),
          .websocket = request.websocket,
          .body = body,
          .body_length = request.body.length,
          .user_agent = agent != request.headers.end() ? std::string_view(agent->value) : std::string_view()};
}

HeldRequest::HeldRequest(Services& services, const Destination& destination, http::Downstream& client,
                         http::Listener& listener, Request request)
    : services_(services),
      destination_(destination),
      client_(client),
      listener_(listener),
      request_(std::move(request)),
      body_(client, services.kept_bodies),
      memory_(services.filter_memory) {}

bool HeldRequest::advance() {
  if (exchange_) return exchange_->advance();
  if (!fields_ && request_.body.follows && services_.decider.needs_body(question_for(destination_, request_))) {
    auto fields = read_body();
    if (!fields) {
      refuse(decide::Reason::kUnreadableInput,
             strf("The rules read this request's body, and cannot: {}.", fields.error().message),
             "Send one JSON object, as application/json, with each key once.");
      return true;
    }
    if (client_gone_) client_.cut();
    if (!*fields) return client_gone_;
    fields_ = std::move(*fields);
  }

  decide::HttpRequest question = question_for(destination_, request_, fields_ ? &*fields_ : nullptr);
  if (!approval_ && services_.decider.must_ask(question))
    approval_.emplace(services_, request_, body_, client_, listener_);
  if (approval_) {
    switch (approval_->advance(question)) {
      case ApprovalWait::Progress::kWaiting: return false;
      case ApprovalWait::Progress::kOver: question.consent = approval_->consent(); break;
      case ApprovalWait::Progress::kBroken:
        refuse(decide::Reason::kMalformedRequest, "The request's body is malformed, or was cut short.");
        return true;
      case ApprovalWait::Progress::kBusy:
        refuse(decide::Reason::kTooManyApprovals, "Too many bodies are being held for approval.", "Try again later.");
        return true;
    }
  }

  const auto permit = services_.decider.http_request(question);
  if (!permit) {
    send_denial(client_, permit.error(), request_.headers);
    return true;
  }
  request_.expects_continue = false;
  exchange_ = std::make_unique<Exchange>(services_, destination_, client_, listener_, std::move(request_), *permit);
  exchange_->take_body(body_);
  return exchange_->advance();
}

Result<std::optional<rules::Value>> HeldRequest::read_body() {
  using Piece = http::Event::Kind;
  const auto too_long = [] { return fail(strf("it is over {} bytes", kMaxBodyBytes)); };
  if (request_.body.length.value_or(0) > kMaxBodyBytes) return too_long();
  const Piece piece = client_.is_cancelled() ? Piece::kCut : body_.read_ahead(kMaxBodyBytes + 1);
  const std::string_view text = body_.ahead();
  if (text.size() > kMaxBodyBytes) return too_long();
  if (piece == Piece::kMalformed || piece == Piece::kTooLarge) return fail("its chunks are malformed");
  // The string that holds it grows by doubling.
  TRY(memory_.reserve(2 * text.size()));
  client_gone_ = piece != Piece::kEnd && piece != Piece::kNothing;
  if (piece != Piece::kEnd) return std::nullopt;

  if (text.empty()) return rules::Value::record({});
  TRY(check_declared_json(request_.headers));
  rules::Value fields = TRY(rules::record_from_untrusted_json(text));
  TRY(memory_.reserve(2 * text.size() + fields.footprint()));
  return fields;
}

void HeldRequest::refuse(decide::Reason reason, std::string message, std::string remedy) {
  const decide::Attempt attempt = request_to(destination_, request_.method, request_.path.str());
  send_denial(client_, services_.decider.refuse(attempt, reason, std::move(message), std::move(remedy)),
              request_.headers);
}

}  // namespace sandboxctl::gateway
