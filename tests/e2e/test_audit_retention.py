"""Rotation and retention keep the chain verifiable."""

import os
import shutil
import time

import pytest

from export_kit import Collector, export, parts_of, records_of, refusal, run_of, start_talker, talk, verdict
from lab import wait_until
from lab.policies import CHECKOUT

ROTATE = {"max_bytes": 4096}


def prune(lab, *flags):
    return lab.sandboxctl("audit", "prune", "--json", *flags).json()


def age(days, *files):
    for file in files:
        os.utime(file, (time.time() - days * 86400,) * 2)


def fill_parts(process, log, last):
    """Goes on until that part has a record."""
    wanted = log.with_name(f"{log.name}.{last}")

    def is_there():
        talk(process, 4)
        time.sleep(0.3)
        return wanted.exists() and wanted.stat().st_size > 0

    assert wait_until(is_there, 30)


@pytest.mark.patient
def test_verify_tells_a_rotated_or_pruned_log_from_one_that_was_tampered_with(lab):
    process, log = start_talker(lab, {"audit": {"rotate": ROTATE}})
    fill_parts(process, log, 4)
    assert verdict(lab, "last")["status"] == "running"
    process.finish().check()
    run, parts, count = log.stem, parts_of(log), len(records_of(log))
    found = verdict(lab, run)
    assert (found["status"], found["records"]) == ("clean", count) and f"{len(parts)} parts" in found["message"]
    joined = lab.write("joined.jsonl", b"".join(part.read_bytes() for part in parts))
    assert verdict(lab, joined)["status"] == "clean"
    assert lab.sandboxctl("audit", "show", run).check().stdout == lab.sandboxctl("audit", "show", joined).stdout

    def after(file, change):
        saved, times = file.read_bytes(), file.stat()
        file.unlink()
        if change:
            lab.write(file, change(saved))
        status = verdict(lab, run)["status"]
        os.utime(lab.write(file, saved), (times.st_atime, times.st_mtime))
        return status

    def without_last_line(data):
        return b"".join(data.splitlines(True)[:-1])

    assert [after(parts[1], None), after(parts[1], without_last_line), after(parts[-1], None),
            after(parts[2], lambda data: data.replace(b"deny", b"allow", 1))] == [
        "removed", "removed", "cut_off", "edited"]

    age(40, *parts[:3])
    assert [(one["whole"], one["parts"]) for one in prune(lab, "--max-age", "30d")["pruned"]] == [(False, 2)]
    assert parts_of(log) == [log, *parts[3:]]
    found = verdict(lab, run)
    assert (found["ok"], found["status"], found["records"]) == (True, "pruned", count)
    shown = lab.sandboxctl("audit", "show", run).check()
    assert "pruned by age" in shown.stderr and " end " in shown.stdout
    copy = lab.folder("elsewhere")
    for file in log.parent.glob(f"{run}.jsonl*"):
        lab.write(copy / file.name, file.read_bytes())
    assert verdict(lab, copy / log.name, "--key", lab.state / "keys/audit-signing.pub")["status"] == "pruned"

    note = log.with_name(log.name + ".pruned")
    assert [after(note, None), after(note, lambda data: data.replace(f"{run} 3 ".encode(), f"{run} 4 ".encode())),
            after(log, without_last_line)] == ["removed"] * 3

    assert prune(lab, "--max-bytes", "0")["bytes_kept"] == 0 and not list(log.parent.glob(f"{run}*"))
    assert [verdict(lab, name)["status"] for name in (run, run[:8], "last", log)] == ["pruned"] * 4
    assert after(log.with_name("pruned"), lambda data: data.replace(b" size ", b" age ")) == "removed"
    assert "pruned by size" in lab.sandboxctl("audit", "show", run).stderr


@pytest.mark.once
def test_pruning_does_not_make_a_log_pass_that_was_cut_off(lab):
    whole, cut = (lab.run("true").check().audit_file for _ in range(2))
    cut.write_bytes(b"".join(cut.read_bytes().splitlines(True)[:-1]))
    cut.with_suffix(".end").unlink()
    assert verdict(lab, cut.stem)["status"] == "unfinished"
    assert len(prune(lab, "--max-bytes", "0")["pruned"]) == 2
    assert [verdict(lab, log.stem)["status"] for log in (whole, cut)] == ["pruned", "unfinished"]


