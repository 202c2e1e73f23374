"""What is particular to pods, on the real cluster of `make test-cluster`. The tier suite runs there too."""

import errno
import json
import os
import signal
from pathlib import Path

import pytest
import yaml
from sandbox_kit import expect_inside, files_policy, grant
from serve_kit import Server
from servers_kit import agent, local, with_servers
from workspace_kit import BOUNDED, KEPT

from lab import LabError, descendants, scaled
from lab.cluster import NAMESPACE, WIRED_CLASS, host_settings
from lab.cluster_images import OURS, PAUSE, PAUSE_VOLUME, WORKLOAD

pytestmark = pytest.mark.ways("user-kubernetes")

PODS = f"/api/v1/namespaces/{NAMESPACE}/pods"
CANARIES = f"{NAMESPACE}-canaries"


@pytest.fixture
def cluster(lab):
    return lab.site.cluster


def refusal(lab, env=None, **options):
    result = lab.run("echo", "started", env=env, timeout=120, **options)
    assert (result.status, result.stdout) == (125, ""), result
    return result.stderr


def start_waiting(lab, **options):
    run = lab.start("sh", "-c", "echo up; read line", **options)
    assert run.read_line(90) == "up"
    return run


def test_the_pod_is_restricted_and_has_no_secret_and_its_log_no_plain_text(lab, cluster):
    secret = lab.secret("API_KEY")
    policy = {"sandbox": {"resources": {"memory_mb": 200, "cpu_millis": 900, "wall_time_seconds": 1000}},
              "network": {"https": {"allow": [{"host": "api.test", "capability": "key"}]}},
              "credentials": {"capabilities": {"key": {"source": {"env": "API_KEY"}, "audience": ["api.test"],
                                                       "inject": "bearer", "placeholder_env": "API_KEY"}}}}
    run = lab.start("sh", "-c", "echo words-of-the-workload; read line; env", policy=policy)
    assert run.read_line(90) == "words-of-the-workload"
    pod, = cluster.pods()
    spec, name = pod["spec"], pod["metadata"]["name"]
    labels = cluster.api(f"/api/v1/namespaces/{NAMESPACE}")["metadata"]["labels"]
    assert labels["pod-security.kubernetes.io/enforce"] == "restricted"
    assert (spec["runtimeClassName"], spec["enableServiceLinks"]) == ("gvisor", False)
    assert spec["volumes"] == [{"name": "program", "emptyDir": {}}] and spec["activeDeadlineSeconds"] > 1000
    for container in spec["initContainers"] + spec["containers"]:
        assert container["resources"]["limits"] == {"cpu": "900m", "memory": "209715200"}
        assert container["securityContext"]["readOnlyRootFilesystem"] and "env" not in container
    log, = Path(f"/proc/{cluster.pid}/root/var/log/pods").glob(f"{NAMESPACE}_{name}_*/sandbox/0.log")
    assert log.stat().st_size > 100 and b"words-of" not in log.read_bytes()
    seen = run.finish("\n").check().stdout
    assert "API_KEY=" in seen and "KUBERNETES" not in seen and secret not in json.dumps(pod)


def test_the_workload_sees_neither_the_pods_mounts_nor_the_operators_login(lab):
    lab.write(lab.home / "plain", "text")
    expect_inside(lab, {
        "read('/host/plain')": "ok",
        "read('/host/.kube/config')": "EACCES",
        **dict.fromkeys(("os.truncate('/host/plain', 0)", "os.open('/host/plain', os.O_TRUNC)",
                         "os.chmod('/host/plain', 0o600)", "os.chmod('/host/.kube', 0o700)",
                         "os.truncate('/etc/hosts', 0)", "os.utime('/etc/hosts')", "os.chmod('/etc', 0o700)"), "EROFS"),
        "os.listdir('/.sandboxctl')": "ENOENT",
        "read('/dev/termination-log')": "ENOENT",
        "os.listdir('/sys')": "EACCES",
        "write('/usr/bin/new')": "EACCES",
        "read('/usr/bin/curl')": "EACCES",
        "assert {name for _, name in socket.if_nameindex()} <= {'lo', 'nowhere'}": "ok",
    }, policy=files_policy(grant(lab.home, "/host"), deny=["/usr/**/curl"]), timeout=120)


