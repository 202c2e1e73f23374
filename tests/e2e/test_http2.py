"""HTTP/2 on either side: the same rules, streams and bodies as in HTTP/1.1, and what is HTTP/2's own."""

import json
import queue
import random
import time
import zlib

import pytest
from gateway_kit import client, fetch_all, outcomes, with_key
from h2.errors import ErrorCodes
from h2.settings import SettingCodes
from http2_kit import http2_client, http2_mock, mock_for, reasons
from http2_peer import frame
from sandbox_kit import grant

from lab import Response, allow, wait_until

MIB = 1 << 20
ROUTE = {"host": "api.test", "methods": ["GET", "HEAD", "POST", "PUT"]}
either_upstream = pytest.mark.parametrize("upstream", ["1.1", "2"])


def run(lab, source, policy=None, **values):
    return lab.python(http2_client(source, **values), policy=policy or allow(ROUTE))


@either_upstream
@pytest.mark.parametrize("version", ["1.1", "2"])
def test_curl_gets_the_key_and_the_rules_in_each_combination_of_versions(lab, version, upstream):
    api = mock_for(upstream, lab, lambda request: Response(
        201, f"{request.body.decode()} {request.header('authorization')}", {"X-Echo": request.header("authorization")}))
    policy, key = with_key(lab, ROUTE | {"paths": ["/open"]})
    result = lab.run("curl", "-sS", f"--http{version}", "-d", "sent", "-H", "Authorization: Bearer foreign", "-w",
                     "\n%{http_version} %{http_code} %{num_connects} %header{x-echo}%header{x-sandbox-denied}\n",
                     f"{api.url}/open?a=b", f"{api.url}/closed", "-o", "-", "-o", "/dev/null", f"{api.url}/open",
                     policy=policy)
    hidden = "Bearer " + "*" * len(key)
    assert result.check().stdout.splitlines() == [
        f"sent {hidden}", f"{version} 201 1 {hidden}", "", f"{version} 403 0 path_not_allowed",
        f"sent {hidden}", f"{version} 201 0 {hidden}"]
    assert api.seen == ["POST /open?a=b", "POST /open"] and len(api.connections) == 1
    assert {request.header("authorization") for request in api.requests} == {f"Bearer {key}"}
    assert reasons(result) == ["path_not_allowed"]


@pytest.mark.once
def test_authority_server_name_and_address_must_agree(lab):
    api, other = http2_mock(lab), http2_mock(lab, host="other.test")
    result = run(lab, """
        peer = dial()
        replies = [peer.ask("/", authority="other.test"), peer.ask("/", authority="api.test:8443"),
                   peer.ask("/", authority="user@api.test"), peer.ask("/", headers=[("host", "other.test")]),
                   peer.ask("/", scheme="http"), peer.ask("/a/%2e%2e%2f/b"),
                   peer.ask("/", headers=[("x-http-method-override", "DELETE")]),
                   peer.ask(None, "CONNECT", scheme=None, authority="api.test:443"),
                   peer.ask("/right", authority="API.test:443"),
                   peer.ask("/by-host", authority=None, headers=[("host", "api.test")])]
        tls_context().check_hostname = False
        report([*replies, dial(server_name="other.test").ask("/")])
        """, allow(ROUTE, "other.test"))
    refused = ["name_mismatch", "name_mismatch", "invalid_name", "name_mismatch", "name_mismatch", "invalid_path",
               "method_override", "unsupported_protocol"]
    if outcomes(result.json())[2] == "PROTOCOL_ERROR":  # A newer nghttp2 refuses the user's name by itself.
        refused[2] = "PROTOCOL_ERROR"
    assert outcomes(result.json()) == [*refused, 200, 200, "name_mismatch"]
    assert reasons(result) == [{"PROTOCOL_ERROR": "malformed_request"}.get(why, why) for why in refused] + [
        "name_mismatch"]
    assert api.seen == ["GET /right", "GET /by-host"] and not other.connections
    assert {(request.header(":authority"), request.header("host")) for request in api.requests} == {("api.test", None)}


