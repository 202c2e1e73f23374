"""Replicas of `serve` on the test cluster: as processes that share a state directory, or as the chart's pods."""

import copy
import dataclasses
import json
import os
import re
import signal
import subprocess
from contextlib import suppress
from pathlib import Path

import pytest
import yaml
from oversight_kit import Served, Tenant
from serve_kit import Server

from lab import descendants, scaled, wait_until
from lab.cluster import NAMESPACE
from lab.cluster_images import write_image

RECORDS = f"{NAMESPACE}-records"
CONFIG_MAPS = f"/api/v1/namespaces/{RECORDS}/configmaps"
LEASES = f"/apis/coordination.k8s.io/v1/namespaces/{RECORDS}/leases"
LEASE_SECONDS = round(scaled(12))


def apply(cluster, manifests):
    cluster.tool("kubectl", "apply", "--filename", "-", input=manifests)


def eventually(condition, seconds=15):
    assert wait_until(condition, seconds), condition


class Replica(Served):
    def __init__(self, group, *flags, **options):
        self.lab, self.group = group.lab, group
        self.server = copy.copy(group.server)
        self.process = self.server.start("--allow-shared-kernel", "--peer-listen", "127.0.0.1:0", "--lease-seconds",
                                         str(LEASE_SECONDS), *flags, **options).process
        self.port = self.server.port
        said = os.read(self.process.stderr.fileno(), 65536).decode()
        self.name, self.peer_port = re.search(r"this is the replica (\w+), on port (\d+)", said).groups()

    def __call__(self, what):
        """The same Tenant or Box, through this replica."""
        if isinstance(what, Tenant):
            tenant = copy.copy(what)
            tenant.served = self
            return tenant
        return dataclasses.replace(what, tenant=self(what.tenant))

    def pods(self):
        return [pod for pod in self.group.cluster.pods()
                if pod["metadata"]["labels"]["sandboxctl/replica"] == self.name]

    def helpers(self, *names):
        """The pids of its own children that are one of these programs."""
        children = Path(f"/proc/{self.process.pid}/task/{self.process.pid}/children").read_text().split()
        wanted = {f"sandboxctl-{name}"[:15] for name in names}
        return {int(pid) for pid in children if Path(f"/proc/{pid}/comm").read_text().strip() in wanted}

    def signal_all(self, number):
        """As when its machine stops: no process gets to clear up after another."""
        pids = [self.process.pid, *descendants(self.process.pid)]
        for one in (signal.SIGSTOP, number):
            for pid in pids:
                with suppress(ProcessLookupError):
                    os.kill(pid, one)


class Group:
    """They log in as the chart's service account, so the tests show that its rights are enough."""

    def __init__(self, lab):
        self.lab, self.cluster = lab, lab.site.cluster
        apply(self.cluster, self.cluster.chart("--show-only", "templates/records.yaml"))
        lab.tier_flags("kubernetes")
        lab.env["SANDBOXCTL_KUBE_RECORDS_NAMESPACE"] = RECORDS
        self.server = Server(lab)
        self.replicas = []

    def start(self, *flags, **options):
        self.replicas.append(Replica(self, *flags, **options))
        return self.replicas[-1]

    def records(self, kind):
        return {one["metadata"]["name"].removeprefix(f"{kind}-"): one
                for one in self.cluster.api(f"{CONFIG_MAPS}?labelSelector=sandboxctl/record={kind}")["items"]}

    def leases(self):
        return {one["spec"]["holderIdentity"] for one in self.cluster.api(LEASES)["items"]}

    def account(self, name):
        """The environment of another account with the same rights, and the path of its binding for the records."""
        self.cluster.api("/api/v1/namespaces/default/serviceaccounts", {"metadata": {"name": name}})
        for namespace in (NAMESPACE, f"{NAMESPACE}-canaries", RECORDS):
            bindings = f"/apis/rbac.authorization.k8s.io/v1/namespaces/{namespace}/rolebindings"
            self.cluster.api(bindings, {
                "metadata": {"name": name}, "roleRef": {"kind": "Role", "name": "sandboxctl"},
                "subjects": [{"kind": "ServiceAccount", "name": name, "namespace": "default"}]})
        token = self.cluster.api(f"/api/v1/namespaces/default/serviceaccounts/{name}/token", {})["status"]["token"]
        config = self.lab.write(self.lab.home / name, self.cluster.kubeconfig({"token": token}, namespace=NAMESPACE))
        return {"KUBECONFIG": str(config)}, f"{bindings}/{name}"

    def slow_login(self, seconds):
        """An environment whose every request runs an exec plugin, and a function that slows that for one clerk."""
        answer = json.dumps({"apiVersion": "client.authentication.k8s.io/v1", "kind": "ExecCredential", "status": {
            "token": self.cluster.operator_token, "expirationTimestamp": "2001-01-01T00:00:00Z"}})
        home = self.lab.home
        plugin = self.lab.write(home / "plugin", f"#!/bin/sh\n[ ! -e {home}/slow-$PPID ] || sleep {seconds}\n"
                                                 f"echo '{answer}'\n", 0o755)
        config = self.lab.write(home / "slow", self.cluster.kubeconfig({"exec": {
            "apiVersion": "client.authentication.k8s.io/v1", "command": str(plugin)}}, namespace=NAMESPACE))
        return {"KUBECONFIG": str(config)}, lambda pid: self.lab.write(home / f"slow-{pid}", "")

    def close(self):
        try:
            running = [replica for replica in self.replicas if replica.process.poll() is None]
            for replica in set(self.replicas) - set(running):
                replica.process.stop()
                print(f"{replica.name} said: {replica.process.output[1].decode()}")
            stopped = [replica.server.stop() for replica in running]
            assert all(one.status == 0 for one in stopped), stopped
        finally:
            for collection in (CONFIG_MAPS, LEASES):
                self.cluster.api(collection, method="DELETE")