def test_a_mount_of_the_pods_is_hidden_whatever_its_name(lab, cluster):
    run = lab.start("/busybox", "sh", "-c", "echo up; read line; /busybox ls /", flags=["--image", PAUSE])
    assert run.read_line(90) == "up"
    specs = Path(f"/proc/{cluster.pid}/root/run/containerd").glob("io.containerd.runtime.v2.task/k8s.io/*/config.json")
    assert any(f'"destination":"{PAUSE_VOLUME}"' in spec.read_text() for spec in specs)
    names = run.finish("\n").check().stdout.splitlines()
    assert "busybox" in names and PAUSE_VOLUME[1:] not in names


def test_a_workspace_moves_between_a_pod_and_a_container_with_its_mapped_writes(lab):
    here = [*KEPT, "--tier", "container"]
    lab.run("sh", "-c", "mkdir -p a/b; printf old >a/b/mapped; ln -s b a/link; : >gone", flags=here).check()
    lab.python("""
        import mmap, os
        mmap.mmap(os.open("a/link/mapped", os.O_RDWR), 3)[:] = b"new"
        os.remove("gone")
        for number in range(300):
            os.mkdir(f"a/{number}")
    """, flags=[*KEPT, "--image", WORKLOAD], env={"SANDBOXCTL_KUBE_IMAGE": None}, policy=BOUNDED, timeout=120).check()
    assert lab.run("sh", "-c", "cat a/b/mapped; ls; ls a | wc -l", flags=here).stdout == "newa\n302\n"


def test_a_hard_link_to_a_labelled_file_labels_and_a_servers_narrower_view_is_refused(lab):
    os.link(lab.write("data/secret/customers", "text"), lab.cwd / "data/twin")
    policy = {"filesystem": {"allow": [grant(lab.cwd / "data", "/data")], "labels": {"pii": ["/data/secret"]}}}
    result = lab.run("cat", "/data/twin", policy=policy, timeout=120).check()
    assert [record["file.path"] for record in result.decisions("fs:read")] == ["/data/twin"]

    narrow = local(tools={"run": {}}, filesystem={"allow": [{"path": "/tools"}, {"path": "/workspace"}]})
    result = lab.python(agent("print(Server('narrow').tools())"), policy=with_servers(lab, {"narrow": narrow}),
                        timeout=120)
    assert "cannot be read-only for a server" in result.stdout + result.stderr, result


def test_serve_makes_its_sandboxes_in_pods(lab, cluster):
    server = Server(lab)
    server.template("base", {"sandbox": {"name": "base"}})
    sandbox = server.start().create()
    assert server.sh(sandbox, "echo kept >note; ls /.sandboxctl /usr/bin/gcc 2>&1 | wc -l") == (0, "2\n")
    assert [pod["metadata"]["name"] for pod in cluster.pods()] == [f"sandbox-{sandbox['runID']}"]
    server.act(sandbox, "pause").expect(204)
    cluster.await_("no pod for a paused sandbox", lambda: not cluster.pods(), 30)
    resumed = server.act(sandbox, "connect", {"timeout": 600}).expect(201)
    assert server.sh(resumed, "cat note") == (0, "kept\n")
    server.kill(resumed).expect(204)
    server.stop().check()


def test_where_the_workload_could_reach_a_canary_the_sandbox_refuses_to_start(lab, cluster):
    """Under runc the network cannot be closed from inside, and the cluster's plugin ignores the NetworkPolicy."""
    said = refusal(lab, {"SANDBOXCTL_KUBE_RUNTIME_CLASS": "runc"})
    assert "could reach the canary on the node node (192.0.2.1:28771) and the canary in another pod (10.244." in said
    assert "the runtime class runc does not let the network be closed" in said
    assert "no canary is ready on the node node" in refusal(lab, {"SANDBOXCTL_KUBE_CANARY_NAMESPACE": NAMESPACE})


