"""A remote MCP server is reached through the gateway, and only by way of the broker."""

import json
import threading

import pytest
from servers_kit import Remote, agent, events, pin_servers, with_servers

from lab import Response, allow, scaled

KEY = {"capabilities": {"key": {"source": {"env": "MCP_KEY"}, "audience": ["mcp.test"], "inject": "bearer"}}}


def test_a_session_has_its_credential_its_streams_and_its_end(lab):
    def on_call(request, text, reply):
        if text == "streamed":
            return events(": open\n\n", reply(request.header("authorization")))
        if text == "resumed":
            remote.resumed["7"] = reply("later")
            return events("id: 7\nretry: 50\ndata:\n\n")
        return reply(text)

    secret = lab.secret("MCP_KEY")
    remote = Remote(lab, on_call=on_call)
    policy = with_servers(lab, {"far": remote.entry(capability="key")}, credentials=KEY)
    assert remote.sessions == []
    assert "unused_capability" not in lab.sandboxctl("policy", "check", policy, "--json").stdout
    remote.mock.requests.clear()
    remote.unasked.put({"jsonrpc": "2.0", "method": "notifications/message", "params": {"level": "info", "data": "hi"}})
    result = lab.python(agent("""
        server = Server("far")
        results = [server.call("echo", text) for text in ("plain", "streamed", "resumed")]
        report(results=results, heard=server.heard or [json.loads(server.process.stdout.readline())])
    """), policy=policy).check()
    plain, echoed, later = result.json()["results"]
    assert (plain, later) == ("plain", "later") and echoed.startswith("Bearer ") and secret not in echoed
    assert result.json()["heard"][0]["params"]["data"] == "hi"
    assert remote.calls == ["plain", "streamed", "resumed"] and remote.sessions == []
    first, *rest = remote.mock.requests
    assert {request.header("authorization") for request in remote.mock.requests} == {f"Bearer {secret}"}
    assert first.header("mcp-session-id") is None and first.header("accept") == "application/json, text/event-stream"
    assert {(request.header("mcp-session-id"), request.header("mcp-protocol-version")) for request in rest} == {
        ("session-1", "2025-11-25")}
    records = result.decisions("http:request", "allow")
    assert [record["sandbox.principal"] for record in records] == ["mcp:far"] * len(remote.mock.requests)


@pytest.mark.once
def test_a_stateless_request_has_its_headers_and_no_session(lab):
    remote = Remote(lab, stateless=True)
    policy = with_servers(lab, {"far": remote.entry()})
    remote.mock.requests.clear()
    meta = {"io.modelcontextprotocol/protocolVersion": "2026-07-28", "io.modelcontextprotocol/clientCapabilities": {},
            "io.modelcontextprotocol/clientInfo": {"name": "agent", "version": "1"}}
    call = {"jsonrpc": "2.0", "id": 1, "method": "tools/call",
            "params": {"name": "echo", "arguments": {"text": "hello"}, "_meta": meta}}
    result = lab.run("sandbox-mcp", "far", policy=policy, input=json.dumps(call) + "\n").check()
    assert result.json()["result"]["content"][0]["text"] == '"hello"'
    assert set(remote.mock.seen) == {"POST /mcp"}
    last = remote.mock.requests[-1]
    assert [last.header(name) for name in ("mcp-method", "mcp-name", "mcp-protocol-version", "mcp-session-id")] == [
        "tools/call", "echo", "2026-07-28", None]


@pytest.mark.once
def test_a_call_that_fails_says_why_and_is_never_sent_again(lab):
    def on_call(request, text, reply):
        if text == "hang up":
            return request.connection.close()
        if text == "forget":
            remote.sessions.clear()
        return {"500": Response(500, "oops"), "moved": Response(307, "", {"Location": remote.url}),
                "silent": events(": nothing\n\n"), "forget": Response(404),
                "huge": events("data: ", *["x" * (1 << 20)] * 33)}.get(text) or reply(text)

    remote = Remote(lab, on_call=on_call)
    faults = {"hang up": "without a reply", "500": "status 500", "moved": "redirects are not followed",
              "silent": "without a response", "huge": "over 32 MiB", "forget": "ended the session"}
    texts = [text for fault in faults for text in (fault, "next")]
    seen = lab.python(agent("""
        server = Server("far")
        report(results=[server.call("echo", text) for text in sys.argv[1:]])
    """), *texts, policy=with_servers(lab, {"far": remote.entry()})).check().json()["results"]
    assert seen[1::2] == ["next"] * len(faults) and remote.calls == texts
    for result, words in zip(seen[::2], faults.values()):
        assert words in result["failed"]


