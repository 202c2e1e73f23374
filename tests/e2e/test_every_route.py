"""Tries each route of the server's own table with no key, the wrong role and another tenant's identifiers.

The table comes from the running build. A route that has no exercise here fails the test, and so does one whose roles
are not those that are stated here. Each refusal has a twin: the same request with the right key, which must succeed.
"""

import itertools
import json
from collections.abc import Callable
from dataclasses import dataclass, field

import pytest

from connect_kit import envelopes
from lab import allow, wait_until
from oversight_kit import ROLES, Served, route_table

ANY, AGENTS, APPROVERS, ADMINS = ROLES, ("agent", "admin"), ("approver", "admin"), ("admin",)
DAEMON, INTERPRETER, WEB = 49983, 49999, 8000
ASKING = allow({"host": "pay.test", "methods": ["POST"], "approval": "required"})


class World:
    """One of each thing that the tenant `acme` can own, and ways to make one that a request may use up."""

    def __init__(self, lab):
        lab.mock("pay.test")
        self.served = Served(lab, {"acme/ledger": ASKING})
        self.acme, self.rival = self.served.tenants
        self.numbers = itertools.count(1)
        self.revoked = self.served.make_key("acme", "admin")
        self.served.revoke(self.revoked)
        self.streams = [self.acme.call("GET", "/v1/approvals/stream", role="approver")]
        self.box, self.foreign_box = self.acme.create(), self.rival.create()
        self.asker = self.acme.create("ledger")  # No admin's key is ever given its tokens.
        self.workspace, self.run = self.saved(), self.box.run
        self.ask()
        self.box.sh("echo hello > hello.txt")
        self.process(f"exec python3 -m http.server {WEB}")
        assert wait_until(lambda: self.box.call("GET", "/", port=WEB).status == 200, 30)

    @property
    def names(self):
        """What no other tenant and no stranger may see."""
        return ["acme", "ledger", self.box.id, self.asker.id, self.run, self.workspace]

    def saved(self):
        self.acme.save(name := f"books-{next(self.numbers)}", "echo 1 > a")
        return name

    def paused(self):
        box = self.acme.create()
        assert self.acme.call("POST", f"/sandboxes/{box.id}/pause").status == 204
        return box.id

    def ask(self):
        self.streams.append(self.asker.post("https://pay.test", body := f"n{next(self.numbers)}."))
        return self.acme.await_ask(body)["id"]

    def process(self, script="exec cat"):
        stream, pid = self.box.start(script)
        self.streams.append(stream)
        return {"process": {"pid": pid}}

    def file(self):
        self.box.sh(f"touch {(name := f'file-{next(self.numbers)}')}")
        return name

    def watcher(self):
        return self.box.call("POST", "/filesystem.Filesystem/CreateWatcher", {"path": "."}).json()

    def context(self):
        return self.box.call("POST", "/contexts", {}, port=INTERPRETER).json()["id"]


@dataclass
class Keyed:
    """A route for API keys. `thing` makes acme's identifier, which stands for `{}` in the path and the body."""

    roles: tuple
    status: int = 200
    thing: Callable | None = None
    path: str = ""  # If it is not the pattern.
    body: dict | None = None
    lists: bool = False  # It tells acme of its own things, and so must tell another tenant none of them.
    foreign: int = 404  # The status for another tenant's identifier, which must be that for an unknown one.


@dataclass
class Inside:
    """A route for a sandbox's tokens. `request` gives the body, or with `{}` in the path, what stands for that."""

    request: Callable = lambda world: None
    status: int = 200
    port: int = DAEMON
    path: str = ""
    traffic: bool = False  # The token for ports will do.
    stream: bool = False


@dataclass
class Public:
    """A route for anyone, which says the same to all."""

    status: int = 200
    path: str = ""


@dataclass
class Table:
    exercises: dict = field(default_factory=dict)

    def add(self, exercise, *routes):
        for route in routes:
            self.exercises.setdefault(route, []).append(exercise)


