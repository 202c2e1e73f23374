#include "gateway/admit.h"

#include "decide/mcp_endpoints.h"
#include "gateway/held_request.h"
#include "gateway/refusals.h"

namespace sandboxctl::gateway {

std::unique_ptr<Errand> admit(Services& services, const Destination& destination, http::RequestHead& head,
                              http::Downstream& client, http::Listener& listener) {
  auto request = check_request(destination, head);
  if (!request) {
    const decide::Attempt attempt = request_to(destination, head.method, loggable_path(head.target));
    send_denial(client, services.decider.refuse(attempt, request.error().reason, std::move(request.error().message)));
    return nullptr;
  }

  const decide::HttpRequest question = question_for(destination, *request);
  if (!services.speaks_mcp && has_mcp_headers(request->headers)) {
    // A declared endpoint has a better answer.
    const auto other =
        decide::not_an_mcp_endpoint(services.decider.network().mcp_endpoints, destination.host, request->path);
    const decide::Denial denial = other ? undeclared_mcp_denial(destination.host) : other.error();
    const decide::Attempt attempt = request_to(destination, request->method, request->path.str());
    send_denial(client, services.decider.refuse(attempt, denial.reason, denial.message, denial.remedy));
    return nullptr;
  }
  if ((request->body.follows && services.decider.needs_body(question)) || services.decider.must_ask(question)) {
    return std::make_unique<HeldRequest>(services, destination, client, listener, std::move(*request));
  }
  const auto permit = services.decider.http_request(question);
  if (!permit) {
    send_denial(client, permit.error(), request->headers);
    return nullptr;
  }
  return std::make_unique<Exchange>(services, destination, client, listener, std::move(*request), *permit);
}

decide::Denial refuse_unread(Services& services, const Destination& destination, decide::Reason reason,
                             std::string message) {
  return services.decider.refuse(request_to(destination), reason, std::move(message));
}

decide::Denial refuse_too_large(Services& services, const Destination& destination) {
  return refuse_unread(
      services, destination, decide::Reason::kRequestTooLarge,
      strf("The request's head is over {} bytes or {} headers.", http::kMaxHeadBytes, http::kMaxHeaders));
}

}  // namespace sandboxctl::gateway
