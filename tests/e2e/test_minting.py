"""Sources that mint: OAuth 2, GitHub Apps and Vault.

Besides what each test asserts, the lab searches every output, log and state file for each root secret and each token.
"""

import json
import os
import threading
from pathlib import Path

import pytest

from lab import Response, descendants, leaks, process_status, wait_until
from lab.proxy import Proxy
from mint_kit import AGENT, API, EXCHANGE, GitHub, OAuth2, Vault, basic_pair, fetch, minting
from test_credentials import DUMP_EVERYTHING

CURL = ("curl", "-sS", "-w", " %{http_code}", f"https://{API}/")


def revocations(result):
    """For each decision to revoke: the capability, and its effect's error or None."""
    effects = {record["spanId"]: record for record in result.audit if record["eventName"] == "sandbox.effect"}
    return [(decision["sandbox.capability"], effects[decision["spanId"]].get("error.message"))
            for decision in result.decisions("credential:revoke")]


def cause_in(reply):
    status, body = reply
    assert (status, json.loads(body)["reason"]) == (502, "credential_unavailable")
    return json.loads(body)["message"]


@pytest.mark.core
def test_client_credentials_are_minted_on_demand_scrubbed_and_revoked(lab):
    login = OAuth2(lab)
    api = lab.mock(API, login.api)
    agent = lab.start_python(AGENT, policy=minting(login.source(scopes=["read", "crm:write"], audience="crm")))
    agent.write_line("https://login.test/token")
    agent.finish()
    assert login.mock.connections == [], "nothing is minted unasked, and the sandbox has no way to the service"

    result = lab.run(*CURL, CURL[-1], policy=minting(login.source(scopes=["read", "crm:write"], audience="crm")))
    token, = login.expiry
    assert result.check().stdout == f"{'*' * len(token)} 200" * 2 and len(api.requests) == 2
    assert login.grants == [{"grant_type": "client_credentials", "scope": "read crm:write", "audience": "crm"}]
    assert login.revoked == [token] and revocations(result) == [("api", None)]
    lab.sandboxctl("audit", "verify", "last").check()
    assert "credential:revoke" in lab.sandboxctl("audit", "show", "last").check().stdout


@pytest.mark.once
def test_a_token_is_exchanged_for_each_audience(lab):
    login = OAuth2(lab)
    login.subjects = {subject := lab.secret()}
    policy = minting({"*.crm.test": login.source(
        client_auth="post", subject_token={"file": str(lab.write("subject", subject + "\n"))}, subject_token_type="jwt",
        actor_token={"command": ["echo", "the-actor"]}, resource="https://crm.test/")})
    one, two = lab.mock("one.crm.test", login.api), lab.mock("two.crm.test", login.api)
    lab.run("curl", "-fsS", one.url, two.url, policy=policy).check()
    assert one.requests[0].header("authorization") != two.requests[0].header("authorization")
    assert login.grants == 2 * [{
        "grant_type": EXCHANGE, "resource": "https://crm.test/", "subject_token": subject, "actor_token": "the-actor",
        "subject_token_type": "urn:ietf:params:oauth:token-type:jwt",
        "actor_token_type": "urn:ietf:params:oauth:token-type:access_token"}]
    assert sorted(login.revoked) == sorted(login.expiry)


@pytest.mark.once
def test_a_github_app_gets_a_narrowed_token_and_gives_it_back(lab):
    github = GitHub(lab)
    api = lab.mock(API, github.api)
    others = [lab.mock(f"{name}.test") for name in ("key", "repository", "installation")]
    agent = lab.start_python(AGENT, policy=minting({
        API: github.source(repositories=["acme/app"], permissions={"contents": "write"}),
        "key.test": github.source(GitHub.new_key(), "other.pem"),
        "repository.test": github.source(repositories=["private"]),
        "installation.test": github.source(installation_id=57)}, inject={"basic": "x-access-token"}))
    assert fetch(agent)[0] == 200
    for other, cause in zip(others, ("401; check app_id", "422; check that", "404; check installation_id")):
        assert cause in cause_in(fetch(agent, other.url)) and other.requests == []
    assert github.asked == [{"repositories": ["app"], "permissions": {"contents": "write"}}]
    assert github.revoked == [] and revocations(agent.finish().check()) == [("api", None)]
    assert basic_pair(api.requests[0]) == ("x-access-token", *github.revoked)


