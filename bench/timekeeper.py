"""Runs each command that comes as a line of JSON, and answers with its milliseconds and the size of its output.

One copy runs in a sandbox and one outside, so that nothing but the command falls inside a sample. Commands get the
same environment from both.
"""

import json
import subprocess
import sys
import time

ENVIRONMENT = {"PATH": "/usr/bin:/bin", "HOME": "/nonexistent"}

for line in sys.stdin:
    began = time.perf_counter()
    output = subprocess.check_output(json.loads(line), env=ENVIRONMENT, stdin=subprocess.DEVNULL, cwd="/")
    print((time.perf_counter() - began) * 1000, len(output))
