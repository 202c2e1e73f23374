#!/usr/bin/python3 -S
"""Stands in for Claude Code: it finds its key where that does, asks the model, and runs what that says."""

import json
import os
import subprocess
import sys
import urllib.request

prompt = sys.argv[sys.argv.index("-p") + 1] if "-p" in sys.argv else "Tidy up"
with open(os.path.expanduser("~/.claude.json")) as settings:
    key = json.load(settings)["primaryApiKey"]
asked = urllib.request.Request("https://api.anthropic.com/v1/messages", json.dumps({"prompt": prompt}).encode(),
                               {"x-api-key": key, "content-type": "application/json"})
with urllib.request.urlopen(asked) as answer:
    print("Done." if subprocess.run(["sh", "-ec", json.load(answer)["command"]]).returncode == 0 else "I could not.")
