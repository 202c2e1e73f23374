"""Preparing a guest, choosing a monitor, and what is said when a piece is missing."""

import gzip
import hashlib
import json
import lzma
import shutil
import struct

import pytest

from microvm_kit import FLAGS, empty_guest, fake_qemu, install

pytestmark = pytest.mark.ways("user-direct")

RELEASE = "6.1.0-made-up"
NEEDS = {"virtio-mmio": "virtio", "virtio": "", "virtio_console": "virtio",
         "vmw_vsock_virtio_transport": "vsock,virtio", "vsock": "", "fuse": "", "unused": ""}
BUILT_IN = ["virtio_blk", "nft_chain_nat", "nft_nat", "nft_log", "nfnetlink_log", "nft_reject_inet"]

# Tells the test what is in the initramfs.
LIST_INITRAMFS = """
    import hashlib
    data, names = open("/machine/initramfs", "rb").read(), []
    while any(data):  # Zeros fill the last page.
        size, name_size = int(data[54:62], 16), int(data[94:102], 16)
        start = (110 + name_size + 3) // 4 * 4
        names.append(data[110:109 + name_size].decode())
        last, data = data[start:start + size], data[(start + size + 3) // 4 * 4:]
    guest.refuse(" ".join(names) + " " + hashlib.sha256(last).hexdigest())
"""


def kernel_package(lab, without=()):
    payload = gzip.compress(b"\x7fELF kernel")
    image = bytearray(2048)
    image[0x1F1], image[0x202:0x206] = 3, b"HdrS"
    struct.pack_into("<H", image, 0x20E, 0x200)
    struct.pack_into("<II", image, 0x248, 0, len(payload))
    image[0x400:0x420] = f"{RELEASE} (a builder)".encode().ljust(32, b"\0")
    shutil.rmtree(lab.cwd / "package", ignore_errors=True)
    lab.write(f"package/boot/vmlinuz-{RELEASE}", bytes(image) + payload)
    modules = f"package/lib/modules/{RELEASE}"
    names = [name for name in NEEDS if name not in without]
    for name in names:
        lab.write(f"{modules}/kernel/{name}.ko.xz", lzma.compress(f"\x7fELF\0depends={NEEDS[name]}\0".encode()))
    lab.write(f"{modules}/modules.order", "".join(f"kernel/{name}.ko\n" for name in names))
    lab.write(f"{modules}/modules.builtin", "".join(f"kernel/{name}.ko\n" for name in BUILT_IN))
    lab.write("package/DEBIAN/control", "Package: k\nVersion: 1\nArchitecture: all\nMaintainer: m\nDescription: d\n")
    lab.unconfined("dpkg-deb", "-Znone", "--build", "package", "kernel.deb").check()
    return "kernel.deb"


def test_a_guest_is_prepared_without_root_and_follows_the_installed_init(lab):
    fake_qemu(lab, LIST_INITRAMFS)
    for source in (kernel_package(lab), f"package/boot/vmlinuz-{RELEASE}"):
        made = lab.sandboxctl("guest", "prepare", "--kernel", source, "--json").json()
        assert (made["kernel"], made["folder"], made["kvm"]) == (RELEASE, str(lab.state / "guest"), False)
    assert (lab.state / "guest/vmlinux").read_bytes() == b"\x7fELF kernel"

    programs = lab.own(shutil.copytree(lab.site.sandboxctl.parent, lab.dir / "programs"))
    for _ in range(2):
        digest = hashlib.sha256((programs / "sandboxctl-init").read_bytes()).hexdigest()
        said = lab.unconfined(programs / "sandboxctl", "run", *FLAGS, "--", "true").stderr
        assert "modules/00-virtio modules/01-virtio_mmio modules/02-virtio_console modules/03-fuse init" in said
        assert digest in said
        with open(programs / "sandboxctl-init", "ab") as init:
            init.write(b"upgraded")

    for source, complaint in ((kernel_package(lab, without=["fuse"]), "lacks the module fuse"),
                              (lab.write("text", "x" * 5000), "neither a .deb package nor"),
                              (lab.write("cut.deb", "!<arch>"), "dpkg-deb exited"), ("absent", "No such file")):
        refused = lab.sandboxctl("guest", "prepare", "--kernel", source)
        assert refused.status == 1 and complaint in refused.stderr
    assert "03-fuse" in lab.run("true", flags=FLAGS).stderr


def test_what_is_missing_is_named_and_no_weaker_tier_is_used(lab):
    def refusal(*flags, **options):
        result = lab.run("touch", "/g/ran", flags=["--tier", "microvm", *flags], **options)
        assert result.status == 125 and not lab.audit_files()
        return result.stderr

    assert "apt-get install qemu-system-x86" in refusal(env={"PATH": "/nowhere"})
    fake_qemu(lab, "guest.behave(7)")
    assert "sandboxctl guest prepare" in refusal()
    empty_guest(lab)
    assert "needs KVM" in refusal() and "--allow-emulation" in refusal()
    (advice,) = [one for one in lab.sandboxctl("doctor", "--json").json()["checks"] if one["name"] == "microvm"]
    assert advice["status"] == "advice" and "needs KVM" in advice["detail"]
    assert lab.sandboxctl("guest", "check").status == 1

    (lab.dir / "guest").chmod(0o777)
    assert "another user can change the guest" in refusal("--allow-emulation")
    (lab.dir / "guest").chmod(0o755)
    lab.write(lab.dir / "guest/manifest", "sandboxctl-guest 2 more words here\n")
    assert "from a newer sandboxctl" in refusal("--allow-emulation")
    empty_guest(lab)
    bounded = {"version": 1, "sandbox": {"workspace": {"max_bytes": 1 << 20}}}
    in_place = ["--project", lab.folder("here"), "--in-place"]
    assert "max_bytes" in refusal("--allow-emulation", *in_place, policy=bounded)

    emulated = lab.run("true", flags=FLAGS)
    assert emulated.status == 7 and "not a security boundary" in emulated.stderr
    assert "not a security boundary" in emulated.audit[0]["sandbox.tier.warning"]


