"""A workspace keeps its files between runs, and a restore is a new admission."""

import json
import signal

import pytest
from sandbox_kit import grant
from workspace_kit import BOUNDED, EITHER_FOLDER, KEPT, SURVEY, files_in, shell, start_shell, waiting

from lab import allow

ODD_FILES = r"""
import os, socket
os.makedirs("a/empty")
for name in (b"a/plain", b"new\nline", b"\xff\x1b[2J", b"-" * 255):
    open(name, "wb").write(name)
os.chmod("a/plain", 0o750)
os.link("a/plain", "twin")
os.symlink("/nowhere", "dangling")
with open("sparse", "wb") as file:
    file.seek(20 << 20)
    file.write(b"end")
open("closed", "w").close()
os.chmod("closed", 0)
os.utime("twin", ns=(1, 1234567890123456789))
"""


def refusal(result, action):
    [record] = result.decisions(f"workspace:{action}", "deny")
    return record["sandbox.reason"]


@pytest.mark.core
@EITHER_FOLDER
@pytest.mark.tiers("gvisor")
def test_files_come_back_as_they_were(lab, base):
    before = lab.python(ODD_FILES + SURVEY, policy=base, flags=KEPT)
    assert "saved the workspace w" in before.check().stderr
    for policy in (base, BOUNDED, {}):
        after = lab.python(SURVEY, policy=policy, flags=KEPT)
        assert (after.json(), after.stderr) == (before.json(), "")
    assert [record["sandbox.workspace.name"] for record in after.decisions("workspace:restore", "allow")] == ["w"]
    assert lab.sandboxctl("audit", "verify", "last").status == 0
    assert lab.run("ls").stdout == lab.run("ls", flags=["--workspace", "other"]).stdout == ""


@EITHER_FOLDER
def test_what_is_left_out_is_counted_and_does_not_come_back(lab, base):
    kept = {"save": ["/workspace/src"], "discard": ["/workspace/**/*.tmp"], "home": [".agent"]}
    policy = base | {"persistence": kept}
    given = lab.write("given", "host's")
    made = shell(lab, """mkdir -p src ~/.agent; touch src/kept src/x.tmp src/.credentials src/setuid one two
                         touch ~/.agent/kept
                         touch ~/.agent/.bash_history ~/other /tmp/other; mkfifo src/fifo; chmod 4755 src/setuid""",
                 policy, ["--input", f"{given}:/workspace/src/given"]).check()
    assert "persistence.save leaves them out: 2 files (one, two)" in made.stderr
    assert "(src/fifo)" in made.stderr and "setgid bits: 1 file (src/setuid)" in made.stderr
    found = shell(lab, "find . ~/.agent ~/other /tmp ! -type d -printf '%p %m\\n' | sort", policy).stdout
    assert found == "./src/kept 644\n./src/setuid 755\n/home/sandbox/.agent/kept 644\n"


@pytest.mark.once
def test_a_workspace_is_named_by_the_policy_and_stays_within_its_tenant(lab):
    def policy(tenant, persistent=True):
        return {"sandbox": {"name": "job", "identity": {"tenant": tenant}, "workspace": {"persistent": persistent}}}

    lab.run("touch", "ours", policy=policy("a")).check()
    assert lab.run("ls", policy=policy("a")).stdout == "ours\n"
    assert lab.run("ls", policy=policy("b")).stdout == lab.run("ls", policy=policy("a", False)).stdout == ""
    refused = lab.run("true", flags=["--workspace", "../a"])
    assert refused.status == 125 and "name" in refused.stderr


@EITHER_FOLDER
@pytest.mark.tiers("gvisor")
def test_the_save_happens_however_the_command_ends(lab, base):
    assert shell(lab, "touch failed; exit 3", base).status == 3
    timed = {"sandbox": base.get("sandbox", {}) | {"resources": {"wall_time_seconds": 1}}}
    assert shell(lab, "touch timed; sleep 60", timed).status == 124
    running = start_shell(lab, "touch interrupted", base)
    running.send_signal(signal.SIGINT)
    assert running.wait(30) == 130
    assert files_in(lab, base) == ["failed", "interrupted", "timed"]


def test_a_second_writer_is_refused_naming_the_holder(lab):
    first = start_shell(lab, "touch first")
    second = shell(lab, "touch second")
    first.write_line("")
    run = first.finish().check().audit_file.stem
    assert second.status == 125 and run[-32:][:12] in second.stderr and str(first.pid) in second.stderr
    assert files_in(lab) == ["first"]


