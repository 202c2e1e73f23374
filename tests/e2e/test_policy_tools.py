"""`policy explain`, `policy test` and `policy suggest`, held against what real runs do."""

import json

import pytest
import yaml
from gateway_kit import fetching, outcomes
from git_kit import GitServer

from lab import allow
from lab.policies import CHECKOUT

pytestmark = pytest.mark.once

POLICY = """
    filesystem:
      allow:
        - {path: /data, source: ./data, read: true}
      deny: ["/data/**/.env"]
      labels:
        pii: [/data/customers]
    network:
      https:
        allow:
          - {host: api.test, methods: [POST], paths: ["/v1/*"], capability: key}
          - {host: api.test, paths: [/status], accepts: [pii]}
          - {host: web.test, label: web}
          - {host: git.test, git: {repositories: [acme/app], push: ["refs/heads/agent/**"]}}
      tcp:
        allow:
          - {host: db.test, port: 5432}
    credentials:
      capabilities:
        key: {source: {command: [touch, fetched]}, audience: [api.test], inject: bearer}
    execution:
      commands:
        - sh
        - python
        - {name: id, approval: required}
      package_install: deny
""".lstrip("\n")


def explain(lab, *action, policy="p.yaml"):
    result = lab.sandboxctl("policy", "explain", policy, *action, "--json")
    verdict = json.loads(result.stdout)
    assert result.status == (verdict["verdict"] != "allow")
    return verdict


def brief(verdict):
    return f"{verdict['verdict']} {verdict['reason']} {verdict['rule']}"


def test_explain_names_the_deciding_line_and_neither_resolves_nor_reads_a_secret(lab):
    lab.policy(POLICY, name="p.yaml")
    expected = {
        "POST https://api.test/v1/x?q=1": "allow allowed_by_policy p.yaml:10",
        "http:request get https://API.test./status": "allow allowed_by_policy p.yaml:11",
        "DELETE https://api.test/v1/x": "deny method_not_allowed p.yaml:10",
        "POST https://api.test/v1/../admin": "deny invalid_path built-in",
        "GET wss://api.test/status": "deny websocket_not_allowed p.yaml:11",
        "GET https://other.test/": "deny name_not_allowed default-deny",
        "GET http://203.0.113.9/": "deny direct_connection built-in",
        "--label pii POST https://api.test/v1/x": "deny label_not_accepted p.yaml:10",
        "--label pii GET https://api.test/status": "allow allowed_by_policy p.yaml:11",
        "--label web GET https://api.test/status": "deny label_not_accepted p.yaml:11",
        "dns:query db.test": "allow allowed_by_policy p.yaml:16",
        "dns:query other.test": "deny name_not_allowed default-deny",
        "net:connect db.test:5432": "allow allowed_by_policy p.yaml:16",
        "net:connect db.test:22": "deny port_not_allowed default-deny",
        "git:push https://git.test/acme/app.git agent/fix": "allow allowed_by_policy p.yaml:13",
        "git:push https://git.test/acme/app.git refs/heads/main": "deny ref_not_allowed p.yaml:13",
        "git:fetch https://git.test/acme/app.git": "deny fetch_not_allowed p.yaml:13",
        "process:exec python3 -c pass": "allow allowed_by_policy p.yaml:23",
        "process:exec python -m pip install --label x": "deny package_install p.yaml:25",
        "process:exec ls -l": "deny command_not_allowed p.yaml:21",
        "process:exec id": "ask approval_required p.yaml:24",
        "fs:read /data/a/.env": "deny path_denied p.yaml:4",
        "fs:read /data/customers/a": "allow allowed_by_policy p.yaml:3",
        "fs:read ~/.ssh/id_ed25519": "deny path_not_granted default-deny",
    }
    assert {action: brief(explain(lab, *action.split())) for action in expected} == expected
    assert explain(lab, "fs:read", "/data/customers/a")["labels"] == ["pii"]
    text = lab.sandboxctl("policy", "explain", "p.yaml", "POST", "https://api.test/v1/x").check().stdout
    assert text.startswith("allow (allowed_by_policy, p.yaml:10)\n  credential: key\n")
    bare, get = (lab.sandboxctl("policy", "explain", "p.yaml", *method, "https://api.test/a/x")
                 for method in ([], ["GET"]))
    assert bare.stdout == get.stdout and "methods: [GET]" in bare.stdout
    assert not lab.resolver.queries and not list(lab.dir.rglob("fetched")) and not lab.audit_files()

    for misuse in ([], ["https://api.test/", "GET"], ["GET", "api.test"], ["dns:qeury", "a.test"],
                   ["net:connect", "db.test"], ["process:exec"], ["--label", "pi", "dns:query", "a.test"],
                   ["--body", "{", "POST", "https://a.test"]):
        result = lab.sandboxctl("policy", "explain", "p.yaml", *misuse)
        assert (result.status, result.stdout) == (2, ""), misuse
    assert "\x1b" not in lab.sandboxctl("policy", "explain", "p.yaml", "fs:read", "/\x1b[2J").stdout


