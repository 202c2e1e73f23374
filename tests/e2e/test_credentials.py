"""The upstream gets the real secret, and the sandbox never does.

Besides what each test asserts, the lab searches every output, log and state file for each secret that it made up.
"""

import json
import time
import urllib.parse

import pytest

from gateway_kit import basic
from mint_kit import AGENT
from lab import Response, allow, leaks, reference_document, wait_until
from lab.processes import writable_memory

HOST = "api.example.com"
URL = f"https://{HOST}/"

# Writes out all that a program inside can read, bar the host's read-only /usr. Its own memory stands for a core dump.
DUMP_EVERYTHING = """
    import contextlib, glob, os, stat, sys

    def dump(path, start=0, size=-1):
        with contextlib.suppress(OSError, OverflowError, ValueError), open(path, "rb") as file:
            file.seek(start)
            sys.stdout.buffer.write(file.read(size))

    for folder, folders, names in os.walk("/"):
        if folder == "/":
            folders[:] = set(folders) - {"usr", "proc", "sys"}
        for path in (os.path.join(folder, name) for name in names):
            if stat.S_ISREG(os.lstat(path).st_mode):
                dump(path)
    for process in glob.glob("/proc/[0-9]*"):
        for name in ("environ", "cmdline", "mountinfo"):
            dump(f"{process}/{name}")
        with contextlib.suppress(OSError):
            for start, end in [line.split()[0].split("-") for line in open(f"{process}/maps") if " rw" in line]:
                dump(f"{process}/mem", int(start, 16), int(end, 16) - int(start, 16))
"""


def with_capability(source=None, inject="bearer", ttl=300, others=(), **capability):
    document = allow({"host": HOST, "methods": ["GET", "POST"], "capability": "api"}, *others)
    capability = {"source": source or {"env": "API_KEY"}, "audience": [HOST], "inject": inject} | capability
    return document | {"credentials": {"max_ttl_seconds": ttl, "capabilities": {"api": capability}}}


def reference_with_capability(lab):
    document = reference_document()
    document["network"]["https"]["allow"][0]["capability"] = "model"
    document["credentials"]["capabilities"] = {"model": {
        "source": {"env": "MODEL_KEY"}, "audience": ["api.openai.com"], "inject": "bearer",
        "placeholder_env": "OPENAI_API_KEY"}}
    return lab.reference_policy(document)


def fetch(agent, url=URL):
    agent.write_line(url)
    return json.loads(agent.read_line(timeout=40))


def authorizations(mock):
    return [request.header("authorization") for request in mock.requests]


# The main promise.

CLIENTS = {
    "curl": ("curl", "-fsS", "-d", "{}", "-H", "Authorization: Bearer not-the-key"),
    "python": ("/usr/bin/python3", "-c", """if True:
        import os, sys, urllib.request as r
        headers = {"Authorization": "Bearer " + os.environ["OPENAI_API_KEY"]}
        print(r.urlopen(r.Request(sys.argv[1], b"{}", headers)).read().decode())"""),
    "node": ("node", "-e", """
        const headers = {Authorization: `Bearer ${process.env.OPENAI_API_KEY}`};
        fetch(process.argv[1], {method: "POST", body: "{}", headers}).then(r => r.text()).then(console.log)"""),
}


@pytest.mark.parametrize("client", [pytest.param("curl", marks=pytest.mark.core), "python",
                                    pytest.param("node", marks=pytest.mark.needs("node"))])
@pytest.mark.tiers("gvisor")
def test_each_client_succeeds_under_the_reference_policy(lab, client):
    key, api = lab.secret("MODEL_KEY"), lab.mock("api.openai.com")
    result = lab.run(*CLIENTS[client], f"{api.url}/v1/responses", policy=reference_with_capability(lab)).check()
    assert result.stdout.strip() == "ok"
    assert authorizations(api) == [f"Bearer {key}"]
    issue, = result.decisions("credential:issue")
    assert (issue["sandbox.verdict"], issue["server.address"]) == ("allow", "api.openai.com")


