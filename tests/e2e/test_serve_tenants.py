"""Keys, tenants and quotas."""

import socket
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from lab import read_audit, scaled
from serve_kit import server_fixture  # noqa: F401

pytestmark = pytest.mark.once


def test_keys_are_listed_without_their_secret_and_a_newer_database_is_refused(server, lab):
    admin = server.make_key("beta", "admin")
    listed = lab.sandboxctl("keys", "list", "--json").json()
    assert [(key["tenant"], key["role"], key["revoked"]) for key in listed] == [("acme", "agent", None),
                                                                                ("beta", "admin", None)]
    assert lab.sandboxctl("keys", "revoke", admin, "--json").json()["id"] == listed[1]["id"]
    assert "revoked" in lab.sandboxctl("keys", "list", "--tenant", "beta").check().stdout
    assert lab.sandboxctl("keys", "revoke", "nothing").status == 1
    assert lab.sandboxctl("keys", "create", "--tenant", "../up").status == 1
    assert lab.sandboxctl("keys", "create", "--tenant", "a", "--role", "root").status == 2
    assert (lab.state / "server/server.db").stat().st_mode & 0o077 == 0
    with closing(sqlite3.connect(lab.state / "server/server.db")) as database:
        database.execute("PRAGMA user_version = 99")
    for refused in (lab.sandboxctl("keys", "list"), lab.sandboxctl(*server.arguments())):
        assert refused.status == 1 and "format 99" in refused.stderr


def test_a_revoked_key_and_its_tokens_stop_working_at_once(server, lab):
    colleague = server.make_key()
    server.start()
    one, theirs = server.create(), server.create(key=colleague)
    stream = server.start_command(one, "sleep", "600")
    assert stream.status == 200 and server.sh(one, "true")[0] == 0

    lab.sandboxctl("keys", "revoke", server.key).check()
    assert server.get(one).refusal == (401, "bad_key") and server.start_command(one, "true").status != 200
    assert b'"exitCode":0' not in stream.read()
    assert server.sh(theirs, "true")[0] == 0
    renewed = server.act(one, "connect", key=colleague).expect(200)
    assert renewed["envdAccessToken"] != one["envdAccessToken"] and server.sh(renewed, "true")[0] == 0


def test_roles_decide_who_runs_sandboxes_and_who_gets_their_tokens(server):
    approver, admin = server.make_key(role="approver"), server.make_key(role="admin")
    server.start()
    one = server.create()
    assert server.try_create(key=None).status == server.try_create(key="e2b_0").status == 401
    for refused in (server.try_create(key=approver), server.kill(one, key=approver),
                    server.act(one, "connect", key=approver), server.request("GET", "/metrics")):
        assert refused.refusal == (403, "wrong_role")
    for key in (approver, admin):
        assert "envdAccessToken" not in server.get(one, key=key).expect(200)
    assert server.act(one, "connect", key=admin).expect(200)["envdAccessToken"] == one["envdAccessToken"]
    assert server.get(one, key=None, headers={"Authorization": f"Bearer {server.key}"}).status == 200


def test_a_tenant_sees_nothing_of_another(server, lab):
    api = lab.mock("api.example.com")
    secret = lab.secret("ACME_KEY")
    server.template("paid", """
        network: {https: {allow: [{host: api.example.com, capability: model}]}}
        credentials: {capabilities: {model: {source: {env: ACME_KEY}, audience: [api.example.com]}}}
        """, tenant="acme")
    server.template("shared", "sandbox: {env: {WHOSE: all}, identity: {tenant: acme}}")
    server.template("shared", "sandbox: {env: {WHOSE: acme}}", tenant="acme")
    beta = server.make_key("beta", "admin")
    server.start("--allow-shared-kernel")
    named = {"metadata": {"workspace": "notes"}}
    ours, theirs = server.create("shared", **named), server.create("shared", key=beta, **named)

    assert server.sh(ours, "echo $WHOSE | tee file") == (0, "acme\n")
    server.act(ours, "pause").expect(204)
    server.act(ours, "connect").expect(201)
    assert server.sh(theirs, "echo $WHOSE; ls") == (0, "all\n")
    assert {record["sandbox.tenant"] for record in read_audit(server.log_of(theirs))} == {"beta"}
    assert list(server.states(key=beta)) == [theirs["sandboxID"]]

    absent = server.get({"sandboxID": "0" * 20}, key=beta).body
    for answer in (server.get(ours, key=beta), server.kill(ours, key=beta),
                   server.request("GET", f"/sandboxes/{ours['sandboxID']}/metrics", key=beta),
                   server.act(ours, "pause", key=beta),
                   *(server.act(ours, action, {"timeout": 1}, key=beta)
                     for action in ("resume", "connect", "timeout"))):
        assert (answer.status, answer.body) == (404, absent)
    assert server.start_command(ours | {"envdAccessToken": theirs["envdAccessToken"]}, "true").status != 200
    assert server.sh(ours, "cat file") == (0, "acme\n")
    series = server.request("GET", "/metrics", key=beta).text
    assert 'tenant="beta"' in series and "acme" not in series

    for name in ("paid", "acme/paid", "../acme/paid"):
        assert server.try_create(name, key=beta).refusal == (404, "no_such_template")
    server.sh(server.create("paid"), "curl -s https://api.example.com/")
    assert [request.header("Authorization") for request in api.requests] == [f"Bearer {secret}"]


