#include "credentials/secret_index.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <span>

#include "credentials/escape_marks.h"
#include "credentials/lease.h"

namespace sandboxctl::credentials {
namespace {

constexpr size_t kMaxWindow = 24;
constexpr size_t kQuad = 4;
constexpr unsigned kQuadHashBits = 18;

uint32_t hash_quad(const char* bytes) {
  uint32_t quad = 0;
  std::memcpy(&quad, bytes, kQuad);
  return quad * 0x9e3779b1U >> (32 - kQuadHashBits);
}

/// A bit for each hash.
using Quads = std::span<const uint64_t, (size_t{1} << kQuadHashBits) / 64>;

bool holds_quad(Quads quads, const char* bytes) {
  const uint32_t hash = hash_quad(bytes);
  return (quads[hash / 64] >> hash % 64 & 1) != 0;
}

unsigned char byte_at(std::string_view text, size_t index) { return static_cast<unsigned char>(text[index]); }

/// Which escapes to undo. An encoder always escapes its own escape character, so one choice holds for a whole match.
struct Reading {
  bool percent = false;
  bool json = false;
  bool wraps = true;  ///< If not, a line break is a byte of the spelling.
};

struct Walk {
  size_t matched = 0;      ///< The length in the text of the longest spelling found.
  bool undecided = false;  ///< The text ended while a spelling was still possible.
  bool met_escape = false;
  bool met_break = false;
};

/// Follows the start of `text` down the sorted spellings, keeping those that agree with it so far.
Walk walk(std::span<const Spelling> candidates, std::string_view text, Reading reading) {
  Walk result;
  size_t depth = 0;
  size_t broken_at = 0;  // The depth of the latest line break, if there was one.
  for (size_t position = 0; position < text.size();) {
    const char c = text[position];
    Unescaped next;
    if (c == '%' || c == '\\') {
      result.met_escape = true;
      if (c == '%' ? reading.percent : reading.json) next = unescape(text.substr(position));
    }
    if (reading.wraps && next.kind == Unescaped::Kind::kNoEscape && (c == '\n' || c == '\r' || c == '\\') &&
        depth > 0 && (broken_at == 0 || depth - broken_at >= SecretIndex::kShortestLine)) {
      next = line_break(text.substr(position), reading.json);
      if (next.kind != Unescaped::Kind::kNoEscape) {
        result.met_break = true;
        // The text stops in or just after a break that is not escaped.
        const bool ends_line = c != '\\' && (next.width == 0 || position + next.width == text.size());
        if (ends_line && depth < SecretIndex::kLeastBeforeHeldBreak) return result;
        if (std::ranges::none_of(candidates, &Spelling::may_wrap)) return result;
        broken_at = depth;
      }
    }
    if (next.kind == Unescaped::Kind::kCutShort) break;
    if (next.kind == Unescaped::Kind::kNoEscape) next = {.width = 1, .bytes = {c}, .size = 1};
    position += next.width;

    for (const char byte : next.value()) {
      candidates =
          std::ranges::equal_range(candidates, static_cast<unsigned char>(byte), {},
                                   [&](const Spelling& spelling) { return byte_at(spelling.reveal(), depth); });
      ++depth;
      // A spelling that ends here sorts before those that go on.
      if (!candidates.empty() && candidates.front().reveal().size() == depth) {
        if (broken_at == 0 || candidates.front().may_wrap) result.matched = position;
        candidates = candidates.subspan(1);
      }
      if (candidates.empty()) return result;
    }
  }
  result.undecided = true;
  return result;
}

}  // namespace

Result<> SecretIndex::add(const Secret& secret) {
  const std::string_view bytes = secret.reveal();
  if (bytes.size() < kMinSecretBytes || bytes.size() > kMaxSecretBytes) {
    return fail(strf("a secret must have {} to {} bytes", kMinSecretBytes, kMaxSecretBytes));
  }
  if (std::ranges::find(secrets_, bytes, &Secret::reveal) != secrets_.end()) return {};
  if (secrets_.size() == kMaxSecrets) {
    return fail(strf("this run has used {} different secrets, which is all that it can scrub", kMaxSecrets));
  }
  secrets_.push_back(secret.clone());
  for (Spelling& spelling : spellings_of(secret)) {
    // A byte takes at most six, as \u0041, and line breaks add less than one more.
    reach_ = std::max(reach_, 7 * spelling.reveal().size());
    const auto place = std::ranges::lower_bound(spellings_, spelling.reveal(), {}, &Spelling::reveal);
    if (place == spellings_.end() || place->reveal() != spelling.reveal())
      spellings_.insert(place, std::move(spelling));
  }
  rebuild_filters();
  return {};
}

void SecretIndex::rebuild_filters() {
  window_ = kMaxWindow;
  for (const Secret& secret : secrets_) window_ = std::min(window_, secret.reveal().size());
  quads_.assign(Quads::extent, 0);
  bytes_.reset();
  first_bytes_.reset().set('%').set('\\');
  for (const Spelling& spelling : spellings_) {
    const std::string_view start = spelling.reveal().substr(0, window_);
    first_bytes_.set(byte_at(start, 0));
    for (size_t i = 0; i < window_; ++i) bytes_.set(byte_at(start, i));
    for (size_t i = 0; i + kQuad <= window_; ++i) {
      const uint32_t hash = hash_quad(start.data() + i);
      quads_[hash / 64] |= uint64_t{1} << hash % 64;
    }
  }
}

inline bool SecretIndex::knows_quad(std::string_view text, size_t start) const {
  return start + kQuad <= text.size() && holds_quad(Quads(quads_), text.data() + start);
}

void SecretIndex::try_at(std::string_view text, size_t start, Findings& findings) const {
  if (!first_bytes_[byte_at(text, start)]) return;
  // Four bytes that can be read in only one way must be a spelling's own.
  const std::string_view quad = text.substr(start, kQuad);
  const auto is_plain = [](char c) { return c != '%' && c != '\\' && c != '\r' && c != '\n'; };
  if (quad.size() == kQuad && !knows_quad(text, start) && std::ranges::all_of(quad, is_plain)) return;
  size_t matched = 0;
  const auto follow = [&](Reading reading) {
    const Walk found = walk(spellings_, text.substr(start), reading);
    matched = std::max(matched, found.matched);
    if (found.undecided) findings.undecided = std::min(findings.undecided, start);
    return found;
  };
  for (const Reading reading : {Reading{}, Reading{true, false}, Reading{false, true}, Reading{true, true}}) {
    Walk found = follow(reading);
    if (found.met_break) found.met_escape |= follow({reading.percent, reading.json, false}).met_escape;
    if (!found.met_escape) break;  // The other readings would go the same way.
  }
  if (matched > 0) findings.matches.push_back({start, start + matched});
}

// Trying every position would be slow, so three filters pick the positions to try. The first window_ bytes of a match
// are either a spelling's own, or hold an escape for one of a spelling's first window_ bytes, or a line break with four
// of those on one side.
SecretIndex::Findings SecretIndex::search(std::string_view text) const {
  Findings findings{.undecided = text.size()};
  if (empty()) return findings;

  // From `tail` on, a window or an escape in it may be cut short, so the filters say nothing.
  const size_t tail = text.size() - std::min(text.size(), window_ + kMaxEscapeWidth + kMaxLineBreakWidth);
  const auto try_up_to = [&](size_t last, size_t count, size_t& untried) {
    const size_t first = std::max(untried, last + 1 - std::min(last + 1, count));
    untried = last + 1;
    for (size_t start = first; start < std::min(untried, tail); ++start) try_at(text, start, findings);
  };

  // Every window holds one of these samples whole.
  const size_t stride = window_ - kQuad + 1;
  const Quads quads(quads_);
  for (size_t sample = 0, untried = 0; sample + kQuad <= text.size(); sample += stride) {
    if (holds_quad(quads, text.data() + sample)) try_up_to(sample, stride, untried);
  }

  const auto try_escape = [&](size_t at, size_t& untried) {
    const Unescaped next = unescape(text.substr(at));
    if (next.size > 0 && bytes_[byte_at(next.value(), 0)]) try_up_to(at, window_ + kMaxLineBreakWidth, untried);
  };
  const auto try_break = [&](size_t begin, size_t end, size_t& untried) {
    if ((begin >= kQuad && knows_quad(text, begin - kQuad)) || knows_quad(text, end))
      try_up_to(begin, window_, untried);
  };
  size_t after_percent = 0;
  size_t after_backslash = 0;
  size_t after_break = 0;
  size_t after_escaped_break = 0;
  const auto try_mark = [&](size_t at) {
    if (text[at] == '\n') {
      try_break(at > 0 && text[at - 1] == '\r' ? at - 1 : at, at + 1, after_break);
    } else if (text[at] == '%') {
      try_escape(at, after_percent);
    } else if (const size_t width = line_break(text.substr(at), true).width; width > 0) {
      try_break(at, at + width, after_escaped_break);
    } else {
      try_escape(at, after_backslash);
    }
  };
  for (size_t block = 0; block < text.size(); block += kMarkedBytes) {
    for (uint64_t marks = escape_marks(text.substr(block)); marks != 0; marks &= marks - 1) {
      try_mark(block + static_cast<size_t>(std::countr_zero(marks)));
    }
  }

  for (size_t start = tail; start < text.size(); ++start) try_at(text, start, findings);
  return findings;
}

}  // namespace sandboxctl::credentials
