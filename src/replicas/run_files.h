#pragma once

#include "manager/storage.h"

namespace sandboxctl::replicas {

/// Whose each audit log is. There is one of these for each log that is kept, which is too many for the cluster, so they
/// are beside the logs, in the state directory:
///
///   replicas/runs/AB/RUN                            the record; AB is how RUN starts
///   replicas/tenants/TENANT/STARTED-SANDBOX-RUN     empty, for listing
///
/// The calls are those of manager::Storage.
class RunFiles {
 public:
  static Result<RunFiles> open(const StateDirectory& state);

  Result<> put(const manager::RunRecord& run) const;
  Result<std::optional<manager::RunRecord>> find(const std::string& run) const;
  Result<std::vector<manager::RunRecord>> of(const std::string& tenant, const std::string& sandbox, size_t most) const;
  Result<std::vector<std::string>> ids(const std::string& after, size_t most) const;
  Result<> remove(const std::string& run) const;

 private:
  RunFiles(Fd runs, Fd tenants) : runs_(std::move(runs)), tenants_(std::move(tenants)) {}

  Fd runs_;
  Fd tenants_;
};

}  // namespace sandboxctl::replicas
