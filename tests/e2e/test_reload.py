"""`policy reload`: a running sandbox takes changed routes and rules, and what they revoke closes."""

import json

import pytest
from gateway_kit import client, with_key
from http2_kit import http2_client, http2_mock
from sandbox_kit import grant
from test_websocket import OFFER, echo_mock

from lab import allow, wait_until

# Evaluates each line of standard input.
SERVE = """
def status(url, method="GET"):
    reply = fetch(url, method)
    return reply["denied"] or reply["status"] or reply["error"]

report("ready")
for line in sys.stdin:
    report(eval(line))
"""
FORBID = 'forbid (principal, action == Sandbox::Action::"{}", resource) when {};'


class Running:
    def __init__(self, lab, policy, source=client(SERVE), name="p.yaml", **options):
        self.lab, self.name = lab, name
        self.run = lab.start_python(source, policy=lab.policy(policy, name=name), **options)
        assert self.run.read_line() == '"ready"'

    def __call__(self, expression):
        self.run.write_line(expression)
        return json.loads(self.run.read_line())

    def get(self, *paths):
        return [self(f"status('https://api.test{path}')") for path in paths]

    def reload(self, policy=None, *flags):
        if policy is not None:
            self.lab.policy(policy, name=self.name)
        result = self.lab.sandboxctl("policy", "reload", "last", "--json", *flags)
        answer = json.loads(result.stdout)
        assert result.status == (not answer["reloaded"])
        return answer

    def reloads_on_record(self):
        result = self.run.finish().check()
        self.lab.sandboxctl("audit", "verify", "last").check()
        return [record["sandbox.policy.hash"] for record in records_of(result) if record]


def records_of(result):
    """The attributes of each record of a reload, and None for any other."""
    for line in result.audit_file.read_text().splitlines():
        record = json.loads(line)["resourceLogs"][0]["scopeLogs"][0]["logRecords"][0]
        values = {item["key"]: item["value"].get("stringValue") for item in record["attributes"]}
        yield values if record["eventName"] == "sandbox.reload" else None


def paths(*listed, **more):
    return allow({"host": "api.test", "paths": list(listed), **more})


def test_routes_come_and_go_on_record_and_a_kept_connection_is_judged_afresh(lab):
    api, new = lab.mock("api.test"), lab.mock("new.test")
    key = lab.secret("KEY")
    sandbox = Running(lab, paths("/a"), flags=["--credential", "api.test=env:KEY"])
    assert sandbox("ask(kept := session('https://api.test'), '/a')['status']") == 200
    lab.policy(allow({"host": "api.test", "paths": ["/b"]}, "new.test"), name="p.yaml")
    assert (sandbox.get("/b"), sandbox("status('https://new.test/')")) == (["path_not_allowed"], "gaierror")

    first = sandbox.reload()
    assert first["hash"] == lab.sandboxctl("policy", "check", "p.yaml", "--json").json()["hash"]
    assert sandbox("ask(kept, '/a')['denied'], ask(kept, '/b')['status']") == ["path_not_allowed", 200]
    assert sandbox("status('https://new.test/')") == 200
    second = sandbox.reload(allow("new.test"))
    assert sandbox("ask(kept, '/b')['denied']") == "host_not_allowed"
    assert (api.seen, new.seen) == (["GET /a", "GET /b"], ["GET /"])
    assert [request.header("authorization") for request in api.requests] == [f"Bearer {key}"] * 2
    assert sandbox.reloads_on_record() == [first["hash"], second["hash"]]
    assert f"policy {second['hash']}" in lab.sandboxctl("audit", "show", "last").stdout
    assert lab.sandboxctl("policy", "reload", "last").status == 1


