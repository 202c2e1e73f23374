"""--project from run to run, and `workspace diff`, `apply` and `undo`."""

import os
import shutil
import stat

import pytest
from project_kit import Project, files_of, paths
from sandbox_kit import files_policy, tree_of

pytestmark = pytest.mark.needs("git")

MIXED = r"""
    mkdir -p lib/deep gone swap; seq 100 >lib/deep/numbers; seq 200 260 >lib/edited; echo a >gone/a; echo s >swap/s
    printf 'def f():\n1\n2\n3\n4\n5\n6\n7\n8\nend' >code.py; echo tool >tool; echo t >'two words'; echo k >kind
    printf '\0\1\2' >blob; ln -s tool link; echo private >private; chmod 600 private; echo file >grows
"""
MIXED_CHANGES = r"""
    mv lib src; echo more >>src/edited; rm -r gone swap; echo now a file >swap; sed -i 's/^6/six/' code.py
    chmod +x tool; echo u >>'two words'; ln -sf tool kind; head -c 70000 /usr/bin/git >blob; ln -sfn code.py link
    echo new >>private; rm grows; mkdir grows empty; echo inner >grows/inner; : >nothing
    printf 'odd\r\n' >"$(printf 'odd\377\n\033[31m"name')"
"""


@pytest.mark.core
def test_the_diff_is_gits_and_an_apply_can_be_undone(lab):
    project = Project(lab, MIXED)
    before, whole = project.files(), tree_of(project.path)
    for name in ("twin", "patched"):
        lab.own(lab.cwd / shutil.copytree(project.path, lab.cwd / name, symlinks=True))
    twin = Project(lab, f"git init -q; git add -A; git commit -qm base\n{MIXED_CHANGES}\ngit add -A", folder="twin")
    assert "workspace apply project" in project.run(MIXED_CHANGES).stderr

    for form in ([], ["--name-status"], ["--name-only"], ["--no-renames"], ["--unified=1"]):
        gits = lab.unconfined("git", "diff", "--cached", *form, cwd=twin.path).check().stdout_bytes
        assert project.command("diff", *form).check().stdout_bytes == gits
    table = project.command("diff", "--stat").check().stdout
    assert "{lib => src}/edited" in table and table.endswith(twin.host("git diff --cached --shortstat"))
    listed = {entry["path"]: entry for entry in project.command("diff", "--json").check().json()["files"]}
    assert (listed["src/edited"]["old_path"], listed["src/edited"]["added"]) == ("lib/edited", 1)
    assert listed["blob"]["binary"]
    assert project.changes("tool", "gone") == ["D gone/a", "M tool"]
    patch = project.command("diff", "--binary").check().stdout_bytes
    lab.unconfined("git", "apply", input=patch, cwd=lab.cwd / "patched").check()
    assert files_of(lab.cwd / "patched") == twin.files()

    assert not project.apply("--dry-run")["written"] and tree_of(project.path) == whole
    project.apply()
    assert project.files() == twin.files() and project.changes() == []
    assert (project.path / "empty").is_dir() and not (project.path / "lib").exists()
    assert stat.S_IMODE((project.path / "private").stat().st_mode) == 0o600

    project.command("undo").check()
    assert project.files() == before and set(tree_of(project.path)) == set(whole)
    assert project.command("diff", "--binary").check().stdout_bytes == patch
    assert "no apply to undo" in project.command("undo").stderr


def test_a_later_run_keeps_unapplied_work_and_takes_in_the_hosts(lab):
    project = Project(lab, "for name in mine theirs both same removed; do echo base >$name; done")
    project.run("echo sandbox | tee mine both >added; echo agreed >same")
    project.host("echo host | tee theirs both >new; echo agreed >same; rm removed")
    assert project.changes() == ["A added", "M both", "M mine", "M same"]
    second = project.run("cat mine theirs both new added; ls")
    assert second.stdout.split() == "sandbox host sandbox host sandbox added both mine new same theirs".split()
    assert "keeps its own version: both\n" in second.stderr
    assert "taken in from the host: new, removed, theirs" in second.stderr
    assert project.changes() == ["A added", "M both", "M mine"]

    before = tree_of(project.path)
    refused = project.command("apply")
    assert refused.status == 1 and "not written: M both" in refused.stderr and tree_of(project.path) == before
    assert paths(project.apply("mine")["files"]) == {"mine"}
    assert paths(project.apply("--skip-conflicts")["conflicts"]) == {"both"} and project.read("both") == "host\n"
    project.apply("--overwrite", "both")
    assert project.read("both") == "sandbox\n" and project.changes() == []

    project.command("undo").check()
    project.host("echo edited >added")
    assert project.read("both") == "host\n" and project.command("undo").status == 1
    assert "keeps its own version: both\n" in project.run("grep -q edited added").stderr