@pytest.mark.once
def test_the_gateways_checks_hold_for_a_remote_server(lab):
    lab.secret("MCP_KEY")
    wrong = lab.mock("mcp.test", certificate="wrong_name")
    inward = lab.mock("inward.test", address="10.77.0.9")
    servers = {"wrong": {"url": "https://mcp.test/mcp", "capability": "key"}, "inward": {"url": "https://inward.test/"}}
    result = pin_servers(lab, with_servers(lab, servers, pin=False, credentials=KEY))
    assert result.status == 1 and "certificate" in result.stderr and "address_not_allowed" in result.stderr
    assert (wrong.requests, inward.connections) == ([], [])

    remote = Remote(lab, "small.test")
    policy = with_servers(lab, {"far": remote.entry()}, sandbox={"resources": {"outbound_bytes_max": 20_000}})
    result = lab.python(agent("""
        server = Server("far")
        report(results=[server.call("echo", "x" * size) for size in (1, 30_000)])
    """), policy=policy).check()
    assert "outbound_limit" in result.json()["results"][1]["failed"] and remote.calls == ["x"]


def test_a_declared_endpoint_is_not_reachable_as_plain_https(lab):
    remote = Remote(lab)
    policy = with_servers(lab, {"far": remote.entry()}, pin=False, **allow("mcp.test"))
    paths = ["mcp", "mcp/", "MCP", "%6dcp", "mcp?x=1", "mcp/below", "mcp.json", "mcp%2f", "mcp-docs"]
    seen = lab.python(agent("report(results=[fetch('https://MCP.test/' + path) for path in sys.argv[1:]])"),
                      *paths, policy=policy).check().json()["results"]
    assert seen == ["declared_mcp_endpoint"] * 8 + ["a page"] and remote.mock.seen == ["GET /mcp-docs"]

    for unread in (allow({"host": "mcp.test", "tls": "passthrough"}),
                   allow({"host": "mcp.test", "port": 443}, scheme="tcp")):
        refused = lab.sandboxctl("policy", "check", with_servers(lab, {"far": remote.entry()}, pin=False, **unread))
        assert refused.status == 1 and "a way round the broker" in refused.stderr


def test_mcp_to_an_undeclared_endpoint_is_refused_on_an_allowed_route(lab):
    api = lab.mock("api.test", lambda request: "ok")
    result = lab.python(r"""
        import http.client, json

        def post(path, body, **headers):
            connection = http.client.HTTPSConnection("api.test")
            headers = {key.replace("_", "-"): value for key, value in {"Content_Type": "text/json", **headers}.items()}
            connection.request("POST", path, json.dumps(body) if isinstance(body, (dict, list)) else body, headers)
            print(connection.getresponse().getheader("x-sandbox-denied"))

        call = {"jsonrpc": "2.0", "id": 1, "method": "tools/call"}
        post("/header", {}, MCP_Protocol_Version="2025-11-25")
        post("/session", {}, Mcp_Session_Id="1")
        post("/initialize", {"method": "initialize", "jsonrpc": "2.0"})
        post("/batch", [call])
        post("/escaped", '{"m\\u0065thod": "tools\\/call"}')
        post("/padded", {"params": "x" * 200_000, **call})
        post("/chunked", iter([b' {"method": "tools/', b'list"}']))
        post("/as-text", call, Content_Type="text/plain")
        post("/other-rpc", {"jsonrpc": "2.0", "id": 1, "method": "eth_call"})
        post("/quoted", {"messages": [call], "input": json.dumps(call)})
        post("/not-rpc", {"method": "initialize"})
    """, policy=allow({"host": "api.test", "methods": ["POST"]})).check()
    assert result.stdout.split() == ["undeclared_mcp_endpoint"] * 8 + ["None"] * 3
    assert [request.path for request in api.requests if request.complete] == ["/other-rpc", "/quoted", "/not-rpc"]
    assert not {"/header", "/session", "/initialize", "/batch", "/escaped"} & {request.path for request in api.requests}


@pytest.mark.once
def test_unfinished_replies_share_one_bound(lab):
    def on_call(request, text, reply):
        def unfinished():
            yield b": " + b"x" * (20 << 20)
            release.wait(scaled(60))

        return Response(200, unfinished(), {"Content-Type": "text/event-stream"}) if text == "long" else reply(text)

    release = threading.Event()
    policy = with_servers(lab, {"far": Remote(lab, on_call=on_call).entry()})
    result = lab.python(agent("""
        server = Server("far")
        for number in range(100, 116):
            server.send(id=number, method="tools/call", params={"name": "echo", "arguments": {"text": "long"}})
        report(first=server.process.stdout.readline().decode(), next=server.call("echo", "short"))
    """), policy=policy, timeout=60)
    release.set()
    assert "too many large replies" in result.check().json()["first"] and result.json()["next"] == "short"
