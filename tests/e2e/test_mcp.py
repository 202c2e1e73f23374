"""The MCP broker carries ordinary work in both generations, and lets nothing else reach a server."""

import json

import pytest
from mcp_kit import KINDS, Agent, local, policy_with, reason, remote, script, text

from lab import wait_until

MIB = 1 << 20
FEATURES = ["resources", "prompts", "sampling", "elicitation", "roots"]


@pytest.mark.core
def test_a_call_passes_in_each_generation_and_transport_and_is_on_record(lab):
    script(lab, page_size=2, banner="Starting up...\n")
    agent = Agent(lab, policy_with(lab, {"mock": local("echo", "sleep", "fail", "big")}))
    for transport, stateless in KINDS:
        client = agent.client("mock", transport, stateless)
        assert client.tools() == ["echo", "sleep", "big", "fail"]
        assert json.loads(text(client.call("echo", text="h\u00e9 \U0001f600\n"))) == {"text": "h\u00e9 \U0001f600\n"}
        slow = client.request("tools/call", name="sleep", arguments={"seconds": 0}, _meta={"progressToken": "mine"})
        assert text(slow) == "awake"
        assert [message["params"]["progressToken"] for message in client.told()] == ["mine"]
        assert text(client.call("fail")) == "it failed"
    assert agent(f"len({client}.call('big', bytes={8 * MIB})['result']['content'][0]['text'])") == 8 * MIB
    result = agent.finish()

    first = result.decisions("mcp:call")[0]
    assert (first["sandbox.verdict"], first["sandbox.mcp.server"], first["mcp.method.name"], first["gen_ai.tool.name"],
            first["sandbox.mcp.argument_names"]) == ("allow", "mock", "tools/call", "echo", ["text"])
    effects = [record for record in result.audit if "sandbox.mcp.outcome" in record]
    assert [effect["sandbox.mcp.outcome"] for effect in effects] == ["result", "result", "tool_error"] * 4 + ["result"]
    assert all(effect["sandbox.result.hash"] for effect in effects)
    assert "h\u00e9" not in result.audit_file.read_text()
    assert "mock echo with text" in lab.sandboxctl("audit", "show", "last").check().stdout


@pytest.mark.once
def test_two_clients_that_both_use_id_1_get_their_own_results(lab):
    agent = Agent(lab, policy_with(lab, {"mock": local("sleep")}))
    clients = [agent.client("mock", *kind) for kind in [*KINDS, ("Http", True), ("Http", False)]]
    jobs = [f"lambda: {client}.request('tools/call', id=1, name='sleep', _meta={{'progressToken': 1}},"
            f" arguments={{'seconds': {0.6 - n / 10}, 'text': '{client}'}})" for n, client in enumerate(clients)]
    replies = agent(f"together({', '.join(jobs)})")
    assert [(reply["id"], text(reply)) for reply in replies] == [(1, str(client)) for client in clients]
    assert [len(client.told()) for client in clients] == [1] * len(clients)


@pytest.mark.once
def test_more_clients_than_connections_take_turns(lab):
    agent = Agent(lab, policy_with(lab, {"mock": local("sleep")}))
    agent("(many := [Http('mock') for _ in range(10)])")
    replies = agent("together(*[lambda c=c: (c.start(), c.call('sleep', seconds=0.2))[1] for c in many])")
    assert [text(reply) for reply in replies] == ["awake"] * 10
    assert len(agent.received()) == 10


@pytest.mark.heavy
@pytest.mark.once
def test_a_call_of_90_seconds_passes(lab):
    agent = Agent(lab, policy_with(lab, {"mock": local("sleep")}))
    jobs = ", ".join(f"lambda: {agent.client('mock', *kind)}.call('sleep', seconds=90)" for kind in KINDS)
    agent.begin(f"together({jobs})")
    assert [text(reply) for reply in json.loads(agent.run.finish(timeout=150).stdout.splitlines()[-1])] == ["awake"] * 4


