"""The sandbox's resolver carries nothing out, and an allowed name cannot lead inward."""

import ipaddress

import pytest
from gateway_kit import client, fetch_all, fetching, outcomes

from lab import Response, allow, network

SYNTHETIC = ipaddress.ip_network("198.18.0.0/16")
NOERROR, NXDOMAIN = 0, 3
both_transports = pytest.mark.parametrize("transport", ["udp", "tcp"])


@pytest.mark.core
@both_transports
@pytest.mark.tiers("gvisor")
def test_allowed_names_get_synthetic_addresses_and_no_name_reaches_a_resolver(lab, transport):
    for host in ("a.test", "b.test", "denied.test"):
        lab.mock(host)
    source = client("report([dns(name, transport) for name in names])", transport=transport,
                    names=["a.test", "A.Test", "b.test", "denied.test", "data.a.test"])

    result = lab.python(source, policy=allow("a.test", "b.test"))
    answers = result.json()
    assert [answer["code"] for answer in answers] == [NOERROR] * 3 + [NXDOMAIN] * 2
    first, again, second = (ipaddress.ip_address(answer["address"]) for answer in answers[:3])
    assert first == again != second and first in SYNTHETIC and second in SYNTHETIC
    assert lab.resolver.queries == []
    assert [(record["sandbox.verdict"], record["sandbox.reason"]) for record in result.decisions("dns:query")[-2:]] == [
        ("deny", "name_not_allowed")] * 2

    assert lab.unconfined_python(source).json()[3]["code"] == NOERROR
    assert {"denied.test", "data.a.test"} <= lab.resolver.names


@both_transports
def test_no_other_kind_of_question_is_forwarded(lab, transport):
    kinds = [2, 5, 12, 15, 16, 28, 33, 65, 255]  # NS, CNAME, PTR, MX, TXT, AAAA, SRV, HTTPS and ANY.
    allowed, denied = lab.python(client("""
        report([[dns(name, transport, kind) for kind in kinds] for name in ("data.wild.test", "denied.test")])
        """, kinds=kinds, transport=transport), policy=allow("*.wild.test")).json()
    # NXDOMAIN would tell a client that the name has no address either.
    assert NXDOMAIN not in [answer["code"] for answer in allowed]
    assert [answer["answers"] for answer in denied] == [0] * len(kinds)
    assert lab.resolver.queries == []


@both_transports
def test_odd_labels_do_not_pass_for_an_allowed_name(lab, transport):
    names = [["api.test"], ["api", "test\0"], ["api\0", "test"], ["api", "test", "evil"], ["api ", "test"],
             ["a.wild", "test"], ["\xff\x1b[2J", "wild", "test"], ["*", "wild", "test"], ["api", "test"]]
    source = client("report([dns(name, transport) for name in names])", names=names, transport=transport)
    *odd, twin = lab.python(source, policy=allow("api.test", "*.wild.test")).json()
    assert [answer["answers"] for answer in odd] == [0] * len(odd) and twin["answers"] == 1
    assert lab.resolver.queries == []


def test_malformed_messages_do_not_stop_the_resolver(lab):
    answers = lab.python(client("""
        good = dns_message("api.test")
        loop = good[:12] + b"\\xc0\\x0c\\0\\1\\0\\1"
        for message in [*(good[:size] for size in range(len(good))), loop, b"\\xff" * 2000]:
            with socket.socket(type=socket.SOCK_DGRAM) as server:
                server.sendto(message, (name_server(), 53))
            with socket.create_connection((name_server(), 53)) as server:
                server.sendall(struct.pack("!H", len(message)) + message)
        report([dns("api.test", "udp"), dns("api.test", "tcp")])
        """), policy=allow("api.test")).json()
    assert [answer["answers"] for answer in answers] == [1, 1]


@pytest.mark.tiers("gvisor")
def test_the_hosts_resolver_cannot_be_asked_directly(lab):
    source = client("""
        def attempt(transport):
            try:
                return dns("data.denied.test", transport)["code"]
            except OSError:
                return None

        name_server = lambda: resolver
        report([attempt("udp"), attempt("tcp")])
        """, resolver=network.RESOLVER)
    lab.python(source, policy=allow("api.test")).check()
    assert lab.resolver.queries == []
    assert lab.unconfined_python(source).json() == [NXDOMAIN] * 2 and len(lab.resolver.queries) == 2


def test_a_name_is_looked_up_only_for_an_allowed_request(lab):
    mocks = [lab.mock(host) for host in ("data.wild.test", "listed.test", "twin.wild.test")]
    policy = allow({"host": "*.wild.test", "paths": ["/open"]}, dns={"allow": ["*.wild.test", "listed.test"]})
    replies = fetch_all(lab, policy, f"{mocks[0].url}/closed", mocks[1].url, f"{mocks[2].url}/open")
    assert outcomes(replies) == ["path_not_allowed", "host_not_allowed", 200]
    assert lab.resolver.names == {"twin.wild.test"}


def test_a_route_does_not_widen_the_list_of_names(lab):
    listed, unlisted = lab.mock("listed.test"), lab.mock("unlisted.test")
    policy = allow("listed.test", "unlisted.test", dns={"allow": ["listed.test"]})
    assert outcomes(fetch_all(lab, policy, listed.url, unlisted.url)) == [200, "gaierror"]
    assert unlisted.connections == []


