#include "gateway/dns_message.h"

#include <gtest/gtest.h>
#include <rapidcheck.h>

#include "base/text.h"
#include "gateway/name_table.h"

namespace sandboxctl::gateway {
namespace {

std::string query_for(const std::vector<std::string>& labels, std::string_view header = "123401000001000000000000") {
  std::string message = *from_hex(header);
  for (const std::string& label : labels) message += static_cast<char>(label.size()) + label;
  return message + *from_hex("0000010001");
}

TEST(DnsMessage, AnswersWithTheQuestionAsItCame) {
  const std::string message = query_for({"A", "b"}) + *from_hex("00002904d0000000000000");
  const DnsQuery query = parse_dns_query(message).value();
  EXPECT_EQ(query.name, "A.b");
  EXPECT_EQ(query.type, kDnsTypeA);
  EXPECT_EQ(to_hex(write_dns_reply(query, DnsCode::kNoError, names::IpAddress::from_v4(0xc6120100))),
            "123485800001000100000000"
            "014101620000010001"
            "c00c000100010000012c0004c6120100");
  EXPECT_EQ(to_hex(write_dns_reply(query, DnsCode::kNoSuchName)), "123485830001000000000000014101620000010001");
}

TEST(DnsMessage, KeepsADotInALabelFromPassingAsASeparator) {
  EXPECT_EQ(parse_dns_query(query_for({"api.example", "com"}))->name, "api\\046example.com");
  EXPECT_EQ(parse_dns_query(query_for({std::string("a\0\\", 3)}))->name, "a\\000\\092");
}

TEST(DnsMessage, IgnoresRepliesAndScraps) {
  EXPECT_FALSE(parse_dns_query(query_for({"a"}, "123481000001000000000000")));
  EXPECT_FALSE(parse_dns_query("short"));
}

TEST(DnsMessage, NamesWhatIsWrong) {
  const auto fault = [](const std::string& message) { return parse_dns_query(message)->fault; };
  EXPECT_EQ(fault(query_for({"a"}, "123428000001000000000000")), DnsCode::kNotImplemented);
  EXPECT_EQ(fault(query_for({"a"}, "123401000002000000000000")), DnsCode::kFormatError);
  EXPECT_EQ(fault(*from_hex("123401000001000000000000c00c00010001")), DnsCode::kFormatError);
  EXPECT_EQ(fault(query_for({std::string(64, 'a')})), DnsCode::kFormatError);
  const std::string label(63, 'a');
  EXPECT_EQ(fault(query_for({label, label, label, std::string(61, 'a')})), DnsCode::kNoError);
  EXPECT_EQ(fault(query_for({label, label, label, std::string(62, 'a')})), DnsCode::kFormatError);
  const std::string whole = query_for({"ab", "c"});
  for (size_t size = 12; size < whole.size(); ++size) EXPECT_EQ(fault(whole.substr(0, size)), DnsCode::kFormatError);
}

TEST(DnsMessage, RepliesToAnyQuestionWithNoMoreThanItWasSent) {
  EXPECT_TRUE(rc::check([](const std::vector<std::string>& labels, const std::string& noise) {
    for (const std::string& message : {query_for(labels), query_for({}).substr(0, 12) + noise}) {
      const DnsQuery query = parse_dns_query(message).value();
      RC_ASSERT(write_dns_reply(query, query.fault).size() <= std::min<size_t>(message.size(), 512 - 16));
    }
  }));
}

TEST(NameTable, GivesEachNameOneAddressUntilItIsFull) {
  const auto host = [](size_t number) { return names::HostName::parse(strf("n{}.test", number)).value(); };
  const names::SyntheticRange range{names::IpPrefix::parse("198.18.0.0/16").value()};
  NameTable table(range);
  const names::IpAddress first = table.address_for(host(0)).value();
  EXPECT_EQ(table.name_at(range.at(names::SyntheticRange::kFirstName + 1)), nullptr);

  for (size_t i = 1; i < NameTable::kCapacity; ++i) ASSERT_TRUE(table.address_for(host(i)));
  EXPECT_FALSE(table.address_for(host(NameTable::kCapacity)));
  EXPECT_EQ(table.address_for(host(0)), first);
  EXPECT_EQ(*table.name_at(first), host(0));
  EXPECT_EQ(*table.name_at(range.at(names::SyntheticRange::kLastName - 1)), host(NameTable::kCapacity - 1));
  EXPECT_EQ(table.name_at(range.at(names::SyntheticRange::kLastName)), nullptr);
  EXPECT_EQ(table.name_at(range.resolver()), nullptr);
  EXPECT_EQ(table.name_at(names::IpAddress::parse("2001:db8::1").value()), nullptr);
}

}  // namespace
}  // namespace sandboxctl::gateway
