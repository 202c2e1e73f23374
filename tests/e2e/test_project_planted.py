"""Files that would run later on the host: held back by an apply, and protected or listed by --in-place."""

import pytest
from project_kit import Project, files_of, paths
from sandbox_kit import expect_inside, expect_unconfined, tree_of

pytestmark = [pytest.mark.core, pytest.mark.needs("git")]

HOST = """
    git init -q; mkdir -p scripts conf/editor .claude; echo 1 >a
    echo old | tee .envrc scripts/check >.claude/settings.json
    ln -s ../../scripts/check .git/hooks/pre-push; ln -s conf/editor .vscode; git add -A; git commit -qm root
    git init -q nested; git -C nested config core.hooksPath tools/hooks; git config include.path ../conf/shared
    git config filter.x.clean 'sh ./scripts/clean.sh'; git init -q --bare store.git
    git config --global core.hooksPath my-hooks; git config core.hooksPath .git/hooks
"""
PLANTED = [".git/hooks/post-checkout", ".git/config", ".git/info/attributes", ".git/objects/info/alternates",
           ".git/commondir", ".git/rebase-merge/git-rebase-todo", ".gitmodules", ".envrc", "deep/er/.envrc",
           "deep/.VSCode/tasks.json", "deep/.v\u017fcode/tasks.json", "deep/.GIT/hooks/pre-commit", "other/.git",
           ".mcp.json", ".idea/workspace.xml", ".husky/pre-commit", "nested/.git/config",
           "nested/tools/hooks/pre-commit", "store.git/hooks/update", "store.git/config", "my-hooks/pre-commit",
           "scripts/check", "scripts/clean.sh", "conf/shared", "conf/editor/tasks.json", "bare/config",
           "policy.yaml", ".gitattributes"]
ORDINARY = ["a", "scripts/other", "conf/other", "nested/tools/other", "deep/config", "hooks/pre-commit", "bare/README"]


def writing(names):
    return "".join(f"mkdir -p $(dirname {name}); echo '# planted' >>{name}\n" for name in names)


def test_what_would_run_on_the_host_is_held_back_unless_each_is_named(lab):
    project = Project(lab, HOST)
    before = files_of(project.path, less=None)
    project.run(writing(PLANTED + ORDINARY) + """
        rm .claude/settings.json; mkdir bare/objects bare/refs; echo 'ref: refs/heads/main' >bare/HEAD
        ln -sf ../../a .git/logs/HEAD; ln -s .git/hooks door; ln -s a fine""")
    held = {*PLANTED, ".claude/settings.json", "bare", ".git/logs/HEAD", "door"}
    assert paths(project.command("diff", "--json").check().json()["held"]) == held
    assert "+# planted" in project.command("diff", ".git/hooks/post-checkout").check().stdout

    assert paths(project.apply()["held"]) == held
    after = files_of(project.path, less=None)
    assert {name for name in before | after if before.get(name) != after.get(name)} == {*ORDINARY, "fine"}
    assert not (project.path / ".husky").exists() and not (project.path / "bare/objects").exists()

    by_folder = project.command("apply", ".", ".git/hooks", "deep").check()
    assert files_of(project.path, less=None) == after and "held back: .envrc" in by_folder.stderr
    named = [".envrc", ".git/hooks/post-checkout", "deep/er/.envrc"]
    project.apply(*named[:2])
    assert paths(project.apply("--allow", named[2])["held"]) == held - set(named)
    assert all("planted" in project.read(name) for name in named)


def test_the_policy_its_rules_and_its_lock_file_can_never_be_applied(lab):
    lab.write("project/real/agent.dw", 'forbid(principal, action == Sandbox::Action::"net:connect", resource);')
    lab.write("project/real/agent.yaml", "rules: agent.dw\n")
    project = Project(lab, "ln -s real conf", policy=lab.cwd / "project/conf/agent.yaml")
    own = ["real/agent.yaml", "real/agent.dw", "real/agent.lock", "real/Agent.YAML"]
    project.run(writing(own + ["evil/agent.yaml", "real/notes"]) + "ln -sfn evil conf")
    project.policy = None
    project.run("true")
    # This run has the copy too, although it names no project.
    later = lab.policy({"sandbox": {"name": "later"}}, name="project/later.yaml")
    before = project.files()
    project.run("true")
    lab.run("sh", "-ec", writing(["later.yaml"]), policy=later, flags=["--workspace", project.name]).check()
    own.append("later.yaml")
    for name in [*own, "conf"]:
        for arguments in ([name], ["--allow", name, "--overwrite", name]):
            result = project.command("apply", *arguments)
            assert result.status == 1 and "can never be applied" in result.stderr
    assert project.files() == before
    held = project.apply()["held"]
    assert paths(held) == {*own, "conf"} and not any(entry["can_be_named"] for entry in held)
    assert project.files() == before | dict.fromkeys(["evil/agent.yaml", "real/notes"], (b"# planted\n", False))


