#include "presets/outline.h"

#include <algorithm>
#include <boost/json/serialize.hpp>

#include "base/glob.h"
#include "base/path.h"
#include "base/text.h"

namespace sandboxctl::presets {
namespace {

std::string indented(std::string_view lines, std::string_view margin) {
  std::string text;
  if (lines.ends_with('\n')) lines.remove_suffix(1);
  if (lines.empty()) return text;
  for (const std::string_view line : split(lines, '\n')) text += strf("{}{}\n", margin, line);
  return text;
}

}  // namespace

std::string in_quotes(std::string_view text) {
  return boost::json::serialize(boost::json::string_view(printable(text)));
}

void Outline::add(Part part, std::string identity, std::string_view comment, std::string yaml) {
  const auto is_same = [&](const auto& entry) { return entry.first == part && entry.second.identity == identity; };
  if (std::ranges::any_of(entries_, is_same)) return;
  entries_.push_back({part, {std::move(identity), std::string(comment), std::move(yaml)}});
}

void Outline::set_variable(std::string_view name, std::string_view value, std::string_view comment) {
  add(Part::kEnv, std::string(name), comment, strf("{}: {}", name, in_quotes(value)));
}

void Outline::add_file(std::string_view path, std::string_view content, std::string_view comment) {
  // In a literal block, only a line break that we did not indent could end the text.
  std::string yaml = strf("{}: |\n", path);
  for (const std::string_view line : split(trim(content), '\n')) yaml += strf("  {}\n", printable(line));
  add(Part::kFiles, std::string(path), comment, std::move(yaml));
}

void Outline::deny(std::string_view path, std::string_view comment) {
  const auto rest = path_beneath(path, home_);
  const std::string glob = rest ? "~/" + escape_glob(*rest) : escape_glob(path);
  add(Part::kDeny, glob, comment, "- " + in_quotes(glob));
}

void Outline::grant(const std::string& folder, std::string_view comment) {
  const auto holds_it = [&](const Entry& other) { return path_beneath(folder, other.identity).has_value(); };
  if (std::ranges::any_of(read_only_, holds_it)) return;
  std::erase_if(read_only_, [&](const Entry& other) { return path_beneath(other.identity, folder).has_value(); });
  read_only_.push_back({folder, std::string(comment), strf("- {{path: {}}}", host_path(folder))});
}

void Outline::grant_own_folder(std::string_view inside, const std::string& folder, std::string_view comment) {
  writable_.push_back(
      {folder, std::string(comment), strf("- path: {}\n  source: {}\n  write: true", inside, host_path(folder))});
}

void Outline::note(std::string text) {
  if (std::ranges::count(notes_, text) == 0) notes_.push_back(std::move(text));
}

std::string Outline::host_path(std::string_view path) const {
  const auto rest = path_beneath(path, home_);
  return in_quotes(rest ? strf("~/{}", *rest) : std::string(path));
}

std::string Outline::render(const std::vector<Entry>& entries, std::string_view heading, size_t indent) {
  const std::string margin(indent, ' ');
  std::string text(entries.empty() ? "" : heading);
  std::string_view last_comment;
  for (const Entry& entry : entries) {
    if (entry.comment != last_comment) text += indented(entry.comment, margin + "# ");
    last_comment = entry.comment;
    text += indented(entry.yaml, margin);
  }
  return text;
}

std::string Outline::render(Part part, std::string_view heading, size_t indent) const {
  std::vector<Entry> entries;
  for (const auto& [its_part, entry] : entries_) {
    if (its_part == part) entries.push_back(entry);
  }
  return render(entries, heading, indent);
}

Written Outline::finish(const std::vector<std::string>& presets, std::string_view name, std::string example) const {
  std::string text = strf(R"(# Written by `sandboxctl init {}`. Nothing is reachable unless it is listed here.
#
#   sandboxctl policy check policy.yaml
#   sandboxctl run --policy policy.yaml --project . -- {}
version: 1

sandbox:
  name: {}
  # Limits on the whole sandbox. Those on CPU, memory and processes need cgroups: see `sandboxctl doctor`.
  #resources: {{wall_time_seconds: 3600, cpu_millis: 2000, memory_mb: 4096, pids_max: 1024}}
)",
                          join(presets, " "), example, name);
  text += render(Part::kEnv, "  env:\n", 4);
  text += render(Part::kFiles, "  files:\n", 4);
  text += "\nfilesystem:\n  allow:\n    - {path: /workspace, write: true}\n";
  text += render(read_only_, "", 4);
  text += render(writable_, "", 4);
  text += "  deny:\n    - \"/workspace/**/.env\"\n";
  text += render(Part::kDeny, "", 4);
  text += "\nnetwork:\n  default: deny\n";
  text += render(Part::kHttps, "  https:\n    allow:\n", 6);
  text += render(Part::kHttp, "  http:\n    allow:\n", 6);
  text += render(Part::kInternal, "  internal:\n", 4);
  text += render(Part::kUpstreamTls, "  upstream:\n    tls:\n", 6);
  text += render(Part::kCapabilities,
                 "\n# Secrets stay outside. The gateway adds each to requests on the routes that name it.\n"
                 "credentials:\n  capabilities:\n",
                 4);
  Written written{.policy = std::move(text), .notes = notes_, .example = std::move(example)};
  for (const Entry& entry : writable_) written.folders.push_back(entry.identity);
  return written;
}

}  // namespace sandboxctl::presets