OPEN_ALL = """
def upload(host):
    connection = connect(host)
    connection.sendall(f"POST / HTTP/1.1\\r\\nHost: {host}\\r\\nContent-Length: 11\\r\\n\\r\\nbefore".encode())
    return connection

def end_upload(connection):
    try:
        connection.sendall(b"after")
        return connection.recv(12).decode()
    except OSError:
        return ""

def websocket(path):
    connection = connect("api.test")
    connection.sendall(f"GET {path} HTTP/1.1\\r\\nHost: api.test\\r\\n{OFFER}\\r\\n".encode())
    assert b" 101 " in connection.recv(4096)
    return connection

def echoes(connection, data=b"\\x81\\x85\\0\\0\\0\\0after"):
    connection.sendall(data)
    return connection.recv(100).endswith(b"after")

uploads = {name: upload(f"{name}.test") for name in ("gone", "stays")}
sockets = {name: websocket(f"/{name}") for name in ("gone", "stays")}
tunnels = {name: connect(f"{name}.tcp.test", 7000, False) for name in ("gone", "stays")}
assert all(echoes(tunnel, b"not after") for tunnel in tunnels.values())
peer = dial("h2.test")
streams = {name: peer.request(f"/{name}", "POST", b"before", end=False, authority="h2.test")
           for name in ("gone", "stays")}
assert peer.ask("/stays", "POST", authority="h2.test")["status"] == 200
"""


def every_kind(*names):
    policy = allow(*({"host": f"{name}.test", "methods": ["POST"]} for name in names),
                   {"host": "api.test", "paths": [f"/{name}" for name in names], "websocket": True},
                   {"host": "h2.test", "paths": [f"/{name}" for name in names], "methods": ["POST"]})
    policy["network"]["tcp"] = {"allow": [{"host": f"{name}.tcp.test", "port": 7000} for name in names]}
    return policy


@pytest.mark.parametrize("by", ["route", "rule"])
def test_what_is_revoked_closes_while_open_and_idle_and_its_twin_goes_on(lab, by):
    def echo(connection):
        while data := connection.receive():
            connection.send(data)

    gone, stays, h2 = lab.mock("gone.test"), lab.mock("stays.test"), http2_mock(lab, host="h2.test")
    echo_mock(lab)
    for name in "gone", "stays":
        lab.mock(f"{name}.tcp.test", port=7000, tls=False, raw=echo)
    sandbox = Running(lab, every_kind("gone", "stays"), http2_client(OPEN_ALL + SERVE, OFFER=OFFER))
    assert wait_until(lambda: b"before" in gone.received and b"before" in stays.received and len(h2.requests) == 3)
    assert sandbox.reload()["closed"] == 0

    lab.write("r.dw", FORBID.format("http:request", '{ context.input.path == "/gone" }')
              + FORBID.format("net:connect", '{ context.input.host like "gone.*" }'))
    changed = every_kind("stays") if by == "route" else every_kind("gone", "stays") | {"rules": "r.dw"}
    assert sandbox.reload(changed)["closed"] == 4
    assert sandbox("is_closed(sockets['gone']), is_closed(tunnels['gone'])") == [True, True]
    assert sandbox("peer.reply(streams['gone'])['denied']") == ("path_not_allowed" if by == "route" else "rule_forbids")
    assert sandbox("end_upload(uploads['gone'])") != "HTTP/1.1 200"

    assert sandbox("echoes(sockets['stays']), echoes(tunnels['stays'])") == [True, True]
    assert sandbox("end_upload(uploads['stays'])") == "HTTP/1.1 200"
    assert sandbox("peer.send(streams['stays'], None, b'after') or peer.reply(streams['stays'])['status']") == 200
    assert b"after" not in gone.received and stays.requests[0].body == b"beforeafter"
    sandbox.run.finish().check()


@pytest.mark.once
def test_an_open_connection_answers_to_the_new_routes_labels_and_terms(lab):
    echo_mock(lab)
    lab.write("data/file", "text")

    def policy(**more):
        return allow({"host": "api.test", "websocket": True, **more}) | {
            "filesystem": {"allow": [grant(lab.cwd / "data", "/data")], "labels": {"pii": ["/data"]}}}

    sandbox = Running(lab, policy(accepts=["pii"]), client(OPEN_ALL.partition("uploads =")[0] + SERVE, OFFER=OFFER))
    assert sandbox("echoes(live := websocket('/'))")
    for terms in {"label": "web"}, {"approval": "required"}:
        assert sandbox.reload(policy(accepts=["pii"], **terms))["closed"] == 1
        assert sandbox.reload(policy(accepts=["pii"]))["closed"] == 0
        assert sandbox("is_closed(live), echoes(live := websocket('/'))") == [True, True]
    assert sandbox.reload(policy())["closed"] == 0
    assert sandbox("echoes(live), open('/data/file').read(), is_closed(live)") == [True, "text", True]
    assert sandbox.reload()["reloaded"] and sandbox.get("/") == ["label_not_accepted"]
    sandbox.run.finish().check()


