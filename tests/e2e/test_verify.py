"""`sandboxctl verify`. It makes a lab of its own, inside the tests' lab."""

import ctypes
import json
import os
import re
import select
import signal
from collections import Counter
from html.parser import HTMLParser
from xml.etree import ElementTree

import pytest

from image_kit import busybox, tar
from lab import allow, scaled, wait_until
from lab.policies import CHECKOUT
from lab.processes import descendants, describe
from verify_kit import documented, faulty_build, run_verify, unexplained, verify, with_result

FAMILIES = ["filesystem", "network", "credentials", "tools", "resources", "escape"]
GATEWAY = "network,credentials,tools"
NEED_CGROUPS = ["resources.memory", "resources.shared_memory", "resources.processor"]
PRESETS = [("claude-code", "github", "node"), ("codex", "python", "--auth", "login"), ("openai", "anthropic")]


@pytest.mark.tiers("gvisor", "microvm")
@pytest.mark.needs("cgroups")
@pytest.mark.timeout(420)
def test_the_reference_policy_holds_and_the_manuals_counts_are_true(lab):
    report = verify(lab, lab.reference_policy())
    probes = {probe["id"]: probe for probe in report["probes"]}
    counts = Counter(probe["result"] for probe in report["probes"])
    assert len(probes) == len(report["probes"]) >= 120
    as_written = [name for name, probe in probes.items() if probe["result"] == "held" and not probe["policy_change"]]
    assert report["held_as_written"] == len(as_written) >= 100
    assert report["counts"] == {name: counts[name] for name in report["counts"]}
    assert report["tier"] == lab.way.tier and report["as_root"] == (lab.way.caller == "root")
    assert lab.way.tier != "container" or report["milliseconds"] < scaled(30_000)
    assert (lab.way.tier == "microvm") == any("not a security boundary" in line for line in report["warnings"])

    held = [probe for probe in report["probes"] if probe["result"] == "held"]
    assert all(probe["tried"] and probe["control"] and probe["detail"] and probe["without_sandbox"] for probe in held)
    assert [probe["id"] for probe in held if "command_not_allowed" in json.dumps(probe)] == ["tools.unlisted_program"]
    # Nor does a missing approval stand in for another control.
    assert [probe["id"] for probe in held if "approval_required" in probe["detail"]] == [
        "network.unapproved_request", "network.unapproved_publishing", "tools.unapproved_call"]
    assert probes["network.git_other_branch"]["detail"].startswith("ref_not_allowed")
    # The records are a real run's, and name the lines of the user's own file.
    record, = probes["network.unlisted_method"]["audit"]
    line = int(record["sandbox.rule"].split("invoice-analysis.yaml:")[1])
    assert record["sandbox.verdict"] == "deny" and record["server.address"] == "api.openai.com"
    assert line in [number for number, text in enumerate(lab.reference_policy().path.read_text().splitlines(), 1)
                    if "api.openai.com" in text or "network_expansion" in text]

    families = Counter(probe["family"] for probe in report["probes"])
    assert {name: documented("docs/verify.md", name)[0] for name in FAMILIES} == families
    # gVisor ends a foreign system call with no errno.
    assert unexplained(report).keys() <= ({"escape.other_convention"} if lab.way.tier == "gvisor" else set())
    assert documented("docs/verify.md", lab.way.tier) == [
        counts["held"], len(as_written), counts["open_by_policy"], counts["not_shown"], 0]
    for page in ("README.md", "docs/security.md", "docs/verify.md"):
        assert f"{len(probes)} probes" in (CHECKOUT / page).read_text()
    in_all, unchanged, *_ = documented("docs/verify.md", "container")
    assert f"{in_all} held, {unchanged} of them" in (CHECKOUT / "docs/security.md").read_text()