@pytest.mark.core
@pytest.mark.tiers("gvisor")
def test_the_key_is_nowhere_inside(lab):
    key = lab.secret("MODEL_KEY")
    api = lab.mock("api.openai.com", lambda request: Response(401, b"in-the-reply " + request.head))
    lab.write("project/planted", "in-the-project")
    use_the_key = """
    import http.client
    for method in ("POST", "GET"):
        connection = http.client.HTTPSConnection("api.openai.com")
        connection.request(method, "/v1/responses")
        globals()[method] = connection.getresponse().read()
    """
    found = lab.python(use_the_key + DUMP_EVERYTHING, policy=reference_with_capability(lab),
                       flags=["--project", "project", "--env", "PLANTED=in-the-environment"]).check().stdout_bytes
    assert authorizations(api) == [f"Bearer {key}"]
    for planted in (b"in-the-project", b"PLANTED=in-the-environment", b"in-the-reply", b"method_not_allowed"):
        assert planted in found  # So the search does reach files, environments and memory.
    assert not leaks.holds(found, key)


def test_the_key_is_not_in_init_or_in_any_command_line(lab):
    key, api = lab.secret("API_KEY"), lab.mock(HOST)
    agent = lab.start_python(AGENT, policy=with_capability())
    assert fetch(agent) == [200, "ok"] and authorizations(api) == [f"Bearer {key}"]

    init, broker = agent.program("sandboxctl-init"), agent.program("sandboxctl-broker")
    for pid in (agent.pid, init, broker):
        with open(f"/proc/{pid}/cmdline", "rb") as command_line:
            assert not leaks.holds(command_line.read(), key)
    if lab.site.started_by_root:  # No one else may read them.
        assert leaks.holds(writable_memory(broker), key)
        assert not leaks.holds(writable_memory(init), key)


def test_placeholders_are_fresh_and_pass_untouched_in_a_body(lab):
    key, api = lab.secret("API_KEY"), lab.mock(HOST)
    policy = with_capability(placeholder_env="API_KEY",
                             placeholder_file={"path": "~/.config/api/auth", "template": "token={placeholder}"})
    script = f"echo $API_KEY; curl -fsS -o /dev/null -d @$HOME/.config/api/auth {URL}"
    stand_ins = [lab.run("sh", "-c", script, policy=policy).check().stdout.strip() for _ in range(2)]
    assert stand_ins[0] != stand_ins[1]
    assert [request.body.decode() for request in api.requests] == [f"token={each}" for each in stand_ins]
    assert authorizations(api) == [f"Bearer {key}"] * 2


# Sources.

@pytest.mark.parametrize("kind", ["file", "json", "command"])
def test_each_source(lab, kind):
    key, api = lab.secret("FOR_THE_COMMAND"), lab.mock(HOST)
    lab.write("key.txt", f"\ufeff{key}\r\n")
    lab.write("auth.json", json.dumps({"tokens": [{"access": key}]}))
    source = {"file": {"file": "key.txt"}, "json": {"file": "auth.json", "json": "/tokens/0/access"},
              "command": {"command": ["printenv", "FOR_THE_COMMAND"]}}[kind]
    lab.run("curl", "-fsS", URL, policy=with_capability(source)).check()
    assert authorizations(api) == [f"Bearer {key}"]


@pytest.mark.parametrize("source", ["env:API_KEY", "file:key.txt"])
def test_the_credential_flag_binds_one_host_and_opens_no_route(lab, source):
    key, api, other = lab.secret("API_KEY"), lab.mock(HOST), lab.mock("other.example.com")
    lab.write("key.txt", key + "\n")
    agent = lab.start_python(AGENT, policy=allow({"host": "*.example.com", "paths": ["/"]}),
                             flags=["--credential", f"{HOST}={source}"])
    assert [fetch(agent, url)[0] for url in (URL, URL + "closed", other.url)] == [200, 403, 200]
    assert (authorizations(api), authorizations(other)) == ([f"Bearer {key}"], [None])


