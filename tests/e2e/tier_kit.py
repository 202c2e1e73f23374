"""All that is known to differ between the tiers. docs/tiers.md has the same table, and a test keeps the two alike."""

from lab.tiers import TIERS

YES, NO = True, False

# By a short name: the question, and the answer on container, gvisor and microvm.
DIFFERENCES = {
    "writes": ("A write to a writable grant reaches the host at once", YES, YES, NO),
    "additions": ("A file that the host adds to a granted folder appears", YES, YES, NO),
    "late": ("A new file that matches `filesystem.deny` in a writable grant reaches the host", YES, YES, NO),
    "fifo": ("A FIFO that is made in a writable grant reaches the host", YES, NO, NO),
    "attributes": ("Extended attributes can be set", YES, NO, YES),
    "unnamed": ("`O_TMPFILE` works", YES, NO, YES),
    "chmod": ("`chmod` of a denied file fails, and does not just do nothing", YES, NO, YES),
    "sys": ("There is no `/sys`", YES, NO, YES),
    "stat": ("`stat` of a labelled file leaves the label untaken", YES, NO, YES),
    "debugger": ("A debugger can trace its child", YES, NO, YES),
    "ipv6": ("A refused connection to an IPv6 address is on record", YES, NO, YES),
    "port": ("A refused connection to an unlisted port of an allowed name is on record", YES, NO, YES),
    "memory": ("Running out of memory kills only the offender, by `SIGKILL`", YES, NO, YES),
    "tty": ("`/dev/tty` can be opened", YES, NO, YES),
    "raw": ("In a terminal's raw mode, Ctrl-C sends no signal", YES, NO, YES),
    "keys": ("Ctrl-C and Ctrl-Z are kept out of the input when they send a signal", YES, NO, YES),
}


def holds(lab, name):
    """The table's answer for the lab's tier."""
    return DIFFERENCES[name][1 + TIERS.index(lab.way.tier)]


def assert_as_in_the_table(lab, **observed):
    assert observed == {name: holds(lab, name) for name in observed}