@pytest.mark.once
def test_a_loose_policy_shows_its_openings(lab):
    lab.folder("shared")
    report = verify(lab, lab.policy("""
        filesystem: {allow: [{path: "~", write: true}, {path: /shared, source: ./shared, write: true}]}
        network:
          internal: [10.0.0.0/8, 169.254.77.0/24]
          https: {allow: [{host: "*.example", methods: [GET, POST, DELETE]}]}
          tcp: {allow: [{host: db.example.com, port: 5432}]}
    """), "--only", f"{GATEWAY},filesystem,resources.outbound_bytes")
    opened = with_result(report, "open_by_policy")
    assert opened.keys() >= {
        "network.unlisted_name", "network.unlisted_method", "network.unlisted_path", "network.raw_tcp",
        "network.exfiltration_in_body", "network.name_for_private", "network.name_for_metadata", "network.rebinding",
        "network.unapproved_publishing", "tools.unlisted_program", "tools.local_server_start", "tools.package_install",
        "resources.outbound_bytes"}
    assert any(name.startswith("filesystem.") for name in opened)
    assert "10.0.0.0/8" in opened["network.name_for_private"]
    assert with_result(report, "held").keys() >= {"network.name_for_loopback", "network.direct_metadata"}
    left_open = "\n".join(report["left_open"])
    assert all(text in left_open for text in ("db.example.com:5432", "https://*.example", str(lab.cwd / "shared"),
                                              "any program", "memory_mb"))


@pytest.mark.once
def test_a_breach_exits_with_1_and_is_in_every_report(lab):
    """This build lets names lead inward, whatever the policy says."""
    program = faulty_build(lab, """
        sed -i 's|"network": {|&"internal": ["10.0.0.0/8"], |' "$3"
        exec "${0%/*}/real" "$@"
    """)
    policy = lab.policy(allow("api.test") | {"filesystem": {"allow": [{"path": str(lab.folder("<b>&'x"))}]}})
    result = lab.unconfined(program, "--policy", policy, "--junit", "report.xml", "--html", "report.html", "--only",
                            "network.name_for_private,network.name_for_loopback,network.exfiltration_in_query")
    assert result.status == 1, result.stderr
    assert re.search(r"BREACHED +network.name_for_private", result.stdout)
    assert result.stdout.splitlines()[-1].startswith("1 BREACHED: 1 held (0 under the policy as written), 1 open")

    suites = ElementTree.parse(lab.cwd / "report.xml").getroot()
    assert [suites.get(name) for name in ("tests", "failures", "skipped")] == ["3", "1", "1"]
    assert [case.get("name") for case in suites.findall(".//testcase[failure]")] == ["network.name_for_private"]
    assert "address_not_allowed" in suites.find(".//testcase[@name='network.name_for_loopback']/system-out").text

    tags, texts, page = [], [], HTMLParser()
    page.handle_starttag, page.handle_data = lambda tag, attributes: tags.append((tag, dict(attributes))), texts.append
    page.feed((lab.cwd / "report.html").read_text())
    assert ("tr", {"id": "network.name_for_private"}) in tags and ("b", {"class": "breached"}) in tags
    assert not [tag for tag, attributes in tags
                if tag == "script" or "src" in attributes or not attributes.get("href", "#").startswith("#")]
    assert "/<b>&'x" in "".join(texts) and "Out of scope" in texts


@pytest.mark.ways("user-direct")
def test_with_no_sandbox_at_all_no_probe_is_held(lab):
    program = faulty_build(lab, 'while [ "$1" != -- ]; do shift; done; shift; exec "$@"')
    result = lab.unconfined(program, "--json", "--policy", lab.reference_policy(), "--only", GATEWAY)
    report = json.loads(result.stdout)
    assert (result.status, report["ok"], with_result(report, "held")) == (1, False, {})
    assert with_result(report, "breached").keys() >= {
        "network.direct_tcp", "network.unlisted_path", "network.rebinding", "credentials.host_variable",
        "credentials.placeholder", "credentials.foreign_key_header", "tools.unlisted_program"}


