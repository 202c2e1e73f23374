#include "audit/keys.h"

#include <unistd.h>

#include "base/file.h"
#include "base/path.h"
#include "base/random.h"

namespace sandboxctl::audit {
namespace {

constexpr const char* kKeyFolder = "keys";
constexpr const char* kSeedFile = "audit-signing.key";
constexpr const char* kRequestKeyFile = "audit-request.key";
constexpr const char* kPublicKeyFile = "audit-signing.pub";
constexpr size_t kKeyBytes = 32;

Result<Secret> read_key(const StateDirectory& state, int keys, const char* name) {
  auto bytes = read_file(keys, name, kKeyBytes);
  if (bytes && bytes->size() == kKeyBytes) return Secret::take(*bytes);
  const std::string folder = join_path(state.path(), kKeyFolder);
  if (!bytes && bytes.error().errnum != EFBIG) return fail_within(folder, bytes.error());
  return fail(strf("the key {} is damaged", join_path(folder, name)),
              strf("restore it from a backup; or copy {} elsewhere, to verify old logs with --key, and delete the "
                   "damaged key",
                   kPublicKeyFile));
}

Result<Secret> read_or_make_key(const StateDirectory& state, int keys, const char* name) {
  auto key = read_key(state, keys, name);
  if (key || key.error().errnum != ENOENT) return key;
  if (std::string_view(name) == kSeedFile) unlinkat(keys, kPublicKeyFile, 0);  // That of a deleted key.
  std::string fresh = random_bytes(kKeyBytes);
  TRY(publish_file(keys, name, Secret::take(fresh).reveal(), 0600, IfExists::kKeep));
  return read_key(state, keys, name);
}

Result<std::unique_ptr<Signer>> signer_in(const StateDirectory& state, int keys) {
  auto signer = std::make_unique<Signer>(TRY(read_or_make_key(state, keys, kSeedFile)));
  // That file is only a convenience: verifying on this machine starts from the seed.
  if (faccessat(keys, kPublicKeyFile, F_OK, 0) < 0) {
    std::ignore = publish_file(keys, kPublicKeyFile, signer->public_key().pem(), 0644, IfExists::kKeep);
  }
  return signer;
}

}  // namespace

Result<RunKeys> load_run_keys(const StateDirectory& state, const RunId& run) {
  const Fd keys = TRY(state.folder(kKeyFolder));
  auto signer = TRY(signer_in(state, keys.get()));
  const Secret master = TRY(read_or_make_key(state, keys.get(), kRequestKeyFile));
  return RunKeys{std::move(signer), Secret(KeyedHash(master).of(run.str()).bytes())};
}

Result<std::unique_ptr<Signer>> load_signer(const StateDirectory& state) {
  return signer_in(state, TRY(state.folder(kKeyFolder)).get());
}

Result<PublicKey> own_public_key(const StateDirectory& state) {
  const Fd keys = TRY(state.folder(kKeyFolder));
  const auto seed = read_key(state, keys.get(), kSeedFile);
  if (seed) return Signer(*seed).public_key();
  if (seed.error().errnum != ENOENT) return Failure(seed.error());
  return fail(strf("{} has no signing key, so it did not sign this log", state.path()),
              strf("pass --key with a copy of {}/{} from the state directory of the run", kKeyFolder, kPublicKeyFile));
}

Result<PublicKey> read_public_key(const std::string& path) {
  auto key = PublicKey::from_pem(TRY(read_file(AT_FDCWD, path, 16384)));
  if (key) return key;
  return fail_within(path, key.error(),
                     strf("use {}/{} from the state directory of the run", kKeyFolder, kPublicKeyFile));
}

}  // namespace sandboxctl::audit
