"""Keep-alive, pooling and recovery; connections that go past the gateway; and the sandbox's own servers."""

import os
import threading

import pytest
from gateway_kit import client, fetch_all, fetching, limit_open_files, outcomes, with_key

from lab import Response, allow, network, scaled, wait_until

ROUTE = {"host": "api.test", "methods": ["GET", "POST"]}


@pytest.mark.parametrize("scrubbing", [False, True], ids=["plain", "scrubbed"])
def test_replies_without_a_body_keep_the_connection_in_step(lab, scrubbing):
    replies = {"/length": Response(200, "x" * 50), "/chunked": Response(200, [b"x"]), "/204": Response(204),
               "/304": Response(304, headers={"Content-Length": "50"}), "/empty": Response(200), "/next": "next"}
    api = lab.mock("api.test", lambda request: replies[request.path])
    bodiless = [("/length", "HEAD"), ("/chunked", "HEAD"), ("/204", "GET"), ("/304", "GET"), ("/empty", "GET")]
    got = lab.python(client("""
        connection = session("https://api.test")
        report([[ask(connection, *request), ask(connection, "/next")] for request in bodiless])
        """, bodiless=bodiless), policy=with_key(lab, ROUTE)[0] if scrubbing else allow(ROUTE)).json()
    assert [(first["status"], first["body"], second["body"]) for first, second in got] == [
        (status, "", "next") for status in (200, 200, 204, 304, 200)]
    assert got[0][0]["headers"]["content-length"] == "50"
    assert len(api.connections) == 1


def test_64_requests_are_in_flight_at_once(lab):
    everyone = threading.Barrier(64, timeout=scaled(20))
    lab.mock("api.test", lambda request: (everyone.wait(), request.path)[1])
    replies = lab.python(client("""
        from concurrent.futures import ThreadPoolExecutor
        tls_context()
        report(list(ThreadPoolExecutor(64).map(fetch, [f"https://api.test/{n}" for n in range(64)])))
        """), policy=allow(ROUTE)).json()
    assert [reply.get("body") for reply in replies] == [f"/{n}" for n in range(64)]


@pytest.mark.once
def test_idle_connections_stay_until_a_new_one_is_needed_and_then_the_newest_128(lab):
    everyone = threading.Barrier(140, timeout=scaled(20))
    api = lab.mock("api.test", lambda request: (everyone.wait(), "all here")[1], tls=False)
    lab.mock("other.test", tls=False)
    process = lab.start_python(client("""
        from concurrent.futures import ThreadPoolExecutor
        with ThreadPoolExecutor(140) as threads:
            for _ in range(2):
                replies = list(threads.map(fetch, ["http://api.test/"] * 140))
        pause(sum(reply["status"] == 200 for reply in replies))
        pause(fetch("http://other.test/")["status"])
        """), policy=allow("api.test", "other.test", scheme="http"))
    assert process.read_line(60) == "140"
    assert (len(api.requests), len(api.connections)) == (280, 140)
    process.write_line()
    assert process.read_line() == "200"
    assert wait_until(lambda: sum(connection.closed for connection in api.connections) == 140 - 128)
    process.finish("\n").check()


def test_clients_in_turn_share_one_upstream_connection(lab):
    api = lab.mock("api.test")
    assert outcomes(fetch_all(lab, allow(ROUTE), *[api.url] * 10)) == [200] * 10
    assert (len(api.requests), len(api.connections)) == (10, 1)


def test_a_pooled_connection_that_the_upstream_closed_is_replaced(lab):
    api = lab.mock("api.test")
    process = lab.start_python(client("""
        connection = session("https://api.test")
        pause(ask(connection, "/first")["status"])
        report(ask(connection, "/second", "POST", "body"))
        """), policy=allow(ROUTE))
    assert process.read_line() == "200"
    api.connections[0].close()
    assert wait_until(lambda: api.connections[0].closed)
    assert process.finish().json()["status"] == 200
    assert [(request.path, request.connection.number) for request in api.requests] == [("/first", 0), ("/second", 1)]


def test_when_a_pooled_connection_dies_in_use_only_a_safe_request_is_repeated(lab):
    api = lab.mock("api.test", lambda request: "ok" if len(request.connection.requests) == 1
                   else request.connection.close())
    replies = fetch_all(lab, allow(ROUTE), f"{api.url}/first", f"{api.url}/safe", (f"{api.url}/pay", "POST", "once"))
    assert [reply["status"] for reply in replies] == [200, 200, 502]
    assert api.seen == ["GET /first", "GET /safe", "GET /safe", "POST /pay"]


def test_surplus_bytes_from_an_upstream_answer_no_later_request(lab):
    def reply(body):
        return b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%b" % (len(body), body)

    api = lab.mock("api.test", lambda request: request.connection.send(reply(request.path.encode()) + reply(b"extra")))
    assert [got["body"] for got in fetch_all(lab, allow(ROUTE), f"{api.url}/a", f"{api.url}/b")] == ["/a", "/b"]


def test_an_http_1_0_client_gets_no_chunks(lab):
    api = lab.mock("api.test", lambda request: Response(200, [b"a", b"b"]))
    result = lab.run("curl", "-sS", "--http1.0", "--no-alpn", "--raw", api.url, policy=allow(ROUTE))
    assert result.check().stdout == "ab"


