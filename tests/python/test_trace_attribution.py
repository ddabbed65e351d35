"""The rules that give imported events their operator, layer, line and phase."""

import json
import random
import subprocess
import sys
from collections import Counter

import pytest

from harness import ask
from traces import ALL_KINDS, DEVICE_KINDS, WRAPPER, call, event, field, kernel, module, op, rows


def training_step():
    return [
        event("user_annotation", "ProfilerStep#7", 1000, 1900),
        event("python_function", "train.py(10): main", 990, 1950),
        module("Net_0", 1005, 1100),
        event("python_function", "model.py(20): forward", 1006, 1099),
        module("Linear_3", 1008, 1090),
        event("python_function", "torch/nn/modules/linear.py(115): forward", 1009, 1089),
        op(
            "aten::linear",
            1010,
            1080,
            sequence=5,
            **{"Input Dims": [[8, 4], [2, 4], []], "Input type": ["float", "c10::Half", ""]},
        ),
        op(
            "aten::addmm",
            1020,
            1070,
            sequence=5,
            **{"Input Dims": [[2], []], "Input type": ["long int", "Scalar"]},
        ),
        call(11, 1030, 1035),
        kernel("gemm", 11, 1500, 1540),
        op(WRAPPER + "AddmmBackward0", 1200, 1300, tid=2, sequence=5, forward_thread=1),
        op("AddmmBackward0", 1205, 1290, tid=2, sequence=5, forward_thread=1),
        op("aten::mm", 1210, 1280, tid=2),
        call(12, 1220, 1225, tid=2),
        kernel("gemm", 12, 2540, 2600),
    ]


def test_a_kernel_has_the_layer_line_shape_and_step_of_its_launch(trace):
    path = trace(training_step())
    forward = "ProfilerStep/Net_0/Linear_3/aten::linear/aten::addmm/cudaLaunchKernel/gemm"
    backward = (
        f"ProfilerStep/Net_0/Linear_3/{WRAPPER}AddmmBackward0/AddmmBackward0/aten::mm/cudaLaunchKernel/gemm"
    )
    assert field(path, "device_ns", "path,module,op,phase,line,step,shape,thread,device", "kernel") == {
        (
            forward,
            "Net_0.Linear_3",
            "aten::addmm",
            "forward",
            "model.py:20",
            "0",
            "int64[2]",
            "1",
            "0",
        ): 40000,
        (backward, "Net_0.Linear_3", "aten::mm", "backward", "model.py:20", "0", "", "2", "0"): 60000,
    }
    assert field(path, "device_ns") == {"aten::addmm": 40000, "aten::mm": 60000}
    assert (
        field(path, "device_total_ns", "name,shape")["aten::linear", "float32[8, 4], float16[2, 4]"] == 40000
    )
    assert field(path, "device_total_ns", "name", "module") == {"Net": 40000, "Linear": 40000}
    assert field(path, "self_ns")["aten::addmm"] == 45000
    assert field(path, "device_ns", "module", "op,kernel") == {"Net_0.Linear_3": 100000}
    (layer,) = [row for row in ask("tree", path)["rows"] if row["label"] == "Linear_3"]
    assert (layer["device_ns"], layer["device_forward_ns"], layer["device_backward_ns"]) == (
        100000,
        40000,
        60000,
    )


def test_the_order_of_events_does_not_matter(trace):
    events = training_step()
    expected = rows(trace(events), "path,line,phase", ALL_KINDS)
    for seed in range(3):
        random.Random(seed).shuffle(events)
        assert rows(trace(events), "path,line,phase", ALL_KINDS) == expected


def test_work_with_no_operator_has_its_reason(trace, opscope_cli):
    path = trace(
        [
            op("aten::add", 100, 200, **{"External id": 5}),
            call(10, 110, 120),
            kernel("added", 10, 300, 301),
            kernel("queued earlier", 5, 150, 152),
            call(11, 210, 220),
            kernel("bare", 11, 310, 314),
            call(12, 230, 240, name="cudaGraphLaunch"),
            kernel("node", 12, 320, 328),
            kernel("copy node", 12, 330, 346, category="gpu_memcpy"),
            kernel("by an untraced call", 13, 350, 382),
        ]
    )
    assert ask("info", path)["unattributed_device_ns"] == {
        "launched before recording began": 2000,
        "outside any operator": 4000,
        "graph replay": 24000,
        "launch not recorded": 32000,
    }
    assert field(path, "device_ns", "op,phase,thread", DEVICE_KINDS) == {
        ("aten::add", "forward", "1"): 1000,
        ("", "forward", "1"): 28000,
        ("", "", ""): 34000,
    }
    assert "graph replay 24.0 us (38.1%)" in opscope_cli("top", path).stdout


