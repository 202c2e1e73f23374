"""Seals pytest into the lab before it collects anything, and gives each test a `lab`. See docs/testing.md."""

import functools
import os
import shutil
import signal
import subprocess
import sys

import pytest

from lab import Lab, LabError, Site, Way, scaled, tiers
from lab.lab import PATH
from lab.policies import CHECKOUT

SITE = pytest.StashKey[Site]()
BACKGROUND = pytest.StashKey[subprocess.Popen]()
WAYS = {str(way): way for way in (Way(caller, relay) for caller in ("root", "user", "undelegated")
                                  for relay in (False, True))}
WAYS |= {str(way): way for way in (Way(caller, tier=tier) for caller in ("root", "user", "undelegated")
                                   for tier in tiers.ALL_TIERS[1:])}
MARKERS = (
    "core: runs in all four ways, and in the guest",
    "once: runs in one way only, for what is slow or does not depend on the way",
    "tiers(*names, quick=False): with --all-tiers it also runs on these tiers, or on all; if quick, without it too",
    "heavy: uses a large real client, so `make test-clients` runs it and `make test` does not",
    "patient: mostly waits, so it runs in a lab of its own beside the other tests",
    f"ways(*names): runs in just these ways, of {', '.join(WAYS)}",
    "needs(*things): untested on a host without these: 'root', 'cgroups', 'kvm', 'node-20', or a program's name",
)
TIMEOUT_SECONDS = 120
CLUSTER_SECONDS = 180  # The first test in a pod waits for the cluster to start.


def pytest_configure(config):
    for marker in MARKERS:
        config.addinivalue_line("markers", marker)
    try:
        config.stash[SITE] = Site()
    except LabError as error:
        raise pytest.UsageError(f"no test runs outside the lab: {error}") from None
    config.add_cleanup(config.stash[SITE].close)


def ways_of(test, site):
    if chosen := test.get_closest_marker("ways"):
        return chosen.args
    if not site.started_by_root:
        usual = ["user-direct", "user-relay"]
    elif test.get_closest_marker("core"):
        usual = ["root-direct", "root-relay", "user-direct", "user-relay"]
    else:
        usual = ["root-direct", "user-relay"]
    return usual[:1] if test.get_closest_marker("once") else usual


def ways_on_other_tiers(test, site, everything):
    marker = test.get_closest_marker("tiers")
    if not marker or not (everything or marker.kwargs.get("quick")):
        return []
    callers = ["root", "user"] if site.started_by_root else ["user"]
    # A guest is slow to boot, so there only the quick cut runs as both callers, and only when everything is asked for.
    both = {"gvisor": everything or marker.kwargs.get("quick"), "microvm": everything and marker.kwargs.get("quick")}
    return [f"{caller}-{tier}" for tier in marker.args or tiers.TIERS if tier in both
            for caller in (callers if both[tier] and not test.get_closest_marker("once") else callers[:1])]


def pytest_generate_tests(metafunc):
    if "way" in metafunc.fixturenames:
        test, site, option = metafunc.definition, metafunc.config.stash[SITE], metafunc.config.option
        if option.way and option.way not in WAYS:
            raise pytest.UsageError(f"--way takes one of {', '.join(WAYS)}")
        names = [option.way] if option.way else [*ways_of(test, site),
                                                 *ways_on_other_tiers(test, site, option.all_tiers)]
        if option.cluster and not option.way and (marker := test.get_closest_marker("tiers")):
            names = ["root-kubernetes"] if not marker.args or "kubernetes" in marker.args else names
        metafunc.parametrize("way", [WAYS[name] for name in names], ids=str)


def way_of(item):
    return item.callspec.params.get("way") if hasattr(item, "callspec") else None


def needs_cluster(item):
    return bool(way := way_of(item)) and way.tier == "kubernetes"


@functools.cache
def e2b_kit_has_old_node():
    """E2B's SDKs do not load in Debian 12's Node 18, which the kit takes where it can get no other."""
    node = CHECKOUT / "build/e2b/node"
    return node.exists() and int(subprocess.check_output([node, "--version"], text=True)[1:].split(".")[0]) < 20


def lacking(item, site):
    """What the test needs and this host does not have."""
    needs = [thing for marker in item.iter_markers("needs") for thing in marker.args]
    if way := way_of(item):
        needs += tiers.PROGRAMS[way.tier] + (["root"] if way.caller == "root" else [])
    has = {"root": site.started_by_root, "cgroups": site.has_cgroups, "kvm": os.path.exists("/dev/kvm"),
           "node-20": not e2b_kit_has_old_node()}
    return [thing for thing in needs if not (has[thing] if thing in has else shutil.which(thing, path=PATH))]


def pytest_collection_modifyitems(config, items):
    items[:] = [item for item in items if needs_cluster(item) == config.option.cluster]
    for item in items:
        limit = item.get_closest_marker("timeout")
        seconds = (limit.args[0] if limit else TIMEOUT_SECONDS) + (CLUSTER_SECONDS if needs_cluster(item) else 0)
        item.add_marker(pytest.mark.timeout(scaled(seconds)), append=False)
        if missing := lacking(item, config.stash[SITE]):
            item.add_marker(pytest.mark.skip(reason=f"needs {' and '.join(missing)}"))
    items.sort(key=lambda item: bool(item.get_closest_marker("patient")))


@pytest.fixture(scope="session", autouse=True)
def patient_tests(request):
    """Starts each patient test in a pytest of its own. When its turn comes here, last, only the verdict is fetched."""
    items = request.session.items
    patient = [item for item in items if item.get_closest_marker("patient") and not item.get_closest_marker("skip")]
    started = []
    for item in patient if len(items) > 1 else []:
        started.append(subprocess.Popen([sys.executable, "-m", "pytest", "-q", item.nodeid], cwd=item.config.rootpath,
                                        env=os.environ | {"PYTEST_ADDOPTS": ""}, text=True, stdin=subprocess.DEVNULL,
                                        stdout=subprocess.PIPE, stderr=subprocess.STDOUT))
        item.stash[BACKGROUND] = started[-1]
    yield
    for process in started:
        process.send_signal(signal.SIGINT)
        process.wait()


@pytest.hookimpl(tryfirst=True)
def pytest_pyfunc_call(pyfuncitem):
    if not (process := pyfuncitem.stash.get(BACKGROUND, None)):
        return None
    output = process.stdout.read()
    assert process.wait() == 0 and "1 passed" in output, output
    return True


def pytest_terminal_summary(terminalreporter, config):
    site = config.stash[SITE]
    lines = [f"{report.nodeid}: {report.longrepr[2].removeprefix('Skipped: ')}"
             for report in terminalreporter.stats.get("skipped", [])]
    if not site.started_by_root:
        lines.append("sandboxctl called by root: start the tests as root")
    if not site.has_cgroups:
        lines.append("the reference policy's cgroup limits, which were waived: this host delegates no cgroup")
    if lines:
        terminalreporter.section("untested", yellow=True)
        terminalreporter.write_line("\n".join(lines))


@pytest.fixture(scope="session")
def site(pytestconfig):
    return pytestconfig.stash[SITE]


@pytest.fixture
def lab(site, way):
    cluster = site.cluster if way.tier == "kubernetes" else None
    with Lab(site, way) as opened:
        yield opened
    if cluster:
        cluster.await_("an end of the test's pods", lambda: not cluster.pods(), 30)
