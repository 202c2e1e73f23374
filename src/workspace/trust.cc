#include "workspace/trust.h"

#include <unistd.h>

#include <algorithm>

#include "base/file.h"
#include "base/text.h"
#include "workspace/tenant.h"

namespace sandboxctl::workspace {
namespace {

Result<Fd> trusted_folder(const Store& store) { return open_store_folder(store.place()->folder.get(), "trusted"); }

Result<std::string> checked_fingerprint(const std::string& text) {
  if (Digest::parse(to_lower(text))) return to_lower(text);
  return fail(strf("'{}' is not a fingerprint", text.substr(0, 100)),
              "give the 64 hex digits that `sandboxctl workspace trust` prints on the signer's machine");
}

}  // namespace

Result<std::string> own_fingerprint(const Store& store) { return store.place()->signer->public_key().hex(); }

Result<std::vector<std::string>> trusted_signers(const Store& store) {
  const Fd folder = TRY(trusted_folder(store));
  std::vector<std::string> fingerprints;
  for (DirectoryEntry& entry : TRY(list_directory(folder.get()))) {
    if (Digest::parse(entry.name)) fingerprints.push_back(std::move(entry.name));
  }
  std::ranges::sort(fingerprints);
  return fingerprints;
}

Result<bool> is_trusted(const Store& store, const std::string& fingerprint) {
  if (fingerprint == TRY(own_fingerprint(store))) return true;
  return std::ranges::binary_search(TRY(trusted_signers(store)), fingerprint);
}

Result<> trust_signer(const Store& store, const std::string& fingerprint) {
  const std::string name = TRY(checked_fingerprint(fingerprint));
  const Fd folder = TRY(trusted_folder(store));
  return publish_file(folder.get(), name, "", 0600, IfExists::kKeep);
}

Result<> distrust_signer(const Store& store, const std::string& fingerprint) {
  const std::string name = TRY(checked_fingerprint(fingerprint));
  const Fd folder = TRY(trusted_folder(store));
  if (unlinkat(folder.get(), name.c_str(), 0) < 0) {
    return errno == ENOENT ? fail(strf("{} is not among the trusted keys", name)) : fail_errno(errno, "remove " + name);
  }
  TRY(sys(fsync(folder.get()), "sync the trusted keys"));
  return {};
}

}  // namespace sandboxctl::workspace
