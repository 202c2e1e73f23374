#include "supervisor/task_desk.h"

#include <gtest/gtest.h>

#include "base/file.h"
#include "base/testing.h"

namespace sandboxctl::supervisor {
namespace {

class TaskDesks : public testing::Test {
 protected:
  using Kind = channel::StandardStream::Kind;

  Link connect(std::optional<uint32_t> operator_id) {
    FdPair ends = must(make_socket_pair());
    must(desk_.add_client(std::move(ends.first), operator_id));
    Link link(std::move(ends.second), tasks::kMaxTaskFrame);
    must(link.receive<tasks::FromRun>());
    return link;
  }

  void ask(Link& client, const tasks::ToRun& message) {
    must(client.send(message));
    must(poller_.dispatch());
  }

  /// Gives the id that init was told.
  uint64_t start(Link& client) {
    ask(client, channel::StartTask{7, channel::RunProgram{{"true"}}, 0});
    return std::get<channel::StartTask>(told_.back()).id;
  }

  Result<> pass_pipe(uint64_t task, Kind kind) {
    return desk_.hear({task, channel::StandardStream{kind}}, must(make_pipe()).first);
  }

  static channel::TaskEnded end_heard_by(Link& client) {
    for (;;) {
      const auto event =
          std::get<channel::TaskEvent>(must(client.receive<tasks::FromRun>(std::chrono::seconds(0))).message);
      if (const auto* ended = std::get_if<channel::TaskEnded>(&event.news)) return *ended;
    }
  }

  Poller poller_ = must(Poller::make());
  std::vector<channel::ToInit> told_;
  TaskDesk desk_{poller_, {.tell_init = [this](channel::ToInit message) -> Result<> {
                   told_.push_back(std::move(message));
                   return {};
                 }}};
};

TEST_F(TaskDesks, LetNoClientSayWhoItIs) {
  Link guest = connect(std::nullopt);
  Link person = connect(1000);
  start(guest);
  start(person);
  EXPECT_EQ(std::get<channel::StartTask>(told_[0]).operator_id, std::nullopt);
  EXPECT_EQ(std::get<channel::StartTask>(told_[1]).operator_id, 1000U);
}

TEST_F(TaskDesks, LetAClientReachOnlyItsOwnTasks) {
  Link owner = connect(1000);
  Link other = connect(std::nullopt);
  const uint64_t task = start(owner);
  for (const uint64_t id : {task, uint64_t{7}}) ask(other, channel::ControlTask{id, channel::KillEverything{}});
  EXPECT_EQ(told_.size(), 1U);
  ask(owner, channel::ControlTask{7, channel::KillEverything{}});
  EXPECT_EQ(std::get<channel::ControlTask>(told_.back()).id, task);
}

TEST_F(TaskDesks, RefuseWhatNoHonestInitSends) {
  Link client = connect(1000);
  const uint64_t task = start(client);
  EXPECT_FALSE(desk_.hear({task, channel::StandardStream{Kind::kTerminal}}, must(open_at(AT_FDCWD, "/", O_RDONLY))));
  const uint64_t second = start(client);
  for (const Kind kind : {Kind::kInput, Kind::kOutput, Kind::kErrors}) EXPECT_TRUE(pass_pipe(second, kind));
  EXPECT_FALSE(pass_pipe(second, Kind::kOutput));
  EXPECT_TRUE(desk_.hear({second, channel::CommandStarted{}}, {}));
  EXPECT_FALSE(desk_.hear({second, channel::CommandStarted{}}, {}));
  EXPECT_FALSE(desk_.hear({second, channel::TaskEnded{{.code = 256}}}, {}));
}

TEST_F(TaskDesks, EndATaskWhoseStreamsDidNotAllArrive) {
  Link client = connect(1000);
  const uint64_t task = start(client);
  must(pass_pipe(task, Kind::kInput));
  must(desk_.hear({task, channel::CommandStarted{}}, {}));
  EXPECT_TRUE(end_heard_by(client).error);
  EXPECT_EQ(std::get<channel::ControlTask>(told_.back()).id, task);
}

TEST_F(TaskDesks, RefuseOneTaskTooMany) {
  Link client = connect(1000);
  for (size_t i = 0; i <= tasks::kMaxTasks; ++i) start(client);
  EXPECT_EQ(told_.size(), tasks::kMaxTasks);
  EXPECT_EQ(end_heard_by(client).error.value_or(Error{}).errnum, EBUSY);
}

}  // namespace
}  // namespace sandboxctl::supervisor
