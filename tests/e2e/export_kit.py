"""A mock of an OpenTelemetry collector, and ways to compare what it took with the logs."""

import gzip
import json

from lab import Response, allow, scaled


def records_in(document):
    """Each record of a LogsData or an export request, with its resource and scope."""
    return [{"resource": resource["resource"], "scope": scope["scope"], **record}
            for resource in document["resourceLogs"] for scope in resource["scopeLogs"]
            for record in scope["logRecords"]]


def parts_of(log):
    """The files of a log, in order."""
    later = [path for path in log.parent.glob(log.name + ".*") if path.suffix[1:].isdigit()]
    return [log, *sorted(later, key=lambda path: int(path.suffix[1:]))]


def records_of(log):
    return [record for part in parts_of(log) for line in part.read_bytes().split(b"\n")[:-1]
            for record in records_in(json.loads(line))]


def run_of(result):
    return result.audit_file.stem


class Collector:
    """It gives each of `script` in turn, and then `usual`. An answer may be a function of the request, which returns
    None if it has dealt with the connection itself."""

    def __init__(self, lab, host="otel.test", port=4318, **options):
        self.script = []
        self.usual = {}
        self.taken = []
        self.mock = lab.mock(host, self._answer, port=port, **options)
        self.url, self.requests = self.mock.url, self.mock.requests

    def _answer(self, request):
        answer = self.script.pop(0) if self.script else self.usual
        answer = answer(request) if callable(answer) else answer
        if isinstance(answer, dict):
            assert request.method == "POST" and request.header("content-type") == "application/json"
            body = gzip.decompress(request.body) if request.header("content-encoding") == "gzip" else request.body
            records = records_in(json.loads(body))
            assert records
            self.taken += records
        return answer

    def of(self, log):
        return [record for record in self.taken if record["traceId"] == log.stem]

    def has_exactly(self, log):
        return self.of(log) == records_of(log)

    def policy(self, *routes, **audit):
        """Its run waits for the collector for as long as a test would."""
        keys = {"otlp_endpoint": self.url, "otlp_exit_wait_seconds": min(300, int(scaled(20))), **audit}
        return {**(allow(*routes) if routes else {}), "audit": keys}


def refusal(status, message="no", **headers):
    return Response(status, json.dumps({"message": message}), {"Content-Type": "application/json", **{
        name.replace("_", "-"): value for name, value in headers.items()}})


def export(lab, *arguments, **options):
    """The status of `audit export`, and what it says of each queue."""
    result = lab.sandboxctl("audit", "export", "--json", *arguments, **options)
    assert result.stdout, result
    return result.status, json.loads(result.stdout)["queues"]


def verdict(lab, run, *flags):
    """What `audit verify --json` says, once its exit status has been checked against that."""
    result = lab.sandboxctl("audit", "verify", run, "--json", *flags)
    assert result.stdout, result
    found = json.loads(result.stdout)
    assert (result.status, found["ok"]) == ((0, True) if found["status"] in ("clean", "pruned") else (1, False)), result
    return found


# For each line of input, it looks up that many names that are refused, which is a record each.
TALKER = """
    import socket, sys
    print("ready")
    for line in sys.stdin:
        for number in range(int(line)):
            try:
                socket.getaddrinfo(f"n{number}.test", 443, socket.AF_INET)
            except OSError:
                pass
        print("done")
    """


def start_talker(lab, policy, **options):
    """The process, and its log."""
    process = lab.start_python(TALKER, policy=policy, **options)
    assert process.read_line() == "ready"
    return process, process.find_audit_file()


def talk(process, records):
    process.write_line(str(records))
    assert process.read_line() == "done"
