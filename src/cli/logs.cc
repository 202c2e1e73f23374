// sandboxctl logs

#include <sys/file.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "audit/store.h"
#include "base/file.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/kept_output.h"
#include "cli/output.h"
#include "supervisor/roster.h"

namespace sandboxctl::cli {
namespace {

struct LogsCommand {
  std::string id;
  bool follow = false;
};

constexpr useconds_t kFollowInterval = 100'000;

/// A run that has ended is still known by its id.
Result<Fd> find_output(const StateDirectory& state, const std::string& word) {
  std::string run;
  if (auto found = supervisor::find_sandbox(state, word)) {
    run = found->sandbox.id;
  } else if (found.error().errnum != ESRCH) {
    return Failure(found.error());
  } else if (const auto log = audit::find_log(state, word); log && log->run) {
    run = log->run->str();
  } else {
    return fail(strf("no run is known as \"{}\"", word), "give the id that `run --detach` printed");
  }
  auto folder = open_at(TRY(state.folder(kOutputFolder)).get(), run, O_RDONLY | O_DIRECTORY);
  if (folder || folder.error().errnum != ENOENT) return folder;
  return fail(strf("no output of run {} is kept", run), "only runs with --detach keep theirs");
}

/// The number of the first part that is `wanted` or later.
Result<std::optional<uint64_t>> first_part_from(int folder, uint64_t wanted) {
  std::optional<uint64_t> first;
  for (const DirectoryEntry& entry : TRY(list_directory(folder))) {
    const auto number = parse_integer<uint64_t>(entry.name);
    if (number && *number >= wanted && (!first || *number < *first)) first = number;
  }
  return first;
}

/// Prints bytes unchanged, or on a terminal as text: a detached command was not given that terminal to control.
class OutputPrinter {
 public:
  Result<> print_rest(int part) {
    std::array<char, 65536> buffer;
    for (;;) {
      const auto count = static_cast<size_t>(TRY(sys(read(part, buffer.data(), buffer.size()), "read the output")));
      if (count == 0) return {};
      TRY(print(is_terminal_ ? as_text({buffer.data(), count}) : std::string(buffer.data(), count)));
    }
  }

  Result<> finish() const { return print(printable(held_)); }

 private:
  std::string as_text(std::string_view bytes) {
    held_ += bytes;
    std::string text;
    std::string_view rest = held_;
    while (!rest.empty()) {
      const size_t length = utf8_sequence_length(rest);
      if (length == 0 && rest.size() < 4 && !rest.contains('\n')) break;  // Its other bytes may be yet to come.
      const std::string_view character = rest.substr(0, std::max<size_t>(length, 1));
      text += character == "\n" || character == "\t" ? std::string(character) : printable(character);
      rest.remove_prefix(character.size());
    }
    held_ = std::string(rest);
    return text;
  }

  bool is_terminal_ = isatty(STDOUT_FILENO) != 0;
  std::string held_;
};

Result<int> execute(const LogsCommand& command, const Context& context) {
  const StateDirectory state = TRY(StateDirectory::open(context.caller));
  const Fd folder = TRY(find_output(state, command.id));
  OutputPrinter printer;
  Fd part;
  for (uint64_t next = 0, parts_opened = 0;;) {
    // In this order, so that whatever was written before the end, or before a later part, is read.
    const bool has_ended = flock(folder.get(), LOCK_SH | LOCK_NB) == 0;
    const std::optional<uint64_t> later = TRY(first_part_from(folder.get(), next));
    if (part) TRY(printer.print_rest(part.get()));
    // Two parts are all there was at the start. A command that writes fast would always have another.
    if (later && (command.follow || parts_opened < 2)) {
      auto opened = open_at(folder.get(), std::to_string(*later), O_RDONLY);
      if (!opened && opened.error().errnum == ENOENT) continue;
      part = TRY(std::move(opened));
      if (*later != next)
        note(strf("{} MiB of earlier output were not kept", (*later - next) * (kOutputPartBytes >> 20)));
      next = *later + 1;
      ++parts_opened;
    } else if (has_ended || !command.follow) {
      TRY(printer.finish());
      return 0;
    } else {
      usleep(kFollowInterval);
    }
  }
}

}  // namespace

void declare_logs(Syntax& syntax) {
  auto& command = syntax.runs<LogsCommand>(execute);
  syntax.positional("ID", command.id, kIdHelp);
  syntax.flag("-f,--follow", command.follow, "Go on until the run has ended");
}

}  // namespace sandboxctl::cli
