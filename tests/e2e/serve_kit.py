"""A server in the lab, and a light client of it."""

import http.client
import json
import signal
import socket
import ssl
from dataclasses import dataclass
from urllib.parse import urlsplit

import pytest

from connect_kit import START, STREAM_TYPE, await_exit, envelopes, messages
from lab import scaled


@dataclass
class Answer:
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    @property
    def text(self):
        return self.body.decode()

    def json(self):
        return json.loads(self.body)

    def expect(self, status):
        """What it holds, if that is JSON, once the status is checked."""
        assert self.status == status, (self.status, self.body[:2000])
        return self.json() if "json" in self.headers.get("Content-Type", "") else None

    @property
    def refusal(self):
        return self.status, self.json().get("error_code") if self.status >= 400 else None


class Server:
    """Write templates and make keys at any time. `key` is an agent's, of the tenant acme."""

    def __init__(self, lab):
        self.lab = lab
        self.policies = lab.folder("policies")
        self.key = self.make_key()
        self.process = self.admin_key = None

    def make_key(self, tenant="acme", role="agent", *flags):
        # Not by lab.sandboxctl, since this is the one output that may hold the key.
        made = self.lab.unconfined(self.lab.site.sandboxctl, "keys", "create", "--tenant", tenant, "--role", role,
                                   *flags)
        return self.lab.secret(value=made.check().stdout.strip())

    def template(self, name, content, tenant=""):
        return self.lab.policy(content, name=self.policies / tenant / f"{name}.yaml")

    def arguments(self, *flags):
        """On a free port of loopback, on the lab's tier and with no pool, unless the flags say otherwise."""
        usual = {"--listen": ["--listen", "127.0.0.1:0"], "--pool": ["--pool", "0"],
                 "--drain-seconds": ["--drain-seconds", "0"], "--tier": self.lab.tier_flags(self.lab.way.tier)}
        return ["serve", "--policies", self.policies, *flags,
                *(word for flag, words in usual.items() if flag not in flags for word in words)]

    def start(self, *flags, **options):
        self.process = self.lab.start_sandboxctl(*self.arguments(*flags), **options)
        self.url = self.process.read_line(60).removeprefix("listening on ")
        self.host, self.port = urlsplit(self.url).hostname, urlsplit(self.url).port
        return self

    def stop(self):
        """Drains it, and gives its Result."""
        self.process.send_signal(signal.SIGTERM)
        return self.process.finish()

    def connection(self, tls_name="server.test"):
        made = http.client.HTTPConnection(self.host, self.port, timeout=scaled(60))
        if self.url.startswith("https:"):
            context = ssl.create_default_context(cafile=self.lab.site.authority.file)
            made.sock = context.wrap_socket(socket.create_connection((self.host, self.port), scaled(60)),
                                            server_hostname=tls_name)
        return made

    def request(self, method, path, body=None, *, key=True, headers=None):
        """`key` is a key, True for the usual one, or None. A body that is not bytes is sent as JSON."""
        headers = dict(headers or {})
        if key:
            headers["X-API-Key"] = self.key if key is True else key
        if body is not None and not isinstance(body, bytes):
            body = json.dumps(body).encode()
            headers.setdefault("Content-Type", "application/json")
        connection = self.connection()
        try:
            connection.request(method, path, body, headers)
            response = connection.getresponse()
            return Answer(response.status, response.headers, response.read())
        finally:
            connection.close()

    def try_create(self, template="base", *, key=True, **members):
        return self.request("POST", "/v2/sandboxes", {"templateID": template, "timeout": 600, **members}, key=key)

    def create(self, template="base", **options):
        """The answer's JSON: sandboxID, envdAccessToken, trafficAccessToken, and runID, which names its log."""
        return self.try_create(template, **options).expect(201)

    def act(self, sandbox, action, body=None, **options):
        """POST to pause, resume, connect or timeout."""
        return self.request("POST", f"/sandboxes/{sandbox['sandboxID']}/{action}", body, **options)

    def get(self, sandbox, **options):
        return self.request("GET", f"/sandboxes/{sandbox['sandboxID']}", **options)

    def kill(self, sandbox, **options):
        return self.request("DELETE", f"/sandboxes/{sandbox['sandboxID']}", **options)

    def states(self, **options):
        return {one["sandboxID"]: one["state"] for one in self.request("GET", "/v2/sandboxes", **options).expect(200)}

    def start_command(self, sandbox, program, *arguments):
        """The response of Process/Start, with its body unread."""
        connection = self.connection()
        connection.request("POST", START, envelopes({"process": {"cmd": program, "args": arguments}}), {
            "Content-Type": STREAM_TYPE, "Connection": "close", "E2b-Sandbox-Id": sandbox["sandboxID"],
            "E2b-Sandbox-Port": "49983", "X-Access-Token": sandbox["envdAccessToken"]})
        return connection.getresponse()

    def run(self, sandbox, *command):
        """The exit status and the standard output."""
        with self.start_command(sandbox, *command) as response:
            return await_exit(messages(response))

    def sh(self, sandbox, script):
        return self.run(sandbox, "sh", "-c", script)

    def is_healthy(self):
        try:
            return self.request("GET", "/health", key=None).status == 200
        except ConnectionError:
            return False

    def metric(self, series):
        """One of acme's, by its name without the prefix, and its labels."""
        self.admin_key = self.admin_key or self.make_key(role="admin")
        lines = self.request("GET", "/metrics", key=self.admin_key).text.splitlines()
        return float(dict(line.rsplit(" ", 1) for line in lines).get(f"sandboxctl_{series}", 0))

    def workspaces(self, tenant="acme"):
        return [one["name"] for one in self.lab.sandboxctl("workspace", "list", "--tenant", tenant, "--json").json()]

    def log_of(self, sandbox):
        return self.lab.state / f"audit/{sandbox['runID']}.jsonl"


@pytest.fixture(name="server")
def server_fixture(lab):
    """Not yet started."""
    made = Server(lab)
    yield made
    if made.process and made.process.poll() is None:
        stopped = made.stop()
        assert stopped.status == 0, stopped
