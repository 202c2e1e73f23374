"""Each local MCP server runs in a sandbox of its own, with no more than the agent has."""

import json
import os
import signal

import pytest
from image_kit import busybox, import_image, layout_of, member, tar
from servers_kit import agent, local, pin_servers, with_servers

from lab import allow, wait_until

DATA = {"path": "/data", "source": "data"}


@pytest.mark.core
@pytest.mark.tiers("gvisor")
@pytest.mark.parametrize("workspace", [{}, {"max_bytes": 1 << 20}], ids=["folder", "tmpfs"])
def test_a_server_has_the_agents_files_and_nothing_else_of_the_agents(lab, workspace):
    api = lab.mock("api.test")
    lab.secret("API_KEY")
    lab.write("data/open", "open")
    lab.write("data/.env", lab.secret())
    policy = with_servers(
        lab, {"probe": local(env={"OWN": "its own"})}, sandbox={"workspace": workspace, "env": {"AGENTS": "1"}},
        filesystem={"allow": [DATA], "deny": ["/data/.env"]}, **allow({"host": "api.test", "capability": "key"}),
        credentials={"capabilities": {"key": {"source": {"env": "API_KEY"}, "audience": ["api.test"],
                                              "inject": "bearer", "placeholder_env": "API_KEY"}}})
    result = lab.python(agent("""
        open("from-agent", "w").write("a"), open("/tmp/agents", "w")
        listener = socket.create_server(("127.0.0.1", 7000))
        server, url = Server("probe"), os.environ["SANDBOX_MCP_URL"]
        probes = ["open('from-agent').read()", "open('/data/open').read()", "open('/data/.env').read()",
                  "os.path.exists('/tmp/agents')", "bool(socket.create_connection(('127.0.0.1', 7000)))",
                  f"bool(fetch('{url}/probe') or 1)", "bool(fetch('https://api.test/') or 1)",
                  "os.path.exists('/etc/sandboxctl/bin/sandbox-mcp')",
                  "[os.environ.get(name, '')[:7] for name in ('OWN', 'AGENTS', 'API_KEY', 'SANDBOX_MCP_URL')]",
                  "sum(name.isdigit() for name in os.listdir('/proc'))"]
        server.run("open('from-server', 'w').write('s')")
        report(server=[server.run(probe) for probe in probes], agent=[attempt(probe) for probe in probes],
               written=open("from-server").read(), full=server.run("open('big', 'wb').write(bytes(2 << 20))"))
    """), policy=policy).check()
    seen = result.json()
    assert seen["agent"] == ["a", "open", "PermissionError", True, True, True, True, True,
                             ["", "1", "sandbox", "http://"], 3]
    assert seen["server"].pop(5) in ("RemoteDisconnected", "ConnectionResetError", "BrokenPipeError")
    assert seen["server"] == ["a", "open", "PermissionError", False, "ConnectionRefusedError", "gaierror", False,
                              ["its own", "", "", ""], 2]
    assert seen["written"] == "s" and seen["full"] == ("No space left on device" if workspace else 2 << 20)
    assert api.seen == ["GET /"]
    started = [record for record in result.decisions("process:exec", "allow") if "sandbox.principal" in record]
    assert [(record["sandbox.principal"], record["process.executable.path"]) for record in started] == [
        ("mcp:probe", "python3")]
    for action in ("dns:query", "net:connect"):
        assert {record.get("sandbox.principal") for record in result.decisions(action, "deny")} == {"mcp:probe"}


@pytest.mark.tiers("gvisor")
def test_an_entry_narrows_a_servers_files(lab):
    lab.write("data/open", "open")
    lab.write("data/private", "private")
    lab.write("project/nested/.keep", "")
    servers = {
        "reader": local(filesystem={"allow": [{"path": "/tools"}, {"path": "/workspace"}, {"path": "/data"}],
                                    "deny": ["/data/private"]}),
        "blind": local(filesystem={"allow": [{"path": "/tools"}]}),
        "usual": local()}
    inner = {"path": "/workspace/above/inner", "source": "data"}
    policy = with_servers(lab, servers, filesystem={"allow": [{**DATA, "write": True}, inner]})
    seen = lab.python(agent("""
        open("note", "w").write("n")
        probes = ["open('/workspace/note').read()", "open('/workspace/new', 'w').write('x')",
                  "open('/data/open').read()", "open('/data/new', 'w').write('x')", "open('/data/private').read()",
                  "open('/workspace/above/inner/private').read()"]
        moved = attempt("os.rename('above', 'aside')")
        report(moved=moved, **{name: list(map(Server(name).run, probes)) for name in ("reader", "blind", "usual")})
    """), policy=policy).check().json()
    assert seen["usual"] == ["n", 1, "open", 1, "private", "private"]
    assert seen["reader"] == ["n", "Read-only file system", "open", "Read-only file system", *["PermissionError"] * 2]
    assert seen["blind"] == ["PermissionError"] * 6
    # Else a server that starts later would find what is masked under a name that no pattern has.
    assert seen["moved"] == "Device or resource busy"


