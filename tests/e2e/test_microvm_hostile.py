"""A guest whose kernel has been taken over ends only its own run. Stand-ins for QEMU play the guest."""

import json
import os
import stat

import pytest

from lab import wait_until
from microvm_kit import FLAGS, empty_guest, fake_qemu
from sandbox_kit import files_policy, grant, limits_policy

MAX_BYTES = 1 << 20
ENDLESS = "for n in range(1 << 60): "
OVERSIZED = "write(b'\\xff\\xff\\xff\\x7f' + bytes(1 << 24))"

# What the guest does, and what the run then says.
FAULTS = {
    "greeting": ("guest.control.write(b'SSH-2.0')", "broke the protocol"),
    "control malformed": ("guest.start(); guest.control.send(77)", "malformed"),
    "control oversized": (f"guest.start(); guest.control.{OVERSIZED}", "and the limit is 65536"),
    "control endless": (f"guest.start()\n{ENDLESS}guest.control.send(LIMITS_HIT, 0, 0, 0)", "not asked for"),
    "channel malformed": ("guest.start(); guest.channel.send(0, b'\\xff\\xff', 0)", "malformed"),
    "channel oversized": (f"guest.start(); guest.channel.{OVERSIZED}", "and the limit is 524288"),
    "channel endless ends": (f"guest.start()\n{ENDLESS}guest.say(0, 2, 300, 0, 0, 0, 0, 0, 0)", "impossible end"),
    "channel endless data": ("guest.start(); guest.channel.send(0, encode(0, 3, 9), 1, 1)\n"
                             f"{ENDLESS}guest.channel.send(1, 1, bytes(60000))", "window"),
    "channel endless events": (f"guest.start()\n{ENDLESS}guest.say(3); time.sleep(0.0001)", "wall_time_seconds"),
    "console endless": (f"guest.start()\n{ENDLESS}os.write(1, bytes(60000))", "wall_time_seconds"),
    "served oversized": (f"guest.start(); guest.served.{OVERSIZED}", "and the limit is 8192"),
    "files malformed": ("guest.await_fetch(); guest.mirror.send(FILE_DATA, 0, b'x')", "out of order"),
    "files outside": ("guest.await_fetch(); guest.send_file('../out', b'x')", "is not a path in the folder"),
    "files oversized": (f"guest.await_fetch(); guest.mirror.{OVERSIZED}", "and the limit is 131136"),
    "files endless data": (f"guest.await_fetch()\n{ENDLESS}guest.send_file(str(n), bytes(65536))", "more was sent"),
    "files endless names": (f"guest.await_fetch()\n{ENDLESS}guest.mirror.send(REMOVED, str(n))", "more changes"),
}

MEASURED = """
    import json, resource, subprocess, sys
    run = subprocess.run(sys.argv[1:], stdin=subprocess.DEVNULL, capture_output=True, text=True)
    print(json.dumps([run.returncode, run.stderr, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss]))
"""


def bytes_under(folder):
    """Apart from audit logs, which have a limit and tests of their own."""
    return sum(path.lstat().st_blocks * 512 for path in folder.rglob("*") if path.suffix != ".jsonl")


@pytest.mark.once
@pytest.mark.patient
def test_a_hostile_guest_ends_only_its_own_run(lab):
    empty_guest(lab)
    bystander = lab.start("cat", flags=["--audit", "bystander.jsonl"])
    for number, (name, (behaviour, complaint)) in enumerate(FAULTS.items()):
        fake_qemu(lab, behaviour)
        sandbox = {"workspace": {"max_bytes": MAX_BYTES}}
        if complaint == "wall_time_seconds":
            sandbox["resources"] = {complaint: 1}
        before = bytes_under(lab.state)
        arguments = lab.run_arguments("true", policy={"version": 1, "sandbox": sandbox},
                                      flags=[*FLAGS, "--workspace", f"w{number}"])
        status, said, peak_kib = lab.unconfined_python(MEASURED, lab.site.sandboxctl, *arguments).json()
        assert status in (123, 124, 125) and complaint in said, (name, status, said)
        assert peak_kib < 100 << 10, name
        assert bytes_under(lab.state) - before < 3 * MAX_BYTES, name
        assert lab.sandboxctl("audit", "verify", "last").status == 0, name
        bystander.write_line(name)
        assert bystander.read_line() == name
    assert bystander.finish().status == 0


