"""How fast `opscope metrics` reports on generated workloads, and how fast rocprofv3's traces are read."""

import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

import report

OPSCOPE = Path(sys.executable).with_name("opscope")
COUNTERS = 1000
KERNELS = 100
PASSES = 10
FIRST_NS = 13_386_742_234_691_895
SYSTEM = (
    "gpu_model,gpu_arch,cu_per_gpu,se_per_gpu,sqc_per_gpu,pipes_per_gpu,num_xcd,wave_size,max_waves_per_cu,"
    "lds_banks_per_cu,total_l2_chan,num_hbm_channels,max_sclk,max_mclk\n"
    "MI300X,gfx942,304,32,160,4,8,64,32,32,32,128,2100,1300\n"
)
LAUNCH = "Dispatch_ID,GPU_ID,Kernel_Name,Start_Timestamp,End_Timestamp"
PANDAS = "import sys, pandas; pandas.read_csv(sys.argv[1]).mean(numeric_only=True)"


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    peak_mb: float

    def __str__(self) -> str:
        return f"{self.seconds:.2f} s ({self.cpu_seconds:.2f} CPU), {self.peak_mb:.0f} MB"


def cost(*command: str | Path, runs: int = 5) -> Cost:
    """Medians, on one core."""
    core = str(max(os.sched_getaffinity(0)))
    costs = []
    for _ in range(runs):
        timed = ["taskset", "-c", core, "time", "-f", "%e %U %S %M", *command]
        done = subprocess.run(timed, check=True, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
        wall, user, system, peak_kb = map(float, done.stderr.split()[-4:])
        costs.append((wall, user + system, peak_kb * 1024 / 1e6))
    return Cost(*map(statistics.median, zip(*costs, strict=True)))


def missing_counters(folder: Path, *panels: str) -> set[str]:
    answer = subprocess.check_output([OPSCOPE, "metrics", folder, *panels, "--format", "json"])
    return {name for row in json.loads(answer)["rows"] for name in row.get("missing", ())}


def launch(index: int) -> str:
    kernel = f'"void at::native::elementwise_kernel<128, {index % KERNELS}, Functor<float>>(int, float*)"'
    start = FIRST_NS + 50_000 * index
    return f"{index},0,{kernel},{start},{start + 2000 + index * 7919 % 40_000}"


def cells(generator: random.Random, count: int) -> list[str]:
    """As in real workloads, a third are 0 and the rest have up to eight digits."""
    return [f"{int(10 ** generator.uniform(0, 8)) * (generator.random() > 1 / 3)}.0" for _ in range(count)]


def write_wide(path: Path, counters: list[str], dispatches: int) -> None:
    generator = random.Random(0)
    rows = [",".join(cells(generator, len(counters))) for _ in range(997)]
    with path.open("w") as file:
        file.write(f"{LAUNCH},{','.join(counters)}\n")
        file.writelines(f"{launch(index)},{rows[index % len(rows)]}\n" for index in range(dispatches))


def write_long(path: Path, counters: list[str], dispatches: int) -> None:
    generator = random.Random(0)
    with path.open("w") as file:
        file.write(f"{LAUNCH},Counter_Name,Counter_Value\n")
        for names in (counters[first::PASSES] for first in range(PASSES)):
            rows = [["", *map(",{},{}\n".format, names, cells(generator, len(names)))] for _ in range(97)]
            file.writelines(launch(index).join(rows[index % len(rows)]) for index in range(dispatches))


def write_workload(folder: Path, dispatches: int, panels: list[str]) -> list[str]:
    """It has every counter that the panels read, and others to make up the thousand."""
    folder.mkdir()
    (folder / "sysinfo.csv").write_text(SYSTEM)
    write_wide(folder / "pmc_perf.csv", ["UNUSED"], 1)
    needed = sorted(missing_counters(folder, *panels))
    counters = [name for name in needed if "/" not in name]
    counters += [f"UNUSED[{index}]" for index in range(COUNTERS - len(counters))]
    random.Random(0).shuffle(counters)
    write_wide(folder / "pmc_perf.csv", counters, dispatches)
    for level in {name.partition("/")[0] for name in needed if "/" in name}:
        own = [name.partition("/")[2] for name in needed if name.startswith(f"{level}/")]
        write_wide(folder / f"{level}.csv", own, dispatches)
    if missing := missing_counters(folder, *panels):
        raise RuntimeError(f"the generated workload lacks {missing}")
    return counters


def run_reports(folder: Path, dispatches: int) -> None:
    counters = write_workload(folder / "small", dispatches, ["--builtin"])
    table = folder / "small" / "pmc_perf.csv"
    command = (OPSCOPE, "metrics", "--builtin", "-p")
    size = f"{table.stat().st_size / 1e6:.0f} MB, cached"
    report.heading(f"Metrics of {dispatches:,} dispatches of {COUNTERS:,} counters ({size}), on one core")
    report.line("floor: wc -l", str(cost("wc", "-l", table)))
    report.line(
        "peer: pandas, only to read it and take means", str(cost(sys.executable, "-c", PANDAS, table, runs=3))
    )
    plain = cost(*command, table.parent)
    report.target("full report", str(plain), "under 1 s", plain.seconds < 1)
    for words in (["--by", "name"], ["--by", "name", "--format", "csv"]):
        by_name = cost(*command, table.parent, *words)
        ratio = by_name.seconds / plain.seconds
        report.target(
            f"{' '.join(words)} ({KERNELS} kernels)",
            f"{by_name.seconds:.2f} s, {ratio:.2f}x",
            "2x",
            ratio <= 2,
        )
    write_workload(folder / "large", 10 * dispatches, ["--builtin"])
    large = cost(*command, folder / "large", runs=3)
    ratio = large.seconds / plain.seconds
    text = f"{large.seconds:.2f} s, {ratio:.1f}x, {large.peak_mb:.0f} MB"
    report.target(f"{10 * dispatches:,} dispatches", text, "12x", ratio <= 12)
    (folder / "large" / "pmc_perf.csv").unlink()
    write_long(table, counters, 1)
    # In this layout, each pass's own counter is named after it.
    for name in missing_counters(table.parent, "--builtin"):
        level, _, counter = name.partition("/")
        counters.append(f"{level}_ACCUM" if counter == "SQ_ACCUM_PREV_HIRES" else counter)
    write_long(table, sorted(set(counters)), dispatches)
    report.line(
        f"long layout ({table.stat().st_size / 1e6:,.0f} MB)", str(cost(*command, table.parent, runs=3))
    )
    table.unlink()
    if public := os.environ.get("ROCPROF_COMPUTE_PANELS"):
        write_workload(folder / "public", dispatches, ["--config-dir", public])
        theirs = cost(OPSCOPE, "metrics", folder / "public", "--config-dir", public)
        report.target("rocprofiler-compute's panels", str(theirs), "under 1 s", theirs.seconds < 1)


def run_trace(folder: Path, kernels: int) -> None:
    folder.mkdir()
    with (folder / "7_kernel_trace.csv").open("w") as file:
        file.write(f"{LAUNCH},Thread_Id,Correlation_Id\n")
        file.writelines(f"{launch(index)},7,{index + 1}\n" for index in range(kernels))
    with (folder / "7_marker_api_trace.csv").open("w") as file:
        file.write("Domain,Function,Process_Id,Thread_Id,Correlation_Id,Start_Timestamp,End_Timestamp\n")
        for index in range(kernels):
            text = f"Net/layers.{index % 32}/aten::mm:#1@nn.Module:0/#1@nn.Module:0/#{index}@train.py:12"
            start = FIRST_NS + 50_000 * index
            file.write(f'"MARKER_CORE_RANGE_API","{text}",7,7,{index + 1},{start},{start + 900}\n')
    size_mb = sum(path.stat().st_size for path in folder.iterdir()) / 1e6
    report.heading(f"A rocprofv3 trace of {kernels:,} kernels and as many markers ({size_mb:.0f} MB, cached)")
    report.line("floor: wc -l", str(cost("wc", "-l", *folder.iterdir())))
    report.line("top --by module", str(cost(OPSCOPE, "top", folder, "--by", "module", runs=3)))


def run(scale: float) -> None:
    with tempfile.TemporaryDirectory() as folder:
        run_reports(Path(folder), max(KERNELS, round(10_000 * scale)))
        run_trace(Path(folder, "trace"), round(1_000_000 * scale))
