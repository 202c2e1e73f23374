#pragma once

/// The two processes of anything that uses the Kubernetes API.
///
/// The first keeps the operator's authority: it reads the kubeconfig and runs exec plugins, and touches no network. The
/// second, the talker, is the same program executed afresh with no environment, and confined as the broker is. It is
/// told where the API server is and its errand, and asks for a credential before each request.

#include "base/link.h"
#include "kube/api.h"

namespace sandboxctl::kube {

/// A talker's only argument.
inline constexpr std::string_view kTalkerMode = "--talker";

/// Starts the talker, and gives it credentials until it ends. It takes `client` over, as its descriptor 3, and dies
/// with the calling thread. After an error there is no talker, and `client` is still the caller's.
Result<> run_talker(Access access, std::string errand, Link& client);

/// The talker's own side.
class Talker {
 public:
  /// For `main`, in kTalkerMode. Once it has succeeded, the process is confined.
  static Result<std::unique_ptr<Talker>> open();
  Talker(const Talker&) = delete;

  const std::string& errand() const { return errand_; }
  http::Loop& loop() { return loop_; }
  Api& api() { return api_; }

 private:
  Talker(Link login, Server server, std::string errand);

  Result<Credential> ask_for_credential(bool was_refused);

  Link login_;
  std::string errand_;
  http::Loop loop_;
  Api api_;
};

}  // namespace sandboxctl::kube
