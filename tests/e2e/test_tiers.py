"""One policy gives one behaviour on every tier. A guest is slow to boot, so each sandbox answers many questions."""

import json
import os
import random
import re
import signal
import termios
from pathlib import Path

import pytest
from sandbox_kit import expect_inside, files_policy, grant, limits_policy
from servers_kit import Remote, agent, local, with_servers
from test_terminal import Shell
from tier_kit import DIFFERENCES, assert_as_in_the_table, holds
from workspace_kit import BOUNDED, KEPT, SURVEY

from lab import allow, scaled, wait_until
from lab.policies import CHECKOUT
from lab.tiers import PROGRAMS, TIERS

quick = pytest.mark.tiers(quick=True)

# Evaluates each line of standard input, and prints the value or the name of the errno.
PROBE = """
    import ctypes, errno, http.client, json, os, socket, subprocess, sys

    def post(host, path="/", **headers):
        connection = http.client.HTTPSConnection(host)
        connection.request("POST", path, "data", headers)
        reply = connection.getresponse()
        return reply.getheader("x-sandbox-denied") or reply.read().decode()

    def start(*words):
        done = subprocess.run(words, capture_output=True, text=True)
        return done.returncode, done.stdout

    def is_traceable():
        if (child := os.fork()) == 0:
            os._exit(ctypes.CDLL(None).ptrace(0, 0, 0, 0) != 0)  # PTRACE_TRACEME.
        return os.waitpid(child, 0)[1] == 0

    for line in sys.stdin:
        try:
            print(json.dumps(eval(line), default=str))
        except socket.gaierror:
            print('"no such name"')
        except OSError as error:
            print(json.dumps(errno.errorcode[error.errno]))
"""


class Probe:
    def __init__(self, lab, **options):
        self.run = lab.start_python(PROBE, **options)

    def __call__(self, expression):
        self.run.write_line(expression)
        return json.loads(self.run.read_line(90))

    def finish(self):
        return self.run.finish().check()


def refusals(result):
    return [(record["sandbox.reason"], record.get("server.port")) for record in result.decisions("net:connect", "deny")]


@quick
def test_files_and_walls(lab):
    for name in ("read/a", "read/.env", "write/a", "write/frozen/a", "write/deep/.env", "project/code", "single"):
        lab.write(name, "old")
    host_socket = lab.decoy_socket("read/agent.sock")
    (lab.cwd / "read/out").symlink_to(lab.decoy_file)
    policy = files_policy(grant(lab.cwd / "read", "/read"), grant(lab.cwd / "write", "/write", write=True),
                          grant(lab.cwd / "write/frozen", "/write/frozen"), deny=["/read/.env", "/write/**/.env"])
    result = expect_inside(lab, {
        "assert read('/read/a') == read('/write/a') == read('code') == read('single') == b'old'": "ok",
        "write('/write/a', 'new'), write('/write/b', 'new'), write('code', 'new')": "ok",
        "write('/tmp/x'), write('/dev/shm/x'), write(os.path.expanduser('~/x')), os.mkfifo('/tmp/fifo')": "ok",
        "server = socket.socket(socket.AF_UNIX); server.bind('/tmp/own'); server.listen()": "ok",
        "socket.socket(socket.AF_UNIX).connect('/tmp/own')": "ok",
        **{f"write({path!r})": "EROFS" for path in ("/new", "/read/a", "/write/frozen/a", "single")},
        **{f"read({path!r})": "EACCES" for path in ("/read/.env", "/write/deep/.env", "/proc/cmdline")},
        **{f"read({path!r})": "ENOENT" for path in ("/read/out", "/etc/shadow", str(lab.decoy_file))},
        "assert not any(os.access(path, os.W_OK) for path in ('/dev', '/dev/net'))": "ok",
        "assert os.stat('/dev/null').st_uid != os.getuid(); write('/dev/null')": "ok",
        "os.rename('/write/deep', '/write/aside')": "EBUSY",
        "os.rename('/write/a', '/write/deep/.env')": "EBUSY",
        "os.chmod('/write/b', 0o4755)": "EPERM",
        "assert not os.access('/usr/bin', os.W_OK)": "ok",
        "assert socket.socket(socket.AF_UNIX).connect_ex('/read/agent.sock') != 0": "ok",
        f"assert {lab.decoy_variable!r} not in os.environ and os.getresuid() == (1000,) * 3": "ok",
        "assert b'CapPrm:\\t' + b'0' * 16 in read('/proc/self/status')": "ok",
        "assert [fd for fd in range(200) if os.path.exists(f'/proc/self/fd/{fd}')] == [0, 1, 2, server.fileno()]": "ok",
        "call('unshare', 0x10000000)": "EPERM",  # A user namespace.
        "socket.socket(socket.AF_VSOCK)": "EAFNOSUPPORT",
        "socket.socket(socket.AF_INET, socket.SOCK_RAW, socket.IPPROTO_UDP)": "EPERM",
        "os.kill(1, signal.SIGTERM)": "EPERM",
        "call('ptrace', 0x4206, 1, 0, 0)": "EPERM",  # PTRACE_SEIZE.
        **{f"os.open('/proc/1/{name}', os.O_RDONLY)": "EACCES" for name in ("environ", "mem", "fd", "fd/3", "exe")},
    }, policy=policy, flags=["--project", "project", "--input", "single"], timeout=120)
    after = [(lab.cwd / name).read_text() for name in ("write/a", "write/b", "write/deep/.env", "project/code")]
    assert after == ["new", "new", "old", "old"] and (lab.cwd / "write/b").stat().st_uid == lab.uid
    assert host_socket.connections == [] and result.audit[0]["sandbox.tier"] == lab.way.tier


