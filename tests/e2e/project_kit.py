"""A project on the host, with a workspace of its own."""

import os
import stat


def files_of(folder, less=".git"):
    """What git would see: each file's content and whether it is executable, and each link's target."""
    found = {}
    for above, folders, files in os.walk(folder):
        folders[:] = [name for name in folders if name != less]
        for name in folders + [name for name in files if name != less]:
            path = os.path.join(above, name)
            mode = os.lstat(path).st_mode
            if stat.S_ISLNK(mode):
                found[os.path.relpath(path, folder)] = os.readlink(path)
            elif stat.S_ISREG(mode):
                with open(path, "rb") as file:
                    found[os.path.relpath(path, folder)] = (file.read(), bool(mode & 0o100))
    return found


class Project:
    def __init__(self, lab, script="", folder="project", policy=None, flags=()):
        """`script` fills the folder."""
        self.lab, self.path, self.policy, self.flags = lab, lab.folder(folder), policy, list(flags)
        self.name = self.path.name
        lab.write(lab.home / ".gitconfig",
                  "[user]\nname = host\nemail = host@example.test\n[init]\ndefaultBranch = main\n")
        self.host(script)

    def host(self, script):
        return self.lab.unconfined("sh", "-ec", script, cwd=self.path).check().stdout

    def run(self, script):
        flags = ["--project", self.path, "--workspace", self.name, *self.flags]
        return self.lab.run("sh", "-ec", script, policy=self.policy, flags=flags).check()

    def command(self, verb, *arguments, **options):
        return self.lab.sandboxctl("workspace", verb, self.name, *arguments, **options)

    def changes(self, *arguments):
        return self.command("diff", "--name-status", *arguments).check().stdout.replace("\t", " ").splitlines()

    def apply(self, *arguments):
        return self.command("apply", "--json", *arguments).check().json()

    def files(self):
        return files_of(self.path)

    def read(self, name):
        return (self.path / name).read_text()


def paths(entries):
    return {entry["path"] for entry in entries}
