#include "supervisor/broker_process.h"

#include <csignal>

#include "base/file.h"
#include "base/program.h"
#include "base/text.h"

namespace sandboxctl::supervisor {
namespace {

constexpr std::chrono::seconds kPatienceToStart{60};
constexpr std::chrono::seconds kPatienceToFinish{10};

/// What an honest broker may still have on its way when it is asked to finish.
constexpr int kMaxLateMessages = 10'000;

/// The dynamic loader's status. It says why on a standard error that the broker is not given, so it is asked again.
constexpr int kStatusOfLoader = 127;

Result<std::string> ask_loader(const std::string& program) {
  FdPair said = TRY(make_pipe());
  Process again = TRY(Process::spawn({.program = program,
                                      .arguments = {"sandboxctl-broker"},
                                      .descriptors = {-1, -1, said.second.get()},
                                      .directory = "/"}));
  said.second.close();
  if (!again.ends_within(kPatienceToFinish) || again.wait().code == 2) return fail("it loads now");
  const std::string words = TRY(read_all(said.first.get(), 4096));
  return std::string(trim(split(words, '\n')[0]));
}

Error explain_loading(const std::string& program) {
  return {"the broker cannot be loaded: " + ask_loader(program).value_or("it exited with status 127"),
          strf("install the package that has the library; `ldd {}` lists them all\n"
               "the broker gets no LD_LIBRARY_PATH: add another folder to /etc/ld.so.conf.d, and run ldconfig",
               shell_word(program))};
}

/// No variable, since the caller's hold the root secrets, and none of the operator's streams.
Result<Process> spawn_broker(const std::string& program, std::vector<std::string> arguments,
                             std::vector<int> descriptors) {
  static_assert(broker::kSupervisorFd == 3 && broker::kChannelFd == 4);
  descriptors.insert(descriptors.begin(), 3, -1);
  auto process = Process::spawn(
      {.program = program, .arguments = std::move(arguments), .descriptors = std::move(descriptors), .directory = "/"});
  if (!process) process.error().remedy = "install all of sandboxctl's programs in one folder";
  return process;
}

}  // namespace

Result<Secret> make_authority_apart(std::chrono::seconds now) {
  const std::string program = TRY(sibling_program("sandboxctl-broker"));
  FdPair sockets = TRY(make_socket_pair());
  Process maker =
      TRY(spawn_broker(program, {"sandboxctl-broker", std::string(broker::kAuthorityFlag)}, {sockets.second.get()}));
  sockets.second.close();
  Link link(std::move(sockets.first), broker::kMaxFrameFromBroker);
  std::ignore = link.send(now);  // If it has gone, the next read finds that out.
  auto made = link.receive<broker::AuthorityMade>(kPatienceToStart);
  if (!made) {
    if (maker.ends_within(kPatienceToFinish) && maker.wait().code == kStatusOfLoader)
      return Failure(explain_loading(program));
    return fail_within(program, made.error());
  }
  if (auto* error = std::get_if<Error>(&made->message)) return Failure(std::move(*error));
  return std::get<Secret>(std::move(made->message));
}

Result<BrokerProcess> BrokerProcess::start() {
  const std::string program = TRY(sibling_program("sandboxctl-broker"));
  FdPair link = TRY(make_socket_pair());
  FdPair channel = TRY(make_socket_pair());
  Process process = TRY(spawn_broker(program, {"sandboxctl-broker"}, {link.second.get(), channel.first.get()}));
  return BrokerProcess(program, std::move(process), Link(std::move(link.first), broker::kMaxFrameFromBroker),
                       std::move(channel.second));
}

Result<> BrokerProcess::configure(const broker::Config& config, int audit_log) {
  if (link_.send(config, TRY(duplicate(audit_log)))) return {};
  return Failure(cause_of_loss());
}

Result<> BrokerProcess::await_ready() {
  auto received = link_.receive<broker::FromBroker>(kPatienceToStart);
  if (received && std::holds_alternative<broker::Ready>(received->message)) return {};
  if (auto* finished = received ? std::get_if<broker::Finished>(&received->message) : nullptr) finished_ = *finished;
  return Failure(cause_of_loss());
}

void BrokerProcess::ask_to_finish() {
  link_.queue(broker::ToBroker(broker::Finish{}));
  std::ignore = link_.flush();  // If it is not listening, await_finished() finds that out.
}

Result<broker::Finished> BrokerProcess::await_finished() {
  bool silent = false;
  for (int count = 0; !finished_ && count < kMaxLateMessages; ++count) {
    auto received = link_.receive<broker::FromBroker>(kPatienceToFinish);
    silent = !received && received.error().errnum != EPIPE;
    if (!received) break;
    if (auto* finished = std::get_if<broker::Finished>(&received->message)) finished_ = std::move(*finished);
  }
  // Whatever it said, it must be unable to write to the log before the supervisor takes the chain back.
  process_.send_signal(SIGKILL);
  const ExitStatus status = process_.wait();
  if (finished_) return *finished_;
  if (status.code == kStatusOfLoader) return Failure(explain_loading(program_));
  return fail(silent ? "the broker stopped answering" : "the broker " + status.describe());
}

Error BrokerProcess::cause_of_loss() {
  const auto finished = await_finished();
  if (!finished) return finished.error();
  return fail_within("the broker", finished->error.value_or(Error{"it stopped unasked"})).error();
}

}  // namespace sandboxctl::supervisor