@pytest.mark.once
def test_vault_gives_stored_and_dynamic_secrets_and_takes_leases_back(lab):
    vault = Vault(lab)
    stored, dynamic, no_field, no_path = (lab.mock(f"{name}.test", vault.api) for name in ("kv", "db", "field", "path"))
    policy = minting({
        "kv.test": vault.source(mount="secret", path="my team/model", field="key"),
        "db.test": vault.source(path="broker/creds/reader", field="password", user_field="username"),
        "field.test": vault.source(path="broker/creds/reader", field="pasword"),
        "path.test": vault.source(path="secret/model", field="key")}, inject={"basic": "me"})
    policy["credentials"]["capabilities"]["db"]["inject"] = {"basic": ""}
    agent = lab.start_python(AGENT, policy=policy)
    assert fetch(agent, stored.url)[0] == fetch(agent, dynamic.url)[0] == 200
    assert basic_pair(stored.requests[0]) == ("me", vault.stored) and basic_pair(dynamic.requests[0])[0] == "v-reader"
    assert "field pasword" in cause_in(fetch(agent, no_field.url))
    assert "give `mount`" in cause_in(fetch(agent, no_path.url))
    assert no_field.requests == no_path.requests == []
    assert revocations(agent.finish().check()) == [("field", None), ("db", None)]
    assert sorted(vault.revoked) == sorted(vault.leases.values())


# Four clients that ask without a pause, until the API says that it has seen enough.
BUSY_CLIENTS = f"""
    import collections, concurrent.futures, http.client, json, time

    def work(_):
        connection, statuses = http.client.HTTPSConnection("{API}"), []
        while 201 not in statuses[-1:] and set(statuses) <= {{200}}:
            connection.request("GET", "/")
            reply = connection.getresponse()
            statuses.append(reply.status if reply.read() else 0)
            time.sleep(0.01)
        return statuses
    print(json.dumps(collections.Counter(sum(concurrent.futures.ThreadPoolExecutor(4).map(work, range(4)), []))))
"""


@pytest.mark.once
@pytest.mark.patient
@pytest.mark.parametrize("lifetime, ttl", [(4, 300), (3600, 2)], ids=["token_expires", "max_ttl"])
def test_renewal_under_load_fails_no_request(lab, lifetime, ttl):
    login, used = OAuth2(lab, lifetime), set()

    def answer(request):
        used.add(request.header("authorization"))
        reply = login.api(request)
        return Response(201, "enough") if reply.status == 200 and len(used) > 3 else reply
    lab.mock(API, answer)
    result = lab.python(BUSY_CLIENTS, policy=minting(login.source(), ttl), timeout=60).check()
    assert result.json().keys() == {"200", "201"} and result.json()["200"] > 40
    assert len(login.expiry) <= 5, "concurrent requests share a renewal"
    assert not any(map(login.is_live, login.expiry))
    assert all(error is None for _, error in revocations(result))


def echo(status, headers=()):
    return lambda request: Response(status, request.head + request.body, headers)


