// The far end of `sandbox-mcp`.

#include "base/text.h"
#include "jsonrpc/lines.h"
#include "mcp/address.h"
#include "mcp/client.h"

namespace sandboxctl::mcp {
namespace {

class LineClient final : public Client {
 public:
  LineClient(Servers& servers, http::Stream& stream, std::function<void()> wake)
      : Client(servers, stream, std::move(wake)), share_(servers.commons().memory) {}
  ~LineClient() override {
    if (session_) session_->forget(*this);
  }

  bool advance() override {
    // A client that sends requests and reads no answers must not fill our memory. One that writes a large request
    // before it reads must not be kept waiting for ever.
    while (flush() && !input_ended_ && stream().unsent() < kMaxUnread / 2) {
      std::string_view input = stream().input();
      const auto line = lines_.next(input);
      stream().consume(stream().input().size() - input.size());
      if (line) {
        share_.release();
        take(*line);
        continue;
      }
      if (!share_.grow_to(lines_.held())) return false;
      const http::Stream::Input more = stream().read();
      if (more == http::Stream::Input::kNothing) return true;
      if (more == http::Stream::Input::kBroken) return false;
      if (more == http::Stream::Input::kEnded) end_input();
    }
    return flush() && (!input_ended_ || stream().unsent() > 0 || (session_ && session_->owes_an_answer()));
  }

  bool tell(std::string_view text) override {
    if (!flush()) return false;
    stream().output().append(text).append("\n");
    if (!flush()) wake();
    return true;
  }

  void answer(std::string_view text, Ending /*ending*/) override {
    if (!text.empty()) tell(text);
    if (input_ended_) wake();
  }

 private:
  void end_input() {
    std::string_view line_end = "\n";
    if (const auto last = lines_.next(line_end)) take(*last);
    input_ended_ = true;
  }

  void greet(std::string_view line) {
    const auto server = servers().need(line.substr(std::min(line.size(), kLinesGreeting.size())));
    input_ended_ = !server;
    if (!server) return void(tell(printable(strf("{} {}", server.error().message, server.error().remedy))));
    tell(kLinesAccepted);
    server_ = *server;
    session_ = std::make_unique<Session>(*server_, "");
    session_->attend(*this);
  }

  void take(const jsonrpc::Lines::Line& line) {
    if (!session_) return greet(line.text);
    auto message = jsonrpc::parse_message(line.text, jsonrpc::Reading::kJudged);
    if (line.too_long) message = std::unexpected(jsonrpc::too_long());
    if (!message) {
      tell(jsonrpc::write(refuse_text(*server_, message.error())));
    } else if (message->kind == Message::Kind::kRequest) {
      session_->request(*std::move(message), footprint_of(line.text), *this, nullptr);
    } else {
      session_->accept(*std::move(message));
    }
  }

  jsonrpc::Lines lines_;
  http::Budget::Share share_;
  Server* server_ = nullptr;
  std::unique_ptr<Session> session_;
  bool input_ended_ = false;
};

}  // namespace

std::unique_ptr<Client> line_client(Servers& servers, http::Stream& stream, std::function<void()> wake) {
  return std::make_unique<LineClient>(servers, stream, std::move(wake));
}

}  // namespace sandboxctl::mcp
