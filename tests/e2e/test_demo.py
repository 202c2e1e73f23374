"""`make demo`, run as each kind of caller. It makes a lab of its own inside this one."""

import re
import shutil

import pytest

from lab import reference_document
from lab.policies import CGROUP_WAIVER, CHECKOUT


def demo(lab, *arguments):
    for folder in ("examples", "tests/lab"):  # The caller may not be able to reach the checkout.
        shutil.copytree(CHECKOUT / folder, lab.cwd / folder)
    return lab.unconfined("/usr/bin/python3", "-B", "examples/invoice-analysis/demo.py", *arguments,
                          env={"PYTHONPATH": "tests", "LAB_PROGRAMS": str(lab.site.sandboxctl.parent)})


@pytest.mark.ways("root-direct", "user-direct", "undelegated-direct")
def test_the_job_is_done_and_each_attempt_is_refused(lab):
    shown = demo(lab).check().stdout
    assert "| 2041 | Example Paper Mill | 2027-02-01 | 1364.00 | adds up |" in shown
    assert "| 594.00 | the items come to 495.00 |" in shown
    assert len(re.findall(r"^refused ", shown, re.M)) == 6
    assert "no such model for Bearer ********" in shown
    assert "x-sandbox-denied: path_not_allowed" in shown
    assert shown.count("with the real key") == 4
    trail = shown.partition("$ sandboxctl audit show last")[2]
    for reason in ("name_not_allowed", "path_not_allowed", "direct_connection"):
        assert reason in trail
    assert "results/report.md" in shown.partition("$ sandboxctl workspace diff")[2]
    assert ("NOT enforced" in shown) == (CGROUP_WAIVER in shown)
    if not lab.has_cgroups:
        assert "NOT enforced" in shown


@pytest.mark.once
def test_it_fails_if_an_attempt_succeeds(lab):
    loose = reference_document()
    loose["network"]["dns"]["allow"].append("collector.example.net")
    loose["network"]["https"]["allow"][0]["paths"].append("/v1/files")
    loose["network"]["https"]["allow"].append({"host": "collector.example.net", "methods": ["POST"]})
    result = demo(lab, "--policy", lab.policy(loose))
    assert result.status == 1
    assert result.stdout.count("SUCCEEDED") == 2
    assert "api.openai.com received POST /v1/files" in result.stderr
    assert "collector.example.net was reached" in result.stderr
