#include "workspace/objects.h"

#include <unistd.h>

#include <algorithm>

#include "base/file.h"
#include "base/positioned.h"

namespace sandboxctl::workspace {
namespace {

constexpr size_t kLargePackRows = 4096;
constexpr size_t kMaxOpenPacks = 64;

}  // namespace

Result<std::shared_ptr<Objects>> Objects::open(std::shared_ptr<const Tenant> tenant, Stamps stamps) {
  Pin pin = TRY(tenant->pin());
  return open(std::move(tenant), stamps, std::move(pin));
}

Result<std::shared_ptr<Objects>> Objects::open(std::shared_ptr<const Tenant> tenant, Stamps stamps, Pin pin) {
  auto objects = std::make_shared<Objects>();
  for (const DirectoryEntry& entry : TRY(list_directory(tenant->packs.get()))) {
    if (entry.type != S_IFREG || !entry.name.ends_with(kPackSuffix)) continue;
    auto opened = Pack::open(*tenant, entry.name);
    if (!opened) return fail_within(tenant->path + "/packs", opened.error());
    const Pack* pack = objects->packs_.emplace_back(std::move(*opened)).get();
    const bool trusted = pack->stamped && stamps == Stamps::kTrust;
    if (pack->rows.empty()) objects->bad_packs_.push_back(pack);
    if (!trusted) objects->unexamined_.insert(pack);
    if (trusted && pack->rows.size() >= kLargePackRows) {
      objects->large_.push_back(pack);
      continue;
    }
    for (const PackRow& row : pack->rows) objects->others_.emplace(row.head.id, Place{pack, &row});
  }
  objects->tenant_ = std::move(tenant);
  objects->pin_ = std::move(pin);
  return objects;
}

Failure Objects::damaged_in(const Pack& pack) const {
  return damaged(strf("its data in {}/packs/{} is damaged", tenant_->path, pack.name));
}

Result<std::shared_ptr<const Fd>> Objects::file_of(const Pack& pack) {
  const std::scoped_lock lock(opening_);
  if (const auto found = files_.find(&pack); found != files_.end()) return found->second;
  if (files_.size() == kMaxOpenPacks) files_.clear();
  auto file = std::make_shared<const Fd>(TRY(open_at(tenant_->packs.get(), pack.name, O_RDONLY)));
  return files_[&pack] = std::move(file);
}

Result<Objects::Loaded> Objects::load(const Place& place) {
  thread_local std::string buffer;
  const auto& [head, offset] = *place.row;
  if (!head.has_sound_sizes() || offset > static_cast<uint64_t>(place.pack->status.st_size)) {
    return damaged_in(*place.pack);
  }
  buffer.resize(std::max<size_t>(buffer.size(), head.stored_size));
  const auto file = TRY(file_of(*place.pack));
  const std::string_view stored(buffer.data(), TRY(read_at(file->get(), buffer.data(), head.stored_size, offset)));
  if (const auto bytes = decode_chunk(head, stored)) return Loaded{stored, *bytes};
  // Damage that left no trace in the times. From now on, everyone looks.
  unlinkat(tenant_->packs.get(), (place.pack->name + std::string(kStampSuffix)).c_str(), 0);
  return damaged_in(*place.pack);
}

Result<> Objects::examine(const Pack& pack) {
  std::vector<const PackRow*> rows;
  rows.reserve(pack.rows.size());
  for (const PackRow& row : pack.rows) rows.push_back(&row);
  bool whole = std::ranges::is_sorted(rows, {}, [](const PackRow* row) { return row->head.id.bytes(); });
  std::ranges::sort(rows, {}, &PackRow::offset);
  for (const PackRow* row : rows) {
    const auto loaded = load({&pack, row});
    if (loaded) continue;
    if (!is_damage(loaded.error())) return fail_within(pack.name, loaded.error());
    bad_rows_.insert(row);
    whole = false;
  }
  if (whole && !rows.empty()) {
    // The padding counts as part of the last chunk, so that no byte goes unchecked.
    const uint64_t end = rows.back()->offset + rows.back()->head.stored_size;
    uint64_t padding = 0;
    const auto file = TRY(file_of(pack));
    TRY(read_at(file->get(), reinterpret_cast<char*>(&padding), std::min(pack.index_offset - end, sizeof padding),
                end));
    whole = padding == 0;
    if (!whole) bad_rows_.insert(rows.back());
  }
  unexamined_.erase(&pack);
  if (!whole) bad_packs_.push_back(&pack);
  // A pack that was written a moment ago could be written again with no change in its times.
  if (whole && !pack.stamped && pack.status.st_mtim.tv_sec < time(nullptr) - 1) {
    write_stamp(*tenant_, pack.name, pack.status);
  }
  return {};
}

Result<std::optional<Objects::Place>> Objects::search(const Digest& id) {
  for (auto [next, end] = others_.equal_range(id); next != end; ++next) {
    const Place& place = next->second;
    const std::scoped_lock lock(examining_);
    if (unexamined_.contains(place.pack)) TRY(examine(*place.pack));
    if (!bad_rows_.contains(place.row)) return std::optional(place);
  }
  for (const Pack* pack : large_) {
    if (const PackRow* row = pack->find(id)) return std::optional(Place{pack, row});
  }
  return std::optional<Place>();
}

Result<bool> Objects::holds(const Digest& id) { return TRY(search(id)).has_value(); }

Result<Objects::Place> Objects::locate(const Digest& id) {
  if (const auto place = TRY(search(id))) return *place;
  if (const auto bad = others_.find(id); bad != others_.end()) return damaged_in(*bad->second.pack);
  // The damage may be to the id in an index.
  const std::scoped_lock lock(examining_);
  while (bad_packs_.empty() && !unexamined_.empty()) TRY(examine(**unexamined_.begin()));
  return damaged(strf("its data is missing from {}/packs{}", tenant_->path,
                      bad_packs_.empty() ? "" : strf(", where {} is damaged", bad_packs_[0]->name)));
}

Result<> Objects::check(const Content& content) {
  for (const Extent& extent : content.extents) {
    if (TRY(locate(extent.chunk)).row->head.size != extent.size) return damaged("its size is not that of its data");
  }
  return {};
}

Result<std::string_view> Objects::read(const Extent& extent) {
  const Place place = TRY(locate(extent.chunk));
  if (place.row->head.size != extent.size) return damaged("its size is not that of its data");
  return TRY(load(place)).bytes;
}

Result<std::string_view> Objects::read_stored(const Place& place) { return TRY(load(place)).stored; }

}  // namespace sandboxctl::workspace
