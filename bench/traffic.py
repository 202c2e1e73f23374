"""The ways from a client to the benchmark's upstream, and the loads that are sent along them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from lab import Lab, LabError, Result, allow
from lab.policies import Document, Policy

from . import mitmproxy, nginx

# No `response` function: with one, wrk parses every header and becomes the bottleneck.
REPORT = """
done = function(summary, latency)
  local e = summary.errors
  io.write(string.format("\\n%d %d %d %d %d\\n", summary.requests, e.status, e.connect + e.read + e.write + e.timeout,
                         summary.duration, latency:percentile(50)))
end
"""

PROXY_PORTS = {"nginx": nginx.PROXY_PORT, "mitmproxy": mitmproxy.PORT}


@dataclass(frozen=True)
class Load:
    succeeded: int
    failed: int
    seconds: float
    median_microseconds: int

    @staticmethod
    def of(wrk: Result) -> "Load":
        replies, bad_status, broken, duration, median = map(int, wrk.stdout.splitlines()[-1].split())
        # wrk counts statuses from 400 up, and below that nothing here sends any but 200.
        # Its median takes in refusals too, which are quick. So a load with many of them says nothing.
        if 100 * bad_status >= replies:
            raise LabError(f"{bad_status} of {replies} replies were errors: {wrk!r}")
        return Load(replies - bad_status, bad_status + broken, duration / 1e6, median)

    @property
    def rate(self) -> float:
        return self.succeeded / self.seconds


def show_failures(loads: Mapping[str, Sequence[Load]]) -> None:
    for name, runs in loads.items():
        if failed := sum(load.failed for load in runs):
            print(f"  {name}: {failed} requests FAILED, and are not counted")


def checked_log(result: Result, requests: int) -> Path:
    """The run's audit log, in which each request must have left a decision and an effect."""
    if not result.audit_file:
        raise LabError("the run left no audit log")
    with result.audit_file.open("rb") as log:
        records = sum(b'"http:request"' in line for line in log)
    if records < 2 * requests:
        raise LabError(f"{requests} requests left only {records} audit records")
    return result.audit_file


class Traffic:
    """Starts the upstream and nginx as a proxy. A way is "direct", "sandboxctl" or one of PROXY_PORTS."""

    def __init__(self, lab: Lab) -> None:
        self.lab = lab
        self.key = lab.secret("BENCH_KEY")
        nginx.start_upstream(lab, self.key)
        nginx.start_proxy(lab, self.key)
        self.usual_policy = self.policy()
        self._check_scrubbing()

    def _check_scrubbing(self) -> None:
        """The loads' replies hold no key, so they would look the same if nothing searched them."""
        for way, expected in (("direct", self.key), ("sandboxctl", "*" * len(self.key))):
            echo = self.send(way, ["curl", "-sSfk", "--http1.1"], "/v1/echo").stdout
            if echo != expected:
                raise LabError(f"scrubbing is not shown to be on: an echo of the key came by way of {way} as {echo!r}")

    def policy(self, *earlier_routes: Document, **more: str) -> Policy:
        route = {"host": nginx.HOST, "port": nginx.PORT, "paths": ["/v1/*"], "capability": "key"}
        key = {"source": {"env": "BENCH_KEY"}, "audience": [nginx.HOST], "inject": "bearer"}
        return self.lab.policy({**allow(*earlier_routes, route), "credentials": {"capabilities": {"key": key}}, **more})

    def send(self, way: str, client: Sequence[str], path: str, policy: Policy | None = None, input: str = "") -> Result:
        """Runs `client`, which takes a header after -H and then a URL."""
        if way in PROXY_PORTS:
            return self.lab.unconfined(*client, f"https://127.0.0.1:{PROXY_PORTS[way]}{path}", input=input).check()
        url = f"https://{nginx.HOST}:{nginx.PORT}{path}"
        if way == "direct":
            return self.lab.unconfined(*client, "-H", f"Authorization: Bearer {self.key}", url, input=input).check()
        return self.lab.run(*client, url, policy=policy or self.usual_policy, input=input).check()

    def load(self, way: str, connections: int, seconds: int, policy: Policy | None = None) -> Load:
        # A connection's first request waits for the handshakes of all the others, which can outlast wrk's usual 2 s.
        wrk = ["sh", "-c", 'cat >report.lua && exec wrk -s report.lua "$@"', "wrk", "-t1", f"-c{connections}",
               f"-d{seconds}s", "--timeout", "10s"]
        result = self.send(way, wrk, "/v1/data", policy, REPORT)
        load = Load.of(result)
        if way == "sandboxctl":
            checked_log(result, load.succeeded).unlink()  # It is large, so it goes before the next round.
        return load
