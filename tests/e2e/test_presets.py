"""The policies that `init` writes, with real git, pip and npm. test_agents.py has the agents and SDKs."""

import json

import pytest

from gateway_kit import basic
from git_kit import GitServer
from lab import Response
from preset_kit import init
from registry_kit import NpmRegistry, PythonIndex

pytestmark = pytest.mark.once
PIP = "python3 -m pip install -q --target /tmp/site"


def github(lab, files=None):
    server = GitServer(lab, "github.com")
    server.create("acme/app", files)
    lab.env["GH_TOKEN"] = server.token
    lab.write(lab.home / ".gitconfig", '[user]\n\tname = "Zoë \\"Z\\" O\'Hara: #1"\n\temail = zoe@example.com\n')
    return server, lab.mock("api.github.com", lambda request: Response(201, '{"number": 7}'))


@pytest.mark.needs("git", "npm")
def test_a_whole_job_from_clone_to_pull_request(lab):
    server, api = github(lab, {
        "package.json": json.dumps({"dependencies": {"@acme/sum": "1.0.0"}, "scripts": {"test": "node test.js"}}),
        "test.js": "require('assert').equal(require('@acme/sum')(2, 3), 5); console.log('node passed')",
        "requirements.txt": "greeting\n", ".gitignore": "node_modules\n"})
    npm_token, password = lab.secret(), lab.secret()
    npm = NpmRegistry(lab, "npm.corp.test", authorization=f"Bearer {npm_token}")
    npm.publish("@acme/sum", "module.exports = (a, b) => a + b")
    index = PythonIndex(lab, "pypi.corp.test", authorization=basic("zoe", password))
    index.publish("greeting", "print('python passed')")
    lab.write(lab.home / ".npmrc", f"@acme:registry={npm.url}\n//npm.corp.test/:_authToken={npm_token}\n")
    lab.write(lab.home / ".config/pip/pip.conf", f"[global]\nindex-url = https://zoe:{password}@pypi.corp.test/simple")

    result = lab.run("sh", "-ec", f"""
        git clone -q git@github.com:acme/app.git
        cd app
        npm install
        npm test
        {PIP} -r requirements.txt
        PYTHONPATH=/tmp/site python3 -c 'import greeting'
        git checkout -qb agent/lock && git add -A && git commit -qm Lock && git push -qu origin agent/lock
        curl -fsS https://api.github.com/repos/acme/app/pulls -H "Authorization: token $GH_TOKEN" \\
          -d '{{"title": "Lock", "head": "agent/lock", "base": "main"}}'
        env; cat ~/.npmrc ~/.gitconfig
        """, policy=init(lab, "node", "github", "python", "--repository", "acme/app"), timeout=110).check()

    assert "node passed" in result.stdout and "python passed" in result.stdout and '"number": 7' in result.stdout
    assert server.git("acme/app", "show", "--name-only", "--format=%an <%ae>", "agent/lock").split("\n\n") == [
        "Zoë \"Z\" O'Hara: #1 <zoe@example.com>", "package-lock.json"]
    assert api.seen == ["POST /repos/acme/app/pulls"] and api.requests[0].json()["head"] == "agent/lock"
    assert api.requests[0].header("authorization") == f"Bearer {server.token}"


@pytest.mark.needs("git")
def test_github_refuses_other_branches_repositories_and_graphql(lab):
    server, api = github(lab)
    server.create("acme/other")
    before = server.refs("acme/app")
    lab.write(".git/config", '[remote "origin"]\n\turl = git@github.com:acme/app.git\n')
    result = lab.run("sh", "-c", """
        git clone -q https://github.com/acme/other
        git clone -q https://github.com/acme/app && cd app && git commit -qm Second --allow-empty
        git push -q origin main
        for request in 'POST graphql' 'PUT repos/acme/app/pulls/7/merge' 'POST repos/acme/other/pulls' \\
                       'PATCH repos/acme/app/git/refs/heads/main' 'GET repos/acme/app/pulls/7'; do
          curl -sS -X ${request% *} https://api.github.com/${request#* }
        done""", policy=init(lab, "github"))

    assert server.refs("acme/app") == before and not any("other" in seen for seen in server.mock.seen)
    assert "does not name the repository acme/other" in result.stderr and "push to refs/heads/main" in result.stderr
    assert api.seen == ["GET /repos/acme/app/pulls/7"]
    graphql = json.loads(result.stdout.splitlines()[0])
    assert "gh api repos/acme/app/pulls -f title=" in graphql["remedy"]
    assert graphql["rule"].startswith("policy.yaml:") and str(lab.cwd) not in result.stdout


@pytest.mark.needs("npm")
def test_without_configuration_the_public_registries_are_read_only(lab):
    index, npm = PythonIndex(lab, "pypi.org", "files.pythonhosted.org"), NpmRegistry(lab, "registry.npmjs.org")
    index.publish("greeting")
    npm.publish("sum")
    unconfigured = {"PIP_CONFIG_FILE": "/dev/null", "NPM_CONFIG_GLOBALCONFIG": "/dev/null"}
    lab.env.update(unconfigured)
    result = lab.run("sh", "-ec", f"""
        {PIP} greeting && npm install --silent sum && ls /tmp/site/greeting.py node_modules/sum/index.js
        curl -sS -X PUT https://registry.npmjs.org/sum; curl -sS -d x https://pypi.org/simple/
        """, policy=init(lab, "python", "node"), timeout=110).check()
    assert result.stdout.count('"reason":"method_not_allowed"') == 2
    assert {request.method for request in index.mock.requests + npm.mock.requests} == {"GET"}


def test_a_mirror_with_a_private_address_and_authority_is_reached(lab):
    mirror = lab.mock("mirror.corp.test", address="10.77.0.5", port=8443)
    lab.env |= {"PIP_INDEX_URL": "https://mirror.corp.test:8443/api/pypi/all/simple",
                "PIP_CERT": lab.env.pop("SSL_CERT_FILE")}
    lab.run("sh", "-c", 'curl -s "${PIP_INDEX_URL}x/" "${PIP_INDEX_URL}../packages/x" "${PIP_INDEX_URL}../../admin"',
            policy=init(lab, "python")).check()
    assert mirror.seen == ["GET /api/pypi/all/simple/x/", "GET /api/pypi/all/packages/x"]


def test_an_agent_gets_its_install_folder_and_sessions_and_no_more_of_the_home(lab):
    lab.secret("ANTHROPIC_API_KEY")
    private = [lab.write(lab.home / name, lab.secret()) for name in (".local/share/keyrings/login", ".claude/history")]
    program = lab.write(lab.home / ".local/share/claude/versions/2.1", """#!/bin/sh
        echo turn >>~/.claude/projects/log; wc -l <~/.claude/projects/log
        cat "$@"; touch "$0" || echo read-only""", 0o755)
    (lab.folder(lab.home / ".local/bin") / "claude").symlink_to(program)
    lab.env["PATH"] = f"{lab.home}/.local/bin:{lab.env['PATH']}"
    policy = init(lab, "claude-code")
    assert [lab.run("claude", *private, policy=policy).stdout for _ in range(2)] == ["1\nread-only\n", "2\nread-only\n"]
