"""E2B's in-sandbox API in plain HTTP: what the JavaScript SDK does not call, bad input, bounds, and the policy."""

import base64
import hashlib
import json
import re
from contextlib import closing
from urllib.parse import quote

import pytest
from connect_kit import START, envelopes, stdout_in
from e2b_kit import Box
from gateway_kit import peak_memory_mib
from serve_kit import server_fixture  # noqa: F401

from lab import allow, wait_until


@pytest.mark.once
@pytest.mark.tiers(quick=True)
def test_files_watchers_and_signals_work_on_every_tier(server):
    server.start()
    box = Box(server)
    assert box.call("Filesystem/MakeDir", path="d/e")["entry"]["type"] == "FILE_TYPE_DIRECTORY"
    watcher = box.call("Filesystem/CreateWatcher", path="d", recursive=True)["watcherId"]
    assert box.write("d/e/f", b"\0\xff")[0] == 200
    assert box.call("Filesystem/Move", source="d/e/f", destination="d/g")["entry"]["size"] == "2"
    assert box.ask("GET", "/files?path=d/g") == (200, b"\0\xff")
    assert [entry["name"] for entry in box.call("Filesystem/ListDir", path="d", depth=2)["entries"]] == ["e", "g"]
    seen = []
    assert wait_until(lambda: seen.extend(box.call("Filesystem/GetWatcherEvents", watcher_id=watcher)["events"])
                      or {"name": "g", "type": "EVENT_TYPE_CREATE"} in seen)
    assert seen[0] == {"name": "e/f", "type": "EVENT_TYPE_CREATE"}
    assert box.call("Filesystem/GetWatcherEvents", watcherId=watcher) == {"events": []}
    assert box.call("Filesystem/RemoveWatcher", watcherId=watcher) == box.call("Filesystem/Remove", path="d") == {}
    assert box.call("Filesystem/GetWatcherEvents", watcherId=watcher)["code"] == "not_found"
    assert box.call("Filesystem/CreateWatcher", path="d")["code"] == "not_found"

    events = box.start("sleep", "600", tag="idle", headers={"Keepalive-Ping-Interval": "1"})
    assert "start" in next(events)["event"] and next(events) == {"event": {"keepalive": {}}}
    assert box.call("Process/SendSignal", process={"tag": "idle"}, signal="SIGNAL_SIGTERM") == {}
    *_, ended, last = events
    assert (ended["event"]["end"]["status"], last) == ("signal: terminated", {})
    status, body = box.ask("GET", "/", headers={"E2b-Sandbox-Port": "8000"})
    assert status == 502 and b"port is not open" in body


@pytest.mark.once
def test_bad_input_is_refused_with_its_cause_and_the_sandbox_goes_on(server):
    server.start()
    box = Box(server)

    def refusal(body, headers=None):
        return list(box.stream(START, body, headers))[-1]["error"]["message"]

    true = envelopes({"process": {"cmd": "true"}})
    assert "one whole message" in refusal(true[:-1]) and "one whole message" in refusal(true + true)
    assert "not valid JSON" in refusal(b"\0\0\0\0\1{")
    assert "compress" in refusal(true, {"Connect-Content-Encoding": "gzip"})
    assert "Connect-Timeout-Ms" in refusal(true, {"Connect-Timeout-Ms": "soon"})
    assert "`args` must be" in refusal(envelopes({"process": {"cmd": "true", "args": [1]}}))
    assert "NUL" in refusal(envelopes({"process": {"cmd": "true", "args": ["\0"]}}))
    assert "no-such-program" in refusal(envelopes({"process": {"cmd": "no-such-program"}}))
    for scheme in ("Basic ", "basic ", "BASIC  "):
        assert "one user" in refusal(true, {"Authorization": scheme + base64.b64encode(b"root:").decode()}), scheme
    for wish in (True, {"enabled": "true"}):
        assert server.try_create(autoResume=wish).refusal == (400, "invalid_request"), wish
    assert box.ask("POST", START, true, {"Content-Type": "application/connect+proto"})[0] == 415
    assert box.ask("POST", "/init", "{}")[0] == 501
    assert box.ask("POST", "/execute", b"", {"E2b-Sandbox-Port": "49999", "Content-Length": str(9 << 20)})[0] == 413

    form = {"Content-Type": "multipart/form-data; boundary=B"}
    part = b'--B\r\nContent-Disposition: form-data; name="file"; filename="f"\r\n\r\ncontent'
    assert b"last boundary" in box.ask("POST", "/files", part, form)[1]
    assert box.ask("POST", "/files", part + b"\r\n--B--", form)[0] == 200
    zipped = {"Content-Type": "application/octet-stream", "Content-Encoding": "gzip"}
    assert box.ask("POST", "/files?path=z", b"not gzip at all", zipped)[0] == 400

    box.shell("mkfifo pipe; touch \"$(printf 'bad\\377')\"")
    assert box.ask("GET", "/files?path=pipe")[0] == 400
    assert "bad\ufffd" in [entry["name"] for entry in box.call("Filesystem/ListDir", path=".")["entries"]]
    assert box.call("Filesystem/Remove", path="")["code"] == "invalid_argument"
    assert box.call("Filesystem/Remove", path=".")["code"] == "permission_denied"
    assert box.shell("cat f") == "content"


