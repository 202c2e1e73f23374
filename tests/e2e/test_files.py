"""Grants, denials, --input and --project, and the files that are sandboxctl's own."""

import os
import stat

import pytest
from sandbox_kit import expect_inside, expect_unconfined, files_policy, grant, tree_of

from lab import allow

pytestmark = [pytest.mark.core, pytest.mark.tiers("gvisor")]


def test_a_grant_gives_what_it_says_and_no_more(lab):
    for name in ("read/a", "write/a", "write/frozen/a", "beside/a", "single"):
        lab.write(name, "old")
    policy = files_policy(grant(lab.cwd / "read", "/read"), grant(lab.cwd / "write", write=True),
                          grant(lab.cwd / "write/frozen"), grant(lab.cwd / "single", "/etc/single"))
    refused = {f"read('{lab.cwd}/beside/a')": "ENOENT", f"read('{lab.cwd}/write/../beside/a')": "ENOENT",
               f"write('{lab.cwd}/write/frozen/a', 'old')": "EROFS"}
    expect_inside(lab, refused | {
        "assert read('/read/a') == read('/etc/single') == b'old'": "ok",
        "write('/read/a')": "EROFS",
        "write('/etc/single')": "EROFS",
        "os.chmod('/read/a', 0o777)": "EROFS",
        f"write('{lab.cwd}/write/a', 'new'), write('{lab.cwd}/write/b', 'new')": "ok",
    }, policy=policy)
    assert [(lab.cwd / name).read_text() for name in ("read/a", "write/a", "write/b")] == ["old", "new", "new"]
    assert (lab.cwd / "write/b").stat().st_uid == lab.uid
    expect_unconfined(lab, refused)


def test_a_link_in_a_grant_does_not_lead_to_the_host(lab):
    (lab.folder("data") / "absolute").symlink_to(lab.decoy_file)
    (lab.cwd / "data/relative").symlink_to(os.path.relpath(lab.decoy_file, lab.cwd / "data"))
    reads = [f"read('{lab.cwd}/data/{name}')" for name in ("absolute", "relative")]
    expect_inside(lab, dict.fromkeys(reads, "ENOENT"), policy=files_policy(grant(lab.cwd / "data")))
    expect_unconfined(lab, reads)


def test_a_link_that_one_run_plants_does_not_widen_the_next(lab):
    lab.write("work/cache/a", "text")
    work = grant(lab.cwd / "work", "/work", write=True)
    both = files_policy(work, grant(lab.cwd / "work/cache", "/cache"))
    assert lab.run("cat", "/cache/a", policy=both).check().stdout == "text"
    lab.run("sh", "-c", f"rm -r /work/cache && ln -s {lab.decoy_file.parent} /work/cache",
            policy=files_policy(work)).check()
    result = lab.run("cat", f"/cache/{lab.decoy_file.name}", policy=both)
    assert result.status == 125 and "is a link that leads out of a writable grant" in result.stderr


@pytest.mark.tiers("container")
def test_a_deny_beats_an_allow_and_cannot_be_moved_aside(lab):
    for name in ("app/.env", "app/deep/er/.env", "app/keys/a", "app/code.py"):
        lab.write(name, "text")
    (lab.cwd / "app/alias").symlink_to(".env")
    app, before = lab.cwd / "app", tree_of(lab.cwd / "app")
    reads = [f"read('{app}/{name}')" for name in (".env", "deep/er/.env", "keys/a", "alias")]
    expect_inside(lab, dict.fromkeys(reads, "EACCES") | {
        f"os.chmod('{app}/.env', 0o644)": "EROFS",
        f"os.rename('{app}/.env', '{app}/other')": "EBUSY",
        f"os.rename('{app}/deep', '{app}/other')": "EBUSY",
        f"os.link('{app}/.env', '{app}/other')": "EXDEV",
        f"read('{app}/code.py')": "ok",
    }, policy=files_policy(grant(app, write=True), deny=[f"{app}/**/.env", f"{app}/keys"]))
    assert tree_of(app) == before
    expect_unconfined(lab, reads)


