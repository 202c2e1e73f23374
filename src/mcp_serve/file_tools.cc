#include <sys/stat.h>

#include "base/base64.h"
#include "base/text.h"
#include "mcp_serve/tools.h"

namespace sandboxctl::mcp_serve {
namespace {

using Outcome = tasks::Call::Outcome;

constexpr std::chrono::seconds kFileTimeout{120};

/// Room for a page of the longest names.
constexpr size_t kMaxListingBytes = size_t{1} << 20;

constexpr std::string_view kReadFile = R"({
  "name": "read_file",
  "title": "Read a file",
  "description": "Reads a file in the sandbox. A long file comes in pieces: go on from next_offset.",
  "inputSchema": {
    "type": "object",
    "properties": {
      "path": {"type": "string"},
      "offset": {"type": "integer", "minimum": 0, "maximum": 9007199254740991, "default": 0, "description": "In bytes."},
      "length": {"type": "integer", "minimum": 4, "maximum": 524288, "default": 262144, "description": "The most bytes to read."},
      "encoding": {"type": "string", "enum": ["utf-8", "base64"], "default": "utf-8"}
    },
    "required": ["path"],
    "additionalProperties": false
  },
  "outputSchema": {
    "type": "object",
    "properties": {"content": {"type": "string"}, "next_offset": {"type": "integer", "description": "Present if there is more."}},
    "required": ["content"]
  },
  "annotations": {"readOnlyHint": true, "openWorldHint": false}
})";

constexpr std::string_view kWriteFile = R"({
  "name": "write_file",
  "title": "Write a file",
  "description": "Makes or replaces a file in the sandbox, and makes the folders above it.",
  "inputSchema": {
    "type": "object",
    "properties": {
      "path": {"type": "string"},
      "content": {"type": "string"},
      "encoding": {"type": "string", "enum": ["utf-8", "base64"], "default": "utf-8"},
      "append": {"type": "boolean", "default": false, "description": "Add to the file's end."}
    },
    "required": ["path", "content"],
    "additionalProperties": false
  },
  "outputSchema": {"type": "object", "properties": {"bytes_written": {"type": "integer"}}, "required": ["bytes_written"]},
  "annotations": {"openWorldHint": false}
})";

constexpr std::string_view kListFiles = R"({
  "name": "list_files",
  "title": "List a folder",
  "description": "Lists one folder in the sandbox, sorted by name. A long list comes in pages: go on from next_offset.",
  "inputSchema": {
    "type": "object",
    "properties": {
      "path": {"type": "string", "default": "."},
      "offset": {"type": "integer", "minimum": 0, "maximum": 9007199254740991, "default": 0, "description": "In entries."},
      "limit": {"type": "integer", "minimum": 1, "maximum": 2000, "default": 500}
    },
    "required": [],
    "additionalProperties": false
  },
  "outputSchema": {
    "type": "object",
    "properties": {
      "entries": {"type": "array", "items": {
        "type": "object",
        "properties": {
          "name": {"type": "string"},
          "type": {"type": "string", "enum": ["file", "directory", "symlink", "other"]},
          "size": {"type": "integer"},
          "modified": {"type": "integer", "description": "Seconds since 1970."}
        },
        "required": ["name", "type", "size", "modified"]
      }},
      "next_offset": {"type": "integer", "description": "Present if there is more."}
    },
    "required": ["entries"]
  },
  "annotations": {"readOnlyHint": true, "openWorldHint": false}
})";

/// All that a file action wrote, if it succeeded.
Result<std::string> output_of(const Outcome& outcome) {
  if (outcome.ended.error) return Failure(*outcome.ended.error);
  if (outcome.timed_out) return fail(strf("the file system took more than {} seconds", kFileTimeout.count()));
  if (outcome.ended.status.as_shell_status() != 0)
    return fail("the action's process " + outcome.ended.status.describe());
  if (!outcome.is_whole || outcome.output.left_out() > 0) return fail("the sandbox's answer did not arrive whole");
  return strf("{}{}", outcome.output.head(), outcome.output.tail());
}

/// How many bytes at the start are whole UTF-8 sequences.
size_t utf8_prefix(std::string_view bytes) {
  size_t end = 0;
  while (end < bytes.size()) {
    const size_t length = utf8_sequence_length(bytes.substr(end));
    if (length == 0) break;
    end += length;
  }
  return end;
}

