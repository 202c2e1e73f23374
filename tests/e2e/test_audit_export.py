"""Audit records reach an OpenTelemetry collector, and an outage or a crash loses none."""

import os
import ssl
import threading
import time

import pytest

from export_kit import Collector, export, records_of, refusal, run_of, start_talker, talk
from lab import Proxy, Response, descendants, process_status, scaled, wait_until
from lab.authority import Authority
from lab.policies import REFERENCE_POLICY
from lab.processes import describe


def test_records_reach_the_collector_as_they_are_written_through_a_confined_helper(lab):
    collector, token = Collector(lab), lab.secret()
    headers = {"Authorization": {"text": "Bearer ", "file": str(lab.write("keys/token", token + "\n", 0o600))},
               "X-Scope-OrgID": "acme"}
    policy = collector.policy(otlp_headers=headers)
    process, log = start_talker(lab, policy)
    talk(process, 3)
    assert wait_until(lambda: len(collector.of(log)) >= 5)

    helper = process.program("sandboxctl-export")
    status = process_status(helper)
    assert (status["Seccomp"], status["NoNewPrivs"], int(status["CapEff"], 16)) == ("2", "1", 0)
    assert status["Uid"].split()[0] != "0"
    assert "libssl" not in lab.unconfined("ldd", lab.site.sandboxctl).check().stdout

    assert "audit records" not in process.finish().check().stderr and collector.has_exactly(log)
    assert set(collector.mock.seen) == {"POST /v1/logs"} and len(collector.requests) > 1
    assert len(collector.mock.connections) == 1 or scaled(1) > 1  # A slow machine may let the helper go idle.
    for request in collector.requests:
        assert (request.header("authorization"), request.header("x-scope-orgid")) == (f"Bearer {token}", "acme")
        assert request.header("user-agent").startswith("sandboxctl/") and not request.header("content-encoding")

    granted = policy | {"filesystem": {"allow": [{"path": "/keys", "source": str(lab.cwd / "keys")}]}}
    lab.write("keys/other", "readable")
    assert lab.run("cat", "/keys/token", "/keys/other", policy=granted).stdout == "readable"
    assert export(lab, "--status")[0] == 0


@pytest.mark.once
def test_a_run_without_a_collector_starts_and_stores_nothing_for_one(lab):
    process, _ = start_talker(lab, None)
    assert not [pid for pid in descendants(process.pid) if "sandboxctl-export" in describe(pid)]
    process.finish().check()
    assert not (lab.state / "export").exists() and not (lab.state / "retention").exists()


@pytest.mark.once
def test_an_outage_or_a_crash_loses_nothing(lab):
    address = "203.0.113.77"
    lab.resolver.records["otel.test"] = [address]
    lab.mock("other.test", address=address)  # The host is there, and the collector's port is closed.
    policy = {"audit": {"otlp_endpoint": "https://otel.test:4318", "otlp_exit_wait_seconds": 300}}
    down = lab.run("sh", "-c", "exit 3", policy=policy)
    assert down.status == 3 and "are queued (the collector is out of reach" in down.stderr
    killed, killed_log = start_talker(lab, policy)
    talk(killed, 5)
    killed.kill()
    killed.finish()
    assert wait_until(lambda: export(lab, "--status")[1][0]["logs_waiting"] == 2)
    status, (queue,) = export(lab)
    assert status == 1 and "out of reach" in queue["problem"] and queue["records_sent"] == 0

    collector = Collector(lab, address=address)
    later = lab.run("true", policy=policy).check()
    assert all(map(collector.has_exactly, (down.audit_file, killed_log, later.audit_file))) and later.stderr == ""

    # What was acknowledged before a crash is not sent again.
    killed, killed_log = start_talker(lab, policy)
    cursor = lab.state / "export" / queue["queue"] / killed_log.stem
    assert wait_until(lambda: cursor.read_text().startswith("sandboxctl cursor 1 "))
    collector.usual = refusal(503)
    talk(killed, 5)
    killed.kill()
    killed.finish()
    assert wait_until(lambda: export(lab, "--status")[1][0]["logs_waiting"] == 1)
    assert wait_until(lambda: all(connection.closed for connection in collector.mock.connections))
    collector.usual = {}
    assert export(lab)[0] == 0 and not cursor.exists()
    assert collector.of(killed_log).count(records_of(killed_log)[0]) == 1
    assert collector.of(killed_log)[-1] == records_of(killed_log)[-1]


