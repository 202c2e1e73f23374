"""A step of the time of day, either way, neither prolongs nor ends any authority. Only certificates follow it."""

import json
import time

import pytest
from fault_kit import SteppedClock, log_status
from gateway_kit import client, outcomes, with_key
from workspace_kit import waiting

from lab import Response, allow, wait_until

pytestmark = [pytest.mark.once, pytest.mark.needs("gcc")]

HOURS, DAYS = 3600, 86400

# It fetches each URL that it is given. Its own clock is not stepped, so it would refuse the gateway's certificates.
AGENT = client("""
    tls_context().check_hostname = False
    tls_context().verify_mode = ssl.CERT_NONE
    print("ready")
    for url in sys.stdin:
        report(fetch(url.strip()))
""")


def start(clock, policy, flags=()):
    run = clock.start_python(AGENT, policy=policy, flags=flags)
    assert run.read_line() == "ready"
    return run


def next_outcome(run):
    return outcomes([json.loads(run.read_line())])[0]


def fetch(run, url):
    run.write_line(url)
    return next_outcome(run)


def test_a_step_forward_ends_no_lease_approval_or_run_and_refills_no_budget(lab):
    clock, api, guarded = SteppedClock(lab), lab.mock("api.test"), lab.mock("guarded.test")
    policy, _ = with_key(lab, {"host": "api.test"})
    policy["network"]["https"]["allow"].append({"host": "guarded.test", "approval": "required"})
    policy |= {"budgets": {"requests_max": 3}, "sandbox": {"resources": {"wall_time_seconds": 600}}}
    run = start(clock, policy, ["--ask"])
    assert fetch(run, api.url) == 200
    run.write_line(guarded.url)
    assert wait_until(lambda: waiting(lab))
    clock.set_ahead(2 * DAYS)
    time.sleep(0.5)  # The broker looks for what has expired four times a second.
    lab.sandboxctl("approvals", "approve", waiting(lab)[0]["id"]).check()
    assert [next_outcome(run), fetch(run, api.url)] == [200, 200]
    clock.set_ahead(4 * DAYS)
    assert fetch(run, api.url) == "request_budget"

    result = run.finish().check()
    assert len(result.decisions("credential:issue")) == 1 and len(api.requests) == 2
    times = [int(record["timeUnixNano"]) / 1e9 for record in result.audit]
    assert times[-1] - times[0] > 4 * DAYS and log_status(lab, result.audit_file) == "clean"


@pytest.mark.patient
def test_a_step_back_prolongs_no_lease_approval_or_run(lab):
    clock, api, guarded = SteppedClock(lab), lab.mock("api.test"), lab.mock("guarded.test")
    old, new = lab.secret(), lab.secret()
    lab.write("key", old)
    policy = allow({"host": "api.test", "capability": "key"}, {"host": "guarded.test", "approval": "required"}) | {
        "credentials": {"max_ttl_seconds": 2, "capabilities": {
            "key": {"source": {"file": "key"}, "audience": ["api.test"], "inject": "bearer"}}},
        "approvals": {"timeout_seconds": 12}, "sandbox": {"resources": {"wall_time_seconds": 45}}}
    run = start(clock, policy, ["--ask"])
    assert fetch(run, api.url) == 200
    run.write_line(guarded.url)
    assert wait_until(lambda: waiting(lab))
    lab.sandboxctl("approvals", "approve", waiting(lab)[0]["id"], "--for", "2s").check()
    assert next_outcome(run) == 200

    lab.write("draft", new).rename(lab.cwd / "key")
    clock.set_ahead(-10 * HOURS)
    time.sleep(2.1)
    assert fetch(run, api.url) == 200
    run.write_line(guarded.url)
    assert wait_until(lambda: waiting(lab))
    clock.set_ahead(-20 * HOURS)
    assert next_outcome(run) == "approval_timeout"
    assert [request.header("authorization") for request in api.requests] == [f"Bearer {old}", f"Bearer {new}"]
    assert len(guarded.requests) == 1

    assert run.wait(60) == 124
    result = run.finish()
    times = [int(record["timeUnixNano"]) / 1e9 for record in result.audit]
    assert times[0] - times[-1] > 19 * HOURS and log_status(lab, result.audit_file) == "clean"


def test_an_upstreams_certificate_is_judged_by_the_stepped_clock_and_gets_no_key_outside_its_dates(lab):
    clock = SteppedClock(lab)
    api = lab.mock("api.test", lambda request: Response(200, "ok", {"Connection": "close"}))
    run = start(clock, with_key(lab, {"host": "api.test"})[0])
    said = []
    for days in (0, 30, -30, 0):
        clock.set_ahead(days * DAYS)
        said.append(fetch(run, f"{api.url}/{days}"))
    assert said == [200, "upstream_certificate", "upstream_certificate", 200]
    assert api.seen == ["GET /0"] * 2
