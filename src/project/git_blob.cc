#include "project/git_blob.h"

#define ZLIB_CONST
#include <openssl/sha.h>
#include <zlib.h>

#include <array>
#include <memory>

#include "base/text.h"

namespace sandboxctl::project {
namespace {

constexpr size_t kSha1Bytes = 20;
constexpr size_t kBytesPerLine = 52;

/// A letter for the length, and then five digits for each four bytes.
std::string base85_line(std::string_view bytes) {
  constexpr std::string_view kDigits =
      "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz!#$%&()*+-;<=>?@^_`{|}~";
  std::string line(1, kDigits[9 + bytes.size()]);
  for (size_t at = 0; at < bytes.size(); at += 4) {
    uint32_t group = 0;
    for (size_t i = at; i < at + 4; ++i) group = group << 8 | (i < bytes.size() ? static_cast<uint8_t>(bytes[i]) : 0U);
    line.append(5, ' ');
    for (size_t i = 1; i <= 5; ++i, group /= 85) line[line.size() - i] = kDigits[group % 85];
  }
  return line + '\n';
}

}  // namespace

Result<std::string> blob_id(const Side& side, const std::string& path, const std::optional<Item>& item) {
  std::string id(kSha1Bytes, '\0');
  if (!item) return to_hex(id);
  SHA_CTX state;
  CHECK(SHA1_Init(&state) == 1);
  const Sink update = [&](std::string_view bytes) -> Result<> {
    CHECK(SHA1_Update(&state, bytes.data(), bytes.size()) == 1);
    return {};
  };
  TRY(update(strf("blob {}", item->size) + '\0'));
  TRY(side.stream(path, *item, update));
  CHECK(SHA1_Final(reinterpret_cast<unsigned char*>(id.data()), &state) == 1);
  return to_hex(id);
}

Result<> write_literal(const Side& side, const std::string& path, const std::optional<Item>& item, const Sink& sink) {
  z_stream stream{};
  CHECK(deflateInit(&stream, Z_BEST_SPEED) == Z_OK);
  const std::unique_ptr<z_stream, decltype(&deflateEnd)> ending(&stream, deflateEnd);
  std::string packed;
  const auto pack = [&](std::string_view bytes, int flush) -> Result<> {
    stream.next_in = reinterpret_cast<const Bytef*>(bytes.data());
    stream.avail_in = static_cast<uInt>(bytes.size());
    do {
      std::array<char, 16384> buffer{};
      stream.next_out = reinterpret_cast<Bytef*>(buffer.data());
      stream.avail_out = buffer.size();
      CHECK(deflate(&stream, flush) != Z_STREAM_ERROR);
      packed.append(buffer.data(), buffer.size() - stream.avail_out);
    } while (stream.avail_out == 0);

    std::string lines;
    std::string_view rest = packed;
    while (rest.size() >= (flush == Z_FINISH ? 1 : kBytesPerLine)) {
      lines += base85_line(rest.substr(0, kBytesPerLine));
      rest.remove_prefix(std::min(rest.size(), kBytesPerLine));
    }
    packed.erase(0, packed.size() - rest.size());
    return lines.empty() ? Result<>() : sink(lines);
  };
  TRY(sink(strf("literal {}\n", item ? item->size : 0)));
  if (item) TRY(side.stream(path, *item, [&](std::string_view bytes) { return pack(bytes, Z_NO_FLUSH); }));
  TRY(pack({}, Z_FINISH));
  return sink("\n");
}

}  // namespace sandboxctl::project
