"""Running `sandboxctl verify`, and reading its report."""

import json
import re
import shutil

from lab import scaled
from lab.policies import CHECKOUT


def run_verify(lab, *flags, **options):
    relay = ["--relay"] if lab.way.relay else []
    return lab.sandboxctl("verify", *lab.tier_flags(lab.way.tier), *relay, *flags, timeout=scaled(400), **options)


def verify(lab, policy, *flags):
    """The report of a run that found no breach."""
    result = run_verify(lab, "--json", *(["--policy", policy] if policy else []), *flags)
    assert result.stdout, result.stderr
    report = json.loads(result.stdout)
    assert (with_result(report, "breached"), report["ok"], result.status) == ({}, True, 0)
    return report


def with_result(report, result):
    return {probe["id"]: probe["detail"] for probe in report["probes"] if probe["result"] == result}


def unexplained(report):
    """The probes that were tried, and neither got through nor were seen to be stopped."""
    return {probe["id"]: probe["detail"] for probe in report["probes"]
            if probe["result"] == "not_shown" and probe["without_sandbox"]}


def documented(page, first_cell):
    """The numbers in the row of a table that starts with this cell."""
    row = re.search(rf"^\| `?{first_cell}`? \|(( \d+ \|)+)", (CHECKOUT / page).read_text(), re.MULTILINE)
    return [int(number) for number in re.findall(r"\d+", row[1])]


def faulty_build(lab, script):
    """A copy of the programs whose `sandboxctl` is this script. The real one is beside it, as `real`."""
    folder = lab.dir / "faulty"
    shutil.copytree(lab.site.sandboxctl.parent, folder)
    (folder / "sandboxctl").rename(folder / "real")
    lab.write(folder / "sandboxctl", f"#!/bin/sh\n{script}\n", 0o755)
    return folder / "sandboxctl-verify"
