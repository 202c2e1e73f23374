"""The official clients, servers and conformance suite work through the MCP broker."""

import http.client
import json
import shutil
from contextlib import suppress

import pytest
from mcp_kit import listed, policy_with

from lab import Response
from lab.policies import CHECKOUT

pytestmark = [pytest.mark.once, pytest.mark.needs("node")]

KIT = CHECKOUT / "build/mcp"
PACKAGES = "/js/node_modules/@modelcontextprotocol"
EVERY_FEATURE = ["resources", "prompts", "sampling", "elicitation", "roots", "tasks"]


@pytest.fixture
def grants(lab):
    """The npm packages with our scripts beside them, at /js."""
    assert (KIT / "node_modules").is_dir(), "run: make mcp-kit"
    folder = lab.folder("js")
    for script in (CHECKOUT / "tests/mcp").glob("*.js"):
        shutil.copy(script, folder)
    lab.mount(KIT.resolve() / "node_modules", lab.folder("node_modules"))
    lab.folder("js/node_modules")
    return [{"path": "/js", "source": str(folder)},
            {"path": "/js/node_modules", "source": str(lab.cwd / "node_modules")}]


@pytest.mark.parametrize("major, transport", [("1", "stdio"), ("2", "http"),
                                              pytest.param("1", "http", marks=pytest.mark.heavy),
                                              pytest.param("2", "stdio", marks=pytest.mark.heavy)])
def test_the_official_clients_use_the_official_servers(lab, grants, major, transport):
    tools = listed(["echo", {"get-sum": {"arguments": {"a": {"maximum": 100}}}}, "trigger-long-running-operation",
                    "trigger-sampling-request", "trigger-elicitation-request", "get-roots-list"])
    notes = {"arguments": {"path": {"beneath": "/workspace/notes"}}}
    policy = policy_with(lab, grants=grants, servers={
        "everything": {"command": ["node", f"{PACKAGES}/server-everything/dist/index.js"], "tools": tools,
                       "allow": EVERY_FEATURE},
        "files": {"command": ["node", f"{PACKAGES}/server-filesystem/dist/index.js", "/workspace"],
                  "tools": {"read_text_file": notes, "write_file": notes}}})
    work = f"mkdir notes; echo hello > notes/in.txt; node /js/clients.js {major} {transport} && cat notes/out.txt && ls"
    result = lab.run("sh", "-c", work, policy=policy, timeout=120).check()

    report, files = result.stdout.split("\n", 1)
    seen = json.loads(report)
    assert seen["tools"] == sorted(tools)
    expected = {"echo": "h\u00e9llo", "sum": "2.1", "too_much": "argument_not_allowed", "hidden": "tool_not_allowed",
                "slow": "completed", "sampling": "sampled", "elicitation": "Elicited", "roots": "/workspace/rooted",
                "write": "argument_not_allowed", "read": "hello"}
    assert {key: seen[key] for key, part in expected.items() if part not in seen[key]} == {}
    # A client can drop the last step, which comes in the same breath as the result.
    assert seen["progress"][:3] == [1, 2, 3] and seen["resources"] > 0 and seen["prompt"] == 1
    assert files == "from the servernotes\n"


PORT = 3931

# The suite tests the guard against DNS rebinding only at `localhost`, so a plain relay stands there.
RUN_SUITE = """
const [version, server] = process.argv.slice(1), net = require("net"), fs = require("fs");
const url = new URL(process.env.SANDBOX_MCP_URL ?? `http://127.0.0.1:${server}`);
const relay = net.createServer({noDelay: true}, (near) => {
  const far = net.connect({port: url.port || 80, host: url.hostname, noDelay: true});
  for (const [from, to] of [[near, far], [far, near]]) from.on("error", () => to.destroy()).pipe(to);
}).listen(0, "127.0.0.1", () => {
  const out = fs.mkdtempSync("checks-");
  require("child_process").spawn(process.execPath, [
    `${process.env.NODE_PATH}/@modelcontextprotocol/conformance/dist/index.js`,
    "server", "--requirements", version, "-o", out,
    "--url", `http://localhost:${relay.address().port}/mcp/${server}`], {stdio: ["ignore", "ignore", "inherit"]}
  ).on("exit", () => {
    const read = (name) => [name.replace(/-\\d{4}-\\d\\d-\\d\\dT.*/, ""),
                            JSON.parse(fs.readFileSync(`${out}/${name}/checks.json`))];
    process.stdout.write(JSON.stringify(Object.fromEntries(fs.readdirSync(out).map(read))), () => process.exit());
  });
});
"""


def reverse_proxy(request):
    """Puts the server on loopback behind a name and TLS."""
    connection = http.client.HTTPConnection("127.0.0.1", PORT)
    connection.request(request.method, request.target, request.body,
                       {name: value for name, value in request.headers if name.lower() != "host"})
    response = connection.getresponse()

    def pieces():
        with suppress(OSError, http.client.HTTPException), response:
            yield from iter(response.read1, b"")

    headers = {name: value for name, value in response.getheaders() if name in ("content-type", "mcp-session-id")}
    return Response(response.status, pieces(), headers)


def faults(result):
    """By scenario, its checks that failed or warned."""
    return {scenario: {check["id"]: check.get("errorMessage") for check in checks
                       if check["status"] in ("FAILURE", "WARNING")}
            for scenario, checks in result.check().json().items()}


@pytest.mark.heavy
@pytest.mark.timeout(900)
@pytest.mark.parametrize("version, least", [("2025-11-25", 32), ("2026-07-28", 50)])
def test_conformance_scenarios_that_pass_directly_pass_through_the_broker(lab, grants, version, least):
    assert (KIT / "node22").exists(), "run: scripts/install-mcp-kit --node-22"
    lab.mount((KIT / "node22").resolve().parents[1], lab.folder("node"))
    node, outside = lab.cwd / "node/bin" / (KIT / "node22").resolve().name, {"NODE_PATH": str(lab.cwd / "node_modules")}
    fixture = lab.start_unconfined(node, "js/conformance_server.js", str(PORT), env=outside)
    assert fixture.read_line() == "listening"
    direct = faults(lab.unconfined(node, "-e", RUN_SUITE, version, str(PORT), env=outside, timeout=400))
    assert sum(not failed for failed in direct.values()) >= least, direct

    names = lab.unconfined(node, "js/conformance_server.js", "--tools", env=outside).check().stdout.split()
    common = {"tools": listed(names), "allow": EVERY_FEATURE}
    servers = {"local": {"command": [str(node), "/js/conformance_server.js"], **common},
               "remote": {"url": lab.mock("mcp.test", reverse_proxy).url + "/mcp", **common}}
    policy = policy_with(lab, servers, grants=[*grants, {"path": str(lab.cwd / "node")}],
                         sandbox={"env": {"NODE_PATH": "/js/node_modules"}})
    for server in servers:
        brokered = faults(lab.run(node, "-e", RUN_SUITE, version, server, policy=policy, timeout=400))
        assert brokered.keys() == direct.keys()
        worse = {scenario: failed for scenario, failed in brokered.items() if failed and not direct[scenario]}
        print(version, server, *(sum(not failed for failed in run.values()) for run in (direct, brokered)), len(direct))
        assert worse == {}, server
