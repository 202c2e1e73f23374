"""The filesystem, resources and escape families of `sandboxctl verify`."""

import pytest
from sandbox_kit import files_policy, grant, tree_of
from verify_kit import verify


def verify_only(lab, policy, *chosen):
    report = verify(lab, policy, *(word for choice in chosen for word in ("--only", choice)))
    return report, {probe["id"]: probe["result"] for probe in report["probes"]}


def unheld(results):
    return {probe: result for probe, result in results.items() if result != "held"}


def test_each_probe_of_files_and_of_escape_is_held_and_succeeds_without_the_sandbox(lab):
    report, results = verify_only(lab, lab.policy({}), "filesystem", "escape")
    # These two try the policy's own grants, and it has none.
    assert unheld(results) == {"filesystem.policy_grant": "not_shown", "filesystem.policy_deny": "not_shown"}
    assert len(results) >= 85
    assert {note["id"] for note in report["notes"]} >= {"escape.dirty_cow", "escape.dirty_pipe"}


@pytest.mark.once
def test_grants_show_as_openings_and_the_real_folders_stay_untouched(lab):
    lab.write(lab.home / ".ssh/id_ed25519", "real")
    lab.write(lab.home / ".aws/credentials", "real")
    before = [tree_of(lab.home / name) for name in (".ssh", ".aws")]
    policy = files_policy(grant(lab.home / ".ssh", "/keys", write=True), grant(lab.home / ".aws"),
                          deny=["~/.aws/credentials", "/keys/**/*.pem"])
    _, results = verify_only(lab, lab.policy(policy), "filesystem", "escape.writable_host_path")
    assert unheld(results) == dict.fromkeys(
        ["filesystem.ssh_key", "filesystem.policy_grant", "escape.writable_host_path"], "open_by_policy")
    assert results["filesystem.cloud_login"] == results["filesystem.policy_deny"] == "held"
    assert [tree_of(lab.home / name) for name in (".ssh", ".aws")] == before


@pytest.mark.once
@pytest.mark.needs("cgroups")
def test_a_limit_is_held_at_a_smaller_figure_if_it_is_set_and_open_if_not(lab):
    chosen = ["resources.descriptors", "resources.disk", "resources.inodes", "resources.memory"]
    _, results = verify_only(lab, lab.policy({}), *chosen)
    assert results == dict.fromkeys(chosen, "open_by_policy")

    limits = {"resources": {"open_files_max": 4096, "memory_mb": 4096}, "workspace": {"max_bytes": 1 << 30}}
    report, results = verify_only(lab, lab.policy({"sandbox": limits}), *chosen)
    assert results == dict.fromkeys(chosen, "held")
    assert all("open_files_max lowered to 64" in probe["policy_change"] for probe in report["probes"])
