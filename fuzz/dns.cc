#include "base/text.h"
#include "fuzz/targets.h"
#include "gateway/dns_message.h"
#include "names/host.h"

namespace sandboxctl::fuzz {
namespace {

void run_dns(std::string_view input) {
  const auto query = gateway::parse_dns_query(input);
  if (!query) return;
  const bool is_sound = query->fault == gateway::DnsCode::kNoError;
  const auto address = is_sound ? std::optional(names::IpAddress::from_v4(0xc6120001)) : std::nullopt;
  const std::string reply = gateway::write_dns_reply(*query, query->fault, address);
  CHECK(reply.size() <= 512 && reply.starts_with(input.substr(0, 2)));
  CHECK(!gateway::parse_dns_query(reply));  // Two resolvers could otherwise answer each other for ever.

  // Only one sequence of labels spells a host's name.
  const auto host = is_sound ? names::HostName::parse(query->name) : fail("no name");
  if (!host) return;
  std::string labels;
  for (const std::string_view label : split(host->str(), '.')) (labels += static_cast<char>(label.size())) += label;
  CHECK(to_lower(query->question).starts_with(to_lower(labels + '\0')));
}

}  // namespace

Target dns_target() {
  using namespace std::string_literals;
  return {"dns",
          run_dns,
          {"\x12\x34\1\0\0\1\0\0\0\0\0\0\3api\4test\0\0\1\0\1"s,
           "\x12\x34\1\x20\0\1\0\0\0\0\0\1\3A.b\4test\0\0\x1c\0\1\0\0\x29\4\xd0\0\0\0\0\0\0"s}};
}

}  // namespace sandboxctl::fuzz