def exercises():
    """By "METHOD PATTERN". Where the server has two routes of one name, these are in its order."""
    def box(world):
        return world.box.id

    def spare(world):
        return world.acme.create().id

    def ledger(_):
        return "ledger"

    def workspace(world):
        return world.workspace

    def typed(world):
        return world.process() | {"input": {"stdin": "eA=="}}

    def typed_stream(world):
        return envelopes({"start": world.process()}, {"data": {"input": {"stdin": "eA=="}}})

    table = Table()
    add = table.add
    add(Public(), "GET /health", "GET /v1/openapi.json")
    add(Public(302), "GET /")
    add(Public(path="/console/"), "GET /console/{file...}")

    add(Keyed(ADMINS, lists=True), "GET /metrics")
    add(Keyed(AGENTS, 201, ledger, body={"templateID": "{}"}), "POST /sandboxes", "POST /v2/sandboxes")
    add(Keyed(ANY, lists=True), "GET /sandboxes", "GET /v2/sandboxes")
    add(Keyed(ANY, 200, box, "/sandboxes/metrics?sandbox_ids={}", foreign=200), "GET /sandboxes/metrics")
    add(Keyed(ANY, 200, box), "GET /sandboxes/{id}", "GET /sandboxes/{id}/metrics")
    add(Keyed(AGENTS, 204, spare), "DELETE /sandboxes/{id}", "POST /sandboxes/{id}/pause")
    add(Keyed(AGENTS, 201, World.paused, body={"timeout": 600}), "POST /sandboxes/{id}/resume")
    add(Keyed(AGENTS, 200, box, body={"timeout": 600}), "POST /sandboxes/{id}/connect",
        "POST /v2/sandboxes/{id}/connect")
    add(Keyed(AGENTS, 204, box, body={"timeout": 600}), "POST /sandboxes/{id}/timeout")
    add(Keyed(AGENTS, 204, box, body={"duration": 600}), "POST /sandboxes/{id}/refreshes")

    add(Keyed(ANY, 201), "POST /v1/session")
    add(Keyed(ANY, 204), "DELETE /v1/session")
    add(Keyed(ANY, lists=True), "GET /v1/session", "GET /v1/sandboxes", "GET /v1/approvals", "GET /v1/approvals/stream",
        "GET /v1/audit", "GET /v1/workspaces", "GET /v1/policies")
    add(Keyed(APPROVERS, 200, World.ask), "POST /v1/approvals/{approval}/approve", "POST /v1/approvals/{approval}/deny")
    add(Keyed(ANY, 200, lambda world: world.run), "GET /v1/audit/{run}", "GET /v1/audit/{run}/verify")
    add(Keyed(ANY, 200, box), "GET /v1/audit/{run}/stream")
    add(Keyed(ANY, 200, workspace), "GET /v1/workspaces/{workspace}", "GET /v1/workspaces/{workspace}/diff")
    add(Keyed(AGENTS, 204, World.saved), "DELETE /v1/workspaces/{workspace}")
    add(Keyed(ANY, 200, ledger), "GET /v1/policies/{policy}")

    inside = Table()
    add = inside.add
    process, files = "POST /process.Process/", "POST /filesystem.Filesystem/"
    add(Inside(port=WEB, path="/hello.txt", traffic=True), "* /{rest...}")
    add(Inside(status=501, path="/no-such-call", traffic=True), "* /{rest...}")
    add(Inside(lambda _: envelopes({"process": {"cmd": "/bin/true"}}), stream=True), process + "Start")
    add(Inside(lambda world: envelopes(world.process()), stream=True), process + "Connect")
    add(Inside(lambda _: {}), process + "List")
    add(Inside(World.process), process + "Update", process + "CloseStdin")
    add(Inside(typed), process + "SendInput")
    add(Inside(typed_stream, stream=True), process + "StreamInput")
    add(Inside(lambda world: world.process() | {"signal": "SIGNAL_SIGKILL"}), process + "SendSignal")
    add(Inside(lambda _: {"path": "."}), files + "Stat", files + "ListDir", files + "CreateWatcher")
    add(Inside(lambda _: {"path": "made"}), files + "MakeDir")
    add(Inside(lambda world: {"source": world.file(), "destination": "moved"}), files + "Move")
    add(Inside(lambda world: {"path": world.file()}), files + "Remove")
    add(Inside(lambda _: envelopes({"path": "."}), stream=True), files + "WatchDir")
    add(Inside(World.watcher), files + "GetWatcherEvents", files + "RemoveWatcher")
    add(Inside(path="/files?path=hello.txt"), "GET /files")
    add(Inside(lambda _: "text", path="/files?path=written.txt"), "POST /files")
    add(Inside(), "GET /envs")
    add(Inside(status=204, traffic=True), "GET /health")
    add(Inside(lambda _: {"code": "1"}, port=INTERPRETER), "POST /execute")
    add(Inside(lambda _: {}, port=INTERPRETER, traffic=True), "POST /contexts")
    add(Inside(port=INTERPRETER, traffic=True), "GET /contexts")
    add(Inside(World.context, 204, INTERPRETER, "/contexts/{}/restart", True), "POST /contexts/{id}/restart")
    add(Inside(World.context, 204, INTERPRETER, "/contexts/{}", True), "DELETE /contexts/{id}")
    return table.exercises, inside.exercises


