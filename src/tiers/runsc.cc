#include "tiers/runsc.h"

#include <algorithm>
#include <boost/json/serialize.hpp>
#include <boost/json/value.hpp>
#include <cstring>

#include "base/file.h"
#include "base/path.h"
#include "base/process.h"
#include "base/program.h"
#include "base/text.h"

namespace sandboxctl::tiers {
namespace {

constexpr const char* kInstallRunsc =
    "on Debian 12, with bookworm-backports among apt's sources: sudo apt-get install runsc/bookworm-backports\n"
    "on Debian 13: sudo apt-get install runsc\n"
    "elsewhere, install a release from gvisor.dev";

constexpr const char* kCheckedRunsc = "runsc-checked";

Result<std::string> ask_runsc_version(const std::string& path) {
  FdPair output = TRY(make_pipe());
  Process runsc = TRY(
      Process::spawn({.program = path, .arguments = {"runsc", "--version"}, .descriptors = {-1, output.second.get()}}));
  output.second.close();
  if (!runsc.ends_within(std::chrono::seconds(30))) return fail(strf("{} --version does not end", path), kInstallRunsc);
  if (const ExitStatus status = runsc.wait(); status.as_shell_status() != 0) {
    return fail(strf("{} --version {}", path, status.describe()), kInstallRunsc);
  }
  return read_all(output.first.get(), 65536);
}

/// A mount within another of these needs no entry if it is as writable.
std::vector<channel::UncachedMount> uncached_mounts(const channel::ContainerPlan& plan) {
  std::vector<channel::UncachedMount> mounts;
  for (const channel::Mount& mount : plan.mounts) {
    const bool is_system = mount.hosts_files && !mount.granted && !mount.writable;
    const auto outer = std::find_if(mounts.rbegin(), mounts.rend(), [&](const channel::UncachedMount& earlier) {
      return path_beneath(mount.target, earlier.target).has_value();
    });
    if (outer == mounts.rend() ? !is_system : outer->writable != mount.writable) {
      mounts.push_back({mount.target, mount.writable});
    }
  }
  return mounts;
}

}  // namespace

Result<> check_runsc_version(std::string_view printed, const std::string& path) {
  // Upstream prints "runsc version release-20240729.0", and Debian "runsc version 0.0~20240729.0".
  constexpr std::string_view kStart = "runsc version ";
  if (!printed.starts_with(kStart)) return fail(strf("{} is not gVisor's runsc", path), kInstallRunsc);
  const std::string_view version = split(printed.substr(kStart.size()), '\n')[0];
  const size_t start = version.find_first_of("-~");
  const std::string_view date = start == std::string_view::npos ? "" : version.substr(start + 1, kOldestRunsc.size());
  if (date.size() < kOldestRunsc.size() || !parse_integer<uint32_t>(date) || date >= kOldestRunsc) return {};
  return fail(strf("{} is version {}, and the gvisor tier needs {} or later", path, version, kOldestRunsc),
              kInstallRunsc);
}

Result<std::string> find_runsc(const Environment& caller, const StateDirectory& state) {
  const auto found = search_program("runsc", caller.get("PATH").value_or("/usr/local/bin:/usr/bin"));
  if (!found) return fail("the gvisor tier needs runsc, which is not on PATH", kInstallRunsc);
  std::string path = TRY(real_path(*found));

  // Asking would add a sixth to every start.
  const struct stat file = TRY(stat_of(TRY(open_at(AT_FDCWD, path, O_PATH)).get()));
  const std::string identity = strf("{} {} {} {} {}.{}\n", kOldestRunsc, file.st_dev, file.st_ino, file.st_size,
                                    file.st_ctim.tv_sec, file.st_ctim.tv_nsec);
  const Fd folder = TRY(state.folder("tiers"));
  if (read_file(folder.get(), kCheckedRunsc, 256).value_or("") == identity) return path;
  TRY(check_runsc_version(TRY(ask_runsc_version(path)), path));
  TRY(publish_file(folder.get(), kCheckedRunsc, identity, 0600, IfExists::kReplace));
  return path;
}

channel::RunscPlan plan_runsc(const channel::ContainerPlan& plan) {
  namespace json = boost::json;
  channel::RunscPlan runsc{.uncached = uncached_mounts(plan)};
  json::array mounts;
  const auto add_mount = [&](std::string_view target, bool writable) {
    mounts.push_back(json::object{{"destination", target},
                                  {"type", "bind"},
                                  {"source", strf("{}{}", channel::kGvisorRoot, target)},
                                  {"options", json::array{"rbind", writable ? "rw" : "ro"}}});
  };
  for (channel::UncachedMount& mount : runsc.uncached) {
    add_mount(mount.target, mount.writable);
    mount.text = json::serialize(mounts.back()) + ",";
  }
  add_mount(channel::kGvisorInitFolder, false);

  // Init gives these up once it has set the sandbox up. They count only within gVisor.
  const json::array capabilities{"CAP_NET_ADMIN", "CAP_NET_RAW", "CAP_SYS_ADMIN",    "CAP_SETUID",
                                 "CAP_SETGID",    "CAP_SETFCAP", "CAP_SYS_RESOURCE", "CAP_CHOWN"};
  const json::object process{
      {"args", json::array{channel::kGvisorInit, channel::kGvisorInsideMode}},
      {"cwd", "/"},
      {"env", json::array{"HOME=/"}},
      {"user", json::object{{"uid", 0}, {"gid", 0}}},
      {"capabilities",
       json::object{{"bounding", capabilities}, {"effective", capabilities}, {"permitted", capabilities}}}};
  runsc.configuration =
      json::serialize(json::object{{"ociVersion", "1.0.2"},
                                   {"hostname", plan.host_name},
                                   {"root", json::object{{"path", channel::kGvisorRoot}, {"readonly", true}}},
                                   {"process", process},
                                   {"mounts", mounts}});
  return runsc;
}

}  // namespace sandboxctl::tiers
