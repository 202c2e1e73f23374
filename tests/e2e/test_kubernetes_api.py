"""How the kubernetes tier logs in to an API server and bears with it, against a scripted one."""

import json
import os
import re
import shutil
import signal
import ssl
import time
from pathlib import Path
from urllib.parse import parse_qs

import pytest
from kubernetes_kit import (CANARY, DENY_ALL, EVICTED, PENDING, RUNNING, THE_END, ApiServer, events, listing, refusal,
                            status)

from lab import Response, descendants, wait_until
from lab.processes import writable_memory

once = pytest.mark.once

PLUGIN = """#!/usr/bin/python3
import json, os, sys
with open(os.environ["CALLS"], "a+") as calls:
    print(os.environ["KUBERNETES_EXEC_INFO"], file=calls)
    calls.seek(0)
    answer = {"token": f"token-{len(calls.readlines())}", "expirationTimestamp": sys.argv[1]}
print(json.dumps({"apiVersion": "client.authentication.k8s.io/v1", "kind": "ExecCredential", "status": answer}))
"""


@once
def test_a_429_is_waited_out_and_a_watch_that_ends_or_expires_goes_on(lab):
    times = []

    def timed(reply):
        return lambda request: times.append(time.monotonic()) or reply

    api = ApiServer(lab, policy=[status(404)], make_policy=[lambda request: request.json()],
                    create=[timed(status(429, Retry_After="2")), timed({})],
                    list=[listing("10", PENDING), listing("30", PENDING)],
                    watch=[events(("BOOKMARK", {"metadata": {"resourceVersion": "20"}})),
                           events(("ERROR", {"code": 410})), events(("MODIFIED", EVICTED))])
    api.configure({"token": lab.secret()})
    assert THE_END in refusal(lab)
    assert api.steps == ["policy", "make policy", "create", "create", "list", "watch", "watch", "list", "watch",
                         "delete", "sweep"]
    watches = [parse_qs(request.query) for request in api.mock.requests if "watch=" in request.query]
    assert [query["resourceVersion"] for query in watches] == [["10"], ["20"], ["30"]] and times[1] - times[0] >= 2
    made, deleted = api.mock.requests[3], api.mock.requests[-2]
    assert deleted.path == f"/api/v1/namespaces/team/pods/{made.json()['metadata']['name']}"


@once
def test_a_conflict_over_a_quota_is_tried_again_and_no_other_is(lab):
    def conflict(kind):
        return Response(409, json.dumps({"kind": "Status", "message": f"in {kind}", "details": {"kind": kind}}))

    api = ApiServer(lab, create=[conflict("resourcequotas"), conflict("pods"), {}]).configure({"token": "plain"})
    assert "answered 409: in pods" in refusal(lab)
    assert api.steps == ["policy", "create", "create"]


@once
def test_an_exec_plugin_runs_again_when_its_token_expires_or_is_refused(lab):
    lab.write(lab.home / ".kube/plugin", PLUGIN, 0o755)
    api, calls = ApiServer(lab), lab.cwd / "calls"
    for expiry, policy, tokens in (("2999-01-01T00:00:00Z", [status(401), DENY_ALL], [1, 2, 2, 2, 2, 2]),
                                   ("2001-01-01T00:00:00Z", [DENY_ALL], [1, 2, 3, 4, 5])):
        calls.unlink(missing_ok=True)
        api.mock.requests.clear()
        api.script["policy"] = policy
        api.configure({"exec": {"apiVersion": "client.authentication.k8s.io/v1", "command": "./plugin",
                                "args": [expiry], "env": [{"name": "CALLS", "value": str(calls)}],
                                "provideClusterInfo": True, "interactiveMode": "Never"}})
        assert THE_END in refusal(lab)
        assert api.tokens == [f"token-{number}" for number in tokens]
    told = json.loads(calls.read_text().splitlines()[0])["spec"]
    assert (told["interactive"], told["cluster"]["server"]) == (False, api.mock.url)


def test_verify_logs_in_from_outside_its_lab_and_runs_no_plugin_that_a_sandbox_could_have_written(lab):
    lab.write("bin/plugin", PLUGIN, 0o755)
    api = ApiServer(lab).configure({"exec": {"apiVersion": "client.authentication.k8s.io/v1", "command": "plugin",
                                             "args": ["2999-01-01T00:00:00Z"]}})
    lab.env |= {"CALLS": str(lab.cwd / "calls"), "PATH": f"{lab.cwd}/bin:{lab.env['PATH']}"}

    def failure(write):
        grant = {"path": "/tools", "source": str(lab.cwd / "bin"), "read": True, "write": write}
        policy = lab.policy({"filesystem": {"allow": [grant]}})
        result = lab.sandboxctl("verify", "--tier", "kubernetes", "--policy", policy)
        assert (result.status, result.stdout) == (1, "") and "nothing was tested" in result.stderr, result
        return result.stderr

    assert "exec plugin plugin" in failure(write=True) and api.steps == [] and not (lab.cwd / "calls").exists()
    assert THE_END in failure(write=False)
    assert api.steps == ["policy", "create", "list", "delete", "sweep"] and set(api.tokens) == {"token-1"}


