"""What ten times the rules, connections and log cost. running.py and workspace.py do the same for files."""

import subprocess
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path

from lab import Lab
from lab.policies import Policy

from . import nginx
from .figures import in_turns, judge_growth, show
from .traffic import Traffic, checked_log, show_failures

ROUTES, RULES, CONNECTIONS, REQUESTS = 100, 10, 16, 2000


def compare(work: str, size: str, unit: str, contenders: Mapping[str, Callable[[], float]], rounds: int) -> None:
    """`contenders` are the usual size, and then ten times that."""
    medians = show(f"Growth with the {size}, in {unit}: {work}", in_turns(contenders, rounds), decimals=1)
    judge_growth(work, size, *medians.values())


def policy_of_size(traffic: Traffic, times: int) -> Policy:
    """The routes are all for the upstream's host, and each rule is evaluated for each request, so no index helps."""
    routes = [{"host": nginx.HOST, "port": nginx.PORT, "paths": [f"/other/{number}/*"]}
              for number in range(times * ROUTES - 1)]
    rules = traffic.lab.write(f"rules-{times}.cedar", "".join(
        'forbid (principal, action == Sandbox::Action::"http:request", resource)\n'
        f'when {{ context.input.path like "/v1/closed-{number}-*" }};\n' for number in range(times * RULES)))
    return traffic.policy(*routes, rules=rules.name)


def measure_rules(traffic: Traffic, rounds: int, seconds: int) -> None:
    policies = {f"{times * ROUTES:,} and {times * RULES}": policy_of_size(traffic, times) for times in (1, 10)}

    def start(policy: Policy) -> float:
        return 1000 * traffic.lab.run("true", policy=policy).check().seconds

    def request(policy: Policy) -> float:
        return 1e6 / traffic.load("sandboxctl", CONNECTIONS, seconds, policy).rate

    for work, unit, cost in (("a start", "ms", start), ("a request", "µs", request)):
        compare(work, "routes and rules", unit, {name: partial(cost, one) for name, one in policies.items()}, rounds)


def measure_connections(traffic: Traffic, rounds: int, seconds: int) -> None:
    counts = {f"{way}, {count}": (way, count) for way in ("sandboxctl", "nginx")
              for count in (CONNECTIONS, 10 * CONNECTIONS)}
    # Each connection always has a request under way, so a request's latency is the time that one on each takes. Its
    # median leaves out the handshakes with which a round begins, and a longer round keeps those few.
    loads = in_turns({name: partial(traffic.load, way, count, seconds * (1 if count == CONNECTIONS else 4))
                      for name, (way, count) in counts.items()}, rounds)
    work = "a request on each connection"
    usual, tenfold, peers_usual, peers_tenfold = show(
        f"Growth with the connections, in µs: {work}",
        {name: [load.median_microseconds for load in runs] for name, runs in loads.items()}).values()
    judge_growth(work, "connections", usual, tenfold)
    print(f"    through nginx it grows {peers_tenfold / peers_usual:.1f} times")
    show_failures(loads)


def measure_log(traffic: Traffic, rounds: int) -> None:
    counts = {f"{2 * requests:,} records": requests for requests in (REQUESTS, 10 * REQUESTS)}
    logs: dict[int, Path] = {}

    def write(requests: int) -> float:
        result = traffic.send("sandboxctl", ["sh", "-c", 'curl -sSf --http1.1 "$0" >/dev/null'], f"/v1/[1-{requests}]")
        if requests in logs:
            logs[requests].unlink()
        logs[requests] = checked_log(result, requests)
        return 1000 * result.seconds

    def read(command: str, requests: int) -> float:
        result = traffic.lab.sandboxctl("audit", command, logs[requests], stdout=subprocess.DEVNULL)
        return 1000 * result.check().seconds

    costs: dict[str, Callable[[int], float]] = {
        "the run that writes it": write, "`audit verify`": partial(read, "verify"),
        "`audit show`": partial(read, "show")}
    for work, cost in costs.items():
        compare(work, "log", "ms", {name: partial(cost, requests) for name, requests in counts.items()}, rounds)


def measure(lab: Lab, rounds: int, seconds: int) -> None:
    traffic, rounds = Traffic(lab), max(2, (rounds + 1) // 2)
    measure_rules(traffic, rounds, seconds)
    measure_connections(traffic, rounds, seconds)
    measure_log(traffic, rounds)
