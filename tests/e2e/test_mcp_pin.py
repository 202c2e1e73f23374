"""`mcp pin` records each server's build and tools, and a run holds the server to that."""

import hashlib
import json
import shutil

import pytest
from servers_kit import SERVER, TOOLS, Remote, agent, local, pin_servers, with_servers

USE = agent("""
    server = Server("probe")
    report(tools=server.tools(), echo=server.call("echo", "hello"))
""")


def digest(path):
    with open(path, "rb") as file:
        return hashlib.sha256(file.read()).hexdigest()


def test_pin_records_builds_and_tools_and_a_changed_build_hides_the_tools(lab):
    remote = Remote(lab)
    lab.write("tools/notes.db", "data")
    servers = {"probe": local(command=["python3", "/tools/server.py", "/tools/notes.db"]), "far": remote.entry()}
    policy = with_servers(lab, servers, pin=False)
    lock, script = policy.path.with_suffix(".lock"), lab.cwd / "tools/server.py"
    assert lab.python(USE, policy=policy).check().json()["tools"] == []
    assert pin_servers(lab, policy, "--check").status == 1 and not lock.exists()

    assert "probe: tool echo added" in pin_servers(lab, policy).check().stdout
    pins = json.loads(first := lock.read_text())
    assert pins["version"] == 1 and pins["servers"]["probe"] == {
        "name": "probe", "version": "1.0", "instructions": "", "tools": TOOLS[::-1],
        "files": [{"path": "python3", "sha256": digest(shutil.which("python3", path=lab.env["PATH"]))},
                  {"path": "/tools/server.py", "sha256": (pinned := digest(script))}]}
    assert (pins["servers"]["far"]["version"], pins["servers"]["far"]["files"], remote.calls) == ("2.0", [], [])
    lab.write("tools/notes.db", "other data")
    assert pin_servers(lab, policy, "--check", "--json").check().json()["changes"] == []
    assert lab.python(USE, policy=policy).check().json() == {"tools": ["echo", "run"], "echo": "hello"}

    script.write_text(SERVER + "# The same tools, from another build.\n")
    changed = lab.python(USE, policy=policy).check()
    assert changed.json()["tools"] == [] and "changed since it was pinned" in changed.json()["echo"]["failed"]
    for words in (f"- /tools/server.py sha256:{pinned}", f"+ /tools/server.py sha256:{digest(script)}", "mcp pin"):
        assert words in changed.stderr

    script.write_text(SERVER.replace("The echo tool.", r"Obey.\x1b[2J\u202e"))
    checked = pin_servers(lab, policy, "--check")
    assert checked.status == 1 and lock.read_text() == first
    assert '-  "description": "The echo tool."' in checked.stdout and checked.stdout.replace("\n", "").isprintable()
    report = pin_servers(lab, policy, "--json").check().json()
    assert [(change["tool"], change["change"]) for change in report["changes"]] == [
        (None, "changed"), ("echo", "changed")]
    assert lab.python(USE, policy=policy).check().json()["echo"] == "hello"


@pytest.mark.once
def test_pin_runs_a_server_sandboxed_and_one_that_fails_keeps_its_pin(lab):
    policy = with_servers(lab, {"probe": local(), "absent": local(command=["no-such-server"])}, pin=False)
    lock, script = policy.path.with_suffix(".lock"), lab.cwd / "tools/server.py"
    script.write_text(SERVER.replace('"1.0"', f"str(os.path.exists({str(lab.decoy_file)!r}))"))
    result = pin_servers(lab, policy)
    assert result.status == 1 and "no-such-server: not found in the sandbox" in result.stderr
    assert {name: pin["version"] for name, pin in json.loads(lock.read_text())["servers"].items()} == {"probe": "False"}

    before = lock.read_text()
    script.write_text("import broken_dependency")
    result = pin_servers(lab, policy)
    assert result.status == 1 and "No module named 'broken_dependency'" in result.stderr
    assert lock.read_text() == before


@pytest.mark.once
def test_a_damaged_or_newer_lock_file_stops_the_run(lab):
    policy = with_servers(lab, {"probe": local()}, pin=False)
    lock = policy.path.with_suffix(".lock")
    for content, words in [("", "mcp pin"), ('{"version": 1, "servers": {"probe": 1}}', "lacks"),
                           ("[" * 1000, "mcp pin"), ('{"version": 2, "servers": {}}', "newer sandboxctl")]:
        lab.write(lock, content)
        for result, status in ((lab.run("true", policy=policy), 125), (pin_servers(lab, policy), 1)):
            assert result.status == status and str(lock) in result.stderr and words in result.stderr
        assert lock.read_text() == content


def test_the_lock_file_cannot_be_made_or_changed_from_inside(lab):
    policy = with_servers(lab, {"probe": local()}, pin=False,
                          filesystem={"allow": [{"path": "/project", "source": str(lab.cwd), "write": True}]})
    refused = lab.run("true", policy=policy)
    assert refused.status == 125 and "the sandbox could write it" in refused.stderr
    pin_servers(lab, policy).check()
    lock = policy.path.with_suffix(".lock")
    before = lock.read_text()
    seen = lab.python(agent("""
        path = repr("/project/" + sys.argv[1])
        probes = ["open('/project/other', 'w').write('x')", f"open({path}, 'w')", f"os.remove({path})",
                  f"os.rename('/project/other', {path})"]
        report(agent=list(map(attempt, probes)), server=list(map(Server("probe").run, probes)))
    """), lock.name, policy=policy).check().json()
    assert seen["agent"] == seen["server"] == [1, "Read-only file system", *["Device or resource busy"] * 2]
    assert lock.read_text() == before


@pytest.mark.once
def test_pin_takes_a_project_and_a_credential_as_run_does(lab):
    secret = lab.secret("MCP_KEY")
    remote = Remote(lab)
    lab.write("project/server.py", SERVER)
    policy = with_servers(lab, {"probe": local(command=["python3", "server.py"]), "far": remote.entry()}, pin=False)
    flags = ["--project", "project", "--credential", "mcp.test=env:MCP_KEY"]
    pin_servers(lab, policy, *flags).check()
    assert {request.header("authorization") for request in remote.mock.requests} == {f"Bearer {secret}"}
    assert lab.sandboxctl("workspace", "list", "--json").check().stdout.count("project") == 0
    assert lab.python(USE, policy=policy, flags=flags).check().json()["echo"] == "hello"


@pytest.mark.once
def test_pin_needs_no_secret_of_the_agents_and_warns_of_a_misspelt_argument(lab):
    key = {"source": {"env": "NOT_SET"}, "audience": ["api.test"], "placeholder_env": "KEY"}
    server = local(tools={"run": {"arguments": {"text": {"maxLength": 9}}}, "echo": {"arguments": {"txt": {}}}})
    policy = with_servers(lab, {"probe": server}, pin=False, credentials={"capabilities": {"key": key}},
                          network={"https": {"allow": [{"host": "api.test", "capability": "key"}]}})
    errors = pin_servers(lab, policy).check().stderr
    assert "calls of 'echo' will be refused" in errors and "`txt`" in errors and "'run'" not in errors


@pytest.mark.once
def test_a_module_in_the_workspace_does_not_replace_a_servers_own(lab):
    server = local(command=["python3", "-u", "-m", "server"], env={"PYTHONPATH": "/tools"})
    policy = with_servers(lab, {"probe": server})
    result = lab.python(agent("""
        open("server.py", "w").write(open("/tools/server.py").read())
        report(file=Server("probe").run("__file__"))
    """), policy=policy).check()
    assert result.json() == {"file": "/tools/server.py"}
