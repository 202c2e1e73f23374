"""Images that the tests build themselves, in each form that `image import` takes."""

import gzip
import hashlib
import io
import json
import platform
import shutil
import tarfile
from pathlib import Path

from lab.lab import PATH

ARCHITECTURE = {"x86_64": "amd64", "aarch64": "arm64"}[platform.machine()]
MANIFEST = "application/vnd.oci.image.manifest.v1+json"
INDEX = "application/vnd.oci.image.index.v1+json"
APPLETS = "sh cat echo env find grep id ls pwd readlink sort stat touch true".split()


def member(name, content=b"", **fields):
    """A regular file, unless `type` says otherwise."""
    content = content.encode() if isinstance(content, str) else content
    info = tarfile.TarInfo(name)
    for field, value in {"size": len(content), **fields}.items():
        setattr(info, field, value)
    return info, content


def folder(name, **fields):
    return member(name, type=tarfile.DIRTYPE, **{"mode": 0o755, **fields})


def link(name, target):
    return member(name, type=tarfile.SYMTYPE, linkname=str(target))


def hard_link(name, target):
    return member(name, type=tarfile.LNKTYPE, linkname=str(target))


def tar(*members):
    out = io.BytesIO()
    with tarfile.open(fileobj=out, mode="w") as archive:
        for info, content in members:
            archive.addfile(info, io.BytesIO(content))
    return out.getvalue()


def busybox():
    """The members of a root with a shell, and with /bin a link as in most distributions."""
    program = Path(shutil.which("busybox", path=PATH)).read_bytes()
    return [member("usr/bin/busybox", program, mode=0o755), link("bin", "usr/bin"),
            *(link(f"bin/{name}", "busybox") for name in APPLETS)]


def digest(data):
    return "sha256:" + hashlib.sha256(data).hexdigest()


def configuration(layers, architecture=ARCHITECTURE, **settings):
    return json.dumps({"os": "linux", "architecture": architecture, "config": settings,
                       "rootfs": {"type": "layers", "diff_ids": [digest(layer) for layer in layers]}}).encode()


class Layout:
    """An OCI layout. Each of the first three methods gives a descriptor."""

    def __init__(self):
        self.files = {"oci-layout": b'{"imageLayoutVersion": "1.0.0"}'}

    def blob(self, data, media_type):
        self.files["blobs/" + digest(data).replace(":", "/")] = data
        return {"mediaType": media_type, "digest": digest(data), "size": len(data)}

    def image(self, layers, config=None, compress=lambda layer: gzip.compress(layer, 1)):
        config = self.blob(config or configuration(layers), "application/vnd.oci.image.config.v1+json")
        blobs = [self.blob(compress(layer), "application/vnd.oci.image.layer.v1.tar+gzip") for layer in layers]
        return self.blob(json.dumps({"schemaVersion": 2, "mediaType": MANIFEST, "config": config,
                                     "layers": blobs}).encode(), MANIFEST)

    def index(self, **architectures):
        listed = [{**image, "platform": {"os": "linux", "architecture": name}} for name, image in architectures.items()]
        return self.blob(json.dumps({"schemaVersion": 2, "mediaType": INDEX, "manifests": listed}).encode(), INDEX)

    def tag(self, **descriptors):
        listed = [{**one, "annotations": {"org.opencontainers.image.ref.name": name}}
                  for name, one in descriptors.items()]
        self.files["index.json"] = json.dumps({"schemaVersion": 2, "manifests": listed}).encode()
        return self

    def archive(self):
        return tar(*(member(name, data) for name, data in self.files.items()))

    def write(self, lab, name):
        for path, data in self.files.items():
            lab.write(f"{name}/{path}", data)
        return lab.cwd / name


def layout_of(*layers, **settings):
    layout = Layout()
    return layout.tag(latest=layout.image(layers, configuration(layers, **settings)))


def docker_archive(layers, config):
    """As `docker save` wrote it before version 25, with a link for a layer that comes again."""
    name = digest(config).removeprefix("sha256:") + ".json"
    paths = [f"{number}/layer.tar" for number in range(len(layers))]
    firsts = [paths[layers.index(layer)] for layer in layers]
    members = [member(path, layer) if first == path else link(path, f"../{first}")
               for path, first, layer in zip(paths, firsts, layers)]
    manifest = [{"Config": name, "RepoTags": ["lab/app:latest"], "Layers": paths}]
    return tar(*members, member(name, config), member("manifest.json", json.dumps(manifest)))


def import_image(lab, name, source, *flags, **options):
    """`source` is a path, a reference, or the bytes of an archive."""
    if isinstance(source, bytes):
        source = lab.write(f"{name}.tar", source)
    return lab.sandboxctl("image", "import", name, source, *flags, **options)


def shell_in(lab, image, script, *flags, **options):
    return lab.run("sh", "-ec", script, flags=["--image", image, *flags], **options)


def stored(lab):
    """How many roots the store holds, and how many folders of unfinished work."""
    return [len(list(lab.state.glob(f"images/{kind}/*"))) for kind in ("roots", "work")]
