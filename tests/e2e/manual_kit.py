"""Reads the manual's fenced blocks, and types its commands into a shell in the lab. See docs/testing.md."""

import re
import subprocess
import textwrap
from dataclasses import dataclass
from pathlib import Path

from lab import wait_until
from lab.policies import CHECKOUT

PAGES = [*(CHECKOUT / name for name in ("README.md", "SECURITY.md", "CONTRIBUTING.md")),
         *sorted(CHECKOUT.glob("docs/*.md")), *sorted(CHECKOUT.glob("examples/*/README.md"))]
FENCE = re.compile(r"^(?: *<!-- (?P<marker>[^\n]*) -->\n)?(?P<indent> *)```(?P<language>\w*)\n"
                   r"(?P<text>.*?)^(?P=indent)```$", re.MULTILINE | re.DOTALL)
ID = r"\b(?:[0-9a-f]{64}|[0-9a-f]{32}|[0-9a-f]{12}|[0-9a-f]{8})\b"


@dataclass(frozen=True)
class Block:
    page: Path
    line: int
    heading: str
    language: str
    text: str
    marker: str

    def __str__(self):
        return f"{self.page.relative_to(CHECKOUT)}:{self.line}"

    @property
    def is_run(self):
        return not self.marker.startswith("not run: ")

    @property
    def file(self):
        """The file that its first line names, in a comment."""
        named = re.match(r"(?:#|//) ([\w/-]+\.\w+)\n", self.text)
        return named and named[1]

    def commands(self):
        """Each command, with the output that is shown for it, or None if the block shows none."""
        if self.language == "console":
            for command, shown in re.findall(r"^\$ (.*\n(?:> .*\n)*)((?:(?!\$ ).*\n)*)", self.text, re.MULTILINE):
                yield command.replace("\n> ", "\n").strip(), shown
            return
        command = ""
        for line in self.text.splitlines(keepends=True):
            command += line
            if command.strip() and not line.endswith("\\\n") and is_whole(command):
                yield command.strip(), None
                command = ""
        assert not command.strip(), f"{self}: this is no whole command: {command}"


def blocks_of(page):
    text = page.read_text()
    for found in FENCE.finditer(text):
        before = FENCE.sub("", text[:found.start()])
        yield Block(page, text.count("\n", 0, found.start("text")), ["", *re.findall(r"(?m)^## (.*)", before)][-1],
                    found["language"], textwrap.dedent(found["text"]), found["marker"] or "")


def is_whole(command):
    checked = subprocess.run(["bash", "-n"], input=command, text=True, capture_output=True)
    return checked.returncode == 0 and not checked.stderr


def match(shown, output, ids):
    """`ids`, with those added that `shown` has, if it is that output. Else None.

    A line that is just … is any number of lines, and … within a line is any text. An id stands for any of its length,
    and from then on for that one.
    """
    new = []

    def piece(part):
        if part == "…":
            return ".*"
        if not re.fullmatch(ID, part):
            return re.escape(part)
        if part in ids or part in new:
            return ids.get(part, f"(?P=id{part})")
        new.append(part)
        return f"(?P<id{part}>[0-9a-f]{{{len(part)}}})"

    pattern = "".join(r"(?:.*\n)*?" if line == "…" else "".join(map(piece, re.split(f"(…|{ID})", line))) + "\n"
                      for line in shown.splitlines())
    lines = "".join(line.rstrip() + "\n" for line in output.splitlines())
    found = re.fullmatch(pattern, lines)
    return found and {**ids, **{part: found[f"id{part}"] for part in new}}


class Shell:
    """One bash of the lab's caller, with errors among its output as on a terminal, and no input."""

    END = "the command has ended with "

    def __init__(self, lab, folder):
        self.lab, self.status, self.ids = lab, 0, {}
        lab.env["PATH"] = f"{lab.site.sandboxctl.parent}:{lab.env['PATH']}"
        self.process = lab.start_unconfined("bash", cwd=folder, stderr=subprocess.STDOUT)

    @property
    def folder(self):
        return Path(self.succeed("pwd").strip())

    def run(self, command):
        self.process.write_line(f"(exit {self.status}); {{ {command}\n}} < /dev/null; echo \"{self.END}$?\"")
        output = ""
        while self.END not in (line := self.process.read_line(90)):
            output += line + "\n"
        rest, _, status = line.partition(self.END)
        self.status = int(status)
        return output + rest

    def succeed(self, command):
        output = self.run(command)
        assert self.status == 0, f"$ {command}\n{output}status {self.status}"
        return output

    def follow(self, block):
        """A command must succeed unless `echo $?` follows it. One with "# once it ..." is tried until it does."""
        commands = list(block.commands())
        for (written, shown), (following, _) in zip(commands, [*commands[1:], ("", None)]):
            command = re.sub(ID, lambda found: self.ids.get(found[0], found[0]), written)
            outputs = []

            def attempt():
                outputs.append(self.run(command))
                ids = self.ids if shown is None else match(shown, outputs[-1], self.ids)
                if ids is None or (self.status != 0 and following != "echo $?"):
                    return False
                self.ids = ids
                return True

            passed = wait_until(attempt, 10) if "# once it " in command else attempt()
            assert passed, f"{block}\n$ {command}\n{outputs[-1]}status {self.status}; the manual shows:\n{shown}"

    def close(self):
        """Ends the shell's jobs, and any sandbox that it left."""
        self.run("kill $(jobs -p); wait")
        for sandbox in self.lab.sandboxctl("ps", "--json").json():
            self.lab.sandboxctl("kill", sandbox["id"])
        self.process.finish()
