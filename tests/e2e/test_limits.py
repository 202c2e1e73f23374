"""Each limit stops an offender and says so. Every offender stops by itself at a few times the limit."""

import pytest
from sandbox_kit import limits_policy

from lab import scaled

pytestmark = pytest.mark.core

FORK = """
    import os, sys
    wait, _ = os.pipe()
    count = 1
    try:
        while count < int(sys.argv[1]):
            if os.fork() == 0:
                os.close(_)
                os.read(wait, 1)
                os._exit(0)
            count += 1
    finally:
        print(count)
"""


def assert_hit(lab, result, limit, policy):
    """The operator and the log are told, and the next run works."""
    assert f"limit hit: {limit}" in result.stderr
    assert limit in result.audit[-1]["sandbox.limits_hit"]
    following = lab.run("echo", "next", policy=policy).check()
    assert following.stdout == "next\n" and (limit == "cpu_millis" or following.stderr == "")


@pytest.mark.needs("cgroups")
@pytest.mark.tiers("gvisor")
def test_memory(lab):
    policy, source = limits_policy(memory_mb=64), "import sys; held = b'x' * (int(sys.argv[1]) << 20); print('held')"
    assert lab.python(source, "16", policy=policy).check().stdout == "held\n"
    result = lab.python(source, "256", policy=policy)
    assert (result.status, result.stdout) == (137, "")
    assert_hit(lab, result, "memory_mb", policy)


@pytest.mark.needs("cgroups")
@pytest.mark.tiers("gvisor")
def test_files_in_tmp_count_as_memory(lab):
    policy = limits_policy(memory_mb=32)
    result = lab.run("dd", "if=/dev/zero", "of=/tmp/big", "bs=1M", "count=128", policy=policy)
    assert result.status != 0
    assert_hit(lab, result, "memory_mb", policy)


@pytest.mark.needs("cgroups")
@pytest.mark.tiers("gvisor")
def test_processes(lab):
    policy = limits_policy(pids_max=10)
    result = lab.python(FORK, "40", policy=policy)
    assert (result.status, result.stdout) == (1, "10\n")
    assert_hit(lab, result, "pids_max", policy)


@pytest.mark.needs("cgroups")
def test_cpu(lab):
    policy = limits_policy(cpu_millis=200)
    result = lab.python("""
        import time
        wall, cpu = time.monotonic(), time.process_time()
        while time.process_time() - cpu < 0.25:
            pass
        print((time.process_time() - cpu) / (time.monotonic() - wall))
    """, policy=policy)
    assert result.json() < 0.27
    assert_hit(lab, result, "cpu_millis", policy)


@pytest.mark.tiers("gvisor")
def test_open_files(lab):
    policy = limits_policy(open_files_max=40)
    result = lab.python("""
        import os, resource, time
        try:
            resource.setrlimit(resource.RLIMIT_NOFILE, (160, 160))
        except ValueError:
            pass
        try:
            for _ in range(150):
                last = os.dup(0)
        except OSError:
            print(last + 1)
            time.sleep(0.5)
    """, policy=policy)
    assert result.json() == 40
    assert_hit(lab, result, "open_files_max", policy)


@pytest.mark.tiers("gvisor")
def test_wall_time(lab):
    policy = limits_policy(wall_time_seconds=round(scaled(1)))
    result = lab.run("sh", "-c", f"trap '' TERM INT HUP; setsid sleep {scaled(9)} & sleep {scaled(9)}", policy=policy)
    assert result.status == 124 and scaled(1) <= result.seconds < scaled(6)
    assert_hit(lab, result, "wall_time_seconds", policy)


@pytest.mark.parametrize("offence", [
    "for n in range(16): open(f'{n}', 'wb', 0).write(bytes(1 << 18))",
    "for n in range(4000): open(f'{n}', 'w')",
], ids=["bytes", "inodes"])
@pytest.mark.tiers("gvisor")
def test_workspace_size(lab, offence):
    policy = {"sandbox": {"workspace": {"max_bytes": 1 << 20}}}
    result = lab.python(offence, policy=policy)
    assert result.status == 1 and "No space left on device" in result.stderr
    assert_hit(lab, result, "max_bytes", policy)


@pytest.mark.once
def test_a_project_larger_than_the_workspace_stops_the_run(lab):
    lab.write("project/big", b"x" * (2 << 20))
    result = lab.run("echo", "started", policy={"sandbox": {"workspace": {"max_bytes": 1 << 20}}},
                     flags=["--project", "project"])
    assert (result.status, result.stdout) == (125, "") and "raise sandbox.workspace.max_bytes" in result.stderr


@pytest.mark.ways("undelegated-direct")
def test_the_default_limits_need_no_cgroup(lab):
    assert lab.python("""
        import os, resource
        sizes = [os.statvfs(path) for path in ("/tmp", "/dev/shm", os.environ["HOME"])]
        print([resource.getrlimit(resource.RLIMIT_NPROC)[1] <= 4097 and 1, *(s.f_blocks * s.f_frsize for s in sizes)])
    """).json() == [1, 1 << 30, 1 << 30, 1 << 30]


@pytest.mark.ways("undelegated-direct")
def test_a_limit_that_cannot_be_enforced_stops_the_run_unless_it_is_named(lab):
    policy = limits_policy(memory_mb=64, cpu_millis=500)
    refused = lab.run("echo", "started", policy=policy, flags=["--allow-unenforced", "sandbox.resources.cpu_millis"])
    assert (refused.status, refused.stdout) == (125, "")
    assert "sandbox.resources.memory_mb cannot be enforced" in refused.stderr and "--allow-unenforced" in refused.stderr

    named = lab.run("echo", "started", policy=policy, flags=["--allow-unenforced", "sandbox.resources"]).check()
    assert set(named.audit[0]["sandbox.unenforced"]) == {"sandbox.resources.cpu_millis", "sandbox.resources.memory_mb"}


@pytest.mark.needs("cgroups")
def test_naming_a_limit_that_can_be_enforced_does_not_turn_it_off(lab):
    flags = ["--allow-unenforced", "sandbox.resources.pids_max"]
    result = lab.python(FORK, "40", policy=limits_policy(pids_max=10), flags=flags)
    assert result.stdout == "10\n" and not result.audit[0].get("sandbox.unenforced")


@pytest.mark.once
@pytest.mark.needs("cgroups")
def test_limits_hold_without_a_login_sessions_variables_as_under_cron(lab):
    result = lab.python(FORK, "40", policy=limits_policy(pids_max=10), env={"XDG_RUNTIME_DIR": None})
    assert result.stdout == "10\n" and "limit hit: pids_max" in result.stderr
