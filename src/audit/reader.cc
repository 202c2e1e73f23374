#include "audit/reader.h"

#include <unistd.h>

#include <boost/json/monotonic_resource.hpp>
#include <boost/json/parse.hpp>

#include "audit/line.h"
#include "base/loose_json.h"
#include "base/text.h"

namespace sandboxctl::audit {
namespace {

namespace json = boost::json;

using loose_json::elements;
using loose_json::member;
using loose_json::text_of;

/// The one item of a list. Otherwise null, so that a path into a document needs one check, at its end.
const json::value& only_item(const json::value& owner, std::string_view list) {
  const auto all = elements(member(owner, list));
  static const json::value absent;
  return all.size() == 1 ? all[0] : absent;
}

Fields fields_of(const json::value& owner) {
  Fields fields;
  for (const json::value& attribute : elements(member(owner, "attributes"))) {
    Field& field = fields.all.emplace_back(std::string(text_of(member(attribute, "key"))));
    const json::value& value = member(attribute, "value");
    if (const auto number = parse_integer<int64_t>(text_of(member(value, "intValue")))) {
      field.value = *number;
    } else if (const json::value& array = member(value, "arrayValue"); !array.is_null()) {
      auto& items = field.value.emplace<std::vector<std::string>>();
      for (const json::value& item : elements(member(array, "values"))) {
        items.emplace_back(text_of(member(item, "stringValue")));
      }
    } else {
      field.value = std::string(text_of(member(value, "stringValue")));
    }
  }
  return fields;
}

template <typename T>
const T* find_field(const Fields& fields, std::string_view key) {
  for (const Field& field : fields.all) {
    if (field.key == key) return std::get_if<T>(&field.value);
  }
  return nullptr;
}

}  // namespace

Result<std::optional<LineReader::Line>> LineReader::next() {
  constexpr size_t kChunk = size_t{64} * 1024;
  for (;;) {
    const std::string_view rest = std::string_view(buffer_).substr(consumed_);
    const size_t newline = rest.find('\n');
    const bool whole = newline != std::string_view::npos;
    const std::string_view text = whole ? rest.substr(0, newline + 1) : rest;
    if (skipping_) {
      consumed_ += text.size();
      skipping_ = !whole;
      if (whole) continue;
    } else if (text.size() > kMaxLineBytes) {
      skipping_ = true;
      return Line{++number_, {}, false};
    } else if (whole || (ended_ && !text.empty())) {
      consumed_ += text.size();
      return Line{++number_, text, !whole};
    }
    if (ended_) return std::nullopt;

    buffer_.erase(0, std::exchange(consumed_, 0));
    const size_t kept = buffer_.size();
    buffer_.resize(kept + kChunk);
    const ssize_t got = TRY(sys(uninterrupted([&] { return read(file_, &buffer_[kept], kChunk); }), "read the log"));
    buffer_.resize(kept + static_cast<size_t>(got));
    ended_ = got == 0;
  }
}

std::string_view Fields::text(std::string_view key) const {
  const auto* found = find_field<std::string>(*this, key);
  return found != nullptr ? std::string_view(*found) : std::string_view("");
}

std::optional<int64_t> Fields::number(std::string_view key) const {
  const auto* found = find_field<int64_t>(*this, key);
  return found != nullptr ? std::optional(*found) : std::nullopt;
}

std::span<const std::string> Fields::list(std::string_view key) const {
  const auto* found = find_field<std::vector<std::string>>(*this, key);
  return found != nullptr ? std::span<const std::string>(*found) : std::span<const std::string>();
}

std::optional<Entry> parse_entry(std::string_view line) {
  json::monotonic_resource memory(16384);
  boost::system::error_code error;
  const json::value document = json::parse(line, error, &memory);  // It refuses nesting deeper than 32.
  if (error) return std::nullopt;

  const json::value& resource_logs = only_item(document, "resourceLogs");
  const json::value& scope_logs = only_item(resource_logs, "scopeLogs");
  const json::value& scope = member(scope_logs, "scope");
  const json::value& record = only_item(scope_logs, "logRecords");
  auto run = RunId::parse(text_of(member(record, "traceId")));
  const auto time = parse_integer<uint64_t>(text_of(member(record, "timeUnixNano")));
  if (text_of(member(scope, "name")) != kScopeName || !run || !time) return std::nullopt;

  uint64_t span = 0;
  const std::string_view span_text = text_of(member(record, "spanId"));
  std::from_chars(span_text.begin(), span_text.end(), span, 16);
  return Entry{.version = std::string(text_of(member(scope, "version"))),
               .run = std::move(*run),
               .span = SpanId{span},
               .time = *time,
               .event = std::string(text_of(member(record, "eventName"))),
               .resource = fields_of(member(resource_logs, "resource")),
               .attributes = fields_of(record)};
}

Result<> check_version(const Entry& first) {
  if (first.version == kFormatVersion) return {};
  return fail(strf("the log is in format \"{}\", and this release reads format {}", first.version.substr(0, 20),
                   kFormatVersion),
              "upgrade sandboxctl");
}

}  // namespace sandboxctl::audit
