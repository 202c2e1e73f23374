"""Sandboxes that are running: run --detach, logs, ps, exec and kill."""

import os
import random
import shlex
import signal
import termios
import time

import pytest
from running_kit import sandboxes_fixture  # noqa: F401
from sandbox_kit import grant
from test_terminal import Shell
from tier_kit import holds

from lab import allow, scaled, wait_until
from lab.audit import read_audit


@pytest.mark.core
@pytest.mark.tiers(quick=True)
def test_a_detached_run_is_listed_entered_and_killed(lab, sandboxes):
    script = "echo out; echo err >&2; echo shared >note; echo ready; exec sleep 600"
    run = sandboxes.detach("sh", "-c", script, policy={"sandbox": {"name": "triage"}})
    sandboxes.await_output(run, "ready")
    assert sandboxes.logs(run) == "out\nerr\nready\n"
    listed = sandboxes.ps()[run]
    assert (listed["name"], listed["tier"], listed["state"]) == ("triage", lab.way.tier, "running")
    assert listed["command"] == ["sh", "-c", script] and 0 <= listed["age_seconds"] < scaled(120)
    assert lab.sandboxctl("ps").check().stdout.splitlines()[1].split()[:2] == [run[:12], "triage"]

    for name in (run, run[:6], "last", "triage"):
        assert sandboxes.exec(name, "cat", "note").check().stdout == "shared\n"
    result = sandboxes.sh(run, 'pwd; echo "$WHO" >&2; exit 7', flags=["--cwd", "/tmp", "--env", "WHO=a b"])
    assert (result.status, result.stdout, result.stderr) == (7, "/tmp\n", "a b\n")
    data = random.Random(1).randbytes(3 << 20)
    assert sandboxes.exec(run, "cat", input=data).check().stdout_bytes == data
    assert sandboxes.sh(run, "kill -TERM $$").status == 143
    assert [sandboxes.exec(run, program).status for program in ("no-such-program", "./note")] == [127, 126]
    nowhere = sandboxes.exec(run, "true", flags=["--cwd", "nowhere"])
    assert nowhere.status == 125 and "nowhere" in nowhere.stderr

    waiting = sandboxes.start(run, "echo up; exec sleep 600")
    assert lab.sandboxctl("kill", "--json", "triage").json()["status"] == 137
    assert lab.sandboxctl("audit", "verify", run).status == 0 and sandboxes.ps() == {}
    assert waiting.finish().status == 137
    assert "sandboxctl kill" in sandboxes.logs(run)
    assert (sandboxes.exec(run, "true").status, lab.sandboxctl("kill", run).status) == (125, 1)


@pytest.mark.once
def test_a_detached_run_that_does_not_start_says_why_and_one_that_does_lets_go_of_its_caller(lab, sandboxes):
    for command, options, status, cause in (("true", {"policy": "netwrok: {}"}, 125, "netwrok"),
                                            ("true", {"flags": ["--input", "missing"]}, 125, "missing"),
                                            ("no-such-program", {}, 127, "no-such-program")):
        result = lab.run(command, policy=options.get("policy"), flags=["--detach", *options.get("flags", [])])
        assert (result.status, result.stdout) == (status, "") and cause in result.stderr
    reader, writer = os.pipe()
    run = sandboxes.detach(pass_fds=[writer])
    os.close(writer)
    os.set_blocking(reader, False)
    assert os.read(reader, 1) == b"" and list(sandboxes.ps()) == [run]
    os.close(reader)


@pytest.mark.once
def test_kept_output_is_bounded_can_be_followed_and_is_text_on_a_terminal(lab, sandboxes):
    run = sandboxes.detach("sh", "-c", "head -c 13000000 /dev/zero; echo; echo last line")
    followed = lab.sandboxctl("logs", "--follow", run).check()
    assert followed.stdout.endswith("\0\nlast line\n")
    kept = lab.sandboxctl("logs", "last").check()
    assert len(kept.stdout) == 13_000_011 - (8 << 20) and "8 MiB of earlier output" in kept.stderr
    assert sum(part.stat().st_size for part in (lab.state / "output" / run).iterdir()) == len(kept.stdout)

    run = sandboxes.detach("printf", r"\033]0;title\007é\n")
    outer, inner = os.openpty()
    lab.sandboxctl("logs", "-f", run, stdout=inner).check()
    assert os.read(outer, 1000).decode() == "\\x1b]0;title\\x07é\r\n"
    os.close(outer)
    os.close(inner)
    lab.run("true").check()
    assert "--detach" in lab.sandboxctl("logs", "last").stderr


