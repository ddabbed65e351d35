"""The time that recording device work adds to a program on a GPU."""

import contextlib
import functools
import random
import statistics
import time
from collections.abc import Callable
from typing import Any

import torch

import opscope
import report

NONE, FLOOR, PEER = "no profiler", "opscope --device none", "torch.profiler"
SECONDS = 3  # several of Kineto's windows


def training_step(width: int, batch: int) -> Callable[[], None]:
    layers = [layer for _ in range(8) for layer in (torch.nn.Linear(width, width), torch.nn.GELU())]
    inputs = torch.ones(batch, width, device="cuda")
    model = torch.nn.Sequential(*layers).to(inputs.device)

    def step() -> None:
        model.zero_grad()
        model(inputs).sum().backward()

    return step


def profilers() -> dict[str, Callable[[], contextlib.AbstractContextManager[Any]]]:
    sources = ["none", "kineto"] if torch.version.hip else ["none", "cupti", "kineto"]
    ours = {f"opscope --device {each}": functools.partial(opscope.profile, device=each) for each in sources}
    return {NONE: contextlib.nullcontext, **ours, PEER: torch.profiler.profile}


def seconds_for(step: Callable[[], None], steps: int) -> float:
    start = time.perf_counter()
    for _ in range(steps):
        step()
    torch.cuda.synchronize()
    return time.perf_counter() - start


def compare(title: str, step: Callable[[], None], rounds: int) -> None:
    seconds_for(step, 20)
    steps = max(round(SECONDS / seconds_for(step, 20) * 20), 1)
    candidates = profilers()
    seconds: dict[str, list[float]] = {name: [] for name in candidates}
    kernels = {}
    for number in range(rounds):
        for name in random.Random(number).sample(list(candidates), len(candidates)):
            # Stopping is timed too: that is when torch.profiler does the work that opscope spreads out.
            start = time.perf_counter()
            with candidates[name]() as profile:
                seconds_for(step, steps)
            seconds[name].append(time.perf_counter() - start)
            if isinstance(profile, opscope.profile):
                kernels[name] = profile.info()["counts"].get("kernel", 0)
    report.heading(f"{title}: {steps:,} steps in {statistics.median(seconds[NONE]):.1f} s, {rounds} rounds")
    for name in list(candidates)[1:]:
        ratios = [mine / plain - 1 for mine, plain in zip(seconds[name], seconds[NONE], strict=True)]
        seen = f"; {kernels[name]:,} kernels" if name in kernels and name != FLOOR else ""
        report.line(name, f"{median_of(ratios):+.1%}{seen}")


def median_of(values: list[float]) -> report.Estimate:
    return report.estimate(len(values), lambda chosen: statistics.median(values[i] for i in chosen))


def run(scale: float) -> None:
    if not torch.cuda.is_available():
        report.heading("GPU overhead: skipped, because it needs a GPU and a CUDA or ROCm build of torch")
        return
    rounds = max(int(7 * scale), 2)
    device = torch.cuda.get_device_name(0)
    compare(f"Launch-bound training on {device}", training_step(width=64, batch=8), rounds)
    compare(f"Compute-bound training on {device}", training_step(width=4096, batch=4096), rounds)