def pair_with_exercises(routes):
    """Each route with its exercise. Fails if either is left over."""
    outside, inside = exercises()
    pairs, unknown = [], []
    for route in routes:
        name = f"{route['method']} {route['pattern']}"
        if route["group"] == "unsupported":
            names_box = "{id}" in route["pattern"]
            pairs.append((route, Keyed(ANY, 501, (lambda world: world.box.id) if names_box else None, foreign=501)))
        elif waiting := (inside if route["group"] == "envd" else outside).get(name):
            pairs.append((route, waiting.pop(0)))
        else:
            unknown.append(name)
    assert unknown == [], "these routes have no exercise; add one for each to exercises()"
    assert [name for table in (outside, inside) for name, left in table.items() if left] == [], "there is no such route"
    return pairs


def path_of(route, exercise):
    parts = route["pattern"].split("/")
    return exercise.path or "/".join("x" if part.endswith("...}") else "{}" if part.startswith("{") else part
                                     for part in parts)


def method_of(route):
    return "GET" if route["method"] == "*" else route["method"]


def heard(answer):
    """The status, and the body or a stream's first event."""
    with answer:
        is_stream = answer.headers["Content-Type"] == "text/event-stream"
        return answer.status, json.dumps(answer.event()) if is_stream else answer.text


def unknown_twin(thing):
    """An identifier of the same form that nobody has."""
    return thing[:2] + ("0000" if thing[2:6] != "0000" else "1111") + thing[6:]


def try_keyed(world, route, exercise):
    def send(key, thing):
        body = exercise.body and json.loads(json.dumps(exercise.body).replace("{}", thing))
        headers = {"X-API-Key": key} if key is not None else {}
        return heard(world.served.call(method_of(route), path_of(route, exercise).format(thing), body, headers))

    def names_in(text):
        return [name for name in world.names if name in text]

    assert sorted(route["roles"]) == sorted(exercise.roles)
    for role in exercise.roles:
        thing = exercise.thing(world) if exercise.thing else ""
        for key in (None, "", world.acme.keys[role][:-4] + "zzzz", world.revoked, world.box.token):
            status, text = send(key, thing)
            assert (status, names_in(text)) == (401, []), (key, text)
        for wrong in set(ROLES) - set(exercise.roles):
            assert send(world.acme.keys[wrong], thing)[0] == 403, wrong

        status, text = send(world.rival.keys[role], thing)
        if thing:
            # Not even that it exists.
            unknown = unknown_twin(thing)
            assert (status, text.replace(thing, unknown)) == send(world.rival.keys[role], unknown)
            assert status == exercise.foreign, text
        else:
            assert (status, names_in(text)) == (exercise.status, []), text

        # The twin comes last: had a refused request removed or answered the thing, this would fail.
        status, own_text = send(world.acme.keys[role], thing)
        assert status == exercise.status, (role, own_text)
        if exercise.lists or (thing and exercise.foreign == 200):
            assert names_in(own_text), own_text


