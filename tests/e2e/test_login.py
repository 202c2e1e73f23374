"""A subscription login in a file on the host: used while it is valid, refreshed when it is not."""

import json
import os
import signal
import threading
import time
from urllib.parse import parse_qsl

import jwt
import pytest

from lab import leaks, wait_until
from lab.processes import writable_memory
from mint_kit import AGENT, API, Service, error, fetch, minting

pytestmark = pytest.mark.once

OTHER_CONTENT = {"theme": "dark \u00e9", "numbers": [1, 2.5, None], "nested": {"on": True}}


class Provider(Service):
    """A refresh token is good once. `before_answering` runs when one has been spent."""

    def __init__(self, lab, as_jwt=False):
        super().__init__(lab, "auth.test", 3600)
        self.as_jwt, self.refresh_token, self.before_answering = as_jwt, lab.secret(), lambda: None
        self.upstream = lab.mock(API, self.api)

    def access_token(self, seconds):
        claims = {"exp": int(time.time() + seconds), "jti": len(self.expiry)}
        token = self.mint(jwt.encode(claims, "key") if self.as_jwt else None)
        self.expiry[token] = time.time() + seconds
        return token

    def answer(self, request):
        is_json = request.header("content-type") == "application/json"
        fields = request.json() if is_json else dict(parse_qsl(request.body.decode()))
        if fields != {"grant_type": "refresh_token", "refresh_token": self.refresh_token, "client_id": "the-cli"}:
            return error(400, "invalid_grant")
        self.refresh_token = self.lab.secret()
        self.before_answering()
        reply = {"access_token": self.access_token(3600), "refresh_token": self.refresh_token, "id_token": "new-id"}
        return reply if self.as_jwt else reply | {"expires_in": 3600}

    def log_in(self, seconds, mode=0o600):
        """Writes the file as Claude Code does, and gives it and a policy."""
        tokens = {"accessToken": self.access_token(seconds), "refreshToken": self.refresh_token,
                  "expiresAt": int((time.time() + seconds) * 1000), "scopes": ["user:inference"]}
        file = self.lab.write(self.lab.home / ".cli/login.json", json.dumps({"oauth": tokens} | OTHER_CONTENT), mode)
        return file, self.policy("~/.cli/login.json", access_token="/oauth/accessToken", request_format="json",
                                 refresh_token="/oauth/refreshToken", expires_at="/oauth/expiresAt")

    def policy(self, file, **keys):
        return minting({"login": {"file": file, "token_url": self.mock.url, "client_id": "the-cli"} | keys})


def status_under(lab, policy):
    return lab.run("curl", "-so", "/dev/null", "-w", "%{http_code}", f"https://{API}/", policy=policy).check().stdout


def test_a_valid_token_is_used_as_it_is(lab):
    provider = Provider(lab)
    file, policy = provider.log_in(3600)
    before = file.read_bytes(), file.stat().st_ino
    assert status_under(lab, policy) == "200"
    assert provider.mock.connections == [] and (file.read_bytes(), file.stat().st_ino) == before


@pytest.mark.needs("root")
def test_the_refresh_token_never_reaches_the_broker(lab):
    provider = Provider(lab)
    spent, (_, policy) = provider.refresh_token, provider.log_in(-10)
    agent = lab.start_python(AGENT, policy=policy)
    assert fetch(agent)[0] == 200
    memory = writable_memory(agent.program("sandboxctl-broker"))
    assert leaks.holds(memory, list(provider.expiry)[-1])
    assert not leaks.holds(memory, spent) and not leaks.holds(memory, provider.refresh_token)
    agent.finish().check()


@pytest.mark.ways("root-direct", "user-direct")
def test_an_expired_token_is_refreshed_and_written_back(lab):
    provider = Provider(lab)
    file, policy = provider.log_in(-10, 0o640)
    if os.geteuid() == 0 and file.stat().st_uid == 0:
        os.chown(file, 1234, 1235)
    before = file.stat()
    assert status_under(lab, policy) == status_under(lab, policy) == "200"
    content, after = json.loads(file.read_text()), file.stat()
    tokens = content.pop("oauth")
    assert len(provider.mock.requests) == 1 and content == OTHER_CONTENT
    assert provider.is_live(tokens["accessToken"]) and tokens["refreshToken"] == provider.refresh_token
    assert tokens["scopes"] == ["user:inference"] and 3000 < tokens["expiresAt"] / 1000 - time.time() <= 3600
    assert (after.st_mode, after.st_uid, after.st_gid) == (before.st_mode, before.st_uid, before.st_gid)
    assert after.st_ino != before.st_ino and os.listdir(file.parent) == [file.name]