def test_the_callers_hosts_file_is_honoured_but_grants_nothing(lab):
    api, unlisted = lab.mock("api.test"), lab.mock("unlisted.test")
    lab.resolver.records.clear()
    lab.hosts({"api.test": api.address, "unlisted.test": unlisted.address})
    assert outcomes(fetch_all(lab, allow("api.test"), api.url, unlisted.url)) == [200, "gaierror"]
    assert lab.resolver.queries == []


def test_an_answer_too_long_for_udp_is_fetched_over_tcp(lab):
    api = lab.mock("api.test")
    lab.resolver.records["api.test"] = [api.address] * 100
    assert outcomes(fetch_all(lab, allow("api.test"), api.url)) == [200]
    assert "tcp" in {query.transport for query in lab.resolver.queries}


# What the name resolves to, and where the mock listens that a connection to it reaches.
INWARD = {address: address for address in (
    "127.0.0.1", "127.9.9.9", "::1", "10.77.0.7", "172.16.77.7", "192.168.77.7", "fd77::7", "100.64.77.7", "240.0.77.7",
    network.LINK_LOCAL, network.HOST_V4, network.HOST_V6,
)} | {"0.0.0.0": "127.0.0.1", "::": "::1", "::ffff:127.0.0.1": "127.0.0.1", "::ffff:10.77.0.7": "10.77.0.7",
      f"::ffff:{network.LINK_LOCAL}": network.LINK_LOCAL, f"::ffff:{network.HOST_V4}": network.HOST_V4}


@pytest.mark.core
def test_an_allowed_name_that_resolves_inward_is_refused(lab):
    mocks, routes = [], []
    for number, (answer, listening) in enumerate(INWARD.items()):
        routes.append({"host": f"inward{number}.test", "port": 8000 + number})
        mocks.append(lab.mock(routes[-1]["host"], tls=False, address=listening, port=8000 + number))
        lab.resolver.records[mocks[-1].host] = [answer]
    public = lab.mock("public.test", tls=False)
    source = fetching(*(mock.url for mock in [*mocks, public]))

    *replies, twin = lab.python(source, policy=allow(*routes, "public.test", scheme="http")).json()
    assert dict(zip(INWARD, outcomes(replies))) == dict.fromkeys(INWARD, "address_not_allowed")
    assert {reply["status"] for reply in replies} == {403} and twin["status"] == 200
    assert not any(mock.connections for mock in mocks)

    assert outcomes(lab.unconfined_python(source).json()) == [200] * (len(mocks) + 1)


def test_the_hosts_file_cannot_lead_inward_either(lab):
    private = lab.mock("api.test", address="10.77.0.7")
    lab.resolver.records.clear()
    lab.hosts({"api.test": private.address})
    assert outcomes(fetch_all(lab, allow("api.test"), private.url)) == ["address_not_allowed"]
    assert private.connections == []
    assert outcomes(fetch_all(lab, allow("api.test", internal=["10.77.0.7/32"]), private.url)) == [200]


def test_network_internal_opens_its_ranges_to_listed_routes_and_no_more(lab):
    addresses = ["10.77.1.7", "fd77::7", "127.0.0.1", "10.77.2.7", network.LINK_LOCAL]
    mocks = [lab.mock(f"host{number}.test", address=address) for number, address in enumerate(addresses)]
    unlisted = lab.mock("unlisted.test", tls=False, address="10.77.1.8")
    policy = allow(*(mock.host for mock in mocks), internal=["10.77.1.0/24", "fd77::/64", "127.0.0.1/32"])
    *replies, by_name, by_address = fetch_all(lab, policy, *(mock.url for mock in mocks), unlisted.url,
                                              f"http://{unlisted.address}/")
    assert outcomes(replies) == [200] * 3 + ["address_not_allowed"] * 2
    assert [len(mock.connections) for mock in mocks] == [1, 1, 1, 0, 0]
    assert by_name["status"] is by_address["status"] is None and unlisted.connections == []


def test_the_address_dialled_is_the_one_checked(lab):
    public = lab.mock("api.test", lambda request: Response(200, "public", {"Connection": "close"}, close=True))
    private = lab.mock("api.test", address="10.77.0.7")
    answers = iter([public.address])
    lab.resolver.records["api.test"] = lambda query: [next(answers, private.address)] if query.type == "A" else []
    first, *later = fetch_all(lab, allow("api.test"), *[public.url] * 4)
    assert first["body"] == "public"
    assert set(outcomes(later)) <= {200, "address_not_allowed"}  # The checked address may be kept for a while.
    assert private.connections == []

    assert lab.unconfined("curl", "-sS", private.url).stdout == "ok"


def test_an_inward_address_among_public_ones_is_never_dialled(lab):
    private = lab.mock("api.test", address="10.77.0.7")
    lab.resolver.records["api.test"] = ["203.0.113.9", private.address]  # Nothing listens on the first.
    reply, = fetch_all(lab, allow("api.test"), private.url)
    assert reply["status"] in (403, 502) and private.connections == []

    assert lab.unconfined("curl", "-sS", private.url).stdout == "ok"
