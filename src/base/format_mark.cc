#include "base/format_mark.h"

#include "base/file.h"
#include "base/text.h"

namespace sandboxctl {

Result<> check_format_mark(int folder, std::string_view format) {
  const auto found = read_file(folder, "format", 256);
  if (!found && found.error().errnum == ENOENT) return publish_file(folder, "format", format, 0600, IfExists::kKeep);
  if (TRY(found) == format) return {};
  return fail(strf("its format is \"{}\", which this release does not know", trim(*found)),
              "upgrade sandboxctl, or set SANDBOXCTL_HOME to another folder");
}

}  // namespace sandboxctl
