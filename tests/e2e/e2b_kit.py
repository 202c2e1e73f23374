"""A client for E2B's in-sandbox API in plain HTTP, for what the JavaScript SDK cannot ask."""

import http.client
import json

from connect_kit import START, STREAM_TYPE, envelopes, messages, stdout_in
from lab import scaled


def send(port, method, path, body=None, headers=None):
    """Gives the reply unread. Closing it closes its connection."""
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=scaled(30))
    given = {name: value for name, value in (headers or {}).items() if value is not None}
    connection.request(method, path, body, {"Connection": "close", **given})
    return connection.getresponse()


class Box:
    """A new sandbox of a server's."""

    def __init__(self, server, template="base"):
        self.port, self.made = server.port, server.create(template)
        self.id, self.token = self.made["sandboxID"], self.made["envdAccessToken"]
        self.traffic_token = self.made["trafficAccessToken"]

    def send(self, method, path, body=None, headers=None):
        return send(self.port, method, path, body,
                    {"E2b-Sandbox-Id": self.id, "X-Access-Token": self.token, **(headers or {})})

    def ask(self, method, path, body=None, headers=None):
        with self.send(method, path, body, headers) as reply:
            return reply.status, reply.read()

    def call(self, name, **message):
        """A unary call, as "Filesystem/Stat". An error has a "code"."""
        path = f"/{name.split('/')[0].lower()}.{name}"
        return json.loads(self.ask("POST", path, json.dumps(message), {"Content-Type": "application/json"})[1])

    def stream(self, path, body, headers=None):
        return messages(self.send("POST", path, body, {"Content-Type": STREAM_TYPE, **(headers or {})}))

    def start(self, *command, headers=None, **more):
        return self.stream(START, envelopes({"process": {"cmd": command[0], "args": command[1:]}, **more}), headers)

    def shell(self, script):
        return stdout_in(self.start("sh", "-c", script)).decode()

    def write(self, path, content):
        return self.ask("POST", f"/files?path={path}", content, {"Content-Type": "application/octet-stream"})

    def execute(self, code, headers=None):
        headers = {"E2b-Sandbox-Port": "49999", **(headers or {})}
        return self.ask("POST", "/execute", json.dumps({"code": code}), headers)
