#pragma once

#include <sys/socket.h>
#include <sys/un.h>

#include <map>

#include "base/link.h"
#include "base/poller.h"
#include "base/state.h"
#include "supervisor/control_messages.h"

namespace sandboxctl::supervisor {

/// The state directory's folder of control sockets. Each is named by its run's id.
inline constexpr const char* kControlFolder = "control";

/// The address of `name` in an open folder. It is short enough however long the folder's path is.
sockaddr_un control_address(int folder, const std::string& name);

/// Removes the sockets that killed runs have left in the folder, and gives the names of the others, sorted.
Result<std::vector<std::string>> sweep_control_sockets(int folder);

/// A run's control socket. No sandbox sees the state directory, and only the user who started the run is served.
class ControlSocket {
 public:
  /// Call it once, now or later. It does nothing if the client has gone. It must not outlive the ControlSocket.
  using Reply = std::function<void(const ControlReply&)>;
  /// An error ends the run; one that is the client's goes into the reply. `peer` is the kernel's word.
  using Handler = std::function<Result<>(const ControlRequest&, const ucred& peer, Reply)>;
  /// Takes the connection over.
  using Adopter = std::function<Result<>(const LastingRequest&, const ucred& peer, Fd connection)>;

  /// Clients that connect before serve() wait for it.
  static Result<std::unique_ptr<ControlSocket>> listen(const StateDirectory& state, std::string run);
  ControlSocket(const ControlSocket&) = delete;
  ControlSocket& operator=(const ControlSocket&) = delete;
  ~ControlSocket();

  /// No Reply may be called once `poller` has gone.
  Result<> serve(Poller& poller, Handler handler, Adopter adopter);

 private:
  struct Client {
    Link link;
    ucred peer;
    bool asked = false;
  };

  ControlSocket(Fd folder, std::string run, Fd socket)
      : folder_(std::move(folder)), run_(std::move(run)), socket_(std::move(socket)) {}

  Result<> accept_client();
  Result<> hear(uint64_t number);
  void reply(uint64_t number, const ControlReply& message);
  void write_reply(uint64_t number);
  void drop(uint64_t number);

  Fd folder_;
  std::string run_;
  Fd socket_;
  Poller* poller_ = nullptr;
  Handler handler_;
  Adopter adopter_;
  std::map<uint64_t, Client> clients_;
  uint64_t last_number_ = 0;
};

}  // namespace sandboxctl::supervisor
