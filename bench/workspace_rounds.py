"""Times saves beside tar, zstd and rsync, and prints the samples as JSON.

It is a program of its own so that it already is the caller, and small, since a child's peak memory starts at its
parent's. Arguments: a JSON list that starts `sandboxctl run` in the workspace `bench`, the tree, the number of rounds.
"""

import glob
import json
import os
import subprocess
import sys
import time
from collections import defaultdict

RUN, TREE, ROUNDS = json.loads(sys.argv[1]), sys.argv[2], int(sys.argv[3])
CHANGED = "0/0/1"
SAMPLES: dict[str, list[float]] = defaultdict(list)


def finish(name: str, process: "subprocess.Popen[bytes]", began: float) -> None:
    _, status, usage = os.wait4(process.pid, 0)
    SAMPLES[name].append((time.perf_counter() - began) * 1000)
    SAMPLES[f"{name} MiB"].append(usage.ru_maxrss / 1024)
    if status != 0:
        sys.exit(f"{name} ended with status {os.waitstatus_to_exitcode(status)}")


def timed(name: str, *command: str) -> None:
    os.sync()
    began = time.perf_counter()
    finish(name, subprocess.Popen(command), began)


def workspace(*words: str) -> bytes:
    return subprocess.check_output([RUN[0], "workspace", *words, "--json"])


def first_save() -> None:
    """From the end of the command that made the files to the end of sandboxctl."""
    fill = ["--input", f"{TREE}:/tree", "--", "sh", "-c", "cp -R /tree/. . && echo filled && cat"]
    process = subprocess.Popen([*RUN, *fill], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    assert process.stdin and process.stdout
    if process.stdout.readline() != b"filled\n":
        sys.exit("the workspace could not be filled")
    os.sync()
    if glob.glob(os.environ["SANDBOXCTL_HOME"] + "/workspaces/tenants/*/packs/*.pack"):
        sys.exit("a checkpoint has stored part of the tree, so this would be no first save")
    began = time.perf_counter()
    process.stdin.close()
    finish("first save", process, began)


def main() -> None:
    subprocess.run(["rsync", "-a", f"{TREE}/", f"{TREE}.copy"], check=True)
    for _ in range(ROUNDS):
        timed("tar | zstd", "bash", "-c", 'set -o pipefail; tar -cf - -C "$0" . | zstd -q > "$0.tar.zst"', TREE)
        os.remove(f"{TREE}.tar.zst")
        first_save()
        for _ in range(2):
            with open(f"{TREE}/{CHANGED}", "a") as file:
                file.write("more\n")
            timed("rsync -a", "rsync", "-a", f"{TREE}/", f"{TREE}.copy")
            timed("next run", *RUN, "--", "sh", "-c", f"echo more >> {CHANGED}")
        shown = json.loads(workspace("show", "bench"))
        if len(shown["snapshots"]) != 3:
            sys.exit("a change was not saved")
        SAMPLES["files"].append(shown["head"]["files"])
        workspace("rm", "bench")
        workspace("gc")
    print(json.dumps(SAMPLES))


if __name__ == "__main__":
    main()
