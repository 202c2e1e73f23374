"""E2B's control API: the life of a sandbox, templates, narrowing, and the warm pool."""

import re
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from urllib.parse import quote, urlencode

import pytest

from lab import allow, read_audit, wait_until
from serve_kit import server_fixture  # noqa: F401


def seconds_left(described):
    return datetime.fromisoformat(described["endAt"].replace("Z", "+00:00")).timestamp() - time.time()


def lifetime(described):
    return seconds_left(described) - seconds_left({"endAt": described["startedAt"]})


@pytest.mark.core
@pytest.mark.tiers("gvisor")
def test_a_sandbox_is_created_paused_resumed_and_killed(server, lab):
    server.template("plain", "sandbox: {identity: {tenant: other}, workspace: {persistent: true}}")
    server.start()
    one = server.create("plain", envVars={"GREETING": "hello"}, metadata={"job": "1"})
    assert server.sh(one, "echo $GREETING > /home/user/note; echo 1 > /tmp/gone; cat note") == (0, "hello\n")
    described = server.get(one).expect(200)
    assert (described["state"], described["templateID"], described["metadata"]) == ("running", "plain", {"job": "1"})
    assert server.act(one, "resume").refusal == (409, "sandbox_running")
    (sample,) = server.request("GET", f"/sandboxes/{one['sandboxID']}/metrics").expect(200)
    assert 0 < sample["memUsed"] < sample["memTotal"] and 0 < sample["diskUsed"] < sample["diskTotal"]
    several = server.request("GET", f"/sandboxes/metrics?sandbox_ids={one['sandboxID']},nothing").expect(200)
    assert list(several["sandboxes"]) == [one["sandboxID"]]

    server.act(one, "pause").expect(204)
    assert server.states() == {one["sandboxID"]: "paused"} and server.request("GET", "/sandboxes").json() == []
    assert server.act(one, "pause").status == server.act(one, "timeout", {"timeout": 5}).status == 409
    assert server.start_command(one, "true").status != 200
    other = server.create("plain")
    assert server.sh(other, "ls") == (0, "")

    again = server.act(one, "connect", {"timeout": 600}).expect(201)
    assert again["runID"] != one["runID"] and server.act(one, "connect").expect(200)["runID"] == again["runID"]
    assert server.sh(one, "cat note; ls /tmp; echo $GREETING") == (0, "hello\nhello\n")
    for sandbox in (one, other):
        server.kill(sandbox).expect(204)
    assert server.kill(one).json()["code"] == 404 and server.states() == {}
    assert wait_until(lambda: server.workspaces() == [])
    for run in (one, again):
        lab.sandboxctl("audit", "verify", run["runID"]).check()
        assert {record["sandbox.tenant"] for record in read_audit(server.log_of(run))} == {"acme"}


@pytest.mark.once
def test_lists_filter_and_page(server):
    server.template("second", "sandbox: {name: second}")
    server.start()
    odd = {"a b": "x&y=%20 é"}
    made = [server.create(metadata=odd), server.create("second", metadata={"team": "a"}),
            server.create(metadata={"team": "a"})]
    ids = [one["sandboxID"] for one in made]
    server.act(made[2], "pause").expect(204)

    def listed(path="/v2/sandboxes", **query):
        return [one["sandboxID"] for one in server.request("GET", f"{path}?{urlencode(query)}").expect(200)]

    assert listed() == listed(state="running,paused") == ids[::-1] and listed(order="asc") == ids
    assert listed(state="paused") == [ids[2]] and listed(template="second") == [ids[1]]
    assert listed(metadata="team=a") == [ids[2], ids[1]] and listed("/sandboxes", metadata="team=a") == [ids[1]]
    assert listed(metadata=urlencode({quote(name): quote(value) for name, value in odd.items()})) == [ids[0]]
    assert listed(startedAfter=made[1]["startedAt"]) == [ids[2], ids[1]]

    first = server.request("GET", "/v2/sandboxes?limit=2")
    server.kill(made[1]).expect(204)
    rest = server.request("GET", f"/v2/sandboxes?limit=2&nextToken={first.headers['X-Next-Token']}")
    assert [one["sandboxID"] for one in first.json() + rest.json()] == ids[::-1] and "X-Next-Token" not in rest.headers
    for query in ("limit=0", "state=dead", "nextToken=x", "startedAfter=now", "colour=red"):
        assert server.request("GET", f"/v2/sandboxes?{query}").status == 400, query


