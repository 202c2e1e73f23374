"""The server as a service: TLS, its front, crashes, the drain, and metrics."""

import os
import re
import signal
import socket
import ssl
import struct
import time
from contextlib import ExitStack, suppress
from pathlib import Path

import pytest

from connect_kit import messages, stdout_in
from lab import descendants, scaled, wait_until
from lab.policies import CHECKOUT
from lab.processes import writable_memory
from serve_kit import server_fixture  # noqa: F401


@pytest.mark.once
def test_anywhere_but_loopback_needs_tls(server, lab):
    for flags in (("--listen", "192.0.2.1:0"), ("--listen", "0.0.0.0:0"), ("--listen", "[::]:0"),
                  ("--metrics-listen", "192.0.2.1:0")):
        refused = lab.sandboxctl(*server.arguments(*flags))
        assert refused.status == 1 and "needs TLS" in refused.stderr, refused

    pem = lab.write("server.pem", lab.site.authority.issue("server.test").read_bytes())
    other = lab.write("other.pem", lab.site.authority.issue("other.test").read_bytes())
    refused = lab.sandboxctl(*server.arguments("--tls-cert", pem, "--tls-key", other))
    assert refused.status == 1 and "--tls-key is not the key" in refused.stderr, refused

    server.start("--listen", "192.0.2.1:0", "--tls-cert", pem, "--tls-key", pem)
    assert server.url.startswith("https://192.0.2.1:")
    assert server.sh(server.create(), "head -c 300000 /dev/zero") == (0, "\0" * 300000)
    with socket.create_connection((server.host, server.port), scaled(20)) as plain:
        plain.sendall(b"GET /health HTTP/1.1\r\nHost: localhost\r\n\r\n")
        with suppress(ConnectionResetError):  # A newer OpenSSL leaves the rest unread.
            assert not plain.recv(100).startswith(b"HTTP")

    def is_renewed():
        try:
            server.connection("other.test").close()
        except ssl.SSLCertVerificationError:
            return False
        return True

    assert not is_renewed()
    pem.write_bytes(other.read_bytes())
    server.process.send_signal(signal.SIGHUP)
    assert wait_until(is_renewed)


@pytest.mark.needs("root")
def test_the_front_is_confined_and_holds_no_root_secret(server, lab):
    api = lab.mock("api.example.com")
    secret = lab.secret("MODEL_KEY").encode()
    server.template("model", """
        network: {https: {allow: [{host: api.example.com, capability: model}]}}
        credentials: {capabilities: {model: {source: {env: MODEL_KEY}, audience: [api.example.com]}}}
        """)
    server.start()
    server.sh(server.create("model"), "curl -s https://api.example.com/")
    assert len(api.requests) == 1
    manager, front = Path(f"/proc/{server.process.pid}"), Path(f"/proc/{server.process.program('sandboxctl-front')}")

    status = dict(line.split(":\t", 1) for line in (front / "status").read_text().splitlines())
    assert (status["Seccomp"], status["NoNewPrivs"], int(status["CapPrm"], 16)) == ("2", "1", 0)
    assert "0" not in status["Uid"].split() and (front / "environ").read_bytes() == b""
    assert [path for path in map(os.readlink, (front / "fd").iterdir()) if path.startswith("/")] == ["/dev/null"] * 2
    assert re.search(rf"Max data size +{4 << 30} ", (front / "limits").read_text())
    assert "libssl" not in (manager / "maps").read_text()

    assert secret in writable_memory(int(manager.name))
    held = writable_memory(int(front.name))
    assert secret not in held and (lab.state / "server/tokens.key").read_bytes() not in held


@pytest.mark.once
def test_a_killed_front_is_replaced_and_sandboxes_go_on(server, lab):
    server.start("--metrics-listen", "127.0.0.1:0")
    metrics_url = server.process.read_line().removeprefix("metrics on ")
    one = server.create()
    server.sh(one, "echo still > /tmp/file")
    front = server.process.program("sandboxctl-front")
    os.kill(front, signal.SIGKILL)
    assert wait_until(lambda: front not in descendants(server.process.pid))
    assert server.sh(one, "cat /tmp/file") == (0, "still\n")

    series = lab.unconfined("curl", "-sf", metrics_url).check().stdout
    assert "sandboxctl_front_restarts_total 1\n" in series and 'tenant="acme",state="running"} 1\n' in series
    assert all(re.fullmatch(r'# (HELP|TYPE) \w+ .+|\w+(\{(\w+="[^"]*",?)+\})? [\d.e+-]+', line)
               for line in series.splitlines())
    elsewhere = metrics_url.replace("/metrics", "/v2/sandboxes")
    assert "no_such_route" in lab.unconfined("curl", "-s", "-H", f"X-API-Key: {server.key}", elsewhere).stdout
    for host in ("rebound.example.com", f"80-{one['sandboxID']}.example.com"):
        assert "unknown_host" in lab.unconfined("curl", "-s", "-H", f"Host: {host}", metrics_url).stdout


