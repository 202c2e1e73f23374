#include "images/in_root.h"

#include <linux/openat2.h>
#include <rapidcheck.h>

#include "base/beneath.h"
#include "base/testing_system.h"
#include "images/registry.h"

namespace sandboxctl::images {
namespace {

std::string any_path() {
  std::string path = *rc::gen::element<std::string>("", "/");
  for (int left = *rc::gen::element(1, 2, 3); left > 0; --left)
    path += *rc::gen::element<std::string>("a/", "b/", "x/", "y/", "../");
  return path;
}

TEST(InRoot, LeadsWhereTheKernelWould) {
  EXPECT_TRUE(rc::check([] {
    const ScratchTree tree;
    tree.folder("a/b/a");
    for (const char* link : {"x", "y", "a/x", "a/b/y"}) tree.link(link, any_path());
    for (int round = 0; round < 20; ++round) {
      const std::string path = any_path();
      const auto resolved = resolve_in_root(tree.fd(), path);
      open_how how{.flags = O_PATH | O_CLOEXEC, .resolve = RESOLVE_IN_ROOT};
      const Fd kernels(static_cast<int>(syscall(SYS_openat2, tree.fd(), path.c_str(), &how, sizeof how)));
      if (!kernels) continue;
      const Fd ours = must(open_beneath(tree.fd(), must(resolved), O_PATH));
      RC_ASSERT(must(stat_of(ours.get())).st_ino == must(stat_of(kernels.get())).st_ino);
    }
  }));
}

TEST(InRoot, KeepsWhatIsMissingAndRefusesALoop) {
  const ScratchTree tree;
  tree.link("out", "../../../etc");
  tree.link("loop", "/loop");
  EXPECT_EQ(must(resolve_in_root(tree.fd(), "out/passwd")), "etc/passwd");
  EXPECT_EQ(errnum_of(resolve_in_root(tree.fd(), "loop")), ELOOP);
}

TEST(Registry, AMisspeltFileIsNotAReference) {
  for (const char* file :
       {"rootfs", "out/rootfs", "./a:b", "/a.b/c", "image.tar.gz", "a.d/image.tar", "-", "https://a.test/b"}) {
    EXPECT_EQ(registry_reference(file), std::nullopt) << file;
  }
  for (const std::string name : {"app:1", "registry.test/app", "app@sha256:00"}) {
    EXPECT_EQ(registry_reference(name), "docker://" + name);
  }
  EXPECT_EQ(registry_reference("docker://app"), "docker://app");
}

}  // namespace
}  // namespace sandboxctl::images
