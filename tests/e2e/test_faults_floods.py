"""A sandbox cannot exhaust the host through us. docs/bounds.md has the bounds. Each flood here stops by itself."""

import collections
import json
import resource
from pathlib import Path

import pytest
from fault_kit import assert_peaks, descriptors, log_status
from gateway_kit import client, set_limit
from workspace_kit import KEPT, shell, waiting

from lab import allow, wait_until

MIB = 1 << 20
PLAIN = allow({"host": "api.test", "paths": ["/open"]}, scheme="http")

CROWD = """
    import contextlib, resource, time
    resource.setrlimit(resource.RLIMIT_NOFILE, (2048, 2048))
    address, crowd = socket.gethostbyname("api.test"), []
    def gather(count):
        for _ in range(count):
            with contextlib.suppress(OSError):
                crowd.append(socket.create_connection((address, 80), PATIENCE))
                crowd[-1].sendall(b"GET /open HTTP/1.1\\r\\nHost: api.test\\r\\nX-Long: " + b"x" * 60000)
"""


def reasons(result, action):
    return collections.Counter(record["sandbox.reason"] for record in result.decisions(action, "deny"))


@pytest.mark.patient
def test_connections_with_slow_heads_are_capped_and_timed_out(lab):
    api = lab.mock("api.test", tls=False)
    run = lab.start_python(client(CROWD + """
    gather(1300)
    pause()
    for member in crowd:
        with contextlib.suppress(OSError), member:
            member.recv(100)
    while fetch("http://api.test/open")["status"] != 200:
        time.sleep(0.1)
    pause()
    """, PATIENCE=60), policy=PLAIN)
    run.read_line(60)
    broker = run.program("sandboxctl-broker")
    assert wait_until(lambda: descriptors(broker) >= 1024)
    assert descriptors(broker) < (3 * 1100 if lab.way.relay else 1024) + 32
    run.write_line()
    run.read_line(90)
    assert_peaks(run, broker=192, supervisor=32, init=96)
    assert wait_until(lambda: descriptors(broker) < 32) and descriptors(run.pid) < 48
    result = run.finish().check()
    assert reasons(result, "net:connect")["too_many_connections"] > 0
    assert 1024 <= reasons(result, "http:request")["request_timeout"] < 1300 and api.seen == ["GET /open"]


def test_a_flood_of_names_and_refused_packets_reaches_no_resolver_and_costs_no_memory(lab):
    api = lab.mock("api.test", tls=False)
    run = lab.start_python(client("""
        import contextlib
        deaf, server = socket.socket(type=socket.SOCK_DGRAM), name_server()
        for number in range(20000):
            deaf.sendto(dns_message(f"{number:060}.{'x' * 60}.{['wild', 'denied'][number % 2]}.test"), (server, 53))
            if number % 10 == 0:
                with contextlib.suppress(OSError):
                    deaf.sendto(b"x", ("203.0.113.7", 1 + number))
            if number % 100 == 0:
                dns("api.test", "tcp")  # This keeps the kernel from dropping most of them.
        pause(fetch("http://api.test/")["status"])
    """), policy=allow("api.test", "*.wild.test", scheme="http"))
    assert run.read_line(60) == "200"
    assert_peaks(run, broker=32, supervisor=32, init=8)
    result = run.finish().check()
    assert reasons(result, "dns:query")["name_not_allowed"] > 2000
    assert lab.resolver.names == {"api.test"} and api.seen == ["GET /"] and len(result.stderr.splitlines()) < 30


@pytest.mark.once
@pytest.mark.heavy
def test_a_flood_of_denials_stops_the_logs_growth_and_closes_every_route(lab):
    api = lab.mock("api.test", tls=False)
    run = lab.start_python(client("""
        connection, before = connect("api.test", 80, False), fetch("http://api.test/open")["status"]
        batch = (b"GET /" + b"x" * 2100 + b" HTTP/1.1\\r\\nHost: api.test\\r\\n\\r\\n") * 20
        for _ in range(2500):
            connection.sendall(batch)
            replies = b""
            while replies.count(b"HTTP/1.1 ") < 20:
                replies += connection.recv(1 << 20)
        pause(json.dumps([before, b"audit_limit" in replies, fetch("http://api.test/open")["status"]]))
    """), policy=PLAIN)
    assert json.loads(run.read_line(100)) == [200, True, None]
    assert_peaks(run, broker=32, supervisor=32)
    result = run.finish()
    assert 128 * MIB < result.audit_file.stat().st_size < 129 * MIB and api.seen == ["GET /open"]
    assert "audit log" in result.stderr and len(result.stderr) < 8192


