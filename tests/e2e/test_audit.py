"""The audit log of real runs, read as an outside tool would read it. See docs/audit.md."""

import contextlib
import hashlib
import json
import os
import re
import signal
import stat
import time

import pytest
from cryptography.hazmat.primitives.serialization import load_pem_public_key

from export_kit import verdict
from gateway_kit import client, outcomes, with_key
from lab import Response, allow, read_audit, wait_until
from lab.leaks import holds

HASH_KEY = b'{"key":"sandbox.chain.hash"'
SIGNATURE_KEY = b'{"key":"sandbox.signature.value"'
POLICY = """\
sandbox:
  name: books
  identity: {tenant: acme, agent: analyst, workflow: monthly}
network:
  https:
    allow:
      - {host: api.test, methods: [POST], paths: [/open]}
"""


def events(records, name):
    return [record for record in records if record["eventName"] == f"sandbox.{name}"]


def busy_run(lab):
    """Leaves an allowed and a denied look-up and request, and a refused direct connection."""
    api = lab.mock("api.test", lambda request: Response(201, "made"))
    lab.write("p.yaml", POLICY)
    return lab.run("sh", "-c", "curl -sd x https://api.test/open https://api.test/closed; curl -s https://other.test; "
                   f"curl -s http://{api.address}:8080; exit 3", flags=["--policy", "p.yaml"])


def hashed_again(lines):
    """The lines, each with the hash that the manual's formula gives."""
    previous, made = b"0" * 64, []
    for line in lines:
        head, _, tail = line.rpartition(HASH_KEY)
        previous = hashlib.sha256(head + previous).hexdigest().encode()
        made.append(head + HASH_KEY + re.sub(rb"[0-9a-f]{64}", previous, tail))
    return made


def assert_otlp_value(value):
    """AnyValue, as the OTLP specification maps it to JSON: one member, and 64-bit integers as decimal strings."""
    (kind, content), = value.items()
    if kind == "arrayValue":
        assert list(content) == ["values"]
        for item in content["values"]:
            assert_otlp_value(item)
    elif kind == "intValue":
        assert re.fullmatch(r"-?[0-9]+", content)
    else:
        assert isinstance(content, {"stringValue": str, "boolValue": bool}[kind])


def assert_otlp_attributes(attributes):
    assert len({attribute["key"] for attribute in attributes}) == len(attributes)
    for attribute in attributes:
        assert set(attribute) == {"key", "value"}
        assert_otlp_value(attribute["value"])


def assert_otlp_line(line):
    data = json.loads(line.decode("ascii"))
    assert list(data) == ["resourceLogs"]
    resource, = data["resourceLogs"]
    assert set(resource) == {"resource", "scopeLogs"}
    assert_otlp_attributes(resource["resource"]["attributes"])
    scope, = resource["scopeLogs"]
    assert set(scope) == {"scope", "logRecords"} and scope["scope"] == {"name": "sandboxctl.audit", "version": "1"}
    record, = scope["logRecords"]
    assert set(record) - {"spanId"} == {"traceId", "timeUnixNano", "severityNumber", "eventName", "attributes"}
    assert re.fullmatch(r"(?!0+$)[0-9a-f]{32}", record["traceId"])
    assert "spanId" not in record or re.fullmatch(r"(?!0+$)[0-9a-f]{16}", record["spanId"])
    assert re.fullmatch(r"[0-9]+", record["timeUnixNano"]) and record["severityNumber"] in (9, 13)
    assert_otlp_attributes(record["attributes"])