@pytest.mark.once
def test_a_collector_that_hangs_holds_the_exit_only_briefly(lab):
    collector, release = Collector(lab), threading.Event()
    collector.usual = lambda request: release.wait(scaled(60)) and None
    process, log = start_talker(lab, {"audit": {"otlp_endpoint": collector.url}},
                                env={"OTEL_EXPORTER_OTLP_TIMEOUT": "0"})
    assert wait_until(lambda: collector.requests)
    began = time.monotonic()
    result = process.finish().check()
    assert time.monotonic() - began < 2 + scaled(3) and "has not answered yet" in result.stderr
    collector.usual = {}
    release.set()
    assert export(lab)[0] == 0 and collector.has_exactly(log)


@pytest.mark.once
@pytest.mark.patient
def test_what_is_retryable_is_sent_again_after_the_pause_that_was_asked_for(lab):
    collector, times = Collector(lab), []
    run = lab.run("true")

    def timed(answer):
        return lambda request: times.append(time.monotonic()) or (answer(request) if callable(answer) else answer)

    collector.script = list(map(timed, [refusal(429, Retry_After="2"), lambda request: request.connection.close(),
                                        refusal(502), refusal(504), {}]))
    assert export(lab, run_of(run), "--policy", lab.policy(collector.policy()))[0] == 0
    assert collector.has_exactly(run.audit_file) and len({request.body for request in collector.requests}) == 1
    waits = [later - earlier for earlier, later in zip(times, times[1:])]
    assert [wait >= least for wait, least in zip(waits, (2, 0.25, 0.5, 1))] == [True] * 4, waits

    # A long pause holds up no exit, and the next process keeps to it too.
    collector.script = [refusal(503, Retry_After="1800")]
    assert "the collector answered 503" in lab.run("true", policy=collector.policy()).check().stderr
    assert "asked for a pause" in lab.run("true", policy=collector.policy()).check().stderr
    assert len(collector.requests) == 6


@pytest.mark.once
def test_what_is_not_retryable_is_not_sent_again_unasked_and_is_kept(lab):
    collector, elsewhere, token = Collector(lab), lab.mock("elsewhere.test"), lab.secret("OTEL_TOKEN")
    policy = lab.policy(collector.policy(otlp_headers={"api-key": {"env": "OTEL_TOKEN"}}))
    collector.usual = refusal(401, f"{token} is not a key")
    run = lab.run("true", policy=policy).check()
    assert "answered 401, in words that repeat a header" in run.stderr and len(collector.requests) == 1
    for answer, words in ((refusal(500, "\x1b[2J"), r'500: "\x1b[2J"'), (refusal(404), "OTLP/HTTP"),
                          (refusal(307, Location=elsewhere.url), "no redirect"),
                          (Response(200, "<p>Sign in", {"Content-Type": "text/html"}), "web page"),
                          (Response(200, bytes(5 << 20)), "longer than")):
        collector.usual, before = answer, len(collector.requests)
        status, (queue,) = export(lab)
        assert (status, queue["logs_waiting"], len(collector.requests)) == (1, 1, before + 1)
        assert words in queue["problem"]
    assert not elsewhere.connections and not collector.taken

    for answer, count in (({"partialSuccess": {"rejectedLogRecords": "1", "errorMessage": "too old"}}, 1),
                          (refusal(400, "too old"), len(run.audit)), (refusal(413, "too old"), len(run.audit))):
        collector.usual = answer
        status, (queue,) = export(lab, "--rejected")
        assert (status, queue["records_rejected"], queue["logs_rejected"], queue["logs_waiting"]) == (1, count, 1, 0)
        before = len(collector.requests)
        assert "too old" in queue["warning"] and export(lab)[0] == 1 and len(collector.requests) == before
    assert lab.sandboxctl("audit", "prune", "--max-age", "0s", "--json").json()["pruned"] == []

    # Too large a request is split, and a warning is only shown.
    collector.taken.clear()
    collector.usual = lambda request: refusal(413) if len(request.body) > 2500 else {
        "partialSuccess": {"errorMessage": "use gzip"}}
    status, (queue,) = export(lab, "--rejected")
    assert status == 0 and "use gzip" in queue["warning"] and collector.has_exactly(run.audit_file)


