"""Several replicas of `serve`, with their records in the real cluster of `make test-cluster`."""

import base64
import hashlib
import hmac
import http.client
import os
import signal
import socket
import struct
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote

import pytest
from oversight_kit import Tenant, output_of
from replicas_kit import (CONFIG_MAPS, LEASE_SECONDS, LEASES, act, eventually, group_fixture, resume,  # noqa: F401
                          states, tenant_quota)

from lab import allow, scaled

pytestmark = [pytest.mark.ways("user-kubernetes"), pytest.mark.timeout(240)]

CHECKPOINTS = {"persistence": {"checkpoint_seconds": 1}}
TAKEOVER_SECONDS = 2 * LEASE_SECONDS

# It answers an upgrade by echoing, and any other request with that request's head.
WEB = r"""
import socket
listener = socket.create_server(("127.0.0.1", 8000))
print("up", flush=True)
while True:
    with listener.accept()[0] as peer:
        head = peer.recv(65536)
        if b"websocket" not in head:
            peer.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%s" % (len(head), head))
            continue
        peer.sendall(b"HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n")
        while data := peer.recv(65536):
            peer.sendall(data)
"""


def await_end_of(stream):
    """It ends with an error, and never with the command's exit."""
    with stream, pytest.raises((http.client.HTTPException, OSError, struct.error, KeyError)) as raised:
        output_of(stream)
    assert not isinstance(raised.value, TimeoutError), "the stream did not end"


def test_one_is_killed_under_load_and_the_other_serves_on_and_restores_every_saved_workspace(lab, group):
    group.server.template("base", CHECKPOINTS)
    doomed, survivor = group.start(), group.start()
    acme = Tenant(doomed, "acme")
    acme.save("finished", "echo finished >note")
    with ThreadPoolExecutor() as pool:
        paused, named, resumed, unsaved, bystander = pool.map(lambda make: make(), (
            acme.create, lambda: acme.create(workspace="named"), acme.create, acme.create, survivor(acme).create))
    for box in (paused, named, resumed, unsaved):
        box.sh(f"echo {box.id} >note")
    for box in (paused, named, resumed):
        assert act(box, "pause").status == 204
    resume(named)
    resume(resumed)
    eventually(lambda: (len(doomed.pods()), len(survivor.pods())) == (3, 1))

    # Each sandbox has a command that writes all the time, and clients keep starting others, all through the survivor.
    streams = [survivor(box).start("while :; do date +%N >churn; echo more; sleep 0.1; done")[0]
               for box in (named, resumed, unsaved)]
    stop, outputs = threading.Event(), {box.id: [] for box in (named, resumed, unsaved, bystander)}

    def load(box):
        while not stop.wait(0.1):
            try:
                outputs[box.id].append(survivor(box).sh("echo served"))
            except (AssertionError, http.client.HTTPException, OSError, struct.error, KeyError):
                outputs[box.id].append(None)

    with ThreadPoolExecutor() as pool:
        try:
            loads = [pool.submit(load, box) for box in (named, resumed, unsaved, bystander)]
            eventually(lambda: all(len(one) >= 3 for one in outputs.values()))
            assert all(set(one) == {"served\n"} for one in outputs.values()), outputs
            # A pod that is still starting has no stream whose end would end it.
            creating = pool.submit(acme.create)
            eventually(lambda: len(doomed.pods()) == 4)
            doomed.signal_all(signal.SIGKILL)
            before = {name: len(one) + 1 for name, one in outputs.items()}
            assert creating.exception()
            for stream in streams:
                await_end_of(stream)
            assert act(survivor(named), "timeout", timeout=600).refusal == (503, "replica_unreachable")
            assert resume(survivor(paused)).sh("cat note") == f"{paused.id}\n"
            expected = {paused.id: "running", bystander.id: "running", named.id: "paused", resumed.id: "paused"}
            eventually(lambda: states(survivor(acme)) == expected and not doomed.pods(), TAKEOVER_SECONDS)
        finally:
            stop.set()
    assert [one.result() for one in loads] == [None] * 4
    served = outputs.pop(bystander.id)
    assert set(served) == {"served\n"} and len(served) > before[bystander.id]
    assert all(set(one[before[name]:]) == {None} for name, one in outputs.items()), outputs

    for box in (named, resumed):
        assert resume(survivor(box)).sh("cat *") == f"{box.id}\n"
    assert survivor(acme).create(workspace="finished").sh("cat note") == "finished\n"
    eventually(lambda: group.leases() == set(group.records("replica")) == {survivor.name})


