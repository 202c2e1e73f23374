#include "serve/keys_command.h"

#include <unistd.h>

#include <boost/json/serialize.hpp>

#include "base/file.h"
#include "base/link.h"
#include "base/text.h"
#include "base/timestamps.h"
#include "manager/keys.h"
#include "manager/premises.h"
#include "policy/json_values.h"
#include "replicas/replicas.h"

namespace sandboxctl::serve {
namespace {

namespace json = boost::json;
using manager::KeyRecord;

Result<> print_line(const std::string& line) { return write_all(STDOUT_FILENO, line + "\n"); }

std::string date_of(api::Moment moment) { return format_rfc3339(std::chrono::floor<std::chrono::seconds>(moment)); }

json::object key_json(const KeyRecord& key) {
  return {{"id", key.id},
          {"tenant", key.tenant},
          {"role", api::to_string(key.role)},
          {"name", policy::json_text(key.name)},
          {"created", date_of(key.created)},
          {"revoked", key.revoked ? json::value(date_of(*key.revoked)) : json::value()}};
}

Result<> create(const CreateKey& command, manager::Storage& storage, const Clock& clock) {
  const auto [record, key] =
      TRY(manager::create_key(storage, command.tenant, api::parse_role(command.role).value(), command.name, clock));
  json::object described = key_json(record);
  described["key"] = key.reveal();
  return print_line(command.json ? json::serialize(described) : std::string(key.reveal()));
}

Result<> list(const ListKeys& command, manager::Storage& storage) {
  std::vector<KeyRecord> keys = TRY(storage.keys());
  std::erase_if(keys, [&](const KeyRecord& key) { return !command.tenant.empty() && key.tenant != command.tenant; });
  if (command.json) {
    json::array described;
    for (const KeyRecord& key : keys) described.push_back(key_json(key));
    return print_line(json::serialize(described));
  }
  size_t width = std::string_view("TENANT").size();
  for (const KeyRecord& key : keys) width = std::max(width, key.tenant.size());
  const auto row = [&](const auto&... cells) {
    return print_line(std::string(trim(strf("{1:12}  {2:{0}}  {3:8}  {4:20}  {5:7}  {6}", width, cells...))));
  };
  TRY(row("ID", "TENANT", "ROLE", "CREATED", "STATE", "NAME"));
  for (const KeyRecord& key : keys) {
    TRY(row(key.id, key.tenant, api::to_string(key.role), date_of(key.created), key.revoked ? "revoked" : "active",
            printable(key.name)));
  }
  return {};
}

Result<> revoke(const RevokeKey& command, manager::Storage& storage, const Clock& clock) {
  const KeyRecord key = TRY(manager::revoke_key(storage, command.key, clock));
  return print_line(command.json ? json::serialize(key_json(key)) : strf("revoked {} of {}", key.id, key.tenant));
}

}  // namespace

Result<> execute(const KeysCommand& command, const Environment& caller, const Clock& clock) {
  const StateDirectory state = TRY(StateDirectory::open(caller));
  Poller poller = TRY(Poller::make());
  const bool is_shared = TRY(manager::has_records_in_cluster(state, caller));
  const auto storage =
      TRY(is_shared ? replicas::open_keys(state, caller, clock, poller) : manager::open_sqlite_storage(state));
  return std::visit(Overloaded{[&](const CreateKey& chosen) { return create(chosen, *storage, clock); },
                               [&](const ListKeys& chosen) { return list(chosen, *storage); },
                               [&](const RevokeKey& chosen) { return revoke(chosen, *storage, clock); }},
                    command);
}

}  // namespace sandboxctl::serve
