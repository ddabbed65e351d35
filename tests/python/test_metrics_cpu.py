"""`opscope metrics` on a recording with counters, against what the program measured of itself."""

import json

import pytest

from harness import Run
from rocm_files import metric_rows, refusal, run_metrics, values

PROGRAM = """
import json, mmap, resource, time
import torch

truth = {}

def measured(name, work):
    before = resource.getrusage(resource.RUSAGE_THREAD)
    cpu_ns = time.thread_time_ns()
    work()
    after = resource.getrusage(resource.RUSAGE_THREAD)
    truth[name] = {"cpu_ns": time.thread_time_ns() - cpu_ns, "faults": after.ru_minflt - before.ru_minflt}

def spin():
    end = time.thread_time() + 0.05
    while time.thread_time() < end:
        pass

def touch():
    pages = mmap.mmap(-1, 4000 * mmap.PAGESIZE)
    for page in range(4000):
        pages[page * mmap.PAGESIZE] = 1

def nap():
    for _ in range(20):
        time.sleep(0.003)

def operator(work):
    def forward(context, x):
        measured(work.__name__, work)
        return x
    return type(work.__name__, (torch.autograd.Function,), {"forward": staticmethod(forward)}).apply

class Layer(torch.nn.Module):
    def __init__(self, *works):
        super().__init__()
        self.operators = [operator(work) for work in works]

    def forward(self, x):
        return [each(x) for each in self.operators][0]

torch.nn.Sequential(Layer(spin), Layer(touch, nap))(torch.ones(1, requires_grad=True))
print(json.dumps(truth))
"""


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    program = tmp_path_factory.mktemp("counters") / "program.py"
    program.write_text(PROGRAM)
    run = Run.of([program], program.with_suffix(".opscope"), options=["--counters"])
    assert run.status == 0, run.stderr
    return run


def by(run, key, metric, *flags):
    return values(run.recording, *flags, metric=metric, column="Value", by=key)


def test_each_operator_has_what_it_did_itself(run):
    truth = json.loads(run.stdout)
    assert truth["spin"]["cpu_ns"] <= by(run, "op", "CPU time")["spin"] < 1.5 * truth["spin"]["cpu_ns"]
    faults = by(run, "name", "Page faults")
    assert truth["touch"]["faults"] <= faults["touch"] < truth["touch"]["faults"] + 200
    assert faults["nap"] < 200
    assert by(run, "op", "Context switches")["nap"] >= 20
    assert by(run, "op", "CPU utilisation")["nap"] < 50


def test_layers_and_the_whole_are_sums_of_their_operators(run):
    operators = {row["name"]: row["self_ns"] for row in run.rows()}
    assert by(run, "op", "Own time") == operators
    faults = by(run, "op", "Page faults", "--torch-operator", "Sequential/1")
    assert by(run, "module", "Page faults")["Sequential.1"] == sum(faults.values())
    assert "spin" not in faults
    assert values(run.recording, metric="Own time", column="Value") == sum(operators.values())


def test_a_counter_that_the_machine_lacks_is_blank_and_named(run):
    answer = json.loads(run_metrics(run.recording, "-b", "2.2.2", "--format", "json").stdout)
    (row,) = answer["rows"]
    if row["value"] is None:
        assert row["missing"] == ["instructions", "cycles"]
        assert any("cycles, instructions" in warning for warning in answer["warnings"])
    else:
        assert 0 < row["value"] < 10


def test_users_panels_take_the_same_counters(run, tmp_path):
    panel = tmp_path / "mine.yaml"
    panel.write_text("panels: [{id: 30, tables: [{metrics: [{name: Each, unit: calls, count: 3 * calls}]}]}]")
    rows = metric_rows(run.recording, "--panels", panel, "-b", "30")
    assert [list(row.values()) for row in rows] == [["30.1.0", "Each", "Value", "3", "calls per call"]]


def test_what_a_recording_cannot_answer_is_refused(run, request):
    assert "has no dispatches" in refusal(run.recording, "-k", "0")
    assert "name, op, module" in refusal(run.recording, "--by", "dispatch")
    assert "opscope run --counters" in refusal(request.config.rootpath / "tests" / "data" / "format-1")