def test_a_login_whose_token_states_its_expiry_behind_a_link(lab):
    provider = Provider(lab, as_jwt=True)
    tokens = {"id_token": "old-id", "access_token": provider.access_token(-10), "refresh_token": provider.refresh_token}
    file = lab.write("dotfiles/auth.json", json.dumps({"tokens": tokens, "last_refresh": "2001-01-01T00:00:00.5Z"}))
    (lab.cwd / "auth.json").symlink_to(file)
    policy = provider.policy("auth.json", refreshed_at="/last_refresh", **{name: f"/tokens/{name}" for name in tokens})
    assert status_under(lab, policy) == status_under(lab, policy) == "200"
    content = json.loads(file.read_text())
    assert len(provider.mock.requests) == 1 and (lab.cwd / "auth.json").is_symlink()
    assert content["tokens"]["id_token"] == "new-id" and content["last_refresh"] > "2020"


def test_runs_side_by_side_spend_the_refresh_token_once(lab):
    provider = Provider(lab)
    _, policy = provider.log_in(-10)
    # The gateway connects before it asks for a lease, so by then all three are asking.
    provider.before_answering = lambda: (wait_until(lambda: len(provider.upstream.connections) == 3), time.sleep(0.3))
    agents = [lab.start("curl", "-fsS", f"https://{API}/", policy=policy) for _ in range(3)]
    assert [agent.finish().status for agent in agents] == [0, 0, 0]
    assert len(provider.mock.requests) == 1


@pytest.mark.patient
def test_a_run_that_is_interrupted_in_a_refresh_still_saves_it(lab):
    provider, spent = Provider(lab), threading.Event()
    file, policy = provider.log_in(-10)
    provider.before_answering = lambda: (spent.set(), time.sleep(4))
    agent = lab.start("curl", "-s", f"https://{API}/", policy=policy)
    assert wait_until(spent.is_set)
    agent.send_signal(signal.SIGINT)
    assert agent.finish().status == 130
    assert json.loads(file.read_text())["oauth"]["refreshToken"] == provider.refresh_token


@pytest.mark.patient
def test_a_login_that_is_renewed_on_the_host_is_found_before_the_lease_ends(lab):
    provider = Provider(lab)
    agent = lab.start_python(AGENT, policy=provider.log_in(3600)[1])
    assert fetch(agent)[0] == 200
    provider.revoked += provider.expiry
    provider.log_in(3600)
    assert fetch(agent)[0] == 401
    time.sleep(10)
    assert 200 in (fetch(agent)[0], fetch(agent)[0]) and provider.mock.connections == []
    agent.finish().check()


def test_a_refused_refresh_leaves_the_file_and_sends_nothing(lab):
    provider = Provider(lab)
    file, policy = provider.log_in(-10)
    before, provider.refresh_token = file.read_bytes(), "another"
    assert "not refreshed: the service answered 400 (invalid_grant)" in lab.run(
        "curl", "-s", f"https://{API}/", policy=policy).stdout
    assert file.read_bytes() == before and provider.upstream.requests == []


@pytest.mark.ways("user-direct")
def test_no_refresh_token_is_spent_if_the_new_one_could_not_be_kept(lab):
    provider = Provider(lab)
    file, policy = provider.log_in(-10)
    file.parent.chmod(0o500)
    refused = lab.run("curl", "-s", f"https://{API}/", policy=policy).stdout
    file.parent.chmod(0o700)
    assert "cannot replace the login's file" in refused and provider.mock.connections == []
    assert status_under(lab, policy) == "200"

    lab.mount(provider.log_in(-10)[0], file)
    assert "a mount of its own" in lab.run("curl", "-s", f"https://{API}/", policy=policy).stdout
    assert len(provider.mock.requests) == 1


def test_no_grant_shows_the_folder_in_which_the_file_is_replaced(lab):
    provider = Provider(lab)
    file, policy = provider.log_in(-10)
    lab.write(lab.home / "notes", "notes\n")
    lab.write(file.parent / "tools/tool", "tool\n")

    def run(script, source, **more):
        filesystem = {"allow": [{"path": "/granted", "source": source, "read": True}]} | more
        return lab.run("sh", "-c", f"curl -fso /dev/null https://{API}/; {script}",
                       policy=policy | {"filesystem": filesystem})
    for source in ("~", "~/.cli"):
        refused = run("echo ran", source)
        assert (refused.status, refused.stdout) == (125, "") and f"add {file.parent} to" in refused.stderr
    assert run("cat /granted/notes /granted/.cli/login.json", "~", deny=["~/.cli"]).stdout == "notes\n"
    assert len(provider.mock.requests) == 1
    assert run("cat /granted/tool", "~/.cli/tools").check().stdout == "tool\n"
