#pragma once

/// What one temporal operator remembers: at most one row for each event, in buckets by the values that a search knows.

#include <boost/unordered/unordered_flat_set.hpp>
#include <chrono>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <unordered_map>

namespace sandboxctl::rules::temporal {

__extension__ using Wide = __int128;

/// A timepoint. The first has index 1.
struct Point {
  uint64_t index = 0;
  std::chrono::nanoseconds time{};
};

class Table {
 public:
  enum class Keep : uint8_t {
    kAll,
    kDistinct,  ///< A row replaces an older one with the same key and values.
    kLastTwo,   ///< Only the current timepoint and the one before.
  };
  struct Shape {
    std::chrono::nanoseconds retention{};
    Keep keep = Keep::kAll;
    std::optional<size_t> summed;  ///< Which of a row's values its bucket adds up.
  };
  struct Row {
    std::chrono::nanoseconds time;
    uint64_t unbroken_from;  ///< The bucket has had a row for every index from this one to the row's own.
    std::string values;      ///< A tuple.
  };
  struct Bucket {
    std::map<uint64_t, Row> rows;  ///< By index. Never empty.
    Wide sum = 0;
    size_t not_numbers = 0;  ///< Rows that `sum` leaves out.
  };
  /// The last event that may have deserved a row and has none.
  struct Loss {
    Point at;
    std::string cause;
  };

  explicit Table(Shape shape) : shape_(shape) {}
  Table(Table&&) = default;
  Table& operator=(Table&&) = default;

  /// Starts a timepoint, and drops the rows that no search from there can reach.
  void advance(Point now);
  /// Adds the current timepoint's row. False if that would take more than `room` further bytes.
  bool add(Point now, const std::string& key, std::string values, size_t room);
  void lose(Loss loss);
  /// Undoes add() or lose() at the current timepoint.
  void retract(Point now);

  const Bucket* find(const std::string& key) const;
  const std::optional<Loss>& loss() const { return loss_; }
  size_t rows() const { return order_.size(); }
  size_t bytes() const { return bytes_; }

 private:
  using Entry = std::pair<const std::string, Bucket>;
  /// Hashes and compares entries by their keys.
  struct ByKey {
    using is_transparent = void;
    static std::string_view of(std::string_view key) { return key; }
    static std::string_view of(const std::unique_ptr<Entry>& entry) { return entry->first; }
    size_t operator()(const auto& one) const { return std::hash<std::string_view>()(of(one)); }
    bool operator()(const auto& one, const auto& other) const { return of(one) == of(other); }
  };
  struct Removed {
    std::string key;
    uint64_t index;
    Row row;
  };

  std::optional<uint64_t> twin_of(const Bucket& bucket, const std::string& key, const std::string& values) const;
  bool tracks_twins(const std::string& values) const { return shape_.keep == Keep::kDistinct && !values.empty(); }
  size_t cost_of_row(const std::string& key, const std::string& values) const;
  void insert(const std::string& key, uint64_t index, Row row);
  Removed remove(uint64_t index);
  void tally(Bucket& bucket, const Row& row, bool added) const;

  Shape shape_;
  /// Most searches find nothing. With open addressing that reads one cache line, however long the history is.
  boost::unordered_flat_set<std::unique_ptr<Entry>, ByKey, ByKey> buckets_;
  std::map<uint64_t, Entry*> order_;                 ///< Each row's bucket, by index.
  std::unordered_map<std::string, uint64_t> twins_;  ///< Each row's index, by key and values.
  size_t bytes_ = 0;
  std::optional<Loss> loss_;
  std::optional<Removed> replaced_;  ///< By the current timepoint's row.
  std::optional<Loss> earlier_loss_;
};

}  // namespace sandboxctl::rules::temporal