Object page_result(const std::string& text, Object structured, std::optional<uint64_t> next_offset) {
  if (!next_offset) return tool_result({text}, std::move(structured));
  structured["next_offset"] = *next_offset;
  return tool_result({text, strf("[there is more, from offset {}]", *next_offset)}, std::move(structured));
}

Result<Plan> plan_read(const Object& arguments, const tasks::Welcome& /*sandbox*/) {
  const uint64_t offset = count_at(arguments, "offset");
  const uint64_t length = count_at(arguments, "length");
  const bool as_text = jsonrpc::text_at(&arguments, "encoding") == "utf-8";
  const auto present = [=](const Outcome& outcome) -> Result<Object> {
    std::string bytes = TRY(output_of(outcome));
    const bool has_more = bytes.size() > length;
    if (has_more) bytes.resize(length);
    if (as_text) {
      const size_t whole = utf8_prefix(bytes);
      // A piece may end within a character, which the next piece then starts with.
      if (bytes.size() - whole > (has_more ? 3 : 0)) {
        return fail(strf("the byte at offset {} is not UTF-8", offset + whole), "read it with the encoding base64");
      }
      bytes.resize(whole);
    }
    const std::string content = as_text ? bytes : encode_base64(bytes);
    return page_result(content, {{"content", content}}, has_more ? std::optional(offset + bytes.size()) : std::nullopt);
  };
  const channel::ReadFile action{std::string(jsonrpc::text_at(&arguments, "path")), offset, length + 1};
  return Plan{channel::FileAction(action), {"", length + 1, kFileTimeout}, present};
}

Result<Plan> plan_write(const Object& arguments, const tasks::Welcome& /*sandbox*/) {
  std::string content(jsonrpc::text_at(&arguments, "content"));
  if (jsonrpc::text_at(&arguments, "encoding") == "base64") {
    auto bytes = decode_base64(content);
    if (!bytes) return fail("the content is not base64");
    content = *std::move(bytes);
  }
  const auto present = [size = content.size()](const Outcome& outcome) -> Result<Object> {
    TRY(output_of(outcome));
    return tool_result({strf("wrote {} bytes", size)}, {{"bytes_written", size}});
  };
  const channel::WriteFile action{std::string(jsonrpc::text_at(&arguments, "path")),
                                  jsonrpc::is_true_at(&arguments, "append")};
  return Plan{channel::FileAction(action), {std::move(content), 0, kFileTimeout}, present};
}

std::string_view type_word(uint32_t mode) {
  if (S_ISREG(mode)) return "file";
  if (S_ISDIR(mode)) return "directory";
  return S_ISLNK(mode) ? "symlink" : "other";
}

Result<Plan> plan_list(const Object& arguments, const tasks::Welcome& /*sandbox*/) {
  const channel::ListFolder action{std::string(jsonrpc::text_at(&arguments, "path")), count_at(arguments, "offset"),
                                   count_at(arguments, "limit")};
  const auto present = [skip = action.skip, limit = action.most_entries](const Outcome& outcome) -> Result<Object> {
    const auto listing = TRY(wire::decode<channel::Listing>(TRY(output_of(outcome))));
    if (listing.entries.size() > limit) return fail("the sandbox listed more than it was asked to");
    std::string text;
    Array entries;
    for (const auto& [name, mode, size, modified] : listing.entries) {
      // Made printable, so that a name cannot pass for another line.
      text += strf("{}\t{}\t{}\n", type_word(mode), size, printable(name));
      entries.push_back(
          Object{{"name", as_utf8(name)}, {"type", type_word(mode)}, {"size", size}, {"modified", modified}});
    }
    const uint64_t next = skip + listing.entries.size();
    return page_result(text.empty() ? "[no entries]" : text, {{"entries", std::move(entries)}},
                       next < listing.total ? std::optional(next) : std::nullopt);
  };
  return Plan{channel::FileAction(action), {"", kMaxListingBytes, kFileTimeout}, present};
}

}  // namespace

std::vector<Tool> file_tools() {
  return {Tool::define(kReadFile, plan_read), Tool::define(kWriteFile, plan_write),
          Tool::define(kListFiles, plan_list)};
}

}  // namespace sandboxctl::mcp_serve
