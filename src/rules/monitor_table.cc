#include "rules/monitor_table.h"

#include <utility>

#include "rules/monitor_datum.h"

namespace sandboxctl::rules::temporal {
namespace {

// What the containers' nodes take from the allocator, with their share of a hash table's array.
constexpr size_t kRowBytes = 160;
constexpr size_t kBucketBytes = 176;
constexpr size_t kTwinBytes = 80;

size_t heap_bytes(size_t length) { return length < 16 ? 0 : length + 24; }

size_t cost_of_bucket(const std::string& key) { return kBucketBytes + heap_bytes(key.size()); }

}  // namespace

void Table::advance(Point now) {
  replaced_.reset();
  while (!order_.empty()) {
    const auto [index, bucket] = *order_.begin();
    const bool passed = shape_.keep == Keep::kLastTwo && index + 1 < now.index;
    if (!passed && now.time - bucket->second.rows.begin()->second.time <= shape_.retention) break;
    remove(index);
  }
}

bool Table::add(Point now, const std::string& key, std::string values, size_t room) {
  const Bucket* bucket = find(key);
  const auto twin = bucket != nullptr ? twin_of(*bucket, key, values) : std::nullopt;
  if (!twin && cost_of_row(key, values) + (bucket != nullptr ? 0 : cost_of_bucket(key)) > room) return false;
  Row row{now.time, now.index, std::move(values)};
  row.values.shrink_to_fit();
  if (bucket != nullptr) {
    const auto& [index, newest] = *bucket->rows.rbegin();
    if (index + 1 == now.index) row.unbroken_from = newest.unbroken_from;
  }
  if (twin) replaced_ = remove(*twin);
  insert(key, now.index, std::move(row));
  return true;
}

void Table::lose(Loss loss) { earlier_loss_ = std::exchange(loss_, std::move(loss)); }

void Table::retract(Point now) {
  if (loss_ && loss_->at.index == now.index) loss_ = std::exchange(earlier_loss_, std::nullopt);
  if (!order_.empty() && order_.rbegin()->first == now.index) remove(now.index);
  if (replaced_) insert(replaced_->key, replaced_->index, std::move(replaced_->row));
  replaced_.reset();
}

const Table::Bucket* Table::find(const std::string& key) const {
  const auto found = buckets_.find(key);
  return found == buckets_.end() ? nullptr : &(*found)->second;
}

std::optional<uint64_t> Table::twin_of(const Bucket& bucket, const std::string& key, const std::string& values) const {
  if (shape_.keep != Keep::kDistinct) return std::nullopt;
  if (values.empty()) return bucket.rows.begin()->first;
  const auto found = twins_.find(key + values);
  return found == twins_.end() ? std::nullopt : std::optional(found->second);
}

size_t Table::cost_of_row(const std::string& key, const std::string& values) const {
  const size_t twin = tracks_twins(values) ? kTwinBytes + heap_bytes(2 * (key.size() + values.size())) : 0;
  return kRowBytes + heap_bytes(values.size()) + twin;
}

void Table::insert(const std::string& key, uint64_t index, Row row) {
  const auto found = buckets_.find(key);
  const bool fresh = found == buckets_.end();
  Entry* entry = (fresh ? buckets_.insert(std::make_unique<Entry>(key, Bucket())).first : found)->get();
  bytes_ += cost_of_row(key, row.values) + (fresh ? cost_of_bucket(key) : 0);
  Bucket& bucket = entry->second;
  tally(bucket, row, true);
  if (tracks_twins(row.values)) twins_.emplace(key + row.values, index);
  bucket.rows.emplace_hint(bucket.rows.end(), index, std::move(row));
  order_.emplace_hint(order_.end(), index, entry);
}

Table::Removed Table::remove(uint64_t index) {
  auto& [key, bucket] = *order_.extract(index).mapped();
  Removed removed{key, index, std::move(bucket.rows.extract(index).mapped())};
  bytes_ -= cost_of_row(key, removed.row.values);
  tally(bucket, removed.row, false);
  if (tracks_twins(removed.row.values)) twins_.erase(key + removed.row.values);
  if (bucket.rows.empty()) {
    bytes_ -= cost_of_bucket(key);
    buckets_.erase(removed.key);
  }
  return removed;
}

void Table::tally(Bucket& bucket, const Row& row, bool added) const {
  if (!shape_.summed) return;
  std::string_view rest = row.values;
  for (size_t i = 0; i < *shape_.summed; ++i) take_datum(rest);
  if (const auto number = number_in(take_datum(rest))) {
    bucket.sum += added ? Wide{*number} : -Wide{*number};
  } else if (added) {
    ++bucket.not_numbers;
  } else {
    --bucket.not_numbers;
  }
}

}  // namespace sandboxctl::rules::temporal
