"""A sandbox with mock MCP servers, and clients inside it that a test drives from outside."""

import itertools
import json
import queue
import threading
from pathlib import Path

import mcp_server

from lab import Response

HERE = Path(__file__).parent
LOG = "/workspace/received.jsonl"
KINDS = [(transport, stateless) for transport in ("Http", "Lines") for stateless in (False, True)]


def local(*tools, flags=(), **keys):
    """An entry of mcp.servers that runs mcp_server.py. A tool is a name, or a dict of them."""
    command = ["/usr/bin/python3", "-S", "/kit/mcp_server.py", f"--log={LOG}", "--script=/kit/script.json", *flags]
    return {"command": command, "tools": listed(tools), **keys}


def listed(tools):
    return {name: entry for tool in tools for name, entry in ({tool: {}} if isinstance(tool, str) else tool).items()}


def remote_handler(server):
    """A handler for lab.mock() that serves an mcp_server.Server over Streamable HTTP."""
    def handle(request):
        if request.method != "POST":
            return Response(405)
        message, outgoing = request.json(), queue.Queue()
        if "id" not in message or "method" not in message:
            server.handle(message, None)
            return Response(202)
        threading.Thread(target=lambda: (server.handle(message, outgoing.put), outgoing.put(None)), daemon=True).start()
        events = (b"data: %s\n\n" % (item if isinstance(item, bytes) else json.dumps(item).encode())
                  for item in iter(outgoing.get, None))
        session = {"Mcp-Session-Id": "one"} if message["method"] == "initialize" else {}
        return Response(200, events, {"Content-Type": "text/event-stream", **session})

    return handle


def remote(lab, *tools, host="mcp.test", script=dict, **keys):
    """A mock, and the entry of mcp.servers that leads to it."""
    mock = lab.mock(host, remote_handler(mcp_server.Server(script)))
    return mock, {"url": f"{mock.url}/mcp", "tools": listed(tools), **keys}


def script(lab, **content):
    """Sets what local mocks say of themselves, also while they run."""
    lab.write("kit/next.json", json.dumps(content)).rename(lab.cwd / "kit/script.json")


def policy_with(lab, servers, pin=True, grants=(), **sections):
    for name in ("mcp_server.py", "mcp_client.py"):
        lab.write(f"kit/{name}", (HERE / name).read_bytes())
    files = {"allow": [{"path": "/kit", "source": str(lab.cwd / "kit")}, *grants], **sections.pop("filesystem", {})}
    policy = lab.policy({"filesystem": files, "execution": {"local_mcp_servers": "declared"},
                         "mcp": {"servers": servers}, **sections})
    if pin:
        lab.sandboxctl("mcp", "pin", "--policy", policy).check()
    return policy


class Agent:
    """mcp_client.py in a sandbox. Calling it evaluates an expression there."""

    def __init__(self, lab, policy, flags=()):
        self.run = lab.start("/usr/bin/python3", "-S", "/kit/mcp_client.py", policy=policy, flags=flags)
        self.numbers = itertools.count()

    def begin(self, expression):
        self.run.write_line(json.dumps(expression))

    def outcome(self):
        line = self.run.read_line(60)
        assert line, self.run.finish().stderr
        return json.loads(line)

    def __call__(self, expression):
        self.begin(expression)
        return self.outcome()

    def client(self, server="mock", transport="Http", stateless=False, start=True):
        client = Inside(self, f"c{next(self.numbers)}")
        self(f"({client} := {transport}({server!r}, {stateless}))")
        if start:
            assert "result" in client.start()
        return client

    def received_lines(self):
        return self(f"open({LOG!r}).read().splitlines() if os.path.exists({LOG!r}) else []")

    def received(self, method="tools/call"):
        """The parameters of each such message that a local mock has got."""
        return [message.get("params", {}) for message in map(json.loads, self.received_lines())
                if message.get("method") == method]

    def finish(self):
        return self.run.finish().check()


class Inside:
    """A client in the sandbox. As text, it is its name there."""

    def __init__(self, agent, name):
        self._agent, self._name = agent, name

    def __str__(self):
        return self._name

    def __getattr__(self, method):
        return lambda *arguments, **keywords: self._agent(f"{self}.{method}(*{arguments!r}, **{keywords!r})")


def text(reply):
    assert "error" not in reply, reply
    return reply["result"]["content"][0]["text"]


def reason(reply):
    """The code of a denial or a failure, or None."""
    facts = reply.get("error", {}).get("data") or reply.get("result", {}).get("_meta", {}).get("sandboxctl/denied")
    assert facts or "result" in reply, reply
    assert not facts or "error" in reply or reply["result"]["isError"]
    return facts and facts["reason"]