@pytest.mark.once
def test_what_would_be_ambiguous_in_http_1_is_reset_and_recorded(lab):
    api = lab.mock("api.test")
    heads = [{"headers": [("x-a", "b\r\nx-c: d")]}, {"headers": [("x-a", "b\nc")]}, {"headers": [("x-a", "b\0c")]},
             {"headers": [("x a", "b")]}, {"headers": [("x-a:b", "c")]}, {"headers": [("X-Upper", "b")]},
             {"headers": [("transfer-encoding", "chunked")]}, {"headers": [("connection", "close")]},
             {"headers": [("upgrade", "websocket")]}, {"headers": [(":path", "/second")]},
             {"headers": [("content-length", "5")]}, {"headers": [("content-length", "0"), ("content-length", "0")]},
             {"path": "/a b"}, {"path": "/?a\r\nb"}, {"path": "https://api.test/"}, {"method": "GET /"},
             {"method": "POST", "headers": [("content-length", "2")], "body": b"long"},
             {"method": "POST", "headers": [("content-length", "9")], "body": b"short"}]
    result = run(lab, """
        peer = dial()
        report([peer.ask(**{"path": "/", **head}) for head in heads] + [peer.ask("/sound")])
        """, heads=heads)
    assert outcomes(result.json()) == ["PROTOCOL_ERROR"] * len(heads) + [200]
    assert reasons(result) == ["malformed_request"] * len(heads)
    assert [request.target for request in api.requests if request.complete] == ["/sound"]


@pytest.mark.once
def test_http_2_without_tls_is_refused(lab):
    api = lab.mock("api.test", tls=False)
    result = lab.run("sh", "-c", f"curl -s --http2-prior-knowledge {api.url}/prior; "
                     f"curl -s --http2 -w ' %{{http_version}}' {api.url}/offer", policy=allow(ROUTE, scheme="http"))
    assert result.stdout == "ok 1.1" and api.seen == ["GET /offer"] and reasons(result) == ["malformed_request"]


@pytest.mark.once
def test_heads_are_translated_for_an_http_1_upstream(lab):
    api = lab.mock("api.test", lambda request: Response(200, "ok", {"Keep-Alive": "timeout=9", "X-Mixed-Case": "v"}))
    first, _ = run(lab, """
        peer = dial()
        report([peer.ask("/@scope%2fname", headers=[("cookie", "a=1"), ("te", "trailers"), ("cookie", "b=2")]),
                peer.ask("/", "POST")])
        """).json()
    assert first["headers"] == {":status": "200", "x-mixed-case": "v", "content-length": "2"}
    assert [request.headers for request in api.requests] == [[("Host", "api.test"), ("cookie", "a=1; b=2")],
                                                             [("Host", "api.test"), ("Content-Length", "0")]]
    assert api.seen[0] == "GET /@scope%2fname"


@pytest.mark.once
@either_upstream
def test_replies_without_a_body_keep_the_connections(lab, upstream):
    def answer(request):
        status = int(request.path[1:])
        return Response(status, "four", {"Content-Length": "4"}) if status == 200 else Response(status)

    api = mock_for(upstream, lab, answer)
    cases = [("/200", "HEAD"), ("/204", "GET"), ("/304", "GET"), ("/202", "GET"), ("/200", "GET")]
    old, new = run(lab, """
        connection = session("https://api.test")
        old = [ask(connection, *case) for case in cases]
        peer = dial()
        report([old, [peer.ask(*case) for case in cases]])
        """, cases=cases).json()
    for replies in old, new:
        assert [(reply["status"], reply["body"]) for reply in replies] == [
            (200, ""), (204, ""), (304, ""), (202, ""), (200, "four")]
        assert replies[0]["headers"]["content-length"] == "4"
    assert len(api.connections) == 1


@either_upstream
def test_bodies_of_any_size_pass_both_ways_with_and_without_a_length(lab, upstream):
    api = mock_for(upstream, lab, lambda request: Response(200, iter([request.body])))
    sizes = [0, 1, 16384, 32769, 65535, 65536, MIB + 1]
    intact = run(lab, """
        import random
        bodies = [random.Random(size).randbytes(size) for size in sizes]
        connection = session("https://api.test")
        replies = [ask(connection, "/", "POST", body) for body in bodies]
        replies += [ask(connection, "/", "POST", iter([body])) for body in bodies]
        peer = dial()
        streams = [peer.request("/", "POST", body, [("content-length", str(len(body)))]) for body in bodies]
        streams += [peer.request("/", "POST", body) for body in bodies]
        replies += map(peer.reply, streams)
        report([reply["status"] == 200 and reply["body"].encode("latin-1") == body
                for reply, body in zip(replies, 4 * bodies)])
        """, with_key(lab, ROUTE)[0], sizes=sizes).json()
    assert intact == [True] * 4 * len(sizes)
    assert sorted(request.body_crc32 for request in api.requests) == sorted(
        4 * [zlib.crc32(random.Random(size).randbytes(size)) for size in sizes])