def try_inside(world, route, exercise):
    given = exercise.request(world)
    path = path_of(route, exercise)
    path, body = (path.format(given), None) if "{}" in path else (path, given)

    def send(headers, sandbox=world.box.id, by_host=False):
        address = ({"Host": f"{exercise.port}-{sandbox}.localhost"} if by_host
                   else {"E2b-Sandbox-Id": sandbox, "E2b-Sandbox-Port": exercise.port})
        return world.served.call(method_of(route), path, body, address | headers)

    assert route["roles"] == []
    own, foreign = world.box, world.foreign_box
    for by_host in (False, True):
        # A key of the sandbox's own tenant is no token, whatever its role.
        for headers in [{}, *({"X-API-Key": key} for key in world.acme.keys.values())]:
            assert heard(send(headers, by_host=by_host))[0] == 401, headers
        wrong = [foreign.token, foreign.traffic_token, world.asker.token, *world.acme.keys.values()]
        for token, header in itertools.product(wrong + ([] if exercise.traffic else [own.traffic_token]),
                                               ("X-Access-Token", "E2B-Traffic-Access-Token")):
            refusal = heard(send({header: token}, by_host=by_host))
            assert refusal[0] in (401, 502), (header, token, refusal)  # The SDKs take a 502 for a sandbox that is gone.
            assert refusal == heard(send({header: token}, unknown_twin(own.id), by_host))

    with send({"E2B-Traffic-Access-Token": own.traffic_token} if exercise.traffic
              else {"X-Access-Token": own.token}) as twin:
        assert twin.status == exercise.status, twin.text
        assert "error" not in (next(twin.messages) if exercise.stream else {})


def try_public(world, route, exercise):
    assert route["roles"] == []
    answers = {heard(world.served.call("GET", path_of(route, exercise), headers=headers))
               for headers in ({}, {"X-API-Key": world.acme.keys["admin"]}, {"X-API-Key": world.rival.keys["admin"]})}
    (status, text), = answers
    assert status == exercise.status and not [name for name in world.names if name in text]


@pytest.mark.once
@pytest.mark.timeout(240)
def test_every_route_refuses_no_key_the_wrong_role_and_another_tenant(lab):
    pairs = pair_with_exercises(route_table(lab))
    world = World(lab)
    failures = []
    for route, exercise in pairs:
        try:
            {Keyed: try_keyed, Inside: try_inside, Public: try_public}[type(exercise)](world, route, exercise)
        except AssertionError as error:
            failures.append(f"{route['method']} {route['pattern']}: {error}")
    assert not failures, "\n".join(failures)

    for query in (f"/v1/audit?sandbox={world.box.id}", "/v2/sandboxes?template=ledger"):
        assert [any(box.id in tenant.call("GET", query).text for box in (world.box, world.asker))
                for tenant in (world.acme, world.rival)] == [True, False], query

    # The control: to a server that took the rival for acme, each of our routes that has a tenant's things would fail.
    world.rival = world.acme
    for route, exercise in pairs:
        if route["group"] == "console" and isinstance(exercise, Keyed) and (exercise.thing or exercise.lists):
            with pytest.raises(AssertionError):
                try_keyed(world, route, exercise)

    # An approver's key leads to no token either.
    for key, gets_token in (("approver", False), ("agent", True)):
        text = world.acme.call("GET", f"/sandboxes/{world.box.id}", role=key).text
        assert (world.box.token in text, world.box.traffic_token in text) == (gets_token, gets_token)
    for stream in world.streams:
        stream.close()


@pytest.mark.once
def test_a_route_without_an_exercise_fails_the_test_of_every_route(lab):
    routes = route_table(lab)
    assert len(pair_with_exercises(routes)) == len(routes)
    for added in ({"pattern": "/v1/new"}, {}):
        with pytest.raises(AssertionError, match="have no exercise"):
            pair_with_exercises([*routes, next(route for route in routes if route["group"] == "console") | added])
