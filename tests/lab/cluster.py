"""A real Kubernetes cluster of one node, in the lab's network namespace and in further namespaces of its own."""

import json
import os
import secrets
import ssl
import subprocess
import time
import urllib.error
import urllib.request
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any

from . import cgroups, cluster_images
from .errors import LabError
from .network import HOST_V4
from .policies import CHECKOUT
from .timing import scaled, wait_until

if TYPE_CHECKING:
    from .site import Site

KIT = Path(os.environ.get("LAB_CLUSTER_KIT", CHECKOUT / "build/cluster"))
SERVER = f"https://{HOST_V4}:6443"
NAMESPACE = "sandboxes"
WIRED_CLASS = "gvisor-wired"  # Its pods have an interface on the bridge. Those of "gvisor" have none.
_BRIDGE = "lab-pods"

_CONTAINERD = """
version = 2
root = "{folder}/containerd"
disabled_plugins = ["io.containerd.internal.v1.opt", "io.containerd.snapshotter.v1.aufs"]
[plugins."io.containerd.grpc.v1.cri"]
  sandbox_image = "{pause}"
  restrict_oom_score_adj = true
  disable_apparmor = true
  cni = {{ bin_dir = "/usr/lib/cni", conf_dir = "{folder}/cni" }}
[plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc]
  runtime_type = "io.containerd.runc.v2"
[plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runsc]
  runtime_type = "io.containerd.runc.v2"
  options = {{ BinaryName = "{checkout}/tests/cluster/runsc-for-containerd", Root = "/run/runsc" }}
[plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runsc-wired]
  runtime_type = "io.containerd.runc.v2"
  options = {{ BinaryName = "{checkout}/tests/cluster/runsc-with-interface", Root = "/run/runsc" }}
"""

# This plugin ignores every NetworkPolicy, as some real ones do.
_NETWORK = {"cniVersion": "0.4.0", "name": "pods", "plugins": [
    {"type": "bridge", "bridge": _BRIDGE, "isDefaultGateway": True,
     "ipam": {"type": "host-local", "subnet": "10.244.0.0/24"}}]}


def host_settings() -> dict[str, str]:
    """What a kubelet or a container runtime might change for the whole machine."""
    files = [file for pattern in ("vm/overcommit_*", "vm/panic_on_oom", "vm/swappiness", "vm/max_map_count",
                                  "kernel/panic*", "kernel/keys/*", "kernel/pid_max", "kernel/hostname",
                                  "fs/inotify/*", "fs/file-max") for file in Path("/proc/sys").glob(pattern)]
    folders = ["/var/lib/kubelet", "/var/lib/cni", "/var/log/pods", "/opt/containerd", "/usr/libexec/kubernetes"]
    groups = [*Path("/sys/fs/cgroup").glob("kubepods*"), *Path("/sys/fs/cgroup").glob("*/kubepods*")]
    return {**{str(file): file.read_text() for file in files},
            **{str(path): "exists" for path in (*map(Path, folders), *groups) if path.exists()}}


def _own_hierarchies() -> dict[str, Path]:
    """This process's group in each version 1 hierarchy, by its controllers."""
    lines = (line.split(":", 2) for line in Path("/proc/self/cgroup").read_text().splitlines())
    return {controllers: Path("/sys/fs/cgroup", controllers.removeprefix("name="), path[1:])
            for _, controllers, path in lines if controllers}