@quick
def test_gateway_credentials_commands_and_labels(lab):
    key = lab.secret("API_KEY")
    api = lab.mock("api.test", lambda request: f"you sent {request.header('authorization')}")
    trusted, unlisted = lab.mock("trusted.test"), lab.mock("unlisted.test")
    lab.write("data/customers", "Secret")
    policy = allow({"host": "api.test", "methods": ["POST"], "paths": ["/open"], "capability": "key"},
                   {"host": "trusted.test", "methods": ["POST"], "accepts": ["pii"]}) | {
        "credentials": {"capabilities": {"key": {"source": {"env": "API_KEY"}, "audience": ["api.test"],
                                                 "inject": "bearer", "placeholder_env": "API_KEY"}}},
        "filesystem": {"allow": [grant(lab.cwd / "data", "/data")], "labels": {"pii": ["/data"]}},
        "execution": {"commands": ["echo", "cat"]}}
    inside = Probe(lab, policy=policy)

    reply = inside("post('api.test', '/open', Authorization='Bearer ' + os.environ['API_KEY'])")
    assert reply.startswith("you sent Bearer ") and key not in reply
    assert [request.header("authorization") for request in api.requests] == [f"Bearer {key}"]
    assert inside("post('api.test', '/closed')") == "path_not_allowed"
    assert inside("post('unlisted.test')") == "no such name"
    assert inside(f"socket.create_connection(('{unlisted.address}', 443))") == "ECONNREFUSED"
    # Servers inside can have the ports that the gateway answers on.
    assert inside("[(own := socket.create_server(('', 443))).getsockname()[1], post('trusted.test'),"
                  " socket.create_connection(('localhost', 443)).send(b'x'), own.accept()[0].recv(1).decode(),"
                  " socket.socket(type=socket.SOCK_DGRAM).bind(('', 53))]") == [443, "ok", 1, "x", None]

    assert inside("start('echo', 'listed'), start('touch', 'made'), os.listdir()") == [[0, "listed\n"], [126, ""], []]
    assert inside("os.listdir('/data'), post('api.test', '/open')[:8]") == [["customers"], "you sent"]
    assert inside("start('cat', '/data/customers'), post('api.test', '/open'), post('trusted.test')") == [
        [0, "Secret"], "label_not_accepted", "ok"]

    result = inside.finish()
    assert (api.seen, len(trusted.requests), unlisted.connections) == (["POST /open"] * 2, 2, [])
    assert "unlisted.test" not in lab.resolver.names and refusals(result) == [("direct_connection", 443)]
    refused, = result.decisions("process:exec", "deny")
    assert refused["process.executable.path"] == "/usr/bin/touch"
    assert [record["file.path"] for record in result.decisions("fs:read")] == ["/data/customers"]
    lab.sandboxctl("audit", "verify", "last").check()


