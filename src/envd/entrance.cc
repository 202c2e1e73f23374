#include "envd/entrance.h"

#include "base/text.h"
#include "envd/encoding.h"

namespace sandboxctl::envd {
namespace {

std::string_view without_port(std::string_view host) {
  host = host.substr(0, host.find(':'));
  return host.ends_with('.') ? host.substr(0, host.size() - 1) : host;
}

std::optional<Address> address_in_host(std::string_view header, const api::Settings& settings) {
  const std::string host = to_lower(without_port(header));
  const size_t dot = host.find('.');
  const size_t dash = host.find('-');
  if (dot == std::string::npos || dash == 0 || dash > dot || host.find_first_not_of("0123456789") != dash) return {};
  const std::string_view domain = std::string_view(host).substr(dot + 1);
  if (domain != "localhost" && (domain.empty() || !equals_ignoring_case(domain, without_port(settings.domain)))) {
    return {};
  }
  return Address{host.substr(dash + 1, dot - dash - 1), parse_integer<uint16_t>(host.substr(0, dash)).value_or(0),
                 true};
}

bool is_about_token(const api::Refusal& refusal) { return refusal.status == 401; }
bool is_about_state(const api::Refusal& refusal) { return refusal.status == 409; }

}  // namespace

std::optional<Address> address_of(const Exchange& exchange, const api::Settings& settings) {
  if (auto address = address_in_host(exchange.header("host").value_or(""), settings)) return address;
  const auto id = exchange.header("e2b-sandbox-id");
  if (!id) return std::nullopt;
  const auto port = exchange.header("e2b-sandbox-port");
  return Address{std::string(*id), port ? parse_integer<uint16_t>(*port).value_or(0) : kDaemonPort};
}

std::string basic_credentials(const Exchange& exchange) {
  const std::string_view header = exchange.header("authorization").value_or("");
  // A scheme's name has no case: RFC 9110, section 11.1.
  if (!equals_ignoring_case(header.substr(0, 6), "basic ")) return {};
  return from_base64(trim(header.substr(6))).value_or("");
}

Outcome<> check_user(const Exchange& exchange) {
  std::string user(exchange.query("username").value_or(""));
  if (user.empty()) {
    const std::string pair = basic_credentials(exchange);
    user = pair.substr(0, pair.find(':'));
  }
  // E2B's default user is called `user`.
  if (user.empty() || user == "user" || user == "sandbox") return {};
  return invalid_argument("a sandbox has one user, which is not root, so no other is supported; leave `user` out");
}

void Entrance::enter(Exchange& exchange, Token needed, Then then) {
  const std::string id = address_of(exchange, settings()).value_or(Address()).id;
  auto token = exchange.header("x-access-token");
  if (!token && needed == Token::kEither) token = exchange.header("e2b-traffic-access-token");
  if (!token && needed == Token::kSigned && exchange.query("signature")) {
    return enter_signed(exchange, id, std::move(then));
  }
  if (!token || id.empty()) {
    return exchange.refuse({401, "unauthenticated", "give the sandbox in E2b-Sandbox-Id, and its X-Access-Token"});
  }
  const auto refuse = [&exchange](const api::Refusal& refusal) {
    exchange.refuse(is_about_token(refusal) || is_about_state(refusal) ? sandbox_gone().error() : refusal);
  };
  api::EnterSandbox request{id, Secret(*token), needed == Token::kEither};
  ask(exchange.keep<Attempt>(Attempt{exchange, std::move(request), refuse, std::move(then)}), !sandboxes_.contains(id));
}

void Entrance::enter_signed(Exchange& exchange, const std::string& id, Then then) {
  api::EnterBySignature request{id, Secret(*exchange.query("signature")),
                                std::string(exchange.query("path").value_or("")), exchange.request().method == "POST",
                                std::string(exchange.query("username").value_or(""))};
  if (const auto expires = exchange.query("signature_expiration")) {
    request.expires = parse_integer<int64_t>(*expires);
    if (!request.expires) return exchange.refuse(invalid_argument("signature_expiration must be a number").error());
  }
  const auto refuse = [&exchange](const api::Refusal& refusal) {
    exchange.refuse(is_about_state(refusal) ? sandbox_gone().error() : refusal);
  };
  ask(exchange.keep<Attempt>(Attempt{exchange, std::move(request), refuse, std::move(then)}), false);
}

void Entrance::enter_port(Exchange& exchange, const std::string& id, std::string_view token, http::Headers challenge,
                          Then then) {
  const auto refuse = [&exchange, challenge = std::move(challenge)](const api::Refusal& refusal) {
    if (!is_about_token(refusal)) return exchange.refuse(is_about_state(refusal) ? sandbox_gone().error() : refusal);
    exchange.reply_json(401,
                        {{"code", 401},
                         {"error_code", "unauthenticated"},
                         {"message", "give a running sandbox's traffic token in E2B-Traffic-Access-Token"}},
                        challenge);
  };
  if (token.empty()) return refuse({401});
  api::EnterSandbox request{id, Secret(token), true};
  ask(exchange.keep<Attempt>(Attempt{exchange, std::move(request), refuse, std::move(then)}), !sandboxes_.contains(id));
}

void Entrance::ask(Attempt& attempt, bool wants_connection) {
  const auto on_answer = [this, &attempt, wants_connection](const std::string& id, api::Entered entered, Fd fd) {
    if (pass(attempt, id, entered.run)) return;
    wants_connection ? hear(attempt, id, std::move(entered), std::move(fd)) : ask(attempt, true);
  };
  std::visit([&](auto& request) { request.wants_connection = wants_connection; }, attempt.request);
  if (const auto* request = std::get_if<api::EnterSandbox>(&attempt.request)) {
    return attempt.exchange.try_ask(*request, [&attempt, request, on_answer](Outcome<api::Entered> answer, Fd fd) {
      answer ? on_answer(request->id, *std::move(answer), std::move(fd)) : attempt.refuse(answer.error());
    });
  }
  attempt.exchange.try_ask(std::get<api::EnterBySignature>(attempt.request),
                           [&attempt, on_answer](Outcome<api::EnteredBySignature> answer, Fd fd) {
                             answer ? on_answer(answer->id, std::move(answer->entered), std::move(fd))
                                    : attempt.refuse(answer.error());
                           });
}

void Entrance::hear(Attempt& attempt, const std::string& id, api::Entered entered, Fd connection) {
  if (!connection) return attempt.exchange.refuse(exhausted("the server has no descriptor left; try again").error());
  attempt.connection = std::move(connection);
  // Opening waits for the Welcome, so it is put off until that is there. Another request may get in first.
  attempt.welcome = front_.loop().watch(attempt.connection.get(), [this, &attempt, id, entered = std::move(entered)] {
    attempt.welcome = {};
    Fd welcomed = std::move(attempt.connection);
    if (pass(attempt, id, entered.run)) return;
    if (const auto opened = open(id, entered, std::move(welcomed)); !opened) {
      return attempt.exchange.refuse(opened.error());
    }
    pass(attempt, id, entered.run);
  });
}

bool Entrance::pass(Attempt& attempt, const std::string& id, const std::string& run) {
  const auto found = sandboxes_.find(id);
  if (found == sandboxes_.end() || !found->second->is_live(run)) return false;
  Sandbox& sandbox = *attempt.exchange.keep<std::shared_ptr<Sandbox>>(found->second);
  if (attempt.exchange.keep<http::Budget::Share>(sandbox.requests()).grow_to(1)) {
    attempt.then(sandbox);
  } else {
    attempt.exchange.refuse(exhausted(strf("{} requests to it are open already", Sandbox::kMaxRequests)).error());
  }
  return true;
}

Outcome<> Entrance::open(const std::string& id, api::Entered entered, Fd connection) {
  auto client = tasks::Client::open(std::move(connection), front_.poller(), std::chrono::milliseconds(100));
  if (!client) return sandbox_gone();
  tasks::Client& opened = **client;
  auto sandbox = std::make_shared<Sandbox>(front_.loop(), std::move(*client), std::move(entered));
  opened.on_loss([this, id, weak = std::weak_ptr(sandbox)] {
    front_.loop().defer([this, id, weak] {
      const auto lost = weak.lock();
      if (!lost) return;
      for (Exchange* exchange : lost->port_exchanges) exchange->refuse(sandbox_gone().error());
      const auto found = sandboxes_.find(id);
      if (found != sandboxes_.end() && found->second == lost) sandboxes_.erase(found);
    });
  });
  sandboxes_[id] = std::move(sandbox);
  return {};
}

}  // namespace sandboxctl::envd
