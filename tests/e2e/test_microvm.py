"""What is particular to a real guest. Each boot is slow, so each test asks much of one."""

import os
import signal
import stat
from pathlib import Path

import pytest

from sandbox_kit import grant
from lab import process_status, wait_until

SMALL = {"resources": {"memory_mb": 128}}


def memory_of(pid, megabytes):
    """The guest's memory, which is the monitor's mapping of that size."""
    for line in Path(f"/proc/{pid}/maps").read_text().splitlines():
        start, end = (int(address, 16) for address in line.split()[0].split("-"))
        if end - start == megabytes << 20:
            with open(f"/proc/{pid}/mem", "rb") as memory:
                memory.seek(start)
                return memory.read(end - start)
    raise AssertionError("the guest's memory was not found")


@pytest.mark.ways("user-microvm")
def test_files_travel_both_ways_and_denied_ones_never_do(lab):
    denied, seen = lab.secret(), os.urandom(16).hex()
    for folder in ("read", "write"):
        for name in ("deep/.env", "keys/key", "real"):
            lab.write(f"{folder}/{name}", denied)
        (lab.cwd / folder / ".env").symlink_to("real")
    lab.write("read/open", seen)
    for name in ("same", "gone", "moved/file", "becomes-folder"):
        lab.write(f"write/{name}", name)
    same, single, write = (lab.cwd / "write/same").stat(), lab.write("single", "one"), lab.cwd / "write"
    os.link(lab.write("read/private/file", "labelled\n"), write / "twin")
    policy = lab.policy({"version": 1, "sandbox": SMALL, "filesystem": {
        "labels": {"private": ["/r/private"]},
        "allow": [grant(lab.cwd / "read", "/r"), grant(write, "/w", write=True), grant(single, "/single", write=True)],
        "deny": ["/**/.env", "/r/keys", "/w/keys"]}}, name="write/policy.yaml")
    run = lab.start("sh", "-ec", """
        cat /r/open; echo
        for file in /r/deep/.env /r/keys/key /r/real /w/deep/.env /w/keys/key /w/.env; do
            ! read x <$file || exit 9
        done
        cd /w; echo changed >>policy.yaml && exit 9
        rm gone becomes-folder; mv moved becomes-folder; echo two >>/single
        echo text >script; chmod 750 script; touch -d @1000000000 script; ln script hard; ln -s /etc/passwd soft
        truncate -s 1G sparse; echo end >>sparse; mkdir closed; echo in >closed/file; chmod 500 closed
        read x <twin; echo waiting; read x
    """, policy=policy)
    assert run.read_line(120) == seen and run.read_line(60) == "waiting"

    qemu = run.program("qemu-system-x86_64")
    status = process_status(qemu)
    assert (status["Seccomp"], status["NoNewPrivs"], int(status["CapPrm"], 16)) == ("2", "1", 0)
    assert len(Path(f"/proc/{qemu}/net/dev").read_text().splitlines()) == 3  # Two headings, and loopback.
    memory = memory_of(qemu, 324)
    assert [memory.count(text.encode()) > 0 for text in (seen, denied)] == [True, False]

    assert "labels held: private" in run.finish("\n").check().stderr
    assert sorted(os.listdir(write)) == [".env", "becomes-folder", "closed", "deep", "hard", "keys", "policy.yaml",
                                         "real", "same", "script", "soft", "sparse", "twin"]
    assert (write / "same").stat().st_ctime_ns == same.st_ctime_ns
    script, sparse = (write / "script").stat(), (write / "sparse").stat()
    assert (stat.S_IMODE(script.st_mode), script.st_mtime, script.st_uid) == (0o750, 1e9, lab.uid)
    assert (write / "hard").stat().st_ino == script.st_ino and os.readlink(write / "soft") == "/etc/passwd"
    assert sparse.st_size == (1 << 30) + 4 and sparse.st_blocks < 100
    assert stat.S_IMODE((write / "closed").stat().st_mode) == 0o500 and (write / "closed/file").read_text() == "in\n"
    assert (write / "becomes-folder/file").read_text() == "moved/file" and single.read_text() == "onetwo\n"
    assert (write / "deep/.env").read_text() == (write / "real").read_text() == denied


@pytest.mark.ways("root-microvm")
def test_a_guest_that_dies_loses_only_what_was_not_checkpointed(lab):
    out = lab.folder("out")
    policy = {"version": 1, "sandbox": SMALL | {"workspace": {"max_bytes": 4 << 20}},
              "persistence": {"checkpoint_seconds": 1},
              "filesystem": {"allow": [grant(out, "/workspace-out", write=True)]}}
    run = lab.start("sh", "-c", """
        echo kept >early
        head -c 9000000 /dev/zero >big; wc -c <big; rm big
        while read mark; do echo >/workspace-out/$mark; done
    """, policy=policy, flags=["--workspace", "w"])
    assert (4 << 20) - 65536 <= int(run.read_line(120)) <= 4 << 20
    # The workspace comes before the grant in a transfer. The one that brings the first mark may have begun too soon.
    for mark in ("first", "second"):
        run.write_line(mark)
        assert wait_until((out / mark).exists, 60)
    os.kill(run.program("qemu-system-x86_64"), signal.SIGKILL)
    result = run.finish()
    assert result.status == 125 and "the microVM has died: QEMU was killed by SIGKILL" in result.stderr
    assert "checkpoint" in result.stderr
    assert lab.run("cat", "early", policy=policy, flags=["--tier", "container", "--workspace", "w"]).stdout == "kept\n"
