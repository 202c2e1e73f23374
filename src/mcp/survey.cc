#include "mcp/survey.h"

#include <algorithm>

#include "base/text.h"
#include "mcp/admission.h"
#include "mcp/headers.h"

namespace sandboxctl::mcp {
namespace {

constexpr size_t kMaxSurveyPages = 100;
constexpr size_t kMaxSurveyBytes = size_t{8} << 20;
constexpr std::chrono::seconds kSurveyPatience{60};
/// For a discovery, once the server is known to speak the older generation, in which it may ignore one.
constexpr std::chrono::seconds kDiscoveryPatience{5};

Object every_capability(const policy::McpFeatures& features) {
  const Object all{{"sampling", Object{{"context", Object()}, {"tools", Object()}}},
                   {"elicitation", Object{{"form", Object()}, {"url", Object()}}},
                   {"roots", Object{{"listChanged", true}}},
                   {"extensions", Object{{kTasksExtension, Object()}}}};
  return client_capabilities(&all, features);
}

}  // namespace

/// The generation with sessions first, and then the stateless one on a new connection.
class Survey::Steps final : public Receiver {
 public:
  Steps(http::Loop& loop, const policy::McpServer& server, Connect connect, Done done)
      : loop_(loop),
        server_(server),
        connect_(std::move(connect)),
        done_(std::move(done)),
        pin_{.server = server.name} {
    connection_ = connect_(server_, *this);
    ask("initialize", {{"protocolVersion", kLastSessionVersion},
                       {"capabilities", every_capability(server_.features)},
                       {"clientInfo", client_info()}});
  }

  void on_message(std::string_view text, uint64_t request) override {
    auto message = jsonrpc::parse_message(text, jsonrpc::Reading::kRelayed);
    if (awaited_.empty() || !message || message->kind == Message::Kind::kNotification) return;
    if (message->kind == Message::Kind::kRequest) {
      if (connection_->unsent() > kMaxSurveyBytes) return;
      return send(message->method == "ping"
                      ? jsonrpc::result_for(message->id, {})
                      : jsonrpc::error_for(message->id, jsonrpc::kMethodNotFound, "only tools are being listed"),
                  0);
    }
    if (message->id.is_null() ? request != last_id_ : message->id != last_id_) return;
    if (message->kind == Message::Kind::kError) {
      return give_up(strf("it answered {} with the error: {}", awaited_,
                          jsonrpc::text_at(&message->body, "message").substr(0, decide::kMaxQuotedBytes)));
    }
    awaited_ == "tools/list" ? take_page(message->body) : take_identity(message->body);
  }

  void on_failed(uint64_t request, Fault fault) override {
    if (request == last_id_) give_up(std::move(fault.words));
  }
  void on_closed(Fault fault) override { give_up(std::move(fault.words)); }

 private:
  void send(const Message& message, uint64_t id) {
    Outgoing outgoing{jsonrpc::write(message), id, message.method, stateless_};
    if (!version_.empty()) outgoing.headers.push_back({std::string(kVersionHeader), version_});
    if (stateless_) add_headers(outgoing.headers, standard_mirrors(message.method, nullptr, message.body));
    connection_->send(std::move(outgoing));
  }

  void ask(std::string method, Object parameters) {
    if (stateless_) {
      parameters["_meta"] = Object{{kVersionKey, kStatelessVersion},
                                   {kClientInfoKey, client_info()},
                                   {kCapabilitiesKey, every_capability(server_.features)}};
    }
    awaited_ = std::move(method);
    const std::chrono::seconds timeout = std::min(kSurveyPatience, std::chrono::seconds(server_.timeout_seconds));
    const auto start_up = std::chrono::ceil<std::chrono::seconds>(first_answer_ - began_);
    const auto patience = awaited_ == "server/discover" && generations_ > 0
                              ? std::min(timeout, kDiscoveryPatience + 2 * start_up)
                              : timeout;
    timer_ = loop_.after(patience, [this, patience] {
      give_up(strf("it did not answer {} in {} seconds", awaited_, patience.count()));
    });
    ++last_id_;
    send({Message::Kind::kRequest, last_id_, awaited_, std::move(parameters)}, last_id_);
  }

