#include "tiers/systemd.h"

#include <dlfcn.h>
#include <systemd/sd-bus.h>
#include <unistd.h>

#include <memory>

#include "base/account.h"
#include "base/text.h"

namespace sandboxctl::tiers {
namespace {

std::string caller_name() {
  const auto account = own_account();
  return account ? account->name : strf("{}", geteuid());
}

/// The manager's own socket, which is there whether or not a session bus is. cron sets no XDG_RUNTIME_DIR.
std::string manager_socket(const Environment& caller) {
  if (geteuid() == 0) return "/run/systemd/private";
  return caller.get("XDG_RUNTIME_DIR").value_or(strf("/run/user/{}", geteuid())) + "/systemd/private";
}

/// Any byte of a D-Bus address may be written as %XX.
std::string bus_address(std::string_view socket) {
  std::string address = "unix:path=";
  for (const char& byte : socket) address += "%" + to_hex({&byte, 1});
  return address;
}

}  // namespace

// libsystemd is loaded here and not at start, since most runs need no scope and some hosts have no systemd.
#define SYSTEMD_CALL(function) reinterpret_cast<decltype(&(function))>(dlsym(library, #function))

Result<> request_delegated_scope(const std::string& unit, const Environment& caller) {
  const std::string socket = manager_socket(caller);
  if (access(socket.c_str(), F_OK) < 0)
    return Failure(Error{"no systemd manager is running for this user", {}, ENOENT});
  void* library = dlopen("libsystemd.so.0", RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) return fail("cannot load libsystemd.so.0", "install it: sudo apt-get install libsystemd0");

  sd_bus* opened = nullptr;
  int result = SYSTEMD_CALL(sd_bus_new)(&opened);
  const std::unique_ptr<sd_bus, decltype(&sd_bus_close_unref)> bus(opened, SYSTEMD_CALL(sd_bus_close_unref));
  if (result >= 0) result = SYSTEMD_CALL(sd_bus_set_address)(opened, bus_address(socket).c_str());
  if (result >= 0) result = SYSTEMD_CALL(sd_bus_start)(opened);
  if (result < 0) return fail_errno(-result, "connect to systemd at " + socket);

  // Process 0 is the sender, which is right in any PID namespace.
  sd_bus_error error{};
  result = SYSTEMD_CALL(sd_bus_call_method)(opened, "org.freedesktop.systemd1", "/org/freedesktop/systemd1",
                                            "org.freedesktop.systemd1.Manager", "StartTransientUnit", &error, nullptr,
                                            "ssa(sv)a(sa(sv))", unit.c_str(), "fail", 4,  //
                                            "Description", "s", "sandboxctl run",         //
                                            "PIDs", "au", 1, 0U,                          //
                                            "Delegate", "b", 1,                           //
                                            "CollectMode", "s", "inactive-or-failed", 0);
  const std::string said = error.message != nullptr ? error.message : "no reason given";
  SYSTEMD_CALL(sd_bus_error_free)(&error);
  if (result < 0) return fail("systemd refused to make a scope: " + said);
  return {};
}

#undef SYSTEMD_CALL

bool host_runs_systemd() { return access("/run/systemd/system", F_OK) == 0; }

bool caller_lingers() { return access(("/var/lib/systemd/linger/" + caller_name()).c_str(), F_OK) == 0; }

std::string linger_command() { return "sudo loginctl enable-linger " + shell_word(caller_name()); }

}  // namespace sandboxctl::tiers