def test_each_line_is_otlp_with_the_promised_attributes(lab):
    began = time.time_ns()
    result = busy_run(lab)
    for line in result.audit_file.read_bytes().splitlines():
        assert_otlp_line(line)
    assert stat.S_IMODE(result.audit_file.stat().st_mode) == 0o600

    records = result.audit
    shared = {"traceId": result.audit_file.stem, "service.name": "sandboxctl", "sandbox.name": "books",
              "sandbox.tier": "container", "sandbox.tenant": "acme", "sandbox.agent": "analyst",
              "sandbox.workflow": "monthly", "sandbox.policy.hash": hashlib.sha256(POLICY.encode()).hexdigest()}
    for number, record in enumerate(records, 1):
        assert record.items() >= {**shared, "sandbox.chain.sequence": number}.items()
        assert began <= int(record["timeUnixNano"]) <= time.time_ns()
    assert records[0].items() >= {"eventName": "sandbox.start", "process.user.id": lab.uid,
                                  "sandbox.policy.file": str(lab.cwd / "p.yaml")}.items()
    assert records[-1].items() >= {"eventName": "sandbox.end", "sandbox.outcome": "completed",
                                   "sandbox.exit_status": 3}.items()

    request = {"url.scheme": "https", "server.address": "api.test", "server.port": 443, "http.request.method": "POST",
               "sandbox.rule": "p.yaml:7"}
    for action, decided, reason, attributes in (
            ("process:exec", "allow", "operator_command", {"process.executable.path": "sh"}),
            ("dns:query", "allow", "allowed_by_policy", {"dns.question.name": "api.test"}),
            ("dns:query", "deny", "name_not_allowed", {"dns.question.name": "other.test"}),
            ("http:request", "allow", "allowed_by_policy", {**request, "url.path": "/open"}),
            ("http:request", "deny", "path_not_allowed", {**request, "url.path": "/closed"}),
            ("net:connect", "deny", "direct_connection", {"server.port": 8080})):
        record = result.decisions(action, decided)[0]
        assert record.items() >= {**attributes, "sandbox.reason": reason}.items()
        assert record["sandbox.rule"] and record["severityNumber"] == (9 if decided == "allow" else 13)

    decisions = {record["spanId"]: record for record in result.decisions()}
    assert len(decisions) == len(result.decisions())
    effects = {effect["sandbox.action"]: effect for effect in events(records, "effect")}
    for action, effect in effects.items():
        decision = decisions[effect["spanId"]]
        assert decision["sandbox.action"] == action and decision["sandbox.verdict"] == "allow"
        assert decision["sandbox.chain.sequence"] < effect["sandbox.chain.sequence"]
    assert effects["process:exec"]["process.exit.code"] == 3
    assert effects["http:request"]["http.response.status_code"] == 201


@pytest.mark.core
def test_a_decision_is_in_the_file_before_its_effect(lab):
    log, on_arrival = lab.cwd / "run.jsonl", []

    def look_at_the_log(request):
        on_arrival.append([record["url.path"] for record in read_audit(log) if "url.path" in record])
        return "ok"

    api = lab.mock("api.test", look_at_the_log)
    paths = [f"/{number}" for number in range(5)]
    lab.run("curl", "-s", *(api.url + path for path in paths), policy=allow("api.test"), flags=["--audit", log]).check()
    assert on_arrival == [paths[:count] for count in range(1, 6)]
    assert verdict(lab, log)["status"] == "clean"


@pytest.mark.once
def test_the_manual_is_enough_to_check_the_chain_and_the_signature(lab):
    result = lab.run("true").check()
    lines, records = result.audit_file.read_bytes().splitlines(keepends=True), result.audit
    assert hashed_again(lines) == lines
    signed = hashlib.sha256(lines[-1].rpartition(SIGNATURE_KEY)[0] + records[-2]["sandbox.chain.hash"].encode())
    load_pem_public_key((lab.state / "keys/audit-signing.pub").read_bytes()).verify(
        bytes.fromhex(records[-1]["sandbox.signature.value"]),
        f"sandboxctl audit 1 end {records[0]['traceId']} {len(lines)} {signed.hexdigest()}".encode())