def test_any_replica_answers_for_any_sandbox(lab, group):
    lab.mock("pay.test")
    group.server.template("base", allow({"host": "pay.test", "methods": ["POST"], "approval": "required"}))
    one, other = group.start(), group.start()
    acme, rival = Tenant(one, "acme"), Tenant(other, "rival")
    box = other(acme.create())
    there = other(acme)
    assert (len(one.pods()), other.pods()) == (1, [])
    assert states(there) == {box.id: "running"} and states(rival) == {}
    assert there.call("GET", f"/sandboxes/{box.id}").json()["envdAccessToken"] == box.token
    assert rival.call("DELETE", f"/sandboxes/{box.id}").refusal == (404, "no_such_sandbox")
    assert act(box, "timeout", timeout=900).status == 204
    use = there.call("GET", f"/sandboxes/metrics?sandbox_ids={box.id}").json()["sandboxes"][box.id]
    assert use["memUsed"] == 0 < use["memTotal"], "our own helper was measured in the pod's place"

    # Files, a signed URL that names no sandbox, and a command that one replica started and the other lists.
    text = os.urandom(1 << 20).hex()
    assert box.call("POST", "/files?path=big", text).json()[0]["name"] == "big"
    signature = base64.b64encode(hashlib.sha256(f"big:read::{box.token}".encode()).digest()).decode().rstrip("=")
    assert other.call("GET", f"/files?path=big&signature={quote('v1_' + signature, safe='')}").text == text
    assert box.call("GET", "/files?path=big", **{"X-Access-Token": "0" * 64}).refusal[0] == 502
    assert box.call("POST", "/files?path=web.py", WEB).status == 200
    web, pid = one(box).start("exec python3 web.py")
    assert next(web.messages)["event"]["data"]
    assert [process["pid"] for process in box.call("POST", "/process.Process/List", {}).json()["processes"]] == [pid]

    # A port. The path by which replicas ask each other is nothing special to a client.
    head = box.call("POST", "/question", port=8000, Connection="e2b-passed-on").text
    assert head.startswith("POST /question ") and "e2b-" not in head.lower() and box.token not in head
    assert there.call("POST", "/question").refusal == (404, "no_such_route")
    with socket.create_connection(("127.0.0.1", other.port), scaled(20)) as peer, peer.makefile("rb") as reader:
        peer.sendall(f"GET / HTTP/1.1\r\nHost: 8000-{box.id}.localhost\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n"
                     f"E2B-Traffic-Access-Token: {box.traffic_token}\r\n\r\n".encode())
        assert b"".join(iter(reader.readline, b"\r\n")).startswith(b"HTTP/1.1 101")
        peer.sendall(b"there and back\n")
        assert reader.readline() == b"there and back\n"
    web.close()

    # An approval, with a session that the first replica opened.
    session = {"X-API-Key": acme.call("POST", "/v1/session", role="approver").json()["token"]}
    with other.call("GET", "/v1/approvals/stream", headers=session) as inbox:
        assert inbox.event()["data"]["approvals"] == []
        paying = box.post("https://pay.test/refunds", "5")
        ask, = inbox.event()["data"]["approvals"]
        assert ask["sandbox"] == box.id and [one["id"] for one in there.waiting()] == [ask["id"]]
        assert rival.call("POST", f"/v1/approvals/{ask['id']}/approve", role="approver").refusal[0] == 404
        assert other.call("POST", f"/v1/approvals/{ask['id']}/approve", headers=session).json()["decision"] == "approve"
        assert output_of(paying) == "200"
    assert other.call("DELETE", "/v1/session", headers=session).status == 204
    assert one.call("GET", "/v1/session", headers=session).refusal == (401, "bad_key")
    first_run = box.run
    assert "pay.test" in there.call("GET", f"/v1/audit/{first_run}?limit=1000").text
    assert rival.call("GET", f"/v1/audit/{first_run}").refusal == (404, "run_not_found")

    # Two resumes at once make one run.
    assert act(box, "pause").status == 204
    assert states(acme) == states(there) == {box.id: "paused"}
    with ThreadPoolExecutor() as pool:
        answers = pool.map(lambda replica: act(replica(box), "connect", timeout=600), (one, other))
        assert sorted(answer.text and answer.status for answer in answers) == [200, 201]
    assert one(box).sh("wc -c <big") == box.sh("wc -c <big") == f"{len(text)}\n"
    assert [run["run"] for run in there.call("GET", "/v1/audit").json()["runs"]] == [box.run, first_run]
    box.kill()
    assert states(acme) == states(there) == group.records("sandbox") == {}
    eventually(lambda: group.server.workspaces() == [])


