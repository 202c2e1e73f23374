"""From spawn to exit: `sandboxctl run --tier gvisor -- true` under the reference policy, beside a bare `runsc run`."""

import json
import os
from pathlib import Path

from lab import Lab, LabError

from .figures import show

MOST_SECONDS = 90
MOST_STARTS = 50


def bare_runsc(lab: Lab) -> list[str]:
    """gVisor's own defaults, on the host's root, with no network and no cgroup. An ordinary user needs --rootless."""
    lab.write("bundle/config.json", json.dumps({
        "ociVersion": "1.0.2", "root": {"path": "/", "readonly": True},
        "process": {"args": ["/usr/bin/true"], "cwd": "/", "user": {"uid": 0, "gid": 0}}}))
    return ["runsc", f"--root={lab.folder('runsc')}", "--network=none", "--ignore-cgroups", "--overlay2=none",
            *["--rootless"] * (lab.uid != 0), "run", f"--bundle={lab.cwd / 'bundle'}", "bare"]


def measure(lab: Lab, starts: int) -> None:
    run = [lab.site.sandboxctl, *lab.run_arguments("true", policy=lab.reference_policy())]
    commands = {"runsc run": bare_runsc(lab), "sandboxctl": [os.fsdecode(word) for word in run]}
    samples = lab.unconfined_python(Path(__file__).with_name("stopwatch.py").read_text(), json.dumps(commands),
                                    str(min(starts, MOST_STARTS)), str(MOST_SECONDS), timeout=MOST_SECONDS + 30).json()
    if len(samples["sandboxctl"]) < 2:
        raise LabError(f"too few starts finished in {MOST_SECONDS} s")
    medians = show(f"Start under gVisor, in ms: `true` under the reference policy ({lab.way})", samples)
    print(f"  sandboxctl takes {medians['sandboxctl'] / medians['runsc run']:.2f} times as long (target: at most 1.2)")
