#include <algorithm>
#include <array>
#include <cmath>
#include <vector>

#include "base/text.h"
#include "jsonrpc/json.h"

namespace sandboxctl::jsonrpc {
namespace {

std::string shortest_text(double number) {
  std::array<char, 32> text{};
  return {text.data(), std::to_chars(text.begin(), text.end(), number).ptr};
}

enum class Layout { kAsGiven, kCanonical, kIndented };

/// Boost.JSON's serialiser writes 1.5 as 1.5E0, and knows nothing of verbatim numbers or sorted keys.
class TreeWriter {
 public:
  explicit TreeWriter(Layout layout) : layout_(layout) {}

  std::string take() { return std::move(out_); }

  void put(const Value& value) {
    switch (value.kind()) {
      case boost::json::kind::null: out_ += "null"; break;
      case boost::json::kind::bool_: out_ += value.get_bool() ? "true" : "false"; break;
      case boost::json::kind::int64: out_ += std::to_string(value.get_int64()); break;
      case boost::json::kind::uint64: out_ += std::to_string(value.get_uint64()); break;
      case boost::json::kind::double_: put_double(value.get_double()); break;
      case boost::json::kind::object: put(value.get_object()); break;
      case boost::json::kind::array:
        put_all('[', value.get_array(), ']', [this](const Value& item) { put(item); });
        break;
      case boost::json::kind::string:
        if (!is_verbatim(value)) return put_string(value.get_string());
        out_ += std::string_view(value.get_string()).substr(1);
    }
  }

  void put(const Object& object) {
    using Member = boost::json::key_value_pair;
    const auto put_member = [this](const Member& member) {
      put_string(member.key());
      out_ += layout_ == Layout::kIndented ? ": " : ":";
      put(member.value());
    };
    if (layout_ == Layout::kAsGiven) return put_all('{', object, '}', put_member);
    std::vector<std::reference_wrapper<const Member>> members(object.begin(), object.end());
    std::ranges::sort(members, {}, [](const Member& member) { return std::string_view(member.key()); });
    put_all('{', members, '}', put_member);
  }

 private:
  void put_all(char open, const auto& items, char close, const auto& put_item) {
    out_ += open;
    ++depth_;
    bool first = true;
    for (const auto& item : items) {
      if (!std::exchange(first, false)) out_ += ',';
      break_line();
      put_item(item);
    }
    --depth_;
    if (!first) break_line();
    out_ += close;
  }

  void break_line() {
    if (layout_ == Layout::kIndented) out_.append("\n").append(2 * depth_, ' ');
  }

  void put_double(double number) {
    if (layout_ != Layout::kAsGiven && number == std::floor(number) && std::abs(number) <= 0x1p64) {
      out_ += strf("{:.0f}", number == 0 ? 0.0 : number);
      return;
    }
    const std::string text = shortest_text(number);
    out_ += text;
    if (text.find_first_of(".e") == std::string::npos) out_ += ".0";
  }

  void put_string(std::string_view text) {
    out_ += '"';
    while (!text.empty()) {
      const char* const end = text.data() + text.size();
      const char* next = text.data();
      while (next != end && *next != '"' && *next != '\\' && static_cast<unsigned char>(*next) >= 0x20) ++next;
      const auto plain = static_cast<size_t>(next - text.data());
      out_ += text.substr(0, plain);
      if (plain == text.size()) break;
      const size_t known = std::string_view("\"\\\n\r\t").find(text[plain]);
      out_ += '\\';
      out_ +=
          known != std::string_view::npos ? std::string(1, "\"\\nrt"[known]) : "u00" + to_hex(text.substr(plain, 1));
      text.remove_prefix(plain + 1);
    }
    out_ += '"';
  }

  Layout layout_;
  size_t depth_ = 0;
  std::string out_;
};

std::string laid_out(const auto& value, Layout layout) {
  TreeWriter writer(layout);
  writer.put(value);
  return writer.take();
}

}  // namespace

std::string write(const Value& value) { return laid_out(value, Layout::kAsGiven); }
std::string write(const Object& object) { return laid_out(object, Layout::kAsGiven); }
std::string canonical(const Value& value) { return laid_out(value, Layout::kCanonical); }
std::string indented(const Value& value) { return laid_out(value, Layout::kIndented); }

}  // namespace sandboxctl::jsonrpc
