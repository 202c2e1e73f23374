"""From spawn to exit: `sandboxctl run --tier microvm -- true`, beside a bare boot of the same kernel."""

import subprocess
from pathlib import Path

from lab import Lab

from .figures import at_most, judge, show
from .start import time_starts

# The bare guest's whole user space.
BARE_INIT = "#include <sys/reboot.h>\nint main(void) { return reboot(RB_AUTOBOOT); }\n"

# The kernel options by which a run shortens the boot itself.
SHORTCUTS = ("initcall_blacklist=", "noreplace-smp", "8250.nr_uarts=")


def bare_initramfs(lab: Lab) -> Path:
    program = lab.dir / "bare-init"
    subprocess.run(["g++", "-x", "c", "-Os", "-s", "-static", "-o", program, "-"], input=BARE_INIT, text=True,
                   check=True)
    content = program.read_bytes()
    fields = (0, 0o100755, 0, 0, 1, 0, len(content), 0, 0, 0, 0, len("init") + 1, 0)
    header = "070701" + "".join(f"{field:08x}" for field in fields) + "init\0\0"
    return lab.write("bare-initramfs", header.encode() + content + bytes(-len(content) % 4))


def bare_boot(lab: Lab) -> tuple[list[str], str]:
    """The machine and kernel options of a real run, without its devices and its confinement; and its accelerator."""
    run = lab.start("sh", "-c", "echo; read line", policy=lab.reference_policy())
    run.read_line(300)
    words = Path(f"/proc/{run.program('qemu-system-x86_64')}/cmdline").read_text().split("\0")
    run.finish("\n").check()
    options = dict(zip(words, words[1:]))
    kernel = lab.site.guest / ("vmlinuz" if options["-accel"] == "kvm" else "vmlinux")
    kept = [word for name in ("-machine", "-accel", "-cpu", "-smp", "-m", "-append") for word in (name, options[name])]
    return [words[0], "-nodefaults", "-no-user-config", "-no-reboot", "-display", "none", "-serial", "null", *kept,
            "-kernel", str(kernel), "-initrd", str(bare_initramfs(lab))], options["-accel"]


def without_shortcuts(boot: list[str]) -> list[str]:
    at = boot.index("-append") + 1
    return [*boot[:at], " ".join(word for word in boot[at].split() if not word.startswith(SHORTCUTS)), *boot[at + 1:]]


def measure(lab: Lab, starts: int) -> None:
    bare, accelerator = bare_boot(lab)
    samples = time_starts(lab, {"bare boot": without_shortcuts(bare), "with our shortcuts": bare}, starts)
    how = "with KVM" if accelerator == "kvm" else "EMULATED"
    medians = show(f"MicroVM start, in ms: `true` under the reference policy, QEMU {how} ({lab.way})", samples)
    judge(f"start ({lab.way}, {how})", "a bare boot", medians["sandboxctl"] / medians["bare boot"], at_most(1.2))
    print(f"  and {medians['sandboxctl'] / medians['with our shortcuts']:.2f} times a boot with its own shortcuts")