def test_a_guest_cannot_write_past_the_hosts_own_rules(lab):
    empty_guest(lab)
    granted = lab.folder("grant")
    outside = lab.write("outside/file", "outside")
    secret = lab.write("grant/keys/key", lab.secret())
    locked = lab.write("grant/locked/file", "locked")
    policy = lab.policy({"version": 1, "filesystem": {
        "allow": [{"path": "/the-granted", "source": str(granted), "read": True, "write": True},
                  {"path": "/the-granted/locked", "source": str(locked.parent), "read": True}],
        "deny": ["/the-granted/keys", "/the-granted/*.env"]}}, name="grant/conf/policy.yaml")
    protected = {path: (path.read_bytes(), path.stat().st_mode) for path in (outside, secret, locked, policy.path)}
    fake_qemu(lab, f"""
        guest.await_fetch()
        guest.mirror.send(TREE_ENDS)  # The workspace comes first.
        guest.mirror.send(LINK_MADE, "door", "{outside.parent}", 0)
        guest.mirror.send(LINK_MADE, "alias", "{outside}", 0)
        for path in ("door/file", "alias", "keys/key", "locked/file", "conf/policy.yaml", "new.env", "allowed"):
            guest.mirror.send(HARD_LINK_MADE, "second-" + path.replace("/", "-"), path)
            guest.send_file(path, b"from the guest")
        for path in ("door/file", "keys/key", "keys", "locked/file", "conf/policy.yaml", "conf"):
            guest.mirror.send(REMOVED, path)
        guest.mirror.send(FOLDER_DONE, "door", 0, 0)
        guest.mirror.send(TREE_ENDS)
    """)
    result = lab.run("true", policy=policy, flags=[*FLAGS, "--workspace", "w"])
    assert result.status == 123, result
    assert {path: (path.read_bytes(), path.stat().st_mode) for path in protected} == protected
    assert sorted(os.listdir(granted)) == ["alias", "allowed", "conf", "door", "keys", "locked"]
    assert (granted / "allowed").read_text() == "from the guest"
    assert stat.S_IMODE((granted / "allowed").stat().st_mode) == 0o755


@pytest.mark.once
def test_a_guest_cannot_undo_what_is_denied_by_way_of_a_link(lab):
    empty_guest(lab)
    keys = [lab.write(name, "old") for name in ("grant/real/key", "grant/other")]
    (lab.cwd / "grant/second").symlink_to("real")
    (lab.cwd / "grant/first").symlink_to("second")
    (lab.cwd / "grant/free").symlink_to("real")
    policy = files_policy(grant(lab.cwd / "grant", "/lib/ssl", write=True),
                          deny=["/lib/ssl/first/key", "/lib/ssl/other"])
    fake_qemu(lab, """
        guest.await_fetch()
        guest.mirror.send(TREE_ENDS)  # The workspace comes first.
        for path in ("first", "second", "free"):
            guest.mirror.send(REMOVED, path)
        for path in ("real/key", "other", "allowed"):
            guest.send_file(path, b"new")
        guest.mirror.send(TREE_ENDS)
    """)
    lab.run("true", policy=policy, flags=FLAGS).check()
    assert sorted(os.listdir(lab.cwd / "grant")) == ["allowed", "first", "other", "real", "second"]
    assert [key.read_text() for key in keys] == ["old", "old"]


@pytest.mark.once
def test_a_guest_has_no_channel_while_its_last_files_are_fetched(lab):
    empty_guest(lab)
    fake_qemu(lab, """
        guest.await_fetch()
        guest.channel.input.read()  # Until the host closes it.
        guest.send_file("after", b"closed")
        guest.mirror.send(TREE_ENDS)
        guest.mirror.send(TREE_ENDS)  # The workspace.
    """)
    lab.run("true", policy=files_policy(grant(lab.folder("out"), "/out", write=True)), flags=FLAGS).check()
    assert (lab.cwd / "out/after").read_text() == "closed"


SAYS_UP = "guest.start(); guest.channel.send(0, encode(0, 0, 1), 1, 1); guest.channel.send(1, 1, b'up\\n')"


@pytest.mark.once
@pytest.mark.patient
def test_a_guest_does_not_outlast_the_wall_time(lab):
    empty_guest(lab)
    # It claims that the command has ended, and keeps the output open.
    fake_qemu(lab, f"{SAYS_UP}; guest.say(0, 2, 0, 0, 0, 0, 0, 0, 0)")
    assert lab.run("true", policy=limits_policy(wall_time_seconds=2), flags=FLAGS).stdout == "up\n"


PROBES = """
    import json, socket
    def works(attempt):
        try:
            attempt()
            return True
        except OSError:
            return False
    found = {{"file": works(lambda: open("{file}").read()),
             "socket": works(lambda: socket.socket(socket.AF_UNIX).connect("{socket}")),
             "network": works(lambda: socket.create_connection({address}, 5)),
             "write": works(lambda: open("{file}.new", "w")),
             "host processes": works(lambda: os.stat("/proc/{pid}"))}}
"""


def test_the_monitor_is_confined_and_dies_with_the_supervisor(lab):
    empty_guest(lab)
    mock = lab.mock("api.test", tls=False, address="203.0.113.9")
    probes = PROBES.format(file=lab.write("file", "x"), socket="/var/run/docker.sock", address=("203.0.113.9", 80),
                           pid=os.getpid())
    fake_qemu(lab, probes + "\n    guest.refuse(json.dumps(found))")
    said = lab.run("true", flags=FLAGS).stderr
    assert not any(json.loads(said[said.index("{"):said.index("}") + 1]).values()) and not mock.connections
    assert all(lab.unconfined_python("\n    import os" + probes + "\n    print(json.dumps(found))").json().values())

    fake_qemu(lab, SAYS_UP)
    run = lab.start("true", flags=FLAGS)
    assert run.read_line() == "up"
    monitor = run.program("python3")
    run.kill()
    assert wait_until(lambda: not os.path.exists(f"/proc/{monitor}"))
    lab.run("true").check()
    assert not any((lab.state / "scratch").iterdir())
