"""MXNet's traces, against the tables that MXNet printed for them."""

import gzip
import json
import os
import re
import subprocess
from collections import Counter
from pathlib import Path

import pytest

import opscope
from harness import ask

DATA = Path(__file__).parents[1] / "data" / "mxnet"
CUSTOM = DATA / "custom_operator.json.gz"
THREAD = 2**64 - 3


def printed_table(path):
    """Each row's numbers, by category and name."""
    lines, rows, category = path.read_text().splitlines(), {}, None
    for line, following in zip(lines, [*lines[1:], ""], strict=True):
        if following.startswith("====="):
            category = line.strip()
        elif line.rstrip()[-1:].isdigit():
            name, numbers = re.fullmatch(r"(.*?)((?: +[\d.]+)+) *", line).groups()
            rows[category, name] = [float(number) for number in numbers.split()]
    return rows


def check_against_table(trace, table, doubles_operators):
    profile = opscope.load(trace)
    rows = {row["name"]: row for row in profile.top(kind="op,api,range", limit=0)}
    counters = {row["name"]: row for row in profile.counters()}
    printed = printed_table(table)
    copies = copies_ns(trace) if doubles_operators else None
    assert {name for _, name in printed} == {*rows, *counters}
    for (category, name), (count, *figures) in printed.items():
        if name in counters:
            ours = [counters[name]["samples"], counters[name]["min"] / 1000, counters[name]["max"] / 1000]
            assert ours == pytest.approx([count, *figures[-3:-1]], rel=1e-6)
        elif category == "operator" and doubles_operators:
            # Such a table adds a second copy of each call, which is a few microseconds shorter.
            assert (rows[name]["calls"] * 2, rows[name]["max_ns"] / 1e6) == (count, pytest.approx(figures[2]))
            assert rows[name]["total_ns"] + copies[name] == round(figures[0] * 1e6)
        else:
            ours = [rows[name][f"{key}_ns"] / 1e6 for key in ("total", "min", "max", "mean")]
            assert (rows[name]["calls"], ours) == (count, pytest.approx(figures, rel=1e-6, abs=0.000051)), (
                name
            )
    assert (profile.info()["format"], profile.info()["processes"], profile.info()["warnings"]) == (
        "mxnet",
        1,
        [],
    )


def copies_ns(trace):
    """The time of the `b` and `e` pairs, by name."""
    times = Counter()
    for each in json.loads(trace.read_text())["traceEvents"]:
        times[each["name"]] += {"b": -1000, "e": 1000}.get(each["ph"], 0) * each.get("ts", 0)
    return times


def test_the_stored_trace_matches_its_table():
    check_against_table(CUSTOM, DATA / "custom_operator_table.txt", False)


@pytest.mark.skipif("MXNET_PYTHON" not in os.environ, reason="MXNET_PYTHON names no Python with mxnet")
def test_a_new_trace_matches_its_table(tmp_path):
    subprocess.run([os.environ["MXNET_PYTHON"], DATA / "make_files.py", tmp_path], check=True, timeout=300)
    check_against_table(tmp_path / "custom_operator.json", tmp_path / "custom_operator_table.txt", False)


@pytest.mark.parametrize(
    ("trace", "table", "operators", "peak"),
    [
        ("cpu_gpu_data_copy_profiler_output.json", "cpu_gpu_data_copy_table.txt", (5, 259429000), 800000000),
        ("gpu_mnist_cnn_profile_output.json", "gpu_mnist_cnn_table.txt", (235, 78737000), 25221892),
    ],
)
def test_gpu_traces_match_their_tables(shared_data, trace, table, operators, peak):
    trace = shared_data / "mxnet" / trace
    check_against_table(trace, shared_data / "mxnet" / table, True)
    rows = ask("top", trace, "--limit", "0")["rows"]
    assert (sum(row["calls"] for row in rows), sum(row["total_ns"] for row in rows)) == operators
    assert {row["name"]: row["max"] for row in ask("counters", trace)["rows"]}["Memory: gpu/0"] == peak


