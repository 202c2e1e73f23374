#include "broker/workload.h"

#include <sys/socket.h>

#include "base/link.h"

namespace sandboxctl::broker {

bool is_stream_socket(const Fd& fd) {
  int type = 0;
  socklen_t size = sizeof type;
  return fd && getsockopt(fd.get(), SOL_SOCKET, SO_TYPE, &type, &size) == 0 && type == SOCK_STREAM;
}

Result<> hear_workload(Judges judges, const channel::FromInit& message, Fd stream) {
  return std::visit(
      Overloaded{
          [&](const channel::ConnectionOpened& opened) -> Result<> {
            if (is_stream_socket(stream)) judges.gateway.serve(std::move(stream), opened.dialled);
            return {};
          },
          [&](const channel::ConnectionRefused& refused) -> Result<> {
            judges.gateway.note_refused(refused.dialled, refused.ip_protocol);
            return {};
          },
          [&](channel::RefusalsLost) -> Result<> {
            judges.decider.refuse({.action = audit::Action::kNetConnect, .host = "(too many to record one by one)"},
                                  decide::Reason::kDirectConnection, {});
            return {};
          },
          [&](const channel::ExecRequested& request) { return judges.conduct.on_exec(request); },
          [&](const channel::LabelWatched& watched) { return judges.conduct.on_watch(watched, std::move(stream)); },
          [&](const channel::LabelRead& read) -> Result<> {
            judges.conduct.on_read(read);
            return {};
          },
          [&](const channel::DnsQuery& query) -> Result<> {
            std::string reply = judges.gateway.answer_dns(query.bytes);
            return reply.empty() ? Result<>()
                                 : judges.conduct.tell_init(channel::DnsReply{query.client, std::move(reply)});
          },
          [&](const channel::CommandEvent&) -> Result<> { return fail("init spoke out of turn"); },
          [&](const channel::CommandMeasured&) -> Result<> { return fail("init answered what was not asked"); },
      },
      message);
}

}  // namespace sandboxctl::broker
