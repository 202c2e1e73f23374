#include "kube/talker.h"

#include <sys/prctl.h>
#include <unistd.h>

#include <csignal>

#include "base/file.h"
#include "base/process.h"
#include "confine/landlock.h"
#include "confine/privileges.h"
#include "confine/seccomp.h"
#include "confine/spare_ids.h"

namespace sandboxctl::kube {
namespace {

constexpr int kLoginLinkFd = 4;

/// A kubeconfig's certificates may take 4 MiB each.
constexpr size_t kMaxLoginFrame = size_t{16} << 20;

struct Briefing {
  Server server;
  std::string errand;
};

struct AskCredential {
  bool was_refused = false;
};
using CredentialAnswer = std::variant<Credential, Error>;

Result<> confine_talker() {
  confine::Landlock rights = TRY(confine::Landlock::make());
  for (const auto& paths : {http::tls_paths({}), http::Resolver::paths()}) {
    for (const std::string& path : paths) {
      const auto place = open_at(AT_FDCWD, path, O_PATH);
      if (place) TRY(rights.allow(place->get(), confine::Landlock::Access::kRead));
    }
  }
  const uint32_t own_id = confine::spare_ids_of(getpid()).second;
  TRY(confine::drop_privileges(confine::is_host_root() ? std::optional(own_id) : std::nullopt));
  // A change of ids would clear it. If the parent has gone already, no request gets a credential.
  TRY(sys(prctl(PR_SET_PDEATHSIG, SIGKILL), "tie the talker to its parent"));
  TRY(rights.enforce());
  return confine::apply_filter(confine::Filter::kBroker);
}

Result<> serve_talker(Link talker, const Briefing& briefing, Login& login) {
  TRY(talker.send(briefing));
  for (;;) {
    auto credential = login.credential(TRY(talker.receive<AskCredential>()).message.was_refused);
    TRY(talker.send(credential ? CredentialAnswer(std::move(*credential)) : CredentialAnswer(credential.error())));
  }
}

}  // namespace

Result<> run_talker(Access access, std::string errand, Link& client) {
  FdPair pair = TRY(make_socket_pair());
  Process talker = TRY(Process::spawn({.program = "/proc/self/exe",
                                       .arguments = {program_invocation_short_name, std::string(kTalkerMode)},
                                       .descriptors = {-1, -1, -1, client.fd(), pair.second.get()},
                                       .directory = "/"}));
  pair.second.close();
  client = Link(Fd(), 0);
  access.server.proxies.http.reset();  // It may hold a password, and is never used.
  std::ignore = serve_talker(Link(std::move(pair.first), kMaxLoginFrame), {std::move(access.server), std::move(errand)},
                             access.login);
  talker.wait();
  return {};
}

Talker::Talker(Link login, Server server, std::string errand)
    : login_(std::move(login)),
      errand_(std::move(errand)),
      api_(loop_, std::move(server), std::bind_front(&Talker::ask_for_credential, this)) {}

Result<std::unique_ptr<Talker>> Talker::open() {
  prctl(PR_SET_NAME, program_invocation_short_name);  // It would be "exe".
  Link login(Fd(kLoginLinkFd), kMaxLoginFrame);
  Briefing briefing = TRY(login.receive<Briefing>()).message;
  TRY(confine_talker());
  return std::unique_ptr<Talker>(new Talker(std::move(login), std::move(briefing.server), std::move(briefing.errand)));
}

Result<Credential> Talker::ask_for_credential(bool was_refused) {
  TRY(login_.send(AskCredential{was_refused}));
  CredentialAnswer answer = TRY(login_.receive<CredentialAnswer>()).message;
  if (const auto* error = std::get_if<Error>(&answer)) return Failure(*error);
  return std::get<Credential>(std::move(answer));
}

}  // namespace sandboxctl::kube