@pytest.mark.parametrize("fate", ["revoked", "deleted"])
def test_a_revoked_key_stops_working_on_every_replica(lab, group, fate):
    one, other = group.start(), group.start()
    acme = Tenant(one, "acme")
    box = acme.create()
    stream, _ = other(box).start("sleep 1000")
    if fate == "revoked":
        other.revoke(acme.keys["agent"])
    else:
        group.cluster.api(f"{CONFIG_MAPS}/key-{other.key_id(acme.keys['agent'])}", method="DELETE")
    await_end_of(stream)
    for replica in (one, other):
        assert replica(acme).call("GET", "/v2/sandboxes").refusal == (401, "bad_key")
        assert replica(box).call("GET", "/envs").refusal[0] == 502
    box.token = other(acme).call("POST", f"/sandboxes/{box.id}/connect", {}, "admin").json()["envdAccessToken"]
    assert other(box).sh("echo again") == "again\n"


@pytest.mark.parametrize("fault", ["refused", "deleted", "blind", "frozen"])
def test_a_replica_that_loses_its_lease_ends_its_sandboxes_and_another_takes_over(lab, group, fault):
    environment, binding = group.account(fault)
    cut_off, other = group.start(env=environment), group.start()
    acme = Tenant(other, "acme")
    acme.save("kept", "echo saved >note")
    box = cut_off(acme).create(workspace="kept")
    box.sh("echo later >>note")
    began = time.monotonic()
    if fault == "frozen":
        cut_off.signal_all(signal.SIGSTOP)
        waiting = ThreadPoolExecutor().submit(act, other(box), "timeout", timeout=600)
    else:
        path, said = {"refused": (binding, "it could not renew its lease"),
                      "deleted": (f"{LEASES}/replica-{cut_off.name}", "its Lease has been deleted"),
                      "blind": (f"{CONFIG_MAPS}/replica-{cut_off.name}", "it could not follow the records")}[fault]
        group.cluster.api(path, method="DELETE")
        ended = cut_off.process.finish()
        assert states(acme) == {box.id: "running"}, "it was taken over before it had fenced itself"
        assert ended.status == 1 and "this replica has fenced itself" in ended.stderr and said in ended.stderr, ended
    eventually(lambda: states(acme) == {box.id: "paused"} and not cut_off.pods(), TAKEOVER_SECONDS)
    assert time.monotonic() - began > 0.8 * LEASE_SECONDS
    if fault == "frozen":
        assert waiting.result().refusal == (503, "replica_unreachable")
        assert act(other(box), "connect", timeout=600).refusal == (409, "workspace_busy")
        cut_off.signal_all(signal.SIGCONT)
        assert "this replica has fenced itself" in cut_off.process.finish().stderr
    # One that fences itself in time saves. One that wakes too late has no pod to save from.
    assert resume(other(box)).sh("cat note").split() == ["saved"] + ["later"] * (fault != "frozen")
    assert group.leases() == {other.name}


def test_requests_that_wait_for_a_mark_are_bounded_in_bytes(lab, group):
    replica = group.start()
    key = Tenant(replica, "acme").keys["agent"]
    body = {"templateID": "missing", "envVars": {"LARGE": "x" * 240_000}}

    def create(_):
        with suppress(OSError, http.client.HTTPException):  # Those that wait end with the replica.
            return replica.call("POST", "/sandboxes", body, {"X-API-Key": key}).status

    assert 429 not in set(map(create, range(150)))
    group.cluster.api(f"{CONFIG_MAPS}/replica-{replica.name}", method="DELETE")
    with ThreadPoolExecutor(150) as pool:
        assert 0 < list(pool.map(create, range(150))).count(429) <= 150 - (32 << 20) // 241_000
    assert "this replica has fenced itself" in replica.process.finish().stderr


