#include "credentials/scrubber.h"

#include <rapidcheck.h>

#include <random>

#include "base/testing.h"
#include "base/text.h"
#include "credentials/lease.h"
#include "credentials/spellings.h"

namespace sandboxctl::credentials {
namespace {

constexpr std::string_view kAwkward = "k3y/with+odd=\"bytes\\ >>>???%41";

SecretIndex index_of(const std::vector<std::string_view>& secrets) {
  SecretIndex index;
  for (const std::string_view secret : secrets) must(index.add(Secret(secret)));
  return index;
}

std::string in_chunks(const SecretIndex& index, std::string_view text, const std::function<size_t()>& next_size) {
  Scrubber scrubber(index);
  std::string out;
  while (!text.empty()) {
    const std::string chunk(text.substr(0, next_size()));  // A copy, so that the sanitizer sees any read past its end.
    out += scrubber.feed(chunk);
    text.remove_prefix(chunk.size());
  }
  return out += scrubber.finish();
}

std::string at_once(const SecretIndex& index, std::string text) {
  scrub(index, text);
  return text;
}

std::string filler(size_t count) { return std::string(count, Scrubber::kFiller); }

void expect_scrubbed(std::string_view secret, const std::string& spelling) {
  const SecretIndex index = index_of({secret});
  const std::string after(60, '.');
  for (size_t offset = 0; offset < 30; ++offset) {
    const std::string before(offset, '.');
    const std::string text = std::string(before).append(spelling).append(after);
    const std::string expected = std::string(before).append(filler(spelling.size())).append(after);
    ASSERT_EQ(at_once(index, text), expected) << spelling;
    ASSERT_EQ(in_chunks(index, text, [&] { return offset + 1; }), expected) << spelling;
  }
}

TEST(Scrubber, RemovesEachStatedSpelling) {
  expect_scrubbed(kAwkward, std::string(kAwkward));
  expect_scrubbed(kAwkward, "k3y%2Fwith%2Bodd%3D%22bytes%5C%20%3E%3E%3E%3F%3F%3F%2541");
  expect_scrubbed(kAwkward, "k3y/with%2bodd%3d%22bytes%5c+%3e%3e%3e%3f%3f%3f%2541");
  expect_scrubbed(kAwkward, R"(k3y/with+odd=\"bytes\\ >>>???%41)");
  expect_scrubbed(kAwkward, R"(k3y\/with\u002Bodd\u003d\u0022bytes\\ \u003e\u003e\u003e???%41)");
  expect_scrubbed(kAwkward, R"(k3y\/with%2Bodd%3D%22bytes%5C%20%3E%3E%3E???%2541)");
  expect_scrubbed("key/with+odd=", "key%252Fwith%252Bodd%253D");
  expect_scrubbed("key/with\"odd", R"(key/with\\\"odd)");
  expect_scrubbed("key/with\"odd", R"(key\\\/with\\\"odd)");
  expect_scrubbed(kAwkward, to_hex(kAwkward));
  expect_scrubbed(kAwkward, to_upper(to_hex(kAwkward)));
  expect_scrubbed("12345678", "%31%32%33%34%35%36%37%38");
  expect_scrubbed("abc>>>???", "YWJjPj4+Pz8/");
  expect_scrubbed("abc>>>???", "YWJjPj4-Pz8_");
  expect_scrubbed("abc>>>???", "YWJjPj4%2BPz8%2F");
  expect_scrubbed("abc>>>???", R"(YWJjPj4+Pz8\/)");
  expect_scrubbed("clé-€-😀", R"(cl\u00e9-\u20AC-\ud83d\ude00)");
  expect_scrubbed("clé-secrète", R"(cl\u00c3\u00a9-secr\u00c3\u00a8te)");
}

// The escape is within each sample of the search, so only the pass that looks for escapes can find these.
TEST(Scrubber, FindsEachEscapeOfEachByteWhereverItLies) {
  for (unsigned byte = 0x20; byte < 0x100; ++byte) {
    const char c = static_cast<char>(byte);
    std::vector<std::string> escapes{strf("%{:02x}", byte), strf("%{:02X}", byte)};
    if (byte < 0x80) escapes.push_back(strf("\\u{:04x}", byte));
    if (c == '"' || c == '\\' || c == '/') escapes.push_back({'\\', c});
    const SecretIndex index = index_of({strf("gh{0}ij{0}kl", c)});
    for (const std::string& escape : escapes) {
      const std::string spelling = strf("gh{0}ij{0}kl", escape);
      for (size_t offset = 0; offset < 17; ++offset) {
        const std::string before(offset, '.');
        const std::string after(60, '.');
        ASSERT_EQ(at_once(index, strf("{}{}{}", before, spelling, after)),
                  strf("{}{}{}", before, filler(spelling.size()), after));
      }
    }
  }
}

TEST(Scrubber, LeavesOnlyTheSharedEdgesOfBase64AtEachAlignment) {
  const SecretIndex index = index_of({"0123456789"});
  const auto scrubbed = [&](std::string_view plain) { return at_once(index, std::string(to_base64(plain).reveal())); };
  EXPECT_EQ(scrubbed("ab:0123456789"), "YWI6*************Q==");
  EXPECT_EQ(scrubbed("abc:0123456789"), "YWJjOj************k=");
  EXPECT_EQ(scrubbed("abcd:0123456789!"), "YWJjZDo*************IQ==");
}

TEST(Scrubber, FollowsBase64AcrossLines) {
  const std::string_view secret = "made-up->>>???secret-that-is-long-enough-for-two-breaks!!";
  const SecretIndex index = index_of({secret});
  const std::string encoded(to_base64(secret).reveal());
  const std::string around(50, '.');
  for (const std::string_view line_break : {"\n", "\r\n", "\\n", "\\r\\n"}) {
    for (size_t first = 1; first < encoded.size(); ++first) {
      std::string wrapped = encoded;
      if (first + 60 < encoded.size()) wrapped.insert(first + 60, line_break);
      wrapped.insert(first, line_break);
      if (first % 2 == 0) wrapped.replace(wrapped.find('+'), 1, "\\u002b");
      const std::string text = strf("{0}{1}{0}", around, wrapped);
      const std::string expected = strf("{0}{1}{0}", around, filler(wrapped.size()));
      ASSERT_EQ(at_once(index, text), expected) << wrapped;
      if (first < SecretIndex::kLeastBeforeHeldBreak && !line_break.starts_with('\\')) continue;
      for (const size_t size : {1U, 45U, 83U}) ASSERT_EQ(in_chunks(index, text, [&] { return size; }), expected);
    }
  }
}

TEST(Scrubber, HoldsBackALineOnlyIfItEndsWellInsideBase64) {
  const SecretIndex index = index_of({"made-up-secret"});
  Scrubber scrubber(index);
  for (const std::string_view line : {"made-up-sec\n", "bWF\n", "bWF\r\n", "data: bWFkZS11\n\n", "bWFkZS11\r\n\r\n"}) {
    EXPECT_EQ(scrubber.feed(line), line);
  }
  EXPECT_EQ(scrubber.feed("data: bWFkZS11\n"), "data: ");
  EXPECT_EQ(scrubber.feed("\n"), "bWFkZS11\n\n");
}

TEST(Scrubber, LeavesOtherTextAlone) {
  const SecretIndex index = index_of({"made-up-secret"});
  std::string text = R"(made-up-secre made-up-secreT ade-up-secret 100% %zz \u12 \ud83d\u0041 \n made-up-%)";
  EXPECT_EQ(in_chunks(index, text, [] { return 1; }), text);
  EXPECT_FALSE(scrub(index, text));
}

TEST(Scrubber, CoversSecretsThatOverlapOrContainEachOther) {
  const SecretIndex index = index_of({"abababab", "abababab-longer", "longer-still"});
  const std::string text = "<ababababab> <abababab-long> <abababab-longer-still>";
  const std::string expected = "<**********> <********-long> <*********************>";
  for (size_t size = 1; size <= text.size(); ++size) EXPECT_EQ(in_chunks(index, text, [&] { return size; }), expected);
}

TEST(Scrubber, HoldsBackOnlyWhatCouldBeginASecret) {
  const SecretIndex index = index_of({"made-up-secret"});
  Scrubber scrubber(index);
  for (const std::string_view event : {"data: made-up\n\n", "data: 5%\r\n\r\n", "data: \\u00\n\n", "no line break"}) {
    EXPECT_EQ(scrubber.feed(event), event);
  }
  EXPECT_EQ(scrubber.feed("it was made-"), "it was ");
  EXPECT_EQ(scrubber.feed("to-order, made-up-sec"), "made-to-order, ");
  EXPECT_EQ(scrubber.feed("ret."), filler(14) + ".");
  EXPECT_EQ(scrubber.feed(" made"), " ");
  EXPECT_EQ(scrubber.finish(), "made");
  EXPECT_EQ(scrubber.feed("-up-secret."), "-up-secret.");
}

TEST(Scrubber, CopiesNothingUntilItMustAndSeesLaterSecrets) {
  SecretIndex index;
  Scrubber scrubber(index);
  const std::string_view text = "a made-up-secret.";
  EXPECT_EQ(scrubber.feed(text).data(), text.data());
  must(index.add(Secret("another-secret")));
  EXPECT_EQ(scrubber.feed(text).data(), text.data());
  must(index.add(Secret("made-up-secret")));
  EXPECT_EQ(scrubber.feed(text), "a **************.");
}

TEST(Scrubber, RefusesWhatItCannotScrub) {
  SecretIndex index;
  EXPECT_FALSE(index.add(Secret(std::string(kMinSecretBytes - 1, 'a'))));
  EXPECT_FALSE(index.add(Secret(std::string(kMaxSecretBytes + 1, 'a'))));
  EXPECT_TRUE(index.empty());
  const std::string longest = "b" + std::string(kMaxSecretBytes - 1, 'a');
  must(index.add(Secret(longest)));
  EXPECT_EQ(in_chunks(index, longest, [] { return 1000; }), filler(kMaxSecretBytes));
}

/// Streams made of secrets, parts of secrets and stray escapes. Fed a byte at a time, every position is tried, so this
/// also holds the filters against the plain search.
TEST(Scrubber, OutputDoesNotDependOnChunking) {
  EXPECT_TRUE(rc::check([](uint32_t seed) {
    std::mt19937 random(seed);
    const auto below = [&](size_t bound) { return random() % bound; };
    const auto noise = [&](size_t size) {
      constexpr std::string_view kAlphabet = "aab12/+%\\u0\"n";
      std::string text;
      while (text.size() < size) text += kAlphabet[below(kAlphabet.size())];
      return text;
    };
    const auto escaped = [&](std::string_view plain) {
      const size_t style = below(3);
      std::string text;
      for (const char c : plain) {
        const bool needed = c == (style == 1 ? '%' : '\\');
        if (style == 0 || (!needed && below(8) != 0)) {
          text += c;
        } else {
          text += (style == 1 ? "%" : "\\u00") + to_hex({&c, 1});
        }
      }
      return text;
    };

    SecretIndex index;
    std::vector<Secret> spellings;
    for (size_t count = 1 + below(3); count > 0; --count) {
      const Secret secret(noise(kMinSecretBytes + below(30)));
      must(index.add(secret));
      for (Spelling& spelling : spellings_of(secret)) spellings.push_back(std::move(spelling.text));
    }
    std::string text;
    std::vector<SecretIndex::Span> planted;
    for (int piece = 0; piece < 20; ++piece) {
      const std::string spelling = escaped(spellings[below(spellings.size())].reveal());
      text += noise(below(20));
      if (below(2) == 0) {
        planted.push_back({text.size(), text.size() + spelling.size()});
        text += spelling;
      } else {
        text += spelling.substr(0, below(spelling.size()));
      }
    }

    const std::string whole = at_once(index, text);
    RC_ASSERT(whole.size() == text.size());
    for (const auto [begin, end] : planted) RC_ASSERT(whole.substr(begin, end - begin) == filler(end - begin));
    RC_ASSERT(in_chunks(index, text, [] { return 1; }) == whole);
    RC_ASSERT(in_chunks(index, text, [&] { return below(120); }) == whole);
  }));
}

TEST(Scrubber, FindsASecretThatHoldsLineBreaksOfItsOwn) {
  for (const std::string_view secret :
       {"made-up-secret\r", "made-up\r\nsecret", "-----made-up\nsecond line\n\nthird"}) {
    const SecretIndex index = index_of({secret});
    const std::string text = "said " + std::string(secret) + "\nand went on for long enough to leave the tail behind";
    std::string expected = text;
    expected.replace(5, secret.size(), filler(secret.size()));
    EXPECT_EQ(at_once(index, text), expected);
    EXPECT_EQ(in_chunks(index, text, [] { return 1; }), expected);
  }
}

}  // namespace
}  // namespace sandboxctl::credentials
