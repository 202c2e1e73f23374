"""Every fenced block of the manual is run, or says why not. See docs/testing.md."""

import functools
import json
import re
import shlex
import subprocess
import sys

import mcp_server
import pytest
import yaml
from git_kit import GitServer
from manual_kit import FENCE, PAGES, Block, Shell, blocks_of, is_whole, match
from mcp_kit import HERE, remote_handler
from registry_kit import NpmRegistry, PythonIndex
from shop_kit import install_agent, make_shop

from lab import Response
from lab.policies import CHECKOUT

sys.path.append(str(CHECKOUT / "packaging"))
from manuals.commands import read_command  # noqa: E402

pytestmark = pytest.mark.ways("user-direct")

BLOCKS = [block for page in PAGES for block in blocks_of(page)]


# What an example takes for granted, by a word that shows it. Each gets the lab and the project's folder.

def openai(lab, shop):
    key = lab.secret("OPENAI_API_KEY")
    lab.mock("api.openai.com", lambda request: {"id": "resp_1", "status": "completed", "output": []}
             if request.header("authorization") == f"Bearer {key}" else Response(401))
    lab.write(shop / "request.json", "{}")


def github(lab, shop):
    server = GitServer(lab, "github.com")
    server.create("acme/shop")
    lab.env["GH_TOKEN"] = server.token


def report_api(lab, shop):
    key = lab.write(shop / "key.txt", lab.secret(), 0o600).read_text()
    lab.mock("api.example.com", lambda request: "{}" if request.path != "/v1/report"
             or request.header("authorization") == f"Bearer {key}" else Response(401))


def mcp_servers(lab, shop):
    lab.write(shop / "tools/notes_server.py", (HERE / "mcp_server.py").read_bytes())
    lab.mock("mcp.example.com", remote_handler(mcp_server.Server()))


def e2b_sdk(lab, shop):
    kit = CHECKOUT / "build/e2b"
    assert (kit / "node_modules").is_dir(), "run `make e2b-kit`"
    lab.mount(kit / "node_modules", lab.folder(shop / "node_modules"))
    # The whole installation, since conda-forge's Node finds its libraries beside itself.
    real, installation = (kit / "node").resolve(), lab.folder(lab.home / "node-installation")
    lab.mount(real.parents[1], installation)
    node = lab.folder(lab.home / "node") / "node"
    node.symlink_to(installation / real.parent.name / real.name)
    lab.env["PATH"] = f"{node.parent}:{lab.env['PATH']}"
    lab.env["OPENSSL_CONF"] = "/dev/null"  # Its own is beneath the checkout, which this user may be unable to enter.
    lab.env["E2B_DOMAIN"] = "localhost"


GIVEN = {
    "claude": lambda lab, shop: install_agent(lab),
    "docs.python.org": lambda lab, shop: lab.mock("docs.python.org"),
    "curl -s https://api.openai.com": openai,
    "github": github,
    "https://api.example.com": report_api,
    "mcp pin": mcp_servers,
    "left-pad": lambda lab, shop: NpmRegistry(lab, "registry.npmjs.org").publish("left-pad"),
    "tabulate": lambda lab, shop: PythonIndex(lab, "pypi.org", "files.pythonhosted.org").publish("tabulate"),
    "node main.mjs": e2b_sdk,
    "agent.py": lambda lab, shop: lab.write(shop / "agent.py", "import time\ntime.sleep(600)\n"),
    "--policies": lambda lab, shop: lab.write(shop / "policies/analysis.yaml", "version: 1\n"),
}
NEEDS = {"npm ": "npm", "node ": "node", "node main.mjs": "node-20", "gvisor": "runsc",
         "sandboxctl doctor": "cgroups"}


# How each kind of block is run.

def check_policy(shell, block, text):
    """With an empty file of rules, if it names one that a later block gives."""
    folder = shell.folder
    rules = yaml.safe_load(text).get("rules")
    if rules and not (folder / rules).exists():
        shell.lab.write(folder / rules, "")
    name = block.file if block.language == "yaml" and block.file else "example.yaml"
    shell.lab.write(folder / name, text)
    shell.succeed(f"sandboxctl policy check {name}")