@pytest.mark.ways("root-direct")
def test_in_a_pod_the_service_accounts_token_is_read_as_it_rotates(lab):
    account, first, second = Path("/run/secrets/kubernetes.io/serviceaccount"), lab.secret(), lab.secret()
    api = ApiServer(lab, "203.0.113.7", {"address": "203.0.113.7"},
                    create=[lambda request: lab.write(account / "token", second) and {}])
    try:
        for name, content in (("token", first + "\n"), ("namespace", "own"),
                              ("ca.crt", lab.site.authority.file.read_text())):
            lab.write(account / name, content)
        lab.env |= {"KUBERNETES_SERVICE_HOST": "203.0.113.7", "KUBERNETES_SERVICE_PORT": "6443"}
        assert THE_END in refusal(lab)
    finally:
        shutil.rmtree("/run/secrets")
    assert api.tokens == [first] * 2 + [second] * 3 and api.mock.seen[1] == "POST /api/v1/namespaces/own/pods"


@once
def test_a_client_certificate_logs_in_and_kubeconfigs_merge(lab):
    context = lab.site.authority.server_context("inner.test")
    context.verify_mode = ssl.CERT_REQUIRED
    context.load_verify_locations(lab.site.authority.file)
    api = ApiServer(lab, options={"tls": context}).configure({"token": "unused"}, **{"tls-server-name": "inner.test"})
    assert THE_END not in refusal(lab) and api.steps == []
    lab.write("other/me.pem", b"".join(lab.site.authority.issue_client("me")))
    lab.write("other/config", "users: [{name: me, user: {client-certificate: me.pem, client-key: me.pem}}]")
    assert THE_END in refusal(lab, env={"KUBECONFIG": f"absent:other/config:{lab.home}/.kube/config"})
    assert set(api.tokens) == {""}


@once
def test_a_login_that_cannot_be_honoured_sends_nothing(lab):
    assert "there is no kubeconfig" in refusal(lab)
    api, token = ApiServer(lab), {"token": lab.secret()}
    plugin = {"apiVersion": "client.authentication.k8s.io/v1"}
    for user, cluster, cause in (
            (token, {"tls-server-name": "another.test"}, "TLS with the API server failed"),
            (token, {"certificate-authority-data": ""}, "TLS with the API server failed"),
            (token, {"insecure-skip-tls-verify": True}, "insecure-skip-tls-verify is not supported"),
            (token, {"server": "http://kube.test:6443"}, "not an https:// URL"),
            (token, {"server": "https://kube.test:6444"}, "kube.test:6444 is out of reach"),
            (token | {"as": "someone"}, {}, "has `as`"),
            ({"token": "two\r\nlines"}, {}, "the token for the API server"),
            ({"exec": plugin | {"command": "absent", "installHint": "get it"}}, {}, "get it"),
            ({"exec": plugin | {"command": "true"}}, {}, "did not print an ExecCredential")):
        api.configure(user, **cluster)
        assert cause in refusal(lab)
    api.configure(token)
    assert "SANDBOXCTL_KUBE_INIT_IMAGE is not set" in refusal(lab, env={"SANDBOXCTL_KUBE_INIT_IMAGE": None})
    assert "names no socket" in refusal(lab, env={"SANDBOXCTL_KUBE_LINK": "77"})
    assert "not the name of a namespace" in refusal(lab, env={"SANDBOXCTL_KUBE_NAMESPACE": "../other"})
    assert "below the policy's sandbox.min_tier" in refusal(lab, policy={"sandbox": {"min_tier": "microvm"}})
    assert "labels cannot be enforced" in refusal(lab, policy={"filesystem": {"labels": {"a": ["/proc/stat"]}}})
    assert api.steps == []
    assert THE_END in refusal(lab)


