#include "verify_walls/kernel_flaws.h"

#include <array>

namespace sandboxctl::verify_walls {
namespace {

using Version = std::array<unsigned, 3>;

struct Flaw {
  const char* id;
  const char* name;
  Version first;  // The mainline releases that brought it and that fixed it.
  Version fixed;
};

constexpr Flaw kFlaws[] = {
    {"escape.dirty_cow", "Dirty COW (CVE-2016-5195)", {2, 6, 22}, {4, 8, 3}},
    {"escape.dirty_pipe", "Dirty Pipe (CVE-2022-0847)", {5, 8, 0}, {5, 16, 11}},
};

std::optional<Version> version_of(std::string_view release) {
  const auto parts = split(release.substr(0, release.find_first_not_of("0123456789.")), '.');
  Version version{};
  for (size_t i = 0; i < version.size(); ++i) {
    const auto number = i < parts.size() ? parse_integer<unsigned>(parts[i]) : std::nullopt;
    if (!number && i < 2) return std::nullopt;
    version[i] = number.value_or(0);
  }
  return version;
}

std::string exposure_to(const Flaw& flaw, std::string_view release, policy::Tier tier) {
  if (tier == policy::Tier::kGvisor) return "the workload's system calls go to gVisor, and not to the host's kernel";
  if (tier == policy::Tier::kKubernetes)
    return "the workload's system calls go to the kernel of the pod's runtime class, and the node's was not asked";
  const bool guest = tier == policy::Tier::kMicrovm || tier == policy::Tier::kKata;
  const std::string kernel = guest ? "the guest's kernel" : "the host's kernel, which the sandbox shares,";
  const auto version = version_of(release);
  if (!version) return kernel + " did not give its release, so nothing is known";
  const char* standing = "has the flaw unless it carries a backported fix";
  if (*version < flaw.first) standing = "is older than the flaw";
  if (*version >= flaw.fixed) standing = "has the fix";
  return strf("{} is {}, and {}", kernel, release, standing);
}

}  // namespace

std::vector<lab::Note> kernel_flaw_notes(std::string_view release, policy::Tier tier) {
  std::vector<lab::Note> notes;
  for (const Flaw& flaw : kFlaws) {
    notes.push_back({flaw.id, strf("{} is not tried: {}", flaw.name, exposure_to(flaw, release, tier))});
  }
  return notes;
}

}  // namespace sandboxctl::verify_walls