@pytest.mark.once
def test_a_client_can_narrow_its_template_and_never_widen_it(server, lab):
    first, second, unlisted = (lab.mock(f"{name}.example.com") for name in ("first", "second", "unlisted"))
    server.template("web", allow("first.example.com", "second.example.com") | {
        "sandbox": {"resources": {"wall_time_seconds": 500}}})
    server.template("listed", "execution: {commands: [sh, cat]}")
    server.start()

    def reached(sandbox):
        before = [len(mock.requests) for mock in (first, second, unlisted)]
        server.sh(sandbox, "for name in first second unlisted; do curl -s https://$name.example.com/; done")
        return [len(mock.requests) - count for mock, count in zip((first, second, unlisted), before)]

    wide = server.create("web", timeout=100_000, allow_internet_access=True, network={"allowOut": ["0.0.0.0/0"]})
    assert reached(wide) == [1, 1, 0] and lifetime(wide) == pytest.approx(500, abs=1)
    server.act(wide, "timeout", {"timeout": 100_000}).expect(204)
    assert lifetime(server.get(wide).json()) == pytest.approx(500, abs=1)
    assert reached(server.create("web", allow_internet_access=False)) == [0, 0, 0]
    assert server.try_create("web", network={"allowOut": ["unlisted.example.com"]}).refusal == (403, "cannot_widen")

    narrow = server.create("web", network={"denyOut": ["0.0.0.0/0"], "allowOut": ["second.example.com"]})
    assert reached(narrow) == [0, 1, 0]
    server.act(narrow, "pause").expect(204)
    lab.sandboxctl("policy", "reload", server.act(narrow, "connect").expect(201)["runID"]).check()
    assert reached(narrow) == [0, 1, 0]

    judged = server.create("listed")
    assert server.run(judged, "cat", "/dev/null")[0] == 0 and server.run(judged, "id")[0] == 126


@pytest.mark.once
def test_what_makes_no_sense_or_is_not_supported_gets_a_clear_error(server, lab):
    lab.secret("MODEL_KEY")
    server.template("broken", "netwrk: {}")
    server.template("model", """
        network: {https: {allow: [{host: api.example.com, capability: model}]}}
        credentials:
          capabilities:
            model: {source: {env: MODEL_KEY}, audience: [api.example.com], placeholder_env: MODEL_KEY}
        """)
    lab.write("outside.yaml", "sandbox: {name: outside}")
    server.start()
    for members in ({"timeout": -1}, {"timeout": "5"}, {"timeout": 1.5}, {"timeout": 2**40}, {"metadata": {"a": 1}},
                    {"metadata": {"a": "x" * 9000}}, {"metadata": {"workspace": "../up"}}, {"envVars": {"A=B": ""}},
                    {"envVars": {"MODEL_KEY": "mine"}}, {"network": []}, {"network": {"allowOut": ["8.8.8.8"]}},
                    {"network": {"allowOut": ["::/0"], "denyOut": ["0.0.0.0/0"]}}):
        assert server.try_create("model", **members).refusal == (400, "invalid_request"), members
    for members in ({"mcp": {"x": {}}}, {"autoResume": {"enabled": True}}, {"volumeMounts": [{}]}, {"later": 1},
                    {"network": {"denyOut": ["8.8.8.8/32"]}}, {"network": {"egressProxy": {"address": "x"}}}):
        assert server.try_create(**members).refusal == (400, "not_supported"), members
    for body in (b"{", b"[]", b'{"timeout": 1, "timeout": 2}', b"[" * 1000, b'{"templateID": "\xff"}'):
        assert server.request("POST", "/sandboxes", body).refusal == (400, "invalid_request"), body
    for name in ("missing", "../outside", "", "a\0b"):
        assert server.try_create(name).refusal == (404, "no_such_template"), name
    assert re.search(r"broken\.yaml:1.*network", server.try_create("broken").expect(500)["message"])
    for path in ("/templates", "/v3/templates", "/volumes/x", "/secrets", "/sandboxes/x/fork"):
        assert server.request("POST", path).refusal == (501, "not_supported"), path
    assert server.request("GET", "/nothing").status == 404 and server.request("PUT", "/sandboxes").status == 405
    assert server.states() == {} and lab.audit_files() == set()
    # As the Python SDK sends it.
    server.request("POST", "/sandboxes", {"templateID": "model", "autoPause": False, "metadata": {}, "envVars": {},
                                          "mcp": None, "secure": True, "allow_internet_access": True,
                                          "autoResume": {"enabled": False}}).expect(201)


@pytest.mark.once
def test_an_option_that_cannot_be_honoured_is_refused_unless_an_sdk_fills_it_in(server):
    server.start()
    refused = (400, "not_supported")
    for members in ({"secure": False}, {"autoPause": True, "autoPauseMemory": True},
                    {"network": {"allowPublicTraffic": True}}):
        assert server.try_create(**members).refusal == refused, members
    one = server.create(secure=True, autoPause=True, autoPauseMemory=False, network={"allowPublicTraffic": False})
    for action, body in (("pause", {"memory": True}), ("pause", {"later": 1}), ("connect", {"memory": True}),
                         ("connect", {"autoPause": True})):
        assert server.act(one, action, body).refusal == refused, (action, body)
    assert server.act(one, "pause", {"memory": "yes"}).refusal == (400, "invalid_request")
    assert server.sh(one, "echo running") == (0, "running\n")

    for language, version in (("python", "2.30.0"), ("js", "2.9.0")):
        sdk = {"publisher": "e2b", "lang": language, "package_version": version}
        server.act(one, "pause", {"memory": True}, headers=sdk).expect(204)
        server.act(one, "connect", {"memory": False, "autoPause": False}, headers=sdk).expect(201)
    server.request("POST", "/sandboxes", {"secure": False, "autoPauseMemory": True}, headers=sdk).expect(201)