@pytest.fixture(name="group")
def group_fixture(lab):
    made = Group(lab)
    yield made
    made.close()


def states(tenant):
    return {one["sandboxID"]: one["state"] for one in tenant.call("GET", "/v2/sandboxes").json()}


def act(box, action, **body):
    return box.tenant.call("POST", f"/sandboxes/{box.id}/{action}", body)


def resume(box):
    """Once its workspace is free."""
    def is_resumed():
        with act(box, "connect", timeout=600) as answer:
            assert answer.status in (201, 409), answer.text
            return answer.status == 201

    eventually(is_resumed)
    return box


def import_server_image(cluster, programs, name):
    """Our programs and the libraries that they load, as deploy/Containerfile has them."""
    files = {f"/usr/local/bin/{program.name}": program for program in programs.iterdir()}
    loaded = subprocess.run(["ldd", *files.values()], capture_output=True, text=True).stdout
    files |= {path: Path(path).resolve() for path in re.findall(r"(/\S+) \(0x", loaded)}
    archive = cluster.folder / "server.tar"
    write_image(archive, name, files, [])
    cluster.tool("nsenter", "--target", str(cluster.pid), "--mount", "--pid",
                 "ctr", "--namespace", "k8s.io", "images", "import", archive)
    archive.unlink()


def bind_claim(cluster, namespace, name, folder):
    """The cluster has no storage class, nor the controller that binds."""
    claims = f"/api/v1/namespaces/{namespace}/persistentvolumeclaims"
    claim = cluster.api(f"{claims}/{name}")
    cluster.api("/api/v1/persistentvolumes", {"metadata": {"name": name}, "spec": {
        "capacity": claim["spec"]["resources"]["requests"], "accessModes": claim["spec"]["accessModes"],
        "hostPath": {"path": str(folder)},
        "claimRef": {"namespace": namespace, "name": name, "uid": claim["metadata"]["uid"]}}})
    cluster.api(f"{claims}/{name}", {"metadata": {"annotations": {"pv.kubernetes.io/bind-completed": "yes"}},
                                     "spec": {"volumeName": name}}, "PATCH")
    cluster.api(f"{claims}/{name}/status", {"status": {"phase": "Bound"}}, "PATCH")


def tenant_quota(cluster, tenant, **hard):
    """Applies the chart's, and gives its priority class."""
    manifests = cluster.chart("--show-only", "templates/tenants.yaml", "--set-json",
                              f"server.tenantQuotas={json.dumps({tenant: hard})}")
    apply(cluster, manifests)
    name = next(yaml.safe_load_all(manifests))["metadata"]["name"]
    cluster.await_("a quota that is in force",
                   lambda: cluster.api(f"/api/v1/namespaces/{NAMESPACE}/resourcequotas/{name}")["status"].get("used"))
    return name