@pytest.mark.once
def test_the_hosts_edits_never_look_like_the_sandboxs(lab):
    project = Project(lab, "echo 1 >a; echo 1 >b")
    project.run("echo 2 >a")
    first = project.command("diff", "--json").check().json()["to"]
    project.host("echo 2 >b")
    project.run("echo 3 >a")
    last = project.command("diff", "--json").check().json()["to"]
    assert project.changes(first[:12], last[:12]) == ["M a", "M b"]
    lab.sandboxctl("workspace", "fork", project.name, "fork").check()
    project.command("rollback", first).check()
    lab.sandboxctl("workspace", "gc").check()
    assert project.changes() == ["M a"]
    assert lab.sandboxctl("workspace", "diff", "fork", "--name-only").check().stdout == "a\n"
    project.apply()
    assert (project.read("a"), project.read("b")) == ("2\n", "2\n")

    other = lab.run("true", flags=["--project", lab.folder("other"), "--workspace", project.name])
    assert other.status == 125 and f"is of the project {project.path}" in other.stderr
    for arguments in (["diff", "nonsense"], ["apply", "b"], ["apply", "../other"], ["apply", "/etc/passwd"]):
        assert project.command(*arguments).status == 1


def test_what_is_not_saved_or_is_denied_comes_afresh_and_is_never_removed(lab):
    project = Project(lab, """mkdir -p src/conf docs; for name in src/a src/conf/c src/conf/.env src/x.log docs/d README
                              do echo 1 >$name; done; git init -q; git add -A; git commit -qm base""")
    project.policy = files_policy(deny=["/workspace/**/.env"]) | {
        "persistence": {"save": ["/workspace/src"], "discard": ["/workspace/**/*.log"]}}
    first = project.run("""git log -1; if ls src/conf/.env; then exit 9; fi
                           echo 2 | tee src/a README; rm -r docs src/conf src/x.log""")
    assert "leaves them out: 1 file (README)" in first.stderr
    assert project.changes() == ["M src/a", "D src/conf/c"]
    project.host("echo host >docs/d")
    second = project.run("cat src/a README docs/d src/x.log; git log -1 --format=%s")
    assert second.stdout.split() == ["2", "1", "host", "1", "base"]
    project.apply()
    assert set(project.files()) == {"src/a", "src/conf/.env", "src/x.log", "docs/d", "README"}

    project.policy = None
    project.run("cat README docs/d src/conf/.env")
    assert project.changes() == []
    # A run that has no project, and saves less.
    lab.run("sh", "-c", "echo 3 >src/a", policy={"persistence": {"save": ["/workspace/src/a"]}},
            flags=["--workspace", project.name]).check()
    assert project.changes() == ["M src/a"]


@pytest.mark.once
def test_under_the_reference_policy_a_save_is_reviewed_and_approved_before_it_is_applied(lab):
    project = Project(lab, "mkdir src; echo 1 >src/a; echo 1 >README", policy=lab.reference_policy())
    flags = ["--project", project.path, "--workspace", project.name]
    assert "not saved" not in lab.python("open('README').read()", policy=project.policy, flags=flags).check().stderr
    assert project.changes() == []
    lab.python("open('src/a', 'w').write('2\\n')", policy=project.policy, flags=flags)
    assert project.changes() == project.changes("pending") == ["M src/a"]
    assert project.command("apply").status == 1 and project.read("src/a") == "1\n"
    waiting, = lab.sandboxctl("approvals", "list", "--json").check().json()
    lab.sandboxctl("approvals", "approve", waiting["id"]).check()
    project.apply()
    assert project.files() == {"src/a": (b"2\n", False), "README": (b"1\n", False)}


@pytest.mark.once
def test_an_apply_tells_of_a_killed_runs_work(lab):
    project = Project(lab, "echo 1 >a")
    run = lab.start("sh", "-c", "echo 2 >a; echo written; read _",
                    flags=["--project", project.path, "--workspace", project.name])
    assert run.read_line() == "written"
    run.kill()
    run.finish()
    assert "workspace recover project" in project.command("apply").check().stderr and project.read("a") == "1\n"
    project.command("recover").check()
    assert "recover" not in project.command("apply").check().stderr and project.read("a") == "2\n"


@pytest.mark.once
def test_a_workspace_with_no_project_shows_its_last_save_and_a_terminal_gets_no_escape(lab):
    for script in ("echo one >a", r"printf '\033]0;title\007\tx\r\n' >>a; echo >$(printf 'b\033[2J')"):
        lab.run("sh", "-c", script, flags=["--workspace", "plain"]).check()
    assert b"\n one\n+\x1b]0;title\x07\tx\r\n" in lab.sandboxctl("workspace", "diff", "plain").check().stdout_bytes
    outer, inner = os.openpty()
    lab.start_sandboxctl("workspace", "diff", "plain", stdout=inner, env={"NO_COLOR": "1"}).wait()
    os.close(inner)
    shown = b""
    while b"+++ \"b/b" not in shown:
        shown += os.read(outer, 65536)
    os.close(outer)
    assert b"\x1b" not in shown and b"+\\x1b]0;title\\x07\tx\\x0d" in shown and b'"b/b\\033[2J"' in shown
    lab.run("sh", "-c", "echo >~/notes", policy={"persistence": {"home": ["notes"]}},
            flags=["--workspace", "plain"]).check()
    assert "--home" in lab.sandboxctl("workspace", "diff", "plain").check().stderr
    assert lab.sandboxctl("workspace", "diff", "plain", "--home", "--name-only").check().stdout == "notes\n"
    assert "has no project" in lab.sandboxctl("workspace", "apply", "plain").stderr


