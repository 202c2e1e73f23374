"""A decision under 1,000 routes and 100 temporal rules, with a short history and a long one."""

import os
import subprocess
from collections import defaultdict
from pathlib import Path

from lab import LabError

from .figures import at_most, judge, show

FEW, MANY = 1_000, 1_000_000


def measure() -> None:
    programs = Path(os.environ.get("LAB_PROGRAMS", Path(__file__).parents[1] / "build/bin"))
    program = programs.parent / "tests/history_bench"
    if not program.exists():
        raise LabError(f"there is no {program}: run `make bench`")
    ran = subprocess.run([program], stdout=subprocess.PIPE, text=True)
    if ran.returncode != 0:
        raise LabError(f"{program} ended with status {ran.returncode}")
    samples: dict[tuple[str, int], list[float]] = defaultdict(list)
    for line in ran.stdout.splitlines():
        name, count, value = line.split()
        samples[name, int(count)].append(float(value))

    medians = show("A request and its response under 1,000 routes and 100 temporal rules, by past events (µs of CPU)",
                   {f"{events:,}": samples["microseconds", events] for events in (FEW, MANY)}, decimals=1)
    for events in (FEW, MANY):
        rows, counted, resident = (samples[name, events][0] for name in ("rows", "counted_bytes", "resident_bytes"))
        print(f"  {rows:,.0f} rows held: {counted / 2**20:.1f} MiB against the cap; "
              f"{resident / 2**20:.1f} MiB resident, with the policy")
        if rows < events:
            raise LabError(f"the windows hold only {rows:,.0f} of {events:,} events")
    judge("a request at a million past events", "a thousand", medians[f"{MANY:,}"] / medians[f"{FEW:,}"], at_most(1.5))
