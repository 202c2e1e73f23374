#pragma once

/// What sandboxctl and sandboxctl-unpack say to each other: a Job on standard input, and an Answer on standard output.

#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "base/result.h"

namespace sandboxctl::images {

inline constexpr const char* kUnpackProgram = "sandboxctl-unpack";
inline constexpr int kSourceFd = 3;  ///< An archive or a folder.
inline constexpr int kWorkFd = 4;    ///< The one folder that it can write to. The image goes to kRootFolder in it.
inline constexpr const char* kRootFolder = "root";
inline constexpr size_t kMaxMessageBytes = size_t{1} << 20;

/// `sandboxctl-unpack --fetch BYTES PROGRAM ARGUMENT...` runs a program that dies with its parent, and that can write
/// no larger file.
inline constexpr std::string_view kFetchFlag = "--fetch";

/// Each counts what all layers hold together, whether or not a later one removes it.
struct Limits {
  uint64_t bytes = uint64_t{32} << 30;
  uint64_t entries = 2'000'000;
  uint64_t seconds = 3600;
};

struct Job {
  Limits limits;
  std::optional<std::string> tag;   ///< Which of several images in the source.
  std::vector<std::string> cached;  ///< Digests that need no unpacking.
};

/// All but the digest's form is the image's own word.
struct Description {
  std::string digest;
  std::vector<std::string> environment;  ///< NAME=VALUE.
  std::string directory;                 ///< Its working folder: absolute and normal, or empty.
  uint64_t bytes = 0;
  uint64_t entries = 0;
};

struct Unpacked {
  Description description;
  std::vector<std::string> notes;  ///< What was left out.
};

using Answer = std::variant<Unpacked, Error>;

inline constexpr std::string_view kDigestPrefix = "sha256:";

inline bool is_digest(std::string_view text) {
  return text.starts_with(kDigestPrefix) && text.size() == kDigestPrefix.size() + 64 &&
         text.find_first_not_of("0123456789abcdef", kDigestPrefix.size()) == text.npos;
}

}  // namespace sandboxctl::images
