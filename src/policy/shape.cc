#include "policy/shape.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "base/text.h"
#include "policy/keys.h"
#include "policy/values.h"

namespace sandboxctl::policy {
namespace {

std::string_view describe(const Node& node) {
  switch (node.kind) {
    case Node::Kind::kNull: return "nothing";
    case Node::Kind::kScalar: return "a single value";
    case Node::Kind::kList: return "a list";
    case Node::Kind::kMap: return "keys of its own";
  }
  invariant_broken("a known kind of node", __FILE_NAME__, __LINE__);
}

std::vector<std::string> member_names(const Key& section) {
  std::vector<std::string> all;
  all.reserve(section.members.size());
  for (const Key& member : section.members) all.emplace_back(member.name);
  return all;
}

Result<> settle_number(std::string& text, const Key& key) {
  const bool whole = key.type == Key::Type::kWhole;
  const std::string range = key.minimum == key.maximum
                                ? strf("write {}", key.minimum)
                                : strf("write a plain number from {} to {}", key.minimum, key.maximum);
  const auto number = parse_number(text);
  if (!number) {
    return fail(strf("'{}' is not a number", excerpt(text)), strf("{}, with no unit or separator", range));
  }
  if (whole && *number != std::floor(*number)) return fail(strf("{} is not a whole number", excerpt(text)), range);
  if (*number < static_cast<double>(key.minimum) || *number > static_cast<double>(key.maximum)) {
    return fail(strf("{} is out of range", excerpt(text)), range);
  }
  if (!whole) return {};
  const std::string plain = std::to_string(static_cast<uint64_t>(*number));
  if (text.starts_with('0') && *number >= 8 && !text.contains('.')) {
    return fail(strf("{} is octal to some YAML readers and decimal to others", excerpt(text)), "drop the leading 0");
  }
  if (text.size() >= 4 && text.ends_with(".000")) {
    return fail(strf("{} may mean {} or {}000", excerpt(text), plain, plain), "write it without the point");
  }
  text = plain;
  return {};
}

Result<> settle_flag(std::string& text) {
  const std::string word = to_lower(trim(text));
  const bool yes = word == "true" || word == "yes" || word == "on";
  if (!yes && word != "false" && word != "no" && word != "off") {
    return fail(strf("'{}' is neither true nor false", excerpt(text)), "write true or false");
  }
  text = yes ? "true" : "false";
  return {};
}

Result<> settle_word(std::string& text, const Key& key) {
  const std::string word = to_lower(trim(text));
  if (std::ranges::count(key.words, word) > 0) {
    text = word;
    return {};
  }
  std::vector<std::string> choices = key.words;
  for (const Key& member : key.members) {
    if (member.type == Key::Type::kText) choices.push_back(strf("{{{}: NAME}}", member.name));
  }
  std::string remedy =
      choices.size() == 1 ? strf("the only value is '{}'", choices[0]) : "write one of: " + join(choices, ", ");
  if (const auto meant = closest(word, key.words)) remedy = strf("did you mean '{}'?", *meant);
  if (key.name == "default") remedy = "write 'deny', and list what is needed under network.https.allow";
  // Only the first word is repeated, since "Bearer SECRET" is a likely mistake.
  const std::string_view first = std::string_view(text).substr(0, text.find(' '));
  return fail(strf("'{}{}' is not a value that it takes", excerpt(first), first == text ? "" : " ..."),
              std::move(remedy));
}

Result<> settle_scalar(Node& node, const Key& key) {
  if (node.kind == Node::Kind::kNull) {
    return fail("it has no value", "give one, or remove it; YAML reads a bare ~ or null as no value, so quote those");
  }
  if (node.kind != Node::Kind::kScalar) {
    return fail(strf("it takes a single value, and has {}", describe(node)),
                node.kind == Node::Kind::kList
                    ? "give one value, without brackets or '-'"
                    : "check the indentation below it, and put quotes round a value that holds ': ' or braces");
  }
  if (node.folded && (key.type != Key::Type::kText || key.check != nullptr)) {
    return fail("the value runs on into the next line",
                "check that line's indentation, and start each item of a list with '- '");
  }
  if (key.type == Key::Type::kFlag) return settle_flag(node.text);
  if (key.type == Key::Type::kWhole || key.type == Key::Type::kAmount) return settle_number(node.text, key);
  if (key.type != Key::Type::kText) return settle_word(node.text, key);
  if (node.text.contains('\0')) return fail("the value holds a NUL", "remove it");
  return key.check != nullptr ? key.check(node.text) : Result<>();
}

/// The sections other than `here` that have a key called `name`, the nearest first.
std::vector<std::string> other_homes(std::string_view name, const std::string& here) {
  std::vector<std::string> homes;
  for (const DottedKey& other : dotted_keys()) {
    if (other.key->name != name) continue;
    homes.push_back(other.name.substr(0, other.name.size() - std::min(other.name.size(), name.size() + 1)));
  }
  const auto shared = [&](const std::string& home) { return std::ranges::mismatch(home, here).in1 - home.begin(); };
  std::ranges::stable_sort(homes, std::greater(), shared);
  if (homes.size() > 3) homes.resize(3);
  return homes;
}

Failure unknown_key(const Node& member, const Key& section, const std::string& path) {
  const std::string message =
      strf("unknown key '{}' {}", excerpt(member.key), path.empty() ? "at the top level" : "in " + path);
  const auto refuse = [&](std::string remedy) { return fail_at(member.line, message, std::move(remedy)); };
  if (path == "network.http.allow" && member.key == "capability") {
    return fail_at(member.line, "a capability cannot be on a plain http route: a secret is sent only over verified TLS",
                   "move the route to network.https.allow");
  }
  if (member.key.contains(':')) return refuse("put a space after the colon");
  if (member.key.starts_with('-')) return refuse("put a space after the '-'");

  const auto known = member_names(section);
  const auto homes = other_homes(member.key, path);
  auto meant = closest(member.key, known);
  for (const std::string& name : known) {  // Such as `memory` for memory_mb.
    if (!meant && member.key.size() >= 3 && name.starts_with(member.key)) meant = name;
  }
  if (meant && (homes.empty() || meant->starts_with(member.key) || member.key.starts_with(*meant))) {
    return refuse(strf("did you mean '{}'?", *meant));
  }
  if (!homes.empty()) {
    return refuse(strf("it belongs {}: check its indentation",
                       homes[0].empty() ? "at the top level" : "under " + join(homes, " or ")));
  }
  return refuse("the keys here are: " + join(known, ", "));
}

Result<> refuse_repeats(const Node& map, const Node& member, std::map<std::string, int>& seen) {
  const auto [first, is_new] = seen.emplace(member.key, member.line);
  if (is_new) return {};
  return fail_at(member.line,
                 strf("the key '{}' is repeated: it is also on line {}", excerpt(member.key), first->second),
                 map.key.empty() && map.children.front().key == member.key && member.kind == Node::Kind::kScalar
                     ? "keep one; if this starts a new item of a list, put '- ' before it"
                     : "keep one, and move into it what the other holds");
}

/// One walk of a document. `path` is always the dotted key, without list positions or chosen names.
class ShapeCheck {
 public:
  std::vector<KeyUse> take_empty_lists() { return std::move(empty_lists_); }