@pytest.mark.once
def test_history_carries_over_and_a_lease_in_hand_meets_a_new_rule(lab):
    api = lab.mock("api.test")
    policy = with_key(lab, {"host": "api.test"})[0] | {"rules": "r.dw"}

    def at_most(count, window="1h"):
        counted = 'Sandbox::Action::"http:request"::request{denied: false}'
        lab.write("r.dw", FORBID.format("http:request", f"temporal {{ count_within({window}, {counted}) > {count} }}"))

    at_most(2)
    sandbox = Running(lab, policy)
    assert sandbox.get("/", "/", "/") == [200, 200, "rule_forbids"]
    at_most(3)
    assert sandbox.reload()["warnings"] == [] and sandbox.get("/", "/") == [200, "rule_forbids"]
    at_most(9, "2h")
    assert "r.dw:1: this looks back" in sandbox.reload()["warnings"][0] and sandbox.get("/") == ["rule_error"]
    at_most(9, "3h")
    assert sandbox.reload(None, "--ignore-unseen")["reloaded"] and sandbox.get("/") == [200]
    lab.write("r.dw", FORBID.format("credential:issue", '{ context.input.host == "api.test" }'))
    assert sandbox.reload()["reloaded"] and sandbox.get("/") == ["credential_unavailable"]
    assert len(api.requests) == 4 and len(sandbox.reloads_on_record()) == 4


@pytest.mark.once
def test_a_wrong_policy_or_one_that_cannot_be_applied_changes_nothing(lab):
    lab.mock("api.test")
    lab.write("bad.dw", "forbid (")
    sandbox = Running(lab, paths("/a"))
    wider = paths("/b")
    for policy, words in [
        ("network: {htps: {}}", "p.yaml:1: "),
        (wider | {"rules": "bad.dw"}, "bad.dw:1: "),
        (wider | {"filesystem": {"deny": ["/x"]}}, "filesystem.deny cannot change"),
        (wider | {"sandbox": {"resources": {"pids_max": 99}}}, "sandbox.resources.pids_max cannot change"),
        (wider | {"execution": {"commands": ["ls"]}}, "execution.commands cannot change"),
        (allow("api.test", internal=["10.77.0.0/16"]), "network.internal cannot change"),
        (with_key(lab, {"host": "api.test"})[0], "credentials.capabilities.key cannot change"),
        (paths("/b", port=8443), "port 8443 is new"),
    ]:
        answer = sandbox.reload(policy)
        assert words in answer["error"] and answer["remedy"], words
        assert sandbox.get("/a", "/b") == [200, "path_not_allowed"]
    assert sandbox.reloads_on_record() == []

    sandbox = Running(lab, {"version": 1})
    assert "began with no route" in sandbox.reload(wider | {"version": 1})["error"]
    sandbox.run.finish().check()


def test_the_sandbox_cannot_ask_for_a_reload_or_write_what_one_would_read(lab):
    lab.mock("api.test")
    lab.folder("shared")
    policy = paths("/a") | {"filesystem": {"allow": [grant(lab.cwd / "shared", "/shared", True),
                                                     grant(lab.state.parent, "/above")]}}
    sandbox = Running(lab, policy)
    control = f"{lab.state.name}/control"
    assert list((lab.state.parent / control).iterdir())
    assert not sandbox(f"__import__('glob').glob('/above/{control}/*')")
    lab.write("shared/r.dw", "")
    assert "in a writable grant" in sandbox.reload(policy | {"rules": "shared/r.dw"})["error"]
    assert sandbox.reload(policy)["reloaded"]
    sandbox.run.finish().check()

    sandbox = Running(lab, policy, name="shared/p.yaml")
    assert "in a writable grant" in sandbox.reload()["error"]
    assert sandbox.reloads_on_record() == []
