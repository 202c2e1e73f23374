"""A scriptable MCP server of both generations, with no dependency. As a program it speaks over standard streams.

    mcp_server.py [--log FILE] [--script FILE] [--only sessions|stateless]

The log gets each line that arrives, byte for byte. The script is JSON, read again for each message, so that a test can
change it under a running server: `version`, `instructions`, `page_size`, `banner`, and `tools`, which maps a name to
the members that replace those of its definition, or to null to withdraw it. A tool that only the script has echoes.
"""

import argparse
import json
import os
import sys
import threading
import time

STATELESS = "2026-07-28"
META = "io.modelcontextprotocol/"
TEXT, NUMBER = {"type": "string"}, {"type": "number"}

PROPERTIES = {
    "echo": {"text": TEXT, "number": NUMBER, "anything": {}},  # Gives back its arguments, as JSON.
    "refund": {"amount": NUMBER, "account": TEXT},
    "search": {"folder": TEXT, "url": TEXT, "region": {"type": "string", "x-mcp-header": "Region"}},
    "admin": {},
    "pid": {},
    "read": {"path": TEXT},
    "write": {"path": TEXT, "text": TEXT},
    "sleep": {"seconds": NUMBER, "text": TEXT},  # Reports progress first, if asked to. Others are served meanwhile.
    "big": {"bytes": NUMBER},
    "fail": {},
    "ask": {"method": TEXT},  # Asks the client, in the way of its generation, and gives back the answer.
    "announce": {},
    "misbehave": {"how": {"enum": ["crash", "hang", "flood", "junk", "endless", "deep", "twice"]}},
}


class RpcError(Exception):
    pass


class Server:
    def __init__(self, script=dict, only=None):
        self.script, self.only = script, only
        self.answers = {}

    def tools(self):
        changes = self.script().get("tools", {})
        tools = {name: {"name": name, "description": f"The tool {name}.",
                        "inputSchema": {"type": "object", "properties": PROPERTIES.get(name, {})}}
                 for name in [*PROPERTIES, *changes]}
        return [tool | changes.get(name, {}) for name, tool in tools.items() if changes.get(name, {}) is not None]

    def handle(self, message, emit):
        """Calls `emit` with each message, or raw bytes, that this one gives rise to."""
        if "method" not in message:
            self.answers[message["id"]] = message
        if "method" not in message or "id" not in message:
            return
        params = message.get("params", {})
        stateless = META + "protocolVersion" in params.get("_meta", {})
        try:
            if self.only == ("sessions" if stateless else "stateless"):
                raise RpcError(-32601, "not in this generation")
            result = self.result(message["id"], message["method"], params, stateless, emit)
            if result is None:
                return
            if stateless:
                result = {"resultType": "complete", "_meta": {META + "serverInfo": self.info()}, **result}
            emit({"jsonrpc": "2.0", "id": message["id"], "result": result})
        except RpcError as error:
            emit({"jsonrpc": "2.0", "id": message["id"], "error": {"code": error.args[0], "message": error.args[1]}})

    def info(self):
        return {"name": "mock", "version": self.script().get("version", "1.0")}

    def result(self, number, method, params, stateless, emit):
        about = {"instructions": self.script().get("instructions", "Be brief."),
                 "capabilities": {"tools": {"listChanged": True}, "resources": {}, "prompts": {}, "logging": {}}}
        if method == "initialize":
            return {"protocolVersion": params["protocolVersion"], "serverInfo": self.info(), **about}
        if method == "server/discover":
            return {"supportedVersions": [STATELESS], "ttlMs": 0, "cacheScope": "private", **about}
        if method == "tools/list":
            start, size, tools = int(params.get("cursor", 0)), self.script().get("page_size", 100), self.tools()
            more = {"nextCursor": str(start + size)} if start + size < len(tools) else {}
            return {"tools": tools[start:start + size], "ttlMs": 0, "cacheScope": "private", **more}
        if method == "tools/call":
            return self.call(number, params, stateless, emit)
        if method == "subscriptions/listen":
            return emit(notification("subscriptions/acknowledged", notifications=params["notifications"],
                                     _meta={META + "subscriptionId": number}))
        simple = {"ping": {}, "logging/setLevel": {}, "resources/list": {"resources": []},
                  "resources/read": {"contents": [{"uri": params.get("uri"), "text": "a resource"}]},
                  "prompts/list": {"prompts": []}, "prompts/get": {"messages": []}}
        if method not in simple:
            raise RpcError(-32601, "no such method")
        return simple[method]

    def call(self, number, params, stateless, emit):
        name, arguments = params["name"], params.get("arguments", {})
        if name == "pid":
            return said(f"{os.getpid()} {id(self)} {STARTED}")
        if name in ("read", "write"):
            try:
                with open(arguments["path"], name[0]) as file:
                    return said(file.read() if name == "read" else str(file.write(arguments["text"])))
            except OSError as error:
                return said(error.strerror, isError=True)
        if name == "sleep":
            if "progressToken" in params.get("_meta", {}):
                emit(notification("progress", progressToken=params["_meta"]["progressToken"], progress=1))
            time.sleep(arguments["seconds"])
            return said(arguments.get("text", "awake"))
        if name == "big":
            return said("x" * arguments["bytes"])
        if name == "fail":
            return said("it failed", isError=True)
        if name == "ask":
            return self.ask(number, arguments["method"], params, stateless, emit)
        if name == "announce":
            emit(notification("tools/list_changed"))
        if name == "misbehave":
            return misbehave(number, arguments["how"], emit)
        return said(json.dumps(arguments))

    def ask(self, number, method, params, stateless, emit):
        if stateless and "inputResponses" in params:
            return said(json.dumps(params["inputResponses"]["it"]))
        if stateless:
            return {"resultType": "input_required", "requestState": "half-way",
                    "inputRequests": {"it": {"method": method, "params": {}}}}
        emit({"jsonrpc": "2.0", "id": f"ask-{number}", "method": method, "params": {}})
        while f"ask-{number}" not in self.answers:
            time.sleep(0.005)
        answer = self.answers.pop(f"ask-{number}")
        return said(json.dumps(answer.get("result", answer.get("error"))))


