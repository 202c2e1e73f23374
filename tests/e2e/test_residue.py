"""Nothing outlives a run but what was admitted: not beside a refused save, and not without its label."""

import pytest
from running_kit import sandboxes_fixture  # noqa: F401
from sandbox_kit import grant
from workspace_kit import shell, start_shell, waiting

from lab import allow

APPROVAL = {"execution": {"require_approval_for": ["persistent_write"]}}
IN_PLACE = ["--project", "project", "--in-place"]

# A snapshot holds neither extended attributes nor access times.
STASH = "python3 -c 'import os; [os.setxattr(p, \"user.note\", b\"stashed\") for p in (\".\", \"d\", \"d/f\")]'"
FIND = "python3 -c 'import os; print(sum(len(os.listxattr(p)) for p in (\".\", \"d\", \"d/f\")))'"


def labelled(lab):
    return allow("api.test") | {"filesystem": {"allow": [grant(lab.write("data/file", "x").parent, "/data")],
                                               "labels": {"secret": ["/data"]}}}


@pytest.mark.once
@pytest.mark.parametrize("how", ["denied", "never-asked", "rolled-back", "thrown-away"])
def test_a_run_whose_work_was_not_taken_leaves_nothing_in_the_folder(lab, how):
    shell(lab, "mkdir d; touch d/f").check()
    if how == "denied":
        assert shell(lab, f"{STASH}; touch new; {FIND}", APPROVAL).check().stdout == "3\n"
        lab.sandboxctl("approvals", "deny", waiting(lab)[0]["id"]).check()
    elif how == "never-asked":
        shell(lab, STASH, APPROVAL).check()
    elif how == "rolled-back":
        shell(lab, f"{STASH}; touch new").check()
        lab.sandboxctl("workspace", "rollback", "w").check()
    else:
        start_shell(lab, STASH).kill()
        lab.sandboxctl("workspace", "rollback", "w", "head", "--force").check()
    assert shell(lab, FIND).check().stdout == "0\n"


@pytest.mark.once
@pytest.mark.parametrize("how", ["killed", "denied", "rolled back"])
def test_files_written_in_place_keep_their_label_whatever_becomes_of_the_save(lab, how):
    api, policy = lab.mock("api.test"), labelled(lab) | APPROVAL | {"persistence": {"home": ["notes"]}}
    lab.write("project/file", "")
    script = f"curl -s {api.url}/before >/dev/null; cp /data/file copy; touch ~/notes"
    if how == "rolled back":  # With nothing kept in memory there is no keeper to note the label.
        policy = labelled(lab)
        shell(lab, "touch first").check()
    flags = [*IN_PLACE, "--allow-unenforced", "require_approval_for"]
    running = start_shell(lab, script, policy, flags)
    if how == "killed":
        running.kill()
    elif how == "rolled back":
        running.kill()
        running.finish()
        lab.sandboxctl("workspace", "rollback", "w", "head", "--force").check()
    else:
        running.write_line("")
        running.finish().check()
        lab.sandboxctl("approvals", "deny", waiting(lab)[0]["id"]).check()
    assert "label_not_accepted" in shell(lab, f"cat copy; curl -s {api.url}/after", policy, flags).check().stdout
    assert api.seen == ["GET /before"]


@pytest.mark.once
def test_a_label_survives_from_one_run_in_place_to_the_next(lab):
    api = lab.mock("api.test")
    lab.write("project/file", "")
    lab.run("sh", "-ec", f"curl -s {api.url}/before; cp /data/file copy", policy=labelled(lab), flags=IN_PLACE).check()
    after = lab.run("curl", "-s", f"{api.url}/after", policy=allow("api.test"), flags=IN_PLACE)
    assert "label_not_accepted" in after.stdout and api.seen == ["GET /before"]


@pytest.mark.once
def test_a_label_survives_the_pause_of_a_run_in_place(lab, sandboxes):
    api = lab.mock("api.test")
    lab.write("project/file", "")
    run = sandboxes.detach(policy=labelled(lab), flags=IN_PLACE)
    sandboxes.sh(run, f"curl -s {api.url}/before; cp /data/file copy").check()
    lab.sandboxctl("pause", run).check()
    lab.sandboxctl("resume", run).check()
    assert "label_not_accepted" in sandboxes.sh(run, f"cat copy && curl -s {api.url}/after").stdout
    assert api.seen == ["GET /before"]
