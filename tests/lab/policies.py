"""Policies to run under."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

CHECKOUT = Path(__file__).resolve().parents[2]
REFERENCE_POLICY = CHECKOUT / "examples/policies/invoice-analysis.yaml"
CGROUP_WAIVER = "sandbox.resources.cpu_millis,sandbox.resources.memory_mb,sandbox.resources.pids_max"

Document = dict[str, Any]


@dataclass(frozen=True)
class Policy:
    """A policy file, and what a run under it gives to --allow-unenforced."""

    path: Path
    waiver: str = ""

    def __fspath__(self) -> str:
        return str(self.path)


def reference_document() -> Document:
    """The reference policy, to change and give to Lab.reference_policy."""
    document: Document = yaml.safe_load(REFERENCE_POLICY.read_text())
    return document


def allow(*routes: str | Document, scheme: str = "https", **network: Any) -> Document:
    """A policy of these routes alone. A string is a host; keywords are further keys of `network`."""
    rules = [{"host": route} if isinstance(route, str) else route for route in routes]
    return {"network": {scheme: {"allow": rules}, **network}}


def to_yaml(document: Document) -> str:
    return str(yaml.safe_dump(document, sort_keys=False))
