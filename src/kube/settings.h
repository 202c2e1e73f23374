#pragma once

#include <chrono>

#include "base/environment.h"
#include "kube/protocol.h"

namespace sandboxctl::kube {

/// Where pods go and what they are made of, from the SANDBOXCTL_KUBE_* variables of docs/kubernetes.md.
struct Settings {
  std::string pods_namespace;
  std::string canary_namespace;
  std::string runtime_class;
  std::string image;
  std::string init_image;
  std::chrono::seconds start_patience{120};
  std::string labels;  ///< NAME=VALUE, between commas.
  std::string priority_class;
};

/// The namespace that a variable names, checked so that it can stand in a path.
Result<std::string> namespace_in(const Environment& caller, const char* variable, const std::string& otherwise);

/// `usual_namespace` is that of the kubeconfig's context, or of the service account.
Result<Settings> read_settings(const Environment& caller, const Order& order, const std::string& usual_namespace);

}  // namespace sandboxctl::kube
