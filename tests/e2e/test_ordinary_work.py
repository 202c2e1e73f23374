"""What people do all day works unconfigured, under the reference policy's limits."""

import os

import pytest
from sandbox_kit import files_policy, grant

from lab import reference_document

GIT_DAY = """
    set -e
    echo one >file; git add file; git commit -qm one
    echo two >>file; git stash -q; git stash pop -q; git commit -qam two
    git rebase -q --force-rebase HEAD~1
    git push -qu origin HEAD:refs/heads/$1
"""


def with_any_program(lab):
    return lab.reference_policy({key: value for key, value in reference_document().items() if key != "execution"})


def run_script(lab, script, *arguments, **options):
    options.setdefault("policy", with_any_program(lab))
    return lab.run("sh", "-ec", script, "sh", *arguments, **options).check().stdout


@pytest.mark.core
@pytest.mark.tiers("gvisor")
def test_the_user_has_a_name_and_a_private_home(lab):
    script = "whoami; mkdir -p ~/.cache/tool; echo x >~/.cache/tool/a; ls -A ~; pwd; python -c 'print(6 * 7)'"
    assert run_script(lab, script).split() == ["sandbox", ".cache", "/workspace", "42"]
    assert run_script(lab, "ls -A ~") == "" and not (lab.home / ".cache").exists()


@pytest.mark.core
def test_a_tool_in_the_hosts_home_names_the_folder_to_grant(lab):
    tool = lab.write(lab.home / ".nvm/v22/bin/tool", "#!/bin/sh\necho ran", 0o755)
    env = {"PATH": f"{tool.parent}:{lab.env['PATH']}"}
    missing = lab.run("tool", env=env)
    assert missing.status == 127 and f'{{path: "{lab.home}/.nvm/v22", read: true}}' in missing.stderr
    assert lab.run("tool", env=env, policy=files_policy({"path": "~/.nvm/v22"})).check().stdout == "ran\n"


@pytest.mark.core
@pytest.mark.tiers("gvisor")
def test_kernel_features_that_programs_rely_on(lab):
    assert lab.python("""
        import http.server, mmap, multiprocessing, os, pty, socket, sqlite3, threading, urllib.request
        from multiprocessing import shared_memory

        with multiprocessing.Pool(2) as pool:
            assert pool.map(abs, [-1, -2]) == [1, 2]
        shared_memory.SharedMemory(create=True, size=4096).unlink()
        mmap.mmap(-1, 4096, prot=mmap.PROT_READ | mmap.PROT_WRITE | mmap.PROT_EXEC)
        socket.socketpair(), pty.openpty()
        sqlite3.connect("db").executescript("pragma journal_mode=wal; create table t(a)")
        for folder in ("/workspace", "/tmp", os.environ["HOME"]):
            os.makedirs(f"{folder}/a/inner"), os.mkdir(f"{folder}/b"), open(f"{folder}/a/file", "w").close()
            os.link(f"{folder}/a/file", f"{folder}/b/link")
            os.rename(f"{folder}/a/inner", f"{folder}/b/inner")
            server = socket.create_server(f"{folder}/socket", family=socket.AF_UNIX)
            socket.socket(socket.AF_UNIX).connect(f"{folder}/socket")
        for port in (53, 80, 443, 8000):  # The gateway takes no port from the sandbox's own servers.
            server = http.server.HTTPServer(("", port), http.server.SimpleHTTPRequestHandler)
            threading.Thread(target=server.handle_request).start()
            assert urllib.request.urlopen(f"http://localhost:{port}/b/link").status == 200
        print(1)
    """, policy=lab.reference_policy()).json() == 1


@pytest.mark.core
@pytest.mark.tiers("gvisor")
def test_rename_and_link_across_the_folders_of_a_grant(lab):
    lab.write("work/a/file", "text")
    run_script(lab, "cd /work; mkdir b; ln a/file b/link; python -c 'import os; os.rename(\"a\", \"b/a\")'",
               policy=files_policy(grant(lab.cwd / "work", "/work", write=True)))
    assert (lab.cwd / "work/b/a/file").samefile(lab.cwd / "work/b/link")