@pytest.mark.tiers("gvisor")
def test_a_killed_manager_leaves_nothing_running_and_loses_no_file_or_log(server, lab):
    server.template("bounded", "sandbox: {workspace: {max_bytes: 10000000}}")
    server.start("--pool", "1")
    made = [server.create(), server.create("bounded"), server.create(metadata={"workspace": "notes"}), server.create()]
    for number, sandbox in enumerate(made):
        assert server.sh(sandbox, f"echo {number} > file; sleep 600 >/dev/null 2>&1 &")[0] == 0
    server.act(made[-1], "pause").expect(204)
    second = lab.sandboxctl(*server.arguments())
    assert second.status == 1 and "another server" in second.stderr

    def is_alive(pid):
        try:
            return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
        except OSError:
            return False

    processes = descendants(server.process.pid)
    server.process.kill()
    assert wait_until(lambda: not any(map(is_alive, processes)), 30)
    for log in lab.audit_files():
        lab.sandboxctl("audit", "verify", log).check()

    server.start()
    assert server.states() == {sandbox["sandboxID"]: "paused" for sandbox in made}
    for number, sandbox in enumerate(made):
        server.act(sandbox, "connect").expect(201)
        assert server.sh(sandbox, "cat file") == (0, f"{number}\n")


@pytest.mark.once
def test_a_restart_finishes_a_kill_that_a_crash_cut_short_and_spares_what_it_does_not_know(server, lab):
    server.start()
    killed, unknown, paused = made = [server.create()["sandboxID"] for _ in range(3)]
    for name in made:
        server.sh(server.get({"sandboxID": name}).json(), "echo kept > file")
        server.act({"sandboxID": name}, "pause").expect(204)
    server.stop()
    # The first is as a crash in a kill leaves it, and the second as an older backup of the database would.
    lab.unconfined_python("""
        import sqlite3, sys
        database = sqlite3.connect(sys.argv[1], isolation_level=None)
        database.execute("DELETE FROM sandboxes WHERE id IN (?, ?)", sys.argv[2:])
        database.execute("DELETE FROM runs WHERE sandbox = ?", sys.argv[3:])
        database.close()
        """, str(lab.state / "server/server.db"), killed, unknown).check()
    assert server.start().states() == {paused: "paused"} and server.stop().status == 0
    assert set(server.workspaces()) == {f"sandbox-{unknown}", f"sandbox-{paused}"}


@pytest.mark.once
def test_a_killed_supervisor_ends_its_sandbox_and_takes_no_saved_file(server, lab):
    server.start()
    fresh = server.create()
    os.kill(server.process.program("sandboxctl-supervisor"), signal.SIGKILL)
    assert wait_until(lambda: server.get(fresh).status == 404)

    resumed = server.create()
    server.sh(resumed, "echo saved > file")
    server.act(resumed, "pause").expect(204)
    for number in (signal.SIGKILL, signal.SIGTERM):
        server.act(resumed, "connect").expect(201)
        os.kill(server.process.program("sandboxctl-supervisor"), number)
        assert wait_until(lambda: server.states() == {resumed["sandboxID"]: "paused"})
    run = server.act(resumed, "connect").expect(201)["runID"]
    assert server.sh(resumed, "cat file") == (0, "saved\n")
    lab.sandboxctl("kill", run).check()
    assert wait_until(lambda: server.states() == {})