def test_a_network_that_was_open_under_gvisor_is_closed_before_the_command(lab, cluster):
    canaries = [(pod["status"]["podIP"], int(pod["metadata"]["annotations"]["sandboxctl/port"]))
                for pod in cluster.pods(CANARIES)]
    reach = f"import socket\nfor canary in {canaries}: print(socket.socket().connect_ex(canary))"
    # The twin: the same runtime and program, with nothing of ours in the pod.
    cluster.api(PODS, {"metadata": {"name": "open"}, "spec": {
        "runtimeClassName": WIRED_CLASS, "restartPolicy": "Never", "automountServiceAccountToken": False,
        "securityContext": {"runAsNonRoot": True, "runAsUser": 1000, "seccompProfile": {"type": "RuntimeDefault"}},
        "containers": [{"name": "a", "image": WORKLOAD, "command": ["/usr/bin/python3", "-c", reach],
                        "securityContext": {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}}}]}})
    try:
        cluster.await_("an end of the twin", lambda: cluster.pods()[0]["status"]["phase"] in ("Succeeded", "Failed"))
        assert cluster.api(f"{PODS}/open/log").split() == ["0"] * len(canaries) != []
    finally:
        cluster.api(f"{PODS}/open", method="DELETE")

    result = lab.python(reach, env={"SANDBOXCTL_KUBE_RUNTIME_CLASS": WIRED_CLASS}, timeout=120).check()
    assert result.stdout.split() == [str(errno.ECONNREFUSED)] * len(canaries)
    assert "the cluster does not enforce the deny-all NetworkPolicy" in result.stderr  # This very pod got out before.
    refused = {(record["server.address"], record["server.port"]) for record in result.decisions(verdict="deny")}
    assert refused == set(canaries)


def test_more_files_than_the_workspace_may_hold_do_not_reach_the_host(lab):
    policy = {"sandbox": {"workspace": {"max_bytes": 1 << 20}}}
    result = lab.python("for number in range(3000): open(str(number), 'w')", flags=KEPT, policy=policy, timeout=120)
    assert result.status == 123 and "512 entries that the folder may hold" in result.stderr, result
    assert int(lab.run("sh", "-c", "ls | wc -l", flags=[*KEPT, "--tier", "container"]).check().stdout) <= 1024


@pytest.mark.parametrize("take, little, much", [
    ("held = b'x' * (count << 20)", 16, 512),
    ("for name in range(count): os.close(os.open(str(name), os.O_CREAT))", 3000, 1_000_000),
], ids=["memory", "empty_files"])
def test_memory_mb_bounds_what_verify_cannot_show_in_a_pod(lab, take, little, much):
    """Whether the run learns why depends on which process the node's kernel ends."""
    policy = {"sandbox": {"resources": {"memory_mb": 128}, "workspace": {"max_bytes": 1 << 20}}}
    source = f"import os\nfor count in {little}, {much}:\n  {take}\n  print(count, flush=True)"
    result = lab.python(source, policy=policy, timeout=200)
    assert result.stdout == f"{little}\n" and result.status in (125, 137), result


def test_each_reason_for_no_pod_is_named(lab, cluster):
    lab.tier_flags("kubernetes")
    assert "the kata tier: the cluster has no runtime class kata" in refusal(lab, flags=["--tier", "kata"])
    soon = {"SANDBOXCTL_KUBE_START_SECONDS": str(round(scaled(3)))}
    said = refusal(lab, soon, policy={"sandbox": {"resources": {"cpu_millis": 900_000}}})
    assert "could not be scheduled" in said and "Insufficient cpu" in said
    assert "cannot pull the image images.test/absent:1" in refusal(lab, flags=["--image", "images.test/absent:1"])
    cluster.api("/apis/node.k8s.io/v1/runtimeclasses", {"metadata": {"name": "idle"}, "handler": "absent"})
    assert 'no runtime for "absent"' in refusal(lab, soon | {"SANDBOXCTL_KUBE_RUNTIME_CLASS": "idle"})