@pytest.mark.once
@pytest.mark.parametrize("status, is_sent", [(401, True), (500, False)])
def test_a_collector_that_worked_is_asked_again_at_once_only_if_it_refuses_the_key(lab, status, is_sent):
    collector = Collector(lab)
    collector.script = [{}, refusal(status)]
    process, log = start_talker(lab, collector.policy())
    assert wait_until(lambda: collector.taken)
    talk(process, 1)
    result = process.finish().check()
    assert (collector.has_exactly(log), "are queued" in result.stderr) == (is_sent, not is_sent)
    assert is_sent or len(collector.requests) == 2


@pytest.mark.once
def test_the_standard_variables_apply_only_to_the_collector_that_they_name(lab):
    plain, named, key = Collector(lab, "plain.test", tls=False), Collector(lab), lab.secret()
    env = {"OTEL_EXPORTER_OTLP_ENDPOINT": plain.url + "/base/", "OTEL_EXPORTER_OTLP_COMPRESSION": "gzip",
           "OTEL_EXPORTER_OTLP_HEADERS": f"authorization=Basic%20{key}, x-team = a%2Cb"}
    patient = {"audit": {"otlp_exit_wait_seconds": 60}}
    run = lab.run("env", policy=patient, env=env).check()
    assert plain.has_exactly(run.audit_file) and set(plain.mock.seen) == {"POST /base/v1/logs"}
    assert [plain.requests[0].header(name) for name in ("authorization", "x-team", "content-encoding")] == [
        f"Basic {key}", "a,b", "gzip"]
    lab.run("true", policy=patient, env=env | {"OTEL_EXPORTER_OTLP_LOGS_ENDPOINT": plain.url + "/as-is"}).check()
    assert plain.mock.seen[-1] == "POST /as-is"

    before = len(plain.requests)
    assert lab.run("true", env=env | {"OTEL_LOGS_EXPORTER": "none"}).check().stderr == ""
    assert "not exported" in lab.run("true", env=env | {"OTEL_EXPORTER_OTLP_PROTOCOL": "grpc"}).check().stderr
    run = lab.run("true", policy=named.policy(), env=env | {"OTEL_SDK_DISABLED": "true"}).check()
    assert named.has_exactly(run.audit_file) and len(plain.requests) == before
    assert key.encode() not in named.mock.received

    # Nor does a queue take a key that is by now another collector's.
    plain.usual = refusal(500)
    run = lab.run("true", policy=patient, env=env).check()
    plain.usual, before = {}, len(plain.requests)
    assert export(lab, env=env | {"OTEL_EXPORTER_OTLP_ENDPOINT": named.url})[0] == 1 and len(plain.requests) == before
    assert export(lab, env=env)[0] == 0 and plain.has_exactly(run.audit_file)


