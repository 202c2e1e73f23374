#include "fuzz/targets.h"
#include "jsonrpc/lines.h"
#include "jsonrpc/message.h"
#include "jsonrpc/schema.h"

namespace sandboxctl::fuzz {
namespace {

using jsonrpc::Reading;

/// What is forwarded is one line, and parses to what was judged.
std::optional<jsonrpc::Message> read_message(std::string_view line, Reading reading) {
  auto message = jsonrpc::parse_message(line, reading);
  if (!message) return std::nullopt;
  const std::string sent = jsonrpc::write(*message);
  const auto again = jsonrpc::parse_message(sent, reading);
  CHECK(!sent.contains('\n') && again && jsonrpc::write(*again) == sent);
  CHECK(again->method == message->method && jsonrpc::canonical(again->body) == jsonrpc::canonical(message->body));
  return *std::move(message);
}

/// Lines of messages. A result is taken for a tool's schema, and a request's parameters are checked against the last.
void run_mcp(std::string_view input) {
  jsonrpc::Lines lines;
  std::optional<jsonrpc::Schema> schema;
  while (const auto line = lines.next(input)) {
    const auto relayed = read_message(line->text, Reading::kRelayed);
    if (relayed && relayed->kind == jsonrpc::Message::Kind::kResult) schema = jsonrpc::Schema::lenient(relayed->body);
    const auto judged = read_message(line->text, Reading::kJudged);
    if (!judged || !schema || judged->kind != jsonrpc::Message::Kind::kRequest) continue;
    const auto received = jsonrpc::parse(jsonrpc::write(judged->body), Reading::kJudged);
    CHECK(schema->check(judged->body).has_value() == schema->check(received.value()).has_value());
  }
}

}  // namespace

Target mcp_target() {
  const std::string call =
      R"({"jsonrpc":"2.0","id":"a","method":"tools/call","params":{"n":1.5e2,"s":"a\u00e9","l":[1,{}]}})"
      "\n";
  const auto schema = [&](std::string_view text) {
    return strf(R"({{"jsonrpc":"2.0","id":1,"result":{}}})"
                "\n{}",
                text, call);
  };
  return {"mcp",
          run_mcp,
          {schema(R"({"type":"object","required":["n"],"properties":{"n":{"maximum":500,"multipleOf":0.5},)"
                  R"("s":{"pattern":"^(?!b)[a-z]\\w*","maxLength":3}},"additionalProperties":{"uniqueItems":true}})"),
           schema(R"({"$defs":{"a":{"anyOf":[{"enum":[1,{}]},{"items":{"$ref":"#/$defs/a"}}]}},"if":{"const":1},)"
                  R"("else":{"patternProperties":{"l":{"$ref":"#/$defs/a"}}},"oneOf":[true,{"not":{}}]})"),
           R"({"jsonrpc":"2.0","method":"notifications/progress","params":{"progress":12345678901234567890123}})"
           "\r\n\n"
           R"({"jsonrpc":"2.0","id":null,"error":{"code":-32700,"message":"no"}})"
           "\n"}};
}

}  // namespace sandboxctl::fuzz
