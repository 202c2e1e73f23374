"""A workspace's first save beside `tar | zstd`, and a run that changes one file beside `rsync -a`."""

import json
import os
from pathlib import Path

from lab import Lab, LabError

from .figures import at_most, judge, judge_growth, show

BYTES_PER_FILE = 2**30 / 100_000
MOST_SECONDS = 1200
PEERS = {"first save": ("tar | zstd", at_most(1.5)), "next run": ("rsync -a", at_most(2))}


def program(name: str) -> str:
    return Path(__file__).with_name(name).read_text()


def measure_size(lab: Lab, files: int, rounds: int) -> tuple[dict[str, float], dict[str, float]]:
    """Gives the median times, and the median peaks of memory."""
    tree, size = lab.cwd / f"tree-{files}", round(files * BYTES_PER_FILE)
    lab.unconfined_python(program("workspace_tree.py"), tree, str(files), str(size), timeout=MOST_SECONDS).check()
    run = [lab.site.sandboxctl, *lab.run_arguments(flags=["--workspace", "bench"])[:-1]]
    samples = lab.unconfined_python(program("workspace_rounds.py"), json.dumps([os.fsdecode(word) for word in run]),
                                    tree, str(rounds), timeout=MOST_SECONDS).json()
    if set(samples["files"]) != {files}:
        raise LabError(f"the snapshots hold {samples['files']} files, not {files}")
    times = show(f"Workspace, in ms: {files:,} files, {size / 2**20:,.0f} MiB ({lab.way})",
                 {name: samples[name] for name in ("tar | zstd", "first save", "rsync -a", "next run")})
    memory = show("Peak memory, in MiB", {name: samples[f"{name} MiB"] for name in PEERS})
    return times, memory


def measure(lab: Lab, files: int, rounds: int) -> None:
    tenths_times, tenths_memory = measure_size(lab, files // 10, rounds)
    times, memory = measure_size(lab, files, rounds)
    print()
    for name, (peer, target) in PEERS.items():
        judge(f"{name}, {files:,} files", peer, times[name] / times[peer], target)
        judge_growth(name, "files", tenths_times[name], times[name])
        print(f"    {peer} grows {times[peer] / tenths_times[peer]:.1f} times")
        judge_growth(f"{name}'s memory", "files", tenths_memory[name], memory[name])
