// What an upstream sends: a reply's head, and each reader of its body.

#include <array>

#include "fuzz/targets.h"
#include "gateway/frame_filter.h"
#include "gateway/headers.h"
#include "gateway/json_filter.h"
#include "gateway/usage_reader.h"
#include "http/inflater.h"
#include "http/parser.h"
#include "http/writer.h"

namespace sandboxctl::fuzz {
namespace {

constexpr size_t kReplyBudget = size_t{64} << 20;
constexpr size_t kMostInflated = size_t{1} << 18;

void read_head(std::string_view input) {
  http::Parser parser;
  parser.expect_response(false);
  if (parser.next(input).kind != http::Event::Kind::kHead) return;
  http::ResponseHead& head = parser.response();
  gateway::filter_reply_headers(head.headers);
  std::string bytes;
  http::write_response_head(bytes, head, http::is_chunked(head.body), "");
  CHECK(bytes.find("\r\n\r\n") == bytes.size() - 4);
  while (parser.next(input).kind == http::Event::Kind::kData) {
  }
}

void read_usage(std::string_view body) {
  gateway::UsageReader whole;
  gateway::UsageReader split;
  whole.feed(body);
  in_pieces(body, [&](std::string_view piece) { return split.feed(piece), true; });
  CHECK(whole.finish() == split.finish());
}

std::optional<std::string> without_fields(std::string_view text) {
  constexpr std::array<std::string_view, 2> kPointers{"/items/*/secret", "/usage"};
  http::Budget budget(kReplyBudget);
  gateway::JsonFilter filter(kPointers, budget);
  bool is_sound = true;
  in_pieces(text, [&](std::string_view piece) { return is_sound = filter.feed(piece).has_value(); });
  if (!is_sound || !filter.finish()) return std::nullopt;
  std::string left;
  for (std::string_view piece = filter.next(); !piece.empty(); piece = filter.next()) left += piece;
  return left;
}

void inflate(http::Inflater::Coding coding, std::string_view body) {
  http::Budget budget(kReplyBudget);
  http::Inflater inflater(coding, budget);
  inflater.feed(body);
  for (size_t size = 0; size < kMostInflated;) {
    const auto piece = inflater.next();
    if (!piece || piece->empty()) return;
    CHECK(piece->size() <= http::Inflater::kMaxPiece);
    size += piece->size();
  }
}

void pass_frames(gateway::FrameFilter& filter, std::string_view frames) {
  std::string out;
  in_pieces(frames, [&](std::string_view piece) { return filter.pass(piece, out).has_value(); });
}

/// The first byte chooses the reader.
void run_reply(std::string_view input) {
  if (input.empty()) return;
  const std::string_view rest = input.substr(1);
  if (input[0] == 'H') read_head(rest);
  if (input[0] == 'U') read_usage(rest);
  if (input[0] >= '0' && input[0] <= '3') inflate(static_cast<http::Inflater::Coding>(input[0] - '0'), rest);
  if (const auto left = input[0] == 'J' ? without_fields(rest) : std::nullopt) CHECK(without_fields(*left) == left);
  if (input[0] == 'W') {
    credentials::SecretIndex secrets;
    CHECK(secrets.add(Secret("made-up-secret-1")).has_value());
    gateway::FrameFilter from_sandbox;
    gateway::FrameFilter from_upstream(secrets, gateway::Exposure::kRequest);
    pass_frames(from_sandbox, rest);
    pass_frames(from_upstream, rest);
  }
}

}  // namespace

Target reply_target() {
  using namespace std::string_literals;
  return {
      "reply",
      run_reply,
      {"HHTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\nConnection: x\r\nX: 1\r\n\r\n2\r\nok\r\n0\r\nA: b\r\n\r\n",
       R"(U{"usage":{"input_tokens":3,"output_tokens":4,"input_tokens_details":{"cached_tokens":1}}})",
       "Uevent: a\r\ndata: {\"message\":{\"usage\":{\"input_tokens\":3}}}\n\ndata: [DONE]\n\n",
       R"(J{"items":[{"secret":1,"a":"\u00e9"},[1e5,null]],"usage":{},"b":true})",
       "0\x1f\x8b\x08\0\0\0\0\0\0\3\xcb\xcf\6\0\x47\xdd\xdc\x79\2\0\0\0"s, "1\x78\x9c\xcb\xcf\6\0\1\x4b\0\xdb"s,
       "2\x8b\0\x80ok\3"s, "3\x28\xb5\x2f\xfd\x20\2\x11\0\0ok"s, "W\1\x08made-up-\x89\0\x80\x08secret-1"s,
       "W\x81\x82\1\2\3\4ok\x88\x80\0\0\0\0"s}};
}

}  // namespace sandboxctl::fuzz
