#pragma once

#include "base/result.h"
#include "base/text.h"

namespace sandboxctl::audit {

/// Collects the parts of a description that are there.
class Phrases {
 public:
  void add(std::string_view before, std::string_view text, std::string_view after = "") {
    if (!text.empty()) parts_.push_back(strf("{}{}{}", before, text, after));
  }
  void add(std::string_view before, std::optional<int64_t> number, std::string_view after = "") {
    if (number) add(before, std::to_string(*number), after);
  }
  std::string joined(std::string_view separator) const { return join(parts_, separator); }

 private:
  std::vector<std::string> parts_;
};

}  // namespace sandboxctl::audit