  Result<> value(Node& node, const Key& key, const std::string& path) {
    return key.is_list ? list(node, key, path) : single(node, key, path);
  }

 private:
  Result<> list(Node& node, const Key& key, const std::string& path) {
    if (node.kind == Node::Kind::kScalar || node.kind == Node::Kind::kMap) {
      Node lone = std::exchange(node, {});
      node.line = lone.line;
      node.key = std::exchange(lone.key, {});
      node.children.push_back(std::move(lone));
    }
    node.kind = Node::Kind::kList;
    if (node.children.empty()) empty_lists_.push_back({path, node.line});
    for (Node& item : node.children) TRY(single(item, key, path));
    return {};
  }

  Result<> single(Node& node, const Key& key, const std::string& path) {
    if (key.type == Key::Type::kAnything) return anything(node);
    if (!key.shorthand.empty() && node.kind == Node::Kind::kScalar) {
      Node member = std::exchange(node, {});
      node = {.kind = Node::Kind::kMap, .line = member.line, .key = std::exchange(member.key, key.shorthand)};
      node.children.push_back(std::move(member));
    }
    const bool takes_keys = key.type == Key::Type::kSection || key.type == Key::Type::kNamed;
    if (!takes_keys || (!key.words.empty() && node.kind != Node::Kind::kMap)) {
      if (const auto settled = settle_scalar(node, key); !settled) {
        return fail_at(node.line, strf("{}: {}", path, settled.error().message), settled.error().remedy);
      }
      if (!takes_keys) return {};
      node.kind = Node::Kind::kMap;
      node.children.push_back({.line = node.line, .key = std::exchange(node.text, {})});
      const Key* member = key.member(node.children[0].key);
      return member != nullptr ? value(node.children[0], *member, path + "." + node.children[0].key) : Result<>();
    }
    if (node.kind == Node::Kind::kScalar || node.kind == Node::Kind::kList) return not_a_map(node, key, path);
    node.kind = Node::Kind::kMap;
    return key.type == Key::Type::kNamed ? chosen_names(node, key, path) : fixed_keys(node, key, path);
  }

