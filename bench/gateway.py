"""Requests a second, latency and a large download: straight to the upstream, through proxies and the gateway."""

import os
from functools import partial

from lab import Lab, LabError

from . import mitmproxy, nginx
from .figures import at_least, at_most, in_turns, judge, show
from .traffic import Traffic, checked_log, show_failures

WAYS = ("direct", "nginx", "sandboxctl")
DOWNLOAD_MIB = 1024
# As wrk does, it checks no certificate, and speaks HTTP/1.1.
CURL = ("curl", "-sSfk", "--http1.1", "-o", "/dev/null", "-w", "%{size_download} %{time_total}")


def measure(lab: Lab, rounds: int, seconds: int) -> None:
    traffic = Traffic(lab)
    mitmproxy.start(lab, traffic.key)
    traffic.send("mitmproxy", CURL, "/v1/data")  # It loads modules and certificates at its first request.

    # mitmproxy's rounds are longer, or its handshakes would be much of each.
    lengths = {"mitmproxy": 2 * seconds} | dict.fromkeys(WAYS, seconds)
    loads = in_turns({way: partial(traffic.load, way, 16, length) for way, length in lengths.items()}, rounds)
    rates = show(f"Requests a second: 1 KiB over TLS, 16 connections ({lab.way})",
                 {way: [load.rate for load in runs] for way, runs in loads.items()})
    for peer, target in (("nginx", at_least(0.7, aim=1.2)), ("mitmproxy", at_least(25, aim=40))):
        judge("HTTPS requests a second", peer, rates["sandboxctl"] / rates[peer], target)
    show_failures(loads)

    loads = in_turns({way: partial(traffic.load, way, 1, seconds) for way in WAYS}, rounds)
    times = show("Latency, in microseconds: the same on one connection",
                 {way: [load.median_microseconds for load in runs] for way, runs in loads.items()})
    ours, theirs = (times[way] - times["direct"] for way in ("sandboxctl", "nginx"))
    if min(ours, theirs) <= 0:
        print("  added latency is NOT MEASURED: a proxy seems faster than none, so the machine is too busy")
    else:
        judge("latency added to a request", "nginx", ours / theirs, at_most(1.5, aim=1))
    show_failures(loads)


def measure_download(lab: Lab, rounds: int) -> None:
    traffic = Traffic(lab)
    # Random, as an archive is: the scrubber then meets a byte that could begin an escape in every hundred or so.
    block = os.urandom(2**20)
    with lab.write(nginx.LARGE_FILE, "").open("wb") as file:
        file.writelines(block for _ in range(DOWNLOAD_MIB))
        os.fsync(file.fileno())

    def mib_a_second(way: str) -> float:
        result = traffic.send(way, CURL, "/v1/large")
        size, seconds = map(float, result.stdout.split())
        if size != DOWNLOAD_MIB * 2**20:
            raise LabError(f"only {size:,.0f} bytes came by way of {way}")
        if way == "sandboxctl":
            checked_log(result, 1)
        return DOWNLOAD_MIB / seconds

    speeds = show(f"A download of 1 GiB over TLS, in MiB a second ({lab.way})",
                  in_turns({way: partial(mib_a_second, way) for way in WAYS}, rounds))
    judge("a download's speed", "nginx", speeds["sandboxctl"] / speeds["nginx"], at_least(0.9, aim=1.1))
