#include "gateway/own_request.h"

#include "gateway/admit.h"

namespace sandboxctl::gateway {

OwnRequest::OwnRequest(Services& services, Destination destination, http::RequestHead head, std::string body,
                       std::function<void(News)> hear)
    : services_(services),
      destination_(std::move(destination)),
      head_(std::move(head)),
      body_(std::move(body)),
      hear_(std::move(hear)),
      next_turn_(services.loop.after({}, [this] { on_ready(); })) {
  head_->headers.push_back({"Host", destination_.authority()});
  if (!body_.empty()) head_->body = {true, body_.size()};
}

void OwnRequest::deny(const decide::Denial& denial) {
  news_.denial = denial;
  news_.ended = true;
}

http::Event OwnRequest::read_body() {
  constexpr size_t kPieceBytes = 16384;
  sent_ = given_ == body_.size();
  if (sent_) return {http::Event::Kind::kEnd};
  const std::string_view piece = std::string_view(body_).substr(given_, kPieceBytes);
  given_ += piece.size();
  return {http::Event::Kind::kData, piece};
}

void OwnRequest::on_ready() {
  if (auto head = std::exchange(head_, std::nullopt)) errand_ = admit(services_, destination_, *head, *this, *this);
  const bool done = !errand_ || errand_->advance();
  if (!done && !has_room()) next_turn_ = services_.loop.after({}, [this] { on_ready(); });
  News news = std::exchange(news_, {});
  // The reply may end before the exchange does, which is then still to be given its turns.
  if (!done) news_.ended = std::exchange(news.ended, false);
  const auto hear = hear_;
  hear(std::move(news));
}

}  // namespace sandboxctl::gateway
