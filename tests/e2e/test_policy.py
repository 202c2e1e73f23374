"""`policy check`, `policy schema` and `init`, and what `run` makes of a policy and its flags."""

import hashlib
import json
import os
import re

import jsonschema
import pytest
import yaml

from lab import REFERENCE_POLICY, allow, reference_document

pytestmark = pytest.mark.once

TOUR = REFERENCE_POLICY.with_name("tour.yaml")
REFERENCE = REFERENCE_POLICY.read_text()
BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n}: &a{n} [{f'*a{n - 1}, ' * 9}x]\n" for n in range(1, 20))

# The text, the line at fault, and words of the cause and of the suggestion.
WRONG = {
    "misspelt": (REFERENCE.replace("methods: [POST]", "methdos: [POST]"), 37, "unknown key", "'methods'"),
    "repeated": (REFERENCE + "network: {}\n", 71, "repeated", "keep one"),
    "url": (REFERENCE.replace("host: api.openai.com", "host: https://api.openai.com/"), 36, "URL", "api.openai.com"),
    "tabs": (REFERENCE.replace("  ", "\t"), 3, "tab", "spaces"),
    "flattened": (re.sub(r"(?m)^ +", "", REFERENCE), 3, "indentation", "indent each key"),
    "default-allow": (REFERENCE.replace("default: deny", "default: allow"), 31, "'allow'", "write 'deny'"),
    "empty": ("", 1, "empty", "sandboxctl init"),
    "huge": (REFERENCE + "#" * (4 << 20), 1, "4 MiB", "right file"),
    "deep": ("rules: " + "[" * 1_000_000, 1, "nested", "brackets"),
    "exploding": (BOMB, 6, "aliases are expanded", "fewer aliases"),
}


def check(lab, file, **options):
    return lab.sandboxctl("policy", "check", "--json", file, **options).json()


def status_of(lab, url, *arguments, **options):
    command = ("curl", "-sS", "--path-as-is", "-o", "/dev/null", "-w", "%{http_code}", *arguments, url)
    return lab.run(*command, **options).stdout


def leaves_a_mark(lab, policy, flags=()):
    """Runs a command that writes to a granted host folder. Gives the result, and whether the command ran."""
    out = lab.folder("out")
    (out / "ran").unlink(missing_ok=True)
    result = lab.run("touch", "/out/ran", policy=policy, flags=flags)
    return result, (out / "ran").exists()


def test_check_warns_and_gives_the_effective_policy(lab):
    file = lab.write("p.yaml", REFERENCE).name
    text = lab.sandboxctl("policy", "check", file).check().stdout
    assert "p.yaml:33: warning: index.packages.test resolves but has no route" in text

    report = check(lab, file)
    assert report["valid"] and report["hash"] == hashlib.sha256(REFERENCE.encode()).hexdigest()
    assert [(w["code"], w["line"]) for w in report["warnings"]] == [("name_without_route", 33), ("registry_route", 39)]
    assert report["policy"]["network"]["routes"][1] == {
        "scheme": "https", "host": "files.packages.test", "port": 443, "methods": ["GET", "HEAD"], "paths": ["/**"],
        "capability": None, "websocket": False, "git": None, "remove_json": [],
        "conditions": {"accepts": [], "label": None, "approval": False, "publish": False}}


def test_check_fetches_no_secret_and_resolves_no_name(lab):
    document = allow({"host": "api.test", "capability": "key"})
    capability = {"source": {"command": ["touch", "ran"]}, "audience": "api.test"}
    document["credentials"] = {"capabilities": {"key": capability}}
    assert check(lab, lab.policy(document))["warnings"] == []
    assert not (lab.cwd / "ran").exists() and not lab.resolver.queries


@pytest.mark.parametrize("content", [
    REFERENCE.replace("\n", "\r\n").encode("utf-8-sig"),
    REFERENCE.replace("\n", "\r\n").encode("utf-16"),
    REFERENCE.encode("utf-16-le"),
    REFERENCE.replace("[GET]", "get").replace("api.openai.com", "API.OpenAI.com.").replace("2048", '"2048"').encode(),
    json.dumps(reference_document(), indent="\t").encode(),
], ids=["notepad", "powershell", "utf-16-unmarked", "loose", "json"])
def test_a_policy_as_people_save_it_means_the_same(lab, content):
    assert check(lab, lab.policy(content))["policy"] == check(lab, lab.reference_policy())["policy"]


