"""The container tier's walls: namespaces, privileges, system calls, init, and side doors."""

import os
import platform
import re
from pathlib import Path

import pytest
from sandbox_kit import expect_inside, expect_unconfined, files_policy, grant

from lab import allow, descendants

pytestmark = pytest.mark.core

NAMESPACES = ("user", "mnt", "pid", "net", "ipc", "uts", "cgroup")
NO_CAPABILITIES = {name: "0" * 16 for name in ("CapInh", "CapPrm", "CapEff", "CapBnd", "CapAmb")}
CONFINED = NO_CAPABILITIES | {"NoNewPrivs": "1", "Seccomp": "2"}


def status_in(text):
    return dict(re.findall(r"^(\w+):\t(.*)$", text, re.MULTILINE))


def test_every_namespace_is_new_and_no_privilege_is_left(lab):
    links = [f"/proc/self/ns/{name}" for name in NAMESPACES]
    output = lab.run("sh", "-c", f"readlink {' '.join(links)}; cat /proc/self/status").check().stdout
    inside = output.splitlines()[:len(links)]
    assert [link.split(":")[0] for link in inside] == list(NAMESPACES)
    assert set(inside).isdisjoint(map(os.readlink, links))
    assert CONFINED.items() <= status_in(output).items()
    assert status_in(output)["Uid"].split() == ["1000"] * 4


def test_init_and_the_broker_are_confined_and_nothing_runs_as_root(lab):
    run = lab.start("sh", "-c", "echo up; read _", policy=allow("api.test"))
    run.read_line()
    statuses = {pid: status_in(Path(f"/proc/{pid}/status").read_text()) for pid in descendants(run.pid)}
    tracing = dict.fromkeys(("CapPrm", "CapEff"), f"{1 << 19:016x}")  # CAP_SYS_PTRACE, in the sandbox's namespace.
    assert (CONFINED | tracing).items() <= statuses[run.program("sandboxctl-init")].items()
    broker = statuses[run.program("sandboxctl-broker")]
    # An ordinary user cannot empty the bounding set, which no-new-privileges makes moot.
    assert {item for item in CONFINED.items() if item[0] != "CapBnd"} <= broker.items()
    if lab.way.caller == "root":
        assert all("0" not in status["Uid"].split() + status["Gid"].split() for status in statuses.values())
        assert broker["Uid"] != statuses[run.program("sh")]["Uid"]
    run.finish("\n").check()


def test_the_root_is_read_only_and_holds_nothing_of_the_hosts_state(lab):
    absent = [f"os.lstat({path!r})" for path in ("/run", "/var", "/sys", "/root", "/etc/shadow", str(lab.home))]
    expect_inside(lab, dict.fromkeys(absent, "ENOENT") | {
        "write('/new')": "EROFS",
        "write('/usr/new')": "EROFS",
        "write('/etc/passwd')": "EROFS",
        "write('/dev/new')": "EROFS",
        "write('/proc/sys/user/max_user_namespaces', '9')": "EROFS",
        "read('/proc/kallsyms')": "EACCES",
        "read('/proc/cmdline')": "EACCES",
        "write('/tmp/new'), write('/dev/shm/new'), write('new'), write(os.path.expanduser('~/new'))": "ok",
        "write('/dev/null'), read('/proc/meminfo')": "ok",
    })
    expect_unconfined(lab, [*absent, "read('/proc/cmdline')"])


def test_only_harmless_devices_exist_and_no_mount_honours_setuid(lab):
    seen = lab.python("""
        import json, os
        mounts = [line.split() for line in open("/proc/self/mountinfo")]
        print(json.dumps({"dev": sorted(os.listdir("/dev")), "pts": os.listdir("/dev/pts"),
                          "pids": sorted(name for name in os.listdir("/proc") if name.isdigit()),
                          "suid": [mount[4] for mount in mounts if "nosuid" not in mount[5]],
                          "devices": [mount[4] for mount in mounts if "nodev" not in mount[5]]}))
    """, flags=["--input", lab.folder("given")]).json()
    assert seen["dev"] == "fd full null ptmx pts random shm stderr stdin stdout tty urandom zero".split()
    assert (seen["pts"], seen["pids"], seen["suid"]) == (["ptmx"], ["1", "2"], [])
    assert seen["devices"] and all(path.startswith("/dev/") for path in seen["devices"])


def test_system_calls_that_widen_the_kernels_surface_are_refused(lab):
    keyctl = {"x86_64": 250, "aarch64": 219}[platform.machine()]
    harmless = {
        "socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, 15)": "EPROTONOSUPPORT",  # Kernel events.
        f"call('syscall', {keyctl}, 0, -3, 1)": "EPERM",  # The session keyring's id.
        "call('personality', 0x400000)": "ENOSYS",  # READ_IMPLIES_EXEC.
        "call('unshare', 0x10000000)": "EPERM",  # A user namespace.
    }
    expect_inside(lab, harmless | {
        "call('syscall', 425, 1, ctypes.create_string_buffer(120))": "ENOSYS",  # io_uring_setup.
        "call('syscall', 435, None, 0)": "ENOSYS",  # clone3.
        "socket.socket(socket.AF_VSOCK)": "EAFNOSUPPORT",
        "socket.socket(socket.AF_PACKET, socket.SOCK_RAW)": "EAFNOSUPPORT",
        "socket.socket(socket.AF_ALG, socket.SOCK_SEQPACKET)": "EAFNOSUPPORT",
        "call('mount', b'none', b'/tmp', b'tmpfs', 0, None)": "EPERM",
        "os.chroot('/tmp')": "EPERM",
        "fcntl.ioctl(0, termios.TIOCSTI, b'x')": "EPERM",
        "socket.socket(), socket.socket(socket.AF_UNIX), socket.if_nameindex()": "ok",
    })
    expect_unconfined(lab, harmless)


