"""From spawn to exit: `sandboxctl run -- true` under the reference policy, beside bubblewrap and Anthropic's srt."""

import json
import os
from pathlib import Path

from lab import Lab, LabError
from lab.policies import CHECKOUT

from .figures import at_least, at_most, judge, show

MOST_SECONDS = 90
SRT_KIT = CHECKOUT / "build/srt/node_modules"
MOST_SRT_STARTS = 20


def bubblewrap() -> list[str]:
    links = [word for name in ("bin", "lib", "lib64") for word in ("--symlink", f"usr/{name}", f"/{name}")]
    return ["bwrap", "--unshare-all", "--die-with-parent", "--new-session", "--ro-bind", "/usr", "/usr", *links,
            "--proc", "/proc", "--dev", "/dev", "--tmpfs", "/tmp", "--", "true"]


def srt(lab: Lab) -> list[str]:
    """With one host allowed and one folder writable, so that it starts its proxies as sandboxctl does its broker."""
    if not SRT_KIT.exists():
        raise LabError("srt is not installed; `make bench` installs it")
    modules = lab.folder("srt/node_modules")
    lab.mount(SRT_KIT, modules)
    settings = lab.write("srt/settings.json", json.dumps({
        "network": {"allowedDomains": ["api.test"], "deniedDomains": []},
        "filesystem": {"denyRead": [], "allowWrite": [str(lab.folder("srt/work"))], "denyWrite": []}}))
    return ["node", str(modules / "@anthropic-ai/sandbox-runtime/dist/cli.js"), "--settings", str(settings), "true"]


def time_starts(lab: Lab, peers: dict[str, list[str]], starts: int) -> dict[str, list[float]]:
    """The milliseconds that each of `peers`, and then "sandboxctl", took in each turn."""
    run = [lab.site.sandboxctl, *lab.run_arguments("true", policy=lab.reference_policy())]
    commands = {**peers, "sandboxctl": [os.fsdecode(word) for word in run]}
    samples: dict[str, list[float]] = lab.unconfined_python(
        Path(__file__).with_name("stopwatch.py").read_text(), json.dumps(commands), str(starts), str(MOST_SECONDS),
        timeout=MOST_SECONDS + 120).json()
    if len(samples["sandboxctl"]) < 2:
        raise LabError(f"too few starts finished in {MOST_SECONDS} s")
    return samples


def measure(lab: Lab, starts: int) -> None:
    waived = "" if lab.has_cgroups else ", WITHOUT its cgroup limits, which this host cannot apply"
    title = f"Start, in ms: `true` under the reference policy{waived} ({lab.way})"
    how = f"{lab.way}{'' if lab.has_cgroups else ', WITHOUT cgroups'}"
    medians = show(title, time_starts(lab, {"bubblewrap": bubblewrap()}, starts), decimals=2)
    judge(f"start ({how})", "bubblewrap", medians["sandboxctl"] / medians["bubblewrap"], at_most(2, aim=1))
    medians = show(title, time_starts(lab, {"srt": srt(lab)}, min(starts, MOST_SRT_STARTS)), decimals=2)
    judge(f"starts a second ({how})", "srt", medians["srt"] / medians["sandboxctl"], at_least(30, aim=60))
