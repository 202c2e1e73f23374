#include "tasks/excerpt.h"

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

namespace sandboxctl::tasks {
namespace {

RC_GTEST_PROP(Excerpts, KeepTheStartAndTheEndHoweverTheStreamIsCut,
              (const std::vector<std::string>& pieces, uint8_t room)) {
  Excerpt excerpt(room);
  std::string whole;
  for (const std::string& piece : pieces) {
    excerpt.add(piece);
    whole += piece;
  }
  const size_t kept = excerpt.head().size() + excerpt.tail().size();
  RC_ASSERT(kept == std::min<size_t>(whole.size(), room));
  RC_ASSERT(kept + excerpt.left_out() == whole.size());
  RC_ASSERT(whole.starts_with(excerpt.head()));
  RC_ASSERT(whole.ends_with(excerpt.tail()));
}

}  // namespace
}  // namespace sandboxctl::tasks
