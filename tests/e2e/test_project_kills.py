"""`workspace apply` and `undo`, killed at random moments. APPLY_KILLS says how often, and APPLY_SEED when."""

import collections
import os
import random
import time

import pytest
from project_kit import Project

KILLS = int(os.environ.get("APPLY_KILLS", "8"))
SEED = int(os.environ.get("APPLY_SEED", "1"))

BEFORE = """for d in kept gone swap; do mkdir $d; for n in $(seq 20); do seq $n >$d/$n; done; done
            echo >grows; ln -s kept link"""
CHANGES = """for n in $(seq 20); do echo new >>kept/$n; done; chmod +x kept/1; mkdir -p new/deep; mv gone new/deep
             rm -r swap grows; echo >swap; mkdir grows; echo >grows/inner; ln -sfn new link"""


def whole(project):
    return project.files(), {str(path.relative_to(project.path)) for path in project.path.rglob("*")}


@pytest.mark.timeout(0)
@pytest.mark.parametrize("place", ["beside the state", "on another mount"])
def test_an_apply_that_is_killed_leaves_a_whole_old_or_new_project(lab, place):
    if place == "on another mount":
        lab.mount(lab.folder("elsewhere"), lab.folder("project"))
    project = Project(lab, BEFORE)
    old = whole(project)
    project.run(CHANGES)
    patch = project.command("diff").check().stdout
    journal = next(lab.state.rglob("applied"))

    def start(verb, once_writing):
        process = lab.start_sandboxctl("workspace", verb, project.name)
        while once_writing and process.poll() is None and not any(journal.glob("*.writing")):
            time.sleep(0.0002)
        return process, time.monotonic()

    spans = {}
    for verb, once_writing in (("apply", False), ("undo", True)):
        process, began = start(verb, once_writing)
        process.finish().check()
        spans[once_writing] = time.monotonic() - began
        if verb == "apply":
            new = whole(project)
    assert whole(project) == old != new

    chance, state, seen = random.Random(f"{SEED} {place} {lab.way}"), old, collections.Counter()
    for number in range(KILLS):
        verb, once_writing = "apply" if state == old else "undo", number % 2 == 0
        process, _ = start(verb, once_writing)
        time.sleep(chance.uniform(0, spans[once_writing]))
        process.kill()
        process.finish()
        files, names = torn = whole(project)
        assert names <= old[1] | new[1]
        assert all(content in (old[0].get(name), new[0].get(name)) for name, content in files.items())

        # Either command settles what was interrupted.
        if number % 4 == 0:
            project.run("test -e new/deep/gone/1")
        shown = project.command("diff").check().stdout
        state = whole(project)
        assert (state, shown) in ((old, patch), (new, ""))
        seen[verb, "half written" if torn not in (old, new) else "whole", "old" if state == old else "new"] += 1
    print(dict(seen))
    project.apply()
    assert whole(project) == new
