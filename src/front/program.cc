#include "front/program.h"

#include <sys/stat.h>
#include <unistd.h>

#include <boost/json/serialize.hpp>
#include <boost/json/value.hpp>
#include <csignal>

#include "base/file.h"
#include "base/text.h"
#include "confine/landlock.h"
#include "confine/privileges.h"
#include "confine/seccomp.h"
#include "front/door.h"

namespace sandboxctl::front {
namespace {

void complain(const Error& error) { std::ignore = write_all(STDERR_FILENO, printable(error.message) + "\n"); }

Result<> confine_self(std::optional<uint32_t> user) {
  const confine::Landlock no_files = TRY(confine::Landlock::make());
  TRY(confine::raise_open_files_limit());
  constexpr uint64_t kMemoryBytes = uint64_t{4} << 30;
  TRY(confine::lower_limit(RLIMIT_DATA, kMemoryBytes));
  TRY(confine::drop_privileges(user));
  TRY(no_files.enforce());
  return confine::apply_filter(confine::Filter::kServerFront);
}

Result<> print_routes(const std::function<void(Front&)>& add_routes) {
  http::Loop loop;
  Poller poller = TRY(Poller::make());
  const SystemClock clock;
  ManagerLink nobody(loop, Link(Fd(), 0));
  Front front(loop, poller, clock, nobody, {});
  add_routes(front);
  boost::json::array listed;
  for (const Route& route : front.routes()) {
    boost::json::array roles;
    for (const std::string& role : route.roles.names()) roles.emplace_back(role);
    listed.push_back(boost::json::object{
        {"group", route.group}, {"method", route.method}, {"pattern", route.pattern}, {"roles", std::move(roles)}});
  }
  return write_all(STDOUT_FILENO, boost::json::serialize(listed) + "\n");
}

Result<> serve_clients(const std::function<void(Front&)>& add_routes) {
  if (const auto link = stat_of(api::kManagerFd); !link || !S_ISSOCK(link->st_mode)) {
    return fail("sandboxctl-front is started by `sandboxctl serve`");
  }
  CHECK(std::signal(SIGPIPE, SIG_IGN) != SIG_ERR);
  Link link(Fd(api::kManagerFd), api::kMaxAnswerFrame);
  api::FrontConfig config = TRY(link.receive<api::FrontConfig>()).message;

  http::Loop loop;
  Poller poller = TRY(Poller::make());
  const SystemClock clock;
  ManagerLink manager(loop, std::move(link));
  Front front(loop, poller, clock, manager, config.settings);
  Door door(front);
  manager.start([&](api::ToFront message, Fd descriptor) {
    if (std::holds_alternative<api::FromReplica>(message)) {
      if (descriptor) door.admit(std::move(descriptor), Source::kReplica);
      return;
    }
    const auto* identity = std::get_if<api::TlsIdentity>(&message);
    if (identity == nullptr) return door.close();
    if (const auto used = door.use_tls(*identity); !used) complain(used.error());
  });

  // OpenSSL reads its configuration and loads its providers at first use, which it could not do afterwards.
  Result<> prepared = config.tls ? door.use_tls(*std::exchange(config.tls, std::nullopt)) : Result<>();
  if (prepared) prepared = confine_self(config.user);
  manager.tell(api::FrontStarted{prepared ? std::nullopt : std::optional(prepared.error())});
  if (!prepared) return {};

  add_routes(front);
  Result<> served;
  const auto nested = loop.watch(poller.fd(), [&] {
    served = poller.dispatch(std::chrono::milliseconds(0));
    if (!served) loop.stop();
  });
  door.listen(Fd(api::kListenerFd), Source::kClient);
  if (config.settings.has_metrics_listener) door.listen(Fd(api::kMetricsListenerFd), Source::kMetrics);
  loop.run();
  return served;
}

}  // namespace

int run_program(std::span<const std::string> words, const std::function<void(Front&)>& add_routes) {
  const bool lists = words.size() == 1 && words[0] == "--routes";
  const Result<> done = lists ? print_routes(add_routes) : serve_clients(add_routes);
  if (!done) complain(done.error());
  return done ? 0 : 1;
}

}  // namespace sandboxctl::front
