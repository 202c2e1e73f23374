#pragma once

#include <map>
#include <optional>
#include <vector>

#include "names/host.h"
#include "names/synthetic.h"

namespace sandboxctl::gateway {

/// Which synthetic address stands for which name. A pair lasts for the whole run, since a client may remember it.
class NameTable {
 public:
  /// The last address is the MCP broker's.
  static constexpr size_t kCapacity = names::SyntheticRange::kLastName - names::SyntheticRange::kFirstName;

  explicit NameTable(names::SyntheticRange range) : range_(range) {}

  /// Nothing if the name is new and the table is full.
  std::optional<names::IpAddress> address_for(const names::HostName& host);

  /// Null if the address stands for no name.
  const names::HostName* name_at(const names::IpAddress& address) const;

 private:
  names::SyntheticRange range_;
  std::map<names::HostName, uint32_t> positions_;
  std::vector<const names::HostName*> names_;
};

}  // namespace sandboxctl::gateway
