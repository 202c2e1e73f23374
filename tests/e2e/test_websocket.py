"""WebSocket: only where the route allows it, with the key on the handshake and out of every message."""

import base64
import hashlib
import json
import time

import pytest
from gateway_kit import client, get, outcomes, peak_memory_mib, send_each, with_key
from http2_kit import reasons
from websockets.connection import State
from websockets.extensions.permessage_deflate import enable_server_permessage_deflate
from websockets.frames import Frame, Opcode
from websockets.server import ServerConnection

from lab import Response, allow, wait_until

MIB = 1 << 20
ROUTE = {"host": "api.test", "websocket": True}
OFFER = ("Connection: Upgrade\r\nUpgrade: websocket\r\nSec-WebSocket-Version: 13\r\n"
         "Sec-WebSocket-Key: MDEyMzQ1Njc4OWFiY2RlZg==\r\n")

CONNECT = """
import asyncio, websockets
from websockets.legacy.client import connect as open_websocket  # The one client that releases 10 to 15 all have.

def opening(path="/", scheme="wss", **options):
    return open_websocket(f"{scheme}://api.test{path}", max_size=None, ping_interval=None, open_timeout=PATIENCE,
                          **options)

async def all_messages(path):
    messages = []
    async with opening(path) as peer:
        try:
            async for message in peer:
                messages.append(message if isinstance(message, str) else message.hex())
        except websockets.ConnectionClosedError:
            pass
    return [*messages, peer.close_code, peer.close_reason]
"""


def frame(opcode, data, fin=True):
    return Frame(opcode, data.encode() if isinstance(data, str) else data, fin).serialize(mask=False)


def agreement(request, extra=""):
    proof = hashlib.sha1(f"{request.header('sec-websocket-key')}258EAFA5-E914-47DA-95CA-C5AB0DC85B11".encode())
    return ("HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n"
            f"Sec-WebSocket-Accept: {base64.b64encode(proof.digest()).decode()}\r\n{extra}\r\n").encode()


def echo_mock(lab, **options):
    """The websockets library, which would agree to compression. Gives the mock, and the frames that it gets."""
    frames = []

    def serve(connection):
        request = connection.read_head()
        peer = ServerConnection(extensions=enable_server_permessage_deflate(None), max_size=None,
                                subprotocols=["chat"] if request.header("sec-websocket-protocol") else None)
        peer.receive_data(request.head)
        peer.send_response(peer.accept(peer.events_received()[0]))
        while all(output := peer.data_to_send()):
            connection.send(b"".join(output))
            if not (data := connection.receive()):
                return
            peer.receive_data(data)
            for received in peer.events_received():
                frames.append(received)
                if received.opcode in (Opcode.TEXT, Opcode.BINARY, Opcode.CONT):
                    peer.send_frame(received)
        connection.send(b"".join(output))

    return lab.mock("api.test", raw=serve, **options), frames


def test_a_real_client_talks_where_the_route_allows_it_and_nowhere_else(lab):
    api, frames = echo_mock(lab)
    policy, key = with_key(lab, ROUTE | {"paths": ["/live"]}, {"host": "api.test", "paths": ["/plain"]})
    result = lab.python(client(CONNECT + """
async def main():
    seen = []
    async with opening("/live", subprotocols=["chat", "openai-insecure-api-key.foreign"],
                       extra_headers={"Authorization": "Bearer foreign"}) as peer:
        seen += [peer.subprotocol, peer.extensions]
        for message in "héllo", "", bytes(range(256)) * 4096, ["in ", "", "fragments"]:
            await peer.send(message)
            seen.append(await peer.recv() == ("".join(message) if isinstance(message, list) else message))
        await (await peer.ping(b"there?"))
        await peer.close(4000, "bye")
    seen += [peer.close_code, peer.close_reason]
    for path in "/plain", "/other":
        try:
            await opening(path)
        except websockets.InvalidStatusCode as error:
            seen.append([error.status_code, error.headers["x-sandbox-denied"]])
    report(seen)
asyncio.run(main())
"""), policy=policy)
    assert result.json() == ["chat", [], True, True, True, True, 4000, "bye",
                             [403, "websocket_not_allowed"], [403, "path_not_allowed"]]
    request, = api.requests
    assert request.header("authorization") == f"Bearer {key}" and b"foreign" not in request.head
    assert [(received.opcode, received.data) for received in frames[-2:]] == [
        (Opcode.PING, b"there?"), (Opcode.CLOSE, b"\x0f\xa0bye")]
    assert reasons(result) == ["websocket_not_allowed", "path_not_allowed"]
    allowed, = result.decisions("http:request", "allow")
    assert allowed["network.protocol.name"] == "websocket"