class Cluster:
    """Closing it raises LabError if it changed a setting of the host's, or left a cgroup."""

    _node: subprocess.Popen[bytes]
    _tls: ssl.SSLContext

    def __init__(self, site: "Site") -> None:
        if not site.started_by_root or not (KIT / "conda/bin/kubelet").exists():
            raise LabError("the cluster needs root, and its programs: run `make test-cluster` as root")
        self.site = site
        self.folder = site.folder / "cluster"
        self.folder.mkdir(0o700)
        self._token = secrets.token_hex(16)
        self.settings_before = host_settings()
        self._path = f"{KIT}/conda/bin:{KIT}/debian/usr/bin:{KIT}/debian/usr/sbin:/usr/sbin:/usr/bin:/sbin:/bin"
        with ExitStack() as self._undo:
            self._undo.callback(self._check_host)
            self._write_files()
            self._start()
            self._install_chart()
            self._undo = self._undo.pop_all()

    def close(self) -> None:
        self._undo.close()

    @property
    def pid(self) -> int:
        """A process in the node's mount namespace."""
        return self._node.pid

    def api(self, path: str, body: Any = None, method: str | None = None) -> Any:
        """A request as the cluster's administrator."""
        kind = "application/merge-patch+json" if method == "PATCH" else "application/json"
        request = urllib.request.Request(SERVER + path, None if body is None else json.dumps(body).encode(),
                                         {"Authorization": f"Bearer {self._token}", "Content-Type": kind},
                                         method=method)
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}),
                                             urllib.request.HTTPSHandler(context=self._tls))
        try:
            with opener.open(request, timeout=scaled(30)) as reply:
                return json.load(reply) if "json" in reply.headers.get_content_type() else reply.read().decode()
        except urllib.error.HTTPError as refusal:
            raise LabError(f"{path}: {refusal.code} {refusal.read().decode()[:2000]}") from None

    def tool(self, *command: str | Path, input: str | None = None) -> str:
        """Runs kubectl or helm as the administrator."""
        done = subprocess.run(command, input=input, text=True, capture_output=True, env={
            "PATH": self._path, "KUBECONFIG": str(self.folder / "admin.yaml"), "HOME": str(self.folder)})
        if done.returncode != 0:
            raise LabError(f"{command}: {done.stderr}")
        return done.stdout

    def chart(self, *options: str) -> str:
        return self.tool("helm", "template", "sandboxctl", CHECKOUT / "deploy/chart", "--set",
                         f"image={cluster_images.OURS}", *options)

    def pods(self, namespace: str = NAMESPACE) -> list[Any]:
        return list(self.api(f"/api/v1/namespaces/{namespace}/pods")["items"])

    def kubeconfig(self, user: dict[str, Any], **context: str) -> str:
        return json.dumps({
            "apiVersion": "v1", "kind": "Config", "current-context": "lab", "users": [{"name": "lab", "user": user}],
            "contexts": [{"name": "lab", "context": {"cluster": "lab", "user": "lab", **context}}],
            "clusters": [{"name": "lab", "cluster": {"server": SERVER,
                                                     "certificate-authority": str(self.site.authority.file)}}]})

    def await_(self, what: str, condition: Callable[[], object], seconds: float = 120) -> None:
        def holds() -> bool:
            if self._node.poll() is not None:
                raise LabError(f"the cluster ended before {what}:\n{self.logs()}")
            time.sleep(0.3)
            try:
                return bool(condition())
            except (OSError, LabError):
                return False

        if not wait_until(holds, seconds):
            raise LabError(f"the cluster never had {what}:\n{self.logs()}")

    def logs(self) -> str:
        return "\n".join(f"{log.name}: {log.read_text(errors='replace')[-600:]}" for log in self.folder.glob("*.log"))

    def _write_files(self) -> None:
        authority = self.site.authority
        self._tls = ssl.create_default_context(cafile=authority.file)
        (self.folder / "cni").mkdir()
        for name, content in {
            "ca.pem": authority.file.read_text(),
            "server.pem": authority.issue(HOST_V4).read_text(),
            "admin.pem": b"".join(authority.issue_client("admin")).decode(),
            "tokens.csv": f"{self._token},admin,admin,system:masters\n",
            "admin.yaml": self.kubeconfig({"token": self._token}),
            "containerd.toml": _CONTAINERD.format(folder=self.folder, pause=cluster_images.PAUSE, checkout=CHECKOUT),
            "cni/pods.conflist": json.dumps(_NETWORK),
            "kubelet.yaml": json.dumps({
                "apiVersion": "kubelet.config.k8s.io/v1beta1", "kind": "KubeletConfiguration", "address": HOST_V4,
                "containerRuntimeEndpoint": "unix:///run/containerd/containerd.sock", "cgroupDriver": "cgroupfs",
                "featureGates": {"KubeletInUserNamespace": True}, "failCgroupV1": False, "failSwapOn": False,
                "oomScoreAdj": 0, "makeIPTablesUtilChains": False, "volumePluginDir": "/run/volume-plugins",
                "authentication": {"x509": {"clientCAFile": "ca.pem"}}, "authorization": {"mode": "AlwaysAllow"},
                "evictionHard": {"memory.available": "1Mi"}, "imageGCHighThresholdPercent": 100,
                "resolvConf": ""}),
        }.items():
            (self.folder / name).write_text(content)
        self.tool("openssl", "genrsa", "-out", self.folder / "accounts.key", "2048")
        cluster_images.write_all(self.folder / "images", KIT, self.site.sandboxctl.parent)

    def _make_cgroups(self, hierarchies: dict[str, Path]) -> None:
        name = f"{self.site.folder.name}-cluster"
        self.cgroup = self.site.cgroup.child(name) if cgroups.unified() else cgroups.Cgroup(
            list(hierarchies.values())).child(name)
        self._undo.callback(self.cgroup.remove)
        for folder in self.cgroup.folders if "cpuset" in hierarchies else []:
            for file in ("cpuset.cpus", "cpuset.mems"):
                if (folder / file).exists():
                    (folder / file).write_text((folder.parent / file).read_text())

    def _start(self) -> None:
        hierarchies = {} if cgroups.unified() else _own_hierarchies()
        self._make_cgroups(hierarchies)
        with open(self.folder / "node.log", "w") as log:
            self._node = subprocess.Popen(
                ["unshare", "--mount", "--pid", "--cgroup", "--ipc", "--uts", "--kill-child", "--mount-proc",
                 CHECKOUT / "tests/cluster/node", *hierarchies],
                cwd=self.folder, env={"PATH": self._path, "NODE_ADDRESS": HOST_V4, "GOGC": "400"}, bufsize=0,
                stdin=subprocess.PIPE, stdout=log, stderr=log, preexec_fn=self.cgroup.join, start_new_session=True)
        self._undo.callback(self._stop)
        self.await_("an API server", lambda: self.api("/readyz") == "ok")
        assert self._node.stdin
        self._node.stdin.write(b"\n")
        for name, handler in (("gvisor", "runsc"), (WIRED_CLASS, "runsc-wired"), ("runc", "runc")):
            self.api("/apis/node.k8s.io/v1/runtimeclasses", {"metadata": {"name": name}, "handler": handler})
        self.await_("a ready node", lambda: any(
            (one["type"], one["status"]) == ("Ready", "True")
            for one in self.api("/api/v1/nodes/node")["status"]["conditions"]))

    def _install_chart(self) -> None:
        """Sandboxes are then made as the chart's service account, so the tests show that its rights are enough."""
        self.tool("kubectl", "create", "--filename", "-", input=self.chart("--set", "server.enabled=false"))
        self.operator_token: str = self.api("/api/v1/namespaces/default/serviceaccounts/sandboxctl/token",
                                            {"spec": {"expirationSeconds": 86400}})["status"]["token"]
        self.await_("its canaries", lambda: {"node", "pod"} == {
            pod["metadata"]["labels"]["sandboxctl/canary"] for pod in self.pods(f"{NAMESPACE}-canaries")
            if any(container["ready"] for container in pod["status"].get("containerStatuses", []))})

    def _stop(self) -> None:
        assert self._node.stdin
        self._node.stdin.close()
        try:
            self._node.wait(scaled(20))
        except subprocess.TimeoutExpired:
            self._node.kill()
            self._node.wait()
        subprocess.run(["ip", "link", "delete", _BRIDGE], env={"PATH": self._path}, capture_output=True)

    def _check_host(self) -> None:
        if changed := set(host_settings().items()) ^ set(self.settings_before.items()):
            raise LabError(f"the cluster changed the host: {sorted(changed)}")
        if left := [folder for folder in getattr(self, "cgroup", cgroups.Cgroup([])).folders if folder.exists()]:
            raise LabError(f"the cluster left cgroups: {left}")
