"""`sandboxctl serve`: from a create to the first output, the memory of idle sandboxes, and many short lives."""

import os
import re
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from lab import Lab, LabError, Process, Result, descendants

from .figures import at_most, judge, show
from .start import bubblewrap

AT_ONCE = 32
STAGES = 5


class Server:
    def __init__(self, lab: Lab, process: Process, key: str) -> None:
        self.lab, self.process, self.key = lab, process, key
        self.port = process.read_line(60).rpartition(":")[2]

    def client(self, *arguments: object) -> Result:
        source = Path(__file__).with_name("serve_client.py").read_text()
        return self.lab.unconfined_python(source, self.port, self.key, *map(str, arguments), timeout=3600).check()


@contextmanager
def serving(lab: Lab, key: str, *flags: str) -> Iterator[Server]:
    # Nobody reads its errors meanwhile, so they go to a file.
    with open(lab.dir / "server.log", "ab") as log:
        process = lab.start_sandboxctl("serve", "--listen", "127.0.0.1:0", "--policies", lab.folder("policies"),
                                       "--drain-seconds", "0", *flags, stderr=log)
    yield Server(lab, process, key)
    process.terminate()
    process.finish(timeout=600).check()


def pss_mib(pid: int) -> float:
    found = re.search(r"^Pss: +(\d+) kB", Path(f"/proc/{pid}/smaps_rollup").read_text(), re.MULTILINE)
    return int(found[1]) / 1024 if found else 0


def program_of(pid: int) -> str:
    return Path(Path(f"/proc/{pid}/cmdline").read_text().partition("\0")[0]).name


def measure_first_output(server: Server, starts: int) -> None:
    samples = server.client("first", starts, *bubblewrap()).json()
    medians = show(f"Serve, in ms: from a create to `echo`'s output, with a warm pool ({server.lab.way})", samples, 2)
    judge("serve: from a create to output", "bubblewrap", medians["sandboxctl"] / medians["bubblewrap"], at_most(1.5))
    print("  on a connection that is open already, and without the login shell that the SDKs put around a command")


def measure_idle(server: Server, count: int) -> None:
    made = server.client("idle", count, 4).json()
    if made["errors"]:
        raise LabError(f"{len(made['errors'])} of {count} sandboxes failed: {made['errors'][0]}")
    time.sleep(3)  # Each has signed a checkpoint by then, and so has started OpenSSL.
    sizes: Counter[str] = Counter()
    for pid in [server.process.pid, *descendants(server.process.pid)]:
        sizes[program_of(pid)] += round(pss_mib(pid) * 1024)
    print(f"\nServe: {count} idle sandboxes that have each run a command, in MiB of PSS for each")
    for name, kib in sizes.most_common():
        print(f"  {name:<24}{kib / 1024 / count:>6.2f}")
    judge("serve: an idle sandbox's memory", "1 MiB", sum(sizes.values()) / 1024 / count, at_most(5))
    server.client("kill", *made["left"])


def measure_cycles(server: Server, count: int) -> None:
    print(f"\nServe: {count:,} times create, run and kill, {AT_ONCE} at a time (target: no error, and flat columns)")
    print("    cycles  errors  a second   manager: MiB  descriptors   front: MiB  descriptors   processes")
    own = (server.process.pid, server.process.program("sandboxctl-front"))
    errors: list[str] = []
    for stage in range(STAGES):
        done, size = count * (stage + 1) // STAGES, count * (stage + 1) // STAGES - count * stage // STAGES
        result = server.client("cycles", size, AT_ONCE)
        errors += result.json()["errors"]
        time.sleep(2)  # The pool refills.
        held = "".join(f"{pss_mib(pid):>14.1f}{len(os.listdir(f'/proc/{pid}/fd')):>13}" for pid in own)
        print(f"  {done:>8,}{len(errors):>8}{size / result.seconds:>10.1f} {held}{len(descendants(own[0])):>11}")
    if errors:
        raise LabError(f"{len(errors)} cycles failed: {errors[0]}")


def measure(lab: Lab, starts: int, idle: int, cycles: int) -> None:
    key = lab.sandboxctl("keys", "create", "--tenant", "bench").check().stdout.strip()
    with serving(lab, key, "--warm", "bench/base") as server:
        measure_first_output(server, starts)
    if not lab.site.started_by_root:
        print("\nServe: memory and descriptors are NOT MEASURED, since only root can read those of our processes")
        return
    with serving(lab, key, "--pool", "0", "--quota", f"sandboxes={idle}", "--max-sandboxes", str(idle)) as server:
        measure_idle(server, idle)
    with serving(lab, key) as server:
        measure_cycles(server, cycles)