@pytest.mark.once
def test_a_token_opens_its_own_sandbox_only_and_the_traffic_token_runs_nothing(server):
    server.start()
    box, other = Box(server), Box(server)
    box.write("file", b"mine")
    assert box.ask("GET", "/files?path=file") == (200, b"mine")
    assert box.execute("open('ran', 'a').write('once')")[0] == 200
    traffic = {"X-Access-Token": None, "E2B-Traffic-Access-Token": box.traffic_token}
    for headers, status in (({"X-Access-Token": None}, 401), ({"X-Access-Token": None, "X-API-Key": server.key}, 401),
                            (traffic, 401), ({"X-Access-Token": box.traffic_token}, 502),
                            ({"X-Access-Token": other.token}, 502), ({"E2b-Sandbox-Id": "a" * 20}, 502)):
        assert box.ask("GET", "/files?path=file", headers=headers)[0] == status
        assert box.ask("POST", START, envelopes({"process": {"cmd": "rm", "args": ["file"]}}),
                       {"Content-Type": "application/connect+json", **headers})[0] == status
        assert box.execute("open('ran', 'a').write('again')", headers)[0] == status
    assert box.ask("GET", "/contexts", headers={"E2b-Sandbox-Port": "49999", **traffic})[0] == 200
    assert box.shell("cat file ran") == "mineonce"

    running = box.start("sleep", "600")
    next(running)
    assert server.act(box.made, "pause").status == 204
    assert re.search("signal: killed|was not found", str(list(running)))
    assert box.ask("GET", "/files?path=file")[0] == 502


@pytest.mark.once
@pytest.mark.tiers(quick=True)
def test_work_on_a_file_that_a_pause_cuts_short_finds_the_sandbox_gone(server):
    server.start()
    box = Box(server)
    with closing(server.connection()) as upload:
        upload.request("POST", "/files?path=half", b"half", {
            "E2b-Sandbox-Id": box.id, "X-Access-Token": box.token, "Content-Type": "application/octet-stream",
            "Content-Length": "8"})
        assert wait_until(lambda: box.shell("cat half 2>&1") == "half")
        server.act(box.made, "pause").expect(204)
        with upload.getresponse() as reply:
            assert (reply.status, json.load(reply)["error_code"]) == (502, "unavailable")


@pytest.mark.once
def test_a_signed_url_waits_out_a_pause_and_ends_with_its_key(lab, server):
    server.start()
    box = Box(server)
    box.write("file", b"mine")

    def fetch(token):
        digest = hashlib.sha256(f"file:read::{token}".encode()).digest()
        signature = quote("v1_" + base64.b64encode(digest).decode().rstrip("="), safe="")
        return server.request("GET", f"/files?path=file&signature={signature}", key=None).status

    assert (fetch(box.token), fetch(box.traffic_token)) == (200, 401)
    server.act(box.made, "pause").expect(204)
    assert fetch(box.token) == 502
    server.act(box.made, "connect", {"timeout": 600}).expect(201)
    assert fetch(box.token) == 200
    [key] = lab.sandboxctl("keys", "list", "--json").json()
    lab.sandboxctl("keys", "revoke", key["id"]).check()
    assert fetch(box.token) == 401


