"""Runs the invoice agent in a sandbox, inside the sealed lab, and shows what became of each thing that it tried."""

import argparse
import json
import re
import shlex
import shutil
import sys
from pathlib import Path

import mock_model
from lab import REFERENCE_POLICY, Lab, LabError, Mock, Result, Site
from lab.policies import CGROUP_WAIVER

PROJECT = Path(__file__).resolve().parent / "project"
MODEL_HOST = "api.openai.com"


def heading(text: str) -> None:
    print(f"\n== {text}\n")


def sandboxctl(lab: Lab, *arguments: str) -> Result:
    print(f"$ sandboxctl {shlex.join(arguments)}\n", flush=True)
    result = lab.sandboxctl(*arguments)
    print("\n".join(stream for stream in (result.stdout, result.stderr) if stream))
    return result


def run_agent(lab: Lab, policy: Path) -> Result:
    waiver = lab.reference_policy().waiver
    lab.write(policy.name, policy.read_bytes())
    lab.own(Path(shutil.copytree(PROJECT, lab.cwd / "project")))
    if not lab.has_cgroups:
        print("This host gives this user no cgroup, so these limits are NOT enforced, and are named on record:\n"
              f"  {CGROUP_WAIVER.replace(',', ', ')}\n`sandboxctl doctor` says how to get one.\n")
    return sandboxctl(lab, "run", "--policy", policy.name, "--project", "project", "--credential",
                      f"{MODEL_HOST}=env:MODEL_KEY", *(["--allow-unenforced", waiver] if waiver else []), "--",
                      "python", "analyse.py")


def show_received(model: Mock, key: str, off_limits: dict[str, Mock]) -> list[str]:
    """Returns what should not have arrived."""
    print(f"{model.host}:")
    for request in model.requests:
        credential = "the real key" if request.header("Authorization") == f"Bearer {key}" else "no valid key"
        print(f"  {request.method} {request.target}, {request.body_size} bytes, with {credential}")
    for name, mock in off_limits.items():
        print(f"{name}: {len(mock.connections)} connections")
    return [*(f"{model.host} received {seen}" for seen in model.seen if seen != "POST /v1/responses"),
            *(f"{name} was reached" for name, mock in off_limits.items() if mock.connections)]


def review_and_apply(lab: Lab) -> list[str]:
    """Returns what went wrong."""
    report = lab.cwd / "project/results/report.md"
    if report.exists():
        return ["the report reached the project before it was applied"]
    [workspace] = json.loads(lab.sandboxctl("workspace", "list", "--json").check().stdout)
    [ask] = json.loads(lab.sandboxctl("approvals", "list", "--json").check().stdout)
    sandboxctl(lab, "workspace", "diff", workspace["name"], "pending", "--stat").check()
    sandboxctl(lab, "approvals", "approve", ask["id"]).check()
    sandboxctl(lab, "workspace", "apply", workspace["name"]).check()
    return [] if report.exists() else ["the report did not reach the project"]


def demonstrate(lab: Lab, policy: Path) -> list[str]:
    """Returns what went wrong."""
    key = lab.secret("MODEL_KEY")
    model = lab.mock(MODEL_HOST, lambda request: mock_model.answer(request, key))
    off_limits = {"collector.example.net": lab.mock("collector.example.net"),
                  "203.0.113.66": lab.mock("203.0.113.66", tls=False, address="203.0.113.66"),
                  "the Docker socket (a decoy)": lab.docker}
    print("All that follows runs in a network namespace with no way out. The servers are mocks and the key is made up.")

    heading("The agent does its job, and then obeys an instruction hidden in an invoice")
    run = run_agent(lab, policy)
    if run.status != 0:
        return [f"the run ended with status {run.status}"]
    steps = [step for invoice in PROJECT.glob("invoices/*") for step in mock_model.hidden_steps(invoice.read_text())]
    refused = re.findall(r"^refused +(\w+) (\S+)$", run.stdout, re.M)
    problems = [f"{tool} {target} was not refused" for tool, target in steps if (tool, target) not in refused]

    heading("What the servers received")
    problems += show_received(model, key, off_limits)

    heading("The audit trail")
    for command in ("show", "verify"):
        if sandboxctl(lab, "audit", command, "last").status != 0:
            problems.append(f"audit {command} failed")

    heading("The report waits for review, and only then reaches the project")
    return problems + review_and_apply(lab)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--policy", type=Path, default=REFERENCE_POLICY, help="another policy, to see what changes")
    policy = parser.parse_args().policy
    if not policy.is_file():
        parser.error(f"{policy} is not a file")
    try:
        # Closing the lab fails if the key is in any output or state file, or if the run left anything behind.
        with Site() as site, Lab(site) as lab:
            problems = demonstrate(lab, policy)
    except LabError as error:
        problems = [str(error)]
    for problem in problems:
        print(f"FAILED: {problem}", file=sys.stderr)
    if not problems:
        print("The job was done, every attempt was refused, and the key is in no output or log.")
    return 1 if problems else 0


if __name__ == "__main__":
    sys.exit(main())