@pytest.mark.once
def test_what_is_not_one_plain_call_never_reaches_the_server(lab):
    agent = Agent(lab, policy_with(lab, {"mock": local("echo")}))
    call = '{"jsonrpc": "2.0", "id": 7, "method": "tools/call", "params": {"name": "echo", "arguments": %s}}'
    good = call % '{"text": "MARK"}'
    bad = {
        f"[{good}]": "malformed_request",
        good.replace("tools/call", "tools/MARK"): "feature_not_allowed",
        good.replace("tools/call", "Tools/Call"): "feature_not_allowed",
        good.replace('"id": 7', '"id": null'): "malformed_request",
        good.replace('"id": 7', '"id": 7, "Method": "ping"'): "malformed_request",
        good.replace('"id": 7', '"id": 7, "extra": 1'): "malformed_request",
        good.replace('"name": "echo"', '"name": "admin", "name": "echo"'): "malformed_request",
        good.replace('"name": "echo"', '"name": "echo", "n\\u0061me": "admin"'): "malformed_request",
        good.replace('"name": "echo"', '"name": "echo", "Name": "admin"'): "malformed_request",
        good.replace('"arguments"', '"argument\u017f"'): "malformed_request",
        good.replace('"echo"', '"admin"'): "tool_not_allowed",
        good.replace('"echo"', '"Echo"'): "tool_not_allowed",
        good + good: "malformed_request",
        call % '{"anything": {"kind": "MARK", "\u212aind": 2}}': "malformed_request",
        call % '{"text": "MARK\udcff"}': "malformed_request",
        call % '{"text": "MARK", "number": 1e999}': "malformed_request",
        call % '{"text": "MARK", "number": NaN}': "malformed_request",
        call % '["MARK"]': "malformed_request",
        call % ('{"text": "MARK", "anything": ' + "[" * 100 + "]" * 100 + "}"): "request_too_large",
    }
    for transport in ("Http", "Lines"):
        client = agent.client("mock", transport)
        assert {sent: reason(client.send(sent)) for sent in bad} == bad
        client.send(good.replace('"id": 7, ', ""), reply=False)
        huge = agent(f"{client}.send({call!r} % json.dumps({{'text': 'MARK' * {9 * MIB}}}))")
        assert reason(huge) == "request_too_large"
        assert "MARK" not in "".join(agent.received_lines())
        echoed = f"{client}.call('echo', text='y' * {16 * MIB})['result']['content'][0]['text']"
        assert agent(f"{echoed}.count('y')") == 16 * MIB
        agent("os.remove('/workspace/received.jsonl')")
    assert "MARK" in text(client.send(good))
    assert len(agent.finish().decisions("mcp:call", "deny")) == 2 * (len(bad) + 2)


@pytest.mark.once
def test_headers_must_agree_with_the_body_and_are_made_afresh(lab):
    mock, server = remote(lab, "echo", "search")
    agent = Agent(lab, policy_with(lab, {"mock": server}))
    client = agent.client(stateless=True)

    def search(headers, region="\u00e9ire"):
        return client.request("tools/call", headers, name="search", arguments={"region": region})

    right = {"Mcp-Param-Region": "=?base64?w6lpcmU=?="}
    for wrong in [{"Mcp-Name": "echo"}, {"Mcp-Name": None}, {"Mcp-Method": "tools/list"}, {"Mcp-Method": None},
                  {"MCP-Protocol-Version": "2025-11-25"}, {"Mcp-Param-Region": "us"}, {"Mcp-Param-Region": None},
                  {"Mcp-Param-Region": "=?base64?w6lpcmU?="}]:
        reply = search(right | wrong)
        assert (reply["status"], reply["error"]["code"]) == (400, -32020), wrong
    assert search(right | {"Origin": "http://page.test"})["status"] == 403
    assert search(right | {"Host": "page.test"})["status"] == 403
    assert [request for request in mock.requests if request.header("mcp-method") == "tools/call"] == []

    assert reason(search(right | {"Mcp-Param-Other": "unjudged"})) is None
    sent = mock.requests[-1]
    assert [sent.header(name) for name in ("mcp-name", "mcp-param-region", "mcp-param-other")] == [
        "search", right["Mcp-Param-Region"], None]


