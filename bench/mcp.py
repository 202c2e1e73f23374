"""An MCP `echo` call through the broker, beside the same call through a plain byte relay.

Both paths are stdio, a process that relays to TCP on loopback, a process that relays to pipes, and the server. The
broker's are `sandbox-mcp` and the broker; the plain ones are socat twice. Both run in one sandbox, in turns.
"""

import shutil
from pathlib import Path

from lab import Lab, LabError
from lab.policies import CHECKOUT

from .figures import at_most, judge, show

KIT = CHECKOUT / "build/mcp/node_modules"
SERVER = ["node", "/kit/node_modules/@modelcontextprotocol/server-everything/dist/index.js"]


def measure(lab: Lab, rounds: int, seconds: int) -> None:
    if not KIT.exists() or not shutil.which("socat"):
        raise LabError("socat or the MCP packages are missing: run `make bench`")
    client = lab.write("kit/client.mjs", (Path(__file__).parent / "mcp_client.mjs").read_text())
    lab.mount(KIT, lab.folder("kit/node_modules"))
    policy = lab.policy({"filesystem": {"allow": [{"path": "/kit", "source": str(client.parent)}]},
                         "mcp": {"servers": {"everything": {"command": SERVER, "tools": {"echo": {}}}}}})
    lab.sandboxctl("mcp", "pin", "--policy", policy).check()
    result = lab.run("node", "/kit/client.mjs", str(rounds), str(seconds), *SERVER, policy=policy,
                     timeout=60 + 3 * (rounds + 1) * seconds).check()
    medians = show("An MCP echo call, from the official client to server-everything, one at a time (µs)", result.json())
    judge("an MCP call", "a byte relay", medians["broker"] / medians["byte relay"], at_most(1.5))