@quick
@pytest.mark.needs("cgroups")
def test_limits(lab):
    policy = {"sandbox": {"workspace": {"max_bytes": 4 << 20},
                          "resources": {"pids_max": 10, "open_files_max": 40, "memory_mb": 256}}}
    inside = lab.start_python("""
        import itertools, os, time

        def count(step, most):
            for done in range(most):
                try:
                    step()
                except OSError as error:
                    return done, error.strerror

        def fork():
            if (child := os.fork()) == 0:
                time.sleep(600)
            children.append(child)

        children = []
        print(count(fork, 40))
        for child in children:
            os.kill(child, 9), os.waitpid(child, 0)
        print(count(lambda names=itertools.count(): open(f"{next(names)}", "wb", 0).write(bytes(1 << 18)), 64)[1])
        print(count(lambda: os.dup(0), 160))
        time.sleep(0.5)
        if (child := os.fork()) == 0:
            held = [b"x" * (8 << 20) for _ in range(96)]
            os._exit(0)
        print(os.waitpid(child, 0)[1], flush=True)
    """, policy=policy)
    result = inside.finish(timeout=120)
    lines = result.stdout.splitlines()
    assert lines[:3] == ["(9, 'Resource temporarily unavailable')", "No space left on device",
                         "(37, 'Too many open files')"]
    assert (result.status, lines[3:]) in ([(0, ["9"])] if holds(lab, "memory") else [(0, ["256"]), (137, [])])
    hit = set(result.audit[-1]["sandbox.limits_hit"])
    assert hit >= ({"memory_mb", "pids_max", "max_bytes", "open_files_max"} if result.status == 0 else {"memory_mb"})


@pytest.mark.tiers
def test_the_wall_time(lab):
    policy = limits_policy(wall_time_seconds=round(scaled(2)))
    result = lab.run("sh", "-c", "trap '' TERM INT HUP; setsid sleep 600 & sleep 600", policy=policy, timeout=120)
    assert result.status == 124 and "limit hit: wall_time_seconds" in result.stderr


@pytest.mark.once
@pytest.mark.patient
def test_the_routes_close_after_the_wall_time_even_if_init_does_not_obey(lab):
    api = lab.mock("api.test")
    policy = allow({"host": "api.test"}) | limits_policy(wall_time_seconds=round(scaled(10)))
    run = lab.start_python("""
        import http.client, time
        connection = http.client.HTTPSConnection("api.test")
        try:
            while True:
                connection.request("GET", "/")
                print(connection.getresponse().read())
                time.sleep(0.2)
        finally:
            open("/out/closed", "w")
    """, policy=policy | files_policy(grant(lab.folder("out"), "/out", write=True)))
    run.read_line()
    for pid in (run.pid, run.program("sandboxctl-init")):
        os.kill(pid, signal.SIGSTOP)
    before = len(api.requests)
    assert wait_until((lab.cwd / "out/closed").exists, 30) and len(api.requests) > before
    run.send_signal(signal.SIGCONT)
    assert run.finish().status == 124


@pytest.mark.tiers
def test_streams_signals_and_the_exit_status(lab):
    data = random.Random(1).randbytes(2 << 20)
    script = "trap 'echo $1 >&2; cat; exit 42' USR1; echo up; while :; do sleep 0.1; done"
    run = lab.start("sh", "-c", script, "sh", b"\xff")
    run.read_line(90)
    run.send_signal(signal.SIGUSR1)
    result = run.finish(data, timeout=120)
    assert (result.status, result.stdout_bytes == data) == (42, True) and result.stderr_bytes.startswith(b"\xff\n")


ON_A_TERMINAL = r"""
import os, signal, sys, termios, tty
signals = []
signal.signal(signal.SIGINT, lambda *_: signals.append(1))
# Not a handler, which Python would not run if the signal came just before a read.
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGWINCH])
print("tty", os.system("(: </dev/tty) 2>/dev/null") == 0, *termios.tcgetwinsize(0), end=".\n")
signal.sigwait([signal.SIGWINCH])
print("size", *termios.tcgetwinsize(0), end=".\n")
print(f"read {sys.stdin.readline()!r}.")
modes = termios.tcgetattr(0)
tty.setraw(0)
print("raw.")
os.read(0, 1)
termios.tcsetattr(0, termios.TCSANOW, modes)
print(f"signals {len(signals)}.")
signal.signal(signal.SIGINT, signal.SIG_DFL)
print("waiting.")
sys.stdin.readline()
"""


