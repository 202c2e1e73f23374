#include "unpack/unpack.h"

#include <sys/socket.h>

#include "base/beneath.h"
#include "base/testing_system.h"

namespace sandboxctl::unpack {
namespace {

TEST(Unpacker, ReachesOnlyItsSourceAndItsWork) {
  const ScratchTree tree;
  tree.write("source/file", "content");
  tree.write("decoy", "");
  tree.folder("work");
  const Fd source = tree.open("source");
  const Fd work = tree.open("work");
  in_child([&] {
    must(confine_unpacker(source.get(), work.get()));
    EXPECT_EQ(must(unpack_image({}, source.get(), work.get())).description.bytes, 7U);
    EXPECT_EQ(errnum_of(open_beneath(tree.fd(), "decoy", O_RDONLY)), EACCES);
    EXPECT_EQ(errnum_of(open_beneath(source.get(), "file", O_WRONLY)), EACCES);
    EXPECT_EQ(errnum_of(sys(linkat(tree.fd(), "decoy", work.get(), "copy", 0), "link")), EXDEV);
    EXPECT_EQ(errnum_of(sys(fchmodat(tree.fd(), "decoy", 0777, 0), "chmod")), ENOSYS);
    EXPECT_EQ(errnum_of(sys(mkfifoat(work.get(), "fifo", 0600), "mknod")), ENOSYS);
    EXPECT_EQ(errnum_of(sys(socket(-1, 0, 0), "socket")), ENOSYS);
    EXPECT_EQ(errnum_of(sys(syscall(SYS_execve, "", nullptr, nullptr), "exec")), ENOSYS);
  });
  EXPECT_EQ(tree.read("work/root/file"), "content");
}

}  // namespace
}  // namespace sandboxctl::unpack