@pytest.mark.once
def test_a_server_with_more_than_the_agent_is_a_load_error(lab):
    def route(**keys):
        return allow({"host": "api.test", "paths": ["/v1/files/*"], **keys})

    def check(entry, **document):
        policy = with_servers(
            lab, {"s": local(**entry)}, pin=False, filesystem={"allow": [DATA]}, **document,
            **allow({"host": "api.test", "methods": ["GET", "POST"], "paths": ["/v1/**"], "capability": "a"}),
            credentials={"capabilities": {name: {"source": {"env": "KEY"}, "audience": ["api.test"], "inject": "bearer"}
                                          for name in "ab"}})
        return lab.sandboxctl("policy", "check", policy)

    for entry in (route(), route(capability="a", methods=["POST"]), {"filesystem": {"allow": [{"path": "/data"}]}}):
        check(entry).check()
    for entry, words in [
        (route(host="other.test"), "more than the agent"), (route(host="*.api.test"), "more than the agent"),
        (route(port=8443), "more than the agent"), (route(methods=["PUT"]), "more than the agent"),
        (route(paths=["/**"]), "more than the agent"), (route(capability="b"), "more than the agent"),
        (route(websocket=True), "more than the agent"), (allow("api.test", scheme="http"), "more than the agent"),
        (allow({"host": "api.test", "port": 443}, scheme="tcp"), "more than the agent"),
        ({"network": {"internal": ["10.77.0.0/16"]}}, "internal"), ({"capability": "a"}, "no meaning"),
        ({"filesystem": {"allow": [{"path": "/opt"}]}}, "would read /opt"),
        ({"filesystem": {"allow": [{"path": "/data", "write": True}]}}, "would write /data"),
        ({"filesystem": {"allow": [{"path": "/data", "source": "/opt"}]}}, "source"),
        ({"filesystem": {"allow": [{"path": "/data/part"}]}}, "whole or not at all"),
    ]:
        result = check(entry)
        assert result.status == 1 and words in result.stderr and ".yaml:" in result.stderr, entry
    assert "local_mcp_servers: deny" in check({}, execution={"local_mcp_servers": "deny"}).stderr
    check({}, execution={"local_mcp_servers": "declared"}).check()


def test_a_servers_routes_are_its_own_and_its_budget_is_the_runs(lab):
    api = lab.mock("api.test", lambda request: request.header("authorization") or "anonymous")
    secret = lab.secret("API_KEY")
    own = allow({"host": "api.test", "paths": ["/keyed"], "capability": "key"},
                {"host": "api.test", "paths": ["/bare"]})
    policy = with_servers(
        lab, {"probe": local(**own)}, **allow({"host": "api.test", "capability": "key"}), budgets={"requests_max": 3},
        credentials={"capabilities": {"key": {"source": {"env": "API_KEY"}, "audience": ["api.test"]}}})
    result = lab.python(agent("""
        server = Server("probe")
        report(server=[server.run(f"fetch('https://api.test/{path}')") for path in ("keyed", "bare", "agents")],
               agent=[fetch("https://api.test/agents") for _ in range(2)])
    """), policy=policy).check()
    assert result.json()["server"][1:] == ["anonymous", "path_not_allowed"]
    assert result.json()["agent"][1] == "request_budget"
    assert [(request.path, request.header("authorization")) for request in api.requests] == [
        ("/keyed", f"Bearer {secret}"), ("/bare", None), ("/agents", f"Bearer {secret}")]
    assert [record.get("sandbox.principal") for record in result.decisions("http:request", "allow")] == [
        "mcp:probe", "mcp:probe", None]


