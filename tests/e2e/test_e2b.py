"""The official E2B SDKs from npm, unmodified, against `sandboxctl serve`. The checks are in tests/e2b."""

import json
import re
import subprocess

import pytest
from sandbox_kit import grant
from serve_kit import server_fixture  # noqa: F401

from lab import scaled
from lab.policies import CHECKOUT

KIT = CHECKOUT / "build/e2b"
CHECKS = CHECKOUT / "tests/e2b"

# The classes whose methods make requests. Of Volume and TemplateBase only the static ones can: the rest need a volume,
# or describe a build.
CLASSES = ("Sandbox", "SandboxApi", "Commands", "CommandHandle", "CommandInputHandle", "Pty", "Filesystem",
           "WatchHandle", "Git", "Secret", "Volume", "TemplateBase")
ONLY_MAKE_TEXT = {"getMcpUrl", "fill", "iamToken", "toJSON", "toDockerfile"}


@pytest.mark.once
def test_the_checks_name_every_call_that_the_sdks_declare():
    declared = set()
    for package in ("e2b", "@e2b/code-interpreter"):
        types = (KIT / "node_modules" / package / "dist/index.d.ts").read_text()
        for name, body in re.findall(r"^declare class (\w+)[^\n]*{$(.*?)^}", types, re.MULTILINE | re.DOTALL):
            if name in CLASSES:
                static = "static " if name in ("Volume", "TemplateBase") else "(?:static )?"
                declared.update(re.findall(rf"^ {{2,4}}{static}(\w+)[<(]", body, re.MULTILINE))
    assert {"runCode", "watchDir", "build"} <= declared
    checks = "".join(file.read_text() for file in CHECKS.glob("*.js"))
    unchecked = {name for name in declared if f".{name}(" not in checks and f'"{name}"' not in checks}
    assert unchecked - {"constructor"} == ONLY_MAKE_TEXT


@pytest.mark.once
@pytest.mark.tiers("gvisor", quick=True)
@pytest.mark.timeout(240)
@pytest.mark.needs("node-20")
def test_the_official_sdks_pass_a_check_of_every_supported_call(lab, server):
    assert (KIT / "node_modules").is_dir(), "run `make e2b-kit`"
    libraries = lab.folder("libraries")
    lab.mount(KIT / "python", libraries)
    server.template("python-only", {"execution": {"commands": ["python"]}})
    server.template("code-interpreter-v1", {"filesystem": {"allow": [grant(libraries, "/libraries")]}})
    url = server.start().url
    environment = {
        "NODE_PATH": str(KIT / "node_modules"), "E2B_API_URL": url, "E2B_SANDBOX_URL": url, "E2B_DOMAIN": "localhost",
        "E2B_API_KEY": server.key,
        "CHART_ENVS": json.dumps({"PYTHONPATH": "/libraries", "MATPLOTLIBRC": "/libraries/matplotlib/mpl-data"})}
    node = subprocess.run([KIT / "node", "--test-reporter=tap", CHECKS / "all.js"], env=environment, text=True,
                          stdout=subprocess.PIPE, stderr=subprocess.STDOUT, timeout=scaled(200))
    print(node.stdout)
    written = sum(len(re.findall(r"^  it\(", file.read_text(), re.MULTILINE)) for file in CHECKS.glob("*.js"))
    assert node.returncode == 0 and f"\n# pass {written}\n" in node.stdout