@pytest.mark.once
@either_upstream
def test_expect_continue_is_answered_only_for_an_allowed_request(lab, upstream):
    api = mock_for(upstream, lab, lambda request: request.body)
    interim, allowed, refused = run(lab, """
        peer = dial()
        streams = [peer.request(path, "PUT", None, [("expect", "100-continue")], False) for path in ("/open", "/no")]
        peer.until(lambda: peer.messages[streams[0]].interim)
        peer.send(streams[0], None, b"body")
        replies = [peer.reply(stream) for stream in streams]
        report([[peer.messages[stream].interim for stream in streams], *replies])
        """, allow(ROUTE | {"paths": ["/open"]})).json()
    assert (interim, allowed["body"], refused["status"]) == ([["100"], []], "body", 403)
    assert api.seen == ["PUT /open"]


@pytest.mark.once
def test_an_early_answer_to_a_large_upload_reaches_the_client(lab):
    def refuse(request):
        request.peer.stalled = True
        # Without a length curl 7.88 can hang on such an answer, with or without the gateway.
        request.respond(Response(413, "too large", {"Content-Length": "9"}))
        return True

    api = http2_mock(lab, on_head=refuse)
    result = lab.run("sh", "-c", "for version in 1.1 2; do head -c 64M /dev/zero | "
                     f"curl -sS --http$version -H Expect: -T - -w ' %{{http_code}};' {api.url}/up; done",
                     policy=allow(ROUTE))
    assert result.stdout == "too large 413;" * 2, result


@either_upstream
def test_each_event_arrives_before_the_next_is_sent(lab, upstream):
    events = queue.Queue()
    api = mock_for(upstream, lab, lambda request: Response(200, iter(events.get, None)))
    policy, key = with_key(lab, ROUTE)
    process = lab.start("curl", "-sSN", "--http2", api.url, policy=policy)
    for text in ("one", f"ends as the key begins: {key[:6]}"):
        events.put(f"data: {text}\n".encode())
        assert process.read_line() == f"data: {text}"
    events.put(f"data: {key[:9]}".encode())
    events.put(f"{key[9:]}\n".encode())
    assert process.read_line() == "data: " + "*" * len(key)
    events.put(None)
    process.finish().check()


@pytest.mark.patient
@pytest.mark.once
@pytest.mark.timeout(240)
def test_minutes_of_silence_do_not_end_a_stream_but_do_end_a_head(lab):
    def events():
        yield b"before "
        time.sleep(125)
        yield b"after"

    http2_mock(lab, lambda request: Response(200, events()))
    result = lab.python(http2_client("""
        patient, slow = dial(), dial()
        patient.socket.settimeout(None)
        slow.socket.sendall(frame(1, 1, b"\\x82"))
        body = patient.ask("/")["body"]
        slow.until(lambda: False)
        report([body, slow.goaway])
        """), policy=allow(ROUTE), timeout=200)
    assert result.json() == ["before after", "ENHANCE_YOUR_CALM"] and reasons(result) == ["request_timeout"]