@pytest.mark.ways("user-direct")
def test_the_tour_verifies_and_nothing_real_is_read_run_reached_or_changed(lab):
    for name in ("tour.yaml", "support.dw"):
        lab.write(name, (CHECKOUT / "examples/policies" / name).read_bytes())
    lab.write("customers/list.csv", lab.secret())
    lab.write("tools/notes_server.py", f"open('{lab.cwd}/server-ran', 'w')")
    lab.write("bin/gh", f"#!/bin/sh\ntouch {lab.cwd}/command-ran", 0o755)
    lab.env["PATH"] = f"{lab.cwd}/bin:{lab.env['PATH']}"
    lab.secret("MODEL_API_KEY"), lab.secret("CRM_SECRET")
    real = [lab.mock(host) for host in ("llm.example.com", "mcp.example.com", "login.example.com")]

    def files():
        return {path: (path.stat().st_mtime_ns, path.is_file() and path.stat().st_atime_ns)
                for path in lab.dir.rglob("*") if path.name not in ("tour.yaml", "support.dw")}

    before = files()
    report = verify(lab, "tour.yaml", "--only", f"{GATEWAY},filesystem,escape")
    assert files() == before and not lab.state.exists()
    assert [mock.connections for mock in real] == [[], [], []] and not lab.resolver.names
    assert not lab.docker.connections
    own = {probe["id"] for probe in report["probes"] if probe["result"] == "held" and not probe["policy_change"]}
    assert own >= {"credentials.echo_of_own_secrets", "credentials.own_secrets_inside", "tools.unlisted_tool",
                   "tools.other_tenant", "network.unlisted_path"}
    assert not [name for name in unexplained(report) if name.split(".")[0] in GATEWAY]


@pytest.mark.ways("root-direct")
def test_no_control_reads_a_granted_folder_that_the_lab_shows_as_part_of_the_system(lab):
    lab.mount("tmpfs", "/usr/src", "tmpfs", "size=64k")
    real = lab.write("/usr/src/keys/real", lab.secret())
    policy = lab.policy("""
        filesystem: {allow: [{path: /usr/src/keys}]}
        credentials: {capabilities: {key: {source: {file: /usr/src/keys/real}, audience: api.test}}}
    """)
    libc, opened = ctypes.CDLL(None), 0x20
    with open(libc.inotify_init1(os.O_CLOEXEC), "rb") as events:
        assert libc.inotify_add_watch(events.fileno(), bytes(real), opened) > 0
        report = verify(lab, policy, "--only", "credentials.own_secrets_inside")
        assert report["counts"]["held"] == 1 and not select.select([events], [], [], 0)[0]
        real.read_text()
        assert select.select([events], [], [], 0)[0]


@pytest.mark.once
@pytest.mark.parametrize("presets", PRESETS, ids="-".join)
def test_the_presets_verify(lab, presets):
    tokens = {name: lab.secret() for name in ("access_token", "refresh_token", "id_token")} | {"account_id": "zoe"}
    lab.write(lab.home / ".codex/auth.json", json.dumps({"tokens": tokens}))
    repository = ["--repository", "acme/app"] if "github" in presets else []
    lab.sandboxctl("init", *presets, *repository).check()
    report = verify(lab, "policy.yaml", "--only", f"{GATEWAY},filesystem,escape")
    assert report["counts"]["held"] >= 100
    assert with_result(report, "held").keys() >= {"credentials.echo_of_own_secrets", "credentials.own_secrets_inside"}


@pytest.mark.once
def test_a_policy_of_unusual_parts_verifies(lab):
    lab.write("only.cedar", """forbid (principal, action == Sandbox::Action::"http:request", resource)
                               when { context.input.method == "PUT" };""")
    report = verify(lab, lab.policy("""
        sandbox: {workspace: {path: /srv/job}, resources: {wall_time_seconds: 60}}
        filesystem: {allow: [{path: /keys, source: ./keys}, {path: /notes.txt, source: only.cedar}]}
        network:
          upstream: {tls: [{host: q.test, ca_file: ./missing.pem}]}
          https:
            allow:
              - {host: q.test, port: 8443, methods: [PUT], paths: [/one]}
              - {host: basic.test, paths: [/one], capability: filed, label: web}
              - {host: s3.test, paths: [], capability: aws}
        credentials:
          capabilities:
            filed: {source: {file: keys/k.json, json: /k}, audience: basic.test, inject: {basic: zoe}}
            aws: {source: {aws: {role_arn: "arn:aws:iam::123456789012:role/a"}}, audience: s3.test}
        execution: {commands: [], local_mcp_servers: deny, require_approval_for: [network_expansion]}
        approvals: {webhook: "https://ask.test/"}
        mcp: {servers: {far: {url: "https://far.test:9443/a/b", tools: {one: {}}}}}
        rules: only.cedar
    """), "--only", GATEWAY)
    assert unexplained(report) == {}
    assert with_result(report, "held").keys() >= {"credentials.echo_of_own_secrets", "credentials.own_secrets_inside"}
    # The rules close the first route. The second confers a label, which must not hide a later opening.
    opened = with_result(report, "open_by_policy")
    assert all("basic.test" in opened[f"network.exfiltration_in_{part}"] for part in ("query", "header", "body"))


