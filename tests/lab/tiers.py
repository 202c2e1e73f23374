"""What the lab needs to know of each tier."""

from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    from .lab import Lab

Tier = Literal["container", "gvisor", "microvm"]
TIERS: tuple[Tier, ...] = ("container", "gvisor", "microvm")

# What `run` gets, and the programs without which a tier's tests are listed as untested.
FLAGS: dict[Tier, list[str]] = {
    "container": [], "gvisor": ["--tier", "gvisor"], "microvm": ["--tier", "microvm", "--allow-emulation"]}
PROGRAMS = {"container": [], "gvisor": ["runsc"], "microvm": ["qemu-system-x86_64"]}


def prepare(lab: "Lab", tier: Tier) -> None:
    """Gives the lab's caller what the tier needs besides its programs. It is called before each run on the tier."""
    if tier == "microvm":
        lab.env.setdefault("SANDBOXCTL_GUEST", str(lab.site.guest))
