#pragma once

#include <span>

#include "base/fd.h"

namespace sandboxctl::confine {

/// The rules of each are in syscall_rules.h.
enum class Filter {
  kSandbox,      ///< For init and the workload.
  kNoSetIdBits,  ///< On top of kSandbox: no file can be made setuid or setgid.
  kTraced,       ///< Beside kSandbox, where init traces all: each exec stops for it, and no process escapes it.
  kRunsc,        ///< For runsc, to hasten its start. It guards nothing.
  kBroker,
  kServerFront,  ///< For the process that faces the network in `serve`.
  kPeerRelay,    ///< For the process that joins a replica of `serve` to the others.
  kMcpFront,     ///< For the process that speaks to the client of `mcp serve`.
  kParser,       ///< For a process that turns bytes in its memory into bytes on a pipe.
  kUnpacker,     ///< For the program that unpacks images.
  kFileServer,   ///< For the helper that shows files to a microVM.
  kFileMirror,   ///< For the helper that also takes files back from one.
};

/// Puts the calling thread, and all that it starts, under the filter for good. Call drop_privileges() first.
Result<> apply_filter(Filter filter);

/// Likewise for several, joined into one, since a kernel takes milliseconds over each that it is given. The first that
/// does not allow a call answers it, so kTraced must come last.
Result<> apply_filters(std::span<const Filter> filters);

/// Likewise makes each exec wait for an answer on the seccomp listener that this gives. Once that is closed, they fail.
Result<Fd> gate_execs();

}  // namespace sandboxctl::confine
