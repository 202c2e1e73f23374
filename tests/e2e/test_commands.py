"""execution.commands and package_install, for every process in the sandbox."""

import json
import os
import re
import signal
from pathlib import Path

import pytest

from lab import descendants, wait_until

# Starts each command line, and prints its status, its output and its errors.
START = """
    import json, subprocess, sys
    runs = [subprocess.run(words, capture_output=True, text=True) for words in json.loads(sys.argv[1])]
    print(json.dumps([[run.returncode, run.stdout, run.stderr] for run in runs]))
"""

# Two threads share the path that one of them executes, and the other keeps changing it.
RACE = r"""
    #include <pthread.h>
    #include <stdio.h>
    #include <string.h>
    #include <sys/wait.h>
    #include <unistd.h>
    static volatile char path[16] = "/usr/bin/true";
    static void *flip(void *_) {
      for (;;) { strcpy((char *)path, "/usr/bin/echo"); __sync_synchronize();
                 strcpy((char *)path, "/usr/bin/true"); __sync_synchronize(); }
    }
    static void *start(void *_) { for (;;) execl((char *)path, "x", "ran", NULL); }
    int main(void) {
      for (int round = 0, status; round < 150; round++) {
        if (fork() == 0) { pthread_t other; pthread_create(&other, 0, round % 2 ? flip : start, 0);
                           usleep(200); (round % 2 ? start : flip)(0); }
        wait(&status);
        printf("%d\n", WIFEXITED(status) ? WEXITSTATUS(status) : -1);
        fflush(stdout);
      }
    }
"""


def listing(*commands, **execution):
    return {"execution": {"commands": list(commands), **execution}}


def start_each(lab, lines, prelude="", **options):
    return lab.python(prelude + START, json.dumps(lines), **options)


def statuses(result):
    return [status for status, _, _ in result.json()]


def programs(result, verdict):
    return [record["process.executable.path"] for record in result.decisions("process:exec", verdict)]


@pytest.mark.core
@pytest.mark.tiers("gvisor")
def test_a_listed_program_runs_and_another_exits_126_without_effect(lab):
    lines = [["echo", "listed"], ["touch", "made"], ["python", "-c", "import os; print(os.listdir())"]]
    result = start_each(lab, lines, policy=listing("python", "echo"))
    listed, refused, after = result.json()
    assert (listed, after) == ([0, "listed\n", ""], [0, "[]\n", ""])
    assert refused[:2] == [126, ""]
    assert re.fullmatch(r"sandboxctl: .*/usr/bin/touch\. \(command_not_allowed, policy-1.yaml:2\) Ask .*\n", refused[2])
    assert programs(result, "allow") == ["/usr/bin/python3", "/usr/bin/echo", os.path.realpath("/usr/bin/python3")]
    assert programs(result, "deny") == ["/usr/bin/touch"] and "denied: /usr/bin/touch" in result.stderr
    assert start_each(lab, lines).json()[2][1] == "['made']\n"


@pytest.mark.core
@pytest.mark.tiers("gvisor")
def test_the_list_holds_for_scripts_copies_memfd_and_the_loader(lab):
    prelude = """
    import glob, os, shutil
    os.mkdir("bin")
    shutil.copy("/usr/bin/id", "bin/python"), os.symlink("/usr/bin/id", "bin/python3")
    os.symlink(glob.glob("/lib*/ld-linux*")[0], "loader")
    for name, line in [("direct", "/bin/sh"), ("by-env", "/usr/bin/env sh")]:
        open(name, "w").write(f"#!{line}\\necho uid="), os.chmod(name, 0o755)
    """
    in_memory = "import os; f = os.memfd_create('/usr/bin/python3', 0); os.write(f, open('/usr/bin/id', 'rb').read());"
    lines = [["bin/python"], ["bin/python3"], ["./loader", "/usr/bin/id"], ["./direct"], ["./by-env"], ["env", "id"],
             ["python", "-c", in_memory + "os.execve(f, ['python'], {})"],
             ["python", "-c", "import os, sys; sys.exit(os.system('id') >> 8)"],
             ["python", "-c", "import os, threading; threading.Thread(target=os.execlp, args=['id', 'id']).start()"],
             ["python", "-c", "import os, ctypes; ctypes.CDLL(None).prctl(4, 0, 0, 0, 0); os.execlp('id', 'python')"]]
    refused = start_each(lab, lines, prelude, policy=listing("python"))
    assert [run[:2] for run in refused.json()] == [[126, ""]] * len(lines)
    assert [run[1][:4] for run in start_each(lab, lines, prelude).json()] == ["uid="] * len(lines)


@pytest.mark.needs("git")
@pytest.mark.tiers("gvisor")
def test_gits_helpers_virtual_environments_and_env_scripts_work(lab):
    api = lab.mock("files.packages.test", lambda request: "not a repository")
    lab.write("tool", "#!/usr/bin/env python\nprint('tool')", 0o755)
    lines = [["python", "-m", "venv", "--without-pip", "v"], ["v/bin/python", "-c", "pass"], ["./tool"],
             [os.path.realpath("/usr/bin/python3"), "-c", "pass"], ["git", "init", "-q"], ["git", "add", "tool"],
             ["git", "commit", "-qm", "first"], ["git", "gc", "-q"], ["git", "ls-remote", f"{api.url}/app.git"]]
    result = start_each(lab, lines, policy=lab.reference_policy(), flags=["--input", "tool"])
    assert statuses(result)[:-1] == [0] * 8 and programs(result, "deny") == []
    assert api.seen[0].startswith("GET /app.git/info/refs")


