#include "policy/lock_file.h"

#include "base/file.h"
#include "jsonrpc/json.h"

namespace sandboxctl::policy {
namespace {

constexpr int64_t kLockVersion = 1;

Result<LockedServer> read_locked_server(std::string_view name, const jsonrpc::Object* entry) {
  const jsonrpc::Array* files = jsonrpc::array_at(entry, "files");
  const jsonrpc::Array* tools = jsonrpc::array_at(entry, "tools");
  if (files == nullptr || tools == nullptr) return fail(strf("the server '{}' lacks `files` or `tools`", name));
  LockedServer server;
  server.pin.server = name;
  server.pin.name = jsonrpc::text_at(entry, "name");
  server.pin.version = jsonrpc::text_at(entry, "version");
  server.pin.instructions = jsonrpc::text_at(entry, "instructions");
  for (const jsonrpc::Value& file : *files) {
    server.files.push_back({std::string(jsonrpc::text_at(file.if_object(), "path")),
                            std::string(jsonrpc::text_at(file.if_object(), "sha256"))});
    if (server.files.back().sha256.size() != 64) return fail(strf("a file of the server '{}' has no digest", name));
  }
  for (const jsonrpc::Value& tool : *tools) {
    server.pin.tools.push_back({std::string(jsonrpc::text_at(tool.if_object(), "name")), jsonrpc::canonical(tool)});
    if (server.pin.tools.back().name.empty()) return fail(strf("a tool of the server '{}' has no name", name));
  }
  return server;
}

}  // namespace

std::string lock_file_of(const std::string& file) {
  const size_t dot = file.rfind('.');
  return file.substr(0, dot != std::string::npos && dot > file.rfind('/') + 1 ? dot : file.size()) + ".lock";
}

Result<std::vector<LockedServer>> parse_lock(std::string_view text) {
  const jsonrpc::Value document = TRY(jsonrpc::parse(text, jsonrpc::Reading::kRelayed));
  const jsonrpc::Object* top = document.if_object();
  const jsonrpc::Value* version = top != nullptr ? top->if_contains("version") : nullptr;
  if (version != nullptr && version->is_int64() && version->get_int64() > kLockVersion) {
    return fail(strf("it has version {}, and this release reads version {}", version->get_int64(), kLockVersion),
                "use a newer sandboxctl");
  }
  const jsonrpc::Object* entries = jsonrpc::object_at(top, "servers");
  if (version == nullptr || *version != kLockVersion || entries == nullptr) return fail("it is not a file of MCP pins");
  std::vector<LockedServer> servers;
  for (const auto& entry : *entries) {
    LockedServer server = TRY(read_locked_server(entry.key(), entry.value().if_object()));
    servers.push_back(std::move(server));
  }
  return servers;
}

Result<std::vector<LockedServer>> read_lock(const Policy& policy) {
  if (policy.file.empty()) return {};
  const std::string path = lock_file_of(policy.file);
  const auto file = open_at(AT_FDCWD, path, O_RDONLY | O_NONBLOCK);
  if (!file && file.error().errnum == ENOENT) return {};
  const auto text = file ? read_all(file->get(), kMaxLockBytes) : Failure(file.error());
  auto servers = text ? parse_lock(*text) : Failure(text.error());
  if (servers) return servers;
  return fail_within(path, servers.error(),
                     strf("restore it, or move it away and run: sandboxctl mcp pin --policy {}", policy.file));
}

Result<std::string> lock_text(const std::vector<LockedServer>& servers) {
  jsonrpc::Object entries;
  for (const auto& [pin, pinned_files] : servers) {
    jsonrpc::Array files;
    jsonrpc::Array tools;
    for (const auto& [path, sha256] : pinned_files)
      files.push_back(jsonrpc::Object{{"path", path}, {"sha256", sha256}});
    for (const PinnedTool& tool : pin.tools) {
      jsonrpc::Value definition = TRY(jsonrpc::parse(tool.definition, jsonrpc::Reading::kRelayed));
      tools.push_back(std::move(definition));
    }
    entries[pin.server] = jsonrpc::Object{{"name", pin.name},
                                          {"version", pin.version},
                                          {"instructions", pin.instructions},
                                          {"files", std::move(files)},
                                          {"tools", std::move(tools)}};
  }
  std::string text = jsonrpc::indented(jsonrpc::Object{{"version", kLockVersion}, {"servers", std::move(entries)}});
  if (!text.ends_with('\n')) text += '\n';
  if (const auto again = parse_lock(text); !again) return fail_within("the pins could not be read back", again.error());
  return text;
}

}  // namespace sandboxctl::policy
