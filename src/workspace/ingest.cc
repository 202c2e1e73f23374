#include "workspace/ingest.h"

#include <unistd.h>

#include "base/file.h"
#include "base/positioned.h"
#include "base/thread.h"

namespace sandboxctl::workspace {
namespace {

constexpr size_t kBatchFiles = 32;
constexpr uint64_t kBatchBytes = uint64_t{1} << 20;
constexpr size_t kQueuedBatches = 4;  // Each file may hold a folder open.
constexpr size_t kReadBuffer = 4 * kMaxChunk;

struct DataRange {
  uint64_t start;
  uint64_t end;
};

/// The next data at or after `from`. Where holes cannot be found, all the rest is data.
DataRange next_data(int file, uint64_t from, uint64_t size) {
  const off_t start = lseek(file, static_cast<off_t>(from), SEEK_DATA);
  if (start < 0) return {errno == ENXIO ? size : from, size};
  const off_t end = lseek(file, start, SEEK_HOLE);
  return {std::min(static_cast<uint64_t>(start), size),
          end <= start ? size : std::min(static_cast<uint64_t>(end), size)};
}

}  // namespace

void describe_entry(Entry& entry, const struct stat& status) {
  entry.mode = status.st_mode & 01777;
  entry.modified = {status.st_mtim.tv_sec, static_cast<uint32_t>(status.st_mtim.tv_nsec)};
}

Result<Found::Fate> fate_after(const Error& error) {
  if (error.errnum == EMFILE || error.errnum == ENFILE || error.errnum == ENOMEM) return Failure(error);
  return error.errnum == ENOENT ? Found::Fate::kGone : Found::Fate::kUnreadable;
}

Ingest::~Ingest() {
  abandoned_ = true;
  {
    const std::scoped_lock lock(mutex_);
    closing_ = true;
  }
  wake_.notify_all();
  if (helper_.joinable()) helper_.join();
}

Result<> Ingest::tick(uint64_t files, uint64_t bytes) {
  files_ += files;
  bytes_ += bytes;
  if (abandoned_ || (options_.cancelled && options_.cancelled())) return fail_errno(ECANCELED, "finish the save");
  if (options_.progress && std::this_thread::get_id() == caller_) options_.progress(files_, bytes_);
  return {};
}

Result<> Ingest::add(const std::shared_ptr<const OpenFolder>& folder, Found& file, uint64_t size) {
  batch_.push_back({folder, &file});
  batch_bytes_ += size;
  if (batch_.size() < kBatchFiles && batch_bytes_ < kBatchBytes) return {};
  return hand_over();
}

Result<> Ingest::hand_over() {
  Batch batch = std::exchange(batch_, {});
  batch_bytes_ = 0;
  std::unique_lock lock(mutex_);
  TRY(helper_result_);
  if (queue_.size() == kQueuedBatches) {
    lock.unlock();
    return run(batch);
  }
  queue_.push_back(std::move(batch));
  wake_.notify_one();
  if (helper_.joinable()) return {};
  // The sandbox may have used up the user's processes. This thread then does it all.
  if (auto started = start_thread([this] { help(); })) helper_ = std::move(*started);
  return {};
}

void Ingest::help() {
  std::unique_lock lock(mutex_);
  while (helper_result_) {
    wake_.wait(lock, [&] { return closing_ || !queue_.empty(); });
    if (queue_.empty()) return;
    const Batch batch = std::move(queue_.front());
    queue_.pop_front();
    lock.unlock();
    auto result = run(batch);
    lock.lock();
    helper_result_ = std::move(result);
  }
}

Result<> Ingest::finish() {
  TRY(run(std::exchange(batch_, {})));
  std::unique_lock lock(mutex_);
  while (!queue_.empty() && helper_result_) {
    const Batch batch = std::move(queue_.back());
    queue_.pop_back();
    lock.unlock();
    TRY(run(batch));
    lock.lock();
  }
  closing_ = true;
  lock.unlock();
  wake_.notify_all();
  if (helper_.joinable()) helper_.join();
  return helper_result_;
}

Result<> Ingest::run(const Batch& batch) {
  for (const Job& job : batch) TRY(read(job));
  return {};
}

Result<> Ingest::read(const Job& job) {
  Found& found = *job.file;
  const int64_t seen = StatCache::now();
  const auto file = open_to_read(job.folder->fd(), found.entry.name, !options_.live);
  const auto status = file ? stat_of(file->get()) : Failure(file.error());
  if (!status || !S_ISREG(status->st_mode)) {
    found.fate = status ? Found::Fate::kUnreadable : TRY(fate_after(status.error()));
    return {};
  }
  describe_entry(found.entry, *status);
  Content& content = found.entry.content;
  // What is appended from here on is for the next save, so a file that keeps growing cannot hold this one up.
  content.size = static_cast<uint64_t>(status->st_size);
  if (content.size > kMaxFileSize) found.fate = Found::Fate::kOverLimit;
  const bool dense = content.size <= kMaxChunk && status->st_blocks * 512 >= status->st_size;
  for (uint64_t at = 0; at < content.size && found.fate == Found::Fate::kKept;) {
    const DataRange data = dense ? DataRange{0, content.size} : next_data(file->get(), at, content.size);
    found.fate = TRY(read_range(file->get(), data.start, data.end, content));
    at = data.end;
  }
  if (found.fate != Found::Fate::kKept) return {};
  found.previous.reset();
  if (const auto row = StatCache::row_of(*status, content, trust_); StatCache::is_settled(row, seen)) found.row = row;
  return tick(1, 0);
}

Result<Found::Fate> Ingest::read_range(int file, uint64_t start, uint64_t end, Content& content) {
  thread_local std::string buffer;
  buffer.resize(std::max(buffer.size(), std::min<size_t>(end - start, kReadBuffer)));
  for (size_t held = 0; start < end;) {
    const size_t wanted = std::min<size_t>(end - start, buffer.size()) - held;
    const auto count = read_at(file, buffer.data() + held, wanted, start + held);
    if (!count) return fate_after(count.error());
    held += *count;
    if (*count < wanted) content.size = end = start + held;  // It has shrunk.
    const size_t taken = TRY(writer_.add_chunks({buffer.data(), held}, start, start + held == end, content));
    if (content.extents.size() > kMaxExtents) return Found::Fate::kOverLimit;
    held -= taken;
    start += taken;
    std::memmove(buffer.data(), buffer.data() + taken, held);
    TRY(tick(0, taken));
  }
  return Found::Fate::kKept;
}

}  // namespace sandboxctl::workspace