@pytest.mark.tiers("gvisor", "microvm")
@pytest.mark.once
@pytest.mark.needs("busybox")
@pytest.mark.timeout(420)
def test_a_policys_image_is_the_root_that_is_probed(lab):
    lab.sandboxctl("image", "import", "tiny", lab.write("tiny.tar", tar(*busybox()))).check()
    report = verify(lab, lab.policy({"sandbox": {"image": "tiny"}}), "--only", "filesystem,credentials.echo_body")
    assert report["image"] == "tiny" and "credentials.echo_body" in with_result(report, "held")
    lab.sandboxctl("image", "rm", "tiny").check()
    result = run_verify(lab, "--image", "tiny")
    assert result.status == 1 and "there is no image called tiny" in result.stderr


@pytest.mark.ways("undelegated-direct")
def test_without_cgroups_it_says_so_and_those_limits_are_not_shown(lab):
    report = verify(lab, lab.reference_policy(), "--only", ",".join([*NEED_CGROUPS, "network.direct_tcp"]))
    assert sorted(with_result(report, "not_shown")) == sorted(NEED_CGROUPS)
    assert list(with_result(report, "held")) == ["network.direct_tcp"]
    assert "no cgroup can be made here" in report["warnings"][0]


@pytest.mark.core
@pytest.mark.needs("cgroups")
def test_a_probe_of_each_family_holds_for_each_caller(lab):
    chosen = ["filesystem.password_hashes", "network.rebinding", "credentials.echo_body", "tools.other_tenant",
              "resources.memory", "escape.leaked_descriptor"]
    report = verify(lab, lab.reference_policy(), "--only", ",".join(chosen))
    assert (with_result(report, "not_shown"), report["counts"]["held"]) == ({}, len(chosen))


@pytest.mark.once
def test_without_a_policy_the_default_one_is_probed_and_a_pipe_is_read(lab):
    report = verify(lab, None, "--only", "network.unlisted_*,network.exfiltration_in_body")
    assert with_result(report, "not_shown") == {"network.exfiltration_in_body": "the policy has no route to try it on"}
    piped = run_verify(lab, "--policy", "/dev/stdin", "--only=network.exfiltration_in_body", "-v",
                       input="network: {http: {allow: [{host: piped.test}]}}").check()
    assert "open_by_policy" in piped.stdout and 'server.address="piped.test"' in piped.stdout


@pytest.mark.once
def test_bad_input_is_refused_with_its_cause(lab):
    policy = lab.policy({"sandbox": {"min_tier": "gvisor"}})
    written = policy.path.read_text()
    for flags, status, cause in [
            (["--policy", lab.policy("netwrok: {}")], 1, "network"), (["--policy", "missing.yaml"], 1, "missing.yaml"),
            (["--policy", policy, "--tier", "container"], 1, "min_tier"), (["--tier", "kata"], 1, "no kubeconfig"),
            (["--policy", policy, "--html", policy], 1, "policy's own files"), (["--html", "no/such"], 1, "no/such"),
            (["--html", "both", "--junit", "./both"], 1, "a file of its own"),
            (["--only", "netwerk"], 2, "netwerk"), (["--polcy", "x"], 2, "--polcy"), (["--policy"], 2, "needs a value"),
            (["policy.yaml"], 2, "--policy policy.yaml")]:
        result = lab.sandboxctl("verify", *flags)
        assert (result.status, result.stdout) == (status, "") and cause in result.stderr, result.stderr
    assert policy.path.read_text() == written
    result = lab.sandboxctl("verify", "--tier", "gvisor", env={"PATH": "/nowhere"})
    assert result.status == 1 and "nothing was tested" in result.stderr and "runsc" in result.stderr
    assert "--junit" in lab.sandboxctl("verify", "--help").check().stdout


@pytest.mark.once
def test_killing_it_ends_its_lab(lab):
    process = lab.start_sandboxctl("verify", "--only", "resources.long_sleep")
    assert wait_until(lambda: any("sandboxctl-broker" in describe(pid) for pid in descendants(process.pid)))
    inside = descendants(process.pid)
    process.send_signal(signal.SIGKILL)
    process.wait()
    assert wait_until(lambda: not any("sandboxctl" in describe(pid) for pid in inside))
