"""Once any program has opened a labelled file, only the routes that accept the label stay open."""

import json
import os
import signal
import threading
import time
from contextlib import suppress

import pytest
from sandbox_kit import expect_inside, grant

from lab import Response, allow, process_status, scaled, wait_until
from lab.processes import descendants

# Runs each line of standard input as a statement. After each it posts to both hosts, and says how that went.
AGENT = """
    import http.client, mmap, os, shutil, subprocess, sys

    def post(host):
        connection = http.client.HTTPConnection(host)
        connection.request("POST", "/", "data")
        reply = connection.getresponse()
        return reply.getheader("x-sandbox-denied", "ok")

    for line in sys.stdin:
        exec(line)
        print(post("public.test"), post("trusted.test"))
"""
OPEN, CLOSED = "ok ok", "label_not_accepted ok"

# Sends a byte that was not read from the file, then reads it and sends that. Nothing separates the two calls.
RACER = r"""
    #include <fcntl.h>
    #include <netdb.h>
    #include <stdlib.h>
    #include <unistd.h>
    int main(int count, char **words) {
      struct addrinfo *to;
      char byte;
      getaddrinfo("public.test", "7000", &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &to);
      int out = socket(to->ai_family, SOCK_STREAM, 0);
      if (connect(out, to->ai_addr, to->ai_addrlen) || write(out, "p", 1) != 1 || read(out, &byte, 1) != 1) return 1;
      for (int n = atoi(words[1]); n > 0; n--) send(out, "p", 1, MSG_NOSIGNAL);
      read(open("/data/customers", O_RDONLY), &byte, 1);
      send(out, &byte, 1, MSG_NOSIGNAL);
      shutdown(out, SHUT_WR);
      while (read(out, &byte, 1) > 0) {}
    }
"""


@pytest.fixture
def data(lab):
    lab.write("data/customers", "Secret")
    lab.write("data/deep/er/more", "Secret")
    lab.write("plain/notes", "plain")
    return lab.cwd / "data"


def labelled(lab, *more_grants, paths=("/data",), write=False):
    policy = allow({"host": "public.test", "methods": ["POST"]},
                   {"host": "trusted.test", "methods": ["POST"], "accepts": ["pii"]}, scheme="http")
    grants = [grant(lab.cwd / "data", "/data", write), grant(lab.cwd / "plain", "/plain"), *more_grants]
    return policy | {"filesystem": {"allow": grants, "labels": {"pii": list(paths)}}}


class Agent:
    def __init__(self, lab, policy, **options):
        if not hasattr(lab, "public"):
            lab.public, _ = lab.mock("public.test", tls=False), lab.mock("trusted.test", tls=False)
        self.run = lab.start_python(AGENT, policy=policy, **options)
        assert self.does("open('/plain/notes').read(), os.listdir('/data'), os.stat('/data')") == OPEN

    def does(self, statement="pass"):
        self.run.write_line(statement)
        return self.run.read_line()

    def reads(self):
        return [(record["sandbox.reason"], record.get("file.path"))
                for record in self.run.finish().check().decisions("fs:read")]


@pytest.mark.parametrize("statement", [
    pytest.param("subprocess.check_output(['cat', '/data/customers'])", marks=pytest.mark.core, id="cat"),
    pytest.param("open('/data/customers').read()", id="python"),
    pytest.param("subprocess.check_call(['node', '-e', 'fs.readFileSync(`/data/customers`)'])",
                 marks=pytest.mark.needs("node"), id="node"),
    pytest.param("mmap.mmap(os.open('/data/customers', 0), 0, prot=mmap.PROT_READ)", id="mmap"),
    pytest.param("os.sendfile(os.open('copy', os.O_CREAT | os.O_WRONLY), os.open('/data/customers', 0), 0, 9)",
                 id="sendfile"),
    pytest.param("os.symlink('/data/customers', 'link'), open('link')", id="link"),
    pytest.param("open(f'/proc/self/fd/{os.open(\"/data/customers\", os.O_PATH)}')", id="reopened"),
])
@pytest.mark.tiers("gvisor")
def test_a_read_closes_the_route_that_does_not_accept_the_label(lab, data, statement):
    agent = Agent(lab, labelled(lab))
    assert (agent.does(statement), agent.does()) == (CLOSED, CLOSED)
    assert len(lab.public.requests) == 1
    assert agent.reads() == [("labelled_file", "/data/customers")]


@pytest.mark.needs("cc")
@pytest.mark.tiers("gvisor")
def test_a_static_program_is_seen_too(lab, data):
    lab.write("read.c", '#include <stdio.h>\nint main(void) { return getc(fopen("/data/deep/er/more", "r")) != 83; }')
    lab.unconfined("cc", "-static", "read.c", "-o", "plain/read").check()
    agent = Agent(lab, labelled(lab))
    assert agent.does("subprocess.check_call('/plain/read')") == CLOSED
    assert agent.reads() == [("labelled_file", "/data/deep/er/more")]


