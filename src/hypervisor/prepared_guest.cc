#include "hypervisor/prepared_guest.h"

#include <unistd.h>

#include "base/file.h"
#include "base/path.h"
#include "base/text.h"
#include "hypervisor/kernel.h"

namespace sandboxctl::hypervisor {
namespace {

/// It rises when a guest needs other files or modules.
constexpr int kGuestFormat = 1;
constexpr const char* kManifest = "manifest";
constexpr std::string_view kManifestTitle = "sandboxctl-guest";
constexpr const char* kPrepareRemedy = "sandboxctl guest prepare";

std::vector<std::string_view> modules_for(guest::Transport transport) {
  return {"virtio_mmio", "virtio_blk",
          transport == guest::Transport::kVsock ? "vmw_vsock_virtio_transport" : "virtio_console", "fuse",
          // For init's packet rules. A guest has no modprobe to load them on demand.
          "nft_chain_nat", "nft_nat", "nft_log", "nfnetlink_log", "nft_reject_inet"};
}

std::string modules_file(guest::Transport transport) {
  return transport == guest::Transport::kVsock ? "modules-vsock.cpio" : "modules-serial.cpio";
}

std::string padding_after(size_t size) { return std::string(-size % 4, '\0'); }

/// The kernel's Documentation/driver-api/early-userspace/buffer-format.rst. It needs no trailer.
std::string archive_header(std::string_view name, mode_t mode, size_t size) {
  std::string header = "070701";
  for (const size_t field : std::initializer_list<size_t>{0, mode, 0, 0, 1, 0, size, 0, 0, 0, 0, name.size() + 1, 0}) {
    header += strf("{:08x}", field);
  }
  header += name;
  header += '\0';
  return header + padding_after(header.size());
}

Result<std::string> archive_of_modules(const InstalledKernel& kernel, guest::Transport transport) {
  std::string archive = archive_header("modules", S_IFDIR | 0755, 0);
  int number = 0;
  for (auto& [name, bytes] : TRY(collect_modules(kernel.modules, modules_for(transport)))) {
    if (kernel.takes_unsigned_modules) lighten_module(bytes);
    archive += archive_header(strf("modules/{:02}-{}", number++, name), S_IFREG | 0644, bytes.size());
    archive += bytes + padding_after(bytes.size());
  }
  return archive;
}

Result<std::string> guest_folder(const StateDirectory& state, const Environment& caller) {
  return absolute_path(caller.get(kGuestVariable).value_or(join_path(state.path(), "guest")));
}

/// Whoever can change the guest sees all that is given to a sandbox.
Result<> check_owner(int folder, const std::string& path) {
  const struct stat status = TRY(stat_of(folder));
  const uid_t systems = TRY(stat_of(TRY(open_at(AT_FDCWD, "/", O_PATH)).get())).st_uid;
  if ((status.st_uid == geteuid() || status.st_uid == systems) && (status.st_mode & S_IWOTH) == 0) return {};
  return fail(strf("another user can change the guest in {}", path),
              strf("set {} to a folder that is yours or root's, and that others cannot write to", kGuestVariable));
}

Result<> append_file(int to, int from) { return copy_rest(from, to, "write the guest's initramfs"); }

}  // namespace

Result<PreparedGuest> find_guest(const StateDirectory& state, const Environment& caller) {
  const std::string path = TRY(guest_folder(state, caller));
  const auto manifest = read_file(AT_FDCWD, join_path(path, kManifest), 4096);
  if (!manifest && manifest.error().errnum == ENOENT)
    return fail("no guest has been prepared in " + path, kPrepareRemedy);
  const std::string text = TRY(manifest);
  TRY(check_owner(TRY(open_at(AT_FDCWD, path, O_PATH)).get(), path));
  const auto words = split(trim(text), ' ');
  const int format = words.size() >= 2 && words[0] == kManifestTitle ? parse_integer<int>(words[1]).value_or(0) : 0;
  if (format > kGuestFormat) {
    return fail(strf("the guest in {} has format {}, from a newer sandboxctl", path, format),
                strf("upgrade sandboxctl, or set {} to another folder and run: {}", kGuestVariable, kPrepareRemedy));
  }
  if (format < kGuestFormat || words.size() != 3)
    return fail(strf("the guest in {} is not usable", path), kPrepareRemedy);
  return PreparedGuest{path, std::string(words[2])};
}

Result<PreparedGuest> prepare_guest(const StateDirectory& state, const Environment& caller,
                                    const std::vector<std::string>& sources, const std::string& work) {
  const std::string path = TRY(guest_folder(state, caller));
  if (mkdir(path.c_str(), 0755) < 0 && errno != EEXIST) return fail_errno(errno, "make " + path);
  const Fd folder = TRY(open_at(AT_FDCWD, path, O_RDONLY | O_DIRECTORY));
  TRY(check_owner(folder.get(), path));

  const InstalledKernel kernel = TRY(find_kernel(sources, work, caller));
  std::vector<std::pair<std::string, std::string>> files;
  const std::string image = TRY(read_file(AT_FDCWD, kernel.image, SIZE_MAX / 2));
  files.emplace_back("vmlinuz", image);
  files.emplace_back("vmlinux", TRY(uncompressed_kernel(image)));
  for (const auto transport : {guest::Transport::kSerial, guest::Transport::kVsock}) {
    std::string archive = TRY(archive_of_modules(kernel, transport));
    files.emplace_back(modules_file(transport), std::move(archive));
  }
  files.emplace_back(kManifest, strf("{} {} {}\n", kManifestTitle, kGuestFormat, kernel.release));

  // The manifest goes first and comes last, so that half a guest is none.
  unlinkat(folder.get(), kManifest, 0);
  for (const auto& [name, content] : files) {
    TRY(publish_file(folder.get(), name, content, 0644, IfExists::kReplace));
    TRY(sys(fchmodat(folder.get(), name.c_str(), 0644, 0), "let a monitor read {}", name));
  }
  return PreparedGuest{path, kernel.release};
}

Result<> write_initramfs(int file, const PreparedGuest& prepared, guest::Transport transport, int init) {
  TRY(append_file(file, TRY(open_at(AT_FDCWD, join_path(prepared.folder, modules_file(transport)), O_RDONLY)).get()));
  const auto size = static_cast<size_t>(TRY(stat_of(init)).st_size);
  TRY(write_all(file, archive_header("init", S_IFREG | 0755, size)));
  TRY(append_file(file, init));
  // QEMU puts it as high as it fits, from the start of a page, and so over the ACPI tables in the last page of memory
  // unless it is whole pages long. The kernel skips the zeros.
  constexpr off_t kPageBytes = 4096;
  const off_t pages = (TRY(stat_of(file)).st_size + kPageBytes - 1) / kPageBytes;
  TRY(sys(ftruncate(file, pages * kPageBytes), "write the guest's initramfs"));
  return {};
}

}  // namespace sandboxctl::hypervisor
