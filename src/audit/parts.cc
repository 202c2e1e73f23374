#include "audit/parts.h"

#include <unistd.h>

#include <algorithm>

#include "audit/line.h"
#include "base/file.h"
#include "base/path.h"
#include "base/text.h"

namespace sandboxctl::audit {
namespace {

bool may_have_parts(const std::string& log_path) { return run_of_log(last_component(log_path)).has_value(); }

Result<bool> has_whole_line(const std::string& path) {
  const auto file = open_regular(path);
  if (!file) return file.error().errnum == ENOENT ? Result<bool>(false) : Failure(file.error());
  const std::string start = TRY(read_range(file->get(), 0, kMaxLineBytes));
  return start.size() == kMaxLineBytes || start.contains('\n');
}

Result<> append_file(int to, const std::string& path) {
  return copy_rest(TRY(open_regular(path)).get(), to, "join the parts of the log at " + path);
}

}  // namespace

std::string part_path(const std::string& log_path, uint64_t part) {
  return part == 1 ? log_path : strf("{}.{}", log_path, part);
}

Result<Parts> list_parts(const std::string& log_path) {
  Parts parts;
  if (!may_have_parts(log_path)) return parts;
  parts.gap = TRY(read_gap(log_path));
  uint64_t next = parts.gap ? parts.gap->last_part + 1 : 2;
  while (access(part_path(log_path, next).c_str(), F_OK) == 0) parts.numbers.push_back(next++);
  // Until a part has a record, the broker may still be writing to the one before it.
  if (parts.numbers.size() > 1 && !TRY(has_whole_line(part_path(log_path, next - 1)))) parts.numbers.pop_back();
  return parts;
}

Result<std::optional<uint64_t>> find_stranded_part(const std::string& log_path, uint64_t last_listed) {
  if (!may_have_parts(log_path)) return std::nullopt;
  const Fd folder = TRY(open_at(AT_FDCWD, parent_path(TRY(absolute_path(log_path))), O_PATH | O_DIRECTORY));
  const std::string stem = last_component(log_path) + ".";
  std::optional<uint64_t> first;
  for (const DirectoryEntry& entry : TRY(list_directory(folder.get()))) {
    if (!entry.name.starts_with(stem)) continue;
    const auto number = parse_integer<uint64_t>(std::string_view(entry.name).substr(stem.size()));
    if (number && *number > last_listed + 1 && (!first || *number < *first)) first = number;
  }
  // A live log may have grown by two parts since they were listed.
  if (first && TRY(has_whole_line(part_path(log_path, last_listed + 1)))) first.reset();
  return first;
}

Result<std::string> read_range(int file, uint64_t offset, size_t size) {
  const auto length = static_cast<uint64_t>(TRY(stat_of(file)).st_size);
  std::string bytes(std::min(size, length - std::min(length, offset)), '\0');
  const ssize_t got =
      uninterrupted([&] { return pread(file, bytes.data(), bytes.size(), static_cast<off_t>(offset)); });
  bytes.resize(static_cast<size_t>(TRY(sys(got, "read the log"))));
  return bytes;
}

Result<Position> last_position(const std::string& path) {
  const Fd file = TRY(open_regular(path));
  const auto size = static_cast<size_t>(TRY(stat_of(file.get())).st_size);
  const size_t window = std::min(size, 2 * kMaxLineBytes);
  const std::string bytes = TRY(read_range(file.get(), size - window, window));
  const auto tail = parse_tail(std::string_view(bytes).substr(0, bytes.rfind('\n') + 1));
  if (!tail) return fail(strf("{} does not end in an audit record", path));
  return tail->position;
}

Result<Fd> whole_log(const FoundLog& log) {
  const Parts parts = TRY(list_parts(log.path));
  if (parts.numbers.size() == 1) return duplicate(log.file.get());
  auto joined = open_at(AT_FDCWD, parent_path(TRY(absolute_path(log.path))), O_TMPFILE | O_RDWR, 0600);
  if (!joined) joined = TRY(open_at(AT_FDCWD, "/var/tmp", O_TMPFILE | O_RDWR, 0600));
  for (const uint64_t part : parts.numbers) TRY(append_file(joined->get(), part_path(log.path, part)));
  TRY(sys(lseek(joined->get(), 0, SEEK_SET), "rewind the joined log"));
  return joined;
}

}  // namespace sandboxctl::audit
