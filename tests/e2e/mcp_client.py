"""Plain MCP clients that hide nothing. As a program, inside a sandbox, it evaluates each line of its input."""

import http.client
import itertools
import json
import os
import socket
import sys
import threading
from urllib.parse import urlsplit

STATELESS = "2026-07-28"
META = "io.modelcontextprotocol/"
EVERY_CAPABILITY = {"sampling": {}, "elicitation": {}, "roots": {}}
URL = urlsplit(os.environ.get("SANDBOX_MCP_URL", ""))


class Client:
    """It answers each request of the server's with `{"answer": METHOD}`, and keeps all that it is told in `heard`."""

    def __init__(self, server, stateless=False):
        self.server, self.stateless = server, stateless
        self.ids, self.heard, self.session = itertools.count(1), [], {}
        self.connect()

    def start(self):
        if self.stateless:
            return self.request("server/discover")
        reply = self.request("initialize", protocolVersion="2025-11-25", capabilities=EVERY_CAPABILITY,
                             clientInfo={"name": "agent-chosen", "version": "1"})
        self.send(json.dumps({"jsonrpc": "2.0", "method": "notifications/initialized"}), reply=False)
        return reply

    def message(self, method, id=None, **params):
        if self.stateless:
            params["_meta"] = {META + "protocolVersion": STATELESS, META + "clientCapabilities": EVERY_CAPABILITY,
                               **params.get("_meta", {})}
        return {"jsonrpc": "2.0", "id": next(self.ids) if id is None else id, "method": method, "params": params}

    def request(self, method, headers=None, **params):
        mirrored = {"Mcp-Method": method, "Mcp-Name": params.get("name", params.get("uri"))} if self.stateless else {}
        return self.send(json.dumps(self.message(method, **params)), mirrored | (headers or {}))

    def call(self, name, **arguments):
        return self.request("tools/call", name=name, arguments=arguments)

    def tools(self):
        names, more = [], {}
        while True:
            page = self.request("tools/list", **more)["result"]
            names += [tool["name"] for tool in page["tools"]]
            if "nextCursor" not in page:
                return names
            more = {"cursor": page["nextCursor"]}

    def told(self):
        return self.heard

    def until_response(self, messages):
        for message in messages:
            if "method" not in message:
                return message
            self.heard.append(message)
            if "id" in message:
                answer = {"jsonrpc": "2.0", "id": message["id"], "result": {"answer": message["method"]}}
                self.send(json.dumps(answer), reply=False)
        return {}


class Http(Client):
    """A reply has `status` and `denied` besides its own members."""

    def connect(self):
        self.spare = []

    def open(self, text, headers=None, method="POST"):
        connection = self.spare.pop() if self.spare else http.client.HTTPConnection(URL.netloc)
        headers = {"Content-Type": "application/json", "Accept": "application/json, text/event-stream",
                   "MCP-Protocol-Version": STATELESS if self.stateless else None, **self.session, **(headers or {})}
        connection.request(method, f"{URL.path}/{self.server}", text.encode(errors="surrogateescape"),
                           {name: value for name, value in headers.items() if value is not None})
        return connection

    def send(self, text, headers=None, reply=True, method="POST"):
        connection = self.open(text, headers, method)
        response = connection.getresponse()
        if session := response.getheader("Mcp-Session-Id"):
            self.session = {"Mcp-Session-Id": session}
        if response.getheader("Content-Type") == "text/event-stream":
            message = self.until_response(events(response))
        else:
            message = json.loads(response.read() or "{}")
        response.read()
        self.spare.append(connection)
        return {**message, "status": response.status, "denied": response.getheader("x-sandbox-denied")}


class Lines(Client):
    """What `sandbox-mcp` carries."""

    def connect(self):
        self.stream = socket.create_connection((URL.hostname, URL.port or 80)).makefile("rwb")
        self.send(f"MCP-STDIO {self.server}", reply=False)
        assert self.stream.readline() == b"OK\n"

    def send(self, text, headers=None, reply=True):
        self.stream.write(text.encode(errors="surrogateescape") + b"\n")
        self.stream.flush()
        return self.until_response(map(json.loads, self.stream)) if reply else None


def events(response):
    return (json.loads(line[5:]) for line in response if line.startswith(b"data:"))


def together(*jobs):
    """Their results, with all of them run at once."""
    results = [None] * len(jobs)
    threads = [threading.Thread(target=lambda n=n: results.__setitem__(n, jobs[n]())) for n in range(len(jobs))]
    for step in (threading.Thread.start, threading.Thread.join):
        for thread in threads:
            step(thread)
    return results


if __name__ == "__main__":
    for line in sys.stdin:
        print(json.dumps(eval(json.loads(line)), default=repr), flush=True)