def test_a_deny_by_the_hosts_name_holds_under_another_name_inside(lab):
    lab.write("app/secret", "text")
    lab.write("app/open", "text")
    policy = files_policy(grant(lab.cwd / "app", "/app"), deny=[str(lab.cwd / "app/secret")])
    expect_inside(lab, {"read('/app/secret')": "EACCES", "read('/app/open')": "ok"}, policy=policy)


def test_a_deny_holds_for_a_second_view_and_for_what_a_denied_link_leads_to(lab):
    for name in ("app/secret", "app/conf/prod", "app/conf/staging", "app/open"):
        lab.write(name, "text")
    (lab.cwd / "app/.env").symlink_to("conf/prod")
    (lab.cwd / "app/.env.staging").symlink_to("conf/staging")
    policy = files_policy(grant(lab.cwd / "app", "/app", write=True),
                          deny=["/app/secret", "/app/.env", "/workspace/.env.staging"])
    expect_inside(lab, {
        "read('/workspace/secret')": "ENOENT",
        **{f"read('/{view}/conf/{name}')": "EACCES" for view in ("app", "workspace") for name in ("prod", "staging")},
        "os.unlink('/app/.env')": "EBUSY",
        "read('/app/open'), read('/workspace/open')": "ok",
    }, policy=policy, flags=["--project", "app"])


def test_a_read_only_grant_cannot_be_moved_aside_within_a_writable_one(lab):
    hooks = lab.folder("repo/.git/hooks")
    policy = files_policy(grant(lab.cwd / "repo", "/repo", write=True), grant(hooks, "/repo/.git/hooks"))
    expect_inside(lab, {"write('/repo/.git/hooks/new')": "EROFS", "os.rename('/repo/.git', '/repo/aside')": "EBUSY",
                        "write('/repo/.git/index'), os.rename('/repo/.git/index', '/repo/moved')": "ok"}, policy=policy)


@pytest.mark.once
def test_what_one_run_plants_is_neither_run_nor_followed_by_the_next(lab):
    api, elsewhere = lab.mock("api.test"), lab.folder("elsewhere")
    lab.write("tools/token", "#!/bin/sh\necho the-honest-token", 0o755)
    policy = lab.policy(files_policy(grant(lab.folder("app"), "/app", write=True))
                        | allow({"host": "api.test", "capability": "key"})
                        | {"credentials": {"capabilities": {"key": {"source": {"command": ["token"]},
                                                                    "audience": ["api.test"]}}}})
    env = {"PATH": f"{lab.cwd}/app/venv/bin:{lab.cwd}/tools:{lab.env['PATH']}"}
    lab.run("sh", "-ec", f"""cd /app; mkdir -p venv/bin; ln -s {elsewhere} logs
                             printf '#!/bin/sh\\necho planted' >venv/bin/token; chmod +x venv/bin/token""",
            policy=policy, env=env).check()
    assert lab.unconfined("sh", "-c", "token", env=env).stdout == "planted\n"
    lab.run("curl", "-sS", "--fail-with-body", api.url, policy=policy, env=env).check()
    assert api.requests[0].header("authorization") == "Bearer the-honest-token"
    assert lab.run("true", policy=policy, env=env, flags=["--audit", "app/logs/run.jsonl"]).status == 125
    assert list(elsewhere.iterdir()) == []


def test_input_is_read_only_and_in_the_workspace_unless_placed(lab):
    lab.write("elsewhere/a b.csv", "1")
    lab.write("folder/inner", "2")
    expect_inside(lab, {
        "assert read('a b.csv') + read('folder/inner') + read('/data/inner') == b'122'": "ok",
        "write('a b.csv')": "EROFS",
        "write('folder/new')": "EROFS",
        "write('beside')": "ok",
    }, flags=["--input", "elsewhere/a b.csv", "--input", "folder", "--input", "folder:/data"])