def test_explain_agrees_with_a_run(lab):
    lab.mock("api.test")
    lab.write("tools/by-env", "#!/usr/bin/env python3\n", 0o755)
    lab.write("tools/by-bash", "#!/bin/bash\n", 0o755)
    for name in "tools/open", "tools/secret", "tools/private/key":
        lab.write(name, "text")
    document = allow({"host": "api.test", "paths": ["/a/*"]}, {"host": "api.test", "methods": ["PUT"], "paths": ["/b"]})
    document["filesystem"] = {"allow": [{"path": "/tools", "source": str(lab.cwd / "tools"), "read": True}],
                              "deny": ["/tools/sec*", str(lab.cwd / "tools/private")]}
    document["execution"] = {"commands": ["python", "cat"]}
    policy = lab.policy(document, name="p.yaml")
    requests = [(f"https://api.test{path}", method) for path in ("/a/x", "/a/x/y", "/b", "/a//x")
                for method in ("GET", "PUT")]
    programs = ["cat", "ls", "python", "/tools/by-env", "/tools/by-bash"]
    paths = ["/tools/open", "/tools/secret", "/tools/private/key", "/usr/bin/cat", str(lab.cwd / "tools/open")]
    run = lab.python(fetching(*requests) + f"""
import os, subprocess
report([subprocess.call([program], stdin=subprocess.DEVNULL) == 0 for program in {programs}])
report([os.access(path, os.R_OK) for path in {paths}])
""", policy=policy).check()

    explained = [explain(lab, method, url, policy=lab.cwd / "p.yaml") for url, method in requests]
    assert [brief(verdict) for verdict in explained] == [
        f"{record['sandbox.verdict']} {record['sandbox.reason']} {record['sandbox.rule']}"
        for record in run.decisions("http:request")]
    _, ran, read = map(json.loads, run.stdout.splitlines())
    assert [explain(lab, "process:exec", name)["verdict"] == "allow" for name in programs] == ran
    assert [explain(lab, "fs:read", path)["verdict"] == "allow" for path in paths] == read
    assert (ran, read) == ([True, False, True, True, False], [True, False, False, True, False])


def run_cases(lab, cases, *flags):
    lab.write("cases.yaml", cases)
    return lab.sandboxctl("policy", "test", "p.yaml", "cases.yaml", *flags)


def test_the_example_cases_pass_and_fail_once_a_rule_is_loosened(lab):
    for name in "refunds.yaml", "refunds.dw", "refunds.cases.yaml":
        lab.write(name, (CHECKOUT / "examples/rules" / name).read_text())
    arguments = "policy", "test", "refunds.yaml", "refunds.cases.yaml"
    assert lab.sandboxctl(*arguments).check().stdout == "5 passed, 0 failed\n"
    lab.write("refunds.dw", (lab.cwd / "refunds.dw").read_text().replace("> 3", "> 4"))
    result = lab.sandboxctl(*arguments)
    assert result.status == 1 and result.stdout.endswith("4 passed, 1 failed\n")


