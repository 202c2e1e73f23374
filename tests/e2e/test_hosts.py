"""On a host that lacks something, no command starts, and the operator hears cause and remedy."""

import ctypes
import errno
import os
import shutil
from pathlib import Path

import pytest
from sandbox_kit import limits_policy

# Each is made by one step or more of the launch.
SET_UP_CALLS = """
    setresgid setresuid unshare sethostname setdomainname keyctl bind listen mount fsopen fsconfig fsmount
    move_mount open_tree mount_setattr openat2 symlinkat pivot_root umount2 landlock_create_ruleset landlock_add_rule
    landlock_restrict_self capget capset prctl seccomp setsid setpgid close_range prlimit64
""".split()


def answering(call, errnum):
    """For preexec_fn: from then on, that system call does nothing and gives `errnum`."""
    seccomp = ctypes.CDLL("libseccomp.so.2")
    seccomp.seccomp_init.restype = ctypes.c_void_p

    def install():
        rules = ctypes.c_void_p(seccomp.seccomp_init(0x7fff0000))  # SCMP_ACT_ALLOW.
        number = seccomp.seccomp_syscall_resolve_name(call.encode())
        assert seccomp.seccomp_rule_add(rules, 0x50000 | errnum, number, 0) == seccomp.seccomp_load(rules) == 0

    return install


def assert_stopped(result, *words):
    assert (result.status, result.stdout) == (125, ""), result
    assert [word for word in words if word not in result.stderr] == [], result


@pytest.mark.core
def test_a_set_up_step_that_fails_keeps_the_command_from_starting(lab):
    def outcome(call, errnum=errno.EIO):
        result = lab.run("echo", "started", preexec_fn=answering(call, errnum))
        return result.status, result.stdout

    assert outcome("acct") == (0, "started\n")
    assert {call: outcome(call) for call in SET_UP_CALLS} == dict.fromkeys(SET_UP_CALLS, (125, ""))
    assert outcome("capset", 0) == (125, "")  # It only claims to have worked.


@pytest.mark.once
@pytest.mark.parametrize("missing", ["sandboxctl-broker", "sandboxctl-init"])
def test_a_missing_program(lab, missing):
    shutil.copytree(lab.site.sandboxctl.parent, lab.cwd / "bin", ignore=shutil.ignore_patterns(missing))
    assert_stopped(lab.unconfined("bin/sandboxctl", "run", "--", "echo", "started"), "programs in one folder")


@pytest.mark.ways("root-direct")
def test_root_runs_programs_that_lie_in_a_private_home(lab):
    """In its new namespace init could not reach its own file, so it runs from a copy."""
    shutil.copytree(lab.site.sandboxctl.parent, lab.cwd / "home/bin")
    os.chown(lab.cwd / "home", 60001, 60001)
    os.chmod(lab.cwd / "home", 0o700)
    command = ["home/bin/sandboxctl", "run", "--input", lab.write("given", "text"), "--", "cat", "given"]
    assert lab.unconfined(*command).check().stdout == "text"
    assert_stopped(lab.unconfined(*command, preexec_fn=answering("memfd_create", errno.EACCES)), "vm.memfd_noexec")


@pytest.mark.core
def test_nothing_can_write_to_inits_program_through_its_process(lab):
    process = lab.start("sh", "-c", "echo started; read line")
    assert process.read_line() == "started"
    assert os.statvfs(f"/proc/{process.program('sandboxctl-init')}/exe").f_flag & os.ST_RDONLY
    assert not os.statvfs(lab.site.sandboxctl.with_name("sandboxctl-init")).f_flag & os.ST_RDONLY
    process.write_line("")
    process.finish().check()


@pytest.mark.once
def test_a_tier_that_is_not_there_is_not_replaced_by_a_weaker_one(lab):
    assert_stopped(lab.run("echo", "started", flags=["--tier", "kata"]), "kata")


@pytest.mark.ways("user-direct")
def test_a_masked_proc(lab):
    lab.mount("/dev/null", Path("/proc/timer_list"))
    assert_stopped(lab.run("echo", "started"), "/proc are masked", "systempaths=unconfined")
    assert "systempaths=unconfined" in lab.sandboxctl("doctor").stdout


@pytest.mark.ways("user-direct")
def test_apparmors_rule_on_user_namespaces(lab):
    """A stand-in for Ubuntu 24.04: the setting reads 1, and the new namespace's capabilities are refused."""
    lab.write("kernel/apparmor_restrict_unprivileged_userns", "1\n")
    lab.mount(lab.cwd / "kernel", Path("/proc/sys/kernel"))
    refusal = answering("unshare", errno.EPERM)
    remedy = ["AppArmor", f'"{lab.site.sandboxctl}" flags=(unconfined) {{ userns, }}', "sudo apparmor_parser -r"]
    assert_stopped(lab.run("echo", "started", preexec_fn=refusal), *remedy)
    doctor = lab.sandboxctl("doctor", preexec_fn=refusal)
    assert doctor.status == 1 and all(words in doctor.stdout for words in remedy)


@pytest.mark.ways("user-direct")
def test_user_namespaces_turned_off(lab):
    # The setting belongs to the user namespace that unshare makes here.
    script = 'echo 0 >/proc/sys/user/max_user_namespaces && exec "$0" run -- echo started'
    result = lab.unconfined("unshare", "--map-root-user", "sh", "-c", script, lab.site.sandboxctl)
    assert_stopped(result, "user namespaces are turned off", "user.max_user_namespaces=")


@pytest.mark.core
@pytest.mark.ways("undelegated-direct")
def test_no_delegated_cgroup_as_under_cron(lab):
    env = {"XDG_RUNTIME_DIR": str(lab.folder("no-manager"))}
    remedy = "sudo loginctl enable-linger" if lab.site.user_manager else "delegated"
    assert_stopped(lab.run("echo", "started", policy=limits_policy(memory_mb=64), env=env), "memory_mb", remedy)
    doctor = lab.sandboxctl("doctor", env=env)
    assert doctor.status == 1 and remedy in doctor.stdout


@pytest.mark.core
@pytest.mark.needs("cgroups")
def test_doctor_passes_where_all_is_well_and_leaves_no_log(lab):
    report = lab.sandboxctl("doctor", "--json").json()
    passed = {check["name"] for check in report["checks"] if check["status"] == "ok"}
    assert report["ok"] and {"sandbox", "grants", "landlock", "cpu_millis", "memory_mb", "pids_max"} <= passed
    assert lab.audit_files() == set()


@pytest.mark.once
def test_a_library_that_the_broker_cannot_load_is_named(lab):
    programs = lab.folder("programs")
    for program in lab.site.sandboxctl.parent.iterdir():
        lab.write(programs / program.name, program.read_bytes(), 0o755)
    lab.unconfined(programs / "sandboxctl", "run", "--", "true").check()
    broker = programs / "sandboxctl-broker"
    broker.write_bytes(broker.read_bytes().replace(b"libcares.so", b"libgoner.so"))
    assert_stopped(lab.unconfined(programs / "sandboxctl", "run", "--", "echo", "started"),
                   "libgoner.so", "install the package", "LD_LIBRARY_PATH")