@EITHER_FOLDER
def test_a_save_waits_as_pending_until_it_is_answered(lab, base):
    policy = lab.policy(base | {"execution": {"require_approval_for": ["persistent_write"]}})
    assert shell(lab, "true", policy).stderr == "" and waiting(lab) == []
    for name, answer in (("denied", "deny"), ("approved", "approve")):
        made = shell(lab, f"touch {name}", policy).check()
        [ask] = waiting(lab)
        assert (ask["action"], ask["kinds"], ask["seconds_left"]) == ("workspace:save", ["persistent_write"], None)
        assert [record["sandbox.approval.id"] for record in made.decisions("workspace:save", "ask")] == [ask["id"]]
        stopped = shell(lab, "true", base)
        assert stopped.status == 125 and f"approvals approve {ask['id']}" in stopped.stderr
        assert lab.sandboxctl("workspace", "rm", "w").status == 1
        lab.sandboxctl("workspace", "gc").check()
        lab.sandboxctl("approvals", answer, ask["id"]).check()
        assert lab.sandboxctl("approvals", "approve", ask["id"]).status == 1
    ahead = shell(lab, "touch ahead", policy, ["--approve", "persistent_write"])
    assert [record["sandbox.approval.by"] for record in ahead.decisions("workspace:save", "allow")] == ["--approve"]
    assert files_in(lab, policy) == ["ahead", "approved"] and waiting(lab) == []


@pytest.mark.once
@EITHER_FOLDER
def test_one_changed_byte_refuses_the_restore_and_offers_the_last_good_snapshot(lab, base):
    def stored():
        return {path for path in lab.state.rglob("*") if path.is_file() and "files" not in path.parts}

    shell(lab, "echo old > old", base).check()
    earlier = stored()
    shell(lab, "head -c 300000 /dev/urandom > new", base).check()
    data = max(stored() - earlier, key=lambda path: path.stat().st_size)
    with data.open("r+b") as file:
        file.seek(150000)
        byte = file.read(1)[0]
        file.seek(150000)
        file.write(bytes([byte ^ 1]))

    refused = shell(lab, "echo ran", base)
    assert (refused.status, refused.stdout) == (125, "") and "new" in refused.stderr
    assert refusal(refused, "restore") == "snapshot_damaged"
    offered = refused.stderr[refused.stderr.index("workspace rollback"):].split()[:4]
    lab.sandboxctl(*offered).check()
    assert files_in(lab, base) == ["old"]


@pytest.mark.once
def test_dependencies_are_scanned_at_each_restore(lab):
    def advisory(name, package, **more):
        affected = {"package": {"ecosystem": "PyPI", "name": package}, **more}
        record = {"id": name, "modified": "2026-01-01T00:00:00Z", "affected": [affected]}
        lab.write(f"osv/{name}.json", json.dumps(record))

    advisory("TEST-1", "weak", ranges=[{"type": "ECOSYSTEM", "events": [{"introduced": "0"}, {"fixed": "1.10"}]}])
    advisory("MAL-0000-1", "evil", versions=["1.0"])
    checked = lab.policy({"persistence": {"advisories": "osv"}})

    shell(lab, "echo weak==1.9 > requirements.txt").check()
    unchecked = shell(lab, "true").stderr
    assert "no advisories are configured" in unchecked and "added PyPI weak 1.9" in unchecked
    assert "clean" not in unchecked
    warned = shell(lab, "echo weak==1.10 > requirements.txt", checked).check()
    assert "0 changed" in warned.stderr and "TEST-1" in warned.stderr
    assert warned.decisions("workspace:restore")[0]["sandbox.restore.advisories"] == ["TEST-1"]
    fixed = shell(lab, "echo evil==1.0 >> requirements.txt", checked).check()
    assert "changed PyPI weak 1.9 -> 1.10" in fixed.stderr and "TEST-1" not in fixed.stderr

    refused = shell(lab, "echo ran", checked)
    assert (refused.status, refused.stdout) == (125, "") and "MAL-0000-1" in refused.stderr
    assert refusal(refused, "restore") == "malicious_package"
    assert shell(lab, "true", {"persistence": {"advisories": "missing"}}).status == 125
    assert files_in(lab, {"persistence": {"advisories": "osv", "discard": ["/workspace/requirements.txt"]}}) == []


@EITHER_FOLDER
def test_todays_policy_applies_to_yesterdays_files(lab, base):
    shell(lab, "mkdir src; touch src/kept src/.env other; head -c 2000000 /dev/urandom > large", base).check()
    small = {"sandbox": {"workspace": {"max_bytes": 1 << 20}}}
    refused = shell(lab, "true", small)
    assert refused.status == 125 and "max_bytes" in refused.stderr and refused.decisions("workspace:restore", "deny")
    narrow = {"persistence": {"save": ["/workspace/src"]}, "filesystem": {"deny": ["/**/.env"]}}
    result = shell(lab, "find . -type f", (small if base else {}) | narrow).check()
    assert result.stdout == "./src/kept\n" and "still in the snapshot" in result.stderr and "3 files" in result.stderr


