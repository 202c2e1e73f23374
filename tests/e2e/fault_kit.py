"""What the tests of faults and floods share."""

import json
import os
import subprocess
from pathlib import Path

from gateway_kit import peak_memory_mib


def descriptors(pid):
    return len(os.listdir(f"/proc/{pid}/fd"))


def log_status(lab, log):
    return json.loads(lab.sandboxctl("audit", "verify", log, "--json").stdout)["status"]


def hold(request):
    """A handler that says nothing until the gateway hangs up."""
    while request.connection.receive():
        pass


def assert_peaks(run, **most_mib):
    """Each keyword is `supervisor`, `broker` or `init`. pytest's -rP shows the figures."""
    pids = {name: run.pid if name == "supervisor" else run.program(f"sandboxctl-{name}") for name in most_mib}
    peaks = {name: round(peak_memory_mib(pid)) for name, pid in pids.items()}
    print("peak MiB:", peaks)
    assert all(peaks[name] < most for name, most in most_mib.items()), peaks


class SteppedClock:
    """A copy of the programs whose time of day the test sets, for the supervisor and the broker. The host's is left be.

    libfaketime would open a file at each reading, which the broker's confinement refuses.
    """

    def __init__(self, lab):
        self.lab, self.folder = lab, lab.folder(lab.dir / "stepped")
        self.offset = lab.write(self.folder / "offset", bytes(8))
        self.library = self.folder / "stepped_clock.so"
        subprocess.run(["gcc", "-shared", "-fPIC", f'-DOFFSET_FILE="{self.offset}"', "-o", self.library,
                        Path(__file__).with_name("stepped_clock.c")], check=True)
        broker = lab.site.sandboxctl.with_name("sandboxctl-broker")
        for program in set(broker.parent.iterdir()) - {broker}:
            os.link(program, self.folder / program.name)
        # The broker is given no environment.
        lab.write(self.folder / broker.name, f'#!/bin/sh\nLD_PRELOAD={self.library} exec {broker} "$@"\n', 0o755)

    def start_python(self, source, **options):
        arguments = self.lab.run_arguments("/usr/bin/python3", "-u", "-c", source, **options)
        return self.lab.start_unconfined(self.folder / "sandboxctl", *arguments, env={"LD_PRELOAD": str(self.library)})

    def set_ahead(self, seconds):
        with open(self.offset, "r+b") as file:
            file.write(seconds.to_bytes(8, "little", signed=True))
