"""What the tests of presets share: `init`, and the npm packages that `make test-clients` installs."""

import json

from lab.policies import CHECKOUT

PACKAGES = CHECKOUT / "build/clients/node_modules"


def init(lab, *arguments):
    """Runs `sandboxctl init`, and gives the policy, which has no warning, needs no waiver and holds no secret."""
    lab.sandboxctl("init", *arguments).check()
    policy = lab.cwd / "policy.yaml"
    report = json.loads(lab.sandboxctl("policy", "check", "--json", policy).check().stdout)
    assert report["warnings"] == []
    assert not [secret for secret in lab.secrets if secret in policy.read_text()]
    return policy


def install_packages(lab):
    """Lays the packages out as a global install under nvm would, puts that on PATH, and gives its node_modules."""
    assert PACKAGES.is_dir(), "run `make test-clients`, which installs them"
    prefix = lab.home / ".nvm/versions/node/v20"
    packages, commands = lab.folder(prefix / "lib/node_modules"), lab.folder(prefix / "bin")
    lab.mount(PACKAGES, packages)
    # Claude Code's install script, which is not run, would put this program in place of a stub.
    claude = min(PACKAGES.glob("@anthropic-ai/claude-code-linux-*/claude"), key=lambda path: len(str(path)))
    (commands / "claude").symlink_to(f"../lib/node_modules/{claude.relative_to(PACKAGES)}")
    (commands / "codex").symlink_to("../lib/node_modules/@openai/codex/bin/codex.js")
    lab.env["PATH"] = f"{commands}:{lab.env['PATH']}"
    return packages
