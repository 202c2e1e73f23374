#include "workspace/pack.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>

#include "base/file.h"
#include "base/positioned.h"
#include "base/random.h"
#include "base/text.h"

namespace sandboxctl::workspace {
namespace {

constexpr size_t kWriteBlock = size_t{1} << 20;
constexpr size_t kSmallIndexRows = 1024;
constexpr int kGuesses = 8;

std::string stamp_text(const struct stat& status) {
  return strf("{} {} {}.{} {}.{}\n", status.st_ino, status.st_size, status.st_ctim.tv_sec, status.st_ctim.tv_nsec,
              status.st_mtim.tv_sec, status.st_mtim.tv_nsec);
}

std::string_view id_of(const PackRow& row) { return row.head.id.bytes(); }

}  // namespace

void write_stamp(const Tenant& tenant, const std::string& pack, const struct stat& status) {
  const auto file = open_at(tenant.packs.get(), pack + std::string(kStampSuffix), O_WRONLY | O_CREAT | O_TRUNC, 0600);
  if (file) std::ignore = write_all(file->get(), stamp_text(status));
}

Result<std::unique_ptr<Pack>> Pack::open(const Tenant& tenant, const std::string& file_name) {
  auto pack = std::make_unique<Pack>();
  pack->name = file_name;
  const Fd file = TRY(open_at(tenant.packs.get(), file_name, O_RDONLY));
  pack->status = TRY(stat_of(file.get()));
  const auto size = static_cast<uint64_t>(pack->status.st_size);
  PackTrailer trailer;
  if (size < sizeof trailer || size % alignof(PackRow) != 0) return pack;
  const uint64_t end = size - sizeof trailer;
  TRY(read_at(file.get(), reinterpret_cast<char*>(&trailer), sizeof trailer, end));
  if (trailer.magic != PackTrailer().magic || trailer.rows != ~trailer.rows_inverted ||
      trailer.rows > end / sizeof(PackRow)) {
    return pack;
  }

  const uint64_t start = end - trailer.rows * sizeof(PackRow);
  pack->index_offset = start;
  if (trailer.rows <= kSmallIndexRows) {
    pack->small_index_.resize(trailer.rows);
    TRY(read_at(file.get(), reinterpret_cast<char*>(pack->small_index_.data()), end - start, start));
    pack->rows = pack->small_index_;
  } else {
    // Mapped, so that a run pays only for the part that it looks at.
    const uint64_t page = start - start % static_cast<uint64_t>(getpagesize());
    void* memory = mmap(nullptr, end - page, PROT_READ, MAP_PRIVATE, file.get(), static_cast<off_t>(page));
    if (memory == MAP_FAILED) return fail_errno(errno, "map " + file_name);
    pack->mapping_ = {static_cast<char*>(memory), end - page};
    pack->rows = {reinterpret_cast<const PackRow*>(pack->mapping_.data() + (start - page)), trailer.rows};
  }
  const auto stamp = read_file(tenant.packs.get(), file_name + std::string(kStampSuffix), 256);
  pack->stamped = stamp && *stamp == stamp_text(pack->status);
  return pack;
}

Pack::~Pack() {
  if (!mapping_.empty()) munmap(mapping_.data(), mapping_.size());
}

const PackRow* Pack::find(const Digest& id) const {
  // Hashes are spread evenly, so an id's value says about where it is. That takes fewer looks than halving, and each
  // is a cache miss. Halving then finishes, which bounds the work on ids that were chosen to cluster.
  const auto position_of = [&](const Digest& digest) {
    return static_cast<double>(std::byteswap(uint64_t{DigestHash()(digest)})) * 0x1p-64 *
           static_cast<double>(rows.size());
  };
  size_t low = 0;
  size_t high = rows.size();
  const double wanted = position_of(id);
  double guess = wanted;
  for (int look = 0; look < kGuesses && low < high; ++look) {
    const size_t at = std::clamp(static_cast<size_t>(std::max(guess, 0.0)), low, high - 1);
    const int order = id.bytes().compare(id_of(rows[at]));
    if (order == 0) return &rows[at];
    if (order < 0) high = at;
    if (order > 0) low = at + 1;
    guess = static_cast<double>(at) + wanted - position_of(rows[at].head.id);
  }
  const auto rest = rows.subspan(low, high - low);
  const auto found = std::ranges::lower_bound(rest, id.bytes(), {}, id_of);
  return found != rest.end() && found->head.id == id ? &*found : nullptr;
}

PackWriter::~PackWriter() {
  if (!draft_.empty()) unlinkat(tenant_->packs.get(), draft_.c_str(), 0);
}

bool PackWriter::claim(const Digest& id) {
  const std::scoped_lock lock(mutex_);
  return claimed_.insert(id).second;
}

Result<> PackWriter::make_file() {
  auto file = open_at(tenant_->packs.get(), ".", O_WRONLY | O_TMPFILE, 0600);
  if (!file && file.error().errnum == EOPNOTSUPP) {
    draft_ = draft_name();
    file = open_at(tenant_->packs.get(), draft_, O_WRONLY | O_CREAT | O_EXCL, 0600);
  }
  file_ = TRY(std::move(file));
  return {};
}

// After one failure a claimed chunk may be missing, so the pack must never be published.
Failure PackWriter::remember(Error error) {
  const bool full = error.errnum == ENOSPC || error.errnum == EDQUOT;
  error_ = fail_within(tenant_->path + "/packs", std::move(error),
                       full ? strf("free some space there; `{}` may help", tenant_->command("gc")) : "")
               .error();
  return Failure(*error_);
}

Result<> PackWriter::add(const ChunkHead& head, std::string_view stored) {
  std::unique_lock lock(mutex_);
  if (error_) return Failure(*error_);
  if (!file_) {
    if (auto made = make_file(); !made) return remember(made.error());
  }
  rows_.push_back({head, buffer_offset_ + buffer_.size()});
  buffer_ += stored;
  if (buffer_.size() < kWriteBlock) return {};

  // Whole blocks, so that no page is written again while it is on its way to the disk.
  std::string block = std::exchange(buffer_, std::exchange(spare_, {}));
  const size_t size = block.size() - block.size() % kWriteBlock;
  buffer_.assign(block, size);
  const uint64_t offset = std::exchange(buffer_offset_, buffer_offset_ + size);
  lock.unlock();
  const auto written = write_at(file_.get(), {block.data(), size}, offset);
  // The disk works meanwhile, which leaves little for the one fsync.
  sync_file_range(file_.get(), static_cast<off_t>(offset), static_cast<off_t>(size), SYNC_FILE_RANGE_WRITE);
  lock.lock();
  spare_ = std::move(block);
  if (!written) return remember(written.error());
  return {};
}

Result<uint64_t> PackWriter::finish() {
  const std::scoped_lock lock(mutex_);
  if (error_) return Failure(*error_);
  if (rows_.empty()) return 0;
  std::ranges::sort(rows_, {}, id_of);
  const PackTrailer trailer{rows_.size(), ~rows_.size()};
  buffer_.append(-buffer_.size() % alignof(PackRow), '\0');
  buffer_.append(raw_bytes(rows_.data(), rows_.size())).append(raw_bytes(&trailer));

  const int packs = tenant_->packs.get();
  const std::string name = to_hex(random_bytes(16)) + std::string(kPackSuffix);
  const auto published = [&]() -> Result<> {
    TRY(write_at(file_.get(), buffer_, buffer_offset_));
    // A write within this tick of the clock would leave ctime as it is, but not an mtime from the past.
    const std::array<timespec, 2> times{{{.tv_nsec = UTIME_OMIT}, {.tv_sec = time(nullptr) - 2}}};
    TRY(sys(futimens(file_.get(), times.data()), "date a pack"));
    TRY(sys(fsync(file_.get()), "sync a pack"));
    const std::string unnamed = descriptor_path(file_.get());
    TRY(sys(draft_.empty() ? linkat(AT_FDCWD, unnamed.c_str(), packs, name.c_str(), AT_SYMLINK_FOLLOW)
                           : renameat(packs, draft_.c_str(), packs, name.c_str()),
            "name a pack"));
    TRY(sys(fsync(packs), "sync the folder"));
    write_stamp(*tenant_, name, TRY(stat_of(file_.get())));
    return {};
  }();
  if (!published) return remember(published.error());
  const uint64_t size = std::exchange(buffer_offset_, 0) + buffer_.size();
  file_.close();
  draft_.clear();
  buffer_.clear();
  rows_.clear();
  return size;
}

}  // namespace sandboxctl::workspace