@pytest.mark.once
@either_upstream
def test_a_cut_body_shows_as_an_error(lab, upstream):
    def cut_old(request):
        framing = {"/length": b"Content-Length: 100\r\n\r\npart"}.get(
            request.path, b"Transfer-Encoding: chunked\r\n\r\n4\r\npart\r\n")
        request.connection.send(b"HTTP/1.1 200 OK\r\n" + framing + b"0\r\n\r\n" * (request.path == "/whole"))
        request.connection.close()

    def cut_new(request):
        request.respond(Response(200, "part", {"Content-Length": "100"} if request.path == "/length" else {}),
                        end=request.path in ("/length", "/whole"))
        request.peer.flush()
        if request.path == "/reset":
            request.peer.h2.reset_stream(request.stream, ErrorCodes.NO_ERROR)
        elif request.path == "/closed":
            request.connection.close()

    mock_for(upstream, lab, cut_new if upstream == "2" else cut_old)
    old, new = run(lab, """
        old = [fetch("https://api.test" + path) for path in paths]
        peer = dial()
        report([old, [peer.ask(path) for path in paths]])
        """, with_key(lab, ROUTE)[0], paths=["/length", "/reset", "/closed", "/whole"]).json()
    assert [reply.get("error") for reply in old] == ["IncompleteRead"] * 3 + [None]
    assert [reply["error"] for reply in new] == ["INTERNAL_ERROR"] * 3 + [None]
    assert old[-1]["body"] == new[-1]["body"] == "part"


@pytest.mark.once
@either_upstream
def test_a_withdrawn_upload_is_not_completed_upstream(lab, upstream):
    api = mock_for(upstream, lab)
    process = lab.start_python(http2_client("""
        peer = dial()
        stream = peer.request("/withdrawn", "POST", b"part", end=False)
        peer.flush()
        pause()
        peer.h2.reset_stream(stream, 0)
        report(peer.ask("/next"))
        """), policy=allow(ROUTE))
    process.read_line()
    assert wait_until(lambda: api.requests)
    assert process.finish().json()["status"] == 200
    first = api.requests[0]
    assert not first.complete
    assert first.reset == "CANCEL" if upstream == "2" else wait_until(lambda: first.connection.closed)


@pytest.mark.once
def test_trailers_pass_without_the_secret(lab):
    policy, key = with_key(lab, ROUTE)
    api = http2_mock(lab, lambda request: request.respond("body", [("x-sum", "1"), ("x-echo", key)]))
    result = lab.run("sh", "-c", f"curl -sS --raw --http1.1 {api.url}; curl -sS --http2 -D - {api.url}", policy=policy)
    assert result.check().stdout_bytes.count(f"x-sum: 1\r\nx-echo: {'*' * len(key)}\r\n".encode()) == 2


@either_upstream
def test_64_streams_are_in_flight_at_once(lab, upstream):
    def answer_all(request):
        waiting = [other for other in api.requests if other.complete]
        if len(waiting) == 65:
            for other in waiting[1:]:
                other.respond(other.path)
        return "/first" if request.path == "/first" else None

    def answer_old(request):
        return request.path if request.path == "/first" or wait_until(lambda: len(api.requests) == 65) else "alone"

    api = mock_for(upstream, lab, answer_all if upstream == "2" else answer_old)
    replies = run(lab, """
        peer = dial()
        peer.ask("/first")
        report(list(map(peer.reply, [peer.request(f"/{number}") for number in range(64)])))
        """).json()
    assert [reply["body"] for reply in replies] == [f"/{number}" for number in range(64)]
    assert len(api.connections) == (1 if upstream == "2" else 64)


@pytest.mark.once
def test_an_upstream_that_takes_few_streams_gets_more_connections(lab):
    api = http2_mock(lab, lambda request: request.respond("open", end=False),
                     settings={SettingCodes.MAX_CONCURRENT_STREAMS: 2})
    bodies = run(lab, """
        peer = dial()
        messages = [peer.messages[peer.request(f"/{number}", "POST", b"x")] for number in range(12)]
        peer.until(lambda: all(message.body for message in messages))
        report([message.body.decode() for message in messages])
        """).json()
    assert bodies == ["open"] * 12 and len(api.requests) == 12