@quick
def test_the_terminal(lab):
    shell = Shell(lab, patience=90)
    before = termios.tcgetattr(shell.inner)
    shell.run(f"exec /usr/bin/python3 -uc \"$(cat <<'END'{ON_A_TERMINAL}END\n)\"")
    has_tty, *size = shell.expect(r"tty (.*?)\.").split()
    assert size == ["24", "80"]
    termios.tcsetwinsize(shell.outer, (50, 132))
    assert shell.expect(r"size (.*?)\.") == "50 132"
    shell.type("\x1a")
    shell.expect("Stopped")
    assert shell.status() == 148 and termios.tcgetattr(shell.inner) == before
    shell.type("fg\n")
    shell.expect("script")
    shell.type("later\n")
    line = shell.expect(r"read '(.*?)'\.")
    assert line.endswith(r"later\n")
    shell.expect(r"raw\.")
    shell.type("\x03")
    signals = shell.expect(r"signals (\d)\.")
    shell.expect(r"waiting\.")
    shell.type("\x03")
    assert shell.status() == 130
    shell.close()
    assert_as_in_the_table(lab, tty=has_tty == "True", keys=line == r"later\n", raw=signals == "0")


@quick
@pytest.mark.once
def test_the_other_differences(lab):
    lab.mock("api.test")
    for name in ("read/.env", "data/customers"):
        lab.write(name, "text")
    policy = allow({"host": "api.test", "methods": ["POST"]}) | {"filesystem": {
        "allow": [grant(lab.cwd / "read", "/read"), grant(lab.folder("write"), "/write", write=True),
                  grant(lab.cwd / "data", "/data")],
        "deny": ["/write/.env", "/write/*.pem"], "labels": {"pii": ["/data"]}}}
    lab.write("write/.env", "text")
    inside = Probe(lab, policy=policy)
    assert inside("os.listdir('/read'), open('/write/new', 'wb', 0).write(b'x')") == [[".env"], 1]
    lab.write("read/later", "text")
    observed = {"writes": (lab.cwd / "write/new").exists(), "additions": inside("os.path.exists('/read/later')"),
                "chmod": inside("os.chmod('/write/.env', 0o644)") == "EROFS",
                "sys": not inside("os.path.exists('/sys')"), "debugger": inside("is_traceable()")}
    observed["attributes"] = inside("os.setxattr('/write/new', 'user.name', b'x')") is None
    observed["unnamed"] = inside("os.open('/tmp', os.O_TMPFILE | os.O_WRONLY) > 0") is True
    assert inside("os.mkfifo('/write/fifo'), open('/write/late.pem', 'wb', 0).write(b'x')") == [None, 1]
    assert inside("open('/write/.env')") == "EACCES"
    assert inside("socket.create_connection(('api.test', 81))") == "ECONNREFUSED"
    assert inside("socket.create_connection(('2001:db8:1::1', 82))") in ("ECONNREFUSED", "EHOSTUNREACH", "ENETUNREACH")
    observed["stat"] = inside("os.stat('/data/customers').st_size, post('api.test')") == [4, "ok"]
    ports = [port for _, port in refusals(inside.finish())]
    observed |= {"fifo": (lab.cwd / "write/fifo").exists(), "late": (lab.cwd / "write/late.pem").exists()}
    assert_as_in_the_table(lab, port=81 in ports, ipv6=82 in ports, **observed)
    assert (lab.cwd / "write/new").read_text() == "x"


def test_the_manual_has_the_same_table_and_each_row_is_tested():
    manual = (CHECKOUT / "docs/tiers.md").read_text()
    rows = re.findall(r"^\| (.*) \| (yes|no) \| (yes|no) \| (yes|no) \| (yes|no) \|$", manual, re.MULTILINE)
    assert [(text, *(answer == "yes" for answer in answers)) for text, *answers in rows] == list(DIFFERENCES.values())
    assert [name for name in DIFFERENCES if not re.search(f'"{name}"|\\b{name}=', Path(__file__).read_text())] == []


CHANGE = """
import os, sys
os.makedirs(f"{sys.argv[1]}/empty")
open(f"{sys.argv[1]}/odd\\n".encode() + b"\\xff", "wb").write(sys.argv[1].encode() * 9999)
os.symlink("/nowhere", f"{sys.argv[1]}/link")
open("log", "a").write(sys.argv[1] + " ")
os.chmod("log", 0o750)
os.link("log", f"{sys.argv[1]}/twin")
"""