@pytest.mark.once
@pytest.mark.tiers("gvisor")
def test_a_flood_of_execs_that_wait_for_approval_is_capped(lab):
    policy = {"execution": {"commands": ["sh", "cat", {"name": "true", "approval": "required"}]}}
    script = 'for n in $2; do (/bin/true "$1" "$1" 2>/dev/null; echo $?) & done; cat'
    run = lab.start("sh", "-c", script, "sh", "x" * 120_000, "n " * 160, policy=policy, flags=["--ask"])
    assert [run.read_line(60) for _ in range(160 - 128)] == ["126"] * 32
    assert_peaks(run, broker=64, supervisor=32)
    ask, = waiting(lab)
    lab.sandboxctl("approvals", "deny", ask["id"]).check()
    assert [run.read_line(60) for _ in range(128)] == ["126"] * 128
    assert reasons(run.finish().check(), "process:exec") == {"too_many_approvals": 32, "approval_denied": 128}


def test_output_that_nobody_reads_holds_the_command_back(lab):
    run = lab.start_python("""
        import os, select
        os.set_blocking(2, False)
        written = 0
        while written < 1 << 28 and select.select([], [2], [], 0.5)[1]:
            written += os.write(2, bytes(65536))
        print(written)
        input()
    """)
    assert int(run.read_line()) < 4 * MIB
    assert_peaks(run, broker=32, supervisor=32, init=8)
    run.finish("\n").check()


@pytest.mark.once
def test_a_broker_that_reaches_its_memory_limit_ends_only_its_own_run(lab):
    api = lab.mock("api.test", tls=False)
    bystander = lab.start("cat", flags=["--audit", "bystander"])
    run = lab.start_python(client(CROWD + "    pause()\n    gather(1000)\n    time.sleep(600)"), policy=PLAIN,
                           flags=["--audit", "log"])
    run.read_line()
    broker = run.program("sandboxctl-broker")
    lines = Path(f"/proc/{broker}/limits").read_text().splitlines()
    limits = {line[:25].strip(): line[25:].split()[:2] for line in lines}
    assert limits["Max data size"] == [str(2 << 30)] * 2
    assert limits["Max open files"] == [str(min(16384, resource.getrlimit(resource.RLIMIT_NOFILE)[1]))] * 2

    # The same limit, where a test can reach it.
    set_limit(lab, broker, f"--data={16 * MIB}")
    result = run.finish("\n")
    assert result.status == 125 and "the broker" in result.stderr and api.connections == []
    assert log_status(lab, "log") == "crashed" and bystander.finish("alive").check().stdout == "alive"


@pytest.mark.once
@pytest.mark.patient
def test_checkpoints_of_a_workspace_that_is_rewritten_without_end_slow_down(lab):
    policy = {"sandbox": {"workspace": {"max_bytes": 4 * MIB}}, "persistence": {"checkpoint_seconds": 1}}
    result = lab.python("""
        import os, time
        with open("file", "wb", buffering=0) as file:
            for _ in range(60):
                os.pwrite(file.fileno(), os.urandom(4_000_000), 0)
                time.sleep(0.5)
    """, policy=policy, flags=KEPT, timeout=100).check()
    freed = lab.sandboxctl("workspace", "gc", "--json").json()["bytes_freed"]
    assert "they were slowed" in result.stderr and 16 * MIB < freed < 44 * MIB


@pytest.mark.once
def test_a_scan_of_dependencies_that_is_cut_short_never_passes_for_whole(lab):
    affected = {"package": {"ecosystem": "PyPI", "name": "evil"}, "versions": ["1.0"]}
    advisory = {"id": "MAL-0000-1", "modified": "2026-01-01T00:00:00Z", "affected": [affected]}
    lab.write("osv/a.json", json.dumps(advisory))
    bounded = {"sandbox": {"workspace": {"max_bytes": 32 * MIB}}}
    lab.python("""
        import os
        for number in range(10000):
            os.symlink("none", f"{number}-requirements.txt")
        open("requirements.txt", "w").write("evil==1.0")
    """, policy=bounded, flags=KEPT).check()
    assert "not all listed, since 10000 files were not understood" in shell(lab, "true", bounded).check().stderr
    refused = shell(lab, "echo ran", bounded | {"persistence": {"advisories": "osv"}})
    assert (refused.status, refused.stdout) == (125, "") and "was given up" in refused.stderr
    assert reasons(refused, "workspace:restore") == {"restore_failed": 1}