@pytest.mark.once
def test_a_service_that_is_down_or_wrong_fails_the_request_and_nothing_is_sent(lab):
    login, elsewhere = OAuth2(lab), lab.mock("elsewhere.test")
    unverified = [lab.mock(f"{kind.replace('_', '-')}.login.test", certificate=kind)
                  for kind in ("untrusted", "expired", "wrong_name")]

    def serving(name, handler=None, **how):
        return {"token_url": lab.mock(f"{name}.login.test", handler, **how).url}
    cases = [
        ({"token_url": "https://unknown.test"}, "out of reach"),
        ({"token_url": f"{login.mock.url}:444"}, "out of reach"),
        *(({"token_url": mock.url}, "certificate is refused") for mock in unverified),
        ({"client_secret": {"command": ["echo", "wrong"]}}, "answered 401 (invalid_client)"),
        ({"client_secret": {"command": ["false"]}}, "client_secret: the command exited with status 1"),
        (serving("failing", echo(500)), "answered 500"),
        (serving("moved", echo(307, {"Location": elsewhere.url})), "no redirect is followed"),
        (serving("portal", echo(200)), "not a JSON object"),
        (serving("empty", lambda request: {}), "no access_token"),
        (serving("short", lambda request: {"access_token": "abc"}), "too short to be scrubbed"),
        (serving("lines", lambda request: {"access_token": "some-token\r\nX-Also: this"}), "not one line"),
        (serving("dead", lambda request: {"access_token": "some-token", "expires_in": 0}), "had expired"),
        (serving("huge", lambda request: Response(200, (b" " * 65536 for _ in range(64)))), "longer than"),
        (serving("cut", lambda request: Response(200, "{", {"Content-Length": "9"}, close=True)), "closed the conn"),
        (serving("babble", raw=lambda connection: connection.send(connection.read_request().head)), "not HTTP/1.1"),
    ]
    policy = minting({API: login.source()} | {f"case{number}.test": login.source(**change)
                                              for number, (change, _) in enumerate(cases)})
    agent = lab.start_python(AGENT, policy=policy)
    for number, (_, cause) in enumerate(cases):
        api = lab.mock(f"case{number}.test")
        assert cause in cause_in(fetch(agent, api.url)) and api.received == b"", cause
    assert elsewhere.connections == [] and not any(mock.received for mock in unverified)

    # A service that comes back is used again.
    lab.mock(API, login.api)
    login.mock.handler = echo(503)
    assert "answered 503" in cause_in(fetch(agent))
    login.mock.handler = login.answer
    assert wait_until(lambda: fetch(agent)[0] == 200)
    agent.finish().check()


@pytest.mark.once
@pytest.mark.patient
def test_a_slow_service_holds_up_neither_other_requests_nor_the_end_of_the_run(lab):
    login, slow, release = OAuth2(lab), OAuth2(lab, host="slow.login.test"), threading.Event()

    def drip():
        while not release.wait(0.2):
            yield b" "
    slow.mock.handler = lambda request: Response(200, drip())
    api, waiting = lab.mock(API, login.api), lab.mock("slow.test")
    policy = minting({API: login.source(revocation_url=slow.mock.url), "slow.test": slow.source()})
    try:
        result = lab.run("sh", "-c", f"curl -s {waiting.url} & sleep 1; curl -fso /dev/null {api.url} && echo ok; wait",
                         policy=policy, timeout=60).check()
    finally:
        release.set()
    assert result.stdout.startswith("ok\n") and "no answer within 15 seconds" in result.stdout
    assert waiting.requests == []
    (_, error), = revocations(result)
    assert "no answer" in error and "tokens of api that were not revoked" in result.stderr


@pytest.mark.once
def test_a_token_that_arrives_as_the_run_ends_is_revoked(lab):
    login, asked = OAuth2(lab), threading.Event()
    api = lab.mock(API)

    def answer_once_the_run_has_ended(request):
        asked.set()
        assert wait_until(lambda: api.connections[0].closed)
        return login.answer(request)
    login.mock.handler = answer_once_the_run_has_ended
    agent = lab.start(*CURL, policy=minting(login.source()))
    assert wait_until(asked.is_set)
    agent.terminate()
    assert revocations(agent.finish()) == [("api", None)] and len(login.revoked) == 1 and api.requests == []


@pytest.mark.once
def test_a_private_authority_is_trusted_for_the_service(lab):
    login = OAuth2(lab)
    lab.mock(API, login.api)
    authority = str(lab.write("ca.pem", lab.site.authority.file.read_bytes()))
    del lab.env["SSL_CERT_FILE"]
    for hosts, ending in (([API], " 502"), ([API, login.mock.host], " 200")):
        policy = minting(login.source())
        policy["network"]["upstream"] = {"tls": [{"host": host, "ca_file": authority} for host in hosts]}
        assert lab.run(*CURL, policy=policy).stdout.endswith(ending)
    assert len(login.grants) == 1


