"""The sealed lab in which every test, benchmark and demo that opens a socket runs. See docs/testing.md.

    with Site() as site, Lab(site) as lab:
        api = lab.mock("api.example.com")
        result = lab.run("curl", "https://api.example.com/", policy=allow("api.example.com"))
        assert result.status == 0 and len(api.requests) == 1
"""

from .audit import Record, read_audit
from .errors import LabError
from .lab import Lab, Way
from .mocks import Connection, Mock, Request, Response, UdpMock
from .policies import REFERENCE_POLICY, Policy, allow, reference_document
from .processes import Process, Result, descendants, process_status
from .proxy import Proxy
from .site import Site
from .timing import scaled, wait_until

__all__ = [
    "Connection", "Lab", "LabError", "Mock", "Policy", "Process", "Proxy", "REFERENCE_POLICY",
    "Record", "Request", "Response", "Result", "Site", "UdpMock", "Way", "allow", "descendants", "process_status",
    "read_audit", "reference_document", "scaled", "wait_until",
]