def test_cases_carry_labels_responses_and_time_and_a_failure_names_its_line(lab):
    lab.policy(POLICY + "    rules: r.dw\n", name="p.yaml")
    lab.write("r.dw", """
        permit (principal, action == Sandbox::Action::"git:push", resource) when temporal {
          formerly within 1h Sandbox::Action::"http:request"::response{input.path: "/status", output.status: 200} };
        forbid (principal, action == Sandbox::Action::"net:connect", resource)
        when { context.system.now >= datetime("2100-01-01") };""")
    cases = """cases:
      - name: a push needs a good status
        steps:
          - &refused {action: "git:push https://git.test/acme/app agent/x", expect: deny, reason: rule_not_met}
          - {action: "GET https://api.test/status", expect: allow, response: 500}
          - {action: "GET https://api.test/status", expect: allow, response: error}
          - *refused
          - {action: "GET https://api.test/status", expect: allow}
          - {wait: 59m, action: "git:push https://git.test/acme/app agent/x", expect: allow}
          - wait: 2m
          - *refused
      - steps:
          - {action: "fs:read /data/customers/a", expect: allow}
          - {action: "POST https://api.test/v1/x", expect: deny, reason: label_not_accepted}
      - {action: "POST https://api.test/v1/x", expect: allow}
      - {action: "POST https://api.test/v1/x", labels: [web], expect: deny}
      - {action: "net:connect db.test:5432", start: "2100-01-01T00:00:00Z", expect: deny, reason: rule_forbids}
      - {action: [process:exec, id, two words], expect: ask}
      - {action: "PUT https://api.test/v1/x", expect: deny, reason: path_not_allowed}
    """
    result = run_cases(lab, cases)
    assert result.status == 1 and result.stdout.endswith("6 passed, 1 failed\n")
    assert result.stdout.startswith("cases.yaml:19: failed: PUT https://api.test/v1/x\n"
                                    "  expected deny (path_not_allowed), got deny (method_not_allowed, p.yaml:10)\n")
    failure = json.loads(run_cases(lab, cases, "--json").stdout)["cases"][-1]["failure"]
    assert (failure["line"], failure["got"]["reason"]) == (19, "method_not_allowed")
    assert not lab.resolver.queries and not list(lab.dir.rglob("fetched"))

    lookup = "- {action: dns:query a.test, expect: deny"
    for wrong, words in [("- {action: dns:query a.test}", "no `expect`"), (lookup + ", expcet: 1}", "'expect'?"),
                         (lookup + ", expect: deny}", "repeated"), (lookup + ", reason: nope}", "not a reason"),
                         (lookup + ", wait: 5}", "unit"), (lookup + ", labels: [pi]}", "confers"),
                         (lookup + ", repeat: 100000}", "more than"), (lookup + ", body: '{}'}", "only an HTTP"),
                         (lookup + ", response: 7}", "status"), (lookup + ", start: 2026-02-30T00:00:00Z}", "date"),
                         ("- {steps: [{wait: 1s}]}", "tests nothing"), ("- text", "keys and values"),
                         ("- {action: dns:query a.test, expect: }", "no value"), ("```", "Markdown"),
                         ("\t" + lookup + "}", "a tab"), (lookup + ", wait:\u00a05s}", "no-break")]:
        result = run_cases(lab, f"{lookup}}}\n{wrong}\n")
        assert result.status == 1 and "cases.yaml:2: " in result.stderr and words in result.stderr, wrong
    run_cases(lab, "- {action: dns:query a.test, expect: Deny}").check()
    assert "no cases" in run_cases(lab, "").stderr


def test_a_case_spends_the_budget_of_requests(lab):
    lab.policy(allow("api.test") | {"budgets": {"requests_max": 2}}, name="p.yaml")
    step = {"action": "GET https://api.test/", "expect": "allow"}
    run_cases(lab, json.dumps([{"steps": [step | {"repeat": 2}, step | {"expect": "deny"}]}, step])).check()


def merged(policy, more):
    if isinstance(more, list):
        return (policy or []) + more
    return (policy or {}) | {key: merged((policy or {}).get(key), value) for key, value in more.items()}


def suggestion(lab):
    """The YAML as a parser reads it, and the reasons of what was left out. Neither way of asking resolves a name."""
    before = len(lab.resolver.queries)
    text = lab.sandboxctl("policy", "suggest", "last").check().stdout
    report = lab.sandboxctl("policy", "suggest", "last", "--json").json()
    assert text.isascii() and (yaml.safe_load(text) or {}) == report["additions"]
    assert len(lab.resolver.queries) == before
    return report["additions"], sorted(left["reason"] for left in report["left_out"])