@pytest.mark.once
def test_tokens_are_revoked_when_the_broker_is_lost(lab):
    login = OAuth2(lab)
    lab.mock(API, login.api)
    agent = lab.start_python(AGENT, policy=minting(login.source()))
    assert fetch(agent)[0] == 200
    os.kill(agent.program("sandboxctl-broker"), 9)
    assert revocations(agent.finish()) == [("api", None)] and login.revoked == list(login.expiry)


@pytest.mark.core
def test_the_minter_is_confined_and_the_supervisor_loads_no_network_library(lab):
    login, asked, looked = OAuth2(lab), threading.Event(), threading.Event()

    def answer(request):
        asked.set()
        looked.wait(60)
        return login.answer(request)
    login.mock.handler = answer
    lab.mock(API, login.api)
    agent = lab.start_python(AGENT, policy=minting(login.source()))
    agent.write_line(f"https://{API}/")
    try:
        assert wait_until(asked.is_set)
        minter, = (pid for pid in descendants(agent.pid) if b"\0--mint" in Path(f"/proc/{pid}/cmdline").read_bytes())
        status = process_status(minter)
        maps = Path(f"/proc/{status['PPid']}/maps").read_text()
    finally:
        looked.set()
    assert (status["Seccomp"], status["NoNewPrivs"], int(status["CapEff"], 16)) == ("2", "1", 0)
    assert "0" not in status["Uid"].split()
    assert "libc.so" in maps and "libssl" not in maps and "libcares" not in maps
    assert json.loads(agent.read_line())[0] == 200
    assert not Path(f"/proc/{minter}").exists()
    agent.finish().check()


@pytest.mark.once
def test_root_secrets_and_tokens_are_nowhere_inside(lab):
    github, login = GitHub(lab), OAuth2(lab)
    lab.write("project/planted", "in-the-project")
    secret_file = lab.write("project/client.json", json.dumps({"secret": login.secret}))
    policy = minting({API: github.source(file="project/app.pem"),
                      "crm.test": login.source(client_secret={"file": str(secret_file), "json": "/secret"})})
    policy["filesystem"] = {"allow": [{"path": "/granted", "source": str(secret_file.parent), "read": True}]}
    urls = [lab.mock(API, github.api).url, lab.mock("crm.test", login.api).url]
    fetching = f"\n    import urllib.request\n    kept = [urllib.request.urlopen(url).read() for url in {urls}]\n"
    dump = lab.python(fetching + DUMP_EVERYTHING, policy=policy, flags=["--project", "project"]).check().stdout_bytes
    assert dump.count(b"in-the-project") >= 2 and len(github.expiry) == len(login.expiry) == 1
    assert not [secret for secret in lab.secrets if leaks.holds(dump, secret)]


@pytest.mark.once
def test_the_minter_uses_the_parent_proxy(lab):
    login = OAuth2(lab)
    lab.mock(API, login.api)
    password = lab.secret()
    proxy = lab.mock("proxy.test", raw=Proxy(f"me:{password}").serve, tls=False, port=3128)
    lab.env |= {"HTTPS_PROXY": f"http://me:{password}@proxy.test:3128", "NO_PROXY": API}
    assert lab.run(*CURL, policy=minting(login.source())).stdout.endswith(" 200")
    assert proxy.seen == [f"CONNECT {login.mock.address}:443"] * 2


@pytest.mark.once
def test_a_missing_root_secret_stops_the_run(lab):
    app = {"app_id": 1, "installation_id": 2, "private_key": {"file": str(lab.write("app.pem", lab.secret()))}}
    for source, cause in (({"vault": {"address": "https://vault.test", "path": "a", "field": "b"}}, "VAULT_TOKEN"),
                          ({"aws": {}}, "AWS_ACCESS_KEY_ID"), ({"github_app": app}, "not a key in PEM")):
        result = lab.run("echo", "ran", policy=minting(source))
        assert (result.status, result.stdout) == (125, "") and cause in result.stderr
