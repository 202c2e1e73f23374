"""What one sandbox, or its client, can take of the front, which all tenants share."""

import json
import socket
from contextlib import ExitStack

import pytest
from connect_kit import stdout_in
from e2b_kit import Box
from serve_kit import server_fixture  # noqa: F401

from lab import scaled, wait_until

LIST = "/process.Process/List"
JSON = {"Content-Type": "application/json"}

CHATTY = r"""
import socket
listener = socket.create_server(("127.0.0.1", 8000))
print("ready", flush=True)
ok = b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n" + b"1\r\nx\r\n" * 2000 + b"0\r\n\r\n"
for hints in (16, 17):
    with listener.accept()[0] as peer, peer.makefile("rb") as lines:
        while lines.readline() != b"0\r\n":
            pass
        lines.readline()
        peer.sendall(b"HTTP/1.1 103 Early Hints\r\n\r\n" * hints + ok)
"""


def begin(stack, box, length):
    """Sends the head of a List, and gives the first status: 100 if its body is awaited."""
    connection = stack.enter_context(socket.socket())
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
    connection.settimeout(scaled(30))
    connection.connect(("127.0.0.1", box.port))
    connection.sendall(f"POST {LIST} HTTP/1.1\r\nHost: localhost\r\nE2b-Sandbox-Id: {box.id}\r\n"
                       f"X-Access-Token: {box.token}\r\nContent-Type: application/json\r\n"
                       f"Expect: 100-continue\r\nContent-Length: {length}\r\n\r\n".encode())
    return int(connection.recv(12)[9:])


@pytest.mark.once
def test_a_sandbox_has_a_bounded_share_of_the_fronts_connections_and_memory(server):
    server.start()
    box, other = Box(server), Box(server)

    def list_status(of, padding=0):
        return of.ask("POST", LIST, "{}" + " " * padding, JSON)[0]

    with ExitStack() as stack:
        assert [begin(stack, box, 8 << 20) for _ in range(9)] == [100] * 8 + [429]
        assert (list_status(box), list_status(box, 1 << 20), list_status(other, 1 << 20)) == (200, 429, 200)
        assert [begin(stack, box, 2) for _ in range(505)] == [100] * 504 + [429]
        assert list_status(other) == 200
    assert wait_until(lambda: list_status(box, 1 << 20) == 200)

    # A command's tag counts, and so does a reply that is not read.
    tag = "t" * (7 << 20)
    with ExitStack() as stack:
        for _ in range(7):
            assert begin(stack, box, 8 << 20) == 100
        assert "start" in next(box.start("sleep", "600", tag=tag))["event"]
        assert list_status(box) == 429
    assert wait_until(lambda: list_status(box, 2 << 20) == 200)
    assert [one["tag"] for one in box.call("Process/List")["processes"]] == [tag]


@pytest.mark.once
def test_a_server_inside_cannot_hold_the_front_with_interim_replies_or_tiny_chunks(server):
    server.start()
    box = Box(server)
    events = box.start("/usr/bin/python3", "-c", CHATTY)
    assert stdout_in([next(events), next(events)]).startswith(b"ready")

    def post():
        return box.ask("POST", "/", b"1\r\ny\r\n" * 2000 + b"0\r\n\r\n",
                       {"E2b-Sandbox-Port": "8000", "Transfer-Encoding": "chunked"})

    assert post() == (200, b"x" * 2000)
    status, body = post()
    assert status == 502 and "interim" in json.loads(body)["message"]
    events.close()
