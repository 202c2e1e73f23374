#include "cli/kept_output.h"

#include <unistd.h>

#include <algorithm>
#include <array>

#include "base/claim.h"
#include "base/file.h"

namespace sandboxctl::cli {
namespace {

constexpr size_t kEndedOutputsKept = 100;

void remove_old_outputs(int all) {
  std::vector<std::pair<time_t, std::string>> ended;
  sweep_unclaimed_folders(all, "", [&](const std::string& name) {
    struct stat status{};
    if (fstatat(all, name.c_str(), &status, AT_SYMLINK_NOFOLLOW) == 0) ended.emplace_back(status.st_mtime, name);
  });
  std::ranges::sort(ended, std::greater());
  for (size_t i = kEndedOutputsKept; i < ended.size(); ++i) {
    const std::string& name = ended[i].second;
    const auto folder = open_at(all, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW);
    const auto parts = folder ? list_directory(folder->get()) : Failure(folder.error());
    if (!parts) continue;
    for (const DirectoryEntry& part : *parts) unlinkat(folder->get(), part.name.c_str(), 0);
    unlinkat(all, name.c_str(), AT_REMOVEDIR);
  }
}

}  // namespace

Result<OutputKeeper> OutputKeeper::make(const StateDirectory& state, const std::string& run) {
  const Fd all = TRY(state.folder(kOutputFolder));
  OutputKeeper keeper(TRY(make_claimed_folder(all.get(), run, 0700)));
  TRY(keeper.start_part());
  remove_old_outputs(all.get());
  return keeper;
}

Result<> OutputKeeper::start_part() {
  if (next_part_ >= 2) unlinkat(folder_.get(), std::to_string(next_part_ - 2).c_str(), 0);
  part_ = TRY(open_at(folder_.get(), std::to_string(next_part_), O_WRONLY | O_CREAT | O_EXCL, 0600));
  ++next_part_;
  room_ = kOutputPartBytes;
  return {};
}

void OutputKeeper::keep_all(int from) {
  std::array<char, 65536> buffer;
  for (ssize_t count = 0; (count = uninterrupted([&] { return read(from, buffer.data(), buffer.size()); })) > 0;) {
    std::string_view bytes(buffer.data(), static_cast<size_t>(count));
    while (!bytes.empty() && (room_ > 0 || start_part())) {
      const std::string_view piece = bytes.substr(0, room_);
      std::ignore = write_all(part_.get(), piece);
      room_ -= piece.size();
      bytes.remove_prefix(piece.size());
    }
  }
  futimens(folder_.get(), nullptr);  // Output is removed in the order in which the runs ended.
}

}  // namespace sandboxctl::cli
