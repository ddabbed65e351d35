"""top's min, mean, max and percentiles."""

import random

import numpy
import pytest

import opscope
from traces import call, event, kernel, op, rows

FIELDS = ("min_ns", "mean_ns", "max_ns", "p50_ns", "p90_ns", "p99_ns")


def figures(row):
    return [row[name] for name in FIELDS]


def truth(microseconds):
    ns = numpy.array(microseconds) * 1000
    return pytest.approx([ns.min(), ns.mean(), ns.max(), *numpy.percentile(ns, [50, 90, 99])], abs=0.501)


def calls_of(name, lengths, tid=1):
    return [op(name, 1000 * i + 1, 1000 * i + 1 + length, tid) for i, length in enumerate(lengths)]


def test_they_match_numpy_over_several_threads(trace):
    lengths = random.Random(0).choices(range(1, 900), k=237)
    path = trace(calls_of("f", lengths[:100]) + calls_of("f", lengths[100:], tid=2))
    assert figures(rows(path, "name", "op", "--percentiles")[0]) == truth(lengths)
    assert [name for name in FIELDS if name in rows(path)[0]] == ["min_ns", "mean_ns", "max_ns"]


def test_a_call_inside_another_of_its_row_is_not_timed_again(trace):
    (row,) = opscope.load(trace([op("f", 1, 11), op("f", 2, 3), op("f", 20, 40)])).top(percentiles=True)
    assert (row["calls"], figures(row)) == (3, truth([10, 20]))


def test_kernels_have_their_own_times(trace):
    events = [op("f", 1, 50), call(1, 2, 3), call(2, 4, 5), call(3, 6, 7)]
    events += [kernel("k", 1, 10, 13), kernel("k", 2, 20, 28), kernel("k", 3, 30, 70, device=1)]
    profile = opscope.load(trace(events))
    assert figures(profile.top(kind="kernel", percentiles=True)[0]) == truth([3, 8, 40])
    by_device = profile.top("device", kind="kernel", sort="device", percentiles=True)
    assert [figures(row) for row in by_device] == [truth([3, 8]), truth([40])]
    assert figures(profile.top("op", kind="op,kernel", percentiles=True)[0]) == truth([49])


@pytest.mark.parametrize(
    ("sort", "first"), [("min_ns", "steady"), ("mean_ns", "slow"), ("max_ns", "spiky"), ("p50_ns", "slow")]
)
def test_sorting_shows_the_column_even_in_a_narrow_terminal(trace, opscope_cli, sort, first):
    lengths = {"steady": [50] * 5, "slow": [1, 90, 90, 90, 90], "spiky": [1, 1, 1, 1, 200]}
    path = trace([each for tid, name in enumerate(lengths) for each in calls_of(name, lengths[name], tid)])
    assert rows(path, "name", "op", "--sort", sort)[0]["name"] == first
    titles, row = opscope_cli(
        "top", path, "--sort", sort, "--limit", "1", env={"COLUMNS": "40"}
    ).stdout.splitlines()[:2]
    assert sort.removesuffix("_ns") in titles.split()
    assert row.startswith(first)


def test_per_step_takes_each_steps_total(trace):
    steps = [event("user_annotation", f"ProfilerStep#{i}", 100 * i, 100 * i + 100) for i in (1, 2, 3)]
    work = [op("f", 1, 90), op("f", 101, 103), op("f", 110, 115, tid=2), op("f", 201, 221), op("f", 301, 304)]
    (row,) = opscope.load(trace(steps + work)).top(per_step=True)
    assert (row["calls"], row["total_ns"], figures(row)) == (5, 119_000, truth([7, 20, 3]))
    assert "none of these events is in a step" in opscope.load(trace(work)).top(per_step=True).warnings[0]
