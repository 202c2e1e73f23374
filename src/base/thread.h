#pragma once

#include <csignal>
#include <functional>
#include <system_error>
#include <thread>

#include "base/result.h"

namespace sandboxctl {

/// A thread that no signal is delivered to. A template, so that a program without threads links none of it.
template <class Thread = std::thread>
Result<Thread> start_thread(std::move_only_function<void()> work) {
  // A thread starts with its maker's mask.
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  Result<Thread> thread;
  try {
    thread = Thread(std::move(work));
  } catch (const std::system_error& error) {
    thread = fail_errno(error.code().value(), "start a thread");
  }
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  return thread;
}

}  // namespace sandboxctl
