"""Each fault fails closed. The lab's own check of processes, mounts, cgroups and secrets follows each test."""

import contextlib
import json
import os
import signal
import socket
import time
from pathlib import Path

import pytest
from fault_kit import descriptors, hold, log_status
from gateway_kit import client, outcomes, with_key
from microvm_kit import FLAGS, empty_guest, fake_qemu
from test_lifetime import assert_next_start_clears_up, is_gone
from workspace_kit import waiting

from lab import Response, allow, descendants, processes, scaled, wait_until

# It leaves a request, a download, an upload and an exec under way, and then goes on asking whatever happens.
BUSY = client("""
    import subprocess, threading, time
    waiting, download, upload = (connect("api.test") for _ in range(3))
    waiting.sendall(b"GET /waiting HTTP/1.1\\r\\nHost: api.test\\r\\n\\r\\n")
    upload.sendall(b"POST /upload HTTP/1.1\\r\\nHost: api.test\\r\\nTransfer-Encoding: chunked\\r\\n\\r\\n")
    upload.sendall(b"1\\r\\nx\\r\\n")
    download.sendall(b"GET /download HTTP/1.1\\r\\nHost: api.test\\r\\n\\r\\n")
    download.recv(1)
    threading.Thread(target=subprocess.run, args=[["/bin/echo", "executed"]]).start()
    print("busy")
    while True:
        fetch("https://api.test/again")
        time.sleep(0.1)
""", PATIENCE=scaled(60))