@pytest.mark.once
def test_a_drain_takes_no_new_sandbox_lets_work_finish_and_pauses_the_rest(server, lab):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(str(lab.cwd / "notify"))
        systemd.settimeout(scaled(20))
        server.start("--drain-seconds", "600", env={"NOTIFY_SOCKET": str(lab.own(lab.cwd / "notify"))})
        one, brief = server.create(), server.create()
        assert server.request("GET", "/health", key=None).expect(200) == {"status": "ok"}
        server.process.terminate()
        assert [systemd.recv(100), systemd.recv(100)] == [b"READY=1", b"STOPPING=1"]
    assert server.request("GET", "/health", key=None).refusal == server.try_create().refusal == (503, "draining")
    assert server.sh(one, "echo late > file")[0] == 0
    server.act(brief, "timeout", {"timeout": 2}).expect(204)
    assert server.stop().status == 0

    server.start()
    assert wait_until(lambda: server.states() == {one["sandboxID"]: "paused"})
    server.act(one, "connect").expect(201)
    assert server.sh(one, "cat file") == (0, "late\n")


@pytest.mark.once
def test_silent_connections_make_way_and_busy_ones_do_not(server):
    server.start("--max-connections", "3")
    one = server.create()
    with ExitStack() as stack:
        silent = [stack.enter_context(socket.create_connection((server.host, server.port), scaled(20)))
                  for _ in range(10)]
        assert server.request("GET", "/health").status == 200 and silent[0].recv(1) == b""
        streams = [stack.enter_context(server.start_command(one, "sleep", "600")) for _ in range(3)]
        assert [stream.status for stream in streams] == [200] * 3
        late = stack.enter_context(socket.create_connection((server.host, server.port), scaled(20)))
        assert late.recv(100).startswith(b"HTTP/1.1 429")
    assert wait_until(server.is_healthy)


@pytest.mark.once
def test_a_client_with_no_key_that_reads_no_reply_makes_way(server):
    server.start("--max-connections", "1")
    with socket.socket() as idler:
        idler.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
        idler.settimeout(scaled(20))
        idler.connect((server.host, server.port))
        idler.sendall(b"GET /v1/openapi.json HTTP/1.1\r\nHost: localhost\r\n\r\n" * 400)
        assert idler.recv(12) == b"HTTP/1.1 200"
        assert server.request("GET", "/health").status == 200


@pytest.mark.once
@pytest.mark.patient
@pytest.mark.timeout(180)
def test_slow_clients_are_dropped(server):
    server.start()
    head = f"POST /sandboxes HTTP/1.1\r\nHost: localhost\r\nX-API-Key: {server.key}\r\nContent-Length: 100\r\n".encode()
    with ExitStack() as stack:
        clients = [stack.enter_context(socket.create_connection((server.host, server.port), 90)) for _ in range(3)]
        for client, sent in zip(clients, (b"", head, head + b"\r\n{")):
            client.sendall(sent)
        assert server.is_healthy()
        assert [client.recv(12) in (b"", b"HTTP/1.1 408") for client in clients] == [True] * 3


@pytest.mark.once
@pytest.mark.patient
@pytest.mark.timeout(300)
def test_a_client_that_goes_while_its_body_is_not_being_read_frees_its_place(server):
    server.start("--max-connections", "2")
    one = server.create()
    deaf = "import socket, time; held = socket.create_server(('127.0.0.1', 8000)); print('ready'); time.sleep(600)"
    with server.start_command(one, "python3", "-uc", deaf) as output:
        events = messages(output)
        while not stdout_in([next(events)]):
            pass
        with socket.create_connection((server.host, server.port), scaled(1)) as client:
            client.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            client.sendall(f"POST / HTTP/1.1\r\nHost: localhost\r\nE2b-Sandbox-Id: {one['sandboxID']}\r\n"
                           f"E2b-Sandbox-Port: 8000\r\nX-Access-Token: {one['envdAccessToken']}\r\n"
                           f"Content-Length: {1 << 40}\r\n\r\n".encode())
            with pytest.raises(TimeoutError):
                while True:
                    client.sendall(bytes(1 << 20))
            assert not server.is_healthy()
        assert wait_until(lambda: time.sleep(1) or server.is_healthy(), 80)


@pytest.mark.once
def test_the_systemd_units_command_line_starts_a_server(server, lab):
    unit = dict(re.findall(r"^(\w+)=(.*)", (CHECKOUT / "packaging/sandboxctl.service").read_text(), re.MULTILINE))
    words = [{"/etc/sandboxctl/policies": server.policies, "$SERVE_FLAGS": "--listen=127.0.0.1:0"}.get(word, word)
             for word in unit["ExecStart"].split()[1:]]
    server.process = lab.start_sandboxctl(*words)
    assert server.process.read_line(60).startswith("listening on http://127.0.0.1:")
