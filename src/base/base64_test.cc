#include "base/base64.h"

#include "base/testing.h"

namespace sandboxctl {
namespace {

TEST(Base64, TheVectorsOfRfc4648GoBothWays) {
  for (const auto& [bytes, text] : std::initializer_list<std::pair<std::string, std::string>>{
           {"", ""}, {"f", "Zg=="}, {"fo", "Zm8="}, {"foo", "Zm9v"}, {"foobar", "Zm9vYmFy"}, {"\xfb\xff", "+/8="}}) {
    EXPECT_EQ(encode_base64(bytes), text);
    EXPECT_EQ(decode_base64(text), bytes);
  }
}

TEST(Base64, PaddingAndLineBreaksAreOptionalAndAllElseIsRefused) {
  EXPECT_EQ(decode_base64("Zm8"), "fo");
  EXPECT_EQ(decode_base64("Zm9v\r\nYg==\n"), "foob");
  for (const std::string_view text : {"Z", "Zg=", "Zg==Zg==", "Zm9-", "Zm9\xff", "="}) {
    EXPECT_EQ(decode_base64(text), std::nullopt) << text;
  }
  EXPECT_EQ(decode_base64(std::string_view("Zm\0"
                                           "9v",
                                           5)),
            std::nullopt);
}

}  // namespace
}  // namespace sandboxctl
