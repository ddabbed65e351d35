"""Paired statistics, and how results are printed."""

import random
import statistics
from collections.abc import Callable, Sequence
from typing import NamedTuple


class Estimate(NamedTuple):
    """A value with its 95% confidence interval."""

    value: float
    low: float
    high: float

    def __format__(self, spec: str) -> str:
        return f"{self.value:{spec}} [{self.low:{spec}}, {self.high:{spec}}]"


def estimate(rounds: int, statistic: Callable[[Sequence[int]], float]) -> Estimate:
    """Resamples whole rounds, which keeps each measurement paired with those made beside it."""
    generator = random.Random(0)
    values = [statistic(generator.choices(range(rounds), k=rounds)) for _ in range(1000)]
    quantiles = statistics.quantiles(values, n=40)
    return Estimate(statistic(range(rounds)), quantiles[0], quantiles[-1])


def heading(text: str) -> None:
    print(f"\n{text}", flush=True)


def line(name: str, text: str) -> None:
    print(f"  {name:<46}{text}", flush=True)


def target(name: str, text: str, goal: str, met: bool) -> None:
    line(name, f"{text:<30}target {goal}: {'met' if met else 'MISSED'}")