@pytest.mark.once
def test_it_works_without_tls_and_with_a_server_that_prefers_http_2(lab):
    context = lab.site.authority.server_context("api.test")
    context.set_alpn_protocols(["h2", "http/1.1"])
    secure, _ = echo_mock(lab, tls=context)
    plain, _ = echo_mock(lab, tls=False)
    policy = {"network": allow(ROUTE)["network"] | allow(ROUTE, scheme="http")["network"]}
    assert lab.python(client(CONNECT + """
async def echo(scheme):
    async with opening(scheme=scheme) as peer:
        await peer.send(scheme)
        return await peer.recv()
report([asyncio.run(echo(scheme)) for scheme in ("ws", "wss")])
"""), policy=policy).json() == ["ws", "wss"]
    assert secure.seen == plain.seen == ["GET /"]


def test_a_frame_in_the_same_packet_as_the_101_arrives_and_no_frame_holds_the_key(lab):
    policy, key = with_key(lab, ROUTE)

    def serve(connection):
        connection.send(agreement(connection.read_head(), f"X-Echo: {key}\r\n") + frame(Opcode.TEXT, "first"))
        whole = frame(Opcode.TEXT, f"whole {key}")
        for part in (whole[:15], whole[15:], frame(Opcode.TEXT, f"split {key[:5]}", False), frame(Opcode.PING, key),
                     *(frame(Opcode.CONT, letter, False) for letter in key[5:]), frame(Opcode.CONT, ""),
                     frame(Opcode.BINARY, bytes(4090) + key.encode()), frame(Opcode.TEXT, f"begins {key[:8]}")):
            connection.send(part)
        # The last message must arrive though nothing follows it.
        peer = ServerConnection(state=State.OPEN)
        while not any(received.opcode == Opcode.TEXT for received in frames) and (data := connection.receive()):
            peer.receive_data(data)
            frames.extend(peer.events_received())
        connection.send(frame(Opcode.CLOSE, b"\x03\xe8" + key.encode()))
        connection.receive()

    frames = []
    lab.mock("api.test", raw=serve)
    seen = lab.python(client(CONNECT + """
async def main():
    async with opening() as peer:
        seen = [await peer.recv() for _ in range(5)]
        await peer.send("got them")
        await peer.wait_closed()
    report([peer.response_headers["x-echo"], *(text if isinstance(text, str) else text.decode() for text in seen),
            peer.close_reason])
asyncio.run(main())
"""), policy=policy).json()
    hidden = "*" * len(key)
    assert seen == [hidden, "first", f"whole {hidden}", f"split {hidden}", "\0" * 4090 + hidden, f"begins {key[:8]}",
                    hidden]
    assert (frames[0].opcode, frames[0].data.decode()) == (Opcode.PONG, hidden)


@pytest.mark.once
def test_a_server_that_could_not_be_searched_is_refused_or_cut_off(lab):
    def answer(request):
        request.connection.send({
            "/extension": agreement(request, "Sec-WebSocket-Extensions: permessage-deflate\r\n"),
            "/other": agreement(request).replace(b"websocket", b"h2c", 1),
            "/compressed": agreement(request) + frame(Opcode.TEXT, "sound") + b"\xc1\x01x",
        }[request.path])

    lab.mock("api.test", answer)
    policy = with_key(lab, ROUTE)[0]
    assert outcomes(send_each(lab, policy, [get(path, extra=OFFER) for path in ("/extension", "/other")])) == [
        "upstream_protocol"] * 2
    result = lab.python(client(CONNECT + 'report(asyncio.run(all_messages("/compressed")))'), policy=policy)
    assert result.json() == ["sound", 1006, ""]
    assert "upstream_protocol" in [record.get("error.type") for record in result.audit]