def run_yaml(shell, block):
    document = yaml.safe_load(block.text)
    if block.marker == "a capability":
        capability = {"audience": ["api.example.com"], **document}
        check_policy(shell, block, yaml.safe_dump({"credentials": {"capabilities": {"example": capability}}}))
    elif "cases" in document:
        policy = re.fullmatch(r"cases for (\S+)", block.marker)
        assert policy or block.file, f"{block}: name the file, or say `cases for examples/...`"
        cases = shell.lab.write(shell.folder / (block.file or "example.yaml"), block.text)
        if policy:
            for file in (CHECKOUT / policy[1]).parent.iterdir():
                shell.lab.write(file.name, file.read_bytes())
            shell.succeed(f"sandboxctl policy test {shell.lab.cwd / policy[1].rpartition('/')[2]} {cases}")
    else:
        check_policy(shell, block, block.text)


def run_cedar(shell, block):
    name = block.file or "example.dw"
    shell.lab.write(shell.folder / name, block.text)
    check_policy(shell, block, f"rules: {name}\n")


def run_json(shell, block):
    for server in json.loads(block.text).get("mcpServers", {}).values():
        if server["command"] == "sandboxctl":
            assert unknown_words(shell.lab, server["args"]) == []


def run_diff(shell, block):
    lines = block.text.splitlines(keepends=True)[1:]
    before, after = ("".join(line[1:] for line in lines if line[0] != sign) for sign in "+-")
    file = shell.folder / block.file
    assert file.read_text().count(before) == 1, f"{block} does not apply"
    file.write_text(file.read_text().replace(before, after))


def run_python(shell, block):
    names = {}
    exec(block.text, names)
    (test,) = (value for name, value in names.items() if name.startswith("test_"))
    test(shell.lab)


def run_shell(shell, block):
    if block.file:
        shell.lab.write(shell.folder / block.file, block.text)
    else:
        shell.follow(block)


RUNNERS = {"yaml": run_yaml, "cedar": run_cedar, "json": run_json, "diff": run_diff, "python": run_python,
           "sh": run_shell, "console": run_shell, "js": run_shell}


def stories():
    """The blocks that build on each other: those of a page, or of one recipe."""
    found = {}
    for block in BLOCKS:
        name = str(block.page.relative_to(CHECKOUT)).removeprefix("docs/").removesuffix(".md")
        if name == "recipes":
            name += "-" + block.heading.replace(" ", "_")
        if block.is_run:
            found.setdefault(name, []).append(block)
    for name, blocks in found.items():
        needs = [thing for word, thing in NEEDS.items() if word in typed_in(blocks)]
        yield pytest.param(blocks, id=name, marks=pytest.mark.needs("git", *needs))


def typed_in(blocks):
    typed = [block for block in blocks if block.language in ("sh", "console")]
    return "".join(block.text for block in blocks if block in typed or (typed and block.file))


@pytest.mark.timeout(240)
@pytest.mark.parametrize("blocks", stories())
def test_the_examples_work(lab, blocks):
    typed = typed_in(blocks)
    entered = re.search(r"^(?:\$ )?cd (?:~/)?([\w-]+)", typed, re.MULTILINE)
    shop = make_shop(lab, lab.folder(lab.home / (entered[1] if entered else "shop")))
    if "sandboxctl init" not in typed:
        lab.write(shop / "policy.yaml", "version: 1\n")
    for word, provide in GIVEN.items():
        if word in typed:
            provide(lab, shop)
    shell = Shell(lab, lab.home if entered else shop)
    try:
        for block in blocks:
            RUNNERS[block.language](shell, block)
    finally:
        shell.close()


def test_each_block_is_run_or_says_why_not():
    for page in PAGES:
        assert not re.search(r"(?m)^ *(```|~~~)", FENCE.sub("", page.read_text())), f"{page} has an unread fence"
    assert [str(block) for block in BLOCKS if block.is_run and block.language not in RUNNERS] == []
    assert [str(block) for block in BLOCKS if block.language == "js" and block.is_run and not block.file] == []
    for block in BLOCKS:
        # A file that is only written would pass whatever it held.
        if block.is_run and block.file and (block.language in ("sh", "js") or "\ncases:" in block.text):
            later = [other for other in BLOCKS if other.page == block.page and other.line > block.line and other.is_run]
            assert any(block.file in other.text for other in later), f"{block} is never used"


