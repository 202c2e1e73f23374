#include <boost/json/value.hpp>

#include "base/text.h"
#include "e2b/answers.h"
#include "e2b/requests.h"
#include "e2b/routes.h"
#include "e2b/wishes.h"

namespace sandboxctl::e2b {
namespace {

using front::Exchange;
using Handler = std::function<void(Exchange&)>;
using std::chrono::seconds;

constexpr size_t kMaxControlBody = size_t{256} << 10;

/// Reads the body, and asks the manager for what `parse` makes of it.
template <typename Request>
Handler with_body(std::function<api::Outcome<Request>(const Exchange&, std::string_view body)> parse,
                  std::function<void(Exchange&, const typename Request::Answer&)> answer) {
  return [parse = std::move(parse), answer = std::move(answer)](Exchange& exchange) {
    exchange.read_body(kMaxControlBody, [&](const std::string& body) {
      if (const auto met = check_wishes(exchange, body); !met) return exchange.refuse(met.error());
      const auto request = parse(exchange, body);
      if (!request) return exchange.refuse(request.error());
      exchange.ask(*request, [&](const typename Request::Answer& given) { answer(exchange, given); });
    });
  };
}

void no_content(Exchange& exchange, api::Done /*done*/) { exchange.reply(204); }

Handler create_sandbox(const std::string& domain, seconds if_absent) {
  return with_body<api::CreateSandbox>(
      [=](const Exchange& exchange, std::string_view body) -> api::Outcome<api::CreateSandbox> {
        if (!exchange.header("idempotency-key")) return parse_create(body, if_absent);
        return std::unexpected(api::Refusal{
            400, "not_supported", "Idempotency-Key is not supported: put the key in metadata, and list by it"});
      },
      [=](Exchange& exchange, const api::Ticket& ticket) { exchange.reply_json(201, detail_json(ticket, domain)); });
}

Handler connect_sandbox(const std::string& domain, seconds if_absent, bool must_be_paused) {
  return with_body<api::ConnectSandbox>(
      [=](const Exchange& exchange, std::string_view body) -> api::Outcome<api::ConnectSandbox> {
        const seconds timeout = TRY(parse_connect(body, if_absent));
        return api::ConnectSandbox{exchange.parameter("id"), timeout, must_be_paused};
      },
      [=](Exchange& exchange, const api::Connected& connected) {
        exchange.reply_json(connected.resumed ? 201 : 200, detail_json(connected.ticket, domain));
      });
}

Handler set_timeout(std::string_view member, std::optional<seconds> if_absent, bool only_extend) {
  return with_body<api::SetTimeout>(
      [=](const Exchange& exchange, std::string_view body) -> api::Outcome<api::SetTimeout> {
        const seconds timeout = TRY(parse_timeout(body, member, if_absent));
        return api::SetTimeout{exchange.parameter("id"), timeout, only_extend};
      },
      no_content);
}

void kill_sandbox(Exchange& exchange) {
  exchange.ask(api::KillSandbox{exchange.parameter("id")}, [&](api::Done) { exchange.reply(204); });
}

Handler pause_sandbox() {
  return with_body<api::PauseSandbox>(
      [](const Exchange& exchange, std::string_view body) -> api::Outcome<api::PauseSandbox> {
        TRY(check_pause(body));
        return api::PauseSandbox{exchange.parameter("id")};
      },
      no_content);
}

Handler list_sandboxes(bool is_v1) {
  return [=](Exchange& exchange) {
    auto request = parse_listing(exchange.query());
    if (!request) return exchange.refuse(request.error());
    if (is_v1) {
      request->state = request->state.value_or(api::State::kRunning);
      request->most.reset();
    }
    exchange.ask(*request, [&](const api::SandboxPage& page) {
      boost::json::array listed;
      for (const api::SandboxInfo& sandbox : page.sandboxes) listed.push_back(listed_json(sandbox));
      http::Headers headers;
      if (!page.next.empty()) headers.push_back({"X-Next-Token", page.next});
      exchange.reply_json(200, listed, std::move(headers));
    });
  };
}

void give_metrics(Exchange& exchange) {
  const auto start = parse_integer<int64_t>(exchange.query("start").value_or("0"));
  const auto end = parse_integer<int64_t>(exchange.query("end").value_or("9223372036854775807"));
  if (!start || !end) return exchange.refuse({400, "invalid_request", "start and end must be seconds since 1970"});
  exchange.ask(api::MeasureSandbox{exchange.parameter("id")}, [=, &exchange](const std::vector<api::Usage>& samples) {
    boost::json::array listed;
    for (const api::Usage& usage : samples) {
      // The SDKs round their times to the nearest second.
      const bool is_early = std::chrono::ceil<seconds>(usage.time).count() < *start;
      if (!is_early && std::chrono::floor<seconds>(usage.time).count() <= *end) listed.push_back(metric_json(usage));
    }
    exchange.reply_json(200, listed);
  });
}

/// The latest sample of each. One that is not there, or not the caller's, is left out.
void give_metrics_of_several(Exchange& exchange) {
  constexpr size_t kMaxIds = 100;
  const auto ids = split(exchange.query("sandbox_ids").value_or(""), ',');
  if (ids.size() > kMaxIds) {
    return exchange.refuse({400, "invalid_request", strf("sandbox_ids takes at most {} ids", kMaxIds)});
  }
  auto& found = exchange.keep<boost::json::object>();
  auto& left = exchange.keep<size_t>(ids.size());
  for (const std::string_view id : ids) {
    exchange.try_ask(api::MeasureSandbox{std::string(id)}, [&, id](const auto& samples, Fd) {
      if (!samples && samples.error().status != 404) return exchange.refuse(samples.error());
      if (samples && !samples->empty()) found[id] = metric_json(samples->back());
      if (--left == 0) exchange.reply_json(200, boost::json::object{{"sandboxes", found}});
    });
  }
}

front::Route unsupported_route(std::string pattern, std::string_view what, std::string_view instead) {
  const api::Refusal refusal{501, "not_supported", strf("this server does not support {}; {}", what, instead)};
  return {"*", std::move(pattern), api::kAnyKey, [refusal](Exchange& exchange) { exchange.refuse(refusal); }};
}

std::vector<front::Route> unsupported_routes() {
  constexpr std::string_view kTemplates = "a template is a policy file in the server's --policies folder";
  constexpr std::string_view kWorkspaces = "keep files in a workspace, with metadata.workspace";
  constexpr std::string_view kLogs = "read the sandbox's audit log";
  return {
      unsupported_route("/sandboxes/{id}/logs", "logs", kLogs),
      unsupported_route("/v2/sandboxes/{id}/logs", "logs", kLogs),
      unsupported_route("/sandboxes/{id}/network", "changing a sandbox's network", "narrow it at the create"),
      unsupported_route("/sandboxes/{id}/fork", "forks", kWorkspaces),
      unsupported_route("/sandboxes/{id}/snapshots", "snapshots", kWorkspaces),
      unsupported_route("/snapshots/{rest...}", "snapshots", kWorkspaces),
      unsupported_route("/volumes/{rest...}", "volumes", kWorkspaces),
      unsupported_route("/volumecontent/{rest...}", "volumes", kWorkspaces),
      unsupported_route("/templates/{rest...}", "managing templates", kTemplates),
      unsupported_route("/v2/templates/{rest...}", "managing templates", kTemplates),
      unsupported_route("/v3/templates/{rest...}", "managing templates", kTemplates),
      unsupported_route("/secrets/{rest...}", "secrets", "declare credentials in the template's policy"),
      unsupported_route("/teams/{rest...}", "teams", "a key belongs to a tenant, by `sandboxctl keys create`"),
  };
}

}  // namespace

void add_control_routes(front::Front& front) {
  // Without a domain the SDKs would take E2B's own, and a client could send a sandbox's token there.
  const api::Settings& settings = front.settings();
  const std::string domain = settings.domain.empty() ? strf("localhost:{}", settings.port) : settings.domain;
  const auto get_sandbox = [domain](Exchange& exchange) {
    exchange.ask(api::GetSandbox{exchange.parameter("id")},
                 [&](const api::Ticket& ticket) { exchange.reply_json(200, detail_json(ticket, domain)); });
  };
  front.add("control",
            {
                {"POST", "/sandboxes", api::kAgents, create_sandbox(domain, kTimeoutOfV1)},
                {"POST", "/v2/sandboxes", api::kAgents, create_sandbox(domain, kTimeoutOfV2)},
                {"GET", "/sandboxes", api::kAnyKey, list_sandboxes(true)},
                {"GET", "/v2/sandboxes", api::kAnyKey, list_sandboxes(false)},
                {"GET", "/sandboxes/metrics", api::kAnyKey, give_metrics_of_several},
                {"GET", "/sandboxes/{id}", api::kAnyKey, get_sandbox},
                {"DELETE", "/sandboxes/{id}", api::kAgents, kill_sandbox},
                {"POST", "/sandboxes/{id}/pause", api::kAgents, pause_sandbox()},
                {"POST", "/sandboxes/{id}/resume", api::kAgents, connect_sandbox(domain, kTimeoutOfV1, true)},
                {"POST", "/sandboxes/{id}/connect", api::kAgents, connect_sandbox(domain, kTimeoutOfV2, false)},
                {"POST", "/v2/sandboxes/{id}/connect", api::kAgents, connect_sandbox(domain, kTimeoutOfV2, false)},
                {"POST", "/sandboxes/{id}/timeout", api::kAgents, set_timeout("timeout", std::nullopt, false)},
                {"POST", "/sandboxes/{id}/refreshes", api::kAgents, set_timeout("duration", kTimeoutOfV1, true)},
                {"GET", "/sandboxes/{id}/metrics", api::kAnyKey, give_metrics},
            });
  front.add("unsupported", unsupported_routes());
}

}  // namespace sandboxctl::e2b