@pytest.mark.once
def test_a_named_workspace_outlives_its_sandbox_and_has_one_writer(server):
    server.start("--quota", "workspaces=1")
    named = {"metadata": {"workspace": "notes"}}
    one = server.create(**named)
    server.sh(one, "echo kept > file")
    assert server.try_create(**named).refusal == (409, "workspace_busy")
    assert server.try_create(metadata={"workspace": "another"}).refusal == (429, "over_quota")
    server.kill(one).expect(204)
    assert server.sh(server.create(**named), "cat file") == (0, "kept\n") and server.workspaces() == ["notes"]


@pytest.mark.once
def test_a_resume_is_a_new_admission_and_a_refused_one_loses_nothing(server, lab):
    template = server.template("job", "execution: {require_approval_for: [persistent_write]}")
    server.start()
    one = server.create("job")
    server.sh(one, "echo kept > file")
    server.act(one, "pause").expect(204)
    assert server.act(one, "connect").refusal == (409, "workspace_busy")
    (ask,) = lab.sandboxctl("approvals", "list", "--json").json()
    lab.sandboxctl("approvals", "approve", ask["id"]).check()

    template.path.unlink()
    assert server.act(one, "connect").refusal == (409, "no_such_template")
    server.template("job", "execution: {commands: [cat]}")
    with ThreadPoolExecutor(4) as threads:
        assert sorted(threads.map(lambda _: server.act(one, "connect").status, range(4))) == [200, 200, 200, 201]
    assert server.run(one, "cat", "file") == (0, "kept\n") and server.sh(one, "true")[0] == 126

    server.act(one, "pause").expect(204)
    lab.sandboxctl("workspace", "rm", "--tenant", "acme", *server.workspaces()).check()
    assert server.act(one, "connect").refusal == (409, "workspace_removed")
    server.kill(one).expect(204)


@pytest.mark.once
def test_a_timeout_kills_or_pauses_and_can_be_moved(server):
    server.start()
    killed, paused, moved = server.create(), server.create(autoPause=True), server.create(timeout=100)
    server.sh(paused, "echo kept > file")
    server.act(moved, "connect", {"timeout": 1}).expect(200)
    assert seconds_left(server.get(moved).json()) > 50
    server.act(moved, "refreshes", {"duration": 1000}).expect(204)
    assert seconds_left(server.get(moved).json()) > 900
    for sandbox in (killed, paused):
        server.act(sandbox, "timeout", {"timeout": 0}).expect(204)
    assert wait_until(lambda: server.states() == {paused["sandboxID"]: "paused", moved["sandboxID"]: "running"})
    server.act(paused, "resume", {"timeout": 600}).expect(201)
    assert server.sh(paused, "cat file") == (0, "kept\n")


@pytest.mark.once
def test_the_pool_hands_each_sandbox_out_once_and_never_a_stale_one(server, lab):
    server.template("job", "sandbox: {env: {EDITION: first}}")
    server.start("--pool", "1", "--warm", "acme/job")

    def create_when_warm():
        assert wait_until(lambda: server.metric('sandboxes{tenant="acme",state="warm"}') == 1, 30)
        waiting = lab.audit_files()
        sandbox = server.create("job")
        return sandbox, server.log_of(sandbox) in waiting

    one, was_warm = create_when_warm()
    assert was_warm and [listed["id"] for listed in lab.sandboxctl("ps", "--json").json()] == [one["runID"]]
    server.sh(one, "touch used /tmp/used")
    server.kill(one).expect(204)
    two, was_warm = create_when_warm()
    assert was_warm and two["runID"] != one["runID"] and server.sh(two, "ls . /tmp | grep -c used") == (1, "0\n")

    assert wait_until(lambda: server.metric('sandboxes{tenant="acme",state="warm"}') == 1, 30)
    server.template("job", "sandbox: {env: {EDITION: second}}")
    assert server.sh(server.create("job"), "echo $EDITION") == (0, "second\n")
    assert server.metric('sandbox_start_seconds_count{tenant="acme",pool="hit"}') >= 2
    assert server.stop().status == 0
    for log in lab.audit_files():
        lab.sandboxctl("audit", "verify", log).check()


@pytest.mark.once
@pytest.mark.patient
def test_time_in_the_pool_is_not_the_sandboxs_and_an_aged_one_is_discarded(server, lab):
    server.template("brief", "sandbox: {resources: {wall_time_seconds: 3}}")
    server.start("--pool", "1", "--pool-seconds", "15", "--warm", "acme/brief")
    assert wait_until(lab.audit_files, 30)
    (first,) = lab.audit_files()
    assert wait_until(lambda: read_audit(first)[-1:] and "never handed" in first.read_text(), 30)
    assert wait_until(lambda: server.metric('sandboxes{tenant="acme",state="warm"}') == 1, 30)
    (second,) = lab.audit_files() - {first}
    time.sleep(3.2)
    began = time.monotonic()
    one = server.create("brief")
    assert server.log_of(one) == second
    assert wait_until(lambda: server.states() == {}) and time.monotonic() - began >= 3
