#include "audit/pruned.h"

#include <unistd.h>

#include <array>
#include <ctime>

#include "audit/reader.h"
#include "audit/store.h"
#include "base/file.h"
#include "base/path.h"
#include "base/text.h"

namespace sandboxctl::audit {
namespace {

constexpr const char* kPrunedList = "pruned";
constexpr std::string_view kNoteOpening = "sandboxctl pruned ";
constexpr std::string_view kNoteKind = "audit-pruned";

std::string unsigned_text(const Pruned& note) {
  return strf("{}1 {} {} {} {} {} {} {} {} {}", kNoteOpening, note.run.str(), note.last_part, note.kept.sequence,
              note.kept.hash.str(), note.last.sequence, note.last.hash.str(), note.time, note.reason, note.status);
}

std::optional<Position> position_in(std::string_view sequence, std::string_view hash) {
  const auto number = parse_integer<uint64_t>(sequence);
  const auto digest = Digest::parse(hash);
  return number && digest ? std::optional(Position{*number, *digest}) : std::nullopt;
}

bool is_code(std::string_view word) { return word.find_first_not_of("abcdefghijklmnopqrstuvwxyz_") == word.npos; }

}  // namespace

void Pruned::sign(const Signer& signer) {
  signature = to_hex(signer.sign_document(kNoteKind, Sha256().add(unsigned_text(*this)).finish()));
}

bool Pruned::is_signed_by(const PublicKey& key) const {
  return key.signed_document(kNoteKind, Sha256().add(unsigned_text(*this)).finish(), from_hex(signature).value_or(""));
}

std::string Pruned::line() const { return strf("{} {}\n", unsigned_text(*this), signature); }

Result<std::optional<Pruned>> Pruned::parse(std::string_view line) {
  if (!line.starts_with(kNoteOpening)) return std::nullopt;
  const auto words = split(trim(line.substr(kNoteOpening.size())), ' ');
  if (const auto version = parse_integer<uint32_t>(words.empty() ? "" : words[0]); version != 1U) {
    if (!version) return std::nullopt;
    return fail(strf("a note of pruning is in format {}, and this release reads format 1", *version),
                "upgrade sandboxctl");
  }
  if (words.size() != 11) return std::nullopt;
  auto id = RunId::parse(words[1]);
  const auto part = parse_integer<uint32_t>(words[2]);
  const auto before = position_in(words[3], words[4]);
  const auto through = position_in(words[5], words[6]);
  const auto when = parse_integer<uint64_t>(words[7]);
  if (!id || !part || !before || !through || !when || !is_code(words[8]) || !is_code(words[9])) return std::nullopt;
  return Pruned{std::move(*id),        *part, *before, *through, *when, std::string(words[8]), std::string(words[9]),
                std::string(words[10])};
}

std::string Pruned::describe() const {
  const auto seconds = static_cast<time_t>(time);
  tm parts{};
  std::array<char, 32> day{};
  const size_t size = gmtime_r(&seconds, &parts) != nullptr ? strftime(day.data(), day.size(), "%F", &parts) : 0;
  return strf("records {} to {} were pruned by {} on {}", kept.sequence + 1, last.sequence, reason,
              std::string_view(day.data(), size));
}

Result<std::optional<Pruned>> read_gap(const std::string& log_path) {
  const auto file = open_regular(log_path + std::string(kGapSuffix));
  if (!file && file.error().errnum == ENOENT) return std::nullopt;
  if (!file) return Failure(file.error());
  std::optional<Pruned> note = TRY(Pruned::parse(read_all(file->get(), 1024).value_or("")));
  if (note && note->last_part < 2) note.reset();
  return note;
}

Result<> list_as_pruned(int folder, std::span<const Pruned> notes) {
  const Fd list = TRY(open_at(folder, kPrunedList, O_RDWR | O_APPEND | O_CREAT, 0600));
  const off_t size = TRY(stat_of(list.get())).st_size;
  char last = '\n';
  if (size > 0) TRY(sys(pread(list.get(), &last, 1, size - 1), "read the list of pruned logs"));
  std::string text = last == '\n' ? "" : "\n";  // A crash may have left half a note.
  for (const Pruned& note : notes) text += note.line();
  TRY(write_all(list.get(), text));
  TRY(sys(fdatasync(list.get()), "sync the list of pruned logs"));
  if (size == 0) TRY(sys(fsync(folder), "sync the folder of logs"));
  return {};
}

Result<std::optional<Pruned>> find_pruned(const StateDirectory& state, const std::string& name) {
  const Fd folder = TRY(state.folder(kLogFolder));
  const auto named = name == kLastLink ? last_run(folder.get()) : run_of_log(last_component(name));
  const std::string start = named ? named->str() : to_lower(name);
  const auto list = open_at(folder.get(), kPrunedList, O_RDONLY);
  if (start.empty() || (!list && list.error().errnum == ENOENT)) return std::nullopt;
  if (!list) return Failure(list.error());

  std::optional<Pruned> found;
  LineReader lines(list->get());
  while (const auto line = TRY(lines.next())) {
    if (!line->text.contains(start)) continue;
    std::optional<Pruned> note = TRY(Pruned::parse(line->text));
    if (line->torn || !note || note->last_part != 0 || !note->run.str().starts_with(start)) continue;
    if (found && found->run != note->run) {
      return fail(strf("more than one pruned run starts with {}", start), "give more of the id");
    }
    found = std::move(note);
  }
  return found;
}

}  // namespace sandboxctl::audit