@pytest.mark.ways("root-direct")
@pytest.mark.needs("kvm")
def test_kvm_is_used_only_after_a_boot_check_which_is_remembered(lab):
    empty_guest(lab)
    install(lab, "qemu-system-x86_64", """
        import sys
        assert sys.argv[sys.argv.index("-accel") + 1] == "kvm" and os.access("/dev/kvm", os.R_OK | os.W_OK)
        guest = Guest(range(3, 8))
        guest.behave(7)
    """)
    first = lab.run("true", flags=FLAGS)
    assert first.status == 7 and not first.stderr and "sandbox.tier.warning" not in first.audit[0]
    checks = lab.dir / "guest/boot-checks"
    checks.write_text(checks.read_text().replace(" ok", " it hung"))
    assert "does not work with this host's KVM: it hung" in lab.run("true", flags=FLAGS[:2]).stderr
    assert lab.sandboxctl("guest", "check", "--json").json()["kvm"]
    assert lab.run("true", flags=FLAGS[:2]).status == 7


# As Firecracker's pages on the jailer and on vsock describe them. It notes what it was given, and plays the guest.
JAILER = """
    import argparse, json, socket, sys
    parser = argparse.ArgumentParser(allow_abbrev=False)
    for name in ("id", "exec-file", "uid", "gid"):
        parser.add_argument("--" + name, required=True)
    parser.add_argument("--chroot-base-dir", default="/srv/jailer")
    parser.add_argument("--resource-limit", action="append")
    parser.add_argument("firecracker", nargs="*")
    given = parser.parse_args()
    os.chdir(f"{given.chroot_base_dir}/{os.path.basename(given.exec_file)}/{given.id}/root")
    config = json.load(open("." + given.firecracker[given.firecracker.index("--config-file") + 1]))
    files = {"/" + name: [os.stat(name).st_uid, os.stat(name).st_mode & 0o777] for name in os.listdir()}
    listener = socket.socket(socket.AF_UNIX)
    listener.bind("." + config["vsock"]["uds_path"])
    listener.listen()
    requests, ports = [], []
    while len(ports) < 5:
        connection = listener.accept()[0]
        requests.append(connection.recv(100).decode())
        if len(requests) <= 2:  # Nothing listens in the guest yet.
            connection.close()
            continue
        connection.sendall(b"OK %d\\n" % (1073741824 + len(ports)))
        ports.append(connection.detach())
    json.dump({"jailer": vars(given), "config": config, "files": files, "requests": requests,
               "interfaces": socket.if_nameindex()}, open(RECORD, "w"))
    guest = Guest(ports)
    guest.behave(7)
"""

# Of each object in the API's FullVmConfiguration that is used: what it requires, and what else it may have.
SPECIFICATION = {
    "boot-source": ({"kernel_image_path": str}, {"boot_args": str, "initrd_path": str}),
    "drives": ({"drive_id": str, "is_root_device": bool, "is_read_only": bool, "path_on_host": str}, {}),
    "machine-config": ({"vcpu_count": int, "mem_size_mib": int}, {"smt": bool, "track_dirty_pages": bool}),
    "vsock": ({"guest_cid": int, "uds_path": str}, {}),
}


@pytest.mark.ways("root-direct")
@pytest.mark.needs("kvm")
def test_firecracker_is_started_and_reached_as_its_documentation_says(lab):
    empty_guest(lab)
    fake_qemu(lab, "guest.behave(8)")
    firecracker = install(lab, "firecracker", "")
    assert lab.run("true", flags=FLAGS).status == 8  # Never without its jailer.
    install(lab, "jailer", f"\n    RECORD = '{lab.dir}/record'" + JAILER)
    policy = {"version": 1, "sandbox": {"workspace": {"max_bytes": 1 << 20}, "resources": {"memory_mb": 512}}}
    assert lab.run("true", policy=policy, flags=FLAGS[:2]).status == 7

    record = json.loads((lab.dir / "record").read_text())
    jailer, config, files = record["jailer"], record["config"], record["files"]
    assert jailer["exec_file"] == str(firecracker) and jailer["id"].isalnum() and "0" != jailer["uid"] == jailer["gid"]
    assert "--no-api" in jailer["firecracker"] and [name for _, name in record["interfaces"]] == ["lo"]
    assert set(config) == set(SPECIFICATION)
    for name, (required, optional) in SPECIFICATION.items():
        for one in config[name] if name == "drives" else [config[name]]:
            assert required.items() <= {key: type(one[key]) for key in one}.items() <= (required | optional).items()
    assert config["vsock"]["guest_cid"] >= 3 and config["machine-config"]["vcpu_count"] in (1, *range(2, 33, 2))
    assert 512 < config["machine-config"]["mem_size_mib"] < 1024
    assert config["boot-source"]["boot_args"].endswith("-- guest vsock")
    assert files[config["boot-source"]["kernel_image_path"]] == [0, 0o444]
    for path in (config["boot-source"]["initrd_path"], config["drives"][0]["path_on_host"]):
        assert files[path] == [int(jailer["uid"]), 0o600]
    assert record["requests"] == [f"CONNECT {port}\n" for port in (1024, 1024, 1024, 1025, 1026, 1027, 1028)]
    assert "not yet run on hardware" in lab.sandboxctl("doctor").stdout
