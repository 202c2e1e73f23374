#include "dependencies/inventory.h"
#include "fuzz/targets.h"

namespace sandboxctl::fuzz {
namespace {

/// The first line is a path in a workspace, and the rest the file. Its inventory can be stored and read back.
void run_dependencies(std::string_view input) {
  const size_t end = input.find('\n');
  if (end == std::string_view::npos || !dependencies::is_worth_reading(input.substr(0, end))) return;
  dependencies::Inventory inventory;
  inventory.add(input.substr(0, end), input.substr(end + 1));
  CHECK(dependencies::Inventory::parse(inventory.serialize()).value() == inventory);
  CHECK(dependencies::changes_between(inventory, inventory).empty());
}

}  // namespace

Target dependencies_target() {
  return {"dependencies",
          run_dependencies,
          {"requirements.txt\na[x]==1!2.0rc1 ; python_version > '3' \\\n --hash=sha256:0\n-e .\nb>=1 # c",
           "a-1.dist-info/METADATA\nName: A_b\nVersion: 1.0.post1\n\ntext",
           R"(package-lock.json
{"lockfileVersion":3,"packages":{"node_modules/@s/a":{"name":"b","version":"1.0.0"}},"dependencies":{"c":{"version":"npm:d@1.0.0"}}})",
           "yarn.lock\n\"@s/a@^1\", b@npm:c@1:\n  version \"1.0.0\"\n",
           "go.mod\nmodule m\nrequire (\n\ta.test/b v1.0.0 // indirect\n)\nreplace a.test/b => a.test/c "
           "v2.0.0+incompatible\n"}};
}

}  // namespace sandboxctl::fuzz
