#include "project/line_diff.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <span>
#include <unordered_map>
#include <vector>

#include "base/format.h"

// In dtl 1.20 this function is const and assigns to a member, which Clang refuses although nothing calls it. The macro
// makes that `const` a part of its return type.
// NOLINTNEXTLINE(readability-identifier-naming)
#define enableTrivial() \
  enableTrivial();      \
  auto enable_trivial() -> void
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wignored-qualifiers"
#include <dtl/dtl.hpp>
#pragma GCC diagnostic pop
#undef enableTrivial

namespace sandboxctl::project {
namespace {

/// The search is quadratic at worst, so it is given no more lines than this at a time.
constexpr size_t kLinesPerSearch = 20'000;
constexpr size_t kHeadingBytes = 80;

struct Text {
  explicit Text(std::string_view text) {
    while (!text.empty()) {
      lines.push_back(text.substr(0, std::min(text.find('\n'), text.size() - 1) + 1));
      text.remove_prefix(lines.back().size());
    }
    changed.resize(lines.size());
  }

  std::vector<std::string_view> lines;  // Each with its newline.
  std::vector<bool> changed;
};

/// The lines of one text that could have a partner in the other.
struct Candidates {
  std::vector<uint32_t> numbers;  // Equal lines have equal numbers.
  std::vector<size_t> places;
};

void search(const std::array<Candidates, 2>& candidates, std::array<Text, 2>& texts) {
  const size_t parts = std::max(candidates[0].numbers.size(), candidates[1].numbers.size()) / kLinesPerSearch + 1;
  for (size_t part = 0; part < parts; ++part) {
    std::array<std::vector<uint32_t>, 2> slices;
    std::array<size_t, 2> next{};
    for (size_t side = 0; side < 2; ++side) {
      const std::span numbers(candidates[side].numbers);
      next[side] = numbers.size() * part / parts;
      const auto slice = numbers.subspan(next[side], numbers.size() * (part + 1) / parts - next[side]);
      slices[side].assign(slice.begin(), slice.end());
    }
    if (slices[0].empty() || slices[1].empty()) continue;
    dtl::Diff<uint32_t> diff(slices[0], slices[1]);
    diff.compose();
    for (const auto& [number, edit] : diff.getSes().getSequence()) {
      if (edit.type == dtl::SES_COMMON) {
        for (size_t side = 0; side < 2; ++side) texts[side].changed[candidates[side].places[next[side]++]] = false;
      } else {
        ++next[edit.type == dtl::SES_DELETE ? 0 : 1];
      }
    }
  }
}

void mark_changes(std::array<Text, 2>& texts) {
  const auto& [a, b] = std::pair{std::span(texts[0].lines), std::span(texts[1].lines)};
  const size_t shorter = std::min(a.size(), b.size());
  size_t head = 0;
  size_t tail = 0;
  while (head < shorter && a[head] == b[head]) ++head;
  while (head + tail < shorter && a[a.size() - 1 - tail] == b[b.size() - 1 - tail]) ++tail;

  struct Known {
    uint32_t number;
    std::array<bool, 2> in{};
  };
  std::unordered_map<std::string_view, Known> known;
  for (size_t side = 0; side < 2; ++side) {
    for (size_t i = head; i + tail < texts[side].lines.size(); ++i) {
      known.try_emplace(texts[side].lines[i], Known{static_cast<uint32_t>(known.size())}).first->second.in[side] = true;
      texts[side].changed[i] = true;
    }
  }
  std::array<Candidates, 2> candidates;
  for (size_t side = 0; side < 2; ++side) {
    for (size_t i = head; i + tail < texts[side].lines.size(); ++i) {
      const Known& line = known.at(texts[side].lines[i]);
      if (!line.in[1 - side]) continue;
      candidates[side].numbers.push_back(line.number);
      candidates[side].places.push_back(i);
    }
  }
  search(candidates, texts);
}

/// Lines [from, to) of the first text give way to those of the second.
struct Stretch {
  std::array<size_t, 2> from;
  std::array<size_t, 2> to;
};

std::vector<Stretch> stretches_of(const std::array<Text, 2>& texts) {
  std::vector<Stretch> runs;
  for (std::array<size_t, 2> at{}; at[0] < texts[0].lines.size() || at[1] < texts[1].lines.size(); ++at[0], ++at[1]) {
    const auto from = at;
    for (size_t side = 0; side < 2; ++side) {
      while (at[side] < texts[side].lines.size() && texts[side].changed[at[side]]) ++at[side];
    }
    if (at != from) runs.push_back({from, at});
  }
  return runs;
}

std::string hunk_range(size_t from, size_t count) {
  return count == 1 ? strf("{}", from + 1) : strf("{},{}", count == 0 ? from : from + 1, count);
}

bool is_heading(std::string_view line) {
  const char c = line[0];
  return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_' || c == '$';
}

void put_lines(std::string& out, char sign, const Text& text, size_t from, size_t to) {
  for (size_t i = from; i < to; ++i) {
    out.append(1, sign).append(text.lines[i]);
    if (!out.ends_with('\n')) out += "\n\\ No newline at end of file\n";
  }
}

}  // namespace

LineDiff diff_lines(std::string_view before, std::string_view after, size_t context) {
  std::array texts{Text(before), Text(after)};
  mark_changes(texts);
  const std::vector<Stretch> runs = stretches_of(texts);

  LineDiff diff;
  std::string heading;
  size_t searched = 0;
  for (size_t first = 0, last = 0; first < runs.size(); first = ++last) {
    while (last + 1 < runs.size() && runs[last + 1].from[0] - runs[last].to[0] <= 2 * context) ++last;
    const size_t lead = std::min(context, runs[first].from[0]);
    const size_t trail = std::min(context, texts[0].lines.size() - runs[last].to[0]);
    size_t at = runs[first].from[0] - lead;
    for (; searched < at; ++searched) {
      const std::string_view line = texts[0].lines[searched].substr(0, kHeadingBytes);
      if (is_heading(line)) heading = " " + std::string(line.substr(0, line.find_last_not_of(" \t\r\n") + 1));
    }
    const auto range = [&](size_t side) {
      return hunk_range(runs[first].from[side] - lead, runs[last].to[side] - runs[first].from[side] + lead + trail);
    };
    diff.hunks += strf("@@ -{} +{} @@{}\n", range(0), range(1), heading);
    for (const Stretch& run : std::span(runs).subspan(first, last - first + 1)) {
      put_lines(diff.hunks, ' ', texts[0], at, run.from[0]);
      put_lines(diff.hunks, '-', texts[0], run.from[0], run.to[0]);
      put_lines(diff.hunks, '+', texts[1], run.from[1], run.to[1]);
      diff.removed += run.to[0] - run.from[0];
      diff.added += run.to[1] - run.from[1];
      at = run.to[0];
    }
    put_lines(diff.hunks, ' ', texts[0], at, at + trail);
  }
  return diff;
}

}  // namespace sandboxctl::project
