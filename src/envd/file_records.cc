#include "envd/file_records.h"

#include <sys/stat.h>

#include <algorithm>

#include "base/path.h"
#include "base/timestamps.h"

namespace sandboxctl::envd {
namespace {

/// As Go writes a mode, which is what E2B's clients get.
std::string permissions(uint32_t mode) {
  std::string text = S_ISDIR(mode) ? "drwxrwxrwx" : S_ISLNK(mode) ? "Lrwxrwxrwx" : "-rwxrwxrwx";
  for (size_t bit = 0; bit < 9; ++bit) {
    if ((mode >> bit & 1U) == 0) text[9 - bit] = '-';
  }
  return text;
}

/// RFC 3339, within the years that a protobuf Timestamp can have.
std::string timestamp(int64_t seconds, uint32_t nanoseconds) {
  return format_rfc3339(std::chrono::seconds(std::clamp<int64_t>(seconds, -62'135'596'800, 253'402'300'799)),
                        strf("{:09}", std::min(nanoseconds, 999'999'999U)));
}

}  // namespace

JsonObject entry_info(const channel::FileFacts& facts) {
  // A link has the type and mode of what it leads to, if that is there.
  const uint32_t mode = facts.target_mode != 0 ? facts.target_mode : facts.mode;
  const char* type = S_ISDIR(mode) ? "FILE_TYPE_DIRECTORY" : S_ISLNK(mode) ? "FILE_TYPE_SYMLINK" : "FILE_TYPE_FILE";
  JsonObject entry{{"name", facts.path == "/" ? facts.path : last_component(facts.path)},
                   {"type", type},
                   {"path", facts.path},
                   {"size", std::to_string(std::min<uint64_t>(facts.size, INT64_MAX))},
                   {"mode", mode & 0777U},
                   {"permissions", permissions(facts.mode)},
                   {"owner", facts.owner},
                   {"group", facts.group},
                   {"modifiedTime", timestamp(facts.modified_seconds, facts.modified_nanoseconds)}};
  if (S_ISLNK(facts.mode)) entry["isSymlink"] = true;
  if (facts.link_target) entry["symlinkTarget"] = *facts.link_target;
  JsonObject metadata;
  for (const channel::FileNote& note : facts.notes) metadata[note.name] = note.value;
  if (!metadata.empty()) entry["metadata"] = std::move(metadata);
  return entry;
}

JsonObject filesystem_event(const channel::FileChange& change) {
  constexpr std::array kTypes{"UNSPECIFIED", "CREATE", "WRITE", "REMOVE", "RENAME", "CHMOD"};
  JsonObject event{{"name", change.name}, {"type", strf("EVENT_TYPE_{}", kTypes.at(static_cast<size_t>(change.kind)))}};
  if (change.facts) event["entry"] = entry_info(*change.facts);
  return event;
}

}  // namespace sandboxctl::envd
