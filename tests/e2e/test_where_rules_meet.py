"""Where two of commands, labels, rules, budgets, approvals and reload meet, neither undoes the other."""

import os

import pytest
from git_kit import GitServer
from http2_kit import reasons
from sandbox_kit import files_policy, grant
from test_approvals import agent, waiting
from test_rules import ruled

from lab import allow, wait_until

pytestmark = pytest.mark.once


def labelled_files(lab, deny=()):
    lab.write("data/customers", "Secret")
    return files_policy(grant(lab.cwd / "data", "/data"), deny=deny)["filesystem"] | {"labels": {"pii": ["/data"]}}


def test_approval_for_a_script_stops_the_run_since_it_would_never_be_asked(lab):
    lab.write("deploy", "#!/bin/sh\necho deployed", 0o755)
    for name, status in [("./deploy", 125), ("id", 0)]:
        policy = {"execution": {"commands": ["sh", {"name": name, "approval": "required"}]}}
        result = lab.run("sh", "-c", "./deploy", policy=policy, flags=["--input", "deploy"])
        assert (result.status, "is a script" in result.stderr) == (status, status != 0)


@pytest.mark.needs("git")
def test_the_approval_and_label_of_an_overlapping_route_apply_to_git(lab):
    server = GitServer(lab)
    url = server.create("acme/app")
    broad = {"host": url.split("/")[2], "methods": ["GET", "POST"], "approval": "required", "label": "web"}
    policy = server.policy(broad, repositories=["acme/app"], fetch=True)
    assert reasons(lab.run("git", "clone", "-q", url, policy=policy), "http:request") == ["approval_required"]
    assert "labels held: web" in lab.run("git", "clone", url, policy=policy, flags=["--approve", "route"]).stderr


def test_a_rule_on_pushes_and_labels_cuts_a_push_that_is_under_way(lab):
    server = lab.mock("git.test")
    policy = allow({"host": "git.test", "accepts": ["pii"], "git": {"repositories": ["a/b"], "push": ["refs/heads/*"]}})
    rule = """forbid (principal, action == Sandbox::Action::"git:push", resource)
              when { context.labels.contains("pii") };"""
    run = lab.start_python("""
        import http.client
        line = b"0" * 40 + b" " + b"1" * 40 + b" refs/heads/x\\0report-status"
        start = b"%04x" % (len(line) + 4) + line + b"0000PACK"
        push = http.client.HTTPSConnection("git.test")
        push.request("POST", "/a/b.git/git-receive-pack", start,
                     {"Content-Type": "application/x-git-receive-pack-request", "Content-Length": len(start) + 6})
        input()
        push.send(open("/data/customers", "rb").read())
        print(push.getresponse().status)
    """, policy=ruled(lab, policy | {"filesystem": labelled_files(lab)}, rule))
    assert wait_until(lambda: b"PACK" in server.received)
    assert run.finish("\n").stdout == "403\n" and b"Secret" not in server.received


@pytest.mark.needs("root")
def test_a_labelled_folder_that_cannot_be_watched_stops_the_run_unless_it_is_denied(lab):
    closed = lab.folder("data/closed")
    os.chown(closed, 4321, 4321)
    closed.chmod(0o700)
    refused = lab.run("true", policy={"filesystem": labelled_files(lab)})
    assert refused.status == 125 and "/data/closed" in refused.stderr and "filesystem.deny" in refused.stderr
    result = lab.run("cat", "/data/customers", policy={"filesystem": labelled_files(lab, ["/data/closed"])})
    assert "labels held: pii" in result.check().stderr


def test_nobody_is_asked_once_the_requests_are_spent(lab):
    api = lab.mock("api.test")
    policy = allow({"host": "api.test", "approval": "required"}) | {"budgets": {"requests_max": 0}}
    result = lab.run("curl", "-s", api.url, policy=policy, flags=["--ask"], timeout=20)
    assert reasons(result, "http:request") == ["request_budget"] and result.decisions(verdict="ask") == []


def test_a_connection_that_waits_is_not_carried_over_to_another_kind_of_route(lab):
    server = lab.mock("db.test", port=443, tls=False)
    route = {"host": "db.test", "port": 443, "approval": "required"}
    run = agent(lab, lab.policy(allow(route, scheme="tcp"), name="p.yaml"))
    run.write_line("print(subprocess.call(['curl', '-so/dev/null', 'http://db.test:443']), flush=True)")
    ask, = waiting(lab)
    lab.policy(allow(route | {"tls": "passthrough"}), name="p.yaml")
    lab.sandboxctl("policy", "reload", "last").check()
    lab.sandboxctl("approvals", "approve", ask["id"]).check()
    assert run.read_line() != "0" and server.connections == []
    assert reasons(run.finish(), "net:connect") == ["policy_reloaded"]