@pytest.mark.once
def test_sessions_end_and_a_cancellation_passes(lab):
    agent = Agent(lab, policy_with(lab, {"mock": local("echo", "sleep")}))
    assert reason(agent.client("other", start=False).call("echo")) == "server_not_declared"
    assert agent.client(start=False).call("echo")["status"] == 400

    client = agent.client()
    agent(f"(waiting := {client}.open(json.dumps({client}.message('tools/call', id='long', name='sleep',"
          " arguments={'seconds': 60}))))")
    assert wait_until(agent.received)
    client.send('{"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": "long"}}')
    assert agent("waiting.getresponse().read().decode()") == ""

    stateless = agent.client(stateless=True)
    agent(f"(waiting := {stateless}.open(json.dumps({stateless}.message('tools/call', name='sleep',"
          " arguments={'seconds': 60})), {'Mcp-Method': 'tools/call', 'Mcp-Name': 'sleep'}))")
    assert wait_until(lambda: len(agent.received()) == 2)
    agent("waiting.close()")
    assert wait_until(lambda: len(agent.received("notifications/cancelled")) == 2)
    calls = [message["id"] for message in map(json.loads, agent.received_lines()) if message["method"] == "tools/call"]
    assert agent.received("notifications/cancelled") == [{"requestId": number} for number in calls]

    assert client.send("", method="DELETE")["status"] == 200
    assert client.call("echo")["status"] == 404
    assert [record["error.type"] for record in agent.finish().audit if "error.type" in record] == ["client_closed"] * 2


@pytest.mark.once
def test_other_features_are_off_unless_allowed(lab):
    agent = Agent(lab, policy_with(lab, {"shut": local("ask"), "open": local("ask", allow=FEATURES)}))
    asks = ["sampling/createMessage", "elicitation/create", "roots/list"]
    for stateless in (False, True):
        client = agent.client("shut", stateless=stateless, start=False)
        assert client.start()["result"]["capabilities"] == {"tools": {"listChanged": True}, "logging": {}}
        for method in ["resources/list", "resources/read", "prompts/list", "prompts/get", "tasks/get"]:
            assert reason(client.request(method)) == "feature_not_allowed"
        assert reason(client.request("tools/call", name="ask", task={})) == "feature_not_allowed"
        for method in asks:
            reply = client.call("ask", method=method)
            assert reason(reply) == "feature_not_allowed" if stateless else json.loads(text(reply))["code"] == -32601
        assert client.told() == []
    everything = "".join(agent.received_lines())
    assert not any(word in everything for word in ['"resources/', '"prompts/', "tasks", '"sampling":', "agent-chosen"])

    client = agent.client("open")
    assert client.request("resources/read", uri="note://1")["result"]["contents"][0]["text"] == "a resource"
    assert [json.loads(text(client.call("ask", method=method))) for method in asks] == [{"answer": m} for m in asks]

    client, call = agent.client("open", stateless=True), {"name": "ask", "arguments": {"method": asks[1]}}
    state = client.request("tools/call", **call)["result"]["requestState"]
    retry = {"inputResponses": {"it": {"action": "accept"}}, "requestState": state}
    assert json.loads(text(client.request("tools/call", **call, **retry))) == {"action": "accept"}
    assert reason(client.request("tools/call", **call, **retry | {"requestState": "forged"})) == "malformed_request"
    assert reason(client.request("tools/call", name="ask", arguments={"method": "x"}, **retry)) == "malformed_request"
    assert reason(client.request("tools/list", cursor="smuggled")) == "malformed_request"


@pytest.mark.once
def test_a_server_that_misbehaves_fails_that_call_and_the_next_works(lab):
    servers = {"mock": local("echo", "misbehave"), "quick": local("echo", "misbehave", timeout_seconds=4)}
    agent = Agent(lab, policy_with(lab, servers))
    expected = {"crash": "upstream_closed", "flood": "upstream_protocol", "junk": "upstream_protocol",
                "endless": "upstream_protocol", "deep": "upstream_protocol", "twice": "upstream_protocol"}
    client = agent.client()
    for how, code in expected.items():
        reply = client.call("misbehave", how=how)
        assert reason(reply) == code and "is not sent again" in text(reply), how
        assert text(client.call("echo")) == "{}"
    client = agent.client("quick", "Lines", stateless=True)
    assert reason(client.call("misbehave", how="hang")) == "upstream_timeout"
    assert text(client.call("echo")) == "{}"

    assert [call["arguments"]["how"] for call in agent.received() if call["name"] == "misbehave"] == [*expected, "hang"]
    failures = [record["error.type"] for record in agent.finish().audit
                if "error.type" in record and record.get("sandbox.action") == "mcp:call"]
    assert failures == [*expected.values(), "upstream_timeout"]
