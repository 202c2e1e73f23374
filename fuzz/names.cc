#include <arpa/inet.h>

#include "base/text.h"
#include "fuzz/targets.h"
#include "names/address.h"
#include "names/host.h"
#include "names/request_path.h"

namespace sandboxctl::fuzz {
namespace {

/// Canonicalising twice changes nothing.
template <typename Name>
Result<Name> parsed_twice(std::string_view text) {
  auto once = Name::parse(text);
  if (!once) return once;
  const auto twice = Name::parse(once->str());
  CHECK(twice && twice->str() == once->str());
  return once;
}

/// The first line is a name of any kind, and the second a pattern.
void run_names(std::string_view input) {
  const size_t end = std::min(input.find('\n'), input.size());
  const std::string_view name = input.substr(0, end);
  const std::string_view pattern = input.substr(std::min(end + 1, input.size()));

  if (const auto host = parsed_twice<names::HostName>(name)) {
    in_addr address{};
    CHECK(inet_aton(host->str().c_str(), &address) == 0 && !names::IpAddress::parse(host->str()));
    const auto hosts = parsed_twice<names::HostPattern>(pattern);
    CHECK(!hosts || hosts->matches(*host) == hosts->covers(names::HostPattern(*host)));
  }
  if (const auto path = parsed_twice<names::RequestPath>(name)) {
    const std::string closed = path->str() + "/";
    CHECK(!path->str().contains("//") && !closed.contains("/../") && !closed.contains("/./"));
    CHECK(path->str().find_first_of("\\?# \r\n") == std::string::npos);
    const auto paths = parsed_twice<names::PathPattern>(pattern);
    const auto exact = names::PathPattern::parse(name);
    CHECK(!paths || !exact || !paths->matches(*path) || !exact->matches(*path) || paths->overlaps(*exact));
  }
  if (const auto address = parsed_twice<names::IpAddress>(name)) {
    const auto range = parsed_twice<names::IpPrefix>(pattern);
    CHECK(!range || range->contains(*address) == range->overlaps(*names::IpPrefix::parse(address->str())));
  }
}

}  // namespace

Target names_target() {
  return {"names",
          run_names,
          {"API.Example.test.\n*.example.test", "/v1/%41b/@scope%2fname/%C3%A9\n/v1/*/**", "10.20.0.1\n10.20.0.0/16",
           "::ffff:10.0.0.1\n2001:db8::/32", "0x7f.1\nxn--bcher-kva.test"}};
}

}  // namespace sandboxctl::fuzz
