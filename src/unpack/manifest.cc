// The formats are in OCI's image-spec (image-layout.md, image-index.md, manifest.md, config.md) and in Docker's.

#include "unpack/manifest.h"

#include <unistd.h>

#include <algorithm>

#include "base/beneath.h"
#include "base/file.h"
#include "base/loose_json.h"
#include "base/path.h"
#include "images/in_root.h"
#include "unpack/digest.h"

namespace sandboxctl::unpack {
namespace {

using namespace loose_json;
using Tag = std::optional<std::string>;

#if defined(__x86_64__)
constexpr std::string_view kPlatform = "linux/amd64";
#elif defined(__aarch64__)
constexpr std::string_view kPlatform = "linux/arm64";
#else
#error "name this architecture as OCI does"
#endif

constexpr size_t kMaxDocumentBytes = size_t{4} << 20;
constexpr size_t kMaxEnvironmentBytes = size_t{128} << 10;
constexpr size_t kMaxLayers = 512;
constexpr int kMaxIndexDepth = 8;

bool has_entry(int folder, const std::string& name) {
  return open_beneath(folder, name, O_PATH | O_NOFOLLOW).has_value();
}

Result<std::string> read_blob(int layout, const Blob& blob) {
  auto text = read_all(TRY(open_blob(layout, {blob.path, std::nullopt, blob.size})).get(), kMaxDocumentBytes);
  if (!text) return fail_within(blob.path, text.error());
  if (blob.digest && Digest::of(*text) != blob.digest)
    return fail(blob.path + " does not match its digest", "fetch the image again");
  return text;
}

Result<Json> read_document(int layout, const Blob& blob) {
  auto document = parse_json(TRY(read_blob(layout, blob)));
  return document ? std::move(document) : fail_within(blob.path, document.error());
}

Result<Blob> blob_of(const Json& descriptor) {
  const std::string_view digest = text_of(member(descriptor, "digest"));
  const int64_t* size = member(descriptor, "size").if_int64();
  if (!images::is_digest(digest)) return fail(strf("'{}' is not a SHA-256 digest", digest.substr(0, 80)));
  if (size == nullptr || *size < 0) return fail(strf("the descriptor of {} has no size", digest));
  return Blob{strf("blobs/sha256/{}", digest.substr(images::kDigestPrefix.size())), std::string(digest), *size};
}

/// `docker save` names a file for its digest: HEX.json, or blobs/sha256/HEX.
Blob blob_at(const Json& path) {
  Blob blob{std::string(text_of(path))};
  std::string name = blob.path.substr(blob.path.find_last_of("/:") + 1);
  if (name.ends_with(".json")) name.resize(name.size() - 5);
  if (name.insert(0, images::kDigestPrefix); images::is_digest(name)) blob.digest = name;
  return blob;
}

std::string platform_of(const Json& holder) {
  return strf("{}/{}", text_of(member(holder, "os")), text_of(member(holder, "architecture")));
}

/// One of the images that a source offers, and the names by which it can be chosen.
struct Offer {
  const Json* entry;
  std::vector<std::string> tags;
};

std::string list_some(std::vector<std::string> words) {
  words.resize(std::min<size_t>(words.size(), 20));
  return words.empty() ? "none" : join(words, ", ").substr(0, 2000);
}

Result<std::vector<const Json*>> choose(const std::vector<Offer>& offers, const Tag& tag) {
  std::vector<const Json*> chosen;
  std::vector<std::string> all;
  const Offer* first = nullptr;
  bool ambiguous = false;
  for (const Offer& offer : offers) {
    all.insert(all.end(), offer.tags.begin(), offer.tags.end());
    const auto is_it = [&](const std::string& one) {
      return one == *tag || one.ends_with(":" + *tag) || one.ends_with("/" + *tag);
    };
    if (tag && std::ranges::none_of(offer.tags, is_it)) continue;
    if (first == nullptr) first = &offer;
    // Under one name there may be an image for each platform, and one image may have several names.
    const Json& digest = member(*offer.entry, "digest");
    const bool is_same = &offer == first || (!digest.is_null() &&
                                             (offer.tags == first->tags || digest == member(*first->entry, "digest")));
    ambiguous |= !is_same;
    chosen.push_back(offer.entry);
  }
  if (!chosen.empty() && !ambiguous) return chosen;
  return fail(ambiguous ? "it holds several images" : "it holds no such image",
              "choose with --tag; it has: " + list_some(all));
}

Result<Blob> choose_platform(const std::vector<const Json*>& descriptors) {
  std::vector<std::string> others;
  for (const Json* descriptor : descriptors) {
    const Json& platform = member(*descriptor, "platform");
    const std::string_view variant = text_of(member(platform, "variant"));
    // A later variant needs instructions that this processor may lack.
    const bool is_baseline = variant.empty() || variant == "v1" || variant == "v8";
    if (platform.is_null() || (platform_of(platform) == kPlatform && is_baseline)) return blob_of(*descriptor);
    others.push_back(strf("{}{}{}", platform_of(platform), variant.empty() ? "" : "/", variant));
  }
  return fail(strf("it has no image for {}, only for: {}", kPlatform, list_some(others)),
              "build one for this platform");
}

struct Parts {
  Blob configuration;
  std::vector<Blob> layers;
};

Result<Parts> find_in_oci_layout(int layout, const Tag& tag) {
  if (!text_of(member(TRY(read_document(layout, {"oci-layout"})), "imageLayoutVersion")).starts_with("1.")) {
    return fail("this release does not know its imageLayoutVersion", "upgrade sandboxctl");
  }
  const Json index = TRY(read_document(layout, {"index.json"}));
  std::vector<Offer> offers;
  for (const Json& descriptor : elements(member(index, "manifests"))) {
    if (platform_of(member(descriptor, "platform")) == "unknown/unknown") continue;  // An attestation.
    offers.push_back({&descriptor});
    for (const char* key : {"org.opencontainers.image.ref.name", "io.containerd.image.name"}) {
      if (const auto name = text_of(member(member(descriptor, "annotations"), key)); !name.empty())
        offers.back().tags.emplace_back(name);
    }
  }
  Json document = TRY(read_document(layout, TRY(choose_platform(TRY(choose(offers, tag))))));
  for (int depth = 0; member(document, "manifests").is_array(); ++depth) {
    if (depth == kMaxIndexDepth) return fail("its indexes are nested too deeply");
    std::vector<const Json*> descriptors;
    std::ranges::transform(elements(member(document, "manifests")), std::back_inserter(descriptors),
                           [](const Json& one) { return &one; });
    document = TRY(read_document(layout, TRY(choose_platform(descriptors))));
  }
  Parts parts;
  parts.configuration = TRY(blob_of(member(document, "config")));
  for (const Json& layer : elements(member(document, "layers"))) parts.layers.push_back(TRY(blob_of(layer)));
  return parts;
}

Result<Parts> find_in_docker_archive(int layout, const Tag& tag) {
  const Json list = TRY(read_document(layout, {"manifest.json"}));
  if (!list.is_array())
    return fail("manifest.json is not a list of images", "make it with `docker save`, or as an OCI layout");
  std::vector<Offer> offers;
  for (const Json& image : elements(list)) {
    offers.push_back({&image});
    for (const Json& name : elements(member(image, "RepoTags"))) offers.back().tags.emplace_back(text_of(name));
  }
  const Json* image = TRY(choose(offers, tag)).front();
  Parts parts{blob_at(member(*image, "Config"))};
  std::ranges::transform(elements(member(*image, "Layers")), std::back_inserter(parts.layers), blob_at);
  return parts;
}

Result<> read_settings(const Json& settings, images::Description& description) {
  size_t bytes = 0;
  for (const Json& variable : elements(member(settings, "Env"))) {
    const std::string_view text = text_of(variable);
    if (!text.contains('=') || text.starts_with('=') || text.contains('\0'))
      return fail("an entry of Env is not NAME=VALUE");
    bytes += text.size();
    if (bytes > kMaxEnvironmentBytes) return fail(strf("Env is larger than {} bytes", kMaxEnvironmentBytes));
    description.environment.emplace_back(text);
  }
  const std::string directory = normal_path(strf("/{}", text_of(member(settings, "WorkingDir"))));
  if (directory.contains('\0')) return fail("WorkingDir is not a path");
  if (directory != "/") description.directory = directory;
  return {};
}

}  // namespace

bool is_layout(int folder) {
  return has_entry(folder, "oci-layout") ||
         (has_entry(folder, "manifest.json") && !has_entry(folder, "usr") && !has_entry(folder, "bin"));
}

Result<Fd> open_blob(int layout, const Blob& blob) {
  if (blob.path.contains('\0')) return fail("a blob's name is not a path");
  // `docker save` stores a layer that is used twice as a link.
  Fd file = TRY(open_beneath(layout, TRY(images::resolve_in_root(layout, blob.path)), O_RDONLY));
  const struct stat status = TRY(stat_of(file.get()));
  if (!S_ISREG(status.st_mode)) return fail(strf("'{}' is not a regular file", blob.path));
  if (blob.size && *blob.size != static_cast<uint64_t>(status.st_size)) {
    return fail(strf("{} has {} bytes, and should have {}", blob.path, status.st_size, *blob.size),
                "fetch the image again");
  }
  if (!blob.digest) return file;
  Digest digest;
  std::string buffer(size_t{256} << 10, '\0');
  while (const ssize_t count = TRY(sys(read(file.get(), buffer.data(), buffer.size()), "read {}", blob.path))) {
    digest.add({buffer.data(), static_cast<size_t>(count)});
  }
  if (digest.finish() != blob.digest) return fail(blob.path + " does not match its digest", "fetch the image again");
  TRY(sys(lseek(file.get(), 0, SEEK_SET), "rewind {}", blob.path));
  return file;
}

Result<Manifest> read_manifest(int layout, const Tag& tag) {
  // Docker now writes both forms in one archive. Its own lists only the platform that was saved.
  const Parts parts =
      TRY(has_entry(layout, "manifest.json") ? find_in_docker_archive(layout, tag) : find_in_oci_layout(layout, tag));
  const std::string text = TRY(read_blob(layout, parts.configuration));
  const auto configuration = parse_json_object(text);
  if (!configuration) return fail_within("its configuration", configuration.error());
  if (const std::string platform = platform_of(*configuration); platform != kPlatform) {
    return fail(strf("it is for {}, and this machine is {}", platform.substr(0, 80), kPlatform),
                "build one for this platform");
  }
  const auto diff_ids = elements(member(member(*configuration, "rootfs"), "diff_ids"));
  if (diff_ids.size() != parts.layers.size()) {
    return fail(strf("it has {} layers and {} diff ids", parts.layers.size(), diff_ids.size()));
  }
  if (diff_ids.size() > kMaxLayers) return fail(strf("it has more than {} layers", kMaxLayers));

  Manifest manifest{{.digest = Digest::of(text)}};
  TRY(read_settings(member(*configuration, "config"), manifest.description));
  manifest.layers.reserve(diff_ids.size());
  for (size_t i = 0; i < diff_ids.size(); ++i)
    manifest.layers.push_back({parts.layers[i], std::string(text_of(diff_ids[i]))});
  return manifest;
}

}  // namespace sandboxctl::unpack
