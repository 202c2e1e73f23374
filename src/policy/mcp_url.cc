#include "policy/mcp_url.h"

#include "base/text.h"

namespace sandboxctl::policy {

Result<McpUrl> parse_mcp_url(std::string_view text) {
  constexpr std::string_view kPlain = "http://";
  const bool plain = equals_ignoring_case(text.substr(0, kPlain.size()), kPlain);
  const std::string secure = plain ? "https://" + std::string(text.substr(kPlain.size())) : std::string(text);
  const auto url = ServiceUrl::parse(secure);
  if (!url) return fail(url.error().message, "write it like https://mcp.example.com/mcp");
  if (url->target().contains('*')) return fail("a server's URL has no wildcard", "write the endpoint's own path");
  const std::string_view authority =
      text.substr(0, text.find_first_of("/?", plain ? kPlain.size() : kPlain.size() + 1));
  const bool names_port = authority.find(':', kPlain.size()) != std::string_view::npos;
  auto path = TRY(names::RequestPath::parse(std::string_view(url->target()).substr(0, url->target().find('?'))));
  return McpUrl{plain ? Scheme::kHttp : Scheme::kHttps, url->host(), plain && !names_port ? uint16_t{80} : url->port(),
                std::move(path), url->target()};
}

}  // namespace sandboxctl::policy
