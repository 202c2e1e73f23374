"""Stand-ins for a microVM's monitor. sandboxctl finds them on PATH, and confines them as it would the real one."""

import textwrap
from pathlib import Path

FLAGS = ["--tier", "microvm", "--allow-emulation"]
GUEST_FILES = ("vmlinuz", "vmlinux", "modules-serial.cpio", "modules-vsock.cpio")


def install(lab, name, source):
    """Puts a Python program, which can use all of fake_guest.py, first on the caller's PATH."""
    folder = lab.dir / "tools/bin"
    if not lab.env["PATH"].startswith(str(folder)):
        lab.env["PATH"] = f"{folder}:{lab.env['PATH']}"
    text = Path(__file__).with_name("fake_guest.py").read_text()
    return lab.write(folder / name, f"#!/usr/bin/python3 -IS\n{text}\n{textwrap.dedent(source)}", 0o755)


def empty_guest(lab):
    """A prepared guest that only a stand-in can boot."""
    for name in GUEST_FILES:
        lab.write(lab.dir / "guest" / name, "")
    lab.write(lab.dir / "guest/manifest", "sandboxctl-guest 1 6.1.0-fake\n")
    lab.env["SANDBOXCTL_GUEST"] = str(lab.dir / "guest")


def fake_qemu(lab, behaviour):
    """`behaviour` is Python with `guest` at hand. KVM does not work with this QEMU."""
    install(lab, "qemu-system-x86_64", "import sys\n"
            "if 'kvm' in sys.argv: sys.exit('no KVM in this QEMU')\n"
            f"guest = Guest(range(3, 8))\n{textwrap.dedent(behaviour)}\nwait()\n")