@pytest.mark.parametrize("fault", WRONG)
def test_a_wrong_policy_gets_file_line_cause_and_suggestion(lab, fault):
    text, line, cause, suggestion = WRONG[fault]
    lab.write("p.yaml", text)
    for result, status in ((lab.sandboxctl("policy", "check", "p.yaml"), 1),
                           (lab.sandboxctl("run", "--policy", "p.yaml", "--", "echo", "ran"), 125)):
        assert (result.status, result.stdout) == (status, "")
        first, second = result.stderr.splitlines()
        assert first.startswith(f"sandboxctl: p.yaml:{line}: ") and cause in first and suggestion in second

    result = lab.sandboxctl("policy", "check", "--json", "p.yaml")
    [error] = json.loads(result.stdout)["errors"]
    assert (result.status, error["line"]) == (1, line)
    assert cause in error["message"] and suggestion in error["suggestion"]


def test_text_from_a_policy_stays_text(lab):
    file = lab.write(os.fsdecode(b"\xff.yaml"), '"\\e[2Jkey": 1\n')
    assert "\\xff.yaml:1: unknown key '\\x1b[2Jkey'" in lab.sandboxctl("policy", "check", file).stderr
    report = json.loads(lab.sandboxctl("policy", "check", "--json", file).stdout_bytes.decode())
    assert report["errors"][0]["line"] == 1


def test_a_policy_may_come_through_a_pipe(lab):
    script = 'echo "sandbox: {env: {WORD: piped}}" | "$0" run --policy /dev/stdin -- printenv WORD'
    assert lab.unconfined("sh", "-c", script, lab.site.sandboxctl).check().stdout == "piped\n"

    os.mkfifo(lab.cwd / "fifo")
    lab.own(lab.cwd / "fifo")
    writer = lab.start_unconfined("sh", "-c", "echo 'sandbox: {name: late}' > fifo")
    assert check(lab, "fifo")["policy"]["sandbox"]["name"] == "late"
    writer.finish().check()
    silent = lab.sandboxctl("policy", "check", "fifo")
    assert silent.status == 1 and "nothing came from it" in silent.stderr


@pytest.fixture
def validator(lab):
    schema = lab.sandboxctl("policy", "schema").json()
    jsonschema.Draft7Validator.check_schema(schema)
    return jsonschema.Draft7Validator(schema)


def maps_in(value):
    if isinstance(value, dict):
        yield value
    if isinstance(value, (dict, list)):
        for child in list(value.values() if isinstance(value, dict) else value):
            yield from maps_in(child)


@pytest.mark.parametrize("example", [REFERENCE_POLICY, TOUR], ids=lambda path: path.stem)
def test_the_schema_and_the_loader_refuse_each_misspelt_key(lab, validator, example):
    document = yaml.safe_load(example.read_text())
    validator.validate(document)
    chosen = {"LANG", "customer-data", "model", "crm", "notes", "billing", "search", "refund", "folder", "amount",
              "account", "example-large"}
    tried = 0
    for section in maps_in(document):
        for key in [] if chosen & section.keys() else list(section):
            section[key + "x"] = section[key]
            assert not validator.is_valid(document), key
            assert f"unknown key '{key}x'" in lab.sandboxctl("policy", "check", lab.policy(document)).stderr
            del section[key + "x"]
            tried += 1
    assert tried > 40


def test_the_schema_knows_types_and_bounds(validator):
    validator.validate({"network": {"https": {"allow": {"host": "a.test", "port": "8443"}}}, "mcp": None})
    for wrong in (None, {"network": {"default": "allow"}}, allow({"port": 443}), allow({"host": "a.test", "port": 0}),
                  allow({"host": "a.test", "capability": "key"}, scheme="http"), {"sandbox": {"name": ["a"]}}):
        assert not validator.is_valid(wrong), wrong


@pytest.mark.ways("undelegated-direct")
def test_init_writes_a_policy_that_runs_as_it_is(lab, validator):
    lab.sandboxctl("init").check()
    assert lab.sandboxctl("policy", "check", "policy.yaml").check().stdout == "policy.yaml is valid\n"
    validator.validate(yaml.safe_load((lab.cwd / "policy.yaml").read_text()))
    lab.write(".env", lab.secret())
    listing = lab.run("ls", "-A", policy=lab.cwd / "policy.yaml", flags=["--project", "."]).check()
    assert listing.stdout.split() == ["policy.yaml"]


