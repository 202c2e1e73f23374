"""Ordinary work in a sandbox that is running already, beside the same work with no sandbox."""

import json
import os
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from lab import Lab, LabError, Process
from lab.policies import Policy, reference_document

from .figures import at_most, in_turns, judge, judge_growth, show

SHORT_COMMANDS = 1000
WARM_UP_TURNS = 2


def make_repository(lab: Lab, folder: Path, files: int) -> list[str]:
    """A clean checkout with a hundred files to a folder. Gives the command that asks for its status."""
    git = ["git", "-C", str(lab.folder(folder))]
    lab.unconfined(*git, "init", "-q", "-b", "main").check()
    entries = "".join(f"M 644 :1 {number // 10_000}/{number // 100 % 100}/{number}\n" for number in range(files))
    lab.unconfined(*git, "fast-import", "--quiet", input="blob\nmark :1\ndata 0\n\ncommit refs/heads/main\n"
                   f"committer Bench <bench@example.test> 0 +0000\ndata 0\n{entries}\n").check()
    lab.unconfined(*git, "reset", "-q", "--hard", timeout=600).check()
    # The owner has another number inside. Git would read every file again at each change of side.
    lab.unconfined(*git, "config", "core.checkStat", "minimal").check()
    return [*git, "status", "--porcelain"]


def policy_for(lab: Lab, repositories: Path) -> Policy:
    """The reference policy, with the repositories and the commands added, and CPU and time limits that do not bind."""
    document = reference_document()
    document["sandbox"]["resources"] |= {"cpu_millis": 1000 * len(os.sched_getaffinity(0)), "wall_time_seconds": 3600}
    document["filesystem"]["allow"].append({"path": str(repositories), "read": True, "write": True})
    document["execution"]["commands"] += ["sh", "true"]
    return lab.reference_policy(document)


def milliseconds(timekeeper: Process, command: Sequence[str]) -> float:
    timekeeper.write_line(json.dumps(command))
    elapsed, output = timekeeper.read_line(120).split()
    if output != "0":
        raise LabError(f"{command} should print nothing")
    return float(elapsed)


def measure(lab: Lab, files: int, rounds: int) -> None:
    repositories = lab.folder("repositories")
    status, tenths_status = (make_repository(lab, repositories / str(count), count) for count in (files, files // 10))
    os.sync()
    source = Path(__file__).with_name("timekeeper.py").read_text()
    sides = {"no sandbox": lab.start_unconfined("/usr/bin/python3", "-u", "-c", source),
             "sandboxctl": lab.start_python(source, policy=policy_for(lab, repositories))}

    def compare(work: str, command: Sequence[str], turns: int) -> dict[str, float]:
        samples = in_turns({name: partial(milliseconds, side, command) for name, side in sides.items()},
                           WARM_UP_TURNS + turns)
        return show(f"In a running sandbox, in ms: {work} ({lab.way})",
                    {name: values[WARM_UP_TURNS:] for name, values in samples.items()}, decimals=1)

    loop = f"i=0; while [ $i -lt {SHORT_COMMANDS} ]; do /usr/bin/true || exit; i=$((i + 1)); done"
    tenth = compare(f"`git status` on {files // 10:,} files", tenths_status, 6 * rounds)
    for work, command, turns, target in (
            (f"`git status` on {files:,} files", status, 6 * rounds, at_most(1.05, aim=1.02)),
            ("importing pandas", ["python3", "-c", "import pandas"], 4 * rounds, at_most(1.05, aim=1.02)),
            (f"{SHORT_COMMANDS:,} short commands", ["sh", "-c", loop], 2 * rounds, at_most(1.3, aim=1.2))):
        medians = compare(work, command, turns)
        judge(work, "no sandbox", medians["sandboxctl"] / medians["no sandbox"], target)
        if command is status:
            judge_growth("`git status`", "files", tenth["sandboxctl"], medians["sandboxctl"])
            print(f"    with no sandbox it grows {medians['no sandbox'] / tenth['no sandbox']:.1f} times")

    sides["no sandbox"].finish().check()
    judged = len(sides["sandboxctl"].finish().check().decisions("process:exec", "allow"))
    if judged < 2 * rounds * SHORT_COMMANDS:
        raise LabError(f"the exec gate recorded only {judged} commands")
