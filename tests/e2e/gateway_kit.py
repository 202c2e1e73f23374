"""What the gateway's tests share. Cases go in batches, since one run can judge many."""

import base64
import subprocess
import textwrap
from pathlib import Path

from lab import Response, allow, process_status, scaled

_CLIENT = Path(__file__).with_name("wire_client.py").read_text()


def client(source, **values):
    """Python source that can use all of wire_client.py, and each keyword as a variable."""
    variables = "".join(f"{name} = {value!a}\n" for name, value in {"PATIENCE": scaled(20), **values}.items())
    return _CLIENT + variables + textwrap.dedent(source)


def fetching(*requests):
    """Source that reports wire_client.fetch() of each: a URL, or a tuple of its arguments."""
    return client("report([fetch(*request) for request in requests])",
                  requests=[(request,) if isinstance(request, str) else request for request in requests])


def fetch_all(lab, policy, *requests):
    return lab.python(fetching(*requests), policy=policy).json()


def send_each(lab, policy, texts, host="api.test", port=443, tls=True):
    """Sends each text as it is, on a connection of its own. A 400 also says whether the gateway then hung up."""
    return lab.python(client("""
        replies = []
        for text in texts:
            with connect(host, port, tls) as connection:
                reply = exchange(connection, text)
                replies.append(reply | {"closed": reply["status"] == 400 and is_closed(connection)})
        report(replies)
        """, texts=list(texts), host=host, port=port, tls=tls), policy=policy).json()


def get(target="/", host="api.test", extra=""):
    return f"GET {target} HTTP/1.1\r\nHost: {host}\r\n{extra}\r\n"


def basic(user, password):
    return "Basic " + base64.b64encode(f"{user}:{password}".encode()).decode()


def outcomes(replies):
    """For each reply the gateway's reason, else the status, else the client's error."""
    return [reply["denied"] or reply["status"] or reply["error"] for reply in replies]


def with_key(lab, *routes, **network):
    """A policy whose routes all carry a bearer key, which turns injection and scrubbing on. Gives the key too."""
    policy = allow(*({**route, "capability": "key"} for route in routes), **network)
    policy["credentials"] = {"capabilities": {"key": {
        "source": {"env": "LAB_KEY"}, "audience": sorted({route["host"] for route in routes}), "inject": "bearer"}}}
    return policy, lab.secret("LAB_KEY")


def peak_memory_mib(pid):
    return int(process_status(pid)["VmHWM"].split()[0]) / 1024


def limit_open_files(lab, pid, count):
    set_limit(lab, pid, f"--nofile={count}:")


def set_limit(lab, pid, flag):
    """Runs prlimit as the process's own user: that needs no capability."""
    status = process_status(pid)
    ids = {"user": int(status["Uid"].split()[0]), "group": int(status["Gid"].split()[0])}
    subprocess.run(["prlimit", f"--pid={pid}", flag], check=True,
                   **(ids if lab.site.started_by_root else {}))


def ranged(request, content):
    """Answers as a file server does that honours one range."""
    if not request.header("range"):
        return Response(200, content, {"Accept-Ranges": "bytes"})
    first, last = request.header("range").removeprefix("bytes=").split("-")
    part = range(len(content))[slice(int(first), int(last) + 1 if last else None) if first else slice(-int(last), None)]
    return Response(206, content[part.start:part.stop],
                    {"Content-Range": f"bytes {part.start}-{part.stop - 1}/{len(content)}"})
