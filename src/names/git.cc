#include "names/git.h"

#include <algorithm>
#include <vector>

#include "base/escapes.h"
#include "base/text.h"

namespace sandboxctl::names {
namespace {

bool is_git_wildcard(std::string_view segment) { return segment == "*" || segment == "**"; }

std::string_view service_name(GitService service) {
  return service == GitService::kFetch ? "git-upload-pack" : "git-receive-pack";
}

/// Of the encoded characters only the space is taken, which Azure DevOps allows in a project's name.
bool is_repository_segment(std::string_view segment) {
  for (size_t i = 0; i < segment.size(); ++i) {
    const char c = segment[i];
    const bool alphanumeric = (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9');
    if (!alphanumeric && !std::string_view("-._~+@").contains(c) && !segment.substr(i).starts_with("%20")) return false;
  }
  // A server takes what follows "app.git/" for a file of that repository.
  return !segment.empty() && segment != "." && segment != ".." && !to_lower(segment).ends_with(".git");
}

bool is_ref_segment(std::string_view segment) {
  const auto forbidden = [](unsigned char c) {
    return c <= ' ' || c == 0x7f || std::string_view("~^:?*[\\").contains(static_cast<char>(c));
  };
  return !segment.empty() && !segment.starts_with('.') && !segment.ends_with(".lock") && !segment.contains("..") &&
         !segment.contains("@{") && std::ranges::none_of(segment, forbidden);
}

Result<> check_ref(std::string_view text, bool is_pattern) {
  if (text.size() > kMaxGitNameBytes) return fail(strf("a ref's name may have {} bytes at most", kMaxGitNameBytes));
  if (!text.starts_with("refs/")) {
    return fail("a ref's name must start with refs/", "Write a branch as refs/heads/NAME and a tag as refs/tags/NAME.");
  }
  for (const std::string_view segment : split(text, '/')) {
    if (is_pattern && is_git_wildcard(segment)) continue;
    if (is_pattern && segment.contains('*')) {
      return fail("* and ** must each be a whole segment", "Write it like refs/heads/agent/**.");
    }
    if (!is_ref_segment(segment)) return fail("git does not accept that name for a ref");
  }
  if (text.ends_with('.')) return fail("a ref's name cannot end with a dot");
  return {};
}

std::string loosely_read(std::string_view text) { return to_lower(percent_decoded(text)); }

}  // namespace

std::optional<GitTarget> git_target(std::string_view method, const RequestPath& path, std::string_view query) {
  const bool is_advertisement = method == "GET";
  if (!is_advertisement && method != "POST") return std::nullopt;
  for (const GitService service : {GitService::kFetch, GitService::kPush}) {
    const std::string end = is_advertisement ? "/info/refs" : strf("/{}", service_name(service));
    std::string_view name = std::string_view(path.str()).substr(1);
    if (!name.ends_with(end) || query != (is_advertisement ? strf("service={}", service_name(service)) : "")) continue;
    name.remove_suffix(end.size());
    if (name.ends_with(".git")) name.remove_suffix(4);
    if (name.size() > kMaxGitNameBytes || !std::ranges::all_of(split(name, '/'), is_repository_segment)) break;
    return GitTarget{std::string(name), service, is_advertisement};
  }
  return std::nullopt;
}

bool names_git_service(const RequestPath& path, std::string_view query) {
  const std::string plain_path = loosely_read(path.str());
  const std::string text = plain_path.contains("/info/refs") ? plain_path + loosely_read(query) : plain_path;
  return text.contains(service_name(GitService::kFetch)) || text.contains(service_name(GitService::kPush));
}

Result<> check_ref_name(std::string_view ref) { return check_ref(ref, false); }
Result<> check_ref_pattern(std::string_view pattern) { return check_ref(pattern, true); }

Result<> check_repository_pattern(std::string_view pattern) {
  const auto fits = [](std::string_view segment) { return is_git_wildcard(segment) || is_repository_segment(segment); };
  if (pattern.size() <= kMaxGitNameBytes && std::ranges::all_of(split(pattern, '/'), fits)) return {};
  return fail("that is not the name of a repository",
              "Write it like acme/app or acme/*: with no host, no slash at either end and no .git.");
}

bool git_name_matches(std::string_view pattern, std::string_view name) {
  std::vector<std::string_view> wanted = split(pattern, '/');
  if (wanted.back() == "**") wanted.insert(wanted.end() - 1, "*");
  const std::vector<std::string_view> segments = split(name, '/');

  // Only the latest `**` ever needs to take more.
  size_t next = 0;
  std::optional<std::pair<size_t, size_t>> retry;
  for (size_t at = 0; at < segments.size();) {
    if (next < wanted.size() && wanted[next] == "**") {
      retry = {++next, at};
    } else if (next < wanted.size() && (wanted[next] == "*" || wanted[next] == segments[at])) {
      ++next;
      ++at;
    } else if (retry) {
      next = retry->first;
      at = ++retry->second;
    } else {
      return false;
    }
  }
  return next == wanted.size() || (next + 1 == wanted.size() && wanted[next] == "**");
}

}  // namespace sandboxctl::names
