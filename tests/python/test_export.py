"""Exports, read back by Google's own pprof."""

import re
import shutil
import subprocess
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import pytest

from harness import ask
from traces import ALL_KINDS, call, event, field, kernel, module, op, rows

RECORDINGS = Path(__file__).parents[1] / "data"
ODD_NAME = "void ns::f<a; b%>(int) é"


@dataclass
class Sample:
    values: dict[str, int]
    frames: list[tuple[str, str]]  # name and place, from the root
    labels: dict[str, str]

    @property
    def names(self):
        return tuple(name for name, _ in self.frames)


@pytest.fixture
def pprof(opscope_cli, tmp_path):
    if not shutil.which("go"):
        pytest.skip("needs `go tool pprof`, from golang-go")

    def samples(source, *options, form="pprof"):
        done = opscope_cli("export", source, "--to", form, "-o", "out.pprof", *options)
        assert done.returncode == 0, done.stderr
        text = subprocess.check_output(["go", "tool", "pprof", "-raw", tmp_path / "out.pprof"], text=True)
        body, places = text.split("Samples:\n")[1].split("\nLocations\n")
        frames = {
            n: (name, place) for n, name, place in re.findall(r"(\d+): 0x0 M=1 (.*) (\S*:\d+) s=0", places)
        }
        types, *lines = body.splitlines()
        found = []
        for line in lines:
            if numbers := re.fullmatch(r"([\d ]+):([\d ]+)", line):
                values = dict(zip(re.findall(r"([\w-]+)/", types), map(int, numbers[1].split()), strict=True))
                found.append(Sample(values, [frames[n] for n in reversed(numbers[2].split())], {}))
            else:
                found[-1].labels |= {
                    key.strip(): value for key, value in re.findall(r"([\w ]+):\[(.*?)\]", line)
                }
        return found

    return samples


def total(samples, value, key=lambda sample: sample.names):
    sums = Counter()
    for sample in samples:
        sums[key(sample)] += sample.values[value]
    return dict(+sums)


@pytest.fixture
def two_steps(trace):
    events = [kernel("early", 1, 1, 3)]
    shapes = {"Input Dims": [[4], [2, 3], [3, 4]], "Input type": ["float"] * 3}
    for step, start in enumerate((10**6, 3 * 10**6)):
        memory = {"ph": "i", "name": "[memory]", "pid": 100, "tid": 1, "ts": start + 21}
        events += [
            event("user_annotation", f"ProfilerStep#{step}", start, start + 100),
            event("python_function", "train.py(7): main", start + 1, start + 99),
            module("Linear_0", start + 5, start + 60),
            op("aten::linear", start + 10, start + 50),
            op("aten::addmm", start + 20, start + 40, **shapes),
            {**memory, "args": {"Bytes": 512, "Device Type": 1, "Device Id": 0}},
            call(10 + step, start + 25, start + 30),
            kernel(ODD_NAME, 10 + step, start + 200, start + 207 + step),
        ]
    return trace(events, distributedInfo={"rank": 3}, deviceProperties=[{"id": 0, "name": "Test GPU"}])


def test_a_stack_is_the_whole_path_with_lines_and_labels(pprof, two_steps):
    samples = pprof(two_steps)
    addmm = ("ProfilerStep", "Linear_0", "aten::linear", "aten::addmm")
    assert total(samples, "gpu-time") == {(*addmm, "cudaLaunchKernel", ODD_NAME): 15000, ("early",): 2000}
    assert total(samples, "cpu-time")[addmm] == 30000
    assert (total(samples, "flops"), total(samples, "alloc-space")) == ({addmm: 2 * 2 * 24}, {addmm: 1024})
    (launched,) = [sample for sample in samples if sample.names[-1] == ODD_NAME]
    assert launched.frames[-3] == ("aten::addmm", "train.py:7")
    on_device = {"device": "0", "gpu device name": "Test GPU"}
    assert launched.labels == {"process": "100", "rank": "3", "thread": "1", "phase": "forward", **on_device}


