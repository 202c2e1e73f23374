#include "images/registry.h"

#include <unistd.h>

#include "base/file.h"
#include "base/memory_file.h"
#include "base/positioned.h"
#include "base/process.h"
#include "base/program.h"
#include "base/text.h"

namespace sandboxctl::images {
namespace {

constexpr std::string_view kRegistryScheme = "docker://";

Result<std::string> find_skopeo(const Environment& caller) {
  if (auto path = search_program("skopeo", caller.get("PATH").value_or("/usr/local/bin:/usr/bin"))) return *path;
  return fail("importing from a registry needs skopeo, which is not on PATH", "sudo apt-get install skopeo");
}

/// Of the blobs that are complete, and of those that are arriving at the layout's top.
uint64_t bytes_fetched(int layout) {
  uint64_t bytes = 0;
  for (const char* path : {".", "blobs/sha256"}) {
    const auto folder = open_at(layout, path, O_PATH);
    const auto entries = folder ? list_directory(folder->get()) : Failure(folder.error());
    for (const DirectoryEntry& entry : entries.value_or(std::vector<DirectoryEntry>())) {
      struct stat status{};
      if (entry.type == S_IFREG && fstatat(folder->get(), entry.name.c_str(), &status, 0) == 0) {
        bytes += static_cast<uint64_t>(status.st_size);
      }
    }
  }
  return bytes;
}

}  // namespace

std::optional<std::string> registry_reference(std::string_view source) {
  if (source.starts_with(kRegistryScheme)) return std::string(source);
  if (source.find_first_of("./~-") == 0 || source.contains("://")) return std::nullopt;
  const bool shows_registry = source.contains('/') && source.substr(0, source.find('/')).contains('.');
  const bool shows_file = source.contains(".tar") || source.ends_with(".tgz");
  if (shows_file || (!shows_registry && !source.contains(':'))) return std::nullopt;
  return strf("{}{}", kRegistryScheme, source);
}

Result<> fetch(const std::string& reference, const WorkFolder& work, const Limits& limits, const std::string& unpacker,
               const Environment& caller) {
  const std::string skopeo = TRY(find_skopeo(caller));
  const Fd errors = TRY(file_in_memory());
  const SpawnOptions options{
      .program = unpacker,
      .arguments = {kUnpackProgram, std::string(kFetchFlag), strf("{}", limits.bytes), skopeo, "copy", "--quiet",
                    "--remove-signatures", reference, "oci:.:image"},
      .environment = caller.entries(),
      .descriptors = {-1, -1, errors.get()},
      .directory = work.path,
  };
  Process process = TRY(Process::spawn(options));
  const auto start = std::chrono::steady_clock::now();
  for (bool ended = false; !ended;) {
    ended = process.ends_within(std::chrono::milliseconds(100));
    if (bytes_fetched(work.fd.get()) > limits.bytes) {
      return fail(strf("it is larger than {} bytes", limits.bytes), "if that is expected, raise --max-bytes");
    }
    if (!ended && std::chrono::steady_clock::now() - start > std::chrono::seconds(limits.seconds)) {
      return fail(strf("fetching it took more than {} s", limits.seconds), "if that is expected, raise --timeout");
    }
  }
  const ExitStatus status = process.wait();
  if (status.as_shell_status() == 0) return {};
  std::string said(2000, '\0');
  said.resize(TRY(read_at(errors.get(), said.data(), said.size(), 0)));
  return fail(strf("skopeo {}: {}", status.describe(), trim(said)),
              said.contains("file too large")
                  ? "if that is expected, raise --max-bytes"
                  : "check the reference; for a private registry, run `skopeo login` first");
}

}  // namespace sandboxctl::images
