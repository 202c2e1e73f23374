// An image is read-only, and the sandbox's own mount points and files have to appear among its files. So the folders
// that lead to something of ours are made afresh on the root's tmpfs, and each of their other entries is mounted there,
// or made again if it is a link. Unlike an overlay, that works on every tier and every file system.

#include <algorithm>
#include <set>

#include "base/beneath.h"
#include "base/file.h"
#include "base/path.h"
#include "tiers/container_plan.h"
#include "tiers/host_root.h"

namespace sandboxctl::tiers {
namespace {

constexpr size_t kMaxImageMounts = 512;
constexpr size_t kMaxImageLinks = 4096;

/// Links such as /lib to usr/lib. The plan follows them for grants; any other could lead a grant past its denials.
Result<std::vector<channel::GeneratedLink>> merged_usr_links(int image) {
  const auto is_system_folder = [](const std::string& path) {
    return parent_path(path) == "/" && is_in_host_root(path);
  };
  std::vector<channel::GeneratedLink> links;
  for (const auto& [name, type] : TRY(list_directory(image))) {
    if (type != S_IFLNK || name == "usr" || !is_system_folder("/" + name)) continue;
    std::string target = TRY(read_link(image, name));
    const std::string within = "/" + last_component(normal_path("/" + target));
    if (is_system_folder(within) && (target == "usr" + within || target == "/usr" + within)) {
      links.push_back({"/" + name, std::move(target)});
    }
  }
  return links;
}

class ImageSurvey {
 public:
  ImageSurvey(const Image& image, int folder) : folder_(folder), root_{.prefix = image.folder.path} {}

  /// `own` is the plan of the same sandbox with no files in its root.
  void make_way_for(const channel::ContainerPlan& own) {
    // Without the hundreds of links in its certs, an image trusts what the host's view does, and starts sooner.
    for (const char* path : {"/proc", "/dev", "/sys", "/etc/ssl/certs"}) reserve(path);
    const auto is_in_a_mount = [&](const std::string& path) {
      return std::ranges::any_of(
          own.mounts, [&](const channel::Mount& mount) { return path_beneath(path, mount.target).has_value(); });
    };
    for (const channel::Mount& mount : own.mounts) {
      if (!is_in_a_mount(parent_path(mount.target)) && !has_mount_point_for(mount)) reserve(mount.target);
    }
    for (const channel::GeneratedFile& file : own.files) {
      if (!is_in_a_mount(file.path)) reserve(file.path);
    }
    for (const channel::GeneratedLink& link : own.links) {
      if (!is_in_a_mount(link.path)) reserve(link.path);
    }
  }

  Result<> take_contents(const std::string& path) {
    const Fd folder = TRY(open_beneath(folder_, path.substr(1), O_PATH | O_DIRECTORY));
    for (const auto& [name, type] : TRY(list_directory(folder.get()))) {
      const std::string entry = join_path(path, name);
      if (ours_.contains(entry)) continue;
      if (on_the_way_.contains(entry)) {
        if (type == S_IFDIR) TRY(take_contents(entry));
      } else if (type == S_IFLNK) {
        std::string target = TRY(read_link(folder.get(), name));
        root_.links.push_back({entry, std::move(target)});
      } else if (type == S_IFDIR || type == S_IFREG) {
        struct stat status{};
        TRY(sys(fstatat(folder.get(), name.c_str(), &status, AT_SYMLINK_NOFOLLOW), "examine {}", entry));
        root_.trees.push_back({root_.prefix + entry, status.st_dev, status.st_ino});
      }
      if (root_.trees.size() > kMaxImageMounts || root_.links.size() > kMaxImageLinks) {
        return fail(strf("the image has too many entries in {}, where the sandbox adds its own", path),
                    "grant or write files elsewhere, or move the image's into a folder below");
      }
    }
    return {};
  }

  HostRoot take_root() { return std::move(root_); }

 private:
  void reserve(const std::string& path) {
    ours_.insert(path);
    for (std::string above = parent_path(path); above != "/"; above = parent_path(above)) on_the_way_.insert(above);
  }

  /// A grant can simply cover what the image has there, if that is of its kind and behind no link.
  bool has_mount_point_for(const channel::Mount& mount) const {
    const auto* source = std::get_if<channel::HostTree>(&mount.source);
    if (!mount.granted || source == nullptr || !is_in_host_root(mount.target) || parent_path(mount.target) == "/")
      return false;
    const auto place = open_beneath(folder_, mount.target.substr(1), O_PATH);
    struct stat granted{};
    struct stat covered{};
    return place && fstat(place->get(), &covered) == 0 && stat(source->path.c_str(), &granted) == 0 &&
           S_ISDIR(granted.st_mode) == S_ISDIR(covered.st_mode);
  }

  int folder_;
  HostRoot root_;
  std::set<std::string> ours_;        // The image's entry is left out.
  std::set<std::string> on_the_way_;  // Made a folder of ours. A file or link of the image's is left out.
};

}  // namespace

Result<HostRoot> survey_root(const Spec& spec) {
  if (!spec.root) return survey_host_root();
  const Fd folder = TRY(channel::reopen(spec.root->folder));
  ContainerFacts bare{.workspace_folder = channel::HostTree{}};
  bare.root.links = TRY(merged_usr_links(folder.get()));
  const channel::ContainerPlan own = TRY(plan_container(spec, bare));

  ImageSurvey survey(*spec.root, folder.get());
  survey.make_way_for(own);
  TRY(survey.take_contents("/"));
  HostRoot root = survey.take_root();
  std::ranges::copy(bare.root.links, std::back_inserter(root.links));
  return root;
}

}  // namespace sandboxctl::tiers