def test_the_examples_that_init_writes_are_right(lab):
    lab.sandboxctl("init").check()
    lab.folder("data")
    text = re.sub(r"(?m)^( *)#(?=\S|  +(?!.*sandboxctl))", r"\1", (lab.cwd / "policy.yaml").read_text())
    report = check(lab, lab.policy(text.encode()))
    assert report["warnings"] == []
    assert [route["capability"] for route in report["policy"]["network"]["routes"]] == [None, "model"]


def test_init_overwrites_nothing(lab):
    misspelt = lab.sandboxctl("init", "pyhton")
    assert misspelt.status == 2 and "did you mean 'python'" in misspelt.stderr and not os.listdir(lab.cwd)

    (lab.cwd / "policy.yaml").symlink_to("elsewhere")
    assert lab.sandboxctl("init").status == 1 and not (lab.cwd / "elsewhere").exists()
    lab.write("elsewhere", "mine")
    again = lab.sandboxctl("init")
    assert again.status == 1 and "already exists" in again.stderr and (lab.cwd / "elsewhere").read_text() == "mine"


def test_the_manuals_example_is_right(lab):
    manual = (REFERENCE_POLICY.parents[2] / "docs/policy.md").read_text()
    lab.folder("customers")
    report = check(lab, lab.policy(re.search(r"(?s)```yaml\n(.*?)```", manual)[1]))
    assert report["warnings"] == []


OUT = "filesystem: {allow: {path: /out, source: out, write: true}}\n"


def test_under_a_wrong_policy_or_flag_nothing_runs(lab):
    result, ran = leaves_a_mark(lab, OUT)
    assert (result.status, ran) == (0, True)
    for policy, flags in ((OUT + "netwrok: {}", []), (OUT + "netwrok: {}", ["--allow-unenforced", "network"]),
                          (OUT, ["--allow-unenforced", "executon"]), (OUT, ["--credential", "a.test=env:HOME"]),
                          (OUT, ["--input", "/proc"]), (OUT, ["--env", "A"]), (OUT, ["--tier", "none"]),
                          (OUT + "sandbox: {min_tier: kata}", []),
                          (OUT + "sandbox: {min_tier: gvisor}", ["--tier", "container"])):
        result, ran = leaves_a_mark(lab, policy, flags)
        assert (result.status, ran) == (125, False), (policy, flags, result)


def test_a_policy_in_the_current_folder_is_not_picked_up(lab):
    file = lab.write("policy.yaml", "sandbox: {env: {WORD: set}}")
    assert lab.run("printenv", "WORD", policy=file).stdout == "set\n"
    assert lab.run("printenv", "WORD").status == 1


@pytest.mark.parametrize("keys, waiver", [
    ({"methods": []}, ""), ({"methods": None}, ""), ({"paths": []}, ""), ({"paths": None}, ""),
    ({"git": {"repositories": ["**"], "fetch": True}}, ""), ({"approval": "required"}, ""),
], ids=str)
def test_an_empty_list_or_an_unenforced_rule_opens_nothing(lab, keys, waiver):
    closed, twin = lab.mock("closed.test"), lab.mock("open.test")
    policy = lab.policy(allow({"host": "closed.test", **keys}, "open.test"), waiver)
    assert status_of(lab, "https://closed.test/", policy=policy) == "403"
    assert status_of(lab, "https://open.test/", policy=policy) == "200"
    assert not closed.connections and len(twin.requests) == 1


def test_a_rule_for_one_npm_scope_holds(lab):
    registry = lab.mock("registry.test")
    policy = lab.policy(allow({"host": "registry.test", "paths": ["/@scope%2f*", "/@scope/**"]}))
    allowed = ["/@scope%2fname", "/@scope/name/-/name-1.0.0.tgz"]
    for path in [*allowed, "/@other%2fname", "/@scope%2f..%2f@other%2fname", "/@scope/%2e%2e/@other/name"]:
        assert status_of(lab, registry.url + path, policy=policy) in (("200",) if path in allowed else ("400", "403"))
    assert [request.target for request in registry.requests] == allowed


def test_the_credential_flag_binds_one_host_under_a_wildcard(lab):
    key = lab.secret("API_KEY")
    bound, other = lab.mock("a.api.test"), lab.mock("b.api.test")
    result = lab.run("sh", "-c", 'test -n "$API_KEY" && curl -fsS https://a.api.test/ https://b.api.test/',
                     policy=allow("*.api.test"), flags=["--credential", "a.api.test=env:API_KEY"])
    result.check()
    assert bound.requests[0].header("authorization") == f"Bearer {key}"
    assert other.requests[0].header("authorization") is None
