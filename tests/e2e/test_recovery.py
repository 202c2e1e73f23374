"""A run that is killed, or finds the disk full, leaves the last snapshot whole and its own work recoverable."""

import os
import random
import signal
import time

import pytest
from running_kit import sandboxes_fixture  # noqa: F401
from sandbox_kit import grant
from workspace_kit import BOUNDED, EITHER_FOLDER, KEPT, files_in, shell, start_shell

from lab import allow, wait_until

KILLS = int(os.environ.get("LAB_KILLS", "12"))

# Prints the generation that all files are of, and with an argument writes that one.
GENERATIONS = """
import hashlib, os, sys
def content(generation, number):
    return generation.encode().ljust(8) + hashlib.shake_128(f"{generation} {number}".encode()).digest(number * 997)
if os.listdir():
    generation = open("0/0").read(8).strip()
    assert sum(len(files) for _, _, files in os.walk(".")) == 120
    assert all(open(f"{n % 7}/{n}", "rb").read() == content(generation, n) for n in range(120))
    print(generation)
for generation in sys.argv[1:]:
    for n in range(120):
        os.makedirs(str(n % 7), exist_ok=True)
        open(f"{n % 7}/{n}", "wb").write(content(generation, n))
"""


def recover(lab, *arguments):
    return lab.sandboxctl("workspace", "recover", "w", *arguments)


@pytest.mark.core
@EITHER_FOLDER
def test_the_work_of_a_killed_supervisor_can_be_recovered(lab, base):
    policy = base | {"persistence": {"home": ["notes"]}} if base else base
    shell(lab, "touch saved", policy).check()
    for name, flags in (("dropped", ["--discard"]), ("recovered", [])):
        start_shell(lab, f"touch {name}; echo {name} > ~/notes", policy).kill()
        after = shell(lab, "ls", policy)
        assert after.stdout == "saved\n" and "workspace recover w" in after.stderr
        assert lab.sandboxctl("workspace", "rm", "w").status == 1
        lab.sandboxctl("workspace", "gc").check()
        recover(lab, *flags).check()
    assert files_in(lab, policy) == ["recovered", "saved"] and recover(lab).status == 1
    assert shell(lab, "cat ~/notes", policy).stdout == ("recovered\n" if base else "")


@pytest.mark.once
@pytest.mark.patient
def test_without_the_keeper_only_what_followed_the_last_checkpoint_is_lost(lab):
    policy = BOUNDED | {"persistence": {"checkpoint_seconds": 1}}
    running = start_shell(lab, "touch early", policy)
    assert wait_until(lambda: "unsaved-" in lab.sandboxctl("workspace", "show", "w").stdout)
    os.kill(running.program("sandboxctl-keeper"), signal.SIGKILL)
    running.kill()
    recover(lab).check()
    assert files_in(lab, policy) == ["early"]

    running = start_shell(lab, "touch later", policy)
    assert wait_until(lambda: "unsaved-" in lab.sandboxctl("workspace", "show", "w").stdout)
    running.write_line("")
    running.finish().check()
    assert recover(lab).status == 1


@pytest.mark.once
@pytest.mark.parametrize("blank", [b"", bytes(391)], ids=["empty", "zeros"])
def test_a_mark_that_a_power_cut_left_blank_stops_no_run_unless_there_are_files_to_lose(lab, blank):
    shell(lab, "touch saved", BOUNDED).check()
    own, = lab.state.glob("workspaces/tenants/*/names/w/own")
    (own / "unsaved").write_bytes(blank)
    assert files_in(lab, BOUNDED) == ["saved"] and not (own / "unsaved").exists()

    (own / "unsaved").write_bytes(blank)
    lab.write(own / "files/unstored", "work")
    refused = shell(lab, "true", BOUNDED)
    assert refused.status == 125 and "is damaged" in refused.stderr and (own / "files/unstored").exists()


@pytest.mark.once
@pytest.mark.parametrize("victim", ["sandboxctl", "sandboxctl-broker"])
def test_the_files_of_a_run_that_was_cut_off_carry_every_label(lab, victim):
    public = lab.mock("public.test")
    policy = allow("public.test") | {"filesystem": {"allow": [grant(lab.write("data/file", "x").parent, "/data")],
                                                    "labels": {"secret": ["/data"]}}}
    running = start_shell(lab, "cp /data/file copy", policy)
    os.kill(running.pid if victim == "sandboxctl" else running.program(victim), signal.SIGKILL)
    running.wait(30)
    if victim == "sandboxctl":
        shell(lab, f"curl -sf {public.url}; test ! -e copy", policy).check()
        recover(lab).check()
    seen = len(public.requests)
    assert "label_not_accepted" in shell(lab, f"cat copy; curl -s {public.url}", policy).check().stdout
    assert len(public.requests) == seen


