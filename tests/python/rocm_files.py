"""Writes small files in the formats of ROCm's profilers, and reads what `opscope metrics` says of them."""

import csv
import io
import os
import sqlite3
import subprocess
from contextlib import closing

from harness import OPSCOPE

# Above 2^53, and odd, so that no double holds it.
T0 = 13_386_742_234_691_895
SYSTEM = {
    "gpu_model": "MI300X",
    "gpu_arch": "gfx942",
    "cu_per_gpu": 304,
    "num_xcd": 8,
    "max_sclk": 2100,
    "max_mclk": 1300,
    "hbm_bw": 5324.8,
    "total_l2_chan": 2,
}


def write_csv(path, rows, **dialect):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]), **{"lineterminator": "\n", **dialect})
        writer.writeheader()
        writer.writerows(rows)
    return path


def times(start, duration):
    return {"Start_Timestamp": T0 + start, "End_Timestamp": T0 + start + duration}


def dispatch(number, kernel, duration, gpu=0, **counters):
    """A row of the wide layout."""
    launch = {"Dispatch_ID": number, "GPU_ID": gpu, "Kernel_Name": kernel, "Grid_Size": 256}
    return {**launch, **counters, **times(10_000 * number, duration)}


def long_rows(rows, *counters, **more):
    """The long layout of wide rows, with only these of their counters."""
    return [
        {
            **{key: value for key, value in row.items() if not key.isupper() or key == "GPU_ID"},
            **more,
            "Counter_Name": name,
            "Counter_Value": float(row[name]),
        }
        for row in rows
        for name in counters
    ]


def workload(folder, rows=None, **system):
    write_csv(folder / "sysinfo.csv", [{**SYSTEM, **system}])
    if rows:
        write_csv(folder / "pmc_perf.csv", rows)
    return folder


def call(text, correlation, start, duration, pid=7, tid=7, domain="MARKER_CORE_RANGE_API"):
    """A row of a marker or API trace."""
    who = {"Process_Id": pid, "Thread_Id": tid, "Correlation_Id": correlation}
    return {"Domain": domain, "Function": text, **who, **times(start, duration)}


def kernel(name, correlation, start, duration, tid=7):
    """A row of a kernel trace."""
    where = {"Kind": "KERNEL_DISPATCH", "Agent_Id": "Agent 4", "Stream_Id": 1, "Thread_Id": tid}
    return {**where, "Kernel_Name": name, "Correlation_Id": correlation, **times(start, duration)}


def database(path, **tables):
    """A rocpd database with its views as tables. Each is a list of rows."""
    with closing(sqlite3.connect(path)) as connection, connection:
        for name, rows in tables.items():
            connection.execute(f"CREATE TABLE {name} ({', '.join(f'`{key}`' for key in rows[0])})")
            places = ", ".join("?" * len(rows[0]))
            connection.executemany(f"INSERT INTO {name} VALUES ({places})", [list(r.values()) for r in rows])
    return path


def run_metrics(*words, env=None):
    # An installed ROCm would bring its own panels.
    environment = {**os.environ, "ROCM_PATH": os.devnull, **(env or {})}
    return subprocess.run(
        [OPSCOPE, "metrics", *map(str, words)], capture_output=True, text=True, env=environment, timeout=60
    )


def metric_rows(*words, env=None):
    done = run_metrics(*words, "--format", "csv", env=env)
    assert done.returncode == 0, done.stderr
    return list(csv.DictReader(io.StringIO(done.stdout)))


def number(text):
    return float(text) if text not in ("", "nan") else None


def values(*words, metric, column="Avg", by=None):
    """A metric's value, or with `by` its value for each group."""
    rows = metric_rows(*words, *(("--by", by) if by else ()))
    chosen = [row for row in rows if (row["metric_name"], row["column"]) == (metric, column)]
    if by:
        return {row[by]: number(row["value"]) for row in chosen}
    (row,) = chosen
    return number(row["value"])


def refusal(*words):
    done = run_metrics(*words)
    assert (done.returncode, done.stdout) == (2, ""), done.stderr
    return done.stderr
