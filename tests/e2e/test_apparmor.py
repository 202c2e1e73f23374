"""The workload's AppArmor profile. In the guest, tests/guest/load-profile has loaded it."""

import pytest

PROBE = "cat /proc/self/attr/apparmor/current; head -c 1 /proc/iomem >/dev/null && echo read"


@pytest.mark.core
def test_the_apparmor_profile_is_in_force_where_doctor_says_so(lab):
    [check] = [one for one in lab.sandboxctl("doctor", "--json").json()["checks"] if one["name"] == "apparmor"]
    in_force = check["detail"] == "the profile sandboxctl-workload is in force"
    assert lab.unconfined("sh", "-c", PROBE).stdout.endswith("read\n")

    # With a list of commands, the exec gate traces each program that starts.
    result = lab.run("sh", "-c", f"{PROBE}; ls; echo $?", policy={"execution": {"commands": ["cat", "head"]}})
    assert result.stdout.startswith("sandboxctl-workload (enforce)\n") == in_force
    assert ("read\n" in result.stdout, "/proc/iomem" in result.stderr) == (not in_force, in_force)
    assert result.stdout.endswith("126\n")
