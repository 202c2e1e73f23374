"""From spawn to exit: `sandboxctl run --tier gvisor -- true` under the reference policy, beside a bare `runsc run`."""

import json

from lab import Lab

from .figures import at_most, judge, show
from .start import time_starts

MOST_STARTS = 50


def bare_runsc(lab: Lab) -> list[str]:
    """gVisor's own defaults, on the host's root, with no network and no cgroup. An ordinary user needs --rootless."""
    lab.write("bundle/config.json", json.dumps({
        "ociVersion": "1.0.2", "root": {"path": "/", "readonly": True},
        "process": {"args": ["/usr/bin/true"], "cwd": "/", "user": {"uid": 0, "gid": 0}}}))
    return ["runsc", f"--root={lab.folder('runsc')}", "--network=none", "--ignore-cgroups", "--overlay2=none",
            *["--rootless"] * (lab.uid != 0), "run", f"--bundle={lab.cwd / 'bundle'}", "bare"]


def measure(lab: Lab, starts: int) -> None:
    samples = time_starts(lab, {"runsc run": bare_runsc(lab)}, min(starts, MOST_STARTS))
    medians = show(f"Start under gVisor, in ms: `true` under the reference policy ({lab.way})", samples)
    judge(f"start ({lab.way})", "runsc run", medians["sandboxctl"] / medians["runsc run"], at_most(1.2))