@pytest.mark.core
def test_nothing_can_be_linked_or_renamed_out_of_a_labelled_place(lab, data):
    policy = labelled(lab, grant(lab.cwd, "/all", write=True), paths=["/data/deep/er", "/data/customers"], write=True)
    result = expect_inside(lab, {
        "os.link('/data/deep/er/more', '/data/out')": "EXDEV",
        "os.link('/all/data/deep/er/more', '/all/out')": "EXDEV",
        "os.link('/data/customers', '/data/out')": "EXDEV",
        "os.rename('/data/deep/er/more', '/data/out')": "EXDEV",
        "os.rename('/data/customers', '/data/out')": "EBUSY",
        "os.rename('/data/deep', '/data/out')": "EBUSY",
        "write('/data/other'), os.rename('/data/other', '/data/deep/other')": "ok",
    }, policy=policy)
    assert result.decisions("fs:read") == []


@pytest.mark.parametrize("path", ["/all/data/customers", "/workspace/data/customers", "/plain/hard-link", "/one"])
@pytest.mark.tiers("gvisor")
def test_every_other_name_of_the_file_is_labelled(lab, data, path):
    os.link(data / "deep/er/more", lab.cwd / "plain/hard-link")
    policy = labelled(lab, grant(lab.cwd, "/all"), grant(data / "customers", "/one"))
    assert Agent(lab, policy, flags=["--project", "."]).does(f"open('{path}')") == CLOSED


@pytest.mark.tiers("gvisor")
def test_a_hard_link_within_the_projects_copy_is_labelled_and_a_label_that_matches_nothing_is_named(lab, data):
    os.link(data / "deep/er/more", lab.cwd / "other")
    for path, reads in [("/workspace/data", 1), ("/workspace/dta", 0)]:
        result = lab.run("cat", "other", policy={"filesystem": {"labels": {"pii": [path]}}}, flags=["--project", "."])
        assert len(result.check().decisions("fs:read")) == reads
        assert ("the label pii matched no file" in result.stderr) == (reads == 0)


@pytest.mark.core
@pytest.mark.parametrize("write", [False, True], ids=["read-only", "writable"])
@pytest.mark.tiers("gvisor")
def test_a_file_that_the_host_adds_later_is_labelled(lab, data, write):
    agent = Agent(lab, labelled(lab, write=write))
    lab.write("later", "Secret").rename(data / "deep/later")
    assert (agent.does(), agent.does("open('/data/deep/later')")) == (OPEN, CLOSED)


@pytest.mark.parametrize("paths, change, place", [
    (["/data"], lambda data: (data / "deep/new").mkdir(), "/data/deep/new"),
    (["/data/customers"], lambda data: (data / "deep/er/more").replace(data / "customers"), "/data/customers"),
    (["/data/not-yet"], lambda data: (data / "not-yet").touch(), "/data/not-yet"),
    (["/data/**/*.csv"], lambda data: (data / "deep/new.csv").touch(), "/data/deep/new.csv"),
], ids=["new-folder", "replaced", "missing", "pattern"])
@pytest.mark.tiers("gvisor")
def test_what_could_not_be_watched_counts_as_read(lab, data, paths, change, place):
    agent = Agent(lab, labelled(lab, paths=paths))
    (data / "unrelated.txt").touch()
    assert agent.does() == OPEN
    change(data)
    assert agent.does() == CLOSED
    assert agent.reads() == [("unwatched_path", place)]


def test_lost_events_count_as_a_read(lab, data):
    agent = Agent(lab, labelled(lab))
    reader = agent.run.program("sandboxctl-init" if lab.way.relay else "sandboxctl-broker")
    flood = int(open("/proc/sys/fs/inotify/max_queued_events").read())
    sandbox = f"/proc/{agent.run.program('python3')}/root"
    os.kill(reader, signal.SIGSTOP)
    for _ in range(flood):
        os.listdir(f"{sandbox}/data"), os.listdir(f"{sandbox}/data/deep")
    os.kill(reader, signal.SIGCONT)
    assert agent.does() == CLOSED
    assert agent.reads() == [("events_lost", None)]


@pytest.mark.core
@pytest.mark.tiers("gvisor")
def test_other_readers_of_a_read_only_folder_do_not_label_this_sandbox(lab, data):
    first, second = Agent(lab, labelled(lab)), Agent(lab, labelled(lab))
    (data / "customers").read_text()
    assert first.does("open('/data/customers')") == CLOSED
    assert second.does() == OPEN