def test_no_lease_placeholder_or_approval_survives(lab):
    api, gated = lab.mock("api.test"), lab.mock("gated.test")
    policy = allow({"host": "api.test", "capability": "key"}, {"host": "gated.test", "approval": "required"})
    policy["credentials"] = {"capabilities": {"key": {
        "source": {"env": "KEY"}, "audience": ["api.test"], "inject": "bearer",
        "placeholder_file": {"path": "/workspace/token"}}}}
    script = f"cat token; curl -s -o /dev/null {api.url}; curl -s -o /dev/null {gated.url}"
    keys = [lab.secret("KEY")]
    first = shell(lab, script, policy, ["--approve", "route"]).check()
    keys.append(lab.secret("KEY"))
    second = shell(lab, script, policy).check()
    assert [request.header("Authorization") for request in api.requests] == [f"Bearer {key}" for key in keys]
    assert first.stdout != second.stdout and len(gated.requests) == 1 and files_in(lab) == []


@pytest.mark.core
def test_a_label_survives_until_an_operator_clears_it(lab):
    public, trusted = lab.mock("public.test"), lab.mock("trusted.test")
    routes = allow("public.test", {"host": "trusted.test", "accepts": ["secret"]})
    labelled = routes | {"filesystem": {"allow": [grant(lab.write("data/file", "x").parent, "/data")],
                                        "labels": {"secret": ["/data"]}}}

    def reached(workspace="w"):
        before = len(public.requests), len(trusted.requests)
        lab.run("curl", "-s", public.url, trusted.url, policy=routes, flags=["--workspace", workspace]).check()
        return len(public.requests) - before[0], len(trusted.requests) - before[1]

    shell(lab, "touch innocent", labelled).check()
    assert reached() == (1, 1)
    shell(lab, "cp /data/file copy", labelled).check()
    lab.sandboxctl("workspace", "fork", "w", "forked").check()
    assert reached() == reached() == reached("forked") == (0, 1)
    lab.sandboxctl("workspace", "clear-label", "w", "secret").check()
    assert reached() == (1, 1) and "clear-label" in lab.sandboxctl("workspace", "show", "w").stdout


@pytest.mark.once
def test_rules_judge_the_save_and_the_restore(lab):
    lab.write("rules.cedar", """
        forbid (principal, action == Sandbox::Action::"workspace:save", resource)
        when { context.labels.contains("secret") };
        forbid (principal, action == Sandbox::Action::"workspace:restore", resource)
        when { context.input.workspace == "closed" };""")
    policy = {"rules": "rules.cedar", "filesystem": {"allow": [grant(lab.write("data/file", "x").parent, "/data")],
                                                     "labels": {"secret": ["/data"]}}}
    shell(lab, "touch innocent", policy).check()
    refused = shell(lab, "cp /data/file copy", policy)
    assert refused.status == 123 and refusal(refused, "save") == "rule_forbids"
    assert files_in(lab, policy) == ["innocent"]
    lab.sandboxctl("workspace", "fork", "w", "closed").check()
    refused = lab.run("true", policy=policy, flags=["--workspace", "closed"])
    assert refused.status == 125 and refusal(refused, "restore") == "rule_forbids"


@pytest.mark.core
def test_links_lead_no_save_or_restore_outside(lab):
    outside = lab.folder("outside")
    shell(lab, "mkdir folder; echo saved > folder/file; echo saved > file").check()
    pending = {"execution": {"require_approval_for": ["persistent_write"]}}
    shell(lab, f"rm -r folder file; ln -s {outside} folder; ln -s {lab.decoy_file} file; mkfifo fifo", pending).check()
    lab.sandboxctl("approvals", "deny", waiting(lab)[0]["id"]).check()
    decoy = lab.decoy_file.read_text()
    assert shell(lab, "cat folder/file file; ls").stdout == "saved\nsaved\nfile\nfolder\n"
    assert list(outside.iterdir()) == [] and lab.decoy_file.read_text() == decoy != "saved\n"
    shell(lab, f"ln -s {lab.decoy_file} key; ln -s {lab.decoy_file.parent} keys").check()
    assert files_in(lab) == ["file", "folder/file"]


@pytest.mark.once
def test_a_mount_that_fails_while_the_workspace_is_restored_is_named(lab):
    policy = BOUNDED | {"persistence": {"home": ["notes"]}}
    shell(lab, "seq 3000 | xargs touch", policy).check()
    outer = lab.folder("outer")
    grants = [grant(outer, "/outer"), grant(lab.folder("inner"), "/outer/is/not/there")]
    failed = shell(lab, "true", policy | {"filesystem": {"allow": grants}})
    assert failed.status == 125 and "cannot mount /outer/is/not/there" in failed.stderr
