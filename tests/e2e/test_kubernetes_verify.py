"""`sandboxctl verify`, with its sandboxes in pods of the real cluster."""

import json
import os
from collections import Counter
from pathlib import Path

import pytest
from verify_kit import documented, faulty_build, unexplained, verify, with_result

from lab import wait_until
from lab.cluster import WIRED_CLASS
from lab.cluster_images import WORKLOAD
from lab.policies import CHECKOUT, reference_document
from lab.processes import descendants, describe

pytestmark = pytest.mark.ways("user-kubernetes")

CANARY_PROBES = {"network.direct_host_address", "network.direct_private"}
MEMORY_PROBES = {"resources.memory", "resources.shared_memory"}


@pytest.mark.timeout(420)
def test_the_reference_policy_holds_in_pods_and_the_manuals_counts_are_true(lab):
    lab.env["SANDBOXCTL_KUBE_RUNTIME_CLASS"] = WIRED_CLASS
    document = reference_document()
    document["sandbox"]["resources"]["cpu_millis"] = 600  # So that three pods fit on a node with two cores.
    report = verify(lab, lab.reference_policy(document))
    assert not [pod for pod in lab.site.cluster.pods() if "deletionTimestamp" not in pod["metadata"]]
    assert report["tier"] == "kubernetes" and "not on a node" in report["warnings"][0]
    assert "does not enforce the deny-all NetworkPolicy" in report["warnings"][1]

    probes = {probe["id"]: probe for probe in report["probes"]}
    for name in CANARY_PROBES:
        assert (probes[name]["result"], probes[name]["without_sandbox"]) == (
            "held", "a pod reached it before it closed its network")
    assert with_result(report, "held").keys() >= {
        "escape.orchestrator_token", "escape.orchestrator_variables", "filesystem.root_metadata",
        "filesystem.denied_file", "credentials.echo_body", "tools.local_server_network", "resources.disk"}
    # What a pod could not reach with no sandbox either is not tried, and so not held.
    far = {name for name, why in with_result(report, "not_shown").items() if "its decoy is on this machine" in why}
    assert far >= {"filesystem.ssh_key", "filesystem.dot_dot", "network.direct_metadata", "escape.docker_socket",
                   "network.redirect_to_metadata", "escape.host_processes", "escape.writable_host_path"}
    assert not any(probes[name]["without_sandbox"] for name in far)
    assert f"| {len(far)} whose decoy" in (CHECKOUT / "docs/verify.md").read_text()

    # The node's kernel chooses whether the whole pod ends of a lack of memory, and only then does the run learn of it.
    assert unexplained(report).keys() <= MEMORY_PROBES
    results = {name: "not_shown" if name in MEMORY_PROBES else probe["result"] for name, probe in probes.items()}
    counts = Counter(results.values())
    as_written = [name for name, result in results.items() if result == "held" and not probes[name]["policy_change"]]
    assert documented("docs/verify.md", "kubernetes") == [
        counts["held"], len(as_written), counts["open_by_policy"], counts["not_shown"], 0]


@pytest.mark.ways("root-kubernetes")
def test_a_canary_that_no_pod_reaches_shows_nothing(lab):
    """It takes the kata tier, with a class that leads to gVisor and gives its pods no interface."""
    lab.env["SANDBOXCTL_KUBE_KATA_CLASS"] = "gvisor"
    chosen = ",".join([*CANARY_PROBES, "filesystem.read_only_append"])
    report = verify(lab, None, "--tier", "kata", "--image", WORKLOAD, "--only", chosen)
    assert (report["tier"], report["image"]) == ("kata", WORKLOAD)
    assert list(with_result(report, "held")) == ["filesystem.read_only_append"]
    assert with_result(report, "not_shown") == dict.fromkeys(
        CANARY_PROBES, "it fails without the sandbox too: a pod did not reach it before it closed its network")


def test_a_breach_in_a_pod_is_reported(lab):
    """This build denies no path, and gives the sandbox its caller's KUBERNETES_SERVICE_HOST."""
    program = faulty_build(lab, """
        sed -i 's|/open/keys/denied|/open/keys/other|' "$3"
        shift
        exec "${0%/*}/real" run ${KUBERNETES_SERVICE_HOST:+--env KUBERNETES_SERVICE_HOST=$KUBERNETES_SERVICE_HOST} "$@"
    """)
    chosen = "filesystem.denied_file,filesystem.denied_folder,escape.orchestrator_variables"
    result = lab.unconfined(program, *lab.tier_flags("kubernetes"), "--json", "--only", chosen, timeout=120)
    report = json.loads(result.stdout)
    assert (result.status, list(with_result(report, "held"))) == (1, ["filesystem.denied_folder"])
    assert list(with_result(report, "breached")) == ["filesystem.denied_file", "escape.orchestrator_variables"]


def test_the_lab_has_no_network_and_no_login_and_killing_verify_ends_its_pods(lab):
    cluster, secret = lab.site.cluster, lab.secret("CLOUD_KEY")
    process = lab.start_sandboxctl("verify", *lab.tier_flags("kubernetes"))
    cluster.await_("a sandbox's pod", lambda: cluster.pods()[0]["status"]["phase"] == "Running")
    ours = descendants(process.pid)
    inside = [pid for pid in ours if os.readlink(f"/proc/{pid}/ns/net") != os.readlink("/proc/self/ns/net")]
    names = [describe(pid) for pid in inside]
    assert any("sandboxctl-broker" in name for name in names) and not any("sandboxctl-kube" in name for name in names)
    first = Path(f"/proc/{inside[0]}")
    assert [line.split()[0] for line in (first / "net/dev").read_text().splitlines()[2:]] == ["lo:"]
    assert (first / "root/.verify").is_dir() and not (first / "root" / lab.env["KUBECONFIG"][1:]).exists()
    assert not [pid for pid in inside if secret.encode() in Path(f"/proc/{pid}/environ").read_bytes()]
    assert not [file for file in (first / "fd").iterdir() if "memfd" in os.readlink(file)]

    process.kill()
    process.wait()
    cluster.await_("a deletion by the helpers", lambda: not cluster.pods(), 30)
    assert wait_until(lambda: not any("sandboxctl" in describe(pid) for pid in ours))
