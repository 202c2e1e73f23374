#include "credentials/percent.h"

#include "base/format.h"

namespace sandboxctl::credentials {

void append_percent_encoded(std::string& out, std::string_view bytes, std::string_view kept) {
  for (const char c : bytes) {
    const bool alphanumeric = (c >= '0' && c <= '9') || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z');
    if (alphanumeric || std::string_view("-._~").contains(c) || kept.contains(c)) {
      out += c;
    } else {
      out += strf("%{:02X}", static_cast<unsigned>(static_cast<unsigned char>(c)));
    }
  }
}

std::string percent_encoded(std::string_view bytes, std::string_view kept) {
  std::string out;
  append_percent_encoded(out, bytes, kept);
  return out;
}

}  // namespace sandboxctl::credentials
