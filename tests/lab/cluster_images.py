"""The test cluster's images, made from this machine's own files, as archives that containerd imports."""

import hashlib
import io
import json
import os
import subprocess
import tarfile
import tempfile
from collections.abc import Mapping
from pathlib import Path

PAUSE = "images.test/pause:1"
PAUSE_VOLUME = "/a volume"  # containerd mounts it in a container of that image.
OURS = "images.test/sandboxctl:1"
WORKLOAD = "images.test/workload:1"

_PACKAGES = ("python3", "coreutils", "dash", "bash", "curl", "grep", "sed", "libc-bin", "netbase")
_LEFT_OUT = ("/usr/share/doc", "/usr/share/man", "/usr/share/locale", "/usr/share/info")


def write_image(archive: Path, name: str, files: Mapping[str, Path], command: list[str], *volumes: str) -> None:
    """`files` gives the file, link or folder of this machine for each path in the image."""
    with tempfile.TemporaryFile(dir=archive.parent) as layer, tarfile.open(archive, "w") as outer:
        with tarfile.open(fileobj=layer, mode="w") as inner:
            for inside, source in sorted(files.items()):
                inner.add(source, inside.lstrip("/"), recursive=False)
        entry = tarfile.TarInfo("layer.tar")
        entry.size = layer.tell()
        layer.seek(0)
        digest = hashlib.sha256(layer.read()).hexdigest()
        layer.seek(0)
        outer.addfile(entry, layer)
        architecture = subprocess.check_output(["dpkg", "--print-architecture"], text=True).strip()
        for file, document in (
                ("config.json", {"architecture": architecture, "os": "linux",
                                 "config": {"Entrypoint": command, "Volumes": {path: {} for path in volumes}},
                                 "rootfs": {"type": "layers", "diff_ids": [f"sha256:{digest}"]}}),
                ("manifest.json", [{"Config": "config.json", "RepoTags": [name], "Layers": ["layer.tar"]}])):
            text = json.dumps(document).encode()
            entry = tarfile.TarInfo(file)
            entry.size = len(text)
            outer.addfile(entry, io.BytesIO(text))


def _with_dependencies(wanted: tuple[str, ...]) -> set[str]:
    listing = subprocess.check_output(["dpkg-query", "-W", "-f", "${Package} ${Depends},${Pre-Depends}\n"], text=True)
    needs = {name: [one.split()[0].split(":")[0] for one in rest.split(",") if one.strip()]
             for name, rest in (line.split(" ", 1) for line in listing.splitlines())}
    found, waiting = set(), list(wanted)
    while waiting:
        if (name := waiting.pop()) in needs and name not in found:
            found.add(name)
            waiting += needs[name]
    return found


def workload_files() -> dict[str, Path]:
    """A small Debian with Python and curl."""
    listed = subprocess.check_output(["dpkg-query", "-L", *_with_dependencies(_PACKAGES)], text=True).splitlines()
    paths = {os.path.join(os.path.realpath(os.path.dirname(path)), os.path.basename(path)) for path in listed
             if path.startswith("/") and path != "/." and not path.startswith(_LEFT_OUT) and os.path.lexists(path)}
    for source in [path for path in paths if path.endswith(".py")]:
        paths.update(map(str, Path(source).parent.glob(f"__pycache__/{Path(source).stem}.*.pyc")))
    return {path: Path(path) for path in paths}


def write_all(folder: Path, cache: Path, programs: Path) -> None:
    folder.mkdir()
    write_image(folder / "pause.tar", PAUSE, {"/busybox": Path("/bin/busybox")}, ["/busybox", "sleep", "inf"],
                PAUSE_VOLUME)
    ours = {f"/usr/local/bin/{program.name}": program for program in programs.glob("sandboxctl-pod")}
    write_image(folder / "ours.tar", OURS, ours, [])
    if not (kept := cache / "workload.tar").exists():
        write_image(cache / "workload.new", WORKLOAD, workload_files(), [])
        (cache / "workload.new").rename(kept)
    (folder / "workload.tar").symlink_to(kept)