@pytest.mark.parametrize("burst", ["requests", "requests_that_wait_for_a_mark", "timeouts"])
def test_a_burst_of_slow_changes_does_not_cost_a_replica_its_lease(lab, group, burst):
    """Each change takes a twelfth of a lease, and eight in a row would have it fence itself."""
    environment, slow_down = group.slow_login(LEASE_SECONDS / 12)
    replica = group.start(env=environment)
    acme = Tenant(replica, "acme")
    others = replica.helpers("clerk")
    with ThreadPoolExecutor(3) as pool:
        boxes = list(pool.map(lambda _: acme.create(), range(11 if burst == "timeouts" else 1)))
    writer, = replica.helpers("clerk") - others
    if burst == "timeouts":
        ends = time.monotonic() + scaled(4)
        for box in boxes:
            assert act(box, "timeout", timeout=round(ends - time.monotonic())).status == 204
        slow_down(writer)
        eventually(lambda: not group.records("sandbox") or replica.process.poll() is not None, 40)
    else:
        # A key's first look at a sandbox is recorded, since it is given the tokens.
        keys = [replica.make_key("acme", "agent") for _ in range(12)]
        method, action, body, status = (("POST", "/timeout", {"timeout": 600}, 204) if burst == "requests"
                                        else ("GET", "", None, 200))
        assert all(map(replica.key_id, keys))
        slow_down(writer)
        with ThreadPoolExecutor(len(keys)) as pool:
            answers = list(pool.map(
                lambda key: replica.call(method, f"/sandboxes/{boxes[0].id}{action}", body, {"X-API-Key": key}), keys))
        assert [(answer.text, answer.status)[1] for answer in answers] == [status] * len(keys)
    assert len(states(acme)) == (burst != "timeouts")


def test_a_replica_that_stops_leaves_its_sandboxes_paused_and_no_helper_of_its_is_vital(lab, group):
    leaving, staying = group.start(), group.start()
    box = Tenant(leaving, "acme").create()
    expiring = box.tenant.create()
    box.sh("echo kept >note")
    helpers = leaving.helpers("clerk", "relay")
    assert len(helpers) == 4
    for pid in helpers:
        os.kill(pid, signal.SIGKILL)
    eventually(lambda: (answer := act(staying(box), "timeout", timeout=600)).text == "" and answer.status == 204)
    assert states(box.tenant) == {box.id: "running", expiring.id: "running"}
    assert act(expiring, "timeout", timeout=round(scaled(8))).status == 204
    leaving.server.stop().check()
    assert group.leases() == set(group.records("replica")) == {staying.name}
    assert states(staying(box.tenant)) == {box.id: "paused", expiring.id: "paused"}
    assert resume(staying(box)).sh("cat note") == "kept\n"
    eventually(lambda: list(group.records("sandbox")) == [box.id])


def test_quotas_hold_over_all_replicas(lab, group):
    flags = ("--tenant-class", f"Small.Co={tenant_quota(group.cluster, 'Small.Co', pods='1')}",
             "--quota", "acme:sandboxes=1")
    one, other = group.start(*flags), group.start(*flags)
    small, acme = Tenant(one, "Small.Co"), Tenant(one, "acme")
    with ThreadPoolExecutor() as pool:
        answers = list(pool.map(lambda replica: replica(small).call("POST", "/v2/sandboxes", {"templateID": "base"}),
                                (one, other)))
    made, refused = sorted(answers, key=lambda answer: answer.status)
    assert made.json() and refused.refusal == (429, "over_quota")
    assert "exceeded quota: sandboxes-small-co" in refused.text
    acme.create()
    assert other(acme).call("POST", "/v2/sandboxes", {"templateID": "base"}).refusal == (429, "over_quota")


