"""--port shows a server inside on the host's loopback, and nowhere else."""

import random
import socket
from concurrent.futures import ThreadPoolExecutor

import pytest

from lab import scaled, wait_until

ECHO = """
    import socket, sys, threading

    def echo(connection):
        with connection:
            while data := connection.recv(65536):
                connection.sendall(data)
            connection.sendall(b"bye")

    server = socket.create_server((sys.argv[1], 8000), family=socket.AF_INET6 if ":" in sys.argv[1] else socket.AF_INET)
    print("up")
    threading.Thread(target=lambda: [threading.Thread(target=echo, args=server.accept()[:1], daemon=True).start()
                                     for _ in range(1000)], daemon=True).start()
    sys.stdin.read()
"""


def dial(port, address="127.0.0.1"):
    return socket.create_connection((address, port), scaled(30))


def exchange(port, data):
    def send():
        connection.sendall(data)
        connection.shutdown(socket.SHUT_WR)

    with dial(port) as connection, ThreadPoolExecutor() as pool:
        pool.submit(send)
        return connection.makefile("rb").read()


@pytest.mark.core
@pytest.mark.parametrize("address", ["127.0.0.1", "::1"])
@pytest.mark.tiers("gvisor")
def test_a_server_inside_is_reached_on_loopback_only(lab, address):
    run = lab.start_python(ECHO, address, flags=["--port", "9000:8000", "--port", "9001"])
    run.read_line()
    payloads = [random.Random(size).randbytes(size) for size in (0, 1, 100_000, 4 << 20)]
    with ThreadPoolExecutor() as pool:
        assert list(pool.map(exchange, [9000] * 4, payloads)) == [payload + b"bye" for payload in payloads]
    assert exchange(9001, b"") == b""  # Nothing listens there inside.
    for elsewhere in [(9000, "192.0.2.1"), (8000, "127.0.0.1")]:
        pytest.raises(ConnectionRefusedError, dial, *elsewhere)
    assert run.finish().check().audit[0]["sandbox.forwarded_ports"] == ["9000:8000", "9001:9001"]
    pytest.raises(ConnectionRefusedError, dial, 9000)


@pytest.mark.tiers("gvisor")
def test_what_a_server_wrote_before_the_command_ended_arrives(lab):
    run = lab.start_python("""
        import socket
        server = socket.create_server(("", 8000))
        print("up")
        server.accept()[0].sendall(bytes(3 << 20))
    """, flags=["--port", "8000"])
    run.read_line()
    with dial(8000) as connection:
        assert len(connection.makefile("rb").read()) == 3 << 20
    run.finish().check()


def test_connections_past_the_limit_are_closed_and_later_ones_work(lab):
    run = lab.start_python(ECHO, "127.0.0.1", flags=["--port", "8000"])
    run.read_line()
    held = []
    for _ in range(256):
        held.append(dial(8000))
        held[-1].sendall(b"x")
        assert held[-1].recv(1) == b"x"
    assert exchange(8000, b"") == b""
    for connection in held:
        connection.close()
    assert wait_until(lambda: exchange(8000, b"") == b"bye")
    run.finish().check()


@pytest.mark.once
def test_a_port_that_is_taken_or_malformed_stops_the_run(lab):
    with socket.create_server(("127.0.0.1", 8000)):
        taken = lab.run("echo", "started", flags=["--port", "8000"])
    assert (taken.status, taken.stdout) == (125, "") and "--port HOST_PORT:8000" in taken.stderr
    for value in ("0", "65536", "http", "0.0.0.0:80:80", "80:", ""):
        result = lab.run("echo", "started", flags=["--port", value])
        assert (result.status, result.stdout) == (125, "") and "from 1 to 65535" in result.stderr
