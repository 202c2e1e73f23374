#include "supervisor/paused.h"

#include <gtest/gtest.h>

#include "base/testing.h"

namespace sandboxctl::supervisor {
namespace {

using Texts = std::vector<std::string>;

TEST(PausedRecords, KeepNoApprovalAndNoValueOfTheCallers) {
  Environment caller;
  caller.set("TOKEN", "secret");
  caller.set("MODE", "slow");
  Paused record;
  keep_flags({"--policy=p.yaml", "--approve=route", "--audit=log", "--ask", "--detach", "--env=TOKEN=secret",
              "--env=MODE=slow", "--env=MODE=fast"},
             caller, record);
  EXPECT_EQ(record.flags, (Texts{"--policy=p.yaml", "--ask", "--env=MODE=fast"}));
  EXPECT_EQ(record.variables, Texts{"TOKEN"});
}

TEST(PausedRecords, OfFormatOneAreRead) {
  const ScratchFolder home;
  Environment caller;
  caller.set("SANDBOXCTL_HOME", home.path() + "/state");
  const StateDirectory state = must(StateDirectory::open(caller));
  const std::string id(32, 'a');
  home.write("state/paused/" + id, "sandboxctl paused 1\n\040" + id +
                                       "\001\003old\004name\011container\004acme\005notes\002\005sleep\0019\052"
                                       "\004/dir\001\005--ask\001\005TOKEN");

  const Paused record = must(read_paused(state, id));
  const Description& sandbox = record.sandbox;
  EXPECT_EQ((Texts{sandbox.name, sandbox.tier, sandbox.tenant, sandbox.workspace, record.directory}),
            (Texts{"name", "container", "acme", "notes", "/dir"}));
  EXPECT_EQ((std::vector{sandbox.former_ids, sandbox.command, record.flags, record.variables}),
            (std::vector<Texts>{{"old"}, {"sleep", "9"}, {"--ask"}, {"TOKEN"}}));
  EXPECT_EQ(sandbox.since.count(), 42);
}

}  // namespace
}  // namespace sandboxctl::supervisor