def half_a_reply(request):
    request.connection.send(b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n4\r\nhalf\r\n")
    hold(request)


@pytest.mark.parametrize("victim", ["sandboxctl", "sandboxctl-broker", "sandboxctl-init"])
@pytest.mark.tiers("gvisor", "microvm")
@pytest.mark.once
@pytest.mark.timeout(300)
def test_a_kill_in_mid_request_mid_stream_and_mid_exec_lets_nothing_through(lab, victim):
    handlers = {"/waiting": hold, "/download": half_a_reply, "/again": lambda request: "ok"}
    api = lab.mock("api.test", lambda request: handlers[request.path](request))
    policy, _ = with_key(lab, {"host": "api.test", "methods": ["GET", "POST"]})
    policy["execution"] = {"commands": ["python3", "sleep", {"name": "echo", "approval": "required"}]}
    run = lab.start_python(BUSY, policy=policy, flags=["--ask"])
    assert run.read_line(120) == "busy"
    assert wait_until(lambda: len(set(api.seen)) == 4 and waiting(lab), 60)
    further = lab.start_sandboxctl("exec", run.find_audit_file().stem, "--", "sh", "-c", "echo up; exec sleep 600")
    assert further.read_line(60) == "up"
    family = descendants(run.pid)

    os.kill(run.pid if victim == "sandboxctl" else run.program(victim), signal.SIGKILL)
    result = run.finish()
    assert result.status == (-signal.SIGKILL if victim == "sandboxctl" else 125), result
    assert further.finish().status != 0 and "executed" not in result.stdout
    assert wait_until(lambda: all(map(is_gone, family)) and all(one.closed for one in api.connections))
    assert [request.complete for request in api.requests if request.path == "/upload"] == [False]
    allowed = [f"{record['http.request.method']} {record['url.path']}"
               for record in result.decisions("http:request", "allow")]
    assert all(api.seen.count(request) <= allowed.count(request) for request in api.seen)
    assert log_status(lab, result.audit_file) == {"sandboxctl": "unfinished", "sandboxctl-broker": "crashed",
                                                  "sandboxctl-init": "clean"}[victim]
    assert waiting(lab) == [] and lab.sandboxctl("ps", "--json").json() == []
    if lab.way.tier != "microvm":
        assert_next_start_clears_up(lab)


def stubs_of_gvisor(run):
    """The host's processes in which gVisor runs the sandbox's code, by the first of their threads."""
    found = []
    for pid in descendants(run.pid):
        with contextlib.suppress(OSError):
            if processes.describe(pid).strip() == str(pid):
                found += [pid] if Path(f"/proc/{pid}/task/{pid}/children").read_text() else []
    return found


@pytest.mark.ways("user-gvisor")
@pytest.mark.tiers("container")
def test_killing_a_process_in_which_gvisor_runs_code_ends_the_run(lab):
    for count in (1, 2):  # Init's, as it starts, and then the command's.
        run = lab.start("sleep", "600")
        assert wait_until(lambda: len(stubs_of_gvisor(run)) >= count, 30)
        os.kill(max(stubs_of_gvisor(run)), signal.SIGKILL)
        assert run.finish(timeout=15).status != 0
    assert_next_start_clears_up(lab)


@pytest.mark.once
@pytest.mark.tiers("gvisor")
def test_with_the_disk_under_the_log_full_nothing_starts_resolves_or_is_issued(lab):
    api, keyed, disk = lab.mock("api.test", tls=False), lab.mock("keyed.test"), lab.folder("disk")
    lab.mount("tmpfs", disk, "tmpfs", "size=256k")
    policy, _ = with_key(lab, {"host": "keyed.test"})
    policy["network"]["http"] = {"allow": [{"host": "api.test"}]}
    run = lab.start_python(client("""
        import subprocess
        def attempts():
            return [subprocess.call(["true"]), dns("api.test")["code"], ask(plain, "/")["status"]]
        plain, secured = session("http://api.test"), session("https://keyed.test")
        pause(json.dumps(attempts()))
        for _ in range(20):  # The file's last page has room for a few records more.
            dns("api.test")
        pause(json.dumps([*attempts(), ask(secured, "/")["denied"]]))
    """), policy=policy, flags=["--audit", disk / "log", "--workspace", "w"])
    assert json.loads(run.read_line()) == [0, 0, 200]
    with contextlib.suppress(OSError):
        (disk / "filler").write_bytes(bytes(1 << 20))
    run.write_line()
    assert json.loads(run.read_line()) == [126, 3, 403, "audit_unavailable"]
    sandbox, = lab.sandboxctl("ps", "--json").json()
    further = lab.sandboxctl("exec", sandbox["id"], "--", "echo", "started")
    assert further.status != 0 and further.stdout == "" and "audit log" in further.stderr

    result = run.finish()
    assert result.status != 0 and "No space left" in result.stderr
    assert api.seen == ["GET /"] and keyed.connections == [] and log_status(lab, disk / "log") != "clean"
    refused = lab.run("echo", "started", flags=["--audit", disk / "second"])
    assert (refused.status, refused.stdout) == (125, "") and "make room" in refused.stderr


@pytest.mark.once
@pytest.mark.patient
def test_a_stalled_upstream_holds_only_its_own_request_and_leaves_nothing(lab):
    with contextlib.ExitStack() as sockets:
        # A listener whose queue is full ignores further connections.
        deaf = sockets.enter_context(lab.site.network.bind("203.0.113.9", 443))
        deaf.listen(0)
        sockets.enter_context(socket.create_connection(deaf.getsockname()))
        lab.resolver.records["connect.test"] = ["203.0.113.9"]
        mute = lab.mock("handshake.test", tls=False, port=443,
                        raw=lambda connection: list(iter(connection.receive, b"")))
        stalled = [mute, lab.mock("head.test", hold), lab.mock("body.test", half_a_reply)]
        lab.mock("fine.test", lambda request: Response(200, "ok", {"Connection": "close"}))
        hosts = ["connect.test", "handshake.test", "head.test", "body.test"]
        policy, key = with_key(lab, *({"host": host} for host in [*hosts, "fine.test"]))
        run = lab.start_python(client("""
            from concurrent.futures import ThreadPoolExecutor
            pause(fetch("https://fine.test")["status"])
            replies = ThreadPoolExecutor(4).map(fetch, [f"https://{host}/" for host in hosts])
            pause(fetch("https://fine.test")["status"])
            pause(json.dumps(list(replies)))
        """, hosts=hosts, PATIENCE=40), policy=policy)
        assert run.read_line() == "200"
        broker = run.program("sandboxctl-broker")
        at_rest = descriptors(broker)
        run.write_line()
        assert run.read_line() == "200"
        run.write_line()
        # The gateway gives up on a connection. How long to wait for a reply is the client's choice.
        assert outcomes(json.loads(run.read_line(60))) == ["upstream_timeout"] * 2 + ["TimeoutError"] * 2
    assert wait_until(lambda: descriptors(broker) <= at_rest and all(mock.connections[0].closed for mock in stalled))
    assert key.encode() not in mute.received
    effects = [record.get("error.type") for record in run.finish().check().audit
               if (record["eventName"], record.get("sandbox.action")) == ("sandbox.effect", "http:request")]
    assert effects == [None, None, "upstream_timeout", "upstream_timeout", "client_closed", "client_closed"]


@pytest.mark.once
@pytest.mark.patient
def test_the_wall_time_ends_a_run_that_waits_for_a_stalled_upstream(lab):
    head, body = lab.mock("head.test", hold), lab.mock("body.test", half_a_reply)
    policy = allow("head.test", "body.test") | {"sandbox": {"resources": {"wall_time_seconds": int(scaled(10))}}}
    result = lab.run("curl", "-sZ", "--parallel-immediate", head.url, body.url, policy=policy)
    assert result.status == 124 and head.seen == body.seen == ["GET /"]
    assert wait_until(lambda: head.connections[0].closed and body.connections[0].closed)
    assert log_status(lab, result.audit_file) == "clean"


@pytest.mark.once
@pytest.mark.patient
@pytest.mark.timeout(240)
def test_a_guest_that_trickles_bytes_does_not_hold_the_last_transfer(lab):
    empty_guest(lab)
    fake_qemu(lab, """
        guest.await_fetch()
        guest.mirror.write(struct.pack("<I", 100_000))
        while True:
            guest.mirror.write(b"x")
            time.sleep(1)
    """)
    began = time.monotonic()
    result = lab.run("true", flags=[*FLAGS, "--workspace", "w"], timeout=180)
    assert result.status == 123 and "too slowly" in result.stderr and 120 <= time.monotonic() - began < 180
