#include "hypervisor/tools.h"

#include <unistd.h>

#include <array>

#include "base/file.h"
#include "base/memory_file.h"
#include "base/program.h"
#include "base/text.h"

namespace sandboxctl::hypervisor {
namespace {

constexpr std::string_view kSystemPath = "/usr/sbin:/usr/bin:/sbin:/bin:/usr/local/sbin:/usr/local/bin";
constexpr size_t kMaxToolOutput = size_t{1} << 30;

struct Compression {
  std::string_view magic;
  const char* program;
  const char* package;
};

constexpr std::array kCompressions = {
    Compression{"\x02\x21\x4c\x18", "lz4", "lz4"},
    Compression{"\xfd\x37\x7a\x58\x5a", "xz", "xz-utils"},
    Compression{"\x28\xb5\x2f\xfd", "zstd", "zstd"},
    Compression{"\x1f\x8b", "gzip", "gzip"},
};

}  // namespace

std::optional<std::string> find_program(std::string_view name, std::string_view search_path) {
  const auto real = real_path(search_program(name, search_path).value_or(""));
  return real ? std::optional(*real) : std::nullopt;
}

Result<std::string> run_tool(const Tool& tool) {
  const std::string& name = tool.command.at(0);
  const auto program = find_program(name, kSystemPath);
  if (!program) return fail(name + " is not installed", strf("sudo apt-get install {}", tool.package));
  FdPair output = TRY(make_pipe());
  const Fd errors = TRY(file_in_memory());
  Environment environment;
  environment.set("PATH", kSystemPath);
  environment.set("LC_ALL", "C");
  SpawnOptions options{.program = *program,
                       .arguments = tool.command,
                       .environment = environment.entries(),
                       .descriptors = {tool.input, output.second.get(), errors.get()},
                       .directory = tool.directory};
  options.environment.insert(options.environment.end(), tool.environment.begin(), tool.environment.end());
  Process process = TRY(Process::spawn(options));
  output.second.close();
  std::string printed = TRY(read_all(output.first.get(), kMaxToolOutput));
  const ExitStatus status = process.wait();
  if (status.as_shell_status() == 0) return printed;
  lseek(errors.get(), 0, SEEK_SET);
  return fail(strf("{} {}: {:.500}", name, status.describe(), trim(read_all(errors.get(), 1 << 20).value_or(""))));
}

Result<std::string> decompress(std::string_view bytes) {
  for (const auto& [magic, program, package] : kCompressions) {
    if (!bytes.starts_with(magic)) continue;
    const Fd input = TRY(file_in_memory(bytes));
    return run_tool({.command = {program, "-dc"}, .package = package, .input = input.get()});
  }
  return std::string(bytes);
}

}  // namespace sandboxctl::hypervisor