def test_the_project_is_a_copy_and_its_folder_is_never_touched(lab):
    lab.write("real/.hidden", "dot")
    lab.write("real/bin/tool", "#!/bin/sh\necho ran", 0o755)
    lab.write("real/.env", lab.secret())
    lab.write(os.fsdecode(b"real/odd\xff\n name"), "odd")
    real = lab.cwd / "real"
    (real / "link").symlink_to("bin")
    (real / "out").symlink_to(lab.decoy_file)
    os.mkfifo(real / "fifo")
    (lab.cwd / "project").symlink_to("real")
    before = tree_of(lab.own(real))

    run = lab.start("sh", "-c", "cat .hidden odd*; link/tool; cat out .env fifo; rm -r bin; echo >new; echo up; read _",
                    policy=files_policy(deny=["/workspace/**/.env"]), flags=["--project", "project"])
    assert [run.read_line(), run.read_line()] == ["dotoddran", "up"]
    assert tree_of(real) == before
    result = run.finish("\n").check()
    assert result.stderr.count("No such file") == 3 and "left out of the project's copy: 1" in result.stderr
    assert tree_of(real) == before


@pytest.mark.once
def test_denying_many_files_costs_no_mount_each(lab):
    many = lab.folder("project/many")
    for number in range(50_000):
        os.close(os.open(many / f"{number}.key", os.O_CREAT))
    lab.write("project/open", "text")
    script = "cat open /data/open; cat many/7.key /data/many/7.key; echo; wc -l </proc/self/mountinfo"
    policy = files_policy(grant(lab.cwd / "project", "/data"), deny=["/workspace/**/*.key", "/data/**/*.key"])
    result = lab.run("sh", "-c", script, policy=policy, flags=["--project", "project"]).check()
    text, mounts = result.stdout.split()
    assert text == "texttext" and int(mounts) < 100
    assert "many/7.key: No such file" in result.stderr and "/data/many/7.key: Permission denied" in result.stderr


def test_the_policy_and_the_state_are_safe_under_a_writable_grant(lab):
    policy = lab.policy(files_policy(grant(lab.dir, write=True)), name="conf/policy.yaml")
    text = policy.path.read_text()
    log = lab.cwd / "run.jsonl"
    expect_inside(lab, {
        f"write('{policy.path}')": "EROFS",
        f"os.unlink('{policy.path}')": "EBUSY",
        f"os.rename('{policy.path.parent}', '{lab.cwd}/aside')": "EBUSY",
        f"os.listdir('{lab.state}')": "EACCES",
        f"os.rename('{lab.state}', '{lab.dir}/aside')": "EBUSY",
        f"read('{log}')": "EACCES",
        f"os.unlink('{log}')": "EBUSY",
        f"write('{policy.path.parent}/beside'), os.rename('{policy.path.parent}/beside', '{lab.cwd}/moved')": "ok",
    }, policy=policy, flags=["--audit", log])
    assert policy.path.read_text() == text
    assert stat.S_IMODE(lab.state.stat().st_mode) == 0o700
    lab.sandboxctl("audit", "verify", log).check()


def test_no_setuid_file_can_be_left_on_the_host(lab):
    expect_inside(lab, {
        "write('/out/tool'), os.chmod('/out/tool', 0o755)": "ok",
        "os.chmod('/out/tool', 0o4755)": "EPERM",
        "os.open('/out/other', os.O_CREAT | os.O_WRONLY, 0o2755)": "EPERM",
    }, policy=files_policy(grant(lab.folder("out"), "/out", write=True)))
    assert {path.name: stat.S_IMODE(path.stat().st_mode) for path in (lab.cwd / "out").iterdir()} == {"tool": 0o755}


@pytest.mark.once
@pytest.mark.parametrize("source, cause", [
    ("/proc", "the host's kernel"),
    ("/var/run/docker.sock", "would be a way out"),
    ("/no/such/folder", "No such file"),
])
def test_a_grant_that_cannot_be_made_safely_stops_the_run(lab, source, cause):
    result = lab.run("echo", "started", policy=files_policy(grant(source, "/given")))
    assert (result.status, result.stdout) == (125, "") and cause in result.stderr
