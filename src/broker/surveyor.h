#pragma once

#include "broker/server_messages.h"
#include "http/stream.h"
#include "mcp/survey.h"

namespace sandboxctl::broker {

/// For `mcp pin`: surveys each server in turn, and writes what it found to the `sandbox-mcp` that has connected.
class Surveyor final : private http::Listener {
 public:
  using BuildOf = std::function<std::vector<policy::PinnedFile>(const std::string& server)>;

  /// `loop` and `policy` outlive it.
  Surveyor(http::Loop& loop, Fd client, const policy::Mcp& policy, mcp::Connect connect, BuildOf build_of);
  Surveyor(const Surveyor&) = delete;
  Surveyor& operator=(const Surveyor&) = delete;
  virtual ~Surveyor() = default;

 private:
  void on_ready() override;
  void survey_next();

  http::Loop& loop_;
  http::Stream client_;
  const policy::Mcp& policy_;
  mcp::Connect connect_;
  BuildOf build_of_;
  std::vector<Surveyed> found_;
  std::unique_ptr<mcp::Survey> survey_;
  http::Loop::Timer next_;
  bool complete_ = false;
};

}  // namespace sandboxctl::broker
