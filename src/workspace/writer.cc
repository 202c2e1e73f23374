#include "workspace/writer.h"

#include <algorithm>

#include "workspace/listing.h"
#include "workspace/objects.h"
#include "workspace/records.h"

namespace sandboxctl::workspace {

Result<Writer> Writer::open(const Workspace& workspace) { return Writer(TRY(Objects::open(workspace.place()))); }

Writer::Writer(std::shared_ptr<Objects> objects)
    : objects_(std::move(objects)), pack_(std::make_shared<PackWriter>(objects_->tenant())) {}

Result<size_t> Writer::add_chunks(std::string_view bytes, uint64_t offset, bool last, Content& content) const {
  size_t taken = 0;
  while (taken < bytes.size() && (last || bytes.size() - taken >= kMaxChunk)) {
    const std::string_view chunk = bytes.substr(taken, first_chunk_size(bytes.substr(taken)));
    ChunkHead head{.id = digest_of(chunk)};
    if (!TRY(objects_->holds(head.id)) && pack_->claim(head.id)) {
      const std::string_view stored = encode_chunk(chunk, head);
      TRY(pack_->add(head, stored));
    }
    content.extents.push_back({offset + taken, static_cast<uint32_t>(chunk.size()), head.id});
    taken += chunk.size();
  }
  return taken;
}

Result<Content> Writer::add_bytes(std::string_view bytes) const {
  Content content{.size = bytes.size()};
  TRY(add_chunks(bytes, 0, true, content));
  return content;
}

Result<Content> Writer::add_listing(std::vector<Entry> entries) const {
  if (!std::ranges::is_sorted(entries, {}, &Entry::name)) std::ranges::sort(entries, {}, &Entry::name);
  return add_bytes(TRY(encode_listing(entries)));
}

Result<uint64_t> Writer::finish() const { return pack_->finish(); }

}  // namespace sandboxctl::workspace
