#include "e2b/answers.h"

#include <boost/json/value.hpp>

#include "audit/wording.h"

namespace sandboxctl::e2b {
namespace {

namespace json = boost::json;

std::string spell_moment(api::Moment moment) {
  return audit::calendar_time(static_cast<uint64_t>(std::chrono::nanoseconds(moment).count()));
}

uint64_t whole_cores(uint64_t millis) { return (millis + 999) / 1000; }

}  // namespace

json::object listed_json(const api::SandboxInfo& sandbox) {
  json::object metadata;
  for (const auto& [name, value] : sandbox.metadata) metadata[name] = value;
  json::object listed;
  listed["sandboxID"] = sandbox.id;
  listed["templateID"] = sandbox.template_name;
  listed["alias"] = sandbox.template_name;
  listed["clientID"] = "sandboxctl";
  listed["envdVersion"] = api::kEnvdVersion;
  listed["state"] = sandbox.state == api::State::kRunning ? "running" : "paused";
  listed["startedAt"] = spell_moment(sandbox.started);
  listed["endAt"] = spell_moment(sandbox.ends);
  listed["cpuCount"] = whole_cores(sandbox.limits.cpu_millis.value_or(0));
  listed["memoryMB"] = sandbox.limits.memory_mb.value_or(0);
  listed["diskSizeMB"] = sandbox.limits.workspace_bytes.value_or(0) >> 20;
  listed["metadata"] = std::move(metadata);
  listed["volumeMounts"] = json::array();
  // Ours. It names the audit log.
  listed["runID"] = sandbox.run;
  return listed;
}

json::object detail_json(const api::Ticket& ticket, std::string_view domain) {
  const api::SandboxInfo& sandbox = ticket.sandbox;
  json::object detail = listed_json(sandbox);
  detail["domain"] = domain;
  if (!ticket.access_token.empty()) {
    detail["envdAccessToken"] = ticket.access_token;
    detail["trafficAccessToken"] = ticket.traffic_token;
  }
  if (const auto& internet = sandbox.narrowing.internet) detail["allowInternetAccess"] = *internet;
  json::object& network = detail["network"].emplace_object();
  network["allowPublicTraffic"] = false;
  if (const auto& hosts = sandbox.narrowing.hosts) {
    network["allowOut"] = json::array(hosts->begin(), hosts->end());
    network["denyOut"].emplace_array().emplace_back("0.0.0.0/0");
  }
  detail["lifecycle"] = json::object{{"onTimeout", sandbox.pauses_at_end ? "pause" : "kill"}, {"autoResume", false}};
  return detail;
}

json::object metric_json(const api::Usage& usage) {
  const double share = static_cast<double>(usage.cpu_millis) / static_cast<double>(usage.cpu_millis_total);
  return {{"timestamp", spell_moment(usage.time)},
          {"timestampUnix", std::chrono::floor<std::chrono::seconds>(usage.time).count()},
          {"cpuCount", whole_cores(usage.cpu_millis_total)},
          {"cpuUsedPct", usage.cpu_millis_total > 0 ? std::min(100 * share, 100.0) : 0.0},
          {"memUsed", usage.memory_bytes},
          {"memTotal", usage.memory_bytes_total},
          {"memCache", usage.cache_bytes},
          {"diskUsed", usage.disk_bytes},
          {"diskTotal", usage.disk_bytes_total}};
}

}  // namespace sandboxctl::e2b
