#include "base/memory_file.h"

#include <sys/mman.h>
#include <unistd.h>

#include "base/file.h"

namespace sandboxctl {

Result<Fd> file_in_memory(std::string_view content) {
  Fd file = TRY(sys_fd(memfd_create("sandboxctl", MFD_CLOEXEC), "make a file in memory"));
  TRY(write_all(file.get(), content));
  TRY(sys(lseek(file.get(), 0, SEEK_SET), "rewind a file"));
  return file;
}

}  // namespace sandboxctl