@pytest.mark.once
@pytest.mark.patient
def test_a_log_that_lacks_a_part_is_not_taken_for_sent(lab):
    collector = Collector(lab)
    collector.usual = refusal(500)
    process, log = start_talker(lab, collector.policy(rotate=ROTATE))
    fill_parts(process, log, 3)
    process.finish().check()
    collector.usual = {}
    second = parts_of(log)[1].rename(lab.cwd / "second")
    for _ in ("with its receipt", "and without, as after a crash"):
        status, (queue,) = export(lab)
        assert (status, queue["logs_waiting"]) == (1, 1) and "records are missing" in queue["problem"]
        log.with_suffix(".end").unlink(missing_ok=True)
    second.rename(log.with_name(log.name + ".2"))
    assert export(lab)[0] == 0 and collector.has_exactly(log)


@pytest.mark.once
def test_prune_takes_the_oldest_and_keeps_what_is_unsent_running_tampered_with_or_elsewhere(lab):
    collector = Collector(lab)
    collector.usual = refusal(500)
    old, older, edited, deleted, fresh = (lab.run("true").check().audit_file for _ in range(5))
    unsent = lab.run("true", policy=collector.policy()).check().audit_file
    own = lab.run("true", flags=["--audit", "own.jsonl"]).check().audit_file
    process, running = start_talker(lab, None)
    edited.write_bytes(edited.read_bytes().replace(b"allow", b"deny"))
    deleted.unlink()
    age(40, old, edited, unsent, own, running)
    age(50, older)
    assert "is gone from" in lab.sandboxctl("audit", "verify", deleted.stem).stderr

    total = prune(lab, "--max-age", "60d")["bytes_kept"]
    dry = prune(lab, "--max-bytes", str(total - 1), "--dry-run")
    assert [(one["run"], one["reason"]) for one in dry["pruned"]] == [(older.stem, "size")] and older.exists()
    assert prune(lab, "--max-age", "30d", "--tenant", "another")["pruned"] == []

    result = lab.sandboxctl("audit", "prune", "--max-age", "30d")
    assert result.status == 1 and f"(edited): {edited.stem}" in result.stdout and "collector: 1 log" in result.stdout
    assert [log.exists() for log in (older, old, edited, unsent, own, running, fresh)] == [False] * 2 + [True] * 5
    assert verdict(lab, old.stem)["status"] == "pruned"

    collector.usual = {}
    assert export(lab)[0] == 0 and collector.has_exactly(unsent)
    assert lab.sandboxctl("audit", "prune", "--max-age", "30d").status == 1  # The edited log is still there.
    assert not unsent.exists() and verdict(lab, unsent.stem)["status"] == "pruned"
    process.finish().check()
    for wrong in ([], ["--max-age", "30"], ["--max-bytes", "-1"], ["--max-bytes", "99999999999T"]):
        assert lab.sandboxctl("audit", "prune", *wrong).status == 2, wrong


@pytest.mark.once
@pytest.mark.patient
def test_a_policys_retention_acts_by_itself_on_its_own_logs_once_they_are_sent(lab):
    collector = Collector(lab)
    named = {"sandbox": {"name": "nightly"}}
    ours, theirs = lab.run("true", policy=named).check(), lab.run("true").check()
    age(3, ours.audit_file, theirs.audit_file)
    collector.usual = refusal(503)
    policy = named | collector.policy(rotate={"max_age_seconds": 1}, retain={"max_age_days": 2, "max_bytes": 1})
    process, log = start_talker(lab, policy)
    assert wait_until(lambda: not ours.audit_file.exists()) and verdict(lab, run_of(ours))["status"] == "pruned"
    fill_parts(process, log, 4)
    second = log.with_name(log.name + ".2")
    assert second.exists()

    collector.usual = {}
    assert wait_until(lambda: talk(process, 1) or time.sleep(0.3) or not second.exists(), 60)
    process.finish().check()
    found = verdict(lab, log.stem)
    assert found["status"] == "pruned" and theirs.audit_file.exists()
    numbers = [int(pair["value"]["intValue"]) for record in collector.of(log) for pair in record["attributes"]
               if pair["key"] == "sandbox.chain.sequence"]
    assert numbers == list(range(1, found["records"] + 1))


@pytest.mark.once
def test_a_log_of_the_first_release_is_still_shown_and_exported(lab):
    collector, old = Collector(lab), CHECKOUT / "src/audit/testdata/format-1.jsonl"
    lab.run("true").check()
    log = lab.state / "audit" / (records_of(old)[0]["traceId"] + ".jsonl")
    lab.own(shutil.copy(old, log))
    assert lab.sandboxctl("audit", "show", log.stem, "--json").json()["ended"]
    assert export(lab, log.stem, env={"OTEL_EXPORTER_OTLP_ENDPOINT": collector.url})[0] == 0
    assert collector.has_exactly(log)
