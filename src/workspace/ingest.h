#pragma once

/// The part of a save that reads files, on two threads.

#include <atomic>
#include <condition_variable>
#include <deque>
#include <mutex>
#include <thread>

#include "workspace/open_folder.h"
#include "workspace/save.h"
#include "workspace/writer.h"

namespace sandboxctl::workspace {

/// An entry on its way into a snapshot.
struct Found {
  enum class Fate : uint8_t { kKept, kCarried, kGone, kUnreadable, kOverLimit };

  Entry entry;
  Fate fate = Fate::kKept;
  bool only_a_way = false;          ///< A folder that is kept only if something in it is.
  const Found* same_as = nullptr;   ///< An earlier hard link, whose content this has.
  uint32_t later_links = 0;         ///< How many name this one so.
  std::unique_ptr<Entry> previous;  ///< What to keep if it is carried over, or cannot be read.
  StatCache::Row row;               ///< Its inode is 0 if there is nothing to remember.
  std::vector<Found> children;
};

/// Sets the mode and time.
void describe_entry(Entry& entry, const struct stat& status);

/// What becomes of an entry that gave this error. One that is about us and not the entry fails the save.
Result<Found::Fate> fate_after(const Error& error);

/// Reads files into the store. The second thread starts once there is enough to share.
class Ingest {
 public:
  Ingest(const Writer& writer, const SaveOptions& options, StatCache::Trust trust)
      : writer_(writer), options_(options), trust_(trust) {}
  Ingest(const Ingest&) = delete;
  ~Ingest();

  /// Fills in `file`, now or later. It must stay where it is until finish(), or the destructor, has returned.
  Result<> add(const std::shared_ptr<const OpenFolder>& folder, Found& file, uint64_t size);
  Result<> finish();

  /// Counts an entry that needs no reading. Fails if the save is cancelled.
  Result<> tick(uint64_t files, uint64_t bytes);

 private:
  struct Job {
    std::shared_ptr<const OpenFolder> folder;
    Found* file;
  };
  using Batch = std::vector<Job>;

  Result<> hand_over();
  void help();
  Result<> run(const Batch& batch);
  Result<> read(const Job& job);
  Result<Found::Fate> read_range(int file, uint64_t start, uint64_t end, Content& content);

  const Writer& writer_;
  const SaveOptions& options_;
  StatCache::Trust trust_;
  std::thread::id caller_ = std::this_thread::get_id();
  Batch batch_;
  uint64_t batch_bytes_ = 0;
  std::atomic<uint64_t> files_ = 0;
  std::atomic<uint64_t> bytes_ = 0;
  std::atomic<bool> abandoned_ = false;

  std::mutex mutex_;
  std::condition_variable wake_;
  std::deque<Batch> queue_;
  bool closing_ = false;
  Result<> helper_result_;
  std::thread helper_;
};

}  // namespace sandboxctl::workspace