@pytest.mark.tiers
def test_exec_passes_signals_and_a_client_that_dies_takes_its_command_with_it(lab, sandboxes):
    run = sandboxes.detach()
    client = sandboxes.start(run, "trap 'echo caught; exit 9' USR1; echo up; while :; do sleep 0.1; done")
    client.send_signal(signal.SIGUSR1)
    result = client.finish()
    assert (result.status, result.stdout) == (9, "caught\n")

    client = sandboxes.start(run, "sleep 711 & echo up; exec sleep 712")
    assert wait_until(lambda: all(f"sleep {n}" in sandboxes.command_lines(run) for n in (711, 712)), 20)
    client.kill()
    assert wait_until(lambda: "sleep 71" not in sandboxes.command_lines(run), 20)
    assert sandboxes.ps()[run]["state"] == "running"


@pytest.mark.tiers
def test_commands_in_one_sandbox_share_processes_and_sockets(lab, sandboxes):
    serve = ("import socket; s = socket.socket(socket.AF_UNIX); s.bind('/tmp/s'); s.listen(); print('ready', flush=1); "
             "s.accept()[0].send(b'hello'); s.accept()")
    run = sandboxes.detach("python3", "-c", serve)
    sandboxes.await_output(run, "ready")
    ask = "import socket; s = socket.socket(socket.AF_UNIX); s.connect('/tmp/s'); print(s.recv(9).decode())"
    assert sandboxes.exec(run, "python3", "-c", ask).check().stdout == "hello\n"
    # It keeps the output open, and exec returns all the same.
    pid = sandboxes.sh(run, "sleep 713 & echo $!").check().stdout.strip()
    assert "sleep 713" in sandboxes.command_lines(run)
    sandboxes.sh(run, f"kill {pid}").check()
    assert wait_until(lambda: "sleep 713" not in sandboxes.command_lines(run), 20)


RESTRAINTS = """
    grep -E '^(Uid|Cap[A-Za-z]*|NoNewPrivs|Seccomp[a-z_]*|Sig(Blk|Ign)):' /proc/self/status; ulimit -n; ls /proc/self/fd
    for try in 'cat /data/hidden' 'touch /data/new' 'cat /proc/1/environ' 'kill -0 1' 'cat /data/open'; do
        $try >/dev/null 2>&1 && echo "$try: yes" || echo "$try: no"
    done
    echo done
"""


def test_a_further_command_has_the_restraints_of_the_first(lab, sandboxes):
    lab.write("data/hidden", "h")
    lab.write("data/open", "o")
    policy = {"sandbox": {"resources": {"open_files_max": 77}},
              "filesystem": {"allow": [grant(lab.cwd / "data", "/data")], "deny": ["/data/hidden"]}}
    run = sandboxes.detach("bash", "-c", RESTRAINTS + "exec sleep 600", policy=policy)
    sandboxes.await_output(run, "done")
    further = sandboxes.exec(run, "bash", "-c", RESTRAINTS).check().stdout
    assert further == sandboxes.logs(run)
    assert further.count(": no") == 4 and "cat /data/open: yes" in further and "\n77\n" in further


@pytest.mark.tiers
def test_exec_is_admitted_as_typed_and_on_record_but_its_children_are_judged(lab, sandboxes):
    run = sandboxes.detach(policy={"execution": {"commands": ["cat"]}})
    result = sandboxes.exec(run, "env", "A=b", "sh", "-c", "cat /dev/null; echo $?; ls; echo $?").check()
    assert result.stdout == "0\n126\n"
    lab.sandboxctl("kill", run).check()
    execs = [one for one in read_audit(sandboxes.log_of(run)) if one.get("sandbox.verdict")]
    typed = [one for one in execs if one["sandbox.reason"] == "operator_command"][1]
    assert (typed["process.executable.path"], typed["process.user.id"]) == ("env", lab.uid)
    assert [one["process.executable.path"] for one in execs if one["sandbox.verdict"] == "deny"] == ["/usr/bin/ls"]


@pytest.mark.once
def test_how_an_exec_ended_is_on_record(lab, sandboxes):
    run = sandboxes.detach()
    for command in (["sh", "-c", "exit 7"], ["sh", "-c", "kill -TERM $$"], ["no-such-program"]):
        sandboxes.exec(run, *command)
    lab.sandboxctl("kill", run).check()
    records = read_audit(sandboxes.log_of(run))
    effects = {one["spanId"]: one for one in records if one["eventName"] == "sandbox.effect"}
    ends = [effects[one["spanId"]] for one in records if one.get("sandbox.reason") == "operator_command"][1:]
    assert [(end.get("process.exit.code"), end.get("sandbox.signal"), end.get("error.type")) for end in ends] == [
        (7, None, None), (None, 15, None), (None, None, "not_started")]