def test_the_kata_tier_takes_the_same_path_with_its_own_class(lab, cluster):
    """The class here leads to gVisor."""
    lab.tier_flags("kubernetes")
    cluster.api("/apis/node.k8s.io/v1/runtimeclasses", {"metadata": {"name": "stand-in"}, "handler": "runsc"})
    run = start_waiting(lab, flags=["--tier", "kata"], env={"SANDBOXCTL_KUBE_KATA_CLASS": "stand-in"})
    assert [pod["spec"]["runtimeClassName"] for pod in cluster.pods()] == ["stand-in"]
    assert run.finish("\n").check().audit[0]["sandbox.tier"] == "kata"


def test_an_eviction_is_named(lab, cluster):
    run = start_waiting(lab)
    name = cluster.pods()[0]["metadata"]["name"]
    cluster.api(f"{PODS}/{name}/eviction", {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": name}})
    run.wait(scaled(60))
    result = run.finish()
    assert result.status == 125 and "the pod was evicted: Eviction API" in result.stderr, result


def test_no_pod_outlives_our_side(lab, cluster):
    run = start_waiting(lab)
    run.kill()
    cluster.await_("a deletion by the helper", lambda: not cluster.pods(), 30)
    run.wait()

    run = start_waiting(lab)
    ours = [run.pid, *descendants(run.pid)]
    for number in (signal.SIGSTOP, signal.SIGKILL):
        for pid in ours:
            os.kill(pid, number)
    cluster.await_("a pod that ended by itself", lambda: cluster.pods()[0]["status"]["phase"] == "Succeeded", 30)
    lab.run("true", timeout=120).check()  # The fixture checks that this removed both.


def test_the_chart_is_accepted_and_its_account_can_do_no_more_than_it_needs(lab, cluster):
    # A dry run makes no namespace for the objects that follow.
    cluster.tool("kubectl", "apply", "--filename", "-", input=cluster.chart("--show-only", "templates/records.yaml"))
    rendered = cluster.chart("--set", "sandboxes.quota.pods=9", "--set", "server.secrets={keys}",
                             "--set-json", 'operators=[{"kind": "User", "name": "ada"}]')
    accepted = cluster.tool("kubectl", "apply", "--dry-run=server", "--validate=strict", "--filename", "-",
                            input=rendered)
    assert len(accepted.splitlines()) == len(list(yaml.safe_load_all(rendered))) > 0

    def may(namespace, verb, resource, subresource=""):
        return cluster.api("/apis/authorization.k8s.io/v1/subjectaccessreviews", {"spec": {
            "user": "system:serviceaccount:default:sandboxctl", "resourceAttributes": {
                "namespace": namespace, "verb": verb, "resource": resource, "subresource": subresource}}
        })["status"]["allowed"]

    assert may(NAMESPACE, "create", "pods") and may(CANARIES, "list", "pods")
    for denied in ((CANARIES, "create", "pods"), ("default", "create", "pods"), (NAMESPACE, "get", "secrets"),
                   (NAMESPACE, "create", "pods", "exec"), (NAMESPACE, "patch", "pods"), ("", "list", "nodes")):
        assert not may(*denied), denied
    with pytest.raises(LabError, match="violates PodSecurity"):
        cluster.api(PODS, {"metadata": {"name": "loose"}, "spec": {"containers": [{"name": "a", "image": OURS}]}})


def test_the_node_cannot_change_the_hosts_settings(lab, cluster):
    inside = Path(f"/proc/{cluster.pid}/root/proc/sys")
    assert os.statvfs(inside / "vm/swappiness").f_flag & os.ST_RDONLY
    assert (inside / "kernel/panic").stat().st_dev == cluster.folder.stat().st_dev
    assert host_settings() == cluster.settings_before
    assert all((folder / "kubepods").is_dir() for folder in cluster.cgroup.folders if "memory" in folder.parts)