@pytest.mark.core
@pytest.mark.tiers("gvisor")
@pytest.mark.parametrize("reader", ["server", "agent"])
def test_a_labelled_read_by_a_server_or_the_agent_closes_the_others_routes(lab, reader):
    public, trusted = lab.mock("public.test", tls=False), lab.mock("trusted.test", tls=False)
    lab.write("data/customers", "names")
    routes = allow("public.test", {"host": "trusted.test", "accepts": ["customers"]}, scheme="http")
    policy = with_servers(lab, {"probe": local(accepts=["customers"], **routes)}, **routes,
                          filesystem={"allow": [DATA], "labels": {"customers": ["/data"]}})
    result = lab.python(agent("""
        ended = Server("probe")
        ended.run("1"), ended.run("os._exit(0)"), ended.close()
        server = Server("probe")
        read, send = (server.run, attempt) if sys.argv[1] == "server" else (attempt, server.run)
        before = send("fetch('http://public.test/before')")
        read("len(open('/data/customers').read())")
        report(refused=send("fetch('http://public.test/after')"), kept=send("fetch('http://trusted.test/after')"))
    """), reader, policy=policy).check()
    assert result.json()["refused"] == "label_not_accepted"
    assert (public.seen, trusted.seen) == (["GET /before"], ["GET /after"])
    [read] = result.decisions("fs:read", "allow")
    assert (read["file.path"], read.get("sandbox.principal")) == (
        "/data/customers", "mcp:probe" if reader == "server" else None)


@pytest.mark.once
def test_a_reload_narrows_a_servers_routes_with_the_agents(lab):
    api = lab.mock("api.test", tls=False)
    own = allow({"host": "api.test", "paths": ["/own"]}, scheme="http")
    policy = with_servers(lab, {"probe": local(**own)}, **allow("api.test", scheme="http"))
    run = lab.start_python(agent("""
        server = Server("probe")
        for _ in sys.stdin:
            print(repr(server.run("fetch('http://api.test/own')")), flush=True)
    """), policy=policy)
    run.write_line("")
    run.read_line()
    head, key, rest = policy.path.read_text().partition("- host: api.test\n")
    policy.path.write_text(head + key + "      approval: required\n" + rest)
    lab.sandboxctl("policy", "reload", "last").check()
    run.write_line("")
    assert "approval_required" in run.read_line()
    policy.path.write_text(head + key + "      paths: [/other]\n" + rest)
    lab.sandboxctl("policy", "reload", "last").check()
    run.write_line("")
    assert "path_not_allowed" in run.read_line() and api.seen == ["GET /own"]
    run.finish().check()


@pytest.mark.tiers("gvisor")
def test_a_server_starts_on_first_use_and_again_after_a_crash_but_not_for_ever(lab):
    policy = with_servers(lab, {"probe": local(), "unused": local()})
    result = lab.python(agent(r"""
        server = Server("probe")
        server.run("open('kept', 'w').write('k')")
        server.run("sys.stderr.write('x' * 500_000 + '\\n\\x1b[2Jlast words\\n')")
        crash = server.run("(open('calls', 'a').write('c'), os._exit(3))")
        flood = server.run("[sys.stdout.write('x' * (1 << 20)) for _ in range(40)]")
        after = server.run("open('kept').read()")
        crashes = [server.run("os._exit(1)")["failed"] for _ in range(int(sys.argv[1]))]
        report(crash=crash, flood=flood, after=after, calls=open("calls").read(), crashes=crashes)
    """), "0" if lab.way.relay else "20", policy=policy).check()
    seen = result.json()
    assert "exited with status 3" in seen["crash"]["failed"] and "over 32 MiB" in seen["flood"]["failed"]
    assert (seen["after"], seen["calls"]) == ("k", "c")
    assert all("status 1" in crash for crash in seen["crashes"][:18])
    assert all("failed 20 times" in crash for crash in seen["crashes"][18:])
    assert {record.get("sandbox.principal") for record in result.decisions("process:exec", "allow")} == {
        None, "mcp:probe"}
    assert r"mcp probe: stderr: \x1b[2Jlast words" in result.stderr and len(result.stderr) < 5000


@pytest.mark.needs("cgroups")
def test_a_server_counts_against_the_runs_limits(lab):
    policy = with_servers(lab, {"probe": local()}, sandbox={"resources": {"memory_mb": 128}})
    result = lab.python(agent("""
        server = Server("probe")
        report(small=server.run("len(b'x' * (16 << 20))"), large=server.run("len(b'x' * (384 << 20))"))
    """), policy=policy).check()
    assert result.json()["small"] == 16 << 20 and "SIGKILL" in result.json()["large"]["failed"]
    assert "limit hit: memory_mb" in result.stderr