def said(text, **more):
    return {"content": [{"type": "text", "text": text}], **more}


def notification(name, **params):
    return {"jsonrpc": "2.0", "method": f"notifications/{name}", "params": params}


def misbehave(number, how, emit):
    """Each stops by itself, at a few times the broker's limit."""
    start = b'{"jsonrpc": "2.0", "id": %d, "result": ' % number
    if how == "crash":
        os._exit(3)
    if how == "hang":
        time.sleep(600)
    for _ in range(500 if how == "flood" else 0):
        emit((json.dumps(notification("unheard-of")).encode() + b"\n") * 100)
    for _ in range(100 if how == "endless" else 0):
        emit(b"x" * (1 << 20))
    emit({"junk": b"Traceback \xff\x1b[2J\n", "deep": start + b'{"a": ' + b"[" * 500 + b"]" * 500 + b"}}\n",
          "twice": start + b'{"isError": true, "isError": false}}\n'}.get(how, b""))


STARTED = time.time_ns()


def main():
    parser = argparse.ArgumentParser()
    for flag in ("--log", "--script", "--only"):
        parser.add_argument(flag)
    options, lock = parser.parse_args(), threading.Lock()

    def script():
        try:
            with open(options.script or "") as file:
                return json.load(file)
        except FileNotFoundError:
            return {}

    def emit(message):
        with lock:
            sys.stdout.buffer.write(message if isinstance(message, bytes) else json.dumps(message).encode() + b"\n")
            sys.stdout.buffer.flush()

    server = Server(script, options.only)
    emit(script().get("banner", "").encode())
    for line in sys.stdin.buffer:
        if options.log:
            with open(options.log, "ab") as log:
                log.write(line)
        message = json.loads(line)
        if message.get("params", {}).get("name") in ("sleep", "ask"):
            threading.Thread(target=server.handle, args=(message, emit), daemon=True).start()
        else:
            server.handle(message, emit)


if __name__ == "__main__":
    main()
