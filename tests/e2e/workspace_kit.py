"""What the tests of kept workspaces share."""

import pytest

KEPT = ["--workspace", "w"]
BOUNDED = {"sandbox": {"workspace": {"max_bytes": 32 << 20}}}
EITHER_FOLDER = pytest.mark.parametrize("base", [{}, BOUNDED], ids=["plain", "bounded"])

# Prints all that a snapshot should keep of the workspace.
SURVEY = """
import hashlib, json, os, stat
found, inodes = {}, {}
for folder, folders, files in os.walk(b"."):
    for name in sorted(folders + files):
        path = os.path.join(folder, name)
        status = os.lstat(path)
        row = [oct(status.st_mode), status.st_mtime_ns]
        if stat.S_ISLNK(status.st_mode):
            row.append(os.readlink(path).hex())
        elif stat.S_ISREG(status.st_mode) and status.st_mode & 0o400:
            row += [hashlib.sha256(open(path, "rb").read()).hexdigest(), status.st_nlink, status.st_blocks < 4096]
        found[path.hex()] = row
print(json.dumps(found))
"""


def shell(lab, script, policy=None, flags=(), **options):
    return lab.run("sh", "-ec", script, policy=policy, flags=[*KEPT, *flags], **options)


def start_shell(lab, script, policy=None, flags=()):
    """Returns once the script has run. The sandbox then waits for a line."""
    running = lab.start("sh", "-ec", f"{script}; echo ready; read line", policy=policy, flags=[*KEPT, *flags])
    assert running.read_line() == "ready"
    return running


def files_in(lab, policy=None, flags=()):
    return shell(lab, "find . -type f | cut -c3- | sort", policy, flags).check().stdout.split()


def waiting(lab):
    return lab.sandboxctl("approvals", "list", "--json").json()
