#include "project/patch.h"

#include <algorithm>
#include <array>

#include "base/text.h"
#include "project/git_blob.h"
#include "project/line_diff.h"

namespace sandboxctl::project {
namespace {

constexpr size_t kSniffedBytes = 8000;
constexpr size_t kShortIdDigits = 7;
constexpr uint64_t kMaxNamedBytes = uint64_t{1} << 30;
constexpr size_t kStatColumns = 80;

/// Both texts, or nothing if either is binary.
Result<std::optional<std::array<std::string, 2>>> texts_of(const FileChange& file, const Side& before,
                                                           const Side& after, bool forced) {
  std::array<std::string, 2> texts;
  if ((file.before && file.before->size > kMaxTextBytes) || (file.after && file.after->size > kMaxTextBytes)) {
    return std::nullopt;
  }
  if (file.before) texts[0] = TRY(before.read(file.old_path, *file.before, kMaxTextBytes));
  if (file.after) texts[1] = TRY(after.read(file.path, *file.after, kMaxTextBytes));
  for (const std::string_view text : texts) {
    if (!forced && text.substr(0, kSniffedBytes).contains('\0')) return std::nullopt;
  }
  return texts;
}

bool keeps_content(const FileChange& file) {
  return file.before && file.after && file.before->id == file.after->id && file.before->text == file.after->text;
}

std::string patch_header(const FileChange& file) {
  std::string header = strf("diff --git {} {}\n", quoted_path("a/" + file.old_path), quoted_path("b/" + file.path));
  if (!file.before) return header + strf("new file mode {}\n", git_mode(*file.after));
  if (!file.after) return header + strf("deleted file mode {}\n", git_mode(*file.before));
  if (git_mode(*file.before) != git_mode(*file.after)) {
    header += strf("old mode {}\nnew mode {}\n", git_mode(*file.before), git_mode(*file.after));
  }
  if (file.status() == 'R') {
    header += strf("similarity index {}%\nrename from {}\nrename to {}\n", file.similarity, quoted_path(file.old_path),
                   quoted_path(file.path));
  }
  return header;
}

/// "src/{old => new}/file".
std::string stat_name(const FileChange& file) {
  const std::string from = quoted_path(file.old_path);
  std::string to = quoted_path(file.path);
  if (from == to) return to;
  size_t head = 0;
  size_t tail = 0;
  if (from == file.old_path && to == file.path) {
    const size_t shorter = std::min(from.size(), to.size());
    for (size_t i = 0; i < shorter && from[i] == to[i]; ++i) head = from[i] == '/' ? i + 1 : head;
    for (size_t i = 1; head + i <= shorter && from[from.size() - i] == to[to.size() - i]; ++i) {
      if (to[to.size() - i] == '/') tail = i;
    }
  }
  if (head + tail == 0) return strf("{} => {}", from, to);
  return strf("{}{{{} => {}}}{}", to.substr(0, head), from.substr(head, from.size() - head - tail),
              to.substr(head, to.size() - head - tail), to.substr(to.size() - tail));
}

}  // namespace

std::string quoted_path(std::string_view path) {
  constexpr std::string_view kSpecial = "\a\b\t\n\v\f\r\"\\";
  constexpr std::string_view kLetters = "abtnvfr\"\\";
  std::string quoted;
  for (const char c : path) {
    const auto byte = static_cast<unsigned char>(c);
    if (const size_t special = kSpecial.find(c); special != std::string_view::npos) {
      quoted.append(1, '\\').append(1, kLetters[special]);
    } else if (byte < 0x20 || byte >= 0x7f) {
      quoted += strf("\\{:03o}", unsigned{byte});
    } else {
      quoted += c;
    }
  }
  return quoted.size() == path.size() ? quoted : '"' + quoted + '"';
}

std::string git_mode(const Item& item) {
  if (item.is_link()) return "120000";
  return item.is_executable() ? "100755" : "100644";
}

Result<> write_patch(const FileChange& file, const Side& before, const Side& after, const PatchOptions& options,
                     const Sink& sink) {
  if (file.status() == 'T') {
    TRY(write_patch({file.path, file.path, file.before, std::nullopt}, before, after, options, sink));
    return write_patch({file.path, file.path, std::nullopt, file.after}, before, after, options, sink);
  }
  TRY(sink(patch_header(file)));
  if (keeps_content(file)) return {};

  const auto texts = TRY(texts_of(file, before, after, options.text));
  const size_t digits = options.binary && !texts ? std::string::npos : kShortIdDigits;
  // A sparse file can be terabytes long at no cost to whoever made it.
  if (options.binary ||
      std::max(file.before.value_or(Item{}).size, file.after.value_or(Item{}).size) <= kMaxNamedBytes) {
    const std::string old_id = TRY(blob_id(before, file.old_path, file.before)).substr(0, digits);
    const std::string new_id = TRY(blob_id(after, file.path, file.after)).substr(0, digits);
    const bool keeps_mode = file.before && file.after && git_mode(*file.before) == git_mode(*file.after);
    TRY(sink(strf("index {}..{}{}\n", old_id, new_id, keeps_mode ? " " + git_mode(*file.after) : "")));
  }

  const std::string from = file.before ? quoted_path("a/" + file.old_path) : "/dev/null";
  const std::string to = file.after ? quoted_path("b/" + file.path) : "/dev/null";
  if (!texts && !options.binary) return sink(strf("Binary files {} and {} differ\n", from, to));
  if (!texts) {
    TRY(sink("GIT binary patch\n"));
    TRY(write_literal(after, file.path, file.after, sink));
    return write_literal(before, file.old_path, file.before, sink);
  }
  const LineDiff diff = diff_lines((*texts)[0], (*texts)[1], options.context);
  if (diff.hunks.empty()) return {};
  // The tab tells patch(1) where a name with a space ends.
  TRY(sink(strf("--- {}{}\n+++ {}{}\n", from, from.contains(' ') ? "\t" : "", to, to.contains(' ') ? "\t" : "")));
  return sink(diff.hunks);
}

std::string for_terminal(std::string_view lines, bool colour) {
  // Headers come apart from hunks, so a removed line that reads "-- x" is not taken for one.
  const bool hunks = lines.starts_with("@@");
  std::string shown;
  if (lines.ends_with('\n')) lines.remove_suffix(1);
  for (const std::string_view line : split(lines, '\n')) {
    std::string_view style = "1";
    if (hunks) style = line.starts_with('@') ? "36" : line.starts_with('+') ? "32" : line.starts_with('-') ? "31" : "";
    const bool styled = colour && !style.empty();
    if (styled) shown += strf("\x1b[{}m", style);
    for (const std::string_view part : split(line, '\t')) shown += printable(part) + '\t';
    if (shown.ends_with('\t')) shown.pop_back();
    shown += styled ? "\x1b[m\n" : "\n";
  }
  return shown;
}

Result<FileCount> count_lines(const FileChange& file, const Side& before, const Side& after, bool text) {
  if (keeps_content(file)) return FileCount{};
  const auto texts = TRY(texts_of(file, before, after, text));
  if (!texts) return FileCount{.binary = true};
  const LineDiff diff = diff_lines((*texts)[0], (*texts)[1], 0);
  return FileCount{false, diff.added, diff.removed};
}

std::string stat_table(std::span<const FileChange> files, std::span<const FileCount> counts) {
  if (files.empty()) return {};
  FileCount total;
  size_t name_width = 0;
  size_t most = 0;
  for (size_t i = 0; i < files.size(); ++i) {
    name_width = std::max(name_width, stat_name(files[i]).size());
    most = std::max(most, counts[i].added + counts[i].removed);
    total = {total.binary || counts[i].binary, total.added + counts[i].added, total.removed + counts[i].removed};
  }
  // A name is never cut short, so a very long one pushes its own line out.
  name_width = std::min(name_width, kStatColumns * 5 / 8);
  const size_t count_width = std::max(strf("{}", most).size(), size_t{total.binary ? 3U : 1U});
  const size_t room = kStatColumns - name_width - count_width - 6;
  const auto scaled = [&](size_t lines) { return lines == 0 || most <= room ? lines : 1 + lines * (room - 1) / most; };

  std::string table;
  for (size_t i = 0; i < files.size(); ++i) {
    const auto& [binary, added, removed] = counts[i];
    table += strf(" {:<{}} | ", stat_name(files[i]), name_width);
    if (binary) {
      table += strf("{:>{}} {} -> {} bytes\n", "Bin", count_width, files[i].before.value_or(Item{}).size,
                    files[i].after.value_or(Item{}).size);
    } else {
      table += strf("{:>{}}{}{}{}\n", added + removed, count_width, added + removed == 0 ? "" : " ",
                    std::string(scaled(added), '+'), std::string(scaled(removed), '-'));
    }
  }
  const auto plural = [](size_t count) { return count == 1 ? "" : "s"; };
  table += strf(" {} file{} changed", files.size(), plural(files.size()));
  if (total.added != 0 || total.removed == 0) table += strf(", {} insertion{}(+)", total.added, plural(total.added));
  if (total.removed != 0 || total.added == 0) table += strf(", {} deletion{}(-)", total.removed, plural(total.removed));
  return table + "\n";
}

std::string name_status(const FileChange& file) {
  if (file.status() != 'R') return strf("{}\t{}\n", file.status(), quoted_path(file.path));
  return strf("R{:03}\t{}\t{}\n", file.similarity, quoted_path(file.old_path), quoted_path(file.path));
}

}  // namespace sandboxctl::project
