#include "workspace/stat_cache.h"

#include <linux/magic.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <algorithm>

#include "base/file.h"
#include "base/positioned.h"
#include "workspace/chunk.h"
#include "workspace/listing.h"
#include "workspace/records.h"

namespace sandboxctl::workspace {
namespace {

constexpr int64_t kNanosPerSecond = 1'000'000'000;

int64_t nanos_of(const timespec& time) { return time.tv_sec * kNanosPerSecond + time.tv_nsec; }

Result<std::string> cache_header() {
  return "sandboxctl stat cache 1 " + TRY(read_file(AT_FDCWD, "/proc/sys/kernel/random/boot_id", 64));
}

std::array<char, 16> fingerprint_of(const Content& content) {
  Digest digest;
  if (content.extents.size() == 1 && content.extents[0].size == content.size) {
    digest = content.extents[0].chunk;
    digest.value[0] ^= 1;  // A file could hold the very bytes that the other branch hashes.
  } else {
    digest = digest_of(encode_content(content));
  }
  std::array<char, 16> start{};
  std::copy_n(digest.value.begin(), start.size(), start.begin());
  return start;
}

}  // namespace

// There is no checksum and no sync: a damaged row matches no file.
StatCache StatCache::load(int folder, const std::string& name) {
  const auto loaded = [&]() -> Result<StatCache> {
    const std::string header = TRY(cache_header());
    const Fd file = TRY(open_at(folder, name, O_RDONLY));
    const auto size = static_cast<size_t>(TRY(stat_of(file.get())).st_size);
    std::string start(header.size(), '\0');
    TRY(read_at(file.get(), start.data(), start.size(), 0));
    StatCache cache;
    if (start != header || (size - header.size()) / sizeof(Row) > kMaxEntries) return cache;
    std::vector<Row> rows((size - header.size()) / sizeof(Row));
    TRY(read_at(file.get(), reinterpret_cast<char*>(rows.data()), rows.size() * sizeof(Row), header.size()));
    cache.replace(std::move(rows));
    return cache;
  };
  return loaded().value_or(StatCache());
}

Result<> StatCache::store(int folder, const std::string& name) const {
  const std::string header = TRY(cache_header());
  // A new file: ext4 answers a truncation by flushing on close.
  unlinkat(folder, name.c_str(), 0);
  const Fd file = TRY(open_at(folder, name, O_WRONLY | O_CREAT | O_EXCL, 0600));
  TRY(write_all(file.get(), header));
  return write_all(file.get(), raw_bytes(rows_.data(), rows_.size()));
}

StatCache::Row StatCache::row_of(const struct stat& status, const Content& content, Trust trust) {
  return {status.st_ino,           status.st_dev, nanos_of(status.st_ctim), static_cast<uint64_t>(status.st_size),
          fingerprint_of(content), trust};
}

StatCache::Trust StatCache::trust_in(int folder) {
  struct statfs system{};
  const bool doubtful = fstatfs(folder, &system) < 0 || system.f_type == TMPFS_MAGIC || system.f_type == RAMFS_MAGIC;
  return doubtful ? Trust::kProvisional : Trust::kFirm;
}

int64_t StatCache::now() {
  timespec time{};
  CHECK(clock_gettime(CLOCK_REALTIME_COARSE, &time) == 0);
  return nanos_of(time);
}

bool StatCache::is_settled(const Row& row, int64_t seen) {
  const bool whole_seconds = row.changed % kNanosPerSecond == 0;  // Some file systems count in ones or twos.
  return row.changed + (whole_seconds ? 2 * kNanosPerSecond : 0) < seen;
}

const StatCache::Row* StatCache::find(const struct stat& status, const Content& content, Trust trust) const {
  for (auto row = std::ranges::lower_bound(rows_, status.st_ino, {}, &Row::inode);
       row != rows_.end() && row->inode == status.st_ino; ++row) {
    if (row->device == status.st_dev && row->changed == nanos_of(status.st_ctim) && row->size == content.size &&
        std::cmp_equal(row->size, status.st_size) && (row->trust == Trust::kFirm || row->trust == trust) &&
        row->content == fingerprint_of(content)) {
      return &*row;
    }
  }
  return nullptr;
}

void StatCache::replace(std::vector<Row> rows) {
  rows_ = std::move(rows);
  if (!std::ranges::is_sorted(rows_, {}, &Row::inode)) std::ranges::sort(rows_, {}, &Row::inode);
}

}  // namespace sandboxctl::workspace
