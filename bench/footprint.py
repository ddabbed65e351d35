"""The memory and disk that profiling takes, and the time from the end of the work to a table.

Each figure comes from a process of its own. As a script, this file is that process.
"""

import json
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable

import models
import report
from profilers import BARE, FULL, NONE, OPSCOPE, PROFILERS, count_operators

DECODE, TRAINING = "Llama decode", "Small training loop"
WORKLOADS: dict[str, Callable[[], models.Work]] = {
    DECODE: models.llama_decode,
    TRAINING: models.small_training,
}


def measure(workload: str, name: str, repeats: int) -> dict[str, float]:
    work = WORKLOADS[workload]()
    work()
    with PROFILERS[name]() as profile:
        for _ in range(repeats):
            work()
        ended = time.perf_counter()
        result: dict[str, float] = {"running_mb": peak_mb()}
    with open(os.devnull, "w") as nowhere:
        if name == OPSCOPE:
            print(profile.top(), file=nowhere)
        elif name != NONE:
            print(profile.key_averages().table(sort_by="self_cpu_time_total", row_limit=20), file=nowhere)
    result |= {"table_s": time.perf_counter() - ended, "table_mb": peak_mb()}
    if name == OPSCOPE:
        result["bytes"] = sum(file.stat().st_size for file in profile.path.iterdir())
    return result


def peak_mb() -> float:
    # Not ru_maxrss, which starts out at the parent's peak.
    with open("/proc/self/status") as status:
        return next(int(line.split()[1]) for line in status if line.startswith("VmHWM")) * 1024 / 1e6


def in_new_process(workload: str, name: str, repeats: int) -> dict[str, float]:
    done = subprocess.run(
        [sys.executable, __file__, workload, name, str(repeats)], check=True, capture_output=True
    )
    return dict(json.loads(done.stdout.splitlines()[-1]))


def run(scale: float) -> None:
    operators = count_operators(WORKLOADS[DECODE]())
    repeats = round(258_000 / operators)
    results = {name: in_new_process(DECODE, name, repeats) for name in (NONE, OPSCOPE, BARE, FULL)}
    ours = [results[OPSCOPE], *(in_new_process(DECODE, OPSCOPE, repeats) for _ in range(2))]
    results[OPSCOPE]["table_s"] = statistics.median(each["table_s"] for each in ours)
    report.heading(f"Llama decode, {operators * repeats:,} operators, from the end of the work to a table")
    for name in (OPSCOPE, BARE, FULL):
        added_mb = results[name]["table_mb"] - results[NONE]["table_mb"]
        report.line(name, f"{results[name]['table_s']:.3f} s, {added_mb:.0f} MB more at the peak")
    sooner = results[BARE]["table_s"] / results[OPSCOPE]["table_s"]
    report.target("sooner than torch.profiler", f"{sooner:.0f}x", "100x", sooner >= 100)

    show_footprint(DECODE, operators * repeats, results[OPSCOPE], results[NONE])

    # Long enough to fill the table of autograd nodes, the largest that grows with a run's length.
    operators = count_operators(WORKLOADS[TRAINING]())
    repeats = max(int(36e6 * scale / operators), 1)
    plain = in_new_process(TRAINING, NONE, 10)
    show_footprint(TRAINING, operators * repeats, in_new_process(TRAINING, OPSCOPE, repeats), plain)


def show_footprint(
    workload: str, operators: int, profiled: dict[str, float], plain: dict[str, float]
) -> None:
    report.heading(f"{workload}, {operators:,} operators")
    added_mb = profiled["running_mb"] - plain["running_mb"]
    report.target("memory added", f"{added_mb:.1f} MB", "under 32", added_mb < 32)
    size = profiled["bytes"] / operators
    report.target("recording", f"{size:.2f} bytes an operator", "at most 8", size <= 8)


if __name__ == "__main__":
    print(json.dumps(measure(sys.argv[1], sys.argv[2], int(sys.argv[3]))))