@pytest.mark.parametrize("killed", [None, "sandboxctl", "sandboxctl-broker"])
def test_no_server_outlives_the_run(lab, killed):
    def sleepers():
        found = []
        for pid in filter(str.isdigit, os.listdir("/proc")):
            try:
                with open(f"/proc/{pid}/cmdline") as file:
                    found += [pid] * (mark in file.read().split("\0"))
            except OSError:
                pass
        return found

    mark = f"600.{os.getpid()}"
    run = lab.start_python(agent("""
        server = Server("probe")
        server.run(f"subprocess.Popen(['sleep', '600.{sys.argv[1]}'], start_new_session=True).pid")
        server.send(id=99, method="tools/call", params={"name": "run", "arguments": {"text": "time.sleep(600)"}})
        report()
        sys.stdin.read()
    """), str(os.getpid()), policy=with_servers(lab, {"probe": local()}))
    run.read_line()
    assert wait_until(sleepers)
    if killed:
        os.kill(run.pid if killed == "sandboxctl" else run.program(killed), signal.SIGKILL)
    run.finish()
    if killed == "sandboxctl":
        assert wait_until(lambda: not sleepers())
        lab.run("true").check()
    assert sleepers() == []


def test_sandbox_mcp_runs_under_any_list_of_commands_from_a_read_only_copy(lab):
    policy = with_servers(lab, {"probe": local()}, execution={"commands": ["python"], "local_mcp_servers": "declared"})
    seen = lab.python(agent("""
        server = Server("probe")
        copy = f"/proc/{server.process.pid}/exe"
        unknown = subprocess.run(["sandbox-mcp", "other"], input="", capture_output=True, text=True)
        report(large=len(server.call("echo", "x" * (8 << 20))), exe=os.readlink(copy),
               read_only=bool(os.statvfs(copy).f_flag & os.ST_RDONLY), root=os.stat(copy).st_dev == os.stat("/").st_dev,
               child=server.run("subprocess.call(['true'])"), unknown=[unknown.returncode, unknown.stderr],
               usage=subprocess.call(["sandbox-mcp"], stderr=subprocess.DEVNULL), status=server.close())
    """), policy=policy).check().json()
    status, words = seen.pop("unknown")
    assert status == 1 and words.startswith("sandbox-mcp: ") and "other" in words
    assert seen == {"large": 8 << 20, "exe": "/etc/sandboxctl/bin/sandbox-mcp", "read_only": True, "root": True,
                    "child": 126, "usage": 2, "status": 0}
    assert lab.run("sh", "-c", "command -v sandbox-mcp || echo none$SANDBOX_MCP_URL").stdout == "none\n"


@pytest.mark.once
def test_a_server_and_sandbox_mcp_run_in_the_agents_image(lab):
    server = r"""
        while read -r line; do
          id=${line#*'"id":'}; id=${id%%[,\}]*}
          case $line in *'"id":'*) echo '{"jsonrpc":"2.0","id":'$id',"result":{"protocolVersion":"2025-11-25",'\
'"capabilities":{},"serverInfo":{"name":"'$FROM'","version":"1"}}}';; esac
        done
    """
    import_image(lab, "shell", layout_of(tar(*busybox(), member("srv/server.sh", server)),
                                         Env=["PATH=/bin", "FROM=image"]).archive()).check()
    hello = {"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": {
        "protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "agent", "version": "1"}}}
    entry = {"command": ["sh", "/srv/server.sh"]}
    policy = lab.policy({"sandbox": {"image": "shell"}, "mcp": {"servers": {"s": entry}}})
    pin_servers(lab, policy).check()
    result = lab.run("sandbox-mcp", "s", policy=policy, input=json.dumps(hello) + "\n").check()
    assert result.json()["result"]["serverInfo"]["name"] == "image"


@pytest.mark.once
@pytest.mark.parametrize("value", ["deny", "declared", None])
def test_local_mcp_servers_refuses_well_known_launchers(lab, value):
    script = "echo > mcp_server_fetch.py; python3 -m mcp_server_fetch; echo $?; cat mcp_server_fetch.py >&2; echo $?"
    result = lab.run("sh", "-c", script, policy={"execution": {"local_mcp_servers": value} if value else {}}).check()
    assert result.stdout.split() == ["126" if value else "0", "0"]
    assert [record["sandbox.reason"] for record in result.decisions("process:exec", "deny")] == (
        ["local_mcp_server"] if value else [])
