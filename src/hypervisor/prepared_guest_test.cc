#include "hypervisor/prepared_guest.h"

#include "base/memory_file.h"
#include "base/testing_system.h"

namespace sandboxctl::hypervisor {
namespace {

TEST(Initramfs, IsWholePagesLongAndEndsInZeros) {
  const ScratchFolder folder;
  folder.write("modules-serial.cpio", "mods");
  for (const size_t size : {size_t{1}, size_t{3200}, size_t{3976}, size_t{4096}}) {
    const Fd init = must(file_in_memory(std::string(size, 'x')));
    const Fd file = must(file_in_memory());
    must(write_initramfs(file.get(), {folder.path()}, guest::Transport::kSerial, init.get()));
    const std::string bytes = must(read_file(AT_FDCWD, descriptor_path(file.get()), 65536));
    EXPECT_EQ(bytes.size() % 4096, 0U);
    const size_t end = bytes.find(std::string(size, 'x')) + size;
    EXPECT_EQ(bytes.find_first_not_of('\0', end), std::string::npos);
    EXPECT_LT(bytes.size() - end, 4096U);
  }
}

}  // namespace
}  // namespace sandboxctl::hypervisor
