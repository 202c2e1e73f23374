#include "e2b/wishes.h"

#include "base/text.h"
#include "jsonrpc/json.h"

namespace sandboxctl::e2b {
namespace {

struct Wish {
  std::string_view within;  ///< The object that holds it, or empty for the body itself.
  std::string_view member;
  bool value;
  bool is_old_default;  ///< Some releases of the official SDKs send it although their user gave no option.
  std::string_view instead;
};

constexpr std::string_view kOnlyFiles = "a pause keeps the workspace and no memory, so leave it out or give false";

constexpr Wish kUnmet[] = {
    {"", "memory", true, true, kOnlyFiles},
    {"", "autoPauseMemory", true, true, kOnlyFiles},
    {"", "secure", false, true, "every call takes the sandbox's token, so leave it out"},
    {"network", "allowPublicTraffic", true, false, "a port always takes the traffic token, so leave it out"},
};

/// Of the official SDKs, only that for JavaScript, from 2.62 on, is known to send no option that its user left out.
bool may_fill_in_defaults(const front::Exchange& exchange) {
  if (exchange.header("publisher") != "e2b") return false;
  const auto numbers = split(exchange.header("package_version").value_or(""), '.');
  const auto number = [&](size_t i) { return i < numbers.size() ? parse_integer<int>(numbers[i]).value_or(0) : 0; };
  return exchange.header("lang") != "js" || std::pair(number(0), number(1)) < std::pair(2, 62);
}

}  // namespace

api::Outcome<> check_wishes(const front::Exchange& exchange, std::string_view body) {
  const auto document = jsonrpc::parse(body, jsonrpc::Reading::kRelayed);
  const jsonrpc::Object* top = document ? document->if_object() : nullptr;
  for (const Wish& wish : kUnmet) {
    const jsonrpc::Object* object = wish.within.empty() ? top : jsonrpc::object_at(top, wish.within);
    const jsonrpc::Value* given = object != nullptr ? object->if_contains(wish.member) : nullptr;
    if (given == nullptr || given->is_null()) continue;
    if (!given->is_bool()) return api::refuse(400, "invalid_request", strf("{} must be true or false", wish.member));
    if (given->get_bool() != wish.value || (wish.is_old_default && may_fill_in_defaults(exchange))) continue;
    return api::refuse(400, "not_supported",
                       strf("this server does not support {}: {}; {}", wish.member, wish.value, wish.instead));
  }
  return {};
}

}  // namespace sandboxctl::e2b
