#include "init/measure.h"

// These calls need none of OpenSSL's providers, so a static program takes only the hash itself from the library.
#define OPENSSL_SUPPRESS_DEPRECATED
#include <openssl/sha.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "base/file.h"
#include "base/path.h"
#include "base/text.h"
#include "confine/listed_programs.h"

namespace sandboxctl::init {
namespace {

constexpr std::array kScriptEndings = {".py", ".pyz", ".js",  ".mjs", ".cjs", ".ts",  ".mts", ".sh",
                                       ".rb", ".pl",  ".php", ".lua", ".jar", ".dll", ".wasm"};
constexpr std::array kInterpreters = {"python", "pypy", "node", "deno", "bun", "ruby", "perl", "php", "bash", "dash"};
constexpr off_t kMaxMeasuredBytes = off_t{2} << 30;

Result<std::string> digest_of_file(const std::string& path) {
  const Fd file = TRY(open_at(AT_FDCWD, path, O_RDONLY | O_NONBLOCK));
  const struct stat status = TRY(stat_of(file.get()));
  if (!S_ISREG(status.st_mode) || status.st_size > kMaxMeasuredBytes) {
    return fail(strf("{} is not a file of at most {} GiB", path, kMaxMeasuredBytes >> 30));
  }
  SHA256_CTX state;
  CHECK(SHA256_Init(&state) == 1);
  std::string buffer(size_t{256} << 10, '\0');
  for (off_t left = status.st_size; left > 0;) {
    const ssize_t size = TRY(sys(read(file.get(), buffer.data(), buffer.size()), "read {}", path));
    if (size == 0) break;
    CHECK(SHA256_Update(&state, buffer.data(), static_cast<size_t>(size)) == 1);
    left -= size;
  }
  std::array<unsigned char, SHA256_DIGEST_LENGTH> digest{};
  CHECK(SHA256_Final(digest.data(), &state) == 1);
  return to_hex({reinterpret_cast<const char*>(digest.data()), digest.size()});
}

// It opens no file to tell: that could confer a label.
bool is_script(const std::string& word, const struct stat& status) {
  return (status.st_mode & 0111) != 0 ||
         std::ranges::any_of(kScriptEndings, [&](const char* ending) { return word.ends_with(ending); });
}

Result<std::vector<channel::MeasuredFile>> measure_files(const channel::MeasureCommand& command) {
  if (command.arguments.empty()) return fail("there is no command to run");
  std::string search_path;
  for (const std::string& entry : command.environment) {
    if (entry.starts_with("PATH=")) search_path = entry.substr(entry.find('=') + 1);
  }
  const std::string& name = command.arguments[0];
  const std::string program = confine::find_executable(name, search_path, command.directory);
  if (program.empty()) {
    return fail(strf("{}: not found in the sandbox", name), "grant the folder that holds it under filesystem.allow");
  }
  std::vector<channel::MeasuredFile> files;
  std::string digest = TRY(digest_of_file(program));
  files.push_back({name, std::move(digest)});

  const std::string tool = last_component(program);
  bool wants_script = std::ranges::any_of(kInterpreters, [&](const char* start) { return tool.starts_with(start); });
  for (const std::string& word : std::span(command.arguments).subspan(1)) {
    if (word == "-m" || word == "-c" || word == "-e") wants_script = false;
    const std::string path = join_path(command.directory, word);
    struct stat status{};
    if (stat(path.c_str(), &status) < 0 || !S_ISREG(status.st_mode)) continue;
    if (!std::exchange(wants_script, false) && !is_script(word, status)) continue;
    digest = TRY(digest_of_file(path));
    files.push_back({word, std::move(digest)});
  }
  return files;
}

}  // namespace

channel::CommandMeasured measure(const channel::MeasureCommand& command) {
  auto files = measure_files(command);
  if (!files) return {files.error()};
  return {*std::move(files)};
}

}  // namespace sandboxctl::init