  Result<> fixed_keys(Node& node, const Key& key, const std::string& path) {
    std::map<std::string, int> seen;
    for (Node& member : node.children) {
      const Key* known = key.member(member.key);
      if (known == nullptr) return unknown_key(member, key, path);
      TRY(refuse_repeats(node, member, seen));
      TRY(value(member, *known, path.empty() ? member.key : path + "." + member.key));
    }
    for (const Key& member : key.members) {
      if (!member.is_required || node.find(member.name) != nullptr) continue;
      return fail_at(node.line, strf("{}: the key '{}' is missing", path, member.name),
                     strf("add `{}:`; in a list, only the first key of an item has a '-'", member.name));
    }
    return {};
  }

  Result<> chosen_names(Node& node, const Key& key, const std::string& path) {
    std::map<std::string, int> seen;
    for (Node& member : node.children) {
      if (const auto name = key.check(member.key); !name) {
        return fail_at(member.line, strf("{}: {}", path, name.error().message), name.error().remedy);
      }
      TRY(refuse_repeats(node, member, seen));
      TRY(value(member, key.members.front(), path));
    }
    return {};
  }

  static Result<> anything(const Node& node) {
    std::map<std::string, int> seen;
    for (const Node& child : node.children) {
      if (node.kind == Node::Kind::kMap) TRY(refuse_repeats(node, child, seen));
      TRY(anything(child));
    }
    return {};
  }

  // The value is not repeated: under `source` it may be a secret.
  static Failure not_a_map(const Node& node, const Key& key, const std::string& path) {
    const std::string message = strf("{} takes keys, and has {}", path.empty() ? "a policy" : path, describe(node));
    if (key.type == Key::Type::kNamed) return fail_at(node.line, message, "write `NAME: VALUE` lines, with no '-'");
    if (key.is_list) {
      return fail_at(node.line, message, strf("write each item as `- {}: ...`", key.members.front().name));
    }
    return fail_at(
        node.line, message,
        "write `KEY: VALUE` lines, with a space after the colon; the keys are: " + join(member_names(key), ", "));
  }

  std::vector<KeyUse> empty_lists_;
};

}  // namespace

std::optional<double> parse_number(std::string_view text) {
  std::string digits(trim(text));
  std::erase(digits, '_');
  if (digits.starts_with('+')) digits.erase(0, 1);
  double number = 0;
  const char* last = digits.data() + digits.size();
  const auto [end, error] = std::from_chars(digits.data(), last, number);
  if (error != std::errc() || end != last || !std::isfinite(number)) return std::nullopt;
  return number;
}

Result<std::vector<KeyUse>> check_shape(Node& document) {
  ShapeCheck check;
  TRY(check.value(document, root_key(), ""));
  return check.take_empty_lists();
}

}  // namespace sandboxctl::policy
