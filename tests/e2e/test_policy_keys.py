"""No key is left without effect by a flag, and the keys that no other test gives do what they say."""

import pytest
from export_kit import Collector
from mint_kit import AGENT, API, Aws, GitHub, Service, fetch, minting

pytestmark = pytest.mark.once

IN_PLACE = ["--project", "project", "--in-place"]
OWN_LOG = ["--audit", "own.jsonl"]
APPROVED_SAVES = {"execution": {"require_approval_for": ["persistent_write"]}}


@pytest.mark.parametrize("key, policy, flags", [
    ("execution.require_approval_for", APPROVED_SAVES, IN_PLACE),
    ("persistence.save", {"persistence": {"save": ["/workspace/src"]}}, IN_PLACE),
    ("persistence.discard", {"persistence": {"discard": ["/**/*.log"]}}, IN_PLACE),
    ("audit.rotate", {"audit": {"rotate": {"max_bytes": 4096}}}, OWN_LOG),
    ("audit.retain", {"audit": {"retain": {"max_age_days": 1}}}, OWN_LOG)])
def test_a_key_that_a_flag_would_undo_stops_the_run_unless_it_is_named(lab, key, policy, flags):
    lab.folder("project")
    refused = lab.run("echo", "ran", policy=policy, flags=flags)
    assert (refused.status, refused.stdout) == (125, "") and f"{key} cannot be enforced" in refused.stderr
    assert "leave --" in refused.stderr
    waiver = refused.stderr.split("--allow-unenforced ")[1].split()[0]
    waived = lab.run("echo", "ran", policy=policy, flags=[*flags, "--allow-unenforced", waiver]).check()
    assert waived.stdout == "ran\n" and waived.audit[0]["sandbox.unenforced"] == [key]


def test_in_place_needs_no_waiver_for_keys_that_hold_there(lab):
    lab.folder("project")
    policy = APPROVED_SAVES | {"persistence": {"save": ["/workspace"], "discard": ["/tmp", "~/.cache"]}}
    result = lab.run("true", policy=policy, flags=[*IN_PLACE, "--approve", "persistent_write"]).check()
    assert "sandbox.unenforced" not in result.audit[0]


@pytest.mark.parametrize("compression, encoding", [("gzip", "gzip"), ("none", None)])
def test_otlp_compression_beats_the_variable(lab, compression, encoding):
    collector = Collector(lab)
    result = lab.run("true", policy=collector.policy(otlp_compression=compression),
                     env={"OTEL_EXPORTER_OTLP_COMPRESSION": "none" if encoding else "gzip"}).check()
    assert collector.has_exactly(result.audit_file)
    assert {request.header("content-encoding") for request in collector.requests} == {encoding}


def test_aws_takes_its_keys_session_name_and_sts_from_the_policy(lab):
    account = Aws(lab)
    usual = account.serve_sts()
    own = account.serve_sts("sts.company.test")
    function = account.serve("lambda.eu-west-1.amazonaws.com", "lambda", lambda request: "ran")
    names = ("access_key_id", "secret_access_key", "session_token")
    keys = account.temporary_keys()
    source = {name: {"file": str(lab.write(name, value, 0o600))} for name, value in zip(names, keys)}
    source |= {"role_arn": Aws.ROLE, "region": "eu-west-1", "session_name": "nightly", "sts_url": own.url}
    signing = {"aws_sigv4": {"region": "eu-west-1", "service": "lambda"}}
    agent = lab.start_python(AGENT, policy=minting({"*.amazonaws.com": {"aws": source}}, inject=signing))
    assert fetch(agent, function.url)[0] == 200
    agent.finish()
    assert account.callers[0] == keys[0] and Aws.ROOT_ID not in account.callers and not usual.requests
    assert {form["RoleSessionName"] for form in account.assumed} == {"nightly"}


def test_a_github_app_asks_at_its_api_url(lab):
    class Enterprise(GitHub):
        def __init__(self):
            Service.__init__(self, lab, "github.company.test", 3600)
            self.key, self.asked = self.new_key(), []

    github = Enterprise()
    lab.mock(API, github.api)
    agent = lab.start_python(AGENT, policy=minting(github.source(api_url=github.mock.url)))
    assert fetch(agent)[0] == 200 and len(github.asked) == 1
    agent.finish()