@pytest.mark.parametrize("name", ["format-1", "format-2", "format-2-sdk"])
def test_a_recordings_totals_equal_tops(pprof, name):
    samples = pprof(RECORDINGS / name)
    for value, column in {"cpu-time": "self_ns", "calls": "calls"}.items():
        by_phase = total(samples, value, lambda sample: sample.labels.get("phase", ""))
        assert by_phase == field(RECORDINGS / name, column, "phase", ALL_KINDS)
    assert sum(total(samples, "gpu-time").values()) == ask("info", RECORDINGS / name)["device_ns"]


def test_a_real_traces_totals_equal_tops_and_the_rooflines(pprof, shared_data):
    path = shared_data / "kineto/h100_qwen_modules.json.gz"
    samples = pprof(path)
    kernels = total(samples, "gpu-time", lambda sample: sample.names[-1])
    assert kernels == field(path, "device_ns", "name", "kernel,memcpy,memset")
    assert sum(total(samples, "cpu-time").values()) == sum(
        row["self_ns"] for row in rows(path, "kind", ALL_KINDS)
    )
    work = ask("roofline", path, "--device", "cpu", "--peak-gflops", "1", "--bandwidth", "1", "--limit", "0")[
        "rows"
    ]
    assert sum(total(samples, "flops").values()) == sum(row["flops"] or 0 for row in work)


def test_datadogs_layout(pprof, two_steps):
    samples = pprof(two_steps, form="pprof-ddtrace")
    addmm = ("PYTORCH_DeviceType.CPU", "ProfilerStep", "aten::linear", "aten::addmm")
    assert [total(samples, value)[addmm] for value in ("cpu-time", "cpu-samples")] == [30000, 2]
    assert (total(samples, "gpu-space"), total(samples, "gpu-flops")) == ({addmm: 1024}, {addmm: 96})
    device = "PYTORCH_DeviceType.CUDA"
    assert total(samples, "gpu-time") == {(device, ODD_NAME): 15000, (device, "early"): 2000}
    (launched,) = [sample for sample in samples if sample.names[-1] == ODD_NAME]
    assert launched.frames == [(device, "<torch>:0"), (ODD_NAME, "<native>:0")]
    assert (launched.labels["thread name"], launched.labels["gpu device name"]) == (
        "PYTORCH-CUDA-0",
        "cuda 0",
    )


@pytest.mark.parametrize(
    ("options", "device_ns"),
    [
        (["--steps", "1:"], 8000),
        (["--steps", ":1"], 7000),
        (["--time", "0:2"], 9000),
        (["--time", "2.5:"], 8000),
    ],
)
def test_a_range_keeps_what_began_or_was_launched_in_it(pprof, two_steps, options, device_ns):
    samples = pprof(two_steps, *options)
    sums = [sum(total(samples, value).values()) for value in ("gpu-time", "cpu-time", "flops", "alloc-space")]
    assert sums == [device_ns, 100_000, 48, 512]


def test_folded_stacks(opscope_cli, two_steps):
    def folded(*options):
        return opscope_cli(
            "export", two_steps, "--to", "folded", "-o", "/dev/stdout", *options
        ).stdout.splitlines()

    assert "ProfilerStep;Linear_0;aten::linear 40000" in folded()
    stack = "ProfilerStep;Linear_0;aten::linear;aten::addmm;cudaLaunchKernel;void ns::f<a%3B b%25>(int) é"
    assert sorted(folded("--value", "gpu-time")) == [f"{stack} 15000", "early 2000"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--to", "pdf", "-o", "out"], "Choose from: pprof"),
        (["--to", "pprof", "-o", "out", "--steps", "3"], "--steps 3 is no range"),
        (["--to", "pprof", "-o", "out", "--time", "5:2"], "--time 5:2 is no range"),
        (["--to", "pprof", "-o", "trace.json"], "is an input"),
        (["--to", "pprof", "-o", "missing/out"], "cannot write 'missing/out': No such file"),
        (["--to", "pprof", "-o", "/dev/full"], "No space left"),
    ],
)
def test_a_failed_export_leaves_nothing(opscope_cli, two_steps, options, message):
    before = two_steps.read_bytes()
    done = opscope_cli("export", two_steps, *options)
    assert done.returncode == 2 and message in done.stderr
    assert [each.read_bytes() for each in two_steps.parent.iterdir()] == [before]
