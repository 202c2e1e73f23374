"""Nothing outlives a run, however it ends. The lab's own check of processes, mounts and cgroups follows each test."""

import os
import random
import signal
import threading
import time

import pytest
from sandbox_kit import limits_policy, tree_of

from lab import descendants, processes, wait_until

pytestmark = pytest.mark.core

STUBBORN = "trap '' TERM HUP INT; setsid sleep 600 & echo >new; echo up; sleep 600"


def limited(lab):
    return limits_policy(memory_mb=256, pids_max=64) if lab.has_cgroups else None


def is_gone(pid):
    try:
        return open(f"/proc/{pid}/stat").read().rpartition(")")[2].split()[0] == "Z"
    except OSError:
        return True


def assert_next_start_clears_up(lab):
    lab.run("true", policy=limited(lab)).check()
    assert list((lab.state / "scratch").iterdir()) == []


@pytest.mark.parametrize("victim", ["sandboxctl", "sandboxctl-broker", "sandboxctl-init"])
@pytest.mark.tiers("gvisor")
def test_killing_any_of_our_processes_ends_the_whole_sandbox(lab, victim):
    lab.write("project/file", "text")
    before = tree_of(lab.cwd / "project")
    run = lab.start("sh", "-c", STUBBORN, policy=limited(lab), flags=["--project", "project"])
    run.read_line()
    family = descendants(run.pid)
    assert len(family) >= 4
    os.kill(run.pid if victim == "sandboxctl" else run.program(victim), signal.SIGKILL)

    result = run.finish()
    assert wait_until(lambda: all(map(is_gone, family)))
    if victim != "sandboxctl":
        assert result.status == 125 and "the sandbox was ended" in result.stderr
    assert tree_of(lab.cwd / "project") == before
    assert_next_start_clears_up(lab)


@pytest.mark.once
def test_a_kill_at_any_moment_of_the_start_leaves_nothing(lab):
    policy = lab.policy(limited(lab) or {"sandbox": {"name": "plain"}})
    lab.run("true", policy=policy).check()
    start_seconds = lab.run("true", policy=policy).check().seconds
    earlier, chance = set(descendants(os.getpid())), random.Random(1)
    for step in range(30):
        run = lab.start("sleep", "600", policy=policy)
        time.sleep(start_seconds * step / 30)
        os.kill(chance.choice([run.pid, run.pid, *descendants(run.pid)]), signal.SIGKILL)
        assert run.finish().status != 0
        assert wait_until(lambda: not processes.survivors(earlier)), step
    assert_next_start_clears_up(lab)


@pytest.mark.tiers("gvisor")
def test_a_launch_from_a_short_lived_thread_survives(lab):
    started = []

    def launch():
        started.append(lab.start("sh", "-c", "echo up; cat"))
        started[0].read_line()

    thread = threading.Thread(target=launch)
    thread.start()
    thread.join()
    assert started[0].finish("still here").check().stdout == "still here"


def test_orphans_are_reaped_while_the_command_runs(lab):
    script = "for n in 1 2 3 4 5; do (true &); done; until [ $(ls -d /proc/[0-9]* | wc -l) -le 5 ]; do :; done"
    lab.run("sh", "-c", script).check()


@pytest.mark.once
def test_runs_that_start_at_once_on_a_new_state_directory_all_work(lab):
    policy = lab.policy(limited(lab) or {"sandbox": {"name": "plain"}})
    runs = [lab.start("echo", str(number), policy=policy) for number in range(8)]
    assert [run.finish().check().stdout for run in runs] == [f"{number}\n" for number in range(8)]
    assert [lab.sandboxctl("audit", "verify", log).status for log in lab.audit_files()] == [0] * 8