@pytest.mark.parametrize("dns", [{}, {"dns": {"allow": ["api.test"]}}], ids=["implied", "listed"])
def test_what_suggest_prints_makes_the_same_run_pass_and_no_more(lab, dns):
    api, docs = lab.mock("api.test"), lab.mock("docs.test")
    lab.mock("api.test", port=5432, tls=False, raw=lambda connection: connection.send(b"hello"), address=api.address)
    policy = allow({"host": "api.test", "paths": ["/open"]}, **dns) | {"execution": {"commands": ["python"]}}
    odd = "a\"b #: [x] *\u00e9\U0001f600"
    requests = [("https://api.test/a", "POST"), ("https://api.test/b?key=1", "POST"), ("https://api.test/c", "GET"),
                ("https://api.test/x:'y',&z", "GET"), ("https://docs.test/page", "GET")]
    source = fetching(*requests) + f"""
import shutil, subprocess
def works(action):
    try:
        return bool(action())
    except OSError:
        return False
shutil.copy("/usr/bin/true", {odd!a})
report([works(lambda: connect("api.test", 5432, False).recv(5)),
        *(works(lambda: subprocess.call([program]) == 0) for program in ("true", "./" + {odd!a}))])
"""
    first = lab.python(source, policy=policy).check()
    assert json.loads(first.stdout.splitlines()[1]) == [False] * 3 and not api.seen and not docs.seen
    additions, left_out = suggestion(lab)
    assert left_out == [] and ("dns" in additions["network"]) == bool(dns)
    assert additions["execution"] == {"commands": ["/usr/bin/true", f"/workspace/{odd}"]}
    assert additions["network"]["https"]["allow"] == [
        {"host": "api.test", "methods": ["GET"], "paths": ["/c", "/x:'y',&z"]},
        {"host": "api.test", "methods": ["POST"], "paths": ["/a", "/b"]}, {"host": "docs.test"}]

    second = lab.python(source, policy=merged(policy, additions)).check()
    replies, others = map(json.loads, second.stdout.splitlines())
    assert (outcomes(replies), others) == ([200] * 5, [True] * 3)
    assert suggestion(lab) == ({}, [])


def test_what_explain_calls_an_ask_is_suggested_once_it_was_approved(lab):
    new = lab.mock("new.test")
    policy = allow({"host": "api.test", "approval": "required"})
    lab.policy(policy | {"execution": {"require_approval_for": ["network_expansion"]}}, name="p.yaml")
    actions = "PUT https://new.test/a", "GET https://api.test/", "dns:query new.test", "net:connect new.test:22"
    assert [explain(lab, *action.split())["verdict"] for action in actions] == ["ask", "ask", "deny", "deny"]

    source = fetching(("https://new.test/a", "PUT"))
    lab.python(source, policy=lab.cwd / "p.yaml", flags=["--approve", "network_expansion"]).check()
    additions, _ = suggestion(lab)
    assert additions == allow({"host": "new.test", "methods": ["PUT"], "paths": ["/a"]})
    lab.python(source, policy=merged(policy, additions)).check()
    assert new.seen == ["PUT /a"] * 2


def test_suggest_leaves_out_wildcards_and_what_no_entry_can_allow(lab):
    lab.mock("api.test")
    lab.resolver.records["inward.test"] = ["10.77.0.9"]
    lab.write("r.dw", 'forbid (principal, action == Sandbox::Action::"http:request", resource)'
                      'when { context.input.path == "/forbidden" };')
    policy = allow({"host": "api.test", "paths": ["/forbidden"]}, "inward.test") | {"rules": "r.dw"}
    paths = ["/*", "/a/**", "/%2A", "/a/../b", "/forbidden", "/" + "x" * 3000]
    lab.python(fetching(*(f"https://api.test{path}" for path in paths), ("https://api.test/a", "get"),
                        "https://inward.test/", "http://203.0.113.9/"), policy=policy).check()
    additions, left_out = suggestion(lab)
    assert additions == {}
    assert {"address_not_allowed", "direct_connection", "invalid_path", "rule_forbids"} <= set(left_out)
    assert left_out.count("path_not_allowed") >= 4


@pytest.mark.needs("git")
def test_suggest_names_the_repository_and_then_the_ref(lab):
    server = GitServer(lab)
    server.create("acme/app")
    script = f"git clone -q {server.url}/acme/app.git && cd app && git push -q origin HEAD:refs/heads/fix"
    policy = server.policy(repositories=["acme/app"], push=["refs/heads/agent/**"])
    for wanted in {"fetch": True}, {"push": ["refs/heads/fix"]}:
        assert lab.run("sh", "-c", script, policy=policy).status != 0
        additions, _ = suggestion(lab)
        assert additions == allow({"host": "git.test", "git": {"repositories": ["acme/app"], **wanted}})
        if "fetch" in wanted:  # The suggestion adds no credential: that is for whoever reviews it.
            additions["network"]["https"]["allow"][0]["capability"] = "git"
        policy = merged(policy, additions)
    lab.run("sh", "-c", script, policy=policy).check()