@once
def test_each_bad_answer_refuses_the_run_and_leaves_no_pod(lab):
    def upgrade(payload):
        head = (b"HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n"
                b"Sec-WebSocket-Protocol: v4.channel.k8s.io\r\n\r\n")

        def answer(request):
            request.connection.send(head + bytes([0x82, len(payload)]) + payload + b"\x88\0")
            while request.connection.receive():
                pass
        return [answer]

    api = ApiServer(lab).configure({"token": "plain"})
    usual, running = dict(api.script), [listing("1", RUNNING)]
    for script, cause in (
            ({"policy": [{"spec": DENY_ALL["spec"] | {"egress": [{}]}}]}, "does not deny all"),
            ({"policy": [{"spec": DENY_ALL["spec"] | {"policyTypes": ["Ingress"]}}]}, "does not deny all"),
            ({"create": [status(403, "exceeded quota: \x1b[2J")]}, r"403: exceeded quota: \x1b[2J"),
            ({"create": [status(500)]}, "answered 500"),
            ({"list": ["<html>"]}, "not valid JSON"),
            ({"list": [listing("1")]}, "the pod was deleted"),
            ({"list": running, "canaries": [listing("1", CANARY | {"status": {"podIP": "203.0.113.9"}})]},
             "no canary is ready on the node one"),
            ({"list": running, "attach": [status(403, "no attaching")]}, "cannot attach to the pod"),
            ({"list": running, "attach": upgrade(b"\2of another release")}, "the pod gave up: of another release")):
        api.script = usual | script
        api.mock.requests.clear()
        assert cause in refusal(lab)
        assert ("delete" in api.steps) == ("policy" not in script and "quota" not in cause), cause


@once
def test_a_run_removes_the_pods_that_dead_runs_left_and_no_others(lab):
    def pod(phase, minutes):
        made = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(time.time() - 60 * minutes))
        return {"metadata": {"name": f"{phase}-{minutes}", "creationTimestamp": made}, "status": {"phase": phase}}

    pods = [pod("Succeeded", 0), pod("Failed", 1), pod("Failed", 20), pod("Pending", 20), pod("Pending", 2000)]
    api = ApiServer(lab, sweep=[listing("1", *pods)]).configure({"token": "plain"})
    assert THE_END in refusal(lab)
    assert [line.split("/")[-1] for line in api.mock.seen if line.startswith("DELETE")][1:] == [
        "Succeeded-0", "Failed-20", "Pending-2000"]


def never(request):
    request.connection.respond(request, Response(200, [], {"Content-Length": "1"}))
    request.connection.receive()


@pytest.mark.ways("root-direct")
def test_the_talker_holds_neither_the_callers_environment_nor_the_rest_of_the_kubeconfig(lab):
    variable, in_config = lab.secret("UNRELATED_KEY"), lab.secret()
    api = ApiServer(lab, list=[listing("1", PENDING)], watch=[never])
    api.configure({"token": "plain", "extensions": [{"name": "other", "extension": in_config}]})
    run = lab.start("true", flags=["--tier", "kubernetes"])
    assert wait_until(lambda: "watch" in api.steps)
    parent = run.program("sandboxctl-kube")
    talker, = descendants(parent)
    assert Path(f"/proc/{talker}/environ").read_bytes() == b""
    for pid, holds in ((parent, True), (talker, False)):
        memory = writable_memory(pid)
        assert b"images.test/sandboxctl:1" in memory
        assert [text.encode() in memory for text in (variable, in_config)] == [holds, holds]
    os.kill(parent, signal.SIGKILL)
    assert "sandboxctl-kube has gone" in run.finish().stderr


@once
@pytest.mark.patient
def test_a_slow_exec_plugin_does_not_use_up_a_requests_time(lab):
    lab.write(lab.home / ".kube/plugin", PLUGIN + "import time; time.sleep(31)", 0o755)
    api = ApiServer(lab).configure({"exec": {
        "apiVersion": "client.authentication.k8s.io/v1", "command": "./plugin", "args": ["2999-01-01T00:00:00Z"],
        "env": [{"name": "CALLS", "value": str(lab.cwd / "calls")}]}})
    assert THE_END in refusal(lab, timeout=90)
    assert set(api.tokens) == {"token-1"}


def test_the_talker_is_confined_and_deletes_the_pod_when_the_supervisor_is_killed(lab):
    api = ApiServer(lab, list=[listing("1", PENDING)], watch=[never]).configure({"token": lab.secret()})
    run = lab.start("true", flags=["--tier", "kubernetes"])
    assert wait_until(lambda: "watch" in api.steps)
    talker, = descendants(run.program("sandboxctl-kube"))
    facts = dict(re.findall(r"(\w+):\t(.*)", Path(f"/proc/{talker}/status").read_text()))
    assert (facts["Seccomp"], facts["NoNewPrivs"], int(facts["CapPrm"], 16)) == ("2", "1", 0)
    assert "0" not in facts["Uid"].split()
    run.kill()
    assert wait_until(lambda: "delete" in api.steps)
    run.wait()
    lab.run("true").check()  # This clears what the killed run left.
