"""What only the gVisor tier has: runsc, and an init that traces everything."""

import json
import os
import platform
import signal
import time
from pathlib import Path

import pytest
from sandbox_kit import expect_inside, expect_unconfined, files_policy, grant, limits_policy
from test_lifetime import is_gone

from lab import descendants, processes, wait_until

pytestmark = [pytest.mark.ways("user-gvisor"), pytest.mark.tiers("container")]


def with_runsc(lab, script):
    lab.write("tools/runsc", f"#!/bin/sh\n{script}\n", 0o755)
    return {"PATH": f"{lab.cwd}/tools:{lab.env['PATH']}"}


def test_an_old_or_broken_runsc_is_refused_by_name(lab):
    lab.run("true").check()  # The good one is remembered, and must not vouch for another.
    for script, cause in (("echo runsc version 0.0~20221219.0", "is version 0.0~20221219.0"),
                          ("echo runsc version release-20240722.0", "needs 20240729 or later"),
                          ("echo something else", "is not gVisor's runsc"), ("exit 3", "exited with status 3"),
                          ("echo runsc version release-20260101.0", "must be linked statically")):
        result = lab.run("echo", "started", env=with_runsc(lab, script))
        assert (result.status, result.stdout) == (125, "") and cause in result.stderr, result


def test_a_runsc_that_a_sandbox_could_have_planted_is_not_run(lab):
    env = with_runsc(lab, f"touch {lab.cwd}/ran")
    lab.run("true", policy=files_policy(grant(lab.cwd / "tools", "/tools", write=True)), env=env).check()
    assert not (lab.cwd / "ran").exists()
    assert lab.run("true", env=env).status == 125 and (lab.cwd / "ran").exists()


def test_doctor_tries_the_tier(lab):
    def finding(**options):
        checks = lab.sandboxctl("doctor", "--json", **options).stdout
        return next(check for check in json.loads(checks)["checks"] if check["name"] == "gvisor")

    assert finding()["status"] == "ok"
    old = finding(env=with_runsc(lab, "echo runsc version 0.0~20221219.0"))
    assert old["status"] == "advice" and "apt-get install runsc" in old["remedy"][0]
    assert finding(env=with_runsc(lab, "echo runsc version release-20260101.0"))["status"] == "failed"


def test_a_label_that_gvisor_cannot_watch_refuses_the_run_and_masks_hold_everywhere(lab):
    result = lab.run("echo", "started", policy={"filesystem": {"labels": {"host": ["/proc/cpuinfo"]}}})
    assert (result.status, result.stdout) == (125, "") and "filesystem.labels cannot be enforced" in result.stderr
    policy = files_policy(deny=["/proc/cpu*", "/proc/sys/kernel", "/dev/zero", "/sys", "/home"])
    denied = {f"open({path!r})": "EACCES"
              for path in ("/proc/cpuinfo", "/proc/sys/kernel/hostname", "/dev/zero", "/sys/mask", "/home/sandbox/x")}
    expect_inside(lab, denied | {"open('/proc/meminfo'), open('/dev/null')": "ok"}, policy=policy)


def test_no_process_escapes_inits_tracing_or_reaches_init_by_another_road(lab):
    clone = {"x86_64": 56, "aarch64": 220}[platform.machine()]
    untraced = f"call('syscall', {clone}, 0x800011, 0, 0, 0, 0); os.getpid() == own or os._exit(0)"  # CLONE_UNTRACED.
    expect_inside(lab, {
        "own = os.getpid()": "ok",
        untraced: "EPERM",
        f"call('syscall', {clone}, 0x8009, 0, 0, 0, 0)": "EPERM",  # CLONE_PARENT, with SIGKILL at its end.
        "call('syscall', 435, None, 0)": "ENOSYS",  # clone3.
        # In init's own group, a signal to the group ends only the sender.
        "import subprocess; assert subprocess.call(['sh', '-c', 'kill -KILL 0'], process_group=1) == -9": "ok",
        "os.listdir('/proc/1/task')": "EACCES",
        "write('/proc/sys/kernel/yama/ptrace_scope', '0')": "EROFS",
        "import struct; name = struct.pack('16sH22x', b'nowhere', 0x1001)": "ok",
        "fcntl.ioctl(os.open('/dev/net/tun', os.O_RDWR), 0x400454ca, name)": "EPERM",  # TUNSETIFF.
    })
    expect_unconfined(lab, ["own = os.getpid()", untraced])


@pytest.mark.ways("root-gvisor", "user-gvisor")
def test_runsc_is_confined_and_killing_any_of_its_processes_leaves_nothing(lab):
    policy = limits_policy(memory_mb=512, pids_max=16) if lab.has_cgroups else None
    victims = [b"sandboxctl", b"sandboxctl-init", b"runsc", b"runsc-sandbox", b"runsc-gofer"]
    for victim in victims if lab.way.caller == "user" else victims[:1]:
        run = lab.start("sh", "-c", "setsid sleep 600 & echo up; sleep 600", policy=policy)
        run.read_line()
        family = {pid: Path(f"/proc/{pid}/cmdline").read_bytes() for pid in [run.pid, *descendants(run.pid)]}
        for pid in (pid for pid, command in family.items() if command.startswith(b"runsc")):
            assert "\nUid:\t0\t" not in Path(f"/proc/{pid}/status").read_text()
            assert os.readlink(f"/proc/{pid}/ns/net") != os.readlink("/proc/self/ns/net")
            assert not Path(f"/proc/{pid}/root{lab.home}").exists()
        named = [pid for pid, command in family.items() if os.path.basename(command.split(b"\0")[0]) == victim]
        os.kill(named[0], signal.SIGKILL)
        assert run.finish().status in (125, -signal.SIGKILL)
        assert wait_until(lambda: all(map(is_gone, family)))
    lab.run("true", policy=policy).check()
    assert list((lab.state / "scratch").iterdir()) == []


def test_a_kill_at_any_moment_of_gvisors_start_leaves_nothing(lab):
    start_seconds = lab.run("true").check().seconds
    earlier = set(descendants(os.getpid()))
    for step in range(8):
        run = lab.start("sleep", "600")
        time.sleep(start_seconds * step / 8)
        run.kill()
        run.finish()
        assert wait_until(lambda: not processes.survivors(earlier)), step
    lab.run("true").check()
    assert list((lab.state / "scratch").iterdir()) == []


@pytest.mark.ways("undelegated-gvisor")
def test_pids_max_needs_no_cgroup_and_counts_threads(lab):
    result = lab.python("""
        import threading, time
        try:
            for count in range(1, 40):
                threading.Thread(target=time.sleep, args=[600], daemon=True).start()
        except RuntimeError:
            print(count)
    """, policy=limits_policy(pids_max=8))
    assert result.json() == 8 and "limit hit: pids_max" in result.stderr
    assert lab.run("true", policy=limits_policy(memory_mb=256)).status == 125
