"""The key `rules` in a run, with the files in examples/rules."""

import json

import pytest

from git_kit import GitServer
from http2_kit import reasons
from lab import Response, allow, scaled, wait_until
from lab.policies import CHECKOUT

EXAMPLES = CHECKOUT / "examples/rules"
PAY = {"host": "payments.example.com", "methods": ["POST"]}
JSON = "Content-Type: application/json"


def ruled(lab, document, text):
    return document | {"rules": str(lab.write("rules.dw", text))}


def post_each(lab, requests, *curl_flags):
    """Posts each (path, body, *headers) under the rules on refunds. Gives the upstream, the run and each denial."""
    pay = lab.mock(PAY["host"], lambda request: "ok")
    lab.folder("bodies")
    command = ["curl"]
    for number, (path, body, *headers) in enumerate(requests):
        lab.write(f"bodies/{number}", body)
        command += ["-so", "/dev/null", "-w", "%header{x-sandbox-denied}\\n", "--data-binary", f"@bodies/{number}",
                    *curl_flags, *(f"-H{header}" for header in headers), pay.url + path, "--next"]
    policy = ruled(lab, allow(PAY), (EXAMPLES / "refunds.dw").read_text())
    result = lab.run(*command[:-1], policy=policy, flags=["--input", "bodies"]).check()
    return pay, result, result.stdout.splitlines()


def refund(amount):
    return "/v1/refunds", json.dumps({"amount": amount}), JSON


def test_push_only_after_a_successful_call_to_the_ci_server(lab):
    server = GitServer(lab)
    url = server.create("acme/app")
    statuses = iter([500, 200, 500])
    ci = lab.mock("ci.example.com", lambda request: Response(next(statuses), "checked"))
    policy = server.policy({"host": "ci.example.com", "methods": ["POST"]},
                           repositories=["acme/app"], fetch=True, push=["refs/heads/*"])
    result = lab.run("sh", "-c", f"""
        git clone -q {url} && cd app
        git push -q origin HEAD:unchecked
        for branch in failed passed failed-again; do curl -sd x {ci.url}/builds; git push -q origin HEAD:$branch; done
        """, policy=ruled(lab, policy, (EXAMPLES / "push-after-ci.dw").read_text()))
    assert set(server.refs("acme/app")) == {"refs/heads/main", "refs/heads/passed"}
    assert reasons(result, "git:push") == ["rule_not_met"] * 3
    assert "push once it answers 200" in result.stderr


@pytest.mark.parametrize("protocol", ["--http1.1", "--http2"])
def test_at_most_three_refunds_and_a_thousand_dollars_an_hour(lab, protocol):
    pay, result, denials = post_each(lab, [refund(amount) for amount in (60000, 40001, -5, 30000, 50, 1)], protocol)
    assert [json.loads(request.body)["amount"] for request in pay.requests] == [60000, 30000, 50]
    assert denials == ["", "rule_forbids", "rule_forbids", "", "", "rule_forbids"]
    lines = (EXAMPLES / "refunds.dw").read_text().splitlines()
    deciding = [int(one["sandbox.rule"].split("rules.dw:")[1]) for one in result.decisions("http:request", "deny")]
    for line, words in zip(deciding, ["$1,000", "at least 1", "3 refunds"], strict=True):
        assert words in lines[line - 2] and lines[line - 1].startswith("forbid")


@pytest.mark.once
def test_refunds_in_flight_count(lab):
    pay = lab.mock(PAY["host"], lambda request: "ok")
    lab.run("curl", "-sZ", "--parallel-immediate", "--json", '{"amount": 1}', f"{pay.url}/v1/refunds?n=[1-20]",
            policy=ruled(lab, allow(PAY), (EXAMPLES / "refunds.dw").read_text())).check()
    assert len(pay.requests) == 3


@pytest.mark.once
@pytest.mark.parametrize("protocol", ["--http1.1", "--http2"])
def test_a_body_is_sent_as_judged_or_not_at_all(lab, protocol):
    odd = ' {"note": "\\u00e9' + "x" * 900_000 + '",\n"amount": 1e1 } '
    large = json.dumps({"amount": 1, "note": "x" * (1 << 20)})
    chunked = "Transfer-Encoding: chunked"
    unreadable = [('{"amount": 1, "amount": 5000}', JSON), ('{"amount": 1, "Amount": 5000}', JSON),
                  ('{"amount": 1} {"amount": 5000}', JSON), ('{"amount": 1, "x": "&amount=5000&"}',),
                  ('{"amount": 1}', JSON + "; charset=utf-16"), ('{"amount": 1}', JSON, "Content-Encoding: gzip"),
                  (large, JSON), (large, JSON, chunked)]
    pay, _, denials = post_each(lab, [
        *(("/v1/refunds", *request) for request in unreadable), refund("5000"), refund(5000.5), ("/v1/refunds", ""),
        ("/v1/refunds", odd, JSON, chunked, "Expect: 100-continue"), ("/v1/files", large + "not JSON")], protocol)
    assert denials == ["unreadable_input"] * len(unreadable) + ["rule_error", "rule_error", "rule_forbids", "", ""]
    assert [request.body.decode() for request in pay.requests] == [odd, large + "not JSON"]


