"""Commits made in a project's copy come back."""

import pytest
from project_kit import Project, paths

pytestmark = pytest.mark.needs("git")

REPOSITORY = "git init -q; echo 1 >a; git add -A; git commit -qm root; git branch old; git tag -am tag v1"


@pytest.mark.parametrize("kind", ["clone", "linked", "clone/sub"])
def test_commits_come_back_from_a_clone_a_linked_worktree_and_a_submodule(lab, kind):
    Project(lab, REPOSITORY, folder="lib")
    clone = Project(lab, REPOSITORY + """
        git worktree add -q ../linked; git -c protocol.file.allow=always submodule -q add ../lib sub
        git commit -qm sub; git gc -q""", folder="clone")
    project = Project(lab, folder=kind)
    start, main = project.host("git rev-parse HEAD"), clone.host("git rev-parse HEAD")
    inside = project.run("""
        git checkout -qb work; echo 2 >a; git commit -qam one; echo kept >a; git stash -q
        echo b >b; git add b; git commit -qm two; git rebase -q --force-rebase HEAD~2; git tag -d v1 >/dev/null
        echo staged >c; git add c; git rev-parse HEAD""").stdout
    diff = project.command("diff", "--name-status").check()
    assert diff.stdout == "M\ta\nA\tb\nA\tc\n" and f"A .git/refs/heads/work ({inside[:12]})" in diff.stderr

    # This rewrites the index, and changes nothing in it.
    refresh = "touch -d 2001-01-01 a; git status --short"
    assert project.host(refresh) == ""
    assert project.apply()["held"] == []
    assert project.host("git rev-parse HEAD") == inside and project.host(refresh) == "A  c\n"
    assert project.host("git fsck --no-dangling 2>&1; git tag; git branch --show-current") == "work\n"
    assert project.host("git show stash:a") == "kept\n"
    assert "commit: two" in project.host("git reflog")
    assert kind == "clone" or clone.host("git rev-parse HEAD") == main

    project.command("undo").check()
    assert project.host("git rev-parse HEAD") == start and project.host(refresh) == ""
    assert project.host("git fsck --no-dangling 2>&1; git tag; git branch --list work; git stash list") == "v1\n"

    # The host drops the objects that the undo left, and they come again.
    project.run("true")
    project.host("git gc -q --prune=now")
    project.apply()
    project.host("git fsck; git commit -qm host")
    later = project.run("git status --short; git log -3 --format=%s")
    assert later.stdout.split() == ["host", "two", "one"] and "conflict" not in later.stderr


@pytest.mark.once
def test_commits_in_a_submodule_of_the_project_come_back(lab):
    Project(lab, REPOSITORY, folder="lib")
    project = Project(lab, REPOSITORY + """
        git -c protocol.file.allow=always submodule -q add ../lib sub; git commit -qm sub""")
    project.run("cd sub; echo 2 >a; git commit -qam inner; git gc -q; cd ..; git commit -qam outer; git gc -q")
    assert project.apply()["held"] == []
    assert project.host("git status --short; git log -1 --format=%s") == "outer\n"
    assert project.host("cd sub; git fsck; git log -1 --format=%s") == "inner\n"


def test_no_commit_or_object_of_the_hosts_is_lost(lab):
    project = Project(lab, REPOSITORY + "; git pack-refs --all")
    blob = project.host("git rev-parse HEAD:a").strip()
    stored = project.path / ".git/objects" / blob[:2] / blob[2:]
    content = stored.read_bytes()
    inside = project.run(f"""echo b >b; git add b; git commit -qm sandbox; git rev-parse HEAD
                             rm -f .git/objects/{blob[:2]}/{blob[2:]}; echo junk >.git/objects/{blob[:2]}/{blob[2:]}
                             : >.git/index.lock""").stdout.strip()
    # The branch is in packed-refs on the host, so the sandbox's file replaces none.
    project.host("git commit -qm host --allow-empty; git pack-refs --all; : >.git/index.lock")
    assert "git is at work" in project.command("apply").stderr
    project.host("rm .git/index.lock")
    refused = project.command("apply")
    assert refused.status == 1 and ".git/refs/heads/main" in refused.stderr and inside[:12] in refused.stderr
    assert paths(project.apply("--skip-conflicts")["conflicts"]) == {".git/refs/heads/main"}
    assert stored.read_bytes() == content
    project.host(f"git reset -q --hard; git merge -q --no-edit {inside}; git fsck")
    assert {"host", "sandbox"} <= set(project.host("git log --format=%s").split())


@pytest.mark.once
def test_a_repository_is_neither_made_nor_removed_unless_it_is_named(lab):
    project = Project(lab, REPOSITORY)
    project.run("rm -rf .git; git init -q new; cd new; echo >a; git add a; git commit -qm new")
    assert {".git", "new/.git", "new/.git/config"} <= paths(project.apply()["held"])
    assert project.host("git fsck; git log --format=%s; ls -A new") == "root\na\n"
    assert "new/.git/config" in paths(project.apply("new/.git")["held"])
    assert project.host("cd new; git log --format=%s") == "new\n" and not (project.path / "new/.git/config").exists()


@pytest.mark.once
@pytest.mark.parametrize("version", [2, 4])
def test_commits_that_hold_a_held_back_file_wait_until_it_is_named(lab, version):
    project = Project(lab, f"""mkdir -p deep/er; echo 1 | tee deep/er/a >deep/er/.envrc; {REPOSITORY}
                               git update-index --index-version {version}; echo mine >.mcp.json""")

    def subject():
        return project.host("git log -1 --format=%s").strip()

    # The developer's own file may be committed.
    project.run("git add -A; git commit -qm own")
    assert project.apply()["held"] == [] and subject() == "own"

    project.run("echo 2 | tee a >deep/er/.envrc; git commit -qam both")
    assert paths(project.apply()["held"]) == {"deep/er/.envrc", ".git/index"} and subject() == "own"
    assert project.host("git status --short") == " M a\n"
    assert project.apply("--allow", "deep/er/.envrc")["held"] == [] and subject() == "both"
    assert project.host("git fsck; git status --short") == ""

    # Neither the diff nor `git status` would show this one.
    project.run("""echo planted >deep/er/.envrc; git commit -qam hidden; echo 3 >deep/er/.envrc
                   git update-index --assume-unchanged deep/er/.envrc""")
    held, = project.apply("--allow", "deep/er/.envrc")["held"]
    assert "another version of deep/er/.envrc" in held["reason"] and subject() == "both"
    assert project.apply("--allow", ".git/index")["held"] == [] and subject() == "hidden"

    for script in ("git update-index --split-index", "git update-index --no-split-index; ln -s x l; git add l; rm l"):
        project.run(script)
        assert ".git/index" in paths(project.apply()["held"])