def test_only_a_holder_of_the_volumes_key_reaches_a_replica_or_reads_or_makes_a_record(lab, group):
    replica = group.start()
    acme = Tenant(replica, "acme")
    request = f"GET /v1/session HTTP/1.0\r\nX-API-Key: {acme.keys['agent']}\r\n\r\n"

    def through_relay(*options):
        return subprocess.run(["openssl", "s_client", "-quiet", "-connect", f"127.0.0.1:{replica.peer_port}", *options],
                              input=request, capture_output=True, text=True, timeout=scaled(20)).stdout

    key = hmac.new((lab.state / "server/tokens.key").read_bytes(), b"peers", "sha256").hexdigest()
    assert '"tenant":"acme"' in through_relay("-psk_identity", "sandboxctl-replica-1", "-psk", key)
    for options in ((), ("-psk_identity", "sandboxctl-replica-1", "-psk", "00" * 32),
                    ("-psk_identity", "sandboxctl-replica-2", "-psk", key),
                    ("-psk_identity", "sandboxctl-replica-1", "-psk", key, "-tls1_2")):
        assert through_relay(*options) == "", options
    with socket.create_connection(("127.0.0.1", replica.peer_port), scaled(20)) as plain:
        plain.sendall(request.encode())
        with pytest.raises((ConnectionError, http.client.BadStatusLine)):
            http.client.HTTPResponse(plain).begin()
    relay = Path(f"/proc/{replica.process.program('sandboxctl-relay')}")
    assert "Seccomp:\t2" in (relay / "status").read_text() and (relay / "environ").read_bytes() == b""

    # An admin's record in an agent's place makes no admin, and ends that key.
    records = group.records("key")
    agent, admin = (replica.key_id(acme.keys[role]) for role in ("agent", "admin"))
    assert b"acme" not in base64.b64decode(records[admin]["data"]["sealed"].split(".")[2])
    group.cluster.api(f"{CONFIG_MAPS}/key-{agent}", {"data": records[admin]["data"]}, "PATCH")
    assert acme.call("GET", "/v2/sandboxes").refusal == (401, "bad_key")
    assert acme.call("GET", "/v2/sandboxes", role="admin").json() == []

    def refusal(*flags, **environment):
        result = lab.sandboxctl(*group.server.arguments(*flags), env=environment)
        assert result.status == 1 and result.stdout == "", result
        return result.stderr

    peers = ("--peer-listen", "127.0.0.1:0")
    assert "give every replica the same volume" in refusal(*peers, SANDBOXCTL_HOME=str(lab.cwd / "elsewhere"))
    assert "replicas share" in refusal(SANDBOXCTL_KUBE_RECORDS_NAMESPACE=None)
    assert "replicas share" in lab.sandboxctl("keys", "list", env={"SANDBOXCTL_KUBE_RECORDS_NAMESPACE": None}).stderr
    assert "needs both --peer-listen and" in refusal()
    assert "--tier kubernetes" in refusal(*peers, "--tier", "container")
    assert "cannot dial 0.0.0.0" in refusal("--peer-listen", "0.0.0.0:0")
    assert "is forbidden" in refusal(*peers, SANDBOXCTL_KUBE_RECORDS_NAMESPACE="default")
    assert "is not the name of a namespace" in refusal(*peers, SANDBOXCTL_KUBE_RECORDS_NAMESPACE="a/../b")
    group.cluster.api(f"{CONFIG_MAPS}/key-{agent}", {"data": {"sealed": "2.newer"}}, "PATCH")
    assert "is in format 2, and this sandboxctl knows 1" in refusal(*peers)


def test_the_account_has_only_the_rights_that_replicas_use(lab, group):
    def may(user, namespace, verb, resource):
        return group.cluster.api("/apis/authorization.k8s.io/v1/subjectaccessreviews", {"spec": {
            "user": user, "resourceAttributes": {"namespace": namespace, "verb": verb, "resource": resource}}
        })["status"]["allowed"]

    server = "system:serviceaccount:default:sandboxctl"
    assert may(server, "sandboxes-records", "update", "configmaps")
    for denied in (("sandboxes-records", "create", "pods"), ("sandboxes-records", "get", "secrets"),
                   ("sandboxes", "get", "configmaps"), ("default", "update", "configmaps"),
                   ("sandboxes", "update", "resourcequotas")):
        assert not may(server, *denied), denied
    assert "ada" not in group.cluster.chart("--show-only", "templates/records.yaml", "--set-json",
                                            'operators=[{"kind": "User", "name": "ada"}]').replace("metadata", "")
