"""A workspace's first save beside `tar | zstd`, and a run that changes one file beside `rsync -a`."""

import json
import os
from pathlib import Path

from lab import Lab, LabError

from .figures import show

BYTES_PER_FILE = 2**30 / 100_000
MOST_SECONDS = 1200


def program(name: str) -> str:
    return Path(__file__).with_name(name).read_text()


def measure_size(lab: Lab, files: int, rounds: int) -> dict[str, float]:
    tree, size = lab.cwd / f"tree-{files}", round(files * BYTES_PER_FILE)
    lab.unconfined_python(program("workspace_tree.py"), tree, str(files), str(size), timeout=MOST_SECONDS).check()
    run = [lab.site.sandboxctl, *lab.run_arguments(flags=["--workspace", "bench"])[:-1]]
    samples = lab.unconfined_python(program("workspace_rounds.py"), json.dumps([os.fsdecode(word) for word in run]),
                                    tree, str(rounds), timeout=MOST_SECONDS).json()
    if set(samples["files"]) != {files}:
        raise LabError(f"the snapshots hold {samples['files']} files, not {files}")
    times = show(f"Workspace, in ms: {files:,} files, {size / 2**20:,.0f} MiB ({lab.way})",
                 {name: samples[name] for name in ("tar | zstd", "first save", "rsync -a", "next run")})
    print(f"  the first save takes {times['first save'] / times['tar | zstd']:.2f} times as long as tar | zstd "
          "(target at 100,000 files: at most 1.5)")
    print(f"  the next run takes {times['next run'] / times['rsync -a']:.2f} times as long as rsync -a "
          "(target at 100,000 files: at most 2)")
    memory = show("Peak memory, in MiB", {name: samples[f"{name} MiB"] for name in ("first save", "next run")})
    return {f"{name}, {what}": figures[name] for what, figures in (("time", times), ("memory", memory))
            for name in memory}


def measure(lab: Lab, files: int, rounds: int) -> None:
    tenth, whole = (measure_size(lab, count, rounds) for count in (files // 10, files))
    print("\nGrowth for ten times the size (linear: at most 10)")
    for name in whole:
        print(f"  {name:<22}{whole[name] / tenth[name]:>5.1f}")
