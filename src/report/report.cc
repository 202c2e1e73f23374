#include "report/report.h"

#include <algorithm>
#include <array>

#include "base/base64.h"
#include "base/text.h"
#include "report/pages.h"
#include "report/records.h"

namespace sandboxctl::report {
namespace {

/// The files one after another. Modules that are joined share a scope, and need no imports.
std::string joined_pages(std::initializer_list<std::string_view> names) {
  std::string text;
  for (const std::string_view name : names) {
    const auto page = std::ranges::find(pages(), name, &Page::name);
    CHECK(page != pages().end());
    for (const std::string_view line : split(page->text, '\n')) {
      if (!line.starts_with("import ")) text.append(line) += '\n';
    }
  }
  return text;
}

/// How a Content Security Policy names one inline script or style.
std::string hash_source(std::string_view text) {
  return strf("'sha256-{}'", encode_base64(audit::Sha256().add(text).finish().bytes()));
}

Result<> write_data(int log, std::string_view verification, const Sink& sink) {
  std::string out = strf(R"({{"verification":{},"records":[)", verification);
  std::string_view separator = "\n";
  audit::LineReader lines(log);
  uint64_t number = 0;
  for (auto line = TRY(lines.next()); line && !line->torn; line = TRY(lines.next())) {
    if (const auto record = TRY(record_json(line->text, number)))
      out.append(std::exchange(separator, ",\n")) += *record;
    if (out.size() >= 32768) TRY(sink(std::exchange(out, {})));
  }
  return sink(out + "\n]}\n");
}

/// In JSON these occur only within strings. Without them, nothing can end the element that holds the data.
std::string without_markup(std::string_view json) {
  std::string out;
  for (const char c : json) {
    if (c == '<' || c == '>' || c == '&') {
      out += "\\u00" + to_hex({&c, 1});
    } else {
      out += c;
    }
  }
  return out;
}

}  // namespace

Result<> write_report(int log, std::string_view verification, Format format, const Sink& sink) {
  if (format == Format::kJson) return write_data(log, verification, sink);
  const std::string style = joined_pages({"base.css", "timeline.css"});
  const std::string script = joined_pages({"dom.js", "story.js", "timeline.js", "report.js"});
  TRY(sink(strf(R"(<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; base-uri 'none'; form-action 'none';
  script-src {}; style-src {};
  require-trusted-types-for 'script'; trusted-types 'none'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>sandboxctl</title>
<style>{}</style>
<main><noscript>The timeline is drawn by a script in this file. Without one, use: sandboxctl audit show</noscript></main>
<script type="application/json" id="data">)",
                hash_source(script), hash_source(style), style)));
  TRY(write_data(log, verification, [&](std::string_view json) { return sink(without_markup(json)); }));
  return sink(strf("</script>\n<script type=\"module\">{}</script>\n</html>\n", script));
}

}  // namespace sandboxctl::report