@pytest.mark.once
def test_nothing_but_frames_after_a_101_reaches_the_server(lab):
    def answer(request):
        if request.path == "/declined":
            return Response(401, "no")
        request.connection.send(agreement(request))
        while request.connection.receive():
            pass

    api = lab.mock("api.test", answer)
    policy = allow(ROUTE | {"paths": ["/declined", "/live"]})
    declined, switched = lab.python(client("""
        def everything(text):
            with connect("api.test") as connection:
                connection.sendall(text.encode())
                return connection.makefile("rb").read().decode()
        report([everything(text) for text in texts])
        """, texts=[get("/declined", extra=OFFER) + get("/closed", extra="Connection: close\r\n"),
                    get("/live", extra=OFFER) + get("/closed")]), policy=policy).json()
    assert declined.startswith("HTTP/1.1 401 ") and "path_not_allowed" in declined
    assert switched.startswith("HTTP/1.1 101 ") and switched.endswith("\r\n\r\n")
    assert api.seen == ["GET /declined", "GET /live"] and b"closed" not in api.received


@pytest.mark.once
def test_messages_count_toward_the_outbound_limit(lab):
    api, frames = echo_mock(lab)
    result = lab.python(client(CONNECT + """
async def main():
    echoed = 0
    async with opening() as peer:
        try:
            while echoed < 10:
                await peer.send(bytes(3000))
                await peer.recv()
                echoed += 1
        except websockets.ConnectionClosedError:
            pass
    report(echoed)
asyncio.run(main())
"""), policy=allow(ROUTE) | {"sandbox": {"resources": {"outbound_bytes_max": 10_000}}})
    assert json.loads(result.stdout) == len(frames) == 3 and len(api.received) <= 10_000
    assert "outbound_limit" in [record.get("error.type") for record in result.audit]


@pytest.mark.once
def test_a_huge_message_to_a_slow_reader_costs_no_memory(lab):
    size = 96 * MIB

    def serve(connection):
        head_size = len((request := connection.read_head()).head)
        connection.send(agreement(request))
        time.sleep(0.5)
        while connection.received_size < head_size + 14 + size and connection.receive():
            pass
        connection.send(b"\x82\x7f" + size.to_bytes(8, "big"))
        for _ in range(size // MIB):
            connection.send(bytes(MIB))

    api = lab.mock("api.test", raw=serve)
    process = lab.start_python(client("""
        import time
        connection = connect("api.test")
        connection.sendall(offer.encode())
        connection.recv(1000)
        connection.sendall(b"\\x82\\xff" + size.to_bytes(8, "big") + b"mask" + bytes(size))
        time.sleep(0.5)
        pause(sum(map(len, iter(lambda: connection.recv(1 << 20), b""))))
        """, offer=get(extra=OFFER), size=size), policy=with_key(lab, ROUTE)[0])
    assert process.read_line(60) == str(10 + size)
    assert peak_memory_mib(process.program("sandboxctl-broker")) < 32
    assert wait_until(lambda: api.connections[0].closed)
    process.finish().check()


@pytest.mark.once
def test_a_label_closes_open_websockets_and_a_handshake_confers_one(lab):
    def agree(request):
        request.connection.send(agreement(request))
        request.connection.close()

    echo_mock(lab)
    lab.mock("web.test", agree)
    policy = allow(ROUTE | {"paths": ["/public"]}, ROUTE | {"paths": ["/trusted"], "accepts": ["web"]},
                   {"host": "web.test", "websocket": True, "label": "web", "accepts": ["web"]})
    result = lab.python(client(CONNECT + """
async def main():
    public, trusted = await opening("/public"), await opening("/trusted")
    await (await websockets.connect("wss://web.test/")).close()
    await asyncio.wait_for(public.wait_closed(), PATIENCE)
    await trusted.send("still open")
    report([public.close_code, await trusted.recv()])
    await trusted.close()
asyncio.run(main())
"""), policy=policy)
    assert result.json() == [1006, "still open"]
    assert [record.get("error.type") for record in result.audit].count("label_not_accepted") == 1