# What is not run is still held to the program's own help.

FORMATS = {"bundle", "collector", "cursor", "document", "pruned"}  # Stored texts that start with "sandboxctl" too.


@functools.cache
def command_tree(program):
    return read_command(program, [], [])


def unknown_words(lab, words):
    """The commands and flags among what follows `sandboxctl` that its help does not have."""
    command, words = command_tree(lab.site.sandboxctl), list(words)
    while command.children and words and re.fullmatch(r"[a-z][a-z-]*", words[0]):
        word = words.pop(0)
        command = next((child for child in command.children if word in (child.words[-1], *child.aliases)), None)
        if not command:
            return [word]
    ours = words[:min((words.index(end) for end in ("--", "process:exec") if end in words), default=len(words))]
    flags = {name for below in command.walk() for option in below.options for name in option.names}
    return [flag for flag in re.findall(r"(?<![\w-])--?[a-z][a-z-]*", " ".join(ours)) if flag not in flags]


def unknown_in(lab, text):
    """Those of each `sandboxctl` and `make` in a line of shell."""
    lexer = shlex.shlex(text.replace("\\\n", " "), posix=True, punctuation_chars=True)
    lexer.whitespace_split = True
    commands = [[]]
    for word in lexer:
        if set(word) <= set("();|&") and word:
            commands.append([])
        elif commands[-1] or not re.match(r"\w+=", word):
            commands[-1].append(word)
    targets = re.findall(r"(?m)^([\w-]+):", (CHECKOUT / "Makefile").read_text())
    unknown = []
    for words in filter(None, commands):
        if words[0] == "sudo" and "sandboxctl" in words[:-1] and "systemctl" not in words:
            words = words[len(words) - 1 - words[::-1].index("sandboxctl"):]
        if words[0] == "sandboxctl":
            unknown += unknown_words(lab, words[1:])
        elif words[0] == "make":
            unknown += [word for word in words[1:] if re.fullmatch(r"[a-z][\w-]*", word) and word not in targets]
    return unknown


@pytest.mark.needs("node")
def test_what_is_not_run_names_only_commands_and_flags_that_exist(lab):
    wrong = []
    for block in BLOCKS:
        if block.is_run:
            continue
        if block.language in ("sh", "console"):
            for command, _ in block.commands():
                assert is_whole(command), f"{block}: {command}"
                wrong += [f"{block}: {word}" for word in unknown_in(lab, command)]
        elif block.language == "js":
            subprocess.run(["node", "--check", lab.write("example.mjs", block.text)], check=True)
        elif block.language in ("yaml", "json"):
            yaml.safe_load(block.text)
    for page in PAGES:
        for quoted in re.findall(r"`([^`]+)`", FENCE.sub("", page.read_text())):
            if quoted.startswith(("sandboxctl ", "make ")) and quoted.split()[1] not in FORMATS:
                wrong += [f"{page.name}: {word} in `{quoted}`" for word in unknown_in(lab, quoted)]
    assert not wrong, "\n".join(wrong)


def test_a_wrong_example_is_noticed(lab):
    assert unknown_in(lab, "A=1 sandboxctl run --polcy p -d -- ls --all; x=$(sandboxctl policy chek); make dmeo") == [
        "--polcy", "chek", "dmeo"]
    assert match("a …\n…\nrun 0123abcd\n", "a b\nc\nrun 99999999\n", {}) == {"0123abcd": "99999999"}
    for shown, output in [("a\n", "a\nb\n"), ("a …\n", "a b\nc\n"), ("", "a\n"), ("0123abcd\n", "88888888\n")]:
        assert match(shown, output, {"0123abcd": "99999999"}) is None
    shell = Shell(lab, lab.cwd)
    for language, text in [("console", "$ echo a\nb\n"), ("console", "$ false\n"), ("sh", "false\ntrue\n"),
                           ("yaml", "netwrok: {}\n"), ("cedar", "forbid (principal);\n")]:
        with pytest.raises(AssertionError):
            RUNNERS[language](shell, Block(PAGES[0], 1, "", language, text, ""))
    shell.close()