def test_a_correlation_id_that_two_calls_have_is_not_guessed(trace):
    nested = [
        op("inner", 10, 20),
        call(1, 11, 19),
        call(1, 12, 18, name="cuLaunchKernel"),
        kernel("a", 1, 50, 51),
    ]
    apart = [
        op("first", 21, 30),
        call(2, 22, 23),
        op("second", 31, 40),
        call(2, 32, 33),
        kernel("b", 2, 60, 62),
    ]
    assert field(trace(nested + apart), "device_ns", "path,reason", "kernel") == {
        ("inner/cudaLaunchKernel/cuLaunchKernel/a", ""): 1000,
        ("b", "launch not recorded"): 2000,
    }


def test_flows_tell_equal_sequence_numbers_on_two_threads_apart(trace):
    events = []
    for number, tid in ((1, 11), (2, 12)):
        events += [
            module(f"Replica_{number}", 10 * number, 100, tid),
            op("aten::mm", 10 * number + 1, 90, tid, sequence=3),
            op("MmBackward0", 200 * number, 200 * number + number, 20, sequence=3, forward_thread=number),
            {"ph": "s", "cat": "fwdbwd", "id": number, "pid": 100, "tid": tid, "ts": 10 * number + 1},
            {"ph": "f", "cat": "fwdbwd", "id": number, "pid": 100, "tid": 20, "ts": 200 * number},
        ]
    assert field(trace(events), "self_ns", "module", "op", "--match", "*Backward0") == {
        "Replica_1": 1000,
        "Replica_2": 2000,
    }


def test_a_recomputed_layer_keeps_its_place_and_its_launches(trace):
    path = trace(
        [
            *(module("Net_0", 1, 50), module("Block_0", 2, 40), op("aten::relu", 3, 9, sequence=1)),
            *(op("ReluBackward0", 100, 200, 2, sequence=1, forward_thread=1), module("Block_0", 110, 150, 2)),
            *(op("aten::relu", 111, 120, 2), call(1, 112, 113, 2), kernel("relu", 1, 300, 301)),
            *(call(2, 130, 131, 2), kernel("fused", 2, 302, 304)),
        ]
    )
    assert field(path, "device_ns", "name,module,phase,op", "kernel") == {
        ("relu", "Net_0.Block_0", "recompute", "aten::relu"): 1000,
        ("fused", "Net_0.Block_0", "recompute", "ReluBackward0"): 2000,
    }


@pytest.mark.parametrize("seed", range(4))
def test_random_crossing_and_touching_intervals_agree_with_a_plain_search(trace, seed):
    generator = random.Random(seed)

    def interval(longest):
        start = generator.randint(1, 600)
        return start, start + generator.randint(0, longest)

    operators = [(f"op{n}", *interval(12)) for n in range(250)]
    modules = [(f"M_{n}", *interval(60)) for n in range(25)]
    calls = [interval(2) for _ in range(300)]
    events = [op(*each) for each in operators] + [module(*each) for each in modules]
    for number, times in enumerate(calls, 1):
        events += [call(number, *times), kernel(str(number), number, 1000, 1001)]
    path = trace(events)

    def containing(intervals, start, end):
        inside = [
            (first, -last, n, name)
            for n, (name, first, last) in enumerate(intervals)
            if first <= start and last >= end
        ]
        return [name for *_, name in sorted(inside)]

    found = {int(row["name"]): row for row in rows(path, "name,op,module", "kernel")}
    for number, (start, end) in enumerate(calls, 1):
        assert found[number]["op"] == "".join(containing(operators, start, end)[-1:])
        # An instant between two layers is in both by this search, which no call can be.
        assert start == end or found[number]["module"] == ".".join(containing(modules, start, end))
    assert field(path, "total_ns") == {
        name: (end - start) * 1000 for name, start, end in operators if end > start
    }
    covered = {tick for *_, start, end in operators + modules + calls for tick in range(start, end)}
    assert sum(field(path, "self_ns", "kind", ALL_KINDS).values()) == len(covered) * 1000
    assert ask("info", path)["skipped"]["crossing ranges"] > 0


