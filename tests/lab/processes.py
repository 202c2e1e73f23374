"""Processes that the lab starts, and what they leave behind."""

import json
import os
import select
import signal
import subprocess
import time
from collections.abc import Callable, Container
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .audit import Record, read_audit
from .errors import LabError
from .timing import scaled


def _text(data: bytes) -> str:
    return data.decode(errors="surrogateescape")


@dataclass(repr=False)
class Result:
    status: int  # Negative if a signal ended the process itself.
    stdout_bytes: bytes
    stderr_bytes: bytes
    seconds: float
    audit_file: Path | None

    @property
    def stdout(self) -> str:
        return _text(self.stdout_bytes)

    @property
    def stderr(self) -> str:
        return _text(self.stderr_bytes)

    def check(self) -> "Result":
        """Itself, if the status is 0."""
        if self.status != 0:
            raise LabError(f"status {self.status}\nstdout: {self.stdout[-2000:]}\nstderr: {self.stderr[-4000:]}")
        return self

    def json(self) -> Any:
        """What a successful command printed, parsed."""
        return json.loads(self.check().stdout)

    @property
    def audit(self) -> list[Record]:
        if not self.audit_file:
            raise LabError(f"no single audit log belongs to {self!r}; give runs that overlap --audit")
        return read_audit(self.audit_file)

    def decisions(self, action: str | None = None, verdict: str | None = None) -> list[Record]:
        return [record for record in self.audit if record.get("eventName") == "sandbox.decision"
                and action in (None, record["sandbox.action"]) and verdict in (None, record["sandbox.verdict"])]

    def __repr__(self) -> str:
        return f"Result(status={self.status}, stdout={self.stdout[-1000:]!r}, stderr={self.stderr[-2000:]!r})"


class Process(subprocess.Popen[bytes]):
    """A Popen with unbuffered binary pipes. What its own methods read is kept for the search for secrets."""

    def __init__(self, arguments: list[str], find_audit_file: Callable[[], Path | None], **options: Any) -> None:
        self.output = (bytearray(), bytearray())
        self.find_audit_file = find_audit_file
        self._started = time.monotonic()
        for stream in ("stdin", "stdout", "stderr"):
            options.setdefault(stream, subprocess.PIPE)
        super().__init__(arguments, bufsize=0, **options)

    def read_line(self, timeout: float = 20) -> str:
        """The next line of stdout, without its newline."""
        assert self.stdout
        line, deadline = bytearray(), time.monotonic() + scaled(timeout)
        while not line.endswith(b"\n"):
            ready = select.select([self.stdout], [], [], max(0, deadline - time.monotonic()))[0]
            if not ready or not (byte := self.stdout.read(1)):
                self.terminate()
                raise LabError(f"no line came, only {bytes(line)!r}: {self.finish()!r}")
            line += byte
        self.output[0].extend(line)
        return _text(line[:-1])

    def write_line(self, line: str = "") -> None:
        assert self.stdin
        self.stdin.write(line.encode() + b"\n")

    def finish(self, input: bytes | str | None = None, timeout: float = 60) -> Result:
        """Sends the input, closes stdin and waits. The result holds the output that read_line has not taken."""
        if self.stdin and self.stdin.closed:
            self.stdin = None
        try:
            out, err = self.communicate(input.encode() if isinstance(input, str) else input, scaled(timeout))
        except subprocess.TimeoutExpired as late:
            self.kill()
            raise LabError(f"still running after {late.timeout} s\nstdout: {(late.stdout or b'')[-2000:]!r}\n"
                           f"stderr: {(late.stderr or b'')[-2000:]!r}") from None
        self.output[0].extend(out or b"")
        self.output[1].extend(err or b"")
        return Result(self.returncode, out or b"", err or b"", time.monotonic() - self._started, self.find_audit_file())

    def stop(self) -> None:
        """Ends it if it still runs, politely at first, and keeps what is left in its pipes."""
        self.terminate()
        try:
            self.wait(scaled(5))
        except subprocess.TimeoutExpired:
            self.kill()
            self.wait()
        for pipe, kept in zip((self.stdout, self.stderr), self.output):
            if pipe and not pipe.closed:
                os.set_blocking(pipe.fileno(), False)
                kept.extend(pipe.read() or b"")
                pipe.close()
        if self.stdin:
            self.stdin.close()

    def program(self, name: str) -> int:
        """The pid of the first descendant that runs the named program, such as "sandboxctl-broker"."""
        for pid in descendants(self.pid):
            with suppress(OSError):
                if Path(_text(Path(f"/proc/{pid}/cmdline").read_bytes().split(b"\0")[0])).name == name:
                    return pid
        raise LabError(f"no {name} beneath {self.pid}: {[describe(pid) for pid in descendants(self.pid)]}")


def descendants(ancestor: int, spared: Container[int] = ()) -> list[int]:
    """Parents before their children, zombies included; without the spared and their own descendants."""
    children: dict[int, list[int]] = {}
    for name in filter(str.isdigit, os.listdir("/proc")):
        with suppress(OSError, IndexError), open(f"/proc/{name}/stat", "rb") as stat:
            children.setdefault(int(stat.read().rpartition(b")")[2].split()[1]), []).append(int(name))
    found = [ancestor]
    for pid in found:
        found += [child for child in children.get(pid, []) if child not in spared]
    return found[1:]


def process_status(pid: int) -> dict[str, str]:
    """The fields of /proc/PID/status."""
    lines = _text(Path(f"/proc/{pid}/status").read_bytes()).splitlines()
    return {name: value.strip() for name, _, value in (line.partition(":") for line in lines)}


def writable_memory(pid: int) -> bytes:
    """All of its mappings that could hold something it was given. Only root may read those of our programs."""
    spans = [line.split()[0].split("-") for line in Path(f"/proc/{pid}/maps").read_text().splitlines()
             if line.split()[1].startswith("rw")]
    with open(f"/proc/{pid}/mem", "rb", buffering=0) as memory:
        return b"".join(os.pread(memory.fileno(), int(end, 16) - int(start, 16), int(start, 16))
                        for start, end in spans)


def describe(pid: int) -> str:
    try:
        return f"{pid} " + _text(Path(f"/proc/{pid}/cmdline").read_bytes().replace(b"\0", b" "))[:200]
    except OSError:
        return str(pid)


def survivors(spared: set[int]) -> list[int]:
    """Reaps this process's dead orphans, and lists the descendants that remain."""
    def reaped(pid: int) -> bool:
        try:
            return os.waitpid(pid, os.WNOHANG)[0] == pid
        except ChildProcessError:
            return False

    return [pid for pid in descendants(os.getpid(), spared) if not reaped(pid)]


def kill_survivors(spared: set[int]) -> bool:
    """Says whether there were none."""
    left = survivors(spared)
    for pid in left:
        with suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)
    return not left
