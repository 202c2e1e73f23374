"""Interactive use: sandboxctl as a job of a real shell on a real terminal."""

import fcntl
import os
import re
import select
import shlex
import termios
import time

import pytest

from lab import scaled

pytestmark = pytest.mark.core


class Shell:
    """bash with job control, on a new terminal."""

    def __init__(self, lab, patience=20):
        self.lab, self.unread, self.patience = lab, b"", patience
        lab.tier_flags(lab.way.tier)  # Now, since the shell needs the variables that this may set.
        self.outer, self.inner = os.openpty()
        termios.tcsetwinsize(self.outer, (24, 80))

        def take_terminal():
            os.setsid()
            fcntl.ioctl(0, termios.TIOCSCTTY, 0)

        self.process = lab.start_unconfined("bash", "--norc", "--noediting", "-i", stdin=self.inner, stdout=self.inner,
                                            stderr=self.inner, preexec_fn=take_terminal,
                                            env={"PS1": "prompt> ", "TERM": "xterm", "HISTFILE": ""})
        self.expect("prompt> ")

    def type(self, keys):
        os.write(self.outer, keys.encode())

    def expect(self, pattern):
        deadline = time.monotonic() + scaled(self.patience)
        while not (found := re.search(pattern.encode(), self.unread)):
            assert select.select([self.outer], [], [], max(0, deadline - time.monotonic()))[0], self.unread
            self.unread += os.read(self.outer, 65536)
        self.unread = self.unread[found.end():]
        return found.group(found.lastindex or 0).decode()

    def run(self, script, then=""):
        """The script is in a file, so that the terminal's echo of the command holds none of its words."""
        self.lab.write("script", script)
        arguments = self.lab.run_arguments("sh", "script", flags=["--input", "script"])
        self.type(f"{shlex.join([str(self.lab.site.sandboxctl), *arguments])}{then}\n")

    def status(self):
        self.expect("prompt> ")
        self.type("echo status=$?.\n")
        return int(self.expect(r"status=(\d+)\."))

    def close(self):
        os.close(self.outer)
        os.close(self.inner)
        self.process.wait(scaled(20))


@pytest.fixture
def shell(lab):
    opened = Shell(lab)
    yield opened
    opened.close()


def test_the_command_has_a_terminal_of_its_own_that_follows_the_window(shell):
    shell.run("""
        echo "terminal $(stat -L -c %d /proc/$$/fd/[012] | sort -u) $TERM $(stty size)."
        read line </dev/tty
        trap 'echo "resized $(stty size)."; exit 3' WINCH
        echo "read $line."
        while :; do sleep 0.1; done
    """)
    device, term, *size = shell.expect(r"terminal (.*)\.").split()
    assert int(device) != os.fstat(shell.inner).st_dev and (term, size) == ("xterm", ["24", "80"])
    shell.type("typed\r")
    shell.expect(r"read typed\.")
    termios.tcsetwinsize(shell.outer, (50, 132))
    assert shell.expect(r"resized (.*)\.") == "50 132"
    assert shell.status() == 3


@pytest.mark.tiers("gvisor")
def test_ctrl_c_interrupts_the_command(shell):
    shell.run("echo waiting; exec sleep 600")
    shell.expect("waiting")
    shell.type("\x03")
    assert shell.status() == 130


def test_ctrl_z_stops_the_job_and_fg_resumes_it(shell):
    shell.run('echo waiting; read line; echo "read $line."')
    shell.expect("waiting")
    shell.type("\x1a")
    shell.expect("Stopped")
    assert shell.status() == 148
    shell.type("fg\n")
    shell.expect("script")
    shell.type("later\n")
    shell.expect(r"read later\.")
    assert shell.status() == 0


@pytest.mark.parametrize("end", ["exit", "kill -KILL $$"])
@pytest.mark.tiers("gvisor")
def test_the_terminals_modes_are_restored(shell, end):
    before = termios.tcgetattr(shell.inner)
    shell.run(f"stty raw -echo; echo waiting; head -c 1; {end}", then="; echo ended=$?.; read")
    shell.expect("waiting")
    assert termios.tcgetattr(shell.inner) != before
    shell.type("x")
    shell.expect(r"ended=\d+\.")
    assert termios.tcgetattr(shell.inner) == before


@pytest.mark.tiers("gvisor")
def test_piped_output_is_clean_and_the_outer_terminal_stays_out_of_reach(shell):
    shell.run("echo one; test -t 0 || test -t 2 || (: >/dev/tty) 2>/dev/null || echo two", then=" | cat >output")
    assert shell.status() == 0
    assert (shell.lab.cwd / "output").read_bytes() == b"one\ntwo\n"


@pytest.mark.tiers("gvisor")
def test_a_job_in_the_background_runs_and_leaves_the_keyboard_to_the_shell(shell):
    shell.run("sleep 0.3; echo finished; exit 5", then=" &")
    shell.expect("prompt> ")
    shell.type("wait $!\n")
    shell.expect("finished")
    assert shell.status() == 5
