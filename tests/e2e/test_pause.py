"""Pause saves the workspace and ends the processes. Resume is a new admission."""

import pytest
from running_kit import sandboxes_fixture  # noqa: F401
from sandbox_kit import grant

from lab import allow
from lab.audit import read_audit

COUNT = ("sh", "-c", 'echo x >>starts; echo "start $(wc -l <starts) $MODE."; exec sleep 600')


def resume(lab, sandbox, **options):
    return lab.sandboxctl("resume", sandbox, **options).check().stdout.strip()


@pytest.mark.core
@pytest.mark.tiers
def test_pause_keeps_the_files_ends_the_processes_and_the_old_id_still_works(lab, sandboxes):
    lab.write("given", "from the host\n")
    first = sandboxes.detach(*COUNT, flags=["--env", "MODE=fast", "--input", "given"])
    sandboxes.await_output(first, "start 1 fast.")
    sandboxes.sh(first, "echo work >kept; echo scratch >/tmp/lost; sleep 714 >/dev/null 2>&1 &").check()
    workspace = lab.sandboxctl("pause", "--json", first).json()["workspace"]
    assert [(one["state"], one["workspace"]) for one in sandboxes.ps().values()] == [("paused", workspace)]
    refused = sandboxes.exec(first, "true")
    assert refused.status == 125 and "resume" in refused.stderr
    assert lab.sandboxctl("audit", "verify", first).status == 0

    second = resume(lab, first, cwd=lab.home)
    sandboxes.await_output(first, "start 2 fast.")
    assert sandboxes.sh(first, "cat kept given; ls /tmp").check().stdout == "work\nfrom the host\n"
    assert "sleep 714" not in sandboxes.command_lines(second)
    assert [(one["id"], one["former_ids"]) for one in sandboxes.ps().values()] == [(second, [first])]
    assert any(one.get("sandbox.action") == "workspace:restore" for one in read_audit(sandboxes.log_of(second)))
    assert lab.sandboxctl("resume", first).status == 1

    lab.sandboxctl("pause", first[:8]).check()
    lab.sandboxctl("kill", first).check()
    assert sandboxes.ps() == {} and lab.sandboxctl("resume", first).status == 1
    assert lab.run("cat", "kept", flags=["--workspace", workspace]).check().stdout == "work\n"


def test_no_approval_placeholder_or_secret_survives_a_pause_and_todays_policy_applies(lab, sandboxes):
    api = lab.mock("api.test", lambda request: "ok")
    routes = [{"host": "api.test", "paths": ["/open"]},
              {"host": "api.test", "paths": ["/held"], "approval": "required"}]
    policy = lab.policy(allow(*routes, {"host": "api.test", "paths": ["/yesterday"]}), name="policy.yaml")
    old_key, passed = lab.secret("API_KEY"), lab.secret("PASSED")
    flags = ["--credential", "api.test=env:API_KEY", "--approve", "route", "--env", f"PASSED={passed}",
             "--audit", "first.jsonl"]
    run = sandboxes.detach(policy=policy, flags=flags)
    fetch = f"for path in open held yesterday; do curl -so /dev/null {api.url}/$path; done; echo $API_KEY"
    old_placeholder = sandboxes.sh(run, fetch).check().stdout.strip()
    assert api.seen == ["GET /open", "GET /held", "GET /yesterday"]
    lab.sandboxctl("pause", run).check()
    record = (lab.state / "paused" / run).read_bytes()
    assert [word for word in (old_key, passed, old_placeholder, "approve") if word.encode() in record] == []

    lab.policy(allow(*routes), name="policy.yaml")
    new_key = lab.secret("API_KEY")
    missing = lab.sandboxctl("resume", run, env={"PASSED": None})
    assert missing.status == 1 and "PASSED" in missing.stderr
    resume(lab, "last", env={"PASSED": "today"})
    assert sandboxes.sh(run, fetch).check().stdout.strip() not in ("", old_placeholder)
    assert api.seen[3:] == ["GET /open"] and api.requests[3].header("authorization") == f"Bearer {new_key}"
    lab.sandboxctl("policy", "reload", run).check()
    assert sandboxes.exec(run, "printenv", "PASSED").stdout == "today\n"


