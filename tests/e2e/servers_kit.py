"""A local MCP server that runs what it is told, a remote one, and an agent that calls them."""

import json
import queue
import textwrap

from lab import Response

TOOLS = [{"name": name, "description": f"The {name} tool.",
          "inputSchema": {"type": "object", "properties": {"text": {"type": "string"}}}} for name in ("run", "echo")]

# `run` evaluates its text, so that a test can look around from inside the server's sandbox.
SERVER = f"""
import http.client, json, os, socket, subprocess, sys, time
TOOLS = {TOOLS!r}
""" + """
def fetch(url, method="GET", headers={}):
    scheme, _, host, path = url.split("/", 3)
    connection = (http.client.HTTPSConnection if scheme == "https:" else http.client.HTTPConnection)(host, timeout=60)
    connection.request(method, "/" + path, headers=headers)
    reply = connection.getresponse()
    return reply.getheader("x-sandbox-denied") or reply.read().decode()

def attempt(text):
    try:
        return eval(text)
    except OSError as error:
        return type(error).__name__ if type(error) is not OSError else os.strerror(error.errno)

def answer(request):
    if request["method"] == "initialize":
        return {"protocolVersion": request["params"]["protocolVersion"], "capabilities": {"tools": {}},
                "serverInfo": {"name": "probe", "version": "1.0"}}
    if request["method"] == "tools/list":
        return {"tools": TOOLS}
    if request["method"] == "tools/call":
        text = request["params"]["arguments"]["text"]
        value = attempt(text) if request["params"]["name"] == "run" else text
        return {"content": [{"type": "text", "text": json.dumps(value)}]}

for line in sys.stdin:
    request = json.loads(line)
    if "id" in request:
        result = answer(request)
        reply = {"result": result} if result else {"error": {"code": -32601, "message": "no such method"}}
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **reply}), flush=True)
"""

CLIENT = SERVER[:SERVER.index("def answer")] + """
class Server:
    def __init__(self, name):
        self.process = subprocess.Popen(["sandbox-mcp", name], stdin=-1, stdout=-1, env={"PATH": os.environ["PATH"]})
        self.id, self.heard = 0, []
        self.greeting = self.ask("initialize", protocolVersion="2025-11-25", capabilities={},
                                 clientInfo={"name": "agent", "version": "1"})
        self.send(method="notifications/initialized")

    def send(self, **message):
        self.process.stdin.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\\n")
        self.process.stdin.flush()

    def ask(self, method, **params):
        self.id += 1
        self.send(id=self.id, method=method, params=params)
        while (reply := json.loads(self.process.stdout.readline())).get("id") != self.id:
            self.heard.append(reply)
        return reply

    def tools(self):
        return sorted(tool["name"] for tool in self.ask("tools/list")["result"]["tools"])

    def call(self, tool, text):
        reply = self.ask("tools/call", name=tool, arguments={"text": text})
        if "error" in reply or reply["result"].get("isError"):
            return {"failed": json.dumps(reply)}
        return json.loads(reply["result"]["content"][0]["text"])

    def run(self, text):
        return self.call("run", text)

    def close(self):
        self.process.stdin.close()
        return self.process.wait()

def report(**values):
    print(json.dumps(values), flush=True)
"""


def local(**keys):
    return {"command": ["python3", "/tools/server.py"], "tools": {"run": {}, "echo": {}}, **keys}


def with_servers(lab, servers, pin=True, **document):
    """A policy file of these servers and sections, with the server's script granted, and pinned."""
    lab.write("tools/server.py", SERVER)
    filesystem = document.setdefault("filesystem", {})
    filesystem["allow"] = [{"path": "/tools", "source": str(lab.cwd / "tools")}, *filesystem.get("allow", [])]
    policy = lab.policy({**document, "mcp": {"servers": servers}})
    if pin:
        pin_servers(lab, policy).check()
    return policy


def pin_servers(lab, policy, *flags):
    return lab.sandboxctl("mcp", "pin", "--policy", policy, *flags)


def agent(source):
    return CLIENT + textwrap.dedent(source)


class Remote:
    """A server of Streamable HTTP. `calls` has the text of each tool call; `on_call` may answer one its own way."""

    def __init__(self, lab, host="mcp.test", stateless=False, on_call=None):
        self.calls, self.sessions, self.unasked = [], [], queue.Queue()
        self.stateless, self.on_call, self.resumed = stateless, on_call, {}
        self.mock = lab.mock(host, self.handle)
        self.url = f"https://{host}/mcp"

    def entry(self, **keys):
        return {"url": self.url, "tools": {"run": {}, "echo": {}}, **keys}

    def handle(self, request):
        if request.path != "/mcp":
            return "a page"
        session = request.header("mcp-session-id")
        if session and session not in self.sessions:
            return Response(404)
        if request.method == "DELETE":
            self.sessions.remove(session)
            return Response(200)
        if request.method == "GET":
            if last := request.header("last-event-id"):
                return events(self.resumed.pop(last))
            return Response(405) if self.unasked.empty() else events(self.unasked.get())
        message = request.json()
        if "id" not in message:
            return Response(202)
        return self.answer(request, message)

    def answer(self, request, message):
        def result(**members):
            extra = {"resultType": "complete"} if self.stateless else {}
            return {"jsonrpc": "2.0", "id": message["id"], "result": {**members, **extra}}

        identity = {"name": "remote", "version": "2.0"}
        if message["method"] == "initialize" and not self.stateless:
            self.sessions.append(f"session-{len(self.mock.requests)}")
            greeting = result(protocolVersion="2025-11-25", capabilities={"tools": {}, "logging": {}},
                              serverInfo=identity)
            return Response(200, json.dumps(greeting),
                            {"Content-Type": "application/json", "Mcp-Session-Id": self.sessions[-1]})
        if message["method"] == "server/discover" and self.stateless:
            return result(supportedVersions=["2026-07-28"], capabilities={"tools": {}}, serverInfo=identity,
                          _meta={"io.modelcontextprotocol/serverInfo": identity})
        if message["method"] == "tools/list":
            return result(tools=TOOLS)
        if message["method"] == "tools/call":
            self.calls.append(text := message["params"]["arguments"]["text"])

            def reply(value):
                return result(content=[{"type": "text", "text": json.dumps(value)}])

            return self.on_call(request, text, reply) if self.on_call else reply(text)
        error = {"jsonrpc": "2.0", "id": message["id"], "error": {"code": -32601, "message": "no such method"}}
        return Response(400, json.dumps(error), {"Content-Type": "application/json"})


def events(*items):
    """A stream of server-sent events. Text is sent as it is."""
    pieces = [(item if isinstance(item, str) else f"data: {json.dumps(item)}\r\n\r\n").encode() for item in items]
    return Response(200, iter(pieces), {"Content-Type": "text/event-stream"})
