"""A new user's first hour, led by sandboxctl's own messages: each next command is taken from the last one's output."""

import re

import pytest
from manual_kit import Shell
from shop_kit import BETTER_PRICES, PRICES, install_agent, make_shop

pytestmark = [pytest.mark.ways("user-direct"), pytest.mark.needs("git")]

TASK = ' -p "Read the docs"'


@pytest.fixture
def model(lab):
    return install_agent(lab)


@pytest.fixture
def shell(lab, model):
    shop = make_shop(lab, lab.folder(lab.home / "shop"))
    opened = Shell(lab, shop)
    yield opened
    opened.close()


def said(pattern, output):
    found = re.search(pattern, output)
    assert found, output
    return found[1]


def test_an_agent_is_denied_the_policy_is_fixed_and_its_work_is_applied(lab, model, shell):
    shop, docs = shell.folder, lab.mock("docs.python.org")
    lab.write(shop / ".env", lab.secret())
    run = said(r"try: (.*)", shell.succeed("sandboxctl init claude-code"))

    denied = shell.succeed(run + TASK)
    assert "denied: docs.python.org (name_not_allowed)" in denied
    assert model.seen == ["POST /v1/messages"] and not docs.seen

    route = said(r"\n( +- {host: .*\n)", shell.succeed(said(r"allow them: (.*)", denied)))
    policy = shop / "policy.yaml"
    policy.write_text(policy.read_text().replace("  https:\n    allow:\n", "  https:\n    allow:\n" + route))
    allowed = shell.succeed(run + TASK)
    assert "denied" not in allowed and docs.seen == ["GET /3/library/csv.html"]

    diff = shell.succeed(said(r"see `(.*?)`", allowed))
    assert "+import csv\n" in diff and diff == shell.succeed("sandboxctl workspace diff .")
    assert (shop / "prices.py").read_text() == PRICES

    applied = shell.succeed(said(r"then `(.*?)`", allowed))
    assert (shop / "prices.py").read_text() == BETTER_PRICES and not (shop / ".envrc").exists()
    shell.succeed(said(r"take it with `(.*?)PATH`", applied) + said(r"held back: (\S+)", applied))
    assert shell.succeed("git status --short") == " M prices.py\n?? .envrc\n?? policy.yaml\n"

    shell.succeed("sandboxctl workspace undo . && sandboxctl workspace undo .")
    assert shell.succeed("git status --short") == "?? policy.yaml\n"


def test_a_missing_preset_is_named_and_adding_it_keeps_the_work(shell):
    run = said(r"try: (.*)", shell.succeed("sandboxctl init claude-code"))
    shell.succeed(run)
    denied = shell.run(run.replace("claude", "curl -s https://pypi.org/simple/"))
    preset = said(r"(sandboxctl init python .*)", shell.succeed(said(r"allow them: (.*)", denied)))
    assert "files.pythonhosted.org" in shell.succeed(preset)
    assert "--output -" in shell.run("sandboxctl init claude-code python")
    shell.succeed("rm policy.yaml; sandboxctl init claude-code python")
    assert shell.succeed(run.replace("claude", "cat prices.py")).count("# Reads the prices.") == 1


def test_a_forgotten_policy_is_pointed_out_and_its_workspace_is_not_taken_for_the_other(shell):
    forgetful = "sandboxctl run --project . -- claude"
    assert "had no policy" not in shell.run(forgetful)
    run = said(r"try: (.*)", shell.succeed("sandboxctl init claude-code"))
    assert "used only with: --policy policy.yaml" in shell.run(forgetful)
    assert "had no policy" not in shell.succeed(run)

    refusal = shell.run("sandboxctl workspace apply .")
    assert shell.status == 1 and (shell.folder / "prices.py").read_text() == PRICES
    shell.succeed("sandboxctl workspace rm " + said(r"  (sandbox-shop-\w+)", refusal))
    assert "no workspace is a copy of" in shell.run("sandboxctl workspace apply ..")
    assert "M prices.py" in shell.succeed("ln -s shop ../link; cd ..; sandboxctl workspace apply link/")


def test_a_slip_of_the_hand_gets_the_word_that_was_meant_and_the_right_help(shell):
    for typed, status, advice in [
            ("wrokspace list", 2, "did you mean 'workspace'?\n  see sandboxctl --help\n"),
            ("workspace dif .", 2, "did you mean 'diff'?\n  see sandboxctl workspace --help\n"),
            ("workspace diff", 2, "NAME is required\n  see sandboxctl workspace diff --help\n"),
            ("run --polcy=p -- true", 125, "did you mean '--policy'?\n  usage: sandboxctl run "),
            ("run relay", 125, "relay\n  usage: sandboxctl run [OPTIONS] -- COMMAND")]:
        assert advice in shell.run(f"sandboxctl {typed}") and shell.status == status