@pytest.mark.tiers
def test_a_label_that_one_command_takes_closes_the_routes_of_another(lab, sandboxes):
    api = lab.mock("api.test", lambda request: "ok")
    lab.write("data/customers", "c")
    run = sandboxes.detach(policy=allow("api.test") | {"filesystem": {
        "allow": [grant(lab.cwd / "data", "/data")], "labels": {"private": ["/data"]}}})
    sandboxes.exec(run, "curl", "-s", f"{api.url}/before").check()
    sandboxes.exec(run, "cat", "/data/customers").check()
    assert "label_not_accepted" in sandboxes.exec(run, "curl", "-s", f"{api.url}/after").stdout
    assert api.seen == ["GET /before"]


@pytest.mark.core
@pytest.mark.tiers
def test_exec_has_a_terminal_of_its_own_with_resize_ctrl_z_and_ctrl_c(lab, sandboxes):
    typed_from = "</dev/tty" if holds(lab, "tty") else ""
    lab.write("script", f"""
        echo "terminal $TERM $(stty size)."
        read line {typed_from}
        trap 'echo "resized $(stty size)."' WINCH
        echo "read $line."
        while :; do sleep 0.1; done
    """)
    run = sandboxes.detach(flags=["--input", "script"])
    shell = Shell(lab)
    before = termios.tcgetattr(shell.inner)
    shell.type(shlex.join([str(lab.site.sandboxctl), "exec", run, "--", "sh", "script"]) + "\n")
    assert shell.expect(r"terminal (.*)\.") == "xterm 24 80"
    shell.type("\x1a")
    shell.expect("Stopped")
    assert shell.status() == 148
    shell.type("fg\n")
    shell.expect("script")
    shell.type("typed\n")
    shell.expect(r"read \x1a?typed\.")  # gVisor leaves the Ctrl-Z in the line.
    termios.tcsetwinsize(shell.outer, (50, 132))
    assert shell.expect(r"resized (.*)\.") == "50 132"
    shell.type("\x03")
    assert shell.status() == 130 and termios.tcgetattr(shell.inner) == before
    shell.close()
    assert sandboxes.ps()[run]["state"] == "running"


def test_output_arrives_whole_when_the_sandbox_ends_just_after_the_command(lab, sandboxes):
    run = sandboxes.detach("sh", "-c", "until test -s pid && ! test -e /proc/$(cat pid); do sleep 0.01; done")
    client = lab.start_sandboxctl("exec", run, "--", "sh", "-c", "echo $$ >pid; exec head -c 1000000 /dev/zero")
    size = 0
    while piece := client.stdout.read(16384):
        size += len(piece)
        time.sleep(0.01)  # A slow reader keeps every buffer on the way full.
    assert (size, client.finish().status) == (1_000_000, 0)
    lab.sandboxctl("logs", "--follow", run).check()


@pytest.mark.once
def test_a_suspended_run_is_listed_and_does_not_hang_the_others(lab, sandboxes):
    suspended = lab.start("sh", "-c", "echo up; read _")
    suspended.read_line()
    first, = sandboxes.ps()
    second = sandboxes.detach()
    suspended.send_signal(signal.SIGSTOP)
    assert {run: one["state"] for run, one in sandboxes.ps().items()} == {first: "unresponsive", second: "running"}
    sandboxes.exec(second, "true").check()
    suspended.send_signal(signal.SIGCONT)
    suspended.finish("\n").check()


@pytest.mark.once
def test_many_commands_run_at_once_and_each_gets_its_own_streams(lab, sandboxes):
    run = sandboxes.detach()
    clients = [sandboxes.start(run, f"echo up; read line; echo {n} $line; exit {n}") for n in range(40)]
    results = [client.finish(f"to {n}\n") for n, client in enumerate(clients)]
    assert [(result.status, result.stdout) for result in results] == [(n, f"{n} to {n}\n") for n in range(40)]


@pytest.mark.once
def test_an_ambiguous_name_is_refused_and_kill_can_give_a_grace(lab, sandboxes):
    polite = lab.start("sh", "-c", "trap 'echo bye; exit 3' TERM; echo up; while :; do sleep 0.1; done")
    polite.read_line()
    first, = sandboxes.ps()
    second = sandboxes.detach("sh", "-c", "trap '' TERM; echo 'ready \033[2J'; exec sleep 600")
    sandboxes.await_output(second, "ready")
    assert "\033" not in lab.sandboxctl("ps").check().stdout
    refused = lab.sandboxctl("kill", "sandbox")
    assert refused.status == 1 and first in refused.stderr and second in refused.stderr
    assert [lab.sandboxctl("kill", *words).status for words in ([""], ["--grace", "soon", first], [])] == [1, 2, 2]
    assert set(sandboxes.ps()) == {first, second}
    assert lab.sandboxctl("kill", "--json", "--grace", "60", first).json()["status"] == 3
    assert "bye" in polite.finish().stdout
    assert lab.sandboxctl("kill", "--json", "--grace", "1", second).json()["status"] == 137