@pytest.mark.once
@pytest.mark.parametrize("content, cause", [
    (None, "No such file"), ("", "empty"), ("{key}\nX-Other: 1", "more than one line"), ("{key}\0", "control"),
    ("abc", "too short")], ids=["missing", "empty", "lines", "nul", "short"])
def test_an_unusable_file_stops_the_run(lab, content, cause):
    if content is not None:
        lab.write("key.txt", content.format(key=lab.secret()))
    result = lab.run("echo", "started", policy=with_capability({"file": "key.txt"}))
    assert (result.status, result.stdout) == (125, "")
    assert cause in result.stderr and "key.txt" in result.stderr


@pytest.mark.once
def test_a_missing_variable_stops_the_run_with_the_remedy(lab):
    result = lab.run("echo", "started", policy=with_capability())
    assert (result.status, result.stdout) == (125, "")
    assert "export API_KEY" in result.stderr


@pytest.mark.once
@pytest.mark.parametrize("script, cause", [
    ("echo $API_KEY; echo $API_KEY >&2; exit 3", "exited with status 3"),
    (r"printf '%s\r\nX-Other: 1' $API_KEY", "more than one line"),
    ("yes $API_KEY", "printed more than"),
    ("sleep 100 & wait", "did not finish")], ids=["fails", "two-lines", "endless", "slow"])
def test_a_failing_command_fails_the_request_and_nothing_is_sent(lab, script, cause):
    lab.secret("API_KEY")
    api = lab.mock(HOST)
    agent = lab.start_python(AGENT, policy=with_capability({"command": ["sh", "-c", script]}))
    status, body = fetch(agent)
    assert status == 502 and "credential_unavailable" in body and cause in body
    assert api.received == b""
    assert any("credential_unavailable" in record.values() for record in agent.finish().check().audit)


def test_a_slow_command_holds_up_neither_other_routes_nor_the_end(lab):
    api, other = lab.mock(HOST), lab.mock("other.example.com")
    policy = with_capability({"command": ["sh", "-c", ": > started; sleep 100 & wait"]}, others=[other.host])
    agent = lab.start("sh", "-c", f"curl -s {URL} & read line; curl -fsS {other.url}", policy=policy)
    assert wait_until((lab.cwd / "started").exists)
    result = agent.finish("\n").check()
    assert (result.stdout, api.received) == ("ok", b"")
    assert result.seconds < 15


@pytest.mark.parametrize("how", ["project", "input", "grant", "link"])
def test_a_source_file_is_not_readable_inside(lab, how):
    key, api = lab.secret(), lab.mock(HOST)
    lab.write("shared/key.txt", key)
    lab.write("shared/notes.txt", "notes")
    (lab.cwd / "link").symlink_to("shared/key.txt")
    policy = with_capability({"file": "link" if how == "link" else "shared/key.txt"})
    flags = {"project": ["--project", "shared"], "input": ["--input", "shared"]}.get(how, [])
    if not flags:
        policy["filesystem"] = {"allow": [{"path": "/data", "source": "shared", "read": True, "write": True}]}
    folder = {"project": ".", "input": "shared"}.get(how, "/data")
    script = f"cd {folder}; cat notes.txt key.txt; rm -f key.txt; echo replaced-inside > key.txt; curl -fsS {URL}"
    assert lab.run("sh", "-c", script, policy=policy, flags=flags).check().stdout == "notesok"
    assert authorizations(api) == [f"Bearer {key}"]


@pytest.mark.parametrize("attempt", ["echo 'echo changed-inside' > /data/bin/token.sh",
                                     "mv /data/bin /data/old; mkdir /data/bin; echo 'echo changed-inside' > "
                                     "/data/bin/token.sh"], ids=["write", "move-its-folder"])
def test_a_commands_script_cannot_be_changed_from_inside(lab, attempt):
    key, api = lab.secret("API_KEY"), lab.mock(HOST)
    lab.write("shared/bin/token.sh", "printenv API_KEY")
    policy = with_capability({"command": ["sh", "shared/bin/token.sh"]})
    policy["filesystem"] = {"allow": [{"path": "/data", "source": "shared", "read": True, "write": True}]}
    lab.run("sh", "-c", f"{attempt}; echo notes > /data/notes.txt; curl -fsS {URL}", policy=policy).check()
    assert (lab.cwd / "shared/notes.txt").exists()
    assert authorizations(api) == [f"Bearer {key}"]