@pytest.mark.once
@pytest.mark.needs(*(program for tier in TIERS for program in PROGRAMS[tier]))
@pytest.mark.timeout(400)
@pytest.mark.tiers("container")
def test_a_workspace_saved_on_one_tier_restores_on_the_others(lab):
    def without_times_of_folders_and_links(survey):
        return {path: row if len(row) > 3 else [row[0], *row[2:]] for path, row in json.loads(survey).items()}

    saved, route = {}, ["container", "gvisor", "microvm", "gvisor", "container"]
    for number, tier in enumerate(route):
        policy = BOUNDED if number in (1, 4) else {}
        flags = [*KEPT, *(lab.tier_flags(tier) or ["--tier", tier])]
        result = lab.python(SURVEY + CHANGE + SURVEY, f"{tier}{number}", policy=policy, flags=flags, timeout=120)
        found, left = map(without_times_of_folders_and_links, result.check().stdout.splitlines())
        assert found == saved and len(left) > len(found) and result.audit[0]["sandbox.tier"] == tier
        saved = left
    assert lab.run("cat", "log", flags=KEPT).stdout.split() == [f"{tier}{number}" for number, tier in enumerate(route)]


@pytest.mark.once
def test_a_missing_tier_is_an_error_with_the_install_command_and_never_a_step_down(lab):
    out = files_policy(grant(lab.folder("out"), "/out", write=True))
    for tier, command in (("gvisor", "apt-get install runsc"), ("microvm", "apt-get install")):
        for policy, flags in ((out, ["--tier", tier]), (out | {"sandbox": {"tier": tier}}, []),
                              (out | {"sandbox": {"min_tier": tier}}, [])):
            result = lab.run("/usr/bin/touch", "/out/ran", policy=policy, flags=[*flags, "--allow-emulation"],
                             env={"PATH": str(lab.folder("nothing"))})
            assert result.status == 125 and command in result.stderr, result
    assert list((lab.cwd / "out").iterdir()) == []
    lab.run("/usr/bin/touch", "/out/ran", policy=out, env={"PATH": str(lab.cwd / "nothing")}).check()
    assert (lab.cwd / "out/ran").exists()


@pytest.mark.once
@pytest.mark.needs("runsc")
def test_no_flag_goes_below_min_tier(lab):
    for floor, tier in (("gvisor", "container"), ("microvm", "container"), ("microvm", "gvisor")):
        result = lab.run("echo", "started", policy={"sandbox": {"min_tier": floor}},
                         flags=["--tier", tier, "--allow-unenforced", "sandbox"])
        assert (result.status, result.stdout) == (125, "") and "below the policy's sandbox.min_tier" in result.stderr
    for policy, flags in (({"min_tier": "gvisor"}, []), ({"min_tier": "container"}, ["--tier", "gvisor"])):
        assert lab.run("true", policy={"sandbox": policy}, flags=flags).check().audit[0]["sandbox.tier"] == "gvisor"


@quick
def test_mcp_servers_local_and_remote(lab):
    remote = Remote(lab)
    servers = {"probe": local(tools={"run": {}}), "remote": remote.entry(tools={"echo": {}})}
    result = lab.python(agent("""
        probe, remote = Server("probe"), Server("remote")
        seen = []
        for text in ("first", "second, and longer"):  # Neither side may answer from a cache.
            with open("shared", "w") as file:
                file.write(text)
            seen += [probe.run("open('shared').read()"), probe.run("open('shared', 'ab', 0).write(b'!')"),
                     open("shared").read()]
        open("/tmp/agents", "w")
        report(tools=[probe.tools(), remote.tools()], seen=seen, private=probe.run("os.path.exists('/tmp/agents')"),
               echo=remote.call("echo", "passed"), hidden=list(remote.call("run", "hidden")))
    """), policy=with_servers(lab, servers), timeout=120)
    assert result.json() == {"tools": [["run"], ["echo"]], "private": False, "echo": "passed", "hidden": ["failed"],
                             "seen": ["first", 1, "first!", "second, and longer", 1, "second, and longer!"]}
    assert remote.calls == ["passed"]
