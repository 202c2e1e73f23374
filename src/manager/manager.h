#pragma once

#include <functional>
#include <map>
#include <memory>

#include "api/protocol.h"
#include "base/clock.h"
#include "base/poller.h"
#include "manager/peers.h"
#include "manager/storage.h"
#include "manager/templates.h"

namespace sandboxctl::supervisor {
class Jobs;
}

namespace sandboxctl::manager {

/// Answers one request, now or later, on the manager's thread. Only the first call counts, and it does nothing if the
/// front has gone. If every copy is destroyed uncalled, the answer is a 500.
template <typename Answer>
class Reply {
 public:
  using Raw = std::function<void(api::Outcome<std::string>, Fd)>;

  explicit Reply(Raw raw) : raw_(std::move(raw)) {}

  void operator()(const api::Outcome<Answer>& outcome, Fd descriptor = {}) const {
    if (!outcome) return raw_(api::Refused(outcome.error()), Fd());
    raw_(wire::encode(*outcome), std::move(descriptor));
  }

 private:
  Raw raw_;
};

/// What handlers may know of the server's sandboxes. A pointer is good until the handler returns.
class Roll {
 public:
  struct Tokens {
    std::string access;
    std::string traffic;
  };

  /// A 404 unless it is the tenant's.
  virtual api::Outcome<const SandboxRecord*> find(const std::string& tenant, const std::string& id) const = 0;
  /// Running and paused, in no order.
  virtual std::vector<const SandboxRecord*> of_tenant(const std::string& tenant) const = 0;
  /// The other replica that has it, or else "".
  virtual std::string keeper_of(const std::string& id) const = 0;

  /// For a proof that is made from a token, such as a signed URL: calls `fits` with the tokens of the sandbox `id`, or
  /// if that is empty of each one, and gives the id of the first that fits. A 401 if none does.
  virtual api::Outcome<std::string> find_by_proof(const std::string& id,
                                                  const std::function<bool(const Tokens&)>& fits) = 0;
  /// What EnterSandbox does once the token is checked. With `connection`, it makes one there.
  virtual api::Outcome<api::Entered> enter(const std::string& id, Fd* connection) = 0;

 protected:
  ~Roll() = default;
};

/// The table of what the front may ask, and what the handlers share. All runs on one thread, which must not wait.
class Manager {
 public:
  /// All outlive it.
  struct Parts {
    const StateDirectory& state;
    const Environment& environment;  ///< The operator's.
    const Clock& clock;
    Poller& poller;  ///< A handler that fails ends the server.
    Storage& storage;
    Templates& templates;
    Roll& sandboxes;
    supervisor::Jobs& jobs;
    Peers* peers = nullptr;  ///< Null for a lone server.
  };

  /// For a secret that stands in for a key, such as a session's: the id of that key, if it is one.
  using Login = std::function<std::optional<std::string>(std::string_view secret)>;

  explicit Manager(Parts parts) : parts_(parts) {}

  const Parts& parts() const { return parts_; }

  /// The handler is called only for a key that has one of Request::kRoles. It must keep to `caller.tenant` itself.
  template <typename Request>
  void add(std::function<void(const api::Caller&, Request, Reply<typename Request::Answer>)> handler) {
    constexpr bool kNeedsCurrentRecords = requires { Request::kNeedsCurrentRecords; };
    add_entry(Request::kName, Request::kRoles, kNeedsCurrentRecords,
              [handler = std::move(handler)](const api::Caller& caller, std::string_view body, RawReply reply) {
                auto request = wire::decode<Request>(body);
                if (!request) return reply(api::refuse(400, "malformed_request", request.error()), Fd());
                handler(caller, *std::move(request), Reply<typename Request::Answer>(std::move(reply)));
              });
  }

  /// The same, for a request that is answered at once.
  template <typename Request>
  void add_simple(std::function<api::Outcome<typename Request::Answer>(const api::Caller&, const Request&)> handler) {
    add<Request>([handler = std::move(handler)](const api::Caller& caller, const Request& request, const auto& reply) {
      reply(handler(caller, request));
    });
  }

  void add_login(Login login) { logins_.push_back(std::move(login)); }

  /// Runs `work` on another thread, and then what it returns on this one. Of parts(), `work` may use only `state`,
  /// `environment` and `clock`, and it may copy a Reply but not call it. A 429 if too much is under way.
  api::Outcome<> in_background(std::function<std::function<void()>()> work);

  /// The same, for work whose result is the answer.
  template <typename Answer>
  void answer_in_background(Reply<Answer> reply, std::type_identity_t<std::function<api::Outcome<Answer>()>> work) {
    const auto started = in_background([reply, work = std::move(work)]() -> std::function<void()> {
      return [reply, outcome = std::make_shared<api::Outcome<Answer>>(work())] { reply(*outcome); };
    });
    if (!started) reply(api::Refused(started.error()));
  }

  /// A 401 unless the secret is, or stands in for, a key that is not revoked.
  api::Outcome<api::Caller> authenticate(const Secret& secret);

  using RawReply = std::function<void(api::Outcome<std::string>, Fd)>;
  void answer(const api::Question& question, RawReply reply);

 private:
  using RawHandler = std::function<void(const api::Caller&, std::string_view body, RawReply)>;
  struct Entry {
    api::Roles roles;
    bool needs_current_records = false;
    RawHandler handler;
  };

  struct Attempt;

  void add_entry(std::string_view name, api::Roles roles, bool needs_current_records, RawHandler handler);
  void answer_at_once(const api::Question& question, RawReply reply);
  void answer_as_replica(const std::shared_ptr<Attempt>& attempt);
  void retry_when_current(const std::shared_ptr<Attempt>& attempt);

  Parts parts_;
  std::map<std::string, Entry, std::less<>> table_;
  std::vector<Login> logins_;
};

}  // namespace sandboxctl::manager