@EITHER_FOLDER
def test_a_full_disk_fails_the_save_and_loses_nothing(lab, base):
    disk = lab.folder(lab.dir / "disk")
    lab.mount("tmpfs", disk, "tmpfs", f"size=8m,uid={lab.uid},gid={lab.gid}")
    lab.env["SANDBOXCTL_HOME"] = str(disk / "state")
    shell(lab, "touch saved", base).check()
    filler = lab.write(disk / "filler", bytes(5 << 20 if base else 3 << 20))
    failed = shell(lab, "head -c 3300000 /dev/urandom > large; sha256sum large", base)
    assert failed.status == 123 and "workspace recover w" in failed.stderr
    lab.sandboxctl("workspace", "verify", "w").check()
    filler.unlink()
    recover(lab).check()
    assert shell(lab, "test -e saved; sha256sum large", base).check().stdout == failed.stdout


@pytest.mark.once
@EITHER_FOLDER
def test_a_disk_that_fills_at_any_step_of_a_launch_does_not_stop_the_next_run(lab, base):
    disk = lab.folder(lab.dir / "disk")
    lab.mount("tmpfs", disk, "tmpfs", f"size=2m,uid={lab.uid},gid={lab.gid}")
    lab.env["SANDBOXCTL_HOME"] = str(disk / "state")
    shell(lab, "touch saved", base).check()
    statuses = set()
    for spare_blocks in range(8):
        room = os.statvfs(disk)
        filler = lab.write(disk / "filler", bytes((room.f_bavail - spare_blocks) * room.f_bsize))
        statuses.add(shell(lab, "true", base).status)
        filler.unlink()
        assert files_in(lab, base) == ["saved"]
    assert {0, 125} <= statuses


def fill_the_store(lab):
    """Gives the file whose removal makes room."""
    lab.sandboxctl("workspace", "trust").check()
    packs = lab.state / "workspaces/tenants/default/packs"
    lab.mount("tmpfs", packs, "tmpfs", f"size=1m,uid={lab.uid},gid={lab.gid}")
    return lab.write(packs / "filler", bytes(1 << 20))


@pytest.mark.tiers("gvisor", "microvm")
def test_a_pause_that_finds_the_disk_full_loses_nothing(lab, sandboxes):
    filler = fill_the_store(lab)
    run = sandboxes.detach(policy={"persistence": {"home": ["notes"]}})
    sandboxes.sh(run, "echo work > file; echo more > ~/notes").check()
    paused = lab.sandboxctl("pause", run)
    assert paused.status == 1 and f"workspace recover paused-{run[:12]}" in paused.stderr
    assert wait_until(lambda: not any((lab.state / "scratch").iterdir()))
    filler.unlink()
    lab.sandboxctl("workspace", "recover", f"paused-{run[:12]}").check()
    lab.sandboxctl("resume", run).check()
    assert sandboxes.sh(run, "cat file ~/notes").stdout == "work\nmore\n"


@pytest.mark.ways("user-direct")
def test_the_keeper_outwaits_a_store_that_cannot_be_written(lab):
    running = start_shell(lab, "echo work > file", BOUNDED)
    packs = lab.state / "workspaces/tenants/default/packs"
    packs.chmod(0o500)
    running.write_line("")
    assert running.finish().status == 123
    time.sleep(0.5)  # For its first try to fail.
    packs.chmod(0o700)
    recover(lab).check()
    assert shell(lab, "cat file", BOUNDED).stdout == "work\n"


@EITHER_FOLDER
def test_runs_killed_at_random_moments_leave_a_whole_old_or_new_state(lab, base):
    policy, chance = lab.policy(base or "{}"), random.Random(5)
    lab.python(GENERATIONS, "0", policy=policy, flags=KEPT).check()
    whole_run = lab.python(GENERATIONS, "1", policy=policy, flags=KEPT).check().seconds
    saved, outcomes = "1", []
    for generation in map(str, range(2, 2 + KILLS)):
        running = lab.start_python(GENERATIONS, generation, policy=policy, flags=KEPT)
        time.sleep(chance.uniform(0, 1.1) * whole_run)
        running.kill()
        finished = running.wait() == 0
        found = lab.python(GENERATIONS, policy=policy, flags=KEPT).check().stdout.strip()
        assert found == generation or (found == saved and not finished)
        outcomes.append("finished" if finished else "new" if found == generation else "old")
        saved = found
    lab.sandboxctl("workspace", "verify", "w").check()
    print({outcome: outcomes.count(outcome) for outcome in set(outcomes)})
    assert "old" in outcomes