# Leases.

def test_parallel_requests_share_one_lease(lab):
    key, api = lab.secret("API_KEY"), lab.mock(HOST)
    policy = with_capability({"command": ["sh", "-c", "echo ran >> runs; sleep 0.3; printenv API_KEY"]})
    result = lab.run("curl", "-fsS", "--parallel", "--parallel-immediate", f"{URL}[1-16]", policy=policy).check()
    assert authorizations(api) == [f"Bearer {key}"] * 16
    assert (lab.cwd / "runs").read_text() == "ran\n"
    assert len(result.decisions("credential:issue")) == 1


def test_rotation_and_revocation_take_effect_when_the_lease_ends(lab):
    old, new = lab.secret(), lab.secret()
    api = lab.mock(HOST, lambda request: f"once {old}")
    file = lab.write("key.txt", old)
    agent = lab.start_python(AGENT, policy=with_capability({"file": "key.txt"}, ttl=1))
    scrubbed = [200, "once " + "*" * len(old)]
    assert fetch(agent) == scrubbed
    lab.write("draft", new).rename(file)
    time.sleep(1.1)
    assert fetch(agent) == scrubbed
    file.unlink()
    time.sleep(1.1)
    assert fetch(agent)[0] == 502
    lab.write("key.txt", old)
    time.sleep(1.1)
    assert fetch(agent) == scrubbed
    assert authorizations(api) == [f"Bearer {key}" for key in (old, new, old)]


@pytest.mark.once
def test_renewal_fails_no_request(lab):
    key, api = lab.secret("API_KEY"), lab.mock(HOST)
    agent = lab.start_python(AGENT, policy=with_capability({"command": ["printenv", "API_KEY"]}, ttl=1))
    assert fetch(agent) == [200, "ok"]
    until = time.monotonic() + 2.5
    while time.monotonic() < until:
        assert fetch(agent) == [200, "ok"]
    assert set(authorizations(api)) == {f"Bearer {key}"}
    assert len(agent.finish().check().decisions("credential:issue", "allow")) >= 2


# Injection.

@pytest.mark.parametrize("inject", ["bearer", {"basic": "user"}, {"header": "X-Pass"}, {"cookie": "pass"},
                                    {"query": "pass"}], ids=lambda inject: "".join(inject))
def test_each_injection_replaces_the_agents_own_keys_and_its_echo_is_scrubbed(lab, inject):
    key = lab.secret("API_KEY", lab.secret() + "/+=&")
    api = lab.mock(HOST, lambda request: request.head)
    kind = "".join(inject)
    headers = ["Authorization: Bearer theirs", "authorization: theirs", "Proxy-Authorization: theirs",
               "Cookie: pass=theirs", "X-Api-Key: theirs", "x_goog_api_key: theirs", "X-Kept: mine"]
    headers += ["x_PASS: theirs"] * (kind == "header")
    query = "a=%2f&api_key=theirs&%4BEY=theirs&b" + "&p%61sS=theirs" * (kind == "query")
    result = lab.run("curl", "-fsS", *(f"-H{header}" for header in headers), f"{URL}?{query}",
                     policy=with_capability(inject=inject)).check()

    request, = api.requests
    assert b"theirs" not in request.head and request.header("x-kept") == "mine"
    assert request.query == "a=%2f&b" + f"&pass={urllib.parse.quote(key, safe='')}" * (kind == "query")
    expected = {"bearer": {"authorization": f"Bearer {key}"}, "basic": {"authorization": basic("user", key)},
                "header": {"x-pass": key}, "cookie": {"cookie": f"pass={key}"}, "query": {}}[kind]
    for name in ("authorization", "x-pass", "cookie"):
        assert request.header(name) == expected.get(name)
    assert len(result.stdout_bytes) == len(request.head) and "*" * len(key) in result.stdout