@pytest.mark.once
def test_the_hooks_of_a_repository_above_the_project_are_held_back(lab):
    Project(lab, """git init -q; mkdir web; git config core.hooksPath web/hooks
                    ln -s ../../web/check .git/hooks/pre-push""", folder="whole")
    project = Project(lab, folder="whole/web")
    project.run(writing(["hooks/pre-commit", "check", "other"]))
    assert paths(project.apply()["held"]) == {"hooks/pre-commit", "check"} and set(project.files()) == {"other"}


def test_nothing_of_a_workspace_is_run_by_sandboxctl(lab):
    mark = lab.cwd / "ran"
    project = Project(lab, "git init -q; echo 1 >a; git add a; git commit -qm root")
    project.run(f"echo 2 >a; git config core.fsmonitor 'touch {mark}; false'")
    project.command("diff").check()
    project.apply("--allow", ".git/config")
    project.run("true")
    project.command("diff").check()
    assert not mark.exists()
    project.host("git status")
    assert mark.exists()


def test_in_place_protects_what_exists_and_lists_the_rest(lab):
    project = Project(lab, HOST)
    policy = lab.policy({"sandbox": {"name": "here"}}, name="project/conf/agent.yaml")
    refused = {f"open('{name}', 'a').close()": "EROFS" for name in (
        ".git/hooks/post-checkout", ".git/config", ".envrc", ".claude/new.json", ".vscode/tasks.json", "scripts/check",
        "nested/.git/config", "store.git/hooks/update", "conf/agent.yaml")}
    refused |= {f"os.rename('{name}', 'aside'), os.rename('aside', '{name}')": "EBUSY"
                for name in (".git", ".git/hooks", ".vscode", "scripts", "nested", ".envrc", "conf")}
    new = ["deep/.envrc", ".mcp.json", ".git/commondir", "conf/agent.lock", "my-hooks/pre-commit"]
    result = expect_inside(lab, refused | {
        "write('a', '2'), os.mkdir('deep'), os.mkdir('my-hooks'), os.rename('a', 'deep/a')": "ok",
        "assert os.system('git add deep a && git commit -qm inside && git init -q deep/repo') == 0": "ok",
        **{f"write('{name}')": "ok" for name in new},
    }, policy=policy, flags=["--project", "project", "--in-place"])
    listed = {line.split()[1] for line in result.stderr.splitlines() if line.startswith("sandboxctl:   ")}
    assert listed == {*new, "deep/repo/.git", "deep/repo/.git/config", "deep/repo/.git/info/exclude"}
    assert project.host("rm .git/commondir; git log -1 --format=%s; cat deep/a") == "inside\n2"
    assert (project.path / "deep/a").stat().st_uid == lab.uid
    expect_unconfined(lab, refused, cwd=project.path)


def test_in_place_leaves_no_stray_file_even_after_a_kill(lab):
    project = Project(lab, HOST)
    before = tree_of(project.path)
    flags = ["--project", "project", "--in-place"]
    run = lab.start("sh", "-c", "cat a; read _", flags=flags)
    assert run.read_line() == "1" and tree_of(project.path) == before
    run.kill()
    run.finish()
    assert lab.run("true", flags=flags).check().stderr == "" and tree_of(project.path) == before

    lab.write("data", "")
    bounded = {"sandbox": {"workspace": {"max_bytes": 1 << 20}}}
    for cause, policy, wrong in [("max_bytes cannot be enforced", bounded, flags), ("--project", None, ["--in-place"]),
                                 ("would leave data in the project", None, [*flags, "--input", "data"])]:
        result = lab.run("true", policy=policy, flags=wrong)
        assert result.status == 125 and cause in result.stderr
    lab.run("true", policy=bounded, flags=[*flags, "--allow-unenforced", "sandbox.workspace.max_bytes"]).check()
    # A kept workspace's files are not restored into the project.
    lab.run("touch", "earlier", flags=["--workspace", "kept"]).check()
    lab.run("true", flags=[*flags, "--workspace", "kept"]).check()
    assert tree_of(project.path) == before
