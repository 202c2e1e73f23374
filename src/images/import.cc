#include "images/import.h"

#include <unistd.h>

#include <algorithm>

#include "base/file.h"
#include "base/memory_file.h"
#include "base/path.h"
#include "base/process.h"
#include "base/program.h"
#include "base/wire.h"
#include "channel/traced_path.h"
#include "images/registry.h"

namespace sandboxctl::images {
namespace {

Result<Unpacked> run_unpacker(const std::string& program, const Job& job, int source, const WorkFolder& work) {
  const Fd input = TRY(file_in_memory(wire::encode(job)));
  const Fd output = TRY(file_in_memory());
  static_assert(kSourceFd == 3 && kWorkFd == 4);
  Process process = TRY(Process::spawn({.program = program,
                                        .arguments = {kUnpackProgram},
                                        .descriptors = {input.get(), output.get(), -1, source, work.fd.get()},
                                        .directory = "/"}));
  if (!process.ends_within(std::chrono::seconds(job.limits.seconds))) {
    return fail(strf("unpacking it took more than {} s", job.limits.seconds), "if that is expected, raise --timeout");
  }
  if (const ExitStatus status = process.wait(); status.as_shell_status() != 0) {
    return fail(strf("{} {}", kUnpackProgram, status.describe()), "check that the source is a sound archive");
  }
  TRY(sys(lseek(output.get(), 0, SEEK_SET), "rewind a file"));
  Answer answer = TRY(wire::decode<Answer>(TRY(read_all(output.get(), kMaxMessageBytes))));
  if (auto* error = std::get_if<Error>(&answer)) return Failure(std::move(*error));
  Unpacked& unpacked = std::get<Unpacked>(answer);
  if (!is_digest(unpacked.description.digest)) return fail("the unpacker gave no digest");
  return std::move(unpacked);
}

Result<Fd> open_local_source(const std::string& source, const StateDirectory& state) {
  if (source == "-") {
    if (isatty(STDIN_FILENO) != 0) return fail("standard input is a terminal", "pipe an archive in");
    return duplicate(STDIN_FILENO);
  }
  auto opened = open_at(AT_FDCWD, source, O_RDONLY);
  if (!opened) {
    return Failure(Error{opened.error().message, "give an archive, a folder, or docker://REFERENCE for a registry"});
  }
  if (S_ISDIR(TRY(stat_of(opened->get())).st_mode)) {
    const std::string own = TRY(channel::trace_path(state.path())).found.path;
    const std::string folder = TRY(channel::trace_path(source)).found.path;
    if (path_beneath(own, folder) || path_beneath(folder, own)) {
      return fail("it overlaps the state directory, whose keys no sandbox may see", "import a folder elsewhere");
    }
  }
  return opened;
}

Result<Imported> unpack_into_store(const ImportRequest& request, const Store& store, const StateDirectory& state,
                                   const Environment& caller, const Clock& clock) {
  const std::string program = TRY(sibling_program(kUnpackProgram));
  if (access(program.c_str(), X_OK) < 0)
    return fail(program + " is missing", "install sandboxctl's programs in one folder");

  const bool is_local = access(request.source.c_str(), F_OK) == 0;
  const auto reference = is_local ? std::nullopt : registry_reference(request.source);
  Name origin{.source = reference.value_or(request.source)};
  if (is_local) origin.source = TRY(absolute_path(request.source));
  Fd source;
  if (reference) {
    if (request.tag) return fail("--tag is for an archive or a layout", "put the tag in the reference, as in NAME:TAG");
    WorkFolder download = TRY(store.make_work_folder());
    TRY(fetch(*reference, download, request.limits, program, caller));
    source = std::move(download.fd);
  } else {
    source = TRY(open_local_source(request.source, state));
  }

  // Held, so that what the unpacker finds cached is still there at the end.
  std::vector<Fd> held;
  Job job{request.limits, request.tag};
  for (const std::string& name : TRY(store.names())) {
    auto image = store.find(name);
    if (!image || std::ranges::count(job.cached, image->origin.digest) != 0) continue;
    job.cached.push_back(image->origin.digest);
    held.push_back(std::move(image->lock));
  }

  const WorkFolder work = TRY(store.make_work_folder());
  Unpacked unpacked = TRY(run_unpacker(program, job, source.get(), work));
  origin.digest = unpacked.description.digest;
  origin.imported = std::chrono::duration_cast<std::chrono::seconds>(clock.since_epoch()).count();
  TRY(store.commit(request.name, origin, unpacked.description, work));
  Image image = TRY(store.find(request.name));
  return Imported{std::move(image), std::ranges::count(job.cached, origin.digest) != 0, std::move(unpacked.notes)};
}

}  // namespace

Result<Imported> import_image(const ImportRequest& request, const StateDirectory& state, const Environment& caller,
                              const Clock& clock) {
  TRY(check_name(request.name));
  const Store store = TRY(Store::open(state));
  TRY(store.sweep());
  auto imported = unpack_into_store(request, store, state, caller, clock);
  const auto swept = store.sweep();
  if (!imported) return fail_within("cannot import " + request.source, imported.error());
  if (!swept) imported->notes.push_back(swept.error().message);
  return imported;
}

}  // namespace sandboxctl::images