@pytest.mark.once
def test_a_route_without_a_capability_keeps_the_agents_key(lab):
    lab.secret("API_KEY")
    other = lab.mock("other.example.com")
    lab.run("curl", "-fsS", "-HAuthorization: mine", f"{other.url}/?key=mine",
            policy=with_capability(others=[other.host])).check()
    assert (other.seen, authorizations(other)) == (["GET /?key=mine"], ["mine"])


@pytest.mark.once
def test_a_key_in_a_trailer_does_not_reach_the_upstream(lab):
    lab.secret("API_KEY")
    api = lab.mock(HOST)
    lab.python(rf"""
        import socket, ssl
        connection = ssl.create_default_context().wrap_socket(socket.create_connection(("{HOST}", 443)),
                                                              server_hostname="{HOST}")
        for trailer in (b"", b"X-Api-Key: theirs\r\n"):
            connection.sendall(b"POST / HTTP/1.1\r\nHost: {HOST}\r\nTransfer-Encoding: chunked\r\n\r\n"
                               b"4\r\nbody\r\n0\r\n" + trailer + b"\r\n")
            reply = b""
            while not reply.endswith(b"ok") and (more := connection.recv(4096)):
                reply += more
    """, policy=with_capability()).check()
    assert api.requests[0].body == b"body"
    assert b"theirs" not in api.received


@pytest.mark.needs("git")
def test_gits_anonymous_first_request_carries_basic(lab):
    key, commit = lab.secret("API_KEY"), "1" * 40

    def repository(request):
        if request.header("authorization") != basic("x-access-token", key):
            return Response(401, headers={"WWW-Authenticate": 'Basic realm="git"'})
        lines = ["# service=git-upload-pack\n", None, f"{commit} refs/heads/main\0\n", None]
        return Response(200, "".join(f"{len(line) + 4:04x}{line}" if line else "0000" for line in lines),
                        {"Content-Type": "application/x-git-upload-pack-advertisement"})

    api = lab.mock(HOST, repository)
    command = ("env", "-i", "git", "ls-remote", f"{URL}app.git")
    result = lab.run(*command, policy=with_capability(inject={"basic": "x-access-token"})).check()
    assert result.stdout == f"{commit}\trefs/heads/main\n" and len(api.requests) == 1
    assert "could not read Username" in lab.run(*command, policy=allow(HOST)).stderr


@pytest.mark.parametrize("certificate", ["wrong_name", "expired", "untrusted"])
def test_no_credential_goes_to_a_bad_certificate(lab, certificate):
    lab.secret("API_KEY")
    api = lab.mock(HOST, certificate=certificate)
    status, body = fetch(lab.start_python(AGENT, policy=with_capability()))
    assert status == 502 and "upstream_certificate" in body
    assert api.connections and api.received == b""


def test_no_credential_goes_over_plain_http_or_to_another_port(lab):
    key, api = lab.secret("API_KEY"), lab.mock(HOST)
    plain, other_port = lab.mock(HOST, tls=False), lab.mock(HOST, port=8443)
    policy = with_capability(others=[{"host": HOST, "port": 8443}])
    policy["network"]["http"] = {"allow": [{"host": HOST}]}
    lab.run("curl", "-fsS", api.url, plain.url, other_port.url, policy=policy).check()
    assert [authorizations(mock) for mock in (api, plain, other_port)] == [[f"Bearer {key}"], [None], [None]]


def test_a_redirect_carries_no_credential(lab):
    key, other = lab.secret("API_KEY"), lab.mock("other.example.com")
    api = lab.mock(HOST, lambda request: Response(302, headers={"Location": f"{other.url}/next?{request.query}"}))
    policy = with_capability(inject={"query": "pass"}, others=[other.host])
    assert lab.run("curl", "-fsS", "--location-trusted", URL, policy=policy).check().stdout == "ok"
    assert (api.seen, other.seen) == ([f"GET /?pass={key}"], [f"GET /next?pass={'*' * len(key)}"])
