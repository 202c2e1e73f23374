"""A server inside a sandbox, reached through `sandboxctl serve`."""

import asyncio
import base64
import http.client
import json
import socket

import pytest
from connect_kit import stdout_in
from e2b_kit import Box, send
from serve_kit import server_fixture  # noqa: F401
from websockets.legacy.client import connect

INSIDE = r"""
import asyncio, http.server, json, threading, websockets
released = threading.Event()

class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        self.send_response(200)
        self.send_header("Set-Cookie", "own=1; dOmain =localhost")
        self.send_header("Set-Cookie", "=sandboxctl_session=nameless")
        self.send_header("Set-Cookie", "sandboxctl_session=planted")
        self.end_headers()
        if self.path == "/events":
            self.wfile.write(b"first\n")
            released.wait()
            self.wfile.write(b"second\n")
            threading.Event().wait()
        if self.path == "/release":
            released.set()
        self.wfile.write(body or json.dumps({"path": self.path, "headers": str(self.headers)}).encode())
    do_POST = do_GET

async def echo(peer, *_):
    async for message in peer:
        await peer.send(message)

async def main():
    web = http.server.ThreadingHTTPServer(("127.0.0.1", 8000), Handler)
    threading.Thread(target=web.serve_forever).start()
    async with websockets.serve(echo, "127.0.0.1", 8001):
        print("ready", flush=True)
        await asyncio.Future()

asyncio.run(main())
"""


async def echoed(box, messages):
    with socket.create_connection(("127.0.0.1", box.port)) as connection:
        async with connect(f"ws://8001-{box.id}.localhost/", sock=connection, compression=None,
                           extra_headers={"E2B-Traffic-Access-Token": box.traffic_token}) as peer:
            return [await peer.send(message) or await peer.recv() for message in messages]


@pytest.mark.once
@pytest.mark.tiers("gvisor", quick=True)
def test_a_port_takes_a_token_which_never_goes_inside_and_has_an_origin_of_its_own(server):
    server.start()
    box, other = Box(server), Box(server)
    events = box.start("/usr/bin/python3", "-c", INSIDE)
    assert stdout_in([next(events), next(events)]).startswith(b"ready")
    events.close()
    host = {"Host": f"8000-{box.id}.localhost:{box.port}"}
    token = {"E2B-Traffic-Access-Token": box.traffic_token}
    password = {"Authorization": "Basic " + base64.b64encode(f":{box.traffic_token}".encode()).decode()}

    def status(path, headers):
        with send(box.port, "GET", path, None, headers) as reply:
            return reply.status

    assert status("/", host) == status("/", host | {"E2B-Traffic-Access-Token": other.traffic_token}) == 401
    assert status("/", host | password | {"Origin": f"http://8000-{other.id}.localhost:{box.port}"}) == 403
    assert status("/", host | password | {"Sec-Fetch-Site": "same-site", "Sec-Fetch-Mode": "no-cors"}) == 403

    ours = {"X-API-Key": server.key, "Cookie": "sandboxctl_session=s3ssion; theirs=1"}
    by_header = {"E2b-Sandbox-Id": box.id, "E2b-Sandbox-Port": "8000"}
    for headers in (host | token | {"Authorization": f"Bearer {server.key}"}, host | password,
                    by_header | token | {"X-Access-Token": box.token}):
        # The server has a route of that name too.
        with send(box.port, "GET", "/sandboxes?a=%2F", None, headers | ours) as reply:
            seen = json.load(reply)
            assert reply.headers.get_all("Set-Cookie") == ["own=1"]
            assert reply.getheader("Content-Security-Policy") == (None if "Host" in headers else "sandbox")
        assert seen["path"] == "/sandboxes?a=%2F" and "theirs=1" in seen["headers"]
        for secret in (server.key, box.token, box.traffic_token, "s3ssion", "Authorization"):
            assert secret not in seen["headers"]
    assert status("/", {"Host": f"49983-{box.id}.localhost", "X-Access-Token": box.token}) == 501

    large = bytes(range(256)) * 8192
    with send(box.port, "POST", "/", large, host | token) as reply:
        assert reply.read() == large
    assert asyncio.run(echoed(box, ["text", large[:900_000]])) == ["text", large[:900_000]]

    with send(box.port, "GET", "/events", None, host | token) as stream:
        assert stream.read(6) == b"first\n"
        assert status("/release", host | token) == 200
        assert stream.read(7) == b"second\n"
        server.kill(box.made).expect(204)
        try:
            rest = stream.read()
        except http.client.IncompleteRead as cut:
            rest = cut.partial
        assert rest == b""