@pytest.mark.tiers("gvisor")
def test_the_operators_command_is_admitted_as_typed_and_only_once(lab):
    lab.write("job", "#!/usr/bin/env sh\necho job; /bin/echo child; exec env sh -c 'echo again'", 0o755)
    result = lab.run("./job", policy=listing(), flags=["--input", "job"])
    assert (result.status, result.stdout) == (126, "job\n")
    assert programs(result, "deny") == ["/usr/bin/echo", "/usr/bin/env"]
    lab.write("next", "#!/usr/bin/env sh\necho laundered", 0o755)
    result = lab.run("sh", "-c", "exec ./next", policy=listing(), flags=["--input", "next"])
    assert (result.status, result.stdout) == (126, "")


@pytest.mark.needs("cc")
@pytest.mark.tiers("gvisor")
def test_a_racing_thread_cannot_change_what_is_judged(lab):
    lab.write("race.c", RACE)
    lab.unconfined("cc", "-w", "-static", "-pthread", "race.c", "-o", "race").check()
    result = lab.run("./race", policy=listing("true"), flags=["--input", "race"]).check()
    assert set(result.stdout.split()) == {"0", "126"}
    assert result.stdout.split().count("126") == len(programs(result, "deny"))
    assert "ran" in lab.run("./race", flags=["--input", "race"]).stdout.split()
    # The refusal does not depend on the C library's loader either.
    assert statuses(start_each(lab, [["./race"]], policy=listing(), flags=["--input", "race"])) == [126]


@pytest.mark.needs("npm")
@pytest.mark.tiers("gvisor")
def test_install_commands_are_refused_and_their_neighbours_are_not(lab):
    lab.write("project/package.json", json.dumps({"scripts": {"test": "echo tested"}}))
    installs = [["pip3", "install", "x"], ["python", "-m", "pip", "-q", "install", "x"], ["npm", "ci"],
                ["sh", "-c", "npm --prefix . i x"], ["python", "-Impip", "install", "x"]]
    result = start_each(lab, [*installs, ["npm", "-s", "test"], ["python", "-m", "pip", "--version"]],
                        policy={"execution": {"package_install": "deny"}}, flags=["--project", "project"])
    assert statuses(result) == [126] * 5 + [0, 0] and result.json()[5][1] == "tested\n"
    assert [record["sandbox.reason"] for record in result.decisions("process:exec", "deny")] == ["package_install"] * 5


@pytest.mark.core
@pytest.mark.tiers("gvisor")
def test_every_exec_is_on_record_without_its_arguments(lab):
    result = lab.run("sh", "-c", "for n in $(seq 20); do /bin/true $n private-word & done; wait; no-such-program")
    assert result.status == 127
    assert programs(result, "allow") == ["sh", "/usr/bin/seq", *["/usr/bin/true"] * 20]
    records = result.decisions("process:exec")[2:]
    assert {record["process.args_count"] for record in records} == {3}
    assert len({record["sandbox.request.hash"] for record in records}) == 20
    assert b"private-word" not in result.audit_file.read_bytes()


@pytest.mark.core
def test_the_gate_lets_go_after_a_failed_exec_and_loses_no_signal_or_argument(lab):
    assert lab.python("""
        import os, signal, subprocess
        for _ in range(20):
            try:
                os.execv("/etc/passwd", ["x"])
            except PermissionError:
                assert "TracerPid:\\t0" in open("/proc/self/status").read()
        assert "TracerPid:\\t0" in subprocess.check_output(["cat", "/proc/self/status"], text=True)
        assert len(subprocess.check_output(["echo", *["x" * 999] * 1000])) == 1_000_000
        for number in [signal.SIGTERM, signal.SIGKILL] * 10:
            if (child := os.fork()) == 0:
                os.execv("/bin/sleep", ["sleep", "60"])
            os.kill(child, number)
            assert os.waitpid(child, 0)[1] == number
        print(1)
    """).json() == 1


TRACED = """
    import ctypes, os
    if (child := os.fork()) == 0:
        ctypes.CDLL(None).ptrace(0, 0, 0, 0)  # PTRACE_TRACEME, as a debugger's child does.
        try:
            os.execv("/usr/bin/true", ["true"])
        except PermissionError:
            os._exit(7)
    while os.WIFSTOPPED(status := os.waitpid(child, 0)[1]):
        ctypes.CDLL(None).ptrace(7, child, 0, 0)  # PTRACE_CONT.
    print(os.WEXITSTATUS(status))
"""


def test_a_debugger_starts_programs_only_where_any_may_run(lab):
    free = lab.python(TRACED)
    assert free.json() == 0 and free.decisions("process:exec")[-1]["sandbox.unverified"]
    held = lab.python(TRACED, policy=listing("true"))
    assert held.json() == 7 and held.decisions("process:exec")[-1]["sandbox.reason"] == "untraceable_command"


@pytest.mark.once
def test_no_program_starts_while_the_broker_does_not_answer(lab):
    lab.folder("out")
    run = lab.start("sh", "-c", "echo up; read _; touch /out/made",
                    policy={"filesystem": {"allow": [{"path": "/out", "source": "out", "write": True}]}})
    run.read_line()
    broker, init = run.program("sandboxctl-broker"), run.program("sandboxctl-init")
    os.kill(broker, signal.SIGSTOP)
    run.write_line()
    assert wait_until(lambda: any("tracing" in Path(f"/proc/{pid}/status").read_text() for pid in descendants(init)))
    os.kill(broker, signal.SIGKILL)
    assert run.finish().status == 125 and list((lab.cwd / "out").iterdir()) == []