@pytest.mark.once
def test_show_tells_the_story_as_text_and_as_json(lab):
    result = busy_run(lab)
    run = result.audit_file.stem
    assert f"sandboxctl audit show {run}" in result.stderr

    text = lab.sandboxctl("audit", "show", "last").check().stdout
    for line in (f"Run +{run}", r"allow +process:exec +sh with 2 arguments .*-> exit 3",
                 r"allow +http:request +POST https://api\.test/open +\(p\.yaml:7\) +-> 201",
                 r"DENY +http:request +POST https://api\.test/closed +\(path_not_allowed, p\.yaml:7\)",
                 r"DENY +dns:query +A other\.test", r"DENY +net:connect .*:8080", "end +completed; status 3"):
        assert re.search(line, text), text

    shown = lab.sandboxctl("audit", "show", "last", "--json").json()
    assert (shown["run"], shown["ended"], shown["resource"]["sandbox.tenant"]) == (run, True, "acme")
    decisions = [event for event in shown["events"] if event["event"] == "sandbox.decision"]
    assert [event["line"] for event in decisions] == [record["sandbox.chain.sequence"] for record in result.decisions()]
    allowed, = (event for event in decisions if event["attributes"].get("url.path") == "/open")
    assert allowed["effect"]["attributes"]["http.response.status_code"] == 201


@pytest.mark.once
def test_a_run_is_named_by_id_by_last_or_by_path(lab):
    assert "no run is on record" in lab.sandboxctl("audit", "verify", "last").stderr
    kept = lab.run("true").audit_file
    chosen = lab.run("true", flags=["--audit", "my log.jsonl"])
    first, second = kept.stem, chosen.audit[0]["traceId"]
    assert chosen.audit_file == lab.cwd / "my log.jsonl" and first != second
    for name, run in ((first, first), (first[:12].upper(), first), (kept, first),
                      (second, second), ("last", second), ("my log.jsonl", second)):
        assert verdict(lab, name).items() >= {"status": "clean", "run": run}.items()
        assert lab.sandboxctl("audit", "show", name, "--json").json()["run"] == run
    assert lab.sandboxctl("audit", "verify", "last").check().stdout.startswith("clean: ")

    os.mkfifo(lab.cwd / "fifo")
    lab.write("notes.txt", "not a log\n")
    chosen.audit_file.unlink()
    for name, cause in (("0" * 32, "no run or file"), ("last", "is gone"), ("fifo", "not a regular file"),
                        ("notes.txt", "audit record")):
        for command in ("show", "verify"):
            refused = lab.sandboxctl("audit", command, name)
            assert refused.status == 1 and cause in refused.stdout + refused.stderr


@pytest.mark.once
def test_verify_finds_each_kind_of_change_and_its_line(lab):
    other = lab.run("true").audit_file.read_bytes().splitlines(keepends=True)
    log = busy_run(lab).audit_file
    lines = log.read_bytes().splitlines(keepends=True)
    at = next(index for index, line in enumerate(lines) if b'"deny"' in line)
    before, denial, after = lines[:at], lines[at], lines[at + 1:]
    forged = [*before, denial.replace(b'"deny"', b'"allow"'), *after]
    signed = next(index for index, line in enumerate(hashed_again(forged)) if SIGNATURE_KEY in line and index > at)
    for changed, status, line in (
            (forged, "edited", at + 1),
            ([*before, b"{}\n", *after], "edited", at + 1),
            ([*before, *after], "removed", at + 1),
            (lines[1:], "removed", 1),
            ([*before, after[0], denial, *after[1:]], "reordered", at + 1),
            ([*before, denial, denial, *after], "inserted", at + 2),
            ([*before, other[1], denial, *after], "inserted", at + 1),
            (lines[:-1], "cut_off", len(lines)),
            ([*before, denial[:100]], "cut_off", at + 1),
            ([], "cut_off", 1),
            ([*lines, denial], "appended", len(lines) + 1),
            (other, "other_run", 1),
            (lines, "clean", None)):
        log.write_bytes(b"".join(changed))
        assert verdict(lab, "last").items() >= {"status": status, "line": line}.items()

    log.write_bytes(b"".join(hashed_again(forged)))
    rechained = verdict(lab, "last")
    assert rechained["status"] == "rechained" and rechained["line"] > signed and rechained["signed_records"] <= at

    log.write_bytes(b"".join(lines[:-1]))
    log.with_suffix(".end").unlink()
    assert verdict(lab, "last")["status"] == "unfinished"