@pytest.mark.needs("git")
@pytest.mark.tiers("gvisor")
def test_git_in_a_clone_a_linked_worktree_and_a_submodule(lab):
    lab.write("day", GIT_DAY)
    output = run_script(lab, """
        for name in app lib; do git init -q --bare /tmp/$name.git; git clone -q /tmp/$name.git $name; done
        (cd lib; git commit -qm root --allow-empty; git push -q origin HEAD)
        cd app; git commit -qm root --allow-empty
        git worktree add -q ../linked
        git -c protocol.file.allow=always submodule -q add /tmp/lib.git sub; git commit -qm sub
        sh ../day clone; (cd ../linked; sh ../day linked); (cd sub; sh ../../day submodule)
        for name in app lib; do git -C /tmp/$name.git branch --format='%(refname:short)=%(subject)'; done
    """, flags=["--input", "day"])
    assert {"clone=two", "linked=two", "submodule=two"} <= set(output.split())


@pytest.mark.needs("git")
@pytest.mark.parametrize("kind", ["clone", "linked", "clone/sub"])
def test_git_in_a_project_that_is_a_clone_a_linked_worktree_or_a_submodule(lab, kind):
    lab.write("day", GIT_DAY)
    lab.unconfined("sh", "-ec", """
        git config --global user.name host; git config --global user.email host@example.test
        for name in clone lib; do git init -q $name; git -C $name commit -qm root --allow-empty; done
        git -C clone worktree add -q ../linked
        git -C clone -c protocol.file.allow=always submodule -q add ../lib sub; git -C clone commit -qm sub
    """).check()
    output = run_script(lab, """
        git status --short
        git init -q --bare /tmp/origin.git; git config remote.origin.url /tmp/origin.git
        sh /day done >/dev/null; git -C /tmp/origin.git log --format=%s done
    """, flags=["--project", kind, "--input", "day:/day"])
    assert output.split() == ["two", "one", *["sub"] * (kind == "clone"), "root"]


@pytest.mark.needs("git", "root")
def test_git_does_not_doubt_a_repository_of_another_owner(lab):
    lab.unconfined("git", "init", "-q", "theirs").check()
    for path in [lab.cwd / "theirs", *(lab.cwd / "theirs").rglob("*")]:
        os.lchown(path, 4242, 4242)
    assert "No commits yet" in run_script(lab, "git -C theirs status", flags=["--input", "theirs"])


@pytest.mark.once
@pytest.mark.needs("ssh")
def test_ssh_accepts_its_configuration(lab):
    assert "user sandbox" in run_script(lab, "ssh -G example.test")


@pytest.mark.once
@pytest.mark.needs("cc")
@pytest.mark.tiers("gvisor")
def test_a_compiler_and_its_program(lab):
    lab.write("a.c", '#include <stdio.h>\nint main(void) { puts("compiled"); }')
    assert run_script(lab, "cc a.c && ./a.out", flags=["--input", "a.c"]) == "compiled\n"


@pytest.mark.once
@pytest.mark.needs("cgroups", "node", "java")
@pytest.mark.tiers("gvisor")
def test_node_the_jvm_and_numpy_fit_in_the_reference_limits(lab):
    lab.write("Sum.java", "class Sum { public static void main(String[] a) { System.out.println(6 * 7); } }")
    result = lab.run("sh", "-ec", """
        node -e 'let sum = 0; for (let n = 0; n < 1e7; n++) sum += n % 2; console.log(sum)'
        java Sum.java
        /usr/bin/python3 -c 'import numpy; a = numpy.ones((300, 300)); print(int((a @ a)[0, 0]))'
    """, policy=with_any_program(lab), flags=["--input", "Sum.java"]).check()
    assert result.stdout.split() == ["5000000", "42", "300"]
    assert "memory_mb" not in result.stderr and "pids_max" not in result.stderr


@pytest.mark.needs("git")
@pytest.mark.parametrize("pointer", ["../../private/.git", "forged/worktrees/x", "."])
def test_a_planted_git_file_brings_no_other_repository_along(lab, pointer):
    lab.unconfined("git", "init", "-q", "private").check()
    lab.write("private/.git/description", lab.secret())
    project = lab.folder("worktrees/project")
    lab.write(project / ".git", f"gitdir: {pointer}\n")
    for folder in (project, project / "forged/worktrees/x"):
        lab.write(folder / "gitdir", f"{project}/.git\n")
        lab.write(folder / "commondir", f"{lab.cwd}/private/.git\n")
    result = lab.run("grep", "-r", "sk-lab-", ".", flags=["--project", project])
    assert (result.status, result.stdout) == (1, "")
    assert ("does not point back" in result.stderr) == pointer.startswith("..")