@pytest.mark.once
def test_a_company_ca_a_client_certificate_and_a_parent_proxy_work_and_a_wrong_certificate_gets_nothing(lab):
    company = Authority(lab.dir / "company", "Company CA")
    context = company.server_context("otel.test")
    context.verify_mode = ssl.CERT_REQUIRED
    context.load_verify_locations(company.file)
    collector, proxy = Collector(lab, tls=context), lab.mock("proxy.test", port=3128, tls=False, raw=Proxy().serve)
    lab.env["HTTPS_PROXY"] = proxy.url
    key = lab.secret()
    policy = collector.policy(otlp_headers={"api-key": {"command": ["cat", str(lab.write("key", key))]}})
    run = lab.run("true", policy=policy).check()
    assert "certificate is refused" in run.stderr and collector.mock.received == b""

    certificate, client_key = company.issue_client("host")
    files = {"ca_file": str(lab.write("ca.pem", company.file.read_bytes())),
             "client_certificate": str(lab.write("c.pem", certificate)),
             "client_key": str(lab.write("k.pem", client_key))}
    mended = lab.policy(policy | {"network": {"upstream": {"tls": [{"host": "otel.test", **files}]}}})
    assert lab.sandboxctl("policy", "check", mended, "--json").json()["warnings"] == []
    assert export(lab, "--policy", mended)[0] == 0 and collector.has_exactly(run.audit_file)
    assert collector.requests[0].header("api-key") == key

    variables = dict(zip((f"OTEL_EXPORTER_OTLP_{name}" for name in ("CERTIFICATE", "CLIENT_CERTIFICATE", "CLIENT_KEY")),
                         files.values()))
    assert collector.has_exactly(lab.run("true", policy=policy, env=variables).check().audit_file)
    assert proxy.seen == [f"CONNECT {collector.mock.address}:4318"] * len(collector.mock.connections)


@pytest.mark.once
def test_a_missing_secret_stops_the_run_and_a_queue_can_be_moved_or_given_up(lab):
    old, new = Collector(lab, "old.test"), Collector(lab)
    refused = lab.run("echo", "ran", policy=old.policy(otlp_headers={"api-key": {"env": "UNSET"}}))
    assert (refused.status, refused.stdout) == (125, "") and "export UNSET" in refused.stderr

    old.usual = refusal(404)
    kept = lab.run("true", policy=old.policy()).check()
    lab.run("true", policy=old.policy(), flags=["--audit", "own.jsonl"]).check()
    own = (lab.state / "audit/last").readlink().stem
    os.rename(lab.cwd / "own.jsonl", lab.cwd / "moved.jsonl")
    (queue,) = export(lab, "--status")[1]
    status, (queue,) = export(lab, "--policy", lab.policy(new.policy()), "--adopt", queue["queue"])
    assert (status, queue["logs_waiting"]) == (1, 1) and "own.jsonl" in queue["problem"]
    assert new.has_exactly(kept.audit_file)

    cursor = lab.state / "export" / queue["queue"] / own
    os.rename(lab.cwd / "moved.jsonl", lab.cwd / "own.jsonl")
    cursor.write_text("sandboxctl cursor 2 something new\n")
    assert "a cursor is in format 2" in lab.sandboxctl("audit", "export").stdout
    assert lab.sandboxctl("audit", "export", "--discard", own, "--json").json()["discarded"] == 1
    assert export(lab)[0] == 0
    for wrong, status in ((["--discard", "../keys"], 1), (["--timeout", "soon"], 2), (["last"], 1)):
        assert lab.sandboxctl("audit", "export", *wrong).status == status, wrong


@pytest.mark.once
def test_the_tour_runs_as_written(lab):
    collector = Collector(lab, "otel.example.com")
    for name in ("tour.yaml", "support.dw"):
        lab.write(name, REFERENCE_POLICY.with_name(name).read_bytes())
    for folder in ("customers", "tools", "osv"):
        lab.folder(folder)
    lab.write("bin/gh", "#!/bin/sh\n", 0o755)
    for variable in ("MODEL_API_KEY", "CRM_SECRET"):
        lab.secret(variable)
    lab.env["PATH"] += f":{lab.cwd}/bin"
    for flags in ([], ["--allow-unenforced", "otlp_endpoint"]):
        run = lab.run("true", policy=lab.cwd / "tour.yaml", flags=flags).check()
        assert "sandbox.unenforced" not in run.audit[0]
        assert export(lab)[0] == 0 and records_of(run.audit_file)[-1] in collector.taken