def test_a_custom_operators_names_become_paths():
    profile = opscope.load(CUSTOM)
    rows = profile.top("path,name,phase", match="*Affine/*", limit=0)
    assert {(row["path"], row["name"], row["phase"]) for row in rows} >= {
        ("Affine/pure_python", "Affine::pure_python", "forward"),
        ("Affine/_plus_scalar", "Affine::_plus_scalar", "forward"),
        ("_backward_Affine/pure_python", "_backward_Affine::pure_python", "backward"),
        ("_backward_Affine/_mul_scalar", "_backward_Affine::_mul_scalar", "backward"),
    }
    phases = {row["name"]: row["phase"] for row in profile.top("name,phase", limit=0)}
    assert [phases[name] for name in ("relu", "_backward_relu", "sgd_update")] == [
        "forward",
        "backward",
        "optimizer",
    ]
    # The body queues three operators in each of its two calls.
    assert profile.top(kind="api", match="Affine/pure_python/MXImperativeInvokeEx")[0]["calls"] == 6


def test_memory_is_charged_to_the_operator_that_allocated_it():
    rows = {row["name"]: row for row in opscope.load(CUSTOM).top(memory=True, limit=0)}
    matrix = 128 * 128 * 4
    allocated = {
        name: rows[name]["allocated_bytes"] for name in ("_ones", "Affine::_mul_scalar", "sgd_update")
    }
    assert allocated == {"_ones": matrix, "Affine::_mul_scalar": 2 * matrix, "sgd_update": 0}
    assert sum(row["freed_bytes"] for row in rows.values()) == rows["DeleteVariable"]["freed_bytes"] > 0


def test_a_counters_last_value_is_the_latest_and_not_the_last_written():
    counters = {row["name"]: row["last"] for row in opscope.load(CUSTOM).counters()}
    # The weight, its gradient and the loss are still alive.
    assert counters["Memory: cpu/0"] == 3 * 128 * 128 * 4
    assert (counters["MXNet C API Concurrency"], counters["batches"]) == (0, 2)


def pair(name, start, end, tid=THREAD, pid=1):
    fields = {"name": name, "cat": "operator", "pid": pid, "tid": tid}
    return [{**fields, "ph": "B", "ts": start}, {**fields, "ph": "E", "ts": end}]


def test_threads_stay_apart_and_calls_are_paired_as_written(tmp_path):
    devices = [
        {"ph": "M", "name": "process_name", "pid": pid, "args": {"name": name}}
        for pid, name in enumerate(["cpu/0", "gpu/0"])
    ]
    events = [*devices, *pair("dot", 8, 10), *pair("dot", 5, 8), *pair("dot", 6, 13, THREAD + 1, pid=0)]
    (tmp_path / "trace").write_text(json.dumps({"traceEvents": events}))
    rows = opscope.load(tmp_path / "trace").top("thread")
    assert {row["thread"]: (row["min_ns"], row["max_ns"]) for row in rows} == {
        f"{THREAD} (gpu/0)": (2000, 3000),
        f"{THREAD + 1} (cpu/0)": (7000, 7000),
    }


def test_a_file_saved_another_way_or_left_unfinished_is_read(tmp_path):
    text = gzip.decompress(CUSTOM.read_bytes()).decode()
    whole = opscope.load(CUSTOM)
    for is_cut, copy in [
        (False, json.dumps(json.loads(text), sort_keys=True, separators=(",", ":"))),
        (True, text[: text.rindex("]")]),
    ]:
        (tmp_path / "copy").write_text(copy)
        profile = opscope.load(tmp_path / "copy")
        assert (profile.top(limit=0).rows, profile.counters().rows) == (
            whole.top(limit=0).rows,
            whole.counters().rows,
        )
        assert profile.info()["cut_short"] == is_cut


def test_the_printed_table_is_not_taken_for_a_trace():
    with pytest.raises(opscope.Error, match=r"MXNet's table of totals\. Give the JSON"):
        opscope.load(DATA / "custom_operator_table.txt")
