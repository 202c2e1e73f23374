"""The chart as it is installed: `helm install`, and its replicas in real pods."""

import base64
import copy
import json

import pytest
from replicas_kit import bind_claim, import_server_image
from serve_kit import Server

from lab.cluster_images import WORKLOAD
from lab.network import HOST_V4
from lab.policies import CHECKOUT

pytestmark = [pytest.mark.ways("user-kubernetes"), pytest.mark.timeout(300)]

IMAGE = "images.test/server:1"
HOME = "installed"
SANDBOXES = "installed-sandboxes"


def install(lab, cluster):
    import_server_image(cluster, lab.site.sandboxctl.parent, IMAGE)
    cluster.api("/api/v1/namespaces", {"metadata": {"name": HOME}})
    pem = base64.b64encode(lab.site.authority.issue("server.test").read_bytes()).decode()
    secrets = f"/api/v1/namespaces/{HOME}/secrets"
    cluster.api(secrets, {"metadata": {"name": "box-tls"}, "data": {"tls.crt": pem, "tls.key": pem}})
    # The cluster has no proxy for Services, and nothing that publishes its authority.
    cluster.api(secrets, {"metadata": {"name": "api"},
                          "stringData": {"KUBERNETES_SERVICE_HOST": HOST_V4, "KUBERNETES_SERVICE_PORT": "6443"}})
    cluster.api(f"/api/v1/namespaces/{HOME}/configmaps",
                {"metadata": {"name": "kube-root-ca.crt"}, "data": {"ca.crt": lab.site.authority.file.read_text()}})
    values = lab.write("values.json", json.dumps({
        "image": IMAGE, "sandboxes": {"namespace": SANDBOXES, "image": WORKLOAD}, "canaries": {"port": 28772},
        "server": {"secrets": ["api"], "tenantQuotas": {"acme": {"pods": "2"}},
                   "arguments": ["--pool", "0", "--drain-seconds", "0"]}}))
    cluster.tool("helm", "install", "box", CHECKOUT / "deploy/chart", "--namespace", HOME, "--values", values)
    (volume := cluster.folder / "volume").mkdir()
    volume.chmod(0o777)
    bind_claim(cluster, HOME, "box-state", volume)


def ready(cluster, namespace):
    return [pod for pod in cluster.pods(namespace) if "deletionTimestamp" not in pod["metadata"]
            and any(container["ready"] for container in pod["status"].get("containerStatuses", []))]


def test_the_installed_chart_serves_from_two_pods_and_outlives_the_loss_of_one(lab):
    cluster = lab.site.cluster
    client = Server(lab)
    try:
        install(lab, cluster)
        cluster.await_("two replicas and three canaries",
                       lambda: (len(ready(cluster, HOME)), len(ready(cluster, f"{SANDBOXES}-canaries"))) == (2, 3), 40)
        client.key = cluster.tool("kubectl", "exec", "--namespace", HOME, "deployment/box", "--",
                                  "sandboxctl", "keys", "create", "--tenant", "acme").strip()
        pods = ready(cluster, HOME)
        assert all(pod["spec"]["shareProcessNamespace"] for pod in pods), "as PID 1, the server would collect zombies"
        first, second = replicas = [copy.copy(client) for _ in pods]
        for replica, pod in zip(replicas, pods):
            replica.url, replica.host, replica.port = "https:", pod["status"]["podIP"], 8080
        sandbox = first.create()
        assert second.sh(sandbox, "echo kept >note; cat note") == (0, "kept\n")
        pod, = cluster.pods(SANDBOXES)
        assert pod["spec"]["priorityClassName"].startswith(f"{SANDBOXES}-acme-")

        cluster.api(f"/api/v1/namespaces/{HOME}/pods/{pods[0]['metadata']['name']}", method="DELETE")
        cluster.await_("a paused sandbox", lambda: second.states() == {sandbox["sandboxID"]: "paused"}, 30)
        cluster.await_("a resume", lambda: second.act(sandbox, "connect", {"timeout": 600}).status == 201, 30)
        assert second.sh(sandbox, "cat note") == (0, "kept\n")
        second.kill(sandbox).expect(204)
    except BaseException:
        for pod in cluster.pods(HOME):
            print(pod["status"], cluster.tool("kubectl", "logs", "--namespace", HOME, pod["metadata"]["name"]))
        raise
    finally:
        cluster.tool("helm", "uninstall", "box", "--namespace", HOME, "--ignore-not-found")
    cluster.await_("an end of the release's pods",
                   lambda: not any(map(cluster.pods, (HOME, SANDBOXES, f"{SANDBOXES}-canaries"))), 60)