@pytest.mark.once
def test_a_log_verifies_elsewhere_with_the_public_key_alone(lab):
    log = lab.write("copy.jsonl", lab.run("true").audit_file.read_bytes())
    key = lab.write("copy.pub", (lab.state / "keys/audit-signing.pub").read_bytes())
    lab.env["SANDBOXCTL_HOME"] = str(lab.dir / "elsewhere")
    assert verdict(lab, log, "--key", key)["status"] == "clean"
    lab.run("true").check()
    assert verdict(lab, log)["status"] == "other_key"


@pytest.mark.core
@pytest.mark.parametrize("victim, status", [("command", "clean"), ("sandboxctl-broker", "crashed"),
                                            ("sandboxctl", "unfinished")])
def test_verify_tells_a_crashed_run_from_a_clean_one(lab, victim, status):
    process = lab.start("sh", "-c", "getent hosts other.test; echo ready; read line; kill -KILL $$")
    assert process.read_line() == "ready"
    assert verdict(lab, "last")["status"] == "running"
    if victim == "command":
        process.write_line()
    else:
        os.kill(process.pid if victim == "sandboxctl" else process.program(victim), signal.SIGKILL)
    process.wait()
    result = process.finish()
    assert result.status == {"clean": 137, "crashed": 125, "unfinished": -signal.SIGKILL}[status]

    assert wait_until(lambda: verdict(lab, "last")["status"] != "running")  # An orphaned broker still has the file.
    assert verdict(lab, "last")["status"] == status
    assert result.decisions("dns:query", "deny")[0]["dns.question.name"] == "other.test"
    assert lab.sandboxctl("audit", "show", "last", "--json").json()["ended"] == (status != "unfinished")
    lab.run("true").check()
    assert verdict(lab, "last")["status"] == "clean"


def test_a_run_that_is_refused_before_its_broker_has_the_log_has_failed_and_not_crashed(lab):
    """A grant is resolved after the log has begun, and before the broker is configured."""
    policy = {"filesystem": {"allow": [{"path": "/given", "source": str(lab.cwd / "late")}]}}
    refused = lab.run("echo", "started", policy=policy)
    assert (refused.status, refused.stdout) == (125, "")
    end = refused.audit[-1]
    assert (end["eventName"], end["sandbox.outcome"], end["sandbox.exit_status"]) == ("sandbox.end", "failed", 125)
    assert "No such file" in end["error.message"] and verdict(lab, "last")["status"] == "clean"

    lab.folder("late")
    assert lab.run("true", policy=policy).check().audit[-1]["sandbox.outcome"] == "completed"


@pytest.mark.once
def test_a_checkpoint_protects_the_log_of_a_run_that_never_ended(lab):
    process = lab.start("sh", "-c", "getent hosts other.test; echo ready; read line")
    process.read_line()
    log = process.find_audit_file()
    last_denial = max(record["sandbox.chain.sequence"] for record in events(read_audit(log), "decision"))
    assert wait_until(lambda: verdict(lab, "last")["signed_records"] >= last_denial, 30)
    process.kill()
    process.finish()
    assert wait_until(lambda: verdict(lab, "last")["status"] == "unfinished")

    lines = log.read_bytes().replace(b"other.test", b"plain.test").splitlines(keepends=True)
    log.write_bytes(b"".join(hashed_again(lines)))
    assert verdict(lab, "last")["status"] == "rechained"
    lab.run("true").check()


