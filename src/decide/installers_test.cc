#include "decide/installers.h"

#include <gtest/gtest.h>

#include "base/text.h"

namespace sandboxctl::decide {
namespace {

/// The first word is the file that runs.
std::string install_in(std::string_view line, bool cut = false) {
  const auto parts = split(line, ' ');
  const std::vector<std::string> words(parts.begin(), parts.end());
  return install_command("/usr/bin/" + words[0], words, cut).value_or("");
}

TEST(Installers, AreFoundBehindInterpretersAndOptions) {
  for (const auto& [line, name] : std::initializer_list<std::pair<const char*, const char*>>{
           {"python3.11 /usr/bin/pip3 install x", "pip install"},
           {"python3.11 -m pip install x", "pip install"},
           {"python3.11 -X dev -W ignore -Im pip --proxy p install x", "pip install"},
           {"python3.11 -mpip.__main__ install x", "pip install"},
           {"python3.11 /v/site-packages/pip/__main__.py install x", "pip install"},
           {"uv add x", "uv add"},
           {"uv --directory a pip install x", "uv install"},
           {"node /usr/bin/npm ci", "npm ci"},
           {"node -r hook /lib/npm/bin/npm-cli.js --prefix=a isntall", "npm isntall"},
           {"node .yarn/releases/yarn-4.5.0.cjs", "yarn"},
           {"cargo +nightly install x", "cargo install"},
           {"apt-get -y install x", "apt-get install"},
       }) {
    EXPECT_EQ(install_in(line), name) << line;
  }
}

TEST(Installers, TheirNeighboursAreLeftAlone) {
  for (const char* line :
       {"node /usr/bin/npm test", "node /usr/bin/npm run install", "node /usr/bin/npm test -- i",
        "python3 -m pip show install", "python3 -m pytest pip install", "python3 -c x pip install",
        "python3 tool.py pip install", "apt instal", "apt-ge install", "npm stall", "python3 -m", "python3",
        "node /usr/bin/yarn --version", "node /usr/bin/yarn build", "git add x", "uv pip list", "echo pip install"}) {
    EXPECT_EQ(install_in(line), "") << line;
  }
}

TEST(Installers, PaddingDoesNotHideTheSubcommand) {
  EXPECT_EQ(install_in("python3 -m pip -q -q", true), "pip");
  EXPECT_EQ(install_in("python3 -m pip list", true), "");
}

}  // namespace
}  // namespace sandboxctl::decide