@pytest.mark.once
def test_a_label_survives_a_pause(lab, sandboxes):
    api = lab.mock("api.test", lambda request: "ok")
    lab.write("data/customers", "c")
    run = sandboxes.detach(policy=allow("api.test") | {"filesystem": {
        "allow": [grant(lab.cwd / "data", "/data")], "labels": {"private": ["/data"]}}})
    sandboxes.sh(run, f"curl -s {api.url}/before; cp /data/customers copy").check()
    lab.sandboxctl("pause", run).check()
    resume(lab, run)
    assert "label_not_accepted" in sandboxes.exec(run, "curl", "-s", f"{api.url}/after").stdout
    assert api.seen == ["GET /before"]


@pytest.mark.once
def test_a_resume_that_is_refused_leaves_the_sandbox_paused(lab, sandboxes):
    good = {"sandbox": {"identity": {"tenant": "acme"}}}
    started = lab.start(*COUNT, policy=lab.policy(good, name="policy.yaml"), flags=["--workspace", "notes"])
    started.read_line()
    run, = sandboxes.ps()
    assert lab.sandboxctl("pause", "--json", "notes").json()["workspace"] == "notes"
    assert f"sandboxctl resume {run}" in started.finish().stderr

    def refusal():
        result = lab.sandboxctl("resume", run)
        assert (result.status, result.stdout) == (1, "") and list(sandboxes.ps()) == [run]
        return result.stderr

    for policy, cause in (("netwrok: {}", "netwrok"), ({"sandbox": {"identity": {"tenant": "other"}}}, "tenant")):
        lab.policy(policy, name="policy.yaml")
        assert cause in refusal()
    lab.policy(good, name="policy.yaml")
    record = lab.state / "paused" / run
    whole = record.read_bytes()
    for content, cause in ((whole.replace(b"paused 1\n", b"paused 2\n"), "format 2"), (whole[:-3], "damaged")):
        record.write_bytes(content)
        assert cause in refusal()
    record.write_bytes(whole)

    racers = [lab.start_sandboxctl("resume", run) for _ in range(4)]
    assert sorted(racer.finish().status for racer in racers) == [0, 1, 1, 1]
    sandboxes.await_output(run, "start 2")
    lab.sandboxctl("pause", run).check()
    lab.sandboxctl("workspace", "rm", "--tenant", "acme", "notes").check()
    gone = lab.sandboxctl("resume", run)
    assert gone.status == 1 and "notes" in gone.stderr


@pytest.mark.once
@pytest.mark.parametrize("flags, on_the_host", [([], "host\n"), (["--in-place"], "inside\n")], ids=["copy", "in-place"])
def test_a_project_is_resumed_with_the_sandboxes_changes(lab, sandboxes, flags, on_the_host):
    original = lab.write("project/file", "host\n")
    run = sandboxes.detach(flags=["--project", "project", *flags])
    sandboxes.sh(run, "echo inside >file").check()
    lab.sandboxctl("pause", run).check()
    resume(lab, run)
    assert sandboxes.exec(run, "cat", "file").check().stdout == "inside\n" and original.read_text() == on_the_host


@pytest.mark.once
def test_a_pause_does_not_get_round_the_approval_of_a_save(lab, sandboxes):
    run = sandboxes.detach(policy={"execution": {"require_approval_for": ["persistent_write"]}})
    sandboxes.exec(run, "touch", "made").check()
    assert "pending" in lab.sandboxctl("pause", run).check().stderr
    refused = lab.sandboxctl("resume", run)
    assert refused.status == 1 and "approvals approve" in refused.stderr
    ask, = lab.sandboxctl("approvals", "list", "--json").json()
    lab.sandboxctl("approvals", "approve", ask["id"]).check()
    resume(lab, run)
    assert sandboxes.exec(run, "ls").stdout == "made\n"


@pytest.mark.once
def test_kill_returns_once_the_workspace_is_saved_and_free(lab, sandboxes):
    run = sandboxes.detach(flags=["--workspace", "notes"])
    sandboxes.sh(run, "for n in $(seq 300); do echo $n >$n; done").check()
    lab.sandboxctl("kill", "notes").check()
    assert lab.run("sh", "-c", "ls | wc -l", flags=["--workspace", "notes"]).check().stdout.strip() == "300"