@pytest.mark.ways("undelegated-direct")
def test_what_was_waived_is_on_record(lab):
    policy = {"sandbox": {"resources": {"memory_mb": 512, "wall_time_seconds": 600}}}
    result = lab.run("true", policy=policy, flags=["--allow-unenforced", "memory_mb,wall_time_seconds"]).check()
    start = result.audit[0]
    # The wall time can be enforced, so naming it waived nothing.
    assert start["sandbox.unenforced"] == ["sandbox.resources.memory_mb"] and start["severityNumber"] == 13
    assert "NOT ENFORCED: sandbox.resources.memory_mb" in lab.sandboxctl("audit", "show", "last").stdout
    assert "sandbox.unenforced" not in lab.run("true").audit[0]


@pytest.mark.once
def test_no_credential_body_query_header_or_argument_is_logged(lab):
    private = {place: f"{place}-{os.urandom(8).hex()}" for place in ("body", "query", "header", "reply", "env", "argv")}
    api = lab.mock("api.test", lambda request: private["reply"])
    policy, key = with_key(lab, {"host": "api.test", "methods": ["POST"], "paths": ["/open"]})
    query = f"?q={private['query']}"
    targets = [f"/open{query}", f"/open{query}", "/open?q=other", f"/closed{query}", f"/a/../b{query}",
               f"/open{query}%zz#x", f"https://user:{private['query']}@api.test/open"]
    result = lab.python(client("""
        report([ask(session("https://api.test"), target, "POST", body, {"Cookie": header}) for target in targets])
        """, targets=targets, body=private["body"], header=private["header"]), private["argv"],
                        policy=policy, flags=["--env", f"NOTE={private['env']}"])
    assert outcomes(result.json())[:4] == [200, 200, 200, "path_not_allowed"]
    sent = api.requests[0]
    assert (sent.target, sent.body, sent.header("authorization")) == (targets[0], private["body"].encode(),
                                                                      f"Bearer {key}")

    shown = lab.sandboxctl("audit", "show", "last").stdout_bytes
    for text in (result.audit_file.read_bytes(), shown, result.stderr_bytes):
        assert [value for value in (key, *private.values()) if holds(text, value)] == []
    requests = result.decisions("http:request")
    assert len(requests) == len(targets) and result.decisions("credential:issue", "allow")
    first, same, different = (record["sandbox.request.hash"] for record in requests[:3])
    assert first == same != different


def test_bytes_that_are_not_text_drop_no_record_and_reach_no_terminal(lab):
    api = lab.mock("api.test")
    odd = "\xff\xc3\x1b[2J\xc2\x9b\"\\"
    policy = lab.policy(allow("api.test"), name=os.fsdecode(odd.encode("latin-1") + b".yaml"))
    result = lab.python(client(r"""
        label = odd.encode("latin-1") + b"\n"
        with socket.socket(type=socket.SOCK_DGRAM) as resolver:
            resolver.settimeout(PATIENCE)
            resolver.connect((open("/etc/resolv.conf").read().split()[1], 53))
            resolver.send(struct.pack("!6HB", 7, 0x100, 1, 0, 0, 0, len(label)) + label + b"\4test\0\0\1\0\1")
            code = resolver.recv(512)[3] & 15
        texts = [f"GET {path} HTTP/1.1\r\nHost: {host}\r\n\r\n"
                 for path, host in (("/" + odd, "api.test"), ("/", odd), ("/%ff%c3", "api.test"), ("/", "api.test"))]
        report([code, [exchange(connect("api.test"), text)["status"] for text in texts]])
        """, odd=odd), policy=policy)
    assert result.json() == [3, [400, 400, 400, 200]] and api.seen == ["GET /"]
    assert [record["sandbox.verdict"] for record in result.decisions("http:request")] == ["deny"] * 3 + ["allow"]
    assert len(result.decisions("dns:query", "deny")) == 1
    missing = lab.run(odd.encode("latin-1"))
    assert missing.status == 127
    assert missing.decisions("process:exec")[0]["process.executable.path"] == "\\xff\\xc3\x1b[2J\x9b\"\\"

    for run in (result, missing):
        for line in run.audit_file.read_bytes().splitlines():
            assert_otlp_line(line)
        assert verdict(lab, run.audit_file)["status"] == "clean"
        text, as_json = (lab.sandboxctl("audit", "show", run.audit_file, *flags).check() for flags in ([], ["--json"]))
        assert r"\xff\xc3\x1b[2J\xc2\x9b" in text.stdout and as_json.json()["ended"]
        for output in (text.stdout_bytes, as_json.stdout_bytes, run.stderr_bytes):
            assert output.decode().replace("\n", "").isprintable()


