#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "presets/presets.h"

namespace sandboxctl::presets {

/// `text` as a YAML or JSON string. Whatever comes from the user's files or variables goes through this.
std::string in_quotes(std::string_view text);

/// A policy as the presets add to it. Comments and keys are our own words; a value is YAML.
class Outline {
 public:
  enum class Part { kEnv, kFiles, kDeny, kHttps, kHttp, kInternal, kUpstreamTls, kCapabilities };

  explicit Outline(std::string home) : home_(std::move(home)) {}

  /// Adds lines of YAML, indented from the left margin. Of those with one `identity` in a part, the first stays.
  void add(Part part, std::string identity, std::string_view comment, std::string yaml);

  void set_variable(std::string_view name, std::string_view value, std::string_view comment = {});
  void add_file(std::string_view path, std::string_view content, std::string_view comment);
  void add_route(std::string_view comment, const std::string& yaml) { add(Part::kHttps, yaml, comment, yaml); }
  void deny(std::string_view host_path, std::string_view comment);

  /// Grants a host folder read-only at its own path, unless another such grant holds it.
  void grant(const std::string& folder, std::string_view comment);
  /// Grants a host folder, which is yet to be made, for writing at `inside`.
  void grant_own_folder(std::string_view inside, const std::string& folder, std::string_view comment);

  void note(std::string text);

  /// A host path as YAML, with `~` for the home.
  std::string host_path(std::string_view path) const;

  Written finish(const std::vector<std::string>& presets, std::string_view name, std::string example) const;

 private:
  struct Entry {
    std::string identity;
    std::string comment;
    std::string yaml;
  };

  static std::string render(const std::vector<Entry>& entries, std::string_view heading, size_t indent);
  std::string render(Part part, std::string_view heading, size_t indent) const;

  std::string home_;
  std::vector<std::pair<Part, Entry>> entries_;
  std::vector<Entry> read_only_;
  std::vector<Entry> writable_;
  std::vector<std::string> notes_;
};

}  // namespace sandboxctl::presets
