#include "jsonrpc/message.h"

namespace sandboxctl::jsonrpc {
namespace {

bool is_id(const Value& id) {
  if (id.is_string()) return !is_verbatim(id) && id.get_string().size() <= kMaxNameBytes;
  return id.is_int64() || id.is_uint64();
}

std::string_view body_key(Message::Kind kind) {
  return kind == Message::Kind::kResult ? "result" : kind == Message::Kind::kError ? "error" : "params";
}

}  // namespace

Malformed too_long() { return {.words = strf("it is longer than {} MiB", kMaxMessageBytes >> 20), .past_limit = true}; }

Result<Message, Malformed> parse_message(std::string_view text, Reading reading) {
  using Kind = Message::Kind;
  Result<Value> document = parse(text, reading);
  if (!document) {
    const int errnum = document.error().errnum;
    return std::unexpected(Malformed{errnum == EILSEQ ? kParseError : kInvalidRequest,
                                     std::move(document.error().message), nullptr, errnum == E2BIG});
  }
  Message message;
  const auto malformed = [&](const char* words) {
    return std::unexpected(Malformed{kInvalidRequest, words, message.id});
  };
  Object* object = document->if_object();
  if (object == nullptr) return malformed(document->is_array() ? "it is a batch" : "it is not an object");

  Value* id = object->if_contains("id");
  if (id != nullptr && is_id(*id)) message.id = std::move(*id);
  if (text_at(object, "jsonrpc") != "2.0") return malformed("its `jsonrpc` is not \"2.0\"");
  if (object->count("method") + object->count("result") + object->count("error") != 1) {
    return malformed("it does not have exactly one of `method`, `result` and `error`");
  }
  const bool has_method = object->contains("method");
  if (has_method) {
    message.kind = id != nullptr ? Kind::kRequest : Kind::kNotification;
    const std::string_view method = text_at(object, "method");
    if (method.empty() || method.size() > kMaxNameBytes) return malformed("its `method` is not a name");
    message.method = method;
  } else {
    message.kind = object->contains("result") ? Kind::kResult : Kind::kError;
  }
  if (message.id.is_null() && (message.kind == Kind::kRequest || message.kind == Kind::kResult)) {
    return malformed("its `id` is not an integer or a short string");
  }

  Value* body = object->if_contains(body_key(message.kind));
  if (body != nullptr && body->is_object()) {
    message.body = std::move(body->get_object());
  } else if (body != nullptr && !(has_method && body->is_null())) {
    return malformed("its `params`, `result` or `error` is not an object");
  }
  if (message.kind == Kind::kError) {
    const Value* code = message.body.if_contains("code");
    if (code == nullptr || !code->is_int64()) return malformed("its error has no code");
  }
  const size_t known = size_t{1} + (id != nullptr ? 1 : 0) + (has_method ? 1 : 0) + (body != nullptr ? 1 : 0);
  if (reading == Reading::kJudged && object->size() != known) {
    return malformed("it has a member that JSON-RPC does not define");
  }
  return message;
}

std::string write(const Message& message) {
  std::string text = R"({"jsonrpc":"2.0")";
  if (!message.id.is_null()) text.append(R"(,"id":)").append(write(message.id));
  if (!message.method.empty()) text.append(R"(,"method":)").append(write(Value(message.method)));
  if (message.method.empty() || !message.body.empty()) {
    text.append(",\"").append(body_key(message.kind)).append("\":").append(write(message.body));
  }
  text += '}';
  return text;
}

Message result_for(Value id, Object result) { return {Message::Kind::kResult, std::move(id), {}, std::move(result)}; }

Message error_for(Value id, int code, std::string_view words, Value data) {
  Object error{{"code", code}, {"message", words}};
  if (!data.is_null()) error["data"] = std::move(data);
  return {Message::Kind::kError, std::move(id), {}, std::move(error)};
}

}  // namespace sandboxctl::jsonrpc
