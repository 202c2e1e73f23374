"""Measures sandboxctl beside the tools that set the pace, in the lab. docs/performance.md has the methods."""

import argparse
import os
import platform
import sys
from collections.abc import Callable

from lab import Lab, LabError, Site, Way

from . import gateway, growth, history, mcp, microvm, rules, running, serve, start, tiers, workspace
from .figures import show_summary

PARTS = ("start", "gvisor", "microvm", "gateway", "download", "running", "growth", "mcp", "rules", "history",
         "workspace", "serve")


def between(least: int, most: int) -> Callable[[str], int]:
    def number(text: str) -> int:
        if not least <= int(text) <= most:
            raise argparse.ArgumentTypeError(f"give a number from {least} to {most}")
        return int(text)

    return number


def main() -> int:
    parser = argparse.ArgumentParser(prog="bench", description=__doc__)
    parser.add_argument("--only", choices=PARTS, nargs="+", default=PARTS, metavar="PART", help=", ".join(PARTS))
    parser.add_argument("--starts", type=between(10, 2000), default=100, help="of each program (default: 100)")
    parser.add_argument("--rounds", type=between(2, 20), default=5,
                        help="of each load; about half as many for growth and workspace (default: 5)")
    parser.add_argument("--seconds", type=between(1, 10), default=2, help="in each round (default: 2)")
    parser.add_argument("--files", type=between(1000, 1_000_000), default=100_000,
                        help="in the larger workspace and repository (default: 100,000)")
    parser.add_argument("--idle", type=between(1, 5000), default=500, help="sandboxes in a server (default: 500)")
    parser.add_argument("--cycles", type=between(5, 1_000_000), default=1000,
                        help="of create, run and kill in a server (default: 1,000)")
    parser.add_argument("--relay", action="store_true", help="give `run` --relay")
    options = parser.parse_args()
    parts = options.only

    print(f"Linux {platform.release()}, {len(os.sched_getaffinity(0))} cores, load {os.getloadavg()[0]:.1f}. "
          "Each figure is a median, with the first and third quartiles.")
    try:
        with Site() as site:
            ways = [Way("root", options.relay)] * site.started_by_root + [Way("user", options.relay)]
            if "start" in parts:
                for way in ways:
                    with Lab(site, way) as lab:
                        start.measure(lab, options.starts)
            if "gvisor" in parts:
                for way in ways:
                    with Lab(site, Way(way.caller, tier="gvisor")) as lab:
                        tiers.measure(lab, options.starts)
            if "gateway" in parts:
                with Lab(site, ways[-1]) as lab:
                    gateway.measure(lab, options.rounds, options.seconds)
            if "download" in parts:
                with Lab(site, ways[-1]) as lab:
                    gateway.measure_download(lab, options.rounds)
            if "running" in parts:
                with Lab(site, ways[-1]) as lab:
                    running.measure(lab, options.files, options.rounds)
            if "growth" in parts:
                with Lab(site, ways[-1]) as lab:
                    growth.measure(lab, options.rounds, options.seconds)
            if "mcp" in parts:
                with Lab(site, ways[-1]) as lab:
                    mcp.measure(lab, options.rounds, options.seconds)
            if "rules" in parts:
                rules.measure(options.rounds)
            if "history" in parts:
                history.measure()
            if "workspace" in parts:
                with Lab(site, ways[-1]) as lab:
                    workspace.measure(lab, options.files, max(2, options.rounds // 2))
            if "serve" in parts:
                with Lab(site, Way(ways[0].caller)) as lab:
                    serve.measure(lab, options.starts, options.idle, options.cycles)
            if "microvm" in parts:
                with Lab(site, Way(ways[0].caller, tier="microvm")) as lab:
                    microvm.measure(lab, min(options.starts, 10))
    except LabError as error:
        print(f"bench: {error}", file=sys.stderr)
        return 1
    finally:
        show_summary()
    return 0


if __name__ == "__main__":
    sys.exit(main())