@pytest.mark.once
@pytest.mark.tiers
def test_file_calls_and_the_interpreter_are_held_to_the_policy(lab, server):
    api = lab.mock("api.test")
    for name in ("open", "denied", "labelled"):
        lab.write(f"data/{name}", name)
    policy = allow("api.test") | {
        "filesystem": {"allow": [{"path": "/data", "source": str(lab.cwd / "data"), "read": True}],
                       "deny": ["/data/denied"], "labels": {"private": ["/data/labelled"]}},
        "execution": {"commands": ["sh", "curl", "ln"]}}
    server.template("held", policy)
    server.start()
    box = Box(server, "held")
    box.shell(f"ln -s {lab.decoy_file} link; ln -s {lab.home} folder; ln -s /data/denied round")
    assert box.ask("GET", "/files?path=/data/open") == (200, b"open")
    for path in ("/data/denied", "link", lab.decoy_file, "/proc/self/environ", "/proc/1/environ", "round",
                 "/proc/self/root/data/denied", "/proc/1/root/data/denied", "/proc/self/exe", "/proc/1/exe"):
        status, body = box.ask("GET", f"/files?path={path}")
        assert status in (403, 404), (path, body[:200])
    assert "code" in box.call("Filesystem/ListDir", path="folder")
    assert "code" in box.call("Filesystem/Stat", path="/proc/1")
    assert "code" in box.call("Filesystem/Move", source="/data/denied", destination="moved")
    assert box.write("/proc/self/exe", b"")[0] >= 400
    assert box.write("/data/open", b"changed")[0] == 403
    assert box.call("Filesystem/Remove", path="/data/open")["code"] == "permission_denied"
    assert (lab.cwd / "data/open").read_text() == "open"

    status, body = box.execute("1")
    assert status == 403 and b"python" in body
    assert list(box.start("cat", "/data/open"))[-2]["event"]["end"]["exitCode"] == 126

    box.shell(f"curl -s {api.url}/before")
    assert box.ask("GET", "/files?path=/data/labelled") == (200, b"labelled")
    assert "label" in box.shell(f"curl -s {api.url}/after")
    assert api.seen == ["GET /before"]
    assert "code" in box.call("Filesystem/Move", source="/data/labelled", destination="unlabelled")


@pytest.mark.once
def test_large_files_and_output_pass_in_bounded_memory_at_the_readers_pace(server):
    server.template("small", {"sandbox": {"workspace": {"max_bytes": 1 << 20}}})
    front = server.start().process.program("sandboxctl-front")
    box = Box(server)
    box.shell("true")
    before, piece, count = peak_memory_mib(front), bytes(range(256)) * 4096, 48
    digest = hashlib.sha256(piece * count).hexdigest()
    assert box.write("big", (piece for _ in range(count)))[0] == 200
    with box.send("GET", "/files?path=big") as reply:
        assert hashlib.file_digest(reply, "sha256").hexdigest() == digest

    events = box.start("sh", "-c", "cat big; touch finished")
    next(events)
    assert box.shell("sleep 1; ls") == "big\n"
    assert hashlib.sha256(stdout_in(events)).hexdigest() == digest
    assert peak_memory_mib(front) - before < 8

    status, body = Box(server, "small").write("big", piece * 2)
    assert status == 507 and "space" in json.loads(body)["message"].lower()

    deaf = next(box.start("sleep", "600"))["event"]["start"]
    sent = {"process": deaf, "input": {"stdin": base64.b64encode(piece).decode()}}
    assert box.call("Process/SendInput", **sent) == {}
    hurried = {"Content-Type": "application/json", "Connect-Timeout-Ms": "200"}
    assert box.ask("POST", "/process.Process/SendInput", json.dumps(sent), hurried)[0] == 504


@pytest.mark.once
@pytest.mark.tiers("gvisor", quick=True)
def test_input_for_a_process_that_has_just_gone_does_not_end_the_sandbox(server):
    server.start()
    box = Box(server)
    for _ in range(20):
        # Python's modules are on their way to it as it fails to start.
        status, body = box.ask("POST", "/contexts", '{"cwd": "/nowhere"}', {"E2b-Sandbox-Port": "49999"})
        assert status == 400 and b"/nowhere" in body
    assert box.shell("(yes; echo $? > status) | true; cat status") == "141\n"
