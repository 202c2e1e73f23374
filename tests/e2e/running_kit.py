"""Detached sandboxes, for the tests of ps, exec, pause, resume and kill."""

import re

import pytest

from lab import wait_until

IDLE = ("sleep", "600")


class Sandboxes:
    def __init__(self, lab):
        self.lab = lab

    def detach(self, *command, flags=(), **options):
        started = self.lab.run(*(command or IDLE), flags=["--detach", *flags], **options).check()
        assert re.fullmatch(r"[0-9a-f]{32}\n", started.stdout), started
        return started.stdout.strip()

    def exec(self, sandbox, *command, flags=(), **options):
        return self.lab.sandboxctl("exec", *flags, sandbox, "--", *command, **options)

    def sh(self, sandbox, script, **options):
        return self.exec(sandbox, "sh", "-c", script, **options)

    def start(self, sandbox, script):
        """An exec that goes on, once it has printed a line."""
        client = self.lab.start_sandboxctl("exec", sandbox, "--", "sh", "-c", script)
        client.read_line()
        return client

    def ps(self):
        return {one["id"]: one for one in self.lab.sandboxctl("ps", "--json").json()}

    def logs(self, sandbox):
        return self.lab.sandboxctl("logs", sandbox).check().stdout

    def await_output(self, sandbox, text):
        assert wait_until(lambda: text in self.logs(sandbox), 20), self.logs(sandbox)

    def command_lines(self, sandbox):
        return self.sh(sandbox, "cat /proc/[0-9]*/cmdline").stdout.replace("\0", " ")

    def log_of(self, sandbox):
        return self.lab.state / f"audit/{sandbox}.jsonl"


@pytest.fixture(name="sandboxes")
def sandboxes_fixture(lab):
    kit = Sandboxes(lab)
    yield kit
    for sandbox in kit.ps():
        lab.sandboxctl("kill", sandbox)
