"""Plain Cedar, beside the official cedar-wasm with preparsed policies."""

from lab.cedar import beside_official_cedar

from .figures import at_least, judge, show


def measure(rounds: int) -> None:
    for size in (10, 100, 1000):
        samples = beside_official_cedar("speed.js", rounds, size)
        rows = {"cedar-wasm": samples["official"], "from JSON": samples["read_and_decide"],
                "from values": samples["decide"]}
        medians = show(f"Cedar, in µs a decision: {size:,} preparsed policies", rows, decimals=1)
        for source in ("from JSON", "from values"):
            judge(f"decisions a second, {size:,} policies, {source}", "cedar-wasm",
                  medians["cedar-wasm"] / medians[source], at_least(20))