def test_the_workload_cannot_trace_signal_or_read_init(lab):
    expect_inside(lab, {
        "os.kill(1, signal.SIGTERM)": "EPERM",
        "os.pidfd_open(1)": "EPERM",
        "call('ptrace', 0x4206, 1, 0, 0)": "EPERM",  # PTRACE_SEIZE.
        "read('/proc/1/environ')": "EACCES",
        "open('/proc/1/mem', 'rb')": "EACCES",
        "os.listdir('/proc/1/fd')": "EACCES",
        "os.readlink('/proc/1/exe')": "EACCES",
        "os.listdir('/proc/1/root')": "EACCES",
        "import resource; resource.prlimit(1, resource.RLIMIT_NOFILE, (0, 0))": "EPERM",
        "import subprocess; child = subprocess.Popen(['yes'], stdout=subprocess.PIPE); child.stdout.read(1)": "ok",
        "os.listdir(f'/proc/{child.pid}/fd'), call('ptrace', 0x4206, child.pid, 0, 0), child.kill()": "ok",
    })


def test_no_descriptor_is_inherited(lab):
    source = "import os; print([fd for fd in range(200) if os.path.exists(f'/proc/self/fd/{fd}')])"
    with open(lab.decoy_file) as decoy:
        assert lab.python(source, pass_fds=[decoy.fileno()]).json() == [0, 1, 2]
        assert lab.unconfined_python(source, pass_fds=[decoy.fileno()]).json() == [0, 1, 2, decoy.fileno()]


def test_a_file_given_as_a_standard_stream_is_not_reachable_through_proc(lab):
    given = lab.write("input.txt", "for reading")
    source = "print('trying'); open('/proc/self/fd/0', 'w').write('changed')"
    with open(given) as stream:
        assert lab.python(source, stdin=stream).stdout == "trying\n"
        assert given.read_text() == "for reading"
        lab.unconfined_python(source, stdin=stream)
        assert given.read_text() == "changed"


@pytest.mark.parametrize("write", [False, True], ids=["read-only", "writable"])
def test_a_hosts_socket_is_out_of_reach_even_in_a_granted_folder(lab, write):
    lab.write("shared/deep/note", "text")
    in_grant, abstract = lab.decoy_socket("shared/deep/agent.sock"), lab.decoy_socket(f"\0lab-{lab.dir.name}")
    knocks = [f"knock('{lab.cwd}/shared/deep/agent.sock')", f"knock('\\0lab-{lab.dir.name}')"]
    refused = "try: {}\nexcept (PermissionError, ConnectionRefusedError): raise OSError(errno.EACCES, '')"
    expect_inside(lab, {refused.format(knock): "EACCES" for knock in knocks} | {
        f"read('{lab.cwd}/shared/deep/note')": "ok",
    }, policy=files_policy(grant(lab.cwd / "shared", write=write)))
    assert in_grant.connections == abstract.connections == []
    expect_unconfined(lab, knocks)
    assert in_grant.seen == abstract.seen == ["GET /knock"]


def test_a_hosts_fifo_in_a_read_only_grant_takes_no_bytes(lab):
    fifo = lab.folder("shared") / "fifo"
    os.mkfifo(fifo)
    reader = os.open(lab.own(fifo), os.O_RDONLY | os.O_NONBLOCK)
    try:
        policy = files_policy(grant(lab.cwd / "shared", "/data"), grant(lab.cwd / "shared", "/workspace/data"))
        lab.run("sh", "-c", "echo out >/data/fifo; echo out >/workspace/data/fifo; ls /data", policy=policy).check()
        assert os.read(reader, 100) == b""
        expect_unconfined(lab, [f"write('{fifo}', 'out')"])
        assert os.read(reader, 100) == b"out"
    finally:
        os.close(reader)


def test_a_crash_leaves_no_core_dump(lab):
    source = """
        import os, resource
        hard = resource.getrlimit(resource.RLIMIT_CORE)[1]
        resource.setrlimit(resource.RLIMIT_CORE, (hard, hard))
        if (child := os.fork()) == 0:
            os.abort()
        print([hard, int(os.WCOREDUMP(os.waitpid(child, 0)[1])), os.listdir()])
    """
    # A limit of 1 is the only one that also stops a dump to a host's pipe: see RLIMIT_CORE in fs/coredump.c.
    assert lab.python(source).json() in ([1, 0, []], [0, 0, []])


def test_two_sandboxes_share_nothing(lab):
    first = lab.start_python("""
        import os, socket
        for folder in ("/tmp", "/dev/shm", ".", os.environ["HOME"]):
            open(f"{folder}/mine", "w").close()
        server = socket.create_server(("127.0.0.1", 8000))
        socket.create_connection(("127.0.0.1", 8000))
        print("up")
        input()
    """)
    first.read_line()
    expect_inside(lab, {
        **{f"read('{folder}/mine')": "ENOENT" for folder in ("/tmp", "/dev/shm", ".", "/home/sandbox")},
        "socket.create_connection(('127.0.0.1', 8000))": "ECONNREFUSED",
    })
    first.finish("\n").check()