@pytest.mark.patient
def test_nothing_leaves_after_the_time_is_up_even_on_an_open_connection(lab):
    seconds = int(scaled(10))
    text = (EXAMPLES / "ten-minutes.cedar").read_text()
    assert text.count("600") == 1
    web = lab.mock("web.test", lambda request: request.body or "ok", tls=False)
    raw = lab.mock("raw.test", lambda request: request.body, tls=False, port=5000)
    policy = allow({"host": "web.test", "methods": ["GET", "POST"]}, scheme="http",
                   tcp={"allow": [{"host": "raw.test", "port": 5000}]})
    run = lab.start_python("""
        import http.client, socket, sys, time
        streams = [socket.create_connection(peer) for peer in [("web.test", 80), ("raw.test", 5000)]]
        for stream in streams:
            stream.sendall(b"POST / HTTP/1.1\\r\\nHost: web.test\\r\\nContent-Length: 9\\r\\n\\r\\nearly")
        kept = http.client.HTTPConnection("web.test")
        kept.request("GET", "/before"), print(kept.getresponse().read().decode())
        input(), time.sleep(int(sys.argv[1]))
        for stream in streams:
            stream.sendall(b"late")
            try:
                print(stream.recv(12).decode() or "closed")
            except ConnectionResetError:
                print("closed")
        kept.request("GET", "/late"), print(kept.getresponse().getheader("x-sandbox-denied"))
        try:
            socket.getaddrinfo("web.test", 80)
        except socket.gaierror:
            print("no name")
    """, str(seconds), policy=ruled(lab, policy, text.replace("600", str(seconds))))
    assert wait_until(lambda: b"early" in web.received and b"early" in raw.received)
    result = run.finish("\n").check()
    assert result.stdout.splitlines() == ["ok", "HTTP/1.1 403", "closed", "rule_forbids", "no name"]
    assert b"late" not in web.received + raw.received


def test_rules_see_commands_identity_and_labels_and_cannot_be_changed(lab):
    api = lab.mock("api.test", lambda request: "ok")
    lab.write("project/secret", "s")
    rules = lab.write("project/rules.dw", """
        forbid (principal == Sandbox::Agent::"triage", action == Sandbox::Action::"process:exec", resource)
        when { principal.tenant == "acme" && context.input.name == "ls" && context.input.args.contains("-l") };
        forbid (principal, action == Sandbox::Action::"http:request", resource)
        when { context.labels.contains("private") && context.input.query != {} };
        """)
    before = rules.read_text()
    policy = allow({"host": "api.test", "accepts": ["private"]}) | {
        "sandbox": {"identity": {"tenant": "acme", "agent": "triage"}}, "rules": str(rules),
        "filesystem": {"allow": [{"path": "/data", "source": str(rules.parent), "read": True, "write": True}],
                       "labels": {"private": ["/data/secret"]}}}
    result = lab.run("sh", "-c", f"""
        ls -d /; ls -l /; echo $?
        touch /data/other && echo > /data/rules.dw
        curl -so /dev/null {api.url}/?before; cat /data/secret >&2
        curl -s {api.url}/?after {api.url}/plain >&2
        """, policy=policy).check()
    assert result.stdout.split() == ["/", "126"]
    assert api.seen == ["GET /?before", "GET /plain"]
    assert rules.read_text() == before and rules.with_name("other").exists()


@pytest.mark.once
def test_faulty_rules_stop_check_and_run_and_sound_ones_are_hashed(lab):
    policy = lab.policy({"rules": "rules.dw"})
    rule = 'forbid (principal, action == Sandbox::Action::"dns:query", resource)\nwhen {{ context.input.{} == "a" }};'
    for text, words in [(None, f"{policy.path.name}:1: "), (rule.format("hots"), "rules.dw:2: ")]:
        if text:
            lab.write("rules.dw", text)
        check, run = lab.sandboxctl("policy", "check", policy), lab.run("echo", "ran", policy=policy)
        assert (check.status, run.status, run.stdout) == (1, 125, "")
        assert words in check.stderr and words in run.stderr
    assert "did you mean `host`?" in check.stderr

    hashes = set()
    for text in "", rule.format("host"):
        lab.write("rules.dw", text)
        assert lab.sandboxctl("policy", "check", policy).check().stdout.endswith("is valid\n")
        hashes.add(lab.sandboxctl("policy", "check", "--json", policy).json()["hash"])
    assert len(hashes) == 2