@pytest.mark.once
def test_without_a_new_log_nothing_runs(lab):
    out, earlier = lab.folder("out"), lab.write("earlier.jsonl", "kept\n")
    (lab.cwd / "dangling").symlink_to("target")
    full = lab.folder("full")
    lab.mount("tmpfs", full, "tmpfs", "size=4096")
    (full / "filler").write_bytes(bytes(4096))

    def touch(log):
        return lab.run("touch", "/out/ran", flags=["--audit", log],
                       policy={"filesystem": {"allow": [{"path": "/out", "source": str(out), "write": True}]}})

    for log, cause in ((earlier, "already exists"), ("dangling", "already exists"), ("no/log", "No such file"),
                       ("full/log", "No space left")):
        refused = touch(log)
        assert refused.status == 125 and cause in refused.stderr and not (out / "ran").exists()
    assert earlier.read_text() == "kept\n" and not (lab.cwd / "target").exists()
    assert touch("new.jsonl").status == 0 and (out / "ran").exists()


def test_once_the_log_cannot_be_written_everything_is_denied(lab):
    api, disk = lab.mock("api.test"), lab.folder("disk")
    lab.mount("tmpfs", disk, "tmpfs", "size=128k")
    process = lab.start_python(client("""
        connection = session("https://api.test")
        replies = [ask(connection, "/0")]
        pause()
        # The file's last page has room for a few records more.
        while replies[-1]["status"] == 200 and len(replies) < 20:
            replies.append(ask(connection, f"/{len(replies)}"))
        pause()
        report([*replies, fetch("https://api.test/later")])
        """), policy=allow("api.test"), flags=["--audit", disk / "log"])
    process.read_line()
    with contextlib.suppress(OSError), open(disk / "filler", "wb", buffering=0) as filler:
        for _ in range(64):
            filler.write(bytes(4096))
    process.write_line()
    process.read_line()
    (disk / "filler").unlink()  # Room again does not undo it, since the log has a gap.
    result = process.finish("\n")

    said = outcomes(json.loads(result.stdout))
    passed = said.count(200)
    assert passed >= 1 and said[passed] == "audit_unavailable" and said[-1] != 200
    assert api.seen == [f"GET {record['url.path']}" for record in result.decisions("http:request", "allow")]
    assert len(api.seen) == passed and "the audit log could not be written" in result.stderr
    assert verdict(lab, disk / "log")["status"] == "crashed"


def test_a_log_in_a_writable_grant_is_out_of_the_sandboxs_reach(lab):
    out = lab.folder("out")
    result = lab.run("sh", "-c", "cd /out; cat log; echo forged >>log; rm -f log; mv log moved; echo fine >other",
                     policy={"filesystem": {"allow": [{"path": "/out", "source": str(out), "write": True}]}},
                     flags=["--audit", out / "log"]).check()
    assert result.stdout == "" and sorted(os.listdir(out)) == ["log", "other"]
    assert verdict(lab, out / "log")["status"] == "clean"