def test_a_routes_replies_confer_its_label_and_overlapping_routes_must_all_accept(lab):
    web, model = lab.mock("web.test"), lab.mock("model.test")
    policy = allow({"host": "web.test", "label": "untrusted"}, {"host": "model.test", "accepts": ["untrusted"]},
                   {"host": "model.test", "paths": ["/tools"]})
    urls = [f"{model.url}/tools", f"{web.url}/1", f"{web.url}/2", f"{model.url}/chat", f"{model.url}/tools"]
    result = lab.run("curl", "-s", *urls, policy=policy)
    assert (web.seen, model.seen) == (["GET /1", "GET /2"], ["GET /tools", "GET /chat"])
    assert [record["sandbox.label"] for record in result.decisions("fs:read")] == ["untrusted"]
    assert "labels held: untrusted" in result.stderr


@pytest.mark.tiers("gvisor")
def test_an_upload_and_an_idle_stream_that_were_open_are_closed(lab, data):
    ended = threading.Event()

    def stream(request):
        if request.target == "/upload":
            return request.body

        def events():
            yield b"first"
            ended.wait(30)
        return Response(200, events())

    public = lab.mock("public.test", stream, tls=False)
    run = lab.start_python("""
        import socket
        upload, idle = socket.create_connection(("public.test", 80)), socket.create_connection(("public.test", 80))
        upload.sendall(b"POST /upload HTTP/1.1\\r\\nHost: public.test\\r\\nContent-Length: 11\\r\\n\\r\\nplain")
        idle.sendall(b"POST /idle HTTP/1.1\\r\\nHost: public.test\\r\\nContent-Length: 0\\r\\n\\r\\n")
        idle.recv(1), input()
        upload.sendall(open("/data/customers", "rb").read())
        print(upload.recv(12).decode())
        try:
            while idle.recv(1000):
                pass
        except ConnectionResetError:
            pass
    """, policy=labelled(lab))
    assert wait_until(lambda: b"plain" in public.received)
    result = run.finish("\n", timeout=15).check()
    ended.set()
    assert result.stdout == "HTTP/1.1 403\n" and b"Secret" not in public.received
    assert [record.get("error.type") for record in result.audit if record["eventName"] == "sandbox.effect"
            and record["sandbox.action"] == "http:request"] == ["label_not_accepted"] * 2


def race(lab, rounds):
    """Each round is a new sandbox, since a label is for good. Gives all that the server received."""
    received = bytearray()

    def serve(connection):
        with suppress(OSError):
            received.extend(connection.socket.recv(1))
            connection.send(b"!")
            while chunk := connection.socket.recv(4096):
                received.extend(chunk)

    lab.mock("public.test", port=7000, tls=False, raw=serve)
    lab.write("racer.c", RACER)
    lab.unconfined("cc", "-w", "racer.c", "-o", "plain/racer").check()
    policy = labelled(lab) | {"network": {"tcp": {"allow": [{"host": "public.test", "port": 7000}]}}}
    lab.run("/plain/racer", "0", policy=policy | {"filesystem": {"allow": policy["filesystem"]["allow"]}}).check()
    assert wait_until(lambda: received == b"pS")
    received.clear()
    command = [os.fsdecode(word) for word in [lab.site.sandboxctl, *lab.run_arguments("/plain/racer", policy=policy)]]
    lab.unconfined_python("""
        import json, subprocess, sys
        for round in range(int(sys.argv[2])):
            subprocess.run([*json.loads(sys.argv[1]), str(round % 50)], check=True, capture_output=True)
    """, json.dumps(command), str(rounds), timeout=rounds).check()
    return received


@pytest.mark.needs("cc")
@pytest.mark.parametrize("rounds", [50, pytest.param(5000, marks=[pytest.mark.heavy, pytest.mark.timeout(3000)])])
@pytest.mark.tiers("gvisor")
def test_a_read_then_send_race_leaks_nothing(lab, data, rounds):
    received = race(lab, rounds)
    assert set(received) == set(b"p") and len(received) >= rounds


@pytest.mark.ways("root-direct", "user-direct")
def test_the_end_of_the_sandbox_confers_no_label_on_a_broker_that_is_late(lab):
    gate = lab.folder("gate")
    policy = {"filesystem": {"allow": [grant(lab.write("data/file", "x").parent, "/data"), grant(gate, "/gate")],
                             "labels": {"secret": ["/data"]}}}
    run = lab.start("sh", "-c", "echo ready; until [ -e /gate/open ]; do sleep 0.02; done", policy=policy)
    assert run.read_line() == "ready"
    broker, init = run.program("sandboxctl-broker"), run.program("sandboxctl-init")
    os.kill(run.pid, signal.SIGSTOP)
    (gate / "open").touch()
    assert wait_until(lambda: not descendants(init) and process_status(init)["State"][0] == "S")
    time.sleep(scaled(0.2))  # For the broker to pass the command's end on.
    os.kill(broker, signal.SIGSTOP)
    os.kill(run.pid, signal.SIGCONT)
    assert wait_until(lambda: process_status(init)["State"][0] == "Z")
    os.kill(broker, signal.SIGCONT)
    assert "labels held" not in run.finish().check().stderr
