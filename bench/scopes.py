"""The cost of the SDK's scopes, from Google Benchmark, beside two bare clock reads."""

import json
import os
import statistics
import subprocess
import tempfile
from collections import defaultdict
from pathlib import Path

import report

BUILD = Path(__file__).resolve().parents[1] / "build"


def start(folder: str, pattern: str) -> subprocess.Popen[bytes]:
    return subprocess.Popen(
        [
            BUILD / "scopes",
            "--benchmark_format=json",
            "--benchmark_min_time=0.1",
            f"--benchmark_filter={pattern}",
        ],
        cwd=tempfile.mkdtemp(dir=folder),
        env={**os.environ, "NVTX_INJECTION64_PATH": str(BUILD / "libopscope_nvtx.so")},
        stdout=subprocess.PIPE,
    )


def results(process: subprocess.Popen[bytes]) -> dict[str, float]:
    rows = json.loads(process.communicate()[0])["benchmarks"]
    return {row["name"].replace("/threads:1", ""): row["cpu_time"] for row in rows}


def measure(rounds: int) -> dict[str, list[float]]:
    """Each thread's own CPU time for one iteration, the kernel's included, in ns."""
    times = defaultdict(list)
    with tempfile.TemporaryDirectory() as folder:
        for _ in range(rounds):
            for name, time in results(start(folder, ".")).items():
                times[name].append(time)
            # Two processes share nothing of opscope's, so they show what a busy neighbour costs.
            pair = [start(folder, "^scope/threads:1") for _ in range(2)]
            times["scope, two processes"].append(statistics.mean(results(each)["scope"] for each in pair))
    return times


def run(scale: float) -> None:
    rounds = max(round(15 * scale), 3)
    times = measure(rounds)

    def cost(name: str) -> report.Estimate:
        return report.estimate(rounds, lambda picks: statistics.median(times[name][i] for i in picks))

    def ratio(name: str, floor: str) -> report.Estimate:
        return report.estimate(
            rounds, lambda picks: statistics.median(times[name][i] / times[floor][i] for i in picks)
        )

    report.heading("SDK: CPU time of one thread for one scope")
    for name in times:
        report.line(name.replace("_", " ").replace("/threads:2", ", two threads"), f"{cost(name):.1f} ns")
    alone, idle = ratio("scope", "two_clock_reads"), cost("idle_scope")
    paired = ratio("scope/threads:2", "scope")
    report.target("scope / two clock reads", f"{alone:.2f}", "at most 1.7", alone.value <= 1.7)
    report.target("not recording", f"{idle:.2f} ns", "under 2 ns", idle.value < 2)
    report.target("two threads / one", f"{paired:.2f}", "1, within its interval", paired.low <= 1)
    report.line("two threads / two processes", f"{ratio('scope/threads:2', 'scope, two processes'):.2f}")
