#include "manager/usage.h"

#include <sys/statvfs.h>
#include <unistd.h>

#include <algorithm>

#include "base/beneath.h"
#include "base/file.h"
#include "base/path.h"
#include "base/text.h"
#include "tiers/cgroup_home.h"

namespace sandboxctl::manager {
namespace {

/// What one sample looks at, however much a sandbox has made.
constexpr size_t kMaxCountedProcesses = 8192;
constexpr size_t kMaxCountedFiles = 50'000;

std::string kernel_text(const std::string& path) { return read_file(AT_FDCWD, path, size_t{16} << 20).value_or(""); }

uint64_t number_in(std::string_view text) { return parse_integer<uint64_t>(trim(text)).value_or(0); }

void add_children(const std::string& pid, std::vector<std::string>& pids) {
  const auto folder = open_at(AT_FDCWD, strf("/proc/{}/task", pid), O_RDONLY | O_DIRECTORY);
  const auto threads = folder ? list_directory(folder->get()) : Failure(folder.error());
  if (!threads) return;
  for (const DirectoryEntry& thread : *threads) {
    const std::string children = kernel_text(strf("/proc/{}/task/{}/children", pid, thread.name));
    for (const std::string_view child : split(children, ' ')) {
      if (!child.empty() && pids.size() < kMaxCountedProcesses) pids.emplace_back(child);
    }
  }
}

/// All below the supervisor, but for its own helpers.
std::vector<std::string> sandbox_processes(pid_t supervisor) {
  std::vector<std::string> pids;
  add_children(std::to_string(supervisor), pids);
  std::erase_if(pids, [](const std::string& pid) {
    const std::string words = kernel_text(strf("/proc/{}/cmdline", pid));
    const std::string program = last_component(words.substr(0, words.find('\0')));
    return program == "sandboxctl-broker" || program == "sandboxctl-keeper";
  });
  for (size_t i = 0; i < pids.size(); ++i) add_children(std::string(pids[i]), pids);
  return pids;
}

void add_process(const std::string& pid, api::Usage& usage) {
  // proc_pid_stat(5), counting from the state, which follows the name.
  constexpr size_t kFirstTime = 11;
  constexpr size_t kTimes = 4;
  constexpr size_t kResidentPages = 21;
  const std::string line = kernel_text(strf("/proc/{}/stat", pid));
  const size_t name_end = line.rfind(") ");
  if (name_end == std::string::npos) return;
  const auto fields = split(std::string_view(line).substr(name_end + 2), ' ');
  if (fields.size() <= kResidentPages) return;
  for (const std::string_view ticks : std::span(fields).subspan(kFirstTime, kTimes)) {
    usage.cpu_microseconds += number_in(ticks) * 1'000'000 / static_cast<uint64_t>(sysconf(_SC_CLK_TCK));
  }
  usage.memory_bytes += number_in(fields[kResidentPages]) * static_cast<uint64_t>(sysconf(_SC_PAGESIZE));
  ++usage.processes;
}

/// A memory cgroup counts shared pages once, and files in memory too.
void prefer_cgroup(const std::string& pid, const std::string& run, api::Usage& usage) {
  for (const auto& group :
       tiers::parse_own_cgroups(kernel_text(strf("/proc/{}/cgroup", pid)), kernel_text("/proc/self/mountinfo"))) {
    if (last_component(group.folder) != "sandboxctl-" + run) continue;
    const bool is_v2 = group.v1_controllers.empty();
    const uint64_t used = number_in(kernel_text(group.folder + (is_v2 ? "/memory.current" : "/memory.usage_in_bytes")));
    if (used == 0) continue;
    usage.memory_bytes = used;
    const std::string details = kernel_text(group.folder + "/memory.stat");
    for (const std::string_view line : split(details, '\n')) {
      const auto fields = split(line, ' ');
      if (fields.size() == 2 && fields[0] == (is_v2 ? "file" : "cache")) usage.cache_bytes = number_in(fields[1]);
    }
  }
}

uint64_t bytes_beneath(int root) {
  uint64_t bytes = 0;
  size_t seen = 0;
  for (std::vector<std::string> due{""}; !due.empty() && seen < kMaxCountedFiles;) {
    const std::string path = std::move(due.back());
    due.pop_back();
    const auto folder = open_beneath(root, path, O_RDONLY | O_DIRECTORY);
    const auto entries = folder ? list_directory(folder->get()) : Failure(folder.error());
    if (!entries) continue;
    for (const DirectoryEntry& entry : *entries) {
      if (++seen > kMaxCountedFiles) break;
      struct stat status{};
      if (fstatat(folder->get(), entry.name.c_str(), &status, AT_SYMLINK_NOFOLLOW) < 0) continue;
      bytes += static_cast<uint64_t>(status.st_blocks) * 512;
      if (S_ISDIR(status.st_mode)) due.push_back(path.empty() ? entry.name : join_path(path, entry.name));
    }
  }
  return bytes;
}

}  // namespace

api::Usage measure_usage(std::optional<pid_t> supervisor, const std::string& run, int workspace_folder,
                         const api::Limits& limits) {
  const auto host = [](int what) { return static_cast<uint64_t>(sysconf(what)); };
  api::Usage usage;
  usage.cpu_millis_total = limits.cpu_millis.value_or(1000 * host(_SC_NPROCESSORS_ONLN));
  usage.memory_bytes_total = limits.memory_mb ? (*limits.memory_mb << 20) + limits.workspace_bytes.value_or(0)
                                              : host(_SC_PHYS_PAGES) * host(_SC_PAGESIZE);
  const std::vector<std::string> pids = supervisor ? sandbox_processes(*supervisor) : std::vector<std::string>();
  for (const std::string& pid : pids) add_process(pid, usage);
  if (limits.memory_mb && !pids.empty()) prefer_cgroup(pids.back(), run, usage);

  struct statvfs disk{};
  if (fstatvfs(workspace_folder, &disk) < 0) return usage;
  const uint64_t size = uint64_t{disk.f_blocks} * disk.f_frsize;
  usage.disk_bytes_total = limits.workspace_bytes.value_or(size);
  // A bounded workspace is a file system of its own, unless the tier keeps that inside and shows the host a copy.
  const bool is_whole = limits.workspace_bytes && size <= *limits.workspace_bytes + disk.f_frsize;
  usage.disk_bytes = is_whole ? size - uint64_t{disk.f_bfree} * disk.f_frsize : bytes_beneath(workspace_folder);
  return usage;
}

}  // namespace sandboxctl::manager