def test_devices_and_processes(trace):
    events = [
        op("aten::mm", 1, 9),
        call(1, 2, 3),
        call(2, 4, 5),
        kernel("k", 1, 10, 11),
        kernel("k", 2, 10, 12, device=3),
    ]
    path = trace(events, distributedInfo={"rank": 6})
    assert field(path, "device_ns", "name,device,rank,process") == {
        ("aten::mm", "0", "6", "100"): 1000,
        ("aten::mm", "3", "6", "100"): 2000,
    }
    assert field(path, "calls", "device") == {"": 1}


def test_kernels_are_the_default_where_there_are_no_operators(trace):
    path = trace(
        [
            kernel("short", 1, 10, 11),
            kernel("long", 2, 20, 30),
            kernel("Memset", 3, 30, 32, category="gpu_memset"),
        ]
    )
    assert [(row["name"], row["total_ns"]) for row in ask("top", path)["rows"]] == [
        ("long", 0),
        ("Memset", 0),
        ("short", 0),
    ]


def test_kernel_names_merge_at_a_lower_level(trace, opscope_cli):
    path = trace([kernel("void ns::f<float>(int)", 1, 1, 2), kernel("_ZN2ns1fIdEEvi", 2, 3, 5)])
    assert field(path, "device_ns", "name", "kernel", "--kernel-verbose", "0") == {
        "void ns::f<float>(int)": 1000,
        "void ns::f<double>(int)": 2000,
    }
    assert field(path, "device_ns", "name,path", "kernel", "--kernel-verbose", "1") == {
        ("void f(int)", "void f(int)"): 3000
    }
    assert "\nf<double> " in opscope_cli("top", path).stdout
    assert "from 0 to 5" in opscope_cli("top", path, "--kernel-verbose", "6").stderr


PROFILED = """
import json, sys, torch
from torch.utils.checkpoint import checkpoint

class Net(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.second = torch.nn.Linear(8, 16), torch.nn.Linear(16, 4)

    def forward(self, x):
        return checkpoint(self.second, self.first(x).relu(), use_reentrant=True)

net, x = Net(), torch.randn(5, 8)
# torch 2.13 can fail to make its own table from a run with stacks.
for path, with_stack in zip(sys.argv[1:], (True, False)):
    with torch.profiler.profile(record_shapes=True, with_stack=with_stack, profile_memory=True) as profile:
        for _ in range(3):
            with torch.profiler.record_function("a/range"):
                net(x).sum().backward()
    profile.export_chrome_trace(path)
rows = profile.key_averages()
print(json.dumps({row.key: [row.count, row.cpu_time_total, row.self_cpu_memory_usage] for row in rows}))
"""


def test_a_trace_from_this_torch_agrees_with_its_own_table(write, tmp_path):
    path, plain = tmp_path / "stacks.json", tmp_path / "plain.json"
    done = subprocess.run(
        [sys.executable, write(PROFILED), path, plain], capture_output=True, check=True, timeout=120
    )
    theirs = json.loads(done.stdout)
    ours = {row["name"]: row for row in rows(plain, "name", "op,range", "--memory")}
    for name in ("aten::addmm", "aten::mm", "aten::relu", "AddmmBackward0", "a/range"):
        assert ours[name]["calls"] == theirs[name][0]
        assert ours[name]["total_ns"] == pytest.approx(theirs[name][1] * 1000, abs=10)
    for name in ("aten::addmm", "aten::mm"):
        assert ours[name]["allocated_bytes"] - ours[name]["freed_bytes"] == theirs[name][2] > 0
    products = Counter(field(path, "calls", "module,phase", "op", "--match", "*mm"))
    assert products == {
        ("Net_0.Linear_0", "forward"): 3,
        ("Net_0.Linear_1", "forward"): 3,
        ("Net_0.Linear_1", "recompute"): 3,
        ("Net_0.Linear_0", "backward"): 3,
        ("Net_0.Linear_1", "backward"): 6,
    }
    assert field(path, "calls", "shape", "op", "--match", "*Linear_0/*addmm") == {
        "float32[16], float32[5, 8], float32[8, 16]": 3
    }
    assert {
        line.rpartition("/")[2] for line in field(path, "calls", "line", "op", "--match", "*Linear_0/*mm")
    } == {"program.py:9"}
