#pragma once

/// The one table of a policy's keys. The check of a file's shape, the names that `--allow-unenforced` takes
/// and the JSON Schema all come from it.

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/result.h"

namespace sandboxctl::policy {

/// Says what is wrong with a piece of text, and what to write instead.
using TextCheck = Result<> (*)(std::string_view);

struct Key {
  enum class Type {
    kText,      ///< Text that passes `check`. With no check, any text without a NUL.
    kFlag,      ///< true or false.
    kWhole,     ///< A whole number from `minimum` to `maximum`.
    kAmount,    ///< A number from 0 to `maximum`, which may have a fraction.
    kWord,      ///< One of `words`.
    kSection,   ///< A map of the keys in `members`; or one of `words`, if there are any.
    kNamed,     ///< A map whose keys the author chooses. They pass `check`, and each value is a members[0].
    kAnything,  ///< Not looked into.
  };

  std::string_view name;
  Type type = Type::kText;
  std::string_view about;  ///< For the JSON Schema.
  std::vector<Key> members;
  std::vector<std::string> words;
  TextCheck check = nullptr;
  uint64_t minimum = 0;
  uint64_t maximum = 0;
  bool is_list = false;  ///< A list of `type`. A lone value stands for a list of one.
  bool is_required = false;
  std::string_view shorthand;  ///< For a section: the member that a lone value stands for.

  const Key* member(std::string_view member_name) const;
};

/// The whole policy, as a section with no name.
const Key& root_key();

struct DottedKey {
  std::string name;  ///< Without list positions or chosen names: "network.https.allow.host".
  const Key* key;
};

/// Every key and section, parents first.
std::vector<DottedKey> dotted_keys();

}  // namespace sandboxctl::policy
