#include "certificates/authority.h"

#include "base/file.h"
#include "base/path.h"
#include "base/wire.h"
#include "certificates/trust_stores.h"
#include "certificates/x509.h"

namespace sandboxctl::certificates {
namespace {

constexpr const char* kFolder = "certificates";

/// The number is the format's. Releases that differ in it keep separate authorities.
constexpr const char* kFile = "authority.1";
constexpr size_t kMaxFileBytes = 65536;

constexpr std::chrono::days kRootBackdating{2};
constexpr std::chrono::days kRootRenewalAge{365};
constexpr std::chrono::days kRootLifetime{5 * 366};

/// All in one file, so that no reader can get the key of one authority and the certificate of another.
struct Stored {
  std::chrono::seconds made;
  Authority authority;
  Encodings encodings;
};

/// Nothing if the file is damaged or its dates do not suit `now`.
Result<std::optional<Stored>> read_authority(int folder, std::chrono::seconds now) {
  std::string bytes = TRY(read_file(folder, kFile, kMaxFileBytes));
  auto stored = wire::decode<Stored>(Secret::take(bytes).reveal());
  if (!stored || stored->made <= now - kRootRenewalAge || stored->made > now + kRootBackdating / 2) return std::nullopt;
  return std::optional(std::move(*stored));
}

Result<Stored> publish_authority(int folder, const Secret& made, IfExists if_exists) {
  Stored stored = TRY(wire::decode<Stored>(made.reveal()));
  TRY(publish_file(folder, kFile, made.reveal(), 0600, if_exists));
  return stored;
}

Result<Stored> current_authority(int folder, std::chrono::seconds now, const AuthorityMaker& make) {
  auto found = read_authority(folder, now);
  if (!found && found.error().errnum == ENOENT) {
    TRY(publish_authority(folder, TRY(make(now)), IfExists::kKeep));
    found = read_authority(folder, now);
  }
  if (auto usable = TRY(std::move(found))) return std::move(*usable);
  // Runs that race here each use their own, and the last one's stays. That harms none: trust ends with the run.
  return publish_authority(folder, TRY(make(now)), IfExists::kReplace);
}

}  // namespace

Result<Secret> make_authority(std::chrono::seconds now) {
  const Key key = TRY(make_key());
  const Certificate root = TRY(make_root(*key, {now - kRootBackdating, now + kRootLifetime}));
  Stored stored{.made = now};
  stored.authority.certificate = TRY(to_pem(*root));
  stored.authority.key = TRY(to_pem(*key));
  stored.encodings = TRY(encode_for_stores(*root, now));
  std::string bytes = wire::encode(stored);
  return Secret::take(bytes);
}

Result<Trust> load_trust(const StateDirectory& state, const Clock& clock, const AuthorityMaker& make) {
  const Fd folder = TRY(state.folder(kFolder));
  auto stored = current_authority(folder.get(), std::chrono::floor<std::chrono::seconds>(clock.since_epoch()), make);
  if (!stored) {
    return fail_within("the sandbox's certificate authority", stored.error(),
                       strf("see that {} can be written; it is safe to remove", join_path(state.path(), kFolder)));
  }
  auto files = trust_files(stored->authority.certificate, stored->encodings);
  return Trust{std::move(stored->authority), std::move(files), trust_variables()};
}

}  // namespace sandboxctl::certificates
