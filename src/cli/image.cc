#include <algorithm>
#include <boost/json/serialize.hpp>
#include <boost/json/value.hpp>

#include "base/text.h"
#include "cli/commands.h"
#include "cli/output.h"
#include "cli/texts.h"
#include "images/import.h"

namespace sandboxctl::cli {
namespace {

struct ImageImportCommand {
  std::string name;
  std::string source;
  std::optional<std::string> tag;
  images::Limits limits;
  bool json = false;
};

struct ImageListCommand {
  bool json = false;
};

struct ImageRemoveCommand {
  std::vector<std::string> names;
  bool json = false;
};

std::string import_time_of(const images::Image& image) {
  return time_text(std::chrono::seconds(image.origin.imported));
}

std::string size_of_image(const images::Image& image) {
  return strf("{:.1f} MiB", static_cast<double>(image.description.bytes) / (1 << 20));
}

boost::json::array printable_lines(const std::vector<std::string>& lines) {
  boost::json::array array;
  for (const std::string& line : lines) array.emplace_back(printable(line));
  return array;
}

boost::json::object image_as_json(const images::Image& image) {
  const images::Description& about = image.description;
  return {{"name", image.name},
          {"digest", image.origin.digest},
          {"source", printable(image.origin.source)},
          {"imported", import_time_of(image)},
          {"bytes", about.bytes},
          {"entries", about.entries},
          {"environment", printable_lines(about.environment)},
          {"working_directory",
           about.directory.empty() ? boost::json::value() : boost::json::value(printable(about.directory))}};
}

Result<int> execute(const ImageImportCommand& command, const Context& context) {
  const StateDirectory state = TRY(StateDirectory::open(context.caller));
  const images::ImportRequest request{command.name, command.source, command.tag, command.limits};
  const auto [image, was_cached, notes] = TRY(images::import_image(request, state, context.caller, context.clock));
  if (command.json) {
    boost::json::object shown = image_as_json(image);
    shown["cached"] = was_cached;
    shown["notes"] = printable_lines(notes);
    TRY(print(boost::json::serialize(shown) + "\n"));
    return 0;
  }
  for (const std::string& line : notes) note(line);
  if (!image.description.directory.empty())
    note(strf("commands will start in the image's {}", image.description.directory));
  TRY(print(
      strf("{} is {} ({}{})\n", image.name, image.origin.digest, size_of_image(image), was_cached ? ", cached" : "")));
  return 0;
}

Result<int> execute(const ImageListCommand& command, const Context& context) {
  const images::Store store = TRY(images::Store::open(TRY(StateDirectory::open(context.caller))));
  const std::vector<std::string> names = TRY(store.names());
  size_t width = 4;
  for (const std::string& name : names) width = std::max(width, name.size());
  std::string table = strf("{:<{}}  {:<12}  {:>11}  {:<20}  SOURCE\n", "NAME", width, "DIGEST", "SIZE", "IMPORTED");
  boost::json::array listed;
  int status = 0;
  for (const std::string& name : names) {
    const auto image = store.find(name);
    if (!image) {
      report(image.error());
      status = 1;
      continue;
    }
    listed.emplace_back(image_as_json(*image));
    table +=
        strf("{:<{}}  {}  {:>11}  {}  {}\n", name, width, image->origin.digest.substr(images::kDigestPrefix.size(), 12),
             size_of_image(*image), import_time_of(*image), printable(image->origin.source));
  }
  TRY(print(command.json ? boost::json::serialize(listed) + "\n" : table));
  return status;
}

Result<int> execute(const ImageRemoveCommand& command, const Context& context) {
  const images::Store store = TRY(images::Store::open(TRY(StateDirectory::open(context.caller))));
  std::vector<std::string> removed;
  for (const std::string& name : command.names) {
    if (const auto done = store.remove(name)) {
      removed.push_back(name);
    } else {
      report(done.error());
    }
  }
  TRY(store.sweep());
  if (command.json)
    TRY(print(boost::json::serialize(boost::json::object{{"removed", printable_lines(removed)}}) + "\n"));
  return removed.size() == command.names.size() ? 0 : 1;
}

}  // namespace

void declare_image_import(Syntax& syntax) {
  auto& command = syntax.runs<ImageImportCommand>(execute);
  constexpr uint64_t kMost = uint64_t{1} << 50;
  syntax.positional("NAME", command.name, "What to call it. An image of that name is replaced");
  syntax.positional("SOURCE", command.source,
                    "An OCI layout, a `docker save` archive, a root file system, - or docker://REFERENCE");
  syntax.option("--tag", "TAG", command.tag, "Which image, if the source holds several");
  syntax.size("--max-bytes", command.limits.bytes, kMost, "The most that it may hold, such as 64G");
  syntax.number("--max-entries", command.limits.entries, kMost, "The most files, folders and links");
  syntax.number("--timeout", command.limits.seconds, 86'400, "Seconds for fetching, and again for unpacking");
  syntax.json(command.json);
}

void declare_image_list(Syntax& syntax) {
  auto& command = syntax.runs<ImageListCommand>(execute);
  syntax.alias("ls");
  syntax.json(command.json);
}

void declare_image_rm(Syntax& syntax) {
  auto& command = syntax.runs<ImageRemoveCommand>(execute);
  syntax.positional("NAME", command.names, "As `list` shows it").required();
  syntax.json(command.json);
}

}  // namespace sandboxctl::cli
