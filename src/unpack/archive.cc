#include <archive.h>
#include <archive_entry.h>
#include <unistd.h>

#include <memory>

#include "base/file.h"
#include "unpack/digest.h"
#include "unpack/sources.h"

namespace sandboxctl::unpack {
namespace {

using Reader = std::unique_ptr<archive, decltype(&archive_read_free)>;

Reader make_reader() {
  Reader reader(archive_read_new(), archive_read_free);
  CHECK(reader != nullptr);
  return reader;
}

Failure unreadable(archive* reader) {
  const char* why = archive_error_string(reader);
  return fail(strf("it is not a sound tar archive ({})", why != nullptr ? why : "it ends early"),
              "give a tar archive, plain or compressed with gzip, zstd, xz or bzip2");
}

/// The uncompressed bytes. They pass through here on their way to the tar reader, so that they can be hashed.
class Stream {
 public:
  // Headers and padding come on top of the content. What goes beyond even that is there only to waste time.
  explicit Stream(const images::Limits& limits) : left_(limits.bytes + (limits.entries + 256) * 4096) {}

  Result<> open(int fd) {
    for (const auto support :
         {archive_read_support_filter_gzip, archive_read_support_filter_zstd, archive_read_support_filter_xz,
          archive_read_support_filter_bzip2, archive_read_support_format_raw}) {
      support(reader_.get());
    }
    archive_entry* only = nullptr;
    if (archive_read_open_fd(reader_.get(), fd, buffer_.size()) != ARCHIVE_OK ||
        archive_read_next_header(reader_.get(), &only) != ARCHIVE_OK) {
      return unreadable(reader_.get());
    }
    return {};
  }

  static la_ssize_t supply(archive* /*tar*/, void* self, const void** bytes) {
    auto& stream = *static_cast<Stream*>(self);
    *bytes = stream.buffer_.data();
    return stream.next();
  }

  const Result<>& state() const { return state_; }

  /// The tar reader stops at the end marker, and the digest covers what follows too.
  Result<std::string> finish() {
    while (next() > 0) {
    }
    TRY(state_);
    return digest_.finish();
  }

 private:
  la_ssize_t next() {
    const la_ssize_t count = archive_read_data(reader_.get(), buffer_.data(), buffer_.size());
    const auto size = static_cast<size_t>(count);
    if (count < 0 || size > left_) {
      state_ = count < 0 ? unreadable(reader_.get())
                         : fail("it expands past the limit", "if that is expected, raise --max-bytes");
      return -1;
    }
    left_ -= size;
    digest_.add({buffer_.data(), size});
    return count;
  }

  Reader reader_ = make_reader();
  std::string buffer_ = std::string(size_t{256} << 10, '\0');
  Digest digest_;
  uint64_t left_;
  Result<> state_;
};

Result<Entry> entry_of(archive_entry* member) {
  const auto text = [](const char* maybe) { return std::string(maybe != nullptr ? maybe : ""); };
  Entry entry{.kind = Entry::Kind::kSpecial,
              .path = text(archive_entry_pathname(member)),
              .mode = archive_entry_perm(member),
              .size = static_cast<uint64_t>(archive_entry_size(member)),
              .modified = archive_entry_mtime(member)};
  if (entry.path.empty()) return fail("a member has no name");
  if (const char* target = archive_entry_hardlink(member)) {
    entry.kind = Entry::Kind::kHardLink;
    entry.target = target;
  } else if (archive_entry_filetype(member) == S_IFLNK) {
    entry.kind = Entry::Kind::kSymbolicLink;
    entry.target = text(archive_entry_symlink(member));
  } else if (archive_entry_filetype(member) == S_IFDIR) {
    entry.kind = Entry::Kind::kFolder;
  } else if (archive_entry_filetype(member) == S_IFREG) {
    entry.kind = Entry::Kind::kFile;
  }
  return entry;
}

Result<> copy_member(archive* tar, uint64_t size, int file) {
  const void* block = nullptr;
  size_t count = 0;
  la_int64_t offset = 0;
  for (int status = 0; (status = archive_read_data_block(tar, &block, &count, &offset)) != ARCHIVE_EOF;) {
    if (status != ARCHIVE_OK) return unreadable(tar);
    if (count > size || static_cast<uint64_t>(offset) > size - count) return fail("it is larger than its header says");
    TRY(sys(lseek(file, offset, SEEK_SET), "write it"));
    TRY(write_all(file, {static_cast<const char*>(block), count}));
  }
  return {};
}

Result<> add_members(Stream& stream, Tree& tree) {
  const Reader tar = make_reader();
  archive_read_support_format_tar(tar.get());
  if (archive_read_open(tar.get(), &stream, nullptr, Stream::supply, nullptr) != ARCHIVE_OK)
    return unreadable(tar.get());
  archive_entry* member = nullptr;
  for (int status = 0; (status = archive_read_next_header(tar.get(), &member)) != ARCHIVE_EOF;) {
    // In the C locale a name that is not ASCII comes with a warning, and with its bytes as they are.
    if (status != ARCHIVE_OK && status != ARCHIVE_WARN) return unreadable(tar.get());
    const Entry entry = TRY(entry_of(member));
    TRY(tree.add(entry, [&](int file) { return copy_member(tar.get(), entry.size, file); }));
  }
  return {};
}

}  // namespace

Result<std::string> add_archive(int archive, Tree& tree) {
  Stream stream(tree.limits());
  TRY(stream.open(archive));
  const auto added = add_members(stream, tree);
  TRY(stream.state());
  TRY(added);
  return stream.finish();
}

}  // namespace sandboxctl::unpack