@pytest.mark.once
def test_a_request_that_the_upstream_turned_away_is_sent_again(lab):
    def answer(request):
        times = api.seen.count(f"{request.method} {request.target}")
        if request.path in ("/always", "/huge") or (request.path == "/refused" and times == 1):
            request.peer.h2.reset_stream(request.stream, ErrorCodes.REFUSED_STREAM)
        elif request.path == "/goaway" and times == 1:
            request.peer.flush()
            request.connection.send(frame(7, 0, (request.stream - 2).to_bytes(4, "big") + bytes(4)))
        elif request.path == "/graceful":
            request.connection.send(frame(7, 0, request.stream.to_bytes(4, "big") + bytes(4)))
            return "graceful"
        elif request.path == "/lost" and times == 1:
            request.connection.close()
        else:
            return str(request.body_size)

    api = http2_mock(lab, answer)
    replies = lab.python(client("""
        report([fetch("https://api.test" + path, method, bytes(size) or None) for method, path, size in cases])
        """, cases=[("POST", "/refused", 300_000), ("POST", "/goaway", 300_000), ("POST", "/graceful", 1),
                    ("POST", "/after", 1), ("GET", "/lost", 0), ("POST", "/lost", 1), ("POST", "/always", 1),
                    ("POST", "/huge", 2 * MIB)]), policy=allow(ROUTE)).json()
    assert [reply["denied"] or reply["body"] for reply in replies] == [
        "300000", "300000", "graceful", "1", "0", "upstream_closed", "upstream_closed", "upstream_closed"]
    assert [api.seen.count(line) for line in ("POST /graceful", "POST /lost", "POST /always", "POST /huge")] == [
        1, 1, 4, 1]


@pytest.mark.once
def test_a_malformed_reply_is_a_502_and_spares_the_connection(lab):
    heads = {"/line": {"x-a": "b\r\nx-c: d"}, "/framing": {"transfer-encoding": "chunked"},
             "/large": {f"x-{number}": "v" * 1000 for number in range(70)}, "/spaced": {"x-a": " b "}}
    api = http2_mock(lab, lambda request: Response(200, "ok", heads[request.path]))
    replies = fetch_all(lab, allow(ROUTE), *(api.url + path for path in heads))
    assert outcomes(replies) == ["upstream_protocol"] * 3 + [200]
    assert replies[-1]["headers"]["x-a"] == "b" and len(api.connections) == 1


@pytest.mark.once
def test_headers_count_toward_the_outbound_limit_however_well_they_compress(lab):
    api = http2_mock(lab)
    result = run(lab, """
        peer = dial()
        report([peer.ask("/", headers=[("x-data", "a" * 3000)]) for _ in range(5)])
        """, allow(ROUTE) | {"sandbox": {"resources": {"outbound_bytes_max": 10_000}}})
    assert outcomes(json.loads(result.stdout)) == [200] * 3 + ["outbound_limit"] * 2
    assert len(api.requests) == 3


@pytest.mark.once
def test_curl_reads_the_denial_of_an_upload_that_it_has_not_finished(lab):
    api = lab.mock("api.test")
    result = lab.run("sh", "-c", "for size in 4 4 4 4 4 4 100K 100K 100K 3M 3M 3M; do head -c $size /dev/zero | "
                     f"curl -sS --http2 --data-binary @- {api.url}/closed || exit; done",
                     policy=allow(ROUTE | {"paths": ["/open"]}))
    assert [json.loads(line)["reason"] for line in result.check().stdout.splitlines()] == ["path_not_allowed"] * 12
    assert reasons(result) == ["path_not_allowed"] * 12 and not api.connections


@pytest.mark.once
def test_a_label_closes_the_streams_that_do_not_accept_it_and_spares_the_others(lab):
    api = http2_mock(lab, lambda request: request.body, on_head=lambda request: request.path == "/public/idle")
    lab.write("data/customers", "Secret")
    policy = allow(ROUTE | {"paths": ["/public/*"]}, ROUTE | {"paths": ["/trusted"], "accepts": ["pii"]})
    policy["filesystem"] = {"allow": [grant(lab.cwd / "data", "/data")], "labels": {"pii": ["/data"]}}
    process = lab.start_python(http2_client("""
        peer = dial()
        streams = [peer.request(path, "POST", b"plain ", end=False) for path in paths]
        peer.flush()
        pause()
        text = open("/data/customers", "rb").read()
        for stream in streams[1:]:
            peer.send(stream, None, text)
        report([peer.reply(stream) for stream in streams])
        """, paths=["/public/idle", "/public/upload", "/trusted"]), policy=policy)
    process.read_line()
    assert wait_until(lambda: [request.peer.messages[request.stream].size for request in api.requests] == [6] * 3)
    assert outcomes(process.finish().json()) == ["label_not_accepted"] * 2 + [200]
    assert {request.path: request.peer.messages[request.stream].body for request in api.requests} == {
        "/public/idle": b"plain ", "/public/upload": b"plain ", "/trusted": b"plain Secret"}
