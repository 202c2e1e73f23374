"""A server with two tenants and a key of each role, and a plain client for all its routes."""

import http.client
import json
from dataclasses import dataclass

from connect_kit import START, STREAM_TYPE, await_exit, envelopes, messages
from lab import scaled, wait_until
from serve_kit import Server

ROLES = ("agent", "approver", "admin")


class Answer:
    """A reply whose body has not been read yet, so that it may be a stream."""

    def __init__(self, connection):
        self._reply = connection.getresponse()
        self._connection, self._body = connection, None
        self.status, self.headers = self._reply.status, self._reply.headers
        self.messages = messages(self._reply)  # If it is a Connect stream.

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def close(self):
        self._reply.close()
        self._connection.close()

    @property
    def text(self):
        if self._body is None:
            with self:
                self._body = self._reply.read().decode()
        return self._body

    def json(self):
        assert self.status < 300, (self.status, self.text)
        return json.loads(self.text)

    @property
    def refusal(self):
        return self.status, json.loads(self.text).get("error_code")

    def event(self):
        """The next server-sent event, as a dict with its data parsed; or None at the end."""
        fields = {}
        while line := self._reply.readline().decode():
            name, _, value = line.rstrip("\n").partition(": ")
            if name in ("event", "id", "data"):
                fields[name] = json.loads(value) if name == "data" else value
            elif fields:
                return fields
        return None


@dataclass
class Box:
    """A sandbox, as the key that made it knows it."""

    tenant: "Tenant"
    id: str
    token: str
    traffic_token: str

    @property
    def run(self):
        return self.tenant.call("GET", f"/v1/audit?sandbox={self.id}").json()["runs"][0]["run"]

    def call(self, method, path, body=None, port=49983, **headers):
        return self.tenant.served.call(method, path, body, {
            "E2b-Sandbox-Id": self.id, "E2b-Sandbox-Port": port, "X-Access-Token": self.token} | headers)

    def start(self, script):
        """The stream of a shell command that has started, and its pid."""
        stream = self.call("POST", START, envelopes({"process": {"cmd": "/bin/sh", "args": ["-c", script]}}))
        return stream, next(stream.messages)["event"]["start"]["pid"]

    def sh(self, script):
        return output_of(self.start(script)[0])

    def post(self, url, body):
        """The stream of a request from inside, whose output is the status."""
        return self.start(f"exec curl -s -o /dev/null -w '%{{http_code}}' -d '{body}' '{url}'")[0]

    def kill(self):
        assert self.tenant.call("DELETE", f"/sandboxes/{self.id}", role="admin").status == 204


def output_of(stream):
    with stream:
        return await_exit(stream.messages)[1]


class Tenant:
    def __init__(self, served, name):
        self.served, self.name = served, name
        self.keys = {role: served.make_key(name, role) for role in ROLES}

    def call(self, method, path, body=None, role="agent", **headers):
        return self.served.call(method, path, body, {"X-API-Key": self.keys[role]} | headers)

    def create(self, template="base", role="agent", workspace=None, timeout=600):
        made = self.call("POST", "/sandboxes", {"templateID": template, "timeout": timeout,
                                                "metadata": {"workspace": workspace} if workspace else {}}, role).json()
        return Box(self, made["sandboxID"], made["envdAccessToken"], made["trafficAccessToken"])

    def save(self, workspace, script, template="base"):
        """Runs a command on the workspace, which is then saved. Gives the sandbox that has gone."""
        box = self.create(template, workspace=workspace)
        box.sh(script)
        box.kill()
        return box

    def waiting(self, role="agent"):
        """With the agent's key, it attaches nobody."""
        return self.call("GET", "/v1/approvals", role=role).json()["approvals"]

    def await_ask(self, text="", role="agent"):
        def found():
            return [ask for ask in self.waiting(role) if text in ask["what"] + ask["detail"]]
        assert wait_until(found)
        return found()[0]


class Served:
    """`policies` maps a name, such as "acme/private", to a policy."""

    def __init__(self, lab, policies, *flags, tenants=("acme", "rival")):
        self.lab = lab
        for name, policy in policies.items():
            lab.policy(policy, name=f"policies/{name}.yaml")
        self.server = Server(lab).start("--allow-shared-kernel", *flags)
        self.port, self.url = self.server.port, self.server.url
        self.tenants = [Tenant(self, name) for name in tenants]

    def make_key(self, tenant, role):
        return self.server.make_key(tenant, role, "--name", f"{tenant}-{role}")

    def key_id(self, key):
        return self.call("GET", "/v1/session", headers={"X-API-Key": key}).json()["key_id"]

    def revoke(self, key):
        self.lab.sandboxctl("keys", "revoke", self.key_id(key)).check()

    def call(self, method, path, body=None, headers=None):
        """Bytes go as a Connect stream, text as a file, and anything else as JSON."""
        kind = {bytes: STREAM_TYPE, str: "application/octet-stream"}.get(type(body), "application/json")
        data = body if body is None or isinstance(body, (bytes, str)) else json.dumps(body)
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=scaled(30))
        connection.request(method, path, data, ({} if body is None else {"Content-Type": kind}) | (headers or {}))
        return Answer(connection)


def route_table(lab):
    """As the front itself lists it."""
    return lab.unconfined(lab.site.sandboxctl.with_name("sandboxctl-front"), "--routes").json()