def test_the_broker_recovers_when_it_has_run_out_of_descriptors(lab):
    api = lab.mock("api.test", tls=False)
    process = lab.start_python(client("""
        import time
        address = socket.gethostbyname("api.test")
        pause(fetch("http://api.test/before")["status"])
        crowd = [socket.socket() for _ in range(60)]
        for member in crowd:
            member.setblocking(False)
            member.connect_ex((address, 80))
        pause()
        for member in crowd:
            member.close()
        deadline = time.monotonic() + PATIENCE
        while (status := fetch("http://api.test/after")["status"]) != 200 and time.monotonic() < deadline:
            time.sleep(0.05)
        report(status)
        """), policy=allow(ROUTE, scheme="http"))
    assert process.read_line() == "200"
    broker = process.program("sandboxctl-broker")

    def descriptors():
        return {int(name) for name in os.listdir(f"/proc/{broker}/fd")}

    limit = max(descriptors()) + 12
    limit_open_files(lab, broker, limit)
    process.write_line()
    process.read_line()
    # A relayed connection takes two at once, and a broker may keep one spare.
    assert wait_until(lambda: len(descriptors()) >= limit - 2), "the crowd did not exhaust the broker"
    assert process.finish().json() == 200
    assert api.seen == ["GET /before", "GET /after"]


DIRECT = """
    import time

    def attempt(address, port, how):
        family = socket.AF_INET6 if ":" in address else socket.AF_INET
        began = time.monotonic()
        try:
            with socket.socket(family, socket.SOCK_STREAM if how == "tcp" else socket.SOCK_DGRAM) as direct:
                direct.settimeout(PATIENCE / 4)
                if how == "sendto":
                    direct.sendto(b"hello", (address, port))
                else:
                    direct.connect((address, port))
                    direct.send(b"GET / HTTP/1.1\\r\\nHost: api.test\\r\\n\\r\\n")
                outcome = "answered" if direct.recv(100) else "closed"
        except OSError as error:
            outcome = "timeout" if isinstance(error, TimeoutError) else "failed"
        return outcome if time.monotonic() - began < PATIENCE / 10 else "slowly " + outcome

    report([attempt(address, port, how) for address, port in targets])
"""


@pytest.mark.core
@pytest.mark.parametrize("how", ["tcp", "udp", "sendto"])
def test_a_direct_connection_fails_at_once_and_is_on_record(lab, how):
    addresses = ["203.0.113.7", "2001:db8:1::7", "10.77.0.7", network.LINK_LOCAL, network.HOST_V4]
    targets = [(address, port) for address in addresses for port in (80, 5000)]
    mocks = [lab.mock("api.test", tls=False, address=address, port=port) if how == "tcp"
             else lab.udp_mock(address, port) for address, port in targets]
    source = client(DIRECT, targets=targets, how=how)

    result = lab.python(source, policy=allow("api.test", scheme="http"))
    assert result.json() == ["failed"] * len(targets)
    assert not any(mock.connections if how == "tcp" else mock.datagrams for mock in mocks)
    denials = result.decisions("net:connect", "deny")
    assert {(record["server.address"], record["server.port"]) for record in denials} == set(targets)
    assert {record["sandbox.reason"] for record in denials} == {"direct_connection"}

    assert lab.unconfined_python(source).json() == ["answered"] * len(targets)


def test_a_synthetic_address_that_stands_for_no_name_leads_nowhere(lab):
    api = lab.mock("api.test", tls=False)
    result = lab.python(client("""
        report([fetch("http://198.18.200.200/", headers={"Host": "api.test"}), fetch("http://api.test/twin")])
        """), policy=allow("api.test", scheme="http"))
    guessed, twin = result.json()
    assert guessed["status"] != 200 and twin["status"] == 200
    assert api.seen == ["GET /twin"] and result.decisions(verdict="deny")


SERVE = """
    import http.server, threading

    class Own(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.end_headers()
            self.wfile.write(b"own")

    class Server(http.server.socketserver.TCPServer):
        address_family = socket.AF_INET6 if ":" in address else socket.AF_INET

    threading.Thread(target=Server((address, port), Own).serve_forever, daemon=True).start()
    report([fetch(url).get("body") for url in urls])
"""


@pytest.mark.parametrize("address, host", [("127.0.0.1", "localhost"), ("::1", "[::1]"), ("0.0.0.0", "127.0.0.1")])
def test_a_server_inside_needs_no_policy(lab, address, host):
    result = lab.python(client(SERVE, address=address, port=8000, urls=[f"http://{host}:8000/"]))
    assert result.json() == ["own"]
    assert result.decisions(verdict="deny") == []


@pytest.mark.parametrize("address, port", [("0.0.0.0", 8443), ("0.0.0.0", 443), ("::", 8443)])
def test_a_server_inside_can_share_its_port_with_a_route(lab, address, port):
    api = lab.mock("api.test", lambda request: "upstream", port=port)
    source = client(SERVE, address=address, port=port, urls=[f"http://127.0.0.1:{port}/", api.url])
    assert lab.python(source, policy=allow({"host": "api.test", "port": port})).json() == ["own", "upstream"]


def test_localhost_inside_is_not_the_hosts(lab):
    mocks = [lab.mock("host.test", tls=False, address=address, port=8000) for address in ("127.0.0.1", "::1")]
    source = fetching("http://127.0.0.1:8000/", "http://[::1]:8000/")
    assert outcomes(lab.python(source).json()) == ["ConnectionRefusedError"] * 2
    assert not any(mock.connections for mock in mocks)
    assert outcomes(lab.unconfined_python(source).json()) == [200, 200]
