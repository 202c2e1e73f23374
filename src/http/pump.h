#pragma once

#include "http/stream.h"

namespace sandboxctl::http {

enum class Pumped {
  kOpen,     ///< More may follow.
  kEnded,    ///< `from` has ended, and all of it is sent.
  kRefused,  ///< `to` takes no more.
};

/// Moves what it can from one stream to the other, unread.
inline Pumped pump(Stream& from, Stream& to) {
  for (;;) {
    to.output() += from.input();
    from.consume(from.input().size());
    if (!to.flush()) return Pumped::kRefused;
    if (!to.has_room()) return Pumped::kOpen;
    const Stream::Input input = from.read();
    if (input == Stream::Input::kArrived) continue;
    return input == Stream::Input::kNothing || to.unsent() > 0 ? Pumped::kOpen : Pumped::kEnded;
  }
}

}  // namespace sandboxctl::http
