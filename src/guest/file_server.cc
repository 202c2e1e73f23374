#include "guest/file_server.h"

#include <dirent.h>
#include <linux/fuse.h>

#include <climits>

#include "base/file.h"
#include "guest/streams.h"

namespace sandboxctl::guest {
namespace {

/// How many seconds the guest may keep an answer.
constexpr uint64_t kForTheRun = uint64_t{365} * 24 * 3600;
constexpr uint64_t kForAGrantedFile = 1;

template <typename T>
std::string as_bytes(const T& value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

template <typename T>
Result<T> leading(std::string_view bytes) {
  T value{};
  if (bytes.size() < sizeof value) return Failure(Error{"a request for a file is cut short", {}, EINVAL});
  bytes.copy(reinterpret_cast<char*>(&value), sizeof value);
  return value;
}

uint64_t lifetime_of(const ServedTrees& trees, uint64_t node) {
  return trees.changes(node) ? kForAGrantedFile : kForTheRun;
}

Result<fuse_attr> attributes_of(ServedTrees& trees, uint64_t node) {
  const struct stat status = TRY(trees.status(node));
  const auto seconds = static_cast<uint64_t>(status.st_mtim.tv_sec);
  const auto rest = static_cast<uint32_t>(status.st_mtim.tv_nsec);
  return fuse_attr{.ino = node,
                   .size = static_cast<uint64_t>(status.st_size),
                   .blocks = static_cast<uint64_t>(status.st_blocks),
                   .atime = seconds,
                   .mtime = seconds,
                   .ctime = seconds,
                   .atimensec = rest,
                   .mtimensec = rest,
                   .ctimensec = rest,
                   .mode = status.st_mode,
                   .nlink = static_cast<uint32_t>(status.st_nlink),
                   .uid = status.st_uid,
                   .gid = status.st_gid};
}

std::string greeting() {
  constexpr uint32_t kMinorVersion = 31;
  return as_bytes(
      fuse_init_out{.major = FUSE_KERNEL_VERSION,
                    .minor = kMinorVersion,
                    .max_readahead = kMaxServedRead,
                    .flags = FUSE_ASYNC_READ | FUSE_AUTO_INVAL_DATA | FUSE_PARALLEL_DIROPS | FUSE_CACHE_SYMLINKS,
                    .max_write = kBlockBytes});
}

Result<std::string> look_up_entry(ServedTrees& trees, uint64_t folder, std::string_view argument) {
  fuse_entry_out entry{.entry_valid = kForTheRun};
  const auto node = trees.look_up(folder, argument.substr(0, argument.find('\0')));
  if (!node && node.error().errnum == ENOENT) return as_bytes(entry);  // Node 0 is an absence that may be cached.
  entry.nodeid = TRY(node);
  entry.attr_valid = lifetime_of(trees, entry.nodeid);
  entry.attr = TRY(attributes_of(trees, entry.nodeid));
  return as_bytes(entry);
}

Result<std::string> list_entries(ServedTrees& trees, uint64_t folder, const fuse_read_in& wanted) {
  std::string listing;
  for (uint64_t place = wanted.offset; place != UINT64_MAX; ++place) {
    std::optional entry = ServedTrees::Entry{place == 0 ? "." : "..", folder, S_IFDIR};
    if (place >= 2) entry = TRY(trees.entry_at(folder, place - 2));
    if (!entry) break;
    // A fuse_dirent, which C++ cannot make as a value because it ends in an array of no size.
    std::string record =
        as_bytes(entry->node) + as_bytes(place + 1) + as_bytes(static_cast<uint32_t>(entry->name.size()));
    record += as_bytes(static_cast<uint32_t>(IFTODT(entry->type)));
    record += entry->name;
    record.resize(FUSE_DIRENT_ALIGN(record.size()));
    if (listing.size() + record.size() > std::min<size_t>(wanted.size, kMaxServedRead)) break;
    listing += record;
  }
  return listing;
}

Result<std::string> carry_out(ServedTrees& trees, const fuse_in_header& header, std::string_view argument) {
  switch (header.opcode) {
    case FUSE_INIT: return greeting();
    case FUSE_LOOKUP: return look_up_entry(trees, header.nodeid, argument);
    case FUSE_GETATTR: {
      const fuse_attr attributes = TRY(attributes_of(trees, header.nodeid));
      return as_bytes(fuse_attr_out{.attr_valid = lifetime_of(trees, header.nodeid), .attr = attributes});
    }
    case FUSE_READLINK: return trees.link_target(header.nodeid);
    case FUSE_READDIR: return list_entries(trees, header.nodeid, TRY(leading<fuse_read_in>(argument)));
    case FUSE_READ: {
      const auto wanted = TRY(leading<fuse_read_in>(argument));
      if (wanted.size > kMaxServedRead) return Failure(Error{.errnum = EINVAL});
      return trees.read(header.nodeid, wanted.offset, wanted.size);
    }
    case FUSE_STATFS:
      return as_bytes(fuse_statfs_out{{.bsize = kBlockBytes, .namelen = NAME_MAX, .frsize = kBlockBytes}});
    // After this answer the kernel opens, closes and locks files without asking.
    default: return Failure(Error{.errnum = ENOSYS});
  }
}

}  // namespace

Result<std::string> answer_file_request(ServedTrees& trees, std::string_view request) {
  const auto header = TRY(leading<fuse_in_header>(request));
  if (header.opcode == FUSE_FORGET || header.opcode == FUSE_BATCH_FORGET || header.opcode == FUSE_INTERRUPT) return "";
  const auto body = carry_out(trees, header, request.substr(sizeof header));
  fuse_out_header reply{.len = sizeof reply, .unique = header.unique};
  if (!body) {
    reply.error = -(body.error().errnum != 0 ? body.error().errnum : EIO);
    return as_bytes(reply);
  }
  reply.len += static_cast<uint32_t>(body->size());
  return as_bytes(reply) + *body;
}

Result<> serve_files(ServedTrees& trees, int socket) {
  std::string request(kMaxServedRequest, '\0');
  for (;;) {
    uint32_t size = 0;
    TRY(read_exactly(socket, &size, sizeof size));
    if (size < sizeof(fuse_in_header) || size > kMaxServedRequest) {
      return fail(strf("a request for a file has {} bytes, and the limit is {}", size, kMaxServedRequest));
    }
    TRY(read_exactly(socket, request.data() + sizeof size, size - sizeof size));
    TRY(write_all(socket, TRY(answer_file_request(trees, {request.data(), size}))));
  }
}

}  // namespace sandboxctl::guest
