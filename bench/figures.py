"""Takes samples in turns. Prints them as a median and a spread, and ratios beside their targets."""

import statistics
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeVar

Sample = TypeVar("Sample")


def in_turns(contenders: Mapping[str, Callable[[], Sample]], rounds: int) -> dict[str, list[Sample]]:
    """Samples each once a round, so that a change in the machine's load falls on all."""
    samples: dict[str, list[Sample]] = {name: [] for name in contenders}
    for _ in range(rounds):
        for name, take_sample in contenders.items():
            samples[name].append(take_sample())
    return samples


def show(title: str, samples: Mapping[str, Sequence[float]], decimals: int = 0) -> dict[str, float]:
    """Gives each row's median."""
    print(f"\n{title}")
    medians = {}
    for name, values in samples.items():
        low, medians[name], high = statistics.quantiles(values, method="inclusive")
        print(f"  {name:<20}{medians[name]:>9,.{decimals}f}   ({low:,.{decimals}f} to {high:,.{decimals}f}; "
              f"{len(values)} samples)")
    return medians


@dataclass(frozen=True)
class Target:
    """A bound on a ratio, and perhaps a harder one to aim for."""

    is_ceiling: bool
    bound: float
    aim: float | None

    def verdict(self, ratio: float) -> str:
        def against(bound: float) -> str:
            met = ratio <= bound if self.is_ceiling else ratio >= bound
            return f"{'<=' if self.is_ceiling else '>='} {bound:g} {'met' if met else 'MISSED'}"

        return f"target {against(self.bound)}" + (f", aim {against(self.aim)}" if self.aim is not None else "")


def at_most(bound: float, aim: float | None = None) -> Target:
    return Target(True, bound, aim)


def at_least(bound: float, aim: float | None = None) -> Target:
    return Target(False, bound, aim)


_judged: list[tuple[str, str, str, str]] = []


def judge(work: str, beside: str, ratio: float, target: Target) -> None:
    """Prints the ratio of sandboxctl's figure for `work` to its peer's, and keeps it for show_summary()."""
    figure, verdict = f"{ratio:.3f}" if ratio < 10 else f"{ratio:.1f}", target.verdict(ratio)
    _judged.append((work, beside, figure, verdict))
    print(f"  {work}, beside {beside}: {figure} times ({verdict})", flush=True)


def judge_growth(work: str, size: str, usual: float, tenfold: float) -> None:
    """For the costs of `work` at its usual `size`, and at ten times that."""
    judge(f"{work}, ten times the {size}", "the usual", tenfold / usual, at_most(10))


def show_summary() -> None:
    if not _judged:
        return
    rows = [("Work", "Beside", "Ratio", ""), *_judged]
    widths = [max(len(row[column]) for row in rows) for column in range(3)]
    print()
    for work, beside, figure, verdict in rows:
        print(f"{work:<{widths[0]}}  {beside:<{widths[1]}}  {figure:>{widths[2]}}  {verdict}".rstrip())