  void take_identity(const Object& result) {
    const Object* info = stateless_ ? jsonrpc::object_at(jsonrpc::object_at(&result, "_meta"), kServerInfoKey)
                                    : jsonrpc::object_at(&result, "serverInfo");
    if (stateless_ && jsonrpc::array_at(&result, "supportedVersions") == nullptr)
      return give_up("its discovery names no version");
    if (generations_ == 0) {
      first_answer_ = std::chrono::steady_clock::now();
      pin_.name = jsonrpc::text_at(info, "name");
      pin_.version = jsonrpc::text_at(info, "version");
      pin_.instructions = jsonrpc::text_at(&result, "instructions");
    }
    if (!stateless_) {
      version_ = jsonrpc::text_at(&result, "protocolVersion");
      if (!is_session_version(version_)) return give_up("it chose an unknown version of the protocol");
      send({Message::Kind::kNotification, nullptr, "notifications/initialized", {}}, 0);
    }
    pages_ = 0;
    jsonrpc::object_at(jsonrpc::object_at(&result, "capabilities"), "tools") != nullptr || !server_.tools.empty()
        ? ask("tools/list", {})
        : next_generation(true);
  }

  void take_page(const Object& result) {
    const Array* tools = jsonrpc::array_at(&result, "tools");
    if (tools == nullptr) return give_up("its answer to tools/list has no tools");
    for (const Value& entry : *tools) {
      const std::string_view name = jsonrpc::text_at(entry.if_object(), "name");
      if (name.empty()) continue;
      pin_.tools.push_back({std::string(name), jsonrpc::canonical(entry)});
      bytes_ += pin_.tools.back().definition.size();
    }
    if (bytes_ > kMaxSurveyBytes || ++pages_ > kMaxSurveyPages) return give_up("its list of tools is too long");
    const Value* cursor = result.if_contains("nextCursor");
    cursor != nullptr && cursor->is_string() ? ask("tools/list", {{"cursor", *cursor}}) : next_generation(true);
  }

  /// A server may lack either generation, but must list its tools in each that it has.
  void give_up(std::string words) {
    if (awaited_.empty()) return;
    const bool is_fatal = awaited_ == "tools/list";
    if (failure_.empty() || is_fatal) failure_ = std::move(words);
    if (is_fatal) {
      generations_ = 0;
      stateless_ = true;
    }
    next_generation(false);
  }

  void next_generation(bool succeeded) {
    generations_ += succeeded ? 1 : 0;
    awaited_.clear();
    timer_ = loop_.after({}, [this] {
      connection_.reset();
      if (std::exchange(stateless_, true)) return conclude();
      version_ = kStatelessVersion;
      connection_ = connect_(server_, *this);
      ask("server/discover", {});
    });
  }

  void conclude() {
    const Done done = std::move(done_);
    if (generations_ == 0)
      return done(fail(strf("cannot list the tools of the MCP server {}: {}", server_.name, failure_)));
    std::ranges::sort(pin_.tools, {},
                      [](const policy::PinnedTool& tool) { return std::tie(tool.name, tool.definition); });
    pin_.tools.erase(std::unique(pin_.tools.begin(), pin_.tools.end()), pin_.tools.end());
    done(std::move(pin_));
  }

  http::Loop& loop_;
  const policy::McpServer& server_;
  Connect connect_;
  Done done_;
  policy::McpPin pin_;
  std::chrono::steady_clock::time_point began_ = std::chrono::steady_clock::now();
  std::chrono::steady_clock::time_point first_answer_ = began_;
  bool stateless_ = false;
  std::string version_;
  std::string awaited_;  // The method, or empty between the generations.
  uint64_t last_id_ = 0;
  size_t pages_ = 0;
  size_t bytes_ = 0;
  int generations_ = 0;
  std::string failure_;
  http::Loop::Timer timer_;
  std::unique_ptr<Connection> connection_;
};

Survey::Survey(http::Loop& loop, const policy::McpServer& server, Connect connect, Done done)
    : steps_(std::make_unique<Steps>(loop, server, std::move(connect), std::move(done))) {}

Survey::~Survey() = default;

}  // namespace sandboxctl::mcp