@pytest.mark.core
def test_an_apply_leaves_a_decoy_unread_and_unchanged_and_a_fifo_does_not_hang_it(lab):
    outside = lab.folder("outside")
    project = Project(lab, f"""mkdir moved; for name in moved/decoy linked fifo; do echo base >$name; done
                               echo base | tee {outside}/decoy >{outside}/hard
                               ln {outside}/hard hard; ln -s {outside} way""")
    project.run(f"""for name in moved/decoy moved/new linked fifo hard; do echo sandbox >$name; done
                    rm way; mkdir way; echo sandbox >way/decoy; ln -s {outside}/decoy out; truncate -s 40M sparse""")
    project.host(f"rm -r moved linked fifo; ln -s {outside} moved; ln -s {outside}/decoy linked; mkfifo fifo")
    os.utime(outside / "decoy", ns=(1, 2))
    assert "Binary files /dev/null and b/sparse differ" in project.command("diff").check().stdout
    report = project.apply("--skip-conflicts")
    assert paths(report["conflicts"]) == {"moved/decoy", "moved/new", "linked", "fifo"}
    assert paths(report["held"]) == {"out"}
    assert project.read("hard") == project.read("way/decoy") == "sandbox\n" and not (project.path / "way").is_symlink()
    assert (project.path / "sparse").stat().st_blocks == 0
    project.apply("linked", "--overwrite", "linked")
    assert (outside / "decoy").stat().st_atime_ns == 1
    assert files_of(outside) == {"decoy": (b"base\n", False), "hard": (b"base\n", False)}
    assert (outside / "decoy").stat().st_atime_ns != 1

    project.host(f"mv {project.path} {lab.cwd}/aside; ln -s {outside} {project.path}")
    assert project.command("apply", "--skip-conflicts").status == 1 and len(files_of(outside)) == 2


@pytest.mark.once
@pytest.mark.needs("root")
def test_under_root_files_belong_to_the_projects_owner(lab):
    project = Project(lab, "echo 1 >old; echo 1 >other; echo 1 >removed")
    for path in [project.path, *project.path.iterdir()]:
        os.chown(path, *((4343, 4343) if path.name in ("other", "removed") else (4242, 4244)))
    project.run("echo 2 | tee old other; mkdir -p a/b; echo >a/b/new; ln -s old link; rm removed")
    project.apply()
    owners = {path.name: (path.lstat().st_uid, path.lstat().st_gid) for path in project.path.rglob("*")}
    assert owners == dict.fromkeys(["old", "a", "b", "new", "link"], (4242, 4244)) | {"other": (4343, 4343)}
    project.command("undo").check()
    assert (project.path / "removed").stat().st_uid == 4343


@pytest.mark.once
def test_an_apply_that_runs_out_of_room_changes_nothing(lab):
    lab.mount("tmpfs", lab.folder("project"), "tmpfs", "size=1m")
    lab.own(lab.cwd / "project")
    project = Project(lab, "echo 1 >removed; for n in $(seq 130); do echo 1 >$n; done")
    before = project.files()
    project.run("rm removed; for n in $(seq 130); do echo 2 >$n; done; mkdir z; head -c 2000000 /dev/urandom >z/big")
    result = project.command("apply")
    assert result.status == 1 and "nothing was changed" in result.stderr and "No space left" in result.stderr
    assert project.files() == before and not (project.path / "z").exists()
    assert paths(project.apply("1", "removed")["files"]) == {"1", "removed"} and project.read("1") == "2\n"


@pytest.mark.ways("user-direct")
def test_what_cannot_be_written_leaves_the_project_and_the_workspace_usable(lab):
    project = Project(lab, "mkdir closed; echo 1 | tee a >closed/b; chmod 555 closed")
    before = project.files()
    project.run("""echo 2 >a; chmod 755 closed; echo 2 | tee closed/b >closed/new
                   python3 -c "import os; [(os.mkdir('d' * 200), os.chdir('d' * 200)) for _ in range(30)]" """)
    result = project.command("apply")
    assert result.status == 1 and "nothing was changed: closed/b" in result.stderr
    assert project.files() == before and sorted(os.listdir(project.path)) == ["a", "closed"]
    project.run("rm -r ddd*")
    project.host("chmod 755 closed")
    assert paths(project.apply()["files"]) == {"a", "closed/b", "closed/new"}