def test_a_second_tenant_needs_a_kernel_of_its_own(server, lab):
    server.start()
    beta = server.make_key("beta")
    assert server.try_create(key=beta).refusal == (403, "shared_kernel")
    server.create()
    server.stop()
    refused = lab.sandboxctl(*server.arguments())
    assert refused.status == 1 and "--tier gvisor" in refused.stderr and "--allow-shared-kernel" in refused.stderr


@pytest.mark.needs("runsc")
def test_on_gvisor_two_tenants_are_served_whatever_tier_the_template_names(server):
    beta = server.make_key("beta")
    server.template("weak", "sandbox: {tier: container}")
    server.start("--tier", "gvisor")
    assert {read_audit(server.log_of(server.create("weak", key=key)))[0]["sandbox.tier"]
            for key in (server.key, beta)} == {"gvisor"}


def test_over_quota_or_capacity_is_a_429_and_starts_nothing(server, lab):
    beta, gamma = server.make_key("beta"), server.make_key("gamma")
    server.template("large", "sandbox: {resources: {memory_mb: 512}}")
    server.start("--allow-shared-kernel", "--max-sandboxes", "3", "--quota", "sandboxes=2", "--quota", "acme:paused=1",
                 "--quota", "gamma:memory_mb=500", "--quota", "beta:timeout_seconds=3600")
    with ThreadPoolExecutor(8) as threads:
        answers = list(threads.map(lambda _: server.try_create(), range(8)))
    assert sorted(answer.refusal for answer in answers) == [(201, None)] * 2 + [(429, "over_quota")] * 6
    assert server.try_create("large", key=gamma).refusal == (429, "over_quota")
    assert server.try_create(key=gamma).refusal == (403, "unlimited_template")
    theirs = server.create(key=beta)
    assert server.try_create(key=beta).refusal == (429, "over_capacity") and len(lab.audit_files()) == 3

    paused = next(answer.json() for answer in answers if answer.status == 201)
    server.act(paused, "pause").expect(204)
    assert "paused is 1" in server.try_create().expect(429)["message"]
    server.create(key=beta)
    assert server.act(paused, "connect").refusal == (429, "over_capacity")
    server.kill(theirs, key=beta).expect(204)
    server.act(paused, "connect").expect(201)
    assert server.metric('sandbox_refusals_total{tenant="acme",code="over_quota"}') == 7


def test_what_the_manager_keeps_or_compares_for_a_tenant_is_bounded(server):
    def pairs(count):
        return {f"k{number}": "v" for number in range(count)}

    def filtered(count):
        return server.request("GET", "/sandboxes?metadata=" + "%26".join(["k63%3Dv"] * count))

    server.start()
    for members in ({"metadata": pairs(65)}, {"envVars": pairs(513)}, {"envVars": {"A": "x" * 65536}}):
        assert server.try_create(**members).refusal == (400, "invalid_request")
    one = server.create(metadata=pairs(64), envVars=pairs(512))
    assert server.sh(one, "echo $k511") == (0, "v\n")
    assert len(filtered(64).expect(200)) == 1 and filtered(65).refusal == (400, "invalid_request")


def test_a_tenants_requests_for_metrics_share_samples_and_leave_threads_for_others(server):
    beta = server.make_key("beta")
    server.start("--allow-shared-kernel")
    ours, theirs = [server.create(), server.create()], server.create(key=beta)
    server.sh(ours[0], "seq 3000 | xargs touch")  # So that a sample takes a while.
    ids = [one["sandboxID"] for one in ours]
    with ThreadPoolExecutor(4) as threads:
        many = [threads.submit(server.request, "GET", "/sandboxes/metrics?sandbox_ids=" + ",".join(ids * 50))
                for _ in range(4)]
        assert len(server.request("GET", f"/sandboxes/{theirs['sandboxID']}/metrics", key=beta).expect(200)) == 1
        assert all(set(answer.result().expect(200)["sandboxes"]) == set(ids) for answer in many)
    seconds = [one["timestampUnix"] for one in server.request("GET", f"/sandboxes/{ids[0]}/metrics").expect(200)]
    assert seconds and len(set(seconds)) == len(seconds)


def test_a_body_is_bounded_and_a_strangers_is_not_read(server):
    server.start()

    def status_of(head):
        with socket.create_connection((server.host, server.port), scaled(20)) as client:
            client.sendall(head.encode() + b"\r\n\r\n")
            return int(client.makefile("rb").readline().split()[1])

    post = "POST /sandboxes HTTP/1.1\r\nHost: localhost\r\nContent-Length: "
    assert status_of(f"{post}300000\r\nX-API-Key: {server.key}") == 413
    assert status_of(f"{post}10\r\nExpect: 100-continue") == 401
    assert status_of(f"{post}10\r\nExpect: 100-continue\r\nX-API-Key: {server.key}") == 100
    assert status_of(f"{post}1\r\nTransfer-Encoding: chunked") == 400
    assert status_of("GET /health HTTP/1.1\r\nHost: localhost\r\nX: " + "x" * 70000) == 431
    assert status_of("GET /health HTTP/1.1\r\nHost: rebound.example.com") == 421
    assert status_of("GET /health HTTP/1.1\r\nHost: localhost") == 200
